import math

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from regstudio.analysis.compare import model_ranking
from regstudio.analysis.compare.results import SWEEP_KEY
from regstudio.analysis.compare.sweeps import ROW_COUNT_KEY
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.gui.compare.view import CompareView
from regstudio.project.file import save_project
from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.user import LEFT_BUTTON


@pytest.fixture
def view(user, monkeypatch):
    monkeypatch.setattr(model_ranking, "_DEFAULT_MODELS", ("ridge", "boosting"))
    user.open_example("curve")
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    user.trigger_action("view_compare")
    return user.window.findChild(CompareView)


def test_ranking_updates_incrementally_and_row_click_trains_model(user, view):
    ranked_counts = set()
    view.runner.state_changed.connect(
        lambda: view.comparison and ranked_counts.add(len(view.comparison.ranked_entries))
    )
    user.click_widget(view.start_button)
    names = [row[0] for row in view.table_view.table.rows]
    errors = [row[1] for row in view.table_view.table.rows]
    assert ranked_counts == set(range(len(names) + 1)) and errors == sorted(errors)
    assert "Linear, your settings" in names
    assert len(user.get_layer("ranking", "mean of the folds").x) == len(names)

    models = [entry.candidate.model for entry in view.comparison.display_entries]
    row_index = models.index("boosting")
    assert names[row_index] == "Gradient boosting"
    cell_rect = view.table_view.visualRect(view.table_view.model().index(row_index, 0))
    QTest.mouseClick(view.table_view.viewport(), LEFT_BUTTON, pos=cell_rect.center())
    user.wait_until_idle()
    assert user.finish_training().estimator.name == user.session.project.model == "boosting"
    assert user.window.train_view.isVisible()


def test_cancel_keeps_partial_results_until_project_is_replaced(user, view):
    def cancel_after_first_result():
        if view.runner.is_busy and view.comparison and view.comparison.ranked_entries:
            assert view.start_button.text() == "Cancel"
            view.start_button.click()

    view.runner.state_changed.connect(cancel_after_first_result)
    user.click_widget(view.start_button)
    assert view.start_button.text() == "Try all"
    assert [row[-1] for row in view.table_view.table.rows][:2] == ["best", "cancelled"]
    user.window.close_guards.clear()
    user.open_example("line")
    assert view.comparison is None


def test_sweep_point_trains_run_once_and_reuses_it(user, view):
    view.mode_tabs.select_tab(SWEEP_KEY)
    user.select_item(view.setting_picker, ROW_COUNT_KEY)
    user.click_widget(view.start_button)
    entry = view.comparison.entries[2]
    user.click_plot("sweep", entry.candidate.sweep_value, entry.error)
    run = user.finish_training()
    assert run.design.row_counts[Partition.TRAIN] == entry.candidate.max_row_count
    assert get_fit_result(run).scores[Partition.VALIDATION].mse == pytest.approx(entry.error)

    user.trigger_action("view_compare")
    view.table_view.setFocus()
    view.table_view.selectRow(2)
    user.press_key(Qt.Key.Key_Return)
    assert user.window.train_view.isVisible() and len(user.session.runs) == 1


def test_comparison_warns_of_stale_data_and_too_few_rows(user, view):
    session = user.session
    view.mode_tabs.select_tab(SWEEP_KEY)
    user.click_widget(view.start_button)
    assert not view.warning_label.isVisible()
    session.apply_edit(
        "Exclude", session.project.with_excluded_rows(session.project.table.row_ids[5:], True)
    )
    assert "changed" in view.warning_label.text()
    user.trigger_action("rank_models")
    assert "at least 6 rows" in view.warning_label.text()


def test_comparison_supports_save_reload_and_undo(user, view, tmp_path):
    user.click_widget(view.start_button)
    rows = view.table_view.table.rows
    save_project(user.session.project, tmp_path / "a.regstudio")
    user.session.undo_edit()
    assert view.comparison is None
    user.window.close_guards.clear()
    user.open_file(tmp_path / "a.regstudio")
    user.trigger_action("view_compare")
    assert view.table_view.table.rows == rows
    assert not view.warning_label.isVisible()
