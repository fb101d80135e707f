"""Save, Save As, and the confirmation before unsaved changes are discarded."""

import weakref
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEventLoop, QObject, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFileDialog, QMessageBox

from regstudio.errors import InputError
from regstudio.files import replace_atomically
from regstudio.gui.jobs import Job, ProgressReporter
from regstudio.gui.opening.opener import FileOpener, get_mtime_ns
from regstudio.gui.opening.recent_files import get_recent_directory
from regstudio.gui.widgets import format_tooltip
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.file import PROJECT_SUFFIX, is_project_file, save_project
from regstudio.project.project import Project

Button = QMessageBox.StandardButton


class ProjectSaver(QObject):
    """Tracks the project's file path and modified state."""

    state_changed = Signal()

    def __init__(self, window: MainWindow, opener: FileOpener) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self.path: Path | None = None
        self.mtime_ns: int | None = None
        """The modification time of `path` when this window last read or wrote it."""
        self._saved_project_ref: weakref.ref[Project] | None = None
        """The unmodified project: the last one saved, or the one loaded from a file."""
        self._save_job: Job | None = None
        self._is_save_queued = self._has_save_failed = False
        self._recent_files = opener.recent_files

        keys = QKeySequence.StandardKey
        save_as_keys = ("Ctrl+Shift+S", keys.SaveAs)
        tooltip = gettext("Keep the table, its edits, the settings and every run in one file.")
        window.menus.add_action(
            "save",
            "save",
            gettext("&Save"),
            self.save_project,
            keys.Save,
            window.has_project,
            tooltip,
        )
        window.menus.add_action(
            "save",
            "save_as",
            gettext("Save &as…"),
            self.save_project_as,
            save_as_keys,
            window.has_project,
            tooltip,
        )
        window.close_guards.append(self.confirm_close)
        opener.project_file_opened.connect(self._set_project_path)
        self._session.project_opened.connect(self._on_project_opened)
        self._session.runs_changed.connect(self._update_window_title)

    @property
    def is_modified(self) -> bool:
        saved_project = self._saved_project_ref() if self._saved_project_ref else None
        return self._session.project is not saved_project or bool(self._session.live_runs)

    @property
    def title(self) -> str:
        assert self._session.project is not None
        return self.path.name if self.path else self._session.project.table.name

    def snapshot_project(self) -> Project:
        """Return the project, with each live run added as stopped at its last step."""
        project = self._session.project
        assert project is not None
        for run in self._session.live_runs:
            if run.last_step >= 0:
                message = gettext(
                    "It was still in progress when it was saved, at step {step:,}.",
                    step=run.last_step,
                )
                project = project.with_run(replace(run, outcome="stopped", message=message))
        return project

    def mark_recovered(self, path: Path | None, mtime_ns: int | None) -> None:
        """Mark the open project as modified, and associate it with `path` if given."""
        self.path, self.mtime_ns, self._saved_project_ref = path, mtime_ns, None
        self._update_window_title()

    def save_project(self) -> bool:
        """Start saving. Return False if the user cancelled."""
        if self.path is None or not self.path.parent.is_dir():
            return self.save_project_as()
        if self._save_job is not None:
            self._is_save_queued = True
            return True
        if get_mtime_ns(self.path) not in (None, self.mtime_ns):
            text = gettext(
                "{name} was changed elsewhere since it was opened here. Replace it?",
                name=self.path.name,
            )
            answer = self._ask_question(text, Button.Yes | Button.No | Button.Cancel, Button.No)
            if answer != Button.Yes:
                return answer == Button.No and self.save_project_as()
        self._start_save(self.path)
        return True

    def save_project_as(self) -> bool:
        default_path = self.path or Path(
            get_recent_directory(), Path(self.title).stem + PROJECT_SUFFIX
        )
        name, _ = QFileDialog.getSaveFileName(
            self._window,
            gettext("Save the project"),
            str(default_path),
            gettext("regstudio projects ({patterns})", patterns=f"*{PROJECT_SUFFIX}"),
        )
        if not name:
            return False
        path = Path(name)
        if not is_project_file(path):
            # The dialog confirmed overwriting only for the name without the suffix.
            path = Path(name + PROJECT_SUFFIX)
            text = gettext("{name} already exists. Replace it?", name=path.name)
            if (
                path.exists()
                and self._ask_question(text, Button.Yes | Button.No, Button.No) != Button.Yes
            ):
                return False
        self._wait_for_save()
        self._start_save(path)
        return True

    def confirm_close(self) -> bool:
        if self._save_job is not None:
            self._wait_for_save()
            if self._has_save_failed:
                return False
        if not self.is_modified:
            return True
        text = gettext(
            "Save your work on {title}? Its edits, settings and runs are lost otherwise.",
            title=self.title,
        )
        answer = self._ask_question(text, Button.Save | Button.Discard | Button.Cancel, Button.Save)
        if answer == Button.Save and self.save_project():
            self._wait_for_save()
            return not self._has_save_failed
        return answer == Button.Discard

    def _ask_question(self, text: str, buttons: Button, default_button: Button) -> Button:
        return QMessageBox.question(
            self._window, "regstudio", format_tooltip(text), buttons, default_button
        )

    def _start_save(self, path: Path) -> None:
        project, snapshot = self._session.project, self.snapshot_project()

        def write_project(on_progress: ProgressReporter) -> tuple[Path, int | None, Project | None]:
            return path, _write_project_file(snapshot, path), project

        self._has_save_failed = True
        self._save_job = self._session.jobs.start_job(
            write_project, self._on_save_succeeded, self._on_save_failed
        )
        self._save_job.ended.connect(self._on_save_finished)

    def _on_save_succeeded(self, result: tuple[Path, int | None, Project]) -> None:
        path, mtime_ns, project = result
        self._has_save_failed = False
        self._recent_files.add_path(path)
        self._set_project_path(path, mtime_ns, project)
        self._session.messages.show_message("")

    def _on_save_failed(self, error: InputError) -> None:
        message = gettext("Not saved. {error} Your work is still open: try Save as.", error=error)
        self._session.messages.show_message(message, is_warning=True, is_persistent=True)

    def _on_save_finished(self) -> None:
        was_queued, self._save_job, self._is_save_queued = self._is_save_queued, None, False
        if was_queued and not self._has_save_failed:
            self.save_project()

    def _wait_for_save(self) -> None:
        """Block until no save is pending, processing all events except user input."""
        while self._save_job is not None:
            loop = QEventLoop()
            self._save_job.ended.connect(loop.quit)
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def _on_project_opened(self) -> None:
        project = self._session.project
        assert project is not None
        is_pasted = project.source is None and project.table.row_count > 0
        self.path, self.mtime_ns = None, None
        self._saved_project_ref = None if is_pasted else weakref.ref(project)

    def _set_project_path(
        self, path: Path, mtime_ns: int | None, saved_project: Project | None = None
    ) -> None:
        project = saved_project or self._session.project
        assert project is not None
        self.path, self.mtime_ns, self._saved_project_ref = path, mtime_ns, weakref.ref(project)
        self._update_window_title()

    def _update_window_title(self) -> None:
        if self._session.project is not None:
            self._window.setWindowTitle(f"{self.title.replace('[*]', '[*][*]')}[*] – regstudio")
            self._window.setWindowModified(self.is_modified)
            self.state_changed.emit()


def _write_project_file(project: Project, path: Path) -> int | None:
    """Save `project` to `path`, and return the modification time of the file that was written.

    The time is read before the rename, after which another process may have replaced `path`.
    """
    mtime_ns = None

    def record_mtime(temporary_path: Path, target_path: Path) -> None:
        nonlocal mtime_ns
        mtime_ns = get_mtime_ns(temporary_path)

    with replace_atomically(path, project.protected_paths, record_mtime) as temporary_path:
        save_project(project, temporary_path)
    return mtime_ns
