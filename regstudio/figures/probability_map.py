"""The fit pane for a binomial target and two features: probabilities and the decision boundary."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.families.binomial import BinomialFamily
from regstudio.figures.color_scale import HIGH_COLOR, LOW_COLOR, ColorScale
from regstudio.figures.feature_plane import FeaturePlane, build_feature_plane, build_plane_axes
from regstudio.figures.fit_heatmap import (
    RESOLUTION,
    add_color_bar_space,
    build_color_bar,
    format_cell_tooltip,
    format_run_caption,
)
from regstudio.figures.overrides import get_run_key
from regstudio.figures.palette import get_run_color
from regstudio.figures.row_points import (
    build_partition_points,
    format_row_caption,
    get_feature_values,
    truncate_label,
)
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.solution_curve import find_solution_curve, is_approaching_solution
from regstudio.figures.spec import Choice, Figure, Layer, Line, Plot, Points, ViewRange
from regstudio.figures.steps import OVERLAY_LINE_WIDTH
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator

MAX_POINT_COUNT = 2_000
_MAX_HELD_LEVEL_COUNT = 40
_MAP_OPACITY = 0.4
"""Lower than a heat map's, so that points of the same color remain visible."""
_MAX_LABEL_LENGTH = 24
_NO_VALUES = np.empty(0)

type HeldLevels = tuple[tuple[int, int], ...]
"""The index in `Design.variables` of each category that is not an axis, and that of its level."""


def find_map_axes(design: Design) -> tuple[int, int] | None:
    """Return the indices of a yes/no target's numeric features, if it has exactly two."""
    indices = [index for index, variable in enumerate(design.variables) if not variable.levels]
    if len(indices) != 2 or not (
        isinstance(design.family, BinomialFamily) and design.target.outcomes
    ):
        return None
    if any(len(variable.levels) > _MAX_HELD_LEVEL_COUNT for variable in design.variables):
        return None
    return indices[0], indices[1]


def build_figure(scene: Scene, settings: PaneSettings, choices: tuple[Choice, ...]) -> Figure:
    design, run, axes = scene.design, scene.run, find_map_axes(scene.design)
    assert axes is not None
    level_choices, held_levels = _create_level_choices(design, settings)
    choices += level_choices
    x_axis, y_axis = build_plane_axes(design, scene.partitions[-1], axes)
    y_axis = add_color_bar_space(y_axis)
    view_range = settings.zoom.get(0, (x_axis.limits, y_axis.limits))
    plane = _build_plane(design, view_range, axes, held_levels)
    scale = ColorScale(gettext("probability"), (0, 1), _MAP_OPACITY)
    points, row_count = _build_points(design, scene.partitions, axes, held_levels)

    layers: list[Layer] = []
    notes, tooltip_at = [], None
    if run is not None:
        eta = run.predict_eta(plane.X, scene.step).reshape(plane.shape)
        probabilities = design.family.link.compute_mean(eta)
        layers.append(scale.build_image(probabilities, plane.view_range, "prediction"))
        tooltip_at = partial(format_cell_tooltip, plane, probabilities)
        notes.append(format_run_caption(run, scene.step))
    if solution := find_solution_curve(scene.estimator):
        toggle = settings.create_menu_toggle(
            solution.key, solution.toggle_label, is_approaching_solution(scene)
        )
        choices += (toggle,)
        if toggle.value:
            layers.append(_build_solution_boundary(scene.estimator, plane))
    for overlay in scene.get_overlay_runs(require_same_rows=False):
        values = overlay.predict(plane.X, scene.get_display_step(overlay)) - 0.5
        style: dict[str, Any] = {"name": overlay.title, "key": get_run_key(overlay)}
        x, y = _trace_boundary(plane, values)
        layers.append(Line(x, y, OVERLAY_LINE_WIDTH, color=get_run_color(overlay), **style))
    if run is not None:
        color = get_run_color(run) if scene.race_runs else "ink"
        x, y = _trace_boundary(plane, eta)
        layers.append(Line(x, y, 2.5, color=color, label=gettext("P = 0.5"), key="boundary"))
    # The window caches the painting of trailing layers.
    layers += [*points, *build_color_bar(scale, view_range)]

    notes += [f"{choice.label} = {choice.value}" for choice in level_choices]
    if (drawn_count := sum(len(layer.x) for layer in points)) < row_count:
        notes.append(gettext("{count:,} of {total:,} rows", count=drawn_count, total=row_count))
    else:
        notes.append(format_row_caption(design))
    plot = Plot(x_axis, y_axis, tuple(layers), tooltip_at=tooltip_at, has_legend_above=True)
    return Figure(" · ".join(notes), (plot,), choices)


def _create_level_choices(
    design: Design, settings: PaneSettings
) -> tuple[tuple[Choice, ...], HeldLevels]:
    """Return a choice of level for each category, and the levels chosen."""
    choices: list[Choice] = []
    held_levels = []
    for index, default_level in _find_most_frequent_levels(design):
        column, levels = design.variables[index].column, design.variables[index].levels
        labels = {level: level for level in levels}
        choices.append(
            settings.create_menu_choice(f"level:{column}", column, labels, levels[default_level])
        )
        held_levels.append((index, levels.index(choices[-1].value)))
    return tuple(choices), tuple(held_levels)


@memoize
def _find_most_frequent_levels(design: Design) -> HeldLevels:
    """Return each category's most frequent level among the training rows at the earlier ones'."""
    rows, held_levels = np.arange(design.row_counts[Partition.TRAIN]), []
    for index, variable in enumerate(design.variables):
        if variable.levels:
            codes = get_feature_values(design, index, design.X)[rows].astype(np.intp)
            held_levels.append((index, level := int(np.bincount(codes).argmax())))
            rows = rows[codes == level]
    return tuple(held_levels)


@memoize
def _build_plane(
    design: Design, view_range: ViewRange, axes: tuple[int, int], held_levels: HeldLevels
) -> FeaturePlane:
    plane = build_feature_plane(design, view_range, RESOLUTION, axes)
    X, input_slices = plane.X.copy(), compute_input_slices(design.variables)
    for index, level in held_levels:
        design.variables[index].write_inputs(
            np.full(len(X), float(level)), X[:, input_slices[index]]
        )
    return replace(plane, X=X)


def _trace_boundary(plane: FeaturePlane, values: Floats) -> tuple[Floats, Floats]:
    """Return the polyline on which `values`, one per cell of `plane`, change sign."""
    from contourpy import contour_generator

    values = values.reshape(plane.shape).clip(-1e6, 1e6)
    if not values.min() < 0 < values.max():
        return _NO_VALUES, _NO_VALUES
    generator = contour_generator(plane.x, plane.y, values, line_type="ChunkCombinedNan")
    chunks: Any = generator.lines(0.0)
    return chunks[0][0][:, 0], chunks[0][0][:, 1]


@memoize
def _build_solution_boundary(estimator: Estimator[Any], plane: FeaturePlane) -> Line:
    solution = find_solution_curve(estimator)
    assert solution is not None
    x, y = _trace_boundary(plane, solution.predict_eta(plane.X))
    return Line(x, y, 1.6, is_dashed=True, color="target", label=solution.label, key=solution.key)


@memoize
def _build_points(
    design: Design, partitions: tuple[Partition, ...], axes: tuple[int, int], levels: HeldLevels
) -> tuple[list[Points], int]:
    """Return a layer per outcome and partition, the rarer outcome last, and the visible row count.

    Both outcomes are sampled at the same rate, so that the boundary lies where they are even.
    """
    is_held = np.ones(len(design.y), bool)
    for index, level in levels:
        is_held &= get_feature_values(design, index, design.X) == level
    rows: Ints = np.flatnonzero(is_held)
    if len(rows) > MAX_POINT_COUNT:
        rows = np.sort(np.random.default_rng(0).choice(rows, MAX_POINT_COUNT, replace=False))
    layers: list[Points] = []
    for outcome in (0, 1) if design.y[rows].sum() <= len(rows) / 2 else (1, 0):
        label = f"{design.target.column} = {design.target.outcomes[outcome]}"
        legend_label = design.target.outcomes[outcome] if design.target.levels else label
        for partition in partitions:
            bounds = design.get_slice(partition)
            indices = rows[
                (rows >= bounds.start) & (rows < bounds.stop) & (design.y[rows] == outcome)
            ]
            x, y = (get_feature_values(design, index, design.X[indices]) for index in axes)
            points = build_partition_points(design, partition, x, y, indices)
            is_training = partition is Partition.TRAIN
            layers.append(
                replace(
                    points,
                    symbol="diamond" if outcome else "dot",
                    size=points.size + outcome * 1.5,
                    color=HIGH_COLOR if outcome else LOW_COLOR,
                    opacity=max(points.opacity, 0.55 if len(layers) < len(partitions) else 0.9),
                    is_hollow=not is_training,
                    label=truncate_label(legend_label, _MAX_LABEL_LENGTH) if is_training else "",
                    name=label if is_training else f"{label}, {partition.label}",
                    level_key=f"{design.target.column}:{design.target.outcomes[outcome]}",
                )
            )
    return layers, design.get_slice(partitions[-1]).stop
