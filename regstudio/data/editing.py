"""Table edits. Each returns a new table that shares the unchanged columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.encoding import count_levels, parse_reference_levels
from regstudio.data.fit_filter import rename_condition_column
from regstudio.data.partitions import Partition, parse_partitions
from regstudio.data.reading.cell_syntax import normalize_text
from regstudio.data.reading.limits import check_shape
from regstudio.data.response_editing import prune_response
from regstudio.data.setup import Setup
from regstudio.data.table import PERCENT, Column, Table
from regstudio.errors import InputError
from regstudio.i18n import gettext


def with_column(table: Table, name: str, column: Column) -> Table:
    """Return `table` with the column `name` replaced by `column`."""
    old_column = table.get_column(name)
    columns = tuple(column if other is old_column else other for other in table.columns)
    return replace(table, columns=columns)


def with_values(column: Column, row_indices: Ints, values: Floats | float) -> Column:
    new_values = column.values.copy()
    new_values[row_indices] = values
    if np.array_equal(new_values[row_indices], column.values[row_indices], equal_nan=True):
        return column
    return replace(column, values=new_values)


def with_texts(
    column: Column, row_indices: Ints, texts: Sequence[str], date_order: str | None = None
) -> Column:
    """Return `column` with `texts` parsed into `row_indices`. A single text fills every row."""
    import polars as pl

    from regstudio.data.reading.editing import parse_cells

    if column.labels is None:
        parsed = parse_cells(texts, column, date_order)
        if parsed.convention == PERCENT and column.missing_count == len(column.values):
            column = replace(column, convention=PERCENT)
        return with_values(column, row_indices, parsed.values)
    cells = pl.Series([normalize_text(text) or None for text in texts], dtype=pl.String)
    cell_labels = cells.drop_nulls().unique(maintain_order=True)
    new_labels = cell_labels.filter(~cell_labels.is_in(column.labels.implode()))
    labels = pl.concat([column.labels, new_labels])
    label_indices = labels.is_in(cell_labels.implode()).arg_true()
    code_by_label = dict(zip(labels.gather(label_indices), label_indices, strict=True))
    cell_codes = np.array([code_by_label.get(cell, np.nan) for cell in cells])
    new_column = with_values(column, row_indices, cell_codes)
    if new_column is column:
        return column
    # Remove the labels that this edit leaves unused, such as a corrected typo.
    new_column = replace(new_column, labels=labels)
    is_overwritten = np.zeros(len(labels), bool)
    is_overwritten[: len(column.labels)] = count_levels(column, row_indices) > 0
    keep_mask = ~is_overwritten | (count_levels(new_column) > 0)
    if keep_mask.all():
        return new_column
    codes = new_column.map_labels(np.cumsum(keep_mask) - 1.0)
    return replace(new_column, values=codes, labels=labels.filter(pl.Series(keep_mask)))


def with_rows_added(table: Table, row_count: int) -> Table:
    """Return `table` with `row_count` empty rows appended, under new ids."""
    check_shape(table.row_count + row_count, len(table.columns))
    first_id, padding = table.source_row_count + table.added_row_count, np.full(row_count, np.nan)
    return replace(
        table,
        columns=tuple(
            replace(column, values=np.concatenate([column.values, padding]))
            for column in table.columns
        ),
        row_ids=np.concatenate([table.row_ids, np.arange(first_id, first_id + row_count)]),
        added_row_count=table.added_row_count + row_count,
    )


def without_rows(table: Table, row_ids: Ints, split_column: str | None = None) -> Table:
    is_deleted, deleted_training_ids = table.get_row_mask(row_ids), table.deleted_training_ids
    if split_column is not None:
        is_training = parse_partitions(table.get_column(split_column)) == Partition.TRAIN
        new_ids = table.row_ids[is_deleted & is_training]
        deleted_training_ids = freeze_array(np.sort(np.append(deleted_training_ids, new_ids)))
    kept_indices = np.flatnonzero(~is_deleted)
    columns = tuple(column.take_rows(kept_indices) for column in table.columns)
    return replace(
        table,
        columns=columns,
        row_ids=table.row_ids[kept_indices],
        deleted_training_ids=deleted_training_ids,
    )


def validate_column_name(table: Table, name: str) -> str:
    """Return `name` normalized, or raise InputError if it is empty or already in `table`."""
    name = " ".join(normalize_text(name).splitlines())
    if not name:
        raise InputError(gettext("A column needs a name."))
    if name in table.column_names:
        raise InputError(gettext("There is already a column “{name}”.", name=name))
    return name


def with_column_added(table: Table, name: str) -> Table:
    check_shape(table.row_count, len(table.columns) + 1)
    column = Column(validate_column_name(table, name), "number", np.full(table.row_count, np.nan))
    return replace(table, columns=(*table.columns, column))


def without_column(table: Table, name: str) -> Table:
    if table.column_names == (name,):
        raise InputError(gettext("A table needs at least one column."))
    return replace(table, columns=tuple(column for column in table.columns if column.name != name))


def rename_setup_column(setup: Setup, table: Table, old_name: str, new_name: str) -> Setup:
    """Return `setup` with every reference to the column `old_name` changed to `new_name`."""

    def replace_name(name: str | None) -> str | None:
        return new_name if name == old_name else name

    def replace_names(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new_name if name == old_name else name for name in names)

    levels = parse_reference_levels(setup, table).items()
    return setup.with_values(
        target=replace_name(setup.target),
        features=None if setup.features is None else replace_names(setup.features),
        where=setup.where and rename_condition_column(table, setup.where, old_name, new_name),
        split_column=replace_name(setup.split_column),
        weights=replace_name(setup.weights),
        errors=replace_name(setup.errors),
        trials=replace_name(setup.trials),
        exposure=replace_name(setup.exposure),
        cluster=replace_name(setup.cluster),
        log=replace_names(setup.log),
        sqrt=replace_names(setup.sqrt),
        reference=tuple(f"{replace_name(name)}={level}" for name, level in levels),
    )


def prune_setup(setup: Setup, table: Table) -> Setup:
    """Return `setup` without references to columns that are absent or of the wrong kind."""
    numeric_names = {column.name for column in table.columns if column.kind == "number"}
    feature_names = {column.name for column in table.columns if column.kind != "text"}
    labels_by_name = {
        column.name: column.labels for column in table.columns if column.labels is not None
    }

    def filter_names(names: tuple[str, ...], allowed_names: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in allowed_names)

    return prune_response(setup, table).with_values(
        features=None if setup.features is None else filter_names(setup.features, feature_names),
        split_column=setup.split_column if setup.split_column in labels_by_name else None,
        weights=setup.weights if setup.weights in numeric_names else None,
        errors=setup.errors if setup.errors in numeric_names else None,
        cluster=setup.cluster if setup.cluster in table.column_names else None,
        log=filter_names(setup.log, numeric_names),
        sqrt=filter_names(setup.sqrt, numeric_names),
        reference=tuple(
            f"{name}={level}"
            for name, level in parse_reference_levels(setup, table).items()
            if name in feature_names and name in labels_by_name and level in labels_by_name[name]
        ),
    )
