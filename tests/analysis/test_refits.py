"""Refits and the bias-variance decomposition, against closed forms and NumPy simulations."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial

from regstudio.analysis.refits import (
    SAMPLED_STEPS,
    RefitSpec,
    compute_refit,
    decompose_error,
    resample_design,
)
from regstudio.data.generator import GeneratorOptions, generate_table
from regstudio.models.catalog import MODELS
from regstudio.training.loop import TrainingLoop
from regstudio.training.path_run import get_path_run
from tests.export import runs
from tests.factories import create_descent_training, make_design, make_linear_data

GRID = np.linspace(0.1, 0.9, 5)[:, None]


def compute_terms(options, refit_count, **settings):
    spec = RefitSpec.from_run(runs.train_model(generate_table(options), **settings))
    refits = (compute_refit(spec, options.x_grid[:, None], index) for index in range(refit_count))
    predictions = np.array([refit.get_predictions(None) for refit in refits])
    return decompose_error(predictions, options.evaluate_formula(options.x_grid), options.noise)


@pytest.mark.parametrize("degree", [1, 3])
def test_terms_sum_to_simulated_test_error(degree):
    generator, errors = np.random.default_rng(99), []
    for _ in range(2000):
        x = generator.uniform(0, 1, 240)
        y = np.sin(2 * np.pi * x) + generator.normal(0, 0.3, 240)
        model = Polynomial.fit(x[:40], y[:40], degree)
        errors.append(np.mean((model(x[40:]) - y[40:]) ** 2))
    terms = compute_terms(GeneratorOptions("sin(2*pi*x)", 0.0, 1.0, 0.3, 40), 300, degree=degree)
    # The variance is 6% or more of the sum, so that omitting any term exceeds the tolerance.
    assert terms.expected_error == pytest.approx(np.mean(errors), rel=0.02)


def test_unbiased_least_squares_matches_closed_form():
    """For p coefficients and n rows, the variance is σ²p/n + O(1/n²)."""
    terms = compute_terms(GeneratorOptions("1 + x - x^2", -2.0, 2.0, 2.0, 500), 400, degree=2)
    assert terms.variance == pytest.approx(4 * 3 / 500, rel=0.1)
    assert terms.squared_bias < 0.01 * terms.variance
    assert terms.noise == 4


def test_biased_least_squares_matches_closed_form():
    """On [-1, 1] the best line through x² is 1/3, with residual r = x² - 1/3 and E[r²] = 4/45.

    The variance is (2σ² + E[r²(1 + 3x²)])/n + O(1/n²), where E[3x²r²] = 44/315.
    """
    terms = compute_terms(GeneratorOptions("x^2", -1.0, 1.0, 0.5, 500), 400)
    assert terms.squared_bias == pytest.approx(4 / 45, rel=0.002)
    assert terms.variance == pytest.approx((2 * 0.25 + 4 / 45 + 44 / 315) / 500, rel=0.1)


def test_squared_bias_is_never_negative():
    terms = decompose_error(np.array([[1.0], [-1.0]]), np.zeros(1), 2.0)
    assert (terms.squared_bias, terms.variance, terms.expected_error) == (0, 1, 5)


def test_bootstrap_resamples_only_training_rows():
    design = make_design(*make_linear_data(0), validation=0.2, test=0.2)
    train_count, validation_count, _ = design.row_counts
    sample = resample_design(design, 4)
    assert sample.row_counts == (train_count, validation_count, 0)
    assert set(sample.row_ids[:train_count]) < set(design.row_ids[:train_count])
    assert np.array_equal(sample.y[train_count:], design.y[train_count:][:validation_count])
    assert np.array_equal(sample.X, design.encode_rows(design.source.table, sample.row_indices))
    assert np.array_equal(sample.y, resample_design(design, 4).y)
    assert not np.array_equal(sample.y, resample_design(design, 5).y)


def test_refit_reproduces_the_branch_and_the_stop():
    table = generate_table(GeneratorOptions())
    settings = {"learning_rate": 0.01, "standardize": False, "steps": 9}
    parent = runs.train_model(table, **settings)
    options = parent.estimator.options.with_values(learning_rate=0.2, steps=10**6)
    loop = TrainingLoop(type(parent.estimator)(parent.design, options), 2, (parent, 5))
    while loop.run.last_step < 23:
        loop.advance_steps(1)
    loop.end_run("stopped")
    refit = compute_refit(RefitSpec.from_run(loop.run), GRID, 0)

    sample, w, expected = resample_design(parent.design, 0), np.zeros(2), [np.zeros(len(GRID))]
    X = np.column_stack([np.ones(40), sample.X])
    for learning_rate in [0.01] * 5 + [0.2] * 18:
        w -= learning_rate * 2 * X.T @ (X @ w - sample.y) / 40
        expected.append(w[0] + w[1] * GRID[:, 0])
    steps = [*SAMPLED_STEPS[SAMPLED_STEPS <= 23], 23]
    np.testing.assert_allclose(refit.predictions, np.array(expected)[steps], atol=1e-10)


def test_refit_follows_the_regularization_path():
    run = runs.train_model(generate_table(GeneratorOptions()), "ridge", degree=4)
    refit, sample = compute_refit(RefitSpec.from_run(run), GRID, 0), resample_design(run.design, 0)
    for step, penalty in list(enumerate(get_path_run(run).penalties.tolist()))[::7]:
        estimator = type(run.estimator)(sample, run.estimator.options.with_values(penalty=penalty))
        expected = TrainingLoop(estimator).run_to_completion().predict(GRID, 0)
        np.testing.assert_allclose(refit.get_predictions(step), expected, atol=0.005)


def test_diverged_refit_has_steps_but_no_result():
    X, y = make_linear_data(0, feature_count=1)
    run = create_descent_training(make_design(X, y), learning_rate=5.0).run_to_completion()
    refit = compute_refit(RefitSpec.from_run(run), GRID, 0)
    assert np.isfinite(refit.get_predictions(1)).all()
    assert np.isnan(refit.get_predictions(None)).all()
    assert refit.error_message


@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_refitted_reproducibly(model):
    run = runs.get_default_scene(model).run
    spec, X = RefitSpec.from_run(run), run.design.X[:6]
    first, repeated, second = (compute_refit(spec, X, index) for index in (0, 0, 1))
    assert np.isfinite(first.predictions).all(), first.error_message
    assert np.array_equal(first.predictions, repeated.predictions)
    assert not np.array_equal(first.predictions[-1], second.predictions[-1])
