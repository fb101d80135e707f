"""The maximum-likelihood shape, theta, of a negative binomial with given means."""

import math

import numpy as np

from regstudio.arrays import Floats
from regstudio.scipy_import import preload_scipy

MIN_THETA, MAX_THETA = 1e-8, 1e8
"""At `MAX_THETA`, the distribution is Poisson's for all practical purposes."""
_MAX_SEARCHED_THETA = 1e6
"""Beyond this, rounding dominates the derivative of the likelihood."""


def estimate_theta(counts: Floats, means: Floats, weights: Floats) -> float:
    """Return the estimate; `MAX_THETA` if `counts` vary no more than Poisson counts do."""
    preload_scipy()
    from scipy.optimize import brentq
    from scipy.special import digamma

    distinct_counts, codes = np.unique(counts, return_inverse=True)
    frequencies = np.bincount(codes, weights)

    def compute_score(log_theta: float) -> float:
        theta = math.exp(log_theta)
        row_terms = (means - counts) / (means + theta) - np.log1p(means / theta)
        gamma_terms = digamma(distinct_counts + theta) - digamma(theta)
        return float(frequencies @ gamma_terms + weights @ row_terms)

    # The derivative of the likelihood with respect to 1/theta, at the Poisson limit.
    excess_variance = float(weights @ (np.square(counts - means) - counts))
    if excess_variance <= 0:
        return MAX_THETA
    moment_estimate = float(weights @ np.square(means)) / excess_variance
    lower = upper = math.log(min(max(moment_estimate, MIN_THETA), _MAX_SEARCHED_THETA))
    while compute_score(upper) > 0:
        lower, upper = upper, upper + 1
        if upper > math.log(_MAX_SEARCHED_THETA * max(float(means.max()), 1)):
            return MAX_THETA
    while lower == upper or compute_score(lower) < 0:
        lower, upper = lower - 1, lower
        if lower < math.log(MIN_THETA):
            return MIN_THETA
    return math.exp(brentq(compute_score, lower, upper, xtol=1e-12))
