"""Downsampled tracks and lines shared by the panes that plot a run against its steps."""

from typing import Any

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.downsampling import downsample_track, get_extrema_cache
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Layer, Line, Range
from regstudio.memo import memoize
from regstudio.training.protocols import compute_coefficients
from regstudio.training.recording import Track
from regstudio.training.run import Run

FUTURE_OPACITY = 0.25
OVERLAY_LINE_WIDTH = 1


def is_primary_run(scene: Scene, run: Run) -> bool:
    """Return whether the axis limits must contain `run` even if it diverges."""
    return run is scene.run and run.race_id is None


def downsample_losses(
    run: Run, is_validation: bool, step_range: Range | None = None, is_log: bool = False
) -> Track:
    """Return the downsampled training or validation losses of `run` within `step_range`."""
    return _downsample_losses(run, run.last_step, is_validation, step_range, is_log)


@memoize
def _downsample_losses(
    run: Run, last_step: int, is_validation: bool, step_range: Range | None, is_log: bool
) -> Track:
    track = run.recording.validation if is_validation else run.recording.loss
    return downsample_track(
        track, get_extrema_cache(run, "validation" if is_validation else "loss"), step_range, is_log
    )


def downsample_snapshots(run: Run, step_range: Range | None = None, is_log: bool = False) -> Track:
    """Return the parameters at the steps of the downsampled loss, whose spikes they share."""
    snapshots = run.recording.snapshots
    selected_steps = downsample_losses(run, False, step_range, is_log).steps
    if len(snapshots) == len(run.recording.loss):
        return snapshots[selected_steps]
    return snapshots[np.unique(snapshots.steps.searchsorted(selected_steps, side="right") - 1)]


def downsample_coefficients(
    run: Run, step_range: Range | None = None, is_log: bool = False
) -> Track:
    """Return the result of `downsample_snapshots` as coefficients in original units."""
    return _downsample_coefficients(run, run.last_step, step_range, is_log)


@memoize
def _downsample_coefficients(
    run: Run, last_step: int, step_range: Range | None, is_log: bool
) -> Track:
    path = downsample_snapshots(run, step_range, is_log)
    with np.errstate(all="ignore"):
        return Track(path.steps, compute_coefficients(run.estimator, path.values))


def has_future_steps(scene: Scene, run: Run) -> bool:
    """Return whether `run` has steps after its display step, unless that is its final step."""
    step = scene.get_display_step(run)
    return step < run.last_step and not (run.has_ended and step == run.final_step)


def build_past_line(
    x: Floats, y: Floats, point_count: int, current_point: tuple[float, float] | None, **style: Any
) -> Line:
    """Return a line through the first `point_count` points, followed by `current_point`."""
    x, y = x[:point_count], y[:point_count]
    if current_point is not None:
        x, y = np.concatenate([x, current_point[:1]]), np.concatenate([y, current_point[1:]])
    return Line(x, y, **style)


def build_future_line(x: Floats, y: Floats, color: str, name: str) -> Line:
    """Return a translucent line for the steps after the cursor."""
    return Line(x, y, 1, color=color, opacity=FUTURE_OPACITY, name=name)


def build_split_line(
    x: Floats, y: Floats, point_count: int, current_point: tuple[float, float] | None, **style: Any
) -> list[Layer]:
    """Return the line of `build_past_line`, preceded by a future line for any other points."""
    past_line = build_past_line(x, y, point_count, current_point, **style)
    if point_count >= len(x):
        return [past_line]
    start = max(point_count - 1, 0)
    return [build_future_line(x[start:], y[start:], past_line.color, past_line.name), past_line]
