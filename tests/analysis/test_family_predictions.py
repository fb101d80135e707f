"""Predictions of each family, against R, statsmodels, SciPy and simulation."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import regstudio
from regstudio.__main__ import main
from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.prediction_intervals import compute_count_quantiles
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Points, Segments
from regstudio.figures.typed_prediction import TypedPrediction, create_pane
from tests.export.runs import make_table, train_model
from tests.export.test_families import make_family_table, train_family
from tests.figures.coordinates import assert_coordinates, get_layer

TEXTBOOK_CASES = "logistic probit-trials poisson-exposure negative-binomial gamma quantile"


@pytest.mark.parametrize("name", TEXTBOOK_CASES.split())
def test_first_predictions_match_r(name, reference, tmp_path):
    case = json.loads((reference / "textbook/expected.json").read_text("utf-8"))[name]
    path = str(reference / "textbook" / case["file"])
    project, fitted, new = (str(tmp_path / file) for file in ("a.regstudio", "a.csv", "b.csv"))
    assert main(["fit", path, *case["arguments"], "--save", project, "--predictions", fitted]) == 0
    assert main(["predict", project, path, "--out", new]) == 0
    for output_path in (fitted, new):
        predictions = pl.read_csv(output_path)["prediction"][:3].to_list()
        assert predictions == pytest.approx(case["first_fitted"], rel=1e-7)


@pytest.mark.parametrize(
    ("settings", "family"),
    [
        ({"target": "label"}, sm.families.Binomial()),
        (
            {"target": "successes", "trials": "n", "link": "probit"},
            sm.families.Binomial(sm.families.links.Probit()),
        ),
        ({"target": "count", "exposure": "n"}, sm.families.Poisson()),
    ],
)
def test_confidence_interval_matches_statsmodels(settings, family):
    run = train_family(**settings)
    design, X = run.design, sm.add_constant(run.design.X)
    if "exposure" in settings:
        model = sm.GLM(design.y * design.sizes, X, family, exposure=design.sizes)
    else:
        model = sm.GLM(design.y, X, family, var_weights=design.sizes)
    exposures = design.sizes if "exposure" in settings else None
    expected = model.fit(tol=1e-13).get_prediction(X, exposure=exposures)
    prediction = predict_rows(run, make_family_table())
    assert prediction.values == pytest.approx(expected.predicted_mean)
    assert np.column_stack(prediction.intervals["confidence"]) == pytest.approx(expected.conf_int())
    assert ("prediction" in prediction.intervals) == ("exposure" in settings)


@pytest.mark.parametrize("level", [0.025, 0.975])
def test_count_quantiles_match_scipy(level):
    means, shapes = 10 ** np.random.default_rng(0).uniform([-4, -1.5], [6, 7], (3000, 2)).T
    expected = stats.nbinom.ppf(level, shapes, shapes / (shapes + means))
    actual = compute_count_quantiles(means, shapes, level)
    assert actual == pytest.approx(expected, rel=0.02, abs=1)
    assert (actual == expected)[means < 20].all()


@pytest.mark.parametrize("family", ["poisson", "negative-binomial", "gamma", "gaussian"])
def test_prediction_interval_covers_new_rows(family):
    random, coverages = np.random.default_rng(0), []
    for _ in range(20):
        x = random.uniform(-1, 1, 540)
        means = np.exp(4 + x)
        y = {
            "poisson": random.poisson(means),
            "negative-binomial": random.poisson(means * random.gamma(4, 1 / 4, len(x))),
            "gamma": means * random.gamma(4, 1 / 4, len(x)),
            "gaussian": random.normal(means, 5),
        }[family]
        run = train_model(make_table(x=x[:40], y=y[:40]), family=family, link="log")
        lower, upper = predict_rows(run, make_table(x=x)).intervals["prediction"]
        coverages.append(((lower <= y) & (y <= upper))[40:].mean())
    assert np.mean(coverages) == pytest.approx(0.95, abs=0.025)


def test_exposure_is_required_and_flagged():
    result = regstudio.fit({"y": [1, 5, 2, 4], "t": [1.0, 3, 1, 1]}, terms="1", exposure="t")
    frame = result.predict_frame({"t": [10.0, 0, -1, None]})
    assert frame["prediction"].to_list() == [pytest.approx(20), None, None, None]
    assert frame["prediction_upper"].to_list()[1:] == [None] * 3
    flags = [None, *["the exposure t is not above 0"] * 2, "no number for the exposure t"]
    assert frame["flag"].to_list() == flags
    with pytest.raises(regstudio.InputError, match="no column “t”"):
        result.predict({"u": [1.0]})


def test_yes_no_target_gets_its_more_probable_label():
    data = {"x": [1.0, 2, 3, 4, 5, 7], "y": ["no", "no", "yes", "no", "yes", "yes"]}
    frame = regstudio.fit(data, target="y").predict_frame({"x": [1.5, None, 6]})
    assert frame["prediction_label"].to_list() == ["no", None, "yes"]


def test_separated_run_and_negative_count_are_flagged():
    prediction = predict_rows(train_family(target="split"), make_family_table())
    assert all("separated" in prediction.flags[code] for code in prediction.flag_codes)
    run = train_family(target="count", family="poisson", link="identity", features=("x",))
    prediction = predict_rows(run, make_table(x=[-100]))
    assert np.isnan(list(prediction.columns.values())).all()
    assert "undefined" in prediction.flags[prediction.flag_codes[0]]


def test_typed_count_is_plotted_as_a_rate():
    run, table = train_family(target="count", exposure="n"), make_table(x=[1], z=[1.5], n=[10])
    prediction = predict_rows(run, table)
    pane = create_pane(TypedPrediction(run, run.design.encode_rows(table), prediction))
    (plot,) = pane.build_figure(Scene.from_final_step(run), PaneSettings({"feature": "x"})).plots
    assert_coordinates(get_layer(plot, Points, "prediction"), [1], prediction.values / 10)
    limits = np.column_stack(prediction.intervals["prediction"]) / 10
    assert_coordinates(get_layer(plot, Segments, "95% prediction"), [[1, 1]], limits)


def test_least_squares_on_labels_has_no_prediction_interval():
    data = {"hours": [1.5, 2, 3, 4.5, 5, 7], "passed": ["no", "no", "yes", "no", "yes", "yes"]}
    frame = regstudio.fit(data, target="passed", family="gaussian").predict_frame({"hours": [7]})
    assert frame["prediction"][0] > 1 and "outside 0 to 1" in frame["flag"][0]
    assert "confidence_lower" in frame.columns and "prediction_lower" not in frame.columns
