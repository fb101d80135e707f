"""The position and column types of a table in a grid, and row predicates based on them."""

import re
from dataclasses import dataclass

from regstudio.data.reading.cell_syntax import (
    MONTH_NUMBERS,
    VALUE_PLACEHOLDER,
    classify_cell,
    normalize_text,
)
from regstudio.data.reading.grid import Row, drop_empty, get_cell

_DATE_OR_TIME = re.compile(r"\d[-/:]\d|\d\.\d\d?\.\d")


@dataclass(frozen=True)
class Layout:
    header: Row | None
    """The cells that name the columns."""
    data_start: int
    """The index of the first row of data."""
    value_columns: tuple[int, ...]
    """The indices of the columns that hold numbers or dates in the first rows."""
    first_column: int
    """The index of the first non-empty column."""
    temporal_columns: tuple[int, ...]
    """The subset of `value_columns` that holds dates or times."""
    column_count: int
    """The number of non-empty columns."""
    title_rows: tuple[Row, ...] = ()
    """The rows above the header, other than blank rows and comments."""
    header_rows: tuple[Row, ...] = ()
    """The raw header rows, followed by the rows of units or descriptions."""

    def count_cells(self, row: Row, cell_class: str) -> int:
        """Count the cells of `row` in `value_columns` that have `cell_class`."""
        return sum(classify_cell(row[j]) == cell_class for j in self.value_columns if j < len(row))

    def get_words(self, row: Row) -> list[str]:
        """Return the text cells of `row` in `value_columns`."""
        return [
            normalize_text(row[j])
            for j in self.value_columns
            if classify_cell(get_cell(row, j)) == "word"
        ]

    def has_only_placeholders(self, row: Row) -> bool:
        """Return whether `get_words(row)` holds only placeholders, such as "<0.5"."""
        words = self.get_words(row)
        return bool(words) and all(map(VALUE_PLACEHOLDER.fullmatch, words))

    def has_measurement(self, row: Row) -> bool:
        """Return whether `row` has a value of its column's type: numeric or temporal."""
        return any(
            classify_cell(get_cell(row, j)) == "value"
            and is_temporal(row[j]) == (j in self.temporal_columns)
            for j in self.value_columns
        )

    def is_text_record(self, row: Row, records: list[Row]) -> bool:
        """Return whether `row`, with text in `value_columns`, is a record like "S4,lost,lost".

        The evidence is a placeholder, a label that matches one in `records` apart from its digits,
        or a label followed by one repeated word.
        """
        if self.has_only_placeholders(row):
            return True
        labels = {
            j: cell
            for j, cell in enumerate(row)
            if j not in self.value_columns and drop_empty([cell])
        }
        words = self.get_words(row)
        if len(words) > 1 and len(set(words)) == 1 and set(labels.values()) - set(words):
            return True
        return any(
            _mask_digits(get_cell(record, j)) == _mask_digits(label)
            for j, label in labels.items()
            for record in records
            if classify_cell(label) == "word" and record != row
        )


def is_temporal(value: str) -> bool:
    """Return whether `value`, a cell of class "value", is a date or time and not a number."""
    words = re.findall(r"[^\W\d]+", value.lower())
    return bool(_DATE_OR_TIME.search(value)) or any(word in MONTH_NUMBERS for word in words)


def parse_plain_number(cell: str) -> float | None:
    """Parse `cell` as a number with no unit, exponent or thousands separator."""
    match = re.fullmatch(r"-?(\d{1,15}([.,]\d+)?|\.\d+)", cell.strip())
    return float(match[0].replace(",", ".")) if match else None


def is_year(cell: str) -> bool:
    number = parse_plain_number(cell) or 0
    return number % 1 == 0 and 1800 <= number <= 2100


def _mask_digits(label: str) -> str:
    return re.sub(r"\d+", "0", normalize_text(label))
