import re

import numpy as np
import pytest
import statsmodels.formula.api as smf

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import compute_fit_statistics
from regstudio.data.partitions import Partition
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.project.file import load_project, save_project
from tests.data.samples import frame_to_table, make_housing_frame
from tests.export.runs import make_table
from tests.export.test_equation import assert_equations_match_run
from tests.fitting import configure_project, fit_model, get_final_coefficients

GROUPS = {"g": list("ABCABCABC"), "y": [100, 110, 120, 101, 111, 121, 99, 109, 119]}


@pytest.mark.parametrize(
    ("model", "options"),
    [("linear", {}), ("linear", {"solver": "descent"})]
    + [(model, {}) for model in ("ridge", "lasso", "elastic-net", "huber")],
)
def test_no_intercept_gives_coefficient_per_level(model, options):
    run = fit_model(make_table(**GROUPS), model, intercept=False, **options)
    assert get_final_coefficients(run) == pytest.approx(
        {"g=A": 100, "g=B": 110, "g=C": 120}, abs=0.5
    )


def test_only_first_category_encodes_all_levels(tmp_path):
    frame = make_housing_frame(0)
    setup = {"target": "price", "features": ("size", "town", "set")}
    run = fit_model(frame_to_table(frame), setup=setup, intercept=False)
    reference_fit = smf.ols("price ~ 0 + town + set + size", frame).fit()
    names = ["town=Bath", "town=Ely", "town=York", "set=train", "size"]
    assert get_final_coefficients(run) == pytest.approx(
        dict(zip(names, reference_fit.params, strict=True))
    )
    assert_equations_match_run(Scene.from_final_step(run))
    project = configure_project(run.design.source.table, setup=setup, intercept=False).with_run(run)
    save_project(project, tmp_path / "a.regstudio")
    loaded = load_project(tmp_path / "a.regstudio")
    assert get_final_coefficients(loaded.runs[0]) == get_final_coefficients(run)
    assert loaded.runs[0].design.source.is_equivalent(loaded.training_data)


def test_interactions_with_all_levels_match_intercept_model():
    table = frame_to_table(make_housing_frame(0))
    setup = {"target": "price", "features": ("size", "town")}
    first, second = (
        fit_model(table, setup=setup, degree=2, interactions=True, intercept=intercept)
        for intercept in (True, False)
    )
    assert len(first.estimator.coefficient_names) == len(second.estimator.coefficient_names)
    assert get_fit_result(second, 0).scores[Partition.TRAIN].mse == pytest.approx(
        get_fit_result(first, 0).scores[Partition.TRAIN].mse
    )


def test_fit_pane_plots_levels_at_their_indices():
    figure = PANES["fit"].build_figure(
        Scene.from_final_step(fit_model(make_table(**GROUPS), intercept=False))
    )
    points = next(layer for layer in figure.plots[0].layers if len(getattr(layer, "x", ())) == 9)
    assert points.x.tolist() == [0, 1, 2] * 3


@pytest.mark.parametrize(
    ("name", "setup", "expected"),
    [
        ("x^2", {}, ["intercept", "x", "x^2", "`x^2`", "`x^2`^2"]),
        ("intercept", {}, ["intercept", "x", "x^2", "`intercept`", "`intercept`^2"]),
        ("log(x)", {"log": ("x",)}, ["intercept", "log(x)", "log(x)^2", "`log(x)`", "`log(x)`^2"]),
        ("z^2", {}, ["intercept", "x", "x^2", "z^2", "z^2^2"]),
    ],
)
def test_column_named_like_term_is_quoted(name, setup, expected):
    x, z, y = np.random.default_rng(0).uniform(1, 2, (3, 20))
    run = fit_model(make_table(x=x, **{name: z}, y=y), setup=setup, degree=2)
    assert list(run.estimator.coefficient_names) == expected


def evaluate_equation(equation, **columns):
    code = equation.split(" = ")[1].replace("−", "-").replace("·", "*").replace("^", "**")
    return eval(re.sub(r"(?<=\d),(?=\d)", "", code), {"exp": np.exp}, columns)


@pytest.mark.parametrize("digits", [4, 6])
@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize(("start", "span"), [(2010, 15), (1.7e9, 60), (0, 1), (-273.4, 0.02)])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("mean", {}),
        ("linear", {}),
        ("linear", {"degree": 3}),
        ("linear", {"degree": 9}),
        ("linear", {"degree": 2, "interactions": True}),
        ("linear", {"degree": 3, "steps": 20}),
        ("ridge", {"degree": 4, "penalty": 0.1}),
    ],
)
def test_displayed_equation_reproduces_predictions(model, options, start, span, offset, digits):
    u, z, noise = np.random.default_rng(0).random((3, 40))
    x, y = start + span * u, offset + np.sin(5 * u) + z + noise
    run = fit_model(make_table(x=x, z=z, y=y), model, **options)
    equation = run.estimator.format_equation(run.get_parameters(run.final_step), digits)
    tolerance = 3 * 10.0 ** (1 - digits) * np.ptp(y)
    expected = run.predict(run.design.X, run.final_step)
    assert np.abs(evaluate_equation(equation, x=x, z=z) - expected).max() < tolerance


def test_displayed_equation_centers_years_on_round_origin():
    year = np.arange(2010, 2025)
    run = fit_model(make_table(year=year, y=(year - 2017.0) ** 3 / 8 + np.cos(year)), degree=3)
    assert "·(year − 2017)^3" in run.estimator.format_equation(run.get_parameters(0), 6)


def test_displayed_formula_reproduces_predictions():
    x = np.arange(2010.0, 2025)
    y = np.exp(0.05 * (x - 2000)) + np.cos(x) / 50
    run = fit_model(make_table(x=x, y=y), "formula", formula="a + b*x + c*x^2")
    equation = run.estimator.format_equation(run.get_parameters(run.final_step), 6)
    expected = np.polynomial.Polynomial.fit(x, y, 2)(x)
    assert evaluate_equation(equation, x=x) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("robust", [False, True])
def test_implicit_intercept_gives_centered_r2_and_f(robust):
    frame, setup = make_housing_frame(0), {"target": "price", "features": ("size", "town")}
    run = fit_model(frame_to_table(frame), setup=setup, intercept=False, robust=robust)
    covariance = {"cov_type": "HC3", "use_t": True} if robust else {}
    expected = smf.ols("price ~ town + size", frame).fit(**covariance)
    actual = compute_fit_statistics(run, get_fit_result(run).inference)
    assert (actual.r2, actual.f) == pytest.approx((expected.rsquared, expected.fvalue))
    assert actual.f_p == pytest.approx(expected.f_pvalue)
