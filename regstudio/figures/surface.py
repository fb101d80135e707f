"""The loss surface over two coefficients, with each run's trajectory."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from regstudio.analysis.loss_plane import LossPlane
from regstudio.analysis.manual_fit import round_to_scale
from regstudio.arrays import Floats
from regstudio.figures import steps
from regstudio.figures.coefficient_axes import compute_loss_cap
from regstudio.figures.equal_scales import expand_to_aspect_ratio
from regstudio.figures.manual_fit import build_surface_layers, get_manual_fit
from regstudio.figures.overrides import get_run_key
from regstudio.figures.palette import get_run_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Contours,
    Corner,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    ViewRange,
    create_tooltip,
)
from regstudio.figures.surface_view import SurfaceView, build_surface_view, has_loss_plane
from regstudio.figures.ticks import shorten_label
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.options import get_declared_options
from regstudio.training.estimator import Estimator
from regstudio.training.recording import Track
from regstudio.training.run import Run

_CONTOUR_LEVEL_COUNT = 14
_MARKED_STEP_COUNT = 60
_TYPICAL_ASPECT_RATIO = 1.5
"""With equal axes, contour levels are chosen for a frame of this width / height."""
_GRID_EXTENT_RATIO = 16
"""With equal axes, the grid is this many times the height of that frame, to fill any other."""
_LABEL_CORNERS: dict[Corner, Corner] = {
    "upper left": "upper right",
    "upper right": "upper left",
    "lower left": "lower right",
    "lower right": "lower left",
}
"""By legend corner. The diagonal through the legend is avoided, because the path starts on it."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    if (view := build_surface_view(scene, settings)) is None:
        return Figure(
            gettext("Press Train to see the path down the loss surface here, step by step.")
        )
    estimator, manual_fit, plane = scene.estimator, get_manual_fit(scene), view.plane
    view_range = settings.zoom.get(0, view.view_range)
    if view.has_equal_scales:
        view_range = expand_to_aspect_ratio(view_range, _TYPICAL_ASPECT_RATIO)
    corner = _choose_legend_corner(view)
    contours = _build_contours(
        estimator, plane, view_range, view.has_equal_scales, _LABEL_CORNERS[corner]
    )
    # With more than 2 coefficients the plane can differ per preview, and label layout is slow.
    omits_labels = scene.is_preview and len(view.space.labels) > 2
    layers: list[Layer] = [_remove_labels(estimator, contours) if omits_labels else contours]
    paths = {run: view.compute_trajectory(scene, run) for run in view.runs}
    for run in view.runs:
        if scene.get_display_step(run) < run.last_step:
            layers.append(
                build_full_trajectory_line(run, paths[run], get_run_color(run), run.title)
            )
    for run in view.list_runs_in_drawing_order(scene):
        step = scene.get_display_step(run)
        point = view.project_coefficients(run.compute_coefficients(step))
        label = run.title if len(view.runs) > 1 else ""
        layers += build_trajectory_layers(run, paths[run], step, point, run is scene.run, label)
    if (minimum := view.space.surface.minimum) is not None:
        layers.append(build_minimum_marker(minimum[list(view.pair)]))
    if manual_fit:
        layers += build_surface_layers(scene, manual_fit, view.space, view_range)

    def format_tooltip(x: float, y: float) -> str:
        loss = float(plane.compute_losses(np.array([x]), np.array([y]))[0])
        return f"{estimator.loss.label} {format_number(loss, 5)}"

    x_axis = Axis(view.space.labels[view.pair[0]], view.view_range[0])
    y_axis = Axis(view.space.labels[view.pair[1]], view.view_range[1])
    instruction = ""
    if manual_fit:
        instruction = gettext("drag the point")
    elif has_start_option(scene):
        instruction = gettext("click to start there")
    caption, hint = view.format_captions(estimator.loss.title, instruction)
    plot = Plot(
        x_axis,
        y_axis,
        tuple(layers),
        corner,
        format_tooltip,
        has_equal_scales=view.has_equal_scales,
    )
    return Figure(caption, (plot,), view.choices, hint)


def has_start_option(scene: Scene) -> bool:
    """Return whether the model accepts initial coefficients through a `start` option."""
    return "start" in get_declared_options(type(scene.estimator.options))


def compute_coefficients_at(
    scene: Scene, settings: PaneSettings, view_range: ViewRange, x: float, y: float
) -> Floats:
    """Return the coefficients at (x, y), which are rounded to the scale of `view_range`."""
    view = build_surface_view(scene, settings)
    assert view is not None
    (left, right), (bottom, top) = view_range
    coordinates = view.plane.compute_coefficients(
        round_to_scale(x, right - left), round_to_scale(y, top - bottom)
    )
    return view.space.to_coefficients(coordinates)


def _choose_legend_corner(view: SurfaceView) -> Corner:
    """Return the corner opposite the start, since trajectories end at the center of the plot."""
    if not view.runs:
        return "upper right"
    start = view.project_coefficients(view.runs[-1].compute_coefficients(0))
    starts_right, starts_above = start > view.plane.base_point[list(view.pair)]
    if starts_above:
        return "lower left" if starts_right else "lower right"
    return "upper left" if starts_right else "upper right"


@memoize
def _build_contours(
    estimator: Estimator[Any],
    plane: LossPlane,
    view_range: ViewRange,
    has_equal_scales: bool,
    label_corner: Corner,
) -> Contours:
    if has_equal_scales:
        x, y = plane.build_extended_grid(*view_range, _GRID_EXTENT_RATIO)
        losses = plane.compute_losses(x, y)
        visible_losses = plane.compute_losses(
            *np.meshgrid(np.linspace(*view_range[0], 15), np.linspace(*view_range[1], 15))
        )
    else:
        x, y = plane.build_grid(*view_range)
        losses = plane.compute_losses(x, y)
        visible_losses = losses[(y >= view_range[1][0]) & (y <= view_range[1][1])]
    is_finite = np.isfinite(losses)
    min_loss = float(losses.min(where=is_finite, initial=1e300))
    visible_losses = visible_losses[np.isfinite(visible_losses)]
    max_loss = float(np.quantile(visible_losses, 0.98)) if visible_losses.size else min_loss
    if visible_losses.size and not estimator.design.family.allows_target_scaling:
        max_loss = min(max_loss, compute_loss_cap(visible_losses, min_loss))
    level_losses, labels = choose_contour_levels(min_loss, max_loss)
    # For a quadratic loss, the root of the excess loss is linear in the distance to the minimum.
    heights = np.sqrt(np.where(is_finite, losses, np.inf) - min_loss)
    levels = np.sqrt(level_losses - min_loss) if labels else np.ones(1)
    heights = np.minimum(heights, 2 * levels[-1])
    return Contours(x, y, heights, levels, labels, label_corner, color="terrain")


@memoize
def _remove_labels(estimator: Estimator[Any], contours: Contours) -> Contours:
    """Return `contours` without labels. The window caches the painting of an identical layer."""
    return replace(contours, level_labels=())


def choose_contour_levels(min_loss: float, max_loss: float) -> tuple[Floats, tuple[str, ...]]:
    """Return increasing round losses above `min_loss` and their labels; none for a flat loss."""
    if not max_loss - min_loss > 1e-11 * abs(max_loss) + 1e-300:
        return np.empty(0), ()
    excesses = (max_loss - min_loss) * np.linspace(0, 1, _CONTOUR_LEVEL_COUNT + 1) ** 3
    labels_by_loss = {}
    for excess, gap in zip(excesses[1:].tolist(), np.diff(excesses).tolist(), strict=True):
        exponent = math.floor(math.log10(gap / 2))
        unit = 10.0**exponent * (5 if gap >= 10.0 ** (exponent + 1) else 1)
        loss = round((min_loss + excess) / unit) * unit
        digit_count = math.floor(math.log10(max(abs(loss), unit))) - exponent + 1
        labels_by_loss[loss] = shorten_label(loss, format_number(loss, max(digit_count, 4)))
    return np.array(list(labels_by_loss)), tuple(labels_by_loss.values())


@memoize
def build_full_trajectory_line(run: Run, path: Track, color: str, name: str) -> Line:
    line = steps.build_future_line(path.values[:, 0], path.values[:, 1], color, name)
    return replace(line, key=get_run_key(run))


def build_trajectory_layers(
    run: Run, path: Track, step: int, point: Floats, is_current: bool, label: str
) -> list[Layer]:
    """Return the layers of `path` up to `step`, which is at `point`, in plot coordinates."""
    x, y = path.values.T
    point_count, color = path.find_index(step) + 1, get_run_color(run)
    current_point = (float(point[0]), float(point[1]))
    style = {"color": color, "name": run.title, "label": label, "key": get_run_key(run)}
    width = 2 if is_current else steps.OVERLAY_LINE_WIDTH
    layers: list[Layer] = [
        steps.build_past_line(x, y, point_count, current_point, width=width, **style)
    ]
    if is_current:
        marker_count = min(point_count, path.find_index(_MARKED_STEP_COUNT) + 1)

        def format_tooltip(index: int) -> str:
            return gettext("{run}, step {step:,}", run=run.title, step=path.steps[index])

        layers.append(
            Points(
                x[:marker_count],
                y[:marker_count],
                4.5,
                color=color,
                name="steps",
                tooltip=format_tooltip,
            )
        )
    marker = Points(
        point[:1],
        point[1:],
        11 if is_current else 8,
        color=color,
        name=run.title,
        key=get_run_key(run),
    )
    return [*layers, marker]


def build_minimum_marker(point: Floats) -> Points:
    tooltip = create_tooltip(gettext("minimum"))
    return Points(point[:1], point[1:], 15, "star", color="target", name="minimum", tooltip=tooltip)


PANE = Pane(
    "surface", gettext("Loss surface"), build_figure, has_loss_plane, debounces_previews=True
)
