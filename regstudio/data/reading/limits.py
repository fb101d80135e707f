"""Size limits for tables. Each limit is checked before the memory is allocated."""

from regstudio.errors import InputError
from regstudio.i18n import gettext

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 250_000_000
MAX_SPARSE_CELLS = 5_000_000
"""The largest bounding rectangle of a worksheet that is mostly empty."""
MAX_LINE_BYTES = 4_000_000
MIN_TIMESTAMP, MAX_TIMESTAMP = -62_135_596_800, 253_402_300_799
"""Unix timestamps of the start of year 1 and the end of year 9999."""


def check_byte_count(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            gettext(
                "The data takes {size:,.1f} GB, and the limit is {limit:g} GB. "
                "Save fewer rows or columns.",
                size=byte_count / 1e9,
                limit=MAX_BYTES / 1e9,
            )
        )


def check_shape(row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        cause = gettext(
            "The table has {count:,} columns, and the limit is {limit:,}.",
            count=column_count,
            limit=MAX_COLUMNS,
        )
    elif row_count > MAX_ROWS:
        cause = gettext(
            "The table has {count:,} rows, and the limit is {limit:,}.",
            count=row_count,
            limit=MAX_ROWS,
        )
    elif row_count * column_count > MAX_CELLS:
        cause = gettext(
            "The table has {count:,} cells, and the limit is {limit:,}.",
            count=row_count * column_count,
            limit=MAX_CELLS,
        )
    else:
        return
    raise InputError(cause + " " + gettext("Save a part of it."))
