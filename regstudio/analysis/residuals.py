"""Standardized residuals, LOWESS and normal quantiles, for any model."""

import math

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.influence import compute_influence
from regstudio.analysis.quantile_residuals import compute_quantile_residuals, has_quantile_residuals
from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.partitions import Partition
from regstudio.memo import memoize

_MAX_LOWESS_ROWS = 2_000


def compute_standardized_residuals(result: FitResult) -> Floats:
    """Return the training rows' weighted Pearson residuals over their standard deviation.

    For a family that has them, return quantile residuals instead.
    """
    if has_quantile_residuals(result.design.family):
        return compute_partition_residuals(result, Partition.TRAIN)
    if (influence := compute_influence(result)) is not None:
        return influence.standardized_residuals
    design, rows = result.design, result.design.get_slice(Partition.TRAIN)
    residuals = result.compute_residuals(rows, "pearson")
    with np.errstate(all="ignore"):
        if design.weights is not None:
            residuals *= np.sqrt(design.weights[rows])
        return np.asarray(residuals / (np.sqrt(np.mean(residuals**2)) or 1.0))


def compute_plotted_residuals(result: FitResult, rows: slice | Ints, fitted: Floats) -> Floats:
    """Return quantile residuals for a family that has them, and otherwise actual less `fitted`."""
    if has_quantile_residuals(result.design.family):
        return compute_quantile_residuals(result, rows, fitted)
    return result.design.family.compute_residuals(result.design.y[rows], fitted)


@memoize
def compute_partition_residuals(result: FitResult, partition: Partition) -> Floats:
    """Return `compute_plotted_residuals` for all rows of `partition`."""
    rows = result.design.get_slice(partition)
    return freeze_array(compute_plotted_residuals(result, rows, result.get_fitted_values(rows)))


def compute_running_quantile(x: Floats, y: Floats, quantile: float) -> tuple[Floats, Floats]:
    """Return the median `x` and the `quantile` of `y` in overlapping windows of equal size."""
    stride = 1 + len(x) // (5 * _MAX_LOWESS_ROWS)
    x, y = x[::stride], y[::stride]
    is_finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_finite], y[is_finite]
    window_size = max(len(x) // 4, math.ceil(5 / min(quantile, 1 - quantile)), 15)
    if len(x) < 1.5 * window_size or not np.ptp(x):
        return np.empty(0), np.empty(0)
    starts = np.linspace(0, len(x) - window_size, 20).round().astype(np.intp)
    windows = np.argsort(x, kind="stable")[starts[:, None] + np.arange(window_size)]
    return np.median(x[windows], axis=1), np.quantile(y[windows], quantile, axis=1)


def compute_lowess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return points on Cleveland's LOWESS curve; none for under 20 rows or a constant `x`."""
    stride = 1 + len(x) // _MAX_LOWESS_ROWS
    x, y = x[::stride], y[::stride]
    is_finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_finite], y[is_finite]
    if len(x) < 20 or not np.ptp(x):
        return np.empty(0), np.empty(0)
    # The grid excludes the extreme values of x, where the curve would only interpolate.
    trimmed_x = np.sort(x)[1 + len(x) // 200 : -1 - len(x) // 200]
    grid = np.linspace(trimmed_x[0], trimmed_x[-1], 40)
    offsets = (x - grid[:, None]) / np.ptp(x)
    span = 0.75 if len(x) < 200 else 0.4
    bandwidths = np.quantile(np.abs(offsets), span, axis=1, keepdims=True)
    kernel_base = 1 - np.minimum(np.abs(offsets) / (1.001 * bandwidths + 1e-12), 1) ** 3
    weights = kernel_base * kernel_base * kernel_base
    weights /= weights.sum(axis=1, keepdims=True)
    mean_offsets = np.vecdot(weights, offsets)
    centered = offsets - mean_offsets[:, None]
    variances = np.vecdot(weights * centered, centered) + 1e-6 * bandwidths[:, 0] ** 2 + 1e-30
    slopes = (weights * centered) @ y / variances
    return grid, weights @ y - slopes * mean_offsets


def compute_ranks(values: Floats) -> Floats:
    """Return the ranks of `values`; ties have their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - counts / 2)[inverse]
    return ranks


def compute_normal_quantiles(standardized: Floats) -> Floats:
    """Return each value's theoretical normal quantile, at Blom's plotting positions."""
    from scipy.special import ndtri

    quantiles, count = np.empty(len(standardized)), len(standardized)
    quantiles[np.argsort(standardized)] = ndtri((np.arange(count) + 0.625) / (count + 0.25))
    return quantiles
