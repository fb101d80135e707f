"""Write columns as CSV, TSV or xlsx, with protection against formula injection."""

import csv
import io
import math
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from regstudio.data.table import SECONDS_PER_DAY, Column, format_date
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.i18n import gettext

if TYPE_CHECKING:
    import polars as pl

TABLE_SUFFIXES = (".csv", ".xlsx")
_CSV_CELLS_PER_CHUNK = 1_000_000
_XLSX_CELLS_PER_CHUNK = 2_000
_XLSX_MAX_ROWS, _XLSX_MAX_COLUMNS, _XLSX_MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767
XLSX_EPOCH = 25_569
"""The serial number of 1970-01-01."""
_XLSX_MIN_DATE_SERIAL = 61
"""1900-03-01. Spreadsheet applications disagree on the serial numbers of earlier dates."""
_DATETIME_FORMAT = "%Y-%m-%d %H:%M:%S%.f"
_FORMULA_PATTERN = r"^\s*[=+\-@].|^[\t\r]"
_NUMBER_PATTERN = r"^\s*[+\-]?(\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?\s*$"


def create_number_column(name: str, values: ArrayLike) -> Column:
    """Create a numeric column in which NaN and None are written as empty cells."""
    return Column(name, "number", np.array(values, float))


def create_text_column(name: str, texts: Iterable[str], codes: ArrayLike | None = None) -> Column:
    """Create a text column with one of `texts` per row, or with `codes` indexing `texts`."""
    import polars as pl

    labels = pl.Series(list(texts), dtype=pl.String)
    return Column(
        name, "text", np.array(range(len(labels)) if codes is None else codes, float), labels
    )


def write_table(columns: Sequence[Column], destination: Destination) -> None:
    """Write `columns` as CSV or xlsx, depending on the suffix of `destination.path`."""
    write = _write_xlsx if destination.validate_path(TABLE_SUFFIXES) == ".xlsx" else write_csv
    with destination.write_atomically() as temporary_path:
        write(columns, temporary_path, destination.on_progress)


def format_rows_as_tsv(rows: Iterable[Sequence[str | float | None]]) -> str:
    """Format `rows` as tab-separated text for pasting into a spreadsheet."""

    def format_cell(cell: str | float | None) -> str:
        if isinstance(cell, str):
            return escape_formula_cells([" ".join(cell.split())])[0]
        return "" if cell is None or math.isnan(cell) else repr(float(cell)).removesuffix(".0")

    buffer = io.StringIO()
    csv.writer(buffer, "excel-tab", lineterminator="\n").writerows(
        map(format_cell, row) for row in rows
    )
    return buffer.getvalue()


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` made unique by appending _2, _3 and so on to duplicates."""
    unique_names: dict[str, None] = {}
    for name in names:
        candidate, count = name, 1
        while candidate in unique_names:
            count += 1
            candidate = f"{name}_{count}"
        unique_names[candidate] = None
    return list(unique_names)


def append_columns(existing: Sequence[Column], added: Sequence[Column]) -> list[Column]:
    """Concatenate the columns. On a name collision, the column in `existing` is renamed."""
    names = deduplicate_names(column.name for column in (*added, *existing))[len(added) :]
    return [*(replace(old, name=name) for old, name in zip(existing, names, strict=True)), *added]


def escape_formula_cells(texts: Iterable[str]) -> list[str]:
    """Return `texts` escaped against formula injection, as in an exported CSV file."""
    import polars as pl

    return _escape_formula_series(pl.Series(list(texts), dtype=pl.String)).to_list()


def _escape_formula_series(texts: pl.Series) -> pl.Series:
    """Prefix an apostrophe to texts that a spreadsheet would evaluate, as OWASP advises."""
    is_number = texts.str.contains(_NUMBER_PATTERN)
    is_formula = texts.str.contains(f"(?s){_FORMULA_PATTERN}") & ~is_number
    return ("'" + texts).zip_with(is_formula, texts)


def write_csv(columns: Sequence[Column], path: Path, on_progress: Callable[[float], None]) -> None:
    """Write `columns` as UTF-8 CSV, with enough digits for numbers to round-trip exactly."""
    frame = _to_data_frame(columns)
    chunk_row_count = max(_CSV_CELLS_PER_CHUNK // frame.width, 1)
    with path.open("wb") as file:
        for start in range(0, max(frame.height, 1), chunk_row_count):
            on_progress(start / max(frame.height, 1))
            frame.slice(start, chunk_row_count).write_csv(
                file, include_header=not start, datetime_format=_DATETIME_FORMAT
            )


def format_columns_as_tsv(columns: Sequence[Column], include_header: bool) -> str:
    """Format `columns` as tab-separated text for pasting into a spreadsheet."""
    return _to_data_frame(columns).write_csv(
        separator="\t", include_header=include_header, datetime_format=_DATETIME_FORMAT
    )


def _to_data_frame(columns: Sequence[Column]) -> pl.DataFrame:
    import polars as pl

    names = deduplicate_names(escape_formula_cells(column.name for column in columns))
    return pl.DataFrame(dict(zip(names, map(_to_series, columns), strict=True)))


def _to_series(column: Column) -> pl.Series:
    import polars as pl

    values = pl.Series(column.values, nan_to_null=True)
    if column.labels is not None:
        return _escape_formula_series(column.labels).gather(values.cast(pl.Int64))
    if column.kind == "date":
        datetimes = (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return datetimes if _has_times(column) else datetimes.dt.date()
    is_integral = ((values == values.round()) & (values.abs() < 2.0**53)).all()
    return values.cast(pl.Int64) if is_integral else values


def _has_times(column: Column) -> bool:
    return bool((column.values % SECONDS_PER_DAY > 0).any())


def _write_xlsx(
    columns: Sequence[Column], path: Path, on_progress: Callable[[float], None]
) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    _check_xlsx_limits(columns)
    with TemporaryDirectory() as temporary_directory:
        settings = {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
        workbook = Workbook(archive := io.BytesIO(), settings)
        sheet = workbook.add_worksheet()
        # `with workbook` would compress the whole workbook even after cancellation.
        try:
            _fill_sheet(workbook, sheet, columns, on_progress)
            workbook.close()
        except FileCreateError as error:
            # Finalize XlsxWriter's open ZipFile now, before its buffer can be collected.
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
        finally:
            for file in (sheet.row_data_fh, sheet.fh):
                with suppress(OSError):  # Flushing repeats the error of a failed write.
                    file.close()
    path.write_bytes(archive.getvalue())


def _fill_sheet(
    workbook: Any, sheet: Any, columns: Sequence[Column], on_progress: Callable[[float], None]
) -> None:
    row_count = len(columns[0].values)
    chunk_row_count = max(_XLSX_CELLS_PER_CHUNK // len(columns), 1)
    header_format = workbook.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for column_index, name in enumerate(deduplicate_names(column.name for column in columns)):
        min_width = 19 if columns[column_index].kind == "date" else 12
        sheet.set_column(column_index, column_index, min(max(len(name) + 2, min_width), 40))
        write_text_cell(sheet, 0, column_index, name, header_format)
    writers = [_create_cell_writer(workbook, sheet, column) for column in columns]
    for start in range(0, row_count, chunk_row_count):
        on_progress(start / row_count)
        chunk = np.column_stack(
            [column.values[start : start + chunk_row_count] for column in columns]
        )
        for row_index, values in enumerate(chunk.tolist(), start + 1):
            for column_index, value in enumerate(values):
                if not math.isnan(value):
                    writers[column_index](row_index, column_index, value)


def _check_xlsx_limits(columns: Sequence[Column]) -> None:
    row_count = len(columns[0].values)
    if row_count > _XLSX_MAX_ROWS or len(columns) > _XLSX_MAX_COLUMNS:
        raise InputError(
            gettext(
                "An xlsx sheet holds {max_row_count:,} rows of {max_column_count:,} columns, and "
                "this table has {row_count:,} of {column_count:,}. Write it as CSV.",
                max_row_count=_XLSX_MAX_ROWS,
                max_column_count=_XLSX_MAX_COLUMNS,
                row_count=row_count,
                column_count=len(columns),
            )
        )
    for column in columns:
        labels = column.labels
        if labels is not None and (labels.str.len_chars() > _XLSX_MAX_CELL_LENGTH).any():
            raise InputError(
                gettext(
                    "An xlsx cell holds {limit:,} characters, and “{name}” has a longer text. "
                    "Write the table as CSV.",
                    limit=_XLSX_MAX_CELL_LENGTH,
                    name=column.name,
                )
            )


def _create_cell_writer(
    workbook: Any, sheet: Any, column: Column
) -> Callable[[int, int, float], None]:
    labels = [] if column.labels is None else column.labels.to_list()
    has_times = column.kind == "date" and _has_times(column)
    date_format = workbook.add_format({"num_format": "yyyy-mm-dd" + " hh:mm:ss" * has_times})

    def write_text(row_index: int, column_index: int, value: float) -> None:
        write_text_cell(sheet, row_index, column_index, labels[int(value)])

    def write_date(row_index: int, column_index: int, value: float) -> None:
        if (serial := value / SECONDS_PER_DAY + XLSX_EPOCH) >= _XLSX_MIN_DATE_SERIAL:
            sheet.write_number(row_index, column_index, serial, date_format)
        else:
            sheet.write_string(row_index, column_index, format_date(value))

    def write_number(row_index: int, column_index: int, value: float) -> None:
        if math.isinf(value):
            sheet.write_string(row_index, column_index, str(value))
        else:
            sheet.write_number(row_index, column_index, value)

    return {"number": write_number, "date": write_date}.get(column.kind, write_text)


def write_text_cell(sheet: Any, row_index: int, column_index: int, text: str, *style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter treats this as rich-text markup, but escapes it when it is split.
        sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:], *style)
    elif text:
        sheet.write_string(row_index, column_index, text, *style)
