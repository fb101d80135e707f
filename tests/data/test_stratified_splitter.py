import numpy as np
import pytest

from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.data.computed import define_columns
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset, Setup
from regstudio.data.splitter import StratifiedSplitter, assign_partitions, create_splitter
from regstudio.errors import InputError
from tests.factories import make_numeric_table


def make_dataset(event_count, row_count=100, **setup):
    x = np.random.default_rng(0).normal(size=row_count)
    table = make_numeric_table(x=x, y=np.arange(row_count) < event_count)
    return Dataset(table, Setup("y", ("x",), **{"validation": 0.2, "test": 0.2, **setup}))


def count_events(design):
    return [int(design.y[design.get_slice(partition)].sum()) for partition in Partition]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("event_count", "expected"), [(10, [6, 2, 2]), (3, [1, 1, 1]), (2, [1, 1, 0]), (1, [1, 0, 0])]
)
def test_holdouts_divide_the_events_in_proportion(seed, event_count, expected):
    assert count_events(build_design(make_dataset(event_count, split_seed=seed))) == expected


def test_test_rows_do_not_depend_on_the_validation_share_or_the_event():
    masks = [
        assign_partitions(make_dataset(7, **setup))[0] == Partition.TEST
        for setup in ({}, {"validation": 0.0}, {"validation": 0.5}, {"event": "0"})
    ]
    assert all(np.array_equal(mask, masks[0]) for mask in masks)


def test_folds_share_the_events_equally_with_or_without_a_filter():
    for where in (None, "x > -9"):
        data = make_dataset(10, test=0.0, where=where)
        y = data.table.get_column("y").values
        assert [y[fold.validation_indices].sum() for fold in build_cv_folds(data).folds] == [2] * 5


def test_other_families_and_ordered_or_clustered_splits_are_not_stratified():
    for setup in ({"family": "gaussian"}, {"split": "order"}, {"cluster": "x"}):
        assert not isinstance(create_splitter(make_dataset(10, **setup)), StratifiedSplitter)


def test_an_outcome_missing_from_a_partition_is_reported_with_its_rows():
    notes = " ".join(build_design(make_dataset(2)).notes)
    assert "No test row has y = “1”" in notes
    assert "rows 1, 2." in notes
    data = make_dataset(2, split_column="part", validation=0.0)
    table = define_columns(data.table, {"part": 'if(y = 1, "test", "train")'})
    with pytest.raises(InputError, match=r"all held out: rows 1, 2\."):
        build_design(Dataset(table, data.setup))
