"""Computed columns and the fit's row filter in the window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from regstudio.gui.predict.manual_input import ManualInputCard
from regstudio.gui.table.computed_dialog import ComputedColumnDialog
from tests.gui.test_table import TableDriver

SALES = """sold,size,town,price
2024-03-01,50,Ely,150
2024-01-05,80,Bath,260
2024-03-09,20,Ely,70
2024-01-21,65,York,200
2024-02-02,30,Bath,95
"""


@pytest.fixture
def table(user, tmp_path):
    (tmp_path / "sales.csv").write_text(SALES)
    user.open_file(tmp_path / "sales.csv")
    user.show_view("data")
    return TableDriver(user)


def test_dialog_adds_a_column_that_follows_edits_and_is_predicted_from(user, table):
    user.trigger_action("add_computed_column")
    dialog = user.window.findChild(ComputedColumnDialog)
    editor = dialog.expression_edit
    QTest.keyClicks(editor, "2*si")
    user.wait_until(lambda: bool(editor.extraSelections()))
    assert editor.extraSelections()[0].cursor.selectedText() == "si"
    QTest.keyClick(editor, Qt.Key.Key_Tab)
    user.wait_until(lambda: dialog.preview_table.rowCount() > 0)
    assert (editor.toPlainText(), dialog.preview_table.item(1, 1).text()) == ("2*size", "160")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    user.wait_until(lambda: table.model.get_column(4) is not None)
    assert table.grid.column_header.get_header_lines(4)[1:] == ("unused", "computed number")
    assert not table.model.flags(table.model.index(0, 4)) & Qt.ItemFlag.ItemIsEditable

    table.grid.cell_editor.cell_edited.emit(0, "size", "7")
    user.wait_until_idle()
    assert table.get_column_texts(4)[0] == "14"
    user.trigger_action("undo")
    assert table.get_column_texts(4)[0] == "100"

    table.trigger_column_action(0, "date_part", "month")
    assert table.get_column_texts(5)[:2] == ["March", "January"]
    project = user.session.project.with_options(solver="exact")
    setup = project.data.setup.with_values(features=("computed", "month"))
    user.session.apply_edit("Choose features", project.with_setup(setup))
    user.wait_until_idle()
    user.train_model()
    user.show_view("predict")
    card = user.window.findChild(ManualInputCard)
    user.wait_until(lambda: card.prediction_label.text().startswith("price = "))
    assert list(card.fields) == ["size", "sold"]


def test_table_filter_becomes_the_fit_filter(user, table):
    bar = table.sheet.fit_filter_bar
    assert bar.isHidden()
    user.type_text(table.sheet.filter_edit, "town = Ely or size > 70")
    user.click_widget(bar.apply_button)
    user.wait_until(lambda: table.model.rowCount() == 5)
    user.wait_until_idle()
    assert user.session.next_estimator.design.row_ids.tolist() == [0, 1, 2]
    assert table.model.get_page(0, 5).filtered_mask.tolist() == [False] * 3 + [True] * 2
    assert table.sheet.count_label.get_text().startswith("2 filtered out")
    user.click_widget(bar.remove_button)
    user.wait_until(bar.isHidden)
    user.trigger_action("undo")
    assert user.session.project.data.setup.where == "town = Ely or size > 70"
