"""Randomized quantile residuals (Dunn and Smyth, 1996), which are normal if the model is right."""

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import NegativeBinomialFamily, PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.memo import memoize
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.negative_binomial import MAX_THETA, estimate_theta

_SEED = 19_960_901
"""Not a common seed, whose uniform numbers could be those that generated simulated data."""
_MIN_PROBABILITY = 1e-300
_MAX_SAMPLE_ROW_COUNT, _MAX_INTERMEDIATE_ROW_COUNT = 50_000, 1_000
"""The rows from which a shape is estimated, at the final step and at other steps."""


def has_quantile_residuals(family: Family) -> bool:
    return isinstance(family, BinomialFamily | PoissonFamily | GammaFamily)


def compute_quantile_residuals(result: FitResult, rows: slice | Ints, fitted: Floats) -> Floats:
    """Return the residuals of the design's `rows`. Each table row has a fixed random number."""
    below, equal, above = compute_tail_probabilities(result, rows, fitted)
    uniforms = _draw_uniforms(result.design)[rows]
    return _compute_normal_scores(below + uniforms * equal, above + (1 - uniforms) * equal)


def compute_outlier_scores(result: FitResult, rows: slice | Ints) -> Floats:
    """Return the smallest magnitude that each row's randomized residual can have."""
    below, equal, above = compute_tail_probabilities(result, rows, result.get_fitted_values(rows))
    tails = np.minimum(np.minimum(below, above) + equal, 0.5)
    return -_compute_normal_scores(tails, 1 - tails)


def compute_tail_probabilities(
    result: FitResult, rows: slice | Ints, fitted: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the probabilities of a target below, equal to and above that of each of `rows`.

    Case weights are precisions for the gamma family, and do not affect a count's distribution.
    """
    from scipy.special import betainc, gammainc, gammaincc

    design, family, y = result.design, result.design.family, result.design.y[rows]
    sizes = 1.0 if design.sizes is None else design.sizes[rows]
    with np.errstate(all="ignore"):
        if isinstance(family, GammaFamily):
            shapes = design.case_weights[rows] / _estimate_gamma_dispersion(result)
            x = shapes * y / fitted
            return gammainc(shapes, x), np.zeros(len(y)), gammaincc(shapes, x)
        if design.target.outcomes:
            return y * (1 - fitted), np.where(y, fitted, 1 - fitted), (1 - y) * fitted
        counts, means, theta = np.rint(y * sizes), fitted * sizes, get_theta(result)

        def compute_tails(k: Floats) -> tuple[Floats, Floats]:
            """Return P(count < k) and P(count ≥ k), each accurate where it is small."""
            if isinstance(family, BinomialFamily):
                others = sizes - k + 1
                lower = np.where(others > 0, betainc(others, k, 1 - fitted), 1)
                upper = np.where(others > 0, betainc(k, others, fitted), 0)
            elif theta is None:
                lower, upper = gammaincc(k, means), gammainc(k, means)
            else:
                lower = betainc(theta, k, theta / (theta + means))
                upper = betainc(k, theta, means / (theta + means))
            return np.where(k > 0, lower, 0), np.where(k > 0, upper, 1)

        (below, at_least), (at_most, above) = compute_tails(counts), compute_tails(counts + 1)
        return below, np.where(below < above, at_most - below, at_least - above), above


@memoize
def get_theta(result: FitResult) -> float | None:
    """Return a negative binomial's shape, estimated here unless the model does. None is Poisson."""
    design, estimator = result.design, result.run.estimator
    if not isinstance(design.family, NegativeBinomialFamily):
        return None
    if isinstance(estimator, GeneralizedLinearEstimator):
        theta = estimator.solution.likelihood.theta
    else:
        rows = _sample_training_rows(result)
        sizes = 1.0 if design.sizes is None else design.sizes[rows]
        counts, means = np.rint(design.y[rows] * sizes), result.get_fitted_values(rows) * sizes
        if not means.max() < 1e100:
            return None
        theta = estimate_theta(counts, means, design.case_weights[rows])
    return None if theta == MAX_THETA else theta


@memoize
def _estimate_gamma_dispersion(result: FitResult) -> float:
    """Return Pearson's estimate."""
    if result.inference is not None:
        return result.inference.sigma**2
    rows = _sample_training_rows(result)
    squares = result.compute_residuals(rows, "pearson") ** 2
    return float(np.mean(result.design.case_weights[rows] * squares))


def _sample_training_rows(result: FitResult) -> slice:
    row_count = result.design.row_counts[Partition.TRAIN]
    max_row_count = _MAX_SAMPLE_ROW_COUNT if result.is_final else _MAX_INTERMEDIATE_ROW_COUNT
    return slice(0, row_count, -(-row_count // max_row_count))


@memoize
def _draw_uniforms(design: Design) -> Floats:
    uniforms = np.random.default_rng(_SEED).random(design.source.table.row_count)
    return freeze_array(uniforms[design.row_indices])


def _compute_normal_scores(lower: Floats, upper: Floats) -> Floats:
    """Return the normal quantiles of `lower`, from `upper` = 1 − `lower` where that is smaller."""
    from scipy.special import ndtri

    scores = ndtri(np.maximum(np.minimum(lower, upper), _MIN_PROBABILITY))
    return np.asarray(np.where(lower <= upper, scores, -scores))
