"""The paths of all rows and of each fold, traced together so that they share passes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from regstudio.arrays import Floats
from regstudio.models.penalized.proximal_newton import (
    Expansion,
    LikelihoodRows,
    PathSolver,
    Penalty,
    sum_expansions,
)

_FOLD_TOLERANCE = 0.1
"""It changes held-out losses by far less than their standard error."""
_MAX_LOSS = 1e100
"""Replaces a deviance that overflows at a held-out row far from the others."""


class CrossValidationSolver(PathSolver):
    """The solver of all rows. Each of `folds` indexes its training and held-out `ranges`."""

    def __init__(
        self,
        rows: LikelihoodRows,
        ranges: Sequence[slice],
        folds: Sequence[tuple[list[int], int]],
        start: Floats,
    ) -> None:
        super().__init__(rows, ranges, start)
        self._ranges, self._folds = ranges, folds
        self._range_expansions: list[Expansion] = []
        self._fold_solvers = [
            PathSolver(rows, [ranges[i] for i in indices], start) for indices, _ in folds
        ]

    def expand_loss(self, w: Floats) -> Expansion:
        self._range_expansions = self.rows.expand_loss(w, self._ranges)
        return sum_expansions(self._range_expansions)

    def solve_penalties(self, builders: Iterable[Callable[[float], Penalty]]) -> None:
        """Advance every path. Each of `builders` maps a path's total weight to its next penalty."""
        for build_penalty in builders:
            self.solve_next(build_penalty(self.total_weight))
            for solver, (indices, _) in zip(self._fold_solvers, self._folds, strict=True):
                shared = sum_expansions([self._range_expansions[i] for i in indices])
                solver.solve_next(build_penalty(solver.total_weight), shared, _FOLD_TOLERANCE)

    def compute_held_out_losses(self) -> Floats:
        """Return the mean losses as (folds, penalties); one row of NaN if there are no folds."""
        losses = np.full((max(len(self._folds), 1), len(self.fits)), np.nan)
        for index, (_, held_out_index) in enumerate(self._folds):
            fits, held_out = self._fold_solvers[index].fits, self._ranges[held_out_index]
            sums = self.rows.sum_losses(fits, [held_out])
            losses[index] = np.fmin(sums / self.rows.weights[held_out].sum(), _MAX_LOSS)
        return losses
