"""Date parsing, with one pattern and one date order per column."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from regstudio.arrays import Floats
from regstudio.data.reading.cell_syntax import (
    COMPACT_DATE,
    DATE_PATTERNS,
    MONTH_NUMBERS,
    PADDING,
    POST_MERIDIEM,
    TIME_ZONE_OFFSETS,
    classify_cell,
)
from regstudio.data.reading.limits import MAX_TIMESTAMP, MIN_TIMESTAMP
from regstudio.data.reading.numbers import get_first_cells, sample_cells
from regstudio.data.table import SECONDS_PER_DAY

type YearExpander = Callable[[Floats], Floats]
"""Maps a column's two-digit years to four-digit years."""

_EPOCH_SERIAL_DAY = 25_569
_TIMESTAMP_SPLIT_THRESHOLD = 5_000
COMPACT_MONTH_RANGE = (180_000, 210_100)
_DOTTED_MONTH = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")
_NUMBERED_PERIOD = re.compile(r"(\d{4})[-/]([1-4])")
_MONTH_SUFFIXES = {"年": "月", "년": "월"}
_ISO_FORMATS = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M", 19: "%Y-%m-%d{}%H:%M:%S"}


@dataclass(frozen=True)
class ParsedDates:
    seconds_by_order: dict[str, Floats]
    """Epoch seconds for each best-fitting date order; the key is "" if order is irrelevant."""
    has_time_zone: bool = False
    has_short_years: bool = False


def detect_date_pattern(cells: pl.Series) -> str | None:
    """Return the most frequent of `DATE_PATTERNS` in a sample of `cells`, or None."""
    sample = [
        cell.strip(PADDING).lower()
        for cell in sample_cells(cells)
        if classify_cell(cell) == "value"
    ]
    match_counts = {
        name: sum(map(bool, map(re.compile(pattern).fullmatch, sample)))
        for name, pattern in DATE_PATTERNS.items()
    }
    best_name = max(match_counts, key=match_counts.__getitem__)
    if best_name == "name and short year":
        # Jan-24 is a month if Feb-24 follows, but not if Jan-25.
        first_cells = cells.drop_nulls().unique(maintain_order=True).head(2)
        match_counts[best_name] *= first_cells.str.head(3).n_unique() - 1
    return DATE_PATTERNS[best_name] if match_counts[best_name] else None


def are_dotted_months(cells: pl.Series) -> bool:
    """Return whether `cells` are months such as 01.2024, whose leading zero rules out numbers."""
    if not any(map(_DOTTED_MONTH.fullmatch, get_first_cells(cells))):
        return False
    sample = [cell for cell in sample_cells(cells) if classify_cell(cell) == "value"]
    return all(map(_DOTTED_MONTH.fullmatch, sample)) and any(cell[0] == "0" for cell in sample)


def are_numbered_periods(cells: pl.Series) -> bool:
    """Return whether `cells` number quarters or terms, as when 2023-1 follows 2022-4."""
    if not any(map(_NUMBERED_PERIOD.fullmatch, get_first_cells(cells))):
        return False
    values = (cell for cell in cells.drop_nulls().unique() if classify_cell(cell) == "value")
    matches = list(map(_NUMBERED_PERIOD.fullmatch, values))
    periods = [match.groups() for match in matches if match]
    return all(matches) and all(len(set(component)) > 1 for component in zip(*periods, strict=True))


def read_dates(
    cells: pl.Series, pattern: str, order: str | None, expand_years: YearExpander
) -> ParsedDates:
    if (iso_seconds := _parse_iso_dates(cells)) is not None:
        return ParsedDates({"": iso_seconds})
    if len(cells) > _TIMESTAMP_SPLIT_THRESHOLD:
        parsed = _parse_split_timestamps(cells, pattern, order, expand_years)
        if parsed is not None:
            return parsed
    distinct_cells = cells.drop_nulls().unique()
    texts = distinct_cells.str.strip_chars(PADDING).str.to_lowercase().str.replace_all(r"\s+", " ")
    groups = texts.str.extract_groups(f"^{pattern}$").struct.unnest()
    has_short_years = bool((groups["year"].str.len_bytes() == 2).any())
    if "zone" in groups.columns:
        named_offset = pl.col("zone").replace_strict(
            TIME_ZONE_OFFSETS, default=None, return_dtype=pl.String
        )
        groups = groups.with_columns(zone_hours=pl.coalesce("zone_hours", named_offset))
    has_time_zone = "zone_hours" in groups.columns and groups["zone_hours"].count() > 0

    if "first" not in groups.columns:
        seconds_by_order = {"": _compute_seconds(groups, expand_years)}
    else:
        fields_by_order = {
            "day": {"first": "day", "middle": "month"},
            "month": {"first": "month", "middle": "day"},
            "year": {"first": "year", "middle": "month", "year": "day"},
        }
        orders = (
            [order] if order else list(fields_by_order) if has_short_years else ["day", "month"]
        )
        seconds_by_order = {
            name: _compute_seconds(groups.rename(fields_by_order[name]), expand_years)
            for name in orders
        }
        seconds_by_order = _select_best_orders(
            seconds_by_order, is_dotted=bool((groups["separator"] == ".").any())
        )
    # A spreadsheet that parsed some of the cells as dates has rewritten those in ISO format.
    if pattern != DATE_PATTERNS["year first"] and groups["year"].has_nulls():
        iso_groups = texts.str.extract_groups(f"^{DATE_PATTERNS['year first']}$").struct.unnest()
        seconds_by_order = {
            name: seconds.fill_null(_compute_seconds(iso_groups))
            for name, seconds in seconds_by_order.items()
        }
    row_seconds = {
        name: cells.replace_strict(distinct_cells, seconds, default=None, return_dtype=pl.Float64)
        for name, seconds in seconds_by_order.items()
    }
    return ParsedDates(
        {name: seconds.to_numpy() for name, seconds in row_seconds.items()},
        has_time_zone,
        has_short_years,
    )


def _parse_split_timestamps(
    cells: pl.Series, pattern: str, order: str | None, expand_years: YearExpander
) -> ParsedDates | None:
    """Parse dates and times of day separately, since each repeats while timestamps do not."""
    first_cell = next(iter(cells.head(1000).drop_nulls()), "")
    date_text, _, time_text = first_cell.lower().partition(" ")
    if (
        date_text.startswith("1970-01-01")
        or not re.fullmatch(pattern, date_text)
        or ":" not in time_text
    ):
        return None
    date_cells, time_cells = cells.str.splitn(" ", 2).struct.unnest()
    dates = read_dates(date_cells, pattern, order, expand_years)
    times = read_dates("1970-01-01 " + time_cells, DATE_PATTERNS["year first"], None, expand_years)
    seconds_by_order = {
        name: seconds + times.seconds_by_order[""]
        for name, seconds in dates.seconds_by_order.items()
    }
    if any(np.isnan(seconds).sum() > cells.null_count() for seconds in seconds_by_order.values()):
        return None
    return ParsedDates(
        {name: _mask_out_of_range(seconds) for name, seconds in seconds_by_order.items()},
        times.has_time_zone,
        dates.has_short_years,
    )


def _select_best_orders(
    seconds_by_order: dict[str, pl.Series], is_dotted: bool
) -> dict[str, pl.Series]:
    """Return the entries of `seconds_by_order` that parse the most cells."""
    max_count = max(seconds.count() for seconds in seconds_by_order.values())
    best_orders = {
        name: seconds for name, seconds in seconds_by_order.items() if seconds.count() == max_count
    }
    if len(best_orders) > 1 and "year" in best_orders:
        # Nearly every 31/01/24 is also valid as a day in 2031, so year-first is kept only if it
        # gives the shortest date range.
        spans = {
            name: np.ptp(seconds.drop_nulls().to_numpy())
            for name, seconds in best_orders.items()
            if max_count
        }
        if not spans or spans["year"] >= min(spans[name] for name in spans if name != "year"):
            del best_orders["year"]
    first_order = next(iter(best_orders))
    are_equal = all(seconds.equals(best_orders[first_order]) for seconds in best_orders.values())
    if are_equal or (is_dotted and "year" not in best_orders):
        return {first_order: best_orders[first_order]}
    return best_orders


def _parse_iso_dates(cells: pl.Series) -> Floats | None:
    """Parse uniform ISO 8601 `cells`, several times as fast as `DATE_PATTERNS`, or return None."""
    first_cell = next(iter(cells.head(1000).drop_nulls()), "")
    if len(first_cell) not in _ISO_FORMATS or not re.fullmatch(
        r"\d{4}-\d\d-\d\d([T ][\d:]+)?", first_cell
    ):
        return None
    timestamps = cells.str.to_datetime(
        _ISO_FORMATS[len(first_cell)].format(first_cell[10:11]), time_unit="us", strict=False
    )
    is_uniform = (cells.str.len_bytes() == len(first_cell)).all()
    return (
        to_epoch_seconds(timestamps) if is_uniform and timestamps.count() == cells.count() else None
    )


def _compute_seconds(groups: pl.DataFrame, expand_years: YearExpander | None = None) -> pl.Series:
    """Return epoch seconds from the capture `groups` of a date pattern; null if invalid."""

    def parse_group(name: str, default: float = np.nan) -> Floats:
        if name not in groups.columns:
            return np.full(groups.height, default)
        text = groups[name].str.replace(",", ".", literal=True)
        numbers = text.cast(pl.Float64, strict=False)
        if name == "month" and numbers.count() < text.count():
            month_numbers = text.replace_strict(
                MONTH_NUMBERS, default=None, return_dtype=pl.Float64
            )
            numbers = numbers.fill_null(month_numbers)
        return numbers.fill_null(default).to_numpy()

    def match_group(name: str, pattern: str) -> np.ndarray:
        if name not in groups.columns:
            return np.zeros(groups.height, bool)
        return groups[name].str.contains(pattern).fill_null(False).to_numpy()

    year = parse_group("year")
    if "week" in groups.columns:
        return _compute_week_starts(year, parse_group("week"))
    is_short_year = (groups["year"].str.len_bytes() <= 2).fill_null(False).to_numpy()
    if expand_years is not None and is_short_year.any():
        year = np.where(is_short_year, expand_years(np.where(is_short_year, year, np.nan)), year)
    month = parse_group("quarter") * 3 - 2 if "quarter" in groups.columns else parse_group("month")
    day = parse_group("day", 1)
    hour, minute, second = (parse_group(name, 0) for name in ("hour", "minute", "second"))
    has_meridiem = match_group("meridiem", ".") | match_group("meridiem_prefix", ".")
    is_pm = match_group("meridiem", POST_MERIDIEM) | match_group("meridiem_prefix", POST_MERIDIEM)
    is_valid = (
        (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (minute < 60) & (second < 61)
    )
    is_valid &= (hour <= np.where(has_meridiem, 12, 23)) | ((hour == 24) & (minute + second == 0))
    if "year_separator" in groups.columns:
        # With different separators, as in 2022.1/2, the last two numbers are not month and day.
        is_uniform = groups["year_separator"].replace(_MONTH_SUFFIXES) == groups["month_separator"]
        is_valid &= is_uniform.fill_null(False).to_numpy()
    months = np.where(is_valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    start, end = (
        (months + step).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for step in (0, 1)
    )
    hour = np.where(has_meridiem, hour % 12 + 12 * is_pm, hour)
    offset = abs(parse_group("zone_hours", 0)) * 3600 + parse_group("zone_minutes", 0) * 60
    seconds = (start + day - 1) * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second
    seconds -= np.where(match_group("zone_hours", "^-"), -offset, offset)
    seconds = np.where(is_valid & (day <= end - start), seconds, np.nan)
    return pl.Series(_mask_out_of_range(seconds)).fill_nan(None)


def _compute_week_starts(year: Floats, week: Floats) -> pl.Series:
    """Return the epoch seconds of each week's Monday. ISO 8601's week 1 contains 4 January."""
    is_valid = (year >= 1) & (week >= 1) & (week <= 53)
    years = np.where(is_valid, year - 1970, 0).astype(np.int64).astype("datetime64[Y]")
    january_4 = years.astype("datetime64[D]").astype(np.int64) + 3
    days = january_4 - (january_4 + 3) % 7 + 7 * (week - 1)
    seconds = np.where(is_valid, days * SECONDS_PER_DAY, np.nan)
    return pl.Series(_mask_out_of_range(seconds)).fill_nan(None)


def _mask_out_of_range(seconds: Floats) -> Floats:
    return np.where((seconds >= MIN_TIMESTAMP) & (seconds <= MAX_TIMESTAMP), seconds, np.nan)


def to_epoch_seconds(timestamps: pl.Series) -> Floats:
    """Convert a polars date or datetime series to seconds since 1970."""
    return _mask_out_of_range((timestamps.dt.epoch("us").cast(pl.Float64).to_numpy()) / 1e6)


def convert_numbers_to_dates(numbers: Floats) -> Floats:
    """Convert `numbers` to epoch seconds, inferring their format from the median.

    The formats are years, 202401, 20240131, spreadsheet serial days, and Unix seconds or
    milliseconds.
    """
    present_numbers = numbers[~np.isnan(numbers)]
    median = float(np.median(abs(present_numbers))) if len(present_numbers) else 0.0
    integer_texts = pl.Series(numbers).cast(pl.Int64, strict=False).cast(pl.String)
    if 1000 <= median < 2500 and not (present_numbers % 1).any():
        return _compute_seconds(
            integer_texts.to_frame("year").with_columns(month=pl.lit("1"))
        ).to_numpy()
    if 1.6e7 <= median < 2.2e7:
        groups = integer_texts.str.extract_groups(f"^{COMPACT_DATE}$").struct.unnest()
        return _compute_seconds(groups).to_numpy()
    if COMPACT_MONTH_RANGE[0] < median < COMPACT_MONTH_RANGE[1] and not (present_numbers % 1).any():
        groups = (integer_texts + "01").str.extract_groups(f"^{COMPACT_DATE}$").struct.unnest()
        return _compute_seconds(groups).to_numpy()
    if median < 1e6:
        days = np.clip(numbers, -1e7, 1e7) - _EPOCH_SERIAL_DAY
        return _mask_out_of_range(np.round(days * SECONDS_PER_DAY, 3))
    return _mask_out_of_range(numbers / 1000 if median > 1e11 else numbers)
