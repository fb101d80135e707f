import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_info, threadpool_limits

import regstudio
from regstudio.__main__ import main
from regstudio.api.blas import limit_blas_threads
from regstudio.models.catalog import MODELS
from regstudio.project.file import load_project
from regstudio.training.loop import TrainingLoop

VERSION_1_PATH = Path(__file__).parents[1] / "project" / "file" / "version-1.regstudio"
OPTIONS_BY_MODEL = {
    "linear": {"batch_size": 16, "epochs": 3, "log": "price"},
    "formula": {"formula": "a*area^b + c*age"},
    "network": {"layers": 8, "epochs": 3},
    "forest": {"trees": 5},
}
TIMEOUT_SECONDS = 30


def assert_matches_json(result, summary):
    coefficients = result.coefficients.to_dicts()
    assert coefficients == summary["coefficients"]
    assert result.metrics == {key: scores for key, scores in summary["metrics"].items() if scores}
    assert (result.equation, result.outcome) == (summary["equation"], summary["outcome"])


@pytest.mark.parametrize("model", MODELS)
def test_python_and_command_line_give_identical_numbers(
    model, houses, houses_path, tmp_path, capsys
):
    if reason := MODELS[model].get_unavailable_reason():
        pytest.skip(reason)
    options = {"model": model, "seed": 3, "test": 0.25, "exclude_rows": 6}
    options |= OPTIONS_BY_MODEL.get(model, {})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    project, history, output = (tmp_path / name for name in ("p.regstudio", "h.csv", "o.csv"))
    outputs = ["--json", f"--save={project}", f"--history={history}"]
    assert main(["fit", str(houses_path), *flags, *outputs]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert main(["predict", str(project), str(houses_path), f"--out={output}"]) == 0

    pandas_frame = pd.DataFrame(houses.to_dict(as_series=False))
    results = [regstudio.fit(data, **options) for data in (houses_path, houses, pandas_frame)]
    results += [regstudio.load(project), pickle.loads(pickle.dumps(results[1]))]
    for result in results:
        assert_matches_json(result, summary)
        assert list(result.notes) == summary["notes"]
        expected_history = pl.read_csv(history, schema=result.history.schema)
        assert result.history.equals(expected_history)
        assert result.predict(houses).tolist() == pl.read_csv(output)["prediction"].to_list()


def test_results_do_not_depend_on_the_blas_thread_count(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(60_000, 40)))
    frame.write_parquet(path := tmp_path / "a.parquet")
    environment = {key: value for key, value in os.environ.items() if "NUM_THREADS" not in key}
    command = [sys.executable, "-m", "regstudio", "fit", path, "--json"]
    summary = json.loads(subprocess.check_output(command, env=environment))
    with threadpool_limits(2, "blas"):
        assert_matches_json(regstudio.fit(frame), summary)


def test_overlapping_calls_restore_the_blas_thread_count():
    def get_thread_counts():
        return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}

    first, second = limit_blas_threads(), limit_blas_threads()
    with limit_blas_threads():
        pass  # Loads SciPy's BLAS before its thread count is set below.
    with threadpool_limits(2, "blas"):
        expected = get_thread_counts()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert get_thread_counts() == {1}
        second.__exit__(None, None, None)
        assert get_thread_counts() == expected


def test_concurrent_fits_are_independent(houses):
    def compute_metrics(seed):
        return regstudio.fit(houses, test=0.3, seed=seed).metrics

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_metrics, range(8))) == list(map(compute_metrics, range(8)))


def test_inference_and_intervals_match_statsmodels(houses):
    frame = pd.DataFrame(houses.to_dict(as_series=False))
    expected, result = smf.ols("price ~ town + area + age", frame).fit(), regstudio.fit(frame)
    order = ["Intercept", "area", "age", "town[T.Leeds]", "town[T.York]"]
    np.testing.assert_allclose(result.coefficients["value"], expected.params[order])
    np.testing.assert_allclose(result.coefficients["standard_error"], expected.bse[order])
    intervals = expected.get_prediction(frame).summary_frame()
    actual = result.predict_frame(frame)
    np.testing.assert_allclose(actual["prediction_lower"], intervals["obs_ci_lower"])
    np.testing.assert_allclose(actual["confidence_upper"], intervals["mean_ci_upper"])


def test_dropped_rows_are_reported(houses):
    result = regstudio.fit(houses.with_columns(houses["age"].clone().scatter([0, 5], None)))
    assert "Dropped 2 rows with no value for “age”." in result.notes
    assert "Dropped 2 rows" in str(result) and "dropped_rows=2" in repr(result)


def test_history_renames_a_coefficient_that_collides():
    data = {"loss": [1, 2, 4, 5], "step": [3, 1, 2, 7], "y": [2, 3, 7, 9]}
    history = regstudio.fit(data, formula="a*loss + validation_loss").history
    assert history.columns == ["step", "loss", "validation_loss", "a", "validation_loss_2"]


def test_divergence_raises_and_keeps_the_history(houses, tmp_path):
    with pytest.raises(regstudio.FitError, match="Diverged") as error:
        regstudio.fit(houses, learning_rate=50)
    result = pickle.loads(pickle.dumps(error.value)).result
    assert result.outcome == "diverged"
    assert result.history["loss"][-1] > result.history["loss"][0]
    with pytest.raises(regstudio.InputError, match="diverged"):
        result.predict(houses)
    result.save(path := tmp_path / "p.regstudio")
    with pytest.raises(regstudio.FitError, match="Diverged"):
        regstudio.load(path)


def test_worker_failure_raises(houses, monkeypatch):
    def raise_memory_error(*arguments, **keywords):
        raise MemoryError

    monkeypatch.setattr("sklearn.tree.DecisionTreeRegressor.fit", raise_memory_error)
    with pytest.raises(regstudio.FitError, match="MemoryError"):
        regstudio.fit(houses, model="forest")


def test_reaching_the_automatic_step_limit_warns(houses):
    with pytest.warns(RuntimeWarning, match="did not converge") as records:
        assert regstudio.fit(houses, learning_rate=1e-9).outcome == "step_limit"
    assert records[0].filename == __file__
    assert regstudio.fit(houses, learning_rate=1e-9, steps=3).outcome == "step_limit"


@pytest.mark.parametrize("options", [{"model": "forest"}, {"model": "boosting", "steps": 999}])
def test_keyboard_interrupt_ends_worker_threads(houses, monkeypatch, options):
    advance_steps, initial_threads, workers = TrainingLoop.advance_steps, threading.enumerate(), []

    def advance_then_interrupt(loop, *arguments):
        advance_steps(loop, 1)
        if loop.run.last_step >= 2:
            workers.extend(set(threading.enumerate()) - set(initial_threads))
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(TrainingLoop, "advance_steps", advance_then_interrupt)
    # As in an interactive session, the traceback keeps the frames of the fit alive.
    with pytest.raises(KeyboardInterrupt) as error:
        regstudio.fit(houses, **options)
    for worker in workers:
        worker.join(TIMEOUT_SECONDS)
    assert workers and not any(worker.is_alive() for worker in workers)
    assert error.traceback


def test_predict_matches_columns_by_name(houses, houses_path):
    result = regstudio.fit(houses)
    expected = result.predict(houses)
    assert expected.flags.writeable
    reordered = houses.select("town", "age", pl.col("area").alias(" AREA"))
    for new_rows in (houses_path, str(houses_path), reordered, reordered.to_dict()):
        np.testing.assert_array_equal(result.predict(new_rows), expected)
    assert result.predict(houses.row(0, named=True)) == pytest.approx(expected[:1])
    with pytest.raises(regstudio.InputError, match="no column “town”"):
        result.predict(houses.drop("town"))
    with pytest.raises(regstudio.InputError, match="`degree` does not apply"):
        result.predict(houses, degree=2)


def test_predict_frame_flags_rows(houses):
    new_rows = {"area": [90, 900, None, 90], "age": 9, "town": ["york", "York", "York", "Hull"]}
    predictions = regstudio.fit(houses).predict_frame(new_rows)
    assert predictions["prediction"].is_null().to_list() == [False, False, True, True]
    valid, extrapolated, missing, unseen = predictions["flag"]
    assert valid is None and "outside the training range" in extrapolated
    assert "area" in missing and "not seen in training" in unseen


@pytest.mark.parametrize("column", ["area", "town"])
@pytest.mark.parametrize("value", [None, np.nan])
def test_predict_accepts_an_all_null_column(houses, column, value):
    new_rows = houses.row(0, named=True) | {column: value}
    assert np.isnan(regstudio.fit(houses).predict(new_rows)).all()


def test_predict_uses_the_training_types():
    data = {"gears": pd.Categorical([3, 4, 5] * 2), "turbo": [True] * 3 + [False] * 3}
    result = regstudio.fit(data | {"y": [11, 15, 12, 1, 5, 2]})
    assert result.predict({"gears": [4, 5.0], "turbo": [True, "False"]}) == pytest.approx([15, 2])


def test_missing_codes_of_a_frame_survive_saving(tmp_path):
    result = regstudio.fit({"x": [1, 2, 4, -999], "y": [2, 4, 8, 5]}, missing_codes=-999)
    result.save(path := tmp_path / "p.regstudio")
    for model in (result, regstudio.load(path)):
        np.testing.assert_allclose(model.predict({"x": [3, -999]}), [6, np.nan])


def test_predict_takes_reading_options():
    result = regstudio.fit({"day": pd.date_range("2024-03-01", periods=4), "y": [1, 2, 3, 4]})
    with pytest.raises(regstudio.InputError, match="`date_order`"):
        result.predict({"day": "05/03/2024"})
    assert result.predict({"day": "05/03/2024"}, date_order="day") == pytest.approx([5])


def test_fit_adds_a_run_to_a_project(houses, tmp_path):
    regstudio.fit(houses, features="area").save(path := tmp_path / "p.regstudio")
    result = regstudio.fit(path, degree=2)
    result.save(path)
    result.save(path)
    assert list(tmp_path.iterdir()) == [path]
    heights = [regstudio.load(path, run).coefficients.height for run in (1, "run 2", None)]
    assert heights == [2, 3, 3]


def test_save_backs_up_another_project(houses, tmp_path):
    regstudio.fit(houses).save(path := tmp_path / "p.regstudio")
    expected = path.read_bytes()
    with pytest.warns(UserWarning, match="p.backup-1.regstudio"):
        regstudio.fit(houses, degree=2).save(path)
    assert (tmp_path / "p.backup-1.regstudio").read_bytes() == expected


def test_save_never_overwrites_the_source(houses_path, tmp_path):
    expected, result = houses_path.read_bytes(), regstudio.fit(houses_path)
    (link := tmp_path / "link.regstudio").hardlink_to(houses_path)
    for model in (result, pickle.loads(pickle.dumps(result))):
        for path in (houses_path, link, tmp_path / "other.csv", tmp_path / "a" / "p.regstudio"):
            with pytest.raises(regstudio.InputError):
                model.save(path)
    assert houses_path.read_bytes() == expected
    assert set(tmp_path.iterdir()) == {houses_path, link}


@pytest.mark.parametrize(
    ("path", "run", "expected"),
    [
        (VERSION_1_PATH, 99, r"no run “99”.*`run`"),
        (VERSION_1_PATH, 1.0, "`run` must be"),
        (VERSION_1_PATH.with_suffix(".json"), None, "not a project"),
        ("missing.regstudio", None, "cannot be read"),
        (3, None, "not a path"),
    ],
)
def test_load_rejects_invalid_arguments(path, run, expected):
    with pytest.raises(regstudio.InputError, match=expected):
        regstudio.load(path, run)


def test_format_1_runs_predict_without_tensorflow_or_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.delattr(TrainingLoop, "advance_steps")
    expected = json.loads(VERSION_1_PATH.with_suffix(".json").read_text())
    project = load_project(VERSION_1_PATH)
    new_rows = {
        column.name: [column.format_cell(index) for index in expected["rows"]]
        for column in project.table.columns
    }
    checked_models = set()
    for run, expected_run in zip(project.runs, expected["runs"], strict=True):
        if run.outcome in ("diverged", "failed"):
            continue
        result = regstudio.load(VERSION_1_PATH, run.number)
        predictions = result.predict_frame(new_rows)
        medians = predictions.get_column("prediction_median", default=predictions["prediction"])
        np.testing.assert_allclose(medians, expected_run["predictions"][str(run.final_step)], 1e-5)
        assert result.history.height == run.last_step + 1 and result.equation in str(result)
        checked_models.add(run.estimator.name)
    assert "network" in checked_models


def test_quantile_descent_does_not_warn_at_its_planned_end():
    data = {"x": np.arange(30.0), "y": np.arange(30.0) + np.arange(30) % 7}
    exact, descent = (
        regstudio.fit(data, target="y", features=["x"], quantile=0.7, solver=solver)
        for solver in ("exact", "descent")
    )
    assert descent.metrics["train"]["pinball_loss"] == pytest.approx(
        exact.metrics["train"]["pinball_loss"], rel=1e-3
    )
