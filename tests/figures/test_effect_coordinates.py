"""Check the effect, coefficient, means and contrast panes against statsmodels."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Polygons, Rule, Segments
from tests.export import runs
from tests.figures.cases import EXCLUDED_ROW, LEVELS, SECONDS_PER_DAY, make_case
from tests.figures.coordinates import (
    assert_band,
    assert_close,
    assert_coordinates,
    assert_visible,
    draw_figure,
    draw_plot,
    find_layers,
    get_labels,
    get_layer,
    mark_covered,
)

TERMS = "size*kind + size^2 + day"
FORMULA = "size*C(kind) + I(size**2) + day"


@cache
def fit_reference(case, formula):
    rows = case.training.assign(target=case.get_target(case.training))
    return smf.wls(f"target ~ {formula}", rows, weights=case.get_weights(rows)).fit(method="qr")


def predict_reference(case, formula, **values):
    """Return the prediction and its bounds, with the other numeric columns at their means."""
    rows = pd.DataFrame(case.training[["size", "day"]].mean().to_dict() | values)
    prediction = fit_reference(case, formula).get_prediction(rows)
    return prediction.predicted_mean, *prediction.conf_int().T


def get_size_grid(case):
    return np.linspace(case.training["size"].min(), case.training["size"].max(), 101)


@mark_covered("effect", "term", "confidence", "residuals", "original_units")
@pytest.mark.parametrize(("name", "units"), [("weighted", {}), ("log", {"original_units": "on"})])
def test_interaction_has_a_curve_band_and_partial_residuals_per_level(name, units):
    case, convert = make_case(name, terms=TERMS), np.exp if units else np.asarray
    plot, x = draw_plot("effect", case.scene, term="size:kind", **units), get_size_grid(case)
    assert get_labels(plot) == ("size", "y")
    layers = (find_layers(plot, layer_type) for layer_type in (Line, Polygons, Points))
    for kind, (line, band, points) in enumerate(zip(*layers, strict=True)):
        y, lower, upper = convert(predict_reference(case, FORMULA, size=x, kind=kind))
        assert line.label == f"kind = {LEVELS[kind]}"
        assert_coordinates(line, x, y)
        assert_band(band, x, lower, upper)
        assert_visible(plot, points)
        rows = case.training[case.training.kind == kind]
        fitted = predict_reference(case, FORMULA, size=rows["size"], kind=kind)[0]
        residuals = fit_reference(case, FORMULA).resid[rows.index]
        assert_coordinates(points, rows["size"], convert(fitted + residuals))
        assert points.row_ids.tolist() == rows.index.tolist()
    plot = draw_plot("effect", case.scene, confidence="", residuals="")
    assert not find_layers(plot, Polygons) + find_layers(plot, Points)


@mark_covered("effect", "rug")
def test_main_effect_averages_the_levels_equally():
    case = make_case("weighted", terms=TERMS)
    plot = draw_plot("effect", case.scene, term="day", rug="on")
    days = np.linspace(case.training.day.min(), case.training.day.max(), 101)
    curves = [predict_reference(case, FORMULA, day=days, kind=kind)[0] for kind in range(3)]
    assert_coordinates(get_layer(plot, Line), days * SECONDS_PER_DAY, np.mean(curves, axis=0))
    assert_close(get_layer(plot, Segments).x[:, 0], np.unique(case.training.day) * SECONDS_PER_DAY)
    assert plot.x.is_date


@mark_covered("effect", "swap")
def test_swapped_interaction_has_error_bars_at_three_numeric_values():
    case = make_case("weighted", terms=TERMS)
    plot = draw_plot("effect", case.scene, swap="on", residuals="")
    markers, sizes = find_layers(plot, Points), []
    for points, bars in zip(markers, find_layers(plot, Segments), strict=True):
        sizes.append(float(points.label.removeprefix("size = ")))
        y, *bounds = predict_reference(case, FORMULA, size=sizes[-1], kind=[0, 1, 2])
        assert_close(points.y, y)
        assert_close(bars.y.T, bounds)
        assert points.x.round().tolist() == [0, 1, 2]
    assert sizes == pytest.approx(case.training["size"].quantile([0.1, 0.5, 0.9]), abs=0.3)


@pytest.mark.parametrize(("model", "options"), [("linear", {"solver": "descent"}), ("ridge", {})])
def test_panes_follow_the_cursor_without_intervals(model, options):
    case = make_case("mixed", model, terms="size + size^2", **options)
    scene = replace(case.scene, step=2) if options else case.scene.with_path_step(2)
    coefficients, x = scene.run.compute_coefficients(2), get_size_grid(case)
    plot = draw_plot("effect", scene)
    assert_coordinates(get_layer(plot, Line), x, np.polyval(coefficients[::-1], x))
    assert not find_layers(plot, Polygons)
    plot = draw_plot("coefficients", scene, scale="original")
    assert_coordinates(get_layer(plot, Points), coefficients[1:], [0, -1])
    assert not find_layers(plot, Segments)


def test_report_has_a_plot_per_highest_order_term():
    scene = make_case("weighted", terms=TERMS).scene
    assert PANES["effect"].list_report_values(scene) == [{"term": "size:kind"}, {"term": "day"}]
    assert PANES["effect"].list_report_values(make_case("simple").scene) == []


def test_omitted_curves_and_rows_are_stated():
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(2, 200))
    table = runs.make_table(x=x, g=[f"g{index % 20}" for index in range(200)], y=y)
    scene = Scene.from_final_step(runs.train_model(table, "linear", terms="x*g", means="g"))
    warnings = [
        draw_figure(name, scene).warning for name in ("effect", "coefficients", "contrasts")
    ]
    assert warnings == [
        "the first 12 of 20 curves",
        "the 15 largest of 39 coefficients",
        "the 15 most significant of 190 contrasts",
    ]
    for name, count in (("coefficients", 39), ("contrasts", 190)):
        assert len(get_layer(draw_plot(name, scene, all="on"), Points).x) == count


@mark_covered("coefficients", "scale")
@pytest.mark.parametrize("scale", ["standardized", "original"])
def test_coefficients_of_two_runs_stand_side_by_side(scale):
    case, other = make_case("mixed", terms="size + day"), make_case("mixed", terms="size")
    other_run = replace(other.run, number=case.run.number + 1)
    plot = draw_plot("coefficients", replace(case.scene, runs=(case.run, other_run)), scale=scale)
    assert plot.y.ticks == ((0, "size"), (-1, "day"))
    layers = zip(find_layers(plot, Points), find_layers(plot, Segments), strict=True)
    expected = ((["size", "day"], [0.15, -0.85]), (["size"], [-0.15]))
    for (points, bars), (names, y) in zip(layers, expected, strict=True):
        model, rows = fit_reference(case, " + ".join(names)), case.training
        factors = rows[names].std() / rows.y.std() if scale == "standardized" else 1
        assert_coordinates(points, model.params[names] * factors, y)
        assert_close(bars.x.T, model.conf_int().loc[names].T * factors)
        assert_visible(plot, bars)


@mark_covered("means")
def test_means_of_a_log_target_are_geometric():
    case = make_case("log", terms="size*kind", means="kind")
    plot = draw_plot("means", case.scene)
    y, *bounds = np.exp(predict_reference(case, "size*C(kind)", kind=[0, 1, 2]))
    assert_coordinates(get_layer(plot, Points), [0, 1, 2], y)
    assert_close(get_layer(plot, Segments).y.T, bounds)
    assert get_labels(plot) == ("kind", "geometric mean of y")


@mark_covered("contrasts")
def test_contrasts_have_simultaneous_intervals():
    case = make_case("mixed", terms="kind", means="kind")
    plot, pairs = draw_plot("contrasts", case.scene), np.triu_indices(3, 1)
    # A model without `size` keeps the row in which it is missing.
    rows = case.frame.drop(EXCLUDED_ROW).query("partition == 'training'")
    test = stats.tukey_hsd(*(group.y for _, group in rows.groupby("kind")))
    assert_coordinates(get_layer(plot, Points), test.statistic[pairs], [0, -1, -2])
    assert_close(
        get_layer(plot, Segments).x.T, [bound[pairs] for bound in test.confidence_interval()]
    )
    assert [name for _, name in plot.y.ticks] == ["a - b", "a - c", "b - c"]
    assert get_layer(plot, Rule).value == 0
