"""Logarithmic axes for data that may contain zeros and negative values."""

from dataclasses import replace

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.spec import Axis, Range, ZeroBreak

_ZERO_GAP_FRACTION = 0.2
"""The distance from 0 to the smallest positive value, relative to the positive values' extent."""


def build_log_axis(axis: Axis, *arrays: Floats, margin: float, allow_zero: bool = False) -> Axis:
    """Return `axis` on a log scale. If `allow_zero`, zeros in `arrays` get a `ZeroBreak`."""
    if not (allow_zero and any((values == 0).any() for values in arrays)):
        return replace(
            axis, limits=compute_limits(*arrays, margin=margin, is_log=True), is_log=True
        )
    low, high = compute_extent(*arrays, positive_only=True)
    gap_ratio = max(high**_ZERO_GAP_FRACTION / low**_ZERO_GAP_FRACTION, 1.1)
    zero_break = ZeroBreak(low / gap_ratio, low / gap_ratio**0.6)
    limits = compute_limits(zero_break.zero_position, high, margin=margin, is_log=True)
    return replace(axis, limits=limits, is_log=True, zero_break=zero_break)


def to_axis_positions(axis: Axis, values: Floats) -> Floats:
    """Return `values`, with each 0 at the zero position of `axis` if it has one."""
    if axis.zero_break is None:
        return values
    return np.where(values == 0, axis.zero_break.zero_position, values)


def to_data_values(axis: Axis, positions: Floats) -> Floats:
    """Invert `to_axis_positions`: all `positions` before the break represent 0."""
    if axis.zero_break is None:
        return positions
    return np.where(positions < axis.zero_break.position, 0.0, positions)


def clip_to_log_axis(axis: Axis, values: Floats) -> Floats:
    """Raise `values` to below the limits of a log `axis`, so that shapes reach its edge."""
    return np.maximum(values, axis.limits[0] / 2) if axis.is_log else values


def sample_axis(axis: Axis, value_range: Range, count: int) -> list[Floats]:
    """Return evenly spaced positions in `value_range`: one array for each side of a break."""
    low, high = value_range
    if not axis.is_log:
        return [np.linspace(low, high, count)]
    if (zero_break := axis.zero_break) is None:
        return [np.geomspace(low, high, count)]
    half_gap = (zero_break.position / zero_break.zero_position) ** 0.3
    pieces = []
    if low < zero_break.position:
        pieces.append(zero_break.zero_position * np.array([half_gap**-2, half_gap**2]))
    if high > (start := max(low, zero_break.position * half_gap)):
        pieces.append(np.geomspace(start, high, count))
    return pieces


def count_undrawable_points(x_axis: Axis, y_axis: Axis, x: Floats, y: Floats) -> int:
    """Return the number of positions (`x`, `y`) that are not positive on a log axis."""
    return int(np.count_nonzero((x_axis.is_log & (x <= 0)) | (y_axis.is_log & (y <= 0))))
