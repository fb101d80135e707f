"""`Style.show_equation` in still figures and animations."""

import re

import numpy as np
import pytest

from regstudio.export.animation import FrameRenderer
from regstudio.export.figure import render_figure
from regstudio.export.page_layout import View
from regstudio.export.style import Style
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from tests.factories import make_numeric_table
from tests.fitting import fit_model

TABLE = make_numeric_table(x=np.array([1.0, 2, 3, 4]), y=np.array([4.0, 4, 6, 10]))
VIEWS = [View(PANES["fit"]), View(PANES["predicted"])]


@pytest.mark.parametrize("pane_count", [1, 2])
@pytest.mark.parametrize("show_equation", [False, True])
def test_still_has_equation_and_loss_on_request(pane_count, show_equation):
    style = Style(title="Figure 1", show_equation=show_equation)
    scene = Scene.from_final_step(fit_model(TABLE))
    figure = render_figure(VIEWS[:pane_count], scene, style, "svg")
    svg_text = figure.data.decode()
    assert ">Figure 1<" in svg_text
    assert (">y = 2·x + 1<" in svg_text, ">MSE 1<" in svg_text) == (show_equation, show_equation)
    assert not figure.note


@pytest.mark.parametrize("width", [9, 9.3, 9.6, 9.9])
def test_truncated_equation_is_reported_and_has_no_partial_number(width):
    scene = Scene.from_final_step(fit_model(TABLE, "ridge", degree=6, penalty=1.0))
    figure = render_figure(VIEWS[:1], scene, Style(width=width, show_equation=True), "svg")
    assert "truncated" in figure.note
    assert re.search(r">y = [^<]*[^\d.,]…<", figure.data.decode())


def test_animation_has_separate_banners_for_title_and_equation():
    scene = Scene.from_final_step(fit_model(TABLE, solver="descent", steps=3))
    renderer = FrameRenderer(VIEWS, scene, Style(dpi=72, title="Figure 1", show_equation=True))
    first_frame, last_frame = renderer.render_frame(0), renderer.render_frame(3)
    assert np.array_equal(first_frame[:20], last_frame[:20])
    assert first_frame[:20].min() < 128
    assert not np.array_equal(first_frame[20:40], last_frame[20:40])
