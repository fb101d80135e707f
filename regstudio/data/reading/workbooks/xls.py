"""Cell positions, number formats and hidden rows of an .xls file, as [MS-XLS] defines them.

xlrd reads only the container. Its own parser takes several times as long as python-calamine.
"""

import struct
from collections.abc import Iterator
from io import StringIO

import numpy as np
import polars as pl
from xlrd.compdoc import CompDoc

from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.workbooks.attributes import SheetAttributes, classify_styles

_END, _SHEET, _MULTIPLE_NUMBERS, _ROW, _BEGIN = 0x0A, 0x85, 0xBD, 0x208, 0x809
_DATE_SYSTEM, _STYLE, _FORMAT = 0x22, 0xE0, 0x41E
_VALUE_RECORDS = frozenset((0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E))
"""Each starts with a row, a column and a style index."""
_BIFF8_VERSION, _HIDDEN_FLAG = 0x600, 0x20


class XlsAttributeReader:
    def __init__(self, raw: bytes, sheet_names: list[str]) -> None:
        document = CompDoc(raw, logfile=StringIO(), ignore_workbook_corruption=True)
        data = document.get_named_stream("Workbook") or document.get_named_stream("Book")
        if not data:
            raise ValueError("no workbook stream")
        self._data, self.is_1904 = data, False
        is_biff8 = struct.unpack_from("<H", data, 4)[0] >= _BIFF8_VERSION
        sheet_offsets, format_ids, codes = list[int](), list[int](), {}
        for record_type, offset, size in _iterate_records(data, 0):
            if record_type == _SHEET:
                sheet_offsets += struct.unpack_from("<I", data, offset)
            elif record_type == _DATE_SYSTEM:
                self.is_1904 = bool(data[offset])
            elif record_type == _STYLE:
                format_ids += struct.unpack_from("<H", data, offset + 2)
            elif record_type == _FORMAT:
                encoding = "utf-16-le" if is_biff8 and data[offset + 4] & 1 else "latin-1"
                code = data[offset + (5 if is_biff8 else 3) : offset + size]
                codes[struct.unpack_from("<H", data, offset)[0]] = code.decode(encoding, "replace")
        self._offsets = dict(zip(sheet_names, sheet_offsets, strict=True))
        self.style_types = classify_styles(format_ids, codes)

    def read_attributes(self, name: str, on_progress: ProgressCallback) -> SheetAttributes:
        data, cell_headers, hidden_rows = self._data, bytearray(), []
        for record_type, offset, size in _iterate_records(data, self._offsets[name]):
            if record_type in _VALUE_RECORDS:
                cell_headers += data[offset : offset + 6]
            elif record_type == _MULTIPLE_NUMBERS:
                row, first_column = struct.unpack_from("<HH", data, offset)
                styles = struct.iter_unpack("<H4x", data[offset + 4 : offset + size - 2])
                for column, (style,) in enumerate(styles, first_column):
                    cell_headers += struct.pack("<HHH", row, column, style)
            elif record_type == _ROW:
                row, flags = struct.unpack_from("<H10xB", data, offset)
                if flags & _HIDDEN_FLAG:
                    hidden_rows.append(row)
        on_progress(1.0)
        cells = np.frombuffer(cell_headers, "<u2").astype(np.int64).reshape(-1, 3)
        return SheetAttributes(
            pl.DataFrame(cells, ["row", "column", "style"], orient="row"),
            pl.Series(hidden_rows, dtype=pl.Int64),
        )


def _iterate_records(data: bytes, offset: int) -> Iterator[tuple[int, int, int]]:
    """Yield the type, payload offset and size of the records in the substream at `offset`."""
    unpack_header, depth = struct.Struct("<HH").unpack_from, 0
    while True:
        record_type, size = unpack_header(data, offset)
        if record_type == _BEGIN:
            depth += 1
        elif record_type == _END:
            depth -= 1
            if depth < 1:
                return
        elif depth == 1:  # An embedded chart is a nested substream.
            yield record_type, offset + 4, size
        offset += 4 + size
