"""Forests and boosting under families other than the gaussian."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import ensemble, metrics
from threadpoolctl import threadpool_limits

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.models.trees.boosting import BoostingEstimator, BoostingOptions
from regstudio.models.trees.forest import ForestEstimator, ForestOptions
from regstudio.project.file import load_project, save_project
from regstudio.project.project import Project
from tests.factories import make_numeric_table
from tests.models.test_trees import train_model

SETUPS = {
    "binary": {"target": "event"},
    "trials": {"target": "successes", "trials": "trials"},
    "poisson": {"target": "count", "family": "poisson"},
    "exposure": {"target": "cases", "family": "negative-binomial", "exposure": "population"},
    "gamma": {"target": "amount", "family": "gamma"},
    "quantile": {"target": "amount", "quantile": 0.8},
}


@pytest.fixture(autouse=True, scope="module")
def limit_openmp_threads():
    """On tables this small, scikit-learn's idle threads use more CPU time than the fit."""
    with threadpool_limits(1, "openmp"):
        yield


def create_design(name, row_count=400, **setup):
    generator = np.random.default_rng(0)
    a, b = generator.normal(size=(2, row_count)).round(2)
    eta = np.sin(2 * a) + a * b / 2
    trials, population = generator.integers(1, 9, row_count), generator.uniform(1e5, 1e7, row_count)
    columns = {
        "trials": trials,
        "population": population,
        "event": generator.binomial(1, expit(2 * eta)),
        "successes": generator.binomial(trials, expit(eta)),
        "count": generator.poisson(np.exp(eta)),
        "cases": generator.poisson(np.exp(eta) * population / 1e6),
        "amount": generator.gamma(4, np.exp(eta)),
        "w": generator.uniform(1e-6, 1e-5, row_count),
    }
    table = make_numeric_table(a=a, b=b, **{key: 1.0 * values for key, values in columns.items()})
    setup = {"features": ("a", "b"), "validation": 0.25, **SETUPS[name], **setup}
    return build_design(Dataset(table, Setup(**setup)))


def get_training_rows(design):
    rows = design.get_slice(Partition.TRAIN)
    if design.weights is None:
        return design.X[rows], design.y[rows], None
    return design.X[rows], design.y[rows], design.weights[rows] / design.case_weights[rows].mean()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("name", SETUPS)
def test_boosting_matches_scikit_learn_at_each_round(name, weights):
    design = create_design(name, weights=weights)
    run = train_model(BoostingEstimator, design, BoostingOptions(steps=10, early_stopping=False))
    arguments, (X, y, w) = run.estimator.sklearn_arguments, get_training_rows(design)
    if name == "trials":
        arguments = arguments | {"min_samples_leaf": 2 * arguments["min_samples_leaf"]}
        X, y, w = np.vstack([X, X]), np.repeat([1, 0], len(y)), np.append(w * y, w * (1 - y))
    if name in ("binary", "trials"):
        model = ensemble.HistGradientBoostingClassifier(**arguments).fit(X, y, w)
        stages = [probabilities[:, 1] for probabilities in model.staged_predict_proba(design.X)]
    else:
        model = ensemble.HistGradientBoostingRegressor(**arguments).fit(X, y, w)
        stages = list(model.staged_predict(design.X))
    assert len(stages) == run.last_step == 10
    for step, expected in enumerate(stages, 1):
        assert run.predict(design.X, step) == pytest.approx(expected, rel=1e-6)
    assert get_fit_result(run).get_fitted_values() == pytest.approx(stages[-1], rel=1e-6)


@pytest.mark.parametrize(
    ("name", "compute_loss"),
    [
        ("binary", metrics.log_loss),
        ("poisson", metrics.mean_poisson_deviance),
        ("gamma", metrics.mean_gamma_deviance),
        ("quantile", lambda y, mu: metrics.mean_pinball_loss(y, mu, alpha=0.8)),
    ],
)
def test_boosting_stops_early_on_the_loss_of_the_family(name, compute_loss):
    design = create_design(name)
    run = train_model(BoostingEstimator, design, BoostingOptions(learning_rate=0.6, patience=3))
    rows, losses = design.get_slice(Partition.VALIDATION), run.recording.validation.values
    assert (run.outcome, run.final_step) == ("stopped_early", losses.argmin())
    expected = compute_loss(design.y[rows], run.predict(design.X[rows], run.final_step))
    assert losses.min() == pytest.approx(expected)
    assert get_fit_result(run).scores[Partition.VALIDATION].error == pytest.approx(expected)


def test_boosting_clips_leaves_that_would_overflow():
    x = np.arange(3_000.0)
    table = make_numeric_table(x=x // 20, y=np.where(x < 20, 1e6, x % 3))
    design = build_design(Dataset(table, Setup("y", ("x",), family="poisson")))
    run = train_model(BoostingEstimator, design, BoostingOptions(steps=10, early_stopping=False))
    assert run.estimator.has_clipped_leaves(run.recording.series, 10)
    assert (np.diff(run.recording.loss.values) < 0).all()


@pytest.mark.parametrize("name", ["trials", "exposure", "gamma"])
def test_forest_matches_scikit_learn(name):
    design = create_design(name)
    run = train_model(ForestEstimator, design, ForestOptions(trees=8))
    model = ensemble.RandomForestRegressor(**run.estimator.sklearn_arguments)
    expected = model.fit(*get_training_rows(design)).predict(design.X)
    assert run.predict(design.X, 8) == pytest.approx(expected, rel=1e-6)


def test_forest_probabilities_are_those_of_a_classifier_with_a_finite_log_loss():
    design = create_design("binary", features=("a",))
    run = train_model(ForestEstimator, design, ForestOptions(trees=8))
    model = ensemble.RandomForestClassifier(**run.estimator.sklearn_arguments)
    expected = model.fit(*get_training_rows(design)).predict_proba(design.X)[:, 1]
    assert run.predict(design.X, 8) == pytest.approx(expected.clip(0.5 / 300, 1 - 0.5 / 300))
    losses = run.recording.validation.values
    assert np.isfinite(losses).all() and losses[-1] < losses[0]


@pytest.mark.parametrize(
    ("estimator_type", "options", "name", "expected_equation"),
    [
        (ForestEstimator, ForestOptions(trees=3), "binary", "P(event = 1) = average of 3 trees"),
        (BoostingEstimator, BoostingOptions(steps=3), "poisson", "log(count) = constant + 3 trees"),
    ],
)
def test_saved_run_retains_predictions(estimator_type, options, name, expected_equation, tmp_path):
    design = create_design(name)
    run = train_model(estimator_type, design, options)
    save_project(Project(design.source, runs=(run,)), tmp_path / "saved.regstudio")
    (reopened,) = load_project(tmp_path / "saved.regstudio").runs
    for step in range(4):
        assert np.array_equal(reopened.predict(design.X, step), run.predict(design.X, step))
    assert reopened.estimator.format_equation(reopened.get_parameters(3), 4) == expected_equation


def test_trees_refuse_other_links_and_forest_refuses_quantiles():
    with pytest.raises(InputError, match="with the logit link, not the probit link"):
        BoostingEstimator(create_design("binary", link="probit"), BoostingOptions())
    with pytest.raises(InputError, match="quantile"):
        ForestEstimator(create_design("quantile"), ForestOptions())
