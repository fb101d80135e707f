"""The loss surface in perspective, with each run's trajectory on it."""

from typing import Any

import numpy as np

from regstudio.analysis.loss_plane import LossPlane
from regstudio.arrays import Floats
from regstudio.figures import steps
from regstudio.figures.camera import Camera
from regstudio.figures.coefficient_axes import select_visible_path
from regstudio.figures.coefficient_space import CoefficientSpace
from regstudio.figures.equal_scales import expand_to_aspect_ratio, scale_range
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.manual_fit import (
    MANUAL_LINE_COLOR,
    MANUAL_LINE_NAME,
    MANUAL_LINE_TOOLTIP,
    get_manual_fit,
)
from regstudio.figures.palette import get_run_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Choice,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    Polygons,
    Range,
    Segments,
    ViewRange,
    create_tooltip,
)
from regstudio.figures.surface import (
    build_full_trajectory_line,
    build_minimum_marker,
    build_trajectory_layers,
)
from regstudio.figures.surface_mesh import SurfaceMesh, build_surface_mesh
from regstudio.figures.surface_view import SurfaceView, build_surface_view, has_loss_plane
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.recording import Track
from regstudio.training.run import Run

_DEFAULT_ANGLES = {"azimuth": "-20", "elevation": "25"}
_ANGLE_VALUES = {
    "azimuth": {str(angle): str(angle) for angle in range(-180, 181)},
    "elevation": {str(angle): str(angle) for angle in range(91)},
}
_X_AXIS = Axis("", (-2.1, 2.1), is_visible=False)
_Y_AXIS = Axis("", (-1.65, 1.4), is_visible=False)
_HEADROOM_RATIO = 1.1
"""The height of the mesh, relative to the highest point of the paths."""
_FLOOR_RATIO = 1.1
"""Enlarges the axis limits, so that they do not clip the highest contour of a circular bowl."""
_CONTOUR_FRACTIONS = np.linspace(0, 1, 8)[1:-1] ** 2
_LIGHT_DIRECTION = np.array([-0.6, -0.48, 0.64])
_SHADE_OPACITIES = np.linspace(0.3, 0.08, 12)
"""Translucent faces of one color composite equally in any order, so they need no depth sort."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    if (view := build_surface_view(scene, settings)) is None:
        return Figure(
            gettext("Press Train to see the path down the loss surface here, step by step.")
        )
    estimator, plane, view_range = scene.estimator, view.plane, view.view_range
    if view.has_equal_scales:
        view_range = expand_to_aspect_ratio(view_range, 1)
    azimuth = _create_angle_choice(settings, "azimuth", gettext("Azimuth"))
    elevation = _create_angle_choice(settings, "elevation", gettext("Elevation"))
    axes = (
        Axis(view.space.labels[view.pair[0]], scale_range(view_range[0], _FLOOR_RATIO)),
        Axis(view.space.labels[view.pair[1]], scale_range(view_range[1], _FLOOR_RATIO)),
        Axis(estimator.loss.label, _compute_loss_limits(scene, view, view_range)),
    )
    camera = Camera(axes, int(azimuth.value), int(elevation.value))
    layers = list(_build_static_layers(estimator, plane, camera))
    paths = {
        run: _project_trajectory(run, view.compute_trajectory(scene, run), plane, camera)
        for run in view.runs
    }
    for run, (path, _) in paths.items():
        if scene.get_display_step(run) < run.last_step:
            layers.append(build_full_trajectory_line(run, path, get_run_color(run), run.title))
    for run in view.list_runs_in_drawing_order(scene):
        step, (path, floor_path) = scene.get_display_step(run), paths[run]
        coordinates = view.project_coefficients(run.compute_coefficients(step))
        point, floor_point = _project_coordinates(coordinates, plane, camera)
        if run is scene.run:
            layers += _build_floor_layers(run, floor_path, step, point, floor_point)
        label = run.title if len(view.runs) > 1 else ""
        layers += build_trajectory_layers(run, path, step, point, run is scene.run, label)
    if (minimum := view.space.surface.minimum) is not None:
        point, _ = _project_coordinates(minimum[list(view.pair)], plane, camera)
        layers.append(build_minimum_marker(point))
    if manual_fit := get_manual_fit(scene):
        coordinates = view.project_coefficients(np.array(manual_fit.line))
        point, _ = _project_coordinates(coordinates, plane, camera)
        layers.append(
            Points(
                point[:1],
                point[1:],
                12,
                color=MANUAL_LINE_COLOR,
                name=MANUAL_LINE_NAME,
                tooltip=MANUAL_LINE_TOOLTIP,
            )
        )
    plot = Plot(_X_AXIS, _Y_AXIS, tuple(layers), has_equal_scales=True, is_rotatable=True)
    caption, hint = view.format_captions(estimator.loss.title, gettext("drag to rotate"))
    return Figure(caption, (plot,), (*view.choices, azimuth, elevation), hint)


def _create_angle_choice(settings: PaneSettings, key: str, label: str) -> Choice:
    choice = settings.create_choice(key, label, _ANGLE_VALUES[key], _DEFAULT_ANGLES[key])
    return Choice(key, label, choice.value, choice.values, has_control=False)


def _compute_loss_limits(scene: Scene, view: SurfaceView, view_range: ViewRange) -> Range:
    """Return loss limits that contain the visible paths and a closed contour."""
    min_loss, rim_loss = _compute_default_limits(scene.estimator, view.plane, view_range)
    losses = [rim_loss]
    for run in view.runs:
        is_primary = steps.is_primary_run(scene, run)
        losses += _compute_path_extent(run, run.last_step, is_primary, view.space, view.plane)
    if manual_fit := get_manual_fit(scene):
        x, y = view.project_coefficients(np.array([manual_fit.line])).T
        # Grow by factors of 2, so that the mesh is rarely rebuilt while the line is dragged.
        excess = max(float(view.plane.compute_losses(x, y)[0]), rim_loss) - min_loss
        losses.append(min_loss + float(np.exp2(np.ceil(np.log2(max(excess, 1e-300))))))
    low, high = compute_extent(min_loss, np.array(losses))
    high = compute_limits(low, low + _HEADROOM_RATIO * (high - low), margin=0)[1]
    return low - 0.15 * (high - low), high


@memoize
def _compute_default_limits(
    estimator: Estimator[Any], plane: LossPlane, view_range: ViewRange
) -> Range:
    """Return the loss at the center, and a low quantile of the losses along the axis limits."""
    x, y = np.meshgrid(np.linspace(*view_range[0], 25), np.linspace(*view_range[1], 25))
    is_edge = np.pad(np.zeros((23, 23), bool), 1, constant_values=True)
    losses = plane.compute_losses(x[is_edge], y[is_edge])
    losses = losses[np.isfinite(losses)]
    center = plane.base_point[list(plane.coefficient_indices)]
    center_loss = compute_extent(plane.compute_losses(center[:1], center[1:]))[0]
    rim_loss = float(np.quantile(losses, 0.05)) if losses.size else center_loss
    return center_loss, center_loss + (rim_loss - center_loss) / _HEADROOM_RATIO


@memoize
def _compute_path_extent(
    run: Run, last_step: int, is_primary: bool, space: CoefficientSpace, plane: LossPlane
) -> Range:
    path = space.to_coordinates(select_visible_path(run, is_primary))
    path = path if len(path) else plane.base_point[None]
    return compute_extent(plane.compute_losses(*path[:, list(plane.coefficient_indices)].T))


@memoize
def _build_mesh(
    estimator: Estimator[Any], plane: LossPlane, axes: tuple[Axis, Axis, Axis]
) -> SurfaceMesh:
    view_range, max_loss = (axes[0].limits, axes[1].limits), axes[2].limits[1]
    min_loss = _compute_default_limits(estimator, plane, view_range)[0]
    contour_losses = min_loss + (max_loss - min_loss) * _CONTOUR_FRACTIONS
    return build_surface_mesh(plane, view_range, max_loss, contour_losses)


@memoize
def _build_static_layers(
    estimator: Estimator[Any], plane: LossPlane, camera: Camera
) -> tuple[Layer, ...]:
    mesh = _build_mesh(estimator, plane, camera.axes)
    faces = camera.project_points(mesh.quadrilaterals)
    world = camera.to_world(mesh.quadrilaterals)
    with np.errstate(all="ignore"):
        normals = np.cross(world[:, 2] - world[:, 0], world[:, 3] - world[:, 1])
        brightness = normals @ _LIGHT_DIRECTION * np.sign(normals[:, 2])
        brightness = np.nan_to_num(brightness / np.linalg.norm(normals, axis=1))
    shades = np.interp(brightness, (-0.6, 1), (0, len(_SHADE_OPACITIES) - 1)).round()
    is_finite = np.isfinite(faces).all(axis=(1, 2))
    layers = camera.build_axis_layers()
    for shade, opacity in enumerate(_SHADE_OPACITIES.tolist()):
        x, y = np.moveaxis(faces[is_finite & (shades == shade)], -1, 0)
        if len(x):
            layers.append(Polygons(x, y, color="terrain", opacity=opacity, name="mesh"))
    for name, points in (("contours", mesh.contours), ("rim", mesh.vertices[-1])):
        x, y = camera.project_points(points).T
        x, y = (np.column_stack([values[:-1], values[1:]]) for values in (x, y))
        is_segment = np.isfinite(x + y).all(axis=1)
        layers.append(
            Segments(x[is_segment], y[is_segment], color="terrain", opacity=0.6, name=name)
        )
    return tuple(layers)


def _project_coordinates(coordinates: Floats, plane: LossPlane, camera: Camera) -> Floats:
    """Project plane `coordinates` (..., 2) on the surface and on the floor, giving (2, ..., 2)."""
    x, y = np.atleast_2d(coordinates).T
    points = np.tile(np.column_stack([x, y, plane.compute_losses(x, y)]), (2, 1, 1))
    (left, right), (near, far), (floor, _) = (axis.limits for axis in camera.axes)
    points[1, :, 2] = np.where((x >= left) & (x <= right) & (y >= near) & (y <= far), floor, np.nan)
    return camera.project_points(points).reshape(2, *coordinates.shape)


@memoize
def _project_trajectory(
    run: Run, path: Track, plane: LossPlane, camera: Camera
) -> tuple[Track, Track]:
    surface_points, floor_points = _project_coordinates(path.values, plane, camera)
    return Track(path.steps, surface_points), Track(path.steps, floor_points)


def _build_floor_layers(
    run: Run, floor_path: Track, step: int, point: Floats, floor_point: Floats
) -> list[Layer]:
    """Return the path's projection on the floor, and a vertical line from it to `point`."""
    (x, y), point_count = floor_path.values.T, floor_path.find_index(step) + 1
    style: dict[str, Any] = {"color": "faint", "tooltip": create_tooltip(run.title)}
    end = float(floor_point[0]), float(floor_point[1])
    height_x, height_y = np.column_stack([floor_point, point])
    return [
        steps.build_past_line(x, y, point_count, end, width=1, name="floor path", **style),
        Line(height_x, height_y, 1, is_dashed=True, name="height", **style),
    ]


PANE = Pane(
    "surface-3d",
    gettext("Loss surface in 3D"),
    build_figure,
    has_loss_plane,
    debounces_previews=True,
)
