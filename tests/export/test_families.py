"""Scripts, equations and prediction tables of the linear model, for each family."""

import re

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.prediction import predict_rows
from regstudio.data.computed import define_columns, parse_assignments
from regstudio.export.catalog import format_scene_equation
from regstudio.export.tables import build_prediction_columns
from regstudio.figures.scene import Scene
from tests.export import runs
from tests.export.test_equation import (
    assert_equations_match_run,
    evaluate_python_equation,
    evaluate_spreadsheet_formula,
)
from tests.export.test_script import assert_script_matches_run


def make_family_table(row_count=80):
    random = np.random.default_rng(3)
    x, z = random.uniform(0, 3, row_count), random.uniform(1, 2, row_count)
    n, probabilities = random.integers(1, 9, row_count), 1 / (1 + np.exp(2 - x - z / 3))
    is_event = random.random(row_count) < probabilities
    return runs.make_table(
        x=x,
        z=z,
        w=random.uniform(1, 3, row_count),
        n=n,
        label=np.where(is_event, "=yes", "it's no").tolist(),
        code=1 + is_event,
        split=1.0 * (x > 1.5),
        successes=random.binomial(n, probabilities),
        count=random.poisson(n * (2 + x) * random.gamma(2, 0.5, row_count)),
        amount=(2 + x) * random.gamma(3, 1, row_count),
    )


def train_family(**settings):
    return runs.train_model(make_family_table(), **{"features": ("x", "z"), **settings})


@pytest.mark.parametrize(
    "settings",
    [
        {"target": "label", "test": 0.3, "degree": 2},
        {"target": "code", "event": "1", "link": "probit", "weights": "w"},
        {"target": "label", "family": "gaussian"},
        {"target": "successes", "trials": "n", "weights": "w", "validation": 0.2},
        {"target": "split", "firth": True},
        {"target": "split"},
        {"target": "count", "exposure": "n", "firth": True, "intercept": False},
        {"target": "count", "exposure": "n", "link": "identity"},
        {"target": "count", "family": "negative-binomial", "exposure": "n", "weights": "w"},
        {"target": "code", "family": "negative-binomial"},
        {"target": "amount", "family": "gamma", "terms": "spline(x, 3) + log(z)"},
        {"target": "amount", "link": "log"},
        {"target": "amount", "quantile": 0.8, "log": ("amount",), "weights": "w"},
        {"target": "label", "batch_size": 16, "patience": 2, "steps": 30},
        {"target": "count", "family": "negative-binomial", "exposure": "n", "steps": 20},
    ],
    ids=str,
)
def test_script_and_equations_reproduce_the_run(settings, tmp_path, capsys):
    run = train_family(**settings)
    assert_script_matches_run(run, tmp_path, 1e-7)
    output = capsys.readouterr().out
    for partition, scores in get_fit_result(run).scores.items():
        (line,) = re.findall(f"^{partition.key}: (.*)", output, re.MULTILINE)
        printed = [float(item.split()[-1]) for item in line.split(", ")]
        tolerance = 0.05 if "quantile" in settings else 1e-6  # Some rows lie on the fit.
        assert printed == pytest.approx(list(scores.labeled_values.values()), abs=tolerance)
    if "terms" not in settings:
        assert_equations_match_run(Scene.from_final_step(run))


@pytest.mark.parametrize(
    ("settings", "plain", "latex"),
    [
        (
            {"target": "code", "family": "binomial"},
            "logit(P(code = 2))",
            r"\operatorname{logit}\left(P\left(\text{code} = \text{2}\right)\right)",
        ),
        (
            {"target": "count", "exposure": "n"},
            "log(count / n)",
            r"\operatorname{log}\left(\frac{\text{count}}{n}\right)",
        ),
        ({"target": "z", "features": ("x",), "quantile": 0.9}, "Q0.9(z)", r"Q_{0.9}\left(z\right)"),
    ],
)
def test_link_is_on_the_left(settings, plain, latex):
    scene = Scene.from_final_step(train_family(**settings))
    assert format_scene_equation(scene, "plain").startswith(f"{plain} = ")
    assert format_scene_equation(scene, "latex").startswith(f"{latex} = ")


def test_prediction_table_is_in_the_units_of_the_prediction():
    def build_columns(**settings):
        scene = Scene.from_final_step(train_family(**settings))
        return {column.name: column for column in build_prediction_columns(scene)}

    # With a canonical link and an intercept, the residual counts sum to 0.
    columns = build_columns(target="label", event="=yes")
    predictions, residuals = (columns[name].values for name in ("prediction", "residual"))
    assert predictions + residuals == pytest.approx(columns["code"].values - 1)
    labels = [columns["prediction_label"].format_cell(row) for row in range(len(predictions))]
    assert labels == np.where(predictions > 0.5, "=yes", "it's no").tolist()
    columns = build_columns(target="count", exposure="n")
    assert columns["prediction"].values.sum() == pytest.approx(columns["count"].values.sum())
    assert columns["residual"].values.sum() == pytest.approx(0, abs=1e-6)
    columns = build_columns(target="successes", trials="n")
    assert columns["residual"].values @ columns["n"].values == pytest.approx(0, abs=1e-6)
    expected = columns["successes"].values.sum()
    assert columns["prediction_successes"].values.sum() == pytest.approx(expected)


def test_equations_compute_arithmetic_columns_and_state_the_others():
    table = make_family_table()
    frame = {name: table.get_column(name).values.copy() for name in ("x", "z", "n", "count")}
    frame["z"][2] = np.nan
    table = runs.make_table(**frame)
    compute = ["ratio = -x/z", "square = 2^ratio", "high = x > 1", "years = n/12"]
    options = {"target": "count", "terms": "ratio^2 + square + high", "exposure": "years"}
    run = runs.train_model(define_columns(table, parse_assignments(compute)), **options)
    scene = Scene.from_final_step(run)
    assert "def predict(x, z, high, n):" in format_scene_equation(scene, "python")
    assert format_scene_equation(scene, "spreadsheet").endswith('NA())+N("high = x > 1")')
    for actual in evaluate_python_equation(scene), evaluate_spreadsheet_formula(scene):
        assert actual == pytest.approx(predict_rows(run, table).values, nan_ok=True)
