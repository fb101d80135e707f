"""Check type II tests against R, statsmodels and explicit model comparisons."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import regstudio

ROW_COUNT = 90


def make_frame(seed=0):
    generator = np.random.default_rng(seed)
    x, z, noise = generator.normal(size=(3, ROW_COUNT))
    g, h = generator.choice(list("abc"), ROW_COUNT), generator.choice(list("uv"), ROW_COUNT)
    y = x * (g == "b") + z + (h == "u") + noise * (1 + abs(x))
    w, cluster = generator.uniform(0.2, 5, ROW_COUNT), generator.integers(0, 15, ROW_COUNT)
    return pl.DataFrame({"x": x + 3, "z": z, "g": g, "h": h, "w": w, "cluster": cluster, "y": y})


def convert_to_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


def get_tests(frame, terms, **keywords):
    result = regstudio.fit(frame, target="y", terms=terms, **keywords)
    return {name: tuple(values) for name, *values in result.terms.rows()}


@pytest.mark.parametrize("name", ["interaction", "category-tests", "spline"])
def test_term_tests_match_r(reference, name):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))[name]
    _, target, _, terms = case["arguments"]
    result = regstudio.fit(reference / "textbook" / case["file"], target=target, terms=terms)
    for key in ("degrees_of_freedom", "statistic", "p"):
        expected = [test[key] for test in case["terms"]]
        assert result.terms[key].to_list() == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("terms", ["x*g + z", "x*g*h", "x + x^2 + x:z + g", "g + g:x", "x:z + h"])
@pytest.mark.parametrize("seed", range(3))
def test_weighted_and_robust_tests_match_statsmodels(terms, seed):
    frame, weights, robust = make_frame(seed), "w" if seed == 1 else None, seed == 2
    data = convert_to_pandas(frame)
    formula = "y ~ " + terms.replace("x^2", "I(x**2)")
    model = smf.wls(formula, data, weights=data["w"] if weights else 1.0).fit()
    expected = sm.stats.anova_lm(model, typ=2, robust="hc3" if robust else None).iloc[:-1]
    actual = get_tests(frame, terms, robust=robust, **({"weights": "w"} if weights else {}))
    for name, row in expected.iterrows():
        name = name.replace("I(x ** 2)", "x^2")
        (values,) = (v for key, v in actual.items() if set(key.split(":")) == set(name.split(":")))
        assert values == pytest.approx((row["df"], row["F"], row["PR(>F)"]), rel=1e-8)


def test_clustered_test_of_one_coefficient_is_its_t_test():
    result = regstudio.fit(make_frame(), target="y", terms="x*z", cluster="cluster")
    assert result.terms["statistic"][-1] == pytest.approx(result.coefficients["t"][-1] ** 2)
    assert result.terms["p"][-1] == pytest.approx(result.coefficients["p"][-1])


def test_singular_clustered_covariance_gives_no_statistic():
    frame = make_frame().with_columns(pl.col("g").alias("site"))
    tests = get_tests(frame, "g + x", cluster="site")
    assert tests["g"] == (2, None, None)
    assert tests["x"][1] > 0


def test_category_without_intercept_is_tested_against_zero():
    frame = make_frame()
    indicators = frame["g"].to_dummies().to_numpy()
    model = sm.OLS(frame["y"].to_numpy(), np.column_stack([indicators, frame["x"]])).fit()
    expected = model.f_test(np.eye(4)[:3])
    assert get_tests(frame, "g + x", intercept=False)["g"] == pytest.approx(
        (3, expected.fvalue, expected.pvalue)
    )


def test_redundant_terms_are_tested_by_model_comparison():
    frame = make_frame().with_columns(is_b=(pl.col("g") == "b") * 2.5, copy=pl.col("x") * 2 + 1)
    tests = get_tests(frame, "is_b + x*h + copy + g")
    assert tests["is_b"] == tests["copy"] == tests["x"] == (0, None, None)
    data = convert_to_pandas(frame)
    full, reduced = (smf.ols(f"y ~ x*h + {term}", data).fit() for term in ("g", "is_b"))
    f, p, df = full.compare_f_test(reduced)
    assert tests["g"] == pytest.approx((df, f, p))
    assert tests["h"] == pytest.approx(get_tests(frame, "x*h + g")["h"])


def test_large_offset_of_an_input_loses_no_digits():
    frame = make_frame().with_columns((pl.col("x") * 64).round())
    terms = "x*g + x^2*g"
    expected, actual = (
        get_tests(frame.with_columns(pl.col("x") + offset), terms) for offset in (0, 2**30)
    )
    # The tests of x and x:g depend on the origin of x.
    for name in ("g", "x^2:g"):
        assert actual[name] == pytest.approx(expected[name], rel=1e-9)


@pytest.mark.parametrize(("terms", "is_shown"), [("x + h", False), ("g", True), ("x*z", True)])
def test_table_is_shown_only_if_it_differs_from_the_t_tests(terms, is_shown):
    assert ("type II" in str(regstudio.fit(make_frame(), target="y", terms=terms))) == is_shown


def test_penalized_model_has_no_tests():
    assert get_tests(make_frame(), "x*g", model="ridge") == {}
