"""The fit pane: data points, the fitted curves, their residuals and the least-squares solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from regstudio.analysis.penalty_summary import format_step_penalty
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures import fit_heatmap, probability_map
from regstudio.figures.feature_plane import CURVE_DISPLAY, HEATMAP_DISPLAY
from regstudio.figures.fit_choices import (
    SERIES_DISPLAY,
    create_display_choice,
    create_point_options,
)
from regstudio.figures.fit_curves import (
    CURVE_POINT_COUNT,
    DENSE_CURVE_POINT_COUNT,
    CurveGrid,
    build_level_grid,
    build_series_grid,
)
from regstudio.figures.fit_points import FitPoints, PointOptions, build_fit_points
from regstudio.figures.levels import MAX_LEGEND_LEVELS
from regstudio.figures.log_axes import clip_to_log_axis
from regstudio.figures.manual_fit import MAX_SQUARE_COUNT, build_fit_layers, get_manual_fit
from regstudio.figures.outcomes import OUTCOME_STRIP_FRACTION
from regstudio.figures.overrides import get_run_key
from regstudio.figures.palette import get_run_color
from regstudio.figures.row_points import format_row_caption
from regstudio.figures.scene import Pane, PaneSettings, Scene, zoom_axis
from regstudio.figures.solution_curve import find_solution_curve, is_approaching_solution
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, Range, Segments
from regstudio.figures.steps import OVERLAY_LINE_WIDTH
from regstudio.figures.true_curve import build_true_curve_layers
from regstudio.figures.uncertainty import build_annotations, has_slow_annotations
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.models.linear import LinearEstimator
from regstudio.training.estimator import Estimator
from regstudio.training.path_run import PathRun
from regstudio.training.run import Run

MAX_RESIDUAL_SEGMENTS = 500
_MAX_LEGEND_ENTRIES = 2
"""The limit for overlay runs. More entries would cover the points; tooltips identify the runs."""
_MAX_MOVING_SERIES_ROWS, _MAX_FINAL_SERIES_ROWS = 4_000, 20_000
_CURVE_WIDTH, _THIN_CURVE_WIDTH = 2.5, 1.4
_ALIASING_TOLERANCE = 0.002
"""The interpolation error of a curve, relative to the y axis, above which it is sampled densely."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    design, run = scene.design, scene.run
    display_choice = create_display_choice(design, settings)
    display = display_choice.value if display_choice else CURVE_DISPLAY
    choices = [display_choice] if display_choice else []
    if display == HEATMAP_DISPLAY:
        if probability_map.find_map_axes(design):
            return probability_map.build_figure(scene, settings, tuple(choices))
        return fit_heatmap.build_figure(scene, settings, tuple(choices))
    is_series = display == SERIES_DISPLAY
    options, point_choices = create_point_options(scene, settings, is_series)
    choices += point_choices
    points = build_fit_points(design, options)
    x_range, y_range = settings.zoom.get(0, (points.x_axis.limits, points.y_axis.limits))
    x_range, y_axis = zoom_axis(points.x_axis, x_range).limits, zoom_axis(points.y_axis, y_range)
    grid = _build_grid(scene, options, x_range, is_series)
    if get_manual_fit(scene):
        figure = _build_manual_figure(scene, settings, points, grid, x_range)
        return replace(figure, choices=(*choices, *figure.choices))

    layers: list[Layer] = [*points.layers, *build_true_curve_layers(design)]
    solution_toggles = []
    if solution := find_solution_curve(scene.estimator):
        is_shown = _is_solution_shown(scene, options, is_series)
        solution_toggles = [
            settings.create_menu_toggle(solution.key, solution.toggle_label, is_shown)
        ]
        if solution_toggles[0].value:
            layers.append(_build_solution_curve(scene.estimator, grid))
    annotations, annotation_toggles = build_annotations(scene, settings, grid, points, y_axis)
    layers += annotations
    choices += annotation_toggles
    layers += _build_overlay_curves(scene, grid)
    has_multiple_features = len(design.variables) > 1
    if run is not None:
        is_dense = len(grid.x) >= DENSE_CURVE_POINT_COUNT and len(grid.pieces) == 1
        if (
            not has_multiple_features
            and design.row_counts[Partition.TRAIN] <= MAX_RESIDUAL_SEGMENTS
        ):
            is_plain = not (options.replicate_kind or points.grouping or design.target.outcomes)
            residuals_toggle = settings.create_toggle(
                "sticks", gettext("Residual sticks"), is_plain
            )
            choices.append(residuals_toggle)
            if residuals_toggle.value:
                layers.append(_build_residual_segments(run, scene.step, points, y_axis))
        is_thin = is_series or is_dense or len(grid.levels) > MAX_LEGEND_LEVELS
        width = _THIN_CURVE_WIDTH if is_thin else _CURVE_WIDTH
        layers += _build_curves(run, scene.step, grid, width, points.get_curve_color(run))
    layers += points.mean_layers

    notes = [points.warning, format_row_caption(design), *points.notes]
    if grid.is_sample:
        notes.append(
            ngettext("series from {count:,} row", "series from {count:,} rows", len(grid.X))
        )
    if grid.row_starts is not None:
        notes.append(gettext("fitted values averaged at each time"))
    if not is_series and len(design.variables) > 1 + (grid.levels != [None]):
        notes.append(gettext("other features at their means"))
    plot = Plot(
        points.x_axis,
        points.y_axis,
        tuple(layers),
        points.legend_corner,
        legend_inset=OUTCOME_STRIP_FRACTION if design.target.outcomes else 0,
    )
    caption = " · ".join(filter(None, notes))
    return Figure(caption, (plot,), (*choices, *solution_toggles), warning=points.warning)


def _build_manual_figure(
    scene: Scene, settings: PaneSettings, points: FitPoints, grid: CurveGrid, x_range: Range
) -> Figure:
    manual_fit = get_manual_fit(scene)
    assert manual_fit is not None
    squares_toggle = settings.create_toggle("squares", gettext("Squared residuals"), True)
    # Not saved, since it would reveal the answer of the next manual fit.
    solution_toggle = replace(
        settings.create_toggle("answer", gettext("Least-squares line"), False), is_saved=False
    )
    layers = [*points.layers]
    if solution_toggle.value:
        layers.append(_build_solution_curve(scene.estimator, grid))
    layers += build_fit_layers(scene, manual_fit, x_range, bool(squares_toggle.value))
    caption, hint = format_row_caption(scene.design), gettext("drag the line")
    if scene.design.row_counts[Partition.TRAIN] > MAX_SQUARE_COUNT:
        note = ngettext("squares for {count:,} row", "squares for {count:,} rows", MAX_SQUARE_COUNT)
        caption, hint = f"{caption} · {note}", f"{hint} · {note}"
    plot = Plot(points.x_axis, points.y_axis, tuple(layers), points.legend_corner)
    return Figure(caption, (plot,), (squares_toggle, solution_toggle), hint)


def _build_grid(scene: Scene, options: PointOptions, x_range: Range, is_series: bool) -> CurveGrid:
    design, run = scene.design, scene.run
    if is_series:
        row_count = _MAX_FINAL_SERIES_ROWS if scene.is_at_final_step else _MAX_MOVING_SERIES_ROWS
        return build_series_grid(design, options, x_range, row_count)
    if run is not None and not run.estimator.is_slow_to_predict:
        probe_X = _build_aliasing_probe(design, options, x_range)
        low, high = build_fit_points(design, options).y_axis.limits
        if probe_X is not None and _is_aliased(run.predict(probe_X, scene.step), high - low):
            return build_level_grid(design, options, x_range, DENSE_CURVE_POINT_COUNT)
    return build_level_grid(design, options, x_range, CURVE_POINT_COUNT)


@memoize
def _build_aliasing_probe(design: Design, options: PointOptions, x_range: Range) -> Floats | None:
    """Return design rows at both ends and in the middle of 16 intervals of the default grid.

    The middle is at the golden section, which no period of a sinusoid divides evenly.
    """
    grid = build_level_grid(design, options, x_range, CURVE_POINT_COUNT)
    X = grid.X[grid.pieces[-1][1]]
    if len(X) < CURVE_POINT_COUNT or design.variables[options.feature_index].levels:
        return None
    starts, ends = X[4::10], X[5::10]
    return np.concatenate([starts, starts + 0.382 * (ends - starts), ends])


def _is_aliased(probe_values: Floats, y_span: float) -> bool:
    """Return whether the curve oscillates between most vertices; isolated steps do not count."""
    starts, middles, ends = probe_values.reshape(3, -1)
    with np.errstate(all="ignore"):
        errors = np.abs(middles - starts - 0.382 * (ends - starts))
        return bool(_ALIASING_TOLERANCE * y_span < np.median(errors) < y_span)


def _is_solution_shown(scene: Scene, options: PointOptions, is_series: bool) -> bool:
    """Return whether the exact solution previews a linear model or is the target of its steps."""
    run = scene.run
    if not isinstance(scene.estimator, LinearEstimator):
        return is_approaching_solution(scene) and not (run and is_series)
    if run is None:
        return True
    is_descent = run.last_step > 0 or not run.has_ended
    return is_descent and not is_series and _is_straight(scene.estimator, options.feature_index)


@memoize
def _is_straight(estimator: Estimator[Any], feature_index: int) -> bool:
    """Return whether the least-squares solution is linear in the feature at `feature_index`."""
    design = estimator.design
    if design.variables[feature_index].levels:
        return True
    options = PointOptions(feature_index, (Partition.TRAIN,), include_excluded=False)
    x_range = build_fit_points(design, options).x_axis.limits
    y = _predict_solution(estimator, build_level_grid(design, options, x_range, 8).X)
    with np.errstate(all="ignore"):
        return bool(np.abs(np.diff(y, 2)).max() <= 1e-6 * np.ptp(y) + 1e-12 * np.abs(y).max())


def _predict_solution(estimator: Estimator[Any], X: Floats) -> Floats:
    solution = find_solution_curve(estimator)
    assert solution is not None
    with np.errstate(all="ignore"):
        return np.asarray(estimator.design.family.link.compute_mean(solution.predict_eta(X)))


@memoize
def _build_solution_curve(estimator: Estimator[Any], grid: CurveGrid) -> Line:
    solution = find_solution_curve(estimator)
    assert solution is not None
    y = grid.average_rows(_predict_solution(estimator, grid.X))
    return Line(
        *grid.join_pieces(y, grid.levels),
        1.6,
        is_dashed=True,
        color="target" if grid.levels == [None] else "muted",
        label=solution.label,
        key=solution.key,
    )


def _build_overlay_curves(scene: Scene, grid: CurveGrid) -> list[Line]:
    runs, curves = scene.get_overlay_runs(require_same_rows=False), []
    for run in runs:
        y = grid.average_rows(run.predict(grid.X, scene.get_display_step(run)))
        curves.append(
            Line(
                *grid.join_pieces(y, grid.levels),
                OVERLAY_LINE_WIDTH,
                color=get_run_color(run),
                name=run.title,
                label=run.title if len(runs) <= _MAX_LEGEND_ENTRIES else "",
                key=get_run_key(run),
            )
        )
    return curves


def _build_curves(run: Run, step: int, grid: CurveGrid, width: float, color: str) -> list[Line]:
    """Return a line per level of `grid`, and an empty one that carries the run's legend entry."""
    label = run.title
    if isinstance(run, PathRun):
        label = format_step_penalty(run, step)
    elif run.last_step:
        label = gettext("{run} at step {step:,}", run=run.title, step=run.find_snapshot_step(step))
    y = grid.average_rows(run.predict(grid.X, step))
    if grid.levels == [None]:
        return [Line(*grid.join_pieces(y, [None]), width, color=color, label=label, key="curve")]
    curves = [
        Line(
            *grid.join_pieces(y, [level]),
            width,
            color=level.color,
            label=level.label,
            name=level.name,
            key="curve",
            level_key=level.key,
        )
        for level in filter(None, grid.levels)
    ]
    return [*curves, Line(y[:0], y[:0], width, color="muted", label=label, key="curve")]


def _build_residual_segments(run: Run, step: int, points: FitPoints, y_axis: Axis) -> Segments:
    design = run.design
    rows = design.get_slice(Partition.TRAIN)
    predicted = clip_to_log_axis(y_axis, run.predict(design.X[rows], step))
    x = np.column_stack([points.x[rows], points.x[rows]])
    y = np.column_stack([design.y[rows], predicted])
    return Segments(x, y, color="muted", opacity=0.45, key="sticks")


PANE = Pane("fit", gettext("Fit"), build_figure, is_slow=has_slow_annotations, needs_features=True)
