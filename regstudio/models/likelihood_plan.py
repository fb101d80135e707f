"""The objective and the automatic settings of descent on a likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.families.links import LOG_LINK
from regstudio.models.linear_objective import LinearLoss
from regstudio.models.linear_plan import MAX_AUTOMATIC_STEP_COUNT, plan_descent
from regstudio.models.maximum_likelihood import LikelihoodSolution
from regstudio.parallel import sum_row_blocks
from regstudio.training.descent import Objective
from regstudio.training.plan import Plan
from regstudio.training.settings import DescentOptions

_MAX_CELL_COUNT = 15_000_000_000
"""Limits the automatic length of descent, in rows × (terms + 10) summed over its steps."""
_MIN_STEP_LIMIT = 200
_MIN_BLOCKED_ROW_COUNT = 50_000
_CACHED_STEP_COUNT = 256
_MAX_STIFFNESS = 10
"""The largest change in eta that one row's gradient may cause in a plain mini-batch step whose
rate is the reciprocal of the smallest curvature. Above it, the automatic optimizer is Adam."""
_MAX_ETA_CHANGE, _REFERENCE_BATCH_SIZE = 0.3, 32
"""The limit on an adaptive optimizer's automatic rate times the norm of any row. It is lower
for smaller batches, in which more steps pass between two visits to a high-leverage row."""
_MIN_RATE_SUM, _MAX_EXTENDED_STEP_COUNT = 80, 50_000
"""A run whose rate is so limited is extended until its initial rate times its length is this."""


@dataclass(frozen=True, eq=False)
class LikelihoodLoss(LinearLoss):
    solution: LikelihoodSolution
    start: Floats
    """The parameters at step 0 of descent."""

    @cached_property
    def curvatures(self) -> Floats:
        """The largest curvature at `start` and along Newton's path, and the smallest at its end."""
        solution, trajectory = self.solution, self.solution.trajectory
        likelihood = replace(solution.likelihood, firth=False)
        last_index = 0 if solution.path.separation else len(trajectory) - 1
        points = likelihood.to_parameters(trajectory[sorted({0, min(1, last_index), last_index})])
        if not self.standardize:
            points = solution.basis.to_coefficients(points)
        if not np.allclose(self.start, points[0]):
            points = np.vstack([self.start, points])
        spectra = []
        for parameters in points:
            iterate = replace(likelihood, basis=self.basis, axes=None).evaluate_at(parameters)
            if iterate.is_finite:
                hessian = iterate.hessian[np.ix_(self.is_free, self.is_free)]
                spectra.append(np.linalg.eigvalsh(hessian))
        largest = max(spectrum[-1] for spectrum in spectra)
        smallest = max(spectra[-1][0], np.finfo(float).eps * largest)
        return np.asarray(np.divide([largest, smallest], likelihood.total_weight))

    def build_objective(self) -> Objective:
        """With many rows, one pass in blocks gives both a full batch's loss and its gradient."""
        objective, row_count = super().build_objective(), self.design.row_counts[Partition.TRAIN]
        if row_count < _MIN_BLOCKED_ROW_COUNT:
            return objective

        def sum_block(w: Floats, block: slice) -> Floats:
            rows = self.training_rows[block]
            with np.errstate(all="ignore"):
                eta = rows.matrix @ w
                losses = self.loss.compute_value(rows.y, eta, rows.delta, np)
                slopes = self.loss.compute_derivative(rows.y, eta, rows.delta, np) * rows.weights
                return np.append(losses @ rows.weights, slopes @ rows.matrix)

        @lru_cache(_CACHED_STEP_COUNT)
        def evaluate_loss(parameter_bytes: bytes) -> Floats:
            """Return the mean loss, followed by its gradient."""
            _ = self.training_rows  # Built before the threads start.
            w = np.frombuffer(parameter_bytes)
            return sum_row_blocks(partial(sum_block, w), row_count) / row_count

        def compute_gradient(w: Floats, batch: Ints | None) -> Floats:
            if batch is not None:
                return objective.compute_gradient(w, batch)
            return evaluate_loss(w.tobytes())[1:] * self.is_free

        def compute_losses(trajectory: Floats, batches: list[Ints | None]) -> Floats:
            if batches[0] is not None:
                return objective.compute_losses(trajectory, batches)
            return np.array([evaluate_loss(w.tobytes())[0] for w in trajectory])

        return replace(objective, compute_gradient=compute_gradient, compute_losses=compute_losses)

    def get_delta(self, partition: Partition) -> Any:
        return self.solution.likelihood.compute_delta(self.design.get_slice(partition))


def plan_likelihood_descent(options: DescentOptions, loss: LikelihoodLoss) -> Plan:
    design, solution = loss.design, loss.solution
    rows = design.get_slice(Partition.TRAIN)
    batch_size = options.get_batch_size(rows.stop)
    if batch_size == rows.stop:
        return _create_plan(options, loss, 0.0)
    eta = solution.basis.predict(solution.parameters, design.X[rows])
    with np.errstate(all="ignore"):
        information = design.family.compute_information(eta, loss.get_delta(Partition.TRAIN))
    row_curvature = design.family.loss_scale * float(np.nanmax(information))
    if design.family.link is not LOG_LINK or options.learning_rate or not options.standardize:
        return _create_plan(options, loss, row_curvature)

    # Under the log link, gradients grow exponentially with eta, so one large step is irreversible.
    batch = loss.training_rows
    squared_norms = np.einsum("ij,ij->i", batch.matrix, batch.matrix)
    with np.errstate(all="ignore"):
        slopes = np.abs(
            loss.loss.compute_derivative(
                batch.y, np.array([batch.matrix @ loss.start, eta]), batch.delta, np
            )
        ).max(axis=0)
        max_change = float((slopes * squared_norms * batch.weights).max()) / batch_size
    if options.optimizer is None and max_change > _MAX_STIFFNESS * loss.curvatures[-1]:
        options = options.with_values(optimizer="adam")
    if options.optimizer not in ("adam", "rmsprop"):
        return _create_plan(options, loss, max(row_curvature, float(slopes.max())))
    plan = _create_plan(options, loss, row_curvature)
    max_change = _MAX_ETA_CHANGE * min(batch_size / _REFERENCE_BATCH_SIZE, 1) ** 0.5
    rate = min(plan.learning_rate, max_change / float(squared_norms.max()) ** 0.5)
    step_count = int(round(min(_MIN_RATE_SUM / rate, _MAX_EXTENDED_STEP_COUNT), -3))
    step_limit = options.compute_step_limit(rows.stop, max(plan.step_limit, step_count))
    return replace(plan, learning_rate=rate, step_limit=step_limit)


def _create_plan(options: DescentOptions, loss: LikelihoodLoss, row_curvature: float) -> Plan:
    batch_size = options.get_batch_size(loss.design.row_counts[Partition.TRAIN])
    step_count = _MAX_CELL_COUNT // (batch_size * (len(loss.start) + 10))
    return plan_descent(
        options,
        loss,
        row_curvature,
        has_smooth_minimum=loss.solution.path.has_converged,
        max_step_count=min(max(step_count, _MIN_STEP_LIMIT), MAX_AUTOMATIC_STEP_COUNT),
    )
