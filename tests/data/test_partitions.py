import numpy as np
import pytest

from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.project import edits
from tests.data.samples import frame_to_project, make_housing_frame

SPLITS = [
    {"validation": 0.2, "test": 0.25},
    {"validation": 0.2, "test": 0.25, "split": "order"},
    {"validation": 0.25, "split_column": "set"},
    {"validation": 0.25, "split_column": "set", "split": "order"},
]


def get_partitions_by_id(project):
    design = build_design(project.data)
    partitions = np.repeat(list(Partition), design.row_counts)
    return dict(zip(design.row_ids.tolist(), partitions.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("split", SPLITS)
def test_edits_preserve_partitions_and_never_reuse_row_ids(split, seed):
    generator = np.random.default_rng(seed)
    project = frame_to_project(
        make_housing_frame(seed), features=("size",), split_seed=seed, **split
    )
    first_partitions, used_ids = get_partitions_by_id(project), set(range(60))
    for _ in range(30):
        row_ids = project.table.row_ids
        selected_ids = np.unique(
            [*generator.choice(row_ids, 2), *row_ids[-1:][: generator.integers(2)]]
        )
        match generator.integers(4):
            case 0:
                project = project.with_excluded_rows(selected_ids, bool(generator.integers(2)))
            case 1:
                project = edits.delete_rows(project, selected_ids[-2:])
            case 2:
                project = edits.set_cell_texts(
                    project, selected_ids[:1], {"size": [generator.choice(["", "5"])]}
                )
            case 3:
                project = edits.add_point(project, {"size": 50, "price": 150 + len(used_ids)})
                new_ids = project.table.row_ids[-1:]
                assert new_ids[0] not in used_ids
                used_ids.add(new_ids[0])
                project = edits.set_cell_texts(project, new_ids, {"set": ["train"]})
        for row_id, partition in get_partitions_by_id(project).items():
            assert first_partitions.setdefault(row_id, partition) == partition


def test_holdout_fractions_are_exact_and_the_seed_determines_the_rows():
    frame = make_housing_frame(0, row_count=100)
    first, same_seed, other_seed = (
        build_design(frame_to_project(frame, validation=0.2, test=0.1, split_seed=seed).data)
        for seed in (1, 1, 2)
    )
    assert first.row_counts == other_seed.row_counts == (70, 20, 10)
    assert (
        first.row_indices.tolist()
        == same_seed.row_indices.tolist()
        != other_seed.row_indices.tolist()
    )


def test_file_order_holds_out_the_last_rows():
    setup = {"features": ("size", "town"), "validation": 0.2, "test": 0.1, "split": "order"}
    design = build_design(frame_to_project(make_housing_frame(0), **setup).data)
    assert (design.row_counts, design.row_indices.tolist()) == ((42, 12, 6), list(range(60)))


def test_split_column_sets_partitions_and_validation_is_taken_from_train():
    frame = make_housing_frame(0)
    design = build_design(frame_to_project(frame, split_column="set", validation=0.25).data)
    training_count = (frame["set"] == "train").sum()
    assert design.row_counts[Partition.VALIDATION] == round(training_count / 4)
    assert design.row_indices[design.get_slice(Partition.TEST)].tolist() == list(
        frame.query("set=='test'").index
    )


def test_row_without_a_split_label_is_dropped_and_counted():
    frame = make_housing_frame(0)
    frame.loc[7, "set"] = None
    design = build_design(frame_to_project(frame, split_column="set").data)
    assert design.dropped_count == 1
    assert "Dropped 1 row with no value for “set”." in design.notes


def test_added_rows_support_a_random_split_but_not_an_ordered_one():
    project = edits.create_blank_project()
    for x in range(50):
        project = edits.add_point(project, {"x": x, "y": x})
    setup = project.data.setup.with_values(test=0.2)
    assert build_design(project.with_setup(setup).data).row_counts[2] == pytest.approx(10, abs=1)
    with pytest.raises(InputError, match="at random"):
        build_design(project.with_setup(setup.with_values(split="order")).data)


def test_early_stopping_does_not_change_explicit_holdouts():
    setup = frame_to_project(make_housing_frame(0), split_column="set", validation=0.25).data.setup
    assert setup.with_holdout_fractions(uses_early_stopping=True) == setup.with_holdout_fractions(
        uses_early_stopping=False
    )
