"""The units pane, against a forward pass that is written out here. The recordings are synthetic."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import logit

from regstudio.figures.scene import Scene
from regstudio.figures.spec import Image, Line, Rule
from regstudio.training.recording import Recording, Track
from regstudio.training.run import Run
from tests.factories import make_design
from tests.figures.coordinates import (
    assert_close,
    assert_visible,
    draw_figure,
    draw_plot,
    find_layers,
    get_layer,
    mark_covered,
)
from tests.models.network.networks import make_family_design, make_network


def make_units_run(feature_count, layers):
    """Return a tanh network's run of 3 steps, with random parameters and unscaled columns."""
    generator, steps = np.random.default_rng(0), np.arange(3)
    X = generator.normal(size=(40, feature_count)) * [1, 50, 9][:feature_count] + 20
    design = make_design(X, generator.normal(3e3, 40, 40), validation=0.2)
    network = make_network(design, layers=layers, activation="tanh")
    parameters = generator.normal(size=(3, network.architecture.parameter_count))
    recording = Recording(Track(steps, np.ones(3)), Track(steps, parameters))
    return Run(1, network, recording, steps[:0], "step_limit")


def compute_expected(run, step, X):
    """Return each hidden layer's outputs, the weighted last layer, and the output bias."""
    row_count, layers = run.design.row_counts[0], run.estimator.options.layers
    training_X, training_y = run.design.X[:row_count], run.design.y[:row_count]
    outputs = [(X - training_X.mean(axis=0)) / training_X.std(axis=0)]
    parameters = run.recording.snapshots.values[step]
    for fan_in, fan_out in pairwise((X.shape[1], *layers)):
        kernel, bias, parameters = np.split(parameters, [fan_in * fan_out, (fan_in + 1) * fan_out])
        outputs.append(np.tanh(outputs[-1] @ kernel.reshape(fan_in, fan_out) + bias))
    weighted = outputs[-1] * parameters[:-1] * training_y.std()
    return outputs[1:], weighted, training_y.mean() + parameters[-1] * training_y.std()


def build_cell_centers(view_range, shape):
    """Return the (x, y) of each cell of an image, in row-major order from the bottom left."""
    x, y = (
        np.linspace(*limits, 2 * count + 1)[1::2]
        for limits, count in zip(view_range, shape[::-1], strict=True)
    )
    return np.array([(cell_x, cell_y) for cell_y in y for cell_x in x])


@mark_covered("units")
@pytest.mark.parametrize("layers", [(3,), (4, 3)])
@pytest.mark.parametrize("step", [0, 2])
def test_weighted_curves_sum_to_the_prediction(layers, step):
    run = make_units_run(1, layers)
    plot = draw_plot("units", Scene(run.estimator, run, step, (run,)))
    total = get_layer(plot, Line, "sum")
    _, weighted, bias = compute_expected(run, step, total.x[:, None])
    assert_close(get_layer(plot, Rule, "bias").value, bias)
    for index in range(3):
        line = get_layer(plot, Line, f"unit {index + 1}")
        assert_close(line.y - bias, weighted[:, index])
        assert_visible(plot, line)
    assert_close(total.y - bias, weighted.sum(axis=1))
    assert_close(total.y, run.predict(total.x[:, None], step), 1e-12)


def test_wide_layer_shows_the_same_units_at_every_step_and_sums_the_others():
    run = make_units_run(1, (40,))
    for step in (0, 2):
        plot = draw_plot("units", Scene(run.estimator, run, step, (run,)))
        *units, others, total = find_layers(plot, Line)
        final_deviations = compute_expected(run, 2, total.x[:, None])[1].std(axis=0)
        expected_indices = sorted(np.argsort(final_deviations)[-15:])
        assert [line.name for line in units] == [f"unit {index + 1}" for index in expected_indices]
        assert others.label == "25 other units"
        bias = get_layer(plot, Rule).value
        assert_close(sum(line.y - bias for line in (*units, others)), total.y - bias)


@mark_covered("units", "layer", "feature")
def test_earlier_layer_shows_unweighted_outputs_along_the_chosen_feature():
    run = make_units_run(3, (4, 3))
    plot = draw_plot("units", Scene.from_final_step(run), layer="1", feature="x1")
    lines = find_layers(plot, Line)
    X = np.tile(run.design.X[: run.design.row_counts[0]].mean(axis=0), (len(lines[0].x), 1))
    X[:, 1] = lines[0].x
    assert_close([line.y for line in lines], compute_expected(run, 2, X)[0][0].T)
    assert (plot.x.label, plot.y.label) == ("x1", "unit output")


@mark_covered("units")
def test_unit_heatmaps_share_one_scale_and_their_sum_has_the_fit_scale():
    run = make_units_run(2, (3,))
    scene = Scene.from_final_step(run)
    plot = draw_plot("units", scene)
    images = [get_layer(plot, Image, f"unit {number}") for number in (1, 2, 3)]
    untrained_scene = Scene(run.estimator)  # Its axes exclude the test rows.
    view_range = [draw_plot("fit", untrained_scene, feature=name).x.limits for name in ("x0", "x1")]
    X = build_cell_centers(view_range, images[0].values.shape)
    _, weighted, bias = compute_expected(run, 2, X)
    actual = np.column_stack([image.values.ravel() for image in images])
    assert 0.9 < np.abs(actual).max() <= 1
    assert_close(actual / np.abs(actual).max(), weighted / np.abs(weighted).max())

    total, y = get_layer(plot, Image, "sum"), run.design.y[: run.design.row_counts[0]]
    expected = 2 * (bias + weighted.sum(axis=1) - y.min()) / np.ptp(y) - 1
    # The limits of the scale are rounded outward by up to 1/24 of the range.
    assert_close(total.values.ravel(), expected.clip(-1, 1), 2 / 24)
    (left, _), (bottom, _) = images[1].view_range
    name, value = plot.tooltip_at(left + 1e-6, bottom + 1e-6).replace("−", "-").split(": ")
    assert (name, float(value)) == ("unit 2", pytest.approx(weighted[0, 1], rel=0.01))


@pytest.mark.parametrize("feature_count", [1, 2])
@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e38])
def test_axes_are_finite_for_degenerate_parameters(feature_count, value):
    run = make_units_run(feature_count, (20, 20))
    run.recording.snapshots.values[1:] = value
    for scene in (Scene(run.estimator), Scene.from_final_step(run)):
        for layer in ("1", "2"):
            plot = draw_plot("units", scene, layer=layer)
            assert -np.inf < plot.y.limits[0] < plot.y.limits[1] < np.inf


def test_network_without_hidden_layers_has_a_placeholder():
    figure = draw_figure("units", Scene.from_final_step(make_units_run(1, ())))
    assert not figure.plots
    assert "no hidden layer" in figure.caption


@pytest.mark.parametrize(
    ("case", "compute_eta", "label"),
    [("binary", logit, "logit(P(y = 1))"), ("exposure", np.log, "log(y / size)")],
)
def test_units_sum_on_the_scale_of_the_link(case, compute_eta, label):
    network = make_network(make_family_design(case, features=("a",)))
    steps, parameters = np.arange(1), network.initialize_parameters()[None]
    run = Run(1, network, Recording(Track(steps, np.ones(1)), Track(steps, parameters)), steps[:0])
    figure = draw_figure("units", Scene(network, run, 0, (run,)))
    (plot,) = figure.plots
    total = get_layer(plot, Line, "sum")
    assert_close(total.y, compute_eta(run.predict(total.x[:, None], 0)))
    assert_visible(plot, total)
    assert plot.y.label == label
    assert f"on the {network.design.family.link.name} scale" in figure.caption
