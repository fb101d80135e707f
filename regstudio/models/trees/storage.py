"""Fitted trees as three plain arrays, one padded row per tree, and prediction from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.training.recording import Track

MAX_TREE_BYTES = 32 * 2**20
"""Bytes of trees per run."""
_SERIES_DTYPES = {"tree_inputs": np.int16, "tree_children": np.int32, "tree_values": np.float64}
_NODE_BYTES = sum(np.dtype(dtype).itemsize for dtype in _SERIES_DTYPES.values())
_TRAVERSAL_BATCH_SIZE = 2**14
"""(tree, row) pairs per traversal: enough to amortize NumPy calls, few enough for the CPU cache."""
_LEVELS_PER_PASS = 4


def compute_max_leaf_count(tree_count: int) -> int:
    """Return the leaf count per tree at which `tree_count` trees fill `MAX_TREE_BYTES`."""
    return MAX_TREE_BYTES // (2 * _NODE_BYTES * max(tree_count, 1))


@dataclass(frozen=True, eq=False)
class TreeArrays:
    """Each array is (trees, nodes). Node 0 is a tree's root."""

    split_features: Ints
    """The 1-based index of the input that a node splits on; 0 at a leaf."""
    left_children: Ints
    """The index of the left child; the right child has the next index. A leaf is its own child."""
    values: Floats
    """The threshold above which a row goes right or, at a leaf, the prediction."""

    @classmethod
    def from_nodes(
        cls,
        left: Ints,
        right: Ints,
        features: Ints,
        thresholds: Floats,
        values: Floats,
        max_leaf_count: int,
    ) -> TreeArrays:
        """Build one tree from scikit-learn's node arrays, padded to `max_leaf_count` leaves.

        A node is a leaf if its entry in `left` is not positive.
        """
        split_nodes = np.flatnonzero(left > 0)
        order = np.append(0, np.column_stack([left[split_nodes], right[split_nodes]])).astype(
            np.intp
        )
        children = np.empty_like(order)
        children[order] = np.arange(len(order))
        children[split_nodes] = 1 + 2 * np.arange(len(split_nodes))
        node_arrays = (
            np.where(left > 0, features + 1, 0),
            children,
            np.where(left > 0, thresholds, values),
        )
        tree = cls(
            *(np.zeros((1, 2 * max_leaf_count - 1), dtype) for dtype in _SERIES_DTYPES.values())
        )
        for array, node_values in zip(tree.arrays, node_arrays, strict=True):
            array[0, : len(order)] = node_values[order]
        return tree

    @classmethod
    def from_series(cls, series: Mapping[str, Track]) -> TreeArrays:
        for name in _SERIES_DTYPES:
            if name not in series:
                raise InputError(gettext("A run's tree array “{name}” is missing.", name=name))
        trees = cls(*(series[name].values for name in _SERIES_DTYPES))
        for array, (name, dtype) in zip(trees.arrays, _SERIES_DTYPES.items(), strict=True):
            if array.dtype != dtype or array.ndim != 2 or array.shape != trees.values.shape:
                message = gettext(
                    "A run's tree array “{name}” has an invalid type ({dtype}) or shape {shape}.",
                    name=name,
                    dtype=array.dtype,
                    shape=array.shape,
                )
                raise InputError(message)
        return trees

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats]:
        return self.split_features, self.left_children, self.values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: slice) -> TreeArrays:
        return TreeArrays(self.split_features[key], self.left_children[key], self.values[key])

    def to_series(self, first_step: int) -> dict[str, Track]:
        """Return the trees as `Recording.series`, one per step from `first_step`."""
        steps = np.arange(first_step, first_step + len(self))
        return {
            name: Track(steps, array)
            for name, array in zip(_SERIES_DTYPES, self.arrays, strict=True)
        }

    @property
    def node_count(self) -> int:
        return 2 * int(np.count_nonzero(self.split_features)) + len(self)

    def validate_structure(self, input_count: int, min_tree_count: int) -> None:
        """Raise `InputError` for fewer than `min_tree_count` trees, or for an invalid node.

        A child must have a higher index than its parent, so that every path ends at a leaf.
        """
        if len(self) < min_tree_count:
            message = gettext(
                "A run's tree count is {actual:,}, but its steps require {expected:,}.",
                actual=len(self),
                expected=min_tree_count,
            )
            raise InputError(message)
        node_capacity, children = self.values.shape[1], self.left_children
        node_indices, is_split = np.arange(node_capacity), self.split_features > 0
        is_used = node_indices <= 2 * is_split.sum(axis=1, keepdims=True)
        last_indices = is_used.sum(axis=1, keepdims=True) - 1
        has_valid_children = (children > node_indices) & (children < last_indices)
        is_valid = np.where(is_split, has_valid_children, children == node_indices)
        is_valid &= np.isfinite(self.values)
        is_valid &= (self.split_features >= 0) & (self.split_features <= input_count)
        if not node_capacity or not (is_valid | ~is_used).all():
            raise InputError(
                gettext("A run's trees have a node with an invalid child, feature or value.")
            )

    def accumulate_predictions(self, sums: Floats, X: Floats) -> None:
        """Add each tree's predictions for `X` to `sums`.

        The trees are added in order, so that rounding does not depend on how they are batched.
        """
        for start in range(0, len(X), _TRAVERSAL_BATCH_SIZE):
            block = X[start : start + _TRAVERSAL_BATCH_SIZE]
            # Leaves read column 0, whose -inf exceeds no threshold, so a row stays at its leaf.
            padded_inputs = np.full((len(block), 1 + X.shape[1]), -np.inf)
            padded_inputs[:, 1:] = block
            trees_per_batch = _TRAVERSAL_BATCH_SIZE // len(block)
            for tree_index in range(0, len(self), trees_per_batch):
                trees = self[tree_index : tree_index + trees_per_batch]
                for predictions in trees._traverse_trees(padded_inputs):
                    sums[start : start + _TRAVERSAL_BATCH_SIZE] += predictions

    def _traverse_trees(self, padded_inputs: Floats) -> Floats:
        """Return the (trees, rows) predictions, advancing all (tree, row) pairs level by level."""
        features, children = self.split_features.ravel(), self.left_children.ravel()
        values = self.values.ravel()
        row_count, column_count = padded_inputs.shape
        flat_inputs = padded_inputs.ravel()
        roots = np.repeat(np.arange(len(self)) * self.values.shape[1], row_count)
        row_offsets = np.tile(np.arange(row_count) * column_count, len(self))
        nodes, final_nodes, pair_indices = roots, roots.copy(), np.arange(len(roots))
        while len(nodes):
            previous_nodes = nodes
            for _ in range(_LEVELS_PER_PASS):
                x = flat_inputs.take(row_offsets + features.take(nodes, mode="clip"), mode="clip")
                is_right = x > values.take(nodes, mode="clip")
                nodes = roots + (children.take(nodes, mode="clip") + is_right)
            final_nodes[pair_indices] = nodes
            is_active = (features.take(nodes, mode="clip") > 0) & (nodes > previous_nodes)
            active_indices = np.flatnonzero(is_active)
            nodes, roots, row_offsets, pair_indices = (
                array.take(active_indices) for array in (nodes, roots, row_offsets, pair_indices)
            )
        return values.take(final_nodes, mode="clip").reshape(len(self), row_count)
