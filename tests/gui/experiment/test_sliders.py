"""Dragging the sliders of the degree, the penalty and the learning rate."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QStyle

from regstudio.data.terms import TermSpec
from regstudio.models.catalog import MODELS
from regstudio.models.least_squares import solve_least_squares
from regstudio.options import get_declared_options
from regstudio.slider_scale import SliderScale
from regstudio.training.loop import TrainingLoop
from regstudio.training.preview import FIRST_STEP_COUNT, is_truncated, iterate_previews
from tests.gui.user import LEFT_BUTTON


def open_curve(user, model="linear", **options):
    user.open_example("curve")
    options = {"solver": "descent", **options} if model == "linear" else options
    project = user.session.project.with_model(model, MODELS[model].options_type(**options))
    user.session.apply_edit("setup", project)
    user.wait_until_idle()


def map_value_to_x(slider, value):
    """Return the x coordinate of the handle's center at `value`."""
    handle_width = slider.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, slider)
    position, span = slider.scale.to_position(value), slider.width() - handle_width
    offset = QStyle.sliderPositionFromValue(slider.minimum(), slider.maximum(), position, span)
    return offset + handle_width // 2


def press_slider(user, name):
    slider = user.window.model_panel.get_editor(name).slider
    x = map_value_to_x(slider, slider.scale.to_value(slider.value()))
    QTest.mousePress(slider, LEFT_BUTTON, pos=QPoint(x, 5))
    slider.setFocus()
    return slider


def move_slider(slider, value):
    QTest.mouseMove(slider, QPoint(map_value_to_x(slider, value), 5))
    return slider.dragged_value


def release_slider(slider):
    QTest.mouseRelease(slider, LEFT_BUTTON)


def get_status(user):
    return user.window.model_panel.status_label.text()


def test_log_scale_rounds_values_and_extends_to_a_typed_value():
    scale = SliderScale(0.001, 2, is_log=True)
    position = scale.to_position(0.1)
    values = [scale.to_value(position + index * scale.key_step) for index in range(4)]
    assert values == [0.1, 0.13, 0.16, 0.2]
    assert scale.include_value(0.5) is scale
    assert scale.include_value(50) == SliderScale(0.001, 500, is_log=True)


@pytest.mark.parametrize("model", MODELS)
def test_declared_ranges_are_valid(model):
    for option in get_declared_options(MODELS[model].options_type).values():
        for position in option.slider.position_range if option.slider else ():
            option.validate_value(option.slider.to_value(position))


@pytest.mark.parametrize(
    ("model", "options", "name", "values"),
    [
        ("linear", {}, "learning_rate", (0.03, 0.7)),
        ("linear", {"batch_size": 8, "steps": 300}, "learning_rate", (0.3, 0.02)),
        ("linear", {"solver": "exact"}, "degree", (9, 4)),
        ("lasso", {"degree": 4}, "penalty", (0.5, 0.001)),
    ],
)
def test_release_makes_the_previewed_run_as_one_undo_step(user, model, options, name, values):
    open_curve(user, model, **options)
    session, slider = user.session, press_slider(user, name)
    project, undo_depth = session.project, len(session.history.undo_stack)
    for value in values:
        dragged_value = move_slider(slider, value)
        user.wait_until_idle()
        preview = session.preview_run
        assert getattr(preview.estimator.options, name) == dragged_value
        assert dragged_value == pytest.approx(value, rel=0.1)
        assert session.project is project
        assert session.runs == ()
    curve = user.get_card("fit").figure.plots[0].layers[-1]
    np.testing.assert_allclose(curve.y, preview.predict(curve.x[:, None], preview.final_step))

    release_slider(slider)
    run = user.finish_training()
    assert session.runs == (run,)
    assert session.preview_run is None
    assert run.outcome == preview.outcome
    np.testing.assert_array_equal(
        run.recording.snapshots.values, preview.recording.snapshots.values
    )
    assert getattr(session.project.options, name) == dragged_value
    assert len(session.history.undo_stack) == undo_depth + 1
    user.trigger_action("undo")
    assert session.project is project
    assert slider.value() != slider.scale.to_position(dragged_value)


def test_axes_are_constant_and_intermediate_values_are_skipped(user):
    open_curve(user)
    slider = press_slider(user, "learning_rate")
    move_slider(slider, 0.2)
    user.wait_until_idle()

    def list_view_ranges():
        cards = user.window.list_visible_cards()
        return [plot.view_range for card in cards for plot in card.figure.plots]

    view_ranges, previews = list_view_ranges(), set()
    user.session.frame_scheduler.frame_started.connect(
        lambda: previews.add(user.session.preview_run)
    )
    rates = [move_slider(slider, value) for value in (0.4, 0.01, 0.05, 1.5)]
    user.wait_until_idle()
    assert {run.estimator.options.learning_rate for run in previews} <= {rates[0], rates[-1]}
    assert user.session.preview_run.outcome == "diverged"
    assert "diverges" in get_status(user)
    assert len(view_ranges) == 4
    assert list_view_ranges() == view_ranges


def test_escape_cancels_and_drops_the_pending_preview(user):
    open_curve(user)
    run, project = user.train_model(), user.session.project
    slider = press_slider(user, "learning_rate")
    position = slider.value()
    assert position == slider.scale.to_position(run.estimator.plan.learning_rate)
    move_slider(slider, 0.5)
    user.wait_until_idle()
    move_slider(slider, 0.01)
    user.press_key(Qt.Key.Key_Escape)
    move_slider(slider, 0.3)
    release_slider(slider)
    user.wait_until_idle()
    assert user.session.project is project
    assert user.session.build_scene().run is run
    assert slider.value() == position
    assert user.get_control("learning_rate").text() == get_status(user) == ""


def test_consecutive_arrow_keys_make_one_run(user):
    open_curve(user, solver="exact")
    slider = user.window.model_panel.get_editor("degree").slider
    slider.setFocus()
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Left):
        QTest.keyClick(slider, key)
    user.wait_until(lambda: user.session.project.runs)
    user.finish_training()
    assert [run.estimator.options.degree for run in user.session.runs] == [3]


def test_truncated_preview_is_a_prefix_of_the_run(user):
    open_curve(user, learning_rate=0.001, steps=3 * FIRST_STEP_COUNT)
    project = user.session.project
    first = next(filter(None, iterate_previews(project.build_estimator(), 1)))
    run = TrainingLoop(project.build_estimator()).run_to_completion()
    assert is_truncated(first)
    assert first.last_step <= FIRST_STEP_COUNT
    expected_losses = run.recording.loss.values[: first.last_step + 1]
    np.testing.assert_array_equal(first.recording.loss.values, expected_losses)


def test_truncated_preview_is_labeled(user):
    open_curve(user, steps=10_000_000)
    move_slider(slider := press_slider(user, "learning_rate"), 0.01)
    user.wait_until(lambda: user.session.preview_run)
    assert f"cut short at step {user.session.preview_run.last_step:,}" in get_status(user)
    slider.cancel_drag()


def test_learning_rate_branches_a_live_run_once(user):
    open_curve(user, steps=200)
    user.start_training(1)
    user.wait_until(lambda: user.session.run)
    user.window.player.seek_step(1)
    user.wait_until(lambda: user.session.step == 1)
    slider = press_slider(user, "learning_rate")
    rate = [move_slider(slider, value) for value in (0.5, 0.02)][-1]
    assert "branch" in get_status(user)
    release_slider(slider)
    user.wait_until(lambda: user.session.run and user.session.run.number == 2)
    assert user.session.run.parent_number == 1
    assert user.session.run.estimator.plan.learning_rate == rate


def test_degree_replaces_a_live_run_which_undo_keeps(user):
    open_curve(user, steps=200)
    user.start_training(1)
    user.wait_until(lambda: user.session.run)
    move_slider(slider := press_slider(user, "degree"), 3)
    user.wait_until(lambda: user.session.preview_run)
    release_slider(slider)
    user.finish_training()
    runs = user.session.runs
    assert [(run.outcome, run.estimator.options.degree) for run in runs] == [
        ("stopped", 1),
        ("step_limit", 3),
    ]
    user.trigger_action("undo")
    assert user.session.runs == runs[:1]
    assert user.session.project.options.degree == 1


def test_slow_model_trains_only_on_release(user):
    open_curve(user, "boosting", steps=2)
    rate = move_slider(slider := press_slider(user, "learning_rate"), 0.5)
    user.wait_until_idle()
    assert user.session.preview_run is None
    assert "Release to train" in get_status(user)
    release_slider(slider)
    user.wait_until(lambda: user.session.run)
    user.window.trainer.stop_training()
    assert user.finish_training().estimator.options.learning_rate == rate


def test_another_edit_cancels_the_drag(user):
    open_curve(user)
    move_slider(slider := press_slider(user, "degree"), 3)
    user.session.apply_edit("model", user.session.project.with_model("ridge"))
    assert slider.dragged_value is None
    user.wait_until_idle()
    assert user.session.preview_run is None
    assert user.session.runs == ()


def test_degree_drag_keeps_the_panes_and_debounces_the_surface(user):
    open_curve(user, steps=50)
    session, surface_card = user.session, user.get_card("surface")

    def list_pane_names():
        return [card.pane.name for card in user.window.list_visible_cards()]

    def record_surface_figure():
        if session.preview_run is not None:
            figures.append(surface_card.figure)

    pane_names, initial_figure, figures = list_pane_names(), surface_card.figure, []
    session.frame_scheduler.frame_started.connect(record_surface_figure)
    slider = press_slider(user, "degree")
    move_slider(slider, 6)
    user.wait_until(lambda: surface_card.figure is not initial_figure)
    assert figures[0] is initial_figure
    assert list_pane_names() == pane_names
    assert any(len(choice.values or ()) >= 7 for choice in surface_card.figure.choices)

    release_slider(slider)
    user.finish_training()
    assert "surface" not in list_pane_names()


def test_factors_of_all_degrees_stay_cached(user):
    open_curve(user)
    design = user.session.next_estimator.design
    solutions = [solve_least_squares(design, TermSpec(degree)) for degree in range(1, 21)]
    assert solve_least_squares(design, TermSpec(1)) is solutions[0]


def test_neighboring_degrees_are_shown_without_waiting_for_a_job(user):
    open_curve(user, steps=20)
    session, slider = user.session, press_slider(user, "degree")
    move_slider(slider, 5)
    user.wait_until_idle()
    # No event is processed between the moves, so the job of degree 6 is still current at degree 4.
    for degree in (6, 4):
        move_slider(slider, degree)
        assert session.preview_run.estimator.options.degree == degree
    user.wait_until_idle()
    assert session.preview_run.estimator.options.degree == 4
    move_slider(slider, 9)
    move_slider(slider, 5)
    user.wait_until_idle()
    assert session.preview_run.estimator.options.degree == 5
    release_slider(slider)
    assert user.finish_training().estimator.options.degree == 5
