"""Selection of the legend corner that overlaps the fewest points."""

from collections.abc import Iterable

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.spec import Axis, Corner

_CORNERS: tuple[Corner, ...] = ("upper right", "upper left", "lower right", "lower left")
_WIDTH_FRACTION = 0.4


def choose_legend_corner(
    x_axis: Axis, y_axis: Axis, points: Iterable[tuple[Floats, Floats]]
) -> Corner:
    overlap_counts = np.zeros(len(_CORNERS))
    for x, y in points:
        stride = 1 + len(x) // 500
        x, y = _normalize_values(x_axis, x[::stride]), _normalize_values(y_axis, y[::stride])
        x_masks, y_masks = (x > 1 - _WIDTH_FRACTION, x < _WIDTH_FRACTION), (y > 0.7, y < 0.3)
        overlap_counts += [
            np.count_nonzero(y_mask & x_mask) for y_mask in y_masks for x_mask in x_masks
        ]
    return _CORNERS[int(overlap_counts.argmin())]


def _normalize_values(axis: Axis, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        low, high = np.log(axis.limits) if axis.is_log else axis.limits
        fractions: Floats = ((np.log(values) if axis.is_log else values) - low) / (high - low)
    return fractions
