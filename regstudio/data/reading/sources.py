"""The reading pipeline: a file or pasted text to a `RawTable`, and that to a typed table."""

import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from regstudio.data.reading.body import extract_data_columns
from regstudio.data.reading.cell_syntax import format_list, quote_text
from regstudio.data.reading.grid import Grid
from regstudio.data.reading.header import find_layout
from regstudio.data.reading.labeled_codes import (
    accepts_value_labels,
    apply_value_labels,
    translate_codes,
)
from regstudio.data.reading.limits import check_byte_count
from regstudio.data.reading.names import make_unique_names
from regstudio.data.reading.options import (
    ProgressCallback,
    Question,
    ReadOptions,
    ReadResult,
    scale_progress,
)
from regstudio.data.reading.parquet import normalize_dtypes, read_parquet_columns
from regstudio.data.reading.table_typing import parse_columns
from regstudio.data.reading.text import read_text_grid, to_utf8
from regstudio.data.table import Column, Table
from regstudio.errors import InputError
from regstudio.i18n import gettext

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_STATISTICAL_SIGNATURES = {
    "SPSS": rb"\$FL[23]",
    # Formats 102 to 115 start with the version, the byte order, the file type and a zero.
    "Stata": rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00",
}
_UNSUPPORTED_FORMATS = {
    rb"\x1f\x8b|\xfd7zXZ|7z\xbc\xaf": gettext("{name} is a compressed archive. Unpack it first."),
    rb"%PDF-": gettext("{name} is a PDF document. Copy the table from it, and paste it."),
    rb"\x89PNG|\xff\xd8\xff": gettext("{name} is a picture, not a table."),
    rb"SQLite format": gettext("{name} is a database. Export the table as CSV."),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{3}": gettext(
        "{name} is a SAS file. Export the table as CSV."
    ),
    rb"RD[ABX][23]\n|X\n\x00\x00\x00[\x02\x03]": gettext(
        "{name} is an R data file. Export the table as CSV."
    ),
    rb"MATLAB \d\.\d MAT-f": gettext("{name} is a MATLAB file. Export the table as CSV."),
    rb"\x89HDF\r\n": gettext("{name} is an HDF5 file. Export the table as CSV."),
    rb"\x93NUMPY": gettext("{name} is a NumPy array file. Export the table as CSV."),
    rb"ARROW1\x00\x00": gettext(
        "{name} is an Arrow or Feather file. Export the table as Parquet or CSV."
    ),
}
"""A pattern for a file's first 16 bytes -> the error message, with the field `name`."""


@dataclass
class RawTable:
    """The data rows in named columns, before their cells are parsed."""

    columns: list[pl.Series]
    notes: list[str]
    separator: str | None = None
    questions: tuple[Question, ...] = ()
    value_labels: dict[str, dict[float, str]] = field(default_factory=dict)
    """The labels of numeric codes, by column name."""


def parse_table(
    name: str,
    raw_table: RawTable,
    options: ReadOptions,
    on_progress: ProgressCallback,
    templates: Mapping[str, Column],
) -> ReadResult:
    kinds = options.column_kinds
    value_labels = {
        column_name: labels
        for column_name, labels in raw_table.value_labels.items()
        if kinds.get(column_name) != "date"
        and accepts_value_labels(templates.get(column_name), labels)
    }
    raw_table.columns[:] = (
        cells if cells.name in value_labels else translate_codes(cells, templates.get(cells.name))
        for cells in raw_table.columns
    )
    code_types = tuple(f"{column_name}=number" for column_name in value_labels)
    columns, questions = parse_columns(
        raw_table.columns,
        raw_table.separator,
        options.with_values(column_types=options.column_types + code_types),
        raw_table.notes,
        scale_progress(on_progress, 0.5, 1.0),
        templates,
    )
    columns = tuple(
        apply_value_labels(column, labels, kinds.get(column.name), raw_table.notes)
        if (labels := value_labels.get(column.name))
        else column
        for column in columns
    )
    labeled_names = [
        quote_text(column.name)
        for column in columns
        if column.name in value_labels and column.name not in kinds and column.labels is not None
    ]
    if labeled_names:
        raw_table.notes.append(
            gettext(
                "Read as categories, with the file's value labels: {names}. For the codes, change "
                "the type to number (--column-types).",
                names=format_list(labeled_names),
            )
        )
    return ReadResult(
        Table.from_columns(name, columns, tuple(raw_table.notes)),
        (*raw_table.questions, *questions),
    )


def read_raw_table(
    source: Path | str, options: ReadOptions, on_progress: ProgressCallback
) -> RawTable:
    if isinstance(source, Path):
        return _read_file(source, options, on_progress)
    check_byte_count(len(source))
    grid = read_text_grid(
        source.encode(errors="replace"), options, scale_progress(on_progress, 0.0, 0.5)
    )
    return _extract_raw_table(grid, options)


def _read_file(path: Path, options: ReadOptions, on_progress: ProgressCallback) -> RawTable:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(
                gettext("{name} is a folder or a device, not a file.", name=path.name or path)
            )
        check_byte_count(status.st_size)
        with path.open("rb") as file:
            first_bytes = file.read(16)
        on_progress(0.0)
        for signature, message in _UNSUPPORTED_FORMATS.items():
            if re.match(signature, first_bytes):
                raise InputError(message.format(name=path.name))
        if first_bytes.startswith(_WORKBOOK_SIGNATURES):
            return _read_workbook(path, options, on_progress)
        if options.sheet is not None:
            raise InputError(
                gettext("{name} is not a workbook, so it has no sheets.", name=path.name), "sheet"
            )
        if first_bytes.startswith(b"PAR1\x15"):
            return _require_rows(build_raw_table(read_parquet_columns(path), []))
        for format_name, signature in _STATISTICAL_SIGNATURES.items():
            if re.match(signature, first_bytes):
                return _require_rows(
                    _read_statistical_file(path, format_name, options, on_progress)
                )
        grid = read_text_grid(
            to_utf8(path.read_bytes(), options.encoding),
            options,
            scale_progress(on_progress, 0.1, 0.5),
        )
    except FileNotFoundError:
        raise InputError(gettext("There is no file {path}.", path=path)) from None
    except OSError as error:
        raise InputError(
            gettext("{path} cannot be read: {reason}.", path=path, reason=error.strerror or error)
        ) from None
    return _extract_raw_table(grid, options)


def _read_workbook(path: Path, options: ReadOptions, on_progress: ProgressCallback) -> RawTable:
    from regstudio.data.reading.workbooks import selection
    from regstudio.data.reading.workbooks.text_columns import read_text_columns

    content = path.read_bytes()
    selected = selection.select_sheet(content, options.sheet, scale_progress(on_progress, 0.0, 0.5))
    name, candidates = selected.name, selected.candidates
    notes: list[str] = []
    questions: tuple[Question, ...] = ()
    if len(candidates) > 1:
        answers = {candidate: candidate for candidate in candidates}
        questions = (Question(selection.SHEET_QUESTION, "sheet", answers, default_answer=name),)
        if options.sheet is None:
            other_names = [quote_text(candidate) for candidate in candidates if candidate != name]
            notes.append(
                gettext(
                    "Read the sheet {name}. The workbook also has {other_names}.",
                    name=quote_text(name),
                    other_names=format_list(other_names),
                )
            )
    try:
        return RawTable(
            read_text_columns(selected.sheet, options, notes), notes, questions=questions
        )
    except InputError as error:
        raise selection.build_sheet_error(error, name, candidates) from None


def _read_statistical_file(
    path: Path, format_name: str, options: ReadOptions, on_progress: ProgressCallback
) -> RawTable:
    from regstudio.data.reading.statistical import conversion, process

    columns = process.load_in_child_process(path, format_name, options.encoding, on_progress)
    notes: list[str] = []
    raw_table = build_raw_table(conversion.convert_columns(columns, notes), notes)
    for cells, column in zip(raw_table.columns, columns, strict=True):
        if cells.dtype.is_float() and (labels := conversion.get_numeric_labels(column)):
            raw_table.value_labels[cells.name] = labels
    return raw_table


def _require_rows(raw_table: RawTable) -> RawTable:
    if not raw_table.columns or raw_table.columns[0].is_empty():
        raise InputError(gettext("The file has no rows of data."))
    return raw_table


def build_raw_table(typed_columns: list[pl.Series], notes: list[str]) -> RawTable:
    """Return the `typed_columns` of a Parquet file or a data frame, with unique names."""
    columns = normalize_dtypes(typed_columns, notes)
    names = make_unique_names([cells.name for cells in columns], notes)
    return RawTable([cells.alias(name) for cells, name in zip(columns, names, strict=True)], notes)


def _extract_raw_table(grid: Grid, options: ReadOptions) -> RawTable:
    layout = find_layout(grid, options, grid.notes)
    return RawTable(
        extract_data_columns(grid, layout, options, grid.notes), grid.notes, grid.separator
    )
