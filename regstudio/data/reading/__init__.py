"""Read files, pasted text and data frames as typed tables. polars is imported on first use.

    file → text or workbooks → Grid → header → body → RawTable → table_typing → Table
    Parquet, SPSS or Stata file, or data frame → parquet.normalize_dtypes → RawTable

`editing` applies the same rules to single cells and to type conversions.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from regstudio.data.reading.options import (
    DEFAULT_READ_OPTIONS,
    AmbiguityError,
    ProgressCallback,
    Question,
    ReadOptions,
    ReadResult,
)
from regstudio.data.table import Table
from regstudio.i18n import gettext

if TYPE_CHECKING:
    import polars as pl

__all__ = [
    "AmbiguityError",
    "Question",
    "ReadOptions",
    "ReadResult",
    "get_source_name",
    "read_cells",
    "read_source",
    "read_table",
]


def get_source_name(source: Path | str) -> str:
    return gettext("Pasted table") if isinstance(source, str) else source.name


def read_source(
    source: Path | str,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    on_progress: ProgressCallback | None = None,
) -> ReadResult:
    """Read `source`, which is a file if it is a Path and pasted text if it is a str."""
    from regstudio.data.reading.sources import parse_table, read_raw_table

    on_progress = on_progress or (lambda fraction: None)
    return parse_table(
        get_source_name(source),
        read_raw_table(source, options, on_progress),
        options,
        on_progress,
        {},
    )


def read_table(
    path: Path,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    on_progress: ProgressCallback | None = None,
) -> Table:
    return read_source(path, options, on_progress).table


def read_cells(source: Path | str, options: ReadOptions = DEFAULT_READ_OPTIONS) -> list[pl.Series]:
    """Return the columns and rows that `read_table` would, with their cells unparsed."""
    from regstudio.data.reading.sources import read_raw_table

    return read_raw_table(source, options, lambda fraction: None).columns
