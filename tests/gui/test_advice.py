import numpy as np

from regstudio.gui.advice.feature import AdviceFeature


def test_advice_starts_new_run_and_tracks_selected_run(user):
    feature, session = user.window.findChild(AdviceFeature), user.session
    user.open_example("line")
    assert not feature.apply_button.isVisible()
    user.type_text(user.get_control("learning_rate"), "0.05")
    user.train_model()
    assert "0.02996" in user.window.run_list.status_panel.message_label.text()
    assert not feature.message_label.isVisible(), "the termination message states the cause"
    assert feature.apply_button.text() == "Use rate 0.015 and run again"

    user.click_widget(feature.apply_button)
    assert user.finish_training().outcome == "converged"
    assert "condition number 33" in feature.message_label.text()
    user.trigger_action("apply_advice")
    assert user.finish_training().number == 3
    assert not feature.apply_button.isVisible()

    session.show_run(1)
    user.wait_until_idle()
    assert feature.apply_button.isVisible()
    session.apply_edit("Exclude", session.project.with_excluded_rows(np.array([0]), True))
    session.show_run(1)
    user.wait_until_idle()
    assert not feature.apply_button.isVisible()
