"""Autosaves the modified project, and offers to restore it after a crash."""

import time
import weakref
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QFrame

from regstudio.errors import InputError
from regstudio.gui.jobs import LatestJobRunner, ProgressReporter
from regstudio.gui.opening.loading_bar import LoadingBar
from regstudio.gui.persistence.autosave_directory import AutosaveDirectory, AutosaveMetadata
from regstudio.gui.persistence.saver import ProjectSaver
from regstudio.gui.widgets import (
    create_button,
    create_hbox,
    create_icon_button,
    create_label,
    set_style_role,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.file import load_project
from regstudio.project.opening import prepare_project
from regstudio.project.project import Project

AUTOSAVE_DELAY_SECONDS = 2.0
_MESSAGE_KEY = "autosave"
_BACKOFF_FACTOR = 20
"""The delay before the next autosave, as a multiple of the duration of the last one."""


class CrashRecovery(QObject):
    def __init__(self, window: MainWindow, saver: ProjectSaver) -> None:
        super().__init__(window)
        self._window, self._session, self._saver = window, window.session, saver
        self.autosave_directory = AutosaveDirectory()
        self._autosaved_project_ref: weakref.ref[Project] | None = None
        """The last autosaved project. A strong reference would retain its deleted runs."""
        self._delay_seconds, self._has_autosave_failed = AUTOSAVE_DELAY_SECONDS, False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.start_autosave)
        self._autosave_job = LatestJobRunner(self._session.jobs, self)
        self._autosave_job.succeeded.connect(self._on_autosave_succeeded)
        self._autosave_job.rejected.connect(self._on_autosave_failed)
        saver.state_changed.connect(self._schedule_autosave)
        self._session.project_closing.connect(self._clear_autosave)
        window.closed.connect(self._on_window_closed)

        self.message_label = create_label(word_wrap=True)
        self.restore_button = create_button(
            gettext("Restore"), gettext("Open the work as it was."), self._load_autosave, "primary"
        )
        self.discard_button = create_button(
            gettext("Discard"),
            gettext("Delete this unsaved work for good."),
            self._discard_autosave,
        )
        postpone_button = create_icon_button(
            "close", gettext("Ask again at the next start"), self._postpone_recovery
        )
        self.prompt_bar = set_style_role(QFrame(), "notice")
        self.prompt_bar.setLayout(
            create_hbox(
                (self.message_label, 1),
                self.restore_button,
                self.discard_button,
                postpone_button,
                margin=7,
            )
        )
        self._loading_bar = LoadingBar(self._session.jobs)
        self._loading_bar.succeeded.connect(self._open_recovered_project)
        self._loading_bar.rejected.connect(self._session.messages.show_error)
        window.body_layout.insertWidget(0, self._loading_bar)
        window.body_layout.insertWidget(0, self.prompt_bar)
        self._orphaned_directories = AutosaveDirectory.lock_orphaned_directories()
        self._update_prompt()

    def start_autosave(self) -> None:
        saver, directory = self._saver, self.autosave_directory
        if not saver.is_modified:
            return
        project = saver.snapshot_project()
        metadata = AutosaveMetadata(
            saver.title, str(saver.path) if saver.path else None, saver.mtime_ns
        )

        def write_autosave(on_progress: ProgressReporter) -> float:
            start_time = time.perf_counter()
            directory.write_project(project, metadata, on_progress)
            return time.perf_counter() - start_time

        self._mark_autosaved()
        self._autosave_job.submit_task(write_autosave, keep_current=True)

    def _mark_autosaved(self) -> None:
        assert self._session.project is not None
        self._autosaved_project_ref = weakref.ref(self._session.project)

    def _schedule_autosave(self) -> None:
        autosaved = self._autosaved_project_ref() if self._autosaved_project_ref else None
        has_changed = self._session.live_runs or self._session.project is not autosaved
        if not self._saver.is_modified:
            self._clear_autosave()
        elif has_changed and not self._timer.isActive():
            self._timer.start(round(1000 * self._delay_seconds))

    def _clear_autosave(self) -> None:
        self._timer.stop()
        if self._autosaved_project_ref is not None:
            self._autosaved_project_ref, directory = None, self.autosave_directory
            self._autosave_job.submit_task(lambda on_progress: directory.delete_files())

    def _on_autosave_succeeded(self, elapsed_seconds: float | None) -> None:
        self._session.messages.dismiss_message(_MESSAGE_KEY)
        backoff_seconds = _BACKOFF_FACTOR * (elapsed_seconds or 0)
        self._delay_seconds = min(max(AUTOSAVE_DELAY_SECONDS, backoff_seconds), 60)
        self._has_autosave_failed = False
        self._schedule_autosave()

    def _on_autosave_failed(self, error: InputError) -> None:
        if not self._has_autosave_failed:
            self._has_autosave_failed = True
            text = gettext(
                "Unsaved work would not survive a crash, so save it. {error}", error=error
            )
            self._session.messages.show_message(
                text, is_warning=True, is_persistent=True, key=_MESSAGE_KEY
            )

    def _on_window_closed(self) -> None:
        self._timer.stop()
        self.autosave_directory.delete_and_unlock()
        for directory in self._orphaned_directories:
            directory.release_lock()

    def _update_prompt(self) -> None:
        self.prompt_bar.setVisible(bool(self._orphaned_directories))
        if self._orphaned_directories:
            directory = self._orphaned_directories[0]
            self.message_label.setText(_format_recovery_prompt(directory))

    def _load_autosave(self) -> None:
        directory = self._orphaned_directories[0]
        self._loading_bar.start_loading(
            gettext("Reading the unsaved work…"),
            lambda on_progress: prepare_project(
                load_project(directory.project_path, on_progress), on_progress
            ),
        )

    def _open_recovered_project(self, project: Project) -> None:
        if not self._window.confirm_close_project():
            return
        orphan, old_directory = self._orphaned_directories.pop(0), self.autosave_directory
        # Adopt the orphaned directory, so that an autosave exists on disk at all times.
        self._autosave_job.submit_task(lambda on_progress: old_directory.delete_and_unlock())
        self.autosave_directory, self._autosaved_project_ref = orphan, None
        self._session.open_project(project)
        metadata = orphan.metadata
        self._saver.mark_recovered(Path(metadata.path) if metadata.path else None, metadata.written)
        self._mark_autosaved()
        self._update_prompt()

    def _discard_autosave(self) -> None:
        self._loading_bar.cancel_loading()
        directory = self._orphaned_directories.pop(0)
        if title := directory.metadata.title:
            text = gettext("Deleted the unsaved work on {title}.", title=title)
        else:
            text = gettext("Deleted the unsaved work on a table.")
        self._session.messages.show_message(text)
        directory.delete_and_unlock()
        self._update_prompt()

    def _postpone_recovery(self) -> None:
        self._loading_bar.cancel_loading()
        self._orphaned_directories.pop(0).release_lock()
        self._update_prompt()


def _format_recovery_prompt(directory: AutosaveDirectory) -> str:
    timestamp = f"{directory.modified_time:%Y-%m-%d %H:%M}"
    if title := directory.metadata.title:
        return gettext(
            "regstudio did not close properly. "
            "Your unsaved work on {title}, from {time}, is still here.",
            title=title,
            time=timestamp,
        )
    return gettext(
        "regstudio did not close properly. "
        "Your unsaved work on a table, from {time}, is still here.",
        time=timestamp,
    )
