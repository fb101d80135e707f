"""Goodness-of-fit statistics of a generalized linear model, as R's `glm` and `glm.nb` give them."""

import math
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.directions import (
    compute_directions,
    compute_overall_hypothesis,
    get_likelihood_solution,
)
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import Inference
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.likelihood_ratio import LikelihoodProfile
from regstudio.arrays import Floats
from regstudio.memo import memoize
from regstudio.models.maximum_likelihood import LikelihoodSolution
from regstudio.models.newton import Block
from regstudio.training.protocols import HasTerms


@dataclass(frozen=True)
class LikelihoodStatistics:
    is_centered: bool
    """Without a constant in the model, the null model has a linear predictor of 0."""
    deviance: float
    null_deviance: float
    deviance_r2: float
    """1 − `deviance`/`null_deviance`, which is McFadden's R² for a yes/no target."""
    dispersion: float
    """1 where the family fixes it, and otherwise Pearson's estimate."""
    theta: float | None
    """The shape of a negative binomial."""
    degrees_of_freedom: int
    model_degrees_of_freedom: int
    test_degrees_of_freedom: float
    """Of t tests and the denominator of F. It is infinite for z and χ² tests."""
    test: str
    """The method of the test against the null model: "likelihood-ratio" or "wald"."""
    statistic: float
    """χ² or F, as `Inference.joint_statistic_name` says."""
    p: float
    log_likelihood: float
    """Without Firth's penalty."""
    aic: float
    """Theta or an estimated dispersion counts as a parameter, here and in `bic`."""
    bic: float


@memoize
def compute_likelihood_statistics(result: FitResult) -> LikelihoodStatistics | None:
    """Return None unless `result` is a generalized linear model with valid inference."""
    estimator, inference, design = result.run.estimator, result.inference, result.design
    if inference is None or (solution := get_likelihood_solution(estimator)) is None:
        return None
    assert isinstance(estimator, HasTerms)
    family, likelihood, rows = design.family, solution.likelihood, solution.likelihood.rows
    hypothesis = compute_overall_hypothesis(result)
    deviance, null_deviance = _compute_deviances(solution, estimator.has_constant, hypothesis)
    if not inference.is_classical:
        f = inference.compute_wald_f(hypothesis, compute_directions(result).coordinates)
    elif likelihood.firth:
        increase = LikelihoodProfile(solution).compute_deviance_increase(hypothesis)
        f = inference.compute_deviance_f(increase, len(hypothesis))
    else:
        f = inference.compute_deviance_f(null_deviance - deviance, len(hypothesis))
    if is_exact := is_exact_fit(inference):
        f = math.nan
    sizes = np.ones(rows.stop) if design.sizes is None else design.sizes[rows]
    log_likelihood = math.nan
    if not is_exact and (deviance > 0 or family.has_known_dispersion):
        log_likelihood = family.compute_log_likelihood(
            deviance, design.y[rows], sizes, design.case_weights[rows], likelihood.theta
        )
    parameter_count = len(solution.coordinates)
    parameter_count += likelihood.theta is not None or not family.has_known_dispersion
    has_variation = bool(np.ptp(design.y[rows])) or not estimator.has_constant
    return LikelihoodStatistics(
        estimator.has_constant,
        deviance,
        null_deviance,
        1 - deviance / null_deviance if has_variation and null_deviance > 0 else math.nan,
        inference.sigma**2,
        likelihood.theta,
        inference.residual_df,
        len(hypothesis),
        inference.degrees_of_freedom,
        "likelihood-ratio" if inference.is_classical else "wald",
        inference.convert_f(f, len(hypothesis)),
        inference.compute_f_p_value(f, len(hypothesis)),
        log_likelihood,
        aic=2 * parameter_count - 2 * log_likelihood,
        bic=math.log(rows.stop) * parameter_count - 2 * log_likelihood,
    )


def _compute_deviances(
    solution: LikelihoodSolution, has_constant: bool, hypothesis: Floats
) -> tuple[float, float]:
    """Return the deviances of the fit and of the null model, at the fit's theta."""
    likelihood = solution.likelihood
    design, family, rows = likelihood.design, likelihood.family, likelihood.rows
    weights = None if design.weights is None else design.weights[rows]
    mean = np.average(design.y[rows], weights=weights)
    with np.errstate(all="ignore"):
        null_eta = family.link.compute_eta(mean) if has_constant else 0.0

    def sum_deviances(block: Block) -> Floats:
        eta = np.stack([block.matrix @ solution.coordinates, np.full(len(block.y), null_eta)])
        deviances = family.compute_deviances(block.y, eta, block.delta) * block.weights
        return np.asarray(deviances.sum(axis=1))

    totals = np.sum(list(likelihood.map_blocks(sum_deviances)), axis=0)
    deviance, null_deviance = np.maximum(totals, 0).tolist()
    if likelihood.theta is not None and design.sizes is not None:
        # With unequal exposures, the negative binomial's constant is not the weighted mean.
        null_deviance = deviance + LikelihoodProfile(solution).compute_deviance_increase(hypothesis)
    return deviance, null_deviance


def compute_weighted_vif(inference: Inference, has_intercept: bool) -> Floats:
    """Return each term's VIF under the working weights, as R's `car::vif`; NaN if it has none."""
    mask = inference.linearization.is_estimable.copy()
    mask[: int(has_intercept)] = False
    factor, vif = inference.linearization.covariance_factor[mask], np.full(len(mask), np.nan)
    # The VIFs are the diagonal of the inverse of the coefficients' correlation matrix.
    factor = factor / np.hypot.reduce(factor, axis=1, keepdims=True, initial=0)
    U, singular_values, _ = np.linalg.svd(factor, full_matrices=False)
    vif[mask] = np.square(U / np.maximum(singular_values, np.finfo(float).eps)).sum(axis=1)
    return vif
