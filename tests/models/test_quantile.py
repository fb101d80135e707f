"""Linear quantile regression against R, SciPy's linear programming and closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from statsmodels.regression.quantile_regression import hall_sheather

import regstudio
from regstudio.__main__ import main
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.term_tests import compute_term_tests
from regstudio.models.quantile import solver
from regstudio.models.quantile.program import QuantileProgram
from tests.export.runs import make_adversarial_table, make_simple_table, make_table, train_model
from tests.export.test_script import assert_script_matches_run
from tests.fitting import get_final_coefficients


def solve_reference(X, y, quantile, weights):
    """Return the minimum of the summed pinball loss, and coefficients that attain it."""
    bounds = np.outer(weights, [quantile - 1, quantile])
    program = linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=bounds)
    return -program.fun, -program.eqlin.marginals


def make_data(seed, row_count=150, has_ties=False):
    """Return a table with years, a category and a redundant column, and its matrix."""
    generator = np.random.default_rng(seed)
    year, code = generator.integers(2000, 2008, row_count), np.arange(row_count) % 3
    noise = generator.standard_t(2, row_count) * (1 + code)
    y = year - 1990 + code + (noise.round() if has_ties else noise)
    w = generator.integers(1, 4, row_count) ** (seed % 2)
    table = make_table(year=year, kind=np.array(list("abc"))[code], age=2030 - year, w=w, y=y)
    return table, np.column_stack([np.ones(row_count), year, code == 1, code == 2]), y, w


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize(("seed", "quantile"), list(enumerate([0.5, 0.5, 0.13, 0.93, 0.001])))
def test_exact_fit_is_an_optimal_vertex(seed, quantile, has_ties):
    table, X, y, w = make_data(seed, has_ties=has_ties)
    run = train_model(table, quantile=quantile, weights="w")
    min_loss, expected = solve_reference(X, y, quantile, w)
    assert run.outcome == "converged"
    assert run.recording.loss.values[-1] == pytest.approx(min_loss / w.sum(), rel=1e-10)
    *coefficients, age = run.compute_coefficients(run.final_step)
    assert age == 0
    assert np.count_nonzero(np.abs(y - X @ coefficients) < 1e-9) >= X.shape[1]
    if run.estimator.solution.is_unique:
        assert coefficients == pytest.approx(expected, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_preprocessing_keeps_the_minimum(seed, monkeypatch):
    monkeypatch.setattr(solver, "_MIN_PREPROCESSED_ROW_COUNT", 0)
    generator, quantile = np.random.default_rng(seed), [0.5, 0.02, 0.8][seed % 3]
    _, X, y, w = make_data(seed, 2_000, has_ties=seed > 2)
    X = np.linalg.qr(np.column_stack([X, np.arange(len(y)) < 2])).Q
    program = QuantileProgram(X * w[:, None], y * w, generator.uniform(-1, 1, len(y)), quantile)
    _, vertex = solver.solve_program(program, np.zeros(X.shape[1]))
    residuals = y - X @ vertex.fits[0]
    loss = w @ (residuals * (quantile - (residuals < 0)))
    assert loss == pytest.approx(solve_reference(X, y, quantile, w)[0], rel=1e-10)


def test_engel_matches_r(reference, capsys):
    case = json.loads((reference / "textbook/expected.json").read_text())["quantile"]
    main(["fit", str(reference / "textbook" / case["file"]), *case["arguments"], "--json"])
    summary = json.loads(capsys.readouterr().out)
    expected = [entry["value"] for entry in case["coefficients"]]
    assert [entry["value"] for entry in summary["coefficients"]] == pytest.approx(expected, 1e-10)
    # These are from summary(rq(foodexp ~ income, 0.9, d), se = "nid").
    errors = [entry["standard_error"] for entry in summary["coefficients"]]
    assert errors == pytest.approx([22.3953831455, 0.0284907224], 1e-7)
    assert summary["equation"].startswith("Q0.9(foodexp) = ")


def compute_reference_sandwich(X, y, quantile, w):
    """Return the inverse of the density-weighted Gram matrix, as `summary.rq` computes it."""
    h = hall_sheather(len(y), quantile)
    lower, upper = (solve_reference(X, y, quantile + offset, w)[1] for offset in (-h, h))
    spacings = X @ (upper - lower)
    densities = 2 * h / np.where(spacings > 1e-8, spacings, np.inf)
    return np.linalg.inv(X.T * (w * densities) @ X)


def test_standard_errors_and_term_tests_match_the_sandwich():
    table, X, y, w = make_data(3, 301)
    w = w + np.random.default_rng(0).random(len(y))
    table = make_table(year=X[:, 1], kind=np.array(list("abc"))[np.arange(301) % 3], w=w, y=y)
    result = get_fit_result(train_model(table, quantile=0.7, weights="w"))
    X[:, 1] -= 2000
    bread = compute_reference_sandwich(X, y, 0.7, w)
    covariance = 0.7 * 0.3 * bread @ (X.T * w**2 @ X) @ bread
    inference = result.inference
    assert inference.standard_errors[1:] == pytest.approx(np.sqrt(covariance.diagonal()[1:]))
    levels = inference.coefficients[2:]
    expected_f = levels @ np.linalg.solve(covariance[2:, 2:], levels) / 2
    assert compute_term_tests(result)[1].statistic == pytest.approx(expected_f)
    margins = inference.compute_margins(result.design.X)[0]
    assert margins == pytest.approx(inference.critical_t * np.sqrt(np.vecdot(X @ covariance, X)))


def test_descent_has_standard_errors_only_near_the_minimum():
    exact, finished, unfinished = (
        get_fit_result(train_model(make_simple_table(), quantile=0.31, **options)).inference
        for options in ({}, {"solver": "descent"}, {"solver": "descent", "steps": 3})
    )
    assert finished.t_values == pytest.approx(exact.t_values, abs=0.01)
    assert unfinished is None


def test_clustered_errors_sum_the_scores():
    x, noise = np.random.default_rng(1).normal(size=(2, 201))
    X, y, groups = np.column_stack([np.ones(201), x]), x + noise, np.arange(201) % 20
    run = train_model(make_table(x=x, w=groups, y=y), quantile=0.4, cluster="w")
    slopes = 0.4 - (y - X @ solve_reference(X, y, 0.4, np.ones(201))[1] < 1e-9)
    scores = np.eye(20)[groups].T @ (X * slopes[:, None])
    scores = scores @ compute_reference_sandwich(X, y, 0.4, np.ones(201))
    expected = np.linalg.norm(scores, axis=0) * np.sqrt(20 / 19 * 200 / 199)
    assert get_fit_result(run).inference.standard_errors == pytest.approx(expected)


def test_standard_errors_need_a_continuous_target_and_enough_rows():
    generator = np.random.default_rng(2)
    x = generator.normal(size=100)
    for y, quantile, reason in (
        (generator.poisson(1, 100), 0.5, "continuous"),
        (x**3, 0.99, "few"),
    ):
        result = get_fit_result(train_model(make_table(x=x, y=y), quantile=quantile))
        assert reason in result.explain_missing_inference()
    rare_run = train_model(make_table(x=np.arange(100) == 0, y=x), quantile=0.5)
    assert 0.5 < get_fit_result(rare_run).inference.standard_errors[1] < 3


def test_recording_starts_at_the_baseline_and_ends_at_the_minimum():
    table, _, y, _ = make_data(0)
    run, baseline = (train_model(table, model, quantile=0.13) for model in ("linear", "mean"))
    expected = np.sort(y)[int(0.13 * len(y))]
    assert baseline.predict(baseline.design.X, 0) == pytest.approx(expected)
    assert run.predict(run.design.X, 0) == pytest.approx(expected)
    assert run.last_step > 3
    assert run.recording.loss.values[-1] == pytest.approx(run.recording.loss.values.min())


def test_outlier_does_not_move_the_fit():
    _, X, y, w = make_data(2)
    expected = solve_reference(X[:, :2], y, 0.41, w)[1]
    y[y.argmax()] = 1e9
    run = train_model(make_table(year=X[:, 1], y=y), quantile=0.41)
    assert run.compute_coefficients(run.final_step) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("noise_scale", [1e-13, 1e-12, 1e-11])
def test_residuals_near_the_tie_tolerance_converge(noise_scale):
    x, noise = np.random.default_rng(0).normal(size=(2, 3_000))
    run = train_model(make_table(x=x, y=3 * x + 1 + noise_scale * noise), quantile=0.5)
    assert run.outcome == "converged"
    assert run.compute_coefficients(run.final_step) == pytest.approx([1, 3], abs=1e-10)


def test_degenerate_tables_are_fitted():
    x = np.arange(6.0)
    for y, expected in ((0 * x + 5, [5, 0]), (3 * x + 1, [1, 3])):
        run = train_model(make_table(x=x, y=y), quantile=0.3)
        assert run.outcome == "converged"
        assert run.compute_coefficients(run.final_step) == pytest.approx(expected)
    origin_run = train_model(make_table(x=x, y=2 * x + (x > 4)), quantile=0.5, intercept=False)
    assert get_final_coefficients(origin_run) == pytest.approx({"x": 2})
    zero_run = train_model(make_table(x=0 * x, y=x), quantile=0.5, intercept=False)
    assert get_final_coefficients(zero_run) == {"x": 0}
    even_run = train_model(make_table(x=x, y=x), quantile=0.5, terms="1")
    assert get_final_coefficients(even_run)["intercept"] in (pytest.approx(2), pytest.approx(3))
    assert any("unique" in note for note in even_run.estimator.notes)


@pytest.mark.parametrize("options", [{}, {"optimizer": "adam"}, {"batch_size": 32}])
def test_descent_ends_near_the_minimum(options):
    table, X, y, w = make_data(1)
    run = train_model(table, quantile=0.8, weights="w", solver="descent", **options)
    loss = get_fit_result(run).weighted_scores[0].error
    assert loss == pytest.approx(solve_reference(X, y, 0.8, w)[0] / w.sum(), rel=1e-3)


def test_logarithm_is_inverted_without_smearing_after_reopening(tmp_path):
    y = np.random.default_rng(0).lognormal(size=42)
    frame = pd.DataFrame({"group": np.arange(42) % 2, "y": y})
    regstudio.fit(frame, target="y", quantile=0.5, log=["y"]).save(tmp_path / "median.regstudio")
    predictions = regstudio.load(tmp_path / "median.regstudio").predict(frame[:2])
    assert predictions == pytest.approx([np.median(y[::2]), np.median(y[1::2])])


@pytest.mark.parametrize("options", [{"loss": "mae", "solver": "descent"}, {"firth": True}])
def test_options_of_other_families_are_refused(options):
    with pytest.raises(regstudio.InputError):
        train_model(make_simple_table(), quantile=0.5, **options)


@pytest.mark.parametrize(
    "settings",
    [
        {"weights": "w", "degree": 2, "log": ("y",), "validation": 0.2},
        {"terms": "1"},
        {"solver": "descent", "steps": 30},
        {"model": "mean", "weights": "w"},
    ],
)
def test_script_reproduces_the_run(settings, tmp_path):
    run = train_model(make_simple_table(), quantile=0.25, **settings)
    assert_script_matches_run(run, tmp_path)


def test_script_reproduces_categories_and_dates(tmp_path):
    assert_script_matches_run(train_model(make_adversarial_table(), quantile=0.7), tmp_path)
