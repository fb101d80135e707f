"""Likelihood ratios for linear hypotheses, by maximizing a fit's likelihood under constraints.

A negative binomial keeps the full model's theta, as in R's `drop1`. Firth's penalty stays that of
the full model, which gives the penalized likelihood ratio of Heinze and Schemper (2002).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from regstudio.analysis.directions import compute_complement, get_likelihood_solution
from regstudio.analysis.fit_result import FitResult
from regstudio.arrays import Floats
from regstudio.memo import memoize
from regstudio.models.maximum_likelihood import (
    MAX_NEWTON_STEP_COUNT,
    LikelihoodSolution,
    compute_flat_start,
)
from regstudio.models.newton import Iterate, Likelihood, iterate_newton

_RELATIVE_TOLERANCE = 1e-7
"""A refit ends when Newton's step would change its statistic by less than this fraction. That
change is then added, so the error is far smaller."""
_LARGE_FIT_TOLERANCE = 1e-5
"""Replaces `_RELATIVE_TOLERANCE` for many rows, where the quadratic model is more accurate."""
_ROUNDING_TOLERANCE = 1e-14
"""As a fraction of the total loss."""
_MAX_SAMPLE_STEP_COUNT = 6

type _Objective = Callable[[Floats], Iterate]


@dataclass(frozen=True, eq=False, kw_only=True)
class _ConstrainedLikelihood(Likelihood):
    """Unlike fewer `axes`, `subspace` leaves Firth's penalty that of the full model."""

    objective: _Objective
    """A function of the full model's coordinates."""
    subspace: Floats
    """(the full model's coordinates, free coordinates)."""

    def evaluate_at(self, coordinates: Floats, is_expected: bool = False) -> Iterate:
        subspace = self.subspace
        full = self.objective(subspace @ coordinates)
        gradient, hessian = full.gradient @ subspace, subspace.T @ full.hessian @ subspace
        return replace(full, coordinates=coordinates, gradient=gradient, hessian=hessian)


@dataclass(frozen=True, eq=False)
class LikelihoodProfile:
    solution: LikelihoodSolution

    def compute_deviance_increase(self, hypothesis: Floats) -> float:
        """Return the increase if the directions in the orthonormal rows `hypothesis` are 0.

        It is NaN if the constrained likelihood has no maximum inside the range of the link.
        """
        if not len(hypothesis):
            return 0.0
        solution, free_directions = self.solution, compute_complement(hypothesis)
        full = solution.likelihood
        likelihood = _ConstrainedLikelihood(
            full.design,
            full.basis,
            full.rows,
            objective=full.evaluate_at,
            subspace=np.linalg.solve(self._factor.T, free_directions.T),
        )
        # The projected estimate maximizes the quadratic approximation, but may be out of range.
        start = free_directions @ (solution.coordinates @ self._factor)
        if self._is_large:
            approximation = replace(likelihood, objective=self._evaluate_approximation)
            iterate = self._minimize_loss(approximation, start, _MAX_SAMPLE_STEP_COUNT)
            start = start if iterate is None else iterate.coordinates + iterate.step
        if (iterate := self._minimize_loss(likelihood, start)) is None:
            flat_start = compute_flat_start(full) @ self._factor
            iterate = self._minimize_loss(likelihood, free_directions @ flat_start)
        if iterate is None:
            return math.nan
        correction = (iterate.decrement - self._optimum.decrement) / 2
        return 2 * max(self._compute_increase(iterate) - correction, 0.0) / full.family.loss_scale

    @cached_property
    def _factor(self) -> Floats:
        return np.linalg.cholesky(self.solution.information)

    @property
    def _optimum(self) -> Iterate:
        return self.solution.path.iterates[-1]

    @property
    def _is_large(self) -> bool:
        """Whether the fit itself started on a sample of the rows."""
        return bool(len(self.solution.sample_losses)) and not self.solution.likelihood.firth

    @cached_property
    def _sample(self) -> tuple[Likelihood, Iterate]:
        """The likelihood of a sample of the rows, and its iterate at the estimate."""
        sample = self.solution.likelihood.with_sampled_rows()
        return sample, sample.evaluate_at(self._optimum.coordinates)

    def _evaluate_approximation(self, coordinates: Floats) -> Iterate:
        """Return the loss to second order about the estimate, with the sample's higher orders."""
        optimum, (sample, origin) = self._optimum, self._sample
        iterate, offset = sample.evaluate_at(coordinates), coordinates - optimum.coordinates
        scale = self.solution.likelihood.total_weight / sample.total_weight
        hessian = optimum.hessian - scale * origin.hessian
        gradient = optimum.gradient - scale * origin.gradient
        loss = optimum.loss + scale * (iterate.loss - origin.loss)
        return replace(
            iterate,
            loss=loss + float((gradient + hessian @ offset / 2) @ offset),
            gradient=scale * iterate.gradient + gradient + hessian @ offset,
            hessian=scale * iterate.hessian + hessian,
        )

    def _compute_increase(self, iterate: Iterate) -> float:
        return iterate.loss - self._optimum.loss + (iterate.penalty - self._optimum.penalty)

    def _minimize_loss(
        self, likelihood: Likelihood, start: Floats, max_step_count: int = MAX_NEWTON_STEP_COUNT
    ) -> Iterate | None:
        """Return the first iterate within tolerance of the minimum; None if there is none."""
        optimum = self._optimum
        tolerance = _LARGE_FIT_TOLERANCE if self._is_large else _RELATIVE_TOLERANCE
        rounding_error = _ROUNDING_TOLERANCE * (abs(optimum.loss) + abs(optimum.penalty))
        for iterate in islice(iterate_newton(likelihood, start), max_step_count):
            max_decrement = tolerance * abs(self._compute_increase(iterate)) + rounding_error
            if iterate.decrement <= max_decrement:
                return iterate
        return None


@memoize
def get_likelihood_profile(result: FitResult) -> LikelihoodProfile | None:
    """Return None unless `result` maximizes a likelihood, and has classical standard errors."""
    solution, inference = get_likelihood_solution(result.run.estimator), result.inference
    if solution is None or inference is None or not inference.is_classical:
        return None
    return LikelihoodProfile(solution)
