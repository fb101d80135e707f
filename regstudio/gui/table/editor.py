"""Applies table edits sequentially off the GUI thread. Each edit is one undo step."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from regstudio.data.setup import Setup
from regstudio.errors import InputError
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.project.edits import describe_deletion
from regstudio.project.project import Project

EditOutput = Project | tuple[Project, tuple[str, ...]]
"""The edited project, optionally with warnings."""
EditFunction = Callable[[Project], EditOutput]


@dataclass(frozen=True)
class _EditResult:
    label: str
    edit: EditFunction
    old_project: Project
    new_project: Project
    warnings: tuple[str, ...]
    deletion_message: str
    """A sentence that describes the deleted data; empty if there is none."""


def _run_edit(label: str, edit: EditFunction, old_project: Project) -> _EditResult:
    output = edit(old_project)
    new_project, warnings = output if isinstance(output, tuple) else (output, ())
    deletion = describe_deletion(old_project.table, new_project.table)
    return _EditResult(label, edit, old_project, new_project, warnings, deletion)


class TableEditor(QObject):
    error_changed = Signal(str)
    """Emitted with the error message of a rejected edit, or with "" to clear it."""
    column_added = Signal(str)
    """Emitted with the column name, immediately before the project changes."""

    def __init__(self, session: SessionState) -> None:
        super().__init__(session)
        self._session = session
        self._queue: deque[tuple[str, EditFunction]] = deque()
        self._worker = self._create_worker()
        session.project_closing.connect(self._cancel_edits)
        session.project_changed.connect(self.clear_error)
        session.selection_changed.connect(self.clear_error)

    def submit_edit(self, label: str, edit: EditFunction) -> None:
        self._queue.append((label, edit))
        if not self._worker.is_busy:
            self._start_next_edit()

    def apply_setup(self, label: str, setup: Setup) -> None:
        """Apply `setup` synchronously, since that needs no computation."""
        project = self._session.project
        if project is not None and setup != project.data.setup:
            self._session.apply_edit(label, project.with_setup(setup))

    def clear_error(self) -> None:
        self.error_changed.emit("")

    def _create_worker(self) -> LatestJobRunner:
        """Create a worker per project, so that no edit waits for a cancelled one."""
        worker = LatestJobRunner(self._session.jobs, self)
        worker.succeeded.connect(self._on_edit_succeeded)
        worker.rejected.connect(self._on_edit_rejected)
        return worker

    def _start_next_edit(self) -> None:
        project = self._session.project
        if self._queue and project is not None:
            label, edit = self._queue.popleft()
            self._worker.submit_task(lambda _: _run_edit(label, edit, project))

    def _on_edit_succeeded(self, result: _EditResult) -> None:
        old_project, new_project = result.old_project, result.new_project
        if old_project is not self._session.project:
            # The project changed during the edit (for example, a run ended), so retry the edit.
            self._queue.appendleft((result.label, result.edit))
        else:
            self.clear_error()
            if len(new_project.table.columns) > len(old_project.table.columns):
                self.column_added.emit(new_project.table.column_names[-1])
            if new_project is not old_project:
                self._session.apply_edit(result.label, new_project)
            if result.warnings:
                self._session.messages.show_message(" ".join(result.warnings), is_warning=True)
            elif result.deletion_message:
                self._session.messages.announce_deletion(result.deletion_message)
        self._start_next_edit()

    def _on_edit_rejected(self, error: InputError) -> None:
        self.error_changed.emit(str(error))
        self._start_next_edit()

    def _cancel_edits(self) -> None:
        self._queue.clear()
        self._worker.cancel_tasks()
        self._worker = self._create_worker()
