import numpy as np
import pytest

from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset, Setup
from regstudio.data.splitter import create_splitter
from regstudio.models.penalized.base import RegularizationPath
from tests.export.runs import make_table
from tests.fitting import fit_model


def make_duplicated_table(seed, distinct_count=80, copy_count=3, **extra_columns):
    """Return a table of repeated, shuffled noise rows, and the index of each row's original."""
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(distinct_count, 4))
    originals = generator.permutation(np.tile(np.arange(distinct_count), copy_count))
    a, b, c, y = values[originals].T
    return make_table(id=np.arange(len(y)), a=a, b=b, c=c, **extra_columns, y=y), originals


def make_series(seed, order, row_count=90):
    generator = np.random.default_rng(seed)
    days = {"ascending": np.arange(row_count), "descending": np.arange(row_count)[::-1]}.get(
        order, generator.permutation(row_count)
    )
    random_walk = generator.normal(size=row_count).cumsum()
    x = generator.normal(size=row_count)
    return make_table(day=np.datetime64("2021-03-01") + days, x=x[days], y=random_walk[days]), days


def list_partitions(design, labels):
    return [
        set(labels[design.row_indices[design.get_slice(partition)]].tolist())
        for partition in design.partitions
    ]


@pytest.mark.parametrize("split", ["auto", "random", "order"])
@pytest.mark.parametrize("seed", range(3))
def test_duplicates_share_a_partition_and_fold(seed, split):
    table, originals = make_duplicated_table(seed)
    data = Dataset(table, Setup(validation=0.2, test=0.5, split=split, split_seed=seed))
    design = build_design(data)
    assert sum(map(len, list_partitions(design, originals))) == 80
    assert any("160 rows" in note for note in design.notes)
    if split != "order":
        assert design.row_counts == (72, 48, 120)
    for fold in build_cv_folds(data).folds:
        partitions = list_partitions(fold.prepare_design(data, uses_early_stopping=True), originals)
        assert sum(map(len, partitions)) == len(set.union(*partitions))


def test_a_forest_cannot_predict_repeated_noise():
    run = fit_model(make_duplicated_table(0, 150)[0], "forest", {"test": 0.2}, trees=20)
    assert get_fit_result(run).scores[Partition.TEST].r2 < 0.1


def test_duplicates_may_differ_in_a_column_that_is_not_a_feature():
    table, originals = make_duplicated_table(1, loaded=np.random.default_rng(5).normal(size=240))
    design = build_design(Dataset(table, Setup(features=("a", "b"), test=0.25)))
    assert sum(map(len, list_partitions(design, originals))) == 80


def test_duplicates_are_detected_with_a_binary_target_and_missing_cells():
    x = np.random.default_rng(0).normal(size=40)
    z = np.where(x > 1, np.nan, 0.0)
    table = make_table(x=[*x, *x], z=[*z, *-z], y=np.tile(np.arange(40) % 2, 2))
    assert create_splitter(Dataset(table, Setup("y"))).duplicate_count == 40


def test_duplicates_do_not_leak_into_penalty_selection():
    path = RegularizationPath.from_recording(
        fit_model(make_duplicated_table(2, 12, 4)[0], "ridge", degree=3).recording
    )
    # With a copy of each held-out row in training, the lowest penalty would nearly interpolate.
    assert path.errors.mean(axis=0)[-1] > path.errors.mean(axis=0)[0]


@pytest.mark.parametrize("target", ["constant in a cell", "binary", "rating"])
def test_a_design_with_few_distinct_rows_is_split_by_row(target):
    generator = np.random.default_rng(0)
    level_count = 3 if target == "constant in a cell" else 6
    dose, diet = generator.integers(level_count, size=(2, 400))
    y = {
        "constant in a cell": dose + 2 * diet,
        "binary": generator.random(400) < 0.3 + dose / 15,
        "rating": np.clip(np.round(dose / 2 + generator.normal(size=400)), 0, 4),
    }[target]
    design = build_design(Dataset(make_table(dose=dose, diet=diet, y=y), Setup(test=0.2)))
    assert design.row_counts == (320, 0, 80)
    assert not any("Copies" in note for note in design.notes)


def test_runs_on_different_features_hold_out_the_same_rows():
    generator = np.random.default_rng(0)
    x, z = generator.integers(40, size=(2, 400))
    table = make_table(x=x, z=z + generator.random(400), y=x + generator.integers(30, size=400))
    first, second = (
        build_design(Dataset(table, Setup("y", features, test=0.2)))
        for features in (("x",), ("x", "z"))
    )
    assert first.row_indices.tolist() == second.row_indices.tolist()


@pytest.mark.parametrize("split", ["auto", "order"])
@pytest.mark.parametrize("order", ["ascending", "descending", "shuffled"])
def test_time_series_holdouts_and_folds_are_later_than_their_training_rows(order, split):
    table, days = make_series(0, order)
    data = Dataset(table, Setup(validation=0.1, test=0.2, split=split))
    expected = [set(range(63)), set(range(63, 72)), set(range(72, 90))]
    assert list_partitions(build_design(data), days) == expected
    for fold in build_cv_folds(data, max_row_count=50).folds:
        training, validation, held_out = list_partitions(
            fold.prepare_design(data, uses_early_stopping=True), days
        )
        assert (
            max(training) < min(validation) <= max(validation) < min(held_out) <= max(held_out) < 72
        )


@pytest.mark.parametrize("model", ["ridge", "lasso", "huber"])
def test_the_penalty_folds_of_a_series_do_not_depend_on_the_file_order(model):
    first, second = (
        RegularizationPath.from_recording(
            fit_model(make_series(1, order)[0], model).recording
        ).errors
        for order in ("ascending", "descending")
    )
    assert first == pytest.approx(second, rel=1e-3)


def test_future_dates_without_a_target_do_not_count_toward_the_test_fraction():
    days = np.arange(130)
    table = make_table(
        day=np.datetime64("2021-03-01") + days, y=np.where(days < 100, days**0.5, np.nan)
    )
    assert build_design(Dataset(table, Setup(test=0.2))).row_counts == (80, 0, 20)


def test_split_is_random_if_requested_or_if_dates_repeat():
    table, days = make_series(0, "ascending")
    repeated_date_table = make_table(day=np.datetime64("2021-03-01") + days // 3, y=np.sin(days))
    for data in (
        Dataset(table, Setup(test=0.2, split="random")),
        Dataset(repeated_date_table, Setup(test=0.2)),
    ):
        assert min(list_partitions(build_design(data), days)[1]) < 45


def test_ordered_split_of_descending_dates_holds_out_the_latest():
    table, days = make_series(0, "descending")
    design = build_design(Dataset(table, Setup("y", ("x",), test=0.2, split="order")))
    assert list_partitions(design, days)[1] == set(range(72, 90))
