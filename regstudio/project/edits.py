"""Edits of a project's table. Rows are addressed by ID, and edits preserve column roles."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regstudio.arrays import Ints, freeze_array
from regstudio.data import editing
from regstudio.data.computed import define_columns, rename_source_column
from regstudio.data.fit_filter import list_condition_columns
from regstudio.data.response_editing import RESPONSE_DEFAULTS, follow_event
from regstudio.data.roles import get_current_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Kind, Table
from regstudio.errors import InputError
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.project.pane_values import rename_pane_column
from regstudio.project.project import Project


def create_blank_project() -> Project:
    columns = tuple(Column(name, "number", np.empty(0)) for name in "xy")
    return Project(
        Dataset(
            Table.from_columns(gettext("Untitled"), columns), Setup(target="y", features=("x",))
        )
    )


def set_cell_texts(project: Project, row_ids: Ints, texts: Mapping[str, Sequence[str]]) -> Project:
    """Set cells from `texts`, which maps a column name to one text per row or one for all rows."""
    table = project.table
    row_indices, changed_columns = _get_row_indices(table, row_ids), {}
    # A block of cells may span computed columns, which follow the other cells.
    stored_texts = {name: texts[name] for name in texts if not table.get_column(name).definition}
    if not stored_texts:
        _require_stored_columns(table, texts)
    for name, cells in stored_texts.items():
        try:
            column = editing.with_texts(
                table.get_column(name), row_indices, cells, _get_date_order(project)
            )
        except InputError as error:
            message = gettext("“{name}” is unchanged: {error}", name=name, error=error)
            raise InputError(message) from None
        changed_columns[name] = column
    return _with_columns(project, changed_columns)


def paste_cells(
    project: Project, row_ids: Ints, column_names: Sequence[str], block: Sequence[Sequence[str]]
) -> Project:
    """Write `block` to `row_ids` and `column_names`, appending rows if `block` is longer."""
    column_count = max(map(len, block))
    if column_count > len(column_names):
        raise InputError(
            gettext(
                "The clipboard holds {count:,} columns, and from this cell on the table has "
                "{available_count:,}. Paste further left, or add columns first.",
                count=column_count,
                available_count=len(column_names),
            )
        )
    if list(block[0]) == list(column_names[:column_count]) and len(block) > 1:
        block = block[1:]
    if (extra_row_count := len(block) - len(row_ids)) > 0:
        project = add_rows(project, extra_row_count)
        row_ids = np.append(row_ids, project.table.row_ids[-extra_row_count:])
    texts = {
        column_names[index]: [row[index] if index < len(row) else "" for row in block]
        for index in range(column_count)
    }
    return set_cell_texts(project, row_ids[: len(block)], texts)


def set_values(project: Project, row_id: int, values: Mapping[str, float]) -> Project:
    table = project.table
    row_indices = _get_row_indices(table, np.array([row_id]))
    _require_stored_columns(table, values)
    if not all(map(math.isfinite, values.values())):
        raise InputError(gettext("That position is outside the range of finite cell values."))
    changed_columns = {
        name: editing.with_values(table.get_column(name), row_indices, value)
        for name, value in values.items()
    }
    return _with_columns(project, changed_columns)


def add_point(project: Project, values: Mapping[str, float]) -> Project:
    project = add_rows(project, 1)
    return set_values(project, int(project.table.row_ids[-1]), values)


def add_rows(project: Project, row_count: int) -> Project:
    return replace_table(project, editing.with_rows_added(project.table, row_count))


def delete_rows(project: Project, row_ids: Ints) -> Project:
    table = editing.without_rows(project.table, row_ids, project.data.setup.split_column)
    edited = replace_table(project, table)
    excluded_row_ids = freeze_array(
        table.row_ids[table.get_row_indices(project.data.excluded_row_ids)]
    )
    return replace(edited, data=replace(edited.data, excluded_row_ids=excluded_row_ids))


def add_column(project: Project, name: str) -> Project:
    return replace_table(project, editing.with_column_added(project.table, name))


def delete_column(project: Project, name: str) -> Project:
    if name in list_condition_columns(project.table, project.data.setup.where or ""):
        raise InputError(gettext("The fit's row filter uses “{name}”. Change it first.", name=name))
    return replace_table(project, editing.without_column(project.table, name))


def rename_column(project: Project, old_name: str, new_name: str) -> Project:
    if new_name.strip() == old_name:
        return project
    old_table = project.table
    new_name = editing.validate_column_name(old_table, new_name)
    table = editing.with_column(
        old_table, old_name, replace(old_table.get_column(old_name), name=new_name)
    )
    table = rename_source_column(table, old_name, new_name)
    explicit_setup = editing.rename_setup_column(
        _resolve_setup(project), old_table, old_name, new_name
    )
    setup = editing.rename_setup_column(project.data.setup, old_table, old_name, new_name)
    if get_current_roles(table, setup) != get_current_roles(table, explicit_setup):
        setup = explicit_setup
    options_by_model = {
        model: options.with_renamed_column(old_name, new_name, old_table.column_names)
        for model, options in project.options_by_model.items()
    }
    pane_values = {
        pane_name: rename_pane_column(values, old_name, new_name)
        for pane_name, values in project.pane_values.items()
    }
    renamed = project.with_table(table).with_setup(setup)
    return replace(renamed, options_by_model=options_by_model, pane_values=pane_values)


def cast_column(project: Project, name: str, kind: Kind) -> tuple[Project, tuple[str, ...]]:
    """Convert column `name` to `kind`, and return the project with notes on unconvertible cells.

    Inferred features are inferred again.
    """
    from regstudio.data.reading.editing import convert_column

    if (column := project.table.get_column(name)).definition and kind != column.kind:
        if (column.kind, kind) != ("number", "category"):
            _require_stored_columns(project.table, [name])
        expressions = {name: f"category({column.definition.text})"}
        return replace_table(project, define_columns(project.table, expressions)), ()
    column, notes = convert_column(project.table.get_column(name), kind, _get_date_order(project))
    if column is project.table.get_column(name):
        return project, ()
    table = editing.with_column(project.table, name, column)
    setup = project.data.setup.with_values(target=_resolve_setup(project).target)
    if name == setup.target:
        setup = setup.with_values(event=None)
        if column.labels is not None and len(column.labels) != 2:
            setup = setup.with_values(target=None, **RESPONSE_DEFAULTS)
    if source := project.source:
        # Record `kind` in the read options, so that it persists when the file is reloaded.
        source = replace(source, read_options=source.read_options.with_kind(name, kind))
    edited = project.with_table(table).with_setup(editing.prune_setup(setup, table))
    return replace(edited, source=source), notes


def describe_deletion(before: Table, after: Table) -> str:
    """Return a sentence on the rows, columns or cell values that an edit removed, or ""."""
    if after.row_count < before.row_count:
        row_ids = before.row_ids[~before.get_row_mask(after.row_ids)]
        if len(row_ids) == 1:
            return gettext("Deleted row {row:,}.", row=row_ids[0] + 1)
        return ngettext("Deleted {count:,} row.", "Deleted {count:,} rows.", len(row_ids))
    if len(after.columns) < len(before.columns):
        names = [name for name in before.column_names if name not in after.column_names]
        return gettext("Deleted the column {name}.", name=quote_names(names))
    cell_count = sum(
        int(np.count_nonzero(np.isnan(new.values[: before.row_count]) & ~np.isnan(old.values)))
        for old, new in zip(before.columns, after.columns, strict=False)
        if old is not new and not new.definition
    )
    if not cell_count:
        return ""
    return ngettext(
        "Deleted the contents of {count:,} cell.",
        "Deleted the contents of {count:,} cells.",
        cell_count,
    )


def _require_stored_columns(table: Table, names: Iterable[str]) -> None:
    for name in names:
        if table.get_column(name).definition:
            message = gettext(
                "“{name}” is computed. Edit its definition, or the cells that it is computed from.",
                name=name,
            )
            raise InputError(message)


def _with_columns(project: Project, changed_columns: Mapping[str, Column]) -> Project:
    table = project.table
    columns = tuple(changed_columns.get(column.name, column) for column in table.columns)
    if columns == table.columns:
        return project
    return replace_table(project, replace(table, columns=columns))


def replace_table(project: Project, table: Table) -> Project:
    """Replace the table, making inferred roles explicit if `table` would change the inference."""
    edited = project.with_table(table)
    table = edited.table
    setup = editing.prune_setup(project.data.setup, table)
    explicit_setup = editing.prune_setup(_resolve_setup(project), table)
    if get_current_roles(table, setup) != get_current_roles(table, explicit_setup):
        setup = explicit_setup
    elif explicit_setup.target is None:
        setup = setup.with_values(**RESPONSE_DEFAULTS)
    return edited.with_setup(follow_event(project.data, replace(edited.data, setup=setup)))


def _resolve_setup(project: Project) -> Setup:
    target, features = get_current_roles(project.table, project.data.setup)
    return project.data.setup.with_values(
        target=target, features=features or project.data.setup.features
    )


def _get_row_indices(table: Table, row_ids: Ints) -> Ints:
    row_indices = table.get_row_indices(row_ids)
    if len(row_indices) < len(row_ids):
        raise InputError(gettext("That row is no longer in the table."))
    return row_indices


def _get_date_order(project: Project) -> str | None:
    return project.source.read_options.date_order if project.source else None
