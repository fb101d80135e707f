"""The ROC, calibration and confusion panes, against scikit-learn and statsmodels."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

from regstudio.cli.pane_settings import apply_show_entries
from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.figures.classification.roc import find_threshold_at
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Line, Points, Segments, Text
from tests.export import runs
from tests.figures.coordinates import (
    assert_close,
    assert_coordinates,
    draw_figure,
    draw_plot,
    find_layers,
    mark_covered,
)

ROW_COUNT = 400
_GENERATOR = np.random.default_rng(3)
X = _GENERATOR.normal(size=(ROW_COUNT, 2)).round(1)
PROBABILITIES = 1 / (1 + np.exp(0.4 - X @ [1.2, 0.7]))
Y = _GENERATOR.binomial(1, PROBABILITIES)
TRIALS = _GENERATOR.integers(1, 5, ROW_COUNT)
SUCCESSES = _GENERATOR.binomial(TRIALS, PROBABILITIES)
WEIGHTS = _GENERATOR.uniform(0.1, 2, ROW_COUNT)
PARTITIONS = np.array(["train", "train", "validation", "test"])[np.arange(ROW_COUNT) % 4]
VARIANTS = {
    "labels": {"target": "y"},
    "weights": {"target": "y", "weights": "w"},
    "trials": {"target": "successes", "trials": "n"},
}


@cache
def train_run(variant="labels", features=("a", "b"), **options):
    labels = np.array(["died", "lived"])[Y]
    table = runs.make_table(
        a=X[:, 0], b=X[:, 1], w=WEIGHTS, n=TRIALS, successes=SUCCESSES, part=PARTITIONS, y=labels
    )
    settings = VARIANTS[variant] | options
    return runs.train_model(table, features=features, split_column="part", **settings)


def make_binary_scene(variant="labels", has_overlay=False):
    scene = Scene.from_final_step(train_run(variant))
    if not has_overlay:
        return scene
    return replace(scene, runs=(scene.run, replace(train_run(variant, ("a",)), number=2)))


def predict_reference(variant, partition, feature_count=2):
    """Return the outcomes, statsmodels' probabilities and the weights, with a row per trial."""
    rows = np.repeat(np.arange(ROW_COUNT), TRIALS if variant == "trials" else 1)
    y = Y
    if variant == "trials":
        y = np.concatenate([np.arange(n) < k for n, k in zip(TRIALS, SUCCESSES, strict=True)]) * 1
    weights = WEIGHTS if variant == "weights" else np.ones(len(y))
    inputs = sm.add_constant(X[rows, :feature_count])
    is_train, is_selected = PARTITIONS[rows] == "train", PARTITIONS[rows] == partition
    model = sm.GLM(
        y[is_train], inputs[is_train], sm.families.Binomial(), var_weights=weights[is_train]
    )
    predictions = model.fit(tol=1e-12).predict(inputs[is_selected]).round(12)
    return y[is_selected], predictions, weights[is_selected]


def get_keyed_layer(plot, layer_type, key):
    (layer,) = (layer for layer in find_layers(plot, layer_type) if layer.key == key)
    return layer


def assert_roc_curve(line, y, predictions, weights):
    x, sensitivities, _ = metrics.roc_curve(
        y, predictions, sample_weight=weights, drop_intermediate=False
    )
    assert_coordinates(line, x[::-1], sensitivities[::-1])
    assert f"AUC {metrics.roc_auc_score(y, predictions, sample_weight=weights):.3f}" in line.label


@mark_covered("roc", "threshold")
@pytest.mark.parametrize("variant", VARIANTS)
def test_roc_curve_of_each_partition(variant):
    plot = draw_plot("roc", make_binary_scene(variant), threshold="0.3")
    for partition in ("train", "validation", "test"):
        line = get_keyed_layer(plot, Line, partition)
        assert_roc_curve(line, *predict_reference(variant, partition))
    y, predictions, weights = predict_reference(variant, "validation")
    rates = metrics.confusion_matrix(y, predictions > 0.3, sample_weight=weights, normalize="true")
    (ring,) = (layer for layer in find_layers(plot, Points) if layer.symbol == "ring")
    assert_coordinates(ring, [rates[0, 1]], [rates[1, 1]])


@mark_covered("roc", "rows")
def test_roc_overlays_a_run_with_other_features():
    plot = draw_plot("roc", make_binary_scene(has_overlay=True), rows="test")
    for key, feature_count in (("run-1", 2), ("run-2", 1)):
        line = get_keyed_layer(plot, Line, key)
        assert_roc_curve(line, *predict_reference("labels", "test", feature_count))


def test_threshold_found_at_a_vertex_moves_the_ring_there():
    scene = make_binary_scene()
    line = get_keyed_layer(draw_plot("roc", scene), Line, "validation")
    for x, y in zip(line.x[::7], line.y[::7], strict=True):
        threshold = find_threshold_at(scene, PaneSettings(), x, y)
        plot = draw_plot("roc", scene, threshold=repr(threshold))
        assert_coordinates(plot.layers[-1], [x], [y])


def test_long_roc_curve_is_downsampled_with_the_exact_auc():
    x = np.random.default_rng(0).normal(size=4000)
    y = np.random.default_rng(1).binomial(1, 1 / (1 + np.exp(-x)))
    run = runs.train_model(runs.make_table(x=x, y=y), target="y")
    line = get_keyed_layer(draw_plot("roc", Scene.from_final_step(run)), Line, "run-1")
    expected = metrics.roc_auc_score(y, x)
    assert len(line.x) < 1100
    assert line.label == f"AUC {expected:.3f}"
    assert -np.trapezoid(line.y, line.x) == pytest.approx(expected, abs=1e-4)


@mark_covered("calibration", "rows")
@pytest.mark.parametrize("variant", ["labels", "trials"])
def test_calibration_bins(variant):
    plot = draw_plot("calibration", make_binary_scene(variant, has_overlay=True), rows="train")
    for key, feature_count in (("run-2", 1), ("run-1", 2)):
        y, predictions, _ = predict_reference(variant, "train", feature_count)
        observed, predicted = calibration_curve(y, predictions, n_bins=10, strategy="quantile")
        assert_coordinates(get_keyed_layer(plot, Points, key), predicted, observed, 1e-6)
    edges = np.percentile(predictions, np.linspace(0, 100, 11))
    counts = np.bincount(np.searchsorted(edges[1:-1], predictions))
    expected = proportion_confint(observed * counts, counts, method="wilson")
    assert_close(get_keyed_layer(plot, Segments, "intervals").y, np.transpose(expected))


@mark_covered("confusion", "rows", "threshold")
@pytest.mark.parametrize("variant", VARIANTS)
def test_confusion_matrix_and_rates(variant):
    scene = make_binary_scene(variant, has_overlay=True)
    figure = draw_figure("confusion", scene, rows="test", threshold="0.35")
    (plot,) = figure.plots
    for key, feature_count in (("run-2", 1), ("run-1", 2)):
        y, predictions, weights = predict_reference(variant, "test", feature_count)
        expected = metrics.confusion_matrix(y, predictions > 0.35, sample_weight=weights)
        texts = [layer for layer in find_layers(plot, Text) if layer.key == key]
        texts.sort(key=lambda text: (-text.y, text.x))
        assert_close([float(text.text) for text in texts], expected.ravel(), 1e-3)
    for name, rate in {
        "sensitivity": metrics.recall_score(y, predictions > 0.35, sample_weight=weights),
        "specificity": expected[0, 0] / expected[0].sum(),
        "precision": metrics.precision_score(y, predictions > 0.35, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, predictions > 0.35, sample_weight=weights),
    }.items():
        assert f"{name} {rate:.1%}" in [text.text for text in find_layers(plot, Text)]
    labels = ["failure", "success"] if variant == "trials" else ["died", "lived"]
    assert [label for _, label in plot.y.ticks[:2]] == labels


def test_panes_follow_the_cursor_and_hide_test_rows_during_training():
    run = train_run(solver="descent", steps=5)
    live_run = replace(run, outcome=None, memo={})
    plot = draw_plot("roc", Scene(run.estimator, live_run, 0, (live_run,)))
    labels = [line.label for line in find_layers(plot, Line) if line.label]
    assert labels == ["AUC 0.500 · training", "AUC 0.500 · validation"]


def test_show_sets_a_threshold_that_both_panes_use():
    scene = apply_show_entries(["threshold=0.125"], ["confusion"], make_binary_scene())
    assert "threshold 0.125" in PANES["roc"].build_figure(scene).caption
    for text in ("1.5", "nan", "high"):
        with pytest.raises(InputError, match="a number from 0 to 1"):
            apply_show_entries([f"threshold={text}"], ["confusion"], scene)
