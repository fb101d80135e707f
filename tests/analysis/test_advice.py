import numpy as np
import pytest

from regstudio.analysis.advice import compute_advice, ratio_messages
from regstudio.analysis.advice.leave_one_out import compute_loo_errors
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset
from regstudio.data.terms import TermSpec
from regstudio.models.catalog import MODELS
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.factories import make_design, make_linear_data

UNSCALED_DESCENT = {"solver": "descent", "standardize": False}


def train_model(design, model="linear", **options):
    estimator = MODELS[model](design, MODELS[model].options_type(**options))
    return TrainingLoop(estimator).run_to_completion()


def apply_advice(run, expected_rule):
    """Assert that `expected_rule` matches `run`; return the advice and the run with its fix."""
    advice = compute_advice(run)
    assert advice is not None and advice.rule == expected_rule, advice
    design = build_design(Dataset(run.design.source.table, advice.setup))
    return advice, TrainingLoop(MODELS[advice.model](design, advice.options)).run_to_completion()


def get_mse(run, partition=Partition.TRAIN):
    return get_fit_result(run).scores[partition].mse


def make_line_design():
    return build_design(load_examples()["line"].open_project().training_data)


def make_sine_design(row_count, noise=0.3, seed=0, **setup):
    generator = np.random.default_rng(seed)
    x = generator.uniform(-3, 3, row_count)
    return make_design(x[:, None], np.sin(1.5 * x) + generator.normal(0, noise, row_count), **setup)


@pytest.mark.parametrize("optimizer", ["plain", "momentum", "nesterov"])
def test_divergence_suggests_half_the_stability_limit(optimizer):
    run = train_model(
        make_line_design(), **UNSCALED_DESCENT, optimizer=optimizer, learning_rate=0.1
    )
    advice, fixed_run = apply_advice(run, "diverging")
    assert fixed_run.outcome == "converged"
    expected_rate = run.estimator.max_stable_rate / 2
    assert advice.options.learning_rate == pytest.approx(expected_rate, rel=0.05)


def test_mini_batch_divergence_advice_reaches_the_minimum():
    run = train_model(make_line_design(), **UNSCALED_DESCENT, learning_rate=0.5, batch_size=4)
    assert get_mse(apply_advice(run, "diverging")[1]) == pytest.approx(11.8266, rel=0.01)


def test_formula_divergence_advice_reaches_the_minimum():
    run = train_model(
        make_line_design(), "formula", formula="a*x + b", solver="descent", learning_rate=5.0
    )
    assert get_mse(apply_advice(run, "diverging")[1]) == pytest.approx(11.8266, rel=1e-3)


def test_oscillation_near_the_stability_limit_suggests_a_faster_converging_rate():
    run = train_model(make_line_design(), **UNSCALED_DESCENT, learning_rate=0.0299)
    advice, fixed_run = apply_advice(run, "oscillating")
    assert "0.02996" in advice.message
    assert fixed_run.outcome == "converged" and fixed_run.last_step < run.last_step / 5


def test_rmsprop_oscillation_advice_reaches_the_minimum():
    run = train_model(
        make_line_design(), solver="descent", optimizer="rmsprop", learning_rate=0.4, steps=300
    )
    assert get_mse(apply_advice(run, "oscillating")[1]) == pytest.approx(11.8266, rel=1e-3)
    assert get_mse(run) > 13


def test_ill_conditioning_advice_reports_the_condition_number_and_reduces_step_count():
    run = train_model(make_line_design(), **UNSCALED_DESCENT, learning_rate=0.01)
    advice, fixed_run = apply_advice(run, "crawling")
    A = np.column_stack([np.ones(40), run.design.X])
    assert f"condition number {np.linalg.cond(A.T @ A):.0f})" in advice.message
    assert fixed_run.last_step < run.last_step / 5 and compute_advice(fixed_run) is None


def test_low_learning_rate_advice_converges():
    run = train_model(make_line_design(), solver="descent", learning_rate=1e-4, steps=200)
    assert apply_advice(run, "crawling")[1].outcome == "converged"


def test_collinear_terms_suggest_momentum():
    X, y = make_linear_data(0, 100, 2)
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    run = train_model(make_design(X, y), solver="descent", optimizer="plain", steps=300)
    advice, fixed_run = apply_advice(run, "crawling")
    assert advice.action_label == "Add momentum"
    min_mse = run.estimator.exact_solution.mse
    assert get_mse(fixed_run) - min_mse < 0.1 * (get_mse(run) - min_mse)


def test_step_limit_advice_converges():
    run = train_model(make_line_design(), solver="descent", steps=5)
    assert apply_advice(run, "stopped short")[1].outcome == "converged"


def test_mini_batch_step_limit_advice_reaches_the_minimum():
    run = train_model(
        make_line_design(), solver="descent", steps=30, batch_size=4, learning_rate=1e-3
    )
    assert get_mse(apply_advice(run, "stopped short")[1]) == pytest.approx(11.8266, rel=0.01)


def test_boosting_step_limit_advice_reduces_validation_error():
    run = train_model(make_sine_design(300, validation=0.3), "boosting", steps=6)
    fixed_run = apply_advice(run, "stopped short")[1]
    assert get_mse(fixed_run, Partition.VALIDATION) < 0.6 * get_mse(run, Partition.VALIDATION)


def test_noise_floor_advice_reduces_the_final_loss():
    run = train_model(
        make_line_design(), solver="descent", batch_size=2, learning_rate=0.1, steps=2_000
    )
    fixed_run = apply_advice(run, "noise floor")[1]
    assert fixed_run.recording.loss.values[-200:].mean() == pytest.approx(11.8266, rel=0.005)
    assert run.recording.loss.values[-200:].mean() > 12.5


def test_overtraining_advice_reduces_validation_error():
    design = make_sine_design(200, noise=0.8, validation=0.4)
    run = train_model(design, "boosting", early_stopping=False, leaf_rows=1)
    fixed_run = apply_advice(run, "overfitting")[1]
    assert get_mse(fixed_run, Partition.VALIDATION) < 0.85 * get_mse(run, Partition.VALIDATION)


def test_high_degree_advice_reduces_test_error():
    run = train_model(make_sine_design(400, test=0.94), degree=14)
    assert get_mse(apply_advice(run, "overfitting")[1], Partition.TEST) < 0.5 * get_mse(
        run, Partition.TEST
    )


def test_too_many_features_suggest_ridge():
    X, _ = make_linear_data(0, 300, 25)
    y = X[:, 0] + np.random.default_rng(1).normal(size=300)
    run = train_model(make_design(X, y, test=0.9))
    advice, fixed_run = apply_advice(run, "overfitting")
    assert advice.model == "ridge" and get_mse(fixed_run, Partition.TEST) < 0.7 * get_mse(
        run, Partition.TEST
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("linear", {}),
        ("ridge", {"degree": 5, "penalty": 1e5}),
        ("forest", {"trees": 10, "leaf_rows": 80}),
        ("network", {"layers": (1,), "activation": "tanh", "epochs": 60}),
    ],
)
def test_underfitting_advice_reduces_test_error(model, options):
    run = train_model(make_sine_design(400, validation=0.2, test=0.2), model, **options)
    assert get_mse(apply_advice(run, "underfitting")[1], Partition.TEST) < 0.6 * get_mse(
        run, Partition.TEST
    )


def test_dead_unit_advice_reduces_test_error():
    run = train_model(
        make_sine_design(400, validation=0.2, test=0.2), "network", learning_rate=1.0, epochs=40
    )
    fixed_run = apply_advice(run, "dead units")[1]
    assert get_mse(fixed_run, Partition.TEST) < 0.5 * get_mse(run, Partition.TEST)
    assert compute_advice(fixed_run) is None


def test_linear_baseline_advice_keeps_the_split_and_reduces_test_error():
    design = make_design(*make_linear_data(0, 300, 1), validation=0.3, test=0.3)
    run = train_model(design, "forest", trees=20)
    fixed_run = apply_advice(run, "no better than a line")[1]
    assert fixed_run.design.row_counts == run.design.row_counts
    assert get_mse(fixed_run, Partition.TEST) < 0.9 * get_mse(run, Partition.TEST)


@pytest.mark.parametrize(
    ("make_leaking_columns", "expected_prefix"),
    [
        (lambda y, noise: [2.2 * y + 0.01 * noise], "“x2” alone"),
        (lambda y, noise: [noise, y - noise], "“x2” and “x3” give exactly"),
        (lambda y, noise: [np.exp(2 * y)], "“x2” sorts"),
    ],
)
def test_target_leakage_advice_removes_the_leaking_features(make_leaking_columns, expected_prefix):
    X, y = make_linear_data(0, 200, 2)
    leaking_columns = make_leaking_columns(y, np.random.default_rng(5).normal(size=200))
    run = train_model(make_design(np.column_stack([X, *leaking_columns]), y))
    advice, fixed_run = apply_advice(run, "leak")
    assert advice.message.startswith(expected_prefix)
    assert fixed_run.design.input_names == ("x0", "x1") and compute_advice(fixed_run) is None
    # When the leaking columns are unavailable, the model trained without them has the lower error.
    X_without_leak = np.column_stack([X, np.zeros((200, len(leaking_columns)))])
    original_mse = np.mean(np.square(run.predict(X_without_leak, 0) - y))
    fixed_mse = np.mean(np.square(fixed_run.predict(X, 0) - y))
    assert fixed_mse < original_mse


@pytest.mark.parametrize(
    "options",
    [{}, {"optimizer": "adam"}, {"optimizer": "momentum"}, {"batch_size": 16}, {"loss": "huber"}],
)
def test_well_configured_descent_gets_no_advice(options):
    for seed in range(8):
        design = make_design(*make_linear_data(seed, 40 + 30 * seed, 1 + seed % 4))
        assert compute_advice(train_model(design, solver="descent", **options)) is None


@pytest.mark.parametrize("model", ["ridge", "lasso", "huber", "forest", "boosting", "network"])
def test_default_options_get_no_advice(model):
    assert (
        compute_advice(train_model(make_sine_design(400, validation=0.2, test=0.2), model)) is None
    )


def test_exact_fit_constant_target_and_three_rows_get_no_advice():
    X, _ = make_linear_data(0, 50, 2)
    for design in (
        make_design(X, X @ [2, 3]),
        make_design(X, np.ones(50)),
        make_design(X[:3], [1, 2, 4]),
    ):
        assert compute_advice(train_model(design)) is None
    assert (
        compute_advice(train_model(make_design(X, np.ones(50)), degree=3, intercept=False)) is None
    )


def test_loo_errors_match_explicit_refitting():
    design = make_sine_design(25)
    x, y = design.X[:, 0], design.y
    predicted = [
        np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 3), x[i]) for i in range(25)
    ]
    expected = np.square(predicted - y)
    assert compute_loo_errors(design, TermSpec(3)) * y.var() == pytest.approx(expected)


def test_damped_oscillation_is_not_reported_as_undertraining():
    generator = np.random.default_rng(2)
    x = generator.normal(size=200)
    y = np.where(np.arange(200) == 5, 1e4, 2 * x + generator.normal(size=200) / 10)
    run = train_model(make_design(x[:, None], y), solver="descent", loss="mae")
    assert run.compute_coefficients(run.final_step) == pytest.approx([0, 2], abs=0.03)
    assert compute_advice(run) is None


def test_unscaled_columns_take_priority_over_oscillation():
    X, y = make_linear_data(0)
    design = make_design(X * [1, 10, 1e3] + [0, 2_000, 2e4], y)
    advice, fixed_run = apply_advice(train_model(design, **UNSCALED_DESCENT), "crawling")
    assert (advice.action_label, fixed_run.outcome) == ("Standardize", "converged")


@pytest.mark.parametrize("loss", ["mae", "huber"])
def test_robust_loss_with_a_high_rate_is_reported_as_oscillating(loss):
    design = make_design(*make_linear_data(0, 200))
    run = train_model(design, solver="descent", loss=loss, learning_rate=10.0)
    assert get_mse(apply_advice(run, "oscillating")[1]) < get_mse(run) / 10


@pytest.mark.parametrize(
    ("format_message", "arguments"),
    [
        (ratio_messages.format_unstable_rate_message, ()),
        (ratio_messages.format_oscillation_message, ()),
        (ratio_messages.format_noise_floor_message, (1,)),
        (ratio_messages.format_noise_floor_message, (32,)),
        (ratio_messages.format_overtraining_message, (50,)),
        (ratio_messages.format_high_degree_message, (9, 3)),
        (ratio_messages.format_excess_terms_message, (26, 30)),
    ],
)
def test_message_variants_differ_only_in_the_ratio(format_message, arguments):
    prefix, suffix = format_message(1.4, *arguments).split("40% above")
    assert format_message(1_200, *arguments) == f"{prefix}1,200 times{suffix}"
    assert format_message(2e6, *arguments) == f"{prefix}over a million times{suffix}"
