"""Tukey's test for curvature in residuals, and the changes to a model that would fit it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regstudio.analysis.inference import compute_p_values
from regstudio.analysis.term_suggestions import TermSuggestion, iterate_term_suggestions
from regstudio.analysis.trial_fits import can_fit_terms
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.effects import format_effects
from regstudio.data.encoding import Variable
from regstudio.data.term_parser import MAX_DEGREE
from regstudio.data.terms import TermSpec, build_basis
from regstudio.errors import InputError
from regstudio.families.links import IDENTITY_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import join_alternatives
from regstudio.i18n import gettext
from regstudio.models.formula.model import FormulaEstimator
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.polynomial import PolynomialEstimator
from regstudio.training.run import Run

FITTED_LABEL = gettext("the fitted value")
_MAX_TESTED_POWER_COUNT = 64
_MIN_SHARE, _MIN_DISCRETE_SHARE = 0.02, 0.005
"""Of the residuals' variance. Outcomes, counts and signs are noisy even under a good fit."""


@dataclass(frozen=True)
class Curvature:
    axis_label: str
    is_square: bool
    share: float
    """The fraction of the residuals' variance that the square or cube explains."""


def find_curvature(
    design: Design,
    residuals: Floats,
    sqrt_weights: Floats,
    regressors: Floats,
    axes: dict[str, Floats],
    significance_level: float,
) -> tuple[Curvature | None, Floats]:
    """Test the square and the cube of each of `axes`, with a robust t (HC3).

    Return the finding, and `residuals` with the reported curvature removed. With working weights
    and Pearson residuals, this is a score test on the scale of the link.
    """
    family = design.family
    regressors = regressors * sqrt_weights[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(regressors.T @ regressors)
    is_retained = eigenvalues > 1e-10 * eigenvalues.max(initial=0)
    U = regressors @ (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained]))
    df = len(residuals) - U.shape[1] - 1
    if df < 3 or not axes:
        return None, residuals
    residuals = residuals - U @ (residuals @ U)
    labels = [name for name in axes for _ in (2, 3)]
    powers = np.array([power for x in axes.values() for power in (x * x, x * x * x)])
    powers *= sqrt_weights
    # Only the powers that correlate most with the residuals get the full test.
    correlations = np.nan_to_num(np.abs(powers @ residuals) / powers.std(axis=1), posinf=0)
    tested_indices = np.sort(np.argsort(-correlations)[:_MAX_TESTED_POWER_COUNT])
    powers = powers[tested_indices]
    directions = powers - (powers @ U) @ U.T
    norms = np.linalg.norm(directions, axis=1)
    directions /= np.where(norms > 1e-7 * np.linalg.norm(powers, axis=1), norms, np.inf)[:, None]
    effects = directions @ residuals
    detrended = residuals - effects[:, None] * directions
    variance_factors = np.maximum(1 - np.vecdot(U, U) - directions**2, 1e-9)
    errors = np.linalg.norm(directions * detrended / variance_factors, axis=1)
    if not family.loss.is_quadratic:
        # With skewed residuals, each of the two errors is too small for one sign of the effect.
        errors = np.maximum(errors, np.linalg.norm(detrended, axis=1) / np.sqrt(df))
    shares = effects**2 / (residuals @ residuals)
    shares[~(compute_p_values(effects / errors, df) * len(labels) < significance_level)] = 0
    # With one feature, curvature along the fitted value is equivalent; prefer the feature.
    best_index = int(np.argmax(shares >= 0.98 * shares.max()))
    feature_shares = np.where(np.array(labels)[tested_indices] == FITTED_LABEL, 0, shares)
    if not family.loss.is_quadratic and feature_shares.max() >= 0.6 * shares.max():
        best_index = int(feature_shares.argmax())  # Only a feature has a term to suggest.
    is_discrete = family.has_known_dispersion or isinstance(family, QuantileFamily)
    if not shares[best_index] >= (_MIN_DISCRETE_SHARE if is_discrete else _MIN_SHARE):
        return None, residuals
    power_index = int(tested_indices[best_index])
    curvature = Curvature(labels[power_index], power_index % 2 == 0, float(shares[best_index]))
    return curvature, detrended[best_index]


def format_axis_label(variable: Variable) -> str:
    return f"“{variable.label}”"


def can_take_logarithm(design: Design, variable: Variable) -> bool:
    """Return whether the transform `log` would be accepted for the target or a feature."""
    if variable.kind != "number" or variable.transform:
        return False
    if variable is design.target and not design.family.allows_target_scaling:
        return False
    values = design.source.table.get_column(variable.column).values[design.row_indices]
    return not (values <= 0).any()


def describe_curvature(run: Run, curvature: Curvature) -> tuple[str, TermSuggestion | None]:
    """Return the message, and the change to the terms if there is one that can be fitted."""
    design, family = run.design, run.design.family
    variables = {format_axis_label(variable): variable for variable in design.variables}
    variable = variables.get(curvature.axis_label)
    suggestion = _suggest_terms(run, variable, curvature.is_square) if variable else None
    if isinstance(family, QuantileFamily):
        template = gettext(
            "The share of rows below the fit changes along {axis}: try {suggestions}."
        )
    elif family.link is not IDENTITY_LINK:
        template = gettext("The data curve along {axis} on the {link} scale: try {suggestions}.")
    else:
        template = gettext(
            "The residuals curve along {axis}, which accounts for {share:.0%} of their variance: "
            "try {suggestions}."
        )
    message = template.format(
        axis=curvature.axis_label,
        link=family.link.name,
        share=curvature.share,
        suggestions=join_alternatives(_list_suggestions(run, variable, suggestion is not None)),
    )
    return message, suggestion


def _suggest_terms(run: Run, variable: Variable, is_square: bool) -> TermSuggestion | None:
    design, estimator = run.design, run.estimator
    if not isinstance(estimator, PolynomialEstimator):
        return None
    term_spec = estimator.term_spec
    if not term_spec.terms:
        if design.family.loss.is_quadratic:
            return None  # The advice on the degree covers this.
        effects = tuple(estimator.basis.effects)
        term_spec = replace(term_spec, degree=1, interactions=False, terms=format_effects(effects))
    for suggestion in iterate_term_suggestions(design, term_spec, variable.column, is_square):
        if _has_finite_fit(estimator, suggestion.term_spec):
            return suggestion
    return None


def _has_finite_fit(estimator: PolynomialEstimator[Any], term_spec: TermSpec) -> bool:
    if not isinstance(estimator, GeneralizedLinearEstimator):
        return True
    return can_fit_terms(estimator.design, term_spec, estimator.uses_firth)


def _list_suggestions(run: Run, variable: Variable | None, has_suggestion: bool) -> list[str]:
    """Return the changes that the model accepts. `variable` is None for the fitted value."""
    design, estimator, suggestions = run.design, run.estimator, []
    if isinstance(estimator, PolynomialEstimator):
        if has_suggestion:
            suggestions.append(gettext("a square or a spline in the terms"))
        elif not estimator.term_spec.terms and _can_raise_degree(estimator):
            suggestions.append(gettext("a higher degree"))
        candidates = (v for v in (variable, design.target) if v and can_take_logarithm(design, v))
        if candidate := next(candidates, None):
            suggestions.append(gettext("the logarithm of “{name}”", name=candidate.column))
        if len(design.variables) > 1 and (estimator.term_spec.terms or variable is None):
            suggestions.append(gettext("an interaction"))
        if not estimator.term_spec.terms and FormulaEstimator.supports_family(design.family):
            suggestions.append(gettext("a formula"))
    return suggestions or [gettext("a more flexible model")]


def _can_raise_degree(estimator: PolynomialEstimator[Any]) -> bool:
    design, term_spec = estimator.design, estimator.term_spec
    term_spec = replace(term_spec, degree=term_spec.degree + 1)
    if term_spec.degree <= MAX_DEGREE:
        with suppress(InputError):
            build_basis(design, term_spec, False)
            return _has_finite_fit(estimator, term_spec)
    return False
