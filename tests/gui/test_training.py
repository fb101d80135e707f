import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt, QThread
from PySide6.QtTest import QTest

from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.user import LEFT_BUTTON


def test_gradient_descent_converges_to_least_squares(user):
    user.open_example("line")
    run = user.train_model()
    assert run.outcome == "converged"
    assert run.compute_coefficients(run.final_step) == pytest.approx([3.6536585366, 1.9146341463])
    assert user.window.train_view.readout.equation_label.get_text() == "y = 1.915·x + 3.654"
    assert "Converged" in user.window.run_list.status_panel.message_label.text()
    pane_names = [card.pane.name for card in user.window.list_visible_cards()]
    assert pane_names == ["fit", "surface", "loss", "parameters"]


def test_paused_run_advances_by_single_steps(user):
    user.open_example("line")
    timeline, readout = user.window.train_view.timeline, user.window.train_view.readout
    user.start_training(0.01)
    user.wait_until(lambda: user.session.run and timeline.play_button.isEnabled())
    user.click_widget(timeline.play_button)
    assert (user.session.run.last_step, readout.loss_label.get_text()) == (0, "MSE 171.04")

    for step in (1, 2):
        user.click_widget(timeline.forward_button)
        user.wait_until(lambda step=step: user.session.step == step)
    user.wait_until_idle()
    assert user.session.run.last_step == 2
    assert user.window.trainer.is_busy

    user.click_widget(timeline.back_button)
    assert readout.equation_label.get_text() == "y = 1.194·x − 0.1384"
    assert readout.updates_label.get_text().startswith(
        "Update:  w ← −0.194 − 0.01 × (−138.8) = 1.194 "
    )
    line = user.get_layer("fit", "run 1 at step 1")
    assert line.y == pytest.approx(1.19422 * line.x - 0.13837, abs=1e-4)
    assert user.get_layer("surface", "run 1").x == pytest.approx([1.19422])

    user.click_widget(user.window.model_panel.train_button)
    run = user.finish_training()
    assert (run.outcome, run.last_step) == ("stopped", 2)


def test_slider_seeks_and_play_replays_to_last_step(user):
    user.open_example("line")
    run, timeline = user.train_model(), user.window.train_view.timeline
    slider = timeline.slider
    QTest.mouseClick(slider, LEFT_BUTTON, pos=QPoint(slider.width() // 2, slider.height() // 2))
    user.wait_until_idle()
    assert user.session.step == pytest.approx(run.last_step / 2, rel=0.05)
    assert user.get_layer("parameters", "b").y[-1] == run.compute_coefficients(user.session.step)[0]

    displayed_steps = set()
    user.session.frame_scheduler.frame_finished.connect(
        lambda _: displayed_steps.add(user.session.step)
    )
    QTest.mouseClick(timeline.play_button, LEFT_BUTTON)
    user.wait_until(lambda: not user.window.player.is_playing)
    assert len(displayed_steps) > 1
    assert user.session.step == run.last_step


def test_early_stopping_is_shown_and_the_best_step_restored(user):
    user.open_example("curve")
    run = user.train_model()
    assert run.outcome == "stopped_early"
    assert user.session.step == run.best_step == run.last_step - 300
    assert user.get_layer("loss", "best step").x == [run.best_step]
    assert "no gain in 300 steps" in user.get_card("loss").caption_label.get_text()
    assert run.recording.validation.values[-1] > 2 * run.recording.validation.values.min()

    user.window.player.seek_step(run.best_step + 40)
    user.wait_until_idle()
    assert "patience 40 of 300" in user.get_card("loss").caption_label.get_text()


def test_test_partition_is_hidden_until_run_ends(user):
    user.open_example("curve")
    user.start_training(1)
    user.wait_until(lambda: user.session.run)
    user.wait_until_idle()
    assert "test" not in [layer.label for layer in user.get_card("fit").figure.plots[0].layers]
    user.click_widget(user.window.model_panel.train_button)
    user.finish_training()
    assert len(user.get_layer("fit", "test").x) == 12


def test_divergence_message_reports_max_stable_learning_rate(user):
    user.open_example("line")
    user.type_text(user.get_control("learning_rate"), "0.5", press_enter=False)
    run = user.train_model()
    assert run.outcome == "diverged"
    assert "0.02996" in user.window.run_list.status_panel.message_label.text()
    assert np.isfinite(run.recording.loss.values).all()


def test_invalid_option_shows_error_and_blocks_training(user):
    user.open_example("line")
    user.type_text(user.get_control("learning_rate"), "fast")
    error_label = user.window.model_panel.forms[1].error_labels["learning_rate"]
    assert error_label.isVisible()
    assert "“fast”" in error_label.text()
    assert user.train_model() is None
    user.type_text(user.get_control("learning_rate"), "0.02")
    assert not error_label.isVisible()
    assert user.train_model().estimator.plan.learning_rate == 0.02


def test_step_limit_offers_exact_solver(user):
    user.open_example("line")
    user.type_text(user.get_control("steps"), "20")
    assert user.train_model().outcome == "step_limit"
    assert "has not converged" in user.window.run_list.status_panel.message_label.text()
    user.click_widget(user.window.run_list.status_panel.solve_button)
    assert user.finish_training().outcome == "solved"
    assert not user.get_control("learning_rate").isVisible()


def test_opening_project_during_training_discards_run_and_worker(user):
    user.open_example("line")
    user.start_training(30)
    user.wait_until(lambda: user.session.step > 2)
    user.open_example("population")
    user.wait_until(
        lambda: not any(thread.isRunning() for thread in user.window.findChildren(QThread))
    )
    assert user.session.runs == ()
    assert user.train_model().design.target.column == "elderly share"


def test_closing_during_training_stops_worker(user):
    user.open_example("line")
    user.type_text(user.get_control("steps"), "20000000")
    user.start_training(float("inf"))
    user.wait_until(lambda: user.session.step > 100)
    assert user.window.close()
    assert not any(thread.isRunning() for thread in user.window.findChildren(QThread))


def test_f5_trains_and_undo_removes_run(user):
    user.open_example("population")
    user.select_item(user.window.train_view.timeline.speed_selector, PlaybackSpeed(math.inf))
    user.select_item(user.get_control("optimizer"), "adam")
    user.window.activateWindow()
    user.wait_until(user.window.isActiveWindow)
    user.press_key(Qt.Key.Key_F5)
    assert user.finish_training().estimator.method_label == "adam"
    user.trigger_action("undo")
    assert user.session.runs == ()
    user.trigger_action("redo")
    assert user.session.run.number == 1


def test_changing_degree_resets_incompatible_initial_values(user):
    user.open_example("line")
    user.type_text(user.get_control("degree"), "2")
    assert user.train_model().estimator.coefficient_names == ("intercept", "x", "x^2")


def test_training_moves_focus_so_space_pauses_playback(user):
    user.open_example("line")
    user.type_text(field := user.get_control("learning_rate"), "0.02", press_enter=False)
    user.window.player.set_pace(PlaybackSpeed(1))
    user.press_key(Qt.Key.Key_F5)
    user.wait_until(lambda: user.session.run and user.window.player.is_playing)
    user.press_key(Qt.Key.Key_Space)
    assert (field.text(), user.window.player.is_playing) == ("0.02", False)
    assert user.window.trainer.is_busy


def test_undoing_exclusion_restores_current_run(user):
    user.open_example("population")
    run = user.train_model()
    user.click_plot("fit", 15.17, 9.29)
    user.press_key(Qt.Key.Key_K, Qt.KeyboardModifier.ControlModifier)
    assert "has changed" in user.window.train_view.readout.updates_label.get_text()
    user.press_key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.run is run
