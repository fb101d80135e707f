"""The exact solution of a `QuantileProgram`, with Portnoy and Koenker's (1997) preprocessing."""

from dataclasses import replace

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.models.quantile.interior_point import trace_central_path
from regstudio.models.quantile.program import QuantileProgram
from regstudio.models.quantile.simplex import Vertex, find_optimal_vertex

_MAX_TIE_TOLERANCE = 1e-8
_MIN_PREPROCESSED_ROW_COUNT = 10_000
_MIN_SAMPLE_ROWS_PER_TERM = 50
"""With fewer, a sample could lack full rank."""


def solve_program(program: QuantileProgram, start: Floats) -> tuple[list[Floats], Vertex]:
    """Return the iterates that lead from `start` to the optimal vertex, and that vertex."""
    if not len(start):
        return [], Vertex(np.zeros((2, 0)), True, True)
    while True:
        iterates, vertex = _solve_by_preprocessing(program, start)
        if vertex.is_optimal or program.tie_tolerance > _MAX_TIE_TOLERANCE:
            return iterates, vertex
        # The simplex method cycles if many residuals are about as large as the tolerance.
        program = replace(program, tie_tolerance=30 * program.tie_tolerance)


def _solve_by_preprocessing(program: QuantileProgram, start: Floats) -> tuple[list[Floats], Vertex]:
    """Solve a sample, and then the rows near its fit, until no other residual changes sign."""
    row_count, term_count = program.X.shape
    sample_size = max((row_count * term_count) ** (2 / 3), _MIN_SAMPLE_ROWS_PER_TERM * term_count)
    if row_count < max(_MIN_PREPROCESSED_ROW_COUNT, 3 * sample_size):
        return _solve_directly(program, start)
    iterates, vertex = _solve_by_preprocessing(_sample_rows(program, sample_size), start)
    residuals = program.compute_residuals(vertex.fits)
    # A row's norm is proportional to the standard error of its fitted value.
    distances = np.abs(residuals) / np.maximum(program.row_norms, 1e-100)
    sample_fit, is_positive, is_active = vertex.fits[0], residuals > 0, np.zeros(row_count, bool)
    active_count = int(sample_size)
    while active_count < row_count:
        is_active |= distances <= np.partition(distances, active_count)[active_count]
        for _ in range(4):
            iterates.append(vertex.fits[0])
            _, vertex = _solve_directly(_merge_rows(program, is_active, is_positive), sample_fit)
            if not vertex.is_optimal:
                return iterates, vertex
            has_changed_sign = (program.compute_residuals(vertex.fits) > 0) != is_positive
            if not (change_count := np.count_nonzero(has_changed_sign & ~is_active)):
                return iterates, vertex
            if change_count > active_count / 4:
                break
            is_active |= has_changed_sign
        active_count *= 2
    return iterates, _solve_directly(program, sample_fit)[1]


def _solve_directly(program: QuantileProgram, start: Floats) -> tuple[list[Floats], Vertex]:
    iterates = trace_central_path(program, start)
    return iterates, find_optimal_vertex(program, [start, *iterates][-1])


def _sample_rows(program: QuantileProgram, sample_size: float) -> QuantileProgram:
    """Draw an importance sample. Rows of high leverage, as in a rare level, are certain."""
    leverages = program.row_norms**2
    probabilities = (1 + leverages / leverages.mean()) * (sample_size / 2 / len(leverages))
    rows = np.flatnonzero(np.random.default_rng(1).random(len(leverages)) < probabilities)
    weights = 1 / np.minimum(probabilities[rows], 1)
    return program.take_rows(rows, weights / weights.mean())


def _merge_rows(program: QuantileProgram, is_active: Bools, is_positive: Bools) -> QuantileProgram:
    """Replace the inactive rows of each sign by their sum.

    The loss is unchanged wherever none of their residuals changes sign, and lower elsewhere.
    """
    rows = np.flatnonzero(is_active)
    groups = np.array([is_positive & ~is_active, ~(is_positive | is_active)], float)
    X, y, perturbation = (
        np.concatenate([values[rows], groups @ values])
        for values in (program.X, program.y, program.perturbation)
    )
    return replace(program, X=np.asfortranarray(X), y=y, perturbation=perturbation)
