"""The fit pane with two features: the prediction as a heat map, under points on its scale."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures.color_scale import ColorScale, build_target_scale, get_scale_color
from regstudio.figures.feature_plane import FeaturePlane, build_feature_plane, build_plane_axes
from regstudio.figures.row_points import (
    build_partition_points,
    format_row_caption,
    get_feature_values,
    sample_row_indices,
)
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Axis, Choice, Figure, Layer, Plot, Points, Polygons, ViewRange
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.run import Run

RESOLUTION = 40
MAX_POINT_COUNT = 500
"""More points would hide the heat map, so larger tables are sampled."""
COLOR_STEP_COUNT = 8
"""The number of point colors on either side of the scale's midpoint; a layer has one color."""
_BAR_HEIGHT_FRACTION = 0.1
_OUTLINE_WIDTH = 1


def build_figure(scene: Scene, settings: PaneSettings, choices: tuple[Choice, ...]) -> Figure:
    design, run, scale = scene.design, scene.run, build_target_scale(scene.design)
    x_axis, y_axis = build_plane_axes(design, scene.partitions[-1])
    y_axis = add_color_bar_space(y_axis)
    view_range = settings.zoom.get(0, (x_axis.limits, y_axis.limits))
    outlines, fills = _build_points(design, scene.partitions)
    layers = (*outlines, *fills, *build_color_bar(scale, view_range))
    plot = Plot(x_axis, y_axis, layers, has_legend_above=True)
    notes = []
    if run is not None:
        plane = build_feature_plane(design, view_range, RESOLUTION)
        predicted = run.predict(plane.X, scene.step).reshape(plane.shape)
        heatmap = scale.build_image(predicted, plane.view_range, "prediction")
        tooltip_at = partial(format_cell_tooltip, plane, predicted)
        plot = replace(plot, layers=(heatmap, *layers), tooltip_at=tooltip_at)
        notes.append(format_run_caption(run, scene.step))
    notes.append(format_row_caption(design))
    if len(design.y) > MAX_POINT_COUNT:
        notes.append(gettext("{count:,} drawn", count=sum(len(layer.x) for layer in outlines)))
    return Figure(" · ".join(notes), (plot,), choices)


def add_color_bar_space(y_axis: Axis) -> Axis:
    bottom, top = y_axis.limits
    return replace(y_axis, limits=(bottom, bottom + (top - bottom) / (1 - _BAR_HEIGHT_FRACTION)))


def format_run_caption(run: Run, step: int) -> str:
    if not run.last_step:
        return run.title
    return gettext("{run} at step {step:,}", run=run.title, step=run.find_snapshot_step(step))


@memoize
def _build_points(
    design: Design, partitions: tuple[Partition, ...]
) -> tuple[list[Points], list[Points]]:
    """Return an outline layer per partition, and a fill layer per partition and color."""
    outlines, fills, scale = [], [], build_target_scale(design)
    sample_size = sum(len(sample_row_indices(design, partition)) for partition in design.partitions)
    for partition in partitions:
        row_indices = sample_row_indices(design, partition)
        if len(design.y) > MAX_POINT_COUNT:
            point_count = max(MAX_POINT_COUNT * len(row_indices) // sample_size, 1)
            row_indices = row_indices[np.arange(point_count) * len(row_indices) // point_count]
        x, y = (get_feature_values(design, index, design.X[row_indices]) for index in (0, 1))
        points = replace(build_partition_points(design, partition, x, y, row_indices), opacity=1)
        size = points.size + 2 * _OUTLINE_WIDTH
        outlines.append(replace(points, size=size, color="point", row_ids=None))
        color_steps = np.round(COLOR_STEP_COUNT * scale.normalize_values(design.y[row_indices]))
        for color_step in np.unique(color_steps):
            mask = color_steps == color_step
            fill = replace(
                points,
                x=x[mask],
                y=y[mask],
                row_ids=design.row_ids[row_indices[mask]],
                color=get_scale_color(color_step / COLOR_STEP_COUNT),
                label="",
                tooltip=partial(_format_point_tooltip, design, row_indices[mask]),
            )
            fills.append(fill)
    return outlines, fills


@lru_cache(8)
def build_color_bar(scale: ColorScale, view_range: ViewRange) -> tuple[Layer, ...]:
    """Return the color bar on an opaque strip along the top of `view_range`."""
    (left, right), (bottom, top) = view_range
    height = _BAR_HEIGHT_FRACTION * (top - bottom)
    strip = Polygons(
        np.array([[left, right, right, left]]),
        np.array([[top - height, top - height, top, top]]),
        color="paper",
    )
    return strip, *scale.build_titled_color_bar(((left, right), (top - 0.85 * height, top)))


def _format_point_tooltip(design: Design, row_indices: Ints, index: int) -> str:
    return gettext(
        "row {row:,}: {target} = {value}",
        row=design.row_ids[row_indices[index]] + 1,
        target=design.target.label,
        value=format_number(design.y[row_indices[index]], 7),
    )


def format_cell_tooltip(plane: FeaturePlane, predicted: Floats, x: float, y: float) -> str:
    value = predicted[np.abs(plane.y - y).argmin(), np.abs(plane.x - x).argmin()]
    return gettext("predicted near here: {value}", value=format_number(value, 3))
