"""Accessibility checks: names, tooltips, tab order, clipping, shortcuts and saved layout."""

import re
from collections import Counter
from itertools import pairwise

import pytest
from PySide6.QtCore import QEvent, QPoint, QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QScrollBar,
    QTabBar,
    QWidget,
)

from regstudio.gui.experiment.popover import Popover
from regstudio.gui.exporting.dialog import FigureDialog
from regstudio.gui.features import build_window
from regstudio.gui.help import ManualDialog
from regstudio.gui.keyboard_navigation import iterate_focusable_widgets
from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.gui.theme import get_theme
from regstudio.models.catalog import MODELS

Key = Qt.Key
CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSlider, QAbstractSpinBox, QComboBox)
CONTROLS += (QLineEdit, QPlainTextEdit, QTabBar)


def list_visible_controls(window):
    """Return the visible controls of `window`, excluding the children of composite controls."""
    controls = [widget for widget in window.findChildren(QWidget) if isinstance(widget, CONTROLS)]
    return [
        widget
        for widget in controls
        if widget.isVisible()
        and widget.window() is window
        and not isinstance(widget, QScrollBar | QHeaderView)
        and not isinstance(widget.parent(), CONTROLS)
    ]


def list_tab_order(window):
    next(widget for widget in iterate_focusable_widgets(window) if widget.isEnabled()).setFocus()
    tab_order = []
    while (focused := window.focusWidget()) not in tab_order:
        tab_order.append(focused)
        QTest.keyClick(focused, Key.Key_Tab)
    return tab_order


def iterate_violations(window):
    # Each pass propagates a size change to one more ancestor layout.
    for _ in range(8):
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    tab_order = list_tab_order(window)
    for widget in list_visible_controls(window):
        name = (
            widget.accessibleName()
            or f"{type(widget).__name__} in {type(widget.parent()).__name__}"
        )
        if not widget.accessibleName():
            yield f"{name} has no accessible name"
        if not (widget.toolTip() or (isinstance(widget, QTabBar) and widget.tabToolTip(0))):
            yield f"{name} has no tooltip"
        if widget.isEnabled() and (widget.focusProxy() or widget) not in tab_order:
            yield f"{name} is not in the tab order"
        if isinstance(widget, QPushButton) and widget.width() < widget.minimumSizeHint().width():
            yield f"{name} is clipped"
    for widget in window.findChildren(QLabel):
        if widget.isVisible() and widget.height() < widget.heightForWidth(widget.width()):
            yield f"“{widget.text()}” is clipped"


def iterate_window_states(user):
    """Drive the GUI through its states, and yield the active window of each."""
    window = user.window
    yield window
    user.open_example("line")
    user.type_text(user.get_control("learning_rate"), "0.05")
    user.train_model()
    yield window
    user.type_text(user.get_control("learning_rate"), "0.01")
    user.train_model()
    for index in reversed(range(window.view_tabs.count())):
        window.view_tabs.setCurrentIndex(index)
        user.wait_until_idle()
        yield window
    for action, dialog_type in (
        ("race", Popover),
        ("export_figure", FigureDialog),
        ("manual", ManualDialog),
    ):
        user.trigger_action(action)
        dialog = next(widget for widget in window.findChildren(dialog_type) if widget.isVisible())
        user.wait_until(
            lambda dialog=dialog: QApplication.focusWidget() in list_visible_controls(dialog)
        )
        yield dialog
        dialog.close()
        window.activateWindow()
        user.wait_until(lambda: QApplication.activeWindow() is window)
    user.trigger_action("six_panes")
    assert window.width() <= 1280
    user.trigger_action("six_panes")
    user.trigger_action("manual_fit")
    yield window
    window.model_panel.advanced_section.toggle_button.setChecked(True)
    window.data_panel.role_pickers.advanced_section.toggle_button.setChecked(True)
    for name in MODELS:
        user.session.apply_edit("Change the model", user.session.project.with_model(name))
        user.wait_until_idle()
        yield window
    user.open_example("curve")
    user.train_model()
    yield window
    user.window.findChild(LessonsFeature).menu.actions()[0].trigger()
    user.wait_until_idle()
    yield window


@pytest.fixture(params=["default_font", "large_font"])
def font_scale(request, user):
    if request.param == "large_font":
        user.trigger_action("large_font")
    yield
    get_theme().set_appearance("system", False)


def test_controls_are_accessible_and_unclipped_at_1280_by_720(user, font_scale, monkeypatch):
    monkeypatch.setattr(MODELS["network"], "preload_backend", lambda: None)
    user.window.showNormal()
    user.window.resize(1280, 700)
    user.trigger_action("reset_layout")
    violations = set()
    for window in iterate_window_states(user):
        violations.update(iterate_violations(window))
        assert window.width() <= 1280
        assert window.height() <= 700
    assert not violations, "\n".join(sorted(violations))


def test_tab_order_is_top_to_bottom_then_left_to_right(user):
    user.open_example("line")
    user.train_model()
    window = user.window
    panels = (window.data_panel, window.view_tabs, window.model_panel, window.run_list)
    tab_order = list_tab_order(window)
    panel_indices = [
        next(index for index, panel in enumerate(panels) if panel.isAncestorOf(widget))
        for widget in tab_order
    ]
    assert panel_indices == sorted(panel_indices)
    assert set(panel_indices) == {0, 1, 2, 3}
    controls = [widget for widget in tab_order if window.model_panel.isAncestorOf(widget)]
    rects = [QRect(widget.mapTo(window, QPoint()), widget.size()) for widget in controls]
    assert all(first.top() < second.bottom() for first, second in pairwise(rects))


def test_space_activates_tab_focused_control_and_otherwise_toggles_playback(user):
    user.open_example("line")
    user.train_model()
    user.get_control("steps").setFocus()
    user.press_key(Key.Key_Tab)
    user.press_key(Key.Key_Space)
    assert user.session.project.options.standardize
    assert not user.window.player.is_playing
    user.click_widget(user.get_control("early_stopping"))
    user.press_key(Key.Key_Home)
    assert user.session.step == 0
    QTest.keyClick(user.window.focusWidget(), Key.Key_Space)
    assert user.window.player.is_playing


def test_shortcuts_and_mnemonics_are_unique(user):
    user.open_example("line")
    user.train_model()
    window = user.window
    actions = set()
    for menu in (window.menuBar(), *window.findChildren(QMenu)):
        if isinstance(menu, QMenu):
            menu.aboutToShow.emit()
        texts = [action.text().replace("&&", "") for action in menu.actions()]
        mnemonic_counts = Counter(re.findall("&(.)", " ".join(texts).lower()))
        assert max(mnemonic_counts.values(), default=1) == 1, (
            mnemonic_counts.most_common(3),
            texts,
        )
        actions.update(menu.actions())
    shortcut_counts = Counter(key.toString() for action in actions for key in action.shortcuts())
    assert len(shortcut_counts) > 30
    assert [key for key, count in shortcut_counts.items() if count > 1] == []


def test_layout_is_persisted_and_can_be_reset(user):
    user.open_example("line")
    user.window.showNormal()
    user.window.resize(1400, 850)
    user.trigger_action("reset_layout")
    default_width = user.window.main_splitter.sizes()[0]
    user.window.main_splitter.moveSplitter(default_width + 60, 1)
    user.trigger_action("six_panes")
    user.window.close()

    new_window = build_window()
    new_window.showNormal()
    new_window.resize(1400, 850)
    new_window.session.open_project(user.session.project)
    user.wait_until(lambda: new_window.session.is_idle)
    assert new_window.menus.actions["six_panes"].isChecked()
    assert new_window.main_splitter.sizes()[0] == default_width + 60
    new_window.close_guards.clear()
    new_window.close()
    new_window.deleteLater()
    user.window.menus.actions["reset_layout"].trigger()
    assert user.window.main_splitter.sizes()[0] == default_width
    assert not user.window.menus.actions["six_panes"].isChecked()
