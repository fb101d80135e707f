"""Leave-one-out (LOO) errors of polynomial fits, computed without refitting.

Leaving row i out of a least-squares or ridge fit turns its residual e into e / (1 − h), where h
is its leverage (Allen 1974). For a likelihood, one Newton step from the full fit approximates the
refit (Rad and Maleki 2020).
"""

import math

import numpy as np

from regstudio.analysis.advice.row_errors import compute_null_error, compute_row_errors
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import TermSpec, build_basis
from regstudio.errors import InputError
from regstudio.memo import memoize
from regstudio.models.least_squares import build_weighted_matrix
from regstudio.models.maximum_likelihood import solve_likelihood
from regstudio.models.mean import compute_best_constant

MAX_LOO_ROWS = 4_000
_MAX_TERM_COUNT = 300
_MIN_RELATIVE_DEVIANCE = 1e-10
"""A smaller fraction of the null deviance is rounding error."""
_RIDGE_PENALTIES = np.geomspace(1e-4, 1e2, 13)
"""Relative to the mean squared singular value of the design matrix."""


def compute_loo_errors(design: Design, term_spec: TermSpec) -> Floats:
    """Return the weighted LOO error of each sampled training row, for any family but a quantile.

    A squared error is in units of the target's variance, and a deviance in those of the null fit.
    """
    if not is_within_term_limit(design, term_spec):
        raise InputError(f"Leave-one-out errors are limited to {_MAX_TERM_COUNT} terms.")
    if not design.family.loss.is_quadratic:
        return _approximate_loo_deviances(sample_training_rows(design), term_spec)
    errors: Floats = _compute_error_path(design, term_spec)[0]
    return errors


def compute_best_ridge_errors(design: Design, term_spec: TermSpec) -> Floats:
    """Return the result of `compute_loo_errors` for the best ridge fit to a gaussian target."""
    errors = _compute_error_path(design, term_spec)[1:]
    best: Floats = errors[errors.mean(axis=1).argmin()]
    return best


def is_within_term_limit(design: Design, term_spec: TermSpec) -> bool:
    if term_spec.terms:
        return len(build_basis(design, term_spec, True).factor_indices) <= _MAX_TERM_COUNT
    input_count, degree = len(design.input_names), term_spec.degree
    if term_spec.interactions:
        return math.comb(input_count + degree, input_count) <= _MAX_TERM_COUNT
    return input_count * degree <= _MAX_TERM_COUNT


def is_significantly_lower(errors: Floats, baseline_errors: Floats, min_reduction: float) -> bool:
    """Compare the paired row errors `errors` and `baseline_errors`.

    Return whether the mean is lower by the fraction `min_reduction`, and their square roots are
    lower by two standard errors.
    """
    differences = np.sqrt(baseline_errors) - np.sqrt(errors)
    is_significant = differences.mean() > 2 * differences.std() / math.sqrt(len(differences))
    return bool(is_significant and errors.mean() < (1 - min_reduction) * baseline_errors.mean())


@memoize
def _compute_error_path(design: Design, term_spec: TermSpec) -> Floats:
    """Return squared LOO errors of shape (1 + penalties, rows); index 0 is unpenalized."""
    sample = sample_training_rows(design)
    basis = build_basis(sample, term_spec, True)
    matrix = build_weighted_matrix(sample, basis, sample.get_slice(Partition.TRAIN))
    U, singular_values, _ = np.linalg.svd(matrix[:, :-1], full_matrices=False)
    eigenvalues, y = singular_values**2, matrix[:, -1]
    shrinkage = eigenvalues / (eigenvalues + eigenvalues.mean() * _RIDGE_PENALTIES[:, None])
    filter_factors = np.vstack([singular_values > 1e-9 * singular_values[0], shrinkage])
    leverage = np.minimum(filter_factors @ np.square(U.T), 1)
    residuals = y - (filter_factors * (y @ U)) @ U.T
    # A row with leverage 1, such as the only row of a level, has no LOO prediction, so 0 is used.
    errors: Floats = np.square(np.where(leverage > 1 - 1e-9, y, residuals / (1 - leverage)))
    return errors


@memoize
def _approximate_loo_deviances(sample: Design, term_spec: TermSpec) -> Floats:
    solution, rows = solve_likelihood(sample, term_spec, False), sample.get_slice(Partition.TRAIN)
    if not solution.path.has_converged:
        raise InputError("Leave-one-out errors require a likelihood with a finite maximum.")
    linearization = solution.linearization
    assert linearization.compute_working_values is not None
    roots, residuals = linearization.compute_working_values(rows)
    variances = np.square(linearization.project_rows(sample.X[rows])).sum(axis=1)
    leverage = variances * roots**2
    eta = solution.basis.predict(solution.parameters, sample.X[rows])
    loo_eta = eta - variances * roots * residuals / (1 - leverage)
    # A row with leverage 1 has no LOO prediction, so the mean is used.
    null_eta = sample.family.link.compute_eta(compute_best_constant(sample))
    loo_eta = np.where(leverage > 1 - 1e-9, null_eta, loo_eta)
    errors = compute_row_errors(sample, Partition.TRAIN, loo_eta) / compute_null_error(sample)
    if not np.isfinite(errors).all():
        raise InputError("A leave-one-out prediction is outside the range of the family.")
    return np.where(errors < _MIN_RELATIVE_DEVIANCE, 0, errors)


@memoize
def sample_training_rows(design: Design) -> Design:
    """Return `design`, or a fixed sample if it has more than `MAX_LOO_ROWS` training rows."""
    row_count = design.row_counts[Partition.TRAIN]
    if row_count <= MAX_LOO_ROWS:
        return design
    indices = np.sort(np.random.default_rng(0).choice(row_count, MAX_LOO_ROWS, replace=False))
    return design.take_training_rows(indices)
