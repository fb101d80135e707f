"""Likelihood fits against statsmodels, R, closed forms and linear programming."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import regstudio
from regstudio.__main__ import main
from regstudio.analysis.fit_result import get_fit_result
from regstudio.models import maximum_likelihood
from tests.factories import make_numeric_table
from tests.fitting import fit_model

LINKS = sm.families.links
CASES = {
    ("binomial", "logit"): sm.families.Binomial(),
    ("binomial", "probit"): sm.families.Binomial(LINKS.Probit()),
    ("poisson", "log"): sm.families.Poisson(),
    ("gamma", "log"): sm.families.Gamma(LINKS.Log()),
    ("gaussian", "log"): sm.families.Gaussian(LINKS.Log()),
    ("poisson", "identity"): sm.families.Poisson(LINKS.Identity(), check_link=False),
}


def make_frame(family, seed=0, row_count=300):
    """Return raw incomes and years, a 0/1 column, and a target of `family`."""
    generator = np.random.default_rng(seed)
    income, year = (
        generator.lognormal(11, 0.5, row_count),
        generator.integers(2000, 2024, row_count),
    )
    flag = generator.integers(0, 2, row_count)
    eta = (income - 7e4) / 9e4 + (year - 2012) / 30 - 0.4 * flag
    y = {
        "binomial": lambda: generator.binomial(1, special.expit(2 * eta)),
        "poisson": lambda: generator.poisson(np.exp(2 + eta)),
        "negative-binomial": lambda: generator.poisson(
            np.exp(2 + eta) * generator.gamma(2, 0.5, row_count)
        ),
        "gamma": lambda: generator.gamma(3, np.exp(9 + eta)),
        "gaussian": lambda: np.exp(2 + eta) + generator.normal(size=row_count),
    }[family]()
    return pd.DataFrame({"income": income, "year": year, "flag": flag, "y": y}, dtype=float)


def build_matrix(frame):
    return sm.add_constant(frame[["income", "year", "flag"]].to_numpy())


def fit_reference(model, **keywords):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(tol=1e-13, maxiter=500, **keywords)


def assert_matches(result, expected, tolerance=1e-6):
    actual = result.coefficients
    assert result.outcome == "converged"
    for key, values in (("value", expected.params), ("standard_error", expected.bse)):
        assert actual[key].to_numpy() == pytest.approx(np.asarray(values)[:4], rel=tolerance)


@pytest.mark.parametrize("solver", ["exact", "descent"])
@pytest.mark.parametrize(("family", "link"), CASES)
def test_fit_matches_statsmodels(family, link, solver):
    frame = make_frame(family)
    result = regstudio.fit(frame, target="y", family=family, link=link, solver=solver)
    with warnings.catch_warnings(action="ignore"):
        expected = fit_reference(sm.GLM(frame.y, build_matrix(frame), CASES[family, link]))
    assert_matches(result, expected)
    assert result.predict(frame) == pytest.approx(expected.fittedvalues, rel=1e-6)
    assert np.diff(result.history["loss"]).max() < 1e-9


@pytest.mark.parametrize("solver", ["exact", "descent"])
@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_exposure_is_an_offset(family, solver):
    frame = make_frame("negative-binomial").assign(time=np.linspace(0.5, 4, 300))
    result = regstudio.fit(frame, target="y", family=family, exposure="time", solver=solver)
    X, reference_family = build_matrix(frame), sm.families.Poisson()

    def fit_at(reference_family):
        return fit_reference(sm.GLM(frame.y, X, reference_family, exposure=frame.time))

    if family == "negative-binomial":
        alpha = optimize.minimize_scalar(
            lambda alpha: -fit_at(sm.families.NegativeBinomial(alpha=alpha)).llf,
            bounds=(0.1, 3),
            options={"xatol": 1e-8},
        ).x
        reference_family = sm.families.NegativeBinomial(alpha=alpha)
    assert_matches(result, fit_at(reference_family), 1e-5)


def test_trials_and_weights_equal_repeated_rows():
    frame = make_frame("binomial", row_count=60)
    repeated = regstudio.fit(pd.concat([frame] * 3), target="y").coefficients
    for result in (
        regstudio.fit(frame.assign(y=3 * frame.y, n=3), target="y", trials="n"),
        regstudio.fit(frame.assign(n=3), target="y", weights="n"),
    ):
        for key in ("value", "standard_error", "p"):
            assert result.coefficients[key].to_list() == pytest.approx(repeated[key].to_list())


def test_clustered_errors_and_z_tests_match_statsmodels():
    frame = make_frame("poisson").assign(site=np.arange(300) % 30)
    model = sm.GLM(frame.y, build_matrix(frame), sm.families.Poisson())
    clustered = regstudio.fit(frame, target="y", family="poisson", cluster="site")
    assert_matches(
        clustered, fit_reference(model, cov_type="cluster", cov_kwds={"groups": frame.site})
    )
    plain = regstudio.fit(frame.drop(columns="site"), target="y", family="poisson")
    assert plain.coefficients["p"].to_list() == pytest.approx(
        fit_reference(model).pvalues, rel=1e-4
    )


@pytest.mark.parametrize("has_rare_column", [False, True])
def test_start_from_a_sample_gives_the_same_fit(monkeypatch, has_rare_column):
    frame = make_frame("binomial", row_count=5_000)
    if has_rare_column:
        frame["flag"] = np.isin(np.arange(5_000), range(1, 20)).astype(float)
    monkeypatch.setattr(maximum_likelihood, "_MIN_SAMPLED_ROW_COUNT", 1_000)
    result = regstudio.fit(frame, target="y")
    assert_matches(
        result, fit_reference(sm.GLM(frame.y, build_matrix(frame), CASES["binomial", "logit"]))
    )
    assert any("sample of the rows" in note for note in result.notes)


def test_redundant_term_is_left_out():
    frame = make_frame("binomial")
    result = regstudio.fit(frame.assign(twice=2 * frame.year), target="y")
    assert result.coefficients["value"][-1] == 0
    assert result.predict(frame.assign(twice=2 * frame.year)) == pytest.approx(
        regstudio.fit(frame, target="y").predict(frame)
    )


def test_underdispersed_counts_give_the_poisson_fit():
    frame = make_frame("poisson").assign(y=np.arange(300) % 3 + 5)
    result = regstudio.fit(frame, target="y", family="negative-binomial")
    assert_matches(
        result, fit_reference(sm.GLM(frame.y, build_matrix(frame), sm.families.Poisson()))
    )
    assert any("not overdispersed" in note for note in result.notes)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_separation_is_found_exactly_where_a_linear_program_finds_it(link):
    separated_count = 0
    for seed in range(60):
        generator = np.random.default_rng(seed)
        X = np.column_stack([generator.normal(size=(16, 2)).round(seed % 3), np.arange(16) < 3])
        y = generator.binomial(1, special.expit(X @ [1.5, 1, 0]))
        margins = sm.add_constant(X) * (2 * y - 1)[:, None]
        program = optimize.linprog(-margins.sum(0), -margins, np.zeros(16), bounds=(-1, 1))
        table = make_numeric_table(a=X[:, 0], b=X[:, 1], c=X[:, 2], y=y)
        run = fit_model(table, setup={"target": "y", "features": tuple("abc"), "link": link})
        is_separated = -program.fun > 1e-7
        assert run.outcome == ("separated" if is_separated else "converged"), seed
        assert (get_fit_result(run).inference is None) == is_separated
        separated_count += is_separated
    assert 15 < separated_count < 45


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("binomial", lambda f: f.income > 7e4, "Complete separation.* by “income”\\. "),
        ("binomial", lambda f: f.y * (1 - f.flag), "Quasi-complete separation.* by “flag”\\. "),
        ("poisson", lambda f: f.y * (1 - f.flag), "count of 0 are singled out by “flag”\\. "),
    ],
)
def test_separation_is_named_and_firth_removes_it(family, change, message):
    frame = make_frame(family)
    frame["y"] = change(frame).astype(float)
    with pytest.raises(regstudio.FitError, match=message + ".*firth"):
        regstudio.fit(frame, target="y", family=family)
    with pytest.raises(regstudio.FitError, match=message):
        regstudio.fit(frame, target="y", family=family, solver="descent")
    result = regstudio.fit(frame, target="y", family=family, firth=True)
    # Firth's modified score is 0 at the estimate.
    X, mu = stats.zscore(build_matrix(frame)[:, 1:]), result.predict(frame)
    X, variances = sm.add_constant(X), mu * (1 - mu) if family == "binomial" else mu
    leverage = np.square(np.linalg.qr(X * np.sqrt(variances)[:, None]).Q).sum(axis=1)
    shift = 0.5 - mu if family == "binomial" else 0.5
    assert (frame.y - mu + leverage * shift) @ X == pytest.approx(0, abs=1e-6)


def test_separating_reference_level_is_named_by_its_category():
    frame = make_frame("binomial").assign(town=np.resize(list("abcd"), 300))
    frame.loc[frame.town == "a", "y"] = 0
    with pytest.raises(regstudio.FitError, match=r"75 training rows .* by “town”\."):
        regstudio.fit(frame, target="y")


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    frame = pd.DataFrame({"x": [0, 1], "y": [3, 10], "n": [10, 10]})
    values = regstudio.fit(frame, target="y", trials="n", firth=True).coefficients["value"]
    assert np.cumsum(values.to_list()) == pytest.approx(np.log([3.5 / 7.5, 10.5 / 0.5]))


@pytest.mark.parametrize(
    "name", ["logistic", "probit-trials", "poisson-exposure", "negative-binomial", "gamma"]
)
def test_textbook_case_matches_r(name, reference, capsys):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))[name]
    assert (
        main(["fit", str(reference / "textbook" / case["file"]), *case["arguments"], "--json"]) == 0
    )
    coefficients = json.loads(capsys.readouterr().out)["coefficients"]
    for actual, expected in zip(coefficients, case["coefficients"], strict=True):
        for key in ("value", "standard_error"):
            assert actual[key] == pytest.approx(expected[key], rel=1e-7)
