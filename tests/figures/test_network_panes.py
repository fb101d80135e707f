"""The network panes, on synthetic recordings: drawing them does not require TensorFlow."""

import numpy as np
import pytest

from regstudio.figures.catalog import PANES
from regstudio.figures.epochs import compute_epoch_losses
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Image, Segments
from regstudio.models.network.job import GRADIENT_NORMS, WEIGHT_NORMS
from regstudio.training.loop import TrainingLoop
from regstudio.training.recording import Recording, Track
from regstudio.training.run import Run
from tests.factories import create_descent_training
from tests.models.network.networks import make_network, make_nonlinear_design


def make_scene(estimator, parameters, series=None):
    steps = np.arange(3)
    snapshots = Track(steps, np.tile(parameters, (3, 1)))
    recording = Recording(Track(steps, np.ones(3)), snapshots, series=series or {})
    return Scene.from_final_step(Run(1, estimator, recording, steps[:0], "step_limit"))


def draw_numbered_network(**options):
    """Return the plot of a network with the unique weights −1, 2, −3 and so on."""
    estimator = make_network(make_nonlinear_design(), **options)
    counts = np.arange(1, estimator.architecture.parameter_count + 1, dtype=np.float32)
    parameters = counts * (-1) ** counts
    return PANES["network"].build_figure(make_scene(estimator, parameters)).plots[0]


def test_each_weight_has_one_edge_colored_by_sign():
    edges = [
        layer for layer in draw_numbered_network(layers=(2,)).layers if isinstance(layer, Segments)
    ]
    edges_by_tooltip = {
        layer.tooltip(index): layer for layer in edges for index in range(len(layer.x))
    }
    assert len(edges_by_tooltip) == sum(len(layer.x) for layer in edges) == 8
    assert edges_by_tooltip["x1 → hidden 1, unit 1\nweight −3 (standardized)"].color == "negative"
    largest_edge = edges_by_tooltip["x2 → hidden 1, unit 2\nweight 6 (standardized)"]
    assert largest_edge.color == "accent"
    assert (
        largest_edge.opacity
        > edges_by_tooltip["x0 → hidden 1, unit 2\nweight 2 (standardized)"].opacity
    )


def test_wide_layer_is_a_heatmap_with_cell_tooltips():
    plot = draw_numbered_network(layers=(100,))
    (image,) = (layer for layer in plot.layers if isinstance(layer, Image))
    assert image.values.shape == (3, 100)
    # The top left cell is the first weight, and the bottom right one the last.
    assert plot.tooltip_at(0.091, 0.999).startswith("x0 → hidden 1, unit 1\nweight −1 ")
    assert plot.tooltip_at(0.909, 0.001).startswith("x2 → hidden 1, unit 100\nweight 300 ")
    assert image.values[-1, 0] == pytest.approx(-1 / 300)
    assert image.values[0, -1] == 1
    assert plot.tooltip_at(1.5, 0.5) == plot.tooltip_at(-0.2, 0.5) == ""


@pytest.mark.parametrize(("activation", "dead_count"), [("relu", 2), ("elu", 0)])
def test_dead_units_are_marked(activation, dead_count):
    estimator = make_network(make_nonlinear_design(), activation=activation)
    parameters = estimator.architecture.initialize_parameters(0)
    estimator.architecture.unpack_weights(parameters)[0][1][[1, 4]] = -50
    figure = PANES["network"].build_figure(make_scene(estimator, parameters))
    markers = [layer for layer in figure.plots[0].layers if layer.name == "dead units"]
    names = [
        layer.tooltip(index).splitlines()[0] for layer in markers for index in range(len(layer.x))
    ]
    assert names == ["hidden 1, unit 2", "hidden 1, unit 5"][:dead_count]
    assert ("2 dead" in figure.caption) == bool(dead_count)


def test_norms_have_a_curve_per_layer():
    estimator, values = make_network(make_nonlinear_design()), np.arange(1.0, 7).reshape(3, 2)
    weights = Track(np.arange(3), values)
    series = {WEIGHT_NORMS: weights, GRADIENT_NORMS: weights[1:]}
    scene = make_scene(estimator, estimator.architecture.initialize_parameters(0), series)
    plots = PANES["norms"].build_figure(scene).plots
    curves = [
        {layer.name: layer.y.tolist() for layer in plot.layers if layer.name} for plot in plots
    ]
    assert curves == [
        {"hidden 1": [1, 3, 5], "output": [2, 4, 6]},
        {"hidden 1": [3, 5], "output": [4, 6]},
    ]


def test_activations_and_derivatives_match_closed_forms():
    scene = Scene(make_network(make_nonlinear_design(), activation="elu"))
    values, slopes = (
        PANES["activations"]
        .build_figure(scene, PaneSettings({"slopes": toggle_value}))
        .plots[0]
        .layers
        for toggle_value in ("", "on")
    )
    z = values[0].x
    assert values[-1].label == "ELU"
    np.testing.assert_allclose(values[-1].y, np.where(z > 0, z, np.exp(z) - 1), atol=1e-12)
    sigmoid = 1 / (1 + np.exp(-z))
    (slope,) = (line.y for line in slopes if line.label == "Sigmoid")
    np.testing.assert_allclose(slope, sigmoid * (1 - sigmoid), atol=1e-6)


def test_epoch_losses_are_weighted_by_batch_size_in_each_run_segment():
    design, options = make_nonlinear_design(), {"loss": "mae", "steps": 20}
    parent = create_descent_training(design, batch_size=32, **options).run_to_completion()
    run = TrainingLoop(
        create_descent_training(design, batch_size=40, **options).run.estimator, 2, (parent, 7)
    ).run_to_completion()
    epochs, losses = compute_epoch_losses(run), run.recording.loss.values
    assert epochs.steps.tolist() == [0, 3, 6, 10, 12, 14, 16, 18, 20]
    assert epochs.values[2] == pytest.approx(losses[3:6] @ [32, 32, 13] / 77)
    assert epochs.values[-1] == pytest.approx(losses[18:20] @ [40, 37] / 77)


def test_smooth_toggle_averages_gradient_norms():
    estimator, steps = make_network(make_nonlinear_design()), np.arange(1_000)
    noisy_norms = Track(steps, np.tile([[1.0, 10], [3, 30]], (500, 1)))
    snapshots = Track(steps[:1], estimator.architecture.initialize_parameters(0)[None])
    series = {WEIGHT_NORMS: noisy_norms, GRADIENT_NORMS: noisy_norms[1:]}
    recording = Recording(Track(steps, np.ones(1_000)), snapshots, series=series)
    scene = Scene.from_final_step(Run(1, estimator, recording, steps[:0], "step_limit"))
    smooth, raw = (
        PANES["norms"].build_figure(scene, PaneSettings({"smooth": toggle_value}))
        for toggle_value in ("on", "")
    )
    assert set(smooth.plots[1].layers[1].y[1:]) == {20}
    assert set(raw.plots[1].layers[1].y) == {10, 30}
