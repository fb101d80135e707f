"""The training thread. It advances runs in time slices, up to a step limit."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, QThread, Signal

from regstudio.analysis.run_diff import compute_run_score
from regstudio.gui.frame_priority import wait_for_gui_thread
from regstudio.gui.overrides import qt_override
from regstudio.i18n import gettext, ngettext
from regstudio.training.loop import TrainingLoop
from regstudio.training.path_run import build_path_recording
from regstudio.training.run import Run
from regstudio.training.settings import MAX_STEP_COUNT

TIME_SLICE_SECONDS = 0.002
TrainingFactory = Callable[[], Sequence[TrainingLoop]]
"""Builds the training loops. It runs in the worker, so it may be slow or raise `InputError`."""


class TrainingWorker(QThread):
    steps_recorded = Signal()
    """`collect_runs` has new steps. Not emitted again until `collect_runs` is called."""
    failed = Signal(object)

    def __init__(self, training_factory: TrainingFactory, parent: QObject) -> None:
        super().__init__(parent)
        self._training_factory = training_factory
        self._condition = threading.Condition()
        self._step_limit = 0.0
        self._is_stopping = self._is_signal_pending = False
        self._should_score = True
        self._scored_run_numbers: set[int] = set()
        self._runs: tuple[Run, ...] = ()

    def set_step_limit(self, step: float) -> None:
        """Allow the runs to advance up to and including `step`."""
        with self._condition:
            self._step_limit = step
            self._condition.notify()

    def request_stop(self, should_score: bool = True) -> None:
        """Stop after the current time slice. `should_score=False` skips the slow final scoring."""
        with self._condition:
            self._is_stopping, self._should_score = True, should_score
            self._condition.notify()

    def collect_runs(self) -> tuple[Run, ...]:
        """Return the latest snapshots of the runs, and re-enable `steps_recorded`."""
        self._is_signal_pending = False
        return self._runs

    @qt_override
    def run(self) -> None:
        loops: Sequence[TrainingLoop] = ()
        error_message = ""
        try:
            loops = self._training_factory()
            for loop in loops:
                loop.run.estimator.precompute_properties()
            self._score_and_publish_runs(loops)
            while next_loop := self._wait_for_next_training(loops):
                wait_for_gui_thread()
                step_count = min(self._step_limit, MAX_STEP_COUNT) - next_loop.run.last_step
                next_loop.advance_steps(max(math.floor(step_count), 1), TIME_SLICE_SECONDS)
                self._score_and_publish_runs(loops)
        except Exception as error:
            error_message = gettext("Failed: {error}", error=error)
            self.failed.emit(error)
        for loop in loops:
            if not loop.run.has_ended:
                loop.end_run("failed" if error_message else "stopped", error_message)
        self._score_and_publish_runs(loops)

    def _wait_for_next_training(self, loops: Sequence[TrainingLoop]) -> TrainingLoop | None:
        """Block until the loop with the fewest steps may advance, and return it.

        Return None if every run has ended or a stop was requested.
        """
        active_loops = [loop for loop in loops if not loop.run.has_ended]
        if not active_loops:
            return None
        next_loop = min(active_loops, key=lambda loop: loop.run.last_step)
        with self._condition:
            self._condition.wait_for(
                lambda: self._is_stopping or next_loop.run.last_step + 1 <= self._step_limit
            )
        return None if self._is_stopping else next_loop

    def _score_and_publish_runs(self, loops: Sequence[TrainingLoop]) -> None:
        runs = tuple(loop.run for loop in loops)
        unscored = [
            run for run in runs if run.has_ended and run.number not in self._scored_run_numbers
        ]
        for run in unscored:
            if run.last_step >= 0 and self._should_score:
                message = ngettext(
                    "Training has ended. Scoring {count:,} row…",
                    "Training has ended. Scoring {count:,} rows…",
                    len(run.design.y),
                )
                self._publish_runs(
                    tuple(
                        replace(other, outcome=None, message=message)
                        if other in unscored
                        else other
                        for other in runs
                    )
                )
                compute_run_score(run)
                build_path_recording(run)
            self._scored_run_numbers.add(run.number)
        self._publish_runs(runs)

    def _publish_runs(self, runs: tuple[Run, ...]) -> None:
        self._runs = runs
        if not self._is_signal_pending:
            self._is_signal_pending = True
            self.steps_recorded.emit()
