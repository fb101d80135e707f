"""A type II test for each effect of a linear model, as R's `car::Anova`.

An effect is tested after all the others, except for the interactions that contain it. Each
hypothesis is a subspace of the fit's orthonormal directions, so no Wald or least-squares test reads
the rows. A likelihood with classical standard errors is refitted for likelihood-ratio tests.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.directions import Directions, compute_complement, compute_directions
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import Inference, compute_wald_f
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.likelihood_ratio import get_likelihood_profile
from regstudio.arrays import Floats
from regstudio.data.effects import Component, Effect
from regstudio.memo import memoize
from regstudio.training.protocols import HasTerms

ESTIMABILITY_TOLERANCE = 1e-8
"""The largest component along the design's null space that an estimable unit vector may have."""
_MAX_CACHED_REFIT_COUNT = 10_000


@dataclass(frozen=True)
class TermTest:
    name: str
    degrees_of_freedom: int
    """The numerator's. It is 0 if the other effects span this one."""
    statistic: float
    """F or χ²; NaN if the effect is redundant, its covariance is singular, or the fit is exact."""
    p: float


@memoize
def compute_term_tests(result: FitResult) -> tuple[TermTest, ...]:
    """Return a test per effect; none unless `result` is a linear model with valid inference."""
    return tuple(iterate_term_tests(result))


def iterate_term_tests(result: FitResult) -> Iterator[TermTest]:
    """Yield `compute_term_tests` one at a time. `result` caches the refits."""
    estimator, inference = result.run.estimator, result.inference
    if inference is None or not isinstance(estimator, HasTerms):
        return
    directions, profile = compute_directions(result), get_likelihood_profile(result)
    effects, is_exact = directions.basis.effects, is_exact_fit(inference)

    for effect, interactions in find_interactions(effects).items():
        indices = [index for interaction in interactions for index in effects[interaction]]
        all_indices = [*effects[effect], *indices]
        ignored = _compute_hypothesis(directions, indices)
        tested = _compute_hypothesis(directions, all_indices)
        if len(ignored):
            tested = compute_complement(ignored @ tested.T) @ tested
        if not (df := len(tested)) or is_exact:
            f = math.nan
        elif profile is None:
            f = _compute_f(inference, directions.coordinates, tested, ignored)
        else:
            increase = _compute_deviance_increase(result, frozenset(all_indices))
            increase -= _compute_deviance_increase(result, frozenset(indices))
            f = inference.compute_deviance_f(increase, df)
        statistic, p = inference.convert_f(f, df), inference.compute_f_p_value(f, df)
        yield TermTest(directions.basis.format_effect(effect), df, statistic, p)


def _refit_without_terms(result: FitResult, indices: frozenset[int]) -> float:
    """Return the increase in deviance without the coefficients at `indices`."""
    profile = get_likelihood_profile(result)
    assert profile is not None
    hypothesis = _compute_hypothesis(compute_directions(result), sorted(indices))
    return profile.compute_deviance_increase(hypothesis)


_compute_deviance_increase = memoize(_refit_without_terms, _MAX_CACHED_REFIT_COUNT)


def requires_refits(result: FitResult) -> bool:
    """Return whether the term tests are likelihood-ratio tests, each of which reads the rows."""
    return get_likelihood_profile(result) is not None


def has_joint_tests(estimator: object) -> bool:
    """Return whether some effect's test differs from the t test of a single coefficient."""
    effects = estimator.basis.effects if isinstance(estimator, HasTerms) else {}
    return any(len(indices) > 1 for indices in effects.values()) or any(
        find_interactions(effects).values()
    )


def find_interactions(effects: Iterable[Effect]) -> dict[Effect, list[Effect]]:
    """Return, for each of `effects`, those of them to which it is marginal."""
    effects = list(effects)
    # The index avoids comparing all pairs of what may be thousands of effects.
    effects_by_power: dict[tuple[Component, int], list[Effect]] = {}
    for effect in effects:
        for power in effect.powers:
            effects_by_power.setdefault(power, []).append(effect)
    return {
        effect: list(filter(effect.is_marginal_to, effects_by_power[effect.powers[0]]))
        for effect in effects
    }


def _compute_hypothesis(directions: Directions, indices: list[int]) -> Floats:
    """Return orthonormal rows that span the directions lost with the coefficients at `indices`."""
    if not indices:
        return directions.inverse_factor[:0]
    # The coefficients in the user's units are nearly collinear for inputs such as years. The
    # reduced row echelon form states the same constraints on the standardized parameters.
    constraints = directions.basis.unscaling_matrix[indices]
    constraints = constraints / constraints[:, indices].diagonal()[:, None]
    pivots = constraints[:, indices]
    constraints[:, indices] = 0
    is_used = constraints.any(axis=0)
    if not (is_used.any() or directions.null_space.size):
        return _orthonormalize_rows(directions.inverse_factor[indices])
    constraints[:, is_used] = np.linalg.solve(pivots, constraints[:, is_used])
    constraints[:, indices] = np.eye(len(indices))
    if directions.null_space.size:
        constraints = _orthonormalize_rows(constraints)
        U, singular_values, _ = np.linalg.svd(constraints @ directions.null_space)
        constraints = (
            U.T[np.count_nonzero(singular_values > ESTIMABILITY_TOLERANCE) :] @ constraints
        )
    is_used = constraints.any(axis=0)
    return _orthonormalize_rows(constraints[:, is_used] @ directions.inverse_factor[is_used])


def _orthonormalize_rows(matrix: Floats) -> Floats:
    return np.linalg.qr(matrix.T).Q.T


def _compute_f(inference: Inference, coordinates: Floats, tested: Floats, ignored: Floats) -> float:
    """Return Wald's F of the `tested` directions, conditional on the `ignored` ones."""
    root = inference.direction_covariance_root
    if isinstance(root, float):
        return float(np.mean((tested @ coordinates / root) ** 2))
    joint = np.vstack([tested, ignored])
    if math.isnan(compute_wald_f(joint @ coordinates, joint @ root)):
        return math.nan
    # Directions that are orthogonal over the rows are correlated under a sandwich covariance.
    tested = tested - np.linalg.lstsq((ignored @ root).T, (tested @ root).T)[0].T @ ignored
    return compute_wald_f(tested @ coordinates, tested @ root)
