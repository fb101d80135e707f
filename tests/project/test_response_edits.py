from dataclasses import replace

import numpy as np
import pytest

from regstudio.cli.describe import format_table_description
from regstudio.data.design import build_design
from regstudio.data.reading import ReadOptions
from regstudio.data.response import get_family, sort_outcomes
from regstudio.data.response_editing import with_family, with_link
from regstudio.data.role_editing import with_role
from regstudio.data.setup import Setup
from regstudio.data.table import Column
from regstudio.data.target_cells import convert_to_target_cells
from regstudio.data.target_shape import suggests_other_family
from regstudio.data.value_labels import convert_codes_to_labels, with_value_labels
from regstudio.families.catalog import FAMILIES
from regstudio.project import edits
from regstudio.project.configuration import configure_project
from regstudio.project.examples import load_examples
from regstudio.project.opening import open_file
from regstudio.project.response_edits import compute_event_target


@pytest.fixture
def project(tmp_path):
    rows = [
        f"{i * 7 % 11 + 0.5},{'no' if i % 3 else 'yes'},{'ab c'[i % 4]},{5 + i % 3},{i % 5}"
        for i in range(24)
    ]
    (path := tmp_path / "data.csv").write_text("\n".join(["x,sick,kind,n,count", *rows]))
    return open_file(path, ReadOptions())


def assign_role(project, name, role):
    return project.with_setup(with_role(project.data, name, role))


def get_target(project):
    return build_design(project.training_data).target


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("True,False", ("False", "True")),
        ("yes,yes,Yes,YES,no,no,No", ("no", "yes")),
        ("Yes,no", ("no", "Yes")),
        ("Y,N,", ("N", "Y")),
        ("yes ,no,NA,n/a,?", ("no", "yes")),
        ("1.0,0.0,1, 0", ("0", "1")),
    ],
)
def test_common_spellings_give_two_outcomes(tmp_path, cells, expected):
    rows = [f"{index / 7},{cell}" for index, cell in enumerate(cells.split(",") * 8)]
    (path := tmp_path / "data.csv").write_text("\n".join(["x,y", *rows]))
    project = open_file(path, ReadOptions()).with_setup(Setup("y"))
    assert get_target(project).outcomes == expected


def test_the_value_label_of_code_1_is_the_event():
    column = with_value_labels(Column("y", "number", np.arange(2.0)), {0.0: "lived", 1.0: "died"})
    column = convert_codes_to_labels(column, "category")
    assert sort_outcomes(column, column.labels) == ["lived", "died"]


def test_any_sequence_of_families_leaves_a_valid_setup(project):
    project = assign_role(project, "n", "exposure")
    generator = np.random.default_rng(0)
    for name in generator.choice([*FAMILIES, "quantile"], 40).tolist():
        project = project.with_setup(with_family(project.data, name))
        family = get_family(project.data)
        assert family.name == name
        if family.losses:
            project = project.with_setup(with_link(project.data, name, [*family.losses][-1].name))
        assert "n" not in project.data.setup.features


def test_a_new_family_or_target_clears_what_no_longer_applies(project):
    project = project.with_setup(Setup("count", log=("count", "x"))).with_options(loss="huber")
    project = project.with_setup(with_family(project.data, "poisson"))
    assert (project.data.setup.log, project.options.loss) == (("x",), "mse")
    project = assign_role(project, "n", "exposure").with_options(firth=True)
    setup = (edited := assign_role(project, "x", "target")).data.setup
    assert (setup.family, setup.exposure, edited.options.firth) == (None, None, False)
    edited = configure_project(project, {"family": "gaussian"}, lambda option, value: value)
    assert (edited.data.setup.exposure, edited.options.firth) == (None, False)


def test_the_exposure_follows_a_rename_and_its_deletion_keeps_the_family(project):
    project = project.with_setup(Setup("count", exposure="n"))
    project = edits.rename_column(project, "n", "years")
    assert get_target(project).label == "count / years"
    project = edits.delete_column(project, "years")
    assert (get_target(project).label, get_family(project.data).name) == ("count", "poisson")
    assert edits.delete_column(project, "count").data.setup.family is None


@pytest.mark.parametrize("step_count", [1, 2])
def test_the_event_follows_its_rows_when_relabeled(project, step_count):
    project = assign_role(project, "sick", "target")
    for row_ids in np.array_split(np.arange(0, 24, 3), step_count):
        project = edits.set_cell_texts(project, row_ids, {"sick": ["ill"]})
    assert get_target(project).outcomes == ("no", "ill")


def test_one_label_against_the_rest_keeps_missing_values_and_omits_its_source(project):
    design = build_design(compute_event_target(project, "kind", "b").training_data)
    assert np.array_equal(design.y, design.row_ids % 4 == 1)
    assert design.dropped_count == 6
    assert "kind" not in [variable.column for variable in design.variables]


def test_a_drawn_point_gets_a_value_that_the_family_allows(project):
    def convert_position(setup, y, row_id=None):
        design = build_design(replace(project.data, setup=setup))
        return convert_to_target_cells(design, project.table, y, row_id)

    yes_code = project.table.get_column("sick").values[0]
    assert convert_position(Setup("sick"), 0.8) == {"sick": yes_code}
    assert convert_position(Setup("sick", event="no"), 0.2) == {"sick": yes_code}
    assert convert_position(Setup("count", family="poisson"), 2.6) == {"count": 3}
    assert convert_position(Setup("count", trials="n"), 1.2, 0) == {"count": 5}
    assert convert_position(Setup("count", exposure="n"), 0.5) == {"count": 3, "n": 6}


def test_only_the_example_of_counts_suggests_another_family():
    projects = {name: example.open_project() for name, example in load_examples().items()}
    targets = {name: p.table.get_column(p.data.setup.target) for name, p in projects.items()}
    assert get_target(projects["penguins"]).label == "sex = male"
    del targets["penguins"]
    assert [name for name, column in targets.items() if suggests_other_family(column)] == ["visits"]


def test_describe_names_the_event(project):
    assert "event: sick = “yes”." in format_table_description(project.table, False)
