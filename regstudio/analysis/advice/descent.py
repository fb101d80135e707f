"""Rules about optimization: divergence, dead units, oscillation and incomplete convergence."""

import math
from typing import Any, TypeGuard

import numpy as np

from regstudio.analysis.advice.ratio_messages import (
    compute_ratio,
    format_noise_floor_message,
    format_oscillation_message,
    format_percent,
    format_unstable_rate_message,
)
from regstudio.analysis.advice.row_errors import compute_null_error
from regstudio.analysis.advice.suggestion import Advice
from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.linear import LinearEstimator
from regstudio.models.linear_plan import (
    MAX_AUTOMATIC_STEP_COUNT,
    MOMENTUM_CONDITION_THRESHOLD,
    estimate_convergence_steps,
)
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.models.unpenalized import UnpenalizedEstimator
from regstudio.training.estimator import Estimator
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.protocols import (
    HasStabilityLimit,
    compute_coefficients,
    get_coefficient_names,
    get_loss_surface,
)
from regstudio.training.run import Run

_ILL_CONDITIONED_THRESHOLD = 20
"""The condition number at or above which standardizing is suggested."""
_SHORT_RUN_STEPS, _LONG_RUN_STEPS = 20, 500
_RELATIVE_LOSS_TOLERANCE = 1e-5
"""Relative to the target's scale in units of the loss: its variance, for squared error."""
_DEAD_UNIT_FRACTION = 0.6
_STRONG_L2_PENALTY = 0.1
"""From here the penalty shrinks whole units to 0, whatever their activation."""
_MAX_SAMPLE_ROWS = 2_000


def check_divergence(run: Run) -> Advice | None:
    estimator, plan = run.estimator, run.estimator.plan
    if run.outcome != "diverged" or plan is None:
        return None
    max_rate = estimator.max_stable_rate if isinstance(estimator, HasStabilityLimit) else None
    if max_rate and plan.is_full_batch:
        cause = format_unstable_rate_message(compute_ratio(plan.learning_rate, max_rate))
        message = " ".join([cause, gettext("Half the limit is safe.")])
        return _suggest_learning_rate(run, "diverging", message, _round_to_two_digits(max_rate / 2))
    if estimator.options.is_applicable("standardize") and not estimator.options.standardize:
        message = gettext("Unscaled columns make the gradient far too steep for this rate.")
        return _suggest_standardizing(run, "diverging", message)
    rate = _round_to_two_digits(min(_compute_default_rate(estimator), plan.learning_rate / 10))
    message = gettext(
        "Steps {factor} times smaller should not overshoot.",
        factor=format_number(plan.learning_rate / rate, 2),
    )
    return _suggest_learning_rate(run, "diverging", message, rate)


def check_dead_units(run: Run) -> Advice | None:
    estimator = run.estimator
    if not isinstance(estimator, NetworkEstimator) or not estimator.options.layers:
        return None
    # Random initialization leaves some units dead, so the fraction is compared with step 0.
    initial_masks, final_masks = (
        estimator.find_dead_units(run.get_parameters(step)) for step in (0, run.final_step)
    )
    layer_masks = zip(initial_masks, final_masks, strict=True)
    for layer_number, (was_dead, is_dead) in enumerate(layer_masks, 1):
        if is_dead.all():
            message = gettext("A dead unit has no gradient, so it can never recover.")
        elif is_dead.mean() >= _DEAD_UNIT_FRACTION and is_dead.mean() - was_dead.mean() >= 0.4:
            message = gettext(
                "{count:,} of the {total:,} units in hidden layer {number} are dead: "
                "they give 0 for every row.",
                count=is_dead.sum(),
                total=len(is_dead),
                number=layer_number,
            )
        else:
            continue
        if estimator.plan.learning_rate > 2 * (default_rate := _compute_default_rate(estimator)):
            return _suggest_learning_rate(run, "dead units", message, default_rate)
        if estimator.options.l2 >= _STRONG_L2_PENALTY:
            action_label = gettext("Drop the L2 penalty")
            return Advice.from_option_changes(run, "dead units", message, action_label, l2=0.0)
        return Advice.from_option_changes(
            run, "dead units", message, gettext("Use ELU units"), activation="elu"
        )
    return None


def check_noise_floor(run: Run) -> Advice | None:
    """Detect final iterates whose average has a clearly lower loss than they have."""
    estimator, plan, snapshots = run.estimator, run.estimator.plan, run.recording.snapshots
    if plan is None or plan.schedule != "constant" or run.outcome != "step_limit":
        return None
    tail = snapshots[snapshots.steps >= 0.75 * run.last_step]
    if run.last_step < 5 * _SHORT_RUN_STEPS or len(tail) < 5 or run.final_step != run.last_step:
        return None
    iterates = tail.values[np.unique(np.linspace(0, len(tail) - 1, 24).round().astype(int))]
    all_losses = _compute_snapshot_losses(run, np.vstack([iterates, iterates.mean(axis=0)]))
    losses, centroid_loss = all_losses[:-1], float(all_losses[-1])
    mean_loss, midpoint = float(np.mean(losses)), len(losses) // 2
    early_excess = np.mean(losses[:midpoint]) - centroid_loss
    late_excess = np.mean(losses[midpoint:]) - centroid_loss
    is_converging = late_excess < 0.3 * early_excess or np.mean(np.diff(losses) < 0) > 0.8
    min_relative_excess = 0.01 if get_coefficient_names(estimator) else 0.15
    min_excess = max(min_relative_excess * centroid_loss, _compute_loss_tolerance(run))
    if is_converging or mean_loss - centroid_loss < min_excess:
        return None
    ratio = compute_ratio(mean_loss, centroid_loss)
    if plan.is_full_batch:
        rule, message = "oscillating", format_oscillation_message(ratio)
    else:
        rule, message = "noise floor", format_noise_floor_message(ratio, plan.batch_size)
    action_label = gettext("Let the rate decay")
    return Advice.from_option_changes(run, rule, message, action_label, schedule="cosine")


def check_oscillation(run: Run) -> Advice | None:
    """Detect plain descent so near its stability limit that overshoot dominates convergence."""
    estimator, plan = run.estimator, run.estimator.plan
    if not (plan and _is_convergent_descent(estimator) and plan.optimizer == "plain"):
        return None
    if not estimator.minimizes_squared_error:
        return None
    max_curvature, min_curvature = estimator.training_loss.curvatures[[0, -1]]
    overshoot = plan.learning_rate * max_curvature - 1
    rate = _round_to_two_digits(min(1.8 / max_curvature, 2 / (max_curvature + min_curvature)))
    contraction_factor = max(abs(1 - rate * max_curvature), 1 - rate * min_curvature)
    is_delayed = _is_unconverged(run) or not estimator.options.has_fixed_length
    if overshoot < 0.8 or contraction_factor >= overshoot**2 or not is_delayed:
        return None
    message = gettext(
        "Each step overshoots the valley floor: this rate is just under the stability limit "
        "of {limit}.",
        limit=format_number(2 / max_curvature),
    )
    return (
        _suggest_learning_rate(run, "oscillating", message, rate)
        if rate < plan.learning_rate
        else None
    )


def check_overshoot(run: Run) -> Advice | None:
    """Detect an unstable rate for a likelihood, whose loss may then cycle but stay finite."""
    estimator, plan = run.estimator, run.estimator.plan
    if not (plan and isinstance(estimator, GeneralizedLinearEstimator)):
        return None
    max_rate, losses = _compute_rate_limit(estimator), run.recording.loss.values
    if max_rate is None or plan.learning_rate <= max_rate or not _is_unconverged(run):
        return None
    # One long step can also land where the loss is nearly flat, far above its initial value.
    if losses[-1] <= losses[0] and not (np.diff(losses[len(losses) // 2 :]) > 0).any():
        return None
    if not estimator.options.standardize:
        message = gettext("Unscaled columns make the gradient far too steep for this rate.")
        return _suggest_standardizing(run, "oscillating", message)
    message = gettext(
        "The steps overshoot the minimum: rates above about {limit} are unstable here.",
        limit=format_number(max_rate, 2),
    )
    rate = _round_to_two_digits(_compute_default_rate(estimator))
    return _suggest_learning_rate(run, "oscillating", message, rate)


def check_slow_convergence(run: Run) -> Advice | None:
    estimator, plan = run.estimator, run.estimator.plan
    if not (plan and _is_convergent_descent(estimator)) or estimator.options.uses_early_stopping:
        return None
    is_slow = run.last_step > _LONG_RUN_STEPS and not estimator.options.has_fixed_length
    if not (is_slow or (_is_unconverged(run) and run.last_step >= _SHORT_RUN_STEPS)):
        return None
    condition_number = _compute_condition_number(estimator)
    max_rate = _compute_rate_limit(estimator)
    condition_text = format_number(condition_number, 2)
    standardized_estimator = _clone_estimator(estimator, standardize=True, learning_rate=None)
    standardized_condition_number = _compute_condition_number(standardized_estimator)
    if condition_number >= max(_ILL_CONDITIONED_THRESHOLD, 5 * standardized_condition_number):
        message = gettext(
            "The valley is long and narrow (condition number {condition_number}), "
            "so descent crawls along it.",
            condition_number=condition_text,
        )
        return _suggest_standardizing(run, "crawling", message)
    default_rate = _compute_default_rate(estimator)
    if max_rate is not None and plan.learning_rate < min(max_rate / 25, default_rate / 3):
        message = gettext(
            "This rate could be {factor} times larger and still be stable "
            "(condition number {condition_number}).",
            factor=format_number(max_rate / plan.learning_rate, 2),
            condition_number=condition_text,
        )
        return _suggest_learning_rate(run, "crawling", message, _round_to_two_digits(default_rate))
    if (
        plan.optimizer == "plain"
        and condition_number >= MOMENTUM_CONDITION_THRESHOLD / 10
        and _is_unconverged(run)
    ):
        message = gettext(
            "The valley is long and narrow (condition number {condition_number}), "
            "because some terms nearly repeat others.",
            condition_number=condition_text,
        )
        action_label = gettext("Add momentum")
        changes = {"optimizer": "nesterov", "learning_rate": None, "momentum": None}
        return Advice.from_option_changes(run, "crawling", message, action_label, **changes)
    return None


def check_undertraining(run: Run) -> Advice | None:
    estimator, options = run.estimator, run.estimator.options
    if run.outcome != "step_limit" or not options.is_applicable("steps") or run.last_step < 1:
        return None
    if not options.uses_early_stopping and (
        isinstance(estimator, QuantileEstimator) or _has_smooth_minimum(estimator)
    ):
        return _check_linear_undertraining(run, estimator)
    uses_validation = len(run.recording.validation) > 2
    losses = (run.recording.validation if uses_validation else run.recording.loss).values
    if not uses_validation and estimator.records_batch_loss and len(losses) < 200:
        return None
    if len(losses) < _SHORT_RUN_STEPS and (np.diff(losses) > 0).any():
        return None
    window_size = max(len(losses) // 5, 1)
    previous_loss = losses[-2 * window_size : -window_size].mean()
    decrease = float(previous_loss - losses[-window_size:].mean())
    standard_error = float(np.diff(losses[-2 * window_size :]).std()) / math.sqrt(window_size)
    # Without validation rows, a flexible model's training loss can keep falling by overfitting.
    min_relative_decrease = 0.03 if uses_validation or get_coefficient_names(estimator) else 0.2
    min_decrease = max(
        min_relative_decrease * previous_loss,
        4 * standard_error,
        100 * _compute_loss_tolerance(run),
    )
    if not decrease > min_decrease or _is_damped_oscillation(run):
        return None
    percent = format_percent(decrease / previous_loss)
    message = (
        gettext("The validation loss fell another {percent} near the end.", percent=percent)
        if uses_validation
        else gettext("The loss fell another {percent} near the end.", percent=percent)
    )
    changes = {"steps": 5 * run.last_step}
    if epochs := getattr(options, "epochs", None):
        changes = {"epochs": 5 * epochs}
    action_label = gettext("Train 5 times as long")
    return Advice.from_option_changes(run, "stopped short", message, action_label, **changes)


def _is_damped_oscillation(run: Run) -> bool:
    """Return whether the loss fell only because a decaying rate damped oscillating steps."""
    plan, snapshots = run.estimator.plan, run.recording.snapshots
    if plan is None or plan.schedule == "constant" or not plan.is_full_batch:
        return False
    tail = snapshots.values[int(0.6 * len(snapshots)) :]
    path_length = np.linalg.norm(np.diff(tail, axis=0), axis=1).sum()
    return bool(np.linalg.norm(tail[-1] - tail[0]) < 0.1 * path_length)


def _check_linear_undertraining(run: Run, estimator: UnpenalizedEstimator) -> Advice | None:
    options, plan, rule = estimator.options, estimator.plan, "stopped short"
    assert plan is not None
    required_steps = estimate_convergence_steps(plan, estimator.training_loss, options.tolerance)
    if (
        _is_convergent_descent(estimator)
        and _compute_rate_limit(estimator)
        and options.has_fixed_length
        and required_steps < MAX_AUTOMATIC_STEP_COUNT
    ):
        if not _is_unconverged(run):
            return None
        message = gettext(
            "At this rate it needs about {step_count} steps to converge.",
            step_count=format_number(_round_to_two_digits(required_steps)),
        )
        action_label = gettext("Lift the step limit")
        return Advice.from_option_changes(run, rule, message, action_label, steps=None, epochs=None)
    last_parameters = run.get_parameters(run.last_step)[None]
    (loss,) = estimator.training_loss.compute_losses(last_parameters, Partition.TRAIN)
    min_loss = _get_minimum_loss(estimator)
    if loss - min_loss < max(0.02 * min_loss, _compute_loss_tolerance(run)):
        return None
    option_names = ("learning_rate", "schedule", "steps", "epochs", "standardize")
    defaults = {name: getattr(type(options)(), name) for name in option_names}
    if options == options.with_values(**defaults):
        defaults |= {"optimizer": None, "batch_size": None}
    message = gettext("These settings do not get near the minimum in the steps that they have.")
    action_label = gettext("Use automatic settings")
    advice = Advice.from_option_changes(run, rule, message, action_label, **defaults)
    return None if advice.options == options else advice


def _has_smooth_minimum(estimator: Estimator[Any]) -> TypeGuard[UnpenalizedEstimator]:
    """Return whether `estimator` is linear, with a least-squares or maximum-likelihood solution."""
    if isinstance(estimator, GeneralizedLinearEstimator):
        return estimator.solution.path.has_converged
    return isinstance(estimator, LinearEstimator) and estimator.minimizes_squared_error


def _get_minimum_loss(estimator: UnpenalizedEstimator) -> float:
    if isinstance(estimator, GeneralizedLinearEstimator):
        return float(estimator.solution.losses[-1])
    if isinstance(estimator, QuantileEstimator):
        exact_loss = _clone_estimator(estimator, solver="exact").training_loss
        parameters = estimator.optimal_parameters[None]
        return float(exact_loss.compute_losses(parameters, Partition.TRAIN)[0])
    assert isinstance(estimator, LinearEstimator)
    return estimator.exact_solution.mse


def _compute_rate_limit(estimator: Estimator[Any]) -> float | None:
    """Return the largest stable rate of convergent descent: exact only for a quadratic loss."""
    if not (estimator.plan and _is_convergent_descent(estimator)):
        return None
    plan, max_curvature = estimator.plan, float(estimator.training_loss.curvatures[0])
    assert plan is not None
    compute_limit = OPTIMIZERS[plan.optimizer].compute_stability_limit
    return None if compute_limit is None else compute_limit(plan.momentum) / max_curvature


def _is_convergent_descent(estimator: Estimator[Any]) -> TypeGuard[UnpenalizedEstimator]:
    """Return whether `estimator` runs constant-rate, full-batch descent to a smooth minimum.

    The convergence of such a run follows from the curvatures.
    """
    plan = estimator.plan
    if plan is None or not _has_smooth_minimum(estimator):
        return False
    return (
        plan.is_full_batch
        and plan.schedule == "constant"
        and OPTIMIZERS[plan.optimizer].can_converge_at_constant_rate
    )


def _is_unconverged(run: Run) -> bool:
    """Return whether a linear `run` hit its step limit away from the solution."""
    assert isinstance(run.estimator, UnpenalizedEstimator)
    distance = run.estimator.compute_relative_distance(run.get_parameters(run.last_step))
    return run.outcome == "step_limit" and run.last_step > 0 and bool(distance > 1e-3)


def _compute_condition_number(estimator: UnpenalizedEstimator) -> float:
    curvatures = estimator.training_loss.curvatures
    return float(curvatures[0] / max(curvatures[-1], 1e-30 * curvatures[0]))


def _clone_estimator[EstimatorT: Estimator[Any]](
    estimator: EstimatorT, **changes: Any
) -> EstimatorT:
    return type(estimator)(estimator.design, estimator.options.with_values(**changes))


def _compute_default_rate(estimator: Estimator[Any]) -> float:
    assert estimator.plan is not None
    plan = _clone_estimator(estimator, learning_rate=None, optimizer=estimator.plan.optimizer).plan
    assert plan is not None
    return plan.learning_rate


def _suggest_learning_rate(run: Run, rule: str, message: str, learning_rate: float) -> Advice:
    action_label = gettext("Use rate {rate}", rate=format_number(learning_rate))
    return Advice.from_option_changes(run, rule, message, action_label, learning_rate=learning_rate)


def _suggest_standardizing(run: Run, rule: str, message: str) -> Advice:
    return Advice.from_option_changes(
        run, rule, message, gettext("Standardize"), standardize=True, learning_rate=None
    )


def _round_to_two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _compute_loss_tolerance(run: Run) -> float:
    if not run.design.family.allows_target_scaling:
        return _RELATIVE_LOSS_TOLERANCE * compute_null_error(run.design)
    target_std = float(run.design.y[run.design.get_slice(Partition.TRAIN)].std())
    return _RELATIVE_LOSS_TOLERANCE * target_std**run.estimator.loss.scale_exponent


def _compute_snapshot_losses(run: Run, snapshots: Floats) -> Floats:
    """Return the training loss of each snapshot, on a row sample if there is no loss surface."""
    estimator, design = run.estimator, run.design
    if (surface := get_loss_surface(estimator)) is not None:
        return surface.compute_losses(compute_coefficients(estimator, snapshots))
    row_count = design.row_counts[Partition.TRAIN]
    rows = slice(0, row_count, -(-row_count // _MAX_SAMPLE_ROWS))
    eta = np.array([estimator.build_predictor(point, {})(design.X[rows]) for point in snapshots])
    if design.family.loss.is_quadratic:
        losses = np.abs(eta - design.y[rows]) ** estimator.loss.scale_exponent
    else:
        losses = design.family.loss.compute_value(design.y[rows], eta, None, np)
    weights = None if design.weights is None else design.weights[rows]
    return np.asarray(np.average(losses, axis=1, weights=weights))
