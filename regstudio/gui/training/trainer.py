"""Control of the training worker, and transfer of its runs to the session."""

import sys

from PySide6.QtCore import QObject, Signal

from regstudio.errors import InputError
from regstudio.gui.session_state import SessionState
from regstudio.gui.training.worker import TrainingFactory, TrainingWorker
from regstudio.i18n import gettext
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop
from regstudio.training.run import Run


class Trainer(QObject):
    """One group of runs is live at a time. A group is one run, or a race."""

    training_started = Signal(object)
    """Carries the first run, which has no steps yet unless it is a branch."""
    steps_recorded = Signal()
    state_changed = Signal()
    training_finished = Signal()

    def __init__(self, session: SessionState) -> None:
        super().__init__(session)
        self._session = session
        self._worker: TrainingWorker | None = None
        self._unfinished_workers: list[TrainingWorker] = []
        """The current worker, and aborted ones whose threads have yet to finish."""
        self._pending_factory: TrainingFactory | None = None
        self._handled_run_numbers: set[int] = set()
        self._edit_labels: dict[int, str] = {}
        """By run number, the label of the edit whose undo step the run joins."""
        self._unpaced_run_number: int | None = None
        self.live_run_numbers: tuple[int, ...] = ()
        """The runs of the live group."""
        self.input_error: InputError | None = None
        """The error that prevented the last training from recording a step."""
        session.project_closing.connect(self.abort_training)
        # Emit only after opening: a queued training would otherwise start on the old project.
        session.project_opened.connect(self.state_changed)
        session.project_changed.connect(self._clear_input_error)

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    @property
    def is_unpaced(self) -> bool:
        """Whether the live run advances at maximum speed, whatever the playback speed."""
        return self._unpaced_run_number in self.live_run_numbers

    def start_run(self) -> None:
        """Start one run with the project's settings."""
        self._start_run(None)

    def start_run_with_edit(self, label: str, project: Project, is_unpaced: bool = False) -> None:
        """Apply `project` and start one run. The edit and the run form one undo step, `label`.

        If `is_unpaced`, the run ignores the playback speed.
        """
        self._session.apply_edit(label, project)
        self._start_run(label, is_unpaced)

    def _start_run(self, edit_label: str | None, is_unpaced: bool = False) -> None:
        session, project = self._session, self._session.project
        if project is not None:
            design = session.next_estimator.design if session.next_estimator else None
            number = session.allocate_run_number()
            if edit_label is not None:
                self._edit_labels[number] = edit_label
            self._unpaced_run_number = number if is_unpaced else None
            self.start_group(lambda: [TrainingLoop(project.build_estimator(design), number)])

    def start_group(self, training_factory: TrainingFactory) -> None:
        """Start a group, once the live one (if any) has stopped."""
        if self._session.jobs.is_closed:
            return
        self._session.messages.dismiss_transient_message()
        if self._worker is not None:
            self._pending_factory = training_factory
            self._worker.request_stop()
            return
        self._worker = worker = TrainingWorker(training_factory, self)
        self._unfinished_workers.append(worker)
        self.live_run_numbers, self._handled_run_numbers, self.input_error = (), set(), None
        worker.steps_recorded.connect(self._collect_runs)
        worker.failed.connect(self._on_worker_failed)
        worker.finished.connect(self._on_worker_finished)
        worker.start()
        self.state_changed.emit()

    def set_step_limit(self, step: float) -> None:
        if self._worker is not None:
            self._worker.set_step_limit(step)

    def stop_training(self) -> None:
        self._pending_factory = None
        if self._worker is not None:
            self._worker.request_stop()

    def discard_run(self, run_number: int) -> None:
        """Exclude the live run `run_number` from the project, including uncollected steps."""
        if run_number in self.live_run_numbers:
            self._handled_run_numbers.add(run_number)

    def abort_training(self) -> None:
        """Stop the worker and ignore its remaining output, since the project is closing."""
        if self._worker is not None:
            self._worker.request_stop(should_score=False)
        self._worker = self._pending_factory = self.input_error = None
        self.live_run_numbers, self._edit_labels, self._unpaced_run_number = (), {}, None

    def shut_down_workers(self) -> None:
        self.abort_training()
        for worker in self._unfinished_workers:
            worker.wait()

    def _collect_runs(self) -> None:
        if self._worker is None or self.sender() is not self._worker:
            return
        runs = self._worker.collect_runs()
        is_first_batch = bool(runs) and not self.live_run_numbers
        self.live_run_numbers = tuple(run.number for run in runs)
        for run in runs:
            if run.has_ended and run.number not in self._handled_run_numbers:
                self._commit_run(run)
        self._session.set_live_runs(tuple(run for run in runs if not run.has_ended))
        if is_first_batch:
            self.training_started.emit(runs[0])
        self.steps_recorded.emit()

    def _commit_run(self, run: Run) -> None:
        """Move the ended `run` from the live runs to the project, unless it has no new step."""
        session = self._session
        if session.project is None:
            return
        self._handled_run_numbers.add(run.number)
        session.live_runs = tuple(
            other for other in session.live_runs if other.number != run.number
        )
        # A branch stopped before its first new step duplicates its parent.
        is_stopped_branch = run.segments and run.outcome == "stopped"
        if run.last_step > (run.segments[-1].last_step if is_stopped_branch else -1):
            if run.race_id is None:
                label = gettext("Train {run}", run=run.title)
            else:
                label = gettext("Race {number}", number=run.race_id)
            edit_label = self._edit_labels.pop(run.number, None)
            should_merge = run.race_id is not None or edit_label is not None
            self._add_run(run, edit_label or label, should_merge)
        elif run.outcome == "failed" and self.input_error is None:
            self.input_error = InputError(run.message)

    def _add_run(self, run: Run, label: str, should_merge: bool) -> None:
        """Add `run` as the undo step `label`, below the edit of a run that is still queued."""
        history = self._session.history
        assert history is not None
        project = history.project.with_run(run)
        last_label = history.undo_stack[-1].label if history.undo_stack else ""
        if last_label in self._edit_labels.values():
            history.undo_edit()
            history.apply_edit(label, history.project.with_run(run), should_merge)
            label, should_merge = last_label, False
        self._session.apply_edit(label, project, should_merge)

    def _on_worker_failed(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            sys.excepthook(type(error), error, error.__traceback__)
        elif self.sender() is self._worker:
            self.input_error = error

    def _on_worker_finished(self) -> None:
        worker = self.sender()
        assert isinstance(worker, TrainingWorker)
        worker.wait()
        self._unfinished_workers.remove(worker)
        if worker is self._worker:
            self._collect_runs()
            self._worker, pending_factory, self._pending_factory = None, self._pending_factory, None
            self.training_finished.emit()
            self.live_run_numbers = ()
            if pending_factory is None:
                self._edit_labels = {}
            self.state_changed.emit()
            if pending_factory is not None:
                self.start_group(pending_factory)
        worker.deleteLater()

    def _clear_input_error(self) -> None:
        if self.input_error is not None and not self.is_busy:
            self.input_error = None
            self.state_changed.emit()
