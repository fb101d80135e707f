"""Check adjusted means and Tukey's contrasts against R, statsmodels and SciPy."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import regstudio
from regstudio.__main__ import main
from regstudio.analysis import adjusted_means
from regstudio.analysis.studentized_range import compute_range_p_values, compute_range_quantile
from tests.analysis.test_term_tests import convert_to_pandas, make_frame


def fit_means(frame, terms, **keywords):
    return regstudio.fit(frame, target="y", terms=terms, **({"means": "g"} | keywords))


@pytest.mark.parametrize(("group_count", "df"), [(3, 1), (5, 12), (50, 400), (100, 3)])
def test_studentized_range_matches_scipy(group_count, df):
    q = np.array([0.5, 3, 7, compute_range_quantile(0.95, group_count, df)])
    expected = stats.studentized_range.sf(q, group_count, df)
    assert compute_range_p_values(q, group_count, df) == pytest.approx(expected, abs=1e-9)
    assert expected[-1] == pytest.approx(0.05)


@pytest.mark.parametrize("df", [1, 7, 10**6])
def test_range_of_two_groups_is_a_t_test_far_into_the_tail(df):
    t = np.array([0, 0.1, 2, 10, 30])
    expected = 2 * stats.t.sf(t, df)
    assert compute_range_p_values(t * 2**0.5, 2, df) == pytest.approx(expected, rel=1e-9, abs=0)


def test_json_and_exported_tables_match_r(reference, capsys, tmp_path):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))["group-means"]
    flags = {"means": "--adjusted-means", "contrasts": "--contrasts", "terms": "--anova"}
    outputs = [f"{flag}={tmp_path / key}.csv" for key, flag in flags.items()]
    main(
        ["fit", str(reference / "textbook" / case["file"]), *case["arguments"], "--json", *outputs]
    )
    summary = json.loads(capsys.readouterr().out)
    for key in ("means", "contrasts"):
        for actual, expected in zip(summary[key], case[key], strict=True):
            assert actual["name"] == expected.get("name", expected.get("level"))
            for field in ("value", "standard_error"):
                assert actual[field] == pytest.approx(expected[field], rel=1e-9)
    for key in flags:
        rows = pl.read_csv(tmp_path / f"{key}.csv").rows()
        assert [row[:3] for row in rows] == [tuple(item.values())[:3] for item in summary[key]]


@pytest.mark.parametrize(
    ("terms", "keywords"),
    [
        ("g*h*x", {}),
        ("g + h + x + x^2", {"weights": "w"}),
        ("h + g*log(w) + x", {"intercept": False}),
        ("g*h + x", {"robust": True}),
        ("g + h + x", {"cluster": "cluster"}),
        ("g + h + x", {"solver": "descent"}),
    ],
)
def test_means_average_the_reference_grid_of_statsmodels(terms, keywords):
    frame = make_frame(len(terms))
    data, formula = (
        convert_to_pandas(frame),
        terms.replace("x^2", "I(x**2)").replace("log", "np.log"),
    )
    covariance = {"cov_type": "HC3"} if "robust" in keywords else {}
    if "cluster" in keywords:
        covariance = {"cov_type": "cluster", "cov_kwds": {"groups": data["cluster"]}}
    weights = data["w"] if "weights" in keywords else 1.0
    model = smf.wls(f"y ~ {formula}", data, weights=weights).fit(use_t=True, **covariance)
    grid = pd.DataFrame(product("abc", "uv"), columns=["g", "h"])
    grid = grid.assign(x=data["x"].mean(), w=data["w"].mean())
    # A model of the grid's rows has the same columns, because every level occurs in it.
    exog = smf.ols(f"y ~ {formula}", grid.assign(y=0)).exog
    rows = exog.reshape(3, 2, -1).mean(axis=1)
    means, result = model.t_test(rows), fit_means(frame, terms, **keywords)
    expected = np.column_stack([means.effect, means.sd, means.conf_int()])
    assert result.means.drop("name").to_numpy() == pytest.approx(expected, rel=1e-6)
    pairs = model.t_test([first - second for first, second in combinations(rows, 2)])
    p = stats.studentized_range.sf(np.abs(pairs.tvalue) * 2**0.5, 3, pairs.df_denom)
    expected = np.column_stack([pairs.effect, pairs.sd, p])
    actual = result.contrasts.select("value", "standard_error", "p").to_numpy()
    assert actual == pytest.approx(expected, rel=1e-6)
    assert any("is in an interaction" in note for note in result.notes) == ("g*" in terms)


def test_one_way_intervals_match_tukey_hsd():
    frame = make_frame()
    test = stats.tukey_hsd(*(frame.filter(g=level)["y"] for level in "abc"))
    interval, pairs = test.confidence_interval(0.9), np.triu_indices(3, 1)
    expected = np.column_stack([interval.low[pairs], interval.high[pairs], test.pvalue[pairs]])
    contrasts = fit_means(frame, "g", confidence=0.9).contrasts
    assert contrasts.select("lower", "upper", "p").to_numpy() == pytest.approx(expected)


def test_transformed_target_gives_ratios_for_a_log_and_differences_otherwise():
    frame = make_frame().with_columns(pl.col("y") + 20)
    plain = fit_means(frame, "g + x")
    logged = fit_means(frame.with_columns(pl.col("y").exp()), "g + x", log=["y"])
    for actual, expected in ((logged.means, plain.means), (logged.contrasts, plain.contrasts)):
        for key in ("value", "lower", "upper"):
            assert np.log(actual[key].to_numpy()) == pytest.approx(expected[key].to_numpy())
        relative_errors = actual["standard_error"] / actual["value"]
        assert relative_errors.to_list() == pytest.approx(expected["standard_error"].to_list())
    assert logged.contrasts["name"][0] == "a / b"
    assert logged.contrasts["p"].to_list() == pytest.approx(plain.contrasts["p"].to_list())
    rooted = fit_means(frame.with_columns(pl.col("y") ** 2), "g + x", sqrt=["y"])
    assert rooted.means["value"].to_list() == pytest.approx((plain.means["value"] ** 2).to_list())
    assert rooted.contrasts["value"].to_list() == pytest.approx(plain.contrasts["value"].to_list())
    assert "difference in sqrt(y)" in str(rooted)


def test_confounded_levels_have_no_estimate():
    frame = make_frame().with_columns(is_c=(pl.col("g") == "c") * 2.0)
    result = fit_means(frame, "is_c + g")
    assert result.means["value"].to_list() == [None] * 3
    expected = fit_means(frame, "g").contrasts.row(0)
    assert result.contrasts.row(0) == pytest.approx(expected)
    assert result.contrasts["value"][1:].to_list() == [None] * 2


def test_levels_that_are_the_clusters_have_no_standard_errors():
    result = fit_means(make_frame(), "g + x", cluster="g")
    assert result.means["value"].null_count() == 0
    assert result.means["standard_error"].null_count() == result.contrasts["p"].null_count() == 3


def test_contrasts_are_omitted_above_the_level_limit(monkeypatch):
    monkeypatch.setattr(adjusted_means, "MAX_CONTRAST_LEVEL_COUNT", 2)
    result = fit_means(make_frame(), "g")
    assert (len(result.means), len(result.contrasts)) == (3, 0)
    assert "at most 2 levels" in result.notes[-1]


def test_means_are_saved(tmp_path):
    result = fit_means(make_frame(), "g*x")
    result.save(tmp_path / "a.regstudio")
    assert regstudio.load(tmp_path / "a.regstudio").contrasts.equals(result.contrasts)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"means": "x"}, "need a category"),
        ({"means": "h"}, "not in the model"),
        ({"means": "q"}, "no column"),
        ({"model": "ridge"}, "does not apply"),
    ],
)
def test_invalid_means_column_is_rejected(keywords, message):
    with pytest.raises(regstudio.InputError, match=message):
        fit_means(make_frame(), "g + x", **keywords)


def test_a_column_of_0_and_1_gives_the_means_of_the_equivalent_category():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"g": generator.choice(list("abc"), 80), "x": generator.normal(size=80)})
    frame["treated"] = 1.0 * (generator.random(80) < 0.3)
    frame["y"] = frame.x + 2 * frame.treated * (frame.g == "a") + generator.normal(size=80)
    model = smf.ols("y ~ g*treated + x", frame).fit()
    grid = pd.DataFrame(product("abc", [0, 1], [frame.x.mean()]), columns=["g", "treated", "x"])
    for column in ("g", "treated"):
        expected = model.predict(grid).groupby(grid[column]).mean()
        means = fit_means(frame, "g*treated + x", means=column).means
        assert means["name"].to_list() == list(map(str, expected.index))
        assert means["value"].to_list() == pytest.approx(expected.to_list())
