"""A test driver that operates the main window with mouse and keyboard events."""

import math

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from regstudio.gui.opening.opener import FileOpener
from regstudio.training.playback_speed import PlaybackSpeed

LEFT_BUTTON = Qt.MouseButton.LeftButton
NO_MODIFIERS = Qt.KeyboardModifier.NoModifier
TIMEOUT_MS = 60_000


class User:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.session = qtbot, window, window.session

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_until_idle(self):
        self.wait_until(lambda: self.session.is_idle)

    def click_widget(self, widget):
        assert widget.isVisible()
        assert widget.isEnabled()
        QTest.mouseClick(widget, LEFT_BUTTON, pos=QPoint(8, widget.height() // 2))
        self.wait_until_idle()

    def trigger_action(self, name):
        action = self.window.menus.actions[name]
        assert action.isEnabled()
        action.trigger()
        self.wait_until_idle()

    def press_key(self, key, modifiers=NO_MODIFIERS):
        QTest.keyClick(self.window.focusWidget() or self.window, key, modifiers)
        self.wait_until_idle()

    def show_view(self, name):
        """Switch to the tab with the object name `name`, and return its page."""
        self.window.view_tabs.show_page(name)
        self.wait_until_idle()
        return self.window.view_tabs.currentWidget()

    def select_item(self, combo_box, value):
        """Open `combo_box` and activate the item for `value`."""
        index = combo_box.model().index(combo_box.find_value(value), 0)
        assert index.isValid(), f"There is no item for {value!r}"
        combo_box.showPopup()
        view = combo_box.view()
        view.setCurrentIndex(index)
        QTest.keyClick(view, Qt.Key.Key_Return)
        self.wait_until_idle()

    def type_text(self, widget, text, press_enter=True):
        widget.setFocus()
        QTest.keyClick(widget, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClick(widget, Qt.Key.Key_Delete)
        QTest.keyClicks(widget, text)
        if press_enter:
            QTest.keyClick(widget, Qt.Key.Key_Return)
        self.wait_until_idle()

    def get_control(self, option):
        """Return the control of the model option named `option`, expanding its section."""
        panel = self.window.model_panel
        if option in panel.advanced_section.content.editors:
            panel.advanced_section.toggle_button.setChecked(True)
        return panel.get_editor(option).control

    def open_example(self, name):
        if self.window.start_page.isVisible():
            self.click_widget(self.window.start_page.example_buttons[name])
        else:
            self.window.findChild(FileOpener).open_example(name)
        self.wait_until_idle()

    def open_file(self, path):
        self.window.findChild(FileOpener).open_path(path)
        self.wait_until_idle()

    def start_training(self, steps_per_second):
        self.window.player.set_pace(PlaybackSpeed(steps_per_second))
        QTest.mouseClick(self.window.model_panel.train_button, LEFT_BUTTON)

    def finish_training(self):
        self.wait_until(lambda: not self.window.trainer.is_busy)
        self.wait_until_idle()
        return self.session.run

    def train_model(self):
        """Train at maximum playback speed, and return the finished run."""
        self.start_training(math.inf)
        return self.finish_training()

    def get_card(self, pane_name):
        return next(
            card for card in self.window.list_visible_cards() if card.pane.name == pane_name
        )

    def get_layer(self, pane_name, name):
        """Return the last layer of pane `pane_name` whose name or label is `name`."""
        layers = (layer for plot in self.get_card(pane_name).figure.plots for layer in plot.layers)
        return [layer for layer in layers if name in (layer.name, layer.label)][-1]

    def click_plot(self, pane_name, x, y, modifiers=NO_MODIFIERS):
        view = self.get_card(pane_name).views[0]
        QTest.mouseClick(
            view.viewport(), LEFT_BUTTON, modifiers, view.map_data_to_widget(x, y).toPoint()
        )
        self.wait_until_idle()

    def drag_plot(self, pane_name, start, end, modifiers=NO_MODIFIERS):
        view = self.get_card(pane_name).views[0]
        start_pixel, end_pixel = (
            view.map_data_to_widget(*point).toPoint() for point in (start, end)
        )
        QTest.mousePress(view.viewport(), LEFT_BUTTON, modifiers, start_pixel)
        for fraction in (0.3, 0.6, 1):
            QTest.mouseMove(
                view.viewport(), start_pixel + (end_pixel - start_pixel) * fraction, delay=12
            )
        QTest.mouseRelease(view.viewport(), LEFT_BUTTON, modifiers, end_pixel)
        self.wait_until_idle()
