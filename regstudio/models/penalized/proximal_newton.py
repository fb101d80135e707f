"""Proximal Newton's method along a regularization path, for a family with its canonical link.

A pass over the rows gives a quadratic expansion of the loss. One expansion serves every penalty
and every fold whose minimum is close to it, so most fits of a large table need no pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family
from regstudio.models.blocked_qr import PARALLEL_BLOCK_THRESHOLD, split_row_blocks
from regstudio.models.penalized.active_set import minimize_quadratic
from regstudio.parallel import map_in_parallel

_PATH_TOLERANCE = 0.05
"""The largest last step, as the RMS change of eta. Its error is below the square of that."""
_MAX_TERM_CHANGE_RATIO = 6
"""No term may change any row's eta by more than this multiple of the tolerance."""
_HESSIAN_REUSE_RATIO = 4
"""Within this multiple of the tolerance, a fold computes only a new gradient."""
_MAX_ITERATION_COUNT = 100
_MAX_HALVING_COUNT = 40
_LOSS_TOLERANCE = 1e-12
"""A rise of the objective by at most this fraction is rounding."""
_MIN_BLOCK_ROW_COUNT = 4_096
_MIN_PARALLEL_OPERATION_COUNT = 20_000_000


class Expansion(NamedTuple):
    """The derivatives of the negative log-likelihood at `w`, summed over some weighted rows."""

    w: Floats
    gradient: Floats
    hessian: Floats
    information: float
    """The sum of the rows' second derivatives with respect to eta."""


def sum_expansions(expansions: Sequence[Expansion]) -> Expansion:
    """Add `expansions` at one point, over disjoint rows."""
    points, *summands = zip(*expansions, strict=True)
    return Expansion._make([points[0], *map(sum, summands)])


class Penalty(NamedTuple):
    """Σ l1·|w| + ½·Σ l2·w², with an entry per term."""

    l1: Floats
    l2: Floats

    def compute_value(self, w: Floats) -> float:
        return float(self.l1 @ np.abs(w) + self.l2 @ (w * w) / 2)


@dataclass(frozen=True, eq=False)
class LikelihoodRows:
    family: Family
    matrix: Floats
    """The standardized terms, in column-major order."""
    y: Floats
    weights: Floats

    @cached_property
    def term_magnitudes(self) -> Floats:
        return np.maximum(self.matrix.max(axis=0), -self.matrix.min(axis=0))

    def sum_losses(self, fits: Floats, ranges: Sequence[slice]) -> Floats:
        """Return the family's weighted loss over the row `ranges`, for each row of `fits`."""

        def sum_block(rows: slice) -> Floats:
            losses = self.family.loss.compute_value(
                self.y[rows], fits @ self.matrix[rows].T, None, np
            )
            return np.asarray(losses @ self.weights[rows])

        blocks = [block for rows in ranges for block in split_row_blocks(rows, max(fits.shape))]
        with np.errstate(all="ignore"):
            sums = map_in_parallel(sum_block, blocks, len(blocks) > PARALLEL_BLOCK_THRESHOLD)
            return sum(sums, np.zeros(len(fits)))

    def compute_gradient(self, eta: Floats, rows: slice) -> Floats:
        """Return the gradient over `rows`, whose linear predictor is `eta`."""
        slopes = self.family.loss.compute_derivative(self.y[rows], eta, None, np)
        return np.asarray(
            (slopes * self.weights[rows]) @ self.matrix[rows] / self.family.loss_scale
        )

    def expand_loss(self, w: Floats, ranges: Sequence[slice]) -> list[Expansion]:
        """Return an expansion for each of the row `ranges`."""

        def expand_block(rows: slice) -> Expansion:
            eta = self.matrix[rows] @ w
            curvatures = self.family.link.compute_slope(eta) * self.weights[rows]
            weighted = self.matrix[rows] * np.sqrt(curvatures)[:, None]
            gradient = self.compute_gradient(eta, rows)
            return Expansion(w, gradient, weighted.T @ weighted, float(curvatures.sum()))

        def expand_range(rows: slice) -> Expansion:
            blocks = split_row_blocks(rows, len(w), max(_MIN_BLOCK_ROW_COUNT, 8 * len(w)))
            is_long = len(blocks) > PARALLEL_BLOCK_THRESHOLD and len(ranges) == 1
            expansions = map_in_parallel(expand_block, blocks, is_long)
            return reduce(lambda *pair: sum_expansions(pair), expansions)

        is_large = self.matrix.size * len(w) > _MIN_PARALLEL_OPERATION_COUNT
        with np.errstate(all="ignore"):
            return list(map_in_parallel(expand_range, ranges, is_large and len(ranges) > 1))


def _merge_ranges(ranges: Sequence[slice]) -> list[slice]:
    """Join adjacent `ranges`."""
    starts, stops = {rows.start for rows in ranges}, {rows.stop for rows in ranges}
    return list(map(slice, sorted(starts - stops), sorted(stops - starts), strict=True))


class PathSolver:
    """Minimizes the penalized loss over `ranges` of `rows`, at penalties in geometric sequence."""

    def __init__(self, rows: LikelihoodRows, ranges: Sequence[slice], start: Floats) -> None:
        self.rows = rows
        self.total_weight = sum(float(rows.weights[indices].sum()) for indices in ranges)
        self._merged_ranges = _merge_ranges(ranges)
        self._fits = [start, start]
        self._expansion: Expansion | None = None

    @property
    def fits(self) -> Floats:
        """The solution at each penalty so far."""
        return np.array(self._fits[2:])

    def expand_loss(self, w: Floats) -> Expansion:
        return sum_expansions(self.rows.expand_loss(w, self._merged_ranges))

    def solve_next(
        self, penalty: Penalty, shared: Expansion | None = None, tolerance: float = _PATH_TOLERANCE
    ) -> bool:
        """Append the fit at `penalty`, and return whether it converged.

        `shared` is an expansion over the same rows, which is used if it is close enough.
        """
        previous, last = self._fits[-2:]
        guess = 2 * last - previous if len(self._fits) > 3 else last
        guess = np.where((guess * last <= 0) & (penalty.l1 > 0), 0, guess)
        expansion = self._find_expansion(guess, shared, tolerance)
        if not np.isfinite(expansion.information):
            expansion = self._expansion = self.expand_loss(last)
        has_converged = False
        for _ in range(_MAX_ITERATION_COUNT):
            gradient, hessian = (
                expansion.gradient + penalty.l2 * expansion.w,
                expansion.hessian.copy(),
            )
            hessian.flat[:: len(gradient) + 1] += penalty.l2
            w = minimize_quadratic(expansion.w, gradient, hessian, penalty.l1)
            if has_converged := self._is_close(expansion, w, tolerance):
                break
            # The objective stops falling at the minimum, and in a fold whose outcomes all agree.
            w, has_converged = self._search_line(expansion.w, w, penalty)
            if has_converged:
                break
            expansion = self._expansion = self.expand_loss(w)
        self._fits.append(w)
        return has_converged

    def _find_expansion(self, w: Floats, shared: Expansion | None, tolerance: float) -> Expansion:
        """Return an expansion at or near `w`, computing as little of it as `tolerance` allows."""
        candidates = list(filter(None, (self._expansion, shared)))
        for candidate in candidates:
            if self._is_close(candidate, w, tolerance):
                return candidate
        for candidate in candidates if shared else ():
            if self._is_close(candidate, w, _HESSIAN_REUSE_RATIO * tolerance):
                gradients = (
                    self.rows.compute_gradient(self.rows.matrix[rows] @ w, rows)
                    for rows in self._merged_ranges
                )
                return candidate._replace(w=w, gradient=sum(gradients, np.zeros(len(w))))
        self._expansion = self.expand_loss(w)
        return self._expansion

    def _is_close(self, expansion: Expansion, w: Floats, tolerance: float) -> bool:
        step = w - expansion.w
        return bool(
            (np.abs(step) * self.rows.term_magnitudes).max() <= _MAX_TERM_CHANGE_RATIO * tolerance
            and step @ expansion.hessian @ step <= tolerance**2 * expansion.information
        )

    def _search_line(self, start: Floats, w: Floats, penalty: Penalty) -> tuple[Floats, bool]:
        """Halve the step to `w` while the objective rises. Also return whether it is constant."""
        for _ in range(_MAX_HALVING_COUNT):
            losses = self.rows.sum_losses(np.array([start, w]), self._merged_ranges)
            penalties = penalty.compute_value(start), penalty.compute_value(w)
            before, after = losses / self.rows.family.loss_scale + penalties
            rounding_error = _LOSS_TOLERANCE * (abs(before) + 1e-3 * self.total_weight)
            if after <= before + rounding_error:
                return w, bool(after >= before - rounding_error)
            w = (w + start) / 2
        return start, True
