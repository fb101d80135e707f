import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from tests.factories import create_descent_training, make_design, make_linear_data

LINE_COEFFICIENTS = [3.6536585366, 1.9146341463]
POPULATION_FITS = {
    1: ([-0.3558341479, 15.6693177440], 9.7808026637),
    2: ([-0.5646335144, 0.4762932334, 16.0988053996], 9.4561100335),
    3: ([1.3711587161, -3.8716036932, -0.3674518854, 17.1513882630], 8.0034563503),
}


def fit_line_example(**options):
    project = load_examples()["line"].open_project()
    return TrainingLoop(project.with_options(**options).build_estimator()).run_to_completion()


def fit_population_example(**options):
    project = load_examples()["population"].open_project().with_excluded_rows(np.array([5]), True)
    return TrainingLoop(project.with_options(**options).build_estimator()).run_to_completion()


def run_descent(design, **options):
    return create_descent_training(design, **options).run_to_completion()


def compute_final_coefficients(run):
    return run.compute_coefficients(run.final_step)


def compute_training_mse(run):
    return get_fit_result(run).scores[Partition.TRAIN].mse


@pytest.mark.parametrize("name", ["line", "population"])
def test_example_rows_match_published_data(reference, name):
    published = np.loadtxt(reference / "tutorial" / f"{name}.csv", delimiter=",", skiprows=1)
    columns = load_examples()[name].open_project().table.columns
    assert np.array_equal(np.column_stack([column.values for column in columns]), published)


@pytest.mark.parametrize("solver", ["exact", "descent"])
def test_line_example_matches_published_fit(solver):
    run = fit_line_example(solver=solver)
    assert compute_final_coefficients(run) == pytest.approx(LINE_COEFFICIENTS, abs=2e-8)
    assert compute_training_mse(run) == pytest.approx(11.8266158537, abs=1e-9)
    predicted = run.predict(np.array([[-20.0], [20.0]]), run.final_step)
    assert predicted == pytest.approx([-34.64, 41.95], abs=0.005)


def test_line_example_matches_published_steps():
    run = fit_line_example(steps=3)
    table = np.column_stack([run.recording.snapshots.values[:, ::-1], run.recording.loss.values])
    expected = [
        [-0.194000, -0.205000, 171.044141],
        [1.194220, -0.138370, 42.161690],
        [1.656136, -0.066131, 27.412830],
        [1.810085, 0.006972, 25.299119],
    ]
    assert table == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("w", "b", "loss"), [(1, 5, 42.175), (2, 3, 12.525), (4, -4, 223.525)])
def test_initial_values_are_in_original_units(w, b, loss, standardize):
    run = fit_line_example(start=f"w={w}, b={b}", steps=0, standardize=standardize)
    assert compute_final_coefficients(run) == pytest.approx([b, w])
    assert run.recording.loss.values == pytest.approx([loss])


def test_small_learning_rate_converges_in_10000_steps():
    run = fit_line_example(learning_rate=0.001, steps=10_000)
    assert run.last_step == 10_000
    assert compute_final_coefficients(run) == pytest.approx(LINE_COEFFICIENTS, abs=1e-7)


@pytest.mark.parametrize("steps", [None, 300])
def test_line_example_diverges_only_above_max_stable_rate(steps):
    assert fit_line_example(learning_rate=0.0299, steps=steps).outcome != "diverged"
    run = fit_line_example(learning_rate=0.03, steps=steps)
    assert run.outcome == "diverged"
    assert "0.02996" in run.message


@pytest.mark.parametrize("optimizer", ["plain", "momentum", "nesterov"])
@pytest.mark.parametrize("seed", range(3))
def test_max_stable_rate_separates_convergence_from_divergence(optimizer, seed):
    design = make_design(*make_linear_data(seed))
    max_rate = create_descent_training(design, optimizer=optimizer).run.estimator.max_stable_rate
    stable_run = run_descent(design, optimizer=optimizer, learning_rate=0.98 * max_rate)
    unstable_run = run_descent(design, optimizer=optimizer, learning_rate=1.02 * max_rate)
    assert stable_run.outcome == "converged"
    assert unstable_run.recording.loss.values[-1] > 1000 * unstable_run.recording.loss.values[0]


@pytest.mark.parametrize("degree", POPULATION_FITS)
@pytest.mark.parametrize("solver", ["exact", "descent"])
def test_population_example_matches_published_polynomials(degree, solver):
    run = fit_population_example(degree=degree, solver=solver)
    assert compute_final_coefficients(run)[::-1] == pytest.approx(
        POPULATION_FITS[degree][0], abs=1e-7
    )
    assert compute_training_mse(run) == pytest.approx(POPULATION_FITS[degree][1], abs=1e-9)


@pytest.mark.parametrize(
    ("degree", "min_mse", "max_mse"),
    [(1, 9.780802, 9.780804), (2, 9.456105, 9.456115), (3, 8.009, 8.036)],
)
def test_population_example_with_adam_matches_published_mse(degree, min_mse, max_mse):
    names = ["intercept", "growth rate", "growth rate^2", "growth rate^3"][: degree + 1]
    start = ", ".join(f"{name}=0.5" for name in names)
    options = {"optimizer": "adam", "learning_rate": 0.07, "steps": 1000, "standardize": False}
    assert (
        min_mse
        <= compute_training_mse(fit_population_example(degree=degree, start=start, **options))
        <= max_mse
    )


@pytest.mark.parametrize("seed", range(8))
def test_defaults_converge_to_least_squares_on_unscaled_columns(seed):
    generator, row_count = np.random.default_rng(seed), 300
    year = generator.integers(1990, 2025, row_count)
    timestamp = (year - 1970 + generator.random(row_count)) * 31_557_600
    amount, indicator = generator.lognormal(15, 1, row_count), generator.random(row_count) < 0.3
    X = np.column_stack([amount, year, timestamp, indicator])
    y = X @ [0.4, 9e3, 2e-4, 5e5] + generator.normal(0, 1e5, row_count)
    run = run_descent(make_design(X, y))
    slopes = np.linalg.lstsq((X - X.mean(0)) / X.std(0), y - y.mean())[0] / X.std(0)
    assert run.outcome == "converged"
    actual = compute_final_coefficients(run)
    assert actual[1:] * X.std(0) == pytest.approx(slopes * X.std(0), abs=1e-8 * y.std())
    assert actual[0] + actual[1:] @ X.mean(0) == pytest.approx(y.mean(), rel=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_one_feature_fit_takes_at_least_30_steps(seed):
    X, y = make_linear_data(seed, feature_count=1)
    run = run_descent(make_design(X * 10.0 ** (seed - 4) + seed, y * 10.0**seed))
    assert run.outcome == "converged"
    assert run.last_step >= 30


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
def test_interactions_match_scikit_learn(intercept, standardize):
    X, y = make_linear_data(3)
    options = {"intercept": intercept, "standardize": standardize}
    run = run_descent(make_design(X + 0.5, y), degree=2, interactions=True, **options)
    terms = PolynomialFeatures(2, include_bias=intercept).fit(X)
    expected = np.linalg.lstsq(terms.transform(X + 0.5), y)[0]
    names = [
        name.replace(" ", "·") if name != "1" else "intercept"
        for name in terms.get_feature_names_out()
    ]
    actual = dict(
        zip(run.estimator.coefficient_names, compute_final_coefficients(run), strict=True)
    )
    assert [actual[name] for name in names] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("batch_size", [None, 16, 1])
def test_automatic_rate_reaches_minimum_mse_within_one_percent(optimizer, batch_size):
    X, y = make_linear_data(5)
    run = run_descent(make_design(X * 1e4, y * 1e6), optimizer=optimizer, batch_size=batch_size)
    assert compute_training_mse(run) == pytest.approx(run.estimator.exact_solution.mse, rel=0.01)
    assert compute_training_mse(run) == pytest.approx(run.recording.loss.values[-1])


def test_unconverged_run_ends_with_step_limit():
    X, y = make_linear_data(0, feature_count=1)
    run = run_descent(make_design(X + 2000, y), standardize=False, optimizer="plain")
    assert run.outcome == "step_limit"
    assert "has not converged" in run.message


@pytest.mark.parametrize(
    ("steps", "expected_text"), [(20, "has not converged"), (55, "It has converged: its MSE is")]
)
def test_fixed_length_run_with_negligible_excess_mse_has_converged(steps, expected_text):
    design = make_design(*make_linear_data(0, feature_count=1))
    run = run_descent(design, optimizer="plain", learning_rate=0.1, steps=steps)
    assert run.outcome == "step_limit"
    assert expected_text in run.message


def test_descent_is_independent_of_held_out_rows():
    X, y = make_linear_data(6)
    design = make_design(X, y, validation=0.2, test=0.2)
    held_out_rows = design.row_indices[design.row_counts[Partition.TRAIN] :]
    X[held_out_rows], y[held_out_rows] = X[held_out_rows] * 50 + 9, -y[held_out_rows]
    modified_design = make_design(X, y, validation=0.2, test=0.2)
    expected = compute_final_coefficients(run_descent(design, steps=20))
    actual = compute_final_coefficients(run_descent(modified_design, steps=20))
    assert np.array_equal(actual, expected)


def test_early_stopping_without_validation_rows_raises():
    with pytest.raises(InputError, match="needs validation rows"):
        create_descent_training(make_design(*make_linear_data(0)), early_stopping=True)


@pytest.mark.parametrize("start", ["q=1", "w", "w=abc", "w=inf"])
def test_invalid_initial_values_raise(start):
    with pytest.raises(InputError) as error_info:
        fit_line_example(start=start)
    assert error_info.value.option_name == "start"


def make_collinear_design(**setup):
    generator = np.random.default_rng(1)
    x, offset, noise = generator.normal(size=(3, 500))
    return make_design(np.column_stack([x, x + offset / 10]), 3 * x + noise / 100, **setup)


@pytest.mark.parametrize("options", [{"batch_size": 32}, {"optimizer": "rmsprop"}])
def test_automatic_step_limit_suffices_for_ill_conditioned_design(options):
    run = run_descent(make_collinear_design(), **options)
    assert compute_training_mse(run) == pytest.approx(run.estimator.exact_solution.mse, rel=2e-3)


@pytest.mark.parametrize("optimizer", ["momentum", "adam"])
def test_default_patience_exceeds_initial_oscillation(optimizer):
    run = run_descent(
        make_collinear_design(validation=0.2), optimizer=optimizer, early_stopping=True
    )
    assert compute_training_mse(run) < 1.2 * run.estimator.exact_solution.mse


def test_early_stopping_restores_best_step_after_convergence():
    X, y = make_linear_data(3)
    # The validation targets are halved, so the best step precedes convergence.
    design = make_design(X, np.where(np.arange(60) < 42, y, y / 2), validation=0.3, split="order")
    run = run_descent(design, early_stopping=True, patience=1_000)
    losses = run.recording.validation.values
    assert run.outcome == "stopped_early"
    assert losses[run.final_step] == pytest.approx(losses.min()) != losses[-1]


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 1.5, "early_stopping": True, "patience": 3},
        {"learning_rate": 0.5, "batch_size": 1, "steps": 40},
    ],
)
def test_divergence_takes_precedence_over_step_limit_and_early_stopping(options):
    run = run_descent(make_design(*make_linear_data(0, 200), validation=0.2), **options)
    assert run.outcome == "diverged"
