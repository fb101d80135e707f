"""Races, clicks and manual fits in the window, for a yes/no target."""

import math

import pytest
from PySide6.QtTest import QTest

from regstudio.gui.experiment.manual_fit import ManualFitTool
from regstudio.gui.experiment.racing import RaceFeature
from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.user import LEFT_BUTTON


def test_newton_races_from_the_clicked_start(user):
    user.open_example("penguins")
    assert user.window.findChild(ManualFitTool).button.isHidden()
    user.trigger_action("manual_fit")
    assert "is for least squares" in user.window.banner.message_label.text()

    user.window.player.set_pace(PlaybackSpeed(math.inf))
    user.session.apply_edit("Set the steps", user.session.project.with_options(steps=10))
    user.wait_until_idle()
    plot = user.get_card("surface").figure.plots[0]
    user.click_plot("surface", *(low + 0.4 * (high - low) for low, high in plot.view_range))
    clicked_run = user.finish_training()
    race_feature = user.window.findChild(RaceFeature)
    user.click_widget(race_feature.button)
    QTest.mouseClick(race_feature.popover.confirm_button, LEFT_BUTTON)
    user.finish_training()
    runs = {run.name: run for run in user.session.runs[1:]}
    assert len(runs) == 7
    assert runs["Newton"].outcome == "converged"
    assert runs["Newton"].compute_coefficients(0) == pytest.approx(
        clicked_run.compute_coefficients(0)
    )
