import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.outliers_influence import variance_inflation_factor

from regstudio.analysis.advice import compute_advice
from regstudio.analysis.diagnostics import compute_diagnostics
from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.prediction_input import parse_input_row
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.formatting import format_number
from tests.data.samples import frame_to_table
from tests.fitting import fit_model


@pytest.fixture(scope="module")
def frame():
    generator = np.random.default_rng(0)
    x, noise = generator.uniform(-3, 3, 200), generator.normal(size=(4, 200))
    a = np.exp(3 * noise[0])
    columns = {"x": x, "a": a, "b": np.log(a) + 0.3 * noise[1], "c": noise[2]}
    return pd.DataFrame(columns | {"even": x**2 + noise[3], "odd": x**3 + noise[3]})


def fit_terms(frame, terms, target="even"):
    return fit_model(frame_to_table(frame), setup={"target": target}, terms=terms)


def find_diagnostic(run, kind):
    return next((item for item in compute_diagnostics(run) if item.kind == kind), None)


@pytest.mark.parametrize(
    ("target", "expected"), [("even", "x + x^2 + c"), ("odd", "spline(x, 4) + c")]
)
def test_curvature_is_fixed_by_a_term(frame, target, expected):
    run = fit_terms(frame, "x + c", target)
    assert find_diagnostic(run, "curvature").term_suggestion.term_spec.terms == expected
    assert compute_advice(run).options.terms == expected


def test_collinearity_is_that_of_the_stated_terms(frame):
    assert find_diagnostic(fit_terms(frame, "a*b + b^2 + spline(x, 3)"), "collinearity") is None
    message = find_diagnostic(fit_terms(frame, "log(a)*b + b^2"), "collinearity").message
    matrix = np.column_stack([np.ones(len(frame)), np.log(frame["a"]), frame["b"]])
    assert "“log(a)”" in message
    assert f"VIF up to {format_number(variance_inflation_factor(matrix, 1), 3)}" in message


def test_row_outside_a_domain_has_a_reason_and_no_prediction(frame):
    run = fit_terms(frame, "spline(log(a), 2):x")
    prediction = predict_rows(run, frame_to_table(pd.DataFrame({"a": [1, 0, -1], "x": 1})))
    for values in prediction.columns.values():
        assert np.isnan(values).tolist() == [False, True, True]
    flags = [prediction.flags[code].partition(";")[0] for code in prediction.flag_codes]
    assert flags == ["", "log(a) is undefined", "log(a) is undefined"]


def test_intercept_alone_predicts_the_mean_and_builds_every_pane(frame):
    run = fit_terms(frame, "1")
    prediction = predict_rows(run, parse_input_row(run.design, {}))
    assert prediction.values == pytest.approx([frame["even"].mean()])
    for scene in (Scene(run.estimator), Scene(run.estimator, run, run.final_step, (run,))):
        for pane in PANES.values():
            figure = pane.build_figure(scene)
            assert figure.plots or figure.caption
