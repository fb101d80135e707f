"""The residual, influence and inspection panes, against statsmodels, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Polygons, Rule, Segments, Text
from tests.factories import make_numeric_table
from tests.figures.cases import (
    FEATURES,
    OUTLIER_ROW,
    PARTITIONS,
    SETTINGS,
    assert_feature_axis,
    make_case,
    to_axis_units,
)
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
from tests.fitting import fit_model


def assert_training_points(case, plot, x, y):
    """Assert the training points, and the ring and label of the outlier among them."""
    points, row_ids = get_layer(plot, Points, "training"), case.training.index
    assert points.row_ids.tolist() == row_ids.tolist()
    assert_coordinates(points, x, y)
    assert_visible(plot, points)
    ring, index = get_layer(plot, Points, "influential"), row_ids.get_loc(OUTLIER_ROW)
    assert ring.row_ids.tolist() == [OUTLIER_ROW]
    text = get_layer(plot, Text)
    assert text.text == f"row {OUTLIER_ROW + 1}"
    assert_coordinates(ring, [x[index]], [y[index]])
    assert_coordinates(text, x[index], y[index])


def assert_trend(plot, x, y):
    """Assert that the trend is a local linear regression with tricube weights and span 0.75."""
    grid, expected = np.linspace(*np.sort(x)[[1, -2]], 40), []
    for center in grid:
        distances = np.abs(x - center)
        weights = np.clip(1 - (distances / np.quantile(distances, 0.75)) ** 3, 0, None) ** 3
        expected.append(np.polyfit(x - center, y, 1, w=np.sqrt(weights))[1])
    trend = get_layer(plot, Line, "local trend")
    assert_close(trend.x, grid)
    assert_close(trend.y, expected, 0.01)


def assert_residuals(case, plot, compute_x):
    assert plot.y.label == "residual"
    rule = get_layer(plot, Rule)
    assert (rule.value, rule.is_vertical) == (0, False)
    for partition in PARTITIONS:
        rows, points = case.get_rows(partition), get_layer(plot, Points, partition)
        assert points.row_ids.tolist() == rows.index.tolist()
        residuals = case.get_target(rows) - case.predict_fitted(rows)
        assert_coordinates(points, compute_x(rows), residuals)
        assert_visible(plot, points)
    x, residuals = compute_x(case.training), case.fit_reference().resid
    assert_training_points(case, plot, x, residuals)
    if plot.x.ticks:
        assert not find_layers(plot, Line)
    else:
        assert_trend(plot, x, residuals)


def compute_blom_quantiles(values):
    return stats.norm.ppf((stats.rankdata(values) - 3 / 8) / (len(values) + 1 / 4))


@mark_covered("residuals")
@pytest.mark.parametrize("case_name", SETTINGS)
def test_residuals_against_fitted_values(case_name):
    case = make_case(case_name)
    plot = draw_plot("residuals", case.scene)
    assert plot.x.label == f"fitted {case.target_label}"
    assert_residuals(case, plot, case.predict_fitted)


@mark_covered("residuals-feature", "feature")
@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("case_name", ["mixed", "weighted", "log"])
def test_residuals_against_a_feature(case_name, feature):
    case = make_case(case_name)
    plot = draw_plot("residuals-feature", case.scene, feature=feature)
    assert_feature_axis(plot.x, feature)
    assert_residuals(case, plot, lambda rows: to_axis_units(feature, rows[feature]))


@mark_covered("qq")
@pytest.mark.parametrize("case_name", SETTINGS)
def test_qq_of_studentized_residuals(case_name):
    case = make_case(case_name)
    plot, y = draw_plot("qq", case.scene), case.compute_influence().resid_studentized_internal
    assert get_labels(plot) == ("normal quantile", "standardized residual")
    assert_training_points(case, plot, compute_blom_quantiles(y), y)
    assert_coordinates(get_layer(plot, Line), plot.x.limits, plot.x.limits)


def test_qq_without_inference_scales_weighted_residuals_by_their_root_mean_square():
    case = make_case("weighted", "ridge", penalty=1e-10)
    residuals = case.fit_reference().wresid
    y = residuals / np.sqrt(np.mean(residuals**2))
    points = get_layer(draw_plot("qq", case.scene), Points)
    assert_coordinates(points, compute_blom_quantiles(y), y)


def test_downsampled_qq_keeps_both_tails_and_their_row_ids():
    x, y = np.random.default_rng(0).normal(size=(2, 7_000))
    scene = Scene.from_final_step(fit_model(make_numeric_table(x=x, y=y)))
    points = draw_plot("qq", scene).layers[0]
    residuals = y - np.polyval(np.polyfit(x, y, 1), x)
    leverage = (1 + stats.zscore(x) ** 2) / len(x)
    expected = residuals / np.sqrt((1 - leverage) * (residuals @ residuals) / (len(x) - 2))
    order = np.argsort(expected)
    assert {*order[:500], *order[-500:]} <= set(points.row_ids)
    assert len(points.row_ids) < 3_500
    assert_coordinates(
        points, compute_blom_quantiles(expected)[points.row_ids], expected[points.row_ids]
    )


@mark_covered("scale-location")
@pytest.mark.parametrize("case_name", SETTINGS)
def test_scale_location(case_name):
    case = make_case(case_name)
    plot, x = draw_plot("scale-location", case.scene), case.predict_fitted(case.training)
    y = np.sqrt(np.abs(case.compute_influence().resid_studentized_internal))
    assert get_labels(plot) == (f"fitted {case.target_label}", "√|standardized residual|")
    assert_training_points(case, plot, x, y)
    assert_trend(plot, x, y)


@mark_covered("leverage")
@pytest.mark.parametrize("case_name", SETTINGS)
def test_leverage_and_cooks_distance(case_name):
    case = make_case(case_name)
    plot, influence = draw_plot("leverage", case.scene), case.compute_influence()
    leverage, distances = influence.hat_matrix_diag, influence.cooks_distance[0]
    assert get_labels(plot) == ("leverage", "standardized residual")
    assert_training_points(case, plot, leverage, influence.resid_studentized_internal)
    index = case.training.index.get_loc(OUTLIER_ROW)
    assert get_layer(plot, Points, "training").tooltip(index) == (
        f"Row 12: leverage {leverage[index]:.3g}, Cook's distance {distances[index]:.3g}"
    )
    contour = get_layer(plot, Line)
    x, y = (values[np.isfinite(contour.y)] for values in (contour.x, contour.y))
    assert np.count_nonzero(y > 0) == np.count_nonzero(y < 0) > 10
    assert_close(y**2 * x / (1 - x) / len(case.fit_reference().params), np.ones(len(x)))


@mark_covered("importance")
@pytest.mark.parametrize("case_name", ["mixed", "weighted", "log"])
def test_importance_bars_whiskers_and_labels(case_name):
    case = make_case(case_name)
    figure, rows = draw_figure("importance", case.scene), case.get_rows("test")
    # Reproduce the pane's seeded draws: one row order and five permutations.
    rows = rows.iloc[np.random.default_rng(0).choice(len(rows), len(rows), replace=False)]
    generator = np.random.default_rng(0)
    permutations = [generator.permutation(len(rows)) for _ in range(5)]

    def compute_rmse(**columns):
        return root_mean_squared_error(rows.y, case.predict_mean(rows.assign(**columns)))

    labels, baseline = ["day", "kind", "size"], compute_rmse()
    increases = np.array(
        [
            [compute_rmse(**{label: rows[label].to_numpy()[order]}) for order in permutations]
            for label in labels
        ]
    )
    increases -= baseline
    (plot,), means, y = figure.plots, increases.mean(axis=1), np.arange(3)[:, None]
    assert figure.caption == "on 16 test rows"
    assert plot.x.label == "rise in RMSE when shuffled"
    assert plot.y.ticks == tuple(enumerate(labels))
    bars, whiskers = get_layer(plot, Polygons), get_layer(plot, Segments)
    assert_coordinates(bars, np.outer(means, [0, 1, 1, 0]), y + np.repeat([-0.3, 0.3], 2))
    assert_coordinates(whiskers, np.sort(increases)[:, [0, -1]], np.c_[y, y])
    assert_visible(plot, whiskers)
    assert bars.tooltip(2) == f"Shuffling size raises the RMSE by {means[2]:.3g}"


def test_importance_keeps_the_14_largest_and_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    X, slopes = generator.normal(size=(1_500, 16)), 1.3 ** generator.permutation(16)
    y = X @ slopes + generator.normal(size=len(X)) / 10
    table = make_numeric_table(**{f"x{index}": column for index, column in enumerate(X.T)}, y=y)
    plot = draw_plot("importance", Scene.from_final_step(fit_model(table)))
    expected = permutation_importance(
        LinearRegression().fit(X, y), X, y, scoring="neg_root_mean_squared_error", random_state=0
    ).importances_mean
    order = np.argsort(expected)[2:]
    assert plot.y.ticks == tuple(enumerate(f"x{index}" for index in order))
    assert get_layer(plot, Polygons).x[:, 1] == pytest.approx(expected[order], rel=0.05)


@mark_covered("dependence", "feature")
@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("case_name", ["mixed", "weighted", "log"])
def test_partial_dependence_and_individual_curves(case_name, feature):
    case = make_case(case_name)
    plot, rows = draw_plot("dependence", case.scene, feature=feature), case.training
    grid = np.linspace(rows[feature].min(), rows[feature].max(), 3 if feature == "kind" else 40)
    repeated = rows.loc[rows.index.repeat(len(grid))].assign(**{feature: np.tile(grid, len(rows))})
    curves, x = case.predict_mean(repeated).reshape(len(rows), -1), to_axis_units(feature, grid)
    assert_feature_axis(plot.x, feature)
    assert plot.y.label == "predicted y"
    averages = find_layers(plot, Line | Points, "average")
    assert len(averages) == 1 + (feature == "kind")
    for average in averages:
        assert_coordinates(average, x, curves.mean(axis=0))
        assert_visible(plot, average)
    # A NaN separates the curves, each of which belongs to a different training row.
    individual = get_layer(plot, Line, "single rows")
    actual_x, actual_y = individual.x.reshape(25, -1), individual.y.reshape(25, -1)
    assert np.isnan(actual_y[:, -1]).all()
    indices = np.abs(actual_y[:, :1] - curves[:, 0]).argmin(axis=1)
    assert len(set(indices)) == 25
    assert_close(actual_x[:, :-1], np.tile(x, (25, 1)))
    assert_close(actual_y[:, :-1], curves[indices])
