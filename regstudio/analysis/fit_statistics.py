"""Goodness-of-fit statistics and per-term statistics of a least-squares fit."""

import math
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.directions import compute_directions, compute_overall_hypothesis
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.inference import Inference
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import TermSpec, build_basis
from regstudio.families.links import IDENTITY_LINK
from regstudio.memo import memoize
from regstudio.models.least_squares import factorize_design, solve_least_squares
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run


@dataclass(frozen=True)
class FitStatistics:
    """On the scale that was fitted, weighted, and with statsmodels' conventions."""

    is_centered: bool
    """Without a constant in the model, R² and F compare it with 0 rather than with the mean."""
    r2: float
    adjusted_r2: float
    residual_sd: float
    degrees_of_freedom: int
    model_degrees_of_freedom: int
    test_degrees_of_freedom: float
    """Of t tests and the denominator of `f`. Below `degrees_of_freedom` if clustered."""
    f: float
    """NaN for a formula, in which the constant model need not be nested."""
    f_p: float
    log_likelihood: float
    aic: float
    bic: float


def compute_fit_statistics(run: Run, inference: Inference) -> FitStatistics:
    design, estimator = run.design, run.estimator
    rss, residual_df = inference.linearization.residual_sum_of_squares, inference.residual_df
    row_count = design.row_counts[Partition.TRAIN]
    is_centered = not isinstance(estimator, HasTerms) or estimator.has_constant
    y = design.y[:row_count]
    weights = None if design.weights is None else design.weights[:row_count]
    deviations = y - np.average(y, weights=weights) if is_centered else y
    tss = float(deviations @ (deviations if weights is None else deviations * weights))
    unexplained_fraction = rss / tss if tss > 0 and (np.ptp(y) or not is_centered) else math.nan

    rank, f = row_count - residual_df, math.nan
    model_df = rank - is_centered
    if isinstance(estimator, HasTerms) and model_df and unexplained_fraction > 0:
        f = max(1 / unexplained_fraction - 1, 0) * residual_df / model_df
        if not inference.is_classical:
            result = get_fit_result(run)
            coordinates = compute_directions(result).coordinates
            f = inference.compute_wald_f(compute_overall_hypothesis(result), coordinates)
    log_likelihood = math.nan
    if rss > 0:
        ones = np.ones(row_count)
        row_weights = ones if weights is None else weights
        log_likelihood = design.family.compute_log_likelihood(rss, y, ones, row_weights, None)
    return FitStatistics(
        is_centered,
        r2=1 - unexplained_fraction,
        adjusted_r2=1 - unexplained_fraction * (row_count - is_centered) / residual_df,
        residual_sd=inference.sigma,
        degrees_of_freedom=residual_df,
        model_degrees_of_freedom=model_df,
        test_degrees_of_freedom=inference.degrees_of_freedom,
        f=f,
        f_p=inference.compute_f_p_value(f, model_df),
        log_likelihood=log_likelihood,
        aic=2 * rank - 2 * log_likelihood,
        bic=math.log(row_count) * rank - 2 * log_likelihood,
    )


@dataclass(frozen=True, eq=False)
class TermStatistics:
    """An entry per term; NaN for the intercept."""

    vif: Floats
    """The variance inflation factor; NaN for a redundant term."""


@memoize
def compute_term_statistics(design: Design, term_spec: TermSpec) -> TermStatistics:
    """Compute VIFs from the R factor alone. Without an intercept, they are uncentered."""
    solution = solve_least_squares(design, term_spec)
    inverse_norms = (
        np.hypot.reduce(solution.original_inverse_factor, axis=1, initial=0)
        * solution.basis.target_scaler.scale
    )
    vif = (_compute_term_norms(design, term_spec) * inverse_norms) ** 2
    return TermStatistics(np.where(solution.is_independent, vif, np.nan))


def compute_standardizing_factors(design: Design, term_spec: TermSpec) -> Floats:
    """Return each term's standard deviation divided by the target's; NaN for the intercept.

    Under a link other than the identity, coefficients lack the target's units and nothing divides.
    """
    if design.family.link is not IDENTITY_LINK:
        return _compute_term_norms(design, term_spec)
    target = factorize_design(design, term_spec, True, Partition.TRAIN).r[
        int(term_spec.intercept) :
    ]
    return _compute_term_norms(design, term_spec) / (float(np.linalg.norm(target)) or math.nan)


@memoize
def _compute_term_norms(design: Design, term_spec: TermSpec) -> Floats:
    """Return each term's standard deviation over the target's scale; NaN for the intercept."""
    R = factorize_design(design, term_spec, True, Partition.TRAIN).R
    start, basis = int(term_spec.intercept), build_basis(design, term_spec, True)
    # Below its first row, R is the factor of the centered columns.
    norms: Floats = np.hypot.reduce((R @ basis.scaling_matrix)[start:])
    norms[:start] = np.nan
    return norms
