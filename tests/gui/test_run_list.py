import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from regstudio.gui.runs.differences import DifferencesDialog
from tests.gui.user import LEFT_BUTTON

Key = Qt.Key


def train_with_options(user, **options):
    user.session.apply_edit("Set", user.session.project.with_options(**options))
    return user.train_model()


def click_run(user, number, x_offset=60, modifiers=Qt.KeyboardModifier.NoModifier):
    run_list = user.window.run_list
    position = QPoint(
        x_offset, run_list.tree.visualItemRect(run_list.find_item(number)).center().y()
    )
    QTest.mouseClick(run_list.tree.viewport(), LEFT_BUTTON, modifiers, position)
    user.wait_until_idle()


def get_column_texts(user, column=0):
    tree = user.window.run_list.tree
    return [tree.topLevelItem(index).text(column) for index in range(tree.topLevelItemCount())]


@pytest.fixture
def two_runs(user):
    user.open_example("line")
    train_with_options(user, steps=20)
    train_with_options(user, steps=20, learning_rate=0.02)
    user.trigger_action("focus_run_list")


def test_rename_recolor_hide_and_delete_are_undoable(user, two_runs):
    session, original_project = user.session, user.session.project
    user.press_key(Key.Key_Down)
    assert session.run.number == 1
    user.press_key(Key.Key_F2)
    user.type_text(user.window.focusWidget(), "<b>slow & safe")
    user.wait_until(lambda: user.window.focusWidget() is user.window.run_list.tree)
    assert session.run.name == get_column_texts(user)[1] == "<b>slow & safe"
    user.window.run_list.menu.color_menu.actions()[4].trigger()
    user.press_key(Key.Key_Up)
    curves = user.get_card("loss").figure.plots[0].layers
    assert {curve.color for curve in curves if "slow & safe" in curve.label} == {"series4"}
    user.press_key(Key.Key_O)
    assert session.build_scene().get_overlay_runs() == []
    user.press_key(Key.Key_A)
    user.press_key(Key.Key_Delete)
    assert [run.number for run in session.runs] == [session.run.number] == [1]
    for _ in range(5):
        user.trigger_action("undo")
    assert session.project is original_project and get_column_texts(user) == ["2", "1"]


def test_icon_click_toggles_visibility_without_selecting_run(user, two_runs):
    click_run(user, 1, x_offset=10)
    assert (user.session.run.number, user.session.runs[0].is_hidden) == (2, True)
    click_run(user, 1, x_offset=10)
    assert [run.number for run in user.session.build_scene().get_overlay_runs()] == [1]


def test_settings_are_restored_from_a_run(user, two_runs):
    user.session.apply_edit("Set", user.session.project.with_model("boosting"))
    click_run(user, 1)
    user.press_key(Key.Key_R)
    project, run = user.session.project, user.session.runs[0]
    assert (project.model, project.options) == ("linear", run.estimator.options)
    assert project.data.setup.validation is None


def test_differences_dialog_lists_changed_options(user, two_runs):
    click_run(user, 1, modifiers=Qt.KeyboardModifier.ControlModifier)
    user.press_key(Key.Key_D)
    dialog = user.window.findChild(DifferencesDialog)
    rows = dialog.table_view.table.rows
    assert rows[0] == ("Learning rate", "0.01", "0.02")
    assert [row[0] for row in rows[1:]] == ["Outcome", "Training MSE"]
    dialog.reject()


def test_runs_are_grouped_by_evaluation_set_and_marked_stale(user, two_runs):
    session, run_list = user.session, user.window.run_list
    assert run_list.tree.headerItem().text(2) == "training MSE"
    session.apply_edit(
        "Set", session.project.with_setup(session.project.data.setup.with_values(validation=0.5))
    )
    for steps in (50, 1):
        train_with_options(user, steps=steps)
    run_list.rank_action.trigger()
    captions = ["validation error, 20 rows", "training error, 40 rows"]
    assert get_column_texts(user) == [captions[0], "3", "4", captions[1], "2", "1"]
    assert [number for number in (1, 2, 3, 4) if run_list.find_item(number).font(2).bold()] == [3]
    session.apply_edit("Exclude", session.project.with_excluded_rows(np.array([0]), True))
    assert get_column_texts(user)[::3] == [f"old data · {caption}" for caption in captions]


def test_method_is_omitted_only_if_run_name_repeats_it(user, two_runs):
    menu = user.window.run_list.menu
    menu.rename_run(user.session.runs[0], "Plain")
    train_with_options(user, steps=20, degree=2, optimizer="plain", start="")
    menu.rename_run(user.session.runs[2], "Plain")
    user.wait_until_idle()
    assert get_column_texts(user, 1) == ["degree 2, plain", "plain", ""]


def test_weighted_run_shows_weighted_error(user, tmp_path):
    (tmp_path / "weighted.csv").write_text("x,w,y\n1,1,1\n2,1,2\n3,1,3\n4,0.001,40\n")
    user.open_file(tmp_path / "weighted.csv")
    project = user.session.project.with_options(solver="exact")
    setup = project.data.setup.with_values(target="y", features=("x",), weights="w")
    user.session.apply_edit("Set the weights", project.with_setup(setup))
    user.train_model()
    x, w, y = (column.values for column in project.table.columns)
    residuals = y - np.polyval(np.polyfit(x, y, 1, w=np.sqrt(w)), x)
    run_list = user.window.run_list
    assert run_list.tree.headerItem().text(2) == "weighted training MSE"
    expected = np.average(residuals**2, weights=w)
    assert float(run_list.find_item(1).text(2)) == pytest.approx(expected, rel=1e-4)
