"""Perspective projection of a 3-D box, and the layers of its labelled axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.equal_scales import scale_range
from regstudio.figures.spec import Axis, Layer, Segments, Text
from regstudio.figures.ticks import compute_ticks, shorten_label

BOX_SIZE = np.array([2.0, 2.0, 1.2])
"""The box's side lengths in world units. Its center is the origin."""
CAMERA_DISTANCE = 7.0
_MAX_WORLD_COORDINATE = 2.5
"""Points beyond this are not drawn, which excludes all points behind the camera."""
_MAX_TICK_COUNT = 4
_MIN_TICK_SPACING = 0.2
"""The minimum projected distance between labelled ticks."""
_TEXT_HEIGHT = 0.13


@dataclass(frozen=True)
class Camera:
    """At azimuth 0 and elevation 0, x points right, y away from the viewer and z up."""

    axes: tuple[Axis, Axis, Axis]
    azimuth_degrees: int
    elevation_degrees: int

    @cached_property
    def _rotation(self) -> Floats:
        """The right, up and forward unit vectors, as rows."""
        angles = np.radians([self.azimuth_degrees, self.elevation_degrees])
        (sin_a, sin_e), (cos_a, cos_e) = np.sin(angles), np.cos(angles)
        return np.array(
            [
                [cos_a, sin_a, 0],
                [-sin_a * sin_e, cos_a * sin_e, cos_e],
                [-sin_a * cos_e, cos_a * cos_e, -sin_e],
            ]
        )

    @cached_property
    def _limits(self) -> Floats:
        """The lower and upper limits of the three axes, as rows."""
        return np.transpose([axis.limits for axis in self.axes])

    def to_world(self, points: Floats) -> Floats:
        low, high = self._limits
        with np.errstate(all="ignore"):
            world: Floats = ((points - low) / (high - low) - 0.5) * BOX_SIZE
        return world

    def project_points(self, points: Floats) -> Floats:
        """Convert data `points` (..., 3) to plot coordinates (..., 2); NaN far outside the box."""
        return self._project_world(self.to_world(points))

    def _project_world(self, world: Floats) -> Floats:
        is_near = (np.abs(world) <= _MAX_WORLD_COORDINATE).all(axis=-1, keepdims=True)
        rotated = np.where(is_near, world, np.nan) @ self._rotation.T
        return rotated[..., :2] * CAMERA_DISTANCE / (CAMERA_DISTANCE + rotated[..., 2:])

    def build_axis_layers(self) -> list[Layer]:
        """Return the floor grid, the axes on its two near edges, and z at the leftmost corner."""
        corners = np.array([[-1, -1, -1], [1, -1, -1], [1, 1, -1], [-1, 1, -1]]) * BOX_SIZE / 2
        near_corner = corners[(corners @ self._rotation[2]).argmin()]
        left_corner = corners[self._project_world(corners)[:, 0].argmin()]
        grid_lines = [np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)]
        edges, texts = [], []
        for index, origin in enumerate((near_corner, near_corner, left_corner)):
            # Ticks at the ends of a floor axis would collide with those of the adjacent axis.
            tick_limits = scale_range(self.axes[index].limits, 0.88 if index < 2 else 1)
            ticks = compute_ticks(Axis("", tick_limits), _MAX_TICK_COUNT)
            edge, positions = np.tile(origin, (2, 1)), np.tile(origin, (len(ticks), 1))
            edge[:, index] = -BOX_SIZE[index] / 2, BOX_SIZE[index] / 2
            values = np.array([value for value, _ in ticks])
            positions[:, index] = self.to_world(values[:, None])[:, index]
            if index < 2:
                mirror = np.array([1, -1, 1] if index == 0 else [-1, 1, 1])
                grid_lines.append(np.stack([positions, positions * mirror], axis=1))
            edges.append(edge)
            texts += self._build_axis_texts(
                index, edge, positions, [shorten_label(*tick) for tick in ticks]
            )
        grid, axes = (
            self._project_world(lines) for lines in (np.vstack(grid_lines), np.stack(edges))
        )
        return [
            Segments(grid[..., 0], grid[..., 1], color="border", name="floor"),
            Segments(axes[..., 0], axes[..., 1], color="muted", name="axes"),
            *texts,
        ]

    def _build_axis_texts(
        self, index: int, edge: Floats, positions: Floats, labels: list[str]
    ) -> list[Text]:
        """Return the title and tick labels of axis `index`, whose world coordinates are given."""
        start, end = self._project_world(edge)
        length = float(np.linalg.norm(end - start))
        if length < 1.5 * _MIN_TICK_SPACING:
            return []
        middle, normal = (start + end) / 2, (end - start)[::-1] * (1, -1) / length
        floor_center = self._project_world(BOX_SIZE * (0, 0, -0.5))
        # The small bias points the normal down where the floor is seen edge-on.
        normal *= np.sign(normal @ (middle - floor_center - (0, 0.01)))
        anchor_x, anchor_y = np.clip(0.5 - normal, 0, 1).tolist()
        texts, previous_point = [], np.full(2, np.inf)
        for point, label in zip(self._project_world(positions), labels, strict=True):
            if np.linalg.norm(point - previous_point) >= _MIN_TICK_SPACING:
                x, y = (point + 0.04 * normal).tolist()
                style = (anchor_x, anchor_y), (0.7, _TEXT_HEIGHT)
                texts.append(Text(x, y, label, *style, color="muted", name=f"{'xyz'[index]} tick"))
                previous_point = point
        if index == 2:
            (x, y), anchor_x, anchor_y = np.add(end, (0, 0.1)).tolist(), 0.5, 0.0
        else:
            label_width = 0.075 * max(map(len, labels), default=0)
            distance = 0.1 + np.abs(normal) @ (label_width, _TEXT_HEIGHT)
            x, y = (middle + distance * normal).tolist()
        style = (anchor_x, anchor_y), (1.6, _TEXT_HEIGHT)
        return [*texts, Text(x, y, self.axes[index].label, *style, name=f"{'xyz'[index]} title")]
