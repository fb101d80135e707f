"""The choices, axis limits and trajectories that the 2-D and 3-D loss surface panes share."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from regstudio.analysis.loss_plane import LossPlane
from regstudio.arrays import Floats
from regstudio.figures import steps
from regstudio.figures.coefficient_axes import (
    choose_coefficient_pair,
    compute_coefficient_limits,
    find_reference_point,
    get_comparable_runs,
)
from regstudio.figures.coefficient_space import CoefficientSpace, build_coefficient_space
from regstudio.figures.manual_fit import get_manual_fit
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Choice, ViewRange
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import HasTerms, get_coefficient_symbols, get_loss_surface
from regstudio.training.recording import Track
from regstudio.training.run import Run

_MAX_LOSS_RATIO = 2
"""Steps of a non-primary run count as diverged above this multiple of the initial loss."""
_MAX_SCALE_RATIO = 12
"""Axes are equal by default if the scales of their coefficients differ by at most this factor."""
_RADIUS_GROWTH = 1.25


@dataclass(frozen=True, eq=False)
class SurfaceView:
    space: CoefficientSpace
    plane: LossPlane
    """In the coordinates of `space`."""
    runs: list[Run]
    """The runs whose paths are drawn. The run under the cursor is last."""
    view_range: ViewRange
    """The axis limits without zoom."""
    has_equal_scales: bool
    choices: tuple[Choice, ...]

    @property
    def pair(self) -> tuple[int, int]:
        return self.plane.coefficient_indices

    def project_coefficients(self, coefficients: Floats) -> Floats:
        """Convert `coefficients` of shape (..., terms) to axis coordinates of shape (..., 2)."""
        return self.space.to_coordinates(coefficients)[..., list(self.pair)]

    def list_runs_in_drawing_order(self, scene: Scene) -> list[Run]:
        return sorted(self.runs, key=attrgetter("number")) if scene.race_runs else self.runs

    def compute_trajectory(self, scene: Scene, run: Run) -> Track:
        is_primary = steps.is_primary_run(scene, run)
        return _compute_trajectory(run, run.last_step, self.space, self.pair, is_primary)

    def format_captions(self, loss_title: str, instruction: str) -> tuple[str, str]:
        """Return `Figure.caption` and `Figure.hint`. Only the hint contains `instruction`."""
        notes = []
        if len(self.space.labels) == 2:
            titles = [loss_title]
        elif self.plane.is_profiled and not self.space.surface.is_quadratic:
            titles, notes = [loss_title], [gettext("other coefficients near their best")]
        elif self.plane.is_profiled:
            titles, notes = [], [gettext("other coefficients at their best")]
        else:
            titles, notes = [], [gettext("other coefficients held still")]
        if self.space.surface.is_sample:
            notes.append(gettext("contours from a sample"))
        if not self.has_equal_scales:
            notes.append(gettext("unequal axes"))
        hint = " · ".join([instruction, *notes]) if instruction else ""
        return " · ".join([*titles, *notes]), hint


def has_loss_plane(scene: Scene) -> bool:
    return (
        get_loss_surface(scene.estimator) is not None
        and len(get_coefficient_symbols(scene.estimator)) > 1
    )


def build_surface_view(scene: Scene, settings: PaneSettings) -> SurfaceView | None:
    """Return the view for `settings`, or None if there is neither a known minimum nor a run."""
    estimator, manual_fit = scene.estimator, get_manual_fit(scene)
    if (reference := find_reference_point(scene)) is None:
        return None
    pair, choices = choose_coefficient_pair(scene, settings)
    is_standardized = False
    if isinstance(estimator, HasTerms):
        # With two coefficients the plane is the whole surface, so it can match the optimizer's.
        has_steps = bool(estimator.plan) or (estimator.step_limit > 0 and bool(scene.run))
        is_default = len(reference) == 2 and estimator.is_standardized and has_steps
        toggle = settings.create_toggle(
            "standardized", gettext("Standardized values"), is_default and not manual_fit
        )
        choices, is_standardized = (*choices, toggle), bool(toggle.value)
    space = build_coefficient_space(estimator, is_standardized)
    equal_toggle = settings.create_toggle(
        "equal_axes", gettext("Equal axes"), is_standardized or _has_similar_scales(estimator, pair)
    )
    has_equal_scales = bool(equal_toggle.value)
    runs = [] if manual_fit else get_comparable_runs(scene)
    runs += [scene.run] if scene.run else []
    plane = _build_plane(estimator, space, pair, tuple(reference))
    if manual_fit and (has_equal_scales or is_standardized):
        lines = np.array([manual_fit.line, *manual_fit.pinned_lines])
        view_range = _compute_manual_range(space, plane, lines, has_equal_scales)
    else:
        x_range, y_range = compute_coefficient_limits(scene, runs, plane.base_point, pair, space)
        view_range = x_range, y_range
    return SurfaceView(space, plane, runs, view_range, has_equal_scales, (*choices, equal_toggle))


@memoize
def _has_similar_scales(estimator: Estimator[Any], pair: tuple[int, int]) -> bool:
    """Return whether equal axes suit `pair`. It ignores runs, so it is constant during training."""
    scales = build_coefficient_space(estimator, False).scales
    if scales is None and isinstance(estimator, HasTerms):
        basis = build_coefficient_space(estimator, True).basis
        assert basis is not None
        scales = np.linalg.norm(basis.unscaling_matrix, axis=1)
    if scales is None:
        return False
    smaller, larger = sorted(scales[list(pair)])
    return bool(0 < larger <= _MAX_SCALE_RATIO * smaller)


@memoize
def _build_plane(
    estimator: Estimator[Any],
    space: CoefficientSpace,
    pair: tuple[int, int],
    reference: tuple[float, ...],
) -> LossPlane:
    return LossPlane(space.surface, pair, space.to_coordinates(np.array(reference)))


def _compute_manual_range(
    space: CoefficientSpace, plane: LossPlane, lines: Floats, has_equal_scales: bool
) -> ViewRange:
    """Return limits that contain `lines`. They grow in discrete steps, so dragging is stable."""
    assert space.scales is not None
    indices = list(plane.coefficient_indices)
    center, scales = plane.base_point[indices], space.scales[indices]
    radii = np.where(scales > 0, 2 * scales, 1)
    if has_equal_scales:
        radii = np.full(2, np.sqrt(radii).prod())
    offsets = np.abs(space.to_coordinates(lines)[:, indices] - center).max(axis=0)
    exponents = np.ceil(np.log(np.maximum(offsets / radii, 1)) / np.log(_RADIUS_GROWTH))
    radii = np.maximum(radii * _RADIUS_GROWTH**exponents, 1e-9 * np.abs(center))
    (left, bottom), (right, top) = (center - radii).tolist(), (center + radii).tolist()
    return (left, right), (bottom, top)


@memoize
def _compute_trajectory(
    run: Run, last_step: int, space: CoefficientSpace, pair: tuple[int, int], is_primary: bool
) -> Track:
    """Return the downsampled path of the coordinates in `pair`.

    Unless `is_primary`, diverged steps are NaN, so that the line does not obscure other runs.
    """
    path, loss = steps.downsample_coefficients(run, is_log=True), run.recording.loss.values
    values = space.to_coordinates(path.values)[:, list(pair)]
    if not is_primary:
        is_diverged = loss[path.steps] > _MAX_LOSS_RATIO * loss[0]
        values[1:-1][is_diverged[:-2] & is_diverged[1:-1] & is_diverged[2:]] = np.nan
    return Track(path.steps, values)
