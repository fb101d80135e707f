"""The network panes, against closed forms. The recordings are synthetic."""

import numpy as np
import pytest
from scipy.special import expit

from regstudio.figures.network import diagram
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Image, Line, Points, Rule, Segments, Text
from regstudio.models.network.job import GRADIENT_NORMS, WEIGHT_NORMS
from regstudio.training.recording import Recording, Track
from regstudio.training.run import Run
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
from tests.models.network.networks import make_network, make_nonlinear_design


def make_run(unit_count=2, step_count=3):
    """Return a 3-`unit_count`-1 network's run, and its random parameters and norms by step."""
    generator, steps = np.random.default_rng(0), np.arange(step_count)
    parameters = generator.normal(size=(step_count, 5 * unit_count + 1))
    weight_norms, gradient_norms = generator.uniform(1, 9, (2, step_count, 2))
    series = {WEIGHT_NORMS: Track(steps, weight_norms)}
    series[GRADIENT_NORMS] = Track(steps[1:], gradient_norms[1:])
    recording = Recording(
        Track(steps, np.ones(step_count)), Track(steps, parameters), series=series
    )
    estimator = make_network(make_nonlinear_design(), layers=(unit_count,), activation="tanh")
    run = Run(1, estimator, recording, steps[:0], "step_limit")
    return run, parameters, weight_norms, gradient_norms


def test_deep_network_has_unit_counts_as_titles_and_its_activation_in_the_caption():
    network = make_network(make_nonlinear_design(), layers=(6, 5, 4), activation="tanh")
    figure = diagram.build_figure(Scene(network, None, 0, ()), PaneSettings())
    titles = [text.text for text in find_layers(figure.plots[0], Text) if text.y < 0]
    assert titles == ["3", "6", "5", "4", "1"]
    assert "tanh" in figure.caption


@mark_covered("network")
@pytest.mark.parametrize("step", [0, 2])
def test_network_units_edges_and_labels(step):
    run, parameters, *_ = make_run()
    plot = draw_plot("network", Scene(run.estimator, run, step, (run,)))
    unit_positions = [[5 / 6, 1 / 2, 1 / 6], [3 / 4, 1 / 4], [1 / 2]]
    names = [["x0", "x1", "x2"], ["hidden 1, unit 1", "hidden 1, unit 2"], ["y"]]
    for column, (units, y) in enumerate(
        zip(find_layers(plot, Points), unit_positions, strict=True)
    ):
        assert_coordinates(units, [column] * len(y), y)
        assert [units.tooltip(index).splitlines()[0] for index in range(len(y))] == names[column]
    texts = {text.text: text for text in find_layers(plot, Text)}
    assert_close([texts[name].y for name in names[0]], unit_positions[0])
    assert [texts[title].x for title in ("3 inputs", "2 tanh", "output")] == [0, 1, 2]
    edges = {
        group.tooltip(index): (*group.x[index], *group.y[index], group.color)
        for group in find_layers(plot, Segments)
        for index in range(len(group.x))
    }
    assert len(edges) == 8
    kernels = parameters[step, :6].reshape(3, 2), parameters[step, 8:10].reshape(2, 1)
    for column, kernel in enumerate(kernels):
        for (source, unit), weight in np.ndenumerate(kernel):
            tooltip = f"{names[column][source]} → {names[column + 1][unit]}\nweight {weight:.4g}"
            *actual, color = edges[tooltip.replace("-", "−") + " (standardized)"]
            y = unit_positions[column][source], unit_positions[column + 1][unit]
            assert_close(actual, [column, column + 1, *y])
            assert color == ("accent" if weight > 0 else "negative")


def test_network_heatmap_has_the_first_input_at_the_top():
    run, parameters, *_ = make_run(unit_count=100)
    kernel = parameters[-1, :300].reshape(3, 100)
    expected = np.clip(kernel / (2.5 * np.sqrt(np.mean(kernel**2))), -1, 1)
    heatmap = get_layer(draw_plot("network", Scene.from_final_step(run)), Image)
    assert_close(heatmap.values[::-1], expected)
    assert_close(heatmap.view_range, [(0.09, 0.91), (0, 1)])


@mark_covered("norms", "log_x")
@pytest.mark.parametrize("log_x", ["", "on"])
def test_norms_are_split_at_the_cursor(log_x):
    run, _, *norms = make_run(step_count=10)
    plots = draw_figure("norms", Scene(run.estimator, run, 4, (run,)), log_x=log_x, epochs="").plots
    assert [get_labels(plot) for plot in plots] == [
        ("step", "weight norm"),
        ("step", "gradient norm"),
    ]
    for first_step, (plot, values) in enumerate(zip(plots, norms, strict=True)):
        assert (plot.x.is_log, plot.y.is_log) == (bool(log_x), first_step == 1)
        assert get_layer(plot, Rule).value == 4
        for name, column in zip(("hidden 1", "output"), values.T, strict=True):
            future, past = find_layers(plot, Line, name)
            assert_coordinates(past, np.arange(first_step, 5), column[first_step:5])
            assert_coordinates(future, np.arange(4, 10), column[4:])


@mark_covered("norms", "smooth")
@pytest.mark.parametrize("log_x", ["", "on"])
def test_smoothed_gradient_norms_are_means_since_the_previous_point(log_x):
    run, _, _, norms = make_run(step_count=300)
    smooth, raw = (
        draw_figure(
            "norms", Scene.from_final_step(run), smooth=value, log_x=log_x, epochs=""
        ).plots[1]
        for value in ("on", "")
    )
    assert_coordinates(get_layer(raw, Line, "output"), np.arange(1, 300), norms[1:, 1])
    curve = get_layer(smooth, Line, "output")
    assert curve.x[-1] == 299
    assert 20 < len(curve.x) <= 64
    blocks = np.split(norms[1:, 1], curve.x[:-1].astype(int))
    assert_close(curve.y, [block.mean() for block in blocks])


@mark_covered("activations", "slopes")
@pytest.mark.parametrize("slopes", ["", "on"])
def test_activations_and_their_left_derivatives(slopes):
    plot = draw_plot(
        "activations",
        Scene(make_network(make_nonlinear_design(), activation="tanh")),
        slopes=slopes,
    )
    z = np.linspace(-3, 3, 241)
    expected = {
        "ReLU": (np.maximum(z, 0), z > 0),
        "Sigmoid": (expit(z), expit(z) * expit(-z)),
        "ELU": (np.where(z > 0, z, np.expm1(z)), np.where(z > 0, 1, np.exp(z))),
        "Linear": (z, np.ones_like(z)),
        "tanh": (np.tanh(z), np.cosh(z) ** -2),
    }
    assert plot.y.label == ("slope" if slopes else "output")
    assert [line.label for line in plot.layers] == list(expected)
    assert max(plot.layers, key=lambda line: line.width).label == "tanh"
    for line in plot.layers:
        assert_coordinates(line, z, expected[line.label][bool(slopes)], 1e-5)
