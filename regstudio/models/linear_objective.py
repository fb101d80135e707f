"""A linear model's gradient and losses, for descent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis, TermSpec, build_basis
from regstudio.families.loss import Loss
from regstudio.models.least_squares import QRFactor, factorize_design
from regstudio.models.mean import compute_relative_weights
from regstudio.training.descent import Objective


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows in the optimizer's coordinates. The weights have a mean of 1 over the partition."""

    matrix: Floats
    y: Floats
    weights: Floats
    delta: Any = None
    """The loss's parameter `delta`: one value, or one per row."""

    def __getitem__(self, rows: Ints | slice | None) -> Batch:
        if rows is None:
            return self
        # `take` is several times faster than indexing with an array.
        matrix = self.matrix[rows] if isinstance(rows, slice) else self.matrix.take(rows, axis=0)
        delta = self.delta[rows] if isinstance(self.delta, np.ndarray) else self.delta
        return Batch(matrix, self.y[rows], self.weights[rows], delta)


@dataclass(frozen=True, eq=False)
class LinearLoss:
    """Squared error is computed from the R factor, so a full-batch step is O(1) in row count."""

    design: Design
    term_spec: TermSpec
    standardize: bool
    loss: Loss
    huber_delta: float | None
    is_free: Bools
    """The mask of the terms that descent updates."""

    @property
    def is_quadratic(self) -> bool:
        return self.loss.is_quadratic

    @cached_property
    def training_rows(self) -> Batch:
        return self._build_batch(Partition.TRAIN)

    @cached_property
    def validation_rows(self) -> Batch:
        return self._build_batch(Partition.VALIDATION)

    @cached_property
    def curvatures(self) -> Floats:
        """The eigenvalues of the squared error's Hessian, in descending order."""
        R = self._factorize_partition(Partition.TRAIN).R[:, self.is_free]
        return 2 * np.linalg.svd(R, compute_uv=False) ** 2 if self.is_free.any() else np.ones(1)

    def build_objective(self) -> Objective:
        if is_quadratic := self.is_quadratic:
            factor = self._factorize_partition(Partition.TRAIN)
            R, r, gradient_matrix = factor.R, factor.r, 2 * factor.R.T * self.is_free[:, None]

        def compute_gradient(w: Floats, batch: Ints | None) -> Floats:
            if batch is None and is_quadratic:
                full_gradient: Floats = gradient_matrix.dot(R.dot(w) - r)
                return full_gradient
            rows = self.training_rows[batch]
            eta = rows.matrix.dot(w)
            derivatives = self.loss.compute_derivative(rows.y, eta, rows.delta, np) * rows.weights
            batch_gradient: Floats = derivatives.dot(rows.matrix) * self.is_free / len(derivatives)
            return batch_gradient

        def compute_training_losses(trajectory: Floats, batches: list[Ints | None]) -> Floats:
            if is_quadratic:
                return self.compute_losses(trajectory, Partition.TRAIN)
            pairs = zip(trajectory, batches, strict=True)
            return np.array(
                [self.compute_mean_loss(w, self.training_rows[batch]) for w, batch in pairs]
            )

        def compute_validation_losses(trajectory: Floats) -> Floats:
            return self.compute_losses(trajectory, Partition.VALIDATION)

        has_validation_rows = self.design.row_counts[Partition.VALIDATION] > 0
        return Objective(
            compute_gradient,
            compute_training_losses,
            compute_validation_losses if has_validation_rows else None,
        )

    def compute_losses(self, trajectory: Floats, partition: Partition) -> Floats:
        """Return the loss over `partition` of each snapshot in `trajectory`, in original units."""
        if self.is_quadratic:
            factor = self._factorize_partition(partition)
            return factor.compute_losses(trajectory) * self._target_scale**2
        rows = self.training_rows if partition is Partition.TRAIN else self.validation_rows
        return np.array([self.compute_mean_loss(w, rows) for w in trajectory])

    def compute_mean_loss(self, parameters: Floats, rows: Batch) -> Floats:
        """Return the mean loss of `parameters` (..., terms) over `rows`, in original units."""
        eta = parameters @ rows.matrix.T
        row_losses = self.loss.compute_value(rows.y, eta, rows.delta, np)
        mean: Floats = row_losses @ rows.weights / len(rows.y)
        return mean * self._target_scale**self.loss.scale_exponent

    @cached_property
    def basis(self) -> Basis:
        return build_basis(self.design, self.term_spec, self.standardize)

    @cached_property
    def _target_scale(self) -> float:
        return float(self.basis.target_scaler.scale[0])

    def get_delta(self, partition: Partition) -> Any:
        """Return the loss's `delta` for the rows of `partition`, on the scaled target."""
        return 1.0 if self.huber_delta is None else self.huber_delta / self._target_scale

    def _factorize_partition(self, partition: Partition) -> QRFactor:
        return factorize_design(self.design, self.term_spec, self.standardize, partition)

    def _build_batch(self, partition: Partition) -> Batch:
        design, rows = self.design, self.design.get_slice(partition)
        basis, y = self.basis, design.y[rows]
        weights = compute_relative_weights(design, partition)
        matrix = np.ascontiguousarray(basis.build_matrix(design.X[rows]))
        return Batch(
            matrix,
            basis.target_scaler.transform(y),
            np.ones(len(y)) if weights is None else weights,
            self.get_delta(partition),
        )
