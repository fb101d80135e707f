"""An OpenDocument spreadsheet's sheets, parsed with expat.

python-calamine is not used here: on opening an .ods file it allocates every sheet's bounding
rectangle, and it exposes neither merged ranges nor durations of 24 hours or more.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from xml.parsers import expat
from zipfile import ZipFile

import numpy as np
import polars as pl

from regstudio.data.reading.limits import MAX_ROWS, MAX_SPARSE_CELLS
from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.workbooks.sheet import (
    CellRange,
    CellType,
    Sheet,
    SheetInfo,
    build_cells,
    check_extent,
    format_cell_name,
)
from regstudio.errors import InputError
from regstudio.i18n import gettext

_CHUNK_BYTES = 1_000_000
_MAX_SPACE_COUNT = 100
_CELL_TAGS = ("table:table-cell", "table:covered-table-cell")
_WHITESPACE = {"text:s": " ", "text:tab": "\t", "text:line-break": "\n"}
_PLAIN_NUMBER_CELL = re.compile(
    rb'<table:table-cell (?:table:style-name="[^"]*" )?office:value-type="float" '
    rb'office:value="([^" ]+)"(?: calcext:value-type="float")?>'
    rb"<text:p>[^<]*</text:p></table:table-cell>"
)
_DURATION = re.compile(r"(-?)P(?:0+Y)?(?:0+M)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


@dataclass
class _SheetContent:
    """The stored cells. The file stores a run of equal cells or rows once, with a count."""

    is_visible: bool = True
    rows: list[int] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    values: list[object] = field(default_factory=list)
    """None for a formula that has no saved result."""
    percent_indices: list[int] = field(default_factory=list)
    repeats: dict[int, tuple[int, int]] = field(default_factory=dict)
    """Index in `values` -> row count and column count."""
    merged_ranges: list[CellRange] = field(default_factory=list)
    hidden_ranges: list[tuple[int, int]] = field(default_factory=list)
    """Half-open ranges of row indices."""


class OdsWorkbook:
    def __init__(self, archive: ZipFile, on_progress: ProgressCallback) -> None:
        parser, info = _ContentParser(), archive.getinfo("content.xml")
        with archive.open(info) as file:
            while chunk := file.read(_CHUNK_BYTES):
                parser.expat.Parse(_collapse_numbers(chunk))
                on_progress(file.tell() / info.file_size)
        parser.expat.Parse(b"", True)
        self._contents = parser.sheets
        self.sheets = {
            name: SheetInfo(content.is_visible) for name, content in parser.sheets.items()
        }

    def is_empty(self, name: str) -> bool:
        return not self._contents[name].values

    def read_sheet(self, name: str, on_progress: ProgressCallback) -> Sheet:
        content = self._contents[name]
        positions = _expand_repeats(content)
        check_extent(positions)
        rows, columns, indices = (series.to_numpy() for series in positions)
        values = np.fromiter(content.values, object, len(content.values))[indices]
        is_percent = np.isin(indices, content.percent_indices)
        other_indices = np.flatnonzero(~is_percent)
        other_cells = build_cells(
            rows[other_indices], columns[other_indices], values[other_indices]
        )
        percent_cells = build_cells(rows[is_percent], columns[is_percent], values[is_percent])
        percent_cells = percent_cells.with_columns(type=pl.lit(int(CellType.PERCENT), pl.UInt8))
        on_progress(1.0)
        is_hidden = np.zeros(rows.max(initial=-1) + 1, bool)
        for start, stop in content.hidden_ranges:
            is_hidden[start:stop] = True
        return Sheet(
            pl.concat([other_cells, percent_cells]),
            content.merged_ranges,
            pl.Series(np.flatnonzero(is_hidden)),
            positions.filter(np.equal(values, np.array(None))).drop("index"),
        )


def _collapse_numbers(xml: bytes) -> bytes:
    """Replace each run of plain number cells with one `numbers` element, which parses faster."""
    xml = _PLAIN_NUMBER_CELL.sub(rb'<numbers values="\1" end=""/>', xml)
    return xml.replace(b'" end=""/><numbers values="', b" ")


def _expand_repeats(content: _SheetContent) -> pl.DataFrame:
    """Return each cell's `row`, `column` and `index` in `content.values`."""
    areas = {index: height * width for index, (height, width) in content.repeats.items()}
    if sum(areas.values()) > max(MAX_SPARSE_CELLS, 50 * len(content.values)):
        index = max(areas, key=areas.__getitem__)
        message = gettext(
            "Cell {cell} is repeated over {cell_count:,} cells. Delete them, or copy the table to "
            "a new sheet.",
            cell=format_cell_name(content.rows[index], content.columns[index]),
            cell_count=areas[index],
        )
        raise InputError(message)
    heights, widths = np.ones((2, len(content.values)), np.int64)
    for index, shape in content.repeats.items():
        heights[index], widths[index] = shape
    counts = heights * widths
    indices = np.repeat(np.arange(len(counts)), counts)
    offsets = np.arange(len(indices)) - (np.cumsum(counts) - counts)[indices]
    row_offsets, column_offsets = np.divmod(offsets, widths[indices])
    return pl.DataFrame(
        {
            "row": np.array(content.rows, np.int64)[indices] + row_offsets,
            "column": np.array(content.columns, np.int64)[indices] + column_offsets,
            "index": indices,
        }
    )


class _ContentParser:
    """Handlers for end tags and characters are set only inside text cells, for speed."""

    def __init__(self) -> None:
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.StartElementHandler = self._start_element
        self.sheets: dict[str, _SheetContent] = {}
        self._sheet = _SheetContent()
        self._style_name, self._hidden_styles = "", set[str]()
        self._row = self._row_count = self._column = 0
        self._paragraphs: list[str] = []
        self._open_tags: list[str] = []

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "text:p":
            return
        if tag == "numbers":
            self._append_numbers(attributes["values"].split())
        elif tag in _CELL_TAGS:
            self._start_cell(attributes)
        elif tag == "table:table-row":
            self._row, self._column = self._row + self._row_count, 0
            self._row_count = _parse_count(attributes.get("table:number-rows-repeated", "1"))
            if attributes.get("table:visibility", "visible") != "visible":
                self._sheet.hidden_ranges.append((self._row, self._row + self._row_count))
        elif tag == "table:table":
            is_visible = attributes.get("table:style-name") not in self._hidden_styles
            self._sheet, self._row, self._row_count = _SheetContent(is_visible), 0, 0
            if "table:name" in attributes:  # The cache of a DDE link has no name.
                self.sheets[attributes["table:name"]] = self._sheet
        elif tag == "style:style":
            self._style_name = attributes.get("style:name", "")
        elif tag == "style:table-properties" and attributes.get("table:display") == "false":
            self._hidden_styles.add(self._style_name)

    def _append_numbers(self, texts: list[str]) -> None:
        sheet, count = self._sheet, len(texts)
        if self._row_count > 1:
            indices = range(len(sheet.values), len(sheet.values) + count)
            sheet.repeats |= dict.fromkeys(indices, (self._row_count, 1))
        sheet.rows += [self._row] * count
        sheet.columns += range(self._column, self._column + count)
        sheet.values += map(float, texts)
        self._column += count

    def _start_cell(self, attributes: dict[str, str]) -> None:
        sheet, row, column = self._sheet, self._row, self._column
        repeat_text = attributes.get("table:number-columns-repeated")
        column_count = _parse_count(repeat_text) if repeat_text else 1
        self._column += column_count
        height = attributes.get("table:number-rows-spanned")
        width = attributes.get("table:number-columns-spanned")
        if height or width:
            last_row = row + _parse_count(height or "1") - 1
            last_column = column + _parse_count(width or "1") - 1
            sheet.merged_ranges.append(((row, column), (last_row, last_column)))
        value: object
        match value_type := attributes.get("office:value-type"):
            case "float" | "currency" | "percentage" if "office:value" in attributes:
                value = float(attributes["office:value"])
                if value_type == "percentage":
                    sheet.percent_indices.append(len(sheet.values))
            case "date" if "office:date-value" in attributes:
                value = _parse_date(attributes["office:date-value"])
            case "time" if "office:time-value" in attributes:
                value = _parse_duration(attributes["office:time-value"])
            case "boolean":
                value = attributes.get("office:boolean-value", "").lower() in ("true", "1")
            case "string" if attributes.get("office:string-value"):
                value = attributes["office:string-value"]
            case None | "void" if "table:formula" not in attributes:
                return
            case _:
                value = None if "table:formula" in attributes else ""
                self.expat.StartElementHandler = self._start_text_element
                self.expat.EndElementHandler = self._end_text_element
                self.expat.CharacterDataHandler = self._append_text
        if column_count > 1 or self._row_count > 1:
            sheet.repeats[len(sheet.values)] = self._row_count, column_count
        sheet.rows.append(row)
        sheet.columns.append(column)
        sheet.values.append(value)

    def _start_text_element(self, tag: str, attributes: dict[str, str]) -> None:
        self._open_tags.append(tag)
        if self._open_tags == ["text:p"]:
            self._paragraphs.append("")
        elif tag in _WHITESPACE:
            count = min(int(attributes.get("text:c", 1)), _MAX_SPACE_COUNT)
            self._append_text(_WHITESPACE[tag] * count)

    def _append_text(self, text: str) -> None:
        # Comments and drawings are children of the cell too.
        if self._open_tags and self._open_tags[0] == "text:p":
            self._paragraphs[-1] += text

    def _end_text_element(self, tag: str) -> None:
        if self._open_tags:
            self._open_tags.pop()
            return
        if self._paragraphs:
            self._sheet.values[-1] = "\n".join(self._paragraphs)
            self._paragraphs.clear()
        self.expat.StartElementHandler = self._start_element
        self.expat.EndElementHandler = self.expat.CharacterDataHandler = None


def _parse_count(text: str) -> int:
    if not 1 <= (count := int(text)) <= MAX_ROWS:
        raise ValueError(f"repeat or span count {count} is out of range")
    return count


def _parse_date(text: str) -> datetime | str:
    try:
        value = datetime.fromisoformat(text)
    except ValueError:  # Such as a year before 1.
        return text
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


def _parse_duration(text: str) -> timedelta | str:
    if (match := _DURATION.fullmatch(text)) is None:
        return text
    days, hours, minutes, seconds = (float(group or 0) for group in match.groups()[1:])
    duration = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return -duration if match[1] else duration
