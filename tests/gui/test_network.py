import os
import signal

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.formatting import format_number
from regstudio.gui.network.checkpoint_panel import CheckpointComparisonFeature
from regstudio.models.network import model
from regstudio.models.network.process import get_shared_child

needs_tensorflow = pytest.mark.skipif(
    bool(model.NetworkEstimator.get_unavailable_reason()), reason="no TensorFlow"
)


@needs_tensorflow
def test_early_stop_shows_checkpoint_scores_and_can_continue(user):
    user.open_example("diabetes")
    feature = user.window.findChild(CheckpointComparisonFeature)
    assert not feature.card.isVisible()
    run = user.train_model()
    assert run.outcome == "stopped_early"
    assert {"predicted", "network", "loss", "norms"} <= {
        card.pane.name for card in user.window.list_visible_cards()
    }
    for row_index, step in ((1, run.best_step), (2, run.last_step)):
        assert feature.score_labels[Partition.TEST][row_index].text() == format_number(
            get_fit_result(run, step).scores[Partition.TEST].mse
        )
    user.click_widget(feature.last_button)
    assert user.session.step == run.last_step

    user.click_widget(feature.continue_button)
    continued_run = user.finish_training()
    assert (continued_run.parent_number, continued_run.last_step) == (run.number, 4 * run.last_step)
    assert feature.card.isVisible()
    assert not feature.continue_button.isVisible()
    assert (
        feature.last_button.text() == f"Last: epoch {len(continued_run.recording.validation) - 1}"
    )


@needs_tensorflow
def test_layers_option_updates_summary_and_diagram(user):
    user.open_example("boston")
    user.type_text(user.get_control("layers"), "52, 39, 26")
    assert "3,862 parameters in all" in user.window.model_panel.summary_label.text()
    assert user.get_layer("network", "weights").x.shape[1] == 2
    assert user.get_card("activations").figure.caption == "this network uses ReLU"


@needs_tensorflow
def test_child_exit_fails_run_and_stop_works_during_reload(user):
    user.open_example("diabetes")
    user.start_training(20)
    user.wait_until(lambda: user.session.run and user.session.run.last_step > 3)
    os.kill(get_shared_child().pid, signal.SIGTERM)
    run, status_label = user.finish_training(), user.window.model_panel.status_label
    assert run.outcome == "failed"
    assert run.last_step > 3
    assert "ended unexpectedly" in user.window.run_list.status_panel.message_label.text()

    user.start_training(np.inf)
    user.wait_until(lambda: "Loading TensorFlow" in status_label.text())
    user.click_widget(user.window.model_panel.train_button)
    user.finish_training()
    assert not get_shared_child().load_future.done()


def test_model_selector_reports_missing_tensorflow(request, monkeypatch):
    monkeypatch.setattr(model, "find_spec", lambda name: None)
    user = request.getfixturevalue("user")
    user.open_example("line")
    user.select_item(user.window.model_panel.model_selector, "network")
    assert user.window.model_panel.model_selector.currentText() == "Neural network (unavailable)"
    assert "needs TensorFlow" in user.window.model_panel.status_label.text()


def test_linear_descent_shows_checkpoint_comparison(user):
    user.open_example("curve")
    run, feature = user.train_model(), user.window.findChild(CheckpointComparisonFeature)
    assert feature.best_button.text() == f"Best: step {run.best_step:,}"
    user.trigger_action("continue_training")
    assert user.finish_training().last_step > run.last_step
