"""Cell positions, number formats and hidden rows of an .xlsb file, as [MS-XLSB] defines them."""

import struct
from array import array
from collections.abc import Iterator
from zipfile import ZipFile

import numpy as np
import polars as pl

from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.workbooks.attributes import SheetAttributes, classify_styles
from regstudio.data.reading.workbooks.package import find_part, read_relationships

_ROW_HEADER, _FORMAT, _STYLE, _WORKBOOK_PROPERTIES, _SHEET = 0, 44, 47, 153, 156
_BEGIN_CELL_STYLES = 617
_VALUE_RECORDS = frozenset((*range(2, 12), 62))
_HIDDEN_FLAG = 0x10


class XlsbAttributeReader:
    def __init__(self, archive: ZipFile, workbook_part: str) -> None:
        self._archive, self.is_1904 = archive, False
        self._parts: dict[str, str] = {}
        relationships = read_relationships(archive, workbook_part)
        data = archive.read(workbook_part)
        for record_type, offset in _iterate_records(data):
            if record_type == _WORKBOOK_PROPERTIES:
                self.is_1904 = bool(data[offset] & 1)
            elif record_type == _SHEET:
                relationship_id, offset = _read_string(data, offset + 8)
                if relationship_id in relationships:
                    self._parts[_read_string(data, offset)[0]] = relationships[relationship_id].path
        styles_part = find_part(relationships, "styles")
        data = archive.read(styles_part) if styles_part else b""
        format_ids: list[int] = []
        codes = {}
        for record_type, offset in _iterate_records(data):
            if record_type == _FORMAT:
                codes[struct.unpack_from("<H", data, offset)[0]] = _read_string(data, offset + 2)[0]
            elif record_type == _BEGIN_CELL_STYLES:
                format_ids.clear()  # The earlier records are named styles.
            elif record_type == _STYLE:
                format_ids += struct.unpack_from("<H", data, offset + 2)
        self.style_types = classify_styles(format_ids, codes)

    def read_attributes(self, name: str, on_progress: ProgressCallback) -> SheetAttributes:
        data, row = self._archive.read(self._parts[name]), 0
        rows, cell_headers, hidden_rows = array("q"), bytearray(), []
        for record_type, offset in _iterate_records(data):
            if record_type in _VALUE_RECORDS:
                rows.append(row)
                cell_headers += data[offset : offset + 8]
            elif record_type == _ROW_HEADER:
                row, flags = struct.unpack_from("<I7xB", data, offset)
                if flags & _HIDDEN_FLAG:
                    hidden_rows.append(row)
                if row % 1024 == 0:
                    on_progress(offset / len(data))
        columns, styles = np.frombuffer(cell_headers, "<u4").astype(np.int64).reshape(-1, 2).T
        cells = {"row": np.asarray(rows), "column": columns, "style": styles & 0xFFFFFF}
        return SheetAttributes(pl.DataFrame(cells), pl.Series(hidden_rows, dtype=pl.Int64))


def _iterate_records(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield each record's type and the offset of its payload."""
    offset, end = 0, len(data)
    while offset < end:
        record_type, size = data[offset], data[offset + 1]
        if record_type | size < 0x80:
            offset += 2
        else:
            record_type, offset = _read_varint(data, offset)
            size, offset = _read_varint(data, offset)
        yield record_type, offset
        offset += size


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the integer at `offset`, of up to four 7-bit groups, and the offset after it."""
    value = 0
    for index in range(4):
        value |= (data[offset + index] & 0x7F) << 7 * index
        if data[offset + index] < 0x80:
            break
    return value, offset + index + 1


def _read_string(data: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed UTF-16 string at `offset`, and the offset after it."""
    end = offset + 4 + 2 * max(struct.unpack_from("<i", data, offset)[0], 0)
    return data[offset + 4 : end].decode("utf-16-le", "replace"), end
