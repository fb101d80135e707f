import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.models.network.options import NetworkOptions
from regstudio.training import loop
from regstudio.training.loop import TrainingLoop
from regstudio.training.recording import Recorder
from tests.factories import make_design
from tests.models.network.networks import (
    advance_to_step,
    make_network,
    make_nonlinear_design,
    train_network,
)

pytestmark = pytest.mark.usefixtures("needs_tensorflow")


def assert_recordings_equal(actual_run, expected_run):
    actual, expected = actual_run.recording, expected_run.recording
    np.testing.assert_array_equal(actual.loss.values, expected.loss.values)
    np.testing.assert_array_equal(actual.validation.values, expected.validation.values)
    np.testing.assert_array_equal(actual.snapshots.values[-1], expected.snapshots.values[-1])
    for name, track in actual.series.items():
        np.testing.assert_array_equal(track.steps, expected.series[name].steps)
        np.testing.assert_array_equal(track.values, expected.series[name].values)


@pytest.mark.parametrize("options", [{"dropout": 0.3}, {"batch_size": None}])
def test_interleaved_runs_with_random_chunk_sizes_match_sequential_runs(options):
    design, generator = make_nonlinear_design(), np.random.default_rng(1)
    # With this step limit, only some steps have a snapshot.
    options |= {"steps": 100_000, "patience": 30}
    trainings = [TrainingLoop(make_network(design, seed=seed, **options)) for seed in (0, 1)]
    while active_trainings := [training for training in trainings if not training.run.has_ended]:
        training = active_trainings[generator.integers(len(active_trainings))]
        step_count = int(generator.integers(1, 14))
        previous_step = training.run.last_step
        training.advance_steps(step_count)
        run = training.run
        assert run.last_step - previous_step <= step_count
        assert run.last_step < 0 or run.find_snapshot_step(run.last_step) == run.last_step
    for seed, training in enumerate(trainings):
        assert_recordings_equal(training.run, train_network(design, seed=seed, **options))
    assert trainings[0].run.recording.loss.values[0] != trainings[1].run.recording.loss.values[0]


def test_step_loss_is_next_batch_loss_in_original_units():
    design = make_nonlinear_design()
    run = train_network(design, steps=11, early_stopping=False)
    for step, rows in zip(range(12), run.estimator.plan.iterate_batches(0), strict=False):
        errors = run.predict(design.X[rows], step) - design.y[rows]
        assert run.recording.loss.values[step] == pytest.approx(np.mean(errors**2), rel=1e-5)
    validation_mse = get_fit_result(run, 10).scores[Partition.VALIDATION].mse
    assert run.recording.validation.values[-1] == pytest.approx(validation_mse, rel=1e-5)


def test_inverted_dropout_adds_expected_variance_to_training_loss_only():
    design = make_nonlinear_design()
    run = train_network(design, dropout=0.3, learning_rate=1e-30, epochs=600, early_stopping=False)
    (kernel, bias), (output_kernel, _) = run.estimator.architecture.unpack_weights(
        run.get_parameters(0)
    )
    input_scaler, target_scaler = run.estimator.scalers
    activations = np.maximum(input_scaler.transform(design.X[:77]) @ kernel + bias, 0)
    contributions = activations * output_kernel.T * target_scaler.scale
    dropout_variance = np.mean(np.sum(contributions**2, axis=1)) * 0.3 / 0.7
    scores = get_fit_result(run, 0).scores
    excess_loss = run.recording.loss.values.mean() - scores[Partition.TRAIN].mse
    assert excess_loss == pytest.approx(dropout_variance, rel=0.1)
    assert run.recording.validation.values == pytest.approx(
        scores[Partition.VALIDATION].mse, rel=1e-5
    )


def test_branch_with_same_options_reproduces_parent_from_any_step():
    design, options = make_nonlinear_design(), {"dropout": 0.3, "steps": 100_000, "patience": 30}
    parent = train_network(design, **options)
    step_without_snapshot = next(
        step for step in range(parent.last_step) if parent.find_snapshot_step(step) != step
    )
    for step in (0, 7, step_without_snapshot):
        estimator = make_network(design, **options)
        branch = TrainingLoop(estimator, 2, (parent, step)).run_to_completion()
        assert_recordings_equal(branch, parent)
        assert branch.find_snapshot_step(step) == step


def test_branch_can_change_optimizer_and_batch_size():
    design = make_nonlinear_design()
    parent = train_network(design, steps=30, early_stopping=False)
    estimator = make_network(
        design, steps=30, early_stopping=False, optimizer="plain", batch_size=None
    )
    branch = TrainingLoop(estimator, 2, (parent, 12)).run_to_completion()
    np.testing.assert_array_equal(branch.get_parameters(12), parent.get_parameters(12))
    assert branch.recording.loss.values[-1] == pytest.approx(
        get_fit_result(branch, 30).scores[0].mse, rel=1e-5
    )


def test_snapshot_thinning_preserves_first_best_and_last_steps(monkeypatch):
    full_run = train_network(make_nonlinear_design(), patience=40)
    monkeypatch.setattr(loop, "Recorder", lambda: Recorder(max_snapshot_bytes=20 * 36 * 4))
    thinned_run = train_network(make_nonlinear_design(), patience=40)
    assert len(thinned_run.recording.snapshots) <= 20 < len(full_run.recording.snapshots)
    np.testing.assert_array_equal(thinned_run.recording.loss.values, full_run.recording.loss.values)
    for step in (0, full_run.best_step, full_run.last_step):
        np.testing.assert_array_equal(
            thinned_run.get_parameters(step), full_run.get_parameters(step)
        )


def test_diverged_run_reports_learning_rate_and_has_last_snapshot():
    options = {"optimizer": "plain", "activation": "tanh", "steps": 10**6, "early_stopping": False}
    design = make_nonlinear_design()
    training = TrainingLoop(make_network(design, **options))
    parent = advance_to_step(training, 3_000)
    training.end_run("stopped")
    estimator = make_network(design, learning_rate=1.5, **options)
    run = TrainingLoop(estimator, 2, (parent, 3_000)).run_to_completion()
    assert run.outcome == "diverged"
    assert "Lower the learning rate from 1.5" in run.message
    assert run.find_snapshot_step(run.last_step) == run.last_step > 3_000


def test_message_names_dead_layer():
    run = train_network(
        make_nonlinear_design(), learning_rate=30.0, epochs=150, early_stopping=False, seed=1
    )
    assert np.ptp(run.predict(run.design.X[:77], run.final_step)) == 0
    assert "Every unit of hidden layer 1 is dead" in run.message


def test_values_outside_float32_range_require_standardization():
    X = np.random.default_rng(0).normal(size=(40, 3))
    design = make_design(X * 1e60, X[:, 0] * 1e45)
    with pytest.raises(InputError, match="Standardize") as error_info:
        train_network(design, standardize=False, early_stopping=False)
    assert error_info.value.option_name == "standardize"
    run = train_network(design, early_stopping=False, epochs=100)
    assert get_fit_result(run).scores[Partition.TRAIN].r2 > 0.99


@pytest.mark.parametrize(
    ("layers", "message"),
    [((0,), "at least 1"), ((5_000,), "at most"), ((2,) * 13, "limit"), ((2_000,) * 2, "limit")],
)
def test_invalid_layers_raise(layers, message):
    with pytest.raises(InputError, match=message) as error_info:
        make_network(make_nonlinear_design(), layers=layers)
    assert error_info.value.option_name == "layers"


def test_summary_lists_parameter_count_per_layer():
    assert make_network(make_nonlinear_design(), layers=(52, 39)).summary.splitlines() == [
        "hidden 1: 3 → 52 · 208",
        "hidden 2: 52 → 39 · 2,067",
        "output: 39 → 1 · 40",
        "2,315 parameters in all",
    ]


@pytest.mark.parametrize(("row_count", "epoch_count"), [(20, 2_000), (320, 1_000), (640_000, 12)])
def test_automatic_step_limit_is_multiple_of_epoch_length(row_count, epoch_count):
    plan = NetworkOptions().build_plan(row_count, 3)
    assert plan.step_limit == epoch_count * plan.steps_per_epoch


def test_program_spec_is_independent_of_rate_seed_and_row_count():
    expected_spec = make_network(make_nonlinear_design()).build_job().program_spec
    estimator = make_network(
        make_nonlinear_design(500), learning_rate=0.3, seed=4, schedule="cosine", epochs=3
    )
    assert estimator.build_job().program_spec == expected_spec
    fold_specs = (
        make_network(make_nonlinear_design(row_count), batch_size=None).build_job().program_spec
        for row_count in (110, 112)
    )
    assert len(set(fold_specs)) == 1


def test_automatic_rate_decreases_for_long_epochs_small_batches_and_many_inputs():
    def compute_rate(row_count=500, input_count=10, **options):
        return NetworkOptions(**options).build_plan(row_count, input_count).learning_rate

    assert compute_rate() == 0.01
    assert compute_rate(row_count=600_000) == 0.001
    assert compute_rate(batch_size=8) == 0.005
    assert compute_rate(row_count=20) == 0.01
    assert compute_rate(optimizer="plain", input_count=10) == 0.05
    assert compute_rate(optimizer="plain", input_count=400) == 0.002
    assert compute_rate(row_count=600_000, learning_rate=0.3) == 0.3
