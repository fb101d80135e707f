"""A grid over both features of a two-feature design, on which heat maps are evaluated."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.figures.row_points import build_feature_axis, build_feature_grid, get_feature_values
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import Axis, Choice, ViewRange
from regstudio.i18n import gettext
from regstudio.memo import memoize

CURVE_DISPLAY, HEATMAP_DISPLAY = "curve", "heatmap"
_MAX_LEVEL_COUNT = 30


@dataclass(frozen=True, eq=False)
class FeaturePlane:
    view_range: ViewRange
    """The outer edges of the cells."""
    x: Floats
    """The first feature's coordinate at the center of each column of cells."""
    y: Floats
    X: Floats
    """One design row per cell, in row-major order from the bottom left."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.x)


def has_feature_plane(design: Design) -> bool:
    level_counts = [len(variable.levels) for variable in design.variables]
    return len(level_counts) == 2 and max(level_counts) <= _MAX_LEVEL_COUNT


def create_display_choice(design: Design, settings: PaneSettings) -> Choice | None:
    """Return the choice between a curve and a heat map, or None if `design` has no plane."""
    if not has_feature_plane(design):
        return None
    labels = {CURVE_DISPLAY: gettext("Curve"), HEATMAP_DISPLAY: gettext("Heat map")}
    return settings.create_choice("display", gettext("Show"), labels)


@memoize
def build_plane_axes(
    design: Design, last_partition: Partition, indices: tuple[int, int] = (0, 1)
) -> tuple[Axis, Axis]:
    """Return axes for the features at `indices` that cover the partitions to `last_partition`."""
    X = design.X[: design.get_slice(last_partition).stop]
    x_axis, y_axis = (
        build_feature_axis(design.variables[index], get_feature_values(design, index, X))
        for index in indices
    )
    return x_axis, y_axis


@memoize
def build_feature_plane(
    design: Design, view_range: ViewRange, resolution: int, indices: tuple[int, int] = (0, 1)
) -> FeaturePlane:
    """Divide `view_range` into `resolution` cells per numeric axis, and one cell per level."""
    ranges, centers = [], []
    for index, (low, high) in zip(indices, view_range, strict=True):
        if level_count := len(design.variables[index].levels):
            ranges.append((-0.5, level_count - 0.5))
            centers.append(np.arange(level_count, dtype=float))
        else:
            ranges.append((low, high))
            centers.append(low + (np.arange(resolution) + 0.5) / resolution * (high - low))
    x, y = np.meshgrid(*centers)
    X = encode_plane_points(design, x.ravel(), y.ravel(), indices)
    return FeaturePlane((ranges[0], ranges[1]), centers[0], centers[1], X)


def encode_plane_points(
    design: Design, x: Floats, y: Floats, indices: tuple[int, int] = (0, 1)
) -> Floats:
    """Return the design rows at the axis coordinates `x` and `y`."""
    X = build_feature_grid(design, indices[0], x)
    y_inputs = compute_input_slices(design.variables)[indices[1]]
    X[:, y_inputs] = build_feature_grid(design, indices[1], y)[:, y_inputs]
    return X
