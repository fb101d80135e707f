"""The child process, which writes the pickled result of `load_file` to its standard output."""

import pickle
import sys
from typing import Any, NamedTuple

import polars as pl

from regstudio.data.reading.limits import MAX_CELLS, MAX_ROWS, check_shape
from regstudio.errors import InputError

_MAX_CELLS_PER_PASS = 20_000_000
"""pyreadstat creates a Python object per cell, so a large file is read in groups of columns."""


class StoredColumn(NamedTuple):
    cells: pl.Series
    """Float64 or String, with dates and user-defined missing values as the file stores them."""
    display_format: str
    is_single_precision: bool
    value_labels: dict[Any, str]
    missing_ranges: list[dict[str, Any]]
    """Each has the inclusive bounds "lo" and "hi"."""


def load_file(path: str, format_name: str, encoding: str | None) -> list[StoredColumn]:
    import pyreadstat

    def read_file(**options: Any) -> Any:
        # Stata's missing values .a to .z need no declaration, and are read as None.
        options |= {"user_missing": format_name == "SPSS", "encoding": encoding}
        reader = pyreadstat.read_sav if format_name == "SPSS" else pyreadstat.read_dta
        return reader(path, output_format="dict", disable_datetime_conversion=True, **options)

    _, header = read_file(metadataonly=True)
    names = header.column_names
    check_shape(header.number_rows or 0, len(names))
    # An SPSS header may omit the row count.
    row_limit = 0 if header.number_rows else min(MAX_ROWS, MAX_CELLS // max(len(names), 1)) + 1
    group_size = max(_MAX_CELLS_PER_PASS // (header.number_rows or row_limit), 1)
    columns = []
    for start in range(0, len(names), group_size):
        selected_names = names[start : start + group_size] if group_size < len(names) else None
        values_by_name, metadata = read_file(usecols=selected_names, row_limit=row_limit)
        for name, values in values_by_name.items():
            check_shape(len(values), len(names))
            stored_type = metadata.readstat_variable_types[name]
            column = StoredColumn(
                pl.Series(name, values, pl.String if stored_type == "string" else pl.Float64),
                metadata.original_variable_types[name] or "",
                stored_type == "float",
                metadata.variable_value_labels.get(name, {}),
                metadata.missing_ranges.get(name, []),
            )
            columns.append(column)
    return columns


def write_reply(path: str, format_name: str, encoding: str) -> None:
    """Write the columns, an `InputError` for a limit, or the text of any other exception."""
    reply: list[StoredColumn] | InputError | str
    try:
        reply = load_file(path, format_name, encoding or None)
    except InputError as error:
        reply = error
    except Exception as error:  # A damaged file raises many types.
        reply = str(error) or type(error).__name__
    pickle.dump(reply, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
