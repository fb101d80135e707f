"""The fit, predicted and overview panes, against statsmodels and the input table."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from regstudio.analysis.manual_fit import LineCoefficients, ManualFit
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Polygons, Segments, Squares
from tests.factories import make_numeric_table
from tests.figures.cases import (
    EXCLUDED_ROW,
    FEATURES,
    OUTLIER_ROW,
    PARTITIONS,
    SETTINGS,
    assert_feature_axis,
    make_case,
    to_axis_units,
)
from tests.figures.coordinates import (
    assert_band,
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
from tests.fitting import fit_model


def make_grid_matrix(case, feature, x):
    """Return design rows with `feature` at axis values `x`, and other columns at training means."""
    X = np.tile(case.encode_rows(case.training).mean(axis=0), (len(x), 1))
    if feature == "kind":
        X[:, 2:4] = np.eye(3)[:, 1:]
    else:
        X[:, 1 if feature == "size" else 4] = x / to_axis_units(feature, 1)
    return X


@mark_covered("fit", "feature", "confidence", "prediction", "least_squares")
@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("case_name", ["mixed", "weighted", "log"])
def test_fit_points_curves_and_bands(case_name, feature):
    case = make_case(case_name)
    plot = draw_plot(
        "fit", case.scene, feature=feature, confidence="on", prediction="on", least_squares="on"
    )
    assert_feature_axis(plot.x, feature)
    assert plot.y.label == case.target_label
    expected_rows = {partition: case.get_rows(partition) for partition in PARTITIONS}
    expected_rows["excluded"] = case.frame.loc[[EXCLUDED_ROW]]
    expected_rows["influential"] = case.frame.loc[[OUTLIER_ROW]]
    for label, rows in expected_rows.items():
        points = get_layer(plot, Points, label)
        assert points.row_ids.tolist() == rows.index.tolist()
        assert_coordinates(points, to_axis_units(feature, rows[feature]), case.get_target(rows))
        assert_visible(plot, points)

    x = np.arange(3) if feature == "kind" else np.linspace(*plot.x.limits, 160)
    weights = np.full(len(x), case.get_weights(case.training).mean())
    expected = case.fit_reference().get_prediction(
        make_grid_matrix(case, feature, x), weights=weights
    )
    for label in ("least squares", "run 1"):
        assert_coordinates(get_layer(plot, Line, label), x, expected.predicted_mean)
    assert_band(get_layer(plot, Polygons, "95% confidence"), x, *expected.conf_int().T)
    assert_band(get_layer(plot, Polygons, "95% prediction"), x, *expected.conf_int(obs=True).T)


def test_fit_band_uses_the_confidence_level_and_robust_covariance():
    case = make_case("simple", confidence=0.8, robust=True)
    plot, x = draw_plot("fit", case.scene, {0: ((2, 4), (0, 50))}), np.linspace(2, 4, 160)
    expected = case.fit_reference(cov_type="HC3", use_t=True).get_prediction(sm.add_constant(x))
    assert plot.view_range == ((2, 4), (0, 50))
    assert_band(get_layer(plot, Polygons, "80% confidence"), x, *expected.conf_int(alpha=0.2).T)


def test_fit_with_a_log_feature_and_a_quadratic_term():
    case = make_case("simple", log=("size",), degree=2)
    plot, log_size = draw_plot("fit", case.scene), np.log(case.training["size"])
    x = np.linspace(*plot.x.limits, 160)
    assert get_labels(plot) == ("log(size)", "y")
    assert_coordinates(get_layer(plot, Points, "training"), log_size, case.training.y)
    expected = np.polyval(np.polyfit(log_size, case.training.y, 2), x)
    assert_coordinates(get_layer(plot, Line, "run 1"), x, expected)


def test_formula_preview_curve_and_delta_method_band():
    case = make_case("simple", "formula", formula="a*size^b", start="a=3, b=0.5")
    plot = draw_plot("fit", Scene(case.run.estimator))
    x = np.linspace(2, 8, 160)
    zoom = {0: ((2, 8), plot.y.limits)}
    preview = draw_plot("fit", Scene(case.run.estimator), zoom)
    assert_coordinates(get_layer(preview, Line, "formula at its start"), x, 3 * np.sqrt(x))
    rows = case.training
    (a, b), covariance = optimize.curve_fit(
        lambda x, a, b: a * x**b, rows["size"], rows.y, (3, 0.5), xtol=1e-13, ftol=1e-13
    )
    jacobian = np.column_stack([x**b, a * x**b * np.log(x)])
    margin = stats.t.ppf(0.975, len(rows) - 2) * np.sqrt(np.vecdot(jacobian @ covariance, jacobian))
    band = get_layer(draw_plot("fit", case.scene, zoom), Polygons, "95% confidence")
    assert_band(band, x, a * x**b - margin, a * x**b + margin, 1e-5)


@mark_covered("fit", "sticks")
def test_residual_segments_join_each_training_point_to_its_fitted_value():
    case = make_case("simple")
    rows, segments = case.training, get_layer(draw_plot("fit", case.scene, sticks="on"), Segments)
    assert_coordinates(segments, rows[["size", "size"]], np.c_[rows.y, case.predict_fitted(rows)])


@mark_covered("fit", "excluded")
@pytest.mark.parametrize(
    ("key", "layer_type", "label"),
    [
        ("excluded", Points, "excluded"),
        ("sticks", Segments, None),
        ("confidence", Polygons, "95% confidence"),
        ("prediction", Polygons, "95% prediction"),
    ],
)
def test_fit_toggle_removes_only_its_layer(key, layer_type, label):
    scene = make_case("simple").scene
    enabled, disabled = draw_plot("fit", scene), draw_plot("fit", scene, **{key: ""})
    assert len(find_layers(enabled, layer_type, label)) == 1
    assert not find_layers(disabled, layer_type, label)
    assert len(disabled.layers) == len(enabled.layers) - 1


@mark_covered("fit", "squares", "answer")
def test_fit_of_a_manual_line():
    case = make_case("simple")
    manual_fit = ManualFit(LineCoefficients(b=8, w=2), (LineCoefficients(b=3, w=-1),))
    scene, rows = Scene(case.run.estimator, manual_fit=manual_fit), case.training
    plot = draw_plot("fit", scene, squares="on", answer="on")
    limits, x = np.array(plot.x.limits), np.linspace(*plot.x.limits, 160)
    assert_coordinates(get_layer(plot, Line, "your line"), limits, 2 * limits + 8)
    pinned = get_layer(plot, Line, "A")
    assert_coordinates(pinned, limits, 3 - limits)
    assert pinned.label == f"A · MSE {np.mean((rows.y - 3 + rows['size']) ** 2):.5g}"
    squares, fitted = get_layer(plot, Squares), 2 * rows["size"] + 8
    assert_coordinates(squares, rows["size"], np.c_[rows.y, fitted])
    # The slope is positive, so a square above the line must extend left to avoid intersecting it.
    assert squares.extends_left.tolist() == (rows.y > fitted).tolist()
    assert_coordinates(get_layer(plot, Segments), rows[["size", "size"]], np.c_[rows.y, fitted])
    handle_x = limits[0] + np.ptp(limits) * np.array([0.15, 0.85])
    assert_coordinates(get_layer(plot, Points, "drag to turn"), handle_x, 2 * handle_x + 8)
    expected = case.fit_reference().predict(sm.add_constant(x))
    assert_coordinates(get_layer(plot, Line, "least squares"), x, expected)
    plot = draw_plot("fit", scene, squares="", answer="")
    assert not find_layers(plot, Squares) + find_layers(plot, Line, "least squares")


@pytest.mark.parametrize("pane_name", ["fit", "predicted", "residuals", "overview"])
def test_test_rows_are_hidden_until_the_run_ends(pane_name):
    case = make_case("simple")
    plot = draw_plot(pane_name, Scene.from_final_step(replace(case.run, outcome=None)))
    visible_row_ids = {row for points in find_layers(plot, Points) for row in points.row_ids}
    assert visible_row_ids - {EXCLUDED_ROW} == {
        *case.training.index,
        *case.get_rows("validation").index,
    }


@mark_covered("predicted")
@pytest.mark.parametrize("has_ended", [True, False])
@pytest.mark.parametrize("case_name", SETTINGS)
def test_predicted_means_against_actual_values(case_name, has_ended):
    case = make_case(case_name)
    run = case.run if has_ended else replace(case.run, outcome=None)
    plot = draw_plot("predicted", Scene.from_final_step(run))
    assert get_labels(plot) == ("actual y", "predicted y")
    assert_coordinates(get_layer(plot, Line, "perfect prediction"), plot.x.limits, plot.x.limits)
    for partition in PARTITIONS[: 2 + has_ended]:
        rows, points = case.get_rows(partition), get_layer(plot, Points, partition)
        assert points.row_ids.tolist() == rows.index.tolist()
        assert_coordinates(points, rows.y, case.predict_mean(rows))
        if has_ended:
            assert_visible(plot, points)


def test_sampled_predictions_keep_their_row_ids():
    x, noise = np.random.default_rng(0).normal(size=(2, 5_000))
    y = 3 * x + noise
    live_run = replace(fit_model(make_numeric_table(x=x, y=y)), outcome=None)
    figure = draw_figure("predicted", Scene.from_final_step(live_run))
    points = get_layer(figure.plots[0], Points)
    assert figure.caption == "a sample of 2,000 rows"
    assert len(set(points.row_ids)) == 2_000
    assert_coordinates(
        points, y[points.row_ids], np.polyval(np.polyfit(x, y, 1), x[points.row_ids])
    )


@mark_covered("overview", "feature")
@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("case_name", ["mixed", "log"])
def test_overview_points_and_correlation(case_name, feature):
    case = make_case(case_name)
    figure = draw_figure("overview", case.scene, feature=feature)
    (plot,) = figure.plots
    assert_feature_axis(plot.x, feature)
    assert plot.y.label == case.target_label
    for partition in PARTITIONS:
        rows, points = case.get_rows(partition), get_layer(plot, Points, partition)
        assert points.row_ids.tolist() == rows.index.tolist()
        assert_close(points.y, case.get_target(rows))
        if feature == "kind":
            assert 0.1 < np.abs(points.x - rows.kind).max() <= 0.2
        else:
            assert_close(points.x, to_axis_units(feature, rows[feature]))
    rows, y = case.training, case.get_target(case.training)
    if feature == "kind":
        expected = f"η = {np.sqrt(sm.OLS(y, np.eye(3)[rows.kind]).fit().rsquared):.2f}"
    else:
        expected = f"r = {stats.pearsonr(rows[feature], y).statistic:.2f}"
    assert figure.caption == expected.replace("-", "−")
