"""The fit pane's heat map, against statsmodels."""

import numpy as np
import pandas as pd
import pytest

from regstudio.figures.palette import resolve_color
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Image, Points, Text
from tests.factories import create_descent_training, make_design, make_linear_data
from tests.figures.cases import SECONDS_PER_DAY, make_case, to_axis_units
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
from tests.figures.test_unit_coordinates import build_cell_centers


def read_color_bar(plot):
    """Return the function from target values to [−1, 1] that the bar's tick labels imply."""
    left, right = get_layer(plot, Image, "color bar").view_range[0]
    ticks = find_layers(plot, Text, "color bar")
    positions = [2 * (tick.x - left) / (right - left) - 1 for tick in ticks]
    line = np.polyfit([float(tick.text) for tick in ticks], positions, 1)
    return lambda values: np.polyval(line, values).clip(-1, 1)


def parse_color(color, is_dark):
    return np.array(list(bytes.fromhex(resolve_color(color, is_dark)[1:])), float)


@mark_covered("fit", "display")
@pytest.mark.parametrize("features", [("size", "day"), ("size", "kind")])
def test_heatmap_is_the_prediction_on_the_scale_of_the_color_bar(features):
    case = make_case("mixed", features=features)
    plot = draw_plot("fit", case.scene, display="heatmap")
    assert get_labels(plot) == features
    heatmap = get_layer(plot, Image, "prediction")
    rows = pd.DataFrame(
        build_cell_centers(heatmap.view_range, heatmap.values.shape), None, features
    )
    if "day" in features:
        rows["day"] /= SECONDS_PER_DAY
    assert_close(heatmap.values.ravel(), read_color_bar(plot)(case.predict_fitted(rows)), 1e-6)


@pytest.mark.parametrize("is_dark", [False, True])
def test_points_have_the_heatmap_color_of_their_target(is_dark):
    case = make_case("mixed", features=("size", "day"))
    plot = draw_plot("fit", case.scene, display="heatmap")
    heatmap, normalize_values = get_layer(plot, Image, "prediction"), read_color_bar(plot)
    fills = [layer for layer in find_layers(plot, Points) if layer.row_ids is not None]
    assert sum(len(layer.x) for layer in fills) == len(case.frame) - 2
    paper = parse_color("paper", is_dark)
    for layer in fills:
        rows = case.frame.loc[layer.row_ids]
        assert_coordinates(layer, rows["size"], to_axis_units("day", rows.day))
        for value in normalize_values(rows.y):
            solid = parse_color(heatmap.negative_color if value < 0 else heatmap.color, is_dark)
            expected = paper + heatmap.opacity * abs(value) * (solid - paper)
            # Points have 8 colors on either side, so the error is at most 1/16 of the range.
            assert parse_color(layer.color, is_dark) == pytest.approx(expected, abs=255 / 16)


def test_heatmap_follows_the_cursor_and_the_zoom():
    run = make_case("mixed", features=("size", "day"), solver="descent", steps=3).run
    zoom = {0: ((2.0, 3.0), (1.56e9, 1.57e9))}
    for step in (0, 3):
        plot = draw_plot("fit", Scene(run.estimator, run, step, (run,)), zoom, display="heatmap")
        heatmap = get_layer(plot, Image, "prediction")
        assert heatmap.view_range == zoom[0]
        X = build_cell_centers(zoom[0], heatmap.values.shape) / [1, SECONDS_PER_DAY]
        assert_close(heatmap.values.ravel(), read_color_bar(plot)(run.predict(X, step)), 1e-6)


@pytest.mark.parametrize("case_name", ["simple", "mixed"])
def test_heatmap_is_offered_only_with_two_features(case_name):
    figure = draw_figure("fit", make_case(case_name).scene)
    assert not any("heatmap" in (choice.values or {}) for choice in figure.choices)


def test_heatmap_has_valid_axes_for_degenerate_runs():
    X, y = make_linear_data(0, feature_count=2)
    trainings = (
        create_descent_training(make_design(X, y), learning_rate=1e30),
        create_descent_training(make_design(X * [1, 0], 0 * y + 7), steps=2),
        create_descent_training(make_design(X[:1], y[:1]), steps=2),
    )
    for run in (training.run_to_completion() for training in trainings):
        for scene in (Scene(run.estimator), Scene.from_final_step(run)):
            plot = draw_plot("fit", scene, display="heatmap")
            assert all(-np.inf < low < high < np.inf for low, high in plot.view_range)
            assert find_layers(plot, Text, "color bar")
