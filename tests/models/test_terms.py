"""Stated terms, against statsmodels' formulas, R's answers and their own short forms."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.interpolate import CubicSpline

import regstudio
from regstudio.__main__ import main
from regstudio.data.splines import NaturalSpline, choose_knots
from regstudio.figures.scene import Scene
from tests.export import runs
from tests.export.test_equation import assert_equations_match_run
from tests.export.test_script import assert_script_matches_run

PATSY_TERMS = {
    "a": "a",
    "year": "year",
    "g": "g",
    "h": "h",
    "a^2": "I(a**2)",
    "log(b)": "np.log(b)",
    "a:year": "a:year",
    "a:g": "a:g",
    "g:h": "g:h",
    "log(b):g:h": "np.log(b):g:h",
    "I(1/b):a": "I(1/b):a",
}


def make_frame(seed=0, row_count=120):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": generator.normal(5, 2, row_count),
            "b": generator.lognormal(size=row_count),
            "year": generator.integers(1990, 2020, row_count).astype(float),
            "g": generator.choice(["p", "q", "r"], row_count),
            "h": generator.choice(["u", "v"], row_count),
        }
    )
    noise = generator.normal(size=row_count)
    return frame.assign(y=frame.a * (frame.g == "q") + np.log(frame.b) + frame.year / 9 + noise)


@pytest.mark.parametrize("seed", range(25))
def test_random_terms_give_the_fit_of_statsmodels(seed):
    generator, frame = np.random.default_rng(seed), make_frame(seed)
    terms = generator.choice(list(PATSY_TERMS), generator.integers(1, 5), replace=False)
    intercept = bool(seed % 4)
    result = regstudio.fit(frame, target="y", terms=" + ".join(terms), intercept=intercept)
    formula = " + ".join([f"y ~ {int(intercept)}", *map(PATSY_TERMS.get, terms)])
    matrix = smf.ols(formula, frame).exog
    matrix = matrix / np.abs(matrix).max(axis=0)
    expected = matrix @ np.linalg.lstsq(matrix, frame.y, rcond=1e-10)[0]
    assert result.predict(frame) == pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("solver", ["exact", "descent"])
@pytest.mark.parametrize("terms", ["a*g", "a:g", "g + a:g", "a + a:year", "a^2", "log(b)*a", "1"])
def test_coefficients_and_errors_match_statsmodels(terms, solver):
    frame = make_frame()
    formula = "y ~ " + terms.replace("a^2", "I(a**2)").replace("log", "np.log")
    expected = smf.ols(formula, frame).fit()
    actual = regstudio.fit(frame, target="y", terms=terms, solver=solver).coefficients
    assert np.sort(actual["value"]) == pytest.approx(np.sort(expected.params), rel=1e-5)
    assert np.sort(actual["standard_error"]) == pytest.approx(np.sort(expected.bse), rel=1e-7)


@pytest.mark.parametrize(("model", "options"), [("linear", {}), ("lasso", {"penalty": 0.02})])
def test_degree_and_interactions_are_short_forms(model, options):
    frame, options = make_frame(), {"target": "y", "model": model, **options}
    short = regstudio.fit(frame, features=["a", "b"], degree=2, interactions=True, **options)
    stated = regstudio.fit(frame, terms="a + a^2 + b + b^2 + a:b", **options)
    assert stated.coefficients.equals(short.coefficients)


@pytest.mark.parametrize("df", [1, 2, 5, 30])
def test_spline_spans_natural_cubics_with_uneven_knots(df):
    generator = np.random.default_rng(df)
    x = generator.lognormal(0, 2.5, 400)
    knots = np.quantile(x, np.linspace(0, 1, df + 1))
    assert choose_knots(x, df) == pytest.approx(knots)
    curve = CubicSpline(knots, generator.normal(size=df + 1), bc_type="natural")
    points = np.append(x, [-50, 2 * knots[-1]])
    inside = points.clip(knots[0], knots[-1])
    expected = curve(inside) + curve(inside, 1) * (points - inside) - curve(knots[0])
    basis = NaturalSpline.from_knots(knots).compute_basis(points)
    actual = basis @ np.linalg.lstsq(basis, expected)[0]
    assert actual == pytest.approx(expected, abs=1e-8 * np.abs(expected).max())


def test_spline_of_mostly_tied_values_has_distinct_knots():
    knots = choose_knots(np.append(np.zeros(90), np.arange(1.0, 9)), 4)
    assert knots.tolist() == [0, 2, 4, 6, 8]


def test_spline_knots_come_from_training_rows_and_survive_saving(tmp_path):
    frame = make_frame().assign(part=["train"] * 90 + ["test"] * 30)
    frame.loc[90:, "a"] += 10
    result = regstudio.fit(frame, target="y", terms="spline(a, 3)*g", split_column="part")
    expected = regstudio.fit(frame[:90], target="y", terms="spline(a, 3)*g").predict(frame)
    result.save(tmp_path / "spline.regstudio")
    assert regstudio.load(tmp_path / "spline.regstudio").predict(frame) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("a + log(a - 5)", r"log\(a − 5\) has no value in row 2, where a = 4.7.*character 5 "),
        ("a + g*h", r"No training row has g = “r”, h = “v”.*character 5 "),
        ("spline(year, 30)", "needs 31 different values"),
    ],
)
def test_data_that_a_term_cannot_use_is_refused(terms, message):
    frame = make_frame().query("g != 'r' or h != 'v'").reset_index(drop=True)
    frame.loc[:1, "a"] = 6, 4.7
    with pytest.raises(regstudio.InputError, match=message):
        regstudio.fit(frame, target="y", terms=terms)


def test_terms_conflict_with_features_and_degree():
    for keywords in ({"features": "a"}, {"degree": 2}):
        with pytest.raises(regstudio.InputError, match=r"leave out|no effect"):
            regstudio.fit(make_frame(), target="y", terms="a", **keywords)


def test_row_outside_a_function_domain_has_no_prediction():
    result = regstudio.fit(make_frame(), target="y", terms="log(b)")
    assert np.isnan(result.predict(pd.DataFrame({"b": [1.0, 0, -1]}))).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "settings",
    [
        {"terms": "spline(x, 3)*g + log(z)"},
        {"terms": "x:g + z + z:x", "steps": 30},
        {"terms": "g + x^2:g", "intercept": False, "weights": "w"},
        {"terms": "spline(x, 2) + x:z", "model": "ridge", "penalty": 0.5, "log": ("x", "y")},
        {"terms": "1"},
    ],
)
def test_script_and_equations_reproduce_terms(settings, tmp_path):
    frame = make_frame(row_count=50)
    table = runs.make_table(x=frame.b + 1, z=frame.a, g=list(frame.g), w=frame.year, y=frame.y)
    run = runs.train_model(table, target="y", **settings)
    assert_script_matches_run(run, tmp_path)
    assert_equations_match_run(Scene.from_final_step(run))


@pytest.mark.parametrize(
    "name",
    ["interaction", "one-square", "category-tests", "spline", "computed-columns", "group-means"],
)
def test_textbook_case_matches_r(name, reference, capsys, tmp_path):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))[name]
    path, project_path = str(reference / "textbook" / case["file"]), tmp_path / "fit.regstudio"
    assert main(["fit", path, *case["arguments"], "--json", "--save", str(project_path)]) == 0
    coefficients = json.loads(capsys.readouterr().out)["coefficients"]
    for actual, expected in zip(coefficients, case.get("coefficients", ()), strict=False):
        for key in ("value", "standard_error"):
            assert actual[key] == pytest.approx(expected[key], rel=1e-9)
    # Only the first two rows of the file pass the filter of the case "computed-columns".
    first_fitted = regstudio.load(project_path).predict(path)[:2]
    assert first_fitted == pytest.approx(case["first_fitted"][:2], rel=1e-9)
