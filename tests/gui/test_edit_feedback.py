"""Window state after an edit: messages, errors, the cursor and stale runs."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

from regstudio.gui.experiment.manual_fit import ManualFitTool
from tests.gui.test_table import TableDriver

Key = Qt.Key


@pytest.fixture
def table(user, tmp_path):
    (tmp_path / "points.csv").write_text("x,z,y\n1,7,2\n2,3,5\n3,8,5\n4,1,9\n5,4,11\n")
    user.open_file(tmp_path / "points.csv")
    user.type_text(user.get_control("steps"), "20")
    return TableDriver(user)


def get_message(user):
    return user.window.banner.message_label.text() if user.window.banner.isVisible() else ""


def add_column(user, name):
    user.trigger_action("add_column")
    dialog = next(child for child in user.window.findChildren(QInputDialog) if child.isVisible())
    dialog.setTextValue(name)
    dialog.accept()
    user.window.activateWindow()
    user.wait_until(user.window.isActiveWindow)
    user.wait_until_idle()


def test_deletion_message_is_shown_until_undo(user, table):
    def assert_announced(description):
        assert get_message(user) == f"Deleted {description}. Undo is Ctrl+Z."
        user.trigger_action("undo")
        assert get_message(user) == ""

    user.train_model()
    user.window.run_list.tree.setFocus()
    user.press_key(Key.Key_Delete)
    assert_announced("run 1")
    table.click_row_header(1, 28)
    user.press_key(Key.Key_Backspace)
    assert_announced("row 2")
    user.session.select_rows(np.array([0, 2, 3]))
    user.trigger_action("delete_rows")
    assert_announced("3 rows")
    table.click_cell(0, 0)
    table.click_cell(1, 1, Qt.KeyboardModifier.ShiftModifier)
    user.press_key(Key.Key_Delete)
    assert_announced("the contents of 4 cells")
    table.trigger_column_action(1, "delete")
    assert_announced("the column “z”")


@pytest.mark.parametrize("filter_text", ["", "x > 1"])
def test_typing_after_adding_a_column_fills_that_column(user, table, filter_text):
    user.type_text(table.sheet.filter_edit, filter_text)
    table.click_cell(1, 0)
    expected_x = table.get_column_texts(0)
    add_column(user, "dose")
    table.type_cell_text("42")
    assert table.get_column_texts(0) == expected_x
    assert table.get_column_texts(3)[:3] == ["", "42", ""]


def test_only_edits_to_used_columns_make_run_stale(user, table):
    table.trigger_column_action(1, "role", "unused")
    run = user.train_model()
    add_column(user, "dose")
    table.type_cell_text("42")
    table.click_cell(0, 1)
    table.type_cell_text("70")
    assert not user.session.is_stale(run) and user.session.run is run
    table.click_cell(0, 0)
    table.type_cell_text("10")
    assert user.session.is_stale(run) and user.session.run is None
    user.trigger_action("undo")
    assert not user.session.is_stale(run) and user.session.run is run


@pytest.mark.parametrize("action", [Key.Key_Right, Key.Key_Up, Key.Key_Escape, "undo"])
def test_a_cell_error_clears_on_the_next_action(user, table, action):
    table.click_cell(0, 0)
    table.type_cell_text("oops")
    assert table.sheet.edit_error_label.isVisible()
    user.trigger_action(action) if isinstance(action, str) else user.press_key(action)
    assert not table.sheet.edit_error_label.isVisible()


def test_field_error_clears_when_project_is_opened(user):
    user.open_example("line")
    user.type_text(user.get_control("steps"), "many")
    error = user.window.model_panel.forms[1].error_labels["steps"]
    assert error.isVisible()
    user.open_example("line")
    assert not error.isVisible() and user.get_control("steps").text() != "many"


def test_a_field_error_clears_when_another_option_resolves_it(user, table):
    user.select_item(user.window.model_panel.model_selector, "formula")
    user.type_text(user.get_control("formula"), "a*x + b")
    user.type_text(user.get_control("bounds"), "c > 0")
    form = next(form for form in user.window.model_panel.forms if "bounds" in form.error_labels)
    assert form.error_labels["bounds"].isVisible()
    user.session.apply_edit("Change formula", user.session.project.with_options(formula="a*x + c"))
    user.wait_until(lambda: not form.error_labels["bounds"].isVisible())
    assert user.session.project.options.bounds == "c > 0"


def test_a_valid_coefficient_clears_the_error_of_an_invalid_one(user):
    user.open_example("line")
    user.trigger_action("manual_fit")
    field = user.window.findChild(ManualFitTool).bar.slope_slider.field
    user.type_text(field, "steep")
    assert "steep" in get_message(user)
    user.type_text(field, "2")
    assert get_message(user) == ""


def test_warning_persists_after_run_ends_and_clears_on_next_run(user, table):
    user.start_training(1)
    user.wait_until(lambda: user.session.run is not None and user.session.run.last_step > 0)
    user.session.messages.show_message("Invalid input.", is_warning=True)
    user.window.trainer.stop_training()
    user.finish_training()
    assert user.session.project.runs and get_message(user) == "Invalid input."
    user.train_model()
    assert get_message(user) == ""


def test_a_persistent_warning_survives_edits_and_runs(user, table):
    user.session.messages.show_message("Not saved.", is_warning=True, is_persistent=True)
    table.click_cell(0, 0)
    table.type_cell_text("10")
    user.train_model()
    assert get_message(user) == "Not saved."
