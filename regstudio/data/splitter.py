"""The single source of hold-outs and cross-validation folds, random or chronological."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.duplicates import find_originals, update_hashes
from regstudio.data.fit_filter import compute_filter_mask, select_filtered_rows
from regstudio.data.partitions import UNUSED, Partition, parse_partition, parse_partitions
from regstudio.data.response import is_binary_target
from regstudio.data.roles import assign_roles, is_default_feature
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Table
from regstudio.errors import InputError
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MIN_DISTINCT_DATE_FRACTION = 0.99
"""A series has one row per date, apart from a repeated hour or a mistyped day."""
_RERANK_DUPLICATE_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class Splitter(ABC):
    """Rows are indices into the table. Rows with equal `keys` are never separated."""

    table: Table
    keys: Ints | Floats
    duplicate_count: int
    """The number of rows that duplicate an earlier row."""

    is_ordered: ClassVar[bool]

    @abstractmethod
    def compute_quantiles(self, row_ids: Ints) -> Floats:
        """Return a value in [0, 1] per id. A hold-out fraction f selects the values below f."""

    @abstractmethod
    def order_rows(self, row_indices: Ints, generator: np.random.Generator) -> Ints:
        """Return indices into `row_indices` in hold-out order, with equal keys adjacent."""

    @abstractmethod
    def make_blocks(
        self, row_indices: Ints, fold_count: int, generator: np.random.Generator
    ) -> list[Ints]:
        """Return disjoint blocks of indices into `row_indices`, at most one per distinct key."""

    @abstractmethod
    def pair_blocks(self, block_count: int) -> list[tuple[list[int], int]]:
        """Return, for each fold, the indices of its training blocks and of its held-out block."""

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.duplicate_count:
            return ()
        note = ngettext(
            "Copies of an earlier row: {count:,} row. A row and its copies are held out together.",
            "Copies of an earlier row: {count:,} rows. A row and its copies are held out together.",
            self.duplicate_count,
        )
        return (note,)

    def assign_holdouts(self, validation_fraction: float, test_fraction: float) -> Ints:
        """Return a `Partition` per row. The test rows do not depend on `validation_fraction`."""
        partitions = np.zeros(self.table.row_count, np.int8)
        quantiles = self.compute_quantiles(self.table.row_ids)
        partitions[quantiles < validation_fraction + test_fraction] = Partition.VALIDATION
        partitions[quantiles < test_fraction] = Partition.TEST
        return partitions

    def align_count(self, ordered_indices: Ints, count: int) -> int:
        """Increase `count` so that `ordered_indices[:count]` ends where the key changes."""
        keys = self.keys[ordered_indices]
        return count + int(np.count_nonzero(keys[count:] == keys[count - 1]))

    def _split_order(self, row_indices: Ints, order: Ints, block_count: int) -> list[Ints]:
        keys = self.keys[row_indices[order]]
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        groups = np.array_split(starts, min(block_count, len(starts)))
        return np.split(order, [group[0] for group in groups[1:]])

    def _copy_from_originals(self, row_ids: Ints, quantiles: Floats) -> Floats:
        """Assign each duplicate its original's quantile. `row_ids` may include deleted rows."""
        if not self.duplicate_count:
            return quantiles
        existing_indices = np.flatnonzero(np.isin(row_ids, self.table.row_ids))
        keys = self.keys[self.table.get_row_indices(row_ids)]
        _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        key_quantiles = quantiles[existing_indices[first_indices]]
        # Ranking the originals makes the fractions exact, but lets a deletion move other rows.
        is_source = row_ids[existing_indices] < self.table.source_row_count
        original_count = np.count_nonzero(is_source[first_indices])
        duplicate_fraction = 1 - original_count / max(int(is_source.sum()), 1)
        if (
            is_source.any()
            and duplicate_fraction > _RERANK_DUPLICATE_FRACTION
            and not self.is_ordered
        ):
            key_quantiles = (np.argsort(np.argsort(key_quantiles)) + 0.5) / len(key_quantiles)
        quantiles[existing_indices] = key_quantiles[inverse]
        return quantiles


class _RandomFolds(Splitter):
    """Shuffles the distinct keys, and predicts each fold from all the others."""

    is_ordered = False

    def order_rows(self, row_indices: Ints, generator: np.random.Generator) -> Ints:
        keys, inverse = np.unique_inverse(self.keys[row_indices])
        return np.argsort(generator.permutation(len(keys))[inverse], kind="stable")

    def make_blocks(
        self, row_indices: Ints, fold_count: int, generator: np.random.Generator
    ) -> list[Ints]:
        return self._split_order(row_indices, self.order_rows(row_indices, generator), fold_count)

    def pair_blocks(self, block_count: int) -> list[tuple[list[int], int]]:
        return [([*range(i + 1, block_count), *range(i)], i) for i in range(block_count)]


@dataclass(frozen=True, eq=False)
class RandomSplitter(_RandomFolds):
    """A row's quantile depends on its id and the seed, so editing other rows does not move it."""

    seed: int

    def compute_quantiles(self, row_ids: Ints) -> Floats:
        source_row_count = self.table.source_row_count
        ranks = np.random.default_rng(self.seed).permutation(source_row_count)
        source_ids, added_ids = np.split(row_ids, [int(np.searchsorted(row_ids, source_row_count))])
        source_quantiles = (ranks[source_ids] + 0.5) / max(source_row_count, 1)
        # Added rows follow a low-discrepancy sequence, so adding one moves no other.
        added_quantiles = ((added_ids + self.seed % 1000 + 1) * _GOLDEN_RATIO) % 1
        quantiles = np.concatenate([source_quantiles, added_quantiles])
        return self._copy_from_originals(row_ids, quantiles)

    def order_rows(self, row_indices: Ints, generator: np.random.Generator) -> Ints:
        if not self.duplicate_count:
            return generator.permutation(len(row_indices))
        return super().order_rows(row_indices, generator)


@dataclass(frozen=True, eq=False)
class StratifiedSplitter(RandomSplitter):
    """Divides each outcome of a yes/no target in the same proportions.

    Rows are ranked within their outcome, so an edit can move a row at the boundary of a partition.
    """

    target_name: str

    def compute_quantiles(self, row_ids: Ints) -> Floats:
        quantiles = super().compute_quantiles(row_ids)
        exists = np.isin(row_ids, self.table.row_ids)
        ranks, counts = self._rank_rows(self.table.get_row_indices(row_ids), quantiles[exists])
        quantiles[exists] = (ranks + 0.5) / counts
        return quantiles

    def assign_holdouts(self, validation_fraction: float, test_fraction: float) -> Ints:
        """Give a rare outcome a row in every partition, if it has enough; training comes first."""
        quantiles = super().compute_quantiles(self.table.row_ids)
        ranks, counts = self._rank_rows(np.arange(self.table.row_count), quantiles)
        min_test_counts = (counts >= len(Partition)) & (test_fraction > 0)
        test_counts = np.clip(np.rint(counts * test_fraction), min_test_counts, counts - 1)
        holdout_counts = test_counts
        if validation_fraction:
            holdout_counts = np.rint(counts * (validation_fraction + test_fraction))
            holdout_counts = np.minimum(np.maximum(holdout_counts, test_counts + 1), counts - 1)
        partitions = np.zeros(self.table.row_count, np.int8)
        partitions[ranks < holdout_counts] = Partition.VALIDATION
        partitions[ranks < test_counts] = Partition.TEST
        return partitions

    def order_rows(self, row_indices: Ints, generator: np.random.Generator) -> Ints:
        """Interleave the outcomes evenly, so that every slice of the order is stratified."""
        keys, inverse = np.unique_inverse(self.keys[row_indices])
        sort_keys = generator.permutation(len(keys))[inverse]
        ranks, counts = self._rank_rows(row_indices, sort_keys)
        return np.lexsort((sort_keys, (ranks + 0.5) / counts))

    def _rank_rows(self, row_indices: Ints, sort_keys: Ints | Floats) -> tuple[Ints, Ints]:
        """Return each row's dense rank by `sort_keys` within its outcome, and the rank count."""
        outcomes = self.table.get_column(self.target_name).values[row_indices]
        ranks, counts = np.zeros(len(outcomes), np.intp), np.ones(len(outcomes), np.intp)
        for outcome in np.unique_values(outcomes[~np.isnan(outcomes)]):
            has_outcome = outcomes == outcome
            distinct_keys, ranks[has_outcome] = np.unique(
                sort_keys[has_outcome], return_inverse=True
            )
            counts[has_outcome] = len(distinct_keys)
        return ranks, counts


@dataclass(frozen=True, eq=False)
class OrderedSplitter(Splitter):
    """Holds out the file's last rows, and predicts each fold from the rows before it."""

    is_ordered = True

    def compute_quantiles(self, row_ids: Ints) -> Floats:
        if not self.table.source_row_count:
            message = gettext("These rows come from no file, so split them at random.")
            raise InputError(message, "split")
        # Added rows follow the source's last row, so they are held out first.
        quantiles = np.maximum(1 - (row_ids + 0.5) / self.table.source_row_count, 0)
        return self._copy_from_originals(row_ids, quantiles)

    def order_rows(self, row_indices: Ints, generator: np.random.Generator) -> Ints:
        return np.argsort(self.keys[row_indices], kind="stable")[::-1]

    def make_blocks(
        self, row_indices: Ints, fold_count: int, generator: np.random.Generator
    ) -> list[Ints]:
        earliest_first = self.order_rows(row_indices, generator)[::-1]
        return [
            block[::-1] for block in self._split_order(row_indices, earliest_first, fold_count + 1)
        ]

    def pair_blocks(self, block_count: int) -> list[tuple[list[int], int]]:
        return [([*reversed(range(i))], i) for i in range(1, block_count)]


@dataclass(frozen=True, eq=False)
class DateSplitter(OrderedSplitter):
    """Orders the rows by a date column, regardless of the file order. `keys` are the dates."""

    column_name: str
    observed_dates: Floats
    """The sorted dates of the rows that have a target value."""

    @property
    def notes(self) -> tuple[str, ...]:
        note = gettext(
            "Held-out rows and folds are later, by “{name}”, than the rows that they are "
            "predicted from. If this is not a time series, split at random (--split random).",
            name=self.column_name,
        )
        return (note, *super().notes)

    def compute_quantiles(self, row_ids: Ints) -> Floats:
        dates = np.full(len(row_ids), -np.inf)
        dates[np.isin(row_ids, self.table.row_ids)] = self.keys[self.table.get_row_indices(row_ids)]
        ranks = np.searchsorted(self.observed_dates, dates, side="right")
        return np.asarray(np.minimum(1 - (ranks - 0.5) / len(self.observed_dates), 1))


@dataclass(frozen=True, eq=False)
class ClusterSplitter(Splitter):
    """Holds out whole clusters. `keys` are their ranks, and the highest are held out first."""

    column_name: str

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            gettext("Rows with the same “{name}” are held out together.", name=self.column_name),
        )

    def compute_quantiles(self, row_ids: Ints) -> Floats:
        ranks = np.full(len(row_ids), -1)
        ranks[np.isin(row_ids, self.table.row_ids)] = self.keys[self.table.get_row_indices(row_ids)]
        return np.asarray(np.minimum(1 - (ranks + 0.5) / max(self.keys.max() + 1, 1), 1))


class RandomClusterSplitter(ClusterSplitter, _RandomFolds):
    """A cluster's rank depends on its value and the seed, not on its rows."""


class OrderedClusterSplitter(ClusterSplitter, OrderedSplitter):
    """Clusters are ranked by their latest row."""


@memoize
def create_splitter(data: Dataset) -> Splitter:
    table, setup = data.table, data.setup
    if setup.where:
        splitter = create_splitter(select_filtered_rows(data))
        table_keys: Any = np.full(table.row_count, -1, splitter.keys.dtype)
        table_keys[compute_filter_mask(data)] = splitter.keys
        return replace(splitter, table=table, keys=table_keys)
    roles = assign_roles(table, setup, data.allows_no_features)
    target = table.get_column(roles.target)
    features = [table.get_column(name) for name in roles.features]
    has_target = ~np.isnan(target.values)
    if setup.cluster is not None:
        return _create_cluster_splitter(data, setup.cluster, features, has_target)
    # Compare unselected columns too, so that runs on different features hold out the same rows.
    compared_columns = [
        column
        for column in table.columns
        if column.name not in (roles.target, setup.split_column)
        and (column.name in roles.features or is_default_feature(column, table))
    ]
    indices, originals = np.arange(table.row_count), find_originals(target, compared_columns)
    if originals is None and len(features) < len(compared_columns):
        # Duplicates may differ in a column that is not a feature, such as a source file's name.
        originals = find_originals(target, features, strict=True)
    keys = indices if originals is None else originals
    is_original = keys == indices
    duplicate_count = table.row_count - int(np.count_nonzero(is_original))
    if date_column := _choose_date_column(table, setup, features, has_target & is_original):
        dates = np.where(np.isnan(date_column.values), -np.inf, date_column.values)
        observed_dates = np.sort(dates[has_target & np.isfinite(dates)])
        return DateSplitter(table, dates, duplicate_count, date_column.name, observed_dates)
    if setup.split == "order":
        return OrderedSplitter(table, keys, duplicate_count)
    if is_binary_target(data, target):
        return StratifiedSplitter(table, keys, duplicate_count, setup.split_seed, target.name)
    return RandomSplitter(table, keys, duplicate_count, setup.split_seed)


def _create_cluster_splitter(
    data: Dataset, column_name: str, features: list[Column], has_target: Bools
) -> ClusterSplitter:
    table, setup = data.table, data.setup
    column = table.get_column(column_name, "cluster")
    row_indices = np.flatnonzero(~np.isnan(column.values))
    date_column = _choose_date_column(table, setup, features, has_target)
    is_ordered = date_column is not None or setup.split == "order"
    if date_column is not None:
        dates = np.nan_to_num(date_column.values[row_indices], nan=-np.inf)
        row_indices = row_indices[np.argsort(dates, kind="stable")]
    values, codes = np.unique_inverse(column.values[row_indices])
    last_indices = np.zeros(len(values), np.intp)
    np.maximum.at(last_indices, codes, np.arange(len(codes)))
    sort_keys: Ints = last_indices
    if not is_ordered:
        salt = np.random.default_rng(setup.split_seed).integers(2**64, dtype=np.uint64)
        sort_keys = update_hashes(np.full(len(values), salt), column, row_indices[last_indices])
    keys = np.full(table.row_count, -1)
    keys[row_indices] = np.argsort(np.argsort(sort_keys))[codes]
    splitter_type = OrderedClusterSplitter if is_ordered else RandomClusterSplitter
    return splitter_type(table, keys, 0, column_name)


def _choose_date_column(
    table: Table, setup: Setup, features: list[Column], row_mask: Bools
) -> Column | None:
    """Return a date feature with one row per date or, for split "order", any descending dates."""
    if setup.split == "random":
        return None
    for column in (column for column in table.columns if column.kind == "date"):
        dates = column.values[row_mask & ~np.isnan(column.values)]
        if (distinct_count := len(np.unique_values(dates))) < 3:
            continue
        if column in features and distinct_count >= _MIN_DISTINCT_DATE_FRACTION * len(dates):
            return column
        if setup.split == "order" and (np.diff(dates) <= 0).all():
            return column
    return None


def assign_partitions(data: Dataset) -> tuple[Ints, tuple[str, ...]]:
    """Return a `Partition` for each row, excluded or not, and notes on how they were chosen.

    A row whose cell in the split column is empty is `UNUSED`.
    """
    table, setup = data.table, data.setup
    validation_fraction, test_fraction = setup.validation or 0.0, setup.test or 0.0
    if setup.where and (validation_fraction or test_fraction or setup.split_column is not None):
        partitions: Ints = np.full(table.row_count, UNUSED, np.int8)
        filtered_data = select_filtered_rows(data)
        partitions[compute_filter_mask(data)], notes = assign_partitions(filtered_data)
        return partitions, notes
    if setup.split_column is not None:
        return _read_partitions(data, table.get_column(setup.split_column, "split_column"))
    if validation_fraction + test_fraction >= 1:
        message = gettext("The validation and test shares leave no rows to train on.")
        raise InputError(message, "validation")
    if not (validation_fraction or test_fraction):
        return np.zeros(table.row_count, np.int8), ()
    splitter = create_splitter(data)
    partitions = splitter.assign_holdouts(validation_fraction, test_fraction)
    if isinstance(splitter, ClusterSplitter):
        partition_count = 1 + bool(validation_fraction) + bool(test_fraction)
        if len(np.unique_values(partitions[splitter.keys >= 0])) < partition_count:
            message = gettext(
                "Too few clusters to hold out this share of them: “{name}” has {count:,}.",
                name=splitter.column_name,
                count=int(splitter.keys.max()) + 1,
            )
            raise InputError(message, "cluster")
    return partitions, splitter.notes


def _read_partitions(data: Dataset, column: Column) -> tuple[Ints, tuple[str, ...]]:
    table, validation_fraction = data.table, data.setup.validation
    parsed_partitions = parse_partitions(column)
    if len(invalid_indices := np.flatnonzero(parsed_partitions == UNUSED)):
        message = gettext(
            "“{name}” must label every row train, validation or test, but row {row:,} holds "
            "“{text}”.",
            name=column.name,
            row=table.row_ids[invalid_indices[0]] + 1,
            text=column.format_cell(invalid_indices[0]),
        )
        raise InputError(message, "split_column")
    partitions = np.nan_to_num(parsed_partitions, nan=UNUSED).astype(np.int8)
    labels = () if column.labels is None else column.labels
    if not validation_fraction or Partition.VALIDATION in map(parse_partition, labels):
        return partitions, ()
    splitter = create_splitter(data)
    row_ids = np.sort(
        np.append(table.row_ids[partitions == Partition.TRAIN], table.deleted_training_ids)
    )
    quantiles = splitter.compute_quantiles(row_ids)
    # The fraction applies to the rows labeled train. Added rows do not shift the threshold.
    is_ranked = (row_ids < table.source_row_count) | isinstance(splitter, DateSplitter)
    held_out_count = round(validation_fraction * np.count_nonzero(is_ranked))
    threshold = np.sort(quantiles[is_ranked])[:held_out_count].max(initial=-1)
    is_held_out = np.where(is_ranked, quantiles <= threshold, quantiles < validation_fraction)
    partitions[table.get_row_mask(row_ids[is_held_out])] = Partition.VALIDATION
    return partitions, splitter.notes
