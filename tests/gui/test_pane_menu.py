"""Hiding, renaming and options through a pane's context menu."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QMenu

from regstudio.figures.spec import Points


def trigger_context_action(user, position, *keys):
    """Right-click the fit pane at `position`, and trigger the action at the path `keys`."""
    card = user.get_card("fit")
    QTest.mouseClick(card.views[0].viewport(), Qt.MouseButton.RightButton, pos=position)
    menu = card.options_menu
    assert menu.isVisible()
    for key in keys[:-1]:
        menu = menu.findChildren(QMenu, key)[-1]
    action = next(action for action in menu.actions() if action.data() == keys[-1])
    card.options_menu.close()
    action.trigger()
    user.wait_until_idle()


def locate_legend_entry(user, label):
    view = user.get_card("fit").views[0]
    view.grab()
    rects = {layer.label: rect for layer, rect in view.legend.list_entry_rects()}
    return rects[label].center().toPoint()


def enter_name(user, text):
    dialog = next(d for d in user.get_card("fit").findChildren(QInputDialog) if d.isVisible())
    dialog.setTextValue(text)
    dialog.accept()
    user.wait_until_idle()


def test_menu_edits_are_stored_undone_and_reset(user, tmp_path):
    path = tmp_path / "doses.csv"
    rows = (f"{index % 4},{'ab'[index % 3 > 0]},{index * 7 % 11}\n" for index in range(24))
    path.write_text("dose,drug,y\n" + "".join(rows))
    user.open_file(path)
    card = user.get_card("fit")
    view = card.views[0]
    assert card.options_button.isHidden()

    def list_point_labels():
        return [layer.label for layer in card.figure.plots[0].layers if isinstance(layer, Points)]

    trigger_context_action(user, locate_legend_entry(user, "a"), "rename")
    enter_name(user, "<b>A & a")
    trigger_context_action(user, locate_legend_entry(user, "b"), "hide")
    assert list_point_labels() == ["<b>A & a"]
    assert not card.options_button.isHidden()
    x_title_position = QPoint(view.width() // 2, view.height() - 5)
    trigger_context_action(user, x_title_position, "rename")
    enter_name(user, "Dose")
    trigger_context_action(user, x_title_position, "log_x")
    assert (card.figure.plots[0].x.label, card.figure.plots[0].x.is_log) == ("Dose", True)
    assert user.session.project.pane_values == {
        "fit": {
            "label.drug:a": "<b>A & a",
            "hide.drug:b": "on",
            "title.dose": "Dose",
            "log_x": "on",
        }
    }
    user.session.undo_edit()
    user.wait_until_idle()
    assert not card.figure.plots[0].x.is_log
    trigger_context_action(user, x_title_position, "layers", "drug:b")
    assert list_point_labels() == ["<b>A & a", "b"]
    trigger_context_action(user, x_title_position, "reset")
    assert (list_point_labels(), user.session.project.pane_values) == (["a", "b"], {})
