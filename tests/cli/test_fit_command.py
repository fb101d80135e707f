import csv
import json
import os
import shutil
import subprocess
import sys

import pytest

from regstudio import __version__
from regstudio.__main__ import main
from regstudio.resources import get_resource_path

LINE_PATH = str(get_resource_path("examples", "line.csv"))
POPULATION_PATH = str(get_resource_path("examples", "population.csv"))


@pytest.fixture
def run_fit(capsys):
    def run_command(*arguments, expected_status=0):
        assert main(["fit", *map(str, arguments), "--json"]) == expected_status
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run_command


def test_default_fit_is_exact_and_reports_the_inferred_target(run_fit):
    result = run_fit(LINE_PATH)
    assert (result["outcome"], result["parameter_count"]) == ("solved", 2)
    assert result["rows"] == {"train": 40, "validation": 0, "test": 0, "dropped": 0}
    assert [entry["name"] for entry in result["coefficients"]] == ["intercept", "x"]
    assert result["metrics"]["train"]["mse"] == pytest.approx(11.8266158537)
    assert set(result["seconds"]) == {"read", "fit"}
    assert any("“y”" in note for note in result["notes"])


def test_a_descent_option_implies_descent_and_history_has_every_step(run_fit, tmp_path):
    options = ["--learning-rate", 0.01, "--no-standardize", "--start", "w=-0.194,b=-0.205"]
    result = run_fit(LINE_PATH, *options, "--steps", 3, "--history", tmp_path / "history.csv")
    assert (result["outcome"], result["steps"]) == ("step_limit", 3)
    with (tmp_path / "history.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["step"] for row in rows] == ["0", "1", "2", "3"]
    last_values = [float(rows[3][name]) for name in ("w", "b", "loss")]
    assert last_values == pytest.approx([1.810085, 0.006972, 25.299119], abs=1e-6)


def test_excluded_rows_are_one_based(run_fit):
    result = run_fit(POPULATION_PATH, "--exclude-rows", 6, "--degree", 2)
    values = [entry["value"] for entry in result["coefficients"]]
    assert values == pytest.approx([16.0988053996, 0.4762932334, -0.5646335144])


def test_patience_enables_early_stopping_and_holdout(run_fit):
    result = run_fit(LINE_PATH, "--patience", 3, "--degree", 6)
    assert result["rows"] == {"train": 24, "validation": 8, "test": 8, "dropped": 0}
    assert (result["outcome"], result["steps"]) == ("stopped_early", result["best_step"] + 3)
    assert any("too few to trust" in note for note in result["notes"])


def test_seed_determines_the_run(run_fit):
    options = ["--batch-size", 4, "--epochs", 2, "--test", 0.25, "--seed"]
    first, repeated, other = (run_fit(LINE_PATH, *options, seed)["metrics"] for seed in (1, 1, 2))
    assert first == repeated != other


@pytest.mark.parametrize("rate", [0.05, 1e200])
def test_divergence_exits_with_one_and_still_prints_json(run_fit, rate):
    result = run_fit(LINE_PATH, "--learning-rate", rate, "--no-standardize", expected_status=1)
    assert result["outcome"] == "diverged"
    assert any("0.02996" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["missing.csv"], "missing.csv"),
        ([], "Name the file"),
        ([LINE_PATH, "--target", "z"], "no column “z”"),
        ([LINE_PATH, "--features", "y", "--target", "y"], "cannot also be a feature"),
        ([LINE_PATH, "--solver", "exact", "--steps", "5"], "--steps"),
        ([LINE_PATH, "--layers", "3"], "does not apply to the linear model"),
        ([LINE_PATH, "--patience", "3", "--no-early-stopping"], "--patience"),
        ([LINE_PATH, "--steps", "5", "--epochs", "2"], "not both"),
        ([LINE_PATH, "--learning-rate", "-1"], "above 0"),
        ([LINE_PATH, "--learning-rate", "nan"], "finite"),
        ([LINE_PATH, "--degree", "two"], "whole number"),
        ([LINE_PATH, "--optimizer", "sgd"], "plain"),
        ([LINE_PATH, "--exclude-rows", "41"], "no row 41"),
        ([LINE_PATH, "--exclude-rows", "0"], "at least 1"),
        ([LINE_PATH, "--validation", "0.6", "--test", "0.5"], "no rows to train on"),
        ([LINE_PATH, "--nonsense"], "--nonsense"),
    ],
)
def test_invalid_input_prints_one_error_line(capsys, arguments, expected):
    assert main(["fit", *arguments]) == 2
    output = capsys.readouterr()
    assert expected in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)


def test_fit_without_outputs_imports_no_exporters():
    code = (
        "from regstudio.__main__ import *; main(['fit', '--example', 'line']); print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "regstudio.cli.fit" in module_names
    assert not {"regstudio.export", "regstudio.figures", "sklearn", "matplotlib"} & set(
        module_names
    )


def test_repeated_list_flags_are_concatenated(run_fit):
    assert run_fit(LINE_PATH, "--exclude-rows", 6, "--exclude-rows", 9)["rows"]["train"] == 38


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([LINE_PATH, "--degree", "2", "--degree", "3"], "--degree is given twice"),
        ([LINE_PATH, "--history", "a.csv", "--history", "b.csv"], "--history is given twice"),
        ([LINE_PATH, "--reference", "x=1"], "has no levels"),
        ([LINE_PATH, "--split", "order"], "No rows are held out"),
        (["--example", "line", "--separator", ";"], "--separator"),
        (["--example", "diabetes", "--features", "bmi", "--log", "age"], "neither the target"),
    ],
)
def test_repeated_or_ineffective_flag_is_rejected(capsys, arguments, expected):
    assert main(["fit", *arguments]) == 2
    assert expected in capsys.readouterr().err


def test_outputs_are_written_when_stdout_is_closed(tmp_path):
    command = [sys.executable, "-m", "regstudio", "fit", LINE_PATH, "--history", tmp_path / "h.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert (tmp_path / "h.csv").exists()


def test_copied_project_protects_both_data_files(run_fit, tmp_path, capsys):
    (original := tmp_path / "original").mkdir()
    shutil.copy(LINE_PATH, original / "d.csv")
    run_fit(original / "d.csv", "--save", original / "p.regstudio")
    copy = shutil.copytree(original, tmp_path / "copy")
    for directory in (original, copy):
        assert main(["fit", str(copy / "p.regstudio"), "--history", str(directory / "d.csv")]) == 2
        assert (directory / "d.csv").read_text().startswith("x,y")


def test_the_version_is_printed_without_a_display():
    command = [sys.executable, "-m", "regstudio", "--version"]
    environment = os.environ | {"QT_QPA_PLATFORM": "nonexistent"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, f"regstudio {__version__}\n")


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("d,y\n01/02/2024,1\n05/02/2024,5\n11/03/2024,9\n", (), "--date-order"),
        ("d,y\n50-,1\n55-,5\n60-,9\n", (), "--column-types"),
        ("x,y\n1,2\n2,5\n3,5\n4,9\n", ("--formula", "a*exp(-kx)"), "write k*x"),
        ("t,y\n1,2\n2,5\n3,5\n4,9\n", ("--formula", "a*t^2 + bt + c"), "write b*t"),
    ],
)
def test_error_message_names_the_cause(text, arguments, expected, tmp_path, capsys):
    (tmp_path / "a.csv").write_text(text)
    assert main(["fit", str(tmp_path / "a.csv"), *arguments]) == 2
    assert expected in capsys.readouterr().err


def test_labels_in_a_sample_number_column_drop_no_rows(tmp_path, capsys):
    names = ["blank", "control", *range(201, 211)]
    rows = "".join(f"{name},{index % 5},{index % 3}.5\n" for index, name in enumerate(names))
    (tmp_path / "a.csv").write_text("sample,x,y\n" + rows)
    assert main(["fit", str(tmp_path / "a.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"]["train"] == 12


def test_json_has_the_released_keys(capsys):
    assert main(["fit", "--example", "line", "--solver", "exact", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    released_keys = [
        (
            summary,
            "outcome model target equation steps best_step parameter_count penalty rows "
            "coefficients metrics inference findings influential_rows notes seconds",
        ),
        (
            summary["inference"],
            "robust covariance confidence centred r2 adjusted_r2 residual_sd degrees_of_freedom "
            "model_degrees_of_freedom test_degrees_of_freedom f f_p log_likelihood aic bic",
        ),
        (summary["coefficients"][0], "name value standard_error t p lower upper standardized vif"),
        (summary["metrics"]["train"], "mse rmse mae r2"),
        (summary["rows"], "train validation test dropped"),
    ]
    for values, keys in released_keys:
        assert set(keys.split()) <= values.keys()
