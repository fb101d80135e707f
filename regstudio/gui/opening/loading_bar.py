"""Runs one loading job at a time, and shows a cancellable progress bar after a delay."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame, QProgressBar

from regstudio.data.reading import get_source_name
from regstudio.errors import InputError
from regstudio.gui.jobs import Job, JobManager, ProgressReporter
from regstudio.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    describe_widget,
    set_style_role,
)
from regstudio.i18n import gettext

_SHOW_DELAY_MS = 250


def format_reading_status(source: Path | str) -> str:
    return gettext("Reading {name}…", name=get_source_name(source))


class LoadingBar(QFrame):
    succeeded = Signal(object)
    rejected = Signal(object)

    def __init__(self, jobs: JobManager) -> None:
        super().__init__()
        self._jobs = jobs
        self._job: Job | None = None
        self.status_label = ElidedLabel()
        self.progress_bar = describe_widget(QProgressBar(textVisible=False), gettext("Progress"))
        self.cancel_button = create_button(
            gettext("Cancel"), gettext("Stop reading. Nothing changes."), self.cancel_loading
        )
        self.setLayout(
            create_hbox(
                (self.status_label, 1), (self.progress_bar, 2), self.cancel_button, margin=7
            )
        )
        set_style_role(self, "notice").hide()
        self._show_timer = QTimer(self, singleShot=True, interval=_SHOW_DELAY_MS)
        self._show_timer.timeout.connect(self.show)

    def start_loading(self, status_text: str, task: Callable[[ProgressReporter], Any]) -> None:
        """Cancel any running job, and start `task` with `status_text` beside the bar."""
        self.cancel_loading()
        self.status_label.set_text(status_text)
        self.progress_bar.setValue(0)
        self._job = self._jobs.start_job(
            task, self._on_job_succeeded, self._on_job_rejected, self._set_progress
        )
        self._job.ended.connect(self._on_job_finished)
        self._show_timer.start()

    def cancel_loading(self) -> None:
        if self._job is not None:
            self._job.request_cancellation()
        self._reset_state()

    def _set_progress(self, fraction: float) -> None:
        if self._job is not None:
            self.progress_bar.setValue(round(100 * fraction))

    def _on_job_succeeded(self, result: Any) -> None:
        self._reset_state()
        self.succeeded.emit(result)

    def _on_job_rejected(self, error: InputError) -> None:
        self._reset_state()
        self.rejected.emit(error)

    def _on_job_finished(self) -> None:
        if self.sender() is self._job:
            self._reset_state()

    def _reset_state(self) -> None:
        self._job = None
        self._show_timer.stop()
        self.hide()
