"""Levenberg-Marquardt as a trust-region method (Moré 1978), one iteration at a time."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from regstudio.arrays import Floats
from regstudio.models.blocked_qr import solve_column_subset
from regstudio.models.formula.objective import LeastSquaresObjective, LocalModel

MAX_ITERATION_COUNT = 2_000
TARGET_TOLERANCE = 1e-11
"""The relative offset (see `LocalModel.is_stationary`) at which the solver stops."""
ACCEPTANCE_TOLERANCE = 1e-5
"""The largest relative offset at which a point is accepted as a minimum."""
_MAX_REJECTION_COUNT = 60
_INITIAL_RADIUS = 0.1
_RELATIVE_SCALING_TRIAL_COUNT = 40


def iterate_trust_region(
    objective: LeastSquaresObjective, current: LocalModel
) -> Iterator[LocalModel]:
    """Yield the iterate after each trial step: the same object if the step was rejected.

    Stop at a stationary point, or when no step reduces the loss. For the first
    `_RELATIVE_SCALING_TRIAL_COUNT` trials, a nonlinear parameter's step is scaled by its magnitude,
    which prevents jumps to a plateau or another basin. Slower convergence indicates a curved
    valley, so later steps are scaled by the Jacobian's column norms.
    """
    rejection_count = 0
    for trial_index in count():
        if current.is_stationary(TARGET_TOLERANCE) or rejection_count >= _MAX_REJECTION_COUNT:
            return
        if trial_index in (0, _RELATIVE_SCALING_TRIAL_COUNT):
            max_norms, radius = current.column_norms, _INITIAL_RADIUS
        is_relative = trial_index < _RELATIVE_SCALING_TRIAL_COUNT
        with np.errstate(all="ignore"):
            max_norms = np.maximum(max_norms, current.column_norms)
            scales = (objective.target_rms or 1.0) / np.where(max_norms > 1e-150, max_norms, 1)
            if is_relative:
                magnitudes = np.where(current.point != 0, np.abs(current.point), scales)
                is_linear = objective.expression.is_linear
                scales = np.where(is_linear, np.maximum(magnitudes, scales), magnitudes)
            step = _compute_step(current, scales, radius)
            accepted, gain_ratio = _evaluate_step(
                objective, current, step, refit_linear=not is_relative
            )
            step_norm = float(np.linalg.norm(step / scales))
        if not gain_ratio >= 0.25:
            radius = min(radius, step_norm) / 4
        elif gain_ratio > 0.75:
            radius = max(radius, 2 * step_norm)
        if accepted is None and current.is_stationary(1e-7):
            return
        rejection_count = 0 if accepted else rejection_count + 1
        current = accepted or current
        yield current


def minimize_objective(
    objective: LeastSquaresObjective, initial: LocalModel, max_trial_count: int
) -> LocalModel:
    """Return the iterate after at most `max_trial_count` trials from `initial`."""
    return [initial, *islice(iterate_trust_region(objective, initial), max_trial_count)][-1]


def _compute_step(current: LocalModel, scales: Floats, radius: float) -> Floats:
    """Return the step that minimizes the model's loss subject to ‖step / `scales`‖ ≤ `radius`."""
    gauss_newton_step = current.gauss_newton_solution[0]
    if np.linalg.norm(gauss_newton_step / scales) <= radius:
        return gauss_newton_step
    scaled_factor = np.nan_to_num(current.R * scales * current.is_free, posinf=0, neginf=0)
    U, singular_values, Vt = np.linalg.svd(scaled_factor, full_matrices=False)
    descent_direction = singular_values * (current.r @ U)
    # The step's norm decreases with the damping; search a coarse, then a fine logarithmic grid.
    max_damping = np.linalg.norm(descent_direction) / radius
    for grid_ratio in (1e-40, 1e-1):
        dampings = max_damping * grid_ratio ** np.linspace(0, 1, 41)
        steps = descent_direction / (singular_values**2 + dampings[:, None])
        index = max(int(np.count_nonzero(np.linalg.norm(steps, axis=1) <= radius)) - 1, 0)
        max_damping = dampings[index]
    step: Floats = steps[index] @ Vt * scales * current.is_free
    return step


def _evaluate_step(
    objective: LeastSquaresObjective, current: LocalModel, step: Floats, refit_linear: bool
) -> tuple[LocalModel | None, float]:
    """Return the iterate after `step` (None if rejected), and actual / predicted loss reduction."""
    point = np.clip(current.point + step, *objective.bounds)
    prediction_change = current.R @ (point - current.point)
    predicted_reduction = float(prediction_change @ (2 * current.r - prediction_change))
    candidate = objective.compute_local_model(point) if predicted_reduction > 0 else None
    if candidate is None:
        return None, 0.0
    loss_rounding_error = 8 * current.rounding_error * np.sqrt(current.loss)
    if predicted_reduction < loss_rounding_error:
        # The losses are equal within rounding error, so compare the projected residuals.
        is_improved = (
            candidate.loss < current.loss + loss_rounding_error
            and candidate.reducible_residual_norm < current.reducible_residual_norm
        )
        return (candidate, 1.0) if is_improved else (None, 0.0)
    if refit_linear and current.loss - candidate.loss < 0.75 * predicted_reduction:
        candidate = _refit_linear_parameters(objective, candidate)
    gain_ratio = (current.loss - candidate.loss) / predicted_reduction
    return (candidate if gain_ratio > 1e-4 else None), gain_ratio


def _refit_linear_parameters(objective: LeastSquaresObjective, candidate: LocalModel) -> LocalModel:
    """Return `candidate` with its linear parameters refitted, if that reduces the loss.

    This corrects a straight step that leaves a curved valley.
    """
    linear_mask = objective.expression.is_linear & candidate.is_independent
    if not linear_mask.any():
        return candidate
    step, _ = solve_column_subset(candidate.R, candidate.r, linear_mask)
    point = np.clip(candidate.point + step, *objective.bounds)
    refitted = objective.compute_local_model(point) if np.isfinite(point).all() else None
    return refitted if refitted is not None and refitted.loss < candidate.loss else candidate
