"""The calendar fields of dates, which are seconds since 1970. NaN gives NaN."""

from typing import Any

import numpy as np

_SECONDS_PER_DAY, _SECONDS_PER_HOUR = 86_400, 3_600


def compute_year(seconds: Any) -> Any:
    return _count_months(seconds) // 12 + 1970


def compute_month(seconds: Any) -> Any:
    return _count_months(seconds) % 12 + 1


def compute_day(seconds: Any) -> Any:
    days = _convert_to_days(seconds)
    return (days - days.astype("datetime64[M]")) / np.timedelta64(1, "D") + 1


def compute_weekday(seconds: Any) -> Any:
    """Return 1 for Monday to 7 for Sunday. 1970-01-01 was a Thursday."""
    return (seconds // _SECONDS_PER_DAY + 3) % 7 + 1


def compute_hour(seconds: Any) -> Any:
    return seconds // _SECONDS_PER_HOUR % 24


def _convert_to_days(seconds: Any) -> Any:
    return np.asarray(seconds // _SECONDS_PER_DAY).astype("datetime64[D]")


def _count_months(seconds: Any) -> Any:
    months = _convert_to_days(seconds).astype("datetime64[M]")
    return (months - np.datetime64("1970-01")) / np.timedelta64(1, "M")
