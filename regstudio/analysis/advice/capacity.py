"""Rules about model capacity: overfitting, underfitting and no gain over a linear baseline."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from regstudio.analysis.advice.leave_one_out import (
    MAX_LOO_ROWS,
    compute_best_ridge_errors,
    compute_loo_errors,
    is_significantly_lower,
    is_within_term_limit,
    sample_training_rows,
)
from regstudio.analysis.advice.ratio_messages import (
    compute_ratio,
    format_excess_terms_message,
    format_high_degree_message,
    format_overtraining_message,
    format_percent,
)
from regstudio.analysis.advice.row_errors import compute_null_error, compute_row_errors
from regstudio.analysis.advice.suggestion import Advice
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.term_suggestions import iterate_term_suggestions
from regstudio.arrays import Floats
from regstudio.data.design import MIN_RELIABLE_VALIDATION_ROWS, Design
from regstudio.data.partitions import Partition
from regstudio.data.scaling import fit_scalers
from regstudio.data.terms import TermSpec
from regstudio.errors import InputError
from regstudio.families.links import IDENTITY_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext
from regstudio.models.catalog import create_estimator
from regstudio.models.linear import LinearEstimator
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.penalized.base import PenaltyOptions
from regstudio.models.penalized.squared_error import RidgeEstimator
from regstudio.models.polynomial import get_term_spec
from regstudio.models.unpenalized import LinearOptions, UnpenalizedEstimator
from regstudio.training.protocols import HasTerms, get_coefficient_names
from regstudio.training.run import Run

_MIN_ROW_COUNT = 8
_EXACT_FIT_TOLERANCE = 1e-16
"""An error below this fraction of the null model's is rounding error."""
_MAX_SUGGESTION_TERM_COUNT = 40
"""Bounds the cost of a leave-one-out fit for each square and spline of stated terms."""
_MIN_UNIT_COUNT = 8


def check_overtraining(run: Run) -> Advice | None:
    """Detect overfitting from a validation loss that rose while the training loss fell."""
    options, validation = run.estimator.options, run.recording.validation
    if not options.is_applicable("early_stopping") or len(validation) < 5:
        return None
    validation_count = run.design.row_counts[Partition.VALIDATION]
    if validation_count < _MIN_ROW_COUNT or run.final_step != run.last_step:
        return None
    losses = validation.values
    best_index = int(losses[1:].argmin()) + 1
    best_loss, best_step = float(losses[best_index]), int(validation.steps[best_index])
    recent_losses = losses[-max((len(losses) - best_index) // 4, 1) :]
    final_loss = float(losses[-1])
    if min(final_loss, float(np.median(recent_losses))) < 1.15 * best_loss:
        return None
    best_step_error, last_step_error = (
        np.mean(_compute_errors(run, step, Partition.TRAIN)) for step in (best_step, run.last_step)
    )
    if last_step_error >= best_step_error:
        return None
    message = format_overtraining_message(compute_ratio(final_loss, best_loss), best_step)
    action_label = (
        gettext("Restore the best step") if options.uses_early_stopping else gettext("Stop early")
    )
    # `patience` must exceed the longest gap between improvements before `best_index`.
    running_minimum = np.minimum.accumulate(losses[1 : best_index + 1])
    improvement_indices = np.flatnonzero(np.diff(running_minimum) < 0)
    max_gap = int(np.diff(improvement_indices, prepend=-1).max(initial=0))
    patience = max(options.patience, max_gap + 1)
    changes = {"early_stopping": True, "restore_best": True, "patience": patience}
    return Advice.from_option_changes(run, "overfitting", message, action_label, **changes)


def check_overparameterization(run: Run) -> Advice | None:
    """Detect overfitting of a linear fit from its leave-one-out error."""
    design, term_spec = run.design, get_term_spec(run.estimator)
    row_count = design.row_counts[Partition.TRAIN]
    if not _is_linear_optimum(run) or not _MIN_ROW_COUNT <= row_count <= MAX_LOO_ROWS:
        return None
    loo_error = float(compute_loo_errors(design, term_spec).mean())
    error_by_degree = {
        degree: float(compute_loo_errors(design, _with_degree(term_spec, degree)).mean())
        for degree in range(1, term_spec.degree)
    }
    if loo_error < _EXACT_FIT_TOLERANCE:
        return None
    best_degree = min(error_by_degree, key=error_by_degree.__getitem__, default=None)
    if best_degree is not None and loo_error > 1.3 * error_by_degree[best_degree]:
        ratio = compute_ratio(loo_error, error_by_degree[best_degree])
        message = format_high_degree_message(ratio, term_spec.degree, best_degree)
        action_label = gettext("Use degree {degree}", degree=best_degree)
        return Advice.from_option_changes(
            run, "overfitting", message, action_label, degree=best_degree
        )
    term_count = len(get_coefficient_names(run.estimator))
    if 5 * term_count <= row_count or len(design.input_names) <= 2:
        return None
    if not design.family.loss.is_quadratic:
        return None
    ridge_mse = float(compute_best_ridge_errors(design, term_spec).mean())
    if loo_error < 1.3 * ridge_mse:
        return None
    message = format_excess_terms_message(
        compute_ratio(loo_error, ridge_mse), term_count, row_count
    )
    options = PenaltyOptions(**asdict(term_spec))
    setup = design.source.setup
    return Advice("overfitting", message, gettext("Use ridge"), RidgeEstimator.name, options, setup)


def check_underfitting(run: Run) -> Advice | None:
    """Detect underfitting from a polynomial whose leave-one-out error is lower than the run's."""
    estimator, design = run.estimator, run.design
    if design.row_counts[Partition.TRAIN] < _MIN_ROW_COUNT or not _has_loo_errors(run):
        return None
    term_spec = get_term_spec(estimator)
    if _is_linear_optimum(run):
        # Least squares on 0 and 1 bends only to imitate the S-curve that a link would give.
        y = design.y[design.get_slice(Partition.TRAIN)]
        if estimator.minimizes_squared_error and np.isin(y, (0, 1)).all():
            return None
        return _check_polynomial_underfitting(run, term_spec)
    if (suggestion := _suggest_capacity_increase(run)) is None:
        return None
    sample = sample_training_rows(design)
    if design.family.loss.is_quadratic:
        error_scale = float(fit_scalers(sample, True, term_spec.intercept)[1].scale[0]) ** 2
    else:
        error_scale = compute_null_error(sample)
    errors = _compute_errors(run, run.final_step, Partition.TRAIN) / error_scale
    has_better_polynomial = (
        not isinstance(estimator, HasTerms)
        and _find_better_polynomial(run, term_spec, errors) is not None
    )
    if not (
        has_better_polynomial
        or is_significantly_lower(compute_loo_errors(design, term_spec), errors, 0.2)
    ):
        return None
    message, action_label, changes = suggestion
    return Advice.from_option_changes(run, "underfitting", message, action_label, **changes)


def check_linear_baseline(run: Run) -> Advice | None:
    """Detect a nonlinear model whose held-out error is within 1% of a linear fit's, or higher."""
    estimator, design, term_spec = run.estimator, run.design, get_term_spec(run.estimator)
    linear_spec = _with_degree(term_spec, 1)
    is_flexible = estimator.is_nonparametric or isinstance(estimator, NetworkEstimator)
    if not (is_flexible or term_spec.degree > 1):
        return None
    # A robust loss downweights outliers by design, so squared error is biased against it.
    if _has_robust_loss(run):
        return None
    options = LinearOptions(intercept=term_spec.intercept)
    uses_validation = design.row_counts[Partition.VALIDATION] >= MIN_RELIABLE_VALIDATION_ROWS
    if uses_validation:
        errors = _compute_errors(run, run.final_step, Partition.VALIDATION)
        baseline_errors = _compute_baseline_errors(design, options)
    elif (
        _is_linear_optimum(run)
        and _MIN_ROW_COUNT <= design.row_counts[Partition.TRAIN] <= MAX_LOO_ROWS
    ):
        errors = compute_loo_errors(design, term_spec)
        baseline_errors = compute_loo_errors(design, linear_spec)
    else:
        return None
    if not errors.mean() >= 0.99 * baseline_errors.mean():
        return None
    is_line = len(design.input_names) == 1 and design.family.link is IDENTITY_LINK
    return Advice(
        "no better than a line",
        _format_baseline_message(is_line, uses_validation),
        gettext("Fit a line") if is_line else gettext("Fit the linear model"),
        LinearEstimator.name,
        options,
        design.source.setup,
    )


def _format_baseline_message(is_line: bool, uses_validation: bool) -> str:
    if is_line and uses_validation:
        return gettext(
            "A straight line predicts the validation rows at least as well, and is simpler."
        )
    if is_line:
        return gettext("A straight line predicts rows left out at least as well, and is simpler.")
    if uses_validation:
        return gettext(
            "The plain linear model predicts the validation rows at least as well, and is simpler."
        )
    return gettext(
        "The plain linear model predicts rows left out at least as well, and is simpler."
    )


def _check_polynomial_underfitting(run: Run, term_spec: TermSpec) -> Advice | None:
    if term_spec.terms:
        return _check_term_underfitting(run, term_spec)
    if not is_within_term_limit(run.design, TermSpec(term_spec.degree + 1)):
        return None
    errors = compute_loo_errors(run.design, term_spec)
    if errors.mean() < _EXACT_FIT_TOLERANCE:
        return None
    if (improvement := _find_better_polynomial(run, term_spec, errors)) is None:
        return None
    better_spec, reduction = improvement
    message = gettext(
        "The data bend more than this fit can: degree {degree} has {percent} less error on "
        "rows left out.",
        degree=better_spec.degree,
        percent=format_percent(min(reduction, 0.99)),
    )
    action_label = gettext("Use degree {degree}", degree=better_spec.degree)
    changes = {"degree": better_spec.degree, "interactions": better_spec.interactions}
    return Advice.from_option_changes(run, "underfitting", message, action_label, **changes)


def _check_term_underfitting(run: Run, term_spec: TermSpec) -> Advice | None:
    """Suggest a square or a spline. A later candidate must reduce the best error by another 40%."""
    design, advice, min_reduction = run.design, None, 0.2
    names = [variable.column for variable in design.variables if not variable.levels]
    if len(get_coefficient_names(run.estimator)) > _MAX_SUGGESTION_TERM_COUNT:
        return None
    baseline_errors = compute_loo_errors(design, term_spec)
    if baseline_errors.mean() < _EXACT_FIT_TOLERANCE:
        return None
    sample = sample_training_rows(design)
    for suggestion in (s for n in names for s in iterate_term_suggestions(sample, term_spec, n)):
        errors = compute_loo_errors(design, suggestion.term_spec)
        if is_significantly_lower(errors, baseline_errors, min_reduction):
            reduction = float(1 - errors.mean() / baseline_errors.mean())
            min_reduction = 1 - 0.6 * (1 - reduction)
            message = gettext(
                "The data bend more than these terms can: one change gives {percent} less error "
                "on rows left out.",
                percent=format_percent(min(reduction, 0.99)),
            )
            changes = {"terms": suggestion.term_spec.terms, "start": ""}
            advice = Advice.from_option_changes(
                run, "underfitting", message, suggestion.label, **changes
            )
    return advice


def _suggest_capacity_increase(run: Run) -> tuple[str, str, dict[str, Any]] | None:
    """Return (message, action label, option changes) if an option limits the model's capacity."""
    options = run.estimator.options
    if isinstance(options, PenaltyOptions) and options.penalty is not None:
        message = gettext(
            "The penalty is too strong: it fits even its training rows worse than "
            "the linear model does new ones."
        )
        return message, gettext("Cross-validate the penalty"), {"penalty": None}
    if options.is_applicable("leaf_rows") and options.leaf_rows:
        message = gettext(
            "The leaves are too large: it fits even its training rows worse than "
            "the linear model does new ones."
        )
        return message, gettext("Allow smaller leaves"), {"leaf_rows": None}
    if not isinstance(run.estimator, NetworkEstimator):
        return None
    if options.l2 or options.dropout:
        message = gettext(
            "The network is held too tightly: it fits even its training rows worse than "
            "the linear model does new ones."
        )
        return message, gettext("Drop L2 and dropout"), {"l2": 0.0, "dropout": 0.0}
    if options.activation == "linear" or min(options.layers, default=0) < _MIN_UNIT_COUNT:
        message = gettext(
            "The network is too simple: it fits even its training rows worse than "
            "the linear model does new ones."
        )
        defaults = type(options)()
        changes = {"layers": defaults.layers, "activation": defaults.activation}
        return message, gettext("Use a larger network"), changes
    return None


def _find_better_polynomial(
    run: Run, term_spec: TermSpec, baseline_errors: Floats
) -> tuple[TermSpec, float] | None:
    """Return a larger polynomial that improves on `baseline_errors`, and the fraction saved.

    Candidates are tried from the simplest. A later one must reduce the best error by another 40%.
    """
    has_multiple_inputs = len(run.design.input_names) > 1
    candidates = [_with_degree(term_spec, degree) for degree in range(term_spec.degree + 1, 21)]
    candidates = candidates[:2] if has_multiple_inputs else candidates[:4]
    if has_multiple_inputs and term_spec.degree <= 2:
        candidates.insert(1, replace(term_spec, degree=2, interactions=True))
    improvement, min_reduction = None, 0.2
    for candidate in candidates:
        with suppress(InputError):
            errors = compute_loo_errors(run.design, candidate)
            if is_significantly_lower(errors, baseline_errors, min_reduction):
                reduction = float(1 - errors.mean() / baseline_errors.mean())
                improvement, min_reduction = (candidate, reduction), 1 - 0.6 * (1 - reduction)
    return improvement


def _with_degree(term_spec: TermSpec, degree: int) -> TermSpec:
    return TermSpec(degree, term_spec.interactions and degree > 1, term_spec.intercept)


def _has_robust_loss(run: Run) -> bool:
    """Return whether `run` minimizes another loss than the squared error that scores it."""
    return run.design.family.loss.is_quadratic and not run.estimator.minimizes_squared_error


def _has_loo_errors(run: Run) -> bool:
    return not (_has_robust_loss(run) or isinstance(run.design.family, QuantileFamily))


def _is_linear_optimum(run: Run) -> bool:
    """Return whether `run` ended near the least-squares or maximum-likelihood linear fit."""
    estimator = run.estimator
    if not isinstance(estimator, UnpenalizedEstimator) or not _has_loo_errors(run):
        return False
    return bool(estimator.compute_relative_distance(run.get_parameters(run.final_step)) < 0.05)


def _compute_errors(run: Run, step: int, partition: Partition) -> Floats:
    """Return the weighted row errors of `partition` at `step`, with training rows sampled."""
    design = sample_training_rows(run.design) if partition is Partition.TRAIN else run.design
    rows = design.get_slice(partition)
    if design is run.design and design.family.link is IDENTITY_LINK:
        eta = get_fit_result(run, step).get_fitted_values(rows)
    else:
        eta = run.predict_eta(design.X[rows], step)
    return compute_row_errors(design, partition, eta)


def _compute_baseline_errors(design: Design, options: LinearOptions) -> Floats:
    """Return the weighted validation errors of the exact linear fit; NaN if it is separated."""
    baseline = create_estimator(LinearEstimator.name, design, options)
    assert isinstance(baseline, UnpenalizedEstimator)
    X = design.X[design.get_slice(Partition.VALIDATION)]
    eta = (
        np.nan if baseline.is_separated else baseline.basis.predict(baseline.optimal_parameters, X)
    )
    return compute_row_errors(design, Partition.VALIDATION, eta)
