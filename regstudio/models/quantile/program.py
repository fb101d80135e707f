"""The linear program of a quantile regression."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regstudio.arrays import Floats, Ints

_INFINITESIMAL = 1e-100


@dataclass(frozen=True, eq=False)
class QuantileProgram:
    """Minimize over b the summed pinball loss of `y` − `X`·b. Rows are multiplied by their weights.

    `X` has full rank and is well conditioned.
    """

    X: Floats
    y: Floats
    perturbation: Floats
    """Random values. An infinitesimal multiple, added to `y`, breaks ties (Charnes 1952)."""
    quantile: float
    tie_tolerance: float = 1e-13
    """A residual is 0 if it is at most this fraction of the terms that cancel in it."""

    @cached_property
    def row_norms(self) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", self.X, self.X)))

    def take_rows(self, rows: Ints, weights: Floats) -> QuantileProgram:
        return replace(
            self,
            X=self.X[rows] * weights[:, None],
            y=self.y[rows] * weights,
            perturbation=self.perturbation[rows] * weights,
        )

    def solve_vertex(self, basic_rows: Ints) -> Floats:
        """Return the fits through `basic_rows` of `y` and of `perturbation`, as two rows."""
        targets = np.column_stack([self.y[basic_rows], self.perturbation[basic_rows]])
        return np.asarray(np.linalg.solve(self.X[basic_rows], targets).T)

    def compute_residuals(self, vertex: Floats) -> Floats:
        """Return the residuals at a result of `solve_vertex`, with infinitesimals for ties."""
        residuals: Floats = self.y - self.X @ vertex[0]
        tolerances = self.tie_tolerance * np.linalg.norm(vertex[0]) * self.row_norms
        ties = np.flatnonzero(np.abs(residuals) <= tolerances)
        residuals[ties] = _INFINITESIMAL * (self.perturbation[ties] - self.X[ties] @ vertex[1])
        return residuals
