"""Best-first growth of one regression tree from histograms (Ke et al. 2017, "LightGBM").

scikit-learn's `HistGradientBoostingRegressor` has no public access to its trees, which a run must
record. This grows the same trees, with the same gain (Chen and Guestrin 2016, equation 7).
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.models.trees.binning import BinnedFeatures
from regstudio.models.trees.histogram import COUNT, GRADIENT, HESSIAN, HistogramBuilder
from regstudio.models.trees.storage import TreeArrays

_MIN_LEAF_HESSIAN = 1e-3
"""For sample weights that average 1."""
_HESSIAN_EPSILON = 1e-15
"""scikit-learn adds this to each denominator. It decides between gains that are otherwise tied."""


@dataclass(frozen=True, eq=False)
class _Split:
    """The best split of a leaf. Splits sort by descending gain."""

    gain: float
    column: int
    """The column of `histogram` after which the rows are divided."""
    histogram: Floats
    node_index: int
    leaf_index: int

    def __lt__(self, other: _Split) -> bool:
        return self.gain > other.gain


class TreeGrower:
    """Fits trees to the first `training_row_count` rows of `features`, and predicts all rows."""

    def __init__(
        self,
        features: BinnedFeatures,
        training_row_count: int,
        max_leaf_count: int,
        min_leaf_row_count: int,
        learning_rate: float,
        l2_penalty: float = 0.0,
        max_leaf_value: float = math.inf,
    ) -> None:
        self._features, self._learning_rate = features, learning_rate
        self._hessian_offset, self._max_leaf_value = l2_penalty + _HESSIAN_EPSILON, max_leaf_value
        self._max_leaf_count, self._min_leaf_row_count = max_leaf_count, min_leaf_row_count
        self._builder = HistogramBuilder(features, training_row_count)
        self._offsets = self._builder.feature_offsets.tolist()

    def grow_tree(
        self,
        gradients: Floats,
        hessians: Floats | None,
        fit_leaf: Callable[[Ints], float] | None = None,
    ) -> tuple[TreeArrays, Floats]:
        """Return the tree for the training rows' derivatives, and its prediction for each row.

        A leaf's value is a Newton step or, given `fit_leaf`, its result for the leaf's row indices.
        """
        row_count = len(gradients)
        derivatives = tuple(
            self._builder.quantize_values(array)
            for array in (gradients, hessians)
            if array is not None
        )
        node_capacity = 2 * self._max_leaf_count - 1
        left_children, node_features = np.zeros((2, node_capacity), np.intp)
        thresholds, values = np.zeros((2, node_capacity))
        # One small integer per row: comparing whole columns is faster than gathering a leaf's rows.
        leaf_dtype = np.min_scalar_type(self._max_leaf_count)
        row_leaves = np.zeros(self._features.bins.shape[1], leaf_dtype)
        leaf_nodes, queue = [0], list[_Split]()
        self._enqueue_split(queue, self._builder.build_root(derivatives), 0.0, 0, 0)
        while queue and len(leaf_nodes) < self._max_leaf_count:
            split, new_leaf = heapq.heappop(queue), len(leaf_nodes)
            feature = bisect_right(self._offsets, split.column) - 1
            bin_index, first_child = split.column - self._offsets[feature], 2 * new_leaf - 1
            left_children[split.node_index], node_features[split.node_index] = first_child, feature
            thresholds[split.node_index] = self._features.thresholds[feature][bin_index]
            left_sums = split.histogram[:, split.column]
            sums = left_sums.tolist(), (split.histogram[:, -1] - left_sums).tolist()
            child_values = [
                -side[GRADIENT] / (side[HESSIAN] + self._hessian_offset) for side in sums
            ]
            values[first_child : first_child + 2] = child_values

            # The child with fewer training rows gets a new leaf index; the other inherits one.
            smaller_side = int(sums[1][COUNT] <= sums[0][COUNT])
            bins = self._features.bins[feature]
            is_moved = bins > bin_index if smaller_side else bins <= bin_index
            is_moved &= row_leaves == split.leaf_index
            row_leaves += is_moved.view(np.uint8) * leaf_dtype.type(new_leaf - split.leaf_index)
            leaf_nodes[split.leaf_index] = first_child + 1 - smaller_side
            leaf_nodes.append(first_child + smaller_side)

            is_full = len(leaf_nodes) == self._max_leaf_count
            if is_full or sums[1 - smaller_side][COUNT] < 2 * self._min_leaf_row_count:
                continue
            histogram = self._builder.build_histogram(
                derivatives, is_moved[:row_count].nonzero()[0]
            )
            children: list[tuple[Floats, int]] = [(split.histogram - histogram, split.leaf_index)]
            children.insert(smaller_side, (histogram, new_leaf))
            for (histogram, leaf), value in zip(children, child_values, strict=True):
                self._enqueue_split(queue, histogram, value, leaf_nodes[leaf], leaf)
        if fit_leaf is not None:
            training_leaves = row_leaves[:row_count]
            boundaries = np.bincount(training_leaves).cumsum()[:-1]
            leaf_rows = np.split(training_leaves.argsort(kind="stable"), boundaries)
            values[leaf_nodes] = list(map(fit_leaf, leaf_rows))
        values = (values * self._learning_rate).clip(-self._max_leaf_value, self._max_leaf_value)
        nodes = left_children, left_children + 1, node_features, thresholds, values
        return TreeArrays.from_nodes(*nodes, self._max_leaf_count), values[leaf_nodes][row_leaves]

    def _enqueue_split(
        self, queue: list[_Split], histogram: Floats, value: float, node_index: int, leaf_index: int
    ) -> None:
        """Push the best split of the leaf that predicts `value`, if any split lowers the loss."""
        totals, min_count = histogram[:, -1].tolist(), self._min_leaf_row_count
        if totals[COUNT] < 2 * min_count:
            return
        counts, hessians = histogram[COUNT], histogram[HESSIAN]
        is_valid = (counts >= min_count) & (counts <= totals[COUNT] - min_count)
        if len(histogram) > 2:
            is_valid &= hessians >= _MIN_LEAF_HESSIAN
            is_valid &= totals[HESSIAN] - hessians >= _MIN_LEAF_HESSIAN
        (columns,) = is_valid.nonzero()
        if not len(columns):
            return
        G, H = histogram[GRADIENT].take(columns), hessians.take(columns)
        gains = totals[GRADIENT] * value + G * (G / (H + self._hessian_offset))
        G, H = totals[GRADIENT] - G, totals[HESSIAN] - H
        gains += G * (G / (H + self._hessian_offset))
        best = gains.argmax()
        if (gain := float(gains[best])) > 0:
            heapq.heappush(
                queue, _Split(gain, int(columns[best]), histogram, node_index, leaf_index)
            )
