"""The attributes of an Excel sheet that python-calamine does not expose."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.workbooks.sheet import POSITION_SCHEMA, CellType

# ECMA-376 part 1, 18.8.30.
_BUILTIN_FORMATS = {
    **dict.fromkeys((9, 10), CellType.PERCENT),
    **dict.fromkeys((18, 19, 20, 21, 45, 46, 47), CellType.TIME),
}
_FORMAT_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM', re.IGNORECASE)


@dataclass(frozen=True)
class SheetAttributes:
    cells: pl.DataFrame
    """The `row`, `column` and `style` index of each non-empty cell."""
    hidden_rows: pl.Series
    uncalculated_cells: pl.DataFrame = field(default_factory=POSITION_SCHEMA.to_frame)
    may_have_merges: bool = True


class AttributeReader(Protocol):
    style_types: dict[int, CellType]
    """Style index -> PERCENT or TIME, for the styles that have such a number format."""
    is_1904: bool
    """Whether serial dates count from 1904 rather than 1900."""

    def read_attributes(self, name: str, on_progress: ProgressCallback) -> SheetAttributes: ...


def classify_styles(format_ids: Iterable[int], codes: Mapping[int, str]) -> dict[int, CellType]:
    """Return `style_types`, given each style's number format id and the custom format codes."""
    format_types = _BUILTIN_FORMATS | {
        format_id: _classify_format(code) for format_id, code in codes.items()
    }
    return {
        index: format_types[format_id]
        for index, format_id in enumerate(format_ids)
        if format_types.get(format_id, CellType.NUMBER) != CellType.NUMBER
    }


def _classify_format(code: str) -> CellType:
    # A quoted or escaped percent sign is a literal, which does not scale the value.
    symbols = _FORMAT_LITERALS.sub("", code).split(";")[0].lower()
    if "%" in symbols:
        return CellType.PERCENT
    is_time = re.search("[hs]", symbols) and not re.search("[dy]", symbols)
    return CellType.TIME if is_time else CellType.NUMBER
