"""A table of typed columns. Versions of a table share their unchanged columns."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from regstudio.arrays import Bools, Floats, Ints, freeze_array
from regstudio.errors import InputError
from regstudio.formatting import format_number
from regstudio.i18n import gettext

if TYPE_CHECKING:
    import polars as pl

    from regstudio.data.generator import GeneratedSample

Kind = Literal["number", "category", "date", "text"]
KIND_LABELS: dict[Kind, str] = {
    "number": gettext("number"),
    "category": gettext("category"),
    "date": gettext("date"),
    "text": gettext("text"),
}
"""The translated name of each kind, for display only."""
EPOCH = datetime(1970, 1, 1)
SECONDS_PER_DAY = 86_400
PERCENT = "%"
"""The convention of a column that holds 12% as 0.12."""
PERCENTAGE_POINTS = "percentage points"
"""The convention of a column that holds 12% as 12, as projects of format 1 do."""
PERCENT_SCALES = {PERCENT: 100, PERCENTAGE_POINTS: 1}
"""By convention, the factor from a stored value to the percentage that is displayed."""
TIME_OF_DAY, DURATION, TWO_PART_TIME = "h:mm[:ss]", "[h:]mm:ss", "h:mm or m:ss"
"""The conventions of times. The first two hold seconds; the last holds 10:05 as 605."""

DECIMAL_POINT, DECIMAL_COMMA = "decimal point", "decimal comma"
LOWER_BOUNDS, NEGATIVE_DEBITS, NEGATIVE_CREDITS = "50- is 50", "DR is negative", "CR is negative"
"""Members of `Column.notation`."""


def format_date(seconds: float) -> str:
    """Format `seconds` since 1970 as ISO 8601, omitting the time if it is midnight."""
    timestamp = EPOCH + timedelta(seconds=seconds)
    return timestamp.isoformat(" ") if seconds % SECONDS_PER_DAY else timestamp.date().isoformat()


class Definition(NamedTuple):
    """The expression of a computed column."""

    text: str
    source_names: tuple[str, ...]
    """The columns that `text` refers to."""


@dataclass(frozen=True, eq=False)
class Column:
    """One float64 per row, NaN where the cell is missing.

    A date is seconds since 1970. A category or text is an index into `labels`.
    """

    name: str
    kind: Kind
    values: Floats
    labels: pl.Series | None = None
    convention: str = ""
    """The unit of the file's numbers, or the field order of its dates."""
    notation: frozenset[str] = frozenset()
    """How the file's ambiguous numbers were parsed, so that new cells are parsed identically."""
    definition: Definition | None = None
    """Set for a computed column, whose `values` follow its sources; see `data.computed`."""

    def __post_init__(self) -> None:
        freeze_array(self.values)

    @property
    def source_names(self) -> tuple[str, ...]:
        return self.definition.source_names if self.definition else ()

    @cached_property
    def missing_count(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values)))

    @cached_property
    def memo(self) -> dict[Any, Any]:
        return {}

    def take_rows(self, row_indices: Ints | Bools | slice) -> Column:
        return replace(self, values=self.values[row_indices])

    def map_labels(self, label_values: Floats) -> Floats:
        """Return each row's entry in `label_values`, or NaN for a row without a label."""
        row_values = np.full(len(self.values), np.nan)
        if self.labels is not None:
            has_label = ~np.isnan(self.values)
            row_values[has_label] = label_values[self.values[has_label].astype(np.intp)]
        return row_values

    def format_cell(self, row_index: int) -> str:
        """Format the cell at `row_index` in full precision; a missing cell is the empty string."""
        value = float(self.values[row_index])
        if np.isnan(value):
            return ""
        if self.labels is not None:
            return str(self.labels[int(value)])
        if self.convention in PERCENT_SCALES:
            # In decimal arithmetic, since 0.07 * 100 is 7.000000000000001.
            percentage = (Decimal(repr(value)) * PERCENT_SCALES[self.convention]).normalize()
            return f"{percentage:{'f' if abs(percentage.adjusted()) < 16 else 'e'}}%"
        return format_date(value) if self.kind == "date" else repr(value).removesuffix(".0")

    def format_number(self, value: float, digit_count: int) -> str:
        """Format a `value` on this column's scale to `digit_count` significant digits."""
        if self.convention in PERCENT_SCALES and not np.isnan(value):
            return format_number(float(value) * PERCENT_SCALES[self.convention], digit_count) + "%"
        return format_number(value, digit_count)


def has_same_values(first: Column, second: Column) -> bool:
    if first is second:
        return True
    if first.kind != second.kind or not np.array_equal(first.values, second.values, equal_nan=True):
        return False
    return first.labels is None or (
        second.labels is not None and first.labels.equals(second.labels)
    )


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: tuple[Column, ...]
    row_ids: Ints
    """Ascending ids that are stable across edits. The displayed row number is the id plus 1."""
    source_row_count: int
    """The number of rows in the source, which is also the id of the first added row."""
    notes: tuple[str, ...] = ()
    """Messages about what the reader skipped or inferred."""
    added_row_count: int = 0
    """The number of rows ever added, including deleted ones, so that no id is reused."""
    deleted_training_ids: Ints = field(default_factory=lambda: freeze_array(np.empty(0, np.int64)))
    """Ids of deleted rows that a split column labeled train. They still count toward the
    validation threshold, so that a deletion moves no other row to another partition."""
    generated_sample: GeneratedSample | None = None
    """Retained across edits; `find_generator` checks whether it still describes the rows."""

    def __post_init__(self) -> None:
        freeze_array(self.row_ids)

    @classmethod
    def from_columns(
        cls, name: str, columns: tuple[Column, ...], notes: tuple[str, ...] = ()
    ) -> Table:
        """Create a table with consecutive row ids from 0."""
        row_count = len(columns[0].values)
        return cls(name, columns, np.arange(row_count), row_count, notes)

    @property
    def row_count(self) -> int:
        return len(self.row_ids)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def _columns_by_name(self) -> dict[str, Column]:
        return dict(zip(self.column_names, self.columns, strict=True))

    def get_column(self, name: str, option: str | None = None) -> Column:
        """Return the column `name`, or raise an InputError that is attributed to `option`."""
        if name in self._columns_by_name:
            return self._columns_by_name[name]
        if close_matches := get_close_matches(name, self.column_names, 1):
            message = gettext(
                "{table} has no column “{name}”. Did you mean “{suggestion}”?",
                table=self.name,
                name=name,
                suggestion=close_matches[0],
            )
        else:
            message = gettext(
                "{table} has no column “{name}”. Its columns are: {names}.",
                table=self.name,
                name=name,
                names=", ".join(self.column_names[:12]) + (", …" if len(self.columns) > 12 else ""),
            )
        raise InputError(message, option)

    def get_row_indices(self, row_ids: Ints) -> Ints:
        """Return the row indices of `row_ids`, skipping deleted rows."""
        if not self.row_count or not len(row_ids):
            return np.empty(0, np.intp)
        valid_ids: Ints = row_ids[(row_ids >= 0) & (row_ids <= self.row_ids[-1])]
        if self.row_ids[-1] == self.row_count - 1:
            return valid_ids
        if len(valid_ids) < self.row_count // 20:
            indices = np.searchsorted(self.row_ids, valid_ids)
            return np.compress(self.row_ids[indices] == valid_ids, indices)
        index_by_id = np.full(self.row_ids[-1] + 1, -1)
        index_by_id[self.row_ids] = np.arange(self.row_count)
        indices = index_by_id[valid_ids]
        return np.compress(indices >= 0, indices)

    def get_row_mask(self, row_ids: Ints) -> Bools:
        """Return a mask of the rows whose id is in `row_ids`."""
        mask = np.zeros(self.row_count, bool)
        mask[self.get_row_indices(row_ids)] = True
        return mask
