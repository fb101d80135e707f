"""Undo and redo over whole projects, within a memory budget."""

from collections.abc import Iterator
from dataclasses import dataclass

from regstudio.project.project import Project

MAX_UNDO_DEPTH = 200
MAX_UNDO_BYTES = 2**30
"""The limit on bytes of columns and recordings that only the undo stack references."""


@dataclass(frozen=True)
class Edit:
    label: str
    project: Project
    """The project that undoing or redoing this edit restores."""
    retained_bytes: int
    """The bytes of `project` that are not shared with the project it replaces."""


class History:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.undo_stack: list[Edit] = []
        self.redo_stack: list[Edit] = []

    def apply_edit(self, label: str, project: Project, should_merge: bool = False) -> None:
        """Make `project` current. `should_merge` coalesces consecutive edits with equal `label`."""
        previous = self.project
        if should_merge and self.undo_stack and self.undo_stack[-1].label == label:
            previous = self.undo_stack.pop().project
        self.undo_stack.append(Edit(label, previous, _count_unshared_bytes(previous, project)))
        self.project, self.redo_stack = project, []
        self._evict_oldest_edits()

    def undo_edit(self) -> None:
        self._transfer_edit(self.undo_stack, self.redo_stack)

    def redo_edit(self) -> None:
        self._transfer_edit(self.redo_stack, self.undo_stack)

    def _transfer_edit(self, source: list[Edit], destination: list[Edit]) -> None:
        if source:
            edit = source.pop()
            destination.append(
                Edit(edit.label, self.project, _count_unshared_bytes(self.project, edit.project))
            )
            self.project = edit.project

    def _evict_oldest_edits(self) -> None:
        del self.undo_stack[:-MAX_UNDO_DEPTH]
        total_bytes = 0
        for depth, edit in enumerate(reversed(self.undo_stack)):
            total_bytes += edit.retained_bytes
            if total_bytes > MAX_UNDO_BYTES and depth > 0:
                del self.undo_stack[:-depth]
                return


def _count_unshared_bytes(project: Project, other: Project) -> int:
    shared_allocations = dict(_iterate_allocations(other))
    return sum(
        size
        for key, size in dict(_iterate_allocations(project)).items()
        if key not in shared_allocations
    )


def _iterate_allocations(project: Project) -> Iterator[tuple[int, int]]:
    """Yield `(id, byte count)` for each large object that `project` references."""
    for column in project.table.columns:
        yield id(column.values), column.values.nbytes
    for row_ids in (project.table.row_ids, project.data.excluded_row_ids):
        yield id(row_ids), row_ids.nbytes
    for run in project.runs:
        recording = run.recording
        yield id(recording), recording.snapshots.values.nbytes + 2 * recording.loss.values.nbytes
        yield id(run.design), run.design.X.nbytes
