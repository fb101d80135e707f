"""File > Generate data, and the refits of the bias-variance pane in the window."""

import threading

import numpy as np
import pytest

from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.gui.generating import refit_runner
from regstudio.gui.generating.dialog import GeneratorDialog


def submit_dialog(user, **texts):
    if user.window.findChild(GeneratorDialog) is None:
        user.trigger_action("generate_data")
    dialog = user.window.findChild(GeneratorDialog)
    for name, text in texts.items():
        user.type_text(dialog.editors[name].control, text, press_enter=False)
    user.click_widget(dialog.generate_button)
    return dialog


def list_visible_errors(dialog):
    return [name for name, label in dialog.error_labels.items() if label.isVisible()]


def test_errors_appear_beside_their_fields(user):
    dialog = submit_dialog(user, noise="-1", row_count="many")
    assert list_visible_errors(dialog) == ["noise", "row_count"]
    submit_dialog(user, noise="0", row_count="12", formula="sqrt(-x)")
    assert list_visible_errors(dialog) == ["formula"]
    assert user.session.project is None

    submit_dialog(user, x_min="-4", x_max="-1")
    x, y = (column.values for column in user.session.project.table.columns)
    assert len(x) == 12
    np.testing.assert_allclose(y, np.sqrt(-x))
    curve = user.get_layer("fit", "true curve")
    np.testing.assert_allclose(curve.y, np.sqrt(-curve.x))


def test_close_guard_keeps_the_open_project(user):
    user.open_example("line")
    project = user.session.project
    user.window.close_guards.append(lambda: False)
    submit_dialog(user)
    assert user.session.project is project


@pytest.fixture
def release_event(user, monkeypatch):
    """Each refit after the third waits, cancellably, until the returned event is set."""
    event, compute_refit = threading.Event(), refit_runner.compute_refit

    def compute_when_released(spec, X, index, check_cancelled):
        assert threading.current_thread() is not threading.main_thread()
        while index >= 3 and not event.wait(timeout=0.01):
            check_cancelled()
        return compute_refit(spec, X, index, check_cancelled)

    monkeypatch.setattr(refit_runner, "compute_refit", compute_when_released)
    submit_dialog(user)
    user.train_model()
    user.window.train_view.pane_grid.show_pane("bias-variance")
    user.window.train_view.pane_grid.find_card("bias-variance").set_choice("refits", "10")
    return event


def test_refits_arrive_pause_and_resume(user, release_event):
    card = user.window.train_view.pane_grid.find_card("bias-variance")
    user.wait_until(lambda: card.figure.caption.startswith("3 of 10 refits"))
    card.set_choice("paused", "on")
    user.wait_until_idle()
    assert card.figure.caption.startswith("paused at 3 of 10")

    release_event.set()
    card.set_choice("paused", "")
    user.wait_until_idle()
    expected = PANES["bias-variance"].build_figure(
        Scene.from_final_step(user.session.run), card.pane_state
    )
    assert card.figure.caption == expected.caption
    assert np.array_equal(user.get_layer("bias-variance", "mean").y, expected.plots[0].layers[2].y)


def test_hiding_the_pane_cancels_its_job(user, release_event):
    user.wait_until(lambda: user.get_card("bias-variance").figure.caption.startswith("3 of"))
    user.show_view("results")
    assert [len(refits) for refits in user.session.refits.values()] == [3]
