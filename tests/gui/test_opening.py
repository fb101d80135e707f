import threading
from pathlib import Path

import pytest
import xlsxwriter
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from regstudio.gui.opening import preview as preview_module
from regstudio.gui.opening.opener import FileOpener
from regstudio.gui.opening.preview import ImportPreviewDialog
from regstudio.gui.opening.recent_files import get_recent_paths
from regstudio.gui.opening.reloader import SourceReloader
from tests.data.reading.workbook_writers import SheetSpec, write_workbook


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, encoding="utf-8", name="a.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text


def find_preview(user):
    dialogs = user.window.findChildren(ImportPreviewDialog)
    return next((dialog for dialog in dialogs if dialog.isVisible()), None)


def test_unambiguous_file_opens_without_preview_and_is_added_to_recent_files(user, write_file):
    user.open_file(path := write_file("x,y\n1,2\n3,5\n"))
    assert user.session.project.table.row_count == 2 and find_preview(user) is None
    assert get_recent_paths() == [str(path)]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("", "empty"), ("x,y\n", "no rows"), ("%PDF-1", "PDF"), ("\x7fELF\2\1\0\0", "binary")],
)
def test_invalid_file_shows_error_and_preserves_project(text, expected_message, user, write_file):
    user.open_example("line")
    original_project = user.session.project
    user.open_file(write_file(text))
    assert (
        user.session.project is original_project
        and expected_message in user.window.banner.message_label.text()
    )


def test_legacy_code_page_prompts_for_encoding(user, write_file):
    user.open_file(write_file("면적,가격\n1,2\n3,5\n", "cp949"))
    preview = find_preview(user)
    assert "encoding" in preview.question_label.text() and not preview.open_button.isEnabled()
    user.select_item(preview.answer_picker, "cp1252")
    user.select_item(preview.answer_picker, "cp949")
    assert "면적" in preview.raw_text_view.toPlainText()
    user.click_widget(preview.open_button)
    assert user.session.project.table.column_names == ("면적", "가격")
    assert user.session.project.source.read_options.encoding == "cp949"


def test_preview_applies_answer_and_read_options(user, write_file):
    user.open_file(write_file("when,n,y\n01/02/2024,4,-999\n03/02/2024,6,2\n"))
    preview = find_preview(user)
    user.select_item(preview.answer_picker, "month")
    user.type_text(preview.form.editors["missing_codes"].control, "-999")
    user.select_item(preview.column_picker, "n")
    user.select_item(preview.type_picker, "category")
    user.type_text(preview.form.editors["header_row"].control, "9")
    assert "only 3 rows" in preview.error_label.text() and not preview.open_button.isEnabled()
    user.type_text(preview.form.editors["header_row"].control, "")
    user.click_widget(preview.open_button)
    date, n, y = user.session.project.table.columns
    assert (date.format_cell(1), n.kind, y.missing_count) == ("2024-03-02", "category", 1)


def test_cancelling_the_preview_opens_nothing(user, write_file):
    user.open_file(write_file("x,y\n1,2\n3,4,5\n"))
    QTest.keyClick(find_preview(user), Qt.Key.Key_Escape)
    user.wait_until_idle()
    assert user.session.project is None and find_preview(user) is None


def test_preview_selects_workbook_sheet(user, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        for name in ("2023", "2024"):
            workbook.add_worksheet(name).write_column(0, 0, [f"y{name}", 1, 2, 3])
    user.open_file(path)
    preview = find_preview(user)
    assert preview.answer_picker.currentText() == "2023"
    user.select_item(preview.answer_picker, "2024")
    user.click_widget(preview.open_button)
    assert user.session.project.table.column_names == ("y2024",)
    user.trigger_action("read_settings")
    user.select_item(find_preview(user).answer_picker, "2023")
    user.click_widget(find_preview(user).open_button)
    assert user.session.project.table.column_names == ("y2023",)


def test_paste_on_start_page_opens_table(user):
    QGuiApplication.clipboard().setText("x\ty\r\n1,5\t2\r\n3,5\t5\r\n")
    user.press_key(Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    assert user.session.project.table.columns[0].values.tolist() == [1.5, 3.5]
    assert not user.window.menus.actions["reload_source"].isEnabled()
    QGuiApplication.clipboard().clear()


def test_slow_read_shows_progress_and_can_be_cancelled(user, write_file, monkeypatch):
    resume_event, read_source = threading.Event(), preview_module.read_source

    def read_source_blocking(source, options, on_progress):
        on_progress(0.4)
        resume_event.wait(30)
        return read_source(source, options, on_progress)

    monkeypatch.setattr(preview_module, "read_source", read_source_blocking)
    opener = user.window.findChild(FileOpener)
    opener.open_path(write_file("x,y\n1,2\n3,5\n"))
    user.wait_until(
        lambda: opener.loading_bar.isVisible() and opener.loading_bar.progress_bar.value() == 40
    )
    opener.loading_bar.cancel_button.click()
    assert not opener.loading_bar.isVisible()
    resume_event.set()
    user.wait_until_idle()
    assert user.session.project is None


def test_reload_keeps_settings_and_runs_and_can_be_undone(user, write_file):
    user.open_file(write_file("x,y\n1,2\n3,5\n4,9\n"))
    user.session.apply_edit("Steps", user.session.project.with_options(steps=7))
    run = user.train_model()
    write_file("x,y\n1,2\n3,5\n4,9\n6,11\n")
    user.trigger_action("reload_source")
    project = user.session.project
    assert (project.table.row_count, project.options.steps, project.runs) == (4, 7, (run,))
    assert user.session.is_stale(run)
    user.session.undo_edit()
    assert user.session.project.table.row_count == 3


def test_hidden_rows_are_excluded_with_one_click_and_restored_by_undo(user, tmp_path):
    rows = [["x", "y"], [1, 3], [2, 50], [3, 7], [4, 60], [5, 11]]
    user.open_file(write_workbook(tmp_path / "a.xlsx", SheetSpec(rows, hidden_rows=(2, 4))))
    button = user.window.findChild(SourceReloader).exclude_hidden_button
    assert "2 hidden or filtered rows" in user.window.data_panel.notes_label.text()
    user.click_widget(button)
    assert user.session.project.table.get_column("y").values.tolist() == [3, 7, 11]
    assert user.session.project.source.read_options.exclude_hidden_rows and not button.isVisible()
    user.session.undo_edit()
    assert user.session.project.table.row_count == 5 and button.isVisible()
    assert not user.session.project.source.read_options.exclude_hidden_rows


def test_every_run_of_a_version_1_project_is_shown(user):
    user.open_file(Path(__file__).parents[1] / "project/file/version-1.regstudio")
    assert len(user.session.runs) == 16
    for run in user.session.runs:
        user.session.show_run(run.number)
        user.wait_until_idle()
        assert user.session.run is run and user.window.list_visible_cards()
