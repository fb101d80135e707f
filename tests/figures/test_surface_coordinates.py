"""The standardized, equal-axes and 3-D views of the loss surface, against NumPy references."""

import numpy as np
import pytest
from contourpy import contour_generator
from scipy.spatial.transform import Rotation

from regstudio.analysis.loss_plane import LossPlane
from regstudio.analysis.manual_fit import LineCoefficients, ManualFit
from regstudio.figures.contour_labels import lay_out_contour_labels
from regstudio.figures.equal_scales import equalize_axes
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Contours, Line, Points, Segments, Text
from regstudio.figures.surface import choose_contour_levels, compute_coefficients_at
from regstudio.figures.surface_mesh import build_surface_mesh
from tests.factories import create_descent_training, make_design, make_linear_data
from tests.figures.coordinates import (
    assert_close,
    assert_coordinates,
    draw_figure,
    draw_plot,
    find_layers,
    get_labels,
    get_layer,
    mark_covered,
)
from tests.figures.test_descent_coordinates import (
    CURSOR_STEP,
    assert_replay,
    compute_descent,
    compute_mse,
    make_cursor_scene,
    make_descent_case,
)


def project_to_pixels(plot, x, y, width=600, height=300):
    """Return `x` and `y` as complex pixel coordinates in a frame of `width` by `height`."""
    x_axis, y_axis = equalize_axes(plot.x, plot.y, width, height)
    (left, right), (bottom, top) = x_axis.limits, y_axis.limits
    return (x - left) / (right - left) * width + 1j * (y - bottom) / (top - bottom) * height


def trace_contour(plot, level):
    contours = get_layer(plot, Contours)
    (line,) = contour_generator(contours.x, contours.y, contours.z).lines(level)
    return project_to_pixels(plot, *line.T)


def compute_crossing_angle(plot, x, y):
    """Return the on-screen angle in degrees between the segment `x`, `y` and its first contour."""
    contours, (start, end) = get_layer(plot, Contours), project_to_pixels(plot, x, y)
    loss = float(plot.tooltip_at(x[0], y[0]).split()[1])
    min_loss = float(contours.level_labels[0]) - contours.levels[0] ** 2
    line = trace_contour(plot, np.sqrt(loss - min_loss))
    index = np.abs(line[1:-1] - start).argmin() + 1
    return abs(np.angle((end - start) / (line[index + 1] - line[index - 1]), deg=True))


@mark_covered("surface", "standardized")
def test_standardized_descent_is_shown_on_circular_contours():
    case = make_descent_case("mixed")
    plot = draw_plot("surface", make_cursor_scene(case.run))
    assert get_labels(plot) == ("standardized w", "standardized b")
    b, w = compute_descent(case)[0].T
    assert_replay(plot, "run 1", w, b)
    correlation = np.corrcoef(case.training["size"], case.training.y)[0, 1]
    assert_coordinates(get_layer(plot, Points, "minimum"), [correlation], [0])
    center = project_to_pixels(plot, correlation, 0)
    for level in get_layer(plot, Contours).levels[2:]:
        radii = np.abs(trace_contour(plot, level) - center)
        assert radii.max() / radii.min() == pytest.approx(1, abs=0.01)


@mark_covered("surface", "equal_axes")
def test_contour_elongation_is_the_root_of_the_condition_number():
    case = make_descent_case("mixed", standardize=False, learning_rate=0.01)
    plot = draw_plot("surface", make_cursor_scene(case.run))
    assert plot.has_equal_scales and get_labels(plot) == ("w", "b")
    center = project_to_pixels(plot, *case.fit_reference().params[::-1])
    radii = np.abs(trace_contour(plot, get_layer(plot, Contours).levels[3]) - center)
    expected = np.linalg.cond(case.encode_rows(case.training))
    assert radii.max() / radii.min() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("standardize", [False, True])
def test_gradient_crosses_contours_at_right_angles(standardize):
    case = make_descent_case("mixed", standardize=standardize, learning_rate=0.01)
    plot = draw_plot("surface", make_cursor_scene(case.run))
    markers = get_layer(plot, Points, "steps")
    assert compute_crossing_angle(plot, markers.x[:2], markers.y[:2]) == pytest.approx(90, abs=2)

    scene = Scene(case.run.estimator, manual_fit=ManualFit(LineCoefficients(b=12.0, w=3.0)))
    plot = draw_plot("surface", scene, standardized="on" if standardize else "")
    arrow = get_layer(plot, Segments)
    assert compute_crossing_angle(plot, arrow.x[0], arrow.y[0]) == pytest.approx(90, abs=2)


def test_axes_are_unequal_by_default_if_scales_differ_by_orders_of_magnitude():
    X, y = make_linear_data(0, feature_count=1)
    run = create_descent_training(make_design(X * 1e4, y), standardize=False).run
    figure = draw_figure("surface", Scene(run.estimator))
    assert not figure.plots[0].has_equal_scales
    assert figure.caption == "mean squared error · unequal axes"
    assert draw_plot("surface", Scene(run.estimator), standardized="on").has_equal_scales


def test_standardized_point_converts_to_original_coefficients():
    case = make_descent_case("mixed")
    x, y = case.training["size"].to_numpy(), case.training.y.to_numpy()
    w = 0.5 * y.std() / x.std()
    coefficients = compute_coefficients_at(case.scene, PaneSettings(), ((0, 2), (-1, 1)), 0.5, 0.25)
    assert_close(coefficients, [y.mean() + 0.25 * y.std() - w * x.mean(), w])


@pytest.mark.parametrize("equal_axes", ["", "on"])
def test_contour_labels_state_the_loss_at_their_positions(equal_axes):
    case = make_descent_case("mixed")
    plot = draw_plot("surface", case.scene, standardized="", equal_axes=equal_axes)
    axes = equalize_axes(plot.x, plot.y, 600, 400) if equal_axes else (plot.x, plot.y)
    contours, (left, right), (bottom, top) = get_layer(plot, Contours), *(a.limits for a in axes)
    x_scale, y_scale = 600 / (right - left), 400 / (top - bottom)
    x, y = (contours.x - left) * x_scale, (contours.y - bottom) * y_scale
    labels = lay_out_contour_labels(contours, x, y, (600, 400), lambda text: 7 * len(text), 12)
    assert len(labels) >= 5
    for label in labels:
        point = np.array([bottom + label.y / y_scale, left + label.x / x_scale])
        assert compute_mse(case, point) == pytest.approx(
            float(label.text.replace(",", "")), rel=0.01
        )
    centers = np.array([complex(label.x, label.y) for label in labels])
    assert np.sort(np.abs(centers - centers[:, None]))[:, 1].min() > 12


@pytest.mark.parametrize("loss_range", [(11.8, 1700), (0, 3e-9), (1e6, 1e6 + 0.5), (2, 1e40)])
def test_contour_levels_are_increasing_and_equal_to_their_labels(loss_range):
    losses, labels = choose_contour_levels(*loss_range)
    assert (np.diff([loss_range[0], *losses]) > 0).all()
    values = [float(label.replace("−", "-").replace(",", "")) for label in labels]
    assert values == pytest.approx(losses, rel=1e-12, abs=0)


def test_large_contour_labels_use_exponents():
    assert choose_contour_levels(0, 8e9)[1][-2:] == ("6.5e9", "8e9")


def recover_axis_scale(plot, axis_index, project_world):
    """Return the slope and intercept from data to world units that the tick labels imply."""
    edges = get_layer(plot, Segments, "axes")
    corners = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-0.6, 0.6)])
    ends = np.array([edges.x[axis_index], edges.y[axis_index]])
    distances = np.linalg.norm(project_world(corners)[:, None] - ends[..., None], axis=0)
    assert distances.min(axis=1).max() < 1e-9
    edge = np.linspace(*corners[distances.argmin(axis=1)], 20_001)
    x, y = project_world(edge)
    ticks = find_layers(plot, Text, f"{'xyz'[axis_index]} tick")
    positions = [edge[np.hypot(x - tick.x, y - tick.y).argmin(), axis_index] for tick in ticks]
    return np.polyfit([float(tick.text.replace("−", "-")) for tick in ticks], positions, 1)


@mark_covered("surface-3d", "azimuth", "elevation", "standardized", "equal_axes", "across", "up")
@pytest.mark.parametrize(("azimuth", "elevation"), [(-20, 25), (130, 40)])
@pytest.mark.parametrize(("standardized", "equal_axes"), [("", ""), ("on", "on")])
def test_3d_path_agrees_with_the_labelled_axes(azimuth, elevation, standardized, equal_axes):
    case = make_descent_case("mixed")
    plot = draw_plot(
        "surface-3d",
        make_cursor_scene(case.run),
        azimuth=str(azimuth),
        elevation=str(elevation),
        standardized=standardized,
        equal_axes=equal_axes,
    )
    rotation = Rotation.from_euler("zx", [-azimuth, elevation], degrees=True)

    def project_world(points):
        """The camera is a pinhole at a distance of 7 from the center of the box."""
        x, depth, y = rotation.apply(points).T
        return np.array([x, y]) * 7 / (7 + depth)

    slopes, intercepts = np.transpose(
        [recover_axis_scale(plot, i, project_world) for i in range(3)]
    )
    parameters, coefficients = compute_descent(case)
    coordinates = (parameters if standardized else coefficients)[:, ::-1]
    path = np.column_stack([coordinates, compute_mse(case, coefficients)])
    x, y = project_world(path * slopes + intercepts)
    future, past = sorted(find_layers(plot, Line, "run 1"), key=lambda line: line.opacity)
    assert_coordinates(future, x, y, 2e-3)
    assert_close([past.x[-1], past.y[-1]], [x[CURSOR_STEP], y[CURSOR_STEP]], 2e-3)
    prefix = "standardized " if standardized else ""
    titles = [get_layer(plot, Text, f"{name} title").text for name in "xyz"]
    assert titles == [f"{prefix}w", f"{prefix}b", "MSE"]


def test_3d_axes_follow_the_chosen_pair():
    case = make_descent_case("weighted", ("size", "day"))
    plot = draw_plot("surface-3d", case.scene, across="day", up="size")
    assert [get_layer(plot, Text, f"{name} title").text for name in "xy"] == ["day", "size"]


def test_mesh_vertices_lie_on_the_surface_within_the_limits():
    case = make_descent_case("mixed")
    surface, view_range = case.run.estimator.loss_surface, ((-2, 5), (0, 20))
    plane = LossPlane(surface, (1, 0), surface.minimum)
    mesh = build_surface_mesh(plane, view_range, 80, np.array([30.0]))
    w, b, losses = mesh.vertices.reshape(-1, 3).T
    assert_close(losses, compute_mse(case, np.column_stack([b, w])))
    assert losses.max() == pytest.approx(80, rel=0.01)
    assert -2 <= w.min() < w.max() <= 5 and 0 <= b.min() < b.max() <= 20
    w, b, _ = mesh.contours[np.isfinite(mesh.contours).all(axis=1)].T
    assert compute_mse(case, np.column_stack([b, w])) == pytest.approx(30, rel=0.01)
