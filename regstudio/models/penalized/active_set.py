"""The minimum of a quadratic plus an L1 penalty, by the active-set method."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.scipy_import import preload_scipy

_RELATIVE_DAMPING = 1e-11
"""Keeps the Hessian of collinear terms invertible. It shortens steps, but moves no minimum."""
_OPTIMALITY_TOLERANCE = 1e-9
_MAX_ITERATIONS_PER_TERM = 10


def minimize_quadratic(w0: Floats, gradient: Floats, hessian: Floats, l1: Floats) -> Floats:
    """Minimize g·d + ½·dᵀHd + Σ l1·|w| over w = `w0` + d (Osborne, Presnell and Turlach 2000).

    This overwrites the diagonal of `hessian`.
    """
    hessian.flat[:: len(w0) + 1] += _RELATIVE_DAMPING * hessian.diagonal().max() + 1e-200
    if not l1.any():
        return w0 - _solve_positive_definite(hessian, gradient)
    w, signs, is_penalized = w0.copy(), np.sign(w0), l1 > 0
    slopes, is_stationary = gradient, False
    for iteration in range(_MAX_ITERATIONS_PER_TERM * len(w0)):
        if is_stationary or not iteration:
            is_entering = (signs == 0) & (np.abs(slopes) > l1 * (1 + _OPTIMALITY_TOLERANCE))
            if is_stationary and not (is_entering & is_penalized).any():
                break
            signs[is_entering] = -np.sign(slopes[is_entering])
        active = np.flatnonzero((signs != 0) | ~is_penalized)
        if not len(active):
            break
        step = np.zeros(len(w))
        step[active] = -_solve_positive_definite(
            hessian.take(active, 0).take(active, 1), (slopes + l1 * signs)[active]
        )
        crossing = np.flatnonzero(((w + step) * signs < 0) & is_penalized)
        if is_stationary := not len(crossing):
            w += step
        else:
            lengths = -w[crossing] / step[crossing]
            w += lengths.min() * step
            leaving = crossing[lengths == lengths.min()]
            w[leaving] = signs[leaving] = 0
        slopes = gradient + hessian @ (w - w0)
    return w


def _solve_positive_definite(matrix: Floats, rhs: Floats) -> Floats:
    preload_scipy()
    from scipy.linalg.lapack import dposv

    _, solution, error_code = dposv(matrix.T, rhs, lower=True)
    return np.asarray(np.linalg.lstsq(matrix, rhs)[0] if error_code else solution)
