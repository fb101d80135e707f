"""A polar mesh of the loss over a plane, cut off at a maximum loss and at the axis limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regstudio.analysis.loss_plane import LossPlane
from regstudio.arrays import Floats
from regstudio.figures.spec import ViewRange

_RAY_COUNT = 72
_RING_COUNT = 8
_SCAN_COUNT = 24
_BISECTION_COUNT = 14
_CONTOUR_REFINEMENT = 3


@dataclass(frozen=True, eq=False)
class SurfaceMesh:
    """The last axis of each array holds x, y and the loss."""

    vertices: Floats
    """(rings, rays, 3). The first ring is the center, and the last ray repeats the first."""
    contours: Floats
    """(points, 3), with a row of NaN between lines."""

    @property
    def quadrilaterals(self) -> Floats:
        """(faces, 4, 3)."""
        grid = self.vertices
        corners = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
        return np.stack(corners, axis=2).reshape(-1, 4, 3)


def build_surface_mesh(
    plane: LossPlane, view_range: ViewRange, max_loss: float, contour_losses: Floats
) -> SurfaceMesh:
    """Return a mesh of rays from `plane.base_point`, which must be inside `view_range`."""
    from contourpy import contour_generator

    center, (low, high) = (
        plane.base_point[list(plane.coefficient_indices)],
        np.transpose(view_range),
    )
    angles = np.linspace(0, 2 * np.pi, _RAY_COUNT, endpoint=False)
    directions, radii = np.column_stack([np.cos(angles), np.sin(angles)]), (high - low) / 2
    if (semi_axes := plane.compute_semi_axes(max_loss, radii)) is not None:
        # Space the rays evenly along the part of the highest contour that is within the limits.
        directions @= semi_axes / np.maximum(np.linalg.norm(semi_axes, axis=1, keepdims=True), 1)
    directions *= radii
    with np.errstate(divide="ignore"):
        lengths = np.abs((np.where(directions > 0, high, low) - center) / directions).min(axis=1)
    rays = directions * lengths[:, None]

    def compute_vertices(fractions: Floats) -> Floats:
        x, y = np.moveaxis(center + fractions[..., None] * rays, -1, 0)
        return np.stack([x, y, plane.compute_losses(x, y)], axis=-1)

    # A ray may re-enter a curved valley, so bracket its last crossing of `max_loss`. Then bisect
    # on a log scale, since a ray across a narrow valley ends very near the center.
    exponents = np.r_[-24, np.log2(np.linspace(0, 1, _SCAN_COUNT + 1)[1:]), 0]
    is_below = compute_vertices(np.exp2(exponents[:-1, None]))[..., 2] <= max_loss
    last_indices = (is_below * np.arange(len(is_below))[:, None]).max(axis=0)
    inner, outer = exponents[last_indices], exponents[last_indices + 1]
    for _ in range(_BISECTION_COUNT):
        middle = (inner + outer) / 2
        is_below = compute_vertices(np.exp2(middle))[:, 2] <= max_loss
        inner, outer = np.where(is_below, middle, inner), np.where(is_below, outer, middle)
    ring_fractions = np.linspace(0, 1, _RING_COUNT * _CONTOUR_REFINEMENT + 1)
    vertices = compute_vertices(ring_fractions[:, None] * np.exp2(inner))
    vertices[..., 2] = np.minimum(vertices[..., 2], max_loss)
    vertices = np.concatenate([vertices, vertices[:, :1]], axis=1)

    generator = contour_generator(*np.moveaxis(vertices, -1, 0), line_type="ChunkCombinedNan")
    contours = [np.empty((0, 3))]
    for loss in contour_losses:
        chunks: Any = generator.lines(loss)
        if (points := chunks[0][0]) is not None:
            contours += [np.insert(points, 2, loss, axis=1), np.full((1, 3), np.nan)]
    return SurfaceMesh(vertices[::_CONTOUR_REFINEMENT], np.vstack(contours))
