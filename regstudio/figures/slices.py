"""The loss against each of two coefficients, with the others fixed at the cursor's values."""

from typing import Any

import numpy as np

from regstudio.analysis.loss_plane import compute_slice_losses
from regstudio.arrays import Floats
from regstudio.figures.coefficient_axes import (
    choose_coefficient_pair,
    compute_coefficient_limits,
    compute_loss_cap,
    find_reference_point,
    get_comparable_runs,
)
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.manual_fit import (
    MANUAL_LINE_COLOR,
    MANUAL_LINE_NAME,
    MANUAL_LINE_TOOLTIP,
    get_manual_fit,
)
from regstudio.figures.overrides import get_run_key
from regstudio.figures.palette import get_run_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Line, Plot, Points, Range, create_tooltip
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.loss_surface import LossSurface
from regstudio.training.protocols import get_coefficient_symbols, get_loss_surface
from regstudio.training.run import Run

_MINIMUM_SLICE_LABEL = gettext("through the minimum")
_POINT_COUNT = 81
_TANGENT_HALF_WIDTH = 0.16
_DIFFERENCE_OFFSETS = np.array([-1, 0, 1])


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    estimator, run, manual_fit = scene.estimator, scene.run, get_manual_fit(scene)
    surface, reference = get_loss_surface(estimator), find_reference_point(scene)
    if surface is None or reference is None:
        return Figure(
            gettext("Press Train to see the loss against each coefficient here, step by step.")
        )
    pair, choices = choose_coefficient_pair(scene, settings)
    indices = tuple(dict.fromkeys(pair))
    if manual_fit:
        point, color = np.array(manual_fit.line), MANUAL_LINE_COLOR
        name, point_tooltip = MANUAL_LINE_NAME, MANUAL_LINE_TOOLTIP
        slice_tooltip = create_tooltip(gettext("through your line"))
        max_loss = float(surface.compute_losses(point[None])[0])
    elif run:
        point, color = run.compute_coefficients(scene.step), get_run_color(run)
        name, point_tooltip = "this step", create_tooltip(gettext("this step"))
        slice_tooltip = create_tooltip(gettext("through this step"))
        max_loss = run.recording.loss.values[0]
    else:
        point, color = reference, "target"
        name, point_tooltip = "minimum", create_tooltip(gettext("minimum"))
        slice_tooltip = create_tooltip(gettext("through minimum"))
        max_loss = 0.0
    overlay_runs = [] if manual_fit else get_comparable_runs(scene)
    runs = [*overlay_runs, run] if run else overlay_runs
    ranges = compute_coefficient_limits(scene, runs, reference, indices)

    plots = []
    for plot_index, (index, limits) in enumerate(zip(indices, ranges, strict=True)):
        x_range = settings.zoom[plot_index][0] if plot_index in settings.zoom else limits
        x, reference_losses, max_slice_loss = _compute_reference_slice(
            estimator, surface, tuple(reference), index, x_range
        )
        current_losses = compute_slice_losses(surface, point, index, x)
        tangent, loss = _build_tangent(surface, point, index, x[-1] - x[0])
        layers = (
            Line(
                x,
                reference_losses,
                1.4,
                is_dashed=True,
                color="target",
                label="" if plot_index else _MINIMUM_SLICE_LABEL,
                name="minimum slice",
                tooltip=create_tooltip(_MINIMUM_SLICE_LABEL),
            ),
            Line(x, current_losses, color=color, name="current slice", tooltip=slice_tooltip),
            *(_build_marker(scene, surface, overlay_run, index) for overlay_run in overlay_runs),
            tangent,
            Points(
                point[[index]], np.array([loss]), 11, color=color, name=name, tooltip=point_tooltip
            ),
        )
        y_axis = Axis(estimator.loss.label, compute_limits(0.0, max_slice_loss, 1.2 * max_loss))
        plots.append(Plot(Axis(get_coefficient_symbols(estimator)[index], limits), y_axis, layers))
    return Figure(gettext("one coefficient moves, the rest stay"), tuple(plots), choices)


@memoize
def _compute_reference_slice(
    estimator: Estimator[Any],
    surface: LossSurface,
    reference: tuple[float, ...],
    index: int,
    x_range: Range,
) -> tuple[Floats, Floats, float]:
    """Return x, the losses through `reference`, and the largest that the y axis must contain."""
    x = np.linspace(*x_range, _POINT_COUNT)
    losses = compute_slice_losses(surface, np.array(reference), index, x)
    if not len(finite_losses := losses[np.isfinite(losses)]):
        return x, losses, 0.0
    min_loss, max_loss = compute_extent(finite_losses)
    if not estimator.design.family.allows_target_scaling:
        max_loss = min(max_loss, compute_loss_cap(finite_losses, min_loss))
    return x, losses, max_loss


def _build_marker(scene: Scene, surface: LossSurface, run: Run, index: int) -> Points:
    point = run.compute_coefficients(scene.get_display_step(run))
    loss = compute_slice_losses(surface, point, index, point[[index]])
    return Points(
        point[[index]], loss, 8, color=get_run_color(run), name=run.title, key=get_run_key(run)
    )


def _build_tangent(
    surface: LossSurface, point: Floats, index: int, span: float
) -> tuple[Line, float]:
    """Return the tangent at `point` along coefficient `index`, and the loss at `point`.

    `span` is the length of the x axis. The slope is a central difference.
    """
    step_size = 1e-4 * span
    x = point[index] + span * np.array([-_TANGENT_HALF_WIDTH, _TANGENT_HALF_WIDTH])
    left_loss, loss, right_loss = compute_slice_losses(
        surface, point, index, point[index] + step_size * _DIFFERENCE_OFFSETS
    )
    with np.errstate(all="ignore"):
        slope = (right_loss - left_loss) / (2 * step_size)
        y = loss + slope * (x - point[index])
    tooltip = create_tooltip(gettext("slope {slope}", slope=format_number(slope)))
    return Line(x, y, 1.5, color="ink", name="tangent", tooltip=tooltip), loss


PANE = Pane(
    "slices",
    gettext("Loss slices"),
    build_figure,
    lambda scene: get_loss_surface(scene.estimator) is not None,
    has_two_plots=lambda scene: True,
)
