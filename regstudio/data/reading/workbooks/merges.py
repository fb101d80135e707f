"""Copying the value of a merged range to the cells that it covers."""

import numpy as np
import polars as pl

from regstudio.data.reading.workbooks.sheet import Sheet
from regstudio.errors import InputError
from regstudio.i18n import gettext


def build_merged_cells(sheet: Sheet) -> pl.DataFrame:
    """Return the cells to add to `sheet.cells`.

    A row or column without any non-empty cell is layout, and is not filled: it would duplicate its
    neighbor. Neither is a range that is alone in its row and spans columns, such as a title.
    """
    cells = sheet.cells
    if not sheet.merged_ranges:
        return cells.clear()
    row, column = pl.col("row"), pl.col("column")
    used_rows, used_columns = (cells[name].unique().sort() for name in ("row", "column"))
    bounds = np.array(sheet.merged_ranges, np.int64).reshape(-1, 4)
    ranges = pl.DataFrame(bounds, ["row", "column", "last_row", "last_column"], orient="row")
    ranges = ranges.join(cells.with_columns(is_alone=pl.len().over(row) == 1), on=["row", "column"])
    ranges = ranges.with_columns(
        row=used_rows.search_sorted(ranges["row"]).cast(pl.Int64),
        column=used_columns.search_sorted(ranges["column"]).cast(pl.Int64),
        row_stop=used_rows.search_sorted(ranges["last_row"], "right").cast(pl.Int64),
        column_stop=used_columns.search_sorted(ranges["last_column"], "right").cast(pl.Int64),
    )
    height, width = pl.col("row_stop") - row, pl.col("column_stop") - column
    ranges = ranges.filter(~(pl.col("is_alone") & (width > 1)), height > 0, width > 0)
    if ranges.select((height * width).sum()).item() > len(used_rows) * len(used_columns):
        raise InputError(
            gettext("The sheet's merged ranges overlap. Unmerge them in the spreadsheet.")
        )
    covered = (
        ranges.with_columns(row=pl.int_ranges(row, "row_stop"))
        .explode("row")
        .with_columns(column=pl.int_ranges(column, "column_stop"))
        .explode("column")
    )
    covered = covered.with_columns(
        used_rows.gather(covered["row"]), used_columns.gather(covered["column"])
    )
    return covered.select(cells.columns).join(cells, on=["row", "column"], how="anti")
