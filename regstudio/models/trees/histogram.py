"""Cumulative histograms of gradients, Hessians and row counts over the bins of all features.

Values are summed as fixed-point integers. The sums are exact, so splits that select the same rows
have equal gains, and the low bits count the rows in the same pass.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.models.trees.binning import BinnedFeatures
from regstudio.parallel import map_in_parallel

GRADIENT, HESSIAN, COUNT = 0, 1, -1
"""Row indices of a histogram. Where every Hessian is 1, HESSIAN and COUNT are the same row."""
_BLOCK_ROW_COUNT = 2**15 - 1
_MIN_PARALLEL_CELL_COUNT = 2_000_000
_MIN_COLUMNWISE_ROW_COUNT = 800
"""Below this, one `np.add.at` over all features is faster than one call per feature."""
_MAX_FAST_TAKE_BYTES = 32
"""`np.take` copies rows several times faster if their size is a power of two up to this."""


class FixedPoint(NamedTuple):
    packed: Ints
    """Per training row: the value, in multiples of `unit`, above a row count of 1."""
    unit: float


type Derivatives = tuple[FixedPoint, ...]
"""The gradients and, unless they are all 1, the Hessians."""


class HistogramBuilder:
    """Builds (statistics, bins) histograms, in which the features' bins are concatenated.

    Column b holds the sums over the rows that a split after bin b sends left, so the last column
    holds the totals.
    """

    def __init__(self, features: BinnedFeatures, row_count: int) -> None:
        bin_counts = [len(thresholds) + 1 for thresholds in features.thresholds]
        self.feature_offsets = np.cumsum([0, *bin_counts[:-1]])
        """The histogram column of each feature's first bin."""
        self._bin_count, self._first_feature_bin_count = sum(bin_counts), bin_counts[0]
        self._bins_by_feature = features.bins[:, :row_count]
        width = feature_count = len(bin_counts)
        if width < _MAX_FAST_TAKE_BYTES:
            width = 1 << (width - 1).bit_length()
        self._bins_by_row = np.zeros((row_count, width), np.uint8)
        self._bins_by_row[:, :feature_count] = self._bins_by_feature.T
        self._count_bits = min(row_count, _BLOCK_ROW_COUNT).bit_length()

    def quantize_values(self, values: Floats) -> FixedPoint:
        """Convert one value per training row, after rounding to float32 as scikit-learn does."""
        float32_values = values.astype(np.float32)
        # Any sum must fit beside the count in an int64, and be exact in a float64.
        value_bits = min(62 - self._count_bits, 52)
        unit = math.ldexp(1, math.frexp(np.abs(float32_values).sum())[1] - value_bits)
        packed = np.empty(len(values), np.int64)
        np.multiply(float32_values, 1 / unit, out=packed, dtype=float, casting="unsafe")
        packed <<= self._count_bits
        packed += 1
        return FixedPoint(packed, unit)

    def build_root(self, derivatives: Derivatives) -> Floats:
        """Return the histogram of all training rows."""

        def build_block(block: slice) -> Floats:
            return self._build_block(self._bins_by_feature[:, block], derivatives, block)

        return self._sum_blocks(build_block, len(self._bins_by_row))

    def build_histogram(self, derivatives: Derivatives, row_indices: Ints) -> Floats:
        """Return the histogram of the training rows `row_indices`."""

        def build_block(block: slice) -> Floats:
            bins = self._bins_by_row.take(row_indices[block], axis=0).T
            return self._build_block(
                bins[: len(self.feature_offsets)], derivatives, row_indices[block]
            )

        return self._sum_blocks(build_block, len(row_indices))

    def _sum_blocks(self, build_block: Callable[[slice], Floats], row_count: int) -> Floats:
        starts = range(0, row_count, _BLOCK_ROW_COUNT)
        blocks = [slice(start, start + _BLOCK_ROW_COUNT) for start in starts]
        is_large = row_count * len(self.feature_offsets) >= _MIN_PARALLEL_CELL_COUNT
        return reduce(np.add, (map_in_parallel if is_large else map)(build_block, blocks))

    def _build_block(self, bins: Ints, derivatives: Derivatives, rows: Ints | slice) -> Floats:
        """Return the histogram of `rows`, whose (features, rows) bin indices are `bins`."""
        histogram = np.empty((1 + len(derivatives), self._bin_count))
        for index, (packed, unit) in enumerate(derivatives):
            values = packed[rows] if isinstance(rows, slice) else packed.take(rows)
            sums = np.zeros(self._bin_count, np.int64)
            if len(values) < _MIN_COLUMNWISE_ROW_COUNT:
                np.add.at(sums, (bins.T + self.feature_offsets).ravel(), values.repeat(len(bins)))
            else:
                for offset, column in zip(self.feature_offsets, bins, strict=True):
                    np.add.at(sums[offset:], column.astype(np.intp), values)
            # Every feature's bins have the same total. Subtracting it restarts the cumulative sum.
            sums[self.feature_offsets[1:]] -= np.add.reduce(sums[: self._first_feature_bin_count])
            sums = np.add.accumulate(sums)
            histogram[index] = sums >> self._count_bits
            histogram[index] *= unit
        histogram[COUNT] = sums & (2**self._count_bits - 1)
        return histogram
