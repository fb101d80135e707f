import math

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.test_panes import send_wheel_event, trigger_menu_item


def measure_unit_lengths(view):
    offset = view.map_data_to_widget(1, 1) - view.map_data_to_widget(0, 0)
    return offset.x(), -offset.y()


def compute_standardized_line(user, w, b):
    """Return the original (w, b) for standardized `w` and `b`."""
    design = user.session.next_estimator.design
    x, y = design.X[:, 0], design.y
    slope = w * y.std() / x.std()
    return slope, y.mean() + b * y.std() - slope * x.mean()


def test_axes_stay_equal_after_resizing_and_zooming(user):
    user.open_example("line")
    user.train_model()
    card = user.get_card("surface")
    view = card.views[0]
    for action in (
        lambda: user.click_widget(card.maximize_button),
        lambda: user.window.resize(1000, 950),
        lambda: send_wheel_event(view, view.view_box.sceneBoundingRect().center()),
    ):
        action()
        user.wait_until_idle()
        x_length, y_length = measure_unit_lengths(view)
        assert x_length == pytest.approx(y_length)
        assert np.array(view.view_box.viewRange()) == pytest.approx(
            np.array(view.canvas.plot.view_range)
        )
    trigger_menu_item(user, card.options_button.menu(), "equal_axes")
    x_length, y_length = measure_unit_lengths(view)
    assert x_length > 1.2 * y_length


def test_click_in_standardized_view_starts_there(user):
    user.open_example("line")
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    trigger_menu_item(user, user.get_card("surface").options_button.menu(), "standardized")
    user.click_plot("surface", 0.5, 0.5)
    start = user.finish_training().compute_coefficients(0)[::-1]
    assert start == pytest.approx(compute_standardized_line(user, 0.5, 0.5), rel=0.03)


def test_drag_in_standardized_view_moves_the_manual_line(user):
    user.open_example("line")
    user.trigger_action("manual_fit")
    trigger_menu_item(user, user.get_card("surface").options_button.menu(), "standardized")
    user.drag_plot("surface", (0, 0), (1.5, 0.8))
    b, w = user.session.build_scene().manual_fit.line
    assert (w, b) == pytest.approx(compute_standardized_line(user, 1.5, 0.8), rel=0.03)
    marker = user.get_layer("surface", "your line")
    assert (*marker.x, *marker.y) == pytest.approx((1.5, 0.8), abs=0.03)


def test_drag_and_arrow_keys_rotate_the_3d_surface(user):
    user.open_example("line")
    user.train_model()
    trigger_menu_item(user, user.get_card("loss").title_button.menu(), "surface-3d")
    card = user.get_card("surface-3d")

    def get_angles():
        return [int(choice.value) for choice in card.figure.choices[-2:]]

    initial_angles = get_angles()
    user.drag_plot("surface-3d", (0, 0), (1, -0.5))
    azimuth, elevation = get_angles()
    assert azimuth < initial_angles[0] - 20 and elevation > initial_angles[1] + 10
    assert (card.pane_state.zoom, card.combo_boxes, len(user.session.runs)) == ({}, {}, 1)
    card.views[0].setFocus()
    for key in [Qt.Key.Key_Left] * 2 + [Qt.Key.Key_Down] * 20:
        QTest.keyClick(card.views[0], key)
    user.wait_until_idle()
    assert get_angles() == [azimuth + 10, 90]
    assert card.pane_state.values == {"azimuth": str(azimuth + 10), "elevation": "90"}
