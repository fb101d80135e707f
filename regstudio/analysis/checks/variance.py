"""The finding that the residuals' variance is unequal."""

import math

import numpy as np

from regstudio.analysis.checks.diagnostic import SIGNIFICANCE_LEVEL
from regstudio.analysis.curvature import (
    can_take_logarithm,
)
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import compute_p_values
from regstudio.analysis.residuals import compute_ranks
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.families.gamma import GammaFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.formatting import format_number, join_alternatives
from regstudio.i18n import gettext


def can_test_variance(design: Design) -> bool:
    """Return whether the family assumes a constant dispersion that its mean does not determine."""
    return isinstance(design.family, GaussianFamily | GammaFamily)


def standardize_values(values: Floats) -> Floats:
    centered = (values - values.mean()) / np.ptp(values)
    standardized: Floats = centered / centered.std()
    return standardized


def check_heteroscedasticity(result: FitResult, residuals: Floats, axes: dict[str, Floats]) -> str:
    """Apply Glejser's test on ranks, for a trend in the absolute `residuals` along `axes`."""
    magnitudes, best_label, best_correlation = np.abs(residuals), "", 0.0
    if not np.ptp(magnitudes) or not axes:
        return ""
    ranks, df = standardize_values(compute_ranks(magnitudes)), len(magnitudes) - 2
    for label, x in axes.items():
        correlation = float(ranks @ standardize_values(compute_ranks(x))) / len(x)
        if abs(correlation) > 1.02 * abs(best_correlation):
            best_label, best_correlation = label, correlation
    t = best_correlation * math.sqrt(df / max(1 - best_correlation**2, 1e-12))
    if not compute_p_values(np.array(t), df) * len(axes) < SIGNIFICANCE_LEVEL:
        return ""
    x = axes[best_label]
    lower_tercile, upper_tercile = np.quantile(x, [1 / 3, 2 / 3])
    lower_mean = magnitudes[x <= lower_tercile].mean()
    upper_mean = magnitudes[x >= upper_tercile].mean()
    if not (ratio := max(lower_mean, upper_mean) / min(lower_mean, upper_mean)) >= 1.3:
        return ""
    if upper_mean > lower_mean:
        template = gettext(
            "The variance is unequal: residuals are {ratio} times as large where {axis} is high; "
            "{advice}."
        )
    else:
        template = gettext(
            "The variance is unequal: residuals are {ratio} times as large where {axis} is low; "
            "{advice}."
        )
    advice = _format_variance_advice(result)
    return template.format(ratio=format_number(ratio, 2), axis=best_label, advice=advice)


def _format_variance_advice(result: FitResult) -> str:
    """Name only the suggestions that the model and the target accept."""
    design, inference = result.design, result.inference
    if inference is not None and inference.covariance_spec.allows_unequal_variance:
        return gettext("robust standard errors allow for that, but the prediction band does not")
    has_logarithm = can_take_logarithm(design, design.target)
    if inference is not None:
        suggestions = [gettext("robust standard errors"), gettext("weights")]
        suggestions += [gettext("a logarithm")] * has_logarithm
        return gettext("use {suggestions}", suggestions=join_alternatives(suggestions))
    if has_logarithm:
        return gettext("try the logarithm of the target")
    return gettext("predictions are less precise there")
