"""An Excel workbook's sheets: values from python-calamine, with each file format's attributes."""

from datetime import datetime
from itertools import batched, chain

import numpy as np
import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from regstudio.data.reading.options import ProgressCallback, scale_progress
from regstudio.data.reading.workbooks.attributes import AttributeReader
from regstudio.data.reading.workbooks.sheet import (
    CellType,
    Sheet,
    SheetInfo,
    build_cells,
    check_extent,
    has_type,
)
from regstudio.data.table import EPOCH, SECONDS_PER_DAY

_BLOCK_CELL_COUNT = 100_000
_MAX_DURATION_SECONDS = 3_650 * SECONDS_PER_DAY
"""A larger serial number in a time format is a timestamp whose date is not displayed."""


class ExcelWorkbook:
    def __init__(self, workbook: CalamineWorkbook, attribute_reader: AttributeReader) -> None:
        self._workbook = workbook
        self._reader = attribute_reader
        self.sheets = {
            sheet.name: SheetInfo(
                sheet.visible == SheetVisibleEnum.Visible, sheet.typ == SheetTypeEnum.WorkSheet
            )
            for sheet in self._workbook.sheets_metadata
        }

    def is_empty(self, name: str) -> bool:
        return self._reader.read_attributes(name, lambda fraction: None).cells.is_empty()

    def read_sheet(self, name: str, on_progress: ProgressCallback) -> Sheet:
        attributes = self._reader.read_attributes(name, scale_progress(on_progress, 0.0, 0.4))
        check_extent(attributes.cells)
        sheet = self._workbook.get_sheet_by_name(name, load_merged_cells=attributes.may_have_merges)
        cells = _read_cells(sheet, scale_progress(on_progress, 0.7, 1.0))
        if attributes.uncalculated_cells.height:
            cells = cells.join(attributes.uncalculated_cells, on=["row", "column"], how="anti")
        return Sheet(
            self._apply_formats(cells, attributes.cells),
            sheet.merged_cell_ranges if attributes.may_have_merges else (),
            attributes.hidden_rows,
            attributes.uncalculated_cells,
        )

    def _apply_formats(self, cells: pl.DataFrame, styles: pl.DataFrame) -> pl.DataFrame:
        """Retype numbers in a percent format, and durations of 24 hours or more read as dates."""
        types = {style: int(cell_type) for style, cell_type in self._reader.style_types.items()}
        formats = styles.filter(pl.col("style").is_in(list(types))).select(
            "row", "column", format=pl.col("style").replace_strict(types, return_dtype=pl.UInt8)
        )
        if formats.is_empty():
            return cells
        number, number_format = pl.col("number"), pl.col("format")
        if self._reader.is_1904:
            duration = number - _compute_timestamp(1904, 1, 1)
        else:  # The 1900 date system counts a 29 February 1900.
            leap_day = (number >= _compute_timestamp(1900, 3, 1)) * SECONDS_PER_DAY
            duration = number - _compute_timestamp(1899, 12, 31) + leap_day
        is_percent = has_type(CellType.NUMBER) & (number_format == int(CellType.PERCENT))
        is_duration = has_type(CellType.DATE) & (number_format == int(CellType.TIME))
        is_duration &= duration < _MAX_DURATION_SECONDS
        return (
            cells.join(formats, on=["row", "column"], how="left")
            .with_columns(
                type=pl.when(is_percent | is_duration).then(number_format).otherwise("type"),
                number=pl.when(is_duration).then(duration.round(3)).otherwise(number),
            )
            .drop("format")
        )


def _compute_timestamp(year: int, month: int, day: int) -> float:
    return (datetime(year, month, day) - EPOCH).total_seconds()


def _read_cells(sheet: CalamineSheet, on_progress: ProgressCallback) -> pl.DataFrame:
    blocks = [build_cells(np.empty(0, np.int64), np.empty(0, np.int64), ())]
    if sheet.start is None or sheet.end is None:
        return blocks[0]
    # iter_rows starts at the first row of the sheet, but at the first column in use.
    rows, first_row = sheet.iter_rows(empty_as_none=True), 0
    for block in batched(rows, max(_BLOCK_CELL_COUNT // sheet.width, 1), strict=False):
        row, column = np.divmod(np.arange(len(block) * sheet.width), sheet.width)
        values = chain.from_iterable(block)
        blocks.append(build_cells(first_row + row, sheet.start[1] + column, values))
        first_row += len(block)
        on_progress(first_row / (sheet.end[0] + 1))
    return pl.concat(blocks)
