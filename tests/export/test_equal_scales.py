from dataclasses import replace

import numpy as np
import pytest

from regstudio.export.page_layout import View
from regstudio.figures import spec
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Pane
from tests.export.test_figure import RED, SMALL_STYLE, render_pixels, render_texts
from tests.figures.cases import make_case


@pytest.mark.parametrize(("width", "height"), [(4, 3), (8, 2), (2.5, 6)])
def test_square_is_exported_as_a_square(width, height):
    square = spec.Polygons(np.array([[1, 9, 9, 1]]), np.array([[1, 1, 9, 9]]), color=RED)
    axes = spec.Axis("x", (0, 10)), spec.Axis("y", (0, 12))
    figure = spec.Figure("", (spec.Plot(*axes, (square,), has_equal_scales=True),))
    views = [View(Pane("custom", "Custom", lambda scene, settings: figure))]
    style = replace(SMALL_STYLE, width=width, height=height)
    pixels = render_pixels(views, make_case("simple").scene, "png", style)
    rows, columns = np.nonzero((pixels == (255, 0, 0)).all(axis=-1))
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=1)


def test_contour_values_are_exported():
    scene = make_case("simple").scene
    contours = PANES["surface"].build_figure(scene).plots[0].layers[0]
    assert len(set(contours.level_labels) & set(render_texts([View(PANES["surface"])], scene))) >= 4
