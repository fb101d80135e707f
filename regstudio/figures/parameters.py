"""Every coefficient against step or epoch."""

from typing import Any

import numpy as np

from regstudio.figures import steps
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import get_series_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Corner, Figure, Layer, Plot, Points, Rule
from regstudio.figures.step_axis import StepScale, create_step_axis
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.training.protocols import (
    get_coefficient_names,
    get_coefficient_symbols,
    get_loss_surface,
)
from regstudio.training.run import Run

_MAX_LEGEND_ENTRIES = 6


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    scene = scene.with_path()
    run = scene.run
    if run is None:
        return Figure(gettext("Press Train to see w and b move here, step by step."))
    estimator = run.estimator
    step_axis = create_step_axis(scene, settings)
    standardized_toggle = settings.create_toggle(
        "standardized", gettext("Standardized values"), False
    )
    choices = step_axis.choices
    if estimator.is_standardized and estimator.plan:
        choices += (standardized_toggle,)
    is_standardized = standardized_toggle in choices and bool(standardized_toggle.value)
    downsample_path = (
        steps.downsample_snapshots if is_standardized else steps.downsample_coefficients
    )
    path = downsample_path(run, step_axis.get_zoomed_step_range(run), step_axis.is_log)
    current_values = (
        run.get_parameters(scene.step) if is_standardized else run.compute_coefficients(scene.step)
    )
    surface = get_loss_surface(estimator)
    has_legend = len(current_values) <= _MAX_LEGEND_ENTRIES
    optimum = surface.minimum if surface and has_legend and not is_standardized else None

    x, point_count = step_axis.convert_steps(run, path.steps), path.find_index(scene.step) + 1
    current_x = step_axis.convert_step(run, run.find_snapshot_step(scene.step))
    layers: list[Layer] = []
    order = sorted(
        range(len(current_values)),
        key=lambda index: get_coefficient_names(estimator)[index] == "intercept",
    )
    for color_index, index in enumerate(order):
        name, color = get_coefficient_symbols(estimator)[index], get_series_color(color_index)
        style: dict[str, Any] = {"color": color, "name": name, "label": name if has_legend else ""}
        if optimum is not None:
            layers.append(Rule(optimum[index], is_dashed=True, color="target"))
        if run.last_step == 0:
            layers.append(Points(x, path.values[:, index], 9, **style))
        else:
            current_point = None if settings.zoom else (current_x, float(current_values[index]))
            values, width = path.values[:, index], 2 if has_legend else 1
            layers += steps.build_split_line(
                x, values, point_count, current_point, width=width, **style
            )

    limits = compute_limits(path.values, np.empty(0) if optimum is None else optimum)
    y_axis = Axis(gettext("standardized value") if is_standardized else gettext("value"), limits)
    x_axis = step_axis.build_axis([run])
    corner: Corner = "upper right"
    if has_legend:
        optimum_values = () if optimum is None else tuple(optimum)
        corner = _choose_legend_corner(
            run,
            run.last_step,
            is_standardized,
            step_axis.get_scale(run),
            x_axis,
            y_axis,
            optimum_values,
        )
    plot = Plot(x_axis, y_axis, (*layers, *step_axis.build_cursor_rules(scene)), corner)
    caption = run.title
    if not has_legend:
        caption += " · " + ngettext(
            "{count:,} coefficient", "{count:,} coefficients", len(current_values)
        )
    return Figure(caption, (plot,), choices)


@memoize
def _choose_legend_corner(
    run: Run,
    last_step: int,
    is_standardized: bool,
    scale: StepScale,
    x_axis: Axis,
    y_axis: Axis,
    optimum: tuple[float, ...],
) -> Corner:
    downsample_path = (
        steps.downsample_snapshots if is_standardized else steps.downsample_coefficients
    )
    path = downsample_path(run, None, x_axis.is_log)
    x = np.linspace(*x_axis.limits, 20)
    path_x = scale.convert_to_x(path.steps)
    curves = [np.interp(x, path_x, values) for values in path.values.T]
    curves += [np.full(len(x), value) for value in optimum]
    return choose_legend_corner(x_axis, y_axis, ((x, values) for values in curves))


PANE = Pane(
    "parameters",
    gettext("Parameters"),
    build_figure,
    lambda scene: bool(get_coefficient_symbols(scene.estimator)),
)
