"""The raw cells of a file, before header detection and type inference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import polars as pl

from regstudio.data.reading.cell_syntax import classify_cell, quote_text

Row = list[str]
HEAD_ROW_COUNT = 100
"""The number of rows that are inspected to detect the separator and the header."""
HEAD_CELL_COUNT = 20_000


@dataclass
class Grid:
    head: list[Row]
    """The first rows, which may differ in length."""
    tail_blocks: list[pl.DataFrame]
    """The remaining rows, as blocks of string columns named "0", "1" and so on."""
    separator: str | None = None
    """None for a workbook's sheet."""
    notes: list[str] = field(default_factory=list)

    def build_frame(self, start: int, min_column_count: int) -> pl.DataFrame:
        """Return the rows from index `start` on, in at least `min_column_count` columns."""
        empty_frame = pl.DataFrame(schema={str(j): pl.String for j in range(min_column_count)})
        return pl.concat(
            [empty_frame, to_frame(self.head[start:]), *self.tail_blocks], how="diagonal"
        )


def to_frame(rows: Sequence[Row]) -> pl.DataFrame:
    columns = zip_longest(*(row or [""] for row in rows))
    return pl.DataFrame(
        [
            pl.Series(str(j), [cell or None for cell in cells], pl.String)
            for j, cells in enumerate(columns)
        ]
    )


def to_rows(frame: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in frame.iter_rows()]


def get_cell(row: Row, column_index: int) -> str:
    """Return the cell in `column_index`, which is empty past the end of a short row."""
    return row[column_index] if column_index < len(row) else ""


def drop_empty(row: Row) -> list[str]:
    return [cell for cell in row if classify_cell(cell) != "empty"]


def is_comment(row: Row) -> bool:
    """Return whether `row` has a comment prefix. An error cell such as #N/A is not one."""
    return (
        bool(row)
        and row[0].lstrip().startswith(("#", "//", "% "))
        and classify_cell(row[0]) == "word"
    )


def is_prose_comment(row: Row) -> bool:
    """Return whether `row` is a comment, and not data such as "#12" or "#ff0000"."""
    return is_comment(row) and not re.fullmatch(r"#\w+", row[0].strip())


def format_excerpt(row: Row) -> str:
    return quote_text(", ".join(cell.strip() for cell in drop_empty(row)[:20]), 60)
