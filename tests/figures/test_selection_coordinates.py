"""The penalty and comparison panes, against scikit-learn and NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import ElasticNet, Lasso, Ridge
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit

from regstudio.analysis.compare.evaluation import ProgressCallback, evaluate_candidates
from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.compare.results import Candidate, CandidateResult, SweepAxis
from regstudio.data.setup import Dataset, Setup
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Polygons, Rule, Segments
from regstudio.models.unpenalized import LinearOptions
from tests.factories import make_numeric_table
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

ESTIMATORS = {"ridge": Ridge, "lasso": Lasso, "elastic-net": ElasticNet}
DEGREES = [1, 2, 3, 4]
SETUPS = [{}, {"weights": "weight"}, {"log": ("y",)}]


def fit_penalized(model, row_count, is_weighted, split="random", **options):
    """Return the scene, X, y and row weights, scaled to a mean of 1."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(row_count, 3)) * [1, 20, 0.1] + [5, 0, -1]
    y = X @ [1, -0.2, 20] + generator.normal(0, 2, row_count)
    weights = generator.uniform(1, 5, row_count) if is_weighted else np.ones(row_count)
    table = make_numeric_table(a=X[:, 0], b=X[:, 1], c=X[:, 2], weight=weights, y=y)
    setup = {"features": tuple("abc"), "weights": "weight" if is_weighted else None, "split": split}
    scene = Scene.from_final_step(fit_model(table, model, setup, **options))
    return scene, X, y, weights / weights.mean()


@mark_covered("path", "units")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("model", ESTIMATORS)
def test_coefficient_path(model, is_weighted):
    scene, X, y, weights = fit_penalized(model, 30, is_weighted, penalty=0.05)
    original, standardized = (draw_plot("path", scene, units=units) for units in ("on", ""))
    penalties = get_layer(original, Line, "a").x[::8]
    estimators = (ESTIMATORS[model](alpha, tol=1e-12) for alpha in penalties)
    path = np.array(
        [estimator.fit(stats.zscore(X), stats.zscore(y), weights).coef_ for estimator in estimators]
    )
    covariance = np.cov(np.c_[X, y].T, aweights=weights)
    deviations = np.sqrt(np.diag(covariance))
    coefficients = path * y.std() / X.std(axis=0)
    fitted = ESTIMATORS[model](0.05).fit(stats.zscore(X), stats.zscore(y), weights).coef_
    legend = ["abc"[i] for i in np.argsort(-np.abs(fitted) * deviations[:3] / X.std(axis=0))]
    for plot, label, expected in (
        (original, "coefficient", coefficients),
        (standardized, "standardized coefficient", coefficients * deviations[:3] / deviations[3]),
    ):
        assert (*get_labels(plot), plot.x.is_log) == ("penalty", label, True)
        assert [line.label for line in find_layers(plot, Line)] == legend
        for name, values in zip("abc", expected.T, strict=True):
            line = get_layer(plot, Line, name)
            assert line.x[::8].tolist() == penalties.tolist()
            assert_close(line.y[::8], values, 1e-3)
            assert_visible(plot, line)
        rule = get_layer(plot, Rule, "penalty")
        assert (rule.value, rule.is_vertical) == (0.05, True)
    assert draw_figure("path", scene).caption == "penalty 0.05"


@mark_covered("penalty")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("split", "splitter", "row_count"),
    [("random", LeaveOneOut(), 12), ("order", TimeSeriesSplit(4), 40)],
)
def test_cross_validation_curve(split, splitter, row_count, is_weighted):
    """Use splitters whose folds are independent of the seed."""
    folds = list(splitter.split(np.arange(row_count)))
    scene, X, y, weights = fit_penalized("ridge", row_count, is_weighted, split, folds=len(folds))
    figure = draw_figure("penalty", scene)
    (plot,), Z, errors = figure.plots, stats.zscore(X), []
    curve = get_layer(plot, Line)
    targets = np.tile(y[:, None], len(curve.x))
    for training, validation in folds:
        ridge = Ridge(curve.x).fit(Z[training], targets[training], weights[training])
        squares = (ridge.predict(Z[validation]) - targets[validation]) ** 2
        errors.append(np.average(squares, weights=weights[validation], axis=0))
    mean, margin = np.mean(errors, axis=0), stats.sem(errors)
    assert figure.caption == f"{len(folds)} folds"
    assert (*get_labels(plot), plot.x.is_log) == ("penalty", "held-out MSE", True)
    assert_close(curve.y, mean)
    assert_band(get_layer(plot, Polygons), curve.x, mean - margin, mean + margin)
    assert get_layer(plot, Rule).value == curve.x[mean.argmin()]
    assert_visible(plot, curve)


def compare_degrees(setup, sweep_axis=None):
    """Return the scene, and the expected training and validation MSE as (degrees, folds)."""
    generator = np.random.default_rng(1)
    x, weights = generator.uniform(-2, 2, 90), generator.uniform(1, 5, 90)
    y = 12 + x**3 - 2 * x + x**2 + generator.normal(0, 0.5, 90)
    table = make_numeric_table(x=x, weight=weights, y=y)
    data = Dataset(table, Setup("y", ("x",), test=0.0, split="order", **setup))
    candidates = [
        Candidate(f"d{degree}", "linear", LinearOptions(degree=degree), degree)
        for degree in DEGREES
    ]
    comparison = evaluate_candidates(
        data, build_cv_folds(data), candidates, ProgressCallback(), sweep_axis
    )
    weights = weights if "weights" in setup else np.ones(90)
    target = np.log(y) if "log" in setup else y

    def compute_errors(degree, training, validation):
        polynomial = np.polyfit(x[training], target[training], degree, w=np.sqrt(weights[training]))
        predicted = np.polyval(polynomial, x)
        if "log" in setup:
            predicted = np.exp(predicted) * np.exp(target - predicted)[training].mean()
        squares = (y - predicted) ** 2
        return [np.average(squares[rows], weights=weights[rows]) for rows in (training, validation)]

    errors = [
        [compute_errors(degree, *fold) for fold in TimeSeriesSplit(5).split(x)]
        for degree in DEGREES
    ]
    run = fit_model(table, setup={"features": ("x",)})
    scene = replace(Scene.from_final_step(run), comparisons={comparison.key: comparison})
    return scene, *np.moveaxis(errors, -1, 0)


@mark_covered("ranking")
@pytest.mark.parametrize("setup", SETUPS)
def test_ranking_of_fold_errors(setup):
    scene, _, errors = compare_degrees(setup)
    plot, order = draw_plot("ranking", scene), errors.mean(axis=1).argsort()
    errors, y = errors[order], -np.arange(4)
    assert plot.x.label == "validation MSE of y"
    assert plot.y.ticks == tuple(zip(y, (f"d{index + 1}" for index in order), strict=True))
    folds, means = find_layers(plot, Points)
    assert_coordinates(folds, errors.ravel(), y.repeat(5))
    assert_visible(plot, folds)
    assert folds.tooltip(7) == "Fold 3 of 5"
    assert_coordinates(means, errors.mean(axis=1), y)
    assert_coordinates(get_layer(plot, Segments), np.sort(errors)[:, [0, -1]], np.c_[y, y])
    assert_close(get_layer(plot, Rule).value, errors[0].mean())


@mark_covered("sweep")
@pytest.mark.parametrize("setup", SETUPS)
def test_sweep_curves_and_band(setup):
    scene, training, validation = compare_degrees(
        setup, SweepAxis("degree", "Linear", is_log=False, name="degree")
    )
    plot, means = draw_plot("sweep", scene), validation.mean(axis=1)
    assert (*get_labels(plot), plot.x.is_log) == ("degree", "MSE of y", False)
    for name, errors in (("training", training), ("validation", validation)):
        for layer_type in (Line, Points):
            assert_coordinates(get_layer(plot, layer_type, name), DEGREES, errors.mean(axis=1))
        assert_visible(plot, get_layer(plot, Line, name))
    assert_band(get_layer(plot, Polygons), DEGREES, validation.min(axis=1), validation.max(axis=1))
    assert_coordinates(get_layer(plot, Points, "lowest"), [means.argmin() + 1], [means.min()])


def test_sweep_marks_a_failed_candidate_at_the_largest_error():
    scene, training, validation = compare_degrees(
        {}, SweepAxis("degree", "Linear", is_log=True, name="degree")
    )
    comparison = scene.comparisons["sweep"]
    failure = CandidateResult(
        Candidate("d9", "linear", LinearOptions(), 9), error_message="diverged"
    )
    comparisons = {"sweep": replace(comparison, entries=(*comparison.entries, failure))}
    plot = draw_plot("sweep", replace(scene, comparisons=comparisons))
    marker = get_layer(plot, Points, "no result")
    assert_coordinates(marker, [9], [np.r_[training, validation].mean(axis=1).max()])
    assert (marker.tooltip(0), plot.x.is_log) == ("diverged", True)
