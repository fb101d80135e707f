"""Each coefficient's sentence, checked against the predictions that it describes."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.__main__ import main

START_DATE = datetime(2020, 1, 1)
BASE_ROW = {"x": 4.0, "z": 2.0, "area": 3000.0, "flag": 0, "town": "Bath", "day": START_DATE}
ROUNDING = 0.006
"""The relative error of three significant digits."""


@pytest.fixture(scope="module")
def frame():
    generator = np.random.default_rng(0)
    x, z = generator.uniform(1, 9, (2, 90))
    area, days = generator.uniform(500, 9000, 90), generator.integers(0, 2000, 90)
    flag, town = generator.integers(0, 2, 90), generator.choice(["Bath", "York"], 90)
    y = 30 + 2 * x - z + 0.2 * x * z + area / 500 + days / 200 + 4 * flag - 6 * (town == "York")
    columns = {"x": x, "z": z, "area": area, "flag": flag, "town": town}
    dates = [START_DATE + timedelta(int(count)) for count in days]
    return pd.DataFrame(columns | {"day": dates, "y": y + generator.normal(size=90)})


def predict_row(result, column="prediction", **values):
    return result.predict_frame(pd.DataFrame([BASE_ROW | values]))[column][0]


def parse_number(pattern, sentence):
    return float(re.search(pattern, sentence)[1].replace("−", "-").replace(",", ""))


@pytest.mark.parametrize("transform", [None, "log", "sqrt"])
def test_stated_differences_match_predictions(frame, transform):
    options = {transform: "y"} if transform else {}
    terms = "log(x) + sqrt(z) + area + flag + town + day"
    result = regstudio.fit(frame, target="y", terms=terms, **options)
    low, high = (float(f"{value:.3g}") for value in frame["z"].quantile([0.25, 0.75]))
    changes = {
        "log(x)": ("10% more x", {}, {"x": 4.4}),
        "sqrt(z)": (f"z = {high:g} rather than {low:g}", {"z": low}, {"z": high}),
        "area": ("100 more area", {}, {"area": 3100.0}),
        "flag": ("flag = 1 rather than 0", {}, {"flag": 1}),
        "town=York": ("town = York rather than Bath", {}, {"town": "York"}),
        "day": ("day one year later", {}, {"day": START_DATE + timedelta(365.25)}),
    }
    column = "prediction_median" if transform == "sqrt" else "prediction"
    for name, (text, *rows) in changes.items():
        before, after = (predict_row(result, column, **row) for row in rows)
        expected = after - before
        if transform:
            expected = (
                100 * (after / before - 1) if transform == "log" else after**0.5 - before**0.5
            )
        sentence = result.sentences[name]
        assert sentence.startswith(f"{text} goes with")
        direction, unit = "more" if expected > 0 else "less", "%" * (transform == "log")
        amount = parse_number(rf"goes with (\S+?){unit} {direction} ", sentence)
        assert amount == pytest.approx(abs(expected), rel=ROUNDING)


def test_interactions_hold_under_their_stated_conditions(frame):
    result = regstudio.fit(frame, target="y", terms="x*z + x*town")
    sentences = result.sentences

    def compute_slope(**values):
        return predict_row(result, x=5.0, **values) - predict_row(result, x=4.0, **values)

    assert "where z = 0 and town = Bath (outside the data)" in sentences["x"]
    expected_values = {
        "intercept": predict_row(result, x=0.0, z=0.0),
        "x": compute_slope(z=0.0),
        "x·z": compute_slope(z=3.0) - compute_slope(z=2.0),
        "x·town=York": compute_slope(town="York") - compute_slope(),
    }
    for name, expected in expected_values.items():
        amount = parse_number(r"(?:y is|goes with|adds) (\S+)", sentences[name])
        assert amount == pytest.approx(expected, rel=ROUNDING)
    assert "does not hold alone" in sentences["x·z"]


@pytest.mark.parametrize("model", [{"terms": "town + log(x)"}, {"features": ["town", "x"]}])
def test_levels_without_intercept_are_predictions(frame, model):
    result = regstudio.fit(frame, target="y", log="y", intercept=False, **model)
    sentence, x = result.sentences["town=York"], float("terms" in model)
    assert f"where town = York and x = {x:g}" in sentence
    expected = predict_row(result, "prediction_median", town="York", x=x)
    assert parse_number(r"median y is (\S+)", sentence) == pytest.approx(expected, rel=ROUNDING)


@pytest.mark.parametrize(
    "model",
    [
        {"features": ["x"], "degree": 2},
        {"terms": "spline(x, 3)"},
        {"terms": "x + log(x)"},
        {"terms": "x + I(x/z)"},
        {"features": ["x", "square"], "compute": ["square = x^2"]},
    ],
)
def test_terms_that_change_together_state_no_difference(frame, model):
    _, *sentences = regstudio.fit(frame, target="y", **model).sentences.values()
    assert all(sentence.startswith("This does not hold alone") for sentence in sentences)


def test_flag_prints_sentences(capsys):
    arguments = ["fit", "--example", "line", "--solver", "exact", "--sentences"]
    assert main([*arguments, "--json"]) == 0
    sentence = json.loads(capsys.readouterr().out)["coefficients"][1]["sentence"]
    assert sentence == "1 more x goes with 1.91 more y."
    assert main(arguments) == 0
    assert f"x: {sentence}" in capsys.readouterr().out
    assert main(["fit", "--example", "line", "--model", "mean", "--sentences"]) == 2
