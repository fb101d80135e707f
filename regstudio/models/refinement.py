"""Iterative refinement, which recovers the digits that a least-squares solution loses to rounding.

The residuals and their gradient are computed in compensated arithmetic, the correction reuses
the QR factorization, and the conversion to the user's units is exact.
"""

from fractions import Fraction

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.scaling import Scaler
from regstudio.data.terms import Basis, expand_terms
from regstudio.models.blocked_qr import split_row_blocks
from regstudio.models.double_double import DoubleDouble

_EPSILON = float(np.finfo(float).eps)
_MAX_ITERATION_COUNT = 4
_ALWAYS_REFINE_CELL_COUNT = 50_000
"""Up to this many rows × terms, the cost of refinement is negligible."""


def needs_refinement(
    design: Design, basis: Basis, w: Floats, inverse_factor: Floats, loss: float
) -> bool:
    """Return whether the bound on a coefficient's rounding error exceeds the tolerance.

    `w`, `inverse_factor` and `loss` are in the standardized basis. The bound is the first-order one
    for least squares, ε·κ·(‖w‖ + κ·‖r‖) (Higham, Accuracy and Stability of Numerical Algorithms).
    """
    row_count = design.row_counts[Partition.TRAIN]
    if not inverse_factor.size or row_count * len(w) <= _ALWAYS_REFINE_CELL_COUNT:
        return bool(inverse_factor.size)
    sensitivity = np.linalg.norm(basis.unscaling_matrix @ inverse_factor, axis=1)
    condition = np.linalg.norm(inverse_factor, axis=1).max()
    error = sensitivity * (np.linalg.norm(w) + condition * np.sqrt(loss))
    error += np.abs(basis.unscaling_matrix) @ np.abs(w) + np.abs(basis.to_coefficients(0 * w))
    # An error far below a coefficient's standard error does not justify a pass over many rows.
    tolerance = np.maximum(
        1e-13 * np.abs(basis.to_coefficients(w)), 1e-7 * sensitivity * np.sqrt(loss / row_count)
    )
    return bool((_EPSILON * error > tolerance).any())


def refine_solution(
    design: Design, basis: Basis, w: Floats, inverse_factor: Floats
) -> tuple[Floats, Floats, float]:
    """Return the refined parameters, their coefficients, and the MSE in the user's units."""
    scale = basis.target_scaler.scale
    solution = DoubleDouble.from_floats(w * scale)
    condition = float(np.linalg.norm(inverse_factor))
    for _ in range(_MAX_ITERATION_COUNT):
        gradient, mse = _compute_gradient(design, basis, solution)
        projection = gradient @ inverse_factor
        solution = solution + inverse_factor @ projection
        # Each iteration reduces the error by about ε·κ.
        remaining_error = _EPSILON * condition**2 * np.linalg.norm(projection)
        if remaining_error <= 1e-26 * np.linalg.norm(solution.high):
            break
    mse = max(mse - float(projection @ projection), 0.0)
    return solution.high / scale, _compute_coefficients(basis, solution), mse


def _compute_gradient(design: Design, basis: Basis, solution: DoubleDouble) -> tuple[Floats, float]:
    """Return the weighted means of term × residual and of residual² over the training rows."""
    row_count, weights = design.row_counts[Partition.TRAIN], design.weights
    gradient, sum_of_squares = DoubleDouble.from_floats(np.zeros(len(basis.terms))), 0.0
    for rows in split_row_blocks(slice(0, row_count), 8 * len(basis.terms)):
        terms = _compute_terms(basis, design.X[rows])
        fitted = (terms * solution[:, None]).sum_along_axis(0)
        errors = fitted + (DoubleDouble.from_floats(-design.y[rows]) + basis.target_scaler.center)
        weighted_errors = errors if weights is None else errors * weights[rows]
        gradient = gradient + (terms * weighted_errors).sum_along_axis(1)
        sum_of_squares += float(weighted_errors.high @ errors.high)
    total_weight = row_count if weights is None else float(weights[:row_count].sum())
    return -gradient.high / total_weight, sum_of_squares / total_weight


def _compute_terms(basis: Basis, X: Floats) -> DoubleDouble:
    """Return the transpose of `basis.build_matrix(X)` in double-double precision."""

    def standardize_rows(values: DoubleDouble, scaler: Scaler) -> DoubleDouble:
        return (values + -scaler.center[:, None]) * (1 / scaler.scale[:, None])

    X = basis.factors.compute_values(X)
    scaled = standardize_rows(DoubleDouble.from_floats(X.T), basis.factor_scaler)
    products: dict[tuple[int, ...], DoubleDouble] = {(i,): scaled[i] for i in range(X.shape[1])}
    products[()] = DoubleDouble.from_floats(np.ones(len(X)))
    for indices in basis.factor_indices:
        for end in range(2, len(indices) + 1):
            if indices[:end] not in products:
                products[indices[:end]] = products[indices[: end - 1]] * scaled[indices[end - 1]]
    rows = [products[indices] for indices in basis.factor_indices]
    terms = DoubleDouble(np.array([row.high for row in rows]), np.array([row.low for row in rows]))
    return terms if basis.degree <= 1 else standardize_rows(terms, basis.power_scaler)


def _compute_coefficients(basis: Basis, solution: DoubleDouble) -> Floats:
    """Convert `solution` to the user's units in rational arithmetic, rounding only the result."""

    def to_fractions(values: Floats) -> list[Fraction]:
        return [Fraction(value) for value in values.tolist()]

    def multiply_pairwise(left: list[Fraction], right: list[Fraction]) -> list[Fraction]:
        return [a * b for a, b in zip(left, right, strict=True)]

    factor = to_fractions(1 / basis.factor_scaler.scale)
    shift = multiply_pairwise(to_fractions(-basis.factor_scaler.center), factor)
    w = multiply_pairwise(solution.to_fractions(), to_fractions(1 / basis.power_scaler.scale))
    coefficients = [Fraction(0)] * len(w)
    for row, column, value in expand_terms(basis.factor_indices, shift, factor):
        coefficients[row] += value * w[column]
    if basis.has_intercept:
        offset = sum(multiply_pairwise(w, to_fractions(basis.power_scaler.center)))
        coefficients[0] += to_fractions(basis.target_scaler.center)[0] - offset
    return np.array([float(value) for value in coefficients])
