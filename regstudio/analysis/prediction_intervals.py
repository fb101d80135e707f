"""Confidence and prediction intervals for new rows, in the target's own units."""

from typing import Any

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import Inference
from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.families.counts import PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.models.blocked_qr import split_row_blocks
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.least_squares import compute_total_weight
from regstudio.parallel import map_in_parallel

type Interval = tuple[Floats, Floats]

_SHAPE_LIMITS = (1e-3, 1e12)
_MAX_SEARCH_STEP_COUNT = 40


def compute_intervals(
    result: FitResult, X: Floats, eta: Floats, weights: Floats | None, exposures: Floats | float
) -> dict[str, Interval]:
    """Return the intervals of design rows `X` by kind; none if `result` has no inference.

    A row without a positive entry in `weights` has the training rows' mean weight.
    """
    inference, family = result.inference, result.design.family
    if inference is None:
        return {}
    with np.errstate(all="ignore"):
        if (target := result.design.target).quantile is not None:
            lower, upper = map(target.inverse_transform, inference.compute_mean_limits(X, eta))
            return {"confidence": (lower, upper)}
        if family.allows_target_scaling:
            return _compute_least_squares_intervals(result, inference, X, eta, weights)
        means, (lower, upper) = family.link.compute_mean(eta), inference.compute_mean_limits(X, eta)
        confidence = lower * exposures, upper * exposures
        # By the delta method, this is the half-width of the interval of log(mean).
        margins = (family.link.compute_eta(upper) - eta) * family.link.compute_slope(eta) / means
        match family:
            case PoissonFamily():
                prediction = _compute_count_interval(
                    means * exposures, margins, _get_theta(result), confidence, inference.confidence
                )
            case GammaFamily():
                dispersions = _compute_dispersions(inference, weights)
                prediction = _compute_gamma_interval(means, margins, dispersions, inference)
            case GaussianFamily():
                noise = inference.critical_t * np.sqrt(_compute_dispersions(inference, weights))
                half_widths = np.hypot(margins * means, noise)
                prediction = means - half_widths, means + half_widths
            case _:
                return {"confidence": confidence}
    return {"prediction": prediction, "confidence": confidence}


def _compute_least_squares_intervals(
    result: FitResult, inference: Inference, X: Floats, fitted: Floats, weights: Floats | None
) -> dict[str, Interval]:
    target = result.design.target

    def invert_limits(margins: Floats) -> Interval:
        lower, upper = fitted - margins, fitted + margins
        return target.inverse_transform(lower), target.inverse_transform(upper)

    confidence_margins, prediction_margins = inference.compute_margins(X, weights)
    intervals = {
        "prediction": invert_limits(prediction_margins),
        "confidence": result.smearing.compute_interval(
            fitted, confidence_margins, inference.critical_t
        ),
    }
    if target.levels:
        # A new row has one of two labels, which no interval describes.
        del intervals["prediction"]
    if target.transform:
        intervals["median"] = invert_limits(confidence_margins)
    return intervals


def _get_theta(result: FitResult) -> float:
    """Return the negative binomial's shape; infinity for the Poisson family."""
    estimator = result.run.estimator
    if not isinstance(estimator, GeneralizedLinearEstimator):
        return np.inf
    return estimator.solution.likelihood.theta or np.inf


def _compute_dispersions(inference: Inference, weights: Floats | None) -> Any:
    design = inference.design
    mean_weight = compute_total_weight(design) / design.row_counts[Partition.TRAIN]
    row_weights = mean_weight if weights is None else np.where(weights > 0, weights, mean_weight)
    return inference.sigma**2 / row_weights


def _compute_gamma_interval(
    means: Floats, log_margins: Floats, dispersions: Any, inference: Inference
) -> Interval:
    """Add the distribution's and the estimate's half-widths in quadrature, on the log scale.

    This is the MOVER method (Zou and Donner 2008). Taking the tail probability from the critical t
    allows for the estimated dispersion.
    """
    from scipy.special import gammaincinv, ndtr

    tail = ndtr(-inference.critical_t)
    lower, median, upper = (
        gammaincinv(1 / dispersions, level) * dispersions for level in (tail, 0.5, 1 - tail)
    )
    below, above = (np.hypot(np.log(limit / median), log_margins) for limit in (lower, upper))
    return means * median * np.exp(-below), means * median * np.exp(above)


def _compute_count_interval(
    means: Floats, log_margins: Floats, theta: float, mean_limits: Interval, confidence: float
) -> Interval:
    """Treat the estimated mean as gamma-distributed, which makes a new count negative binomial."""
    from scipy.special import ndtri

    tail = (1 - confidence) / 2
    variances = np.square(log_margins / ndtri(tail))
    shapes = np.clip(1 / (variances + (1 + variances) / theta), *_SHAPE_LIMITS)

    def compute_limits(rows: slice) -> list[Floats]:
        return [compute_count_quantiles(means[rows], shapes[rows], p) for p in (tail, 1 - tail)]

    blocks = split_row_blocks(slice(0, len(means)), 4) or [slice(0)]
    lower, upper = np.hstack(list(map_in_parallel(compute_limits, blocks, len(blocks) > 1)))
    # Where the estimate is very uncertain, its upper tail is longer than a gamma's.
    return lower, np.maximum(upper, np.floor(mean_limits[1]))


def compute_count_quantiles(means: Floats, shapes: Floats, level: float) -> Floats:
    """Return negative binomial quantiles, as `scipy.stats.nbinom.ppf` does, in less time.

    The search starts at Wilson and Hilferty's approximation. If it is far off, the counts are so
    large that the quantile of the gamma distribution with the same moments is returned.
    """
    from scipy.special import betainc, betaln, gammaincinv, ndtri, xlogy

    squared_cvs, q = 1 / means + 1 / shapes, means / (means + shapes)
    roots = 1 - squared_cvs / 9 + ndtri(level) * np.sqrt(squared_cvs / 9)
    quantiles: Floats = np.rint(means * np.fmax(roots, 0) ** 3)
    rows, k, r = np.arange(len(means)), quantiles, shapes
    cdf = 1 - betainc(k + 1, r, q)
    pmf = np.exp(xlogy(k, q) + r * np.log1p(-q) - betaln(r, k + 1)) / (r + k)
    for _ in range(_MAX_SEARCH_STEP_COUNT):
        is_pending = (cdf < level) | ((cdf - pmf >= level) & (k > 0))
        rows, k, r, q, cdf, pmf = (array[is_pending] for array in (rows, k, r, q, cdf, pmf))
        if not len(rows):
            return quantiles
        is_low = cdf < level
        next_pmf = pmf * np.where(is_low, q * (r + k) / (k + 1), k / (q * (r + k - 1)))
        cdf, pmf = np.where(is_low, cdf + next_pmf, cdf - pmf), next_pmf
        quantiles[rows] = k = np.where(is_low, k + 1, k - 1)
    scales = squared_cvs[rows]
    quantiles[rows] = np.rint(gammaincinv(1 / scales, level) * scales * means[rows])
    return quantiles
