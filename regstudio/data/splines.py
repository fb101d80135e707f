"""Natural cubic splines, with the knots and the basis of R's `splines::ns`."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats
from regstudio.expression.tree import Expression, Number, create_call, join_operands
from regstudio.scipy_import import preload_scipy

_NEGLIGIBLE_WEIGHT = 1e-14


@dataclass(frozen=True, eq=False)
class NaturalSpline:
    """Each basis function is a sum of increments: a cubic per knot interval, and two linear tails.

    The cubics are in the fraction of their interval that lies below x. Unlike truncated powers,
    they do not cancel, however uneven the knots are.
    """

    knots: Floats
    """Strictly ascending, including the two boundary knots."""
    weights: Floats
    """(intervals, 3, df): the coefficients of the fraction, its square and its cube."""
    tail_slopes: Floats
    """(2, df): the slopes below the first knot and above the last."""

    @classmethod
    def from_knots(cls, knots: Floats) -> NaturalSpline:
        preload_scipy()
        from scipy.interpolate import BSpline

        width = knots[-1] - knots[0]
        unit_knots = (knots - knots[0]) / width
        # The first B-spline is left out, so that every function is 0 at the first knot.
        b_splines = BSpline(np.pad(unit_knots, 3, "edge"), np.eye(len(knots) + 2)[:, 1:], 3)
        # The combinations with no curvature at the boundary knots.
        projection = np.linalg.qr(b_splines([0, 1], nu=2).T, "complete").Q[:, 2:]
        lengths = np.diff(unit_knots)[:, None]
        taylor_terms = [
            b_splines(unit_knots[:-1], nu=order) * lengths**order / factorial
            for order, factorial in ((1, 1), (2, 2), (3, 6))
        ]
        weights = np.stack(taylor_terms, axis=1) @ projection
        weights[np.abs(weights) < _NEGLIGIBLE_WEIGHT] = 0
        return cls(knots, weights, b_splines([0, 1], nu=1) @ projection / width)

    def compute_basis(self, x: Floats) -> Floats:
        """Return the (rows, df) values of the basis functions."""
        knots, increments = self.knots[:, None], np.empty((3 * len(self.weights) + 2, len(x)))
        fractions, squares, cubes = (increments[order:-2:3] for order in range(3))
        np.subtract(x, knots[:-1], out=fractions)
        fractions /= np.diff(knots, axis=0)
        fractions.clip(0, 1, out=fractions)
        np.multiply(fractions, fractions, out=squares)
        np.multiply(squares, fractions, out=cubes)
        increments[-2:] = np.minimum(x - knots[0], 0), np.maximum(x - knots[-1], 0)
        weights = np.vstack([*self.weights, self.tail_slopes])
        return np.asarray((weights.T @ increments).T)

    def build_expression(self, x: Expression, index: int) -> Expression:
        """Return column `index` of `compute_basis` as a function of `x`."""
        knots, zero = self.knots.tolist(), Number(0)
        offsets = [create_call("-", x, Number(knot)) if knot else x for knot in knots]
        tails = (create_call("min", offsets[0], zero), create_call("max", offsets[-1], zero))
        slopes = self.tail_slopes[:, index].tolist()
        summands = [create_call("*", Number(s), t) for s, t in zip(slopes, tails, strict=True) if s]
        for interval, weights in enumerate(self.weights[:, :, index].tolist()):
            length = Number(knots[interval + 1] - knots[interval])
            ratio = create_call("max", create_call("/", offsets[interval], length), zero)
            fraction = create_call("min", ratio, Number(1))
            powers = (fraction, *(create_call("^", fraction, Number(n)) for n in (2, 3)))
            pairs = zip(weights, powers, strict=True)
            summands += [create_call("*", Number(w), power) for w, power in pairs if w]
        return join_operands("+", summands)


def choose_knots(x: Floats, df: int) -> Floats | None:
    """Return `df` + 1 quantiles of `x`; None if `x` has too few distinct values.

    If ties make quantiles coincide, those of the distinct values are used.
    """
    levels, values = np.linspace(0, 1, df + 1), np.sort(x)
    is_distinct = np.append(True, values[1:] > values[:-1])
    if np.count_nonzero(is_distinct) <= df:
        return None
    knots = _interpolate_quantiles(values, levels)
    return (
        knots if (np.diff(knots) > 0).all() else _interpolate_quantiles(values[is_distinct], levels)
    )


def _interpolate_quantiles(sorted_values: Floats, levels: Floats) -> Floats:
    """Return `np.quantile`, without its partial sorts."""
    fractions, positions = np.modf(levels * (len(sorted_values) - 1))
    lower, upper = (sorted_values.take(positions.astype(int) + i, mode="clip") for i in (0, 1))
    return np.asarray(lower + fractions * (upper - lower))
