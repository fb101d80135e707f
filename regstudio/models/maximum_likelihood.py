"""The maximum-likelihood fit of a generalized linear model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis, TermSpec, build_basis
from regstudio.errors import InputError
from regstudio.families.counts import NegativeBinomialFamily
from regstudio.families.links import IDENTITY_LINK
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.least_squares import LeastSquaresSolution, solve_least_squares
from regstudio.models.negative_binomial import estimate_theta
from regstudio.models.newton import Block, Iterate, Likelihood, iterate_newton
from regstudio.models.separation import Separation, find_separation
from regstudio.training.linearization import Linearization

MAX_NEWTON_STEP_COUNT = 200
_MIN_SAMPLED_ROW_COUNT = 200_000
_MAX_SAMPLE_STEP_COUNT = 12
_MAX_SAMPLE_CONDITION = 100
_STEP_TOLERANCE = 1e-10
"""As a fraction of the coordinates' norm, or of 1 if that is larger."""
_SMALL_STEP = 1e-6
"""A step this small ends a fit if rounding, or the cost of many rows, argues against another."""
_STALLED_DECREMENT = 1e-9
"""In observations' losses. A large step that gains less than this suggests separation."""
_MAX_THETA_ROUND_COUNT = 100


@dataclass(frozen=True, eq=False)
class NewtonPath:
    iterates: tuple[Iterate, ...]
    has_converged: bool
    separation: Separation | None = None


@dataclass(frozen=True, eq=False)
class LikelihoodSolution:
    """The fit to the training rows, in the standardized basis of `likelihood`."""

    likelihood: Likelihood
    path: NewtonPath
    sample_trajectory: Floats
    """The coordinates of the first steps, if a sample of the rows took them."""
    sample_losses: Floats
    least_squares: LeastSquaresSolution | None
    """The source of the likelihood's axes, unless the terms are far from collinear."""

    @property
    def basis(self) -> Basis:
        return self.likelihood.basis

    @property
    def coordinates(self) -> Floats:
        return self.path.iterates[-1].coordinates

    @cached_property
    def trajectory(self) -> Floats:
        """The coordinates at every step."""
        return np.vstack([self.sample_trajectory, *(i.coordinates for i in self.path.iterates)])

    @cached_property
    def losses(self) -> Floats:
        """The mean loss at every step."""
        totals = np.array([iterate.loss for iterate in self.path.iterates])
        return np.append(self.sample_losses, totals / self.likelihood.total_weight)

    @cached_property
    def parameters(self) -> Floats:
        return self.likelihood.to_parameters(self.coordinates)

    @property
    def is_independent(self) -> Bools:
        """False for redundant terms, whose parameters are fixed at 0."""
        if self.least_squares is None:
            return np.ones(len(self.parameters), bool)
        return self.least_squares.is_independent

    def eliminate_redundant_terms(self, coefficients: Floats) -> Floats:
        if self.least_squares is None:
            return coefficients
        return self.least_squares.eliminate_redundant_terms(coefficients)

    @cached_property
    def _expected_iterate(self) -> Iterate:
        """The last iterate, with the expected Hessian and no penalty."""
        if self.likelihood.firth or self.likelihood.loss.compute_curvature is not None:
            return self.likelihood.evaluate_at(self.coordinates, is_expected=True)
        return self.path.iterates[-1]

    @property
    def information(self) -> Floats:
        """Fisher's information about the coordinates, for a dispersion of 1."""
        return self._expected_iterate.hessian / self.likelihood.family.loss_scale

    @cached_property
    def linearization(self) -> Linearization:
        """The weighted least-squares problem that is equivalent at the maximum."""
        likelihood, basis, family = self.likelihood, self.basis, self.likelihood.family
        inverse_factor = np.linalg.inv(np.linalg.cholesky(self.information))
        directions = likelihood.to_parameters(inverse_factor).T

        def compute_working_values(rows: slice) -> tuple[Floats, Floats]:
            design, delta = likelihood.design, likelihood.compute_delta(rows)
            eta = basis.predict(self.parameters, design.X[rows])
            weights = 1.0 if design.weights is None else design.weights[rows]
            return family.compute_working_values(design.y[rows], eta, weights, delta)

        return Linearization(
            self.is_independent,
            self.eliminate_redundant_terms((basis.unscaling_matrix @ directions).T).T,
            lambda X: basis.build_matrix(X) @ directions,
            self._expected_iterate.pearson_statistic,
            compute_working_values,
        )


@memoize
def solve_likelihood(design: Design, term_spec: TermSpec, firth: bool) -> LikelihoodSolution:
    basis, rows = build_basis(design, term_spec, True), design.get_slice(Partition.TRAIN)
    likelihood, least_squares = Likelihood(design, basis, rows), None
    is_large = rows.stop >= _MIN_SAMPLED_ROW_COUNT
    if not (is_large and _is_well_conditioned(likelihood.with_sampled_rows())):
        # In these coordinates the terms are orthonormal, so the Hessian loses no digits to them.
        least_squares = solve_least_squares(design, term_spec)
        likelihood = replace(likelihood, axes=least_squares.inverse_factor)
    start = compute_flat_start(likelihood)
    if isinstance(design.family, NegativeBinomialFamily):
        likelihood = replace(likelihood, theta=fit_theta(likelihood, start)[0])

    sample = likelihood.with_sampled_rows() if is_large else likelihood
    sample_iterates: list[Iterate] = []
    if is_large and (path := _run_sample_steps(sample, start)).has_converged:
        *sample_iterates, last_iterate = path.iterates
        start = last_iterate.coordinates
    likelihood = replace(likelihood, firth=firth)
    return LikelihoodSolution(
        likelihood,
        maximize_likelihood(likelihood, start),
        np.reshape([iterate.coordinates for iterate in sample_iterates], (-1, len(start))),
        np.array([iterate.loss for iterate in sample_iterates]) / sample.total_weight,
        least_squares,
    )


def compute_flat_start(likelihood: Likelihood) -> Floats:
    """Return the coordinates that come nearest to predicting the mean for every row."""
    design, basis, rows = likelihood.design, likelihood.basis, likelihood.rows
    weights = None if design.weights is None else design.weights[rows]
    with np.errstate(all="ignore"):
        eta = design.family.link.compute_eta(np.average(design.y[rows], weights=weights))
    if likelihood.axes is None and basis.has_intercept:
        return np.asarray(eta * np.eye(len(basis.factor_indices))[0])

    def sum_products(block: Block) -> Floats:
        weighted = block.matrix.T * block.weights
        return np.column_stack([weighted @ block.matrix, weighted.sum(axis=1)])

    products = np.sum(list(likelihood.map_blocks(sum_products)), axis=0)
    return np.asarray(eta * np.linalg.solve(products[:, :-1], products[:, -1]))


def maximize_likelihood(likelihood: Likelihood, start: Floats) -> NewtonPath:
    """Take Newton's steps from `start` until they converge, or show separation."""
    design, iterates, previous_size = likelihood.design, [], math.inf
    unit_weight = 1.0 if design.weights is None else float(design.case_weights.mean())
    can_separate = design.family.has_known_dispersion and not likelihood.firth
    is_large = len(design.y[likelihood.rows]) >= _MIN_SAMPLED_ROW_COUNT
    for iterate in iterate_newton(likelihood, start):
        iterates.append(iterate)
        scale = max(float(np.linalg.norm(iterate.coordinates)), _get_eta_unit(design))
        size = float(np.linalg.norm(iterate.step)) / scale
        is_stalled = iterate.decrement < _STALLED_DECREMENT * unit_weight
        is_suspect = can_separate and is_stalled and _has_flat_direction(iterate, unit_weight)
        if is_suspect and (separation := find_separation(likelihood, iterate, unit_weight)):
            return NewtonPath(tuple(iterates), False, separation)
        if is_large and size <= _SMALL_STEP:
            return NewtonPath((*iterates, iterate.extrapolate_step()), True)
        if size <= _STEP_TOLERANCE or previous_size <= size <= _SMALL_STEP:
            return NewtonPath(tuple(iterates), True)
        if len(iterates) > MAX_NEWTON_STEP_COUNT:
            break
        previous_size = size
    if not iterates:
        message = gettext(
            "With the {link} link, a flat start predicts a mean that the {family} family cannot "
            "have. Include the intercept, or choose another link.",
            link=design.family.link.name,
            family=design.family.name,
        )
        raise InputError(message, "link")
    return NewtonPath(tuple(iterates), False)


def fit_theta(likelihood: Likelihood, start: Floats) -> tuple[float, Floats]:
    """Return the negative binomial's theta and the coordinates, by maximizing each in turn."""
    design, rows, theta = likelihood.design, likelihood.rows, None
    sizes = 1.0 if design.sizes is None else design.sizes[rows]
    counts = np.rint(design.y[rows] * sizes)
    for _ in range(_MAX_THETA_ROUND_COUNT):
        path = maximize_likelihood(replace(likelihood, theta=theta), start)
        coordinates = path.iterates[-1].coordinates
        start = coordinates if path.has_converged else start
        eta = likelihood.basis.predict(likelihood.to_parameters(coordinates), design.X[rows])
        means = design.family.link.compute_mean(eta) * sizes
        previous_theta, theta = theta, estimate_theta(counts, means, design.case_weights[rows])
        if previous_theta and abs(1 / theta - 1 / previous_theta) <= 1e-10 / theta + 1e-12:
            break
    assert theta is not None
    return theta, coordinates


def _has_flat_direction(iterate: Iterate, unit_weight: float) -> bool:
    """Return whether some direction has far less curvature than one observation gives."""
    return bool(np.linalg.eigvalsh(iterate.hessian).min(initial=np.inf) < unit_weight)


def _is_well_conditioned(sample: Likelihood) -> bool:
    gram_matrix = sum(sample.map_blocks(lambda block: block.matrix.T @ block.matrix))
    eigenvalues = np.linalg.eigvalsh(gram_matrix)
    is_finite = np.isfinite(eigenvalues).all()
    return bool(is_finite and eigenvalues[-1] < _MAX_SAMPLE_CONDITION**2 * eigenvalues[0])


def _run_sample_steps(sample: Likelihood, start: Floats) -> NewtonPath:
    """Approach the maximum for `sample`, to well within its own sampling error."""
    iterates = []
    for iterate in islice(iterate_newton(sample, start), _MAX_SAMPLE_STEP_COUNT):
        iterates.append(iterate)
        if np.linalg.norm(iterate.step) < 1e-3 * np.linalg.norm(iterate.coordinates):
            return NewtonPath(tuple(iterates), True)
    return NewtonPath(tuple(iterates), False)


def _get_eta_unit(design: Design) -> float:
    """Return the size of a notable change in eta; 0 if eta has the target's own units."""
    return 0.0 if design.family.link is IDENTITY_LINK else 1.0
