"""Evidence that training rows are dependent: within clusters, or serially in time."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.arrays import Floats, Ints
from regstudio.data.column_purpose import is_identifier
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.row_groups import RowGroups, find_clusters, find_periods, get_training_indices
from regstudio.data.table import Column
from regstudio.memo import memoize
from regstudio.training.linearization import MIN_CLUSTER_COUNT

_MAX_CANDIDATE_COUNT = 30
_MIN_MEAN_CLUSTER_SIZE = 1.25
_MIN_SUGGESTED_CLUSTER_COUNT = 10
"""A column with fewer levels is better used as a feature."""
_MIN_CORRELATION = 0.02
_MIN_DESIGN_EFFECT = 1.2
"""The ratio of the variance of a mean to its variance with independent rows."""
_SAMPLE_ROW_COUNT = 1_000


@dataclass(frozen=True)
class ClusterEvidence:
    column_name: str
    correlation: float
    """The correlation of two residuals in one cluster."""
    design_effect: float
    balanced_effect: float
    """The design effect for clusters of equal size, which one very common value cannot inflate."""
    p_value: float


@memoize
def list_cluster_candidates(design: Design) -> tuple[Column, ...]:
    """Return the columns of labels, dates or integers that repeat, identifiers first."""
    table, setup, row_indices = (
        design.source.table,
        design.source.setup,
        get_training_indices(design),
    )

    def is_candidate(column: Column) -> bool:
        if column.name in (design.target.column, setup.weight_column, setup.split_column):
            return False
        if column.kind == "number" and (column.values[:_SAMPLE_ROW_COUNT] % 1 > 0).any():
            return False
        values = np.sort(column.values[row_indices])
        values = values[~np.isnan(values)]
        if 2 * len(values) <= len(row_indices):
            return False
        group_count = 1 + np.count_nonzero(np.diff(values))
        return bool(MIN_CLUSTER_COUNT <= group_count <= len(values) / _MIN_MEAN_CLUSTER_SIZE)

    columns = sorted(table.columns, key=lambda column: not _is_nominal(column))
    return tuple(islice(filter(is_candidate, columns), _MAX_CANDIDATE_COUNT))


def _is_nominal(column: Column) -> bool:
    return column.labels is not None or is_identifier(column)


def find_cluster_evidence(
    design: Design, rows: Ints, residuals: Floats, significance_level: float
) -> ClusterEvidence | None:
    """Return the candidate with the largest balanced effect, if it is significant and not small.

    `residuals` belong to the design's `rows`, which may be a sample of the training rows.
    If the design has clusters, only pairs of rows from different clusters are evidence, and a
    candidate that splits those clusters must have a larger balanced effect than they do.
    """
    candidates, clusters = list_cluster_candidates(design), find_clusters(design)
    sampled_fraction = len(rows) / design.row_counts[Partition.TRAIN]
    findings, current_effect = [], 1.0
    if clusters is not None:
        current_effect = _test_clusters(
            "", clusters.codes[rows], residuals - residuals.mean(), sampled_fraction
        ).balanced_effect
    for column in candidates:
        is_present = ~np.isnan(column.values[design.row_indices[rows]])
        groups = RowGroups.from_column(column, design.row_indices[rows[is_present]])
        if groups.group_count < _MIN_SUGGESTED_CLUSTER_COUNT or not groups.has_ties:
            continue
        cluster_codes, min_effect = None, 1.0
        if clusters is not None:
            cluster_codes = clusters.codes[rows[is_present]]
            if _is_nested(groups.codes, cluster_codes):
                continue
            if not _is_nested(cluster_codes, groups.codes):
                min_effect = current_effect
        centered = residuals[is_present] - residuals[is_present].mean()
        evidence = _test_clusters(
            column.name, groups.codes, centered, sampled_fraction, cluster_codes
        )
        if (
            evidence.p_value * len(candidates) < significance_level
            and evidence.correlation >= _MIN_CORRELATION
            and evidence.design_effect >= _MIN_DESIGN_EFFECT
            and evidence.balanced_effect > min_effect
            and (_is_nominal(column) or not _has_smooth_means(groups, centered))
        ):
            findings.append(evidence)
    return max(findings, key=lambda evidence: evidence.balanced_effect, default=None)


def _is_nested(codes: Ints, outer_codes: Ints) -> bool:
    outer_code_by_group = np.empty(codes.max() + 1, outer_codes.dtype)
    outer_code_by_group[codes] = outer_codes
    return bool((outer_code_by_group[codes] == outer_codes).all())


def _test_clusters(
    name: str,
    codes: Ints,
    residuals: Floats,
    sampled_fraction: float,
    block_codes: Ints | None = None,
) -> ClusterEvidence:
    """Test the sum of the products of residuals in one cluster (Breusch and Pagan, 1980).

    Its null distribution is a chi-square that has the first three cumulants of the sum under
    random signs, so that neither unequal variances nor unequal cluster sizes inflate the level.
    Pairs with equal `block_codes` are omitted, since their correlation is already allowed for.
    """
    from scipy.special import chdtrc

    cell_sums, cell_sizes = residuals, np.ones(len(codes))
    if block_codes is not None:
        block_count = block_codes.max() + 1
        cells, cell_indices = np.unique(codes * block_count + block_codes, return_inverse=True)
        codes = cells // block_count
        cell_sums, cell_sizes = (np.bincount(cell_indices, x) for x in (cell_sums, cell_sizes))
    squares = cell_sums * cell_sums
    sizes, sums, s2, s4, s6 = (
        np.bincount(codes, weights)
        for weights in (cell_sizes, cell_sums, squares, squares**2, squares * squares**2)
    )
    product_sum, pair_count = (sums**2 - s2).sum(), sizes @ sizes - cell_sizes @ cell_sizes
    if not pair_count:
        return ClusterEvidence(name, 0.0, 1.0, 1.0, 1.0)
    variance = 2 * (s2**2 - s4).sum()
    third_cumulant = 8 * (s2**3 - 3 * s2 * s4 + 2 * s6).sum()
    df = 8 / max(third_cumulant**2 / variance**3, 1e-4)
    p_value = chdtrc(df, max(df + product_sum * np.sqrt(2 * df / variance), 0))
    correlation = min(float(product_sum / pair_count / np.mean(residuals**2)), 1.0)
    design_effect = 1 + correlation * pair_count / len(residuals) / sampled_fraction
    mean_size = len(residuals) / np.count_nonzero(sizes) / sampled_fraction
    balanced_effect = float(1 + correlation * (mean_size - 1))
    return ClusterEvidence(name, correlation, float(design_effect), balanced_effect, float(p_value))


def _has_smooth_means(groups: RowGroups, residuals: Floats) -> bool:
    """Return whether adjacent values have similar mean residuals, as those of a quantity do.

    Such a column is a missing or nonlinear feature, not an identifier (von Neumann's ratio).
    """
    sizes = np.bincount(groups.codes)
    z = np.bincount(groups.codes, residuals) / np.sqrt(sizes)
    squared_differences = np.diff(z) @ np.diff(z)
    # Subtract the part of z² that independent rows explain.
    excess = z @ z - groups.group_count * np.mean(residuals**2)
    return bool(z @ z - squared_differences / 2 > excess / 2)


def order_by_time(design: Design, rows: Ints) -> Ints:
    """Return the indices that sort the design's training `rows` by time.

    Rows of a stacked panel stay in file order, in which neighbours belong to one series.
    """
    periods = find_periods(design)
    keys = design.row_indices if periods.has_ties else periods.codes
    return np.argsort(keys[rows], kind="stable")


def compute_autocorrelations(result: FitResult, max_lag: int) -> Floats:
    """Return the autocorrelations of the weighted training residuals at lags 1 to `max_lag`."""
    design, rows = result.design, result.design.get_slice(Partition.TRAIN)
    residuals = result.compute_residuals(rows, "pearson")
    with np.errstate(all="ignore"):
        if design.weights is not None:
            residuals = residuals * np.sqrt(design.weights[rows])
        series = (residuals - residuals.mean())[order_by_time(design, np.arange(len(residuals)))]
        series /= np.abs(series).max()
        products = [series[lag:] @ series[:-lag] for lag in range(1, max_lag + 1)]
        return np.asarray(np.array(products) / (series @ series))


def suggest_lag_count(result: FitResult) -> int:
    """Return Andrews' (1991) AR(1) lag count for n periods.

    It is at least Newey and West's 4·(n/100)^(2/9), and at most the 1.3·√n of Lazarus, Lewis,
    Stock and Watson (2018).
    """
    count = find_periods(result.design).group_count
    correlation = min(abs(float(np.nan_to_num(compute_autocorrelations(result, 1)[0]))), 0.99)
    lags = 1.1447 * (count * (2 * correlation / (1 - correlation**2)) ** 2) ** (1 / 3)
    return int(min(max(lags, 4 * (count / 100) ** (2 / 9)), 1.3 * math.sqrt(count), count - 1))


def is_correlated_across_groups(series: Floats, group_values: Floats | Ints) -> bool:
    """Return whether adjacent values of `series` correlate where `group_values` changes."""
    products = (series[1:] * series[:-1])[group_values[1:] != group_values[:-1]]
    return bool(abs(products.sum()) > 2.5 * math.sqrt(products @ products))
