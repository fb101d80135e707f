"""Regression diagnostics, each as one message. A fit that passes every check has none.

A pattern is reported only if it is significant and has a large enough effect size, because with
many rows even a negligible one is significant.
"""

import math

import numpy as np

from regstudio.analysis.checks.diagnostic import SIGNIFICANCE_LEVEL, Diagnostic
from regstudio.analysis.checks.family import (
    can_test_dispersion,
    check_exposure,
    check_family,
    check_overdispersion,
    check_zeros,
)
from regstudio.analysis.checks.independence import (
    check_autocorrelation,
    check_clusters,
)
from regstudio.analysis.checks.variance import (
    can_test_variance,
    check_heteroscedasticity,
    standardize_values,
)
from regstudio.analysis.curvature import (
    FITTED_LABEL,
    describe_curvature,
    find_curvature,
    format_axis_label,
)
from regstudio.analysis.dependence import (
    find_cluster_evidence,
)
from regstudio.analysis.fit_result import FitResult, get_fit_result
from regstudio.analysis.fit_statistics import compute_term_statistics
from regstudio.analysis.influence import compute_influence
from regstudio.analysis.quantile_residuals import get_theta
from regstudio.arrays import Floats
from regstudio.data.effects import format_effects
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.data.row_names import format_row_number
from regstudio.data.term_editing import list_base_effects
from regstudio.data.terms import TermSpec, build_basis, parse_effects
from regstudio.families.counts import NegativeBinomialFamily
from regstudio.families.links import IDENTITY_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number, quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.models.negative_binomial import MAX_THETA
from regstudio.models.polynomial import PolynomialEstimator, get_term_spec
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.training.protocols import HasCovariance, HasTerms, get_coefficient_names
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

VIF_THRESHOLD = 10
_MIN_ROW_COUNT = 8
_MAX_TESTED_CELLS = 400_000
_MIN_MEAN_FRACTION = 1e-3
"""Keeps a forest's predictions of exactly 0 or 1 from having infinite Pearson residuals."""


def compute_diagnostics(run: Run) -> tuple[Diagnostic, ...]:
    if not run.has_ended or run.last_step < 0 or run.outcome == "diverged":
        return ()
    return _compute_diagnostics(run, run.final_step, run.estimator.options)


def explain_empty_diagnostics(run: Run) -> str:
    """Return the message for a `run` without diagnostics."""
    if run.outcome == "diverged":
        return gettext("This run diverged, so it has no answer to examine.")
    if run.outcome == "separated":
        return gettext(
            "Some outcomes are predicted perfectly, so there is no finite fit whose residuals "
            "could be tested."
        )
    if run.design.row_counts[Partition.TRAIN] < _MIN_ROW_COUNT:
        return gettext("There are too few rows to test the residuals for patterns.")
    if not _can_test_residuals(run):
        return gettext(
            "This run has not reached its minimum, so its residuals are not tested for patterns."
        )
    if can_test_variance(run.design):
        return gettext("No sign of curvature, unequal variance, autocorrelation or collinearity.")
    if can_test_dispersion(get_fit_result(run)):
        return gettext("No sign of curvature, overdispersion, autocorrelation or collinearity.")
    return gettext("No sign of curvature, autocorrelation or collinearity.")


def _can_test_residuals(run: Run) -> bool:
    """Return False for too few rows, or an unconverged fit, whose residuals would mislead."""
    estimator = run.estimator
    if isinstance(estimator, QuantileEstimator):
        is_unconverged = not estimator.is_at_optimum(run.get_parameters(run.final_step))
    else:
        is_unconverged = (
            isinstance(estimator, HasCovariance)
            and get_fit_result(run).linearization is None
            and estimator.loss is run.design.family.likelihood_loss
        )
    return run.design.row_counts[Partition.TRAIN] >= _MIN_ROW_COUNT and not is_unconverged


@memoize
def _compute_diagnostics(run: Run, step: int, options: ModelOptions) -> tuple[Diagnostic, ...]:
    result = get_fit_result(run)
    diagnostics = [Diagnostic("influence", _check_influence(result))]
    if _can_test_residuals(run):
        with np.errstate(all="ignore"):
            # A missing exposure causes the other patterns.
            diagnostics += check_exposure(run) or _check_residual_patterns(result)
    diagnostics.append(Diagnostic("collinearity", _check_collinearity(run)))
    return tuple(diagnostic for diagnostic in diagnostics if diagnostic.message)


def _check_influence(result: FitResult) -> str:
    influence = compute_influence(result)
    if influence is None or not len(influence.flagged_indices):
        return ""
    index, flagged_count = influence.flagged_indices[0], len(influence.flagged_indices)
    row_label = format_row_number(result.design, int(result.design.row_ids[index]))
    reason = influence.explain_flag(index)
    if flagged_count == 1:
        return gettext(
            "Row {row} is influential ({reason}). Check it, and see the fit without it.",
            row=row_label,
            reason=reason,
        )
    return gettext(
        "{count:,} rows are influential, row {row} most of all ({reason}).",
        count=flagged_count,
        row=row_label,
        reason=reason,
    )


def _compute_working_values(result: FitResult) -> tuple[Floats, Floats]:
    """Return the square roots of the training rows' weights, and their weighted residuals.

    These are working weights and Pearson residuals; for a quantile, the loss's derivatives.
    """
    design, family = result.design, result.design.family
    rows = design.get_slice(Partition.TRAIN)
    weights = np.ones(rows.stop) if design.weights is None else design.weights[rows]
    if family.allows_target_scaling:
        residuals = result.compute_residuals(rows)
        residuals[np.abs(residuals) <= 1e-13 * np.abs(design.y).max()] = 0
        if isinstance(family, QuantileFamily):
            residuals = (residuals != 0) * (family.quantile - (residuals < 0))
        return np.sqrt(weights), residuals * np.sqrt(weights)
    if (linearization := result.linearization) and linearization.compute_working_values:
        return linearization.compute_working_values(rows)
    lower, upper = family.mean_limits
    margin = _MIN_MEAN_FRACTION * float(np.abs(design.y[rows]).mean())
    means = result.get_fitted_values(rows).clip(lower + margin, upper - margin)
    delta = None
    if isinstance(family, NegativeBinomialFamily):
        sizes = 1 if design.sizes is None else design.sizes[rows]
        delta = (get_theta(result) or MAX_THETA) / sizes
    eta = family.link.compute_eta(means)
    return family.compute_working_values(design.y[rows], eta, weights, delta)


def _check_residual_patterns(result: FitResult) -> list[Diagnostic]:
    run, design, estimator = result.run, result.design, result.run.estimator
    family, row_count = design.family, design.row_counts[Partition.TRAIN]
    linearization = None if isinstance(family, QuantileFamily) else result.linearization
    sqrt_weights, residuals = _compute_working_values(result)
    max_residual = float(np.abs(residuals).max())
    max_error = np.abs(result.compute_residuals(slice(row_count))).max()
    if not (max_error > 1e-13 * np.abs(design.y).max() and 0 < max_residual < math.inf):
        return []
    residuals = residuals / max_residual
    column_count = max(len(design.input_names), len(get_coefficient_names(estimator)))
    rows = np.arange(row_count)
    # Influential rows would cause spurious patterns, and have a separate diagnostic.
    influence = compute_influence(result)
    if influence and 0 < len(influence.flagged_indices) <= row_count - _MIN_ROW_COUNT:
        rows = np.delete(rows, influence.flagged_indices)
    max_row_count = max(_MAX_TESTED_CELLS // max(column_count, 8), 4 * column_count)
    if is_sampled := len(rows) > max_row_count:
        rows = np.sort(np.random.default_rng(0).choice(rows, max_row_count, replace=False))
    X, input_slices = np.asfortranarray(design.X[rows]), compute_input_slices(design.variables)
    axes = {
        format_axis_label(variable): X[:, input_slice.start]
        for variable, input_slice in zip(design.variables, input_slices, strict=True)
        if variable.kind != "category"
    }
    axes[FITTED_LABEL] = (
        result.get_fitted_values(rows)
        if family.link is IDENTITY_LINK
        else run.predict_eta(X, result.step)
    )
    axes = {label: standardize_values(x) for label, x in axes.items() if 0 < np.ptp(x) < math.inf}

    if linearization:
        regressors = linearization.project_rows(X)
    else:
        regressors = np.array([np.ones(len(X)), *axes.values()]).T
        if isinstance(estimator, PolynomialEstimator) and not family.loss.is_quadratic:
            basis = build_basis(design, estimator.term_spec, True)
            regressors = np.column_stack([regressors, basis.build_matrix(X)])
    if linearization and isinstance(estimator, HasTerms) and not estimator.has_constant:
        # The offset from a missing intercept is not curvature: a higher degree cannot remove it.
        regressors = np.column_stack([regressors, np.ones(len(X)) / np.linalg.norm(sqrt_weights)])
    curvature, detrended = find_curvature(
        design, residuals[rows], sqrt_weights[rows], regressors, axes, SIGNIFICANCE_LEVEL
    )
    diagnostics = []
    if curvature is not None and not _has_sufficient_capacity(result):
        message, suggestion = describe_curvature(run, curvature)
        diagnostics.append(Diagnostic("curvature", message, term_suggestion=suggestion))
    # Curvature alone causes apparent heteroscedasticity and, in sorted rows, autocorrelation, so
    # these are tested on the detrended residuals.
    if not np.linalg.norm(detrended) > 1e-2 * np.linalg.norm(residuals[rows]):
        return diagnostics
    if can_test_variance(design):
        message = check_heteroscedasticity(result, detrended, axes)
        diagnostics.append(Diagnostic("variance", message))
        # A curved mean can favor a skewed family too, so the variance must then confirm it.
        is_linear = curvature is None and isinstance(estimator, HasTerms)
        if family.loss.is_quadratic and (message or is_linear):
            diagnostics[:0] = check_family(run, influence)
    elif result.inference is not None and family.has_known_dispersion:
        diagnostics += check_overdispersion(
            result, rows, detrended * max_residual, residuals * max_residual
        )
        # Curvature or overdispersion would explain the zeros.
        diagnostics = diagnostics or check_zeros(result)
    if design.target.outcomes:
        # Unlike Pearson residuals, scores are bounded for an improbable outcome.
        residuals, detrended = residuals * sqrt_weights, detrended * sqrt_weights[rows]
    evidence = None
    if result.inference is not None:
        evidence = find_cluster_evidence(design, rows, detrended, SIGNIFICANCE_LEVEL)
    series_rows, series = (np.arange(row_count), residuals) if is_sampled else (rows, detrended)
    diagnostics += check_clusters(evidence)
    return diagnostics + check_autocorrelation(result, series_rows, series, evidence)


def _has_sufficient_capacity(result: FitResult) -> bool:
    """Return whether the model is nonparametric, or overfits and has no coefficients."""
    estimator, scores = result.run.estimator, result.scores
    is_overfitted = (
        Partition.VALIDATION in scores
        and scores[Partition.VALIDATION].error > 2 * scores[Partition.TRAIN].error
    )
    return estimator.is_nonparametric or (is_overfitted and not get_coefficient_names(estimator))


def _check_collinearity(run: Run) -> str:
    """Check the VIFs of the features or base effects; collinearity among powers is harmless."""
    design = run.design
    if (
        len(design.variables) < 2
        or design.row_counts[Partition.TRAIN] <= len(design.input_names) + 1
    ):
        return ""
    term_spec = TermSpec()
    if terms := get_term_spec(run.estimator).terms:
        effects = list_base_effects(parse_effects(design, terms), design.source.table)
        term_spec = TermSpec(terms=format_effects(effects))
    vif, basis = (
        compute_term_statistics(design, term_spec).vif[1:],
        build_basis(design, term_spec, True),
    )
    # A rare reference level alone inflates the VIFs of a category's other levels to this baseline.
    baseline_vif, input_slices = (
        np.ones(len(design.input_names)),
        compute_input_slices(design.variables),
    )
    for variable, input_slice in zip(design.variables, input_slices, strict=True):
        if not variable.has_reference:
            baseline_vif[input_slice] = np.inf
        elif variable.levels:
            shares = design.X[design.get_slice(Partition.TRAIN), input_slice].mean(axis=0)
            reference_share = max(1 - float(shares.sum()), 1e-12)
            baseline_vif[input_slice] = (1 - shares) * (1 + shares / reference_share)
    baselines = dict(zip(design.spec.factors, baseline_vif.tolist(), strict=True))
    first_factors = (basis.factors[indices[0]] for indices in basis.factor_indices[1:])
    baseline_vif = np.array([baselines.get(factor.identity, 1) for factor in first_factors])
    indices = np.flatnonzero(vif > VIF_THRESHOLD * baseline_vif)
    if not len(indices):
        return ""
    names = [basis.term_names[index + 1] for index in indices[np.argsort(-vif[indices])]]
    return ngettext(
        "{names} is nearly collinear with other features (VIF up to {vif}), so their separate "
        "effects are hard to tell apart.",
        "{names} are nearly collinear with other features (VIF up to {vif}), so their separate "
        "effects are hard to tell apart.",
        len(names),
        names=quote_names(names, 4),
        vif=format_number(float(vif[indices].max()), 3),
    )
