from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from regstudio.data.reading import ReadOptions
from regstudio.errors import InputError
from regstudio.models.formula.model import FormulaEstimator
from regstudio.models.formula.options import FormulaOptions
from regstudio.models.linear import LinearEstimator
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.network.options import NetworkOptions
from regstudio.models.unpenalized import LinearOptions
from regstudio.project.file import save_project
from regstudio.project.opening import open_file
from regstudio.project.project import Project
from regstudio.training import loop
from regstudio.training.branching import (
    BRANCHABLE_OPTIONS,
    create_branch_estimator,
    describe_origin,
    format_effective_settings,
    get_branch_error,
)
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import SCHEDULES
from regstudio.training.recording import Recorder
from tests.factories import create_descent_training, make_design, make_linear_data


def run_in_random_chunks(training_loop, generator):
    while not training_loop.run.has_ended:
        training_loop.advance_steps(int(generator.choice([1, 2, 7, 50, 1000])))
    return training_loop.run


def create_branch(parent, step, **changes):
    options = parent.get_estimator_at(step + 1).options.with_implied_values(**changes)
    estimator, branch_step = create_branch_estimator(parent, step, options)
    return TrainingLoop(estimator, parent.number + 1, (parent, branch_step))


def assert_runs_equal(run, expected_run):
    assert (run.outcome, run.last_step) == (expected_run.outcome, expected_run.last_step)
    assert run.improvement_steps.tolist() == expected_run.improvement_steps.tolist()
    actual, expected = run.recording, expected_run.recording
    for name in ("loss", "validation"):
        actual_track, expected_track = getattr(actual, name), getattr(expected, name)
        assert actual_track.steps.tolist() == expected_track.steps.tolist()
        assert actual_track.values.tobytes() == expected_track.values.tobytes()
    assert (np.diff(actual.snapshots.steps) > 0).all()
    assert run.find_snapshot_step(run.final_step) == run.final_step == expected_run.final_step
    common_steps = np.intersect1d(actual.snapshots.steps, expected.snapshots.steps)
    for step in {run.final_step, *common_steps}:
        assert run.get_parameters(step).tobytes() == expected_run.get_parameters(step).tobytes()


def draw_options(generator):
    def choose_value(*values):
        return values[generator.integers(len(values))]

    return {
        "optimizer": choose_value(None, *OPTIMIZERS),
        "learning_rate": choose_value(None, 0.01, 0.05),
        "batch_size": choose_value(None, 1, 7, 16),
        "schedule": choose_value(None, *SCHEDULES),
        "early_stopping": choose_value(False, True),
        "patience": choose_value(2, 10),
    }


def create_linear_estimator(seed, /, **options):
    design = make_design(*make_linear_data(seed), validation=0.3)
    return LinearEstimator(design, LinearOptions(solver="descent", **options))


def create_formula_estimator(seed, /, **options):
    x = np.linspace(0, 3, 40)
    y = 4 * np.exp(-x) + np.random.default_rng(seed).normal(0, 0.2, 40)
    formula_options = {"formula": "a*exp(-k*x0)", "start": "a=2, k=0.5", "bounds": "k>0.1"}
    design = make_design(x[:, None], y, validation=0.3)
    return FormulaEstimator(design, FormulaOptions(solver="descent", **formula_options, **options))


@pytest.fixture
def small_snapshot_limit(monkeypatch):
    """Limit a recording to 20 snapshots of 4 parameters."""
    monkeypatch.setattr(loop, "Recorder", partial(Recorder, 640))


@pytest.mark.parametrize("seed", range(40))
def test_unchanged_branch_is_bitwise_equal_to_parent(seed, request):
    generator = np.random.default_rng(seed)
    if seed % 2:
        request.getfixturevalue("small_snapshot_limit")
    create_estimator = create_formula_estimator if seed % 5 == 0 else create_linear_estimator
    loss = ("mse", "mse", "huber")[seed % 3]
    estimator = create_estimator(seed, **draw_options(generator), loss=loss, steps=150, seed=seed)
    parent = run_in_random_chunks(TrainingLoop(estimator), generator)
    for step in (0, int(generator.integers(parent.last_step)), parent.last_step - 1):
        assert_runs_equal(run_in_random_chunks(create_branch(parent, step), generator), parent)


@pytest.mark.parametrize("seed", range(24))
def test_unchanged_branch_is_bitwise_equal_to_multi_segment_parent(seed, request):
    generator = np.random.default_rng(seed)
    if seed % 2:
        request.getfixturevalue("small_snapshot_limit")
    create_estimator = create_formula_estimator if seed % 6 == 0 else create_linear_estimator
    run = run_in_random_chunks(TrainingLoop(create_estimator(seed, steps=120)), generator)
    for _ in range(3):
        step = int(generator.integers(run.last_step))
        run = run_in_random_chunks(create_branch(run, step, **draw_options(generator)), generator)
    boundary_steps = {
        segment.last_step + offset for segment in run.segments for offset in (-1, 0, 1)
    }
    for step in (step for step in boundary_steps | {0} if 0 <= step < run.last_step):
        assert_runs_equal(run_in_random_chunks(create_branch(run, step), generator), run)


def test_branch_between_downsampled_checkpoints_reproduces_converged_run():
    training_loop = TrainingLoop(create_linear_estimator(1, learning_rate=0.02))
    while not training_loop.run.has_ended:
        training_loop.advance_steps(1)
    parent = training_loop.run
    assert parent.outcome == "converged"
    assert 101 not in [state.step for state in parent.recording.checkpoints]
    assert_runs_equal(create_branch(parent, 101).run_to_completion(), parent)


def test_replay_crosses_optimizer_change():
    root = TrainingLoop(create_linear_estimator(2, steps=60)).run_to_completion()
    parent = create_branch(root, 20, optimizer="adam").run_to_completion()
    recording = replace(parent.recording, checkpoints=parent.recording.checkpoints[:1])
    sparse_parent = replace(parent, recording=recording)
    for step in (20, 21, 45):
        assert_runs_equal(create_branch(sparse_parent, step).run_to_completion(), parent)


def test_network_branch_reproduces_dropout_and_adam_state():
    if reason := NetworkEstimator.get_unavailable_reason():
        pytest.skip(reason)
    generator = np.random.default_rng(0)
    design = make_design(*make_linear_data(3), validation=0.3)
    options = NetworkOptions(layers=(5,), batch_size=8, dropout=0.2, steps=90)
    parent = TrainingLoop(NetworkEstimator(design, options)).run_to_completion()
    for step in (0, 37):
        assert_runs_equal(run_in_random_chunks(create_branch(parent, step), generator), parent)
    low_rate_branch = run_in_random_chunks(
        create_branch(parent, 37, learning_rate=0.0001), generator
    )
    assert low_rate_branch.get_parameters(38).tobytes() != parent.get_parameters(38).tobytes()
    assert_runs_equal(
        run_in_random_chunks(create_branch(low_rate_branch, 50), generator), low_rate_branch
    )


def test_branch_saved_without_parent_can_be_branched(tmp_path):
    parent = TrainingLoop(
        create_linear_estimator(4, optimizer="adam", batch_size=8, steps=80)
    ).run_to_completion()
    child = create_branch(parent, 30, optimizer="momentum").run_to_completion()
    save_project(Project(child.design.source, runs=(child,)), path := tmp_path / "a.regstudio")
    (reopened,) = open_file(path, ReadOptions()).runs
    for step in (11, 30, 55):
        assert_runs_equal(create_branch(reopened, step).run_to_completion(), child)
    assert describe_origin(reopened).startswith("From run 1 at step 30: optimizer Adam → Momentum")


def test_changed_branch_matches_reference_updates():
    X, y = make_linear_data(5)
    options = {"optimizer": "momentum", "learning_rate": 0.01, "standardize": False, "steps": 30}
    parent = create_descent_training(make_design(X, y), **options).run_to_completion()
    parent_losses = parent.recording.loss.values.copy()
    child = create_branch(parent, 10, learning_rate=0.05).run_to_completion()
    grandchild = create_branch(child, 20, optimizer="plain").run_to_completion()

    A, w, velocity = np.column_stack([np.ones(len(y)), X]), np.zeros(4), 0
    for step in range(30):
        scaled_gradient = (0.01 if step < 10 else 0.05) * 2 * A.T @ (A @ w - y) / len(y)
        velocity = (0.9 if step < 20 else 0) * velocity - scaled_gradient
        w = w + velocity
    assert grandchild.compute_coefficients(30) == pytest.approx(w, rel=1e-10)
    assert [segment.last_step for segment in grandchild.segments] == [10, 20]
    assert parent.recording.loss.values.tolist() == parent_losses.tolist()


def test_branch_restores_best_snapshot_dropped_by_downsampling(request):
    estimator = create_linear_estimator(
        6, learning_rate=0.002, steps=400, early_stopping=True, patience=5
    )
    full_run = TrainingLoop(estimator).run_to_completion()
    request.getfixturevalue("small_snapshot_limit")
    parent = TrainingLoop(estimator).run_to_completion()
    assert parent.find_snapshot_step(101) != 101
    # A learning rate of 1.1 increases the loss, so step 101 remains the best step.
    child = create_branch(parent, 101, learning_rate=1.1).run_to_completion()
    assert (child.outcome, child.final_step) == ("stopped_early", 101)
    assert child.get_parameters(101).tolist() == full_run.get_parameters(101).tolist()


def test_explicit_learning_rate_keeps_automatically_selected_optimizer():
    x = np.linspace(0, 1, 30)
    design = make_design(x[:, None], np.sin(6 * x))
    parent = create_descent_training(design, degree=7, steps=50).run_to_completion()
    assert parent.estimator.plan.optimizer == "nesterov"
    child = create_branch(parent, 20, learning_rate=0.01).run_to_completion()
    assert child.estimator.plan == replace(parent.estimator.plan, learning_rate=0.01)
    assert describe_origin(child).endswith("→ 0.01")


def test_automatic_learning_rate_adapts_to_new_batch_size():
    parent = TrainingLoop(create_linear_estimator(7)).run_to_completion()
    child = create_branch(parent, 10, batch_size=1).run_to_completion()
    assert child.estimator.plan.learning_rate < parent.estimator.plan.learning_rate
    assert child.outcome == "step_limit"
    assert "batch size all rows → 1" in describe_origin(child)


def test_branch_without_remaining_steps_extends_step_limit():
    parent = TrainingLoop(create_linear_estimator(8, batch_size=2, epochs=3)).run_to_completion()
    assert (
        create_branch(parent, parent.last_step).run_to_completion().last_step
        == 2 * parent.last_step
    )
    assert create_branch(parent, 40, batch_size=None).run_to_completion().last_step == 43


def test_branch_at_early_stop_resets_wait_count():
    estimator = create_linear_estimator(9, learning_rate=0.2, early_stopping=True, min_delta=0.01)
    parent = TrainingLoop(estimator).run_to_completion()
    assert parent.outcome == "stopped_early"
    assert (
        create_branch(parent, parent.last_step).run_to_completion().last_step
        == parent.last_step + 100
    )


def test_invalid_branch_reports_cause():
    design = make_design(*make_linear_data(0))
    parent = create_descent_training(design, steps=5).run_to_completion()
    options = parent.estimator.options
    exact_run = TrainingLoop(LinearEstimator(design, LinearOptions())).run_to_completion()
    assert "Standardize" in get_branch_error(parent, options.with_values(standardize=False))
    assert "validation rows" in get_branch_error(parent, options.with_values(early_stopping=True))
    assert "model" in get_branch_error(parent, NetworkOptions())
    assert "descent" in get_branch_error(exact_run, exact_run.estimator.options)
    with pytest.raises(InputError, match="no step 6"):
        TrainingLoop(parent.estimator, 2, (parent, 6))


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_effective_settings_are_keyed_by_option_name(schedule):
    estimator = create_linear_estimator(
        0, optimizer="adam", learning_rate=0.5, schedule=schedule, early_stopping=True
    )
    settings = format_effective_settings(estimator)
    assert settings.keys() <= BRANCHABLE_OPTIONS - {"momentum"}
    assert (settings["learning_rate"], settings["early_stopping"]) == ("0.5", "on")
    assert settings["schedule"] == SCHEDULES[schedule].lower()
