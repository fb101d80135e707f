import csv
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QMessageBox

from regstudio.gui.exporting.dialog import FigureDialog
from regstudio.gui.exporting.exporter import Exporter
from regstudio.gui.exporting.save_dialog import SaveDialog
from regstudio.gui.predict import file_input
from tests.gui.user import TIMEOUT_MS


@pytest.fixture
def trained_user(user, tmp_path):
    (tmp_path / "source.csv").write_text("x,y\n1,2\n2,4.5\n3,5.5\n4,8\n")
    user.open_file(tmp_path / "source.csv")
    user.type_text(user.get_control("steps"), "40")
    user.train_model()
    return user


def find_visible_widget(user, widget_type):
    return next(widget for widget in user.window.findChildren(widget_type) if widget.isVisible())


def submit_save_path(user, path):
    dialog = find_visible_widget(user, SaveDialog)
    dialog.setOption(SaveDialog.Option.DontConfirmOverwrite)
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()


def click_close_anyway(user):
    message_box = find_visible_widget(user, QMessageBox)
    next(
        button for button in message_box.buttons() if button is not message_box.defaultButton()
    ).click()


def start_animation_export(user, path):
    user.trigger_action("export_figure")
    dialog = find_visible_widget(user, FigureDialog)
    user.select_item(dialog.format_picker, ".gif")
    user.type_text(dialog.animation_form.editors["seconds"].control, "300")
    user.click_widget(dialog.save_button)
    submit_save_path(user, path)
    (progress_row,) = user.window.findChild(Exporter).job_manager.progress_rows
    user.wait_until(lambda: progress_row.isVisible() and progress_row.progress_bar.value() > 0)
    return progress_row


def test_pane_export_uses_cursor_step_and_zoom(trained_user, tmp_path):
    trained_user.session.show_step(3)
    trained_user.drag_plot("fit", (2, 4), (3, 4))
    trained_user.click_widget(trained_user.get_card("fit").export_button)
    dialog = find_visible_widget(trained_user, FigureDialog)
    assert (
        dialog.request.views[0].settings.zoom[0]
        == trained_user.get_card("fit").figure.plots[0].view_range
    )
    trained_user.select_item(dialog.format_picker, ".svg")
    trained_user.type_text(dialog.style_form.editors["title"].control, "a<b", press_enter=False)
    trained_user.click_widget(dialog.save_button)
    submit_save_path(trained_user, tmp_path / "figure")
    trained_user.wait_until_idle()
    svg_text = (tmp_path / "figure.svg").read_text("utf-8")
    assert "run 1 at step 3" in svg_text
    assert "a&lt;b" in svg_text
    assert "figure.svg" in trained_user.window.banner.message_label.text()


def test_style_applies_to_preview_and_copied_sheet(trained_user):
    trained_user.trigger_action("export_figure")
    dialog = find_visible_widget(trained_user, FigureDialog)
    assert len(dialog.request.views) == len(trained_user.window.list_visible_cards()) > 1
    trained_user.select_item(dialog.preset_picker, "slide")
    trained_user.select_item(dialog.style_form.editors["unit"].control, "in")
    assert dialog.status_label.text() == "13.3 × 7.5 in · 1,920 × 1,080 pixels"
    trained_user.click_widget(dialog.style_form.editors["dark"].control)
    assert dialog.preview.image.pixelColor(0, 0).lightness() < 60

    trained_user.type_text(dialog.style_form.editors["font_size"].control, "72")
    assert "no room" in dialog.status_label.text()
    assert not dialog.save_button.isEnabled()
    trained_user.type_text(dialog.style_form.editors["font_size"].control, "16")
    trained_user.click_widget(dialog.copy_button)
    assert QGuiApplication.clipboard().image().size().toTuple() == (1920, 1080)
    QGuiApplication.clipboard().clear()

    trained_user.trigger_action("export_figure")
    assert find_visible_widget(trained_user, FigureDialog).preset_picker.currentText() == "Slide"


def test_animation_is_written_in_background(trained_user, tmp_path):
    trained_user.click_widget(trained_user.get_card("loss").export_button)
    dialog = find_visible_widget(trained_user, FigureDialog)
    trained_user.select_item(dialog.format_picker, ".gif")
    trained_user.type_text(dialog.animation_form.editors["seconds"].control, "1")
    trained_user.click_widget(dialog.save_button)
    submit_save_path(trained_user, tmp_path / "animation.gif")
    assert not (tmp_path / "animation.gif").exists()
    trained_user.wait_until_idle()
    with Image.open(tmp_path / "animation.gif") as animation:
        assert animation.n_frames > 15


def test_close_prompts_and_cancel_removes_partial_file(trained_user, tmp_path):
    (tmp_path / "output").mkdir()
    progress_row = start_animation_export(trained_user, tmp_path / "output" / "animation.gif")
    assert not trained_user.window.close()
    find_visible_widget(trained_user, QMessageBox).defaultButton().click()
    assert trained_user.window.isVisible()
    QTest.mouseClick(progress_row.cancel_button, Qt.MouseButton.LeftButton)
    trained_user.wait_until_idle()
    assert not list((tmp_path / "output").iterdir())
    assert not trained_user.window.findChild(Exporter).job_manager.progress_rows


def test_confirmed_close_removes_partial_file(trained_user, tmp_path):
    (tmp_path / "output").mkdir()
    start_animation_export(trained_user, tmp_path / "output" / "animation.gif")
    trained_user.window.close_guards.clear()
    trained_user.window.close()
    click_close_anyway(trained_user)
    trained_user.wait_until(trained_user.window.isHidden)
    assert not list((tmp_path / "output").iterdir())


@pytest.fixture
def blocked_write(trained_user, tmp_path, monkeypatch):
    """Start saving predictions to out.csv. The write blocks until the yielded event is set."""
    release_event, write_predictions = threading.Event(), file_input.write_predictions

    def write_when_released(*arguments):
        release_event.wait(TIMEOUT_MS / 1000)
        write_predictions(*arguments)

    monkeypatch.setattr(file_input, "write_predictions", write_when_released)
    view = trained_user.show_view("predict")
    (tmp_path / "new.csv").write_text("x\n5\n6\n")
    view.file_card.open_path(tmp_path / "new.csv")
    trained_user.wait_until_idle()
    view.file_card.save_predictions(tmp_path / "out.csv")
    yield release_event
    release_event.set()
    trained_user.wait_until_idle()


def count_output_rows(user, directory):
    user.wait_until_idle()
    return len((directory / "out.csv").read_text().splitlines()) - 1


def test_close_prompts_during_prediction_write(trained_user, blocked_write, tmp_path):
    assert not trained_user.window.close()
    assert "still being written" in find_visible_widget(trained_user, QMessageBox).text()
    blocked_write.set()
    assert count_output_rows(trained_user, tmp_path) == 2
    assert not any(
        message_box.isVisible() for message_box in trained_user.window.findChildren(QMessageBox)
    )
    assert trained_user.window.close()


def test_write_completes_after_project_is_replaced(trained_user, blocked_write, tmp_path):
    trained_user.window.menus.actions["new_blank_sheet"].trigger()
    assert not trained_user.window.close()
    blocked_write.set()
    assert count_output_rows(trained_user, tmp_path) == 2


def test_write_continues_if_later_guard_rejects_close(trained_user, blocked_write, tmp_path):
    guard_calls = []
    trained_user.window.close_guards.append(lambda: bool(guard_calls.append(None)))
    trained_user.window.close()
    click_close_anyway(trained_user)
    trained_user.wait_until(lambda: guard_calls)
    assert trained_user.window.isVisible()
    blocked_write.set()
    assert count_output_rows(trained_user, tmp_path) == 2


def test_table_export_never_overwrites_source_file(trained_user, tmp_path):
    original_text = (tmp_path / "source.csv").read_text()
    for action_name in ("export_predictions", "export_table"):
        trained_user.trigger_action(action_name)
        submit_save_path(trained_user, tmp_path / "source.csv")
        trained_user.wait_until_idle()
        assert "holds the data" in trained_user.window.banner.message_label.text()
    assert (tmp_path / "source.csv").read_text() == original_text

    trained_user.session.show_step(2)
    trained_user.trigger_action("export_predictions")
    submit_save_path(trained_user, tmp_path / "out.csv")
    trained_user.wait_until_idle()
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    run = trained_user.session.run
    assert np.array_equal([float(row["prediction"]) for row in rows], run.predict(run.design.X, 2))
    assert "at step 2" in trained_user.window.banner.message_label.text()


def test_equation_is_copied_as_spreadsheet_formula(trained_user):
    trained_user.trigger_action("copy_equation_spreadsheet")
    b, w = trained_user.session.run.compute_coefficients(40).tolist()
    assert QGuiApplication.clipboard().text() == f"={w!r}*A2 + {b!r}"
    QGuiApplication.clipboard().clear()


def test_only_applicable_exports_are_enabled(user):
    actions = user.window.menus.actions
    user.open_example("line")
    assert not actions["export_report"].isEnabled()
    user.click_widget(user.get_card("fit").export_button)
    dialog = find_visible_widget(user, FigureDialog)
    assert not dialog.preview.image.isNull()
    assert dialog.format_picker.find_value(".gif") < 0
    dialog.reject()
    user.train_model()
    assert actions["export_report"].isEnabled()
    assert not actions["export_keras"].isEnabled()
