"""Computed columns and the row filter, from the options to edits, files and predictions."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import regstudio
from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.run_diff import compute_evaluation_key, has_same_data
from regstudio.cli.fit import run_command
from regstudio.data.computed import format_definition
from regstudio.data.design import build_design
from regstudio.data.reading import ReadOptions, read_source
from regstudio.data.role_editing import with_role
from regstudio.errors import InputError
from regstudio.export.catalog import format_scene_equation
from regstudio.figures.scene import Scene
from regstudio.project import edits
from regstudio.project.computed_edits import set_computed_column, set_row_filter
from regstudio.project.file import load_project, save_project
from regstudio.project.opening import create_project
from regstudio.project.reloading import reload_project
from regstudio.project.runs import train_run
from tests.export.test_equation import assert_equations_match_run
from tests.export.test_script import assert_script_matches_run

TEXT = "a,b,town,y\n1,2,Ely,3\n2,4,Bath,5\n3,5,Ely,4\n4,1,Bath,9\n5,8,York,7\n6,3,Ely,8\n"


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    a, b = generator.uniform(1, 9, (2, 80))
    town = generator.choice(["Ely", "Bath", "York"], 80)
    y = np.exp(a / b / 9 + (town == "Ely") + generator.normal(0, 0.1, 80))
    return pl.DataFrame({"a": a, "b": b, "town": town, "y": y})


@pytest.fixture
def project():
    project = create_project(read_source(TEXT).table, Path("data.csv"), ReadOptions())
    project = set_computed_column(project, "ratio", "a/b")
    project = set_computed_column(project, "double", "2*ratio")
    project = project.with_setup(project.data.setup.with_values(features=("double",)))
    return set_row_filter(project, "a > 1 and town != York")


def get_values(project, name):
    return project.table.get_column(name).values.tolist()


def test_command_line_matches_least_squares(frame, tmp_path, capsys):
    frame.write_csv(tmp_path / "data.csv")
    arguments = [str(tmp_path / "data.csv"), "--target", "z", "--where", "town != York", "--json"]
    run_command([*arguments, "--compute", "z = log(y)", "--compute", "m = max(a, b)"])
    summary, rows = json.loads(capsys.readouterr().out), frame.filter(pl.col("town") != "York")
    X = [np.ones(len(rows)), rows["a"], rows["b"], rows["town"] == "Ely"]
    X = np.column_stack([*X, np.maximum(rows["a"], rows["b"])])
    expected = np.linalg.lstsq(X, np.log(rows["y"].to_numpy()))[0]
    assert [entry["value"] for entry in summary["coefficients"]] == pytest.approx(expected)
    assert summary["where"] == "town != York"
    assert summary["computed"] == {"z": "log(y)", "m": "max(a, b)"}
    assert (summary["rows"]["filtered"], summary["rows"]["dropped"]) == (80 - len(rows), 0)


def test_columns_linked_to_the_target_are_not_default_features(frame):
    result = regstudio.fit(frame, compute=["share = y/a", "square = a^2"])
    assert result.coefficients["name"].to_list()[1:3] == ["a", "b"]
    assert "share" not in result.equation
    assert "square" in result.equation


def test_choosing_a_computed_target_removes_its_sources_from_the_features(project):
    data = project.with_setup(project.data.setup.with_values(features=("a", "town", "double"))).data
    assert with_role(data, "ratio", "target").features == ("town",)


@pytest.mark.parametrize("split", ["random", "order"])
def test_filter_equals_a_file_of_the_matching_rows(frame, split):
    options = {"model": "ridge", "test": 0.25, "split": split}
    filtered = regstudio.fit(frame, where="a < 6 and not town = Bath", **options)
    subset = regstudio.fit(frame.filter(pl.col("a") < 6, pl.col("town") != "Bath"), **options)
    assert filtered.coefficients.equals(subset.coefficients)
    assert filtered.metrics == subset.metrics


def test_folds_and_ranking_respect_the_filter(frame):
    unfiltered = create_project(read_source(frame.write_csv()).table, "", ReadOptions())
    filtered = set_row_filter(unfiltered, "a < 6")
    for fold in build_cv_folds(filtered.data).folds:
        indices = np.append(fold.training_indices, fold.validation_indices)
        assert (frame["a"].to_numpy()[indices] < 6).all()
    assert len({compute_evaluation_key(build_design(p.data)) for p in (filtered, unfiltered)}) == 2


def test_filter_may_remove_undefined_rows_but_not_all_rows(frame):
    with pytest.raises(InputError, match=r"“log” is undefined in row \d+ \(a = "):
        regstudio.fit(frame, compute="c = log(a - 3)")
    assert "c" in regstudio.fit(frame, compute="c = log(a - 3)", where="a > 3").equation
    with pytest.raises(InputError, match="leaves no rows: none of the 80 rows"):
        regstudio.fit(frame, where="a > 100")


def test_misspelled_label_in_a_filter_is_noted(frame):
    notes = regstudio.fit(frame, where="town != Yrok").notes
    assert any(note.endswith("80 of 80 rows. No row of “town” holds “Yrok”.") for note in notes)


def test_new_rows_need_only_the_sources(frame, tmp_path):
    compute = {"z": "log(y)", "r": "a/b", "east": "town = 'Ely'", "w": "1/b"}
    options = {"target": "z", "features": ["r", "east"], "weights": "w"}
    regstudio.fit(frame, compute=compute, **options).save(tmp_path / "fit.regstudio")
    result = regstudio.load(tmp_path / "fit.regstudio")
    new_rows = {"a": [2, 2, None, 2], "b": [4, 0, 4, 4], "town": ["ELY", "Ely", "Ely", "Rye"]}
    predictions = result.predict_frame(new_rows | {"r": [9, 9, 9, 9]})
    intercept, slope, shift = result.coefficients["value"]
    assert predictions["prediction"].to_list() == pytest.approx(
        [intercept + slope / 2 + shift, None, None, intercept + slope / 2]
    )
    assert predictions["flag"].to_list() == [
        None,
        "r is undefined",
        "no value for a",
        "town has a category that was not seen in training",
    ]
    with pytest.raises(InputError, match="no column “b”"):
        result.predict({"a": [1], "town": ["Ely"]})


def test_regressor_uses_computed_features(frame):
    X, y = frame.select("a", "b"), (frame["a"] / frame["b"]).to_numpy()
    assert regstudio.Regressor(compute="r = a/b").fit(X, y).predict(X) == pytest.approx(y)


def test_edits_recompute(project):
    project = edits.set_cell_texts(project, np.array([0]), {"b": ["4"]})
    assert get_values(project, "double")[0] == 0.5
    block = [["7", "2", "Ely", "1", "99", "99"], ["8", "", "Ely", "1"]]
    project = edits.paste_cells(project, np.array([5]), project.table.column_names, block)
    assert get_values(project, "double")[5:] == pytest.approx([7, np.nan], nan_ok=True)
    project = set_computed_column(project, "product", "a*b", old_name="ratio")
    assert get_values(project, "double")[0] == 8


def test_rename_rewrites_definitions_and_filter(project):
    project = edits.rename_column(project, "a", "lot size")
    assert format_definition(project.table.get_column("ratio")) == 'ratio = "lot size"/b'
    assert project.data.setup.where == "lot size > 1 and town != York"
    assert build_design(project.data).row_ids.tolist() == [1, 2, 3, 5]


def test_invalid_edits_are_rejected(project):
    for edit, message in [
        (lambda: edits.set_cell_texts(project, np.array([0]), {"ratio": ["1"]}), "is computed"),
        (lambda: edits.delete_column(project, "b"), "“ratio” is computed from “b”"),
        (lambda: edits.delete_column(project, "town"), "row filter uses “town”"),
        (lambda: edits.cast_column(project, "b", "category"), "needs a number"),
        (lambda: set_computed_column(project, "ratio", "double", "ratio"), "circular"),
        (lambda: set_row_filter(project, "selected", ["selected"]), "cannot use “selected”"),
    ]:
        with pytest.raises(InputError, match=message):
            edit()


def test_editing_a_filter_column_makes_a_run_stale(project):
    edited = edits.set_cell_texts(project, np.array([1]), {"town": ["York"]})
    assert not has_same_data(project.data, edited.data)


def test_reload_recomputes_and_reports_what_it_removes(project):
    def reload_text(text):
        return reload_project(project, read_source(text).table, ReadOptions())

    assert reload_text(TEXT).project.table is project.table
    assert get_values(reload_text(TEXT + "9,3,Ely,1\n").project, "double")[-1] == 6
    renamed = reload_text(TEXT.replace("a,b", "area,b")).project
    assert renamed.table.get_column("ratio").definition.text == "area/b"
    result = reload_text("b,y\n1,2\n3,5\n4,4\n")
    assert (result.project.table.column_names, result.project.data.setup.where) == (
        ("b", "y"),
        None,
    )
    assert sum("was removed" in note for note in result.notes) == 3


def test_saved_definitions_stay_live(project, tmp_path):
    save_project(project, tmp_path / "saved.regstudio")
    project = load_project(tmp_path / "saved.regstudio")
    assert project.data.setup.where == "a > 1 and town != York"
    assert get_values(edits.set_values(project, 0, {"a": 3}), "double")[0] == 3


def test_exports_state_definitions_and_reproduce_the_run(project, tmp_path):
    run = train_run(project)
    scene = Scene.from_final_step(run)
    assert_equations_match_run(scene)
    assert_script_matches_run(run, tmp_path)
    script = next(tmp_path.glob("*.py")).read_text("utf-8")
    texts = [format_scene_equation(scene, notation) for notation in ("plain", "latex", "python")]
    assert all("ratio = a/b" in text for text in (script, *texts))
    assert "# Fitted only where a > 1 and town != York" in script


def test_released_run_keeps_its_alphabetical_reference_level():
    project = load_project(Path(__file__).parent / "file" / "version-1-months.regstudio")
    for run, levels, coefficients in [
        (project.runs[0], ("Apr", "Feb", "Jan"), [4.25, -2, -3]),
        (train_run(project), ("Jan", "Feb", "Apr"), [1.25, 1, 3]),
    ]:
        assert run.design.variables[0].levels == levels
        assert run.compute_coefficients(run.final_step) == pytest.approx(coefficients)
