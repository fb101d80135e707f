"""Fit statistics, tests, ratios and marginal effects of likelihood fits, against references."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats

import regstudio
from regstudio.__main__ import main
from regstudio.analysis import results
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.likelihood_statistics import compute_likelihood_statistics
from regstudio.analysis.nested_test import describe_nested_test
from regstudio.analysis.studentized_range import compute_range_p_values
from regstudio.models import maximum_likelihood
from tests.models.test_generalized_linear import CASES, fit_reference

TARGETS = {"binomial": "event", "poisson": "n", "gamma": "amount", "gaussian": "amount"}


def make_frame(row_count=150):
    generator = np.random.default_rng(4)
    x, level = generator.uniform(1, 4, row_count), generator.integers(0, 3, row_count)
    flag, size = generator.integers(0, 2, row_count), generator.integers(1, 9, row_count)
    eta = 0.5 * x + 0.3 * level - 0.4 * flag - 1.2
    columns = {
        "x": x,
        "g": np.array(list("abc"))[level],
        "flag": flag,
        "size": size,
        "w": generator.integers(1, 4, row_count),
        "site": np.arange(row_count) % 25,
        "event": generator.binomial(1, special.expit(2 * eta)),
        "successes": generator.binomial(size, special.expit(eta)),
        "n": generator.poisson(5 + np.exp(2 + eta)),
        "claims": generator.poisson(size * np.exp(eta) * generator.gamma(2, 0.5, row_count)),
        "amount": generator.gamma(8, np.exp(eta)),
    }
    return pd.DataFrame(columns)


FRAME = make_frame()


def fit_terms(terms, family="binomial", frame=FRAME, **options):
    options.setdefault("target", TARGETS.get(family))
    return regstudio.fit(frame, terms=terms, family=family, **options)


def fit_glm(terms, family="binomial", link="logit", **keywords):
    with warnings.catch_warnings(action="ignore"):
        model = smf.glm(f"{TARGETS[family]} ~ {terms}", FRAME, family=CASES[family, link])
    return fit_reference(model, **keywords)


def get_statistics(result):
    return compute_likelihood_statistics(get_fit_result(result._run))


def assert_close(actual, expected, tolerance=1e-6):
    assert np.asarray(actual, float) == pytest.approx(np.asarray(expected, float), tolerance, 0)


@pytest.mark.parametrize(("family", "link"), CASES)
def test_deviances_and_type_ii_tests_match_refits(family, link):
    result = fit_terms("x*g + flag", family, link=link)
    formulas = ("x*g + flag", "1", "x + g + flag", "g + flag", "x + flag", "x*g")
    full, null, additive, no_x, no_g, no_flag = (fit_glm(f, family, link) for f in formulas)
    statistics = get_statistics(result)
    assert_close([statistics.deviance, statistics.null_deviance], [full.deviance, null.deviance])
    assert_close(statistics.dispersion, full.scale)
    pairs = {"x": (no_x, additive), "g": (no_g, additive), "flag": (no_flag, full)}
    tests = {name: values for name, *values in result.terms.iter_rows()}
    tests["all"] = statistics.model_degrees_of_freedom, statistics.statistic, statistics.p
    nested = regstudio.compare_nested(result, fit_terms("x + g + flag", family, link=link))
    tests["nested"] = nested.numerator_df, nested.statistic, nested.p
    pairs |= {"x:g": (additive, full), "nested": (additive, full), "all": (null, full)}
    for name, (smaller, larger) in pairs.items():
        df, increase = smaller.df_resid - larger.df_resid, smaller.deviance - larger.deviance
        expected = df, increase, stats.chi2.sf(increase, df)
        if family in ("gamma", "gaussian"):
            f = increase / df / full.scale
            expected = df, f, stats.f.sf(f, df, full.df_resid)
        assert_close(tests[name], expected, 1e-5)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", {}),
        ("binomial", {"target": "successes", "trials": "size"}),
        ("poisson", {"target": "claims", "exposure": "size"}),
        ("negative-binomial", {"target": "claims", "exposure": "size"}),
        ("gamma", {}),
        ("gaussian", {"link": "log"}),
    ],
)
def test_weighted_log_likelihood_matches_scipy(family, options):
    result = fit_terms("x + g", family, weights="w", **options)
    statistics, w = get_statistics(result), FRAME.w
    y, mu = FRAME[options.get("target") or TARGETS[family]], result.predict(FRAME)
    theta, shape = statistics.theta, w.sum() / statistics.deviance
    log_densities = {
        "binomial": lambda: stats.binom.logpmf(y, FRAME["size"] if options else 1, mu),
        "poisson": lambda: stats.poisson.logpmf(y, mu),
        "negative-binomial": lambda: stats.nbinom.logpmf(y, theta, theta / (theta + mu)),
        "gamma": lambda: stats.gamma.logpdf(y, shape, scale=mu / shape),
        "gaussian": lambda: stats.norm.logpdf(y, mu, np.sqrt(np.mean(w * (y - mu) ** 2) / w)) / w,
    }[family]()
    expected, count = w @ log_densities, 4 if family in ("binomial", "poisson") else 5
    assert_close(
        [statistics.log_likelihood, statistics.aic, statistics.bic],
        [expected, 2 * count - 2 * expected, np.log(len(y)) * count - 2 * expected],
    )


def test_negative_binomial_holds_theta_for_terms_but_not_between_runs():
    small, large = (
        fit_terms(terms, "negative-binomial", target="claims", exposure="size")
        for terms in ("x", "x + g")
    )
    statistics = get_statistics(large)
    family = sm.families.NegativeBinomial(alpha=1 / statistics.theta)
    null, reduced, full = (
        fit_reference(smf.glm(f"claims ~ {terms}", FRAME, family=family, exposure=FRAME["size"]))
        for terms in ("1", "x", "x + g")
    )
    assert_close(statistics.null_deviance, null.deviance)
    assert_close(large.terms["statistic"][1], reduced.deviance - full.deviance)
    expected = 2 * (full.llf - get_statistics(small).log_likelihood)
    assert_close(regstudio.compare_nested(small, large).statistic, expected)


def test_firth_tests_keep_the_penalty_of_the_full_model():
    frame = FRAME.assign(event=FRAME.event * (1 - FRAME.flag))
    X = sm.add_constant(frame[["x", "flag"]].to_numpy())

    def compute_loss(coefficients):
        mu = special.expit(X[:, : len(coefficients)] @ coefficients)
        penalty = np.linalg.slogdet((X.T * mu * (1 - mu)) @ X)[1]
        return -2 * stats.bernoulli.logpmf(frame.event, mu).sum() - penalty

    null, reduced, full = (optimize.minimize(compute_loss, np.zeros(k)).fun for k in (1, 2, 3))
    small, large = (fit_terms(terms, frame=frame, firth=True) for terms in ("x", "x + flag"))
    assert_close(large.terms["statistic"][1], reduced - full)
    assert_close(regstudio.compare_nested(small, large).statistic, reduced - full)
    assert_close(get_statistics(large).statistic, null - full)
    with pytest.raises(regstudio.InputError, match="only one of the runs has Firth"):
        regstudio.compare_nested(fit_terms("x", frame=frame), large)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_refits_that_start_on_a_sample_give_the_same_tests(monkeypatch, family):
    frame = make_frame(5_000)
    expected = fit_terms("x*g + flag + w", family, frame).terms["statistic"]
    monkeypatch.setattr(maximum_likelihood, "_MIN_SAMPLED_ROW_COUNT", 0)
    result = fit_terms("x*g + flag + w", family, frame)
    assert len(result._run.estimator.solution.sample_losses)
    assert_close(result.terms["statistic"], expected)


def test_clustered_tests_are_walds():
    small, large = (fit_terms(terms, cluster="site") for terms in ("x", "x + g"))
    reference = fit_glm("x + g", cov_type="cluster", cov_kwds={"groups": FRAME.site})
    level_test, overall_test = (
        reference.wald_test(np.eye(4)[rows], use_f=True, scalar=True).statistic
        for rows in (slice(1, 3), slice(1, 4))
    )
    assert_close(large.terms.row(1)[1:], [2, level_test, stats.f.sf(level_test, 2, 24)])
    assert_close(regstudio.compare_nested(small, large).statistic, level_test)
    assert_close(get_statistics(large).statistic, overall_test)


def test_levels_that_replace_the_intercept_have_no_ratio():
    result, expected = fit_terms("g + x", intercept=False), get_statistics(fit_terms("g + x"))
    assert_close(get_statistics(result).statistic, expected.statistic)
    assert result.coefficients["ratio"].is_null().to_list() == [True, True, True, False]
    assert_close(get_statistics(fit_terms("x", intercept=False)).null_deviance, 300 * np.log(2))


def test_ratios_vif_and_standardized_values():
    result, reference = fit_terms("x + flag + size"), fit_glm("x + flag + size")
    table = result.coefficients[1:]
    assert_close(table["ratio"], np.exp(reference.params[1:]))
    assert_close(table["ratio_lower", "ratio_upper"], np.exp(reference.conf_int()[1:]))
    covariance = reference.cov_params().to_numpy()[1:, 1:]
    assert_close(table["vif"], np.diag(covariance) * np.diag(np.linalg.inv(covariance)))
    deviations = FRAME[["x", "flag", "size"]].std(ddof=0)
    assert_close(table["standardized"], reference.params[1:] * deviations)
    run = fit_terms("I(1e6*x)")._run
    assert results.build_ratio_table(run).format_rows(4)[0][1].startswith("1.00000")
    assert "ratio" not in fit_terms("x", link="probit").coefficients.columns


@pytest.mark.parametrize(("link", "model"), [("logit", smf.logit), ("probit", smf.probit)])
def test_marginal_effects_match_statsmodels(link, model):
    fitted = model("event ~ x + flag", FRAME).fit(disp=False, tol=1e-12)
    # regstudio's covariance uses the expected information, as R's does.
    fitted._results.normalized_cov_params = fit_glm("x + flag", link=link).cov_params().to_numpy()
    expected, actual = fitted.get_margeff(dummy=True), fit_terms("x + flag", link=link)
    assert_close(actual.marginal_effects["value"], expected.margeff)
    assert_close(actual.marginal_effects["standard_error"], expected.margeff_se)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x*g + x^2 + flag:x", {"weights": "w"}),
        ("spline(log(x), 3)*flag + g", {"cluster": "site"}),
        ("g + x*flag + sqrt(x)", {"intercept": False, "log": ["x"]}),
    ],
)
def test_marginal_effects_match_finite_differences(terms, options):
    result = fit_terms(terms, "poisson", **options)
    run, weights = result._run, FRAME[options["weights"]] if "weights" in options else None
    basis, design = run.estimator.basis, run.design

    def compute_effects(coefficients):
        def predict_average(**values):
            frame = FRAME.assign(**values)
            inputs = {"x": np.log(frame.x) if "log" in options else frame.x, "flag": frame.flag}
            inputs |= {"log(x)": inputs["x"]} | {f"g={g}": frame.g == g for g in "abc"}
            X = np.column_stack([inputs[name] for name in design.input_names]).astype(float)
            eta = basis.build_matrix(X) @ basis.to_parameters(coefficients).T
            return np.average(np.exp(eta), axis=0, weights=weights)

        upper, lower = (predict_average(x=FRAME.x + step) for step in (1e-5, -1e-5))
        effects = {"x": (upper - lower) / 2e-5}
        effects["flag"] = predict_average(flag=1) - predict_average(flag=0)
        effects |= {f"g={g}": predict_average(g=g) - predict_average(g="a") for g in "bc"}
        return np.array([effects[name] for name in result.marginal_effects["name"]])

    inference = get_fit_result(run).inference
    steps = 1e-3 * inference.covariance_root.T
    upper, lower = (compute_effects(inference.coefficients + sign * steps) for sign in (1, -1))
    errors = np.linalg.norm(upper - lower, axis=1) / 2e-3
    assert_close(result.marginal_effects["value"], compute_effects(inference.coefficients))
    assert_close(result.marginal_effects["standard_error"], errors, 1e-4)


@pytest.mark.parametrize("options", [{"compute": ["other = x^2"]}, {}])
def test_columns_that_cannot_change_alone_have_no_marginal_effect(options):
    frame = FRAME if options else FRAME.assign(other=2 * FRAME.x)
    result = fit_terms("x + other + flag", frame=frame, **options)
    assert result.marginal_effects["value"].is_null().to_list() == [True, True, False]
    assert any("no marginal effect" in note for note in result.notes)


def test_adjusted_means_are_probabilities_and_contrasts_odds_ratios():
    result, reference = fit_terms("g + x", means="g"), fit_glm("g + x")
    expected = reference.get_prediction(pd.DataFrame({"g": list("abc"), "x": FRAME.x.mean()}))
    assert_close(result.means.drop("name"), expected.summary_frame())
    test = reference.t_test(np.array([[0, -1, 0, 0], [0, 0, -1, 0], [0, 1, -1, 0]]))
    margins = stats.studentized_range.ppf(0.95, 3, np.inf) / np.sqrt(2) * test.sd
    p = stats.studentized_range.sf(np.sqrt(2) * np.abs(test.tvalue), 3, np.inf)
    ratios = np.exp(test.effect)
    columns = ratios, ratios * test.sd, ratios / np.exp(margins), ratios * np.exp(margins)
    assert_close(result.contrasts.drop("name").to_numpy().T, [*columns, test.tvalue, p])
    q = np.array([0, 1, 9, 30])
    assert_close(compute_range_p_values(q, 2, np.inf), 2 * stats.norm.sf(q / np.sqrt(2)))


@pytest.mark.parametrize(
    ("family", "options", "template"),
    [
        ("binomial", {}, "{ratio:.3g} times the odds of event = 1"),
        ("binomial", {"link": "probit"}, "{value:.3g} more probit(P(event = 1))"),
        ("gamma", {}, "{ratio:.3g} times the mean of amount"),
        (
            "poisson",
            {"target": "claims", "exposure": "size"},
            "{ratio:.3g} times the rate of claims per unit of size",
        ),
        ("gaussian", {"quantile": 0.9}, "{value:.3g} more amount at the 0.9 quantile"),
    ],
)
def test_sentences_use_the_scale_of_the_link(family, options, template):
    result = fit_terms("x", family, **options)
    value = result.coefficients["value"][1]
    expected = template.format(value=value, ratio=np.exp(value))
    assert result.sentences["x"] == f"1 more x goes with {expected}."


def test_paper_table_has_ratios_and_tests_only_within_a_family():
    fits = [fit_terms("x"), fit_terms("x + g"), fit_terms("x + g", "gaussian", target="event")]
    table = regstudio.build_paper_table(fits, ratios=True)
    rows = {row[0].text: [cell.value for cell in row[1::2]] for row in table._table.rows}
    small, large, linear = (fit.coefficients["value"][1] for fit in fits)
    assert_close(rows["x"], [np.exp(small), np.exp(large), linear])
    increase = fit_glm("x").deviance - fit_glm("x + g").deviance
    assert rows["χ² against the previous column"] == [None, pytest.approx(increase), None]
    assert [value is None for value in rows["R²"]] == [True, True, False]
    assert "different families" in table.remarks[0]
    assert "(1), (2): Odds ratios are shown" in str(table)
    assert "do not compare a discrete with a continuous family" in str(table)
    assert describe_nested_test(fits[0]._run, fits[1]._run).startswith("Likelihood-ratio test")


def test_slow_tables_wait_until_they_are_asked_for(monkeypatch):
    monkeypatch.setattr(results, "_MAX_EAGER_COST", 0)
    result = fit_terms("x + g")
    assert "Term tests" not in str(result)
    assert "slow at this size" in str(result)
    assert (len(result.terms), len(result.marginal_effects)) == (2, 3)


def test_command_line_exports_the_tables_and_nothing_for_a_separated_run(tmp_path, capsys):
    FRAME.assign(copy=FRAME.event).to_csv(path := tmp_path / "rows.csv", index=False)
    arguments = ["fit", str(path), "--target", "event", "--means", "g", "--json", "--sentences"]
    flags = ("--ratio-table", "--marginal-effects", "--anova")
    outputs = [item for flag in flags for item in (flag, str(tmp_path / f"{flag[2:]}.csv"))]
    assert main([*arguments, "--terms", "x + g", *outputs]) == 0
    summary = json.loads(capsys.readouterr().out)
    ratios, effects, tests = map(pd.read_csv, outputs[1::2])
    assert (summary["link"], summary["event"]) == ("logit", "1")
    assert_close(ratios["odds ratio"], [item["ratio"] for item in summary["coefficients"][1:]])
    assert_close(effects["z"], [item["t"] for item in summary["marginal_effects"]])
    assert_close(tests["χ²"], [item["statistic"] for item in summary["terms"]])
    assert main([*arguments, "--terms", "copy + g"]) == 1
    summary = json.loads(capsys.readouterr().out)
    assert not any(summary[key] for key in ("terms", "means", "marginal_effects", "inference"))
    assert not any("ratio" in item or item["sentence"] for item in summary["coefficients"])


@pytest.mark.parametrize("name", ["logistic", "poisson-exposure"])
def test_textbook_terms_match_r(name, reference, capsys):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))[name]
    main(["fit", str(reference / "textbook" / case["file"]), *case["arguments"], "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert_close(summary["inference"]["deviance"], case["deviance"], 1e-9)
    for actual, expected in zip(summary["terms"], case["terms"], strict=True):
        assert_close(list(actual.values())[1:], list(expected.values())[1:])
