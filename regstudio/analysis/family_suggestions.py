"""Another family for a run's target, judged by likelihood and checked to be one that it can fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from regstudio.analysis.advice.leave_one_out import sample_training_rows
from regstudio.analysis.dispersion import is_overdispersed
from regstudio.analysis.trial_fits import can_fit_terms
from regstudio.arrays import Floats, Ints
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.role_editing import with_role
from regstudio.data.setup import Setup
from regstudio.errors import InputError
from regstudio.expression.printer import format_expression
from regstudio.expression.tree import ColumnReference
from regstudio.families.base import Family
from regstudio.families.counts import NegativeBinomialFamily, PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.families.links import IDENTITY_LINK, LOG_LINK
from regstudio.i18n import gettext
from regstudio.models.catalog import create_estimator
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.linear import LinearEstimator
from regstudio.models.maximum_likelihood import solve_likelihood
from regstudio.models.negative_binomial import estimate_theta
from regstudio.models.polynomial import get_term_spec
from regstudio.models.unpenalized import LinearOptions
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

MIN_ROW_COUNT = 20
MAX_TERM_COUNT = 200
_MAX_IGNORED_ROW_COUNT = 2
_MIN_MEAN_GAIN = 0.02
"""In log-likelihood per row."""
_MIN_VUONG_STATISTIC = 2
MIN_AMOUNT = 50
"""Whole numbers that are all this large are taken for amounts, unless counts fit much better."""
_LABELS = {
    PoissonFamily.name: gettext("Use the Poisson family"),
    NegativeBinomialFamily.name: gettext("Use the negative binomial family"),
    GammaFamily.name: gettext("Use the gamma family"),
}


@dataclass(frozen=True)
class FamilySuggestion:
    label: str
    """The change as a command."""
    setup: Setup
    options: ModelOptions


def create_family_suggestion(
    run: Run, family: Family, exposure: str | None = None
) -> FamilySuggestion | None:
    """Return the settings of `run` with `family`; None if they would be refused or fail.

    `exposure` names a feature that becomes the exposure. Rows in which it is 0 are filtered out.
    """
    source, options, label = run.design.source, run.estimator.options, _LABELS[family.name]
    link = None if family == family.from_link() else family.link.name
    setup = source.setup.with_values(family=family.name, link=link)
    if exposure is not None:
        setup = with_role(replace(source, setup=setup), exposure, "exposure")
        label = gettext("Use “{name}” as the exposure", name=exposure)
        if (source.table.get_column(exposure).values[run.design.row_indices] == 0).any():
            setup = setup.with_values(where=_require_positive(setup.where, exposure))
    if isinstance(options, LinearOptions):
        # A learning rate that suits one loss can diverge under another.
        options = options.with_values(start="", firth=False, learning_rate=None)
    try:
        design = build_design(replace(source, setup=setup))
        estimator = create_estimator(run.estimator.name, design, options)
    except InputError:
        return None
    is_linear = isinstance(estimator, GeneralizedLinearEstimator)
    if is_linear and not can_fit_terms(design, get_term_spec(estimator)):
        return None
    return FamilySuggestion(label, setup, options)


def _require_positive(condition: str | None, name: str) -> str:
    """Return the row filter `condition`, restricted to rows whose column `name` is above 0."""
    text = format_expression(ColumnReference(name), "plain").text + " > 0"
    return f"({condition}) and {text}" if condition else text


def select_family(run: Run, influential_indices: Ints, significance_level: float) -> Family | None:
    """Return a family under which the target of a least-squares `run` is much more likely.

    The likelihoods are those of linear models of a sample of the training rows. A family must
    beat the gaussian with both of its links, so that a curved mean alone does not select it.
    """
    design = run.design
    term_count = max(len(design.input_names), len(get_coefficient_names(run.estimator)))
    has_counts, minimum = bool((design.y == np.rint(design.y)).all()), float(design.y.min())
    if (
        design.row_counts[Partition.TRAIN] < max(MIN_ROW_COUNT, 3 * term_count)
        or term_count > MAX_TERM_COUNT
        or design.weights is not None
        or design.target.transform
        or design.target.kind != "number"
        or not (minimum > 0 or (minimum == 0 and has_counts and design.y.max() > 1))
    ):
        return None
    ignored_ids = design.row_ids[influential_indices[:_MAX_IGNORED_ROW_COUNT]]
    try:
        with np.errstate(all="ignore"):
            return _compare_families(run, has_counts, ignored_ids, significance_level)
    except InputError, np.linalg.LinAlgError, OverflowError:
        return None


def _compare_families(run: Run, has_counts: bool, ignored_ids: Ints, level: float) -> Family | None:
    design, term_spec = run.design, get_term_spec(run.estimator)
    sample = sample_training_rows(design)
    rows = sample.get_slice(Partition.TRAIN)
    # An outlier or two would otherwise select any family with a long tail.
    is_used = ~np.isin(sample.row_ids[rows], ignored_ids)
    X, y, line = (
        sample.X[rows][is_used],
        sample.y[rows][is_used],
        solve_least_squares(design, term_spec),
    )
    # A likelihood ratio exceeds 1 / level with a probability of at most level.
    min_gain = -math.log(level)

    def fit_means(family: Family) -> Floats:
        setup = design.source.setup.with_values(family=family.name, link=family.link.name)
        source = replace(design.source, setup=setup)
        solution = solve_likelihood(replace(sample, source=source), term_spec, False)
        return np.asarray(family.link.compute_mean(solution.basis.predict(solution.parameters, X)))

    # Each candidate has a penalty, by which it must beat the others.
    candidates: list[tuple[Family, Floats, float]] = []
    if has_counts:
        family: Family = PoissonFamily.from_link()
        means, theta = fit_means(family), None
        if is_overdispersed((y - means) / np.sqrt(means), means, None, len(line.parameters), level):
            means = fit_means(family := NegativeBinomialFamily.from_link())
            theta = estimate_theta(y, means, np.ones(len(y)))
        penalty = min_gain if y.min() >= MIN_AMOUNT else -min_gain
        candidates.append((family, compute_count_log_likelihoods(y, means, theta), penalty))
    line_means = line.basis.predict(line.parameters, X)
    if design.y.min() > 0:
        penalties = {LOG_LINK: 0.0}
        if isinstance(run.estimator, LinearEstimator) and line_means.min() > 0:
            penalties[IDENTITY_LINK] = min_gain
        for link, penalty in penalties.items():
            family = GammaFamily(link)
            candidates.append(
                (family, _compute_gamma_log_likelihoods(y, fit_means(family)), penalty)
            )
    family, log_likelihoods, _ = max(candidates, key=lambda item: item[1].sum() - item[2])

    def is_more_likely(gaussian_means: Floats) -> bool:
        return is_more_likely_than_gaussian(log_likelihoods, y, gaussian_means, has_counts, level)

    is_better = is_more_likely(line_means) and is_more_likely(fit_means(GaussianFamily(LOG_LINK)))
    return family if is_better else None


def is_more_likely_than_gaussian(
    log_likelihoods: Floats, y: Floats, gaussian_means: Floats, has_counts: bool, level: float
) -> bool:
    """Return whether `log_likelihoods` exceed those of a gaussian fit, by Vuong's test too."""
    gains = log_likelihoods - _compute_normal_log_likelihoods(y, gaussian_means, has_counts)
    vuong_bound = _MIN_VUONG_STATISTIC * math.sqrt(len(y)) * gains.std()
    return bool(gains.sum() > max(-math.log(level), _MIN_MEAN_GAIN * len(y), vuong_bound))


def _compute_normal_log_likelihoods(y: Floats, means: Floats, is_rounded: bool) -> Floats:
    """Return log densities or, if `is_rounded`, the log probabilities of rounding to `y`."""
    from scipy.special import log_ndtr

    errors = np.abs(y - means)
    variance = float(np.mean(errors**2))
    if not is_rounded or variance > 1e4:
        return np.asarray(-(errors**2 / variance + np.log(2 * np.pi * variance)) / 2)
    sigma = math.sqrt(max(variance - 1 / 12, variance / 2))  # Sheppard's correction.
    outer, inner = log_ndtr((0.5 - errors) / sigma), log_ndtr((-0.5 - errors) / sigma)
    return np.asarray(outer + np.log(-np.expm1(inner - outer)))


def _compute_gamma_log_likelihoods(y: Floats, means: Floats) -> Floats:
    log_ratios = np.log(y / means)
    half_deviances = np.expm1(log_ratios) - log_ratios
    s = max(float(half_deviances.mean()), 1e-12)
    shape = (3 - s + math.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)  # Minka's (2002) approximation.
    constant = shape * (math.log(shape) - 1) - math.lgamma(shape)
    return np.asarray(constant - shape * half_deviances - np.log(y))


def compute_count_log_likelihoods(y: Floats, means: Floats, theta: float | None) -> Floats:
    from scipy.special import betaln, gammaln, xlogy

    if theta is None:
        return np.asarray(xlogy(y, means) - means - gammaln(y + 1))
    coefficients = -betaln(theta, y + 1) - np.log(theta + y)
    return np.asarray(
        coefficients - theta * np.log1p(means / theta) + xlogy(y, means / (means + theta))
    )
