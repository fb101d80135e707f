"""Gradient descent in NumPy, for any model that provides a gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.training.estimator import FitIterator, Progress
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import Plan
from regstudio.training.recording import OptimizerState, Recording, Track


@dataclass(frozen=True)
class Objective:
    """A loss and its gradient. A batch holds training row indices, or None for all rows."""

    compute_gradient: Callable[[Floats, Ints | None], Floats]
    """(parameters, batch) -> the gradient, in the optimizer's coordinates."""
    compute_losses: Callable[[Floats, list[Ints | None]], Floats]
    """(snapshots, the next batch of each) -> training losses, in the user's units."""
    compute_validation_losses: Callable[[Floats], Floats] | None
    bounds: tuple[Floats, Floats] | None = None


def create_initial_state(plan: Plan, parameters: Floats, step: int = 0) -> OptimizerState:
    slots = tuple(
        np.full_like(parameters, value) for value in OPTIMIZERS[plan.optimizer].initial_slot_values
    )
    return OptimizerState(step, parameters, slots, update_count=0)


def iterate_descent(
    objective: Objective, plan: Plan, initial_parameters: Floats, state: OptimizerState | None
) -> FitIterator:
    """Implement `Estimator.iterate_fit`. Losses are vectorized over the steps of each chunk."""
    apply_update, mu = OPTIMIZERS[plan.optimizer].apply_update, plan.momentum
    compute_gradient = objective.compute_gradient
    is_resuming, state = state is not None, state or create_initial_state(plan, initial_parameters)
    batch_iterator = plan.iterate_batches(state.step)
    batches = [next(batch_iterator)]
    initial_chunk = (
        Recording()
        if is_resuming
        else _record_steps(objective, plan, [initial_parameters], batches, state)
    )
    step_count = yield Progress(initial_chunk)
    while True:
        w, slots, update_count, trajectory = state.parameters, state.slots, state.update_count, []
        batches = [batches[-1], *islice(batch_iterator, step_count)]
        with np.errstate(all="ignore"):
            rates = plan.compute_learning_rates(state.step, step_count).tolist()
            for rate, batch in zip(rates, batches, strict=False):
                update_count += 1
                w, slots = apply_update(
                    w, compute_gradient(w, batch), slots, rate, update_count, mu
                )
                if objective.bounds is not None:
                    w = np.clip(w, *objective.bounds)
                trajectory.append(w)
        state = OptimizerState(state.step + step_count, w, slots, update_count)
        step_count = yield Progress(_record_steps(objective, plan, trajectory, batches[1:], state))


def _record_steps(
    objective: Objective,
    plan: Plan,
    trajectory: list[Floats],
    batches: list[Ints | None],
    state: OptimizerState,
) -> Recording:
    steps = np.arange(state.step - len(trajectory) + 1, state.step + 1)
    snapshots, validation = Track(steps, np.array(trajectory)), Track()
    with np.errstate(all="ignore"):
        loss = Track(steps, objective.compute_losses(snapshots.values, batches))
        if objective.compute_validation_losses is not None:
            epoch_snapshots = snapshots[steps % plan.steps_per_epoch == 0]
            validation_losses = objective.compute_validation_losses(epoch_snapshots.values)
            validation = Track(epoch_snapshots.steps, validation_losses)
    return Recording(loss, snapshots, validation, checkpoints=(state,))
