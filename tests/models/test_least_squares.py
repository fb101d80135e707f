from fractions import Fraction

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.terms import TermSpec
from regstudio.errors import InputError
from regstudio.models.blocked_qr import compute_r_factor
from regstudio.models.double_double import DoubleDouble
from regstudio.models.least_squares import solve_least_squares
from tests.factories import make_design, make_numeric_table
from tests.fitting import count_correct_digits, fit_model, get_final_coefficients

to_fractions = np.vectorize(Fraction, otypes=[object])


def solve_rationally(terms, y, weights):
    """Solve the normal equations in rational arithmetic."""
    rows = (terms.T * weights) @ np.column_stack([terms, y])
    for i in range(len(rows)):
        rows[i] /= rows[i, i]
        for j in set(range(len(rows))) - {i}:
            rows[j] -= rows[j, i] * rows[i]
    return rows[:, -1].astype(float)


@pytest.mark.parametrize("seed", range(12))
def test_offset_polynomial_has_14_correct_digits(seed):
    generator = np.random.default_rng(seed)
    degree, intercept = int(generator.integers(1, 6)), seed % 4 > 0
    x = generator.uniform(0, 50, 30) + [0, 2000, 1.7e9, -3e4][seed % 4]
    y, weights = np.sin(x / 9) * 1e5 + generator.normal(size=30), generator.uniform(1, 9, 30)
    setup = {"target": "y", "weights": "w"}
    run = fit_model(
        make_numeric_table(x=x, w=weights, y=y), setup=setup, degree=degree, intercept=intercept
    )
    terms = np.column_stack([to_fractions(x) ** n for n in range(1 - intercept, degree + 1)])
    expected = solve_rationally(terms, to_fractions(y), to_fractions(weights))
    assert count_correct_digits(run.compute_coefficients(0), expected) > 14


def test_large_ill_conditioned_fit_is_refined():
    x = np.tile(np.arange(21.0), 1_000)
    run = fit_model(make_numeric_table(x=x, y=sum(x**n for n in range(6))), degree=5)
    assert count_correct_digits(run.compute_coefficients(0), np.ones(6)) > 14


def test_interaction_coefficients_are_in_original_units():
    a, b = np.random.default_rng(0).integers(100, 200, (2, 40)).astype(float)
    run = fit_model(
        make_numeric_table(a=a, b=b, y=3 + a - 2 * b + a * a + 5 * a * b),
        degree=2,
        interactions=True,
    )
    expected = {"intercept": 3, "a": 1, "a^2": 1, "b": -2, "b^2": 0, "a·b": 5}
    assert get_final_coefficients(run) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("kind", ["gaussian", "collinear", "rare", "outlier", "exact"])
def test_blocked_factorization_matches_householder(kind):
    A = np.random.default_rng(1).normal(size=(20_000, 5))
    if kind == "collinear":
        A[:, 2] = A[:, 1] + 1e-7 * A[:, 2]
    elif kind == "rare":
        A[:, 2] = np.arange(len(A)) == 7
    elif kind == "outlier":
        A[7] = 1e7
    elif kind == "exact":
        A[:, 4] = A[:, :4].sum(axis=1) + 1e-6 * A[:, 4]
    actual = compute_r_factor(A.__getitem__, slice(0, len(A)), 5)
    expected = np.linalg.qr(A, mode="r")
    assert np.abs(np.diagonal(actual)) == pytest.approx(np.abs(np.diagonal(expected)), rel=1e-8)


def test_redundant_columns_are_reported_with_zero_coefficients():
    a, b, y = np.random.default_rng(2).normal(size=(3, 30))
    run = fit_model(make_numeric_table(a=a, constant=np.full(30, 0.1), b=b, total=a + b, y=y))
    assert "“constant” and “total”" in run.estimator.notes[0]
    assert get_final_coefficients(run) == pytest.approx(
        get_final_coefficients(fit_model(make_numeric_table(a=a, b=b, y=y)))
        | {"constant": 0, "total": 0}
    )


@pytest.mark.parametrize("solver", ["exact", "descent"])
def test_redundant_term_is_zero_when_its_square_is_independent(solver):
    a, b, y = np.random.default_rng(2).normal(size=(3, 30)) + 2
    run = fit_model(make_numeric_table(a=a, b=b, total=a + b, y=y), degree=2, solver=solver)
    expanded_run = fit_model(
        make_numeric_table(a=a, a2=a * a, b=b, b2=b * b, total2=(a + b) ** 2, y=y)
    )
    assert run.compute_coefficients(run.final_step) == pytest.approx(
        np.insert(expanded_run.compute_coefficients(0), 5, 0)
    )
    errors = np.insert(get_fit_result(expanded_run).inference.standard_errors, 5, np.nan)
    assert get_fit_result(run).inference.standard_errors == pytest.approx(errors, nan_ok=True)


def test_column_collinear_within_rounding_is_redundant():
    start, length, y = np.random.default_rng(3).uniform(0, 10, (3, 50))
    X = np.column_stack([start + 1.7e9, start + length + 1.7e9, length])
    solution = solve_least_squares(make_design(X, y), TermSpec())
    assert solution.is_independent.tolist() == [True, True, True, False]


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_values_whose_squares_overflow_or_underflow_raise(scale):
    with pytest.raises(InputError, match="Rescale"):
        fit_model(make_numeric_table(x=np.array([1, 2, 4.0]) * scale, y=[1, 2, 3]))


def test_double_double_matches_rational_arithmetic():
    a, b, c = np.random.default_rng(4).normal(size=(3, 2, 200)) * 1e3
    actual = (
        ((DoubleDouble.from_floats(a) * b + c) * DoubleDouble.from_floats(c))
        .sum_along_axis(1)
        .to_fractions()
    )
    expected = ((to_fractions(a) * to_fractions(b) + to_fractions(c)) * to_fractions(c)).sum(axis=1)
    assert max(abs(actual / expected - 1)) < 1e-25
