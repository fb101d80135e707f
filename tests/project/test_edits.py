import numpy as np
import pytest

from regstudio.data import role_editing
from regstudio.data.design import build_design
from regstudio.data.roles import get_current_roles
from regstudio.errors import InputError
from regstudio.project import edits
from regstudio.project.file import load_project, save_project
from tests.data.samples import frame_to_project, make_housing_frame

FIRST_ROW_IDS = np.array([0])


@pytest.fixture
def project():
    return frame_to_project(make_housing_frame(0))


def get_roles(project):
    return get_current_roles(project.table, project.data.setup)


def get_cell_texts(project, name):
    return list(map(project.table.get_column(name).format_cell, range(project.table.row_count)))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("size", " 1,5 ", "1.5"),
        ("size", "$1,200.50", "1200.5"),
        ("size", "n/a", ""),
        ("day", "3 March 2021", "2021-03-03"),
        ("town", " Wells ", "Wells"),
        ("town", "", ""),
    ],
)
def test_set_cell_texts_parses_like_file_reader_and_changes_one_cell(project, name, text, expected):
    before = get_cell_texts(project, name)
    edited = edits.set_cell_texts(project, FIRST_ROW_IDS, {name: [text]})
    assert get_cell_texts(edited, name) == [expected, *before[1:]]
    assert get_cell_texts(project, name) == before
    pairs = zip(project.table.columns, edited.table.columns, strict=True)
    assert [old.name for old, new in pairs if old is not new] == [name]


def test_unchanged_texts_return_same_project(project):
    texts = {name: get_cell_texts(project, name)[:1] for name in project.table.column_names}
    assert edits.set_cell_texts(project, FIRST_ROW_IDS, texts) is project


def test_unused_labels_are_removed(project):
    before = get_cell_texts(project, "town")
    for text in ("Bth", "Yrok", before[0]):
        project = edits.set_cell_texts(project, FIRST_ROW_IDS, {"town": [text]})
    assert project.table.get_column("town").labels.to_list() == ["Bath", "Ely", "York"]
    assert get_cell_texts(project, "town") == before


def test_paste_appends_rows_or_fails_atomically(project):
    last_row_ids, names = np.array([59]), project.table.column_names
    pasted = edits.paste_cells(project, last_row_ids, names, [["size", "age"], ["1", "2"], ["3"]])
    assert (get_cell_texts(pasted, "size")[59:], get_cell_texts(pasted, "age")[59:]) == (
        ["1", "3"],
        ["2", ""],
    )
    with pytest.raises(InputError, match=r"“age”.*“old” is not a number"):
        edits.paste_cells(project, last_row_ids, names, [["1", "old"]])
    with pytest.raises(InputError, match="holds 2 columns"):
        edits.paste_cells(project, last_row_ids, names[-1:], [["1", "2"]])


def test_rename_preserves_all_roles():
    setup = {"weights": "weight", "split_column": "set", "log": ("price",), "sqrt": ("age",)}
    project = frame_to_project(make_housing_frame(0), reference=("town=York",), **setup)
    before = build_design(project.data)
    for name in project.table.column_names:
        project = edits.rename_column(project, name, f"{name}=new")
    after = build_design(project.data)
    for field in ("X", "y", "weights", "row_indices"):
        assert np.array_equal(getattr(before, field), getattr(after, field))


def test_rename_updates_formula(project):
    project = project.with_model("formula").with_options(formula="a * size + b")
    assert edits.rename_column(project, "size", "area").options.formula == "a * area + b"


@pytest.mark.parametrize("name", ["", "  ", "age"])
def test_rename_rejects_blank_or_duplicate_name(project, name):
    with pytest.raises(InputError):
        edits.rename_column(project, "size", name)


def test_edits_preserve_inferred_roles():
    frame = make_housing_frame(0).assign(n=range(1, 61))[["n", "size", "age", "price"]]
    project = frame_to_project(frame, target=None, features=None)
    filled = edits.set_cell_texts(edits.add_column(project, "z"), np.arange(60), {"z": ["1.5"]})
    for edited in (
        filled,
        edits.delete_rows(project, np.array([0, 7])),
        edits.add_rows(project, 100),
        edits.set_cell_texts(project, FIRST_ROW_IDS, {"n": ["99"]}),
    ):
        assert get_roles(edited) == ("price", ("size", "age"))
    assert get_roles(edits.rename_column(project, "age", "id")) == ("price", ("size", "id"))


def test_setup_stays_valid_after_column_cast_or_deletion():
    project = frame_to_project(
        make_housing_frame(0), sqrt=("age",), weights="weight", reference=("town=York",)
    )
    project, notes = edits.cast_column(project, "age", "category")
    project, _ = edits.cast_column(project, "town", "text")
    project = edits.delete_column(project, "weight")
    design = build_design(project.data)
    assert [variable.column for variable in design.variables] == ["size", "age", "day"]
    assert (design.weights, notes) == (None, ())


@pytest.mark.parametrize("seed", range(5))
def test_random_role_assignments_keep_roles_disjoint(project, seed):
    random = np.random.default_rng(seed)
    for _ in range(40):
        column = project.table.columns[random.integers(7)]
        current_role = role_editing.get_column_roles(project.data).get(column.name, "unused")
        role = str(random.choice(role_editing.list_allowed_roles(column, current_role)))
        project = project.with_setup(role_editing.with_role(project.data, column.name, role))
        assert role_editing.get_column_roles(project.data).get(column.name, "unused") == role
        setup = project.data.setup
        assigned_names = [setup.target, setup.weights, setup.split_column, *(setup.features or ())]
        assert len(set(filter(None, assigned_names))) == len(list(filter(None, assigned_names)))


def test_deleted_row_id_is_not_reused_after_saving(project, tmp_path):
    project = edits.delete_rows(edits.add_rows(project, 2), np.array([59, 60, 61]))
    save_project(project, tmp_path / "a.regstudio")
    assert edits.add_rows(load_project(tmp_path / "a.regstudio"), 1).table.row_ids[-1] == 62
