"""Play each lesson to its end. Expected values come from the worked examples' tutorials."""

import math
import re

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from regstudio.data.partitions import Partition
from regstudio.gui.experiment.branching import BranchFeature
from regstudio.gui.experiment.manual_fit import ManualFitTool
from regstudio.gui.lessons.controller import VIEW_NAMES
from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.models.network.model import NetworkEstimator
from regstudio.project.examples import load_examples
from regstudio.training.playback_speed import PlaybackSpeed
from tests.gui.user import LEFT_BUTTON

needs_tensorflow = pytest.mark.skipif(
    bool(NetworkEstimator.get_unavailable_reason()), reason="needs TensorFlow"
)


class LessonDriver:
    def __init__(self, user):
        self.user, self.session, self.window = user, user.session, user.window
        self.feature = user.window.findChild(LessonsFeature)
        self.panel = self.feature.panel
        user.window.showNormal()
        user.qtbot.wait(10)
        user.window.resize(1280, 680)

    def start_lesson(self, lesson_index):
        self.user.click_widget(list(self.feature.paths_by_button)[lesson_index])
        return self.read_step_text()

    def go_to_next_step(self):
        QTest.mouseClick(self.panel.next_button, LEFT_BUTTON)
        return self.read_step_text()

    def read_step_text(self):
        """Finish the step's runs at unlimited speed, and return the panel's text."""

        def is_finished():
            self.window.player.set_pace(PlaybackSpeed(math.inf))
            return not self.window.trainer.is_busy and self.session.is_idle

        self.user.wait_until(is_finished)
        assert (self.window.width(), self.window.height()) == (1280, 680)
        assert all(card.figure.plots for card in self.window.list_visible_cards())
        assert self.panel.result_label.property("role") == "notice"
        assert not self.panel.pending_label.isVisible()
        return f"{self.panel.text_label.text()}\n{self.panel.result_label.text()}"

    def finish_lesson(self):
        assert self.panel.next_button.text() == "Finish"
        self.user.click_widget(self.panel.next_button)
        assert not self.panel.isVisible()
        assert self.window.main_splitter.widget(0) is self.window.data_panel
        assert self.window.data_panel.isVisible()
        assert len(self.window.list_visible_cards()) == 4

    def find_run(self, name):
        return [run for run in self.session.runs if run.name == name][-1]

    def compute_mse(self, name, partition=Partition.TRAIN):
        run = self.find_run(name)
        row_slice = run.design.get_slice(partition)
        return np.mean(
            (run.predict(run.design.X[row_slice], run.final_step) - run.design.y[row_slice]) ** 2
        )


@pytest.fixture
def driver(user):
    return LessonDriver(user)


def contains_numbers(text, *expected_values):
    """Return whether `text` contains `expected_values` in order, to the digits it prints."""
    tokens = re.findall(r"−?\d[\d,]*(?:\.\d+)?", text)
    parsed_values = (
        (float(token.replace("−", "-").replace(",", "")), 10.0 ** -len(token.partition(".")[2]))
        for token in tokens
    )
    return all(
        any(
            abs(value - expected) <= min(0.5 * unit + 1e-6, 0.05 * abs(expected))
            for value, unit in parsed_values
        )
        for expected in expected_values
    )


def test_best_line_lesson_reports_expected_values(driver, user):
    assert contains_numbers(driver.start_lesson(0), 40, 1, 5, 2, 3, 4, -4)
    x, y = user.session.next_estimator.design.X[:, 0], user.session.next_estimator.design.y
    errors = [np.mean((y - w * x - b) ** 2) for b, w in user.session.manual_fit.pinned_lines]
    assert errors == pytest.approx([42.175, 12.525, 223.525])
    assert contains_numbers(driver.go_to_next_step(), *errors)
    assert len(user.get_layer("fit", "squares").x) == 40

    dx, dy = x - x.mean(), y - y.mean()
    expected_values = (
        x.mean(),
        y.mean(),
        dx @ dy,
        dx @ dx,
        1.9146341463,
        3.6536585366,
        11.8266158537,
    )
    assert contains_numbers(driver.go_to_next_step(), *expected_values)
    assert user.window.train_view.readout.loss_label.get_text() == "MSE 11.827"
    driver.go_to_next_step()
    assert [card.pane.name for card in user.window.list_visible_cards()] == [
        "fit",
        "surface",
        "slices",
    ]

    assert contains_numbers(
        driver.go_to_next_step(), -0.194, -0.205, 0.01, 1.19422, -0.13837, 171.044141, 42.16169
    )
    assert contains_numbers(driver.go_to_next_step(), 1.656136, -0.066131, 27.41283)
    assert pytest.approx(1 / 3, abs=0.01) == (1.656136 - 1.19422) / (1.19422 + 0.194)
    assert contains_numbers(driver.go_to_next_step(), 1.810085, 0.006972, 25.299119, 1.9146341463)
    assert (user.session.step, len(user.session.runs)) == (3, 1)
    assert contains_numbers(
        driver.go_to_next_step(), 0.001, 10_000, 1.9146341463, 3.6536585366, 11.8266158537
    )
    assert user.session.run.estimator.plan.learning_rate == 0.001
    assert user.get_card("loss").figure.plots[0].x.is_log
    driver.finish_lesson()


def test_optimizer_lesson_reports_expected_values(driver, user):
    assert contains_numbers(
        driver.start_lesson(1), 11.8266, 0.001, 150, driver.compute_mse("rate 0.001")
    )
    assert (np.diff(user.session.run.recording.loss.values) < 0).all()
    assert contains_numbers(driver.go_to_next_step(), 0.031, user.session.run.last_step, 0.02996)
    assert user.session.run.outcome == "diverged"
    assert (np.diff(user.session.run.recording.loss.values) > 0).all()

    text = driver.go_to_next_step()
    errors = [driver.compute_mse(f"rate {rate}") for rate in (0.001, 0.01, 0.028)]
    assert contains_numbers(text, *errors)
    assert errors == sorted(errors, reverse=True)
    assert driver.find_run("rate 0.031").outcome == "diverged"

    assert contains_numbers(driver.go_to_next_step(), 0.01, 60, driver.compute_mse("plain"))
    assert contains_numbers(
        driver.go_to_next_step(),
        90,
        60,
        driver.compute_mse("momentum"),
        driver.compute_mse("plain"),
    )
    assert driver.compute_mse("momentum") < driver.compute_mse("plain")
    assert [run.name for run in user.session.build_scene().get_overlay_runs()] == ["plain"]
    names = ("Plain", "Momentum", "Nesterov", "Adagrad", "RMSprop", "Adam")
    assert contains_numbers(driver.go_to_next_step(), 150, *map(driver.compute_mse, names))
    assert contains_numbers(driver.go_to_next_step(), 1, 0.3, user.session.run.last_step)
    assert user.session.run.outcome == "converged"

    driver.go_to_next_step()
    branch_feature = user.window.findChild(BranchFeature)
    user.click_widget(branch_feature.button)
    user.type_text(branch_feature.popover.form.editors["learning_rate"].control, "0.02")
    branch = user.finish_training()
    assert (branch.parent_number, branch.segments[0].last_step) == (1, 40)
    driver.finish_lesson()


@needs_tensorflow
def test_outlier_lesson_reports_expected_values(driver, user):
    text = driver.start_lesson(2)
    x, y = user.session.run.design.X[:, 0], user.session.run.design.y
    slope, intercept = np.polyfit(x, y, 1)
    assert contains_numbers(text, 17, 6, x[5], slope)
    assert np.sort(x)[-2] < 3
    assert abs(slope * x[5] + intercept - y[5]) < 0.1
    assert user.session.selected_row_ids.tolist() == [5]

    x, y = np.delete(x, 5), np.delete(y, 5)
    assert contains_numbers(
        driver.go_to_next_step(), 16, slope, -0.3558341479, np.corrcoef(x, y)[0, 1] ** 2
    )
    error = np.sqrt(np.polyfit(x, y, 1, cov=True)[1][0, 0])
    assert -0.3558 + error > 0
    assert contains_numbers(
        driver.go_to_next_step(), 0.07, 1000, -0.3558341479, 15.669317744, 9.780803, 9.780803
    )
    assert contains_numbers(driver.go_to_next_step(), 9.780803, 9.45611)
    assert contains_numbers(driver.go_to_next_step(), driver.compute_mse("cubic"), 8.0034563503)
    assert 8.009 < driver.compute_mse("cubic") < 8.036
    assert [run.name for run in user.session.build_scene().get_overlay_runs()] == [
        "line",
        "quadratic",
    ]

    text, losses = driver.go_to_next_step(), user.session.run.recording.loss.values
    assert contains_numbers(text, 10, 0.1, 19, losses[0], driver.compute_mse("network"), 9.780803)
    assert (losses[0], losses[-1]) == (pytest.approx(255, abs=10), pytest.approx(9.6, abs=0.2))
    text = driver.go_to_next_step()
    assert contains_numbers(
        text, 3000, driver.compute_mse("longer"), driver.compute_mse("cubic"), 19, 16
    )
    assert "lower than the cubic" in text
    driver.finish_lesson()


@needs_tensorflow
def test_boston_lesson_reports_expected_values(driver, user):
    def compute_validation_mse(name):
        return driver.compute_mse(name, Partition.VALIDATION)

    assert contains_numbers(
        driver.start_lesson(3), 506, 13, 303, 101, 102, compute_validation_mse("linear")
    )
    design = user.session.run.design
    X = design.X[:303]
    assert len(design.input_names) == 13
    pairs = np.column_stack([X[0], (X[0] - X.mean(axis=0)) / X.std(axis=0)])
    assert contains_numbers(driver.go_to_next_step(), *pairs.ravel())

    assert contains_numbers(
        driver.go_to_next_step(),
        52,
        39,
        26,
        0.07,
        32,
        50,
        3862,
        compute_validation_mse("50 epochs"),
    )
    text, validation_losses = driver.go_to_next_step(), user.session.run.recording.validation.values
    assert contains_numbers(
        text,
        driver.compute_mse("500 epochs"),
        validation_losses[-1],
        validation_losses.min(),
        validation_losses.argmin(),
    )
    assert 5 * driver.compute_mse("500 epochs") < validation_losses.min() < validation_losses[-1]

    text, validation_losses = driver.go_to_next_step(), user.session.run.recording.validation.values
    assert contains_numbers(
        text,
        5,
        len(validation_losses) - 1,
        compute_validation_mse("stopped"),
        validation_losses.min(),
        len(validation_losses) - 6,
    )
    assert user.session.run.outcome == "stopped_early"
    text = driver.go_to_next_step()
    assert contains_numbers(text, validation_losses.min(), validation_losses[-1])
    assert "lower than" in text

    text = driver.go_to_next_step()
    names = ("linear", "50 epochs", "stopped", "restored", "patient")
    test_errors = {name: driver.compute_mse(name, Partition.TEST) for name in names}
    assert contains_numbers(text, *test_errors.values())
    assert ("higher than" in text) == (test_errors["stopped"] > test_errors["50 epochs"])
    driver.finish_lesson()


def test_step_result_is_independent_of_navigation_order(driver, user):
    driver.start_lesson(0)
    user.select_item(driver.panel.step_picker, 6)
    assert contains_numbers(driver.read_step_text(), 1.810085, 0.006972, 25.299119)

    user.window.player.set_pace(PlaybackSpeed(0.01))
    QTest.mouseClick(driver.panel.next_button, LEFT_BUTTON)
    user.wait_until(lambda: user.session.live_runs)
    user.click_widget(user.window.model_panel.train_button)
    user.finish_training()
    assert "did not reach its end" in driver.panel.pending_label.text()
    user.type_text(user.get_control("degree"), "3")
    QTest.mouseClick(driver.panel.repeat_button, LEFT_BUTTON)
    user.wait_until(lambda: user.session.live_runs)
    user.select_item(driver.panel.step_picker, 1)
    driver.read_step_text()
    assert user.window.findChild(ManualFitTool).bar.isVisible()
    user.select_item(driver.panel.step_picker, 7)
    assert contains_numbers(driver.read_step_text(), 10_000, 1.9146341463)
    assert [run.name for run in user.session.runs] == ["three steps", "long run"]

    user.window.activateWindow()
    user.wait_until(user.window.isActiveWindow)
    user.press_key(Qt.Key.Key_Left, Qt.KeyboardModifier.AltModifier)
    user.wait_until(lambda: driver.panel.title_label.text() == "And a third")
    user.window.close_guards.clear()
    user.open_example("population")
    assert not driver.panel.isVisible()
    assert user.window.data_panel.isVisible()


def test_lesson_file_opens_and_invalid_file_preserves_project(driver, user, tmp_path, monkeypatch):
    (tmp_path / "springs.csv").write_text("load,length\n1,3\n2,5.5\n3,7\n4,9.5\n")
    path = tmp_path / "springs.toml"
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    lesson = 'data = "springs.csv"\n[[step]]\ntext = "<b>{rows}</b>"\ntrain = "fit"\n'
    path.write_text(lesson + 'result = "{w:2} per kg"\nview = "Results"')
    user.trigger_action("open_lesson")
    assert driver.read_step_text() == "<b>4</b>\n2.1 per kg"
    assert driver.panel.text_label.textFormat() == Qt.TextFormat.PlainText
    assert user.window.view_tabs.currentWidget().objectName() == "results"

    project = user.session.project
    path.write_text(lesson + 'panes = ["fits"]')
    user.open_file(path)
    assert "In step 1: There is no pane “fits”. Did you mean “fit”?" in (
        user.window.banner.message_label.text()
    )
    assert (user.session.project, driver.panel.isVisible()) == (project, True)


def test_opening_project_cancels_pending_step(driver, user):
    user.click_widget(list(driver.feature.paths_by_button)[1])
    assert user.window.trainer.is_busy
    QTest.mouseClick(driver.panel.next_button, LEFT_BUTTON)
    user.session.open_project(load_examples()["population"].open_project())
    assert not user.window.trainer.is_busy
    assert user.window.model_panel.train_button.text().startswith("Train")


def test_lesson_files_can_name_every_view(user):
    assert list(VIEW_NAMES.values()) == user.window.view_tabs.page_names
