import numpy as np
import pytest

from regstudio.data.reading import ReadOptions, read_source
from regstudio.data.setup import Setup
from regstudio.project.opening import open_file
from regstudio.project.reloading import reload_project

CSV_TEXT = "k,x,y\na,1,10\nb,2,20\nb,2,20\na,4,99\n"


@pytest.fixture
def project(tmp_path):
    (path := tmp_path / "a.csv").write_text(CSV_TEXT)
    project = open_file(path, ReadOptions()).with_options(degree=2)
    setup = Setup(target="y", features=("k", "x"), log=("x",), reference=("k=b",))
    return project.with_setup(setup).with_excluded_rows(np.array([2, 3]), True)


def reload_text(project, text):
    return reload_project(project, read_source(text).table, ReadOptions())


def test_unchanged_file_returns_same_project(project):
    assert reload_text(project, CSV_TEXT).project is project


def test_exclusions_match_rows_by_content(project):
    result = reload_text(project, "k,x,y\nA0,7,7\na,4,99\nb,2,20\na,1,10\nb,2,20\n").project
    assert result.data.excluded_row_ids.tolist() == [1, 4]
    assert (result.data.setup, result.options) == (project.data.setup, project.options)


def test_stale_settings_and_exclusions_are_dropped_with_notes(project):
    result = reload_text(project, "x,y\n1,10\n2,20\n2,20\n4,40\n")
    assert result.project.data.setup == Setup(target="y", features=("x",), log=("x",))
    assert result.project.data.excluded_row_ids.tolist() == [2]
    assert "“k”" in result.notes[1] and "1 excluded row" in result.notes[2]


def test_settings_transfer_to_renamed_column(project):
    result = reload_text(project, CSV_TEXT.replace("k,x,y", "kind,dose,y") + "b,5,50\n").project
    setup = Setup(target="y", features=("kind", "dose"), log=("dose",), reference=("kind=b",))
    assert (result.data.setup, result.data.excluded_row_ids.tolist()) == (setup, [2, 3])


def test_different_column_at_same_index_is_not_treated_as_renamed(project):
    result = reload_text(project, "k,z,y\na,7,10\nb,8,20\nb,2,20\na,9,99\n").project
    assert result.data.setup.features == ("k",)
