"""Residuals, influence, findings and their suggestions for the families other than the gaussian."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from regstudio.analysis.diagnostics import compute_diagnostics, explain_empty_diagnostics
from regstudio.analysis.exclusion_effect import compute_exclusion_effect
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.influence import compute_influence
from regstudio.analysis.inspection import compute_partial_dependence, compute_permutation_importance
from regstudio.analysis.quantile_residuals import compute_tail_probabilities, get_theta
from regstudio.data.partitions import Partition
from regstudio.export.report import _describe_settings
from regstudio.figures.catalog import PANES
from regstudio.figures.row_points import build_feature_grid
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points
from regstudio.project.project import Project
from regstudio.project.restoring import with_settings
from regstudio.project.standard_errors import reinterpret_run
from regstudio.training.loop import TrainingLoop
from tests.factories import make_numeric_table
from tests.figures.coordinates import assert_close, draw_plot, find_layers, get_layer
from tests.fitting import fit_model

SETUPS = {
    "binary": {},
    "probit": {"link": "probit"},
    "trials": {"trials": "n"},
    "poisson": {"exposure": "n"},
    "negative-binomial": {"family": "negative-binomial"},
    "gamma": {"family": "gamma"},
}


def simulate_columns(name, seed=0, row_count=400, curvature=0.0):
    generator = np.random.default_rng(seed)
    a, b = generator.uniform(-2, 2, (2, row_count))
    n, eta = generator.integers(1, 15, row_count), 0.7 * a - 0.3 * b + curvature * (a * a - 1)
    draw_target = {
        "binary": lambda: generator.binomial(1, expit(eta)),
        "probit": lambda: generator.binomial(1, stats.norm.cdf(eta)),
        "trials": lambda: generator.binomial(n, expit(eta)),
        "beta-binomial": lambda: generator.binomial(
            n, generator.beta(4 * expit(eta), 4 * expit(-eta))
        ),
        "poisson": lambda: generator.poisson(n * np.exp(eta) / 4),
        "counts": lambda: generator.poisson(np.exp(eta)),
        "zero-inflated": lambda: generator.poisson(8 + 0 * a) * generator.binomial(1, 0.7, len(a)),
        "negative-binomial": lambda: generator.negative_binomial(2, 2 / (2 + 3 * np.exp(eta))),
        "gamma": lambda: generator.gamma(3, np.exp(eta)),
        "gaussian": lambda: 10 + eta + generator.normal(size=row_count),
    }[name]
    return {"a": a, "b": b, "n": n, "y": draw_target()}


def fit_columns(columns, setup, model="linear", **options):
    setup = {"target": "y", "features": ("a", "b")} | setup
    return fit_model(make_numeric_table(**columns), model, setup, **options)


def get_findings(run):
    return {finding.kind: finding for finding in compute_diagnostics(run)}


def refit_run(run, options, setup):
    project = with_settings(Project(run.design.source), run.estimator.name, options, setup)
    return TrainingLoop(project.build_estimator()).run_to_completion()


def fit_reference(name, columns, theta):
    families, y, n = sm.families, columns["y"], columns["n"]
    family = {
        "binary": families.Binomial(),
        "probit": families.Binomial(families.links.Probit()),
        "trials": families.Binomial(),
        "poisson": families.Poisson(),
        "negative-binomial": families.NegativeBinomial(alpha=1 / (theta or 1)),
        "gamma": families.Gamma(families.links.Log()),
    }[name]
    X = sm.add_constant(np.column_stack([columns["a"], columns["b"]]))
    if name == "trials":
        return sm.GLM(y / n, X, family, var_weights=n).fit(tol=1e-13)
    return sm.GLM(y, X, family, exposure=n if name == "poisson" else None).fit(tol=1e-13)


@pytest.mark.parametrize("name", SETUPS)
def test_influence_and_quantile_residuals_match_references(name):
    columns = simulate_columns(name)
    result = get_fit_result(fit_columns(columns, SETUPS[name]))
    theta, y, influence = get_theta(result), columns["y"], compute_influence(result)
    reference = fit_reference(name, columns, theta)
    expected = reference.get_influence(observed=False)
    assert_close(influence.leverage, expected.hat_matrix_diag, 1e-5)
    assert_close(influence.cooks_distance, expected.cooks_distance[0], 1e-5)

    mu = reference.fittedvalues
    if name == "gamma":
        distribution = stats.gamma(1 / reference.scale, scale=mu * reference.scale)
    elif name == "negative-binomial":
        distribution = stats.nbinom(theta, theta / (theta + mu))
    elif name == "poisson":
        distribution = stats.poisson(mu)
    else:
        distribution = stats.binom(columns["n"] if name == "trials" else 1, mu)
    lower, upper = distribution.cdf(y if name == "gamma" else y - 1), distribution.cdf(y)
    tails = compute_tail_probabilities(result, slice(None), result.get_fitted_values())
    assert_close(tails, [lower, upper - lower, 1 - upper], 1e-5)
    scene = Scene.from_final_step(result.run)
    residuals = find_layers(draw_plot("residuals", scene), Points)[0].y
    assert_close(stats.norm.cdf(residuals).clip(lower, upper), stats.norm.cdf(residuals), 1e-5)
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert_close(find_layers(draw_plot("qq", scene), Points)[0].y, residuals)
    assert_close(find_layers(draw_plot("scale-location", scene), Points)[0].y ** 2, abs(residuals))


@pytest.mark.parametrize("name", SETUPS)
def test_correct_model_rarely_has_a_finding(name):
    runs = (fit_columns(simulate_columns(name, seed, 150), SETUPS[name]) for seed in range(10))
    assert sum(bool(compute_diagnostics(run)) for run in runs) <= 1


@pytest.mark.parametrize("name", [*SETUPS, "gaussian"])
def test_suggested_term_removes_curvature(name):
    setup = SETUPS.get(name, {"quantile": 0.8})
    run = fit_columns(simulate_columns(name, curvature=0.7), setup)
    terms = get_findings(run)["curvature"].term_suggestion.term_spec.terms
    assert terms == "a + a^2 + b"
    options = run.estimator.options.with_implied_values(terms=terms)
    assert not get_findings(refit_run(run, options, run.design.source.setup)).keys() - {"influence"}


@pytest.mark.parametrize(
    ("name", "setup", "kind", "expected"),
    [
        ("counts", {}, "family", "poisson"),
        ("negative-binomial", {}, "family", "negative-binomial"),
        ("gamma", {}, "family", "gamma"),
        ("negative-binomial", {"family": "poisson"}, "overdispersion", "negative-binomial"),
    ],
)
def test_suggested_family_leaves_no_finding(name, setup, kind, expected):
    run = fit_columns(simulate_columns(name), setup)
    suggestion = get_findings(run)[kind].family_suggestion
    refit = refit_run(run, suggestion.options, suggestion.setup)
    assert refit.design.family.name == expected
    assert get_fit_result(refit).inference is not None
    assert not get_findings(refit).keys() - {"influence"}


def test_model_without_theta_has_normal_negative_binomial_residuals():
    name = "negative-binomial"
    run = fit_columns(simulate_columns(name), SETUPS[name], "ridge", penalty=1e-4)
    assert not compute_diagnostics(run)
    residuals = find_layers(draw_plot("qq", Scene.from_final_step(run)), Points)[0].y
    assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_no_family_is_suggested_for_normal_noise_or_a_model_that_lacks_it():
    for curvature in (0, 1):
        run = fit_columns(simulate_columns("gaussian", curvature=curvature), {})
        assert "family" not in get_findings(run)
    assert "family" not in get_findings(fit_columns(simulate_columns("gamma"), {}, "huber"))


def test_no_family_is_suggested_whose_fit_would_be_separated():
    columns = simulate_columns("counts")
    columns["b"] = (columns["y"] == 0) & (np.arange(400) < 30)
    assert "family" not in get_findings(fit_columns(columns, {}))


@pytest.mark.parametrize(("name", "has_logarithm"), [("counts", False), ("gamma", True)])
def test_logarithm_is_suggested_only_for_a_positive_target(name, has_logarithm):
    findings = get_findings(fit_columns(simulate_columns(name), {}))
    assert ("logarithm" in findings["variance"].message) == has_logarithm
    assert has_logarithm or all("logarithm" not in item.message for item in findings.values())


def test_overdispersed_trials_get_robust_errors():
    columns = simulate_columns("beta-binomial")
    run = fit_columns(columns, SETUPS["trials"])
    finding, reference = get_findings(run)["overdispersion"], fit_reference("trials", columns, None)
    assert f"{reference.pearson_chi2 / reference.df_resid:.3g} times" in finding.message
    robust_finding = get_findings(reinterpret_run(run, finding.error_choice))["overdispersion"]
    assert robust_finding.error_choice is None


def test_excess_zeros_are_counted():
    columns = simulate_columns("zero-inflated")
    finding = get_findings(fit_columns(columns, SETUPS["negative-binomial"]))["zeros"]
    assert f"zeros: {np.count_nonzero(columns['y'] == 0)}," in finding.message


def test_binary_outcomes_have_clusters_and_an_influential_row():
    columns, generator = simulate_columns("binary"), np.random.default_rng(1)
    columns["subject"] = np.arange(400) % 40
    eta = 2 * columns["a"] + 2 * generator.normal(size=40)[columns["subject"]]
    columns["y"] = generator.binomial(1, expit(eta))
    columns["a"][7], columns["y"][7] = 12, 0
    findings = get_findings(fit_columns(columns, {}))
    assert findings.keys() == {"clustering", "influence"}
    assert findings["clustering"].error_choice.cluster == "subject"
    assert findings["influence"].message.startswith("Row 8 ")


def test_importance_and_dependence_are_on_the_scales_of_the_family():
    columns = simulate_columns("binary", row_count=150)
    result = get_fit_result(fit_columns(columns, {}))
    reference, y = fit_reference("binary", columns, None), columns["y"]
    X, generator = reference.model.exog.copy(), np.random.default_rng(0)
    increases = []
    for _ in range(50):
        X[:, 1] = generator.permutation(X[:, 1])
        log_loss = -stats.bernoulli.logpmf(y, reference.predict(X)).mean()
        increases.append(log_loss + reference.llf / len(y))
    importance = compute_permutation_importance(result, Partition.TRAIN)
    assert importance.error_label == "log-loss"
    assert importance.error_increases[0].mean() == pytest.approx(np.mean(increases), rel=0.35)
    X[:, 1] = columns["a"].max()
    curves = compute_partial_dependence(result, 0).curves
    assert curves[:, -1].mean() == pytest.approx(reference.predict(X).mean())


def test_quantile_fit_has_only_distribution_free_diagnostics():
    columns = simulate_columns("gaussian", row_count=2000)
    columns["y"] = (columns["y"] - 10 - 0.7 * columns["a"] + 0.3 * columns["b"]) * (
        3 + columns["a"]
    )
    scene = Scene.from_final_step(fit_columns(columns, {"quantile": 0.9}))
    assert not compute_diagnostics(scene.run)
    assert not any(
        PANES[name].is_applicable(scene) for name in ("qq", "scale-location", "leverage")
    )
    assert np.abs(get_layer(draw_plot("residuals", scene), Line, "local trend").y).max() < 1


def test_separation_after_an_exclusion_is_named():
    a = np.arange(12.0)
    before = fit_columns({"a": a, "y": (a > 5) | (a == 2)}, {"features": ("a",)})
    project = Project(before.design.source).with_excluded_rows(np.array([2]), True)
    after = replace(TrainingLoop(project.build_estimator()).run_to_completion(), number=2)
    assert "not finite" in compute_exclusion_effect(before, after).message
    assert "predicted perfectly" in explain_empty_diagnostics(after)


@pytest.mark.parametrize("family", [None, "poisson"])
@pytest.mark.parametrize(
    ("exponent", "shape", "expected"),
    [(1, 1e6, "poisson"), (1, 3, "negative-binomial"), (0.5, 1e6, None), (0, 1e6, None)],
)
def test_proportional_feature_is_offered_as_the_exposure(family, exponent, shape, expected):
    generator = np.random.default_rng(0)
    a, years = generator.normal(size=200), generator.lognormal(2, 1, 200)
    y = generator.poisson(generator.gamma(shape, years**exponent * np.exp(a / 2) / shape))
    run = fit_columns({"a": a, "b": years, "y": y}, {"family": family})
    finding = get_findings(run).get("exposure")
    if expected is None:
        assert finding is None
        return
    setup = finding.family_suggestion.setup
    assert (setup.family, setup.exposure, setup.features) == (expected, "b", ("a",))
    refit = refit_run(run, finding.family_suggestion.options, setup)
    assert not get_findings(refit).keys() - {"influence"}


@pytest.mark.parametrize("name", ["trials", "poisson"])
def test_small_correct_fit_rarely_has_an_influential_row(name):
    runs = (fit_columns(simulate_columns(name, seed, 20), SETUPS[name]) for seed in range(30))
    assert sum(len(compute_influence(get_fit_result(run)).flagged_indices) for run in runs) <= 1


def test_marker_sizes_share_one_legend_entry():
    run = fit_columns(simulate_columns("trials"), {"trials": "n", "test": 0.2, "features": ("a",)})
    labels = [layer.label for layer in draw_plot("fit", Scene.from_final_step(run)).layers]
    assert labels.count("training") == labels.count("test") == 1


def test_report_omits_the_least_squares_loss():
    run = fit_columns(simulate_columns("binary", row_count=40), {}, solver="descent", steps=3)
    settings = dict(_describe_settings(run))
    assert "Optimizer" in settings and "Loss" not in settings


def test_other_features_are_held_at_their_mean_per_trial():
    columns = simulate_columns("trials", row_count=40)
    grid = build_feature_grid(fit_columns(columns, {"trials": "n"}).design, 0, np.zeros(1))
    assert grid[0, 1] == pytest.approx(np.average(columns["b"], weights=columns["n"]))


def test_suggested_exposure_filters_out_its_zeros():
    generator = np.random.default_rng(0)
    a, years = generator.normal(size=100), generator.lognormal(2, 1, 100) * (np.arange(100) >= 5)
    columns = {"a": a, "years at risk": years, "y": generator.poisson(years * np.exp(a / 2))}
    run = fit_columns(columns, {"features": None, "where": "a > -9 or a < -10"})
    suggestion = get_findings(run)["exposure"].family_suggestion
    refit = refit_run(run, suggestion.options, suggestion.setup)
    assert (suggestion.setup.exposure, len(refit.design.y)) == ("years at risk", 95)
