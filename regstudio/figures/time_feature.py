"""Detection of a feature that measures time, and of seasonal features beside it."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.figures.row_points import get_feature_values
from regstudio.memo import memoize

_MIN_ROW_COUNT = 12
_MAX_INSPECTED_ROWS = 20_000
_MAX_INSPECTED_FEATURES = 30
_MIN_SEASON_COUNT, _MAX_SEASON_COUNT = 4, 60
_MIN_REGULAR_FRACTION = 0.8
_MAX_CHANGE_RATIO = 0.85
_INTERVAL_TOLERANCE = 0.15
"""The relative deviation from the median interval that is still regular, as for months."""


@dataclass(frozen=True)
class TimeFeature:
    index: int
    """The index in `Design.variables`."""
    is_seasonal: bool
    """Whether the rows are one regular series, in which another feature cycles or persists."""


@memoize
def find_time_feature(design: Design) -> TimeFeature | None:
    """Return the date, or the number that grows by even steps down the table, among several."""
    if not 1 < len(design.variables) <= _MAX_INSPECTED_FEATURES or len(design.y) < _MIN_ROW_COUNT:
        return None
    row_indices = np.flatnonzero(design.row_indices < _MAX_INSPECTED_ROWS)
    X = design.X[row_indices[np.argsort(design.row_indices[row_indices])]]
    if len(X) < _MIN_ROW_COUNT:
        return None
    columns = [get_feature_values(design, index, X) for index in range(len(design.variables))]
    kinds = [variable.kind for variable in design.variables]
    if "date" in kinds:
        index = kinds.index("date")
        order = np.argsort(columns[index], kind="stable")
        is_regular = _is_regular(columns[index][order])
        has_season = any(
            _is_periodic(values[order]) or (kind == "category" and _is_persistent(values[order]))
            for kind, values in zip(kinds, columns, strict=True)
        )
        return TimeFeature(index, is_regular and has_season)
    for index, kind in enumerate(kinds):
        if kind == "number" and _is_regular(columns[index]):
            return TimeFeature(index, any(map(_is_periodic, columns)))
    return None


def _is_regular(times: Floats) -> bool:
    """Return whether `times` strictly increase, mostly by the same interval."""
    intervals = np.diff(times)
    median = np.median(intervals)
    is_typical = np.abs(intervals - median) <= _INTERVAL_TOLERANCE * median
    return bool(intervals.min() > 0 and is_typical.mean() >= _MIN_REGULAR_FRACTION)


def _is_periodic(values: Floats) -> bool:
    """Return whether `values`, in time order, cycle through seasons or follow a sinusoid."""
    return _is_cyclic(values) or _is_sinusoidal(values)


def _is_persistent(codes: Floats) -> bool:
    """Return whether the level changes between rows less often than it would by chance."""
    shares = np.bincount(codes.astype(np.intp)) / len(codes)
    return bool((np.diff(codes) != 0).mean() < _MAX_CHANGE_RATIO * (1 - shares @ shares))


def _is_cyclic(values: Floats) -> bool:
    """Return whether each distinct value, such as a month, has a fixed successor and recurs."""
    seasons, codes = np.unique(values, return_inverse=True)
    codes = codes[np.append(True, np.diff(codes) != 0)]
    if not _MIN_SEASON_COUNT <= len(seasons) <= min(_MAX_SEASON_COUNT, len(codes) / 1.5):
        return False
    transition_counts = np.zeros((len(seasons), len(seasons)))
    np.add.at(transition_counts, (codes[:-1], codes[1:]), 1)
    return bool(transition_counts.max(axis=1).sum() >= _MIN_REGULAR_FRACTION * (len(codes) - 1))


def _is_sinusoidal(values: Floats) -> bool:
    """Test the recurrence v[i − 1] + v[i + 1] = 2 cos(ω) v[i], for 0 < ω < π."""
    with np.errstate(all="ignore"):
        values = (values - values.mean()) / values.std()
        sums, centers = values[:-2] + values[2:], values[1:-1]
        slope = sums @ centers / (centers @ centers)
        error = np.median(np.abs(sums - slope * centers))
    crossing_count = np.count_nonzero(np.diff(values > 0))
    return bool(crossing_count >= 3 and slope > -1.9 and error < 0.05 and np.ptp(values) < 4)
