"""The coefficient path, the results table and the notes describe the same coefficients."""

import numpy as np
import pytest

from regstudio.analysis.results import (
    build_coefficient_table,
    build_result_summary,
    compute_coefficient_statistics,
)
from regstudio.figures.penalty_path import PATH_PANE
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Line
from tests.factories import make_numeric_table
from tests.fitting import fit_model


def make_cubic_table():
    """Return a table whose y has a quadratic term about x = 0, but none about the mean of x."""
    x = np.linspace(2, 8, 41)
    return make_numeric_table(x=x, y=(x - 5) ** 3 + np.random.default_rng(0).normal(size=41) / 10)


@pytest.mark.parametrize("penalty", [0.02, None])
@pytest.mark.parametrize("model", ["ridge", "lasso", "elastic-net", "huber"])
@pytest.mark.parametrize(("original_units", "column"), [("", "standardized"), ("on", "value")])
def test_path_matches_coefficient_table_at_fitted_penalty(model, penalty, original_units, column):
    run = fit_model(make_cubic_table(), model, degree=6, penalty=penalty)
    (plot,) = PATH_PANE.build_figure(
        Scene.from_final_step(run), PaneSettings({"units": original_units})
    ).plots
    fitted_penalty = run.recording.series["penalty"].values[0]
    actual = {
        line.name: line.y[line.x == fitted_penalty].item()
        for line in plot.layers
        if isinstance(line, Line)
    }
    statistics = compute_coefficient_statistics(run)
    expected = dict(zip(run.estimator.coefficient_names[1:], statistics[column][1:], strict=True))
    assert actual == pytest.approx(expected, rel=1e-9, abs=0)
    lower, upper = plot.y.limits
    assert lower <= min(actual.values()) <= max(actual.values()) <= upper


def test_note_explains_coefficients_produced_by_expanding_centered_terms():
    run = fit_model(make_cubic_table(), "lasso", degree=4, penalty=0.02)
    coefficients = compute_coefficient_statistics(run)["value"]
    assert coefficients[2] == pytest.approx(-15 * coefficients[3])
    assert any("centred form of “x” and “x^2”;" in note for note in build_result_summary(run).notes)
    linear_run = fit_model(make_cubic_table(), "lasso", penalty=10)
    assert not any("centred form" in note for note in build_result_summary(linear_run).notes)


def test_vif_is_omitted_if_penalized_and_formatted_as_bound_above_1e6():
    ridge_run = fit_model(make_cubic_table(), "ridge", degree=9)
    assert "VIF" not in build_coefficient_table(ridge_run).header
    table = build_coefficient_table(fit_model(make_cubic_table(), degree=9))
    assert table.header[-1] == "VIF"
    assert table.rows[5][-1] > 1e6
    assert table.format_rows()[5][-1] == ">1,000,000"
