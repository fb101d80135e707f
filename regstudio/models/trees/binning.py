"""Quantile binning of features, with the thresholds that `HistGradientBoostingRegressor` uses."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.parallel import map_in_parallel

MAX_BIN_COUNT = 255
MAX_SAMPLE_ROW_COUNT = 200_000
"""Larger training sets are subsampled to compute the thresholds."""
_MIN_PARALLEL_CELL_COUNT = 1_000_000
_LOOKUP_SIZE = 2**15


@dataclass(frozen=True, eq=False)
class BinnedFeatures:
    thresholds: tuple[Floats, ...]
    """Per feature, ascending. Bin b holds the values in (thresholds[b - 1], thresholds[b]]."""
    bins: Ints
    """The (features, rows) bin indices."""


def bin_features(
    X: Floats, training_row_count: int, weights: Floats | None, seed: int
) -> BinnedFeatures:
    """Bin every row of `X`, with thresholds computed from its first `training_row_count` rows."""
    sample: slice | Ints = slice(training_row_count)
    if training_row_count > MAX_SAMPLE_ROW_COUNT:
        # Seeded as in scikit-learn, so that an exported script draws the same rows.
        sample_seed = np.random.RandomState(seed).randint(2**32 - 1, dtype=np.uint64)
        probabilities = None if weights is None else weights / weights.sum()
        generator = np.random.RandomState(sample_seed)
        sample = generator.choice(training_row_count, MAX_SAMPLE_ROW_COUNT, p=probabilities)
        weights = None

    def bin_column(column: Floats) -> tuple[Floats, Ints]:
        thresholds = _compute_thresholds(column[sample], weights)
        return thresholds, _find_bins(column, thresholds)

    columns = map_in_parallel(bin_column, X.T, X.size > _MIN_PARALLEL_CELL_COUNT)
    thresholds, bins = zip(*columns, strict=True)
    return BinnedFeatures(thresholds, np.array(bins))


def _find_bins(values: Floats, thresholds: Floats) -> Ints:
    """Return `np.searchsorted(thresholds, values)`, several times faster for many `values`.

    A lookup table over a uniform grid gives the bin of each cell that contains no threshold.
    """
    if len(values) < _LOOKUP_SIZE or len(thresholds) < 2:
        return np.searchsorted(thresholds, values).astype(np.uint8)

    def find_cells(points: Floats) -> Ints:
        with np.errstate(over="ignore"):
            scaled = points - thresholds[0]
            scaled /= thresholds[-1] - thresholds[0]
            scaled *= _LOOKUP_SIZE
        return np.asarray(np.clip(scaled, -1, _LOOKUP_SIZE + 1, out=scaled), np.int32)

    # Cell -1, which lies below all thresholds, is the table's last entry.
    threshold_cells = find_cells(thresholds)
    cells = np.append(np.arange(_LOOKUP_SIZE + 2), -1)
    lookup_table = np.searchsorted(threshold_cells, cells).astype(np.uint8)
    lookup_table[threshold_cells] = MAX_BIN_COUNT
    bins = lookup_table[find_cells(values)]
    unresolved_indices = np.flatnonzero(bins == MAX_BIN_COUNT)
    bins[unresolved_indices] = np.searchsorted(thresholds, values[unresolved_indices])
    return bins


def _compute_thresholds(values: Floats, weights: Floats | None) -> Floats:
    """Return midpoints between distinct `values`, or quantiles if there are too many of those."""
    sorted_values = np.sort(values)
    distinct_values = sorted_values[np.append(True, sorted_values[1:] != sorted_values[:-1])]
    if len(distinct_values) <= MAX_BIN_COUNT:
        return np.asarray((distinct_values[:-1] + distinct_values[1:]) / 2)
    percentiles = np.linspace(0, 100, MAX_BIN_COUNT + 1)[1:-1]
    if weights is None:
        return np.unique(np.percentile(sorted_values, percentiles, method="averaged_inverted_cdf"))
    # NumPy has no weighted form of that method (Hyndman and Fan 1996, definition 2).
    cumulative_weights = np.cumsum(weights[np.argsort(values)])
    ranks = percentiles / 100 * cumulative_weights[-1]
    lower = np.searchsorted(cumulative_weights, ranks)
    upper = lower + (cumulative_weights[lower] - ranks <= np.finfo(float).eps)
    return np.unique((sorted_values[lower] + sorted_values[upper]) / 2)
