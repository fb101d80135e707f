"""The classification threshold and the family suggestions, in the window."""

import pandas as pd
import pytest
from PySide6.QtCore import Qt

from tests.analysis.test_family_diagnostics import simulate_columns


def open_simulation(user, directory, name):
    path = directory / f"{name}.csv"
    pd.DataFrame(simulate_columns(name, row_count=200)).to_csv(path, index=False)
    user.open_file(path)
    project = user.session.project
    project = project.with_model("linear", project.options.with_values(solver="exact"))
    setup = project.data.setup.with_values(target="y", features=("a", "b"))
    user.session.apply_edit("Set up", project.with_setup(setup))
    user.wait_until_idle()
    user.train_model()
    return user.show_view("diagnose")


def test_threshold_is_dragged_stepped_linked_and_undone(user, tmp_path):
    open_simulation(user, tmp_path, "binary").plot_tabs.select_tab("classification")
    user.wait_until_idle()

    def get_thresholds():
        figures = (user.get_card(name).figure for name in ("confusion", "roc"))
        return {figure.choices[-1].value for figure in figures}

    user.drag_plot("confusion", (0.5, 0.1), (0.3, 0.1))
    assert get_thresholds() == {"0.3"}
    user.get_card("confusion").views[0].setFocus()
    user.press_key(Qt.Key.Key_Right)
    assert get_thresholds() == {"0.31"}
    assert user.session.pane_values["confusion"] == {"threshold": "0.31"}
    user.drag_plot("roc", (0.5, 0.5), (0, 0))
    assert float(*get_thresholds()) == pytest.approx(1, abs=0.25)
    for expected in ("0.31", "0.3", "0.5"):
        user.session.undo_edit()
        user.wait_until_idle()
        assert get_thresholds() == {expected}


def test_suggested_family_is_one_click_and_one_undo_step(user, tmp_path):
    view = open_simulation(user, tmp_path, "negative-binomial")
    assert not view.plot_tabs.isTabVisible(2)
    user.click_widget(view.family_button)
    assert user.finish_training().design.family.name == "negative-binomial"
    assert not view.family_button.isVisible()
    user.session.undo_edit()
    assert user.session.project.data.setup.family is None
