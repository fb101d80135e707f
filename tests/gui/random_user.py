"""A seeded monkey test that performs random GUI actions, including during training.

python -m tests.gui.random_user SEED ACTIONS
"""

import faulthandler
import math
import os
import random
import sys
import tempfile
import time
import traceback
from collections import deque
from pathlib import Path

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QPointF, QSettings, Qt, QThread, QTimer
from PySide6.QtGui import QAction, QContextMenuEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QScrollBar,
    QTabBar,
    QWidget,
)

from regstudio.analysis.step_summary import summarize_step
from regstudio.data.reading import ReadOptions
from regstudio.figures.spec import Line, Points
from regstudio.gui.compare.view import CompareView
from regstudio.gui.features import build_window
from regstudio.gui.plots.view import PlotView
from regstudio.project.opening import open_file
from regstudio.training.playback_speed import PlaybackSpeed

TEXTS = [
    *("", "0", "1", "2", "3", "7", "40", "0.01", "0.3", "0.9", "-1", "1e9", "1e-12", "nan", "x"),
    *("w=1, b=2", "4, 3", "a*x+b", "a*exp(-b*x)+c", "<b>&", "=1+1", "$x$", "> 2", "2024-02-03"),
    *("x + x^2", "log(x)", "spline(x, 3)", "kind*when", "log(a & b) + kind:<i>size</i>"),
]
KEYS = [Qt.Key.Key_Return, Qt.Key.Key_Delete, Qt.Key.Key_Down, Qt.Key.Key_Escape, Qt.Key.Key_F2]
MODIFIERS = [Qt.KeyboardModifier.NoModifier] * 3 + [
    Qt.KeyboardModifier.ShiftModifier,
    Qt.KeyboardModifier.ControlModifier,
]
LEFT_BUTTON = Qt.MouseButton.LeftButton
HANG_TIMEOUT_SECONDS = 30


def write_tables(directory):
    generator = np.random.default_rng(0)
    lines = ["when,kind,<i>size</i>,a & b,id,price"]
    for row in range(80):
        size = "" if row % 17 == 3 else f"{generator.lognormal(4):.1f}"
        cells = (f"2024-{row % 12 + 1:02}-{row % 28 + 1:02}", "xyz"[row % 3], size, row % 2)
        lines.append(",".join(map(str, (*cells, f"00{row}", generator.integers(1e5, 1e7)))))
    tables = {"mixed": "\n".join(lines), "one": "x,y\n1,2\n", "flat": "x,y\n1,5\n1,5\n1,5\n"}
    lines = ["dose,site,years,trials,count,sick"]
    for row in range(40):
        cells = (
            row / 4,
            "abc"[row % 3],
            1.5 + row % 4,
            6 + row % 2,
            generator.binomial(6, row / 50),
        )
        lines.append(",".join(map(str, (*cells, "yes" if row > 24 else "no"))))
    tables["outcomes"] = "\n".join(lines)
    for name, text in {**tables, "empty": "", "ragged": "x,y\n1,2\n3,4,5\n6,7\n"}.items():
        (directory / f"{name}.csv").write_text(text)


class RandomUser:
    def __init__(self, window, seed, directory):
        self.window, self.session, self.directory = window, window.session, directory
        self.random = random.Random(seed)
        self.recent_actions = deque(maxlen=25)
        self.errors = []
        self.action_count = self.mid_run_action_count = 0
        self.trained_models = set()
        write_tables(directory)
        self._is_running = False

    def run_actions(self, action_count):
        previous_hook, sys.excepthook = sys.excepthook, self._record_error
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        self._is_running = True
        self._handle_modal_dialog()
        try:
            while self.action_count < action_count and not self.errors:
                self.perform_action()
                if self.random.random() < 0.2:  # Act again before pending events are processed.
                    self.perform_action()
                self._process_events(self.random.choice([0, 0, 1, 5, 25]))
                self.check_invariants(include_panes=self.random.random() < 0.15)
        finally:
            self._is_running = False
            faulthandler.cancel_dump_traceback_later()
            sys.excepthook = previous_hook
            for dialog in self.window.findChildren(QDialog):
                dialog.reject()
        assert not self.errors, "\n".join([*self.recent_actions, *self.errors])

    def _record_error(self, *error):
        self.errors.append("".join(traceback.format_exception(*error)))

    def _process_events(self, duration_ms):
        # Unlike `QTest.qWait`, `time.sleep` releases the GIL to the workers.
        deadline = time.perf_counter() + duration_ms / 1000
        while True:
            QCoreApplication.processEvents()
            QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            if time.perf_counter() >= deadline:
                return
            time.sleep(0.001)

    def _handle_modal_dialog(self):
        """Perform actions from a timer while a modal event loop blocks `run_actions`."""
        if self._is_running:
            QTimer.singleShot(30, self._handle_modal_dialog)
            if QThread.currentThread().loopLevel() > 0:
                self.perform_action()

    def perform_action(self):
        self.action_count += 1
        self.mid_run_action_count += self.window.trainer.is_busy
        self.trained_models |= {run.estimator.name for run in self.session.runs}
        faulthandler.dump_traceback_later(HANG_TIMEOUT_SECONDS, exit=True, file=sys.__stderr__)
        scope = QApplication.activePopupWidget() or QApplication.activeModalWidget()
        if isinstance(scope, QFileDialog):
            self._choose_file(scope)
        elif isinstance(scope, QMenu) and self.random.random() < 0.8:
            self._trigger_random_action(
                scope.findChildren(QAction) + scope.actions(), menu_to_close=scope
            )
        elif scope is not None and self.random.random() < 0.25:
            self.recent_actions.append(f"close {type(scope).__name__}")
            scope.close()
        elif scope is None and self.session.project and self.random.random() < 0.12:
            self._change_response()
        elif scope is None and self.random.random() < 0.3:
            self._use_menus()
        else:
            self._use_random_control(scope or self.window)

    def _change_response(self):
        """Use the target picker or a control of the family, or open a table that suits them."""
        role_pickers, sample = self.window.data_panel.role_pickers, self.random.random()
        pickers = role_pickers.response_pickers
        controls = [
            control
            for control in (role_pickers.target_picker, *vars(pickers).values())
            if isinstance(control, QComboBox | QAbstractButton) and control.isVisible()
        ]
        if sample < 0.12:
            self.recent_actions.append("open outcomes.csv")
            self.session.open_project(open_file(self.directory / "outcomes.csv", ReadOptions()))
        elif sample < 0.2 or not controls:
            self._trigger_random_action([self.window.menus.actions["choose_family"]])
        else:
            control = self.random.choice(controls)
            self.recent_actions.append(f"response {control.accessibleName()}")
            is_combo_box = isinstance(control, QComboBox)
            (self._select_random_item if is_combo_box else self._click_button)(control)

    def _choose_file(self, dialog):
        is_saving = dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave
        suffix = Path([*dialog.selectedFiles(), "out"][0]).suffix
        paths = sorted(path for path in self.directory.iterdir() if path.is_file())
        input_paths = [path for path in paths if path.suffix in (".csv", ".regstudio")]
        path = (
            self.directory / f"out{self.action_count}{suffix}"
            if is_saving
            else self.random.choice(input_paths)
        )
        self.recent_actions.append(f"file {path.name}")
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        dialog.close()

    def _use_menus(self):
        if self.random.random() < 0.3 and self.session.project:
            if self.random.random() < 0.3:
                self._select_random_item(self.window.model_panel.model_selector)
            self.window.player.set_pace(PlaybackSpeed(self.random.choice([math.inf, 300, None])))
            self._trigger_random_action([self.window.menus.actions["train"]])
            return
        menus = self.window.menuBar().findChildren(QMenu)
        for menu in menus:
            menu.aboutToShow.emit()
        self._trigger_random_action(
            [action for menu in menus if menu.isEnabled() for action in menu.actions()]
        )

    def _trigger_random_action(self, actions, menu_to_close=None):
        candidates = [
            action
            for action in actions
            if action.isEnabled() and action.isVisible() and not action.isSeparator()
        ]
        candidates = [action for action in candidates if action.objectName() != "quit"]
        if menu_to_close is not None:
            menu_to_close.close()
        if candidates:
            action = self.random.choice(candidates)
            self.recent_actions.append(f"menu {action.text()}")
            action.trigger()

    def _use_random_control(self, scope):
        handlers = {
            PlotView: self._use_plot,
            QAbstractButton: self._click_button,
            QComboBox: self._select_random_item,
            QLineEdit | QPlainTextEdit: self._type_random_text,
            QAbstractItemView: self._use_item_view,
            QTabBar | QAbstractSlider: self._click_random_point,
        }
        widgets = [
            widget
            for widget in scope.findChildren(QWidget)
            if widget.isVisible() and widget.isEnabled() and not isinstance(widget, QScrollBar)
        ]
        candidates = [
            (handler, widget)
            for widget_type, handler in handlers.items()
            for widget in widgets
            if isinstance(widget, widget_type)
        ]
        if candidates:
            handler, widget = self.random.choice(candidates)
            self.recent_actions.append(
                f"{handler.__name__} {type(widget).__name__} {widget.accessibleName()}"
            )
            handler(widget)

    def _get_random_point(self, widget):
        size = (max(widget.width(), 1), max(widget.height(), 1))
        return QPoint(*map(self.random.randrange, size))

    def _click_button(self, button):
        menu = button.menu() if hasattr(button, "menu") else None
        if menu is None:
            button.click()
        else:
            menu.popup(button.mapToGlobal(QPoint()))

    def _click_random_point(self, widget):
        QTest.mouseClick(
            widget, LEFT_BUTTON, self.random.choice(MODIFIERS), self._get_random_point(widget)
        )

    def _select_random_item(self, combo_box):
        if combo_box.count():
            combo_box.setCurrentIndex(self.random.randrange(combo_box.count()))
            self.recent_actions.append(f"  {combo_box.currentText()}")
            combo_box.activated.emit(combo_box.currentIndex())

    def _type_random_text(self, field):
        text = self.random.choice(TEXTS)
        self.recent_actions.append(f"  {text!r}")
        field.setFocus()
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Backspace)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def _use_item_view(self, view):
        viewport, sample = view.viewport(), self.random.random()
        position = self._get_random_point(viewport)
        QTest.mouseClick(viewport, LEFT_BUTTON, self.random.choice(MODIFIERS), position)
        if sample < 0.2:
            QTest.mouseDClick(viewport, LEFT_BUTTON, pos=position)
        elif sample < 0.4:
            QTest.keyClick(view, self.random.choice(KEYS))
        elif sample < 0.7:
            event = QContextMenuEvent(
                QContextMenuEvent.Reason.Mouse, position, viewport.mapToGlobal(position)
            )
            QApplication.sendEvent(viewport, event)

    def _use_plot(self, view):
        viewport, sample, modifiers = (
            view.viewport(),
            self.random.random(),
            self.random.choice(MODIFIERS),
        )
        start, end = self._get_random_point(viewport), self._get_random_point(viewport)
        point_layers = [
            layer for layer in view.canvas.plot.layers if isinstance(layer, Points) and len(layer.x)
        ]
        if point_layers and self.random.random() < 0.5:
            layer = self.random.choice(point_layers)
            index = self.random.randrange(len(layer.x))
            marker_position = view.map_data_to_widget(layer.x[index], layer.y[index])
            start = (
                marker_position.toPoint() if _contains_point(viewport, marker_position) else start
            )
        QTest.mouseMove(viewport, start)
        if sample < 0.4:
            QTest.mouseClick(viewport, LEFT_BUTTON, modifiers, start)
        elif sample < 0.7:
            QTest.mousePress(viewport, LEFT_BUTTON, modifiers, start)
            for position in ((start + end) / 2, end):
                QTest.mouseMove(viewport, position)
            QTest.mouseRelease(viewport, LEFT_BUTTON, modifiers, end)
        else:
            angle_delta = QPoint(0, self.random.choice([-2400, -240, 240, 2400]))
            positions = QPointF(start), QPointF(viewport.mapToGlobal(start))
            other_arguments = (
                Qt.MouseButton.NoButton,
                modifiers,
                Qt.ScrollPhase.NoScrollPhase,
                False,
            )
            QApplication.sendEvent(
                viewport, QWheelEvent(*positions, QPoint(), angle_delta, *other_arguments)
            )

    def check_invariants(self, include_panes):
        """Assert that the window's state is consistent with the project."""
        window, session, project = self.window, self.session, self.session.project
        if project is None or self.errors:
            return
        action_log = "\n".join(self.recent_actions)
        assert window.model_panel.model_selector.value == project.model, action_log
        numbers = [run.number for run in session.runs]
        run_states = [
            (run.number, run.estimator.name, run.last_step, run.message) for run in session.runs
        ]
        assert len(set(numbers)) == len(numbers), f"{action_log}\n{run_states}"
        assert all(run.has_ended for run in project.runs), action_log
        assert np.isin(session.selected_row_ids, project.table.row_ids).all(), action_log
        if include_panes and not window.trainer.is_busy:
            window.player.pause_playback()
            self._check_panes(action_log)

    def _check_panes(self, action_log):
        window, session = self.window, self.session
        progress_bar, deadline, progress = window.findChild(CompareView).progress_bar, 0, None
        while not session.is_idle:
            # A comparison may take long, so the timeout restarts whenever it reports progress.
            if progress_bar.value() != progress:
                deadline, progress = (
                    time.perf_counter() + HANG_TIMEOUT_SECONDS,
                    progress_bar.value(),
                )
                faulthandler.dump_traceback_later(
                    HANG_TIMEOUT_SECONDS, exit=True, file=sys.__stderr__
                )
            if window.trainer.is_busy or window.player.is_playing:
                return
            assert time.perf_counter() < deadline, f"Timed out waiting for is_idle:\n{action_log}"
            self._process_events(2)
        scene = session.build_scene()
        if scene is None or window.trainer.is_busy or self.errors:
            return
        if (
            session.run is not None
            and not (session.comparisons or session.manual_fit)
            and window.train_view.isVisible()
        ):
            readout = summarize_step(scene.run, scene.step)  # It may be on a penalty path.
            equation = window.train_view.readout.equation_label.get_text()
            assert equation == readout.equation, action_log
        for card in window.list_visible_cards():
            if card.figure.plots and not card.pane.is_slow(scene):
                expected = card.pane.build_figure(scene, card.pane_state)
                assert _serialize_coordinates(card.figure) == _serialize_coordinates(expected), (
                    f"{card.pane.name} is stale:\n{action_log}"
                )


def _contains_point(widget, point):
    return 0 <= point.x() < widget.width() and 0 <= point.y() < widget.height()


def _serialize_coordinates(figure):
    layers = (layer for plot in figure.plots for layer in plot.layers)
    return [
        (layer.x.tobytes(), layer.y.tobytes())
        for layer in layers
        if isinstance(layer, Points | Line)
    ]


def main(seed, action_count):
    application = QApplication(["regstudio-random-user"])
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_DATA_HOME"] = directory
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
        window = build_window()
        window.show()
        user = RandomUser(window, seed, Path(directory))
        try:
            user.run_actions(action_count)
        finally:
            model_names = ", ".join(sorted(user.trained_models))
            print(
                f"seed {seed}: {user.action_count} actions, "
                f"{user.mid_run_action_count} in mid-run; {model_names}"
            )
            window.close_guards.clear()
            window.close()
            # Qt's offscreen clipboard would destroy its content after Python has gone, and crash.
            application.clipboard().clear()
            application.processEvents()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
