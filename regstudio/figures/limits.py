"""Axis limits that contain the data and are stable under small changes in it."""

import math

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.spec import Range

_MAX_MAGNITUDE = 1e300


def compute_extent(*arrays: Floats | float, positive_only: bool = False) -> Range:
    """Return the minimum and maximum finite value in `arrays`, or (1, 1) if there is none."""
    lower_bound = 0 if positive_only else -_MAX_MAGNITUDE
    low, high = math.inf, -math.inf
    for array in map(np.asarray, arrays):
        if not array.size:
            continue
        minimum, maximum = float(array.min()), float(array.max())
        if not (minimum > lower_bound and maximum < _MAX_MAGNITUDE):
            array = array.astype(float)
            array = array[(array > lower_bound) & (array < _MAX_MAGNITUDE)]
            minimum, maximum = array.min(initial=math.inf), array.max(initial=-math.inf)
        low, high = min(low, float(minimum)), max(high, float(maximum))
    return (low, high) if low <= high else (1.0, 1.0)


def compute_limits(*arrays: Floats | float, margin: float = 0.05, is_log: bool = False) -> Range:
    """Return the extent of `arrays` plus a relative `margin`, rounded outward for stability."""
    low, high = compute_extent(*arrays, positive_only=is_log)
    if is_log:
        low, high = math.log10(low), math.log10(high)
    span = high - low
    if span <= 1e-12 * max(abs(low), abs(high)):
        span = 10.0 if is_log else 10 * abs(high) or 10.0
    resolution = 2.0 ** math.floor(math.log2(span / 24))
    low = math.floor((low - margin * span) / resolution) * resolution
    high = math.ceil((high + margin * span) / resolution) * resolution
    return (10 ** max(low, -307), 10 ** min(high, 307)) if is_log else (low, high)


def round_up_count(count: int) -> int:
    """Round `count` up to the next of 10, 15, 20, 30, 50, 70, 100 and so on."""
    unit: int = 10 ** max(len(str(count)) - 2, 0)
    return next(
        multiple * unit for multiple in (10, 15, 20, 30, 50, 70, 100) if multiple * unit >= count
    )
