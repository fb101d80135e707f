"""Hold-outs and folds keep clusters whole."""

import numpy as np
import pytest

from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.data.editing import without_rows
from regstudio.data.setup import Dataset, Setup
from regstudio.data.splitter import assign_partitions
from regstudio.errors import InputError
from tests.factories import make_numeric_table


def make_dataset(groups, **setup):
    x, y = np.random.default_rng(0).normal(size=(2, len(groups)))
    return Dataset(make_numeric_table(x=x, group=groups, y=y), Setup(cluster="group", **setup))


@pytest.mark.parametrize("split", ["auto", "order"])
@pytest.mark.parametrize("seed", range(3))
def test_hold_outs_and_folds_keep_clusters_whole(split, seed):
    groups = np.random.default_rng(seed).permutation(np.arange(300) % 40)
    data = make_dataset(groups, validation=0.25, test=0.2, split=split, split_seed=seed)
    partitions, _ = assign_partitions(data)
    assert [len(set(groups[partitions == key])) for key in range(3)] == [22, 10, 8]
    for fold in build_cv_folds(data).folds:
        training, held_out = groups[fold.training_indices], groups[fold.validation_indices]
        assert not set(training) & set(held_out)
        assert not {*training, *held_out} & set(groups[partitions == 2])


def test_an_ordered_split_holds_out_the_last_clusters():
    partitions, _ = assign_partitions(
        make_dataset(np.repeat([7, 3, 9, 1, 5], 4), test=0.2, split="order")
    )
    assert np.flatnonzero(partitions).tolist() == [16, 17, 18, 19]


def test_the_seed_selects_clusters_and_deleting_a_row_moves_none():
    groups = np.arange(200) // 5
    data = make_dataset(groups, test=0.3)
    partitions, _ = assign_partitions(data)
    assert (partitions != assign_partitions(make_dataset(groups, test=0.3, split_seed=1))[0]).any()
    edited_data = Dataset(without_rows(data.table, np.array([0])), data.setup)
    assert assign_partitions(edited_data)[0].tolist() == partitions[1:].tolist()


def test_folds_need_enough_clusters():
    with pytest.raises(InputError, match="at least 6 clusters"):
        build_cv_folds(make_dataset(np.arange(100) % 5))
