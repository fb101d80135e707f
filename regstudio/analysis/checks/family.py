"""Findings that another family, an exposure or another dispersion would fit better."""

import shlex

import numpy as np

from regstudio.analysis.checks.diagnostic import SIGNIFICANCE_LEVEL, Diagnostic
from regstudio.analysis.dispersion import (
    compute_zero_probabilities,
    has_excess_zeros,
    is_overdispersed,
)
from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.exposure import find_exposure
from regstudio.analysis.family_suggestions import (
    create_family_suggestion,
    select_family,
)
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.influence import Influence
from regstudio.analysis.quantile_residuals import get_theta
from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.families.counts import NegativeBinomialFamily, PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

_FAMILY_MESSAGES = {
    PoissonFamily.name: gettext(
        "“{name}” holds counts, which the Poisson family fits better ({flags})."
    ),
    NegativeBinomialFamily.name: gettext(
        "“{name}” holds overdispersed counts, which the negative binomial family fits better "
        "({flags})."
    ),
    GammaFamily.name: gettext(
        "“{name}” is positive and scatters in proportion to its mean, which the gamma family fits "
        "better ({flags})."
    ),
}


def can_test_dispersion(result: FitResult) -> bool:
    """Return whether the standard errors rest on the variance of Poisson counts or of trials."""
    design, family = result.design, result.design.family
    is_fixed = family.has_known_dispersion and not isinstance(family, NegativeBinomialFamily)
    return is_fixed and not design.target.outcomes and result.inference is not None


def check_exposure(run: Run) -> list[Diagnostic]:
    if not isinstance(run.estimator, HasTerms):
        return []
    if (exposure := find_exposure(run, SIGNIFICANCE_LEVEL)) is None:
        return []
    name, family = exposure
    if (suggestion := create_family_suggestion(run, family, name)) is None:
        return []
    flags, where = ["--family", family.name, "--exposure", name], suggestion.setup.where
    if has_new_filter := where != run.design.source.setup.where:
        flags += ["--where", where or ""]
    message = gettext(
        "“{target}” holds counts that are proportional to “{name}”. Fit their rate, with that "
        "column as the exposure and not as a feature ({flags}).",
        target=run.design.target.column,
        name=name,
        flags=shlex.join(flags),
    )
    if has_new_filter:
        message += " " + gettext("That leaves out the rows in which it is 0.")
    return [Diagnostic("exposure", message, family_suggestion=suggestion)]


def check_family(run: Run, influence: Influence | None) -> list[Diagnostic]:
    flagged_indices = influence.flagged_indices if influence else np.empty(0, np.intp)
    family = select_family(run, flagged_indices, SIGNIFICANCE_LEVEL)
    if family is None or (suggestion := create_family_suggestion(run, family)) is None:
        return []
    flags = f"--family {family.name}"
    if suggestion.setup.link is not None:
        flags += f" --link {suggestion.setup.link}"
    message = _FAMILY_MESSAGES[family.name].format(name=run.design.target.column, flags=flags)
    return [Diagnostic("family", message, family_suggestion=suggestion)]


def check_overdispersion(
    result: FitResult, rows: Ints, detrended: Floats, residuals: Floats
) -> list[Diagnostic]:
    """Test the `detrended` Pearson residuals of `rows`; report the dispersion of `residuals`."""
    design, inference = result.design, result.inference
    if inference is None or not can_test_dispersion(result):
        return []
    is_poisson, means = isinstance(design.family, PoissonFamily), result.get_fitted_values(rows)
    sizes = np.ones(len(rows)) if design.sizes is None else design.sizes[rows]
    if not is_overdispersed(
        detrended / np.sqrt(design.case_weights[rows]),
        means * sizes if is_poisson else means,
        None if is_poisson else sizes,
        len(residuals) - inference.residual_df,
        SIGNIFICANCE_LEVEL,
    ):
        return []
    squares = residuals**2 / design.case_weights[: len(residuals)]
    finding = gettext(
        "The counts are overdispersed: they vary {ratio} times as much as the {family} family "
        "allows.",
        ratio=format_number(float(squares.sum()) / inference.residual_df, 3),
        family=design.family.label if is_poisson else design.family.name,
    )
    error_choice = suggestion = None
    if is_poisson:
        suggestion = create_family_suggestion(
            result.run, NegativeBinomialFamily(design.family.link)
        )
    if suggestion is not None:
        advice = gettext("Use the negative binomial family (--family negative-binomial).")
    elif inference.covariance_spec.allows_unequal_variance:
        advice = gettext("The standard errors allow for that.")
    else:
        advice = gettext("The standard errors are too small: use robust ones (--robust).")
        error_choice = ErrorChoice(robust=True)
    message = f"{finding} {advice}"
    return [Diagnostic("overdispersion", message, error_choice, family_suggestion=suggestion)]


def check_zeros(result: FitResult) -> list[Diagnostic]:
    design, rows = result.design, result.design.get_slice(Partition.TRAIN)
    if not isinstance(design.family, PoissonFamily):
        return []
    means = result.get_fitted_values(rows) * (1 if design.sizes is None else design.sizes[rows])
    probabilities = compute_zero_probabilities(means, get_theta(result))
    zero_count = int(np.count_nonzero(design.y[rows] == 0))
    if not has_excess_zeros(zero_count, probabilities, SIGNIFICANCE_LEVEL):
        return []
    message = gettext(
        "There are too many zeros: {count:,}, where the model expects {expected:,.0f}. Something "
        "else may decide whether “{name}” occurs at all: compute a yes/no column and fit that too.",
        count=zero_count,
        expected=probabilities.sum(),
        name=design.target.column,
    )
    return [Diagnostic("zeros", message)]
