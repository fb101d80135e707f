"""The notes that report dropped rows, one message per reason."""

from typing import Literal

from regstudio.i18n import ngettext

type DropReason = Literal[
    "comment", "repeated header", "text", "later table", "padding", "footer", "total", "extra cells"
]


def describe_dropped_rows(
    reason: DropReason, row_count: int, row_numbers: str, excerpt: str
) -> str:
    """Return the note on `row_count` rows at `row_numbers`, quoting the first as `excerpt`."""
    fields = {"rows": row_numbers, "excerpt": excerpt}
    match reason:
        case "comment":
            return ngettext(
                "Skipped {count:,} comment row, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} comment rows, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "repeated header":
            return ngettext(
                "Skipped {count:,} repeated header row, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} repeated header rows, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "text":
            return ngettext(
                "Skipped {count:,} row of text, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} rows of text, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "later table":
            return ngettext(
                "Skipped {count:,} row below the table, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} rows below the table, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "padding":
            return ngettext(
                "Skipped {count:,} row with no readings, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} rows with no readings, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "footer":
            return ngettext(
                "Skipped {count:,} footer row, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} footer rows, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "total":
            return ngettext(
                "Skipped {count:,} total row, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} total rows, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
        case "extra cells":
            return ngettext(
                "Skipped {count:,} row with extra cells, in row {rows} of the file: {excerpt}.",
                "Skipped {count:,} rows with extra cells, in rows {rows} of the file: {excerpt}.",
                row_count,
                **fields,
            )
