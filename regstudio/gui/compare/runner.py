"""Runs one comparison at a time in the background, and stores its results in the project."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from regstudio.analysis.compare.evaluation import ProgressCallback
from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY, Comparison
from regstudio.errors import InputError
from regstudio.gui.frame_priority import wait_for_gui_thread
from regstudio.gui.jobs import Job, ProgressReporter
from regstudio.gui.session_state import SessionState
from regstudio.i18n import gettext

_REPORT_INTERVAL_SECONDS = 0.05


@dataclass
class _ProgressReporter(ProgressCallback):
    on_progress: ProgressReporter
    last_report_time: float = 0.0

    def report_progress(self, status: str, fraction: float) -> None:
        wait_for_gui_thread()
        if time.perf_counter() > self.last_report_time + _REPORT_INTERVAL_SECONDS:
            self.last_report_time = time.perf_counter()
            self.on_progress((status, fraction))

    def report_result(self, comparison: Comparison) -> None:
        self.on_progress(comparison)


class ComparisonRunner(QObject):
    state_changed = Signal()
    progress_changed = Signal(str, float)

    def __init__(self, session: SessionState, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._job: Job | None = None
        self.comparison_key = ""
        """The key of the latest comparison in `SessionState.comparisons`."""
        self.error_message = ""
        session.project_closing.connect(self._discard_job)
        session.project_changed.connect(self._show_stored_results)

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def start_comparison(
        self, comparison_key: str, task: Callable[[ProgressCallback], Comparison]
    ) -> None:
        self.cancel_comparison()
        self.comparison_key = comparison_key
        self._session.set_comparison(comparison_key, None)
        self._job = self._session.jobs.start_job(
            lambda on_progress: task(_ProgressReporter(on_progress)),
            self._on_job_update,
            self._on_job_rejected,
            self._on_job_update,
        )
        self._job.ended.connect(self._on_job_finished)
        self.state_changed.emit()
        self.progress_changed.emit(gettext("Preparing the folds…"), 0.0)

    def cancel_comparison(self) -> None:
        """Cancel the running comparison, and store its partial results."""
        was_busy = self.is_busy
        self._discard_job()
        if was_busy:
            self._store_results()

    def _discard_job(self) -> None:
        if self._job is not None:
            self._job.request_cancellation()
        self._job, self.error_message = None, ""
        self.state_changed.emit()

    def _store_results(self) -> None:
        """Add the results to the project as one edit, or show the stored ones if there are none."""
        project, comparison = (
            self._session.project,
            self._session.comparisons.get(self.comparison_key),
        )
        if (
            project
            and comparison
            and any(entry.validation_scores or entry.error_message for entry in comparison.entries)
        ):
            label = gettext("Sweep") if comparison.sweep_axis else gettext("Try all")
            self._session.apply_edit(label, project.with_comparison(comparison))
        self._show_stored_results()
        self.state_changed.emit()

    def _show_stored_results(self) -> None:
        session = self._session
        for key in (RANKING_KEY, SWEEP_KEY):
            stored_comparison = session.project.comparisons.get(key) if session.project else None
            is_running = self.is_busy and key == self.comparison_key
            if not is_running and stored_comparison is not session.comparisons.get(key):
                session.set_comparison(key, stored_comparison)

    def _on_job_update(self, update: Comparison | tuple[str, float]) -> None:
        if self._job is None or self.sender() is not self._job:
            return
        if isinstance(update, Comparison):
            self._session.set_comparison(self.comparison_key, update)
            self.state_changed.emit()
        else:
            self.progress_changed.emit(*update)

    def _on_job_rejected(self, error: InputError) -> None:
        self.error_message = str(error)

    def _on_job_finished(self) -> None:
        if self.sender() is self._job:
            self._job = None
            self._store_results()
