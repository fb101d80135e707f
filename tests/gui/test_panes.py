import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from regstudio.gui.theme import get_theme
from tests.gui.user import LEFT_BUTTON, NO_MODIFIERS


def send_wheel_event(view, position):
    no_button, phase = Qt.MouseButton.NoButton, Qt.ScrollPhase.NoScrollPhase
    global_position = QPointF(view.mapToGlobal(position))
    event = QWheelEvent(
        position, global_position, QPoint(), QPoint(0, 480), no_button, NO_MODIFIERS, phase, False
    )
    QApplication.sendEvent(view.viewport(), event)


def trigger_menu_item(user, menu, key):
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.data() == key).trigger()
    user.wait_until_idle()


def test_points_and_lines_are_painted_at_their_data_coordinates(user):
    user.open_example("line")
    user.train_model()
    view = user.get_card("fit").views[0]
    image = view.grab().toImage()

    def is_color_at(x, y, role):
        position = view.map_data_to_widget(x, y)
        actual = image.pixelColor(int(position.x()), int(position.y()))
        expected = get_theme().get_color(role)
        return np.abs(np.subtract(actual.getRgb(), expected.getRgb())).max() < 70

    assert is_color_at(-7.5, -18, "point")
    assert is_color_at(-3.2, 3.6537 - 3.2 * 1.9146, "series0")
    assert is_color_at(6.3, -14, "paper")


def test_hover_tooltip_shows_row_number_and_values(user):
    user.open_example("population")
    view = user.get_card("fit").views[0]
    position, no_button = view.map_data_to_widget(15.17, 9.29), Qt.MouseButton.NoButton
    event = QMouseEvent(
        QEvent.Type.MouseMove,
        position,
        view.mapToGlobal(position),
        no_button,
        no_button,
        NO_MODIFIERS,
    )
    QApplication.sendEvent(view.viewport(), event)
    assert "row 6<br>growth rate: 15.17<br>elderly share: 9.29" in QToolTip.text()
    QToolTip.hideText()


@pytest.mark.parametrize("pane", ["fit", "surface", "loss", "parameters"])
def test_zoom_pan_reset_and_maximize(user, pane):
    user.open_example("line")
    user.train_model()
    card = user.get_card(pane)
    view, default_range = card.views[0], card.figure.plots[0].view_range
    send_wheel_event(view, view.view_box.sceneBoundingRect().center())
    user.wait_until_idle()
    (left, right), (bottom, top) = card.figure.plots[0].view_range
    assert default_range[0][0] < left < right < default_range[0][1]
    assert default_range[1][0] < bottom < top < default_range[1][1]
    user.drag_plot(pane, (0.3 * left + 0.7 * right, 0.9 * bottom + 0.1 * top), (left, bottom))
    assert card.figure.plots[0].x.limits[0] > left
    user.click_widget(card.reset_button)
    assert card.figure.plots[0].view_range == default_range

    user.click_widget(card.maximize_button)
    assert user.window.list_visible_cards() == [card]
    user.click_widget(card.maximize_button)
    assert len(user.window.list_visible_cards()) == 4


def test_loss_axes_switch_between_log_and_linear(user):
    user.open_example("line")
    user.train_model()
    card = user.get_card("loss")
    trigger_menu_item(user, card.options_button.menu(), "log_x")
    trigger_menu_item(user, card.options_button.menu(), "log_y")
    plot = card.figure.plots[0]
    assert (plot.x.is_log, plot.y.is_log) == (True, False)


def test_title_menu_switches_to_slices_pane(user):
    user.open_example("line")
    user.train_model()
    trigger_menu_item(user, user.get_card("loss").title_button.menu(), "slices")
    card = user.get_card("slices")
    assert [plot.x.label for plot in card.figure.plots] == ["w", "b"]
    assert user.get_layer("slices", "this step").y == pytest.approx([11.8266158537])
    QTest.mouseDClick(card.views[1].viewport(), LEFT_BUTTON)
    assert all(view.isVisible() for view in card.views)


def test_combo_boxes_select_plotted_features(user, tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 3))
    header = "<b>a</b>,b & c,d,y"
    values = np.column_stack([X, X @ [1, 5, 2]])
    np.savetxt(tmp_path / "plane.csv", values, delimiter=",", header=header, comments="")
    user.open_file(tmp_path / "plane.csv")
    user.train_model()
    fit_card = user.get_card("fit")
    assert fit_card.figure.plots[0].x.label == "b & c"
    user.select_item(fit_card.combo_boxes["feature"], "<b>a</b>")
    assert fit_card.views[0].axes["bottom"].label.toPlainText().strip() == "<b>a</b>"
    curve = user.get_layer("fit", "least squares")
    assert np.diff(curve.y) / np.diff(curve.x) == pytest.approx(1)
    points = user.get_card("predicted").figure.plots[0].layers[-1]
    assert points.y == pytest.approx(points.x, abs=1e-6)

    trigger_menu_item(user, fit_card.title_button.menu(), "surface")
    user.select_item(user.get_card("surface").combo_boxes["up"], "d")
    minimum = user.get_layer("surface", "minimum")
    assert (*minimum.x, *minimum.y) == pytest.approx((5, 2))


def test_legend_moves_above_small_plot(user):
    user.open_example("curve")
    user.train_model()
    user.window.resize(1900, 1200)
    view = user.get_card("fit").views[0]
    user.wait_until(lambda: view.height() > 350)
    assert not view.legend.reserved_height
    user.window.resize(1280, 700)
    user.wait_until(lambda: view.height() < 200)
    assert view.view_box.sceneBoundingRect().top() >= view.legend.reserved_height > 0
