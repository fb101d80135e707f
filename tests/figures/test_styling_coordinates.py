"""Levels, log axes, replicates and series of the fit pane, against pandas and statsmodels."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from regstudio.data.reading import read_source
from regstudio.figures.catalog import PANES
from regstudio.figures.overrides import get_legend_key
from regstudio.figures.palette import LEVEL_COLORS, resolve_color
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Line, Points, Polygons, Segments
from regstudio.figures.ticks import compute_ticks
from regstudio.project.edits import rename_column
from tests.data.samples import frame_to_project
from tests.figures.coordinates import (
    assert_band,
    assert_close,
    assert_coordinates,
    assert_visible,
    draw_figure,
    draw_plot,
    find_layers,
    mark_covered,
)
from tests.fitting import fit_model

DEFICIENCY_MATRICES = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ]
)
"""Normal vision, protanopia, deuteranopia and tritanopia in linear RGB (Machado et al. 2009)."""
RGB_TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])


def make_dose_frame():
    generator = np.random.default_rng(1)
    frame = pd.DataFrame({"dose": generator.choice([0, 0.1, 1, 10, 100], 90)})
    frame["drug"] = generator.choice(["a", "b=1", "c"], 90)
    frame["site"] = generator.choice(["north", "south", None], 90)
    frame.loc[0, "dose"] = 30
    frame = frame[(frame.drug != "c") | (frame.dose.between(0.1, 30))].reset_index(drop=True)
    frame["y"] = 1 + frame.dose / 20 + 3 * (frame.drug == "c") + generator.normal(size=len(frame))
    return frame


def fit_frame(frame, features, model="linear", setup=None, **options):
    setup = {"target": "y", "features": features, **(setup or {})}
    table = read_source(frame.to_csv(index=False)).table
    return Scene.from_final_step(fit_model(table, model, setup, **options))


def find_keyed_layers(plot, layer_type, key, level_key=None):
    layers = (layer for layer in find_layers(plot, layer_type) if layer.key == key and layer.x.size)
    return [layer for layer in layers if level_key in (None, layer.level_key)]


def list_legend_labels(plot):
    return [layer.label for layer in plot.layers if layer.label]


FRAME = make_dose_frame()


@pytest.fixture(scope="module")
def scene():
    return fit_frame(FRAME, ("dose", "drug"))


@mark_covered("fit", "color")
def test_each_level_has_points_a_curve_and_a_band_by_default(scene):
    plot, reference = draw_plot("fit", scene), smf.ols("y ~ dose + drug", FRAME).fit()
    styles = set()
    for level, rows in FRAME.groupby("drug"):
        (points,), (curve,), (band,) = (
            find_keyed_layers(plot, layer_type, key, f"drug:{level}")
            for layer_type, key in ((Points, "points"), (Line, "curve"), (Polygons, "confidence"))
        )
        x = np.linspace(rows.dose.min(), rows.dose.max(), 160)
        expected = reference.get_prediction(pd.DataFrame({"dose": x, "drug": level}))
        assert points.row_ids.tolist() == rows.index.tolist()
        assert_coordinates(points, rows.dose, rows.y)
        assert_coordinates(curve, x, expected.predicted_mean)
        assert_band(band, x, *expected.conf_int().T)
        assert points.color == curve.color == band.color
        styles |= {points.color, points.symbol}
    assert len(styles) == 6
    assert list_legend_labels(plot) == ["a", "b=1", "c", "95% confidence", "run 1"]


def test_category_outside_the_model_colors_points_under_one_curve():
    plot = draw_plot("fit", fit_frame(FRAME, ("dose",), setup={"validation": 0.2}), color="site")
    for level, rows in FRAME.groupby(FRAME.site.fillna("")):
        layers = [layer for layer in plot.layers if layer.level_key == f"site:{level}"]
        assert [layer.is_hollow for layer in layers] == [False, True]
        assert sorted(np.concatenate([layer.row_ids for layer in layers])) == rows.index.tolist()
    assert len(find_keyed_layers(plot, Line, "curve")) == 1


def test_level_curves_follow_the_cursor():
    run = fit_frame(FRAME, ("dose", "drug"), solver="descent", steps=4).run
    for step in (1, 3):
        plot = draw_plot("fit", Scene(run.estimator, run, step, (run,)))
        (curve,) = find_keyed_layers(plot, Line, "curve", "drug:c")
        w = dict(zip(run.estimator.coefficient_names, run.compute_coefficients(step), strict=True))
        assert_close(curve.y, w["intercept"] + w["drug=c"] + w["dose"] * curve.x)


@pytest.mark.parametrize(("level_count", "curve_count", "entry_count"), [(20, 20, 1), (50, 7, 9)])
def test_many_levels_lose_legend_entries_and_then_curves(level_count, curve_count, entry_count):
    x, y = np.random.default_rng(2).normal(size=(2, 200))
    frame = pd.DataFrame({"x": x, "g": [f"g{index % level_count}" for index in range(200)], "y": y})
    scene = fit_frame(frame, ("x", "g"))
    plot = draw_plot("fit", scene, feature="x", color="g", confidence="")
    assert len(find_keyed_layers(plot, Line, "curve")) == curve_count
    assert len(list_legend_labels(plot)) == entry_count
    assert sum(len(layer.x) for layer in find_keyed_layers(plot, Points, "points")) == 200


@pytest.mark.parametrize("is_dark", [False, True])
def test_level_colors_are_distinct_under_color_vision_deficiencies(is_dark):
    rgb = np.array([list(bytes.fromhex(resolve_color(c, is_dark)[1:])) for c in LEVEL_COLORS]) / 255
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    for matrix in DEFICIENCY_MATRICES:
        x, y, z = np.cbrt(RGB_TO_XYZ @ np.clip(matrix @ linear.T, 0, 1))
        lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
        assert min(np.linalg.norm(a - b) for a, b in combinations(lab, 2)) > 15


@mark_covered("fit", "log_x", "log_y")
def test_log_axes_show_zero_at_a_break_and_count_other_points(scene):
    figure = draw_figure("fit", scene, log_x="on", log_y="on", color="")
    (plot,), reference = figure.plots, smf.ols("y ~ dose + drug", FRAME).fit().params
    zero_position, break_position = plot.x.zero_break.zero_position, plot.x.zero_break.position
    assert plot.x.limits[0] < zero_position < break_position < 0.1
    ticks = compute_ticks(plot.x, 5)
    assert [label for _, label in ticks] == ["0", "0.1", "1", "10", "100"]
    assert ticks[0][0] == zero_position
    (points,), (curve,) = find_keyed_layers(plot, Points, "points"), find_layers(plot, Line)
    assert_coordinates(points, FRAME.dose.replace(0, zero_position), FRAME.y)
    (gap_index,) = np.flatnonzero(np.isnan(curve.x))
    x, y = curve.x[gap_index + 1 :], curve.y[gap_index + 1 :]
    assert curve.x[gap_index - 1] < break_position < x[0]
    assert_close(x, np.geomspace(x[0], plot.x.limits[1], 160))
    assert_close(y, curve.y[0] + reference.dose * x)
    assert all((band.y > 0).all() for band in find_layers(plot, Polygons))
    assert figure.warning == f"{(FRAME.y <= 0).sum()} points ≤ 0 not shown on the log axis"
    assert figure.caption.startswith(figure.warning)


def test_log_axes_without_positive_values_and_with_a_negative_zoom():
    scene = fit_frame(pd.DataFrame({"x": [-1, -2, -3, 0], "y": [-1, -3, -2, -5]}), ("x",))
    figure = draw_figure("fit", scene, {0: ((-4, 1), (-6, 0))}, log_x="on", log_y="on")
    assert figure.warning.startswith("4 points")
    assert all(0 < low < high for low, high in figure.plots[0].view_range)


@mark_covered("fit", "replicates")
@pytest.mark.parametrize("kind", ["sd", "sem", "ci"])
def test_replicate_means_and_error_bars(kind):
    scene = fit_frame(FRAME, ("dose", "drug"), confidence=0.9)
    plot = draw_plot("fit", scene, replicates=kind)
    for level, rows in FRAME.groupby("drug"):
        expected = rows.groupby("dose").y.agg(["mean", "std", "sem", "count"])
        (means,) = find_keyed_layers(plot, Points, "means", f"drug:{level}")
        assert_coordinates(means, expected.index, expected["mean"])
        expected = expected[expected["count"] > 1]
        margins = expected["std" if kind == "sd" else "sem"]
        margins *= stats.t.ppf(0.95, expected["count"] - 1) if kind == "ci" else 1
        (bars,) = find_keyed_layers(plot, Segments, kind, f"drug:{level}")
        ends = np.column_stack([expected["mean"] - margins, expected["mean"] + margins])
        assert_coordinates(bars, np.column_stack([expected.index] * 2), ends)
        assert_visible(plot, bars)


@pytest.mark.parametrize(
    ("model", "options", "is_shown"),
    [
        ("linear", {"solver": "descent", "steps": 2}, True),
        ("linear", {"solver": "descent", "steps": 2, "degree": 2}, False),
        ("linear", {}, False),
        ("formula", {"formula": "a + b*sqrt(dose)"}, False),
    ],
)
def test_least_squares_line_is_the_default_only_for_straight_line_descent(model, options, is_shown):
    plot = draw_plot("fit", fit_frame(FRAME, ("dose",), model, **options))
    assert bool(find_keyed_layers(plot, Line, "least_squares")) == is_shown


def make_monthly_frame():
    dates = pd.date_range("1990-01-01", periods=480, freq="MS")
    frame = pd.DataFrame({"date": dates, "month": dates.month_name()})
    frame["t"] = dates.year + (dates.month - 1) / 12
    frame["days"] = (dates - pd.Timestamp(0)).days
    frame["wave"] = np.sin(2 * np.pi * frame.t)
    frame["noise"], error = np.random.default_rng(3).normal(size=(2, len(frame)))
    frame["y"] = frame.t / 4 + 3 * frame.wave + error / 3
    return frame


@pytest.mark.parametrize(
    ("features", "formula"),
    [
        (("date", "month"), "days + month"),
        (("month", "t"), "t + month"),
        (("t", "wave"), "t + wave"),
    ],
)
def test_seasonal_model_draws_its_fitted_series(features, formula):
    frame = make_monthly_frame()
    plot = draw_plot("fit", fit_frame(frame, features))
    expected = smf.ols(f"y ~ {formula}", frame).fit().get_prediction()
    x = (frame.days * 86_400 if "date" in features else frame.t).to_numpy()
    assert_coordinates(find_keyed_layers(plot, Line, "curve")[0], x, expected.predicted_mean)
    assert_band(find_keyed_layers(plot, Polygons, "confidence")[0], x, *expected.conf_int().T)


def test_series_averages_repeated_times_and_is_not_the_default_without_a_season():
    frame = make_monthly_frame()
    (curve,) = find_layers(draw_plot("fit", fit_frame(frame, ("t", "noise"))), Line)
    assert len(curve.x) == 160
    frame["date"] = frame.date.dt.strftime("%Y-01-01")
    frame["days"] = (pd.to_datetime(frame.date) - pd.Timestamp(0)).dt.days
    plot = draw_plot("fit", fit_frame(frame, ("date", "noise")), display="series")
    expected = smf.ols("y ~ days + noise", frame).fit().fittedvalues.groupby(frame.days).mean()
    assert_coordinates(find_layers(plot, Line)[0], expected.index * 86_400, expected)


def test_oscillating_curve_is_sampled_densely():
    scene = fit_frame(make_monthly_frame(), ("t",), "formula", formula="a + b*t + c*sin(2*pi*t)")
    (curve,) = find_layers(draw_plot("fit", scene), Line)
    assert np.diff(curve.x).max() < 1 / 24


def test_overrides_hide_and_rename_by_key_and_keep_static_layers(scene):
    values = {"hide.drug:a": "on", "hide.confidence": "on", "label.curve": "", "title.y": "Growth"}
    scene = replace(scene, pane_values={"fit": values | {"label.drug:c": "C"}})
    first, second = (PANES["fit"].build_figure(scene).plots[0] for _ in range(2))
    assert (list_legend_labels(first), first.y.label) == (["b=1", "C"], "Growth")
    assert not find_layers(first, Polygons)
    assert "drug:a" not in map(get_legend_key, first.layers)
    assert first.layers[:2] == second.layers[:2]
    (plot,) = PANES["fit"].build_figure(scene, PaneSettings({"hide.points": "on"})).plots
    assert [layer.label for layer in find_keyed_layers(plot, Line, "curve")] == ["b=1", "C"]


def assert_colored_by_drug(pane_name, x, y):
    (plot,) = draw_figure(pane_name, fit_frame(FRAME, ("dose",)), color="drug").plots
    assert list_legend_labels(plot) == ["a", "b=1", "c"]
    for level, rows in FRAME.groupby("drug").groups.items():
        (layer,) = find_keyed_layers(plot, Points, "points", f"drug:{level}")
        assert layer.row_ids.tolist() == rows.tolist()
        np.testing.assert_allclose([layer.x, layer.y], [x[rows], y[rows]], atol=1e-10)


@mark_covered("predicted", "color")
def test_predictions_are_colored_by_a_category():
    assert_colored_by_drug("predicted", FRAME.y, smf.ols("y ~ dose", FRAME).fit().fittedvalues)


@mark_covered("residuals", "color")
def test_residuals_are_colored_by_a_category():
    model = smf.ols("y ~ dose", FRAME).fit()
    assert_colored_by_drug("residuals", model.fittedvalues, model.resid)


@mark_covered("residuals-feature", "color")
def test_residuals_by_feature_are_colored_by_a_category():
    assert_colored_by_drug("residuals-feature", FRAME.dose, smf.ols("y ~ dose", FRAME).fit().resid)


def test_two_categories_are_colored_by_default():
    (plot,) = PANES["fit"].build_figure(fit_frame(FRAME, ("drug", "site"))).plots
    assert list_legend_labels(plot)[:2] == ["north", "south"]


def test_styling_applies_to_runs_from_before_and_after_renaming_columns():
    values = {"color": "drug", "hide.drug:a": "on", "label.drug:c": "C", "title.dose": "Dose"}
    project = frame_to_project(FRAME).with_pane_values("fit", values)
    for old_name, new_name in (("drug", "agent"), ("agent", "arm"), ("dose", "mg")):
        project = rename_column(project, old_name, new_name)
    for names in ({}, {"drug": "arm", "dose": "mg"}):
        scene = fit_frame(FRAME.rename(columns=names), (names.get("dose", "dose"),))
        (plot,) = PANES["fit"].build_figure(replace(scene, pane_values=project.pane_values)).plots
        assert (plot.x.label, list_legend_labels(plot)[:2]) == ("Dose", ["b=1", "C"])


def test_long_interaction_names_omit_the_columns_of_descriptive_levels():
    frame = FRAME.rename(columns={"dose": "concentration"}).assign(
        treatment=np.where(FRAME.drug == "a", "aspirin", "placebo")
    )
    scene = fit_frame(frame, ("concentration", "treatment"), terms="concentration*treatment")
    (plot,) = PANES["coefficients"].build_figure(scene).plots
    expected = ["concentration", "treatment=placebo", "concentration × placebo"]
    assert [name for _, name in plot.y.ticks] == expected


def test_effect_curve_resolves_a_hundred_cycles():
    t = np.arange(1201.0)
    frame = pd.DataFrame({"t": t, "y": np.sin(2 * np.pi * t / 12)})
    scene = fit_frame(frame, ("t",), terms="sin(2*pi*t/12)")
    (curve,) = find_keyed_layers(PANES["effect"].build_figure(scene).plots[0], Line, "curve")
    np.testing.assert_allclose(np.interp(t, curve.x, curve.y), frame.y, atol=0.02)
