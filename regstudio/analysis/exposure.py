"""Detection of a feature to which a count is proportional, and which is therefore its exposure."""

import math
from dataclasses import replace

import numpy as np

from regstudio.analysis.advice.leave_one_out import sample_training_rows
from regstudio.analysis.dispersion import is_overdispersed
from regstudio.analysis.family_suggestions import (
    MAX_TERM_COUNT,
    MIN_AMOUNT,
    MIN_ROW_COUNT,
    compute_count_log_likelihoods,
    is_more_likely_than_gaussian,
)
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.data.terms import TermSpec
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.counts import NegativeBinomialFamily, PoissonFamily
from regstudio.families.links import LOG_LINK
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.maximum_likelihood import solve_likelihood
from regstudio.models.negative_binomial import estimate_theta
from regstudio.models.polynomial import get_term_spec
from regstudio.training.run import Run

_MIN_EXPOSURE_RATIO = 5
"""Of the largest exposure to the smallest. In a narrower range, a logarithm is nearly linear."""
_MAX_EXPONENT_ERROR = 0.15
_EXPONENT_TOLERANCE = 0.1


def find_exposure(run: Run, significance_level: float) -> tuple[str, Family] | None:
    """Return the feature of `run` that acts as an exposure, and the count family to use with it.

    In a Poisson fit to a sample of the training rows, the feature's logarithm must fit better than
    the feature itself, with a coefficient near 1.
    """
    design, family = run.design, run.design.family
    is_count_family = isinstance(family, PoissonFamily) and family.link is LOG_LINK
    input_count = len(design.input_names)
    if (
        not (is_count_family or family.loss.is_quadratic)
        or get_term_spec(run.estimator) != TermSpec()
        or design.weights is not None
        or design.target.transform
        or design.target.kind != "number"
        or design.row_counts[Partition.TRAIN] < max(MIN_ROW_COUNT, 3 * input_count)
        or input_count > MAX_TERM_COUNT
        or not 0 <= design.y.min() < MIN_AMOUNT
        or design.y.max() <= 1
        or (design.y != np.rint(design.y)).any()
    ):
        return None
    try:
        with np.errstate(all="ignore"):
            return _test_proportionality(design, significance_level)
    except InputError, np.linalg.LinAlgError, OverflowError:
        return None


def _select_candidate(sample: Design) -> tuple[str, int] | None:
    """Return the name and input index of the positive feature most correlated with the target."""
    candidates = []
    input_slices = compute_input_slices(sample.variables)
    for variable, input_slice in zip(sample.variables, input_slices, strict=True):
        if variable.kind == "number" and not variable.transform:
            x = sample.X[:, input_slice.start]
            is_exposed = x > 0
            # An exposure of 0 is possible only with a count of 0.
            if x.min() < 0 or sample.y[~is_exposed].any() or is_exposed.sum() < MIN_ROW_COUNT:
                continue
            x, y = x[is_exposed], sample.y[is_exposed]
            if _MIN_EXPOSURE_RATIO * x.min() <= x.max():
                correlation = np.corrcoef(np.log(x), np.log1p(y))[0, 1]
                candidates.append((correlation, variable.column, input_slice.start))
    return max(candidates)[1:] if candidates else None


def _fit_poisson(sample: Design, X: Floats) -> tuple[Floats, Floats]:
    """Return the means and the coefficients, with `X` in place of `sample.X`."""
    setup = sample.source.setup.with_values(family=PoissonFamily.name, link=None)
    design = replace(sample, source=replace(sample.source, setup=setup), X=X)
    solution = solve_likelihood(design, TermSpec(), False)
    eta = solution.basis.predict(solution.parameters, X)
    return np.exp(eta), solution.basis.to_coefficients(solution.parameters)


def _test_proportionality(design: Design, level: float) -> tuple[str, Family] | None:
    sample = sample_training_rows(design)
    if (candidate := _select_candidate(sample)) is None:
        return None
    name, index = candidate
    rows = np.flatnonzero(sample.X[sample.get_slice(Partition.TRAIN), index] > 0)
    sample = replace(
        sample,
        X=sample.X[rows],
        y=sample.y[rows],
        row_indices=sample.row_indices[rows],
        row_counts=(len(rows), 0, 0),
    )
    X, y = sample.X.copy(), sample.y
    X[:, index] = np.log(X[:, index])
    means, coefficients = _fit_poisson(sample, X)
    residuals, rank = (y - means) / np.sqrt(means), len(coefficients)
    if len(y) < 2 * rank:
        return None
    dispersion = max(float(residuals @ residuals) / (len(y) - rank), 1)

    # The coefficient's variance, by the Frisch-Waugh-Lovell theorem.
    weighted = np.column_stack([X, np.ones(len(y))]) * np.sqrt(means)[:, None]
    column, others = weighted[:, index], np.delete(weighted, index, axis=1)
    remainder = column - others @ np.linalg.lstsq(others, column)[0]
    standard_error = np.sqrt(dispersion / (remainder @ remainder))
    tolerance = max(3 * standard_error, _EXPONENT_TOLERANCE)
    if not (standard_error < _MAX_EXPONENT_ERROR and abs(coefficients[index + 1] - 1) < tolerance):
        return None
    gains = compute_count_log_likelihoods(y, means, None)
    gains -= compute_count_log_likelihoods(y, _fit_poisson(sample, sample.X)[0], None)
    if not gains.sum() > -math.log(level) * dispersion:
        return None

    theta = None
    if isinstance(design.family, NegativeBinomialFamily) or is_overdispersed(
        residuals, means, None, rank, level
    ):
        theta = estimate_theta(y, means, np.ones(len(y)))
    if design.family.loss.is_quadratic:
        line = solve_least_squares(design, TermSpec())
        line_means = line.basis.predict(line.parameters, sample.X)
        log_likelihoods = compute_count_log_likelihoods(y, means, theta)
        if not is_more_likely_than_gaussian(log_likelihoods, y, line_means, True, level):
            return None
    return name, (PoissonFamily if theta is None else NegativeBinomialFamily).from_link()
