"""Format 1 files load without loss. On failure, fix the code; never regenerate the fixtures."""

import json
from pathlib import Path

import numpy as np
import pytest

from regstudio.project.file import load_project, save_project
from regstudio.training.loop import TrainingLoop

FIXTURE_PATH = Path(__file__).with_name("version-1.regstudio")
EXPECTED = json.loads(FIXTURE_PATH.with_suffix(".json").read_text())


@pytest.fixture(scope="module", params=["original", "resaved"])
def loaded_project(request, tmp_path_factory):
    project = load_project(FIXTURE_PATH)
    if request.param == "resaved":
        save_project(project, path := tmp_path_factory.mktemp("resaved") / FIXTURE_PATH.name)
        project = load_project(path)
    return project


def test_table_and_settings_are_preserved(loaded_project):
    table = loaded_project.table
    first_row = [column.format_cell(0) for column in table.columns]
    assert table.column_names == ("site", "day", "code", "x", "z", "w", "y")
    assert first_row[:4] == ["north", "2024-01-01", "0100", "4.5"]
    assert (table.row_count, table.row_ids[20], table.get_column("z").missing_count) == (48, 21, 3)
    assert loaded_project.data.excluded_row_ids.tolist() == [2, 9]
    assert loaded_project.data.setup.reference == ("site=süd",)
    assert loaded_project.source.read_options.missing_codes == ("-999",)
    assert loaded_project.options_by_model["network"].layers == (4, 3)


def test_predictions_match_recorded_values(loaded_project):
    for run, expected in zip(loaded_project.runs, EXPECTED["runs"], strict=True):
        assert (run.estimator.name, run.outcome) == (expected["model"], expected["outcome"])
        assert (run.last_step, run.final_step) == (expected["last_step"], expected["final_step"])
        assert list(run.design.row_counts) == expected["counts"]
        X = run.design.encode_rows(loaded_project.table, np.array(EXPECTED["rows"]))
        tolerance = 1e-5 if run.estimator.name == "network" else 1e-9
        for step, predictions in expected["predictions"].items():
            actual = run.design.target.inverse_transform(run.predict(X, int(step)))
            np.testing.assert_allclose(actual, predictions, tolerance, err_msg=run.title)


def test_branch_of_loaded_run_matches_saved_branch(loaded_project):
    branch = next(run for run in loaded_project.runs if run.parent_number is not None)
    parent = next(run for run in loaded_project.runs if run.number == branch.parent_number)
    new_branch = TrainingLoop(branch.estimator, 99, (parent, 8)).run_to_completion()
    np.testing.assert_allclose(new_branch.recording.loss.values, branch.recording.loss.values, 1e-9)
