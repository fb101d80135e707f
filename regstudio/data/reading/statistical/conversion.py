"""Apply the missing values, date formats and value labels that a file declares."""

import re

import numpy as np
import polars as pl

from regstudio.arrays import Floats
from regstudio.data.reading.cell_syntax import format_list, normalize_text, quote_text
from regstudio.data.reading.limits import MAX_TIMESTAMP, MIN_TIMESTAMP
from regstudio.data.reading.statistical.child import StoredColumn
from regstudio.data.table import SECONDS_PER_DAY
from regstudio.i18n import gettext, ngettext

_SPSS_EPOCH, _STATA_EPOCH = -12_219_379_200, -315_619_200
"""The Unix timestamps of 1582-10-14 and 1960-01-01."""
_SPSS_DATE_FORMAT = re.compile(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*")
_TIME_FORMAT = re.compile(r"[DM]?TIME[\d.]*|%-?t[cC][Hh]{2}:MM(:SS[.s]*)?")
_STATA_DATE_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_MONTHS_PER_PERIOD = {"m": 1, "q": 3, "h": 6}


def convert_columns(columns: list[StoredColumn], notes: list[str]) -> list[pl.Series]:
    """Return each column's cells. Numeric codes are retained; see `get_numeric_labels`."""
    present_cells = [_mask_missing_values(column) for column in columns]
    counts = {
        cells.name: count
        for cells, column in zip(present_cells, columns, strict=True)
        if (count := cells.null_count() - column.cells.null_count())
    }
    if counts:
        notes.append(
            ngettext(
                "Read as missing, as the file declares: {count:,} cell in {names}.",
                "Read as missing, as the file declares: {count:,} cells in {names}.",
                sum(counts.values()),
                names=format_list([quote_text(name) for name in counts]),
            )
        )
    return [
        _convert_cells(cells, column, notes)
        for cells, column in zip(present_cells, columns, strict=True)
    ]


def get_numeric_labels(column: StoredColumn) -> dict[float, str]:
    """Return the non-empty labels of numeric codes."""
    return {
        float(code): normalize_text(label)
        for code, label in column.value_labels.items()
        if not isinstance(code, str) and normalize_text(label)
    }


def _mask_missing_values(column: StoredColumn) -> pl.Series:
    cells = column.cells
    for bounds in column.missing_ranges:
        is_missing = (cells >= bounds["lo"]) & (cells <= bounds["hi"])
        cells = cells.set(is_missing.fill_null(False), None)
    return cells


def _convert_cells(cells: pl.Series, column: StoredColumn, notes: list[str]) -> pl.Series:
    if cells.dtype == pl.String:
        labels = {code: label for code, label in column.value_labels.items() if label}
        cells = cells.replace({code: labels[code] for code in labels if isinstance(code, str)})
        return cells.set((cells == "").fill_null(False), None)
    display_format, values = column.display_format, cells.to_numpy()
    if _TIME_FORMAT.fullmatch(display_format):
        seconds = values / 1e3 if display_format.startswith("%") else values
        return _to_microseconds(cells.name, seconds).cast(pl.Duration("us"))
    if (timestamps := _compute_timestamps(values, display_format)) is not None:
        if not ((timestamps < MIN_TIMESTAMP) | (timestamps > MAX_TIMESTAMP)).any():
            return _to_microseconds(cells.name, timestamps).cast(pl.Datetime("us"))
        notes.append(
            gettext(
                "{name} has a date format, but values outside the years 1 to 9999, so it is read "
                "as numbers.",
                name=quote_text(cells.name),
            )
        )
    return cells.cast(pl.Float32) if column.is_single_precision else cells


def _to_microseconds(name: str, seconds: Floats) -> pl.Series:
    return (pl.Series(name, seconds) * 1e6).round().cast(pl.Int64, strict=False)


def _compute_timestamps(values: Floats, display_format: str) -> Floats | None:
    """Return the Unix time at which each date or period starts; None for any other format."""
    if _SPSS_DATE_FORMAT.fullmatch(display_format):
        return values + _SPSS_EPOCH
    if (match := _STATA_DATE_FORMAT.match(display_format)) is None:
        return None
    unit = match[1] or "d"
    if unit in "cC":
        return values / 1e3 + _STATA_EPOCH
    # The clipped values are still out of range, and cannot overflow.
    periods = np.floor(np.clip(values, -1e7, 1e7))
    if unit == "d":
        return np.asarray(periods * SECONDS_PER_DAY + _STATA_EPOCH)
    # Stata's year has 52 weeks, the first of which starts on 1 January.
    months = periods // 52 * 12 if unit == "w" else periods * _MONTHS_PER_PERIOD[unit]
    days = periods % 52 * 7 if unit == "w" else 0 * periods
    starts = np.datetime64("1960-01") + np.nan_to_num(months).astype("timedelta64[M]")
    return np.asarray(starts.astype("datetime64[s]").astype(float) + days * SECONDS_PER_DAY)
