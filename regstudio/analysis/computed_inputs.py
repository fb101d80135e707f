"""The computed features of new rows, which need only the columns that those are computed from."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from regstudio.arrays import Bools
from regstudio.data.computed import list_dependencies, list_stored_sources, recompute_columns
from regstudio.data.design import Design
from regstudio.data.encoding import count_levels
from regstudio.data.label_order import sort_labels
from regstudio.data.partitions import Partition
from regstudio.data.table import Column, Table
from regstudio.i18n import gettext


def list_required_names(design: Design) -> list[str]:
    """Return the names of the columns that a prediction depends on: features, then any exposure."""
    names = [*(variable.column for variable in design.variables), design.source.setup.exposure]
    return [name for name in dict.fromkeys(names) if name is not None]


def list_input_columns(design: Design) -> list[Column]:
    """Return the columns of the training table that a new row needs."""
    return list_stored_sources(design.source.table, list_required_names(design))


def list_optional_sources(design: Design) -> list[Column]:
    """Return the columns that give a new row its weight and its trials. New rows may omit them."""
    return list_stored_sources(design.source.table, _list_optional_names(design))


def _list_optional_names(design: Design) -> list[str]:
    setup = design.source.setup
    return [name for name in (setup.weight_column, setup.trials) if name is not None]


def list_training_labels(design: Design, column: Column) -> list[str]:
    """Return the labels that `column`, of the training table, has in training rows."""
    assert column.labels is not None
    counts = count_levels(column, design.row_indices[design.get_slice(Partition.TRAIN)])
    return sort_labels(column.labels.gather(np.flatnonzero(counts)))


def list_computed_features(design: Design) -> list[Column]:
    """Return the computed columns that a prediction depends on."""
    columns = list_dependencies(design.source.table, list_required_names(design))
    return [column for column in columns if column.definition]


def add_computed_inputs(design: Design, table: Table) -> Table:
    """Return the new rows `table` with the computed features, sizes and weights of `design`."""
    training_table, names = design.source.table, list_required_names(design)
    for name in _list_optional_names(design):
        if all(c.name in table.column_names for c in list_stored_sources(training_table, [name])):
            names.append(name)
    dependencies = list_dependencies(training_table, names)
    source_names = {name for column in dependencies for name in column.source_names}
    # The training table may itself be predicted, and has definitions that are not needed.
    columns = {column.name: replace(column, definition=None) for column in table.columns}
    for column in dependencies:
        if column.definition:
            columns[column.name] = replace(column, values=np.full(table.row_count, np.nan))
        elif column.name in source_names and column.labels is not None:
            columns[column.name] = match_labels(table.get_column(column.name), column.labels)
    return recompute_columns(replace(table, columns=tuple(columns.values())))


def match_labels(column: Column, levels: Iterable[str]) -> Column:
    """Replace labels by the `levels` that differ only in case, or as 4.0 does from 4."""
    if column.labels is None:
        return column
    import polars as pl

    def normalize_label(label: str) -> str:
        return re.sub(r"^(-?\d+)\.0+$", r"\1", label.casefold())

    levels_by_key: dict[str, list[str]] = {}
    for level in levels:
        levels_by_key.setdefault(normalize_label(level), []).append(level)
    labels = [
        matches[0] if len(matches := levels_by_key.get(normalize_label(label), [])) == 1 else label
        for label in column.labels
    ]
    return Column(column.name, column.kind, column.values, pl.Series(labels, dtype=pl.String))


def iterate_source_warnings(design: Design, table: Table) -> Iterator[tuple[str, Bools]]:
    """Yield why computed features of the new rows `table` have no value, and unseen labels."""
    required_names = set(list_required_names(design))
    source_masks: dict[str, Bools] = {}
    for feature in list_computed_features(design):
        is_missing = np.isnan(table.get_column(feature.name).values)
        is_undefined = is_missing.copy()
        for name in feature.source_names:
            is_source_missing = np.isnan(table.get_column(name).values)
            source_masks[name] = source_masks.get(name, False) | (is_missing & is_source_missing)
            is_undefined &= ~is_source_missing
        yield gettext("{name} is undefined", name=feature.name), is_undefined
    for source in list_input_columns(design):
        if source.name in required_names:
            continue
        column = table.get_column(source.name)
        yield gettext("no value for {name}", name=source.name), source_masks[source.name]
        if source.kind == "category" and column.labels is not None:
            is_known = column.labels.is_in(list_training_labels(design, source)).to_numpy()
            message = gettext(
                "{name} has a category that was not seen in training", name=source.name
            )
            yield message, column.map_labels(1.0 * is_known) == 0
