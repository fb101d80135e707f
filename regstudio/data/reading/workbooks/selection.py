"""Opening a workbook and choosing the sheet to read."""

import struct
import zlib
from dataclasses import dataclass
from io import BytesIO
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook
from xlrd.compdoc import CompDocError

from regstudio.data.reading.cell_syntax import quote_text
from regstudio.data.reading.grid import HEAD_ROW_COUNT
from regstudio.data.reading.limits import check_byte_count
from regstudio.data.reading.options import (
    AmbiguityError,
    ProgressCallback,
    Question,
    scale_progress,
)
from regstudio.data.reading.workbooks.excel import ExcelWorkbook
from regstudio.data.reading.workbooks.ods import OdsWorkbook
from regstudio.data.reading.workbooks.package import find_part, read_relationships
from regstudio.data.reading.workbooks.sheet import Sheet, Workbook
from regstudio.data.reading.workbooks.xls import XlsAttributeReader
from regstudio.data.reading.workbooks.xlsb import XlsbAttributeReader
from regstudio.data.reading.workbooks.xlsx import XlsxAttributeReader
from regstudio.errors import InputError
from regstudio.i18n import gettext

SHEET_QUESTION = gettext("Which of the workbook's sheets holds the table?")
_MAX_EMPTY_CHECK_BYTES = 2_000_000
"""In a larger file, the other sheets are listed without checking whether they are empty."""
_PARSE_ERRORS = (
    *(CalamineError, CompDocError, BadZipFile, ParseError, ExpatError),
    *(zlib.error, struct.error, EOFError, OSError, ValueError, LookupError, OverflowError),
    AssertionError,  # From xlrd's checks of the container.
    RuntimeError,  # From zipfile, for an encrypted entry.
)


@dataclass(frozen=True)
class SheetSelection:
    sheet: Sheet
    name: str
    candidates: tuple[str, ...]
    """The worksheets that `name` was chosen from."""


def select_sheet(
    raw: bytes, requested: str | None, on_progress: ProgressCallback
) -> SheetSelection:
    """Read the sheet with the name or number `requested`, or else the default sheet."""
    try:
        workbook = _open_workbook(raw, scale_progress(on_progress, 0.0, 0.5))
        names = tuple(name for name, info in workbook.sheets.items() if info.is_worksheet)
        if not names:
            raise InputError(gettext("The workbook has no worksheets."))
        on_progress = scale_progress(on_progress, 0.5, 1.0)
        if requested is not None:
            name = _resolve_name(workbook, names, requested)
            return SheetSelection(workbook.read_sheet(name, on_progress), name, names)
        if len(names) > 1 and len(raw) < _MAX_EMPTY_CHECK_BYTES:
            names = tuple(name for name in names if not workbook.is_empty(name)) or names[:1]
        return _select_default_sheet(workbook, names, on_progress)
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        message = gettext(
            "This is not a workbook that can be read: it is damaged, protected by a password, or "
            "another kind of document or archive ({reason}).",
            reason=quote_text(str(error), 80),
        )
        raise InputError(message) from None


def build_sheet_error(error: InputError, name: str, candidates: tuple[str, ...]) -> InputError:
    """Return `error`, as a question about the sheet if there is another sheet to choose."""
    if error.option_name is not None or len(candidates) < 2:
        return error
    text = f"{quote_text(name)}: {error} {SHEET_QUESTION}"
    return AmbiguityError(
        Question(text, "sheet", {sheet: sheet for sheet in candidates}, default_answer=name)
    )


def _open_workbook(raw: bytes, on_progress: ProgressCallback) -> Workbook:
    if not raw.startswith(b"PK"):
        workbook = CalamineWorkbook.from_filelike(BytesIO(raw))
        return ExcelWorkbook(workbook, XlsAttributeReader(raw, workbook.sheet_names))
    archive = ZipFile(BytesIO(raw))
    check_byte_count(sum(entry.file_size for entry in archive.infolist()))
    if "content.xml" in archive.namelist():
        return OdsWorkbook(archive, on_progress)
    part_name = find_part(read_relationships(archive, ""), "officeDocument")
    if part_name is None:
        raise ValueError("no workbook part")
    reader_type = XlsbAttributeReader if part_name.endswith(".bin") else XlsxAttributeReader
    return ExcelWorkbook(
        CalamineWorkbook.from_filelike(BytesIO(raw)), reader_type(archive, part_name)
    )


def _resolve_name(workbook: Workbook, worksheets: tuple[str, ...], requested: str) -> str:
    by_name = {name.strip().lower(): name for name in workbook.sheets}
    by_number = {str(number): name for number, name in enumerate(workbook.sheets, 1)}
    name = (by_number | by_name).get(requested.strip().lower())
    if name in worksheets:
        return name
    text = gettext("The workbook has no sheet {name}.", name=quote_text(requested))
    if name is not None:
        text = gettext("{name} is a chart or macro sheet, not a worksheet.", name=quote_text(name))
    raise AmbiguityError(Question(text, "sheet", {sheet: sheet for sheet in worksheets}))


def _select_default_sheet(
    workbook: Workbook, names: tuple[str, ...], on_progress: ProgressCallback
) -> SheetSelection:
    """Select the first visible sheet with numbers, to skip a cover sheet; or else the first."""
    fallback = None
    visible_names = [name for name in names if workbook.sheets[name].is_visible] or names
    for index, name in enumerate(visible_names):
        try:
            sheet = workbook.read_sheet(
                name, scale_progress(on_progress, 1 - 0.5**index, 1 - 0.5 ** (index + 1))
            )
        except InputError as error:
            raise build_sheet_error(error, name, names) from None
        if len(visible_names) == 1 or _has_numbers(sheet):
            return SheetSelection(sheet, name, names)
        if fallback is None or fallback.sheet.cells.is_empty():
            fallback = SheetSelection(sheet, name, names)
    assert fallback is not None
    return fallback


def _has_numbers(sheet: Sheet) -> bool:
    """Return whether a column has three numbers, typed or stored as text, in the first rows."""
    number = pl.coalesce("number", pl.col("text").cast(pl.Float64, strict=False))
    numbers = sheet.cells.filter(pl.col("row") < HEAD_ROW_COUNT).filter(number.is_not_null())
    return bool((numbers["column"].unique_counts() > 2).any())
