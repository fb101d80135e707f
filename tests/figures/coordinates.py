"""Lookups and assertions for the layers of a figure."""

import numpy as np

from regstudio.figures.catalog import PANES
from regstudio.figures.scene import PaneSettings


def mark_covered(pane_name, *option_keys):
    """Declare the pane and options that a test asserts, for `test_catalog.py`."""

    def attach_coverage(test):
        test.coverage = pane_name, option_keys
        return test

    return attach_coverage


def draw_figure(pane_name, scene, zoom=None, **options):
    """Return the pane's figure. Fail if it does not offer one of `options`."""
    figure = PANES[pane_name].build_figure(scene, PaneSettings(options, zoom or {}))
    actual = {choice.key: choice.value for choice in figure.choices}
    assert options.items() <= actual.items(), f"requested {options}, but the pane has {actual}"
    return figure


def draw_plot(pane_name, scene, zoom=None, **options):
    (plot,) = draw_figure(pane_name, scene, zoom, **options).plots
    return plot


def find_layers(plot, layer_type, name=None):
    """Return the layers of `layer_type` whose name or label is `name`, if one is given."""
    layers = [layer for layer in plot.layers if isinstance(layer, layer_type)]
    return [layer for layer in layers if name is None or name in (layer.name, layer.label)]


def get_layer(plot, layer_type, name=None):
    (layer,) = find_layers(plot, layer_type, name)
    return layer


def assert_close(actual, expected, tolerance=1e-7):
    """Require equal shapes, and errors within `tolerance` of the largest expected magnitude."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
    scale = np.abs(expected).max(initial=1e-6)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def assert_coordinates(layer, x, y, tolerance=1e-7):
    assert_close(layer.x, x, tolerance)
    assert_close(layer.y, y, tolerance)


def assert_band(band, x, lower, upper, tolerance=1e-7):
    """Assert that the vertices of `band` follow `lower`, then `upper` in reverse."""
    outline = np.r_[lower, np.asarray(upper)[::-1]]
    assert_coordinates(band, [np.r_[x, x[::-1]]], [outline], tolerance)


def assert_visible(plot, layer):
    for axis, values in ((plot.x, layer.x), (plot.y, layer.y)):
        lower, upper = axis.limits
        assert lower <= np.min(values) <= np.max(values) <= upper, f"{axis} clips the layer"


def get_labels(plot):
    return plot.x.label, plot.y.label
