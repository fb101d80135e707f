"""Reload a project's table, preserving the settings and exclusions that still apply."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from regstudio.arrays import Ints, freeze_array
from regstudio.data.computed import restore_computed_columns
from regstudio.data.editing import prune_setup
from regstudio.data.fit_filter import evaluate_condition
from regstudio.data.reading import ReadOptions
from regstudio.data.setup import Dataset
from regstudio.data.table import Table, has_same_values
from regstudio.errors import InputError
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.project.edits import rename_column
from regstudio.project.project import Project


@dataclass(frozen=True)
class ReloadResult:
    project: Project
    notes: tuple[str, ...]


def reload_project(project: Project, table: Table, read_options: ReadOptions) -> ReloadResult:
    from regstudio.data.reading.editing import restore_percentage_points

    assert project.source is not None
    table, old = restore_percentage_points(table, project.table), _get_stored_table(project.table)
    if read_options != project.source.read_options:
        project = replace(project, source=replace(project.source, read_options=read_options))
    has_same_shape = old.column_names == table.column_names and np.array_equal(
        old.row_ids, table.row_ids
    )
    if has_same_shape and all(map(has_same_values, old.columns, table.columns, strict=True)):
        return ReloadResult(project, (gettext("{name} has not changed.", name=table.name),))
    notes = [
        ngettext(
            "Read {name} again: {count:,} row, in place of {old_count:,}. "
            "Undo brings back the earlier table, with any edits.",
            "Read {name} again: {count:,} rows, in place of {old_count:,}. "
            "Undo brings back the earlier table, with any edits.",
            table.row_count,
            name=table.name,
            old_count=old.row_count,
        )
    ]
    for old_name, new_name in _detect_renamed_columns(old, table):
        project = rename_column(project, old_name, new_name)
        notes.append(
            gettext(
                "The settings of “{old_name}” now go with “{new_name}”, its name in the file.",
                old_name=old_name,
                new_name=new_name,
            )
        )
    old = _get_stored_table(project.table)
    table, removal_notes = restore_computed_columns(table, project.table)
    notes += removal_notes
    setup = prune_setup(project.data.setup, table)
    if setup != project.data.setup:
        notes.append(_describe_dropped_settings(old, table))
        setup = setup.with_values(features=setup.features or None)
    if setup.where and not _is_valid_condition(table, setup.where):
        notes.append(
            gettext(
                "The row filter “{text}” was removed, as it no longer fits the file's columns.",
                text=setup.where,
            )
        )
        setup = setup.with_values(where=None)
    excluded_indices = old.get_row_indices(project.data.excluded_row_ids)
    excluded_row_ids = _match_row_ids(old, excluded_indices, table)
    if unmatched_count := len(excluded_indices) - len(excluded_row_ids):
        notes.append(
            ngettext(
                "{count:,} excluded row changed or was removed, and so lost the exclusion.",
                "{count:,} excluded rows changed or were removed, and so lost the exclusion.",
                unmatched_count,
            )
        )
    data = Dataset(table, setup, freeze_array(excluded_row_ids))
    return ReloadResult(project.with_data(data), tuple(notes))


def _get_stored_table(table: Table) -> Table:
    """Return `table` without its computed columns, which no file holds."""
    return replace(table, columns=tuple(c for c in table.columns if c.definition is None))


def _is_valid_condition(table: Table, text: str) -> bool:
    try:
        evaluate_condition(table, text)
    except InputError:
        return False
    return True


def _describe_dropped_settings(old: Table, new: Table) -> str:
    kinds = {column.name: column.kind for column in new.columns}
    changed_names = [column.name for column in old.columns if kinds.get(column.name) != column.kind]
    if not changed_names:
        return gettext("Settings that no longer fit the columns were dropped.")
    return gettext(
        "Settings that no longer fit the columns were dropped, as {names} is not in the file "
        "under that name and type.",
        names=quote_names(changed_names),
    )


def _detect_renamed_columns(old: Table, new: Table) -> list[tuple[str, str]]:
    """Return the `(old_name, new_name)` pairs that match uniquely in over 90% of sampled cells."""
    sample_row_count = min(old.row_count, new.row_count, 100)

    def sample_unmatched_columns(table: Table, other: Table) -> list[tuple[str, list[str]]]:
        columns = [column for column in table.columns if column.name not in other.column_names]
        return [
            (column.name, [column.format_cell(i) for i in range(sample_row_count)])
            for column in columns[:50]
        ]

    removed, added = sample_unmatched_columns(old, new), sample_unmatched_columns(new, old)
    pairs = [
        (old_name, new_name)
        for (old_name, old_texts), (new_name, new_texts) in product(removed, added)
        if sum(a == b != "" for a, b in zip(old_texts, new_texts, strict=True))
        > 0.9 * sum(map(bool, old_texts))
    ]
    match_counts = Counter(chain(*pairs))
    return [pair for pair in pairs if all(match_counts[name] == 1 for name in pair)]


def _match_row_ids(old: Table, row_indices: Ints, new: Table) -> Ints:
    """Return the IDs of the rows of `new` whose content equals that of `row_indices` in `old`."""
    import polars as pl

    kinds = {column.name: column.kind for column in new.columns}
    shared_names = [column.name for column in old.columns if kinds.get(column.name) == column.kind]
    if not len(row_indices) or not shared_names:
        return new.row_ids[:0]

    def build_row_keys(table: Table) -> pl.DataFrame:
        """Return each row's ID, content hash and occurrence index among rows with that hash."""
        series = []
        for name in shared_names:
            column = table.get_column(name)
            values = pl.Series(column.values).fill_nan(None)
            if column.labels is not None:
                values = column.labels.cast(pl.String).gather(values.cast(pl.Int64))
            series.append(values.alias(name))
        keys = pl.DataFrame({"content": pl.DataFrame(series).hash_rows(), "id": table.row_ids})
        return keys.with_columns(repeat=pl.int_range(pl.len()).over("content"))

    matches = build_row_keys(new).join(
        build_row_keys(old)[row_indices], on=["content", "repeat"], how="semi"
    )
    return matches["id"].sort().to_numpy()
