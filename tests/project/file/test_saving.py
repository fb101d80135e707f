import dataclasses
import json
import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from regstudio.analysis.compare.evaluation import ProgressCallback, evaluate_candidates
from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.compare.results import Candidate
from regstudio.analysis.compare.sweeps import run_sweep
from regstudio.data import design
from regstudio.data.reading import ReadOptions
from regstudio.data.setup import Dataset
from regstudio.data.table import Column, Table
from regstudio.errors import InputError
from regstudio.models.unpenalized import LinearOptions
from regstudio.project.file import load_project, save_project
from regstudio.project.opening import open_file
from regstudio.project.project import Project
from regstudio.training.estimator import Estimator
from regstudio.training.loop import TrainingLoop


def assert_deep_equal(a, b, field_path="project"):
    """Compare all fields recursively, so that a new field that is not serialized fails."""
    if isinstance(a, Estimator):
        assert_deep_equal((a.name, a.design, a.options), (b.name, b.design, b.options), field_path)
    elif dataclasses.is_dataclass(a):
        for name in {field.name for field in dataclasses.fields(a)} - {"memo"}:
            assert_deep_equal(getattr(a, name), getattr(b, name), f"{field_path}.{name}")
    elif isinstance(a, np.ndarray | pl.Series):
        np.testing.assert_array_equal(np.asarray(a), np.asarray(b), field_path, strict=True)
    elif isinstance(a, Mapping):
        assert_deep_equal(tuple(sorted(a.items())), tuple(sorted(b.items())), field_path)
    elif isinstance(a, tuple):
        for index, pair in enumerate(zip(a, b, strict=True)):
            assert_deep_equal(*pair, f"{field_path}[{index}]")
    else:
        assert a == b or (a != a and b != b), field_path


def round_trip_project(project, directory):
    save_project(project, directory / "a.regstudio")
    return open_file(directory / "a.regstudio", ReadOptions())


def test_round_trip_preserves_all_fields_and_shared_objects(project, tmp_path):
    named_run = replace(
        project.runs[0], name="<b>first</b>", color="#123456", is_hidden=True, race_id=1
    )
    table = replace(project.table, added_row_count=3, deleted_training_ids=np.array([41]))
    edited = replace(project.with_run(named_run).with_table(table), description="A story")
    loaded = round_trip_project(edited, tmp_path)
    assert_deep_equal(edited, loaded)
    first, second = loaded.runs
    assert first.design is second.design
    assert first.design.source.table is not loaded.table
    assert first.design.source.table.columns[0] is loaded.table.columns[0]


def test_round_trip_preserves_comparisons_and_sweeps(project, tmp_path):
    diverging = LinearOptions(solver="descent", learning_rate=50)
    candidates = [
        Candidate("line", "linear", LinearOptions()),
        Candidate("<b>", "linear", diverging),
    ]
    ranking = evaluate_candidates(
        project.data, build_cv_folds(project.data), candidates, ProgressCallback()
    )
    sweep = run_sweep(project.data, "linear", LinearOptions(), "rows")
    assert [bool(entry.error_message) for entry in ranking.entries] == [False, True]
    compared = project.with_comparison(ranking).with_comparison(sweep)
    loaded = round_trip_project(compared, tmp_path)
    assert_deep_equal(compared, loaded)
    assert list(loaded.comparisons) == ["ranking", "sweep"]
    assert all(comparison.matches_data(loaded.data) for comparison in loaded.comparisons.values())


def test_plan_and_sweep_keys_match_file_format(project, tmp_path):
    sweep = run_sweep(project.data, "linear", LinearOptions(), "rows")
    save_project(project.with_comparison(sweep), tmp_path / "a.regstudio")
    with zipfile.ZipFile(tmp_path / "a.regstudio") as archive:
        document = json.loads(archive.read("project.json"))
    plan_keys = "optimizer rate momentum schedule rows batch_size step_limit seed"
    assert list(document["runs"][0]["plan"]) == plan_keys.split()
    assert list(document["comparisons"][0]["swept"]) == ["label", "model", "log", "name"]


def test_serialized_fields_match_dataclass_fields(project):
    """A new field must be added to saving.py, loading.py and the manual; older files lack it."""
    run = project.runs[1]
    serialized_fields = {
        project: "data source model options_by_model runs description comparisons pane_values "
        "paper_table",
        project.source: "path read_options original_path",
        project.data: "table setup excluded_row_ids encodes_all_levels allows_no_features memo",
        project.table: "name columns row_ids source_row_count notes added_row_count "
        "deleted_training_ids generated_sample",
        project.table.columns[0]: "name kind values labels convention notation definition",
        run: "number estimator recording improvement_steps outcome message parent_number "
        "segments name color is_hidden race_id fitted_values memo",
        run.segments[0]: "last_step estimator",
        run.design: "source spec X y weights row_indices row_counts dropped_count notes memo",
        run.design.spec: "target variables",
        run.design.target: "column kind transform levels fill_value has_reference outcomes "
        "size_column quantile",
        run.recording: "loss snapshots validation series checkpoints",
        run.recording.checkpoints[0]: "step parameters slots update_count",
    }
    for value, names in serialized_fields.items():
        assert {field.name for field in dataclasses.fields(value)} == set(names.split())


def test_branch_of_loaded_run_matches_original_branch(project, tmp_path):
    loaded = round_trip_project(project, tmp_path)
    assert loaded.runs[0].design.source.table is loaded.table
    branch = TrainingLoop(loaded.build_estimator(), 3, (loaded.runs[0], 10)).run_to_completion()
    assert_deep_equal(branch.recording.snapshots, project.runs[1].recording.snapshots)


def test_loading_does_not_recompute_partitions(project, tmp_path, monkeypatch):
    monkeypatch.setattr(design, "assign_partitions", None)
    assert_deep_equal(round_trip_project(project, tmp_path).runs, project.runs)


def test_round_trip_preserves_empty_table(tmp_path):
    columns = (
        Column("x", "number", np.empty(0)),
        Column("k", "text", np.empty(0), pl.Series([], dtype=str)),
    )
    blank = Project(Dataset(Table.from_columns("Blank", columns)))
    assert_deep_equal(blank, round_trip_project(blank, tmp_path))


def test_source_path_resolves_relative_to_moved_project(project, tmp_path):
    directory = project.source.path.parent
    save_project(project, directory / "a.regstudio")
    shutil.copytree(directory, tmp_path / "moved")
    assert load_project(tmp_path / "moved/a.regstudio").source.path == tmp_path / "moved/plants.csv"
    (tmp_path / "moved/plants.csv").unlink()
    assert load_project(tmp_path / "moved/a.regstudio").source.path == project.source.path


def test_saving_over_source_file_is_rejected(project):
    with pytest.raises(InputError, match="holds the data"):
        save_project(project, project.source.path)


def test_read_options_are_rejected_for_project_file(project, tmp_path):
    with pytest.raises(InputError) as error_info:
        open_file(tmp_path / "a.regstudio", ReadOptions(separator=";"))
    assert error_info.value.option_name == "separator"


SCRIPT_PREAMBLE = """
import sys
from pathlib import Path
from regstudio.errors import InputError
from regstudio.project.file import load_project, save_project
project = load_project(path := Path(sys.argv[1])).without_run(2)
"""


def test_kill_during_save_preserves_existing_file(project, tmp_path):
    save_project(project, path := tmp_path / "a.regstudio")
    original_bytes = path.read_bytes()
    code = "save_project(project, path, lambda x: x > 0.5 and (print(flush=True), input()))"
    command = [sys.executable, "-c", SCRIPT_PREAMBLE + code, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.kill()
    (temporary_path,) = set(tmp_path.iterdir()) - {path}
    assert path.read_bytes() == original_bytes
    os.utime(temporary_path, (0, 0))
    save_project(project, path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_write_error_preserves_existing_file(project, tmp_path):
    save_project(project, path := tmp_path / "a.regstudio")
    original_bytes = path.read_bytes()
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))
try:
    save_project(project, path)
except InputError as error:
    print(error)
"""
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", SCRIPT_PREAMBLE + code, path], text=True
    )
    assert "Cannot write" in output and "too large" in output
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == original_bytes
