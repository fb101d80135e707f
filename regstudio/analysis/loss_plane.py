"""The loss over a plane of two coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Floats
from regstudio.training.loss_surface import LossSurface

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class LossPlane:
    """The other coefficients are profiled out of a quadratic loss, or else fixed at `base_point`.

    Profiled contours are projections of the full contours, so a projected point is never outside
    the contour of its true loss. Other losses may be profiled along a quadratic approximation.
    """

    loss_surface: LossSurface
    coefficient_indices: tuple[int, int]
    base_point: Floats

    @cached_property
    def _triangular_factor(self) -> Floats | None:
        """U such that the loss at `base_point` + Uᵀ·u is ‖u‖² above the minimum."""
        factor = self.loss_surface.covariance_factor
        if factor is None or factor.shape[1] < 2:
            return None
        U = np.linalg.qr(factor[list(self.coefficient_indices)].T).R
        return U if np.diagonal(U).all() else None

    @property
    def is_profiled(self) -> bool:
        return self._triangular_factor is not None

    @cached_property
    def _base_loss(self) -> float:
        return float(self.loss_surface.compute_losses(self.base_point[None])[0])

    def compute_coefficients(self, x: float, y: float) -> Floats:
        """Return all the coefficients at the point (`x`, `y`) of the plane."""
        return np.asarray(self._compute_points(np.array([[x, y]]))[0])

    @cached_property
    def _directions(self) -> Floats:
        """The change of all coefficients per unit of x and of y, as two rows."""
        factor, indices = self.loss_surface.covariance_factor, list(self.coefficient_indices)
        if factor is None or not self.is_profiled:
            return np.eye(len(self.base_point))[indices]
        Q, U = np.linalg.qr(factor[indices].T)
        return np.asarray(np.linalg.solve(U, (factor @ Q).T), float)

    def _compute_points(self, coordinates: Floats) -> Floats:
        """Return all the coefficients at each row (x, y) of `coordinates`."""
        indices = list(self.coefficient_indices)
        points: Floats = (
            self.base_point + (coordinates - self.base_point[indices]) @ self._directions
        )
        points[:, indices] = coordinates
        return points

    @property
    def _grid_size(self) -> int:
        """The number of points along each side of a grid that follows the contours."""
        return 101 if self.loss_surface.is_quadratic else 51

    def compute_losses(self, x: Floats, y: Floats) -> Floats:
        x_index, y_index = self.coefficient_indices
        with np.errstate(all="ignore"):
            if (U := self._triangular_factor) is not None and self.loss_surface.is_quadratic:
                u0 = (x - self.base_point[x_index]) / U[0, 0]
                u1 = (y - self.base_point[y_index] - U[0, 1] * u0) / U[1, 1]
                losses: Floats = self._base_loss + u0**2 + u1**2
                return losses
            points = self._compute_points(np.column_stack([x.ravel(), y.ravel()]))
            return self.loss_surface.compute_losses(points).reshape(x.shape)

    def build_grid(self, x_range: Interval, y_range: Interval) -> tuple[Floats, Floats]:
        """Return a grid that covers the ranges, sheared and refined along the minimum over y."""
        U = self._triangular_factor
        if U is None:
            x, y = np.meshgrid(np.linspace(*x_range, 45), np.linspace(*y_range, 45))
            return x, y
        x_values = np.linspace(*x_range, self._grid_size)
        base_x, base_y = self.base_point[list(self.coefficient_indices)]
        optimal_y = base_y + U[0, 1] / U[0, 0] * (x_values - base_x)
        offset_limits = np.array([y_range[0] - optimal_y.max(), y_range[1] - optimal_y.min()])
        scale = np.ptp(offset_limits) / 40
        lower, upper = np.arcsinh(offset_limits / scale)
        offsets = scale * np.sinh(np.linspace(lower, upper, self._grid_size))
        return np.tile(x_values, (len(offsets), 1)), optimal_y + offsets[:, None]

    def build_extended_grid(
        self, x_range: Interval, y_range: Interval, extent_ratio: float
    ) -> tuple[Floats, Floats]:
        """Return a square grid whose side is `extent_ratio` times the span of `y_range`.

        It is densest at the point of the ranges nearest to `base_point`. For a quadratic loss it
        is aligned with the principal axes of the contours.
        """
        U, radius = self._triangular_factor, (y_range[1] - y_range[0]) / 2
        axes, point_count, scale = np.eye(2), 61, radius / 3
        if U is not None:
            axes, scale = np.linalg.svd(U).Vh.astype(float), radius / 12
            point_count = max(point_count, self._grid_size)
        offsets = scale * np.sinh(
            np.linspace(-1, 1, point_count) * np.arcsinh(extent_ratio * radius / scale)
        )
        base_point = self.base_point[list(self.coefficient_indices)]
        center = np.clip(base_point, *np.transpose([x_range, y_range]))
        points = center + np.stack(np.meshgrid(offsets, offsets), axis=-1) @ axes
        return points[..., 0], points[..., 1]

    def compute_semi_axes(self, loss: float, units: Floats) -> Floats | None:
        """Return the semi-axes of the contour at `loss` as rows; None unless it is near an ellipse.

        x and y are measured in multiples of `units`.
        """
        if (U := self._triangular_factor) is None or loss <= self._base_loss:
            return None
        _, lengths, axes = np.linalg.svd(U / units)
        return np.asarray(np.sqrt(loss - self._base_loss) * lengths[:, None] * axes, float)


def compute_slice_losses(
    loss_surface: LossSurface, point: Floats, index: int, values: Floats
) -> Floats:
    """Return the losses as coefficient `index` takes `values` and the others stay at `point`."""
    points = np.tile(point, (len(values), 1))
    points[:, index] = values
    with np.errstate(all="ignore"):
        return loss_surface.compute_losses(points)
