"""A column's histogram and summary, and the number format of its cells."""

import math
from dataclasses import dataclass, replace

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.encoding import count_levels
from regstudio.data.table import PERCENT_SCALES, Column, Table, format_date
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize

MAX_BIN_COUNT = 16
_SAMPLE_SIZE = 300
_VISIBLE_COLUMN_COUNT = 5
"""An upper bound on the columns that the table shows beside the panes, at its default width."""
_MAX_DECIMAL_COUNT = 6
_MAX_ROUNDED_DECIMAL_COUNT = 8
_MAX_FIXED_POINT_VALUE = 1e15
_MAX_ROUNDED_VALUE = 1e11
_RELATIVE_TOLERANCE = 5e-16
"""Covers the rounding error that makes 0.07 * 100 differ from 7."""
_RELATIVE_ZERO_THRESHOLD = 1e-12


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    counts: Ints
    """A histogram; for labels, the counts of the most frequent."""
    summary: str


def compute_profile(column: Column) -> ColumnProfile:
    if column.missing_count == len(column.values):
        return ColumnProfile(np.zeros(0, int), gettext("No values."))
    if column.labels is not None:
        counts = count_levels(column)
        label_count = int(np.count_nonzero(counts))
        top_indices = np.argsort(-counts, kind="stable")[: min(MAX_BIN_COUNT, label_count)]
        summary = ngettext(
            "{count:,} label; commonest {labels}.",
            "{count:,} labels; commonest {labels}.",
            label_count,
            labels=quote_names([label[:40] for label in column.labels.gather(top_indices[:3])]),
        )
        return ColumnProfile(counts[top_indices], summary)
    values = column.values[np.isfinite(column.values)] if column.missing_count else column.values
    low, high = float(values.min()), float(values.max())
    if column.kind == "date":
        summary = gettext(
            "From {minimum} to {maximum}.", minimum=format_date(low), maximum=format_date(high)
        )
    else:
        summary = gettext(
            "From {minimum} to {maximum}; mean {mean}.",
            minimum=column.format_number(low, 6),
            maximum=column.format_number(high, 6),
            mean=column.format_number(float((values / len(values)).sum()), 6),
        )
    if high - low < MAX_BIN_COUNT and (values == values.round()).all():
        return ColumnProfile(np.bincount((values - low).astype(np.intp)), summary)
    # Halve the values, so that `high - low` cannot overflow.
    fractions = (values / 2 - low / 2) / (high / 2 - low / 2 or 1)
    bin_count = min(max(math.isqrt(len(values)) + 2, 5), MAX_BIN_COUNT)
    bin_indices = np.minimum(fractions * bin_count, bin_count - 1).astype(np.intp)
    return ColumnProfile(np.bincount(bin_indices), summary)


@dataclass(frozen=True)
class NumberFormat:
    """One notation and number of decimals for a column, so that its decimal points align."""

    decimal_count: int
    is_exact: bool = False
    """Whether `decimal_count` is exact for the column's values. If so, other values get more."""
    percent_scale: int | None = None
    """The factor from a value to its percentage; None for plain numbers."""
    is_scientific: bool = False
    zero_threshold: float = 0
    """Smaller magnitudes are floating-point error, and are displayed as zero."""

    @classmethod
    def from_column(cls, column: Column) -> NumberFormat:
        scale = PERCENT_SCALES.get(column.convention)
        if scale is None:
            return cls.from_values(column.values)
        with np.errstate(over="ignore"):
            return replace(cls.from_values(column.values * scale), percent_scale=scale)

    @classmethod
    def from_values(cls, values: Floats) -> NumberFormat:
        """Create a format that displays every element of `values` in the same notation."""
        magnitudes = np.abs(values)
        is_nonzero = (magnitudes > 0) & (magnitudes < math.inf)
        magnitudes = magnitudes if is_nonzero.all() else magnitudes[is_nonzero]
        if not len(magnitudes):
            return cls(0, is_exact=True)
        if magnitudes.max() >= _MAX_FIXED_POINT_VALUE:
            return _SCIENTIFIC_FORMAT
        sample = _sample_values(magnitudes)
        for decimal_count in range(_MAX_DECIMAL_COUNT + 1):
            # Test all values only if the sample passes, and retain those that fail.
            if not len(_find_inexact_values(sample, decimal_count)):
                sample = _find_inexact_values(magnitudes, decimal_count)
                if not len(sample):
                    return cls(decimal_count, is_exact=True)
        median = float(np.median(_sample_values(magnitudes)))
        zero_threshold = median * _RELATIVE_ZERO_THRESHOLD
        smallest = float(magnitudes.min(where=magnitudes >= zero_threshold, initial=median))
        decimal_count = max(
            cls.from_magnitude(median, 5).decimal_count,
            cls.from_magnitude(smallest, 1).decimal_count,
        )
        if decimal_count > _MAX_ROUNDED_DECIMAL_COUNT:
            return _SCIENTIFIC_FORMAT
        return cls(decimal_count, zero_threshold=zero_threshold)

    @classmethod
    def from_spread(cls, values: Floats) -> NumberFormat:
        """Create a format for differences between `values`, from their standard deviation."""
        sample = _sample_values(values)
        number_format = cls.from_magnitude(float(sample.std()) if len(sample) else 0, 4)
        is_too_small = number_format.decimal_count > _MAX_ROUNDED_DECIMAL_COUNT
        return _SCIENTIFIC_FORMAT if is_too_small else number_format

    @classmethod
    def from_magnitude(cls, magnitude: float, digit_count: int) -> NumberFormat:
        return cls(max(digit_count - 1 - math.floor(math.log10(magnitude or 1)), 0))

    def format_value(self, value: float) -> str:
        if math.isnan(value):
            return ""
        value *= self.percent_scale or 1
        if abs(value) < self.zero_threshold:
            value = 0
        text = f"{value:z.{self.decimal_count}f}"
        if self.is_scientific or abs(value) >= _MAX_FIXED_POINT_VALUE:
            text = f"{value:z.4e}"
        elif not math.isclose(float(text), value, rel_tol=2 * _RELATIVE_TOLERANCE) and (
            self.is_exact or not float(text)
        ):
            text = f"{value:.{max(len(text), 7) if self.is_exact else 2}g}"
        return text.replace("-", "−") + ("" if self.percent_scale is None else "%")

    def format_rounded_values(self, values: Floats) -> list[str]:
        """Format computed `values` in one notation. Those below the last decimal become zero."""
        numbers = values.tolist()
        if self.is_scientific or any(_MAX_ROUNDED_VALUE <= abs(x) < math.inf for x in numbers):
            return list(map(_SCIENTIFIC_FORMAT.format_value, numbers))
        return [self.format_value(round(value, self.decimal_count)) for value in numbers]


_SCIENTIFIC_FORMAT = NumberFormat(4, is_scientific=True)


@memoize
def infer_number_format(column: Column) -> NumberFormat:
    return NumberFormat.from_column(column)


@memoize
def find_extreme_indices(column: Column) -> tuple[int, ...]:
    """Return the row indices of the minimum and the maximum, or () if all values are missing."""
    if column.missing_count == len(column.values):
        return ()
    return int(np.nanargmin(column.values)), int(np.nanargmax(column.values))


def precompute_display_properties(table: Table) -> None:
    """Cache what the first display of `table` needs, so that the GUI thread scans no column."""
    for index, column in enumerate(table.columns):
        _ = column.missing_count
        if index < _VISIBLE_COLUMN_COUNT and column.labels is None:
            find_extreme_indices(column)
            if column.kind == "number":
                infer_number_format(column)


def _find_inexact_values(magnitudes: Floats, decimal_count: int) -> Floats:
    """Return the `magnitudes` that rounding to `decimal_count` decimals changes significantly."""
    candidates = magnitudes[magnitudes.round(decimal_count) != magnitudes]
    errors = np.abs(candidates.round(decimal_count) - candidates)
    inexact: Floats = candidates[errors > _RELATIVE_TOLERANCE * candidates]
    return inexact


def _sample_values(values: Floats) -> Floats:
    sample = values[:: 1 + len(values) // _SAMPLE_SIZE]
    finite: Floats = sample[np.abs(sample) < _MAX_FIXED_POINT_VALUE]
    return finite
