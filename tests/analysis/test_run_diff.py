from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from regstudio.analysis.run_diff import compute_evaluation_key, has_same_data, matches_dataset
from regstudio.data.design import build_design
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Table
from regstudio.project import edits
from regstudio.project.project import Project

FIRST_ROW_IDS = np.array([0])


def make_project(**options):
    values = np.random.default_rng(0).uniform(1, 2, (4, 12))
    names = ("x", "extra", "w", "y")
    columns = [Column(name, "number", row) for name, row in zip(names, values, strict=True)]
    columns.append(Column("set", "category", np.arange(12.0) % 2, pl.Series(["train", "test"])))
    setup = Setup(target="y", features=("x",), **options)
    return Project(Dataset(Table.from_columns("table", tuple(columns)), setup))


@pytest.mark.parametrize(
    ("options", "column", "text", "expected"),
    [
        ({}, "x", "9", False),
        ({}, "y", "9", False),
        ({}, "w", "9", True),
        ({}, "set", "test", True),
        ({"weights": "w"}, "w", "9", False),
        ({"errors": "w"}, "w", "9", False),
        ({"errors": "w"}, "extra", "9", True),
        ({"split_column": "set"}, "set", "test", False),
    ],
)
def test_cell_edit_changes_data_only_in_used_column(options, column, text, expected):
    project = make_project(**options)
    edited = edits.set_cell_texts(project, FIRST_ROW_IDS, {column: [text]})
    assert has_same_data(project.data, edited.data) is expected


def test_row_changes_and_deleting_used_column_change_data():
    project = make_project()
    assert not has_same_data(project.data, edits.delete_rows(project, FIRST_ROW_IDS).data)
    assert not has_same_data(project.data, project.with_excluded_rows(FIRST_ROW_IDS, True).data)
    assert not has_same_data(project.data, edits.delete_column(project, "x").data)
    assert has_same_data(project.data, edits.delete_column(project, "extra").data)


def test_data_is_compared_by_value():
    project = make_project()
    columns = tuple(
        replace(column, values=column.values.copy()) for column in project.table.columns
    )
    copied_project = project.with_table(replace(project.table, columns=columns))
    assert has_same_data(project.data, copied_project.data)


def test_dataset_matches_when_inferred_roles_become_explicit():
    project = make_project().with_setup(Setup())
    edited = edits.add_column(project, "dose")
    edited = edits.paste_cells(
        edited, edited.table.row_ids, ["dose"], [[digit] for digit in "314159265358"]
    )
    assert edited.data.setup != project.data.setup
    assert matches_dataset(project.data, edited.data)
    assert not matches_dataset(
        project.data, edited.with_setup(edited.data.setup.with_values(test=0.3)).data
    )


def test_evaluation_key_depends_on_weights():
    keys = [
        compute_evaluation_key(build_design(make_project(**options).data))
        for options in ({}, {"weights": "w"}, {"errors": "w"}, {"weights": "w"})
    ]
    assert len(set(keys)) == 3 and keys[1] == keys[3]
