"""Detecting duplicate rows, which would leak training data into held-out partitions."""

from collections.abc import Sequence

import numpy as np

from regstudio.arrays import Ints
from regstudio.data.table import Column

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MIN_DISTINCT_ROWS = 6
_MAX_DISCRETE_VALUE_COUNT = 30
_HIGH_REPEAT_RATIO = 5


def find_originals(target: Column, features: Sequence[Column], strict: bool = False) -> Ints | None:
    """Return, for each row, the index of the first row with the same values.

    Return None where no row repeats, or where rows repeat only because the columns have few
    values, as in a designed experiment or a survey. Those are separate observations.
    With `strict`, equal features must imply an equal target even if the target has many values.
    """
    candidates = np.flatnonzero(~np.isnan(target.values))
    hashes: Ints = np.zeros(len(candidates), np.uint64)
    for column_count, column in enumerate((target, *features), 1):
        hashes = update_hashes(hashes, column, candidates)
        # Most tables have no candidate left after a few columns.
        if column_count in (2, 8, len(features) + 1):
            sorted_hashes = np.sort(hashes)
            is_repeated = np.isin(
                hashes, sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]
            )
            candidates, hashes = candidates[is_repeated], hashes[is_repeated]
            if not len(candidates):
                return None
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    originals = np.arange(len(target.values))
    originals[candidates] = candidates[first_indices][inverse]
    return None if _is_chance_repetition(target, features, originals, strict) else originals


def update_hashes(hashes: Ints, column: Column, row_indices: Ints) -> Ints:
    """Mix the values of `column` at `row_indices` into the uint64 `hashes`."""
    # NaN has many bit patterns, and zero has two.
    values = column.values[row_indices] + 0.0
    if column.missing_count:
        values[np.isnan(values)] = np.nan
    mixed: Ints = (hashes ^ values.view(np.uint64)) * _HASH_MULTIPLIER
    mixed ^= mixed >> np.uint64(32)
    mixed *= _HASH_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


def _is_chance_repetition(
    target: Column, features: Sequence[Column], originals: Ints, strict: bool
) -> bool:
    row_indices = np.flatnonzero(~np.isnan(target.values))
    duplicate_counts = np.bincount(originals)[originals[row_indices]]
    distinct_count = int(np.count_nonzero(originals[row_indices] == row_indices))
    has_high_repeat_ratio = len(row_indices) > _HIGH_REPEAT_RATIO * distinct_count
    if distinct_count < (
        _MAX_DISCRETE_VALUE_COUNT if has_high_repeat_ratio else _MIN_DISTINCT_ROWS
    ):
        return True
    value_counts = np.unique_counts(target.values[row_indices]).counts
    if len(value_counts) > _MAX_DISCRETE_VALUE_COUNT and not (has_high_repeat_ratio or strict):
        return False
    # Among rows with equal features, duplicates always agree on the target; separate observations
    # agree about as often as any two rows do. The threshold lies halfway (Cohen's kappa of 0.5).
    hashes: Ints = np.zeros(len(row_indices), np.uint64)
    for column in features:
        hashes = update_hashes(hashes, column, row_indices)
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    has_equal_features = counts[inverse] > 1
    agreement = np.mean(
        (duplicate_counts[has_equal_features] - 1) / (counts[inverse][has_equal_features] - 1)
    )
    chance_agreement = np.sum((value_counts / len(row_indices)) ** 2)
    return bool(agreement < (1 + chance_agreement) / 2)
