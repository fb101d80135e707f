"""The state that every panel shares: the project, live runs, the cursor and the selection."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from regstudio.analysis.compare.results import Comparison
from regstudio.analysis.manual_fit import ManualFit
from regstudio.analysis.refits import RefitsByKey
from regstudio.analysis.run_diff import compute_score_at_step, has_same_data
from regstudio.arrays import Ints, freeze_array
from regstudio.data.design import Design
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.figures.scene import Scene
from regstudio.gui.frame_scheduler import FrameScheduler
from regstudio.gui.jobs import JobManager, LatestJobRunner
from regstudio.gui.messages import MessageChannel
from regstudio.gui.runs.matching import find_latest_current_run, is_run_outdated
from regstudio.memo import clear_memo
from regstudio.project.history import History
from regstudio.project.project import Project, with_descent_default
from regstudio.training.estimator import Estimator
from regstudio.training.path_run import find_chosen_step, list_path_penalties
from regstudio.training.run import Run

if TYPE_CHECKING:
    from regstudio.gui.plots.pointer import Tool

NO_ROWS: Ints = freeze_array(np.empty(0, np.int64))


class SessionState(QObject):
    project_closing = Signal()
    project_opened = Signal()
    project_changed = Signal()
    next_estimator_changed = Signal()
    runs_changed = Signal()
    """A run started, ended or was edited, or the cursor changed runs. Not emitted per step."""
    selection_changed = Signal()
    seek_requested = Signal(object)
    """Carries a step, at which playback should pause."""
    write_requested = Signal(object, object)
    """Carries the output path, and a function that takes a progress callback, writes the file and
    returns a message. The write runs as an export: with progress, Cancel and a close guard."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs, self.frame_scheduler = JobManager(self), FrameScheduler(self)
        self.messages = MessageChannel(self)
        self.history: History | None = None
        self.next_estimator: Estimator[Any] | None = None
        """The estimator of the next run. It is built in a job, so it can lag behind an edit."""
        self.preparation_error: InputError | None = None
        """The error raised while building `next_estimator`."""
        self.live_runs: tuple[Run, ...] = ()
        self.preview_run: Run | None = None
        """The preview of a slider drag. Scenes show it instead of `run`; `runs` excludes it."""
        self.selected_row_ids = NO_ROWS
        """Ascending row ids."""
        self.comparisons: Mapping[str, Comparison] = {}
        self.manual_fit: ManualFit | None = None
        self.refits: RefitsByKey = {}
        self.is_playing = False
        """Whether playback, rather than the user, moves the cursor."""
        self.tools: list[Tool] = []
        """The handlers of pointer events on panes, tried in reverse order."""
        self._run_number: int | None = None
        self._timeline_step: int | None = None
        self._last_run_number = 0
        self._preparation_runner = LatestJobRunner(self.jobs, self)
        self._preparation_runner.succeeded.connect(self._on_estimator_prepared)
        self._preparation_runner.rejected.connect(self._on_estimator_prepared)

    @property
    def project(self) -> Project | None:
        return self.history.project if self.history else None

    @property
    def pane_values(self) -> Mapping[str, Mapping[str, str]]:
        return self.history.project.pane_values if self.history else {}

    def open_project(self, project: Project) -> None:
        self.project_closing.emit()
        self._preparation_runner.cancel_tasks()
        self.history = History(with_descent_default(project))
        self.next_estimator = self.preparation_error = self.preview_run = None
        self.live_runs, self.selected_row_ids = (), NO_ROWS
        self.comparisons, self.manual_fit = {}, None
        self._last_run_number = max((run.number for run in project.runs), default=0)
        self._run_number, self._timeline_step = self._last_run_number or None, None
        self.project_opened.emit()
        self._request_next_estimator(self.history.project)
        self._emit_project_changed()
        self.selection_changed.emit()

    def apply_edit(self, description: str, project: Project, merge: bool = False) -> None:
        """Make `project` current as one undo step, labeled `description`."""
        assert self.history is not None
        previous = self.history.project
        self.history.apply_edit(description, project, merge)
        self._on_project_edited(previous, is_undo_or_redo=False)

    def undo_edit(self) -> None:
        if self.history is not None:
            previous = self.history.project
            self.history.undo_edit()
            self._on_project_edited(previous, is_undo_or_redo=True)

    def redo_edit(self) -> None:
        if self.history is not None:
            previous = self.history.project
            self.history.redo_edit()
            self._on_project_edited(previous, is_undo_or_redo=True)

    def select_rows(self, row_ids: Ints) -> None:
        if not np.array_equal(row_ids, self.selected_row_ids):
            self.selected_row_ids = freeze_array(row_ids)
            self.selection_changed.emit()
            self.frame_scheduler.request_frame()

    def set_comparison(self, key: str, comparison: Comparison | None) -> None:
        """Show `comparison` in every scene. None removes the one under `key`."""
        others = {name: value for name, value in self.comparisons.items() if name != key}
        self.comparisons = others if comparison is None else others | {key: comparison}
        self.frame_scheduler.request_frame()

    def set_refits(self, refits: RefitsByKey) -> None:
        self.refits = refits
        self.frame_scheduler.request_frame()

    def set_manual_fit(self, manual_fit: ManualFit | None) -> None:
        self.manual_fit = manual_fit
        self.frame_scheduler.request_frame()

    @property
    def runs(self) -> tuple[Run, ...]:
        """The finished and live runs, sorted by number."""
        finished_runs = self.project.runs if self.project else ()
        return tuple(sorted((*finished_runs, *self.live_runs), key=lambda run: run.number))

    @property
    def next_run_number(self) -> int:
        return self._last_run_number + 1

    def allocate_run_number(self) -> int:
        self._last_run_number += 1
        return self._last_run_number

    def set_preview_run(self, run: Run | None) -> None:
        self.preview_run = run
        self.frame_scheduler.request_frame()

    def set_live_runs(self, runs: tuple[Run, ...]) -> None:
        previous, self.live_runs = self.live_runs, runs
        if _list_run_states(previous) != _list_run_states(runs):
            self.runs_changed.emit()
        self.frame_scheduler.request_frame()

    @property
    def run(self) -> Run | None:
        """The run at the cursor; None until it has a recorded step."""
        matches = (
            run for run in self.runs if run.number == self._run_number and run.last_step >= 0
        )
        return next(matches, None)

    @property
    def timeline_step(self) -> int | None:
        """The cursor's step on the timeline; None selects the run's `final_step`."""
        return self._timeline_step

    @property
    def step(self) -> int:
        run = self.run
        if run is None:
            return 0
        if self._timeline_step is None:
            return run.final_step
        return min(self._timeline_step, run.last_step)

    def show_run(self, run_number: int | None, timeline_step: int | None = None) -> None:
        """Move the cursor to run `run_number`. None shows the untrained `next_estimator`."""
        self._run_number, self._timeline_step = run_number, timeline_step
        self.runs_changed.emit()
        self.frame_scheduler.request_frame()

    def show_step(self, timeline_step: int | None) -> None:
        if timeline_step != self._timeline_step:
            self._timeline_step = timeline_step
            self.frame_scheduler.request_frame()

    @property
    def slider_step(self) -> int:
        """The cursor's step on the timeline. For a penalized run it indexes the penalties."""
        if self._timeline_step is not None:
            return self._timeline_step
        run = self.run
        has_path = run is not None and list_path_penalties(run) is not None
        return find_chosen_step(run) if run and has_path else self.step

    def build_scene(self) -> Scene | None:
        """Return the scene at the cursor, which may be on the regularization path of `run`."""
        if (preview := self.preview_run) is not None:
            earlier_runs = (run for run in self.runs if run.number < preview.number)
            return Scene(
                preview.estimator,
                preview,
                preview.final_step,
                (*(run for run in earlier_runs if run.last_step >= 0), preview),
                comparisons=self.comparisons,
                refits=self.refits,
                is_preview=True,
                pane_values=self.pane_values,
            )
        scene = self.build_stored_scene()
        if scene is None or self._timeline_step is None:
            return scene
        return scene.with_path_step(self._timeline_step)

    def build_stored_scene(self) -> Scene | None:
        """Return the scene with `run` as the project stores it, never as a `PathRun`."""
        run = self.run
        estimator = run.estimator if run else self.next_estimator
        if estimator is None:
            return None
        runs = tuple(run for run in self.runs if run.last_step >= 0)
        return Scene(
            estimator,
            run,
            self.step,
            runs,
            self._timeline_step if run else None,
            self.comparisons,
            self.manual_fit,
            refits=self.refits,
            is_training=bool(self.live_runs),
            pane_values=self.pane_values,
        )

    def is_stale(self, run: Run) -> bool:
        """Return whether the rows, exclusions or columns of `run` changed since training."""
        assert self.project is not None
        return not has_same_data(run.design.source, self.project.data)

    @property
    def is_idle(self) -> bool:
        """Whether no job is running and no frame is pending."""
        return not (self.jobs.is_busy or self.frame_scheduler.is_pending)

    def _on_project_edited(self, previous: Project, is_undo_or_redo: bool) -> None:
        project = self.project
        assert project is not None
        # A run ends without user input, so recording it must not dismiss an unread message.
        if is_undo_or_redo or len(project.runs) <= len(previous.runs):
            self.messages.dismiss_transient_message()
        if previous.table is not project.table:
            self._deselect_deleted_rows(project.table)
        if previous.runs is not project.runs:
            _clear_deleted_run_memos(previous, project)
        if not self.live_runs:
            self._update_cursor(previous, project, is_undo_or_redo)
        if previous.data is not project.data or previous.options != project.options:
            self._request_next_estimator(project)
        self._emit_project_changed()

    def _deselect_deleted_rows(self, table: Table) -> None:
        self.select_rows(table.row_ids[table.get_row_indices(self.selected_row_ids)])

    def _update_cursor(self, previous: Project, project: Project, is_undo_or_redo: bool) -> None:
        """Move the cursor off a run that the edit outdated or deleted."""
        if is_run_outdated(previous, project, self.run):
            run = find_latest_current_run(project) if is_undo_or_redo else None
            self._run_number, self._timeline_step = run.number if run else None, None
        elif self.run is None and project.runs and project.runs is not previous.runs:
            self._run_number, self._timeline_step = project.runs[-1].number, None

    def _request_next_estimator(self, project: Project) -> None:
        design = self.next_estimator.design if self.next_estimator else None
        self._preparation_runner.submit_task(
            lambda _: _prepare_estimator(project, design), keep_current=True
        )

    def _emit_project_changed(self) -> None:
        self.project_changed.emit()
        self.runs_changed.emit()
        self.frame_scheduler.request_frame()

    def _on_estimator_prepared(self, result: Estimator[Any] | InputError) -> None:
        self.next_estimator = None if isinstance(result, InputError) else result
        self.preparation_error = result if isinstance(result, InputError) else None
        self.next_estimator_changed.emit()
        self.frame_scheduler.request_frame()


def _list_run_states(runs: tuple[Run, ...]) -> list[tuple[int, bool]]:
    return [(run.number, run.last_step >= 0) for run in runs]


def _clear_deleted_run_memos(previous: Project, project: Project) -> None:
    """Free the residuals and plots of deleted runs, which the undo history still references."""
    run_numbers = {run.number for run in project.runs}
    for run in previous.runs:
        if run.number not in run_numbers:
            clear_memo(run, except_function=compute_score_at_step)


def _prepare_estimator(project: Project, design: Design | None) -> Estimator[Any]:
    estimator = project.build_estimator(design)
    estimator.precompute_properties()
    return estimator
