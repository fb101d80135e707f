import runpy
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from regstudio.analysis.fit_result import get_fit_result
from regstudio.export.catalog import DOCUMENTS
from regstudio.export.destination import Destination
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.protocols import get_coefficient_names
from tests.data.samples import FEATURES, frame_to_table, make_housing_frame
from tests.export import runs

pytestmark = pytest.mark.filterwarnings("ignore:::keras", "ignore:::tensorflow")


def export_script(run, output_directory):
    path = output_directory / "it's mine.py"
    DOCUMENTS["script"].write(Scene.from_final_step(run), Destination(path))
    return path


def assert_script_matches_run(run, output_directory, tolerance=1e-8):
    """Execute the run's script, and compare its predictions and coefficients with the run's."""
    path, design = export_script(run, output_directory), run.design
    assert "import regstudio" not in path.read_text("utf-8")
    assert "from regstudio" not in path.read_text("utf-8")
    with threadpool_limits(1):
        namespace = runpy.run_path(str(path))
    expected = get_fit_result(run).predict_mean(design.X)
    assert namespace["predicted"] == pytest.approx(
        expected, rel=tolerance, abs=tolerance * design.untransformed_y.std()
    )
    if get_coefficient_names(run.estimator):
        expected = run.compute_coefficients(run.final_step)
        assert namespace["coefficients"] == pytest.approx(expected, rel=100 * tolerance, abs=1e-11)
    return namespace


@pytest.mark.parametrize("model", MODELS)
def test_script_reproduces_model_with_adversarial_names(model, tmp_path):
    tolerances = {"network": 1e-4, "huber": 1e-5}
    assert_script_matches_run(
        runs.get_default_scene(model).run, tmp_path, tolerances.get(model, 1e-8)
    )


def test_script_runs_isolated_and_prints_scores(tmp_path):
    run = runs.get_default_scene("linear").run
    command = [sys.executable, "-I", "-X", "utf8", "-W", "error", export_script(run, tmp_path)]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    for partition, scores in get_fit_result(run, 0).scores.items():
        assert f"{partition.key}: MSE {scores.mse:.10g}," in output
    assert f"{runs.PRICE_COLUMN} = {run.compute_coefficients(0)[2]:.10g}" in output


@pytest.mark.parametrize(
    "settings",
    [
        {"degree": 3, "interactions": True},
        {"degree": 2, "intercept": False, "weights": "w"},
        {"log": ("y", "x"), "sqrt": ("z",)},
        {"sqrt": ("y",), "solver": "descent"},
        {"standardize": False, "learning_rate": 0.01, "steps": 50, "start": "x=1", "degree": 2},
        {"batch_size": 7, "steps": 60, "weights": "w", "validation": 0.2, "seed": 4},
        {"loss": "mae", "steps": 40, "schedule": "step"},
        {"loss": "huber", "huber_delta": 0.3, "batch_size": 16, "patience": 2, "weights": "w"},
        {"patience": 3, "min_delta": 0.01, "restore_best": False},
        {"learning_rate": 5.0},
        {"steps": 0},
        *({"optimizer": name, "steps": 40, "start": "x=1"} for name in OPTIMIZERS),
    ],
    ids=str,
)
def test_script_reproduces_linear_options(settings, tmp_path):
    assert_script_matches_run(runs.train_model(runs.make_simple_table(), **settings), tmp_path)


def test_script_reproduces_imputation_and_redundant_columns(tmp_path):
    assert_script_matches_run(
        runs.train_model(runs.make_adversarial_table(), missing="impute", test=0.2, degree=2),
        tmp_path,
    )
    x = np.arange(9.0)
    data = runs.make_table(part=x, twice=2 * x, flat=x * 0 + 0.1, y=x**2)
    assert_script_matches_run(runs.train_model(data), tmp_path)
    assert_script_matches_run(runs.train_model(data, steps=20), tmp_path)


def test_script_imputes_missing_numbers_levels_and_dates(tmp_path):
    table = frame_to_table(make_housing_frame(0, missing_fraction=0.2)[[*FEATURES, "price"]])
    assert_script_matches_run(
        runs.train_model(table, missing="impute", log=("size",), test=0.2), tmp_path
    )


def test_script_reproduces_categorical_only_design(tmp_path):
    assert_script_matches_run(
        runs.train_model(runs.make_adversarial_table(), features=(runs.KIND_COLUMN,)), tmp_path
    )


def test_script_stops_early_at_same_step(tmp_path, capsys):
    run = TrainingLoop(
        load_examples()["curve"].open_project().build_estimator()
    ).run_to_completion()
    assert_script_matches_run(run, tmp_path)
    assert f"Stopped early at step {run.last_step}." in capsys.readouterr().out


def test_script_reproduces_branched_run(tmp_path):
    run = runs.train_model(
        runs.make_simple_table(), optimizer="momentum", learning_rate=0.01, steps=30
    )
    for step, change in (10, {"learning_rate": 0.03}), (20, {"optimizer": "adam", "batch_size": 9}):
        estimator = type(run.estimator)(run.design, run.estimator.options.with_values(**change))
        run = TrainingLoop(estimator, run.number + 1, (run, step)).run_to_completion()
    assert_script_matches_run(run, tmp_path)


@pytest.mark.parametrize("model", ["ridge", "lasso", "elastic-net"])
def test_script_reproduces_weighted_penalized_fit_without_intercept(model, tmp_path):
    assert_script_matches_run(
        runs.train_model(runs.make_simple_table(), model, weights="w", intercept=False), tmp_path
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"weights": "w", "bounds": "0<b<0.5"},
        {"steps": 40, "start": "a=1, b=0.1, c=0", "bounds": "b<0.3", "optimizer": "adam"},
        {"steps": 40, "start": "a=1, b=0.1, c=0", "loss": "huber", "batch_size": 20},
    ],
    ids=str,
)
def test_script_reproduces_formula_options(settings, tmp_path):
    assert_script_matches_run(
        runs.train_model(runs.make_simple_table(), "formula", formula=runs.FORMULA, **settings),
        tmp_path,
        1e-7,
    )


@pytest.mark.parametrize("model", ["forest", "boosting", "mean"])
def test_script_reproduces_weighted_trees_at_extreme_scales(model, tmp_path):
    x, z, w, y = (column.values for column in runs.make_simple_table().columns)
    data = runs.make_table(x=1.7e9 + x, z=z, w=w, y=1e-9 * y)
    assert_script_matches_run(
        runs.train_model(data, model, weights="w", **runs.get_fast_settings(model)), tmp_path
    )


def test_keras_script_stops_early_at_same_step(tmp_path, capsys):
    runs.get_default_scene("network")
    settings = {"layers": (5,), "activation": "tanh", "l2": 0.01, "optimizer": "nesterov"}
    run = runs.train_model(
        runs.make_simple_table(), "network", patience=1, min_delta=0.2, batch_size=16, **settings
    )
    assert_script_matches_run(run, tmp_path, 1e-4)
    assert f"Stopped early at step {run.last_step}." in capsys.readouterr().out


def test_script_table_does_not_overwrite_source_file(tmp_path):
    data = tmp_path / "a.rows.csv"
    data.write_text("mine")
    DOCUMENTS["script"].write(
        runs.get_default_scene("linear"), Destination(tmp_path / "a.py", (data,))
    )
    assert data.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.py", "a.rows-2.csv", data.name]


@pytest.mark.parametrize("transform", ["log", "sqrt"])
def test_script_reproduces_out_of_bag_calibration(transform, tmp_path):
    assert_script_matches_run(
        runs.train_model(
            runs.make_simple_table(), "forest", trees=5, test=0.2, **{transform: ("y",)}
        ),
        tmp_path,
    )
