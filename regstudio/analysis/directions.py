"""A linear model's estimate in the orthonormal directions of its linearization."""

from dataclasses import dataclass

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis
from regstudio.memo import memoize
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.maximum_likelihood import LikelihoodSolution
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.training.protocols import HasTerms


@dataclass(frozen=True, eq=False)
class Directions:
    """A linear hypothesis is a subspace of these directions."""

    basis: Basis
    """Standardized."""
    inverse_factor: Floats
    """(terms, directions): the parameters of each direction, up to a common factor."""
    coordinates: Floats
    """The estimate along each direction."""
    null_space: Floats
    """Orthonormal columns that span the changes of the parameters which leave the fit intact."""
    is_independent: Bools


def get_likelihood_solution(estimator: object) -> LikelihoodSolution | None:
    """Return None unless `estimator` is a linear model that Newton's method solves."""
    return estimator.solution if isinstance(estimator, GeneralizedLinearEstimator) else None


@memoize
def compute_directions(result: FitResult) -> Directions:
    """Return the directions of `result`, which must be a linear model with inference."""
    estimator = result.run.estimator
    assert isinstance(estimator, HasTerms)
    if (solution := get_likelihood_solution(estimator)) is None:
        fit = solve_least_squares(result.design, estimator.term_spec)
        estimate = estimator.sparsity if isinstance(estimator, QuantileEstimator) else fit
        assert not isinstance(estimate, str)
        return Directions(
            fit.basis,
            estimate.inverse_factor,
            estimate.coordinates,
            fit.null_space,
            fit.is_independent,
        )
    factor, least_squares = np.linalg.cholesky(solution.information), solution.least_squares
    inverse_factor = solution.likelihood.to_parameters(np.linalg.inv(factor)).T
    return Directions(
        solution.basis,
        inverse_factor,
        solution.coordinates @ factor,
        inverse_factor[:, :0] if least_squares is None else least_squares.null_space,
        solution.is_independent,
    )


def compute_overall_hypothesis(result: FitResult) -> Floats:
    """Return orthonormal rows that span the directions which a constant fit lacks.

    If the terms span no constant, the null model is 0 and lacks all directions.
    """
    estimator, directions = result.run.estimator, compute_directions(result)
    assert isinstance(estimator, HasTerms)
    if not estimator.has_constant:
        return np.eye(len(directions.coordinates))
    mask, parameters = directions.is_independent, _fit_constant(result.design, estimator)
    constant = np.linalg.solve(directions.inverse_factor[mask], parameters[mask])
    return compute_complement(constant[None])


def compute_complement(rows: Floats) -> Floats:
    """Return orthonormal rows that span the orthogonal complement of the independent `rows`."""
    return np.linalg.qr(rows.T, "complete").Q.T[len(rows) :]


def _fit_constant(design: Design, estimator: HasTerms) -> Floats:
    """Return the standardized parameters whose terms sum to 1 in every training row."""
    if estimator.term_spec.intercept:
        return np.eye(1, len(estimator.coefficient_names)).ravel()
    fit, rows = solve_least_squares(design, estimator.term_spec), design.get_slice(Partition.TRAIN)
    weights = None if design.weights is None else design.weights[rows]
    means = np.average(fit.basis.build_matrix(design.X[rows]), axis=0, weights=weights)
    return np.asarray(fit.inverse_factor @ (means @ fit.inverse_factor))
