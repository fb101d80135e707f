"""A worksheet as a sparse list of typed cells, independent of the file format."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
import polars as pl
from xlsxwriter.utility import xl_rowcol_to_cell

from regstudio.arrays import Ints
from regstudio.data.reading.limits import MAX_COLUMNS, MAX_SPARSE_CELLS, check_shape
from regstudio.data.reading.options import ProgressCallback
from regstudio.errors import InputError
from regstudio.i18n import gettext

type Position = tuple[int, int]
"""A zero-based row index and column index."""
type CellRange = tuple[Position, Position]
"""The first and the last cell of a rectangle."""

POSITION_SCHEMA = pl.Schema({"row": pl.Int64, "column": pl.Int64})


class CellType(IntEnum):
    TEXT = 0
    NUMBER = 1
    PERCENT = 2
    DATE = 3
    """Stored as seconds since 1970."""
    TIME = 4
    """A time of day or a duration, stored as seconds."""


@dataclass(frozen=True)
class Sheet:
    cells: pl.DataFrame
    """One record per non-empty cell: `row`, `column`, `type`, and either `text` or `number`."""
    merged_ranges: Sequence[CellRange]
    hidden_rows: pl.Series
    uncalculated_cells: pl.DataFrame
    """The `row` and `column` of each formula that has no saved result."""


@dataclass(frozen=True)
class SheetInfo:
    is_visible: bool = True
    is_worksheet: bool = True
    """False for a chart, dialog or macro sheet."""


class Workbook(Protocol):
    sheets: dict[str, SheetInfo]

    def is_empty(self, name: str) -> bool: ...

    def read_sheet(self, name: str, on_progress: ProgressCallback) -> Sheet: ...


def has_type(*types: CellType) -> pl.Expr:
    return pl.col("type").is_in([int(cell_type) for cell_type in types])


def build_cells(rows: Ints, columns: Ints, values: Iterable[object]) -> pl.DataFrame:
    """Return `Sheet.cells` for Python values, skipping None and empty strings."""
    objects = np.fromiter(values, object, len(rows))
    type_ids = np.fromiter(map(id, map(type, objects)), np.uintp, len(rows))

    def select_cells(
        python_type: type, cell_type: CellType, dtype: type[pl.DataType]
    ) -> pl.DataFrame:
        indices = np.flatnonzero(type_ids == id(python_type))
        selected = objects[indices]
        is_number = cell_type == CellType.NUMBER
        series = pl.Series(selected.astype(float) if is_number else selected.tolist(), dtype=dtype)
        if cell_type == CellType.TEXT:
            series = series.cast(pl.String)
        elif cell_type == CellType.DATE:
            series = series.dt.epoch("ms") / 1000
        elif cell_type == CellType.TIME:
            series = series.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
        content = "text" if cell_type == CellType.TEXT else "number"
        frame = pl.DataFrame({"row": rows[indices], "column": columns[indices], content: series})
        return frame.with_columns(type=pl.lit(int(cell_type), pl.UInt8))

    frames = [
        select_cells(str, CellType.TEXT, pl.String).filter(pl.col("text") != ""),
        select_cells(bool, CellType.TEXT, pl.Boolean),
        select_cells(float, CellType.NUMBER, pl.Float64),
        select_cells(int, CellType.NUMBER, pl.Float64),
        select_cells(dt.date, CellType.DATE, pl.Date),
        select_cells(dt.datetime, CellType.DATE, pl.Datetime),
        select_cells(dt.time, CellType.TIME, pl.Time),
        select_cells(dt.timedelta, CellType.TIME, pl.Duration),
    ]
    return pl.concat(frames, how="diagonal", rechunk=True)


def format_cell_name(row: int, column: int) -> str:
    """Return the A1 reference of a zero-based position."""
    return str(xl_rowcol_to_cell(row, column))


def check_extent(positions: pl.DataFrame) -> None:
    """Raise InputError if the bounding rectangle is too large, naming an outlying cell if any.

    `positions` holds the `row` and `column` of each non-empty cell.
    """
    if positions.is_empty():
        return
    row, column = pl.col("row"), pl.col("column")
    height, width = positions.select(row.max() + 1, column.max() - column.min() + 1).row(0)
    if height * width <= MAX_SPARSE_CELLS and width <= MAX_COLUMNS:
        return
    row_count, column_count = positions.select(row.n_unique(), column.n_unique()).row(0)
    is_sparse = height * width > min(4 * row_count * column_count, 50 * positions.height)
    if is_sparse or column_count <= MAX_COLUMNS < width:
        distance = pl.max_horizontal(row / row_count, column / column_count)
        outlier = positions.select(row, column).row(positions.select(distance.arg_max()).item())
        message = gettext(
            "Cell {cell} is far from the other cells, and extends the sheet to {height:,} rows by "
            "{width:,} columns. Delete it, or copy the table to a new sheet.",
            cell=format_cell_name(*outlier),
            height=height,
            width=width,
        )
        raise InputError(message)
    check_shape(height, width)
