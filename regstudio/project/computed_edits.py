"""Edits of a project's computed columns and of its row filter."""

from collections.abc import Collection

from regstudio.data import editing
from regstudio.data.computed import define_columns
from regstudio.data.filter_tokens import FilterTokenizer
from regstudio.data.fit_filter import require_filtered_rows
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.expression.tokens import quote_column_name
from regstudio.i18n import gettext
from regstudio.project.edits import rename_column, replace_table
from regstudio.project.project import Project


def set_computed_column(
    project: Project, name: str, expression: str, old_name: str | None = None
) -> Project:
    """Add the computed column `name`, or redefine and rename the column `old_name`."""
    if old_name is None:
        name = editing.validate_column_name(project.table, name)
    table = define_columns(project.table, {old_name or name: expression})
    return rename_column(replace_table(project, table), old_name or name, name)


def add_date_part(project: Project, name: str, part: str) -> Project:
    """Add a computed column with `part`, a key of `DATE_PARTS`, of the date column `name`."""
    new_name = suggest_column_name(project.table, part, f"{name}_{part}")
    return set_computed_column(project, new_name, f"{part}({quote_column_name(name)})")


def suggest_column_name(table: Table, *names: str) -> str:
    """Return the first of `names` that `table` lacks, or else the last with a number."""
    numbered_names = (f"{names[-1]}_{number}" for number in range(2, len(table.columns) + 3))
    return next(name for name in (*names, *numbered_names) if name not in table.column_names)


def set_row_filter(project: Project, text: str, row_set_names: Collection[str] = ()) -> Project:
    """Fit only the rows that match `text`, or every row if it is empty.

    `row_set_names` are keywords of the table's filter, such as "selected", which are rejected.
    """
    edited = project.with_setup(project.data.setup.with_values(where=text.strip() or None))
    if names := _find_row_sets(project.table, text, row_set_names):
        raise InputError(
            gettext(
                "A fit's filter is a rule on the columns, so it cannot use “{name}”. "
                "To leave out particular rows, select them and press Exclude.",
                name=names[0],
            )
        )
    require_filtered_rows(edited.data)
    return edited


def _find_row_sets(table: Table, text: str, row_set_names: Collection[str]) -> list[str]:
    try:
        tokens = FilterTokenizer(table, text, row_set_names).iterate_tokens()
        return [token.text for token in tokens if token.kind == "name"]
    except InputError:
        return []
