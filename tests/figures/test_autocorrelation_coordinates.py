"""The autocorrelation pane, against statsmodels."""

import numpy as np
import pytest
from scipy.stats import norm
from statsmodels.tsa.stattools import acf

from regstudio.figures.spec import Points, Polygons, Segments
from tests.figures.cases import make_case
from tests.figures.coordinates import assert_coordinates, draw_plot, get_layer, mark_covered


@mark_covered("autocorrelation")
def test_autocorrelations_and_their_band():
    case = make_case("simple")
    plot, residuals = draw_plot("autocorrelation", case.scene), case.fit_reference().wresid
    expected = acf(residuals)[1:]
    assert_coordinates(get_layer(plot, Points), np.arange(len(expected)) + 1, expected)
    assert get_layer(plot, Segments).y[:, 1] == pytest.approx(expected)
    assert np.abs(get_layer(plot, Polygons).y) == pytest.approx(
        norm.isf(0.025) / len(residuals) ** 0.5
    )
