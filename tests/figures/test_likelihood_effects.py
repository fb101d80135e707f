"""The effect, coefficient, means and contrast panes under a link, against statsmodels."""

import numpy as np
import pandas as pd
from scipy import special

from regstudio.figures.scene import Scene
from regstudio.figures.spec import Line, Points, Polygons, Rule, Segments
from tests.analysis.test_likelihood_results import FRAME, fit_glm, fit_terms
from tests.figures.coordinates import (
    assert_band,
    assert_close,
    assert_coordinates,
    assert_visible,
    draw_plot,
    find_layers,
    get_labels,
    get_layer,
)

GRID = np.linspace(FRAME.x.min(), FRAME.x.max(), 101)


def create_scene(*arguments, **options):
    return Scene.from_final_step(fit_terms(*arguments, **options)._run)


def test_effect_is_a_probability_and_has_working_residuals_on_the_logit_scale():
    scene, reference = create_scene("x + size"), fit_glm("x + size")
    rows = pd.DataFrame({"x": GRID, "size": FRAME["size"].mean()})
    plot, expected = draw_plot("effect", scene, term="x"), reference.get_prediction(rows)
    assert get_labels(plot) == ("x", "P(event = 1)")
    assert_coordinates(get_layer(plot, Line), GRID, expected.predicted_mean)
    assert_band(get_layer(plot, Polygons), GRID, *expected.conf_int().T)
    assert not find_layers(plot, Points)

    plot = draw_plot("effect", scene, term="x", original_units="", residuals="on")
    assert plot.y.label == "logit(P(event = 1))"
    mu, curve = reference.fittedvalues, reference.predict(FRAME.assign(size=rows["size"][0]))
    y = special.logit(curve) + (FRAME.event - mu) / (mu * (1 - mu))
    assert_coordinates(get_layer(plot, Points), FRAME.x, y)


def test_partial_residuals_of_counts_are_proportional_to_the_curve():
    plot = draw_plot("effect", create_scene("x + size", "poisson"), term="x")
    reference = fit_glm("x + size", "poisson", "log")
    curve = reference.predict(FRAME.assign(size=FRAME["size"].mean()))
    assert_coordinates(get_layer(plot, Points), FRAME.x, curve * FRAME.n / reference.fittedvalues)


def test_ratios_have_a_logarithmic_axis():
    scene, reference = create_scene("g + x", means="g"), fit_glm("g + x")
    plot = draw_plot("coefficients", scene, scale="ratio")
    assert_coordinates(get_layer(plot, Points), np.exp(reference.params[1:]), [0, -1, -2])
    assert_close(get_layer(plot, Segments).x, np.exp(reference.conf_int()[1:]))
    contrast_plot = draw_plot("contrasts", scene)
    assert_close(get_layer(contrast_plot, Points).x[:2], np.exp(-reference.params[1:3]))
    for item in (plot, contrast_plot):
        assert (item.x.label, item.x.is_log, get_layer(item, Rule).value) == ("odds ratio", True, 1)
        assert_visible(item, get_layer(item, Segments))
    assert draw_plot("means", scene).y.label == "adjusted probability of event = 1"
