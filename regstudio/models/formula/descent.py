"""The loss and gradient of a formula, for gradient descent."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.families.loss import Loss
from regstudio.models.formula.objective import LeastSquaresObjective, LocalModel
from regstudio.models.formula.options import FormulaOptions
from regstudio.models.linear_objective import Batch
from regstudio.training.descent import Objective, iterate_descent
from regstudio.training.estimator import FitIterator
from regstudio.training.plan import Plan
from regstudio.training.recording import OptimizerState, Track


@dataclass(frozen=True, eq=False)
class FormulaLoss:
    """A formula's loss in the optimizer's coordinates. Snapshots are recorded in the user's units.

    With `options.standardize`, a parameter's unit is the change in it that moves the predictions by
    one standard deviation of the target.
    """

    design: Design
    options: FormulaOptions
    sample_objective: LeastSquaresObjective
    endpoint_models: tuple[LocalModel, LocalModel]
    """The local models of `sample_objective` at the initial values and at the minimum."""

    @property
    def is_quadratic(self) -> bool:
        return self.options.loss == "mse"

    @cached_property
    def target_scale(self) -> float:
        return (float(self.sample_objective.y.std()) or 1.0) if self.options.standardize else 1.0

    @cached_property
    def parameter_scales(self) -> Floats:
        norms = np.maximum(*(model.column_norms for model in self.endpoint_models))
        if not self.options.standardize:
            return np.ones(len(norms))
        # Scaling by powers of two adds no rounding error to values or bounds.
        return np.exp2(np.round(np.log2(self.target_scale / np.where(norms > 1e-150, norms, 1))))

    @cached_property
    def curvatures(self) -> Floats:
        """The largest Hessian eigenvalue at either endpoint, and the smallest at the minimum."""
        scales, minimum = self.parameter_scales / self.target_scale, self.endpoint_models[1]
        largest = max(np.linalg.norm(model.R * scales, 2) for model in self.endpoint_models) or 1.0
        independent_columns = (minimum.R * scales)[:, minimum.is_independent]
        smallest = np.linalg.norm(independent_columns, -2) if independent_columns.size else largest
        # The Gauss-Newton Hessian 2·RᵀR omits a term that grows with the residuals, hence the 4.
        return np.array([4 * largest**2, 2 * smallest**2])

    @cached_property
    def training_rows(self) -> Batch:
        """The design matrix of the linearized model: the scaled Jacobian at the initial values."""
        sample, start = self.sample_objective, self.endpoint_models[0].point
        jacobian = sample.compute_augmented_jacobian(start)[:-1].T
        matrix = jacobian * self.parameter_scales / self.target_scale
        return Batch(matrix, sample.y, np.ones(len(matrix)))

    def iterate_fit(
        self,
        training: LeastSquaresObjective,
        validation: LeastSquaresObjective | None,
        plan: Plan,
        state: OptimizerState | None,
    ) -> FitIterator:
        scales, start = self.parameter_scales, self.endpoint_models[0].point
        objective = self._build_objective(training, validation)
        iterator = iterate_descent(objective, plan, start / scales, state)
        progress = next(iterator)
        while True:
            scaled_snapshots = progress.chunk.snapshots
            if len(scaled_snapshots):
                with np.errstate(over="ignore"):
                    snapshots = Track(scaled_snapshots.steps, scaled_snapshots.values * scales)
                progress = replace(progress, chunk=replace(progress.chunk, snapshots=snapshots))
            progress = iterator.send((yield progress))

    def compute_mean_loss(self, points: Floats, objective: LeastSquaresObjective) -> Floats:
        """Return the loss of `points` (..., parameters) on `objective`'s rows, in user units."""
        if self.is_quadratic:
            return objective.compute_losses(points)
        predictions = objective.expression.compute_values(points, objective.X)
        row_losses = self._loss.compute_value(objective.y, predictions, self._huber_delta, np)
        return np.asarray(np.average(row_losses, axis=-1, weights=objective.weights))

    @property
    def _loss(self) -> Loss:
        return self.design.family.select_loss(self.options.loss)

    @property
    def _huber_delta(self) -> float:
        return self.options.huber_delta or self.target_scale

    def _build_objective(
        self, training: LeastSquaresObjective, validation: LeastSquaresObjective | None
    ) -> Objective:
        loss, scales, delta = self._loss, self.parameter_scales, self._huber_delta
        gradient_scales = scales / self.target_scale**loss.scale_exponent

        def compute_gradient(w: Floats, row_indices: Ints | None) -> Floats:
            batch = training[row_indices]
            predictions, jacobian = batch.expression.compute_derivatives(w * scales, batch.X)
            derivatives = loss.compute_derivative(batch.y, predictions, delta, np)
            # Each call multiplies by the square root of the weights.
            derivatives = batch.apply_weights(batch.apply_weights(derivatives))
            gradient: Floats = jacobian @ derivatives * gradient_scales / len(derivatives)
            return gradient

        def compute_full_losses(trajectory: Floats, objective: LeastSquaresObjective) -> Floats:
            block_size = max(2**16 // len(objective.y), 1)
            losses = (
                self.compute_mean_loss(trajectory[start : start + block_size] * scales, objective)
                for start in range(0, len(trajectory), block_size)
            )
            return np.concatenate([[], *losses])

        def compute_training_losses(trajectory: Floats, batches: list[Ints | None]) -> Floats:
            if batches[0] is None:
                return compute_full_losses(trajectory, training)
            pairs = zip(trajectory * scales, batches, strict=True)
            return np.array(
                [self.compute_mean_loss(point, training[batch]) for point, batch in pairs]
            )

        lower, upper = training.bounds
        bounds = (lower / scales, upper / scales) if np.isfinite([lower, upper]).any() else None
        return Objective(
            compute_gradient,
            compute_training_losses,
            partial(compute_full_losses, objective=validation) if validation else None,
            bounds,
        )
