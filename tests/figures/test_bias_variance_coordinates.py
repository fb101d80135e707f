"""Coordinates of the bias-variance pane and of the true curve, against NumPy's least squares."""

from dataclasses import replace

import numpy as np
import pytest

from regstudio.analysis.refits import resample_design
from regstudio.data.generator import GeneratorOptions, generate_table
from regstudio.figures.bias_variance import PANE, choose_refit_count
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Line, Polygons
from tests.export import runs
from tests.figures.cases import make_case
from tests.figures.coordinates import (
    assert_close,
    assert_coordinates,
    draw_figure,
    draw_plot,
    find_layers,
    get_layer,
    mark_covered,
)

OPTIONS = GeneratorOptions("x^2", 1.0, 3.0, 0.2, 25, 5)
X_GRID = np.linspace(1.005, 2.995, 200)


def make_generated_scene(**settings):
    return Scene.from_final_step(runs.train_model(generate_table(OPTIONS), **settings))


def draw_samples(count):
    for index in range(1, count + 1):
        generator = np.random.default_rng([5, index])
        x = generator.uniform(1, 3, 25)
        yield x, x**2 + generator.normal(0, 0.2, 25)


def get_refit_curves(plot):
    point_count = len(get_layer(plot, Line, "mean").x)
    return get_layer(plot, Line, "refits").y.reshape(-1, point_count + 1)[:, :-1]


def test_fit_draws_the_true_curve_only_where_it_is_known():
    for settings, x in (({}, X_GRID), ({"log": ("x",)}, np.log(X_GRID))):
        plot = draw_plot("fit", make_generated_scene(**settings))
        assert_coordinates(get_layer(plot, Line, "true curve"), x, X_GRID**2)
    assert not find_layers(draw_plot("fit", make_generated_scene(log=("y",))), Line, "true curve")


@mark_covered("bias-variance", "refits", "terms")
def test_fresh_samples_and_error_terms():
    scene = make_generated_scene()
    figure = draw_figure("bias-variance", scene, refits="100")
    curve_plot, terms_plot = figure.plots
    curves = np.array([np.polyval(np.polyfit(x, y, 1), X_GRID) for x, y in draw_samples(100)])
    assert_close(get_refit_curves(curve_plot), curves[:30])
    assert_coordinates(get_layer(curve_plot, Line, "mean"), X_GRID, curves.mean(axis=0))
    assert_coordinates(get_layer(curve_plot, Line, "true curve"), X_GRID, X_GRID**2)

    variance = curves.var(axis=0, ddof=1).mean()
    squared_bias = np.mean((curves.mean(axis=0) - X_GRID**2) ** 2) - variance / 100
    edges = np.cumsum([0, squared_bias, variance, 0.04])
    bars = [bar.x[0, :2] for bar in find_layers(terms_plot, Polygons)]
    assert_close(bars, [edges[:2], edges[1:3], edges[2:], edges[[0, 3]]])
    assert figure.caption == f"100 fresh samples · expected test MSE {edges[3]:.3g}"
    assert len(draw_figure("bias-variance", scene, terms="").plots) == 1


def test_refits_follow_the_cursor():
    scene = make_generated_scene(learning_rate=0.02, standardize=False, steps=30)
    figure = draw_figure("bias-variance", replace(scene, step=3), refits="10")
    expected = []
    for x, y in draw_samples(10):
        w = np.zeros(2)
        for _ in range(3):
            residuals = np.polyval(w, x) - y
            w -= 0.02 * 2 * np.array([np.mean(residuals * x), residuals.mean()])
        expected.append(np.polyval(w, X_GRID))
    assert_close(get_refit_curves(figure.plots[0]), expected)
    assert "step 3" in figure.caption


@mark_covered("bias-variance", "feature")
@pytest.mark.parametrize("name", ["mixed", "weighted"])
def test_bootstrap_of_a_category(name):
    case = make_case(name)
    figure = draw_figure("bias-variance", case.scene, feature="kind", refits="10")
    grid = np.tile(case.encode_rows(case.training).mean(axis=0), (3, 1))
    grid[:, 2:4] = [[0, 0], [1, 0], [0, 1]]
    expected = []
    for index in range(10):
        row_ids = resample_design(case.run.design, index).row_ids[: len(case.training)]
        rows = case.training.loc[row_ids]
        scale = np.sqrt(case.get_weights(rows))
        X, y = case.encode_rows(rows) * scale[:, None], case.get_target(rows) * scale
        expected.append(grid @ np.linalg.lstsq(X, y)[0])
    (plot,) = figure.plots
    assert_close(get_refit_curves(plot), expected)
    assert figure.caption.startswith("10 bootstrap samples")


@pytest.mark.parametrize(
    ("model", "settings", "expected_count"),
    [
        ("linear", {}, 100),
        ("linear", {"steps": 10_000}, 30),
        ("lasso", {}, 30),
        ("formula", {"formula": "a*x"}, 30),
        ("huber", {}, 10),
        ("forest", {}, 10),
        ("network", {}, 10),
    ],
)
def test_slow_models_have_fewer_refits(model, settings, expected_count):
    estimator = runs.make_project(generate_table(OPTIONS), model, **settings).build_estimator()
    assert choose_refit_count(estimator) == expected_count


def test_excluded_row_switches_to_the_bootstrap():
    figure = draw_figure("bias-variance", make_generated_scene(excluded=[2]), refits="10")
    (plot,) = figure.plots
    assert_coordinates(get_layer(plot, Line, "true curve"), X_GRID, X_GRID**2)
    assert figure.caption.startswith("10 bootstrap samples · no error terms")


def test_slider_preview_is_not_refitted():
    assert not draw_figure("bias-variance", replace(make_generated_scene(), is_preview=True)).plots


def test_diverged_refits_are_reported():
    figure = draw_figure("bias-variance", make_generated_scene(learning_rate=5.0), refits="10")
    assert not figure.plots
    assert figure.caption.startswith("Every refit failed.")


def test_export_completes_the_refits_and_reports_include_generated_data():
    scene = replace(make_generated_scene(solver="exact"), refits={})
    assert PANE.is_in_report(scene)
    assert not PANE.is_in_report(make_generated_scene(solver="exact", excluded=[2]))
    scene = PANE.complete_scene(scene, PaneSettings({"refits": "10"}), lambda fraction: None)
    assert draw_figure("bias-variance", scene, refits="10").caption.startswith("10 fresh samples")
