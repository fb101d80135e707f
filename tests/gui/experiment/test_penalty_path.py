import pytest

from regstudio.formatting import format_number
from regstudio.gui.exporting.dialog import FigureDialog
from regstudio.gui.training.view import TrainView
from regstudio.training.path_run import get_path_run
from tests.gui.test_exporting import find_visible_widget, submit_save_path


@pytest.fixture
def ridge_user(user):
    user.open_example("line")
    user.select_item(user.window.model_panel.model_selector, "ridge")
    user.train_model()
    return user


def list_pane_names(user):
    return [card.pane.name for card in user.window.list_visible_cards()]


def test_timeline_scrubs_penalties_and_returns_to_result(ridge_user):
    user, view = ridge_user, ridge_user.window.findChild(TrainView)
    run, timeline, pane_names = user.session.run, view.timeline, list_pane_names(user)
    path_run, equation = get_path_run(run), view.readout.equation_label.get_text()
    assert user.session.build_scene().run is run
    assert (timeline.slider.value(), timeline.slider.maximum()) == (path_run.final_step, 79)
    user.click_widget(timeline.forward_button)
    assert user.get_layer("path", "cursor").value == path_run.penalties[path_run.final_step + 1]
    timeline.slider.setValue(70)
    user.wait_until_idle()
    assert timeline.position_label.get_text() == f"penalty {format_number(path_run.penalties[70])}"
    assert user.get_layer("penalty", "cursor").value == path_run.penalties[70]
    assert view.readout.equation_label.get_text() != equation
    assert list_pane_names(user) == pane_names
    assert user.session.run is run
    user.click_widget(timeline.end_button)
    assert view.readout.equation_label.get_text() == equation
    user.click_widget(timeline.play_button)
    user.wait_until(lambda: not user.window.player.is_playing)
    assert user.session.build_scene().run is run


def test_click_on_curve_makes_one_run_and_one_undo_step(ridge_user):
    user, session = ridge_user, ridge_user.session
    original_project, undo_depth = session.project, len(session.history.undo_stack)
    for run_count, penalty in ((2, 10), (3, 0.01)):
        user.click_plot(
            "penalty", penalty, sum(user.get_card("penalty").figure.plots[0].y.limits) / 2
        )
        run = user.finish_training()
        assert run.estimator.options.penalty == pytest.approx(penalty, rel=0.1)
        assert user.get_layer("penalty", "penalty").value == session.project.options.penalty
        assert len(session.runs) == run_count
        assert len(session.history.undo_stack) == undo_depth + run_count - 1
    session.undo_edit()
    session.undo_edit()
    assert session.project is original_project
    assert session.run is original_project.runs[0]


def test_result_documents_ignore_path_cursor(ridge_user, tmp_path):
    ridge_user.window.player.seek_step(70)
    ridge_user.trigger_action("export_history")
    submit_save_path(ridge_user, tmp_path / "history.csv")
    ridge_user.wait_until_idle()
    assert len((tmp_path / "history.csv").read_text("utf-8").splitlines()) == 2


def test_dialog_offers_animation_and_keeps_title_within_project(ridge_user):
    user = ridge_user

    def open_dialog():
        user.trigger_action("export_figure")
        return find_visible_widget(user, FigureDialog)

    dialog = open_dialog()
    assert dialog.format_picker.find_value(".gif") >= 0
    user.type_text(dialog.style_form.editors["title"].control, "Figure 1")
    dialog.reject()
    dialog = open_dialog()
    assert dialog.style_form.editors["title"].control.text() == "Figure 1"
    dialog.reject()
    user.session.open_project(user.session.project)
    user.wait_until_idle()
    dialog = open_dialog()
    assert dialog.request.style.title is None
    dialog.reject()
