from dataclasses import replace

import numpy as np
import pytest

from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from regstudio.models.linear import LinearEstimator
from regstudio.models.unpenalized import LinearOptions
from regstudio.project.examples import load_examples
from regstudio.training import racing
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.racing import RaceOptions, create_race_loops
from tests.factories import make_design, make_linear_data


def run_race(estimator, **options):
    loops = create_race_loops(estimator, RaceOptions(**options), 3)
    return [loop.run_to_completion() for loop in loops]


def test_optimizer_race_matches_standalone_runs_from_same_initial_parameters():
    estimator = LinearEstimator(make_design(*make_linear_data(0)), LinearOptions(start="x0=2"))
    runs = run_race(estimator)
    assert [run.estimator.plan.optimizer for run in runs] == list(OPTIMIZERS)
    assert [(run.number, run.race_id) for run in runs] == [(number, 3) for number in range(3, 9)]
    assert len({(run.last_step, run.get_parameters(0).tobytes()) for run in runs}) == 1
    for run in runs:
        loop = TrainingLoop(LinearEstimator(estimator.design, run.estimator.options))
        standalone_run = loop.run_to_completion()
        assert standalone_run.recording.loss.values.tolist() == run.recording.loss.values.tolist()


def test_rate_race_varies_only_learning_rate():
    estimator = load_examples()["line"].open_project().build_estimator()
    runs = run_race(estimator, of="rates")
    assert [run.name for run in runs] == [
        f"rate {rate}" for rate in (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)
    ]
    assert [run.outcome == "diverged" for run in runs] == [False] * 4 + [True] * 2
    assert len({run.estimator.options.with_values(learning_rate=1) for run in runs}) == 1
    assert {
        run.estimator.plan.learning_rate for run in run_race(estimator, same_rate=True, steps=5)
    } == {0.01}


@pytest.mark.parametrize("pane", ["loss", "surface"])
@pytest.mark.parametrize("selected_index", [0, 2])
def test_diverged_run_does_not_dominate_view_range(pane, selected_index):
    estimator = load_examples()["line"].open_project().build_estimator()
    runs = run_race(estimator, of="rates", rates=(0.003, 0.01, 0.04), steps=300)

    def build_plot(visible_runs, selected_run):
        scene = Scene(selected_run.estimator, selected_run, 5, tuple(visible_runs), 5)
        return PANES[pane].build_figure(scene).plots[0]

    plot, stable_plot = build_plot(runs, runs[selected_index]), build_plot(runs[:2], runs[0])
    for limits, stable_limits in zip(plot.view_range, stable_plot.view_range, strict=True):
        assert np.ptp(limits) < 4 * np.ptp(stable_limits)
    colors_by_label = {layer.label: layer.color for layer in plot.layers if "rate" in layer.label}
    assert set(colors_by_label) == {run.name for run in runs}
    assert len(set(colors_by_label.values())) == 3


@pytest.mark.parametrize("rates", [(0.1,), (0.1, 0.1), tuple(range(1, 10)), (0.1, -1)])
def test_invalid_rates_raise_input_error(rates):
    with pytest.raises(InputError) as error_info:
        RaceOptions(of="rates", rates=rates)
    assert error_info.value.option_name == "rates"


def test_race_rejects_model_without_descent():
    ridge = MODELS["ridge"]
    estimator = ridge(make_design(*make_linear_data(0)), ridge.options_type())
    with pytest.raises(InputError, match="descent"):
        create_race_loops(estimator, RaceOptions(), 1)


def test_run_names_for_lesson_files_are_not_translated(monkeypatch):
    monkeypatch.setattr(racing, "gettext", lambda message, **fields: "translated")
    monkeypatch.setitem(OPTIMIZERS, "plain", replace(OPTIMIZERS["plain"], label="translated"))
    rate_race, optimizer_race = RaceOptions(of="rates", rates=(0.1, 0.2)), RaceOptions()
    assert rate_race.run_labels[0] == optimizer_race.run_labels[0] == "translated"
    assert (rate_race.run_names[0], optimizer_race.run_names[0]) == ("rate 0.1", "Plain")
