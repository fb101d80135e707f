"""A control gets the focus only from a click, the Tab key or a command that names it."""

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from regstudio.gui.keyboard_navigation import iterate_focusable_widgets
from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.training.playback_speed import PlaybackSpeed


def assert_no_control_has_focus(user):
    assert user.window.focusWidget().isVisible()
    assert user.window.focusWidget().focusPolicy() == Qt.FocusPolicy.NoFocus


@pytest.mark.parametrize("button", ["next_button", "close_button"])
def test_space_replays_after_a_lesson_closes(user, tmp_path, button):
    path = tmp_path / "lesson.toml"
    path.write_text('title = "T"\nexample = "line"\n[[step]]\ntitle = "S"\ntext = "Text."\n')
    lessons = user.window.findChild(LessonsFeature)
    lessons.open_lesson(path)
    user.wait_until_idle()
    user.train_model()
    options = user.session.project.options
    user.click_widget(getattr(lessons.panel, button))
    assert_no_control_has_focus(user)
    user.window.player.set_pace(PlaybackSpeed(1))
    user.press_key(Qt.Key.Key_Space)
    assert user.window.player.is_playing and user.session.project.options == options


@pytest.mark.parametrize("method", ["setVisible", "setEnabled"])
def test_no_control_inherits_the_focus_of_a_hidden_or_disabled_one(user, method):
    user.open_example("line")
    user.train_model()
    widgets = [widget for widget in iterate_focusable_widgets(user.window) if widget.isEnabled()]
    assert len(widgets) > 20
    for widget in widgets:
        widget.setFocus()
        getattr(widget, method)(False)
        assert_no_control_has_focus(user)
        getattr(widget, method)(True)


def test_hiding_control_in_inactive_window_focuses_no_other_control(user):
    user.open_example("line")
    user.get_control("learning_rate").setFocus()
    dialog = QDialog(user.window)
    dialog.show()
    dialog.activateWindow()
    user.wait_until(lambda: QApplication.activeWindow() is dialog)
    user.session.apply_edit("Solve exactly", user.session.project.with_options(solver="exact"))
    dialog.close()
    user.window.activateWindow()
    user.wait_until(lambda: QApplication.activeWindow() is user.window)
    assert_no_control_has_focus(user)


def test_switching_views_focuses_the_page_and_tab_enters_it(user):
    user.open_example("line")
    user.train_model()
    views = user.window.view_tabs
    for index in [*range(1, views.count()), 0]:
        widgets = iterate_focusable_widgets(views.currentWidget())
        next(widget for widget in widgets if widget.isEnabled()).setFocus()
        views.setCurrentIndex(index)
        user.wait_until_idle()
        assert_no_control_has_focus(user)
    user.press_key(Qt.Key.Key_Tab)
    assert user.window.focusWidget() is next(iterate_focusable_widgets(views.currentWidget()))


def test_opening_project_clears_field_focus(user):
    user.open_example("line")
    user.get_control("steps").setFocus()
    user.open_example("population")
    assert_no_control_has_focus(user)


@pytest.mark.parametrize("option", ["solver", "degree", "batch_size"])
def test_the_wheel_changes_only_a_focused_control(user, option):
    user.open_example("line")
    control, options = user.get_control(option), user.session.project.options
    position = QPointF(control.mapTo(user.window, control.rect().center()))
    for delta in (120, -120):
        QTest.wheelEvent(user.window.windowHandle(), position, QPoint(0, delta))
        user.wait_until_idle()
        assert not control.hasFocus() and user.session.project.options == options
    control.setFocus()
    edit_count = len(user.session.history.undo_stack)
    position = QPointF(control.mapTo(user.window, control.rect().center()))
    for delta in (120, -120):
        QTest.wheelEvent(user.window.windowHandle(), position, QPoint(0, delta))
    assert len(user.session.history.undo_stack) > edit_count
