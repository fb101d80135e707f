"""The adjusted means of a category's levels and Tukey's pairwise contrasts, as R's emmeans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.ratios import get_ratio_kind
from regstudio.analysis.reference_grid import (
    LinearEstimates,
    build_reference_rows,
    convert_to_response,
    format_predictor_label,
    list_factor_levels,
    list_scale_functions,
)
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.polynomial import MeansOptions
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

MAX_CONTRAST_LEVEL_COUNT = 100
_DIFFERENCE_STEP = 1e-6


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval. What is undefined is NaN."""

    name: str
    value: float
    standard_error: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Contrast(Estimate):
    """The interval and `p` are adjusted for the family of all pairs."""

    t: float
    p: float


@dataclass(frozen=True)
class AdjustedMeans:
    column: str = ""
    means: tuple[Estimate, ...] = ()
    """In the target's units: for a transformed target, the inverse of the adjusted mean."""
    contrasts: tuple[Contrast, ...] = ()
    """Differences on the linear predictor's scale or, if that is a log or logit, ratios."""
    has_ratios: bool = False
    notes: tuple[str, ...] = ()


def list_means_columns(run: Run) -> list[str]:
    """Return the valid values of the option `means` for `run`."""
    if not isinstance(run.estimator.options, MeansOptions) or run.outcome == "separated":
        return []
    pairs = zip(run.design.variables, list_factor_levels(run.design), strict=True)
    return [variable.column for variable, levels in pairs if len(levels) > 1]


def get_means_column(run: Run) -> str:
    """Return the option `means`, or "" if that category is no longer among the features."""
    column_names = list_means_columns(run)
    return name if column_names and (name := run.estimator.options.means) in column_names else ""


@memoize
def compute_adjusted_means(result: FitResult) -> AdjustedMeans:
    """Return the means of the category that the option `means` names; empty without one."""
    design, column = result.design, get_means_column(result.run)
    if not column or result.run.outcome == "diverged":
        return AdjustedMeans()
    index = [variable.column for variable in design.variables].index(column)
    levels = list_factor_levels(design)[index]
    X = build_reference_rows(design, {index: np.arange(len(levels), dtype=float)})
    estimates = LinearEstimates.from_rows(result, X)
    if column == design.source.setup.cluster:
        # The residuals of a cluster with its own intercept sum to 0, whatever their variance.
        estimates = replace(estimates, inference=None)
    columns = _convert_estimates(design, estimates, estimates.margins)
    means = tuple(map(Estimate, levels, *(values.tolist() for values in columns), strict=True))
    has_ratios = list_scale_functions(design) in (["log"], ["logit"])
    contrasts: tuple[Contrast, ...] = ()
    if len(levels) <= MAX_CONTRAST_LEVEL_COUNT:
        contrasts = _compute_contrasts(levels, estimates, has_ratios)
    adjusted = AdjustedMeans(column, means, contrasts, has_ratios)
    return replace(adjusted, notes=tuple(_iterate_notes(result.run, adjusted)))


def _compute_contrasts(
    levels: Sequence[str], means: LinearEstimates, has_ratios: bool
) -> tuple[Contrast, ...]:
    first, second = np.triu_indices(len(levels), 1)
    estimates, inference = means.compute_differences(first, second), means.inference
    values, errors = estimates.estimable_values, estimates.standard_errors
    margins = t = p = np.full(len(values), np.nan)
    if inference is not None:
        margins = errors * inference.compute_tukey_critical_t(len(levels))
        if not is_exact_fit(inference):
            t = values / np.where(errors > 0, errors, np.nan)
            p = inference.compute_tukey_p_values(t, len(levels))
    columns = values, errors, values - margins, values + margins
    if has_ratios:
        with np.errstate(over="ignore"):
            ratios, lower, upper = np.exp([values, values - margins, values + margins])
        columns = ratios, errors * ratios, lower, upper
    operator = " / " if has_ratios else " - "
    labels = [f"({level})" if operator in level else level for level in levels]
    names = [labels[i] + operator + labels[j] for i, j in zip(first, second, strict=True)]
    return tuple(map(Contrast, names, *(array.tolist() for array in (*columns, t, p)), strict=True))


def _convert_estimates(
    design: Design, estimates: LinearEstimates, margins: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return values, standard errors by the delta method, and bounds, in the target's units."""
    eta, errors = estimates.estimable_values, estimates.standard_errors
    step = _DIFFERENCE_STEP * np.where(eta == 0, 1, np.abs(eta))
    value, lower, upper, left, right = (
        convert_to_response(design, eta + offset) for offset in (0, -margins, margins, -step, step)
    )
    if design.target.transform:
        errors = errors * np.abs(right - left) / (2 * step)
    else:
        errors = errors * design.family.link.compute_slope(eta)
    limits = design.family.mean_limits
    return value, errors, lower.clip(*limits), upper.clip(*limits)


def _iterate_notes(run: Run, adjusted: AdjustedMeans) -> Iterator[str]:
    design, column = run.design, adjusted.column
    assert isinstance(run.estimator, HasTerms)
    if len(design.variables) > 1:
        yield gettext(
            "The adjusted means hold numeric columns at their means, and weight the levels of "
            "other categories equally."
        )
    if indicator_names := [
        variable.column
        for variable, levels in zip(design.variables, list_factor_levels(design), strict=True)
        if levels and not variable.levels and variable.column != column
    ]:
        yield gettext(
            "Columns of 0 and 1 count as categories, and so are held at 0.5: {names}.",
            names=quote_names(indicator_names),
        )
    basis = run.estimator.basis
    interactions = (e for e in basis.effects if column in e.columns and len(e.columns) > 1)
    if names := list(map(basis.format_effect, interactions)):
        yield gettext(
            "“{column}” is in an interaction ({names}), so its contrasts vary with other columns "
            "and these may mislead. See the effect plot.",
            column=column,
            names=quote_names(names),
        )
    if get_ratio_kind(design):
        yield gettext(
            "The adjusted means are those of {scale}, converted back. The contrasts are tested "
            "on that scale.",
            scale=format_predictor_label(design),
        )
    elif isinstance(design.family, QuantileFamily):
        yield gettext("The adjusted means and contrasts are those of the fitted quantile.")
    elif design.target.transform and adjusted.has_ratios:
        yield gettext(
            "The adjusted means are geometric means of “{target}”, and the contrasts are their "
            "ratios, tested on the log scale.",
            target=design.target.column,
        )
    elif list_scale_functions(design) and not adjusted.has_ratios:
        yield gettext(
            "The adjusted means are those of {scale}, converted back to the units of “{target}”. "
            "The contrasts remain differences in {scale}.",
            scale=format_predictor_label(design),
            target=design.target.column if design.target.transform else design.target.mean_label,
        )
    if any(np.isnan(mean.value) for mean in adjusted.means):
        yield gettext(
            "Some adjusted means cannot be estimated: the training rows do not determine the "
            "model at those values of the other columns."
        )
    if column == design.source.setup.cluster:
        yield gettext(
            "The adjusted means have no standard errors, because each level of “{column}” is a "
            "single cluster.",
            column=column,
        )
    if not adjusted.contrasts:
        yield gettext(
            "Contrasts are computed for at most {limit} levels, and “{column}” has {count:,}.",
            limit=MAX_CONTRAST_LEVEL_COUNT,
            column=column,
            count=len(adjusted.means),
        )
    elif len(adjusted.means) > 2 and any(not np.isnan(pair.p) for pair in adjusted.contrasts):
        yield gettext(
            "The p-values and intervals of the contrasts allow for all {count:,} pairs, by "
            "Tukey's method.",
            count=len(adjusted.contrasts),
        )
