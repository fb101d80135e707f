"""Density images, which replace markers when there are more than `DENSITY_THRESHOLD` points."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.spec import ViewRange
from regstudio.parallel import iterate_cooperatively

DENSITY_THRESHOLD = 20_000
SHARED_DENSITY_OPACITY = 0.35
"""The opacity of a density image that overlaps those of other levels."""
_MIN_OPACITY = 0.4
_BLOCK_SIZE = 2**15
"""Points per block, chosen to fit in the CPU cache."""


def compute_density(x: Floats, y: Floats, view_range: ViewRange, shape: tuple[int, int]) -> Floats:
    """Return a grid of opacities with the given `shape` and its origin at the bottom left.

    A cell with a single point has `_MIN_OPACITY`, so that outliers remain visible.
    """
    (left, right), (bottom, top) = view_range
    row_count, column_count = shape
    counts = np.zeros((row_count + 2) * (column_count + 2), np.intp)
    for start in iterate_cooperatively(range(0, len(x), _BLOCK_SIZE)):
        block = slice(start, start + _BLOCK_SIZE)
        cell_indices = _compute_bin_indices(y[block], bottom, top, row_count) * (column_count + 2)
        cell_indices += _compute_bin_indices(x[block], left, right, column_count)
        np.add.at(counts, cell_indices, 1)
    visible_counts = counts.reshape(row_count + 2, column_count + 2)[1:-1, 1:-1]
    log_density = np.log(np.maximum(visible_counts, 1)) / np.log(visible_counts.max(initial=2))
    opacities: Floats = np.where(
        visible_counts > 0, _MIN_OPACITY + (1 - _MIN_OPACITY) * log_density, 0
    )
    return opacities


def _compute_bin_indices(
    values: Floats, low: float, high: float, bin_count: int
) -> np.typing.NDArray[np.int32]:
    """Return 1 to `bin_count` within [low, high); 0 for lower or NaN; else `bin_count` + 1."""
    with np.errstate(all="ignore"):
        bin_positions = values - low
        bin_positions *= bin_count / (high - low)
        bin_positions += 1
    np.fmin(np.fmax(bin_positions, 0, out=bin_positions), bin_count + 1, out=bin_positions)
    return bin_positions.astype(np.int32)
