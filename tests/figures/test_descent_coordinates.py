"""The panes that follow gradient descent, against a NumPy reference implementation."""

from dataclasses import replace

import numpy as np
import pytest

from regstudio.analysis.loss_plane import LossPlane
from regstudio.analysis.manual_fit import LineCoefficients, ManualFit
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Contours, Line, Points, Rule, Segments, Span, Text
from tests.factories import create_descent_training, make_design, make_linear_data
from tests.figures.cases import make_case
from tests.figures.coordinates import (
    assert_close,
    assert_coordinates,
    assert_visible,
    draw_figure,
    draw_plot,
    find_layers,
    get_labels,
    get_layer,
    mark_covered,
)

STEP_COUNT, CURSOR_STEP = 20, 6
STEPS = np.arange(STEP_COUNT + 1)
CASE_NAMES = ["mixed", "weighted", "log"]


def make_descent_case(case_name, features=("size",), **options):
    defaults = {"optimizer": "plain", "learning_rate": 0.1, "steps": STEP_COUNT}
    return make_case(case_name, features=features, solver="descent", **defaults | options)


def make_cursor_scene(run, *other_runs):
    return Scene(run.estimator, run, CURSOR_STEP, (run, *other_runs))


def compute_mse(case, coefficients, partition="training"):
    """Return the weighted MSE for each row of `coefficients`."""
    rows = case.get_rows(partition)
    residuals = case.get_target(rows) - coefficients @ case.encode_rows(rows).T
    return np.average(residuals**2, weights=case.get_weights(rows), axis=-1)


def compute_descent(case):
    """Return the (steps, terms) parameters in standardized units, and in original units."""
    rows = case.training
    X, y, weights = case.encode_rows(rows), case.get_target(rows), case.get_weights(rows)
    mean, scale = np.r_[0, X[:, 1:].mean(axis=0)], np.r_[1, X[:, 1:].std(axis=0)]
    Z, z = (X - mean) / scale, (y - y.mean()) / y.std()
    path = np.zeros((STEP_COUNT + 1, X.shape[1]))
    for step in range(STEP_COUNT):
        gradient = 2 * (weights * (Z @ path[step] - z)) @ Z / weights.sum()
        path[step + 1] = path[step] - case.settings["learning_rate"] * gradient
    coefficients = path * y.std() / scale
    coefficients[:, 0] += y.mean() - coefficients @ mean
    return path, coefficients


def assert_replay(plot, layer_name, x, y):
    """Assert that the opaque curve ends at the cursor, and the translucent one at the last step."""
    future, past = sorted(find_layers(plot, Line, layer_name), key=lambda line: line.opacity)
    indices = np.r_[: CURSOR_STEP + 1, CURSOR_STEP]
    assert_coordinates(past, x[indices], y[indices])
    start = 0 if len(future.x) == len(x) else CURSOR_STEP
    assert_coordinates(future, x[start:], y[start:])


@mark_covered("loss", "log_x", "log_y")
@pytest.mark.parametrize(("log_x", "log_y"), [("", "on"), ("on", "")])
@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_loss_curves_and_minimum(case_name, log_x, log_y):
    case = make_descent_case(case_name)
    plot, (_, path) = draw_plot("loss", case.scene, log_x=log_x, log_y=log_y), compute_descent(case)
    assert (plot.x.is_log, plot.y.is_log) == (bool(log_x), bool(log_y))
    assert get_labels(plot) == ("step", "mean squared error" + " of log(y)" * case.is_log)
    replay = draw_plot("loss", make_cursor_scene(case.run))
    for partition in ("training", "validation"):
        expected = compute_mse(case, path, partition)
        assert_coordinates(get_layer(plot, Line, partition), STEPS, expected)
        assert plot.y.limits[0] < expected.min() < expected.max() < plot.y.limits[1]
        assert_replay(replay, partition, STEPS, expected)
    minimum = compute_mse(case, case.fit_reference().params)
    assert_close(get_layer(plot, Rule, "lowest possible").value, minimum)
    assert [rule.value for rule in find_layers(replay, Rule) if rule.is_vertical] == [CURSOR_STEP]


def test_loss_of_a_mini_batch_run_has_batch_losses_and_row_weighted_epoch_means():
    generator = np.random.default_rng(0)
    design = make_design(
        generator.normal(size=(20, 1)), generator.normal(size=20), validation=0.5, test=0.0
    )
    run = create_descent_training(design, batch_size=4, loss="mae", steps=15).run_to_completion()
    plot, losses = draw_plot("loss", Scene.from_final_step(run)), run.recording.loss.values
    epoch_means = np.average(losses[:15].reshape(5, 3), weights=[4, 4, 2], axis=1)
    assert_coordinates(get_layer(plot, Line, "batch"), np.arange(16) / 3, losses)
    assert_coordinates(get_layer(plot, Line, "training"), np.arange(6), [losses[0], *epoch_means])


def test_loss_marks_the_best_step_and_the_early_stop():
    generator = np.random.default_rng(3)
    X = generator.normal(size=(30, 12))
    y = X[:, 0] + generator.normal(size=30)
    design = make_design(X, y, validation=0.5, test=0.0, split="order")
    options = {"optimizer": "plain", "learning_rate": 0.05, "standardize": False}
    run = create_descent_training(
        design, early_stopping=True, patience=4, **options
    ).run_to_completion()
    X, w, losses = np.c_[np.ones(30), X], np.zeros(13), []
    while not losses or len(losses) - np.argmin(losses) <= 4:
        losses.append(np.mean((X[15:] @ w - y[15:]) ** 2))
        w -= 0.05 * 2 * (X[:15] @ w - y[:15]) @ X[:15] / 15
    plot, best_step = draw_plot("loss", Scene.from_final_step(run)), np.argmin(losses)
    assert best_step > 0
    assert_coordinates(get_layer(plot, Line, "validation"), np.arange(len(losses)), losses)
    assert_coordinates(get_layer(plot, Points, "best step"), [best_step], [min(losses)])
    assert [
        rule.value for rule in find_layers(plot, Rule) if rule.is_dashed and rule.is_vertical
    ] == [best_step + 4]
    best_text, stop_text = find_layers(plot, Text)
    assert (best_text.text, stop_text.text) == ("best", "stop")
    assert_coordinates(best_text, best_step, min(losses))
    assert_coordinates(stop_text, best_step + 4, losses[-1])
    assert {(span.start, span.end) for span in find_layers(plot, Span)} == {
        (best_step, best_step + 4)
    }


@mark_covered("parameters", "standardized", "log_x")
@pytest.mark.parametrize("standardized", ["", "on"])
@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_parameter_curves(case_name, standardized):
    case = make_descent_case(case_name)
    scene, path = make_cursor_scene(case.run), compute_descent(case)[0 if standardized else 1]
    plot = draw_plot("parameters", scene, standardized=standardized, log_x=standardized)
    assert get_labels(plot) == ("step", "standardized value" if standardized else "value")
    assert plot.x.is_log == bool(standardized)
    assert_replay(plot, "b", STEPS, path[:, 0])
    assert_replay(plot, "w", STEPS, path[:, 1])
    minimum = [rule.value for rule in find_layers(plot, Rule) if not rule.is_vertical]
    assert_close(minimum, [] if standardized else case.fit_reference().params[::-1])


def test_parameters_of_an_exact_fit_are_points():
    case = make_case("simple")
    plot = draw_plot("parameters", case.scene)
    for symbol, value in zip("bw", case.fit_reference().params, strict=True):
        assert_coordinates(get_layer(plot, Points, symbol), [0], [value])


def assert_surface(case, plot, pair):
    """Assert that z is the root of the excess MSE, with coefficients outside `pair` refitted."""
    model, contours = case.fit_reference().model, get_layer(plot, Contours)
    X, X_other = model.wexog, np.delete(model.wexog, pair, axis=1)
    residuals = model.wendog[:, None] - X[:, pair] @ [contours.x.ravel(), contours.y.ravel()]
    residuals -= X_other @ (np.linalg.pinv(X_other) @ residuals)
    losses = (residuals**2).sum(axis=0) / model.weights.sum()
    expected = np.minimum(np.sqrt(losses - losses.min()), 2 * contours.levels[-1])
    assert_close(contours.z.ravel(), expected, 1e-6)
    assert (contours.x.min(), contours.x.max()) == plot.x.limits
    index = np.argsort(losses)[len(losses) // 10]
    assert (
        plot.tooltip_at(contours.x.flat[index], contours.y.flat[index])
        == f"MSE {losses[index]:.5g}"
    )
    minimum = get_layer(plot, Points, "minimum")
    assert_coordinates(minimum, *case.fit_reference().params[pair, None])
    assert_visible(plot, minimum)


@mark_covered("surface")
@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_surface_heights_and_path(case_name):
    case = make_descent_case(case_name)
    plot = draw_plot("surface", make_cursor_scene(case.run), standardized="", equal_axes="")
    b, w = compute_descent(case)[1].T
    assert get_labels(plot) == ("w", "b")
    assert_surface(case, plot, [1, 0])
    assert_replay(plot, "run 1", w, b)
    assert_coordinates(get_layer(plot, Points, "run 1"), w[[CURSOR_STEP]], b[[CURSOR_STEP]])
    step_markers = get_layer(plot, Points, "steps")
    assert_coordinates(step_markers, w[: CURSOR_STEP + 1], b[: CURSOR_STEP + 1])
    assert step_markers.tooltip(2) == "run 1, step 2"


@mark_covered("surface", "across", "up")
def test_surface_of_a_chosen_pair_profiles_the_other_coefficients():
    case = make_descent_case("weighted", ("size", "day"))
    plot = draw_plot("surface", make_cursor_scene(case.run), across="day", up="size")
    path = compute_descent(case)[1]
    assert get_labels(plot) == ("day", "size")
    assert_surface(case, plot, [2, 1])
    assert_replay(plot, "run 1", path[:, 2], path[:, 1])


def test_surface_arrow_of_a_manual_line_is_the_negative_gradient():
    case, line = make_descent_case("mixed", standardize=False), LineCoefficients(b=12.0, w=3.0)
    plot = draw_plot("surface", Scene(case.run.estimator, manual_fit=ManualFit(line)))
    X = case.encode_rows(case.training)
    descent_b, descent_w = (case.training.y - X @ line) @ X
    arrow = get_layer(plot, Segments, "−gradient")
    (start_w, end_w), (start_b, end_b) = arrow.x[0], arrow.y[0]
    assert_coordinates(get_layer(plot, Points, "your line"), [3], [12])
    assert (start_w, start_b) == (3, 12)
    assert_close(np.arctan2(end_b - start_b, end_w - start_w), np.arctan2(descent_b, descent_w))


def test_surface_and_slices_mark_manual_lines():
    case = make_descent_case("mixed")
    manual_fit = ManualFit(LineCoefficients(b=12.0, w=3.0), (LineCoefficients(b=5.0, w=1.0),))
    scene = Scene(case.run.estimator, manual_fit=manual_fit)
    plot = draw_plot("surface", scene)
    assert_coordinates(get_layer(plot, Points, "A"), [1], [5])
    assert_coordinates(get_layer(plot, Text), 1, 5)
    loss = compute_mse(case, np.array([12, 3]))
    for plot, value in zip(draw_figure("slices", scene).plots, (3, 12), strict=True):
        assert_coordinates(get_layer(plot, Points, "your line"), [value], [loss])


@mark_covered("slices", "across", "up")
@pytest.mark.parametrize(
    ("features", "options", "indices"),
    [
        (("size",), {}, {"w": 1, "b": 0}),
        (("size", "day"), {"across": "day", "up": "size"}, {"day": 2, "size": 1}),
    ],
)
@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_slices_and_tangents(case_name, features, options, indices):
    case = make_descent_case(case_name, features)
    plots = draw_figure("slices", make_cursor_scene(case.run), **options).plots
    current, rows = compute_descent(case)[1][CURSOR_STEP], case.training
    X, loss = case.encode_rows(rows), compute_mse(case, current)
    terms = 2 * (X @ current - case.get_target(rows))[:, None] * X
    gradient = np.average(terms, weights=case.get_weights(rows), axis=0)
    origins = {"minimum slice": case.fit_reference().params, "current slice": current}
    for plot, (label, index) in zip(plots, indices.items(), strict=True):
        assert get_labels(plot) == (label, "MSE")
        x = np.linspace(*plot.x.limits, 81)
        for line_name, origin in origins.items():
            coefficients = np.tile(origin, (len(x), 1))
            coefficients[:, index] = x
            assert_coordinates(get_layer(plot, Line, line_name), x, compute_mse(case, coefficients))
        assert_coordinates(get_layer(plot, Points, "this step"), current[[index]], [loss])
        tangent = get_layer(plot, Line, "tangent")
        assert tangent.x[0] < current[index] < tangent.x[1]
        assert_close(tangent.y, loss + gradient[index] * (tangent.x - current[index]), 1e-6)


def test_fit_and_residuals_follow_the_cursor():
    case = make_descent_case("mixed")
    scene, (b, w) = make_cursor_scene(case.run), compute_descent(case)[1][CURSOR_STEP]
    curve = get_layer(draw_plot("fit", scene), Line, f"run 1 at step {CURSOR_STEP}")
    assert_close(curve.y, w * curve.x + b)
    rows = case.get_rows("validation")
    fitted = w * rows["size"] + b
    points = get_layer(draw_plot("residuals", scene), Points, "validation")
    assert_coordinates(points, fitted, rows.y - fitted)
    assert_coordinates(
        get_layer(draw_plot("predicted", scene), Points, "validation"), rows.y, fitted
    )


def test_overlay_run_is_drawn_at_its_final_step():
    case = make_descent_case("mixed")
    estimator = case.run.estimator
    other_run = create_descent_training(
        estimator.design, optimizer="plain", learning_rate=0.02, steps=20
    ).run_to_completion()
    scene = make_cursor_scene(case.run, replace(other_run, number=2, name="other"))
    path = compute_descent(replace(case, settings=case.settings | {"learning_rate": 0.02}))[1]
    b, w = path[-1]
    curve = get_layer(draw_plot("fit", scene), Line, "other")
    assert_close(curve.y, w * curve.x + b)
    curve = get_layer(draw_plot("loss", scene), Line, "other")
    assert_coordinates(curve, STEPS, compute_mse(case, path, "validation"))
    plot = draw_plot("surface", scene, standardized="")
    assert_coordinates(get_layer(plot, Points, "other"), [w], [b])
    point = get_layer(draw_figure("slices", scene).plots[0], Points, "other")
    assert_coordinates(point, [w], [compute_mse(case, path[-1])])


@pytest.mark.parametrize("feature_count", [1, 4])
def test_loss_plane_minimizes_over_the_other_coefficients(feature_count):
    X, y = make_linear_data(1, feature_count=feature_count)
    X = X * 30 + 100
    surface = create_descent_training(make_design(X, y)).run.estimator.loss_surface
    plane = LossPlane(surface, (1, 0), surface.minimum)
    for w, b in np.random.default_rng(0).normal(size=(5, 2)):
        residuals = y - w * X[:, 0] - b
        residuals -= X[:, 1:] @ np.linalg.lstsq(X[:, 1:], residuals)[0]
        assert plane.compute_losses(np.array([w]), np.array([b])) == pytest.approx(
            [np.mean(residuals**2)]
        )
