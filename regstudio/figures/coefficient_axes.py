"""Coefficient selection and axis limits for the loss surface and loss slice panes."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures import steps
from regstudio.figures.coefficient_space import CoefficientSpace, build_coefficient_space
from regstudio.figures.limits import compute_limits
from regstudio.figures.manual_fit import get_manual_fit
from regstudio.figures.row_points import create_feature_choice
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Choice, Range
from regstudio.i18n import gettext
from regstudio.training.protocols import (
    get_coefficient_names,
    get_coefficient_symbols,
    get_loss_surface,
    is_unstable,
)
from regstudio.training.run import Run

_MAX_LOSS_RATIO, _MAX_OVERLAY_LOSS_RATIO = 30, 1.5
"""Steps whose loss exceeds this multiple of the initial loss are excluded from the axis limits."""
_MAX_EXCESS_RATIO = 6
"""The ratio of the largest to the median excess loss is 4 for a parabola."""


def choose_coefficient_pair(
    scene: Scene, settings: PaneSettings
) -> tuple[tuple[int, int], tuple[Choice, ...]]:
    """Return the x and y coefficient indices, and their choices if there are more than two."""
    estimator = scene.estimator
    names = get_coefficient_names(estimator)
    order = sorted(range(len(names)), key=lambda index: names[index] == "intercept")
    if len(names) <= 2:
        return (order[0], order[-1]), ()
    labels = {names[index]: get_coefficient_symbols(estimator)[index] for index in order}
    _, feature_index = create_feature_choice(scene.design, PaneSettings())
    default_name = scene.design.variables[feature_index].label
    x_choice = settings.create_choice(
        "across", gettext("Across"), labels, default_name if default_name in labels else ""
    )
    y_choice = settings.create_choice(
        "up", gettext("Up"), {key: labels[key] for key in labels if key != x_choice.value}
    )
    return (names.index(x_choice.value), names.index(y_choice.value)), (x_choice, y_choice)


def get_comparable_runs(scene: Scene) -> list[Run]:
    """Return the overlay runs that have the same coefficients and at least one update."""
    names = get_coefficient_names(scene.estimator)
    return [
        run
        for run in scene.get_overlay_runs()
        if run.last_step > 0 and get_coefficient_names(run.estimator) == names
    ]


def find_reference_point(scene: Scene) -> Floats | None:
    """Return the coefficients of the minimum or, if unknown, of the run's lowest loss.

    For a live run, only steps up to the last power of 2 count, so that the point rarely changes.
    """
    surface, run = get_loss_surface(scene.estimator), scene.run
    if surface is not None and surface.minimum is not None:
        return surface.minimum
    if run is None:
        return None
    last_step = run.last_step if run.has_ended else (1 << run.last_step.bit_length()) >> 1
    losses = steps.downsample_losses(run, False).truncate_after(last_step)
    return run.compute_coefficients(int(losses.steps[losses.values.argmin()]))


def compute_coefficient_limits(
    scene: Scene,
    runs: list[Run],
    center: Floats,
    indices: tuple[int, ...],
    space: CoefficientSpace | None = None,
) -> list[Range]:
    """Return ranges around `center` that contain the paths of `runs` and show the curvature.

    `center` and the ranges are in the coordinates of `space`, by default the original ones.
    """
    space = space or build_coefficient_space(scene.estimator, False)
    if manual_fit := get_manual_fit(scene):
        return [
            compute_limits(manual_fit.compute_limits(scene.design)[index], margin=0.03)
            for index in indices
        ]
    radii = np.zeros(len(center))
    for run in runs:
        path = space.to_coordinates(select_visible_path(run, steps.is_primary_run(scene, run)))
        radii = np.fmax(radii, np.abs(path - center).max(axis=0, initial=0))
    # A run that started at the minimum has moved only by rounding error.
    radii[radii < 1e-7 * np.abs(center)] = 0
    min_radii = np.where(radii > 0, 0, np.abs(center) / 2 + (center == 0))
    if (scales := space.scales) is not None:
        min_radii = np.where(scales > 0, scales * (0.25 if radii.any() else 1), min_radii)
    radii = np.maximum(radii, min_radii)
    return [compute_limits(center[i] - radii[i], center[i] + radii[i], margin=0.1) for i in indices]


def compute_loss_cap(losses: Floats, min_loss: float) -> float:
    """Return a limit that the finite `losses` exceed only where they grow exponentially."""
    return min_loss + _MAX_EXCESS_RATIO * (float(np.median(losses)) - min_loss)


def select_visible_path(run: Run, is_primary: bool) -> Floats:
    """Return the coefficients along the path of `run` that the axis limits must contain.

    An unstable overlay run contributes only step 0, which keeps the limits constant.
    """
    if not is_primary and is_unstable(run.estimator) and not run.segments:
        return run.compute_coefficients(0)[None]
    path, loss = steps.downsample_coefficients(run, is_log=True), run.recording.loss.values
    max_ratio = _MAX_LOSS_RATIO if is_primary else _MAX_OVERLAY_LOSS_RATIO
    visible_path: Floats = path.values[loss[path.steps] <= max_ratio * loss[0]]
    return visible_path
