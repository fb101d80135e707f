import re
from collections import Counter

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt, QTranslator
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QWidget

from regstudio.gui.help import ManualDialog
from regstudio.gui.shortcuts import localize_key_names
from regstudio.gui.widgets import ElidedLabel

CONTROL = Qt.KeyboardModifier.ControlModifier
StandardKey = QKeySequence.StandardKey


class ModifierTranslator(QTranslator):
    """Makes Qt's native modifier names differ from the portable ones, as they do on macOS."""

    def translate(self, context, text, disambiguation=None, count=-1):
        names = {"Ctrl": "⌘", "Shift": "⇧", "Alt": "⌥"}
        return names.get(text) if context == "QShortcut" else None


@pytest.fixture
def native_names(qapp):
    translator = ModifierTranslator()
    qapp.installTranslator(translator)
    yield
    qapp.removeTranslator(translator)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Open (Ctrl+O).", "Open (⌘+O)."),
        ("Ctrl+Shift+L or Alt+Left", "⌘+⇧+L or ⌥+Left"),
        ("Ctrl++, Ctrl+- and Shift+F5", "⌘++, ⌘+- and ⇧+F5"),
        ("Ctrl+Shift+drag adds", "⌘+⇧+drag adds"),
        ("The group Ctrl+Drug", "The group Ctrl+Drug"),
    ],
)
def test_key_combinations_get_native_names(native_names, text, expected):
    assert localize_key_names(text) == expected


def test_no_tooltip_label_or_manual_page_has_a_portable_modifier_name(native_names, user):
    user.open_example("line")
    user.train_model()
    for index in range(user.window.view_tabs.count()):
        user.window.view_tabs.setCurrentIndex(index)
        user.wait_until_idle()
    user.trigger_action("draw_points")
    user.trigger_action("manual")
    manual, texts = user.window.findChild(ManualDialog), []
    for index in range(manual.title_list.count()):
        manual.title_list.setCurrentRow(index)
        texts += manual.page_browser.toPlainText().splitlines()
    manual.close()
    for widget in user.window.findChildren(QWidget):
        texts += [widget.toolTip(), widget.accessibleName()]
        texts += [widget.text()] if isinstance(widget, QLabel) else []
        texts += [widget.get_text()] if isinstance(widget, ElidedLabel) else []
    texts += [action.toolTip() for action in user.window.findChildren(QAction)]
    assert sum("⌘" in text for text in texts) > 30
    assert [text for text in texts if re.search(r"\b(Ctrl|Shift|Alt)\+", text)] == []


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("undo", StandardKey.Undo),
        ("redo", StandardKey.Redo),
        ("open", StandardKey.Open),
        ("new_blank_sheet", StandardKey.New),
        ("save", StandardKey.Save),
        ("save_as", StandardKey.SaveAs),
        ("quit", StandardKey.Quit),
        ("filter_rows", StandardKey.Find),
        ("manual", StandardKey.HelpContents),
        ("zoom_in", StandardKey.ZoomIn),
        ("zoom_out", StandardKey.ZoomOut),
    ],
)
def test_an_action_has_every_binding_of_its_standard_key(user, name, key):
    shortcuts = user.window.menus.actions[name].shortcuts()
    assert shortcuts and all(sequence in shortcuts for sequence in QKeySequence.keyBindings(key))


def test_no_shortcut_is_ambiguous_and_no_primary_one_is_reserved_on_macos(user):
    actions = user.window.menus.actions.values()
    counts = Counter(sequence.toString() for action in actions for sequence in action.shortcuts())
    assert counts.most_common(1)[0][1] == 1
    reserved = {
        "Ctrl+F5",
        "Ctrl+H",
        "Ctrl+M",
        "Ctrl+Space",
        *(f"Ctrl+Shift+{digit}" for digit in "3456"),
    }
    assert not reserved & {action.shortcut().toString() for action in actions}


def test_control_minus_and_plus_zoom_and_leave_the_table_unchanged(user, tmp_path):
    (tmp_path / "points.csv").write_text("x,y\n1,2\n2,5\n3,5\n4,9\n")
    user.open_file(tmp_path / "points.csv")
    table, plot = user.session.project.table, user.get_card("fit").figure.plots[0]
    QTest.mouseMove(
        user.window.windowHandle(), user.get_card("fit").mapTo(user.window, QPoint(60, 60))
    )
    user.click_plot("fit", 2, 5)
    assert user.session.selected_row_ids.tolist() == [1]
    for key, scale in ((Qt.Key.Key_Minus, 1.25), (Qt.Key.Key_Plus, 1), (Qt.Key.Key_Equal, 0.8)):
        user.press_key(key, CONTROL)
        view_range = user.get_card("fit").figure.plots[0].view_range
        assert np.ptp(view_range, axis=1) == pytest.approx(scale * np.ptp(plot.view_range, axis=1))
        assert np.mean(view_range, axis=1) == pytest.approx(np.mean(plot.view_range, axis=1))
    assert user.session.project.table is table
