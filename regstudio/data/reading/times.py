"""Parsing of times of day and durations, which become numbers rather than dates."""

import re
from dataclasses import dataclass

import polars as pl

from regstudio.data.reading.cell_syntax import (
    MERIDIEM,
    PADDING,
    POST_MERIDIEM,
    classify_cell,
    quote_text,
)
from regstudio.data.reading.numbers import get_first_cells, sample_cells
from regstudio.data.table import DURATION, TIME_OF_DAY, TWO_PART_TIME
from regstudio.i18n import gettext

# A workbook stores them as timestamps in the first days of its epoch.
_TIME = (
    r"(?i)^(?:(?:1899-12-3[01]|1900-01-(?P<days>\d\d)) )?"
    rf"(?:(?P<meridiem_prefix>{MERIDIEM}) ?)?"
    r"(?P<minus>-)?(?P<first>\d{1,7}):(?P<middle>[0-5]\d)"
    rf"(?::(?P<last>[0-5]\d))?(?P<fraction>[.,]\d+)?(?:\s?(?P<meridiem>{MERIDIEM}))?$"
)
_match_time = re.compile(_TIME).match


@dataclass(frozen=True)
class ParsedTimes:
    cells: pl.Series
    """The cells, with each time written as a number."""
    convention: str
    note: str


def read_times(cells: pl.Series, known_convention: str = "") -> ParsedTimes | None:
    """Convert the times in `cells` to numbers, or return None if under 80% are times.

    `known_convention` is the convention of the column that `cells` extend.
    """
    if not any(_match_time(cell.strip(PADDING)) for cell in get_first_cells(cells)):
        return None
    sample = [
        cell.strip(PADDING) for cell in sample_cells(cells) if classify_cell(cell) != "missing"
    ]
    if sum(map(bool, map(_match_time, sample))) < 0.8 * len(sample):
        return None
    groups = cells.str.strip_chars(PADDING).str.extract_groups(_TIME).struct.unnest()
    groups = groups.with_columns(
        meridiem=pl.coalesce("meridiem", "meridiem_prefix").str.to_lowercase()
    )
    first, middle, last = (pl.col(name).cast(pl.Float64) for name in ("first", "middle", "last"))
    fraction = pl.col("fraction").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    is_pm = pl.col("meridiem").str.contains(POST_MERIDIEM)
    hours = (first % 12 + 12 * is_pm.cast(pl.Float64)).fill_null(first)
    two_field_value = 60 * (hours + 24 * pl.col("days").cast(pl.Float64).fill_null(0)) + middle

    convention = _detect_convention(groups, known_convention)
    short_example = None
    if convention == TWO_PART_TIME:
        number = two_field_value
    else:
        has_hours = pl.col("meridiem").is_not_null() | (convention == TIME_OF_DAY)
        short_seconds = pl.when(has_hours).then(60 * two_field_value).otherwise(two_field_value)
        number = (60 * two_field_value + last).fill_null(short_seconds)
        is_short = (
            groups["first"].is_not_null() & groups["last"].is_null() & groups["meridiem"].is_null()
        )
        if is_short.any():
            short_example = cells.filter(is_short)[0]
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    numbers = groups.select((sign * (number + fraction)).cast(pl.String)).to_series()
    note = _describe_time_unit(cells.name, convention, short_example)
    return ParsedTimes(numbers.fill_null(cells).alias(cells.name), convention, note)


def _describe_time_unit(name: str, convention: str, short_example: str | None) -> str:
    """Return the note on the unit of column `name`, citing its two-field time `short_example`."""
    if convention == TWO_PART_TIME:
        return gettext(
            "The times in {name} are read as minutes (or, if they are minutes and seconds, as "
            "seconds).",
            name=quote_text(name),
        )
    if short_example is None:
        return gettext("The times in {name} are read as seconds.", name=quote_text(name))
    fields = {"name": quote_text(name), "example": quote_text(short_example)}
    if convention == TIME_OF_DAY:
        return gettext(
            "The times in {name} are read as seconds, with {example} as hours and minutes.",
            **fields,
        )
    return gettext(
        "The times in {name} are read as seconds, with {example} as minutes and seconds.", **fields
    )


def _detect_convention(groups: pl.DataFrame, known_convention: str) -> str:
    """Return the convention of `groups`: 10:05 is h:mm with 09:02:30, but m:ss with 1:02:30."""
    has_seconds = groups["last"].is_not_null()
    if not has_seconds.any() and known_convention not in (TIME_OF_DAY, DURATION):
        return TWO_PART_TIME
    is_duration = (
        (groups["first"].cast(pl.Int64) >= 24).any()
        or groups["minus"].count() > 0
        or groups["fraction"].filter(~has_seconds).count() > 0
    )
    if is_duration or known_convention == DURATION:
        return DURATION
    has_clock_hours = groups["first"].filter(has_seconds).str.contains("^(?:0[1-9]|[12].)$").any()
    is_time_of_day = (
        known_convention == TIME_OF_DAY or has_clock_hours or groups["meridiem"].count() > 0
    )
    return TIME_OF_DAY if is_time_of_day else DURATION
