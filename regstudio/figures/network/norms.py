"""The weight norm and gradient norm of each layer against step or epoch."""

import numpy as np

from regstudio.figures import steps
from regstudio.figures.downsampling import downsample_track, get_extrema_cache
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.network import get_network, has_network
from regstudio.figures.palette import get_series_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Plot, Range
from regstudio.figures.step_axis import StepAxis, create_step_axis
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.network.job import GRADIENT_NORMS, WEIGHT_NORMS
from regstudio.training.recording import Track
from regstudio.training.run import Run

_MAX_LEGEND_ENTRIES = 5
_LEGEND_MARGIN_FACTOR = 1.3
_SMOOTHED_POINT_COUNT = 64


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    run = scene.run
    if run is None:
        return Figure(
            gettext("Press Train to see each layer's weights and gradient here, step by step.")
        )
    step_axis = create_step_axis(scene, settings)
    smooth_toggle = settings.create_toggle(
        "smooth", gettext("Average the gradients"), run.estimator.records_batch_loss
    )
    is_log = step_axis.is_log
    step_ranges = [step_axis.get_zoomed_step_range(run, plot_index) for plot_index in (0, 1)]
    weights = _downsample_norms(run, run.last_step, WEIGHT_NORMS, step_ranges[0], is_log)
    gradients = _downsample_norms(run, run.last_step, GRADIENT_NORMS, step_ranges[1], is_log)
    is_averaged = (
        smooth_toggle.value
        and gradients
        and len(gradients[0]) > 2 * _SMOOTHED_POINT_COUNT
        and not step_ranges[1]
    )
    if is_averaged:
        gradients = _average_gradient_norms(run, run.last_step, is_log)

    x_axis = step_axis.build_axis([run])
    max_weight_norm = compute_extent(*(curve.values for curve in weights))[1]
    weight_limits = 0, compute_limits(0.0, _LEGEND_MARGIN_FACTOR * max_weight_norm)[1]
    weight_axis = Axis(gettext("weight norm"), weight_limits)
    gradient_limits = compute_limits(*(curve.values for curve in gradients), is_log=True)
    gradient_axis = Axis(gettext("gradient norm"), gradient_limits, is_log=True)
    weight_lines = _build_lines(scene, step_axis, weights, show_labels=True)
    plots = (
        Plot(x_axis, weight_axis, weight_lines, "upper left"),
        Plot(x_axis, gradient_axis, _build_lines(scene, step_axis, gradients)),
    )
    notes = (
        gettext("standardized") if run.estimator.is_standardized else "",
        gettext("gradients averaged") if is_averaged else "",
    )
    return Figure(" · ".join(filter(None, notes)), plots, (*step_axis.choices, smooth_toggle))


def _build_lines(
    scene: Scene, step_axis: StepAxis, curves: list[Track], show_labels: bool = False
) -> tuple[Layer, ...]:
    assert scene.run is not None
    names = get_network(scene).architecture.layer_names
    layers: list[Layer] = []
    for index, (name, curve) in enumerate(zip(names, curves, strict=False)):
        layers += steps.build_split_line(
            step_axis.convert_steps(scene.run, curve.steps),
            curve.values,
            len(curve) if scene.is_at_final_step else curve.find_index(scene.step) + 1,
            None,
            width=1.6,
            color=get_series_color(index),
            name=name,
            label=name if show_labels and len(names) <= _MAX_LEGEND_ENTRIES else "",
        )
    return (*layers, *step_axis.build_cursor_rules(scene))


@memoize
def _average_gradient_norms(run: Run, last_step: int, is_log: bool) -> list[Track]:
    """Return the mean gradient norms over bins of equal axis width, at each bin's last step."""
    track = run.recording.series[GRADIENT_NORMS]
    # Bin edges are fixed as the run grows, so that existing points do not move.
    positions = 4 * np.log2(track.steps) if is_log else track.steps
    width = 1 if is_log else 1 << (last_step // _SMOOTHED_POINT_COUNT).bit_length()
    starts = np.flatnonzero(np.diff(positions // width, prepend=-1))
    ends = np.append(starts[1:], len(track))
    means = np.add.reduceat(track.values, starts, dtype=float) / (ends - starts)[:, None]
    return [Track(track.steps[ends - 1], column) for column in means.T]


@memoize
def _downsample_norms(
    run: Run, last_step: int, series_name: str, step_range: Range | None, is_log: bool
) -> list[Track]:
    """Return one downsampled track per layer. Gradient norms start at the first update."""
    track = run.recording.series.get(series_name, Track())
    return [
        downsample_track(
            Track(track.steps, column),
            get_extrema_cache(run, (series_name, index)),
            step_range,
            is_log,
        )
        for index, column in enumerate(track.values.T if len(track) else ())
    ]


PANE = Pane(
    "norms", gettext("Layer norms"), build_figure, has_network, has_two_plots=lambda scene: True
)
