"""Rankings, sweeps, the run list, advice and lesson variables under non-gaussian families."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_validate

from regstudio.analysis.advice import compute_advice
from regstudio.analysis.advice.leave_one_out import compute_loo_errors
from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.compare.model_ranking import build_default_candidates
from regstudio.analysis.compare.results import Candidate
from regstudio.analysis.compare.sweeps import run_sweep
from regstudio.analysis.run_diff import compute_run_score, diff_runs
from regstudio.analysis.template_variables import render_template
from regstudio.data.design import build_design
from regstudio.data.setup import Dataset, Setup
from regstudio.data.terms import TermSpec
from regstudio.errors import InputError
from regstudio.families.binomial import BinomialScores
from regstudio.gui.runs.list_entries import build_run_entries
from regstudio.models.catalog import MODELS, create_estimator
from regstudio.models.formula.model import FormulaOptions
from regstudio.project.file import load_project, save_project
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop
from tests.analysis.test_comparison import LINEAR, run_comparison
from tests.factories import make_numeric_table

SETUPS = {
    "binary": {"target": "event"},
    "trials": {"target": "successes", "trials": "size"},
    "exposure": {"target": "count", "exposure": "size"},
    "negative-binomial": {"target": "count", "exposure": "size", "family": "negative-binomial"},
    "gamma": {"target": "amount", "family": "gamma"},
    "quantile": {"target": "amount", "quantile": 0.8},
}
FORMULA = Candidate("formula", "formula", FormulaOptions(formula="a + b*x"))


def make_dataset(name="binary", is_curved=False, **setup):
    generator = np.random.default_rng(1)
    x, size = generator.uniform(-2, 2, 300), generator.integers(1, 30, 300)
    eta = 1.5 - 1.5 * x**2 if is_curved else x
    event = generator.binomial(1, expit(1.5 * eta))
    columns = {
        "size": size,
        "event": event,
        "successes": generator.binomial(size, expit(eta)),
        "count": generator.poisson(np.exp(eta) * size),
        "amount": generator.gamma(3, np.exp(eta)),
        "flag": event * (generator.random(300) < 0.2),
        "leak": event + generator.random(300),
    }
    table = make_numeric_table(x=10 * x + 30, **{key: 1.0 * v for key, v in columns.items()})
    return Dataset(table, Setup(**{"features": ("x",), **SETUPS[name], **setup}))


def train_run(data, model="linear", number=1, **options):
    estimator = create_estimator(model, build_design(data), MODELS[model].options_type(**options))
    return TrainingLoop(estimator, number).run_to_completion()


def apply_advice(run, expected_rule):
    advice = compute_advice(run)
    assert advice is not None and advice.rule == expected_rule, advice
    design = build_design(replace(run.design.source, setup=advice.setup))
    return TrainingLoop(create_estimator(advice.model, design, advice.options)).run_to_completion()


def assert_comparison_reopens(comparison, path):
    save_project(Project(comparison.data).with_comparison(comparison), path)
    reopened = load_project(path).comparisons[comparison.key]
    assert repr(reopened.to_table()) == repr(comparison.to_table())


def test_ranking_matches_scikit_learn_and_omits_another_family(tmp_path):
    data = make_dataset()
    comparison = run_comparison(data, LINEAR, FORMULA)
    x, y = (data.table.get_column(name).values for name in ("x", "event"))
    splits = [(f.training_indices, f.validation_indices) for f in build_cv_folds(data).folds]
    model, scoring = LogisticRegression(alpha=0, tol=1e-10), ("neg_log_loss", "roc_auc")
    expected = cross_validate(model, x[:, None] - 30, y, cv=splits, scoring=scoring)
    (_, error, _, auc, *_), formula_row = comparison.to_table().rows
    assert error == pytest.approx(-expected["test_neg_log_loss"].mean())
    assert auc == pytest.approx(expected["test_roc_auc"].mean())
    assert "gaussian" in formula_row[-1] and len(comparison.ranked_entries) == 1
    assert_comparison_reopens(comparison, tmp_path / "saved.regstudio")


def test_formula_sweep_on_a_binary_target_has_gaussian_scores(tmp_path):
    comparison = run_sweep(make_dataset(validation=0.2), "formula", FORMULA.options, "rows")
    assert comparison.error_label == "MSE"
    assert_comparison_reopens(comparison, tmp_path / "saved.regstudio")


@pytest.mark.parametrize(
    ("name", "setup", "included", "excluded"),
    [
        ("binary", {}, {"forest", "boosting", "ridge", "network"}, {"huber"}),
        ("binary", {"link": "probit"}, {"mean", "linear"}, {"forest", "boosting"}),
        ("quantile", {}, {"mean", "linear", "boosting"}, {"forest", "ridge"}),
    ],
)
def test_default_candidates_fit_the_family(name, setup, included, excluded):
    design = build_design(make_dataset(name, **setup))
    models = {candidate.model for candidate in build_default_candidates(design)}
    assert included <= models and not excluded & models


def test_separated_candidate_is_ranked_with_firth_or_not_at_all():
    (entry,) = run_comparison(make_dataset(features=("x", "flag")), LINEAR).ranked_entries
    assert (entry.candidate.label, entry.candidate.options.firth) == ("line, Firth", True)
    (entry,) = run_comparison(make_dataset(features=("x", "flag"), link="probit"), LINEAR).entries
    assert entry.error_message.startswith("Separated") and not entry.validation_scores


def test_fold_summaries_skip_undefined_auc_and_give_the_mean_a_d2_near_zero():
    folds = [BinomialScores(0.5, np.nan, 1.0), BinomialScores(0.5, 0.75, 0.5)]
    assert BinomialScores.summarize_folds(folds, 1.0) == {"AUC": 0.75, "accuracy": 0.75}
    mean = Candidate("mean", "mean", MODELS["mean"].options_type())
    table = run_comparison(make_dataset("exposure"), mean).to_table()
    assert -0.05 < table.rows[0][table.column_keys.index("D²")] < 0


def test_leakage_names_a_feature_that_separates_the_outcomes():
    data = make_dataset(features=("x", "leak"))
    assert run_comparison(data, LINEAR).warning.startswith("“leak” alone tells the outcomes")
    assert apply_advice(train_run(data, firth=True), "leak").design.input_names == ("x",)


@pytest.mark.parametrize(
    ("first", "second", "group_count"),
    [
        ({}, {"link": "probit"}, 1),
        ({}, {"family": "gaussian"}, 2),
        ({}, {"event": "0"}, 2),
        ({"name": "exposure"}, {"name": "negative-binomial"}, 1),
        ({"name": "exposure"}, {"name": "exposure", "exposure": None, "family": "poisson"}, 2),
        ({"name": "quantile"}, {"name": "quantile", "quantile": 0.5}, 2),
    ],
)
def test_run_list_ranks_only_comparable_scores(first, second, group_count):
    runs = [
        train_run(make_dataset(validation=0.2, **setup), number=number)
        for number, setup in enumerate((first, second), 1)
    ]
    scores = {run.number: compute_run_score(run) for run in runs}
    _, entries = build_run_entries(runs, scores, set(), False)
    captions = {entry.cell_texts[0] for entry in entries if entry.run is None}
    assert len(captions) == (0 if group_count == 1 else 2)
    assert any(entry.is_best for entry in entries) == (group_count == 1)
    assert ("neither" in diff_runs(*runs)[1]) == (group_count == 2)


def test_approximate_loo_deviance_is_near_that_of_refits():
    design = build_design(make_dataset(where="size < 6"))
    model = LogisticRegression(alpha=0, solver="newton-cholesky")
    refits = cross_val_predict(model, design.X, design.y, cv=LeaveOneOut(), method="predict_proba")
    null_loss = log_loss(design.y, np.full(len(design.y), design.y.mean()))
    expected = log_loss(design.y, refits[:, 1]) / null_loss
    assert compute_loo_errors(design, TermSpec()).mean() == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("name", [name for name in SETUPS if name != "quantile"])
def test_degree_is_suggested_only_if_the_link_scale_curves(name):
    assert compute_advice(train_run(make_dataset(name))) is None
    fixed_run = apply_advice(train_run(make_dataset(name, is_curved=True)), "underfitting")
    assert fixed_run.estimator.options.degree == 2 and compute_advice(fixed_run) is None


@pytest.mark.parametrize(
    ("name", "options", "rule"),
    [
        ("binary", {"learning_rate": 60}, "oscillating"),
        ("binary", {"learning_rate": 0.1, "standardize": False}, "oscillating"),
        ("trials", {"learning_rate": 0.001}, "crawling"),
        ("exposure", {"learning_rate": 60}, "diverging"),
        ("gamma", {"standardize": False}, "crawling"),
        ("binary", {"steps": 5}, "stopped short"),
        ("quantile", {"learning_rate": 0.001}, "stopped short"),
    ],
)
def test_descent_advice_reaches_the_minimum(name, options, rule):
    data = make_dataset(name)
    fixed_run = apply_advice(train_run(data, solver="descent", **{"steps": 300} | options), rule)
    expected = compute_run_score(train_run(data)).error
    assert compute_run_score(fixed_run).error == pytest.approx(expected, rel=1e-3)


def test_least_squares_on_a_binary_target_gets_no_degree_advice():
    assert compute_advice(train_run(make_dataset(is_curved=True, family="gaussian"))) is None


def test_overfitting_and_baseline_advice_lower_the_validation_log_loss():
    options = {"early_stopping": False, "steps": 30, "learning_rate": 0.5, "leaf_rows": 3}
    run = train_run(make_dataset(validation=0.3), "boosting", **options)
    stopped_run = apply_advice(run, "overfitting")
    linear_run = apply_advice(stopped_run, "no better than a line")
    errors = [compute_run_score(each).error for each in (run, stopped_run, linear_run)]
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize("link", [None, "probit"])
def test_separation_advice_gives_a_converged_fit(link):
    run = train_run(make_dataset(features=("x", "flag"), link=link))
    assert apply_advice(run, "separated").outcome == "converged"


def test_template_variables_follow_the_family():
    run = train_run(make_dataset("quantile"))
    runs = {"": (run, run.final_step)}
    assert render_template("{coverage:1}", run.estimator, runs) == "0.8"
    for template in ("{mse}", "{least_mse}", "{slope}"):
        with pytest.raises(InputError, match="family"):
            render_template(template, run.estimator, runs)
