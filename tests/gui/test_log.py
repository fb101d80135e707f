"""The log pane in the main window."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from regstudio.analysis.step_log import StepLog
from regstudio.gui.exporting.save_dialog import SaveDialog
from regstudio.training.recording import Recording, Track
from tests.gui.user import LEFT_BUTTON, NO_MODIFIERS

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def view(user):
    user.open_example("line")
    user.train_model()
    menu = user.get_card("parameters").title_button.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.data() == "log").trigger()
    user.wait_until_idle()
    return user.get_card("log").log_view


def click_row(user, view, row, modifiers=NO_MODIFIERS):
    QTest.mouseClick(view.viewport(), LEFT_BUTTON, modifiers, view.get_row_rect(row).center())
    user.wait_until_idle()


def trigger_menu_action(user, view, name):
    next(action for action in view.context_menu.actions() if action.objectName() == name).trigger()
    user.wait_until_idle()


def test_log_follows_and_moves_the_cursor(user, view):
    assert user.session.run.last_step in view.visible_rows
    user.trigger_action("seek_start")
    assert view.visible_rows.start == 0
    user.window.player.start_playback()
    click_row(user, view, 3)
    assert (user.session.step, user.window.player.is_playing) == (3, False)
    user.press_key(Qt.Key.Key_Down)
    assert (user.session.step, view.selected_rows) == (4, range(4, 5))
    user.trigger_action("step_forward")
    assert view.selected_rows == range(5, 6)


def test_playback_keeps_the_rows_that_the_user_scrolled_to(user, view):
    user.trigger_action("seek_start")
    user.window.player.start_playback()
    scroll_bar = view.verticalScrollBar()
    scroll_bar.setValue(scroll_bar.maximum())
    user.wait_until(lambda: view.table.cursor_row > 0)
    assert scroll_bar.value() == scroll_bar.maximum() > 0
    user.trigger_action("seek_start")
    assert view.visible_rows.start == 0


def test_copied_and_exported_rows_have_full_precision(user, view, tmp_path):
    user.trigger_action("seek_start")
    click_row(user, view, 2)
    click_row(user, view, 4, SHIFT)
    user.press_key(Qt.Key.Key_C, CONTROL)
    run, (header, *lines) = user.session.run, QGuiApplication.clipboard().text().splitlines()
    assert header == "step\tw\tb\tloss"
    expected = [
        [step, *run.compute_coefficients(step)[::-1], run.recording.loss.values[step]]
        for step in (2, 3, 4)
    ]
    np.testing.assert_allclose(np.loadtxt(lines), expected, rtol=1e-14)
    trigger_menu_action(user, view, "select_all_rows")
    trigger_menu_action(user, view, "copy_rows")
    text = QGuiApplication.clipboard().text()
    assert len(text.splitlines()) == run.last_step + 2

    trigger_menu_action(user, view, "export_rows")
    dialog, path = user.window.findChild(SaveDialog), tmp_path / "log.csv"
    dialog.fileSelected.emit(str(path))
    dialog.close()
    user.wait_until_idle()
    assert path.read_text("utf-8-sig") == text.replace("\t", ",")


def test_million_step_log_computes_only_visible_rows(user, view, monkeypatch):
    row_counts, compute_values = [], StepLog.compute_values

    def count_rows(log, rows):
        row_counts.append(len(rows))
        return compute_values(log, rows)

    monkeypatch.setattr(StepLog, "compute_values", count_rows)
    steps = np.arange(1_000_001)
    recording = Recording(Track(steps, 1 / (1 + steps)), Track(steps, np.ones((len(steps), 2))))
    log = StepLog(replace(user.session.run, recording=recording, memo={}), False)
    view.show_table(replace(view.table, log=log, cursor_row=1_000_000))
    assert view.format_visible_columns()[0][1][-1] == "1,000,000"
    view.verticalScrollBar().setValue(500_000)
    view.viewport().repaint()
    assert view.format_visible_columns()[0][1][1] == "500,000"
    assert max(row_counts) == len(view.visible_rows) < 50


def test_click_on_a_penalty_moves_the_cursor_along_the_path(user, view):
    user.select_item(user.window.model_panel.model_selector, "ridge")
    user.train_model()
    view = user.get_card("log").log_view
    row = view.visible_rows.start + 1
    click_row(user, view, row)
    assert user.session.build_scene().step == view.table.cursor_row == row


def test_zooming_ignores_the_log_and_another_pane_replaces_it(user, view):
    card = user.get_card("log")
    user.trigger_action("zoom_in")
    assert not card.pane_state.zoom
    card.pane_selected.emit("parameters")
    user.wait_until_idle()
    assert card.views[0].isVisible()
    assert not view.isVisible()
