"""The cluster and the time period of each training row, for covariances of dependent rows."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Ints, freeze_array
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.table import Column
from regstudio.memo import memoize

_MIN_DISTINCT_DATE_COUNT = 3


@dataclass(frozen=True, eq=False)
class RowGroups:
    codes: Ints
    """For each training row, in design order, a code in `range(group_count)`."""
    group_count: int
    column_name: str | None
    """The column that defines the groups; None for file order."""

    @classmethod
    def from_column(cls, column: Column, row_indices: Ints) -> RowGroups:
        """Group by ascending value. Each missing value is a group of its own, after the rest."""
        values, codes = np.unique(column.values[row_indices], return_inverse=True, equal_nan=False)
        return cls(freeze_array(codes), len(values), column.name)

    @property
    def has_ties(self) -> bool:
        """Whether any group has more than one row."""
        return self.group_count < len(self.codes)


def get_training_indices(design: Design) -> Ints:
    """Return the table indices of the training rows, in design order."""
    return design.row_indices[design.get_slice(Partition.TRAIN)]


@memoize
def find_clusters(design: Design) -> RowGroups | None:
    """Return the groups of the setup's `cluster` column, or None if it has none."""
    table, name = design.source.table, design.source.setup.cluster
    if name is None:
        return None
    return RowGroups.from_column(table.get_column(name, "cluster"), get_training_indices(design))


@memoize
def find_periods(design: Design) -> RowGroups:
    """Return consecutive time periods, from a date column or else from the file order.

    In a file that is sorted by date, each row is a period, so that the file orders the hours of
    one day. In any other file, rows of the same date have no order and share a period.
    """
    row_indices = get_training_indices(design)
    file_order = np.argsort(row_indices, kind="stable")
    ranks = np.empty(len(row_indices), np.intp)
    ranks[file_order] = np.arange(len(row_indices))
    if (column := _select_date_column(design, row_indices)) is None:
        return RowGroups(freeze_array(ranks), len(ranks), None)
    dates = column.values[row_indices[file_order]]
    intervals = np.diff(dates[~np.isnan(dates)])
    if (intervals >= 0).all():
        return RowGroups(freeze_array(ranks), len(ranks), column.name)
    if (intervals <= 0).all():
        return RowGroups(freeze_array(len(ranks) - 1 - ranks), len(ranks), column.name)
    return RowGroups.from_column(column, row_indices)


def _select_date_column(design: Design, row_indices: Ints) -> Column | None:
    """Return the date column with the most distinct dates, preferring features."""
    feature_names = {variable.column for variable in design.variables}
    priorities = {}
    for column in (column for column in design.source.table.columns if column.kind == "date"):
        dates = column.values[row_indices]
        dates = dates[~np.isnan(dates)]
        distinct_count = len(np.unique_values(dates))
        if distinct_count >= _MIN_DISTINCT_DATE_COUNT and len(dates) > len(row_indices) / 2:
            priorities[column] = (column.name in feature_names, distinct_count)
    return max(priorities, key=priorities.__getitem__, default=None)
