"""The target's density at the fitted quantile, on which the coefficients' covariance depends.

Hendricks and Koenker (1992) estimate it for each row, from the distance between the fits of two
nearby quantiles. R's `summary.rq` calls the resulting sandwich "nid".
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import TermSpec
from regstudio.i18n import gettext
from regstudio.models.least_squares import LeastSquaresSolution, solve_least_squares
from regstudio.models.mean import compute_relative_weights
from regstudio.models.quantile.solution import build_program, solve_quantile_regression
from regstudio.models.quantile.solver import solve_program
from regstudio.training.linearization import Linearization

_ZERO_TOLERANCE = 1e-9
"""A residual or a distance is 0 if it is at most this fraction of a typical one."""
_MIN_DENSITY = 1e-12
"""Replaces a relative density of 0, so that the row keeps its score."""
_MIN_EIGENVALUE_RATIO = 1e-9
_MIN_TAIL_ROW_COUNT = 5


@dataclass(frozen=True, eq=False)
class SparsityEstimate:
    """Arrays have an entry per training row."""

    least_squares: LeastSquaresSolution
    parameters: Floats
    quantile: float
    sparsity: float
    """The median of the reciprocal densities, in the target's units."""
    densities: Floats
    """Multiplied by `sparsity`."""
    weights: Floats
    is_above: Bools
    inverse_factor: Floats
    """(terms, directions) that are orthonormal under `weights` times `densities`."""

    @property
    def coordinates(self) -> Floats:
        """The fit along the directions, in the target's units."""
        return self._to_coordinates(self.parameters)

    def measure_distance(self, parameters: Floats) -> float:
        """Return the distance of standardized `parameters` from the fit, in standard errors."""
        with np.errstate(all="ignore"):
            distance = float(np.linalg.norm(self._to_coordinates(parameters - self.parameters)))
        return distance / (self.sparsity * math.sqrt(self.quantile * (1 - self.quantile)))

    def _to_coordinates(self, parameters: Floats) -> Floats:
        fit, mask = self.least_squares, self.least_squares.is_independent
        coordinates = np.linalg.solve(self.inverse_factor[mask], parameters[mask])
        return np.asarray(coordinates * fit.basis.target_scaler.scale)

    @cached_property
    def linearization(self) -> Linearization:
        fit, directions, quantile = self.least_squares, self.inverse_factor, self.quantile
        unscaled = fit.basis.unscaling_matrix @ directions / fit.basis.target_scaler.scale

        def compute_working_values(rows: slice) -> tuple[Floats, Floats]:
            roots = np.sqrt(self.weights[rows] * self.densities[rows])
            scores = self.weights[rows] * (quantile - ~self.is_above[rows])
            return roots, self.sparsity * scores / roots

        residual_df = len(self.weights) - directions.shape[1]
        return Linearization(
            fit.is_independent,
            fit.eliminate_redundant_terms(unscaled.T).T,
            lambda X: fit.basis.build_matrix(X) @ directions,
            residual_df * quantile * (1 - quantile) * self.sparsity**2,
            compute_working_values,
        )


def compute_bandwidth(quantile: float, row_count: int) -> float:
    """Return Hall and Sheather's (1988) bandwidth, halved until it stays inside (0, 1)."""
    normal = NormalDist()
    z = normal.inv_cdf(quantile)
    cube = normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z * z + 1) / row_count
    bandwidth = float(cube ** (1 / 3))
    while bandwidth >= min(quantile, 1 - quantile):
        bandwidth /= 2
    return bandwidth


def estimate_sparsity(design: Design, term_spec: TermSpec) -> SparsityEstimate | str:
    """Return the estimate, or the reason why the rows do not allow one."""
    least_squares = solve_least_squares(design, term_spec)
    solution = solve_quantile_regression(design, term_spec)
    program, fit = build_program(design, least_squares), solution.coordinates
    (row_count, rank), quantile = program.X.shape, program.quantile
    if row_count * min(quantile, 1 - quantile) < max(_MIN_TAIL_ROW_COUNT, rank) or not rank:
        return gettext(
            "No standard errors, tests or bands: too few rows lie beyond this quantile to "
            "estimate the density of the target there."
        )
    weights = compute_relative_weights(design, Partition.TRAIN)
    weights = np.ones(row_count) if weights is None else weights
    bandwidth = compute_bandwidth(quantile, row_count)
    lower, upper = (
        solve_program(replace(program, quantile=quantile + offset), fit)[1].fits[0]
        for offset in (-bandwidth, bandwidth)
    )
    spacings = program.X @ (upper - lower) / weights
    residuals, spacing = (program.y - program.X @ fit) / weights, float(np.median(spacings))
    tolerance = _ZERO_TOLERANCE * spacing + 1e-13 * float(np.linalg.norm(fit))
    tie_count = np.count_nonzero(np.abs(residuals) <= tolerance) - rank
    if spacing <= tolerance or tie_count > bandwidth * row_count:
        return gettext(
            "No standard errors, tests or bands: many rows lie exactly on the fit, and those of "
            "a quantile hold only for a continuous target."
        )
    # Where the two fits meet or cross, the density counts as 0, as in R.
    is_open = spacings > tolerance
    for fill_value in (_MIN_DENSITY, 1.0):
        densities = np.where(is_open, spacing / np.maximum(spacings, tolerance), fill_value)
        scaled = program.X * np.sqrt(densities / weights)[:, None]
        curvatures, axes = np.linalg.eigh(scaled.T @ scaled)
        # If they meet in every row of a rare level, those rows get the median density instead.
        if curvatures[0] > _MIN_EIGENVALUE_RATIO * row_count:
            break
    return SparsityEstimate(
        least_squares,
        solution.parameters,
        quantile,
        spacing / (2 * bandwidth) * float(least_squares.basis.target_scaler.scale[0]),
        densities,
        weights,
        residuals > tolerance,
        least_squares.inverse_factor @ (axes / np.sqrt(curvatures)),
    )
