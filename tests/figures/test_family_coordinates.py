"""The training panes under families other than least squares, against statsmodels and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import mean_pinball_loss
from statsmodels.stats.proportion import proportion_confint

from regstudio.analysis.refits import RefitSpec, compute_refit
from regstudio.analysis.step_summary import summarize_step
from regstudio.data.reading import read_table
from regstudio.figures import drawn_points
from regstudio.figures.outcomes import JITTER_WIDTH, bin_proportions
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Contours, Image, Line, Points, Polygons, Rule
from tests.factories import make_numeric_table
from tests.figures.coordinates import (
    assert_band,
    assert_close,
    draw_figure,
    draw_plot,
    find_layers,
    get_layer,
    mark_covered,
)
from tests.fitting import fit_model

REFERENCE_FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def make_family_data(family, row_count, feature_count=1, intercept=0.0):
    generator = np.random.default_rng(5)
    X = generator.normal(size=(row_count, feature_count))
    eta = intercept + X @ np.array([1.2, -0.8, 0.5])[:feature_count]
    y = {
        "binomial": generator.binomial(1, expit(eta)),
        "poisson": generator.poisson(np.exp(eta)),
        "gamma": generator.gamma(3, np.exp(eta) / 3),
    }[family]
    return 40 + 10 * X, y.astype(float)


def fit_family(family, X, y, **options):
    """Return the final scene of a linear model, and statsmodels' fit."""
    table = make_numeric_table(**{f"x{i}": x for i, x in enumerate(X.T)}, y=y)
    run = fit_model(table, setup={"family": family, "target": "y"}, **options)
    model = sm.GLM(y, sm.add_constant(X), REFERENCE_FAMILIES[family])
    return Scene.from_final_step(run), model.fit(tol=1e-13)


def compute_reference_loss(family, reference, coefficients):
    """Return the log-loss, or the mean deviance."""
    y, mu = reference.model.endog, reference.model.predict(coefficients)
    return reference.family.deviance(y, mu) / len(y) / (2 if family == "binomial" else 1)


def get_keyed_layer(plot, layer_type, key):
    return next(layer for layer in find_layers(plot, layer_type) if layer.key == key)


@mark_covered("fit", "maximum_likelihood")
@pytest.mark.parametrize("family", REFERENCE_FAMILIES)
def test_curve_and_target_are_the_maximum_likelihood_mean(family):
    scene, reference = fit_family(family, *make_family_data(family, 120))
    figure = draw_figure("fit", scene, maximum_likelihood="on")
    for key in ("curve", "maximum_likelihood"):
        curve = get_keyed_layer(figure.plots[0], Line, key)
        assert_close(curve.y, reference.predict(sm.add_constant(curve.x)))
    assert not {"least_squares", "prediction"} & {choice.key for choice in figure.choices}
    assert find_layers(draw_plot("fit", replace(scene, step=1)), Line, "maximum likelihood")
    assert not find_layers(draw_plot("fit", scene), Line, "maximum likelihood")


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_confidence_band_is_symmetric_on_the_scale_of_the_link(family):
    scene, reference = fit_family(family, *make_family_data(family, 60))
    plot = draw_plot("fit", scene)
    x = get_keyed_layer(plot, Line, "curve").x
    lower, upper = reference.get_prediction(sm.add_constant(x)).conf_int().T
    assert_band(get_keyed_layer(plot, Polygons, "confidence"), x, lower, upper, 1e-5)


@mark_covered("fit", "proportions")
def test_outcomes_are_jittered_outward_and_binned():
    X, y = make_family_data("binomial", 400)
    X = (X / 10).round()
    plot = draw_plot("fit", fit_family("binomial", X, y)[0])
    offsets = (get_keyed_layer(plot, Points, "points").y - y) * (2 * y - 1)
    assert 0 <= offsets.min() < offsets.max() <= JITTER_WIDTH
    proportions = get_keyed_layer(plot, Points, "proportions")
    assert_close(proportions.x, np.unique(X))
    assert_close(proportions.y, [y[X[:, 0] == x].mean() for x in np.unique(X)])


def test_bins_partition_skewed_rows_and_have_wilson_intervals():
    generator = np.random.default_rng(0)
    x, y = generator.lognormal(0, 2, 900), generator.binomial(1, 0.2, 900).astype(float)
    bins = bin_proportions(x, y, np.full(900, 3.0), 0.9)
    events = np.array([part.sum() for part in np.split(y[x.argsort()], bins.counts.cumsum()[:-1])])
    assert len(bins.x) >= 7
    assert_close(bins.proportions, events / bins.counts)
    assert_close(bins.limits.T, proportion_confint(events, bins.counts, 0.1, "wilson"))


def test_points_are_sized_by_trials():
    table = make_numeric_table(x=[1, 2, 3, 4], n=[400, 25, 100, 25], y=[40, 10, 60, 20])
    run = fit_model(table, setup={"target": "y", "features": ("x",), "trials": "n"})
    plot = draw_plot("fit", Scene.from_final_step(run))
    layers = [layer for layer in find_layers(plot, Points) if layer.key == "points"]
    assert [layer.y.tolist() for layer in layers] == [[0.1], [0.6], [0.4, 0.8]]
    assert [layer.size for layer in layers] == pytest.approx([16, 8, 4], rel=0.15)


def test_decision_boundary_is_at_the_held_level(tmp_path):
    X, y = make_family_data("binomial", 200, 3)
    is_north = X[:, 2] > 45
    lines = [
        f"{a!r},{'north' if north else 'south'},{b!r},{'yes' if event else 'no'}"
        for (a, b, _), north, event in zip(X.tolist(), is_north, y, strict=True)
    ]
    (path := tmp_path / "rows.csv").write_text("\n".join(["a,region,b,y", *lines]))
    scene = Scene.from_final_step(fit_model(read_table(path), setup={"target": "y"}))
    reference = sm.Logit(y, np.column_stack([np.ones(200), X[:, :2], is_north])).fit(disp=0)
    b, w_a, w_b, w_north = reference.params
    for settings, level in (({}, 0), ({"level:region": "north"}, 1)):
        plot = draw_plot("fit", scene, **settings)
        boundary = get_keyed_layer(plot, Line, "boundary")
        assert len(boundary.x) > 10
        assert_close(boundary.y, -(b + w_north * level + w_a * boundary.x) / w_b)
        image = get_layer(plot, Image, "prediction")
        (left, right), (bottom, top) = image.view_range
        corner_eta = w_a * (left + (right - left) / 80) + w_b * (bottom + (top - bottom) / 80)
        assert_close(image.values[0, 0], 2 * expit(b + w_north * level + corner_eta) - 1)
        assert_close(get_layer(plot, Points, "y = yes").x, X[(y == 1) & (is_north == level), 0])


def test_predicted_pane_has_a_histogram_per_outcome():
    X, y = make_family_data("binomial", 200, 3)
    scene, reference = fit_family("binomial", X, y)
    for outcome, sign in ((1, 1), (0, -1)):
        counts, _ = np.histogram(reference.mu[y == outcome], 20, (0, 1))
        bars = get_layer(draw_plot("predicted", scene), Polygons, f"y = {outcome}")
        assert_close(bars.y[:, 2], sign * counts / counts.sum())


@pytest.mark.parametrize("family", REFERENCE_FAMILIES)
@pytest.mark.parametrize(("row_count", "tolerance"), [(150, 1e-7), (8_000, 0.05)])
def test_loss_surface_has_the_exact_minimum(family, row_count, tolerance):
    X, y = make_family_data(family, row_count, intercept=-5 if row_count > 1_000 else 0)
    scene, reference = fit_family(family, X, y)
    min_loss = compute_reference_loss(family, reference, reference.params)
    plot = draw_plot("surface", scene, standardized="", equal_axes="")
    minimum = get_layer(plot, Points, "minimum")
    assert_close([minimum.y[0], minimum.x[0]], reference.params)
    assert np.isfinite(get_layer(plot, Contours).z).all()
    assert_close(get_layer(draw_plot("loss", scene), Rule, "lowest possible").value, min_loss)
    offsets = np.random.default_rng(0).normal(size=(6, 2)) @ [[0.5, 0], [-2, 0.05]]
    points = reference.params + np.vstack([offsets, 1e-3 * offsets])
    expected = np.array([compute_reference_loss(family, reference, point) for point in points])
    actual = scene.estimator.loss_surface.compute_losses(points)
    assert actual - min_loss == pytest.approx(expected - min_loss, rel=3 * tolerance, abs=1e-12)


@pytest.mark.parametrize(("row_count", "tolerance"), [(100, 1e-9), (3_000, 0.2)])
def test_quantile_surface_and_target_are_at_the_solution(row_count, tolerance):
    X, y = make_family_data("gamma", row_count)
    run = fit_model(make_numeric_table(x=X[:, 0], y=y), setup={"quantile": 0.8})
    scene, minimum = Scene.from_final_step(run), run.compute_coefficients(run.final_step)
    target = get_layer(draw_plot("fit", replace(scene, step=0)), Line, "exact solution")
    assert_close(target.y, minimum[0] + minimum[1] * target.x)
    points = minimum + np.array([[0, 0], [1, 0], [-4, 0.1], [3, -0.1]])
    expected = np.array([mean_pinball_loss(y, b + w * X[:, 0], alpha=0.8) for b, w in points])
    actual = run.estimator.loss_surface.compute_losses(points)
    assert actual - expected[0] == pytest.approx(expected - expected[0], rel=tolerance, abs=1e-12)


def test_bootstrap_sample_with_one_outcome_is_a_failed_refit():
    run = fit_model(make_numeric_table(x=range(6), y=[0, 0, 1, 0, 0, 0]))
    refits = [compute_refit(RefitSpec.from_run(run), run.design.X, index) for index in range(8)]
    assert {refit.error_message for refit in refits} == {
        "",
        "All rows of its sample have the same outcome.",
    }


def test_separated_run_has_no_minimum_or_target():
    table = make_numeric_table(x=[1, 2, 3, 4, 5, 6], y=[0, 0, 0, 1, 1, 1])
    scene = replace(Scene.from_final_step(fit_model(table)), step=2)
    assert not find_layers(draw_plot("surface", scene), Points, "minimum")
    assert not find_layers(draw_plot("fit", scene), Line, "maximum likelihood")
    assert not find_layers(draw_plot("loss", scene), Rule, "lowest possible")


def test_update_line_shows_newtons_step():
    table = make_numeric_table(x=[-1, -1, -1, 1, 1, 1], y=[0, 0, 1, 0, 1, 1])
    summary = summarize_step(fit_model(table), 1)
    # At w = 0 the gradient is −1/6 and the curvature 1/4.
    assert summary.updates[0] == "w ← 0 − (−0.6667) = 0.6667"
    assert summary.loss.startswith("log-loss")


@pytest.mark.parametrize(
    ("family", "y", "expected"), [("binomial", 0.7, 1), ("poisson", 2.4, 2), ("poisson", -0.3, 0)]
)
def test_drawn_target_is_rounded_to_a_value_of_the_family(family, y, expected):
    scene, _ = fit_family(family, *make_family_data(family, 30))
    design, plot = scene.design, draw_plot("fit", scene)
    variables = design.variables[0], design.target
    values = drawn_points.compute_cell_values(design.source.table, variables, plot, 40, y, design)
    assert values["y"] == expected
