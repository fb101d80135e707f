"""Cancellable background jobs. A task takes immutable input and accesses no widget."""

import sys
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from regstudio.errors import InputError
from regstudio.gui.frame_priority import hold_gui_priority, wait_for_gui_thread
from regstudio.gui.overrides import qt_override

ProgressReporter = Callable[[Any], None]
"""Reports progress to the GUI thread. It raises `JobCancelled` after cancellation."""


class JobCancelled(BaseException):
    """Derives from `BaseException`, so that `except Exception` does not catch it."""


class Job(QThread):
    """Signals arrive on the GUI thread; none but `ended` arrives after `request_cancellation`."""

    progress_reported = Signal(object)
    succeeded = Signal(object)
    rejected = Signal(object)
    """Carries the `InputError`. Any other exception goes to `sys.excepthook`."""
    ended = Signal()

    def __init__(self, task: Callable[[ProgressReporter], Any], parent: QObject) -> None:
        super().__init__(parent)
        self._task: Callable[[ProgressReporter], Any] | None = task
        self._result: Any = None
        self._error: Exception | None = None
        self.is_cancelled = False
        self.finished.connect(self._deliver_result)

    def request_cancellation(self) -> None:
        self.is_cancelled = True

    @qt_override
    def run(self) -> None:
        try:
            assert self._task is not None
            wait_for_gui_thread()
            self._result = self._task(self._report_progress)
        except JobCancelled:
            pass
        except Exception as error:
            self._error = error

    def _report_progress(self, progress: Any) -> None:
        wait_for_gui_thread()
        if self.is_cancelled:
            raise JobCancelled
        self.progress_reported.emit(progress)

    def _deliver_result(self) -> None:
        self.wait()
        result, error = self._result, self._error
        self._task = self._result = self._error = None
        if self.is_cancelled:
            pass
        elif error is None:
            with hold_gui_priority():
                self.succeeded.emit(result)
        elif isinstance(error, InputError):
            self.rejected.emit(error)
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        self.ended.emit()
        self.setParent(None)
        self.deleteLater()


class JobManager(QObject):
    """Owns every job, so that none is destroyed while it runs."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_closed = False
        self._jobs: list[Job] = []

    def start_job(
        self,
        task: Callable[[ProgressReporter], Any],
        on_success: Callable[[Any], None],
        on_input_error: Callable[[InputError], None],
        on_progress: Callable[[Any], None] | None = None,
    ) -> Job:
        """Run `task` in a new thread. The callbacks must be methods of a `QObject`."""
        job = Job(task, self)
        self._jobs.append(job)
        job.ended.connect(self._remove_job)
        job.succeeded.connect(on_success)
        job.rejected.connect(on_input_error)
        if on_progress is not None:
            job.progress_reported.connect(on_progress)
        if not self.is_closed:
            job.start()
        return job

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def shut_down_jobs(self) -> None:
        self.is_closed = True
        for job in self._jobs:
            job.request_cancellation()
        for job in self._jobs:
            job.wait()

    def _remove_job(self) -> None:
        job = self.sender()
        assert isinstance(job, Job)
        self._jobs.remove(job)


class LatestJobRunner(QObject):
    """Runs one job at a time. A submitted task supersedes the pending one."""

    succeeded = Signal(object)
    rejected = Signal(object)

    def __init__(self, jobs: JobManager, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._job: Job | None = None
        self._pending_task: Callable[[ProgressReporter], Any] | None = None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def submit_task(
        self, task: Callable[[ProgressReporter], Any], keep_current: bool = False
    ) -> None:
        """Schedule `task`, and cancel the running job unless `keep_current` is set.

        With `keep_current`, a continuous stream of submissions still delivers some results.
        """
        self._pending_task = task
        if self._job is None:
            self._start_pending_task()
        elif not keep_current:
            self._job.request_cancellation()

    def cancel_tasks(self) -> None:
        self._pending_task = None
        if self._job is not None:
            self._job.request_cancellation()

    def _start_pending_task(self) -> None:
        task, self._pending_task, self._job = self._pending_task, None, None
        if task is not None:
            self._job = self._jobs.start_job(task, self._on_job_succeeded, self._on_job_rejected)
            self._job.ended.connect(self._start_pending_task)

    def _on_job_succeeded(self, result: Any) -> None:
        self.succeeded.emit(result)

    def _on_job_rejected(self, error: InputError) -> None:
        self.rejected.emit(error)
