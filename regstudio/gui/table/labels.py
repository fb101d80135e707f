"""Display texts shared by the data table and the import preview."""

from regstudio.data.table import KIND_LABELS, Column, Kind, Table
from regstudio.i18n import gettext, ngettext

KIND_TITLES: dict[Kind, str] = {
    "number": gettext("Number"),
    "category": gettext("Category"),
    "date": gettext("Date"),
    "text": gettext("Text"),
}
"""The capitalized forms of `KIND_LABELS`, for menus and combo boxes."""


def format_column_kind(column: Column) -> str:
    """Return the kind label of `column`, followed by its missing count if that is nonzero."""
    label = KIND_LABELS[column.kind]
    if column.definition:
        label = gettext("computed {kind}", kind=label)
    if column.missing_count:
        return gettext("{kind}, {count:,} missing", kind=label, count=column.missing_count)
    return label


def format_table_size(table: Table) -> str:
    row_text = ngettext("{count:,} row", "{count:,} rows", table.row_count)
    column_text = ngettext("{count:,} column", "{count:,} columns", len(table.columns))
    return f"{row_text} · {column_text}"
