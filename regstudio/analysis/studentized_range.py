"""The studentized range distribution, vectorized: SciPy's takes milliseconds for each value.

With R the range of k standard normal values and df·S² an independent χ²(df) value,
P(R/S > q) = E[P(R > q·S)]. Both integrals use the trapezoidal rule, which converges geometrically
for these smooth, rapidly decaying integrands. They keep their relative accuracy in the tail.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev

from regstudio.arrays import Floats
from regstudio.models.blocked_qr import split_row_blocks
from regstudio.scipy_import import preload_scipy

_MAX_RANGE = 52.0
"""P(R > w) underflows just above this value of w."""
_INTERPOLATION_DEGREE = 200
_MAX_LOG_STEP = 0.05
"""The step in log(S) that resolves the decline of P(R > w) for a few hundred groups."""


def compute_range_p_values(q: Floats, group_count: int, degrees_of_freedom: float) -> Floats:
    """Return P(Q > q) for each non-negative `q`; NaN for NaN."""
    df, log_tail = degrees_of_freedom, _interpolate_log_tail(group_count)
    if math.isinf(df):
        log_tails = log_tail(np.sqrt(np.minimum(q, _MAX_RANGE))) - q**2 / 4
        return np.asarray(np.minimum(np.exp(log_tails), 1))
    sd = 1 / math.sqrt(2 * df)
    offsets = np.arange(-10 * sd - 30 / df, 10 * sd, min(sd / 2, _MAX_LOG_STEP))

    def compute_log_density(log_s: Floats) -> Floats:
        return df * (log_s - np.expm1(2 * log_s) / 2)

    p_values = np.empty(len(q))
    for rows in split_row_blocks(slice(0, len(q)), len(offsets)):
        # The nodes are centered at the integrand's mode, given P(R > w) ≈ exp(−w²/4).
        log_s = offsets - np.log1p(q[rows, None] ** 2 / (2 * df)) / 2
        w = q[rows, None] * np.exp(log_s)
        log_tails = log_tail(np.sqrt(np.minimum(w, _MAX_RANGE))) - w**2 / 4
        p_values[rows] = np.exp(compute_log_density(log_s) + log_tails).sum(axis=1)
    return np.asarray(np.minimum(p_values / np.exp(compute_log_density(offsets)).sum(), 1))


@lru_cache(16)
def compute_range_quantile(
    probability: float, group_count: int, degrees_of_freedom: float
) -> float:
    """Return q such that P(Q ≤ q) is `probability`."""
    preload_scipy()
    from scipy.optimize import brentq
    from scipy.special import stdtrit

    def compute_excess(q: float) -> float:
        (p_value,) = compute_range_p_values(np.array([q]), group_count, degrees_of_freedom)
        return float(p_value - (1 - probability))

    # Bonferroni's critical value for twice as many pairs is a strict upper bound.
    t = -stdtrit(degrees_of_freedom, (1 - probability) / (2 * group_count * (group_count - 1)))
    return float(brentq(compute_excess, 0, math.sqrt(2) * t))


@lru_cache(8)
def _interpolate_log_tail(group_count: int) -> Chebyshev:
    """Return log P(R > w) + w²/4 as a polynomial in √w."""
    from scipy.special import ndtr

    def compute_log_tail(root: Floats) -> Floats:
        # The maximum is z, and at least one of the other values is below z − w.
        w, (offsets, step) = root[:, None] ** 2, np.linspace(-10, 10, 401, retstep=True)
        z, other_count = w / 2 + offsets, group_count - 1
        cdf = ndtr(z)
        density = group_count * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) * cdf**other_count
        with np.errstate(divide="ignore"):
            tails = -np.expm1(other_count * np.log1p(-np.minimum(ndtr(z - w) / cdf, 1)))
        return np.asarray(np.log(step * (density * tails).sum(axis=1)) + root**4 / 4)

    return Chebyshev.interpolate(compute_log_tail, _INTERPOLATION_DEGREE, [0, _MAX_RANGE**0.5])
