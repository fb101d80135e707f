import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.models.mean import MeanEstimator
from regstudio.models.trees import forest, storage
from regstudio.models.trees.boosting import BoostingEstimator, BoostingOptions
from regstudio.models.trees.forest import ForestEstimator, ForestOptions
from regstudio.project.file import load_project, save_project
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop
from regstudio.training.recording import Track
from regstudio.training.settings import ModelOptions
from tests.factories import make_numeric_table

SMALL_ENSEMBLES = [
    (ForestEstimator, ForestOptions(trees=7)),
    (BoostingEstimator, BoostingOptions(steps=12)),
]


def create_design(row_count=300, seed=0, **setup):
    generator = np.random.default_rng(seed)
    a, b, c = generator.normal(size=(3, row_count)).round(2)
    y = np.sin(2 * a) + a * b + generator.normal(0, 0.3, row_count)
    table = make_numeric_table(a=a, b=b, c=c, w=generator.uniform(0.2, 3, row_count), y=y)
    setup = {"validation": 0.2, "test": 0.2, **setup}
    return build_design(Dataset(table, Setup("y", ("a", "b", "c"), **setup)))


def train_model(estimator_type, design, options):
    return TrainingLoop(estimator_type(design, options)).run_to_completion()


def fit_reference(estimator, design):
    train_rows = design.get_slice(Partition.TRAIN)
    weights = (
        None
        if design.weights is None
        else design.weights[train_rows] / design.weights[train_rows].mean()
    )
    return estimator.fit(design.X[train_rows], design.y[train_rows], weights)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("changes", [{}, {"leaf_rows": 4, "feature_share": 0.5, "seed": 3}])
def test_forest_matches_scikit_learn_at_each_tree_count(weights, changes):
    design = create_design(weights=weights)
    run = train_model(ForestEstimator, design, ForestOptions(trees=9, **changes))
    X_new = np.random.default_rng(1).normal(size=(500, 3))
    for step in (1, 4, 9):
        reference = RandomForestRegressor(
            **run.estimator.sklearn_arguments | {"n_estimators": step}
        )
        expected = fit_reference(reference, design).predict(X_new)
        assert run.predict(X_new, step) == pytest.approx(expected)


def test_large_forest_respects_and_reports_size_limits(monkeypatch):
    monkeypatch.setattr(storage, "MAX_TREE_BYTES", 5_000)
    monkeypatch.setattr(forest, "MAX_BOOTSTRAP_SIZE", 100)
    design = create_design()
    run = train_model(ForestEstimator, design, ForestOptions(trees=5))
    assert sum(track.values.nbytes for track in run.recording.series.values()) <= 5_000
    assert "100 rows" in run.notes[-2] and "35 leaves" in run.notes[-1]
    reference = fit_reference(RandomForestRegressor(**run.estimator.sklearn_arguments), design)
    assert run.predict(design.X, 5) == pytest.approx(reference.predict(design.X))


@pytest.mark.parametrize("setup", [{}, {"weights": "w"}, {"validation": 0.0, "test": 0.0}])
def test_boosting_matches_scikit_learn_at_each_round(setup):
    design = create_design(**setup)
    run = train_model(BoostingEstimator, design, BoostingOptions(steps=15, early_stopping=False))
    reference = fit_reference(
        HistGradientBoostingRegressor(**run.estimator.sklearn_arguments), design
    )
    train_rows = design.get_slice(Partition.TRAIN)
    weights = None if design.weights is None else design.weights[train_rows]
    for step, expected in enumerate(reference.staged_predict(design.X), 1):
        assert run.predict(design.X, step) == pytest.approx(expected)
        loss = np.average(np.square(expected - design.y)[train_rows], weights=weights)
        assert run.recording.loss.values[step] == pytest.approx(loss)
    assert step == run.last_step == 15


def test_boosting_stops_early_and_restores_best_round():
    run = train_model(
        BoostingEstimator, create_design(), BoostingOptions(learning_rate=0.5, patience=5)
    )
    validation = run.recording.validation.values
    assert run.outcome == "stopped_early"
    assert run.final_step == validation.argmin() == run.last_step - 5
    assert get_fit_result(run).scores[Partition.VALIDATION].mse == pytest.approx(validation.min())
    assert len(run.recording.series["tree_values"]) == run.last_step


@pytest.mark.parametrize(("estimator_type", "options"), SMALL_ENSEMBLES)
@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e-12), (0, 1e60)])
def test_r2_is_invariant_to_extreme_offset_and_scale(estimator_type, options, offset, scale):
    x = np.arange(100.0)

    def compute_r2(offset, scale):
        table = make_numeric_table(x=offset + scale * x, y=offset + scale * np.sin(x / 9))
        run = train_model(
            estimator_type,
            build_design(Dataset(table, Setup("y", ("x",), validation=0.2))),
            options,
        )
        return get_fit_result(run).scores[Partition.TRAIN].r2

    assert compute_r2(offset, scale) == pytest.approx(compute_r2(0, 1), abs=0.01)
    assert compute_r2(0, 1) > 0.8


@pytest.mark.parametrize(
    ("estimator_type", "options"), [*SMALL_ENSEMBLES, (MeanEstimator, ModelOptions())]
)
def test_save_preserves_predictions_at_each_step(estimator_type, options, tmp_path):
    design = create_design()
    run = train_model(estimator_type, design, options)
    save_project(Project(design.source, runs=(run,)), tmp_path / "saved.regstudio")
    (reopened,) = load_project(tmp_path / "saved.regstudio").runs
    for step in range(run.last_step + 1):
        assert np.array_equal(reopened.predict(design.X, step), run.predict(design.X, step))
    reopened_scores = get_fit_result(reopened, run.final_step).scores
    for partition, scores in get_fit_result(run).scores.items():
        assert reopened_scores[partition].mse == pytest.approx(scores.mse, rel=1e-12)
    assert np.isnan(reopened.predict(np.full((1, 3), np.nan), run.final_step)).all()


@pytest.mark.parametrize(("estimator_type", "options"), SMALL_ENSEMBLES)
def test_corrupt_trees_are_rejected_or_predict_finite_values(estimator_type, options):
    design, generator = create_design(60), np.random.default_rng(0)
    run, rejected_count = train_model(estimator_type, design, options), 0
    for _ in range(150):
        name = generator.choice(list(run.recording.series))
        track = run.recording.series[name]
        values = track.values.copy()
        invalid_values = [np.nan, np.inf] if name == "tree_values" else [-1, 0, 1, 2, 30_000]
        values[generator.integers(len(values)), generator.integers(5)] = generator.choice(
            invalid_values
        )
        values = [values, values, values, values[:-1], values[:, 0]][generator.integers(5)]
        series = {**run.recording.series, name: Track(track.steps, values)}
        recording = replace(run.recording, series=series)
        corrupt_run = replace(run, estimator=estimator_type(design, options), recording=recording)
        try:
            corrupt_run.estimator.validate_recording(recording)
            assert np.isfinite(corrupt_run.predict(design.X, run.last_step)).all()
        except InputError:
            rejected_count += 1
    assert rejected_count > 100


@pytest.mark.parametrize(
    ("estimator_type", "options"), [(ForestEstimator, ForestOptions()), SMALL_ENSEMBLES[1]]
)
def test_stopped_run_retains_trees_and_ends_producer_threads(estimator_type, options):
    existing_threads = set(threading.enumerate())
    loop = TrainingLoop(estimator_type(create_design(), options))
    while loop.run.last_step < 2:
        loop.advance_steps(1)
    new_threads = set(threading.enumerate()) - existing_threads
    producer_threads = [thread for thread in new_threads if thread.name == "producer"]
    assert producer_threads
    loop.end_run("stopped")
    assert len(loop.run.recording.series["tree_inputs"]) == 2
    deadline = time.monotonic() + 10
    for thread in producer_threads:
        thread.join(deadline - time.monotonic())
        assert not thread.is_alive()


@pytest.mark.parametrize("row_count", [2, 3, 12])
def test_loss_decreases_on_small_training_sets(row_count):
    design = create_design(row_count, validation=0.0, test=0.0)
    boosting_options = BoostingOptions(steps=5, early_stopping=False)
    for estimator_type, options in (SMALL_ENSEMBLES[0], (BoostingEstimator, boosting_options)):
        losses = train_model(estimator_type, design, options).recording.loss.values
        assert losses[-1] < losses[0]


def test_boosting_options_reject_trees_over_byte_limit():
    with pytest.raises(InputError, match="32 MB"):
        BoostingOptions(steps=20_000, leaves=1_000)


def test_mean_estimator_predicts_weighted_training_mean():
    design = create_design(weights="w")
    train_rows = design.get_slice(Partition.TRAIN)
    expected = design.y[train_rows] @ design.weights[train_rows] / design.weights[train_rows].sum()
    run = train_model(MeanEstimator, design, ModelOptions())
    assert run.predict(design.X, 0) == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("row_count", "options"),
    [
        (3_000, BoostingOptions(steps=20, early_stopping=False)),
        (3_000, BoostingOptions(steps=3, early_stopping=False, leaves=300, leaf_rows=2)),
        (260_000, BoostingOptions(steps=2, early_stopping=False, seed=5)),
    ],
    ids=["quantile bins", "over 255 leaves", "subsampled bins"],
)
def test_boosting_matches_scikit_learn_on_mixed_features(row_count, options, is_weighted):
    generator = np.random.default_rng(2)
    normal, noise = generator.normal(size=(2, row_count))
    features = {
        "normal": normal,
        "skewed": np.exp(3 * generator.normal(size=row_count)),
        "binary": generator.integers(2, size=row_count) * 1.0,
        "mostly_zero": np.maximum(generator.normal(size=row_count) - 1, 0),
    }
    y = np.sin(2 * normal) * features["binary"] + np.log(features["skewed"]) / 3 + noise
    table = make_numeric_table(**features, w=generator.integers(1, 4, row_count) * 1.0, y=y)
    setup = Setup("y", tuple(features), validation=0.2, weights="w" if is_weighted else None)
    design = build_design(Dataset(table, setup))
    run = train_model(BoostingEstimator, design, options)
    reference = fit_reference(
        HistGradientBoostingRegressor(**run.estimator.sklearn_arguments), design
    )
    expected = reference.predict(design.X)
    assert np.abs(run.predict(design.X, run.last_step) - expected).max() < 1e-7
    assert np.abs(get_fit_result(run, run.last_step).get_fitted_values() - expected).max() < 1e-7


def test_boosting_predicts_a_constant_target_exactly():
    table = make_numeric_table(x=np.arange(50.0) ** 2, y=np.full(50, 3.0))
    design = build_design(Dataset(table, Setup("y", ("x",))))
    run = train_model(BoostingEstimator, design, BoostingOptions(steps=3, early_stopping=False))
    assert run.predict(design.X, 3).tolist() == [3.0] * 50


def test_outcome_is_solved_for_forest_and_step_limit_for_boosting():
    forest_run, boosting_run = (
        train_model(estimator_type, create_design(), options)
        for estimator_type, options in SMALL_ENSEMBLES
    )
    assert (forest_run.outcome, forest_run.message) == ("step_limit", "Grew 7 trees.")
    assert boosting_run.outcome == "step_limit"


@pytest.mark.parametrize(("estimator_type", "options"), SMALL_ENSEMBLES)
@pytest.mark.parametrize(
    ("error", "expected_text"),
    [(None, "returned without a result"), (MemoryError, "MemoryError"), (SystemExit, "SystemExit")],
)
def test_run_fails_and_retains_trees_when_producer_exits(
    estimator_type, options, error, expected_text, monkeypatch
):
    estimator = estimator_type(create_design(), options)
    tree_results = []
    estimator.create_tree_tasks()[0](tree_results.append)

    def grow_two_trees(emit_tree):
        emit_tree(tree_results[0])
        emit_tree(tree_results[1])
        if error:
            raise error

    monkeypatch.setattr(estimator, "create_tree_tasks", lambda: [grow_two_trees])
    loop, deadline = TrainingLoop(estimator), time.monotonic() + 30
    while not loop.run.has_ended and time.monotonic() < deadline:
        loop.advance_steps(10)
    assert (loop.run.outcome, loop.run.last_step) == ("failed", 2)
    assert "tree 3" in loop.run.message
    assert expected_text in loop.run.message
    assert np.isfinite(loop.run.predict(estimator.design.X, 2)).all()
