"""Penalized logistic and Poisson fits against scikit-learn and their optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit

import regstudio
from regstudio.errors import InputError
from regstudio.models.penalized.base import RegularizationPath
from regstudio.training.path_run import get_path_run
from tests.export.runs import make_table, train_model
from tests.export.test_script import assert_script_matches_run

L1_RATIOS = {"ridge": 0, "lasso": 1, "elastic-net": 0.5}


def make_data(seed, row_count=120, feature_count=4):
    """Return standardized features and a 0/1 target."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, feature_count)) + generator.normal(size=(row_count, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, generator.binomial(1, expit(2 * X[:, 0] - X[:, 1] - 0.5))


def make_unscaled_table(X, y, **columns):
    return make_table(**{f"x{i}": x * 100 + 2000 for i, x in enumerate(X.T)}, **columns, y=y)


def fit_reference(model, penalty, X, y, weights=None):
    l1_ratio = L1_RATIOS[model]
    return LogisticRegression(
        alpha=penalty * (len(y) if l1_ratio else 1),
        l1_ratio=l1_ratio,
        solver="saga" if l1_ratio else "newton-cholesky",
        tol=1e-11,
        max_iter=10**5,
        random_state=0,
    ).fit(X, y, None if weights is None else weights / weights.mean())


@pytest.mark.parametrize("model", L1_RATIOS)
def test_fixed_penalty_matches_scikit_learn(model):
    X, y = make_data(0)
    w = np.random.default_rng(1).uniform(1, 5, len(y))
    run = train_model(make_unscaled_table(X, y, w=w), model, weights="w", penalty=0.03)
    expected = fit_reference(model, 0.03, X, y, w)
    assert run.get_parameters(0) == pytest.approx([*expected.intercept_, *expected.coef_[0]], 1e-7)
    assert run.outcome == "solved"
    expected_loss = log_loss(y, expected.predict_proba(X), sample_weight=w)
    assert run.recording.loss.values[0] == pytest.approx(expected_loss)


@pytest.mark.parametrize("model", L1_RATIOS)
def test_path_and_cross_validation_match_refitting(model):
    X, y = make_data(2)
    run = train_model(make_unscaled_table(X, y), model, split="order")
    path, path_run = RegularizationPath.from_recording(run.recording), get_path_run(run)
    for index in (6, 13):
        penalty = path.penalties[index]
        losses = [
            log_loss(y[test], fit_reference(model, penalty, X[fit], y[fit]).predict_proba(X[test]))
            for fit, test in TimeSeriesSplit(5).split(X)
        ]
        assert path.errors[:, index] == pytest.approx(losses, rel=2e-3)
        predictions = path_run.predict(run.design.X, len(path.penalties) - 1 - index)
        expected = fit_reference(model, penalty, X, y).predict_proba(X)[:, 1]
        assert predictions == pytest.approx(expected, abs=1e-3)
    best_index = path.errors.mean(axis=0).argmin()
    assert run.estimator.get_penalty(run.recording) == path.penalties[best_index]


@pytest.mark.parametrize("model", L1_RATIOS)
@pytest.mark.parametrize("case", ["separable", "wide", "collinear", "one event"])
def test_difficult_data_meets_the_optimality_conditions(model, case):
    X, y = make_data(3, 30, 45 if case == "wide" else 3)
    y = {"separable": X[:, 0] > 0, "one event": np.arange(30) == 4}.get(case, y) * 1.0
    X = np.column_stack([X, X[:, 0], -X[:, 1]]) if case == "collinear" else X
    run = train_model(make_unscaled_table(X, y), model)
    assert run.outcome == "solved"
    assert np.isfinite(RegularizationPath.from_recording(run.recording).errors).all()
    (intercept, *slopes), l1_ratio = run.get_parameters(0), L1_RATIOS[model]
    penalty = run.estimator.get_penalty(run.recording) / (1 if l1_ratio else len(y))
    residuals, slopes = y - expit(intercept + X @ slopes), np.array(slopes)
    subgradients = X.T @ residuals / len(y) / penalty - (1 - l1_ratio) * slopes
    assert residuals.mean() == pytest.approx(0, abs=1e-9)
    assert (np.abs(subgradients) <= l1_ratio + 1e-5).all()
    expected = l1_ratio * np.sign(slopes[slopes != 0])
    assert subgradients[slopes != 0] == pytest.approx(expected, abs=1e-5)


def test_trials_equal_weighted_outcomes():
    X, _ = make_data(4)
    generator = np.random.default_rng(4)
    trials = generator.integers(1, 9, len(X))
    successes = generator.binomial(trials, expit(X[:, 0]))
    run = train_model(
        make_unscaled_table(X, successes, w=trials), "lasso", trials="w", penalty=0.02
    )
    outcomes, weights = np.repeat([1, 0], len(X)), np.r_[successes, trials - successes]
    expected = fit_reference("lasso", 0.02, np.vstack([X, X]), outcomes, weights)
    assert run.get_parameters(0)[1:] == pytest.approx(expected.coef_[0], 1e-7)


def test_counts_match_scikit_learn():
    X, _ = make_data(5)
    generator = np.random.default_rng(5)
    exposure = generator.uniform(1, 9, len(X))
    counts = generator.poisson(exposure * np.exp(2 + X[:, 0]))
    run = train_model(make_unscaled_table(X, counts, w=exposure), "ridge", exposure="w", penalty=60)
    expected = PoissonRegressor(alpha=60 / len(X), solver="newton-cholesky", tol=1e-12)
    expected.fit(X, counts / exposure, exposure)
    assert run.get_parameters(0) == pytest.approx([expected.intercept_, *expected.coef_], 1e-7)


@pytest.mark.parametrize("model", ["ridge", "lasso"])
def test_path_of_large_counts_reaches_a_negligible_penalty(model):
    generator = np.random.default_rng(9)
    x = generator.normal(size=100)
    table = make_table(x=x, y=generator.poisson(1e8 * np.exp(2 * x)))
    losses = [
        train_model(table, name, family="poisson").recording.loss.values[-1]
        for name in (model, "linear")
    ]
    assert losses[0] < 1.1 * losses[1]


def test_labels_are_predicted_after_reopening(tmp_path):
    X, y = make_data(6)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": np.where(y, "yes", "no")})
    regstudio.fit(frame, target="y", model="ridge", penalty=2).save(tmp_path / "ridge.regstudio")
    expected = fit_reference("ridge", 2, X[:, :2], y).predict_proba(X[:, :2])[:, 1]
    assert regstudio.load(tmp_path / "ridge.regstudio").predict(frame) == pytest.approx(expected)


def test_huber_keeps_least_squares_and_probit_is_refused():
    table = make_unscaled_table(*make_data(7))
    assert train_model(table, "huber", penalty=1).design.family.name == "gaussian"
    with pytest.raises(InputError, match="probit"):
        train_model(table, "ridge", link="probit")


@pytest.mark.parametrize("model", L1_RATIOS)
@pytest.mark.parametrize(
    "settings",
    [{"degree": 2, "validation": 0.2}, {"exposure": "w", "intercept": False, "penalty": 0.01}],
)
def test_script_reproduces_the_run(model, settings, tmp_path):
    X, y = make_data(8)
    table = make_table(a=X[:, 0], b=X[:, 1] * 50, w=np.arange(len(y)) % 3 + 1, y=y)
    assert_script_matches_run(train_model(table, model, **settings), tmp_path, 1e-6)
