"""The Predict tab's figure, against statsmodels."""

import numpy as np
import pandas as pd
import pytest

from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.prediction_input import parse_input_row
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import Line, Points, Segments
from regstudio.figures.typed_prediction import TypedPrediction, create_pane
from tests.figures.cases import make_case
from tests.figures.coordinates import assert_close, assert_coordinates, assert_visible, get_layer


@pytest.mark.parametrize("case_name", ["simple", "mixed", "log"])
def test_typed_point_lies_on_the_curve_with_its_intervals(case_name):
    case = make_case(case_name)
    design = case.run.design
    table = parse_input_row(design, {"size": "30", "kind": "b", "day": "2019-04-14"})
    typed = TypedPrediction(case.run, design.encode_rows(table), predict_rows(case.run, table))
    (plot,) = create_pane(typed).build_figure(case.scene, PaneSettings({"feature": "size"})).plots

    row = pd.DataFrame({"size": [30.0], "kind": [1], "day": [18_000]})
    expected = case.fit_reference().get_prediction(case.encode_rows(row))
    marker = get_layer(plot, Points, "predicted median" if case.is_log else "prediction")
    assert_coordinates(marker, [30], expected.predicted_mean)
    curve = get_layer(plot, Line)
    assert_close(np.interp(marker.x, curve.x, curve.y), marker.y)
    for label, is_observation in (("95% prediction", True), ("95% confidence", False)):
        bar = get_layer(plot, Segments, label)
        assert_coordinates(bar, [[30, 30]], expected.conf_int(obs=is_observation))
        assert_visible(plot, bar)
