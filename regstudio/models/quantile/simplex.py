"""The simplex method of Barrodale and Roberts (1973), from a point near the minimum.

A vertex is the fit through as many basic rows as there are terms.
"""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.models.quantile.program import QuantileProgram
from regstudio.parallel import iterate_cooperatively
from regstudio.scipy_import import preload_scipy

_DUAL_TOLERANCE = 1e-10
_PIVOT_TOLERANCE = 1e-11
_MAX_PIVOTS_PER_TERM = 200


@dataclass(frozen=True, eq=False)
class Vertex:
    fits: Floats
    """The result of `QuantileProgram.solve_vertex`."""
    is_optimal: bool
    is_unique: bool
    """False if the loss is constant along an edge, so that other minima may exist."""


def select_basic_rows(program: QuantileProgram, b: Floats) -> Ints:
    """Return linearly independent rows, preferring those that are close to the fit `b`."""
    preload_scipy()
    from scipy.linalg import qr

    norms = np.maximum(program.row_norms, np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        distances = np.abs(program.y - program.X @ b) / norms
    # The range is limited, so that no row is selected for its rounding error.
    scale = float(np.quantile(distances, 0.5, method="lower")) or 1.0
    distances = distances.clip(1e-8 * scale, 1e2 * scale) / scale
    scaled = program.X / norms[:, None] / distances[:, None]
    return np.asarray(qr(scaled.T, overwrite_a=True, mode="r", pivoting=True)[1][: len(b)])


def find_optimal_vertex(program: QuantileProgram, b: Floats) -> Vertex:
    """Pivot from the vertex nearest to `b` until no edge descends."""
    X, quantile, basic_rows = program.X, program.quantile, select_basic_rows(program, b)
    gradient_error = 4 * np.finfo(float).eps * program.row_norms.sum()
    visited_bases = set()
    for _ in iterate_cooperatively(range(_MAX_PIVOTS_PER_TERM * len(b))):
        visited_bases.add(basic_rows.tobytes())
        fits, edges = program.solve_vertex(basic_rows), np.linalg.inv(X[basic_rows])
        residuals = program.compute_residuals(fits)
        derivatives = quantile - (residuals < 0)
        derivatives[basic_rows] = residuals[basic_rows] = 0
        duals = -(derivatives @ X) @ edges
        # The loss's slope as a basic row's residual becomes positive or negative.
        slopes = np.minimum(quantile - duals, 1 - quantile + duals)
        edge_norms = np.linalg.norm(edges, axis=0)
        tolerances = _DUAL_TOLERANCE + gradient_error * edge_norms
        if (slopes >= -tolerances).all():
            return Vertex(fits, True, bool((slopes > tolerances).all()))
        leaving = int(((slopes + tolerances) / edge_norms).argmin())
        changes = X @ edges[:, leaving] * (-1 if duals[leaving] > quantile else 1)
        is_crossed = (np.sign(residuals) == np.sign(changes)) & (
            np.abs(changes) > _PIVOT_TOLERANCE * edge_norms[leaving] * program.row_norms
        )
        if not len(rows := np.flatnonzero(is_crossed)):
            break
        # Each residual that changes sign raises the slope. Stop where that reaches 0.
        rows = rows[np.argsort(residuals[rows] / changes[rows])]
        required_increase = -slopes[leaving] - tolerances[leaving]
        index = np.searchsorted(np.abs(changes[rows]).cumsum(), required_increase)
        basic_rows[leaving] = rows[min(index, len(rows) - 1)]
        if basic_rows.tobytes() in visited_bases:
            break
    return Vertex(fits, False, True)
