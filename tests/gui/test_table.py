from random import Random

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog

from regstudio.gui.overview.view import DataViewFeature
from regstudio.gui.table.drawing import DrawingFeature
from regstudio.gui.table.model import TableModel
from tests.gui.user import LEFT_BUTTON, NO_MODIFIERS

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
Key = Qt.Key
HOUSES = """size,town,set,price
50,Ely,train,150
80,Bath,train,260
20,=Ely,test,70
,York,train,100
65,Bath,test,200
30,Ely,train,95
90,York,train,250
40,Bath,train,135
"""


class TableDriver:
    def __init__(self, user):
        self.user, self.panel = user, user.window.data_panel
        self.sheet, self.model = self.panel.sheet, self.panel.model
        self.grid = self.sheet.grid

    def get_column_texts(self, section):
        return [self.model.index(row, section).data() for row in range(self.model.rowCount())]

    def click_cell(self, row, section=0, modifiers=NO_MODIFIERS):
        position = self.grid.visualRect(self.model.index(row, section)).center()
        QTest.mouseClick(self.grid.viewport(), LEFT_BUTTON, modifiers, position)
        self.user.wait_until_idle()

    def click_row_header(self, row, x):
        position = QPoint(x, self.grid.row_header.get_checkbox_rect(row).center().y())
        QTest.mouseClick(self.grid.row_header.viewport(), LEFT_BUTTON, pos=position)
        self.user.wait_until_idle()

    def type_cell_text(self, text):
        for character in text:
            QTest.keyClick(self.user.window.focusWidget(), character)
        self.user.press_key(Key.Key_Return)
        self.user.wait_until(self.grid.hasFocus)
        self.user.wait_until_idle()

    def get_header_position(self, section):
        return QPoint(self.grid.column_header.sectionViewportPosition(section) + 14, 30)

    def click_column_header(self, section):
        QTest.mouseClick(
            self.grid.column_header.viewport(), LEFT_BUTTON, pos=self.get_header_position(section)
        )
        self.user.wait_until_idle()

    def trigger_column_action(self, section, *action_names):
        position, menu = self.get_header_position(section), self.sheet.context_menu
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, position, position)
        QApplication.sendEvent(self.grid.column_header.viewport(), event)
        assert menu.isVisible()
        for name in action_names:
            action = next(action for action in menu.actions() if action.objectName() == name)
            menu = action.menu()
        self.sheet.context_menu.hide()
        action.trigger()
        self.user.wait_until_idle()


@pytest.fixture
def table(user, tmp_path):
    (tmp_path / "houses.csv").write_text(HOUSES)
    user.open_file(tmp_path / "houses.csv")
    user.show_view("data")
    return TableDriver(user)


@pytest.fixture
def line_table(user):
    user.open_example("line")
    return TableDriver(user)


def test_headers_show_role_kind_and_missing_count_and_fill_viewport(table):
    header = table.grid.column_header
    assert [header.get_header_lines(section) for section in range(4)] == [
        ("size", "feature", "number, 1 missing"),
        ("town", "feature, vs =Ely", "category"),
        ("set", "unused", "category"),
        ("price", "target", "number"),
    ]
    assert header.length() == table.grid.viewport().width()
    assert all(
        header.sectionSize(section) >= header.compute_preferred_width(section)
        for section in range(5)
    )
    assert table.sheet.count_label.get_text() == "none excluded · 1 dropped"
    assert table.grid.row_header.get_row_tooltip(3).startswith("Dropped")


def test_sort_and_filter_do_not_modify_project(user, table):
    project = user.session.project
    table.click_column_header(0)
    assert table.get_column_texts(0) == ["20", "30", "40", "50", "65", "80", "90", ""]
    table.click_column_header(0)
    user.type_text(table.sheet.filter_edit, "town = bath")
    assert table.get_column_texts(0) == ["80", "65", "40"]
    assert "3 shown" in table.sheet.count_label.get_text()
    user.type_text(table.sheet.filter_edit, "prize > 1")
    assert "Did you mean “price”" in table.sheet.filter_error_label.text()
    table.click_column_header(0)
    assert table.get_column_texts(3)[:2] == ["150", "260"]
    assert user.session.project is project


def test_edits_in_sorted_view_map_to_row_ids_and_are_undoable(user, table):
    original = user.session.project.table
    table.click_column_header(0)
    table.click_cell(0, 3)
    table.type_cell_text("7,5")
    table.type_cell_text("oops")
    assert "“oops” is not a number" in table.sheet.edit_error_label.text()
    assert user.session.project.table.get_column("price").values[[2, 5]].tolist() == [7.5, 95]
    user.press_key(Key.Key_Delete)
    assert table.get_column_texts(3)[:3] == ["7.5", "95", ""]
    table.click_row_header(0, 28)
    user.press_key(Key.Key_Delete)
    assert table.model.get_row_ids(0, 2).tolist() == [5, 7]
    user.click_widget(table.sheet.add_row_button)
    table.type_cell_text("1")
    assert (table.model.get_row_ids(0, 1).tolist(), table.get_column_texts(0)[0]) == ([8], "1")
    for _ in range(5):
        user.trigger_action("undo")
    assert table.model.table is original


def test_copy_escapes_formulas_and_paste_fills_cells(user, table):
    clipboard = QApplication.clipboard()
    table.click_row_header(2, 28)
    user.press_key(Key.Key_C, CONTROL)
    assert clipboard.text() == "size\ttown\tset\tprice\n20\t'=Ely\ttest\t70\n"
    table.click_row_header(5, 28)
    user.press_key(Key.Key_V, CONTROL)
    assert [table.get_column_texts(section)[5] for section in range(4)] == [
        "20",
        "=Ely",
        "test",
        "70",
    ]
    table.click_cell(0, 0)
    table.click_cell(1, 1, SHIFT)
    user.press_key(Key.Key_C, CONTROL)
    assert clipboard.text() == "50\tEly\n80\tBath\n"
    table.click_cell(7, 0)
    user.press_key(Key.Key_V, CONTROL)
    assert (table.get_column_texts(0)[7:], table.get_column_texts(1)[7:]) == (
        ["50", "80"],
        ["Ely", "Bath"],
    )


def test_select_all_skips_filtered_out_rows(user, table):
    user.type_text(table.sheet.filter_edit, "price < 120")
    table.click_cell(0)
    user.press_key(Key.Key_A, CONTROL)
    table.click_cell(1, modifiers=CONTROL)
    user.click_widget(table.sheet.exclude_button)
    assert user.session.project.data.excluded_row_ids.tolist() == [2, 5]


def test_select_all_action_selects_every_row(user, table):
    user.trigger_action("select_all_rows")
    assert user.session.selected_row_ids.tolist() == list(range(8))


def test_opening_a_project_closes_the_column_menu(user, table):
    menu = table.sheet.context_menu
    table.sheet.column_menu.populate_menu(menu, 0)
    menu.popup(table.sheet.pos())
    assert menu.isVisible()
    user.session.project_closing.emit()
    assert not menu.isVisible()
    assert not any(action.isEnabled() for action in menu.findChildren(QAction))


def test_deleting_a_column_disables_the_actions_of_its_menu(user, table):
    table.trigger_column_action(1, "delete")
    actions = table.sheet.context_menu.findChildren(QAction)
    assert actions
    assert not any(action.isEnabled() for action in actions)


def test_column_menu_updates_design(user, table):
    table.trigger_column_action(1, "reference_level", "York")
    table.trigger_column_action(0, "transform", "log")
    table.trigger_column_action(2, "role", "split")
    table.click_column_header(1)
    table.trigger_column_action(1, "rename")
    dialog = table.sheet.findChild(QInputDialog)
    dialog.setTextValue("<b>place")
    dialog.accept()
    user.wait_until_idle()
    design = user.session.next_estimator.design
    assert design.input_names == ("log(size)", "<b>place=Bath", "<b>place=Ely")
    assert design.row_counts == (5, 0, 1)
    assert table.model.get_sort_direction(1) is False
    table.trigger_column_action(0, "type", "category")
    assert table.grid.column_header.get_header_lines(0)[2] == "category, 1 missing"


def test_pickers_set_target_features_and_holdout(user, table):
    pickers, feature_view = table.panel.role_pickers, table.panel.feature_list.view
    user.select_item(pickers.target_picker, "size")
    assert pickers.feature_picker.currentText() == "town, price"
    rect = feature_view.visualRect(feature_view.model().index(0))
    QTest.mouseClick(
        feature_view.viewport(), LEFT_BUTTON, pos=QPoint(rect.left() + 9, rect.center().y())
    )
    user.select_item(pickers.holdout_picker, "set")
    design = user.session.next_estimator.design
    assert (design.target.column, design.input_names, design.row_counts) == (
        "size",
        ("price",),
        (5, 0, 2),
    )
    user.select_item(pickers.holdout_picker, (0.0, 0.0))
    assert user.session.next_estimator.design.row_counts == (7, 0, 0)


def test_plot_selection_syncs_with_table_and_can_be_excluded(user, line_table):
    user.click_plot("fit", 9.5, 25)
    assert user.session.selected_row_ids.tolist() == [39]
    assert line_table.grid.row_header.get_visible_page().selected_mask.any()
    user.drag_plot("fit", (-10.4, -20), (-7.8, 0), SHIFT)
    user.click_widget(line_table.sheet.exclude_button)
    assert line_table.sheet.count_label.get_text() == "5 excluded · 5 selected"
    line_table.click_row_header(1, 8)
    assert user.get_layer("fit", "excluded").x.tolist() == [-10, -9, -8.5, -8]
    user.trigger_action("include_all_rows")
    assert user.session.next_estimator.design.row_counts[0] == 40


def test_residuals_are_shown_until_table_changes(user, line_table):
    run = user.train_model()
    user.wait_until(
        lambda: line_table.grid.residual_cache.get_texts(np.arange(3)) == ["0.49", "1.54", "−1.42"]
    )
    line_table.click_column_header(2)
    assert line_table.get_column_texts(0)[0] == "-7.5"
    line_table.click_cell(0, 1)
    line_table.type_cell_text("0")
    assert user.session.is_stale(run)
    assert run.design.y[5] == -18
    assert line_table.grid.residual_cache.get_texts(np.arange(2)) == ["", ""]


def test_drag_edits_data_only_in_drawing_mode(user, line_table):
    original = user.session.project.table
    user.drag_plot("fit", (9.5, 25), (9, 20))
    assert user.session.project.table is original
    user.get_card("fit").reset_zoom()
    user.click_widget(line_table.sheet.draw_button)
    assert "changes its row" in user.window.banner.message_label.text()
    view_range = user.get_card("fit").figure.plots[0].view_range
    user.drag_plot("fit", (9.5, 25), (5, -10))
    x, y = (column.values for column in user.session.project.table.columns)
    assert (x[39], y[39]) == pytest.approx((5, -10), abs=0.4)
    assert user.get_card("fit").figure.plots[0].view_range == view_range
    curve = user.get_layer("fit", "least squares")
    assert curve.y == pytest.approx(np.polyval(np.polyfit(x, y, 1), curve.x))
    user.trigger_action("undo")
    assert user.session.project.table is original


def test_points_drawn_on_blank_sheet_can_be_fitted(user):
    drawing = user.window.findChild(DrawingFeature)
    user.click_widget(drawing.blank_sheet_button)
    view = drawing.card.views[0]
    for x, y in ((1, 2), (5, 4), (9, 6)):
        QTest.mouseClick(view.viewport(), LEFT_BUTTON, pos=view.map_data_to_widget(x, y).toPoint())
        user.wait_until_idle()
        assert drawing.card.figure.plots[0].view_range == ((0, 10), (0, 10))
    assert "Least squares: y = " in drawing.card.caption_label.get_text()
    run = user.train_model()
    assert run.compute_coefficients(run.final_step) == pytest.approx([1.5, 0.5], abs=0.05)
    assert not drawing.drawing_panel.isVisible()
    assert user.get_card("loss").isVisible()


def test_run_that_is_never_live_replaces_the_blank_sheet_with_panes(user):
    drawing = user.window.findChild(DrawingFeature)
    user.click_widget(drawing.blank_sheet_button)
    for x, y in ((1, 2), (5, 5), (9, 6)):
        user.click_plot("fit", x, y)
    user.select_item(user.get_control("solver"), "exact")
    user.train_model()
    assert not drawing.drawing_panel.isVisible()
    assert user.get_card("residuals").isVisible()


def test_data_view_ranks_features_and_reattaches_table_on_exit(user, table):
    data_view = user.window.findChild(DataViewFeature)
    cards = [card for card in data_view.plot_grid.all_cards if card.isVisible()]
    assert [card.pane.title for card in cards] == ["size", "town"]
    r = np.corrcoef([50, 80, 20, 65, 30, 90, 40], [150, 260, 70, 200, 95, 250, 135])[0, 1]
    assert cards[0].caption_label.get_text() == f"r = {r:.2f}"
    view = cards[0].views[0]
    QTest.mouseClick(view.viewport(), LEFT_BUTTON, pos=view.map_data_to_widget(80, 260).toPoint())
    assert user.session.selected_row_ids.tolist() == [1]
    user.click_widget(table.sheet.wide_button)
    assert table.grid.width() > 0.9 * user.window.width()
    user.window.view_tabs.show_page("train")
    assert table.panel.isAncestorOf(table.grid)
    assert table.grid.isVisible()
    assert user.window.side_splitter.isVisible()


def iterate_enabled_actions(menu):
    for action in menu.actions():
        if action.menu():
            yield from iterate_enabled_actions(action.menu())
        elif action.isEnabled() and not action.isSeparator() and action.objectName() != "rename":
            yield action


@pytest.mark.parametrize("seed", range(2))
def test_undo_restores_dataset_after_random_operations(user, table, seed):
    random, original = Random(seed), user.session.project.data
    sheet, model, commands = table.sheet, table.model, table.sheet.commands
    texts = ("", "0", "-3", "1e308", "Ely", "train", "2020-02-30", "1\t2\n3\t4", '"', "inf")

    def trigger_random_action():
        sheet.column_menu.populate_menu(sheet.context_menu, random.randrange(model.columnCount()))
        random.choice([*iterate_enabled_actions(sheet.context_menu), QAction()]).trigger()

    def select_cell():
        if model.rowCount():
            cell = random.randrange(model.rowCount()), random.randrange(model.columnCount())
            table.grid.go_to_cell(
                *cell, extend=random.random() < 0.4, whole_row=random.random() < 0.3
            )

    def paste_text():
        QApplication.clipboard().setText(random.choice(texts))
        commands.paste_cells()

    operations = [trigger_random_action, select_cell, paste_text] * 3
    operations += [
        commands.add_row,
        commands.delete_rows,
        commands.clear_cells,
        commands.copy_selection,
    ]
    operations += [
        commands.toggle_excluded,
        table.grid.selectAll,
        user.session.undo_edit,
        user.session.redo_edit,
    ]
    operations += [lambda: model.set_filter(random.choice(("", "excluded", "size > 40", "Ely")))]
    for _ in range(60):
        for operation in random.choices(operations, k=2):
            operation()
        user.wait_until_idle()
        assert model.table is user.session.project.table
        assert np.isin(user.session.selected_row_ids, model.table.row_ids).all()
    while user.session.history.undo_stack:
        user.session.undo_edit()
    assert user.session.project.data is original


def test_feature_absent_from_formula_has_no_role(user, tmp_path):
    (tmp_path / "two.csv").write_text("u,v,y\n1.5,7,2\n2,3,5\n3,8,5\n4,1,9\n")
    user.open_file(tmp_path / "two.csv")
    model, project = user.window.findChild(TableModel), user.session.project
    user.session.apply_edit("Formula", project.with_model("formula").with_options(formula="a*v"))
    assert model.roles == {"v": "feature", "y": "target"}
    user.session.apply_edit("Linear", user.session.project.with_model("linear"))
    assert model.roles == {"u": "feature", "v": "feature", "y": "target"}
