"""The display order of rows. The table itself is never reordered."""

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.label_order import sort_labels
from regstudio.data.table import Column
from regstudio.data.value_labels import get_value_labels

_MAX_NATURAL_ORDER_COUNT = 20_000


def sort_row_indices(column: Column, descending: bool, row_indices: Ints | None = None) -> Ints:
    """Sort `row_indices` (default: all) stably by `column`, always with missing cells last."""
    is_in_order = column.labels is None or get_value_labels(column)
    keys = column.values if is_in_order else column.map_labels(_rank_labels(column))
    keys = keys if row_indices is None else keys[row_indices]
    order = np.argsort(-keys if descending else keys, kind="stable")
    return order if row_indices is None else row_indices[order]


def _rank_labels(column: Column) -> Floats:
    """Return each label's rank in natural order, ignoring case.

    Among very many labels, numbers precede text, which is compared character by character.
    """
    import polars as pl

    assert column.labels is not None
    if len(column.labels) <= _MAX_NATURAL_ORDER_COUNT:
        rank_by_label = {
            label: rank for rank, label in enumerate(sort_labels(column.labels, ignores_case=True))
        }
        return np.array([rank_by_label[label] for label in column.labels], float)
    label = pl.col("label")
    order = pl.arg_sort_by(
        label.cast(pl.Float64, strict=False), label.str.to_lowercase(), label, nulls_last=True
    )
    ranks = np.empty(len(column.labels))
    ranks[column.labels.to_frame("label").select(order).to_series()] = np.arange(len(ranks))
    return ranks
