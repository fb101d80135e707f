"""The F or likelihood-ratio test between two runs, one of which is a special case of the other."""

import math
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.directions import (
    compute_complement,
    compute_directions,
    get_likelihood_solution,
)
from regstudio.analysis.fit_result import FitResult, get_fit_result
from regstudio.analysis.inference import Inference
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.likelihood_ratio import LikelihoodProfile, get_likelihood_profile
from regstudio.analysis.likelihood_statistics import compute_likelihood_statistics
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.formatting import format_number, format_p_relation
from regstudio.i18n import gettext
from regstudio.models.blocked_qr import factorize_blocks, split_row_blocks
from regstudio.models.linear import LinearEstimator
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

_MAX_NESTED_DISTANCE = 1e-6
"""The distance of a unit vector from a column space that counts as rounding. It is machine epsilon
times the largest condition number at which the solver retains a term."""


@dataclass(frozen=True)
class NestedTest:
    """The test that the coefficients which the larger model adds are all 0."""

    statistic: float
    """F or, if `denominator_df` is None, χ²."""
    f: float
    """For χ², `statistic` over `numerator_df`."""
    numerator_df: int
    denominator_df: float | None
    p: float
    covariance: str
    """The name of the larger model's covariance. Unless it is "classical", the test is Wald's."""
    larger_index: int
    """Which of the two models is the larger: 0 or 1."""

    @property
    def is_wald(self) -> bool:
        return self.covariance != "classical"

    @property
    def statistic_name(self) -> str:
        return "χ²" if self.denominator_df is None else "F"

    @property
    def degrees_of_freedom(self) -> tuple[float, ...]:
        return (self.numerator_df, *filter(None, [self.denominator_df]))


def compute_nested_test(first: Run, second: Run) -> NestedTest:
    """Test two ended runs in either order, as R's `anova`. `InputError` says why there is none."""
    results = get_fit_result(first), get_fit_result(second)
    ranks = [_count_directions(_require_inference(result)) for result in results]
    _check_same_likelihood(first, second)
    _check_same_observations(first.design, second.design)
    larger_index = int(ranks[1] >= ranks[0])
    smaller, larger = results[1 - larger_index], results[larger_index]
    inference, larger_rank = _require_inference(larger), ranks[larger_index]

    R = _factorize_directions(smaller, larger)
    tolerances = _MAX_NESTED_DISTANCE * np.linalg.norm(R[:, larger_rank:-1], axis=0)
    if (np.abs(R[larger_rank:, larger_rank:-1]) > tolerances).any():
        raise InputError(gettext("No test: neither model is a special case of the other."))
    if ranks[0] == ranks[1]:
        raise InputError(gettext("No test: the two models are equivalent."))
    if is_exact_fit(inference):
        raise InputError(gettext("No test: the larger model fits exactly."))

    # The inner products of the larger model's directions with the remaining columns.
    products = R[:larger_rank, :larger_rank].T @ R[:larger_rank, larger_rank:]
    contrasts = compute_complement(products[:, :-1].T)
    if (profile := get_likelihood_profile(larger)) is not None:
        increase = _compute_deviance_increase(smaller, larger, profile, contrasts)
        f = inference.compute_deviance_f(increase, len(contrasts))
    elif isinstance(larger.run.estimator, LinearEstimator):
        f = inference.compute_wald_f(contrasts, products[:, -1])
    else:
        f = inference.compute_wald_f(contrasts, compute_directions(larger).coordinates)
    if math.isnan(f):
        raise InputError(gettext("No test: the covariance of the added coefficients is singular."))
    numerator_df, denominator_df = len(contrasts), inference.degrees_of_freedom
    return NestedTest(
        inference.convert_f(f, numerator_df),
        f,
        numerator_df,
        denominator_df if math.isfinite(denominator_df) else None,
        inference.compute_f_p_value(f, numerator_df),
        inference.covariance_spec.name,
        larger_index,
    )


def _compute_deviance_increase(
    smaller: FitResult, larger: FitResult, profile: LikelihoodProfile, hypothesis: Floats
) -> float:
    """Return the likelihood-ratio statistic, for a dispersion of 1."""
    if profile.solution.likelihood.firth:
        # The runs' own penalties differ, so their penalized likelihoods do not compare.
        return profile.compute_deviance_increase(hypothesis)
    reduced, full = map(compute_likelihood_statistics, (smaller, larger))
    assert reduced is not None and full is not None
    if full.theta is None:
        return reduced.deviance - full.deviance
    # Each run has its own theta, as in MASS's `anova`.
    return 2 * (full.log_likelihood - reduced.log_likelihood)


def describe_nested_test(first: Run, second: Run) -> str:
    """Return the test as a sentence, or why there is none; empty unless both runs have terms."""
    if first is second or not all(isinstance(run.estimator, HasTerms) for run in (first, second)):
        return ""
    try:
        test = compute_nested_test(first, second)
    except InputError as error:
        return str(error)
    larger, smaller = (second, first) if test.larger_index else (first, second)
    if test.denominator_df is not None:
        template = gettext("F test of what {larger} adds to {smaller}: F({df}) = {value}, {p}.")
    elif test.is_wald:
        template = gettext("χ² test of what {larger} adds to {smaller}: χ²({df}) = {value}, {p}.")
    else:
        template = gettext(
            "Likelihood-ratio test of what {larger} adds to {smaller}: χ²({df}) = {value}, {p}."
        )
    text = template.format(
        larger=larger.title,
        smaller=smaller.title,
        df=", ".join(map(str, test.degrees_of_freedom)),
        value=format_number(test.statistic),
        p=format_p_relation(test.p),
    )
    if test.is_wald:
        template = gettext("It is Wald's test, with the standard errors of {larger}.")
    elif _require_inference(get_fit_result(smaller)).covariance_spec.name != test.covariance:
        template = gettext("It is classical, like the standard errors of {larger}.")
    else:
        return text
    return f"{text} {template.format(larger=larger.title)}"


def _require_inference(result: FitResult) -> Inference:
    if not isinstance(result.run.estimator, HasTerms):
        raise InputError(gettext("No test: it compares two linear models."))
    if result.inference is None:
        raise InputError(gettext("No test: both runs must have standard errors."))
    return result.inference


def _count_directions(inference: Inference) -> int:
    return int(inference.linearization.covariance_factor.shape[1])


def _check_same_likelihood(first: Run, second: Run) -> None:
    if first.design.family != second.design.family:
        raise InputError(gettext("No test: the runs have different families, links or quantiles."))
    solutions = [get_likelihood_solution(run.estimator) for run in (first, second)]
    if sum(solution is not None and solution.likelihood.firth for solution in solutions) == 1:
        raise InputError(gettext("No test: only one of the runs has Firth's correction."))


def _check_same_observations(first: Design, second: Design) -> None:
    rows, second_rows = first.get_slice(Partition.TRAIN), second.get_slice(Partition.TRAIN)
    if not np.array_equal(first.row_ids[rows], second.row_ids[second_rows]):
        raise InputError(
            gettext(
                "No test: the runs were fitted to different rows ({first_count:,} and "
                "{second_count:,} of them).",
                first_count=rows.stop,
                second_count=second_rows.stop,
            )
        )
    if not np.array_equal(first.y[rows], second.y[rows]):
        raise InputError(gettext("No test: the runs have different target values."))
    first_weights, second_weights = (
        1.0 if design.weights is None else design.weights[rows] for design in (first, second)
    )
    if not np.all(first_weights == second_weights):
        raise InputError(gettext("No test: the runs have different weights."))


def _factorize_directions(smaller: FitResult, larger: FitResult) -> Floats:
    """Return the R factor of [larger's directions, smaller's directions, smaller's residuals].

    The rows have the larger model's weights, under which its directions are orthonormal. The block
    of R below them holds the part of the smaller's column space that lies outside the larger's.
    """
    design, results = larger.design, (larger, smaller)
    column_count = sum(_count_directions(_require_inference(result)) for result in results) + 1
    compute_working_values = _require_inference(larger).linearization.compute_working_values

    def build_block(rows: slice) -> Floats:
        directions = (
            _require_inference(result).linearization.project_rows(result.design.X[rows])
            for result in results
        )
        block = np.column_stack([*directions, smaller.compute_residuals(rows)])
        if compute_working_values is not None:
            return block * compute_working_values(rows)[0][:, None]
        return block if design.weights is None else block * np.sqrt(design.weights[rows, None])

    blocks = split_row_blocks(design.get_slice(Partition.TRAIN), column_count, 6 * column_count)
    return factorize_blocks(map(build_block, blocks), column_count)
