"""Check clustered and Newey-West errors against R and statsmodels."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import regstudio
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import compute_fit_statistics
from regstudio.analysis.results import build_result_summary, compute_coefficient_statistics
from regstudio.data.reading import read_source
from regstudio.errors import InputError
from tests.fitting import fit_model

ROW_COUNT = 120


def make_frame(seed=0):
    generator = np.random.default_rng(seed)
    groups = generator.integers(0, 20, ROW_COUNT)
    a, b = generator.normal(size=(2, ROW_COUNT))
    y = 1 + a - b + generator.normal(size=20)[groups] + generator.normal(size=ROW_COUNT) * a
    weights = generator.uniform(0.2, 5, ROW_COUNT)
    return pl.DataFrame({"a": a, "b": b, "group": groups * 1.5, "w": weights, "y": y})


def make_dates(offsets):
    return pl.Series("day", [date(2020, 1, 1) + timedelta(int(offset)) for offset in offsets])


def fit_frame(frame, model="linear", setup=None, **options):
    setup = {"target": "y", "features": ("a", "b")} | (setup or {})
    return fit_model(read_source(frame.write_csv()).table, model, setup, **options)


def get_training_rows(frame, run):
    return frame[run.design.row_indices[: run.design.row_counts[0]]]


def assert_matches_statsmodels(run, rows, covariance_type, **parameters):
    X = sm.add_constant(rows.select("a", "b").to_numpy())
    weights = 1 if run.design.weights is None else rows["w"].to_numpy()
    expected = sm.WLS(rows["y"].to_numpy(), X, weights).fit(
        cov_type=covariance_type, cov_kwds=parameters, use_t=True
    )
    actual, inference = compute_coefficient_statistics(run), get_fit_result(run).inference
    assert actual["standard_error"] == pytest.approx(expected.bse, rel=1e-7)
    assert actual["p"] == pytest.approx(expected.pvalues, rel=1e-6)
    assert actual["upper"] == pytest.approx(expected.conf_int()[:, 1], rel=1e-7)
    assert inference.sigma**2 == pytest.approx(expected.scale)
    margins = inference.compute_margins(X[:, 1:])[0]
    variances = np.einsum("ij,jk,ik->i", X, expected.cov_params(), X)
    assert margins == pytest.approx(inference.critical_t * np.sqrt(variances))
    if run.estimator.name == "linear":
        statistics = compute_fit_statistics(run, inference)
        assert (statistics.f, statistics.f_p, statistics.adjusted_r2) == pytest.approx(
            (float(expected.fvalue), float(expected.f_pvalue), expected.rsquared_adj), rel=1e-6
        )


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("clustered", {"target": "y", "features": ["x"], "cluster": "firm"}),
        ("newey-west", {"target": "consumption", "lags": 4}),
    ],
)
def test_standard_errors_match_r(reference, name, keywords):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))[name]
    result = regstudio.fit(reference / "textbook" / case["file"], **keywords)
    expected = [coefficient["standard_error"] for coefficient in case["coefficients"]]
    assert result.coefficients["standard_error"].to_list() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_weights_dropped_rows_hold_outs_and_formulas_match_statsmodels(seed):
    frame = make_frame(seed)
    frame[5, "a"] = frame[9, "group"] = None
    setup = {"weights": "w" if seed & 1 else None, "test": 0.2 if seed & 2 else 0.0}
    options = {"model": "formula", "formula": "k + m*a + n*b"} if seed & 4 else {}
    run = fit_frame(frame, setup=setup | {"cluster": "group"}, **options)
    rows = get_training_rows(frame, run)
    assert_matches_statsmodels(run, rows, "cluster", groups=rows["group"].rank("dense").to_numpy())
    assert get_fit_result(run).inference.degrees_of_freedom == rows["group"].n_unique() - 1
    assert "Dropped 2 rows with no value for “a”" in " ".join(run.notes)
    lags = (0, 1, 4, 60)[seed % 4]
    run = fit_frame(frame, setup=setup, lags=lags, **options)
    assert_matches_statsmodels(run, get_training_rows(frame, run), "HAC", maxlags=lags)


@pytest.mark.parametrize("order", ["shuffled", "descending", "hourly"])
def test_newey_west_orders_rows_by_date(order):
    indices = np.arange(ROW_COUNT)
    frame = make_frame().with_columns(make_dates(indices // (6 if order == "hourly" else 1)))
    file_rows = frame.sample(fraction=1, shuffle=True, seed=0)
    run = fit_frame(file_rows if order == "shuffled" else frame.reverse(), lags=3)
    assert_matches_statsmodels(run, frame, "HAC", maxlags=3)
    assert "3 lags in the order of “day”" in build_result_summary(run).notes[0]


def test_newey_west_sums_the_dates_of_a_stacked_panel():
    periods = np.arange(ROW_COUNT) % 30
    frame = make_frame().with_columns(make_dates(periods))
    parameters = {"time": periods, "maxlags": 2, "use_correction": False}
    model = sm.OLS(frame["y"].to_numpy(), sm.add_constant(frame.select("a", "b").to_numpy()))
    expected = model.fit(cov_type="hac-groupsum", cov_kwds=parameters)
    inference = get_fit_result(fit_frame(frame, lags=2)).inference
    assert inference.standard_errors == pytest.approx(expected.bse)
    assert inference.degrees_of_freedom == 29


def test_a_text_cluster_column_gives_the_same_errors_and_is_no_default_feature():
    frame = make_frame().drop("w")
    labeled_frame = frame.with_columns(pl.format("school {}", "group").alias("group"))
    results = [regstudio.fit(rows, cluster="group").coefficients for rows in (frame, labeled_frame)]
    assert results[0]["name"].to_list() == results[1]["name"].to_list() == ["intercept", "a", "b"]
    errors = [result["standard_error"].to_list() for result in results]
    assert errors[0] == pytest.approx(errors[1])


def test_a_singular_covariance_leaves_tests_undefined():
    frame = make_frame().with_columns(pl.format("g{}", pl.col("group") % 4).alias("group"))
    run = fit_frame(frame, setup={"features": ("group",), "cluster": "group"})
    inference = get_fit_result(run).inference
    assert np.isnan(inference.p_values).all()
    run = fit_frame(frame, setup={"features": ("a", "group"), "cluster": "group"})
    assert np.isnan(compute_fit_statistics(run, get_fit_result(run).inference).f)
    assert any("singular" in note for note in build_result_summary(run).notes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cluster": "group", "robust": True}, "one kind of standard error"),
        ({"cluster": "group", "lags": 2}, "one kind of standard error"),
        ({"lags": 0, "robust": True}, "one kind of standard error"),
        ({"cluster": "sign"}, "Too few clusters.*“sign” has 2"),
        ({"cluster": "sign", "test": 0.2}, "Too few clusters to hold out"),
        ({"cluster": "y"}, "is the target"),
        ({"cluster": "grup"}, "Did you mean “group”"),
        ({"lags": ROW_COUNT}, "which is 120"),
        ({"lags": -1}, "at least 0"),
    ],
)
def test_invalid_choices_raise_input_error(keywords, message):
    with pytest.raises(InputError, match=message):
        regstudio.fit(make_frame().with_columns(sign=pl.col("a").sign()), target="y", **keywords)


@pytest.mark.parametrize("keywords", [{"cluster": "group"}, {"lags": 3}])
def test_a_reopened_project_has_the_same_errors(keywords, tmp_path):
    result = regstudio.fit(make_frame(), **keywords)
    result.save(tmp_path / "fit.regstudio")
    assert regstudio.load(tmp_path / "fit.regstudio").coefficients.equals(result.coefficients)
