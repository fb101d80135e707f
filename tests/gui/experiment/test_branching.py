import math
import time

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from regstudio.gui.experiment.branching import BranchFeature
from regstudio.gui.experiment.racing import RaceFeature
from regstudio.gui.training.worker import TrainingWorker
from regstudio.models.linear import LinearEstimator
from regstudio.training.estimator import Progress
from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.user import LEFT_BUTTON


def finish_live_run(user):
    user.wait_until(lambda: user.window.player.is_live and user.session.run)
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    user.window.player.start_playback()
    return user.finish_training()


def create_branch(user, **option_texts):
    feature = user.window.findChild(BranchFeature)
    user.window.player.set_pace(PlaybackSpeed(0.01))
    user.click_widget(feature.button)
    for name, text in option_texts.items():
        user.type_text(feature.popover.form.editors[name].control, text, press_enter=False)
    QTest.keyClick(feature.popover.focusWidget(), Qt.Key.Key_Return)
    return feature.popover


def pause_at_step(user, step):
    user.start_training(0.01)
    user.wait_until(lambda: user.session.run)
    for next_step in range(1, step + 1):
        user.window.player.step_forward()
        user.wait_until(lambda next_step=next_step: user.session.step == next_step)


def wait_for_branch(user, rate):
    user.wait_until(
        lambda: (
            user.session.live_runs
            and user.session.live_runs[0].estimator.plan.learning_rate == rate
        )
    )
    user.wait_until_idle()


def test_branch_at_earlier_step_uses_new_rate(user):
    user.open_example("line")
    assert not user.window.findChild(BranchFeature).button.isEnabled()
    parent = user.train_model()
    user.window.player.seek_step(60)
    create_branch(user, learning_rate="0.02")
    child = finish_live_run(user)
    assert user.session.runs == (parent, child)
    assert (child.parent_number, child.outcome) == (1, "converged")
    losses = (run.recording.loss.values for run in (child, parent))
    is_equal = [child_loss == parent_loss for child_loss, parent_loss in zip(*losses, strict=False)]
    assert is_equal.index(False) == 61
    assert user.session.project.options.learning_rate == 0.02

    slider = user.window.train_view.timeline.slider
    assert slider.branch_steps == [60]
    assert (
        slider.get_marker_tooltip(slider.map_step_to_x(60))
        == "Branched at step 60: learning rate 0.01 → 0.02"
    )
    assert user.get_layer("loss", "branch").value == 60


def test_popover_prefills_edits_and_names_unbranchable_options(user):
    user.open_example("line")
    user.train_model()
    user.window.player.seek_step(5)
    user.type_text(user.get_control("learning_rate"), "0.005")
    user.click_widget(user.get_control("standardize"))
    popover = create_branch(user)
    assert "“Standardize” cannot change" in popover.note_label.text()
    options = finish_live_run(user).estimator.options
    assert (options.learning_rate, options.standardize) == (0.005, False)


def test_invalid_value_keeps_popover_open(user):
    user.open_example("line")
    user.train_model()
    popover = create_branch(user, learning_rate="fast")
    assert popover.isVisible()
    assert "must be a number" in popover.form.error_labels["learning_rate"].text()
    QTest.keyClick(popover, Qt.Key.Key_Escape)
    assert not popover.isVisible()
    assert len(user.session.runs) == 1


def test_edit_during_training_creates_branch(user):
    user.open_example("line")
    user.start_training(30)
    user.wait_until(lambda: user.session.step >= 3)
    user.get_control("learning_rate").setText("0.02")
    QTest.keyClick(user.get_control("learning_rate"), Qt.Key.Key_Return)
    user.wait_until(lambda: user.session.run and user.session.run.segments)
    assert user.window.player.is_playing
    child = finish_live_run(user)
    parent, (segment,) = user.session.runs[0], child.segments
    assert (parent.outcome, child.estimator.plan.learning_rate) == ("stopped", 0.02)
    assert 3 <= segment.last_step <= parent.last_step
    assert user.window.train_view.timeline.slider.branch_steps == [segment.last_step]


def test_edit_before_first_step_restarts_run(user, monkeypatch):
    def iterate_loading(estimator, state):
        while True:
            time.sleep(0.01)
            yield Progress(status="Loading…")

    user.open_example("line")
    with monkeypatch.context() as patch:
        patch.setattr(LinearEstimator, "iterate_fit", iterate_loading)
        user.start_training(math.inf)
        user.wait_until(lambda: user.session.live_runs and user.session.live_runs[0].message)
    user.type_text(user.get_control("learning_rate"), "0.02")
    run = user.finish_training()
    assert (user.session.runs, run.segments, run.estimator.plan.learning_rate) == ((run,), (), 0.02)


def test_edits_while_paused_create_one_branch(user):
    user.open_example("line")
    pause_at_step(user, 2)
    user.select_item(user.get_control("optimizer"), "adam")
    user.wait_until(lambda: user.session.run.parent_number == 1)
    user.type_text(user.get_control("learning_rate"), "0.3")
    wait_for_branch(user, 0.3)
    user.type_text(user.get_control("learning_rate"), "0.2")
    wait_for_branch(user, 0.2)
    assert (user.window.player.is_playing, user.session.step) == (False, 2)
    child = finish_live_run(user)
    assert [run.number for run in user.session.runs] == [1, 2]
    assert (child.parent_number, child.estimator.plan.optimizer) == (1, "adam")
    assert len(child.segments) == 1


def test_replaced_branch_with_undelivered_steps_is_discarded(user):
    user.open_example("line")
    pause_at_step(user, 2)
    user.type_text(user.get_control("learning_rate"), "0.005")
    wait_for_branch(user, 0.005)
    user.window.trainer.set_step_limit(5)
    worker = user.window.findChildren(TrainingWorker)[-1]
    # Block the event loop, so that the window does not receive the new steps.
    while worker.collect_runs()[0].last_step < 5:
        time.sleep(0.001)
    user.type_text(user.get_control("learning_rate"), "0.004")
    wait_for_branch(user, 0.004)
    assert [run.number for run in user.session.runs] == [1, 2]


def test_unbranchable_edit_shows_message_and_preserves_run(user):
    user.open_example("line")
    pause_at_step(user, 1)
    user.click_widget(user.get_control("standardize"))
    assert "“Standardize” cannot change in mid-run" in user.window.banner.message_label.text()
    run = finish_live_run(user)
    assert (run.number, run.outcome, run.estimator.is_standardized) == (1, "converged", False)
    assert not user.window.banner.isVisible()


def test_race_runs_are_synchronized_live_and_in_replay(user):
    user.open_example("line")
    user.train_model()
    race_feature, player = user.window.findChild(RaceFeature), user.window.player
    player.set_pace(PlaybackSpeed(0.01))
    user.click_widget(race_feature.button)
    QTest.mouseClick(race_feature.popover.confirm_button, LEFT_BUTTON)
    user.wait_until(lambda: len(user.session.live_runs) == 6 and user.session.run)
    player.step_forward()
    user.wait_until(lambda: {run.last_step for run in user.session.live_runs} == {1})
    user.type_text(user.get_control("learning_rate"), "0.02")
    assert "A race keeps its settings" in user.window.banner.message_label.text()
    finish_live_run(user)

    player.seek_step(7)
    user.wait_until_idle()
    race_runs = user.session.runs[1:]
    for run in race_runs:
        assert user.get_layer("surface", run.name).x == pytest.approx(
            [run.compute_coefficients(7)[1]]
        )
        assert user.get_layer("loss", run.name).x[-1] == 7
    legend = [layer.label for layer in user.get_card("loss").figure.plots[0].layers if layer.label]
    assert legend == [*(run.name for run in race_runs), "lowest possible"]

    user.session.show_run(race_runs[-1].number, 7)
    user.session.undo_edit()
    assert len(user.session.runs) == 1


def test_branch_of_race_run_inherits_its_options(user):
    user.open_example("line")
    race_feature = user.window.findChild(RaceFeature)
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    user.trigger_action("race")
    QTest.keyClick(race_feature.popover.focusWidget(), Qt.Key.Key_Return)
    user.finish_training()
    adam = user.session.runs[-1]
    user.session.show_run(adam.number, 9)
    create_branch(user)
    assert (
        finish_live_run(user).recording.loss.values.tolist() == adam.recording.loss.values.tolist()
    )


def test_race_timeline_extends_to_longest_run(user):
    user.open_example("line")
    race_feature = user.window.findChild(RaceFeature)
    user.window.player.set_pace(PlaybackSpeed(math.inf))
    user.click_widget(race_feature.button)
    editors = race_feature.popover.form.editors
    user.select_item(editors["of"].control, "rates")
    user.type_text(editors["rates"].control, "0.5, 0.01")
    user.finish_training()
    slow_run, diverged_run = user.session.runs
    assert (slow_run.name, diverged_run.name, diverged_run.outcome) == (
        "rate 0.01",
        "rate 0.5",
        "diverged",
    )
    user.session.show_run(diverged_run.number)
    assert user.window.player.last_step == slow_run.last_step > diverged_run.last_step
