"""The regularization path as a run with a step per penalty, against scikit-learn."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import ElasticNet, HuberRegressor, Lasso, Ridge

from regstudio.analysis.step_summary import summarize_step
from regstudio.errors import InputError
from regstudio.export.animation import FrameRenderer, Timing, schedule_frames
from regstudio.export.page_layout import View
from regstudio.export.style import Style
from regstudio.figures.catalog import PANES
from regstudio.figures.penalty_path import round_penalty
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Rule
from regstudio.formatting import format_number
from regstudio.models.penalized.base import PenalizedEstimator
from regstudio.project.file import load_project
from regstudio.training.path_run import get_path_run
from regstudio.training.recording import Track
from tests.factories import make_numeric_table
from tests.figures.coordinates import draw_plot, find_layers, get_layer
from tests.fitting import fit_model

REGRESSORS = {"ridge": Ridge, "lasso": Lasso, "elastic-net": ElasticNet, "huber": HuberRegressor}
X = np.linspace(1, 9, 30)
Y = 3 * X + np.random.default_rng(0).normal(0, 4, 30)
TABLE = make_numeric_table(x=X, y=Y)


@pytest.mark.parametrize("model", REGRESSORS)
def test_panes_and_summary_follow_penalty(model):
    run = fit_model(TABLE, model)
    path_run = get_path_run(run)
    step = path_run.last_step * 5 // 6
    scene, penalty = Scene.from_final_step(run).with_path_step(step), path_run.penalties[step]
    regressor = REGRESSORS[model](alpha=penalty).fit(stats.zscore(X)[:, None], stats.zscore(Y))

    def predict_target(x):
        return regressor.predict((x[:, None] - X.mean()) / X.std()) * Y.std() + Y.mean()

    curve = find_layers(draw_plot("fit", scene), Line)[-1]
    assert curve.label == f"penalty {format_number(penalty)}"
    assert curve.y == pytest.approx(predict_target(curve.x), rel=1e-3, abs=1e-2)
    expected_loss = np.mean((predict_target(X) - Y) ** 2)
    assert path_run.recording.loss.values[step] == pytest.approx(expected_loss, rel=1e-3)
    assert (
        summarize_step(path_run, step).updates[0].startswith(f"penalty {format_number(penalty)};")
    )
    for pane_name in ("path", "penalty"):
        plot = draw_plot(pane_name, scene)
        assert get_layer(plot, Rule, "cursor").value == penalty
        assert get_layer(plot, Rule, "penalty").value == run.estimator.get_penalty(run.recording)
    marker, errors = get_layer(plot, Points), get_layer(plot, Line)
    assert marker.y == pytest.approx(errors.y[errors.x == penalty])
    for pane in PANES.values():
        assert pane.is_applicable(scene) == pane.is_applicable(Scene.from_final_step(run))


@pytest.mark.parametrize("penalty", [None, 0.0123, 1e15])
def test_final_step_of_path_is_the_stored_result(penalty):
    run = fit_model(TABLE, "lasso", degree=3, penalty=penalty)
    path_run = get_path_run(run)
    assert (run.last_step, run.outcome) == (0, "solved")
    assert len(path_run.penalties) == path_run.last_step + 1 == 80 + (penalty is not None)
    assert (np.diff(path_run.penalties) > 0).all()
    assert path_run.penalties[path_run.final_step] == run.estimator.get_penalty(run.recording)
    assert np.array_equal(path_run.get_parameters(path_run.final_step), run.get_parameters(0))
    assert path_run.recording.loss.values[path_run.final_step] == run.recording.loss.values[0]
    assert get_path_run(run) is path_run
    assert get_path_run(replace(run, name="renamed")).title == "renamed"


def test_format_1_runs_have_a_path():
    project = load_project(Path(__file__).parents[1] / "project/file/version-1.regstudio")
    runs = [run for run in project.runs if isinstance(run.estimator, PenalizedEstimator)]
    assert runs
    for run in runs:
        path_run = get_path_run(run)
        assert path_run.last_step >= 15
        coefficients = path_run.compute_coefficients(path_run.final_step)
        assert np.array_equal(coefficients, run.compute_coefficients(0))


@pytest.mark.parametrize("name", ["penalty", "path_penalties", "path_parameters", "path_errors"])
def test_invalid_path_series_is_rejected(name):
    run = fit_model(TABLE, "ridge")
    run.estimator.validate_recording(run.recording)
    for track in (Track(), Track(np.zeros(1, np.int64), np.ones((1, 3)))):
        recording = replace(run.recording, series={**run.recording.series, name: track})
        with pytest.raises(InputError, match="regularization path"):
            run.estimator.validate_recording(recording)


def test_set_penalty_uses_curve_of_matching_cross_validated_run():
    source_run = fit_model(TABLE, "ridge")
    run = replace(fit_model(TABLE, "ridge", penalty=2.0), number=2)
    scene = replace(Scene.from_final_step(run), runs=(source_run, run))
    plot = draw_plot("penalty", scene)
    expected_curve = get_layer(draw_plot("penalty", Scene.from_final_step(source_run)), Line)
    assert np.array_equal(get_layer(plot, Line).y, expected_curve.y)
    assert get_layer(plot, Rule, "penalty").value == 2
    assert [round_penalty(scene, x) for x in (1.2345, 1e99)] == [1.23, 30_000]
    other_run = fit_model(TABLE, "ridge", degree=2)
    assert not PANES["penalty"].is_applicable(replace(scene, runs=(other_run, run)))


def test_animation_shows_each_penalty_equally_and_ends_on_result():
    scene = Scene.from_final_step(fit_model(TABLE, "ridge"))
    *schedule, final_frames = schedule_frames(scene, Timing())
    assert [step for step, _ in schedule] == list(range(80))
    assert {count for _, count in schedule} == {2, 3}
    assert final_frames == (None, 30)
    renderer = FrameRenderer([View(PANES["fit"])], scene, Style(dpi=50))
    final_frame = renderer.render_frame(None)
    assert not np.array_equal(renderer.render_frame(79), final_frame)
    assert np.array_equal(renderer.render_frame(get_path_run(scene.run).final_step), final_frame)


@pytest.mark.parametrize("pane_name", ["loss", "parameters"])
def test_step_panes_plot_the_path_against_penalty(pane_name):
    run = fit_model(TABLE, "ridge")
    plot = draw_plot(pane_name, Scene.from_final_step(run))
    assert (plot.x.label, plot.x.is_log) == ("penalty", True)
    line = find_layers(plot, Line)[0]
    slopes = np.cov(X, Y)[0, 1] / X.var(ddof=1) * len(X) / (len(X) + line.x)
    losses = [np.var(Y - slope * X) for slope in slopes]
    assert line.y == pytest.approx(losses if pane_name == "loss" else slopes)
