import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from regstudio.gui.terms.feature import TermsFeature
from tests.data.samples import make_housing_frame
from tests.gui.test_table import SHIFT, TableDriver
from tests.gui.user import LEFT_BUTTON


@pytest.fixture
def feature(user, tmp_path):
    frame = make_housing_frame(0)[["size", "age", "town", "price"]]
    frame["age"] -= 5
    frame["price"] += (frame["size"] - 100) ** 2 / 10
    frame.to_csv(tmp_path / "houses.csv", index=False)
    user.open_file(tmp_path / "houses.csv")
    return user.window.findChild(TermsFeature)


def list_chip_texts(feature):
    return [chip.text for chip in feature.panel.chip_list.chips if chip.isVisible()]


def get_underlined_text(feature):
    return "".join(item.cursor.selectedText() for item in feature.panel.text_edit.extraSelections())


def test_pointing_builds_terms_in_single_undo_steps(user, feature):
    user.show_view("data")
    table, button = TableDriver(user), feature.term_actions.interaction_button
    for section in (0, 2):
        assert not button.isVisible()
        position = table.get_header_position(section)
        QTest.mouseClick(table.grid.column_header.viewport(), LEFT_BUTTON, SHIFT, position)
    user.click_widget(button)
    assert list_chip_texts(feature) == ["size", "age", "town", "size:town"]
    assert not user.get_control("degree").isVisible()
    table.trigger_column_action(0, "terms", "spline")
    assert list_chip_texts(feature) == ["spline(size, 4)", "age", "town", "spline(size, 4):town"]
    user.click_widget(feature.panel.chip_list.chips[1].remove_button)
    assert table.panel.role_pickers.feature_model.selected_names == ["size", "town"]
    table.trigger_column_action(2, "role", "unused")
    user.select_item(user.window.model_panel.model_selector, "ridge")
    assert list_chip_texts(feature) == ["spline(size, 4)"]
    user.click_widget(feature.panel.clear_button)
    assert not feature.panel.isVisible()
    assert user.get_control("degree").isVisible()
    assert len(user.session.history.undo_stack) == 6

    user.open_example("line")
    assert not any(widget.isVisible() for widget in (feature.type_button, feature.panel, button))


def test_typing_completes_underlines_and_trains(user, feature):
    panel, text_edit = feature.panel, feature.panel.text_edit
    user.click_widget(feature.type_button)
    assert text_edit.hasFocus()
    assert text_edit.toPlainText() == "size + age + town"
    user.type_text(text_edit, "size + twon")
    assert get_underlined_text(feature) == "twon"
    assert "Did you mean “town”?" in panel.error_label.text()
    assert user.train_model() is None

    user.type_text(text_edit, "size + log(ag", press_enter=False)
    QTest.keyClick(QApplication.activePopupWidget(), Qt.Key.Key_Tab)
    QTest.keyClicks(text_edit, ")")
    user.press_key(Qt.Key.Key_Return)
    assert get_underlined_text(feature) == "log(age)"
    assert "log(age) has no value in row" in panel.error_label.text()

    user.type_text(text_edit, "size + town", press_enter=False)
    assert user.train_model().estimator.options.terms == "size + town"
    assert not panel.error_label.isVisible()
    user.click_widget(user.show_view("diagnose").term_button)
    assert user.finish_training().estimator.options.terms == "size + size^2 + town"

    user.type_text(text_edit, "1")
    assert user.session.run is None
    user.train_model()
    for name in user.window.view_tabs.page_names:
        user.show_view(name)
