"""Extracting a sheet's data rows as named columns, by the same rules as for a text file."""

import numpy as np
import polars as pl

from regstudio.arrays import Ints
from regstudio.data.reading.body import extract_data_columns
from regstudio.data.reading.cell_syntax import format_list, quote_text
from regstudio.data.reading.grid import HEAD_CELL_COUNT, HEAD_ROW_COUNT, Grid, to_rows
from regstudio.data.reading.header import find_layout
from regstudio.data.reading.numbers import MarkEvidence, detect_decimal_mark
from regstudio.data.reading.options import HIDDEN_ROWS_FLAG, ReadOptions
from regstudio.data.reading.workbooks.formatting import format_cells
from regstudio.data.reading.workbooks.merges import build_merged_cells
from regstudio.data.reading.workbooks.sheet import CellType, Sheet, format_cell_name, has_type
from regstudio.errors import InputError
from regstudio.i18n import gettext, ngettext

_MIN_HEAD_ROWS = 12


def read_text_columns(sheet: Sheet, options: ReadOptions, notes: list[str]) -> list[pl.Series]:
    try:
        return _read_columns(sheet, options, notes)
    except InputError as error:
        if error.option_name is not None or sheet.uncalculated_cells.is_empty():
            raise
        raise InputError(
            f"{error} {_describe_uncalculated(sheet.uncalculated_cells, {})}"
        ) from None


def _read_columns(sheet: Sheet, options: ReadOptions, notes: list[str]) -> list[pl.Series]:
    if sheet.cells.is_empty():
        raise InputError(gettext("The sheet is empty."))
    merged = build_merged_cells(sheet)
    cells = pl.concat([sheet.cells, merged])
    row, column = pl.col("row"), pl.col("column")
    column_indices = range(*cells.select(start=column.min(), stop=column.max() + 1).row(0))
    head_row_count = max(
        min(HEAD_ROW_COUNT, HEAD_CELL_COUNT // len(column_indices)), _MIN_HEAD_ROWS
    )
    head_row_count += options.header_row or 0
    row_count = cells.select(row.max()).item() + 1

    head_cells = format_cells(cells.filter(row < head_row_count), [])
    head = _build_frame(head_cells, np.arange(min(head_row_count, row_count)), column_indices)
    layout = find_layout(Grid(to_rows(head), []), options, notes)

    if sheet.uncalculated_cells.height:
        names = dict(zip(column_indices, layout.header or (), strict=False))
        notes.append(_describe_uncalculated(sheet.uncalculated_cells, names))
    is_data = row >= layout.data_start
    if filled_count := merged.filter(is_data).height:
        notes.append(
            ngettext(
                "Filled {count:,} cell with the value of a merged range.",
                "Filled {count:,} cells with the value of a merged range.",
                filled_count,
            )
        )
    body, row_indices = cells.filter(is_data), np.arange(layout.data_start, row_count)
    hidden_rows = body.filter(row.is_in(sheet.hidden_rows.implode()))["row"].unique().sort()
    if len(hidden_rows):
        notes.append(_describe_hidden_rows(hidden_rows.to_list(), options.exclude_hidden_rows))
        if options.exclude_hidden_rows:
            body = body.filter(~row.is_in(hidden_rows.implode()))
            row_indices = np.setdiff1d(row_indices, hidden_rows)
            if body.is_empty():
                raise InputError(gettext("Every row of data is hidden."), "exclude_hidden_rows")

    text_cells = body.filter(has_type(CellType.TEXT))
    marks = {} if options.decimal else _detect_decimal_marks(text_cells)
    comma_columns = (
        list(column_indices) if options.decimal == "comma" else _find_comma_columns(marks)
    )
    body = format_cells(_unify_percent_formats(body), comma_columns)
    frame = pl.concat(
        [head.head(layout.data_start), _build_frame(body, row_indices, column_indices)]
    )
    grid = Grid(to_rows(frame.head(head_row_count)), [frame.slice(head_row_count)])
    data_columns = extract_data_columns(grid, layout, options, notes)
    if any(mark.startswith("unclear") for mark in marks.values()):
        return [_restore_numbers(series, text_cells["text"]) for series in data_columns]
    return data_columns


def _build_frame(cells: pl.DataFrame, rows: Ints, columns: range) -> pl.DataFrame:
    """Return the `text` of `cells` as a dense frame of the given sorted `rows` and `columns`."""
    indices = np.full((len(columns), len(rows)), cells.height, np.uint32)
    row_indices = np.searchsorted(rows, cells["row"].to_numpy())
    indices[cells["column"].to_numpy() - columns.start, row_indices] = np.arange(cells.height)
    text = cells["text"].extend_constant(None, 1).rechunk()
    return pl.DataFrame([text.gather(indices[j]).alias(str(j)) for j in range(len(columns))])


def _unify_percent_formats(cells: pl.DataFrame) -> pl.DataFrame:
    """Drop the percent format in columns with plain numbers, so that all are on one scale."""
    is_percent = has_type(CellType.PERCENT)
    if not cells.select(is_percent.any()).item():
        return cells
    is_mixed = is_percent & has_type(CellType.NUMBER).any().over("column")
    return cells.with_columns(type=pl.when(is_mixed).then(int(CellType.NUMBER)).otherwise("type"))


def _detect_decimal_marks(text_cells: pl.DataFrame) -> dict[int, MarkEvidence]:
    """Return the evidence about the decimal mark in `text_cells`, by column index."""
    groups = text_cells.select("column", "text").partition_by("column")
    return {group["column"][0]: detect_decimal_mark(group["text"]) for group in groups}


def _find_comma_columns(marks: dict[int, MarkEvidence]) -> list[int]:
    """Return the columns whose number cells need a decimal comma to match their text cells."""
    is_comma_sheet = "comma" in marks.values() and "point" not in marks.values()
    return [
        column
        for column, mark in marks.items()
        if mark == "comma" or (is_comma_sheet and mark.startswith("unclear"))
    ]


def _restore_numbers(cells: pl.Series, texts: pl.Series) -> pl.Series:
    """Cast `cells` to floats unless any came from `texts`.

    The decimal points of number cells must not count as evidence about the mark of text cells.
    """
    numbers = cells.cast(pl.Float64, strict=False)
    cells_with_point = cells.filter(cells.str.contains(".", literal=True))
    has_text = numbers.count() < cells.count() or cells_with_point.is_in(texts.implode()).any()
    return cells if has_text or cells_with_point.is_empty() else numbers


def _describe_hidden_rows(row_indices: list[int], is_excluded: bool) -> str:
    row_numbers = format_list([f"{index + 1}" for index in row_indices[:5]], len(row_indices))
    if is_excluded:
        return ngettext(
            "Excluded {count:,} hidden or filtered row of the sheet: {rows}.",
            "Excluded {count:,} hidden or filtered rows of the sheet: {rows}.",
            len(row_indices),
            rows=row_numbers,
        )
    return ngettext(
        "Included {count:,} hidden or filtered row of the sheet: {rows}. "
        "It can be excluded ({flag}).",
        "Included {count:,} hidden or filtered rows of the sheet: {rows}. "
        "They can be excluded ({flag}).",
        len(row_indices),
        rows=row_numbers,
        flag=HIDDEN_ROWS_FLAG,
    )


def _describe_uncalculated(positions: pl.DataFrame, column_names: dict[int, str]) -> str:
    cell_names = [format_cell_name(*position) for position in positions.head(3).iter_rows()]
    cell_list = format_list(cell_names, positions.height)
    quoted_names = [
        quote_text(name)
        for j in positions["column"].unique().sort()
        if (name := column_names.get(j))
    ]
    if quoted_names:
        description = ngettext(
            "In {columns}, the sheet has {count:,} formula with no saved result, "
            "read as missing: {cells}.",
            "In {columns}, the sheet has {count:,} formulas with no saved result, "
            "read as missing: {cells}.",
            positions.height,
            columns=format_list(quoted_names),
            cells=cell_list,
        )
    else:
        description = ngettext(
            "The sheet has {count:,} formula with no saved result, read as missing: {cells}.",
            "The sheet has {count:,} formulas with no saved result, read as missing: {cells}.",
            positions.height,
            cells=cell_list,
        )
    advice = gettext("Recalculate the workbook in a spreadsheet application and save it.")
    return f"{description} {advice}"
