import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from regstudio.analysis.fit_result import get_fit_result
from regstudio.errors import InputError
from regstudio.models.penalized.base import RegularizationPath
from regstudio.training.loop import TrainingLoop
from tests.factories import make_linear_data, make_numeric_table
from tests.fitting import configure_project, fit_model, get_final_coefficients

REFERENCE_FACTORIES = {
    "ridge": lambda alpha: linear_model.Ridge(alpha),
    "lasso": lambda alpha: linear_model.Lasso(alpha, tol=1e-13, max_iter=10**5),
    "elastic-net": lambda alpha: linear_model.ElasticNet(alpha, tol=1e-13, max_iter=10**5),
    "huber": lambda alpha: linear_model.HuberRegressor(alpha=alpha, tol=1e-9, max_iter=5000),
}


def make_unscaled_table(X, y, **extra_columns):
    features = {f"x{i}": x * 100 + 7 for i, x in enumerate(X.T)}
    return make_numeric_table(**features, **extra_columns, y=y * 1e4)


def standardize_columns(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("model", REFERENCE_FACTORIES)
def test_fixed_penalty_matches_scikit_learn(model, is_weighted):
    X, y = make_linear_data(1, feature_count=5)
    w = np.random.default_rng(0).uniform(1, 5, len(y)) if is_weighted else np.ones(len(y))
    run = fit_model(make_unscaled_table(X, y, w=w), model, {"weights": "w"}, penalty=0.1)
    regressor = REFERENCE_FACTORIES[model](0.1).fit(
        standardize_columns(X), standardize_columns(y), sample_weight=w / w.mean()
    )
    expected = (regressor.predict(standardize_columns(X)) * y.std() + y.mean()) * 1e4
    tolerance = 2 if model == "huber" else 1e-5
    assert run.predict(run.design.X, 0) == pytest.approx(expected, abs=tolerance)
    assert run.outcome == "solved"
    assert get_fit_result(run).inference is None
    assert "penalty" in get_fit_result(run).explain_missing_inference()


@pytest.mark.parametrize("model", ["ridge", "lasso", "elastic-net"])
def test_cross_validation_matches_refitting_each_fold(model):
    X, y = make_linear_data(2, feature_count=6)
    run = fit_model(make_unscaled_table(X, y), model, {"split": "order"})
    path = RegularizationPath.from_recording(run.recording)
    for index in (10, 40):
        regressor = REFERENCE_FACTORIES[model](path.penalties[index])
        losses = -cross_val_score(
            regressor,
            standardize_columns(X),
            standardize_columns(y),
            cv=TimeSeriesSplit(5),
            scoring="neg_mean_squared_error",
        )
        assert path.errors[:, index] == pytest.approx(losses * (1e4 * y.std()) ** 2, rel=1e-4)
    best_index = path.errors.mean(axis=0).argmin()
    assert run.estimator.get_penalty(run.recording) == path.penalties[best_index]


def test_lasso_message_lists_zero_coefficients():
    X = np.random.default_rng(3).normal(size=(200, 3))
    run = fit_model(make_unscaled_table(X, X[:, 0]), "lasso", penalty=0.05)
    assert "“x1” and “x2”" in run.message


def test_huber_ignores_outliers():
    x = np.linspace(0, 10, 60)
    y = 2 * x + 1 + np.random.default_rng(4).normal(size=60) / 10
    y[-4:] = -200
    run = fit_model(make_numeric_table(x=x, y=y), "huber")
    assert get_final_coefficients(run) == pytest.approx({"intercept": 1, "x": 2}, abs=0.1)


@pytest.mark.parametrize("model", REFERENCE_FACTORIES)
def test_degenerate_tables_fit_or_raise_input_error(model):
    x = np.arange(12.0) ** 2
    collinear_run = fit_model(make_numeric_table(x=x, twice=2 * x, zero=0 * x, y=3 * x + 1), model)
    assert collinear_run.predict(collinear_run.design.X, 0) == pytest.approx(3 * x + 1, abs=0.1)
    constant_run = fit_model(make_numeric_table(x=x, y=0 * x + 5), model)
    assert constant_run.predict(constant_run.design.X, 0) == pytest.approx(5, abs=1e-4)
    no_intercept_run = fit_model(make_numeric_table(x=x, y=3 * x), model, intercept=False)
    assert get_final_coefficients(no_intercept_run) == pytest.approx({"x": 3}, abs=1e-3)
    wide_run = fit_model(
        make_unscaled_table(*make_linear_data(5, row_count=8, feature_count=12)), model
    )
    assert np.isfinite(wide_run.compute_coefficients(0)).all()
    with pytest.raises(InputError, match="Set one"):
        fit_model(make_numeric_table(x=[1, 5], y=[1, 2]), model)


def test_fit_in_progress_can_be_stopped():
    project = configure_project(make_unscaled_table(*make_linear_data(6, 5_000, 40)), "huber")
    training = TrainingLoop(project.build_estimator())
    training.advance_steps(1)
    assert training.run.message
    training.end_run("stopped")
    assert training.run.outcome == "stopped"


@pytest.mark.parametrize("model", ["lasso", "elastic-net"])
def test_selected_penalty_matches_least_squares_loss_at_low_noise(model):
    x, offset, noise = np.random.default_rng(1).normal(size=(3, 500))
    table = make_numeric_table(a=x, b=x + offset / 20, y=3 * x + noise / 1000)
    losses = [fit_model(table, name).recording.loss.values[0] for name in (model, "linear")]
    assert losses[0] < 1.02 * losses[1]
