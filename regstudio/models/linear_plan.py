"""Automatic descent settings from the curvature of the loss."""

import math
from typing import Protocol

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.models.linear_objective import Batch
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import Plan
from regstudio.training.settings import DEFAULT_MOMENTUM, DescentOptions

MAX_AUTOMATIC_STEP_COUNT = 200_000
MIN_STOCHASTIC_STEP_COUNT = 2_000
"""The minimum length of a run without a convergence test, such as one in mini-batches."""
_MAX_STOCHASTIC_STEP_COUNT, _MAX_STOCHASTIC_ROW_COUNT = 50_000, 100_000_000
"""The limits, in steps and in rows processed, to which ill-conditioning extends such a run."""
MOMENTUM_CONDITION_THRESHOLD = 1_000
"""The condition number above which the automatic optimizer adds momentum."""
_PLAIN_STEPS_PER_CONDITION = 50
"""Plain descent converges in about 21 steps per unit of condition number; the rest is a margin."""
_MAX_STEP_FRACTION = 0.2
"""The largest fraction of the remaining distance per automatic step, in the slowest direction."""


class HasCurvature(Protocol):
    """A loss whose curvature is known, as `LinearLoss` describes it."""

    @property
    def design(self) -> Design: ...
    @property
    def is_quadratic(self) -> bool: ...
    @property
    def curvatures(self) -> Floats: ...
    @property
    def training_rows(self) -> Batch: ...


def plan_descent(
    options: DescentOptions,
    loss: HasCurvature,
    row_curvature: float = 2.0,
    has_smooth_minimum: bool = False,
    max_step_count: int = MAX_AUTOMATIC_STEP_COUNT,
) -> Plan:
    """Plan the descent on `loss`.

    `row_curvature` bounds a row's second derivative. With `has_smooth_minimum`, a loss other than
    squared error also converges at a constant rate. `max_step_count` limits the automatic length.
    """
    row_count = loss.design.row_counts[Partition.TRAIN]
    batch_size = options.get_batch_size(row_count)
    max_curvature, min_curvature = float(loss.curvatures[0]), float(loss.curvatures[-1])
    is_full_batch_smooth = (loss.is_quadratic or has_smooth_minimum) and batch_size == row_count
    is_rate_automatic = options.learning_rate is None

    optimizer_name = options.optimizer or "plain"
    momentum = DEFAULT_MOMENTUM if options.momentum is None else options.momentum
    # Early stopping regularizes through the slow progress of plain descent, so it gets no momentum.
    can_accelerate = (
        options.optimizer is None
        and is_rate_automatic
        and is_full_batch_smooth
        and not options.uses_early_stopping
    )
    max_condition = min(MOMENTUM_CONDITION_THRESHOLD, max_step_count / _PLAIN_STEPS_PER_CONDITION)
    if can_accelerate and max_curvature > max_condition * min_curvature:
        # Nesterov's momentum for a strongly convex loss: the step count grows with the square
        # root of the condition number.
        root = math.sqrt(min_curvature / max_curvature)
        optimizer_name, momentum = "nesterov", (1 - root) / (1 + root)
    optimizer = OPTIMIZERS[optimizer_name]

    if options.learning_rate is not None:
        rate = options.learning_rate
    elif optimizer.compute_stability_limit is None:
        rate = optimizer.default_learning_rate
    else:
        if batch_size < row_count:
            # One high-leverage row raises the curvature of its batch far above that of all rows.
            rows = loss.training_rows
            squared_norms = np.einsum("ij,ij->i", rows.matrix, rows.matrix) * rows.weights
            max_curvature += row_curvature * float(squared_norms.max()) / batch_size
        rate = min(1 / max_curvature, _MAX_STEP_FRACTION / max(min_curvature, 1e-300))
        if optimizer.uses_momentum and not is_full_batch_smooth:
            rate *= 1 - momentum

    can_converge = is_full_batch_smooth and optimizer.can_converge_at_constant_rate
    default_schedule = "cosine" if is_rate_automatic and not can_converge else "constant"
    schedule = options.schedule or default_schedule
    steps_per_epoch = -(-row_count // batch_size)
    epoch_count = 200 if options.uses_early_stopping else 3
    step_count = max(MIN_STOCHASTIC_STEP_COUNT, epoch_count * steps_per_epoch)
    if can_converge and schedule == "constant":
        step_count = MAX_AUTOMATIC_STEP_COUNT
    elif is_rate_automatic and options.standardize:
        # The error in the slowest direction falls by a factor of e in about as many steps as the
        # condition number, and the mean of a decaying rate is half its initial value.
        required_steps = 15 * max_curvature / max(min_curvature, 1e-30 * max_curvature, 1e-300)
        rows_per_step = 1 if loss.is_quadratic and batch_size == row_count else batch_size
        max_steps = min(_MAX_STOCHASTIC_STEP_COUNT, _MAX_STOCHASTIC_ROW_COUNT // rows_per_step)
        step_count = max(step_count, int(round(min(required_steps, max_steps), -3)))
    step_limit = options.compute_step_limit(row_count, min(step_count, max_step_count))
    return Plan(
        optimizer_name, rate, momentum, schedule, row_count, batch_size, step_limit, options.seed
    )


def compute_max_stable_rate(plan: Plan, loss: HasCurvature) -> float | None:
    """Return the stability limit of full-batch squared error; None for an adaptive optimizer."""
    compute_limit = OPTIMIZERS[plan.optimizer].compute_stability_limit
    if compute_limit is None or not loss.is_quadratic:
        return None
    return compute_limit(plan.momentum) / float(loss.curvatures[0])


def estimate_convergence_steps(plan: Plan, loss: HasCurvature, tolerance: float) -> float:
    """Estimate the steps to reach `tolerance`, from the decay rate of the slowest direction."""
    optimizer = OPTIMIZERS[plan.optimizer]
    if optimizer.compute_stability_limit is None:
        return 1_000
    decay_rate = plan.learning_rate * float(loss.curvatures[-1])
    if optimizer.uses_momentum:
        decay_rate = min(decay_rate / max(1 - plan.momentum, 1e-300), (1 - plan.momentum) / 2)
    return -math.log(tolerance) / max(min(decay_rate, 1), 1e-300)
