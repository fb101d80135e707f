"""Least squares by one blocked QR factorization, whose factor R summarizes all rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis, TermSpec, build_basis
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.memo import memoize_per_degree
from regstudio.models.blocked_qr import (
    compute_r_factor,
    find_independent_columns,
    solve_column_subset,
)
from regstudio.models.refinement import needs_refinement, refine_solution
from regstudio.training.linearization import Linearization


@dataclass(frozen=True, eq=False)
class QRFactor:
    """R and r such that the weighted MSE of parameters w, on the scaled target, is ‖R·w − r‖²."""

    R: Floats
    r: Floats

    def compute_losses(self, parameters: Floats) -> Floats:
        # Unlike a matrix product, `matvec` rounds each step's loss independently of the batch.
        errors = np.matvec(self.R, parameters) - self.r
        losses: Floats = np.vecdot(errors, errors)
        return losses


def build_weighted_matrix(design: Design, basis: Basis, rows: slice | Ints) -> Floats:
    """Return [terms, scaled target] for `rows`, each times the square root of its weight."""
    y = design.y[rows]
    matrix = np.empty((len(y), len(basis.terms) + 1), order="F")
    basis.write_matrix(design.X[rows], matrix[:, :-1])
    matrix[:, -1] = basis.target_scaler.transform(y)
    if design.weights is not None:
        matrix *= np.sqrt(design.weights[rows, None])
    return matrix


def compute_total_weight(design: Design, partition: Partition = Partition.TRAIN) -> float:
    weights = design.weights
    return float(
        design.row_counts[partition]
        if weights is None
        else weights[design.get_slice(partition)].sum()
    )


@memoize_per_degree
def factorize_design(
    design: Design, term_spec: TermSpec, standardize: bool, partition: Partition
) -> QRFactor:
    basis = build_basis(design, term_spec, standardize)
    column_count = len(basis.terms) + 1
    with np.errstate(all="ignore"):
        R = compute_r_factor(
            lambda rows: build_weighted_matrix(design, basis, rows),
            design.get_slice(partition),
            column_count,
        )
        R /= np.sqrt(compute_total_weight(design, partition))
        if not np.isfinite(R.T @ R).all():
            raise InputError(gettext("These powers are too large for floating point."), "degree")
    return QRFactor(np.ascontiguousarray(R[:, :-1]), R[:, -1].copy())


@dataclass(frozen=True, eq=False)
class LeastSquaresSolution:
    """The exact fit to the training rows, in the standardized `basis`."""

    basis: Basis
    factor: QRFactor
    is_independent: Bools
    """False for redundant terms, whose parameters are fixed at 0."""
    parameters: Floats
    inverse_factor: Floats
    """The (terms, independent terms) inverse of the independent terms' triangular factor."""
    coefficients: Floats
    """In the user's units, with digits that converting `parameters` would lose."""
    mse: float
    total_weight: float
    """The training rows' total weight."""
    elimination_matrix: Floats | None
    """Where needed, the matrix that moves redundant terms' coefficients onto the other terms."""

    def eliminate_redundant_terms(self, coefficients: Floats) -> Floats:
        """Return equivalent `coefficients` (..., terms) that are 0 for each redundant term."""
        if self.elimination_matrix is None:
            return coefficients
        equivalent: Floats = np.matvec(self.elimination_matrix, coefficients)
        return equivalent

    @cached_property
    def original_inverse_factor(self) -> Floats:
        """`inverse_factor` for the coefficients: one of its columns raises the MSE by 1."""
        unscaled = self.basis.unscaling_matrix @ self.inverse_factor
        return self.eliminate_redundant_terms(unscaled.T).T / self.basis.target_scaler.scale

    @cached_property
    def coordinates(self) -> Floats:
        """The fit along the orthonormal directions of `linearization`, in the target's units."""
        mask, scale = self.is_independent, self.basis.target_scaler.scale[0]
        coordinates = np.linalg.solve(self.inverse_factor[mask], self.parameters[mask])
        return np.asarray(coordinates * scale * np.sqrt(self.total_weight))

    @cached_property
    def null_space(self) -> Floats:
        """Orthonormal columns that span the changes of `parameters` which leave the fit intact."""
        if self.is_independent.all():
            return self.inverse_factor[:, :0]
        vectors = _compute_null_vectors(self.factor.R, self.is_independent, self.inverse_factor)
        return np.linalg.qr(vectors).Q

    @cached_property
    def linearization(self) -> Linearization:
        basis, covariance_factor = self.basis, self.inverse_factor / np.sqrt(self.total_weight)
        return Linearization(
            self.is_independent,
            self.original_inverse_factor / np.sqrt(self.total_weight),
            lambda X: basis.build_matrix(X) @ covariance_factor,
            self.mse * self.total_weight,
        )


@memoize_per_degree
def solve_least_squares(design: Design, term_spec: TermSpec) -> LeastSquaresSolution:
    basis = build_basis(design, term_spec, True)
    factor = factorize_design(design, term_spec, True, Partition.TRAIN)
    is_independent = find_independent_columns(factor.R, basis.rounding_errors)
    w, inverse_factor = solve_column_subset(factor.R, factor.r, is_independent)
    loss = float(factor.compute_losses(w))
    with np.errstate(all="ignore"):
        coefficients = basis.to_coefficients(w)
        mse = loss * float(basis.target_scaler.scale[0]) ** 2
        if not np.isfinite(coefficients).all():
            message = gettext("These coefficients are too large for floating point.")
            raise InputError(message, "degree")
        if needs_refinement(design, basis, w, inverse_factor, loss):
            w, coefficients, mse = refine_solution(design, basis, w, inverse_factor)
    elimination_matrix = _build_elimination_matrix(basis, factor.R, is_independent, inverse_factor)
    coefficients = coefficients if elimination_matrix is None else elimination_matrix @ coefficients
    total_weight = compute_total_weight(design)
    return LeastSquaresSolution(
        basis,
        factor,
        is_independent,
        w,
        inverse_factor,
        coefficients,
        mse,
        total_weight,
        elimination_matrix,
    )


def _compute_null_vectors(R: Floats, is_independent: Bools, inverse_factor: Floats) -> Floats:
    """Return each redundant term minus its projection on the others, as parameters in columns."""
    projections = inverse_factor @ ((R @ inverse_factor).T @ R[:, ~is_independent])
    return np.asarray(np.eye(len(is_independent))[:, ~is_independent] - projections)


def _build_elimination_matrix(
    basis: Basis, R: Floats, is_independent: Bools, inverse_factor: Floats
) -> Floats | None:
    """Return the matrix that zeroes redundant terms' coefficients, or None if they are 0 already.

    Expanding an independent (x − mean)² gives x a coefficient, even if x is redundant.
    """
    if basis.degree <= 1 or not basis.unscaling_matrix[~is_independent][:, is_independent].any():
        return None
    identity = np.eye(len(is_independent))
    null_space = basis.unscaling_matrix @ _compute_null_vectors(R, is_independent, inverse_factor)
    elimination_matrix: Floats = identity - null_space @ np.linalg.solve(
        null_space[~is_independent], identity[~is_independent]
    )
    elimination_matrix[~is_independent] = 0
    return elimination_matrix
