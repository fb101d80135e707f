"""Check the reported statistics against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import compute_fit_statistics
from regstudio.analysis.influence import compute_influence
from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.results import build_result_summary, compute_coefficient_statistics
from tests.factories import make_numeric_table
from tests.fitting import fit_model


def create_approx(expected):
    return pytest.approx(expected, rel=1e-7, abs=1e-200)


@pytest.mark.parametrize("seed", range(24))
def test_statistics_match_statsmodels(seed):
    generator = np.random.default_rng(seed)
    is_weighted, robust, intercept, degree = seed % 2, bool(seed & 2), seed % 3 > 0, 1 + seed // 12
    row_count = int(generator.integers(15, 80))
    a, b = generator.normal(size=(2, row_count)) * [[3], [0.5]] + 1
    b += a / 5
    y = 2 + a - b + generator.normal(size=row_count) * (1 + np.abs(a))
    w = generator.uniform(0.2, 5, row_count) if is_weighted else np.ones(row_count)
    table, setup = make_numeric_table(a=a, b=b, w=w, y=y), {"features": ("a", "b")}
    setup |= {"weights": "w"} if is_weighted else {}
    run = fit_model(
        table, setup=setup, degree=degree, intercept=intercept, robust=robust, confidence=0.9
    )

    terms = [np.ones(row_count)] * intercept + [x**n for x in (a, b) for n in range(1, degree + 1)]
    X = np.column_stack(terms)
    expected = sm.WLS(y, X, w).fit(cov_type="HC3" if robust else "nonrobust", use_t=True)
    result = get_fit_result(run)
    columns = compute_coefficient_statistics(run)
    statistics = compute_fit_statistics(run, result.inference)
    assert columns["value"] == create_approx(expected.params)
    assert columns["standard_error"] == create_approx(expected.bse)
    assert columns["t"] == create_approx(expected.tvalues)
    assert columns["p"] == create_approx(expected.pvalues)
    assert np.column_stack([columns["lower"], columns["upper"]]) == create_approx(
        expected.conf_int(0.1)
    )
    assert (statistics.r2, statistics.adjusted_r2) == create_approx(
        (expected.rsquared, expected.rsquared_adj)
    )
    assert (statistics.f, statistics.f_p) == create_approx(
        (float(expected.fvalue), float(expected.f_pvalue))
    )
    assert (statistics.log_likelihood, statistics.aic, statistics.bic) == create_approx(
        (expected.llf, expected.aic, expected.bic)
    )

    expected_prediction, intervals = (
        expected.get_prediction(X, weights=w),
        predict_rows(run, table).intervals,
    )
    assert np.column_stack(intervals["confidence"]) == create_approx(
        expected_prediction.conf_int(alpha=0.1)
    )
    assert np.column_stack(intervals["prediction"]) == create_approx(
        expected_prediction.conf_int(obs=True, alpha=0.1)
    )

    expected_influence = sm.OLS(y * w**0.5, X * w[:, None] ** 0.5).fit().get_influence()
    influence = compute_influence(result)
    assert influence.leverage == create_approx(expected_influence.hat_matrix_diag)
    assert influence.cooks_distance == create_approx(expected_influence.cooks_distance[0])
    assert influence.standardized_residuals == create_approx(
        expected_influence.resid_studentized_internal
    )
    if intercept and not is_weighted:
        assert columns["vif"][1:] == create_approx(
            [variance_inflation_factor(X, i) for i in range(1, len(terms))]
        )
        assert columns["standardized"][1:] == create_approx(
            (expected.params * X.std(axis=0) / y.std())[1:]
        )


A, B, NOISE = np.random.default_rng(0).normal(size=(3, 30))
TABLE = make_numeric_table(a=A, b=B, y=A - B + NOISE)


def test_redundant_column_has_nan_standard_error_and_preserves_others():
    run = fit_model(make_numeric_table(a=A, twice=2 * A, b=B, y=A - B + NOISE), robust=True)
    errors = get_fit_result(run).inference.standard_errors
    assert np.isnan(errors[2])
    assert errors[[0, 1, 3]] == create_approx(
        get_fit_result(fit_model(TABLE, robust=True)).inference.standard_errors
    )
    assert build_result_summary(run).tables[0].rows[2][:4] == ("twice", 0, None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 3}, "has not reached"),
        ({"tolerance": 0.1}, "has not reached"),
        ({"learning_rate": 50.0}, "has not reached"),
        ({"loss": "mae", "steps": 50}, "mean absolute error"),
    ],
)
def test_inference_requires_least_squares_minimum(options, message):
    run = fit_model(TABLE, **options)
    result = get_fit_result(run)
    assert result.inference is None
    assert message in result.explain_missing_inference()
    assert "p" not in build_result_summary(run).tables[0].header


def test_descent_and_formula_standard_errors_match_exact_solver():
    expected = get_fit_result(fit_model(TABLE, robust=True)).inference.standard_errors
    run = fit_model(TABLE, solver="descent", robust=True)
    assert get_fit_result(run).inference.standard_errors == create_approx(expected)
    run = fit_model(TABLE, "formula", formula="k + m*a + n*b", robust=True)
    assert get_fit_result(run).inference.standard_errors == create_approx(expected)


def test_degenerate_fits_omit_test_statistics():
    saturated_run = fit_model(make_numeric_table(x=[1, 3], y=[2, 5]))
    assert "as many coefficients as rows" in build_result_summary(saturated_run).notes[0]
    for y in (3 * A + 1, np.full(30, 0.1), np.zeros(30)):
        summary = build_result_summary(fit_model(make_numeric_table(a=A, y=y)))
        assert "exact to rounding" in summary.notes[0]
        assert summary.tables[0].rows[1][3:5] == (None, None)
    run = fit_model(make_numeric_table(a=0 * A, y=B), intercept=False)
    assert build_result_summary(run).tables[0].rows[0][1:3] == (0, None)


def test_inference_ignores_held_out_rows():
    run = fit_model(TABLE, setup={"test": 0.2, "split": "order"})
    expected = get_fit_result(
        fit_model(make_numeric_table(a=A[:24], b=B[:24], y=(A - B + NOISE)[:24]))
    ).inference
    assert get_fit_result(run).inference.standard_errors == create_approx(expected.standard_errors)
