"""The number of significant digits that a displayed equation needs to reproduce the fit."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.memo import memoize

MAX_DIGITS = 17
_PROBE_ROW_COUNT = 32


@dataclass(frozen=True, eq=False)
class Extent:
    """The range of a design's training rows."""

    minimum: Floats
    maximum: Floats
    target_range: float
    probe_rows: Floats
    """A few rows of `X`, evenly spaced."""


@memoize
def compute_extent(design: Design) -> Extent:
    rows = design.get_slice(Partition.TRAIN)
    X, y = design.X[rows], design.y[rows]
    indices = np.linspace(0, len(y) - 1, min(len(y), _PROBE_ROW_COUNT)).astype(np.intp)
    return Extent(X.min(axis=0), X.max(axis=0), float(np.ptp(y) or abs(y[0])), X[indices])


def count_digits(
    design: Design, values: Floats, sensitivities: Floats, predictions: Floats, digits: int
) -> Ints:
    """Return the significant digits for each of `values`, at least `digits`.

    `sensitivities` bound the derivatives of a prediction by each value. Rounding a value changes
    no prediction by more than 10 ** (1 − digits) of the range of the target or of `predictions`.
    """
    with np.errstate(all="ignore"):
        scale = max(compute_extent(design).target_range, float(np.ptp(predictions)))
        tolerance = 10.0 ** (1 - digits) * scale
        decimals = np.ceil(np.log10(0.5 * sensitivities / tolerance))
        digit_counts = np.floor(np.log10(np.abs(values))) + 1 + decimals
    digit_counts = np.where(np.isfinite(digit_counts), digit_counts, 0)
    return digit_counts.clip(digits, MAX_DIGITS).astype(np.intp)
