"""Fitting of `compute_ticks` results to an axis length, with superscript exponents."""

import math
import re
from collections.abc import Callable
from itertools import pairwise

from regstudio.figures.spec import Axis
from regstudio.figures.ticks import Ticks, compute_ticks

_SUPERSCRIPTS = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_TICK_COUNT = 10


def choose_ticks(
    axis: Axis, length: float, measure_label: Callable[[str], float], min_spacing: float
) -> Ticks:
    """Return ticks for an axis of `length` points, with labels that do not overlap.

    The initial count is `length` / `min_spacing`, clipped to [5, `_MAX_TICK_COUNT`].
    `measure_label` returns the extent of a label along the axis.
    """
    if axis.ticks is not None:
        return compute_ticks(axis, _MAX_TICK_COUNT)
    transform = math.log10 if axis.is_log else float
    scale = length / (transform(axis.limits[1]) - transform(axis.limits[0]))
    initial_count = min(max(int(length / min_spacing), 5), _MAX_TICK_COUNT)
    sparsest_ticks: Ticks = []
    for max_count in range(initial_count, 1, -1):
        ticks = [
            (value, _format_exponent(label, axis.is_log))
            for value, label in compute_ticks(axis, max_count)
        ]
        if len(ticks) < 2 and sparsest_ticks:
            break
        sparsest_ticks = ticks
        if all(
            (transform(next_value) - transform(value)) * scale
            >= (measure_label(label) + measure_label(next_label)) / 2
            for (value, label), (next_value, next_label) in pairwise(ticks)
        ):
            return ticks
    return sparsest_ticks[:: max(len(sparsest_ticks) - 1, 1)]


def _format_exponent(text: str, is_log: bool) -> str:
    if not (match := re.fullmatch(r"(−?[\d.]+)e(−?\d+)", text)):
        return text
    mantissa, exponent = match.groups()
    prefix = "" if is_log and mantissa == "1" else f"{mantissa}×"
    return f"{prefix}10{exponent.translate(_SUPERSCRIPTS)}"
