"""Automatic initial values for the parameters of any formula.

Linear parameters are solved by least squares. Nonlinear ones are screened at candidate values
derived from the data (rates, locations, widths, frequencies), and the candidates with the lowest
loss are optimized on a sample of the rows.
"""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.models.formula.multistart import Multistart
from regstudio.models.formula.objective import LeastSquaresObjective

_SCREENING_ROW_COUNT = 256
_TRIAL_ROW_COUNT = 1_500
_MAX_CANDIDATE_COUNT = 3_000
_CANDIDATE_BATCH_SIZE = 128
_TOP_CANDIDATE_COUNT = 8
_MAX_SIGN_PATTERN_COUNT = 6
_MIN_RESTART_PARAMETER_COUNT = 3
"""With fewer nonlinear parameters, screening covers every combination of candidate values."""
_RESTART_CANDIDATE_COUNT = 256
_MAX_RESTART_COUNT = 8
_MAX_RESTART_ROUND_COUNT = 3
_SPECTRUM_BIN_COUNT = 2**14


def find_initial_values(objective: LeastSquaresObjective, user_values: Floats) -> Floats:
    """Return `user_values` with each NaN replaced. The formula may be undefined at the result."""
    is_missing = np.isnan(user_values)
    if not is_missing.any():
        return user_values
    linear_mask = is_missing & objective.expression.is_linear
    nonlinear_indices = np.flatnonzero(is_missing & ~linear_mask)
    nonlinear_count = len(nonlinear_indices)
    with np.errstate(all="ignore"):
        candidate_values = _generate_candidate_values(objective)
        sample = objective.sample_rows(_SCREENING_ROW_COUNT, include_extremes=True)
        point_count = min(len(candidate_values) ** nonlinear_count, _MAX_CANDIDATE_COUNT)
        points = np.tile(np.nan_to_num(user_values), (point_count, 1))
        if point_count < _MAX_CANDIDATE_COUNT:
            points[:, nonlinear_indices] = list(product(candidate_values, repeat=nonlinear_count))
        else:
            shape = (point_count, nonlinear_count)
            points[:, nonlinear_indices] = np.random.default_rng(0).choice(candidate_values, shape)
        screened_points = _rank_candidates(sample, points, linear_mask)
        points = screened_points[:_TOP_CANDIDATE_COUNT]
        # Screening may omit combinations, so refine the best points by coordinate search.
        sweep_count = 0 if nonlinear_count <= 1 else 2 if nonlinear_count <= 8 else 1
        for index in [*nonlinear_indices] * sweep_count:
            variants = np.repeat(points[:4], len(candidate_values), axis=0)
            variants[:, index] = np.resize(candidate_values, len(variants))
            points = _rank_candidates(sample, np.vstack([points, variants]), linear_mask)
            points = points[:_TOP_CANDIDATE_COUNT]
        search = Multistart(objective.sample_rows(_TRIAL_ROW_COUNT, include_extremes=True))
        other_sign_points = _select_other_signs(screened_points, points, nonlinear_indices)
        search.optimize_starts(np.vstack([points, other_sign_points]))
        if search.best_trajectory is None:
            best_point: Floats = points[0]
            return best_point
        if nonlinear_count < _MIN_RESTART_PARAMETER_COUNT:
            return search.best_trajectory.start
        generator = np.random.default_rng(0)
        for _ in range(_MAX_RESTART_ROUND_COUNT):
            center = np.where(is_missing, search.best_trajectory.current.point, user_values)
            batches = _perturb_parameters(center, nonlinear_indices, candidate_values, generator)
            restarts = [_rank_candidates(sample, batch, linear_mask)[0] for batch in batches]
            if not search.optimize_starts(np.array(restarts)):
                break
        return search.best_trajectory.start


def _select_other_signs(ranked: Floats, top_candidates: Floats, indices: Ints) -> Floats:
    """Return the best of `ranked` for each sign pattern at `indices` not in `top_candidates`.

    A rate or exponent seldom crosses 0 while it is optimized, so each pattern is a separate basin.
    """
    signs = np.vstack([top_candidates, ranked])[:, indices] < 0
    first_rows = np.sort(np.unique(signs, axis=0, return_index=True)[1]) - len(top_candidates)
    return ranked[first_rows[first_rows >= 0][:_MAX_SIGN_PATTERN_COUNT]]


def _perturb_parameters(
    center: Floats, indices: Ints, candidate_values: Floats, generator: np.random.Generator
) -> Iterator[Floats]:
    """Yield candidates for each restart: `center`, with some parameters at `indices` changed."""
    for index in indices[:_MAX_RESTART_COUNT]:
        negated = center.copy()
        negated[index] *= -1
        yield negated[None]
    # Adjacent parameters usually belong to one component, such as a peak's position and width.
    pairs = list(pairwise(indices))
    for pair in generator.permutation(pairs)[:_MAX_RESTART_COUNT]:
        candidates = np.tile(center, (_RESTART_CANDIDATE_COUNT, 1))
        candidates[:, pair] = generator.choice(candidate_values, (len(candidates), 2))
        yield candidates


def _generate_candidate_values(objective: LeastSquaresObjective) -> Floats:
    """Return the distinct candidate values of a nonlinear parameter, with constants first."""
    instructions = objective.expression.instructions
    is_periodic = any(opcode in ("sin", "cos") for opcode, _ in instructions)
    sample = objective.sample_rows(20_000, include_extremes=True)
    y = sample.y
    values = [1, 0.5, 2, 4, 0.1, -1, -0.5, -2, y.max(), y.min()]
    values += [3, 5, 6] if is_periodic else []
    for index in sorted({operand for opcode, operand in instructions if opcode == "column"}):
        x = sample.X[:, index]
        x_min, x_max, span = x.min(), x.max(), np.ptp(x)
        midrange_index = np.abs(y - (y.min() + y.max()) / 2).argmin()
        quantiles = np.quantile(x, [0.1, 0.3, 0.5, 0.7, 0.9])
        locations = [*quantiles, *x[[y.argmax(), y.argmin(), midrange_index]]]
        rates = np.array([0.3, 1, 3, 10, 30, 100]) / span
        values += [*rates, *-rates, *locations, *span * np.array([0.005, 0.02, 0.07, 0.25, 1])]
        values += [x_min - span / 10, x_max + span / 10, span / 10 - x_min, (span / 8) ** 2]
        if is_periodic and span > 0:
            frequencies = _find_peak_frequencies(x, y)
            values += [*frequencies, *frequencies / (2 * np.pi), *2 * np.pi / frequencies]
    distinct_values: Floats = np.array(list(dict.fromkeys(values)))
    return distinct_values[np.isfinite(distinct_values)]


def _find_peak_frequencies(x: Floats, y: Floats) -> Floats:
    """Return the angular frequencies of the 3 highest periodogram peaks, for any spacing of `x`."""
    span, padding_factor = np.ptp(x), 8
    scaled_x = (x - x.min()) / span
    centered_x = scaled_x - scaled_x.mean()
    detrended_y = y - y.mean() - centered_x * (centered_x @ y) / (centered_x @ centered_x)
    bin_sums = np.bincount((scaled_x * _SPECTRUM_BIN_COUNT).astype(np.intp), detrended_y)
    median_spacing = np.median(np.diff(np.unique(x)))
    max_cycle_count = min(float(0.5 * span / median_spacing), _SPECTRUM_BIN_COUNT / 4)
    spectrum = np.abs(np.fft.rfft(bin_sums, padding_factor * _SPECTRUM_BIN_COUNT))
    spectrum = spectrum[: int(padding_factor * max_cycle_count) + 2]
    is_peak = (spectrum[1:-1] > spectrum[:-2]) & (spectrum[1:-1] >= spectrum[2:])
    peak_indices = 1 + np.flatnonzero(is_peak)
    top_indices = peak_indices[np.argsort(-spectrum[peak_indices])[:3]]
    frequencies: Floats = 2 * np.pi * top_indices / (padding_factor * span)
    return frequencies


def _rank_candidates(
    objective: LeastSquaresObjective, points: Floats, linear_mask: Bools
) -> Floats:
    """Return the distinct `points` by ascending loss, with `linear_mask` parameters fitted."""
    points = np.clip(points, *objective.bounds)
    points[:, linear_mask] = 0
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    blocks = [
        points[start : start + _CANDIDATE_BATCH_SIZE]
        for start in range(0, len(points), _CANDIDATE_BATCH_SIZE)
    ]
    losses = np.concatenate(
        [_solve_linear_parameters(objective, block, linear_mask) for block in blocks]
    )
    return points[np.argsort(losses, kind="stable")]


def _solve_linear_parameters(
    objective: LeastSquaresObjective, points: Floats, linear_mask: Bools
) -> Floats:
    """Fit the `linear_mask` parameters of `points` in place, from 0, and return the losses."""
    if not linear_mask.any():
        return objective.compute_losses(points)
    linear_indices = np.flatnonzero(linear_mask).tolist()
    predictions, jacobian = objective.expression.compute_derivatives(
        points, objective.X, linear_indices
    )
    residuals = objective.apply_weights(objective.y - predictions)
    jacobian = objective.apply_weights(jacobian)
    scales = np.abs(jacobian).max(axis=-1)
    scales[~(scales > 1e-280)] = 1
    jacobian /= scales[..., None]
    gram_matrices = jacobian @ jacobian.mT + 1e-11 * np.eye(len(linear_indices))
    solutions = np.linalg.solve(gram_matrices, jacobian @ residuals[..., None])[..., 0] / scales
    lower, upper = (bound[linear_mask] for bound in objective.bounds)
    points[:, linear_mask] = np.clip(np.nan_to_num(solutions), lower, upper)
    residuals = residuals - np.vecmat(points[:, linear_mask] * scales, jacobian)
    losses: Floats = np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf)
    return losses
