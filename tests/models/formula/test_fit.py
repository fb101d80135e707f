import numpy as np
import pytest
from scipy.optimize import curve_fit

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.step_summary import summarize_step
from regstudio.errors import InputError
from regstudio.models.formula.templates import CURVE_TEMPLATES
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from tests.factories import make_numeric_table
from tests.fitting import configure_project, fit_model, get_final_coefficients

DECAY = "a*exp(-b*x)+c"
X = np.linspace(0, 10, 40)
Y = 5 * np.exp(-0.6 * X) + 2 + np.random.default_rng(0).normal(size=40) / 10
TIGHT_TOLERANCES = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def compute_decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def fit_formula(text, x=X, y=Y, **options):
    return fit_model(make_numeric_table(time=x, level=y), "formula", formula=text, **options)


def make_template_data(title, generator):
    """Return x, the true curve and noisy y for the template `title`, at random scales.

    For a template that allows it, x is offset from 0 in a third of the cases.
    """
    u = np.sort(generator.uniform(0.01, 1, generator.integers(25, 400)))
    uniform, choice = generator.uniform, generator.choice
    unscaled_curve = {
        "Exponential decay": np.exp(-uniform(1, 12) * u) + uniform(-3, 3),
        "Exponential growth": np.exp(uniform(0.5, 6) * u),
        "Power": u ** uniform(-1.5, 3),
        "Logarithm": np.log(u) + uniform(-3, 3),
        "Logistic": 1 / (1 + np.exp(-choice([-1, 1]) * uniform(6, 30) * (u - uniform(0.3, 0.7)))),
        "Michaelis-Menten": u / (uniform(0.03, 1) + u),
        "Gaussian": (
            np.exp(-((u - uniform(0.2, 0.8)) ** 2) / (2 * uniform(0.04, 0.2) ** 2)) + uniform(-3, 3)
        ),
        "Sine": np.sin(uniform(6, len(u) / 2) * u + uniform(0, 6)) + uniform(-3, 3),
    }[title]
    allows_offset = title not in ("Power", "Logarithm", "Michaelis-Menten")
    x = (u + allows_offset * choice([0, 0, 20])) * 10 ** uniform(-4, 6)
    curve = unscaled_curve * choice([-1, 1]) * 10 ** uniform(-4, 6)
    return x, curve, curve + generator.normal(size=len(u)) * curve.std() / 20


@pytest.mark.parametrize("template", CURVE_TEMPLATES, ids=lambda template: template.title)
def test_templates_converge_from_automatic_initial_values(template):
    for seed in range(4):
        x, true_curve, y = make_template_data(template.title, np.random.default_rng(seed))
        run = fit_formula(template.formula, x, y)
        assert run.outcome == "converged", seed
        assert run.recording.loss.values[-1] <= np.mean((y - true_curve) ** 2), seed


def test_weighted_coefficients_and_standard_errors_match_scipy():
    w = np.random.default_rng(1).uniform(1, 4, 40)
    run = fit_model(
        make_numeric_table(x=X, w=w, y=Y), "formula", {"weights": "w"}, formula=DECAY, start="b=2"
    )
    expected, covariance = curve_fit(
        compute_decay, X, Y, (5, 1, 2), sigma=w**-0.5, **TIGHT_TOLERANCES
    )
    assert run.compute_coefficients(run.final_step) == pytest.approx(expected, rel=1e-7)
    assert get_fit_result(run).inference.standard_errors == pytest.approx(
        np.diag(covariance) ** 0.5, rel=1e-5
    )
    assert run.last_step > 3
    assert (np.diff(run.recording.loss.values) < 1e-15).all()


def test_design_has_only_columns_in_formula():
    table = make_numeric_table(
        p=X, incomplete=np.where(X > 5, np.nan, X), q=np.sin(X), y=2 * X - 3 * np.sin(X)
    )
    run = fit_model(table, "formula", formula="a*q + b*p")
    assert (run.design.dropped_count, run.design.input_names) == (0, ("q", "p"))
    assert get_final_coefficients(run) == pytest.approx({"a": -3, "b": 2})


@pytest.mark.parametrize("solver", ["exact", "descent"])
def test_bounds_hold_at_every_step(solver):
    run = fit_formula(DECAY, bounds="c>2.3, b>0", start="a=3, b=1, c=3", solver=solver)
    bounds = ([-np.inf, 0, 2.3], np.inf)
    expected, _ = curve_fit(compute_decay, X, Y, (3, 1, 3), bounds=bounds, **TIGHT_TOLERANCES)
    assert run.compute_coefficients(run.final_step) == pytest.approx(expected, rel=1e-6)
    assert run.recording.snapshots.values[:, 2].min() == 2.3
    assert "Held at a bound: “c”" in run.message
    assert np.isnan(get_fit_result(run).inference.standard_errors).tolist() == [False, False, True]


@pytest.mark.parametrize("optimizer", [None, *OPTIMIZERS])
def test_optimizers_match_trust_region_on_unscaled_data(optimizer):
    x, y, start = X * 1e4, Y * 1e5, "a=3e5, b=1e-4, c=1e5"
    run = fit_formula(DECAY, x, y, start=start, solver="descent", optimizer=optimizer)
    assert run.compute_coefficients(0).tolist() == [3e5, 1e-4, 1e5]
    assert get_final_coefficients(run) == pytest.approx(
        get_final_coefficients(fit_formula(DECAY, x, y)), rel=1e-3
    )
    assert optimizer == "rmsprop" or (run.outcome == "converged" and get_fit_result(run).inference)


def test_unscaled_descent_follows_the_gradient_of_the_mse():
    run = fit_formula("w*x + b", start="w=1, b=2", standardize=False, learning_rate=0.01, steps=1)
    errors = X + 2 - Y
    assert run.compute_coefficients(1) == pytest.approx(
        [1 - 0.02 * np.mean(X * errors), 2 - 0.02 * errors.mean()]
    )
    assert get_fit_result(run).inference is None
    assert "did not converge" in run.message


def test_branch_reproduces_parent_coefficients():
    options = {"formula": DECAY, "start": "b=2", "batch_size": 8, "steps": 30}
    table = make_numeric_table(x=X, y=Y)
    estimator = configure_project(table, "formula", **options).build_estimator()
    parent = TrainingLoop(estimator).run_to_completion()
    branch = TrainingLoop(estimator, 2, (parent, 11)).run_to_completion()
    assert branch.compute_coefficients(30).tolist() == parent.compute_coefficients(30).tolist()


@pytest.mark.parametrize(
    ("text", "y", "start"),
    [(DECAY, 2 * X + 1, ""), ("a*(1-exp(-b*x))", 7 - Y, "a=1, b=1e5"), ("a*x/(b+x)", 3 * X, "")],
    ids=["no minimum", "plateau", "unbounded parameters"],
)
def test_nonconvergence_is_reported_without_inference(text, y, start):
    run = fit_formula(text, y=y, start=start)
    assert run.outcome == "step_limit"
    assert "not converge" in run.message
    assert get_fit_result(run).inference is None


def test_local_minimum_is_reported():
    run = fit_formula("a*sin(w*x)", y=np.sin(5 * X), start="a=1, w=1")
    assert "only a local minimum" in run.message


def test_redundant_parameters_are_reported_without_standard_errors():
    run = fit_formula("a*b*x + c")
    assert run.outcome == "converged"
    assert "Redundant" in run.message
    assert get_fit_result(run).inference.degrees_of_freedom == 38
    # Only the product a*b is identifiable, so neither a nor b has a standard error.
    assert np.isnan(get_fit_result(run).inference.standard_errors).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("options", "message_pattern"),
    [
        ({"text": "a*log(x)"}, r"row 1 \(time = 0"),
        ({"text": "a*x", "start": "z=1"}, "names are “a”"),
        ({"text": "a*x", "start": "a=1", "bounds": "a>2"}, "a, 1, is outside its bounds"),
        ({"text": "a*x*9^9^9^9"}, "overflows"),
        ({"text": "a*log(x)", "start": "a=1"}, r"1 such row in all\), at these starting values"),
        ({"text": DECAY, "x": X[2:4], "y": Y[:2]}, "2 training rows"),
    ],
)
def test_invalid_options_raise_input_error(options, message_pattern):
    with pytest.raises(InputError, match=message_pattern):
        fit_formula(**options)


def test_exponential_of_calendar_years_suggests_centering():
    x, y = 2015 + X, np.exp(0.4 * X)
    assert "(x - 2015)" in fit_formula("a*exp(b*x)", x, y).message
    assert get_final_coefficients(fit_formula("a*exp(b*(x - 2015))", x, y)) == pytest.approx(
        {"a": 1, "b": 0.4}
    )


def test_step_summary_mentions_rescaling_only_if_standardized():
    for standardize in (True, False):
        run = fit_formula(DECAY, steps=2, standardize=standardize)
        assert ("rescaled" in summarize_step(run, 1).explanation) == standardize
