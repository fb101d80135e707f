"""Training and validation loss against step or epoch."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.data.scaling import Scaler
from regstudio.figures import steps
from regstudio.figures.downsampling import downsample_track, get_extrema_cache
from regstudio.figures.early_stopping import (
    build_stopping_markers,
    build_stopping_spans,
    format_stopping_status,
)
from regstudio.figures.epochs import compute_epoch_losses
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.overrides import get_run_key
from regstudio.figures.palette import PARTITION_COLORS, PARTITION_SYMBOLS, get_run_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Corner,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    Range,
    Rule,
    create_tooltip,
)
from regstudio.figures.step_axis import StepAxis, StepScale, create_step_axis
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.path_run import PathRun
from regstudio.training.protocols import get_loss_surface
from regstudio.training.recording import Track
from regstudio.training.run import Run

CurveKind = Literal["step", "epoch", "validation"]
"""The training loss at each step or as each epoch's mean, or the validation loss."""
_MAX_LOSS_RATIO = 3
"""The multiple of its initial loss up to which a non-primary run extends the y axis."""
_MIN_EPOCH_COUNT = 3
_MAX_TEST_CELL_COUNT = 500_000
"""The largest test matrix that is scored during a frame."""


@dataclass(frozen=True)
class _Curve:
    run: Run
    kind: CurveKind
    name: str
    label: str
    color: str
    width: float = 2
    is_background: bool = False
    """Whether it is translucent and excluded from the axis limits."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    scene = scene.with_path()
    run = scene.run
    if run is None:
        return Figure(gettext("Press Train to see the loss fall here, step by step."))
    estimator, step_axis = run.estimator, create_step_axis(scene, settings)
    log_y = settings.create_toggle(
        "log_y", gettext("Logarithmic loss"), bool(run.recording.loss.values[0] > 0)
    )
    choices = (log_y, *step_axis.choices)
    standardized = settings.create_toggle("standardized_loss", gettext("Standardized loss"), False)
    if estimator.design.family.allows_target_scaling:
        choices += (standardized,)
    is_standardized = standardized in choices and bool(standardized.value)
    loss_scale = _compute_loss_scale(estimator) if is_standardized else 1.0
    overlay_runs = [
        overlay_run
        for overlay_run in scene.get_overlay_runs()
        if _has_same_loss(overlay_run.estimator, estimator)
        and overlay_run.last_step > 0
        and not isinstance(run, PathRun)
    ]
    curves = _select_curves(run, overlay_runs)
    validation_only = all(curve.kind == "validation" for curve in curves)

    spans = build_stopping_spans(run, scene.step, step_axis)
    layers: list[Layer] = [
        _build_full_line(
            curve.run,
            curve.run.last_step,
            curve.kind,
            step_axis.get_zoomed_step_range(curve.run),
            step_axis.is_log,
            step_axis.get_scale(curve.run),
            loss_scale,
            curve.color,
            curve.name,
            curve.label,
        )
        for curve in curves
        if steps.has_future_steps(scene, curve.run) and not curve.is_background
    ]
    layers += [
        *spans,
        *(_build_past_layer(scene, curve, step_axis, loss_scale) for curve in curves),
    ]
    for segment in run.segments:
        label = gettext("branch") if segment is run.segments[-1] else ""
        x = step_axis.convert_step(run, segment.last_step)
        layers.append(
            Rule(x, is_vertical=True, is_dashed=True, color="muted", label=label, key="branch")
        )
    visible_losses = [
        _get_visible_losses(scene, curve) / loss_scale
        for curve in curves
        if not curve.is_background
    ]
    minimum_loss = None if validation_only else _compute_minimum_loss(estimator)
    if minimum_loss is not None:
        minimum_loss /= loss_scale
        layers.append(
            Rule(
                minimum_loss,
                is_dashed=True,
                color="target",
                label=gettext("lowest possible"),
                key="lowest",
            )
        )
        # The minimum loss of an exact fit is rounding error, so exclude it from the limits.
        if minimum_loss > 1e-3 * compute_extent(*visible_losses)[0]:
            visible_losses.append(np.array([minimum_loss]))
    layers += step_axis.build_cursor_rules(scene)
    layers += build_stopping_markers(run, scene.step, step_axis, loss_scale)
    if is_standardized and (test_marker := _build_test_marker(run, step_axis, loss_scale)):
        layers.append(test_marker)
        visible_losses.append(test_marker.y)

    y_label = estimator.loss.title
    if validation_only:
        y_label = gettext("validation {loss}", loss=estimator.loss.label)
    if estimator.design.target.transform:
        y_label = gettext("{loss} of {target}", loss=y_label, target=estimator.design.target.label)
    if is_standardized:
        loss_label = estimator.loss.label
        y_label = gettext("standardized {loss}", loss=y_label if validation_only else loss_label)
    x_axis = step_axis.build_axis(
        [run, *overlay_runs], max((span.end for span in spans), default=0)
    )
    y_axis = Axis(
        y_label,
        compute_limits(*visible_losses, is_log=bool(log_y.value), margin=0.07),
        bool(log_y.value),
    )
    corner: Corner = "upper right"
    if run.has_ended:
        corner = _choose_legend_corner(
            run, run.last_step, step_axis.get_scale(run), loss_scale, x_axis, y_axis
        )
    caption = format_stopping_status(run, scene.step) or (
        gettext("log scale") if log_y.value else ""
    )
    return Figure(caption, (Plot(x_axis, y_axis, tuple(layers), corner),), choices)


def _has_same_loss(first: Estimator[Any], second: Estimator[Any]) -> bool:
    """Compare the losses. Equal quantile families of two designs each create their own."""
    families = first.design.family, second.design.family
    return first.loss is second.loss or (
        families[0] == families[1] and (first.loss, second.loss) == tuple(f.loss for f in families)
    )


def _select_curves(run: Run, overlay_runs: list[Run]) -> list[_Curve]:
    """Return the curves to draw for `run` and `overlay_runs`.

    Runs are compared by validation loss if it is recorded. Each run of a race has a single curve.
    """
    has_validation = len(run.recording.validation) > 0

    def create_comparison_curve(compared_run: Run) -> _Curve:
        kind = "validation" if has_validation else _choose_training_kind(compared_run)
        label = compared_run.name or f"{compared_run.title} · {compared_run.method_label}"
        width = 2 if compared_run is run else steps.OVERLAY_LINE_WIDTH
        return _Curve(
            compared_run, kind, compared_run.title, label, get_run_color(compared_run), width
        )

    if run.race_id is not None and overlay_runs:
        race_runs = sorted([*overlay_runs, run], key=attrgetter("number"))
        return [create_comparison_curve(race_run) for race_run in race_runs]
    curves = [create_comparison_curve(overlay_run) for overlay_run in overlay_runs]
    kind = _choose_training_kind(run)
    color = PARTITION_COLORS[Partition.TRAIN] if has_validation else get_run_color(run)
    if kind == "epoch":
        curves.insert(
            0, _Curve(run, "step", "batch", gettext("batch"), color, 1, is_background=True)
        )
    if not has_validation:
        return [*curves, create_comparison_curve(run)]
    curves = [
        replace(curve, label=gettext("validation, {run}", run=curve.name))
        if curve.kind == "validation"
        else curve
        for curve in curves
    ]
    if kind == "step" and run.estimator.records_batch_loss:
        curves.append(_Curve(run, kind, "batch", gettext("batch"), color))
    else:
        curves.append(_Curve(run, kind, "training", gettext("training"), color))
    validation_color = PARTITION_COLORS[Partition.VALIDATION]
    return [
        *curves,
        _Curve(run, "validation", "validation", gettext("validation"), validation_color),
    ]


def _choose_training_kind(run: Run) -> CurveKind:
    """Return "epoch" if `run` has enough epochs to replace its noisy batch losses, else "step"."""
    plan = run.estimator.plan
    has_batch_losses = (
        plan is not None and not plan.is_full_batch and run.estimator.records_batch_loss
    )
    return (
        "epoch"
        if has_batch_losses and len(compute_epoch_losses(run)) > _MIN_EPOCH_COUNT
        else "step"
    )


def _downsample_curve(
    run: Run, kind: CurveKind, step_range: Range | None = None, is_log: bool = False
) -> Track:
    if kind == "epoch":
        return downsample_track(
            compute_epoch_losses(run),
            get_extrema_cache(run, kind),
            step_range,
            is_log,
        )
    return steps.downsample_losses(run, kind == "validation", step_range, is_log)


@memoize
def _build_full_line(
    run: Run,
    last_step: int,
    kind: CurveKind,
    step_range: Range | None,
    is_log: bool,
    scale: StepScale,
    loss_scale: float,
    color: str,
    name: str,
    label: str,
) -> Line:
    track = _downsample_curve(run, kind, step_range, is_log)
    x, y = scale.convert_to_x(track.steps), track.values / loss_scale
    line = steps.build_future_line(x, y, color, name)
    return replace(line, tooltip=create_tooltip(label), key=_get_curve_key(run, name))


def _get_curve_key(run: Run, name: str) -> str:
    return name if name in ("batch", "training", "validation") else get_run_key(run)


def _build_past_layer(scene: Scene, curve: _Curve, step_axis: StepAxis, loss_scale: float) -> Layer:
    run, step = curve.run, scene.get_display_step(curve.run)
    step_range = step_axis.get_zoomed_step_range(run)
    track = _downsample_curve(run, curve.kind, step_range, step_axis.is_log)
    x, y = step_axis.convert_steps(run, track.steps), track.values / loss_scale
    style: dict[str, Any] = {
        "color": curve.color,
        "opacity": steps.FUTURE_OPACITY if curve.is_background else 1.0,
        "label": curve.label,
        "name": curve.name,
        "key": _get_curve_key(run, curve.name),
        "tooltip": create_tooltip(curve.label),
    }
    if run.last_step == 0:
        return Points(x, y, 9, **style)
    if not steps.has_future_steps(scene, run):
        return Line(x, y, curve.width, **style)
    current_point = None
    if step_range is None and curve.kind != "epoch":
        full_track = run.recording.validation if curve.kind == "validation" else run.recording.loss
        index = full_track.find_index(step)
        current_x = step_axis.convert_step(run, full_track.steps[index])
        current_point = current_x, float(full_track.values[index]) / loss_scale
    return steps.build_past_line(
        x, y, track.find_index(step) + 1, current_point, width=curve.width, **style
    )


def _build_test_marker(run: Run, step_axis: StepAxis, loss_scale: float) -> Points | None:
    """Return the test MSE of an ended `run`, which no table gives in standardized units."""
    if not run.has_ended or (test_mse := _compute_test_mse(run, run.final_step)) is None:
        return None
    return Points(
        np.array([step_axis.convert_step(run, run.final_step)]),
        np.array([test_mse / loss_scale]),
        9,
        PARTITION_SYMBOLS[Partition.TEST],
        color=PARTITION_COLORS[Partition.TEST],
        label=gettext("test {value}", value=format_number(test_mse / loss_scale, 3)),
        name="test",
        tooltip=create_tooltip(gettext("test")),
    )


@memoize
def _compute_test_mse(run: Run, step: int) -> float | None:
    """Return the test MSE, weighted as the loss is. None for other losses or too many rows."""
    design, rows = run.design, run.design.get_slice(Partition.TEST)
    if not (run.estimator.loss.is_quadratic and 0 < design.X[rows].size <= _MAX_TEST_CELL_COUNT):
        return None
    weights = None if design.weights is None else design.weights[rows]
    with np.errstate(all="ignore"):
        squared_errors = np.square(run.predict(design.X[rows], step) - design.y[rows])
        return float(np.average(squared_errors, weights=weights))


@memoize
def _compute_loss_scale(estimator: Estimator[Any]) -> float:
    """Return the loss in original units that equals 1 for the standardized training target."""
    design = estimator.design
    scaler = Scaler.fit([design.y[design.get_slice(Partition.TRAIN)]], True)
    return float(scaler.scale[0] ** estimator.loss.scale_exponent)


def _get_visible_losses(scene: Scene, curve: _Curve) -> Floats:
    """Return the losses that the y axis must contain, capped for a non-primary run."""
    values = _downsample_curve(curve.run, curve.kind).values
    is_primary = steps.is_primary_run(scene, curve.run)
    return values if is_primary else np.minimum(values, _MAX_LOSS_RATIO * values[:1])


@memoize
def _choose_legend_corner(
    run: Run, last_step: int, scale: StepScale, loss_scale: float, x_axis: Axis, y_axis: Axis
) -> Corner:
    tracks = (_downsample_curve(run, kind) for kind in (_choose_training_kind(run), "validation"))
    points = ((scale.convert_to_x(track.steps), track.values / loss_scale) for track in tracks)
    return choose_legend_corner(x_axis, y_axis, points)


@memoize
def _compute_minimum_loss(estimator: Estimator[Any]) -> float | None:
    surface = get_loss_surface(estimator)
    if surface is None or surface.minimum is None:
        return None
    return float(surface.compute_losses(surface.minimum[None])[0])


PANE = Pane("loss", gettext("Loss"), build_figure)
