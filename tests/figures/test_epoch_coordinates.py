"""The epoch axis, the standardized loss and the annotations of the loss pane."""

from dataclasses import replace

import numpy as np
import pytest

from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Rule, Span
from regstudio.training.loop import TrainingLoop
from regstudio.training.recording import Recording, Track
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
from tests.figures.test_descent_coordinates import (
    CASE_NAMES,
    STEPS,
    compute_descent,
    compute_mse,
    make_descent_case,
)
from tests.figures.test_network_coordinates import make_run


@pytest.fixture(scope="module")
def design():
    """Return a design with 20 training rows."""
    X, y = make_linear_data(0, feature_count=1)
    return make_design(X[:40], y[:40], validation=0.5, test=0.0)


def train_run(design, batch_size, **options):
    options = {"steps": 40, "batch_size": batch_size} | options
    return create_descent_training(design, **options).run_to_completion()


def list_vertical_rules(plot):
    return [rule.value for rule in find_layers(plot, Rule) if rule.is_vertical]


@mark_covered("loss", "epochs")
def test_loss_counts_each_overlay_in_its_own_epochs(design):
    run, overlay = train_run(design, 5), replace(train_run(design, 10), number=2)
    scene = Scene(run.estimator, run, 10, (run, overlay))
    plot, step_plot = draw_plot("loss", scene), draw_plot("loss", scene, epochs="")
    assert (plot.x.label, step_plot.x.label) == ("epoch", "step")
    assert (list_vertical_rules(plot), list_vertical_rules(step_plot)) == ([2.5], [10])
    future, past = find_layers(plot, Line, "training")
    assert_coordinates(future, np.arange(41) / 4, run.recording.loss.values)
    assert past.x[-1] == 2.5
    assert_close(get_layer(plot, Line, "validation, run 2").x, np.arange(21))
    assert_close(get_layer(step_plot, Line, "run 2").x, np.arange(0, 41, 2))
    assert 20 < plot.x.limits[1] < 21


def test_step_axis_is_the_default_for_a_full_batch_and_a_race_of_batch_sizes(design):
    figure = draw_figure("loss", Scene.from_final_step(train_run(design, None)))
    assert figure.plots[0].x.label == "step"
    assert "epochs" not in [choice.key for choice in figure.choices]
    runs = tuple(replace(train_run(design, size), number=size, race_id=5) for size in (5, 10))
    assert draw_plot("loss", Scene(runs[0].estimator, runs[0], 3, runs, 3)).x.label == "step"


@mark_covered("parameters", "epochs")
@pytest.mark.parametrize(("pane_name", "layer_name"), [("loss", "training"), ("parameters", "w")])
def test_zoom_in_epochs_selects_every_step_within_them(design, pane_name, layer_name):
    scene = Scene.from_final_step(train_run(design, 5, steps=2_000))
    plot = draw_figure(pane_name, scene, zoom={0: ((300, 310), (0.1, 1))}).plots[0]
    assert plot.x.label == "epoch"
    assert_close(get_layer(plot, Line, layer_name).x, np.arange(1_199, 1_242) / 4)


@mark_covered("norms", "epochs")
def test_norms_count_in_epochs():
    run, _, weight_norms, _ = make_run(step_count=10)
    epoch_length = run.estimator.plan.steps_per_epoch
    plots = draw_figure("norms", Scene(run.estimator, run, 4, (run,))).plots
    assert [plot.x.label for plot in plots] == ["epoch", "epoch"]
    assert list_vertical_rules(plots[1]) == [4 / epoch_length]
    past = find_layers(plots[0], Line, "output")[1]
    assert_coordinates(past, np.arange(5) / epoch_length, weight_norms[:5, 1])


def test_epochs_of_a_branch_with_another_batch_size_count_its_validations(design):
    estimator = train_run(design, 7).estimator
    run = TrainingLoop(estimator, 2, (train_run(design, 5), 10)).run_to_completion()
    plot = draw_plot("loss", Scene.from_final_step(run))
    assert run.recording.validation.steps[:5].tolist() == [0, 4, 8, 12, 15]
    assert_close(get_layer(plot, Line, "validation").x[:13], np.arange(13))
    assert get_layer(plot, Rule, "branch").value == 2.5


def test_early_stopping_markers_and_message_agree_with_the_epoch_axis(design):
    run = train_run(design, 5, steps=4_000, learning_rate=0.1, early_stopping=True, patience=3)
    plot = draw_plot("loss", Scene.from_final_step(run))
    best_epoch = run.recording.validation.values.argmin()
    assert get_layer(plot, Points, "best step").x == [best_epoch]
    assert list_vertical_rules(plot) == [best_epoch, best_epoch + 3]
    spans = {(span.start, span.end) for span in find_layers(plot, Span)}
    assert spans == {(best_epoch, best_epoch + 3)}
    assert f"(epoch {best_epoch + 3}):" in run.message
    assert f"(epoch {best_epoch})." in run.message


@mark_covered("loss", "standardized_loss")
@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_standardized_loss_is_divided_by_the_training_variance(case_name):
    case = make_descent_case(case_name)
    plot, (_, path) = draw_plot("loss", case.scene, standardized_loss="on"), compute_descent(case)
    variance = case.get_target(case.training).var()
    assert get_labels(plot) == ("step", "standardized MSE")
    for partition in ("training", "validation"):
        curve = get_layer(plot, Line, partition)
        assert_coordinates(curve, STEPS, compute_mse(case, path, partition) / variance)
        assert_visible(plot, curve)
    minimum = compute_mse(case, case.fit_reference().params)
    assert_close(get_layer(plot, Rule, "lowest possible").value, minimum / variance)
    test_marker = get_layer(plot, Points, "test")
    assert_coordinates(test_marker, STEPS[-1:], compute_mse(case, path[-1:], "test") / variance)
    live_scene = Scene.from_final_step(replace(case.run, outcome=None))
    assert not find_layers(draw_plot("loss", live_scene, standardized_loss="on"), Points, "test")


@pytest.mark.parametrize("number", [1, 2, 6])
def test_partition_colors_match_the_fit_pane_in_every_run(design, number):
    scene = Scene.from_final_step(replace(train_run(design, 5), number=number))
    for partition in ("training", "validation"):
        expected = get_layer(draw_plot("fit", scene), Points, partition).color
        assert get_layer(draw_plot("loss", scene), Line, partition).color == expected


@pytest.mark.parametrize(
    ("slope", "noise", "dip_epoch", "is_overfitting"),
    [
        (0, 1, 30, False),
        (0, 1, 95, False),
        (0.1, 1, 10, True),
        (0.01, 0, 10, True),
    ],
)
def test_overfitting_needs_a_sustained_rise(design, slope, noise, dip_epoch, is_overfitting):
    run, steps = train_run(design, None, steps=1), np.arange(101)
    for seed in range(10):
        losses = 12 + slope * steps + noise * np.random.default_rng(seed).normal(size=101)
        losses[dip_epoch] = 7
        training = Track(steps, 10 / (1.0 + steps))
        recording = Recording(training, run.recording.snapshots, Track(steps, losses))
        scene = Scene.from_final_step(replace(run, recording=recording, memo={}))
        spans = [(span.label, span.start) for span in find_layers(draw_plot("loss", scene), Span)]
        assert spans == [("overfitting", dip_epoch)] * is_overfitting


@pytest.mark.parametrize("pane_name", PANES)
def test_no_pane_asks_to_train_during_training(pane_name):
    runs = make_descent_case("mixed").run, make_case("mixed", "ridge").run, make_run()[0]
    for run in runs:
        figure = PANES[pane_name].build_figure(Scene(run.estimator, is_training=True))
        assert "Press Train" not in figure.caption + figure.hint
