"""The least-squares objective of a formula, and its Gauss-Newton model at a point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.expression.compiled import CompiledExpression
from regstudio.models.blocked_qr import (
    compute_r_factor,
    find_independent_columns,
    solve_column_subset,
    split_row_blocks,
)
from regstudio.models.formula.bounds import Bounds
from regstudio.models.mean import compute_relative_weights

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class LocalModel:
    """The Gauss-Newton model at `point`: after a step d, the mean squared error is ‖R·d − r‖²."""

    point: Floats
    R: Floats
    r: Floats
    is_free: Bools
    """False for a parameter whose bound is active."""
    rounding_error: float
    """The rounding error of a typical residual."""

    @cached_property
    def loss(self) -> float:
        return float(self.r @ self.r)

    @cached_property
    def column_norms(self) -> Floats:
        """The norms of the Jacobian's columns: the predictions' sensitivity to each parameter."""
        norms: Floats = np.hypot.reduce(self.R, axis=0)
        return norms

    @cached_property
    def is_independent(self) -> Bools:
        """The free parameters whose Jacobian columns are linearly independent of earlier ones."""
        return find_independent_columns(
            self._unit_columns * self.is_free, np.zeros(len(self.is_free))
        )

    @cached_property
    def is_identifiable(self) -> Bools:
        """The independent parameters whose estimates do not depend on a redundant parameter."""
        is_redundant = self.is_free & ~self.is_independent & (self.point != 0)
        is_unaffected = (
            np.abs(solve_column_subset(self._unit_columns, column, self.is_independent)[0]) < 1e-6
            for column in self._unit_columns.T[is_redundant]
        )
        return np.asarray(np.all([self.is_independent, *is_unaffected], axis=0))

    @cached_property
    def gauss_newton_solution(self) -> tuple[Floats, Floats]:
        """The Gauss-Newton step, and the inverse of the independent columns' triangular factor."""
        step, inverse = solve_column_subset(self._unit_columns, self.r, self.is_independent)
        return step / self._column_scales, inverse / self._column_scales[:, None]

    @cached_property
    def reducible_residual_norm(self) -> float:
        """The norm of the residuals' projection onto the Jacobian's independent columns."""
        return float(np.linalg.norm(self.R @ self.gauss_newton_solution[0]))

    def is_stationary(self, tolerance: float) -> bool:
        """Return whether the relative offset (Bates and Watts) is within `tolerance`."""
        return bool(
            self.reducible_residual_norm <= tolerance * np.sqrt(self.loss) + self.rounding_error
        )

    @cached_property
    def _column_scales(self) -> Floats:
        return np.where(self.column_norms > 1e-290, self.column_norms, 1)

    @cached_property
    def _unit_columns(self) -> Floats:
        return self.R / self._column_scales


@dataclass(frozen=True, eq=False)
class LeastSquaresObjective:
    expression: CompiledExpression
    bounds: Bounds
    X: Floats
    y: Floats
    weights: Floats | None
    """Normalized to a mean of 1."""

    @classmethod
    def from_design(
        cls, expression: CompiledExpression, bounds: Bounds, design: Design, partition: Partition
    ) -> LeastSquaresObjective:
        rows, weights = design.get_slice(partition), compute_relative_weights(design, partition)
        return cls(expression, bounds, design.X[rows], design.y[rows], weights)

    def __getitem__(self, rows: Ints | slice | None) -> LeastSquaresObjective:
        if rows is None:
            return self
        weights = None if self.weights is None else self.weights[rows]
        return LeastSquaresObjective(
            self.expression, self.bounds, self.X[rows], self.y[rows], weights
        )

    def sample_rows(
        self, max_row_count: int, include_extremes: bool = False
    ) -> LeastSquaresObjective:
        """Return at most `max_row_count` random rows; a fixed stride could alias periodic data.

        `include_extremes` adds the rows with each column's minimum and maximum, where a formula is
        most likely to peak or be undefined.
        """
        if len(self.y) <= max_row_count:
            return self
        row_indices = np.random.default_rng(0).choice(len(self.y), max_row_count, replace=False)
        if include_extremes:
            return self[np.union1d(row_indices, self._extreme_row_indices)]
        return self[np.sort(row_indices)]

    @cached_property
    def _extreme_row_indices(self) -> list[int]:
        return [int(index) for x in (*self.X.T, self.y) for index in (x.argmin(), x.argmax())]

    @cached_property
    def target_rms(self) -> float:
        """The target's root mean square."""
        return float(np.linalg.norm(self.y) / np.sqrt(len(self.y)))

    def apply_weights(self, values: Floats) -> Floats:
        """Multiply `values` (..., rows) by the square roots of the row weights."""
        return values if self.weights is None else values * np.sqrt(self.weights)

    def compute_losses(self, points: Floats) -> Floats:
        """Return the mean squared error of `points` (..., parameters); inf where undefined."""
        sum_of_squares = np.zeros(points.shape[:-1])
        with np.errstate(all="ignore"):
            for rows in split_row_blocks(slice(0, len(self.y)), 8):
                block = self[rows]
                predictions = self.expression.compute_values(points, block.X)
                errors = block.apply_weights(predictions - block.y)
                sum_of_squares += np.vecdot(errors, errors)
        return np.where(np.isnan(sum_of_squares), np.inf, sum_of_squares / len(self.y))

    def compute_augmented_jacobian(self, points: Floats) -> Floats:
        """Return the weighted Jacobian and residuals, stacked as (..., parameters + 1, rows)."""
        predictions, jacobian = self.expression.compute_derivatives(points, self.X)
        return self.apply_weights(
            np.concatenate([jacobian, (self.y - predictions)[..., None, :]], axis=-2)
        )

    def compute_local_model(self, point: Floats) -> LocalModel | None:
        """Return the model at `point`; None if the formula or its Jacobian is not finite there."""
        row_count, (lower, upper) = len(self.y), self.bounds
        with np.errstate(all="ignore"):
            factor = compute_r_factor(
                lambda rows: self[rows].compute_augmented_jacobian(point).T,
                slice(0, row_count),
                len(point) + 1,
            )
            R, r = factor[:, :-1] / np.sqrt(row_count), factor[:, -1] / np.sqrt(row_count)
            descent_direction = r @ R
            rounding_error = _EPSILON * (self.target_rms + np.abs(R * point).sum())
            if not np.isfinite([*descent_direction, rounding_error, r @ r]).all():
                return None
        is_lower_active = (point <= lower) & (descent_direction <= 0)
        is_upper_active = (point >= upper) & (descent_direction >= 0)
        return LocalModel(point, R, r, ~(is_lower_active | is_upper_active), float(rounding_error))
