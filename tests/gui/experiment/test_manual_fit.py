import math

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from regstudio.analysis.manual_fit import LineCoefficients
from regstudio.figures.catalog import PANES
from regstudio.gui.experiment.manual_fit import ManualFitTool
from regstudio.gui.experiment.start_point import train_from_coefficients
from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.user import LEFT_BUTTON, NO_MODIFIERS


@pytest.fixture
def bar(user):
    user.open_example("line")
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    tool = user.window.findChild(ManualFitTool)
    user.click_widget(tool.button)
    return tool.bar


def set_line(user, bar, w, b):
    user.type_text(bar.slope_slider.field, str(w))
    user.type_text(bar.intercept_slider.field, str(b))


def get_line(user):
    b, w = user.session.manual_fit.line
    return w, b


def test_panes_and_readout_show_manual_line(user, bar):
    set_line(user, bar, -0.194, -0.205)
    readout = user.window.train_view.readout
    assert (readout.equation_label.get_text(), readout.loss_label.get_text()) == (
        "y = −0.194·x − 0.205",
        "MSE 171.04",
    )
    assert readout.updates_label.get_text().split() == [
        "∂MSE/∂w",
        "=",
        "−138.8",
        "∂MSE/∂b",
        "=",
        "−6.663",
    ]

    squares, transform = (
        user.get_layer("fit", "squares"),
        user.get_card("fit").views[0].canvas.plot_transform,
    )
    assert np.mean(np.diff(squares.y) ** 2) == pytest.approx(171.044141)
    x, y = squares.compute_corners(transform.to_pixel_x(squares.x), transform.to_pixel_y(squares.y))
    assert np.ptp(x, axis=1) == pytest.approx(np.ptp(y, axis=1))

    point, arrow = user.get_layer("surface", "your line"), user.get_layer("surface", "−gradient")
    assert (point.x[0], point.y[0]) == (-0.194, -0.205)
    assert np.diff(arrow.x[0]) > 0
    assert np.diff(arrow.y[0]) / np.diff(arrow.x[0]) == pytest.approx(6.663 / 138.822, rel=1e-4)
    for plot, slope in zip(user.get_card("slices").figure.plots, (-138.822, -6.663), strict=True):
        (tangent,) = (layer for layer in plot.layers if layer.name == "tangent")
        assert np.diff(tangent.y) / np.diff(tangent.x) == pytest.approx(slope, rel=1e-4)


def test_drag_translates_at_center_and_rotates_at_handle(user, bar):
    set_line(user, bar, 1, 0)
    user.drag_plot("fit", (0, 0), (0, 5))
    assert get_line(user) == (1, pytest.approx(5, abs=0.4))
    left, right = user.get_layer("fit", "drag to turn").x
    initial_y = user.get_layer("fit", "drag to turn").y
    user.drag_plot("fit", (right, initial_y[1]), (right, 20))
    w, b = get_line(user)
    assert (w * left + b, w * right + b) == pytest.approx((initial_y[0], 20), abs=0.4)

    user.drag_plot("surface", (w, b), (3, -5))
    assert get_line(user) == pytest.approx((3, -5), abs=0.2)
    assert not user.session.runs
    bar.slope_slider.slider.setFocus()
    QTest.keyClick(bar.slope_slider.slider, Qt.Key.Key_PageUp)
    assert get_line(user)[0] > 3.2


def test_pinned_line_is_selectable_and_initializes_descent(user, bar):
    for w, b in ((1, 5), (2, 3), (4, -4)):
        set_line(user, bar, w, b)
        user.click_widget(bar.pin_button)
    labels = [layer.label for layer in user.get_card("fit").figure.plots[0].layers if layer.label]
    assert labels[:2] == ["A · MSE 42.175", "B · MSE 12.525"]
    assert labels[2].startswith("C · MSE 223.5")
    user.click_plot("surface", 1, 5)
    assert (get_line(user), bar.pin_button.text()) == ((1, 5), "Unpin")
    user.select_item(bar.pinned_selector, LineCoefficients(b=3, w=2))

    QTest.mouseClick(bar.descend_button, LEFT_BUTTON)
    run = user.finish_training()
    assert (run.compute_coefficients(0).tolist(), run.outcome) == ([3, 2], "converged")
    assert (bar.isVisible(), user.window.train_view.timeline.isVisible()) == (False, True)
    user.trigger_action("manual_fit")
    assert bar.pinned_selector.count() == 3


def test_invalid_coefficient_is_rejected(user, bar):
    set_line(user, bar, 2, 3)
    for text in ("steep", "nan", "1e200"):
        user.type_text(bar.slope_slider.field, text)
        assert user.window.banner.message_label.text().startswith("w must be")
        assert (get_line(user), bar.slope_slider.field.text()) == ((2, 3), "2")


def test_manual_fit_stops_live_run_and_exits_above_degree_one(user):
    user.open_example("line")
    user.start_training(0.01)
    user.wait_until(lambda: user.session.run)
    user.trigger_action("manual_fit")
    user.finish_training()
    bar = user.window.findChild(ManualFitTool).bar
    assert (bar.isVisible(), user.session.runs[0].outcome) == (True, "stopped")
    user.type_text(user.get_control("degree"), "2")
    assert not bar.isVisible()
    user.trigger_action("manual_fit")
    assert (bar.isVisible(), user.session.project.options.degree) == (True, 1)


def test_drag_rotates_line_on_date_axis(user, tmp_path):
    days = np.datetime64("2020-01-01") + np.arange(0, 300, 10)
    csv_rows = "".join(f"{day},{3 * index + index % 4}\n" for index, day in enumerate(days))
    (path := tmp_path / "dates.csv").write_text("day,sales\n" + csv_rows)
    user.open_file(path)
    user.trigger_action("manual_fit")
    handles = user.get_layer("fit", "drag to turn")
    user.drag_plot("fit", (handles.x[1], handles.y[1]), (handles.x[1], 80))
    assert user.get_layer("fit", "drag to turn").y == pytest.approx([handles.y[0], 80], abs=1)


def test_surface_click_sets_initial_coefficients(user):
    user.open_example("line")
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    card = user.get_card("surface")
    assert card.caption_label.get_text() == "click to start there"
    assert "click" not in PANES["surface"].build_figure(user.session.build_scene()).caption
    user.click_plot("surface", 3.5, -4)
    run = user.finish_training()
    assert run.compute_coefficients(0) == pytest.approx([-4, 3.5], abs=0.15)
    assert run.outcome == "converged"


def test_zoom_reset_double_click_starts_no_run(user):
    user.open_example("line")
    user.drag_plot("surface", (1, 0), (2, 1))
    card = user.get_card("surface")
    assert card.pane_state.zoom
    position = card.views[0].map_data_to_widget(1, 1).toPoint()
    QTest.mouseClick(card.views[0].viewport(), LEFT_BUTTON, NO_MODIFIERS, position)
    QTest.mouseDClick(card.views[0].viewport(), LEFT_BUTTON, NO_MODIFIERS, position)
    user.qtbot.wait(500)
    assert (card.pane_state.zoom, user.session.runs) == ({}, ())


def test_surface_click_with_many_coefficients_starts_at_clicked_loss(user, tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 4)).cumsum(axis=1)
    np.savetxt(path := tmp_path / "many.csv", X, delimiter=",", header='"a, b",c,d,y', comments="")
    user.open_file(path)
    user.trigger_action("manual_fit")
    assert "needs one feature" in user.window.banner.message_label.text()
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    user.window.train_view.pane_grid.show_pane("surface")
    user.wait_until_idle()
    plot = user.get_card("surface").figure.plots[0]
    user.click_plot("surface", *(low + 0.3 * (high - low) for low, high in plot.view_range))
    run = user.finish_training()
    start = dict(zip(run.estimator.coefficient_symbols, run.compute_coefficients(0), strict=True))
    tooltip = plot.tooltip_at(start[plot.x.label], start[plot.y.label])
    assert run.recording.loss.values[0] == pytest.approx(float(tooltip.split()[1]), rel=1e-4)


def test_surface_click_after_model_change_uses_clicked_estimator(user):
    user.open_example("line")
    estimator = user.session.next_estimator
    user.session.apply_edit("Change the model", user.session.project.with_model("forest"))
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    train_from_coefficients(user.window, estimator, np.array([1.0, 2.0]))
    assert user.finish_training().compute_coefficients(0) == pytest.approx([1, 2])
