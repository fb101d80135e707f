import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import regstudio
from regstudio import Regressor
from regstudio.models.catalog import MODELS
from tests.factories import make_linear_data

OPTIONS_BY_MODEL = {
    "network": {"layers": 8, "epochs": 15, "early_stopping": False},
    "huber": {"penalty": 0.01},
    "forest": {"trees": 10},
    "boosting": {"early_stopping": False, "steps": 20},
}
"""These only shorten the checks."""
EQUIVALENCE_CHECK = "check_sample_weight_equivalence_on_dense_data"
EXPECTED_FAILURES_BY_MODEL = {
    "formula": {EQUIVALENCE_CHECK: "Its data has fewer rows than parameters, which is refused."},
    "forest": {EQUIVALENCE_CHECK: "Repeating rows changes the bootstrap samples."},
    "boosting": {EQUIVALENCE_CHECK: "The minimum leaf size counts rows, not weights."},
    **{
        model: {EQUIVALENCE_CHECK: "The penalty applies to terms standardized without weights."}
        for model in ("ridge", "lasso", "elastic-net", "huber")
    },
    "network": {EQUIVALENCE_CHECK: "Repeated rows change the batches and the standardization."},
}


@pytest.fixture
def pandas_houses(houses):
    return pd.DataFrame(houses.to_dict(as_series=False)).astype({"town": "category"})


@pytest.mark.parametrize("model", MODELS)
def test_estimator_checks_pass(model):
    if reason := MODELS[model].get_unavailable_reason():
        pytest.skip(reason)
    expected_failures = EXPECTED_FAILURES_BY_MODEL.get(model, {})
    regressor = Regressor(model, **OPTIONS_BY_MODEL.get(model, {}))
    results = check_estimator(regressor, expected_failed_checks=expected_failures, on_skip=None)
    failures = {result["check_name"] for result in results if result["status"] == "xfail"}
    assert failures == set(expected_failures)


def test_zero_one_target_is_fitted_by_least_squares_unless_a_family_is_implied():
    X = np.arange(8.0)[:, None]
    y = 1.0 * (X[:, 0] > 3)
    np.testing.assert_allclose(
        Regressor().fit(X, y).predict(X), LinearRegression().fit(X, y).predict(X)
    )
    probabilities = Regressor(firth=True).fit(X, y).predict(X)
    assert 0 < probabilities.min() < probabilities.max() < 1


@pytest.mark.parametrize("option", ["exposure", "trials"])
def test_counts_are_predicted_in_the_units_of_y(option):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=40), random.integers(5, 50, 40)])
    y = random.binomial(X[:, 1].astype(int), 0.3)
    regressor = Regressor(**{option: "x1"}).fit(X, y)
    assert len(regressor.result_.coefficients) == 2
    assert regressor.predict(X).sum() == pytest.approx(y.sum())
    with pytest.raises(ValueError, match="not above 0"):
        regressor.predict([[0, 0]])


def test_feature_names_are_checked():
    check_dataframe_column_names_consistency("Regressor", Regressor())


def test_weighted_pipeline_matches_linear_regression():
    X, y = make_linear_data(0)
    X[:, 0] = np.arange(len(X))  # `regstudio.fit` would omit this column as a row counter.
    weights = np.arange(len(X)) % 4
    pipeline = make_pipeline(StandardScaler(with_mean=False, with_std=False), Regressor())
    pipeline.fit(X, y, regressor__sample_weight=weights)
    expected = LinearRegression().fit(X, y, weights).predict(X)
    np.testing.assert_allclose(pipeline.predict(X), expected)


def test_frames_with_categories_match_fit(houses, pandas_houses):
    expected = regstudio.fit(houses, log="price").predict(houses)
    for X, y in (
        (houses.drop("price"), houses["price"]),
        (pandas_houses.drop(columns="price"), pandas_houses["price"]),
    ):
        regressor = Regressor(log="price").fit(X, y)
        for fitted in (regressor, pickle.loads(pickle.dumps(regressor))):
            np.testing.assert_array_equal(fitted.predict(X), expected)


def test_model_selection_tools_accept_frames(pandas_houses):
    X, y = pandas_houses.drop(columns="price"), pandas_houses["price"]
    assert cross_val_score(Regressor(), X, y).min() > 0.99
    grid = [{"model": ["mean"]}, {"model": ["ridge"], "penalty": np.array([1e-3, 1e3])}]
    search = GridSearchCV(Regressor(), grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"model": "ridge", "penalty": 1e-3}


def test_parameters_are_attributes():
    regressor = Regressor("network", layers=[8, 4])
    regressor.seed = 3
    assert repr(clone(regressor)) == "Regressor(layers=[8, 4], model='network', seed=3)"


def test_invalid_parameters_raise_value_error():
    X, y = make_linear_data(0)
    for action, expected in (
        (lambda: Regressor(degre=2), "Did you mean `degree`"),
        (lambda: Regressor().set_params(degre=2), "Did you mean `degree`"),
        (lambda: Regressor(target="y"), "`target` does not apply"),
        (lambda: Regressor(layers=3).fit(X, y), "`layers` does not apply"),
        (lambda: Regressor().fit(X, y, -np.ones(len(y))), "non-negative"),
        (lambda: Regressor(weights="x0").fit(X, y, 2), "not both"),
    ):
        with pytest.raises(ValueError, match=expected) as error:
            action()
        assert isinstance(error.value, regstudio.InputError)


def test_diverged_refit_leaves_the_regressor_unfitted():
    X, y = make_linear_data(0)
    regressor = Regressor().fit(X, y)
    with pytest.raises(regstudio.FitError, match="Diverged"):
        regressor.set_params(learning_rate=50).fit(X, y)
    with pytest.raises(NotFittedError):
        regressor.predict(X)


def test_column_types_do_not_depend_on_the_rows():
    X = pl.DataFrame({"zip": [1500, 7000, 3000, 9000], "y": ["a", "b", "c", "d"]})
    coefficients = Regressor("ridge", penalty=1).fit(X, [1, 2, 4, 3]).result_.coefficients
    assert coefficients["name"].to_list() == ["intercept", "zip", "y=b", "y=c", "y=d"]


@pytest.mark.parametrize("features", [None, "area", ("age", "area")])
def test_missing_values_require_the_missing_parameter(houses, features):
    X, y = houses.drop("price"), houses["price"]
    X = X.with_columns(X["area"].clone().scatter(4, None))
    with pytest.raises(ValueError, match="“area” has missing values"):
        Regressor(features=features).fit(X, y)
    for missing, expected_nan_count in (("impute", 0), ("drop", 1)):
        predictions = Regressor(features=features, missing=missing).fit(X, y).predict(X)
        assert np.isnan(predictions).sum() == expected_nan_count


def test_unseen_category_raises(houses):
    X = houses.drop("price")
    with pytest.raises(ValueError, match=r"index 0 .* not seen in training"):
        Regressor().fit(X, houses["price"]).predict(X.with_columns(town=pl.lit("Hull")))
