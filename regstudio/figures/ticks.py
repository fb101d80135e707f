"""Tick positions and labels, shared by the window and by exported figures.

Library locators are not used, for these reasons (Matplotlib 3.11, pyqtgraph 0.14):

- Importing `matplotlib.ticker` and `matplotlib.dates` takes 0.16 s of CPU time. That adds 17% to
  the 0.93 s of the window's imports, which otherwise exclude Matplotlib (medians of 7 runs).
- pyqtgraph's `AxisItem` labels every tick in [1.7e9, 1.7e9 + 100] as "1.7e+09", and returns no
  ticks for the log range [11, 13]. Matplotlib's `LogLocator` has none inside that range either.
- With `AxisItem` in the window and Matplotlib in exports, the two would have different ticks.
"""

import math
from dataclasses import replace

import numpy as np

from regstudio.figures.spec import Axis
from regstudio.formatting import format_number

Ticks = list[tuple[float, str]]
_DATE_UNITS = (
    # (datetime64 unit, seconds per unit, tick interval multiples, label resolution)
    ("s", 1, (1, 5, 15, 30), "s"),
    ("m", 60, (1, 5, 15, 30), "m"),
    ("h", 3_600, (1, 3, 6, 12), "m"),
    ("D", 86_400, (1, 2, 7, 14), "D"),
    ("M", 2_629_746, (1, 3, 6), "M"),
    ("Y", 31_556_952, (1, 2, 5, 10, 20, 50, 100, 500, 2_000), "Y"),
)


def compute_ticks(axis: Axis, max_count: int) -> Ticks:
    """Return approximately `max_count` ticks or fewer within `axis.limits`.

    `max_count` is increased if it yields fewer than the two ticks that define a scale.
    """
    max_count = max(max_count, 2)
    for count_limit in range(max_count, max_count + 8):
        if len(ticks := _compute_ticks(axis, count_limit)) >= 2:
            break
    return ticks


def compute_minor_ticks(axis: Axis) -> list[float]:
    """Return 1 to 9 times each power of 10 on a log axis that spans at most 8 of them."""
    low, high = axis.limits
    if axis.zero_break is not None:
        low = max(low, axis.zero_break.position**1.3 / axis.zero_break.zero_position**0.3)
    if not axis.is_log or axis.is_integer or axis.ticks is not None or not 8 < high / low <= 1e8:
        return []
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    values = (mantissa * 10.0**power for power in powers for mantissa in range(1, 10))
    return [value for value in values if low <= value <= high]


def shorten_label(value: float, label: str, min_magnitude: float = 1e7) -> str:
    """Return `label`, or `value` as in "2.5e9" if it reaches `min_magnitude` and is shorter."""
    if abs(value) < min_magnitude:
        return label
    text = np.format_float_scientific(value, 14, trim="-", exp_digits=1)
    return min(label, text.replace("+", "").replace("-", "−"), key=len)


def _compute_ticks(axis: Axis, max_count: int) -> Ticks:
    low, high = axis.limits
    if axis.ticks is not None:
        ticks = list(axis.ticks)
    elif (zero_break := axis.zero_break) is not None:
        start = max(low, zero_break.position**1.4 / zero_break.zero_position**0.4)
        ticks = [(zero_break.zero_position, "0")]
        if start < high:
            ticks += _compute_ticks(replace(axis, limits=(start, high), zero_break=None), max_count)
    elif axis.is_log and high > 8 * low:
        ticks = _compute_log_ticks(low, high, max_count, axis.is_integer)
    elif axis.is_date and high - low > 2 and max(-low, high) < 2e11:
        ticks = _compute_date_ticks(low, high, max_count)
    else:
        ticks = _compute_linear_ticks(low, high, max_count, axis.is_integer)
    return [(value, label) for value, label in ticks if low <= value <= high]


def _compute_linear_ticks(low: float, high: float, max_count: int, is_integer: bool) -> Ticks:
    min_step = max((high - low) / max_count, 1 if is_integer else 1e-300)
    unit = 10.0 ** math.floor(math.log10(min_step))
    step = next(unit * mantissa for mantissa in (1, 2, 5, 10) if unit * mantissa >= min_step)
    # Use enough significant digits to distinguish adjacent ticks at any offset from 0.
    digits = math.ceil(math.log10(max(-low, high, step) / step)) + 2
    values = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(value, format_number(value, min(max(digits, 5), 16))) for value in values]


def _compute_log_ticks(low: float, high: float, max_count: int, is_integer: bool) -> Ticks:
    decades = math.log10(high) - math.log10(low)
    mantissas = (
        (1, 2, 5) if 3 * decades <= max_count else (1, 3) if 2 * decades <= max_count else (1,)
    )
    stride = math.ceil(decades / max_count)
    powers = range(math.floor(math.log10(low)), min(math.ceil(math.log10(high)), 307) + 1)
    values = [
        mantissa * 10.0**power for power in powers if power % stride == 0 for mantissa in mantissas
    ]
    return [(value, format_number(value, 5)) for value in values if value >= 1 or not is_integer]


def _compute_date_ticks(low: float, high: float, max_count: int) -> Ticks:
    intervals = [
        (seconds * multiple, unit, multiple, label_unit)
        for unit, seconds, multiples, label_unit in _DATE_UNITS
        for multiple in multiples
    ]
    max_interval_count = max(max_count * 0.7, 2)
    _, unit, multiple, label_unit = next(
        (interval for interval in intervals if (high - low) / interval[0] <= max_interval_count),
        intervals[-1],
    )
    dtype = f"datetime64[{unit}]"
    first, last = np.array([low, high]).astype("datetime64[s]").astype(dtype).astype(np.int64)
    epoch_offset = 1970 if unit == "Y" else 0
    unit_counts = np.arange(first - (first + epoch_offset) % multiple, last + 1, multiple)
    timestamps = unit_counts.astype(dtype).astype("datetime64[s]")
    iso_dates = timestamps.astype(f"datetime64[{label_unit}]").astype(str).tolist()
    labels = [date[5:].replace("T", " ") if "T" in date else date for date in iso_dates]
    return list(zip(timestamps.astype(np.int64).astype(float).tolist(), labels, strict=True))
