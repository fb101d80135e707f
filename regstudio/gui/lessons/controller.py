"""Applies each lesson step to the main window, and renders its result text from the runs."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject

from regstudio.analysis.template_variables import render_template
from regstudio.errors import InputError
from regstudio.gui.experiment.manual_fit import ManualFitTool
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.lessons.panel import LessonPanel
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.lessons.lesson import Lesson, LessonStep
from regstudio.training.loop import TrainingLoop
from regstudio.training.playback_speed import PlaybackSpeed
from regstudio.training.racing import create_race_loops
from regstudio.training.run import Run

VIEW_NAMES = {
    "Train": "train",
    "Data": "data",
    "Results": "results",
    "Diagnose": "diagnose",
    "Compare": "compare",
    "Predict": "predict",
}
"""The window's view name for each value of a lesson file's `view` key. Neither is translated."""
RunKey = tuple[LessonStep, int]
"""A training step and the index of one of its runs. Only a race has more than one run."""


class LessonController(QObject):
    def __init__(
        self, window: MainWindow, panel: LessonPanel, manual_fit_tool: ManualFitTool
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._panel = window, window.session, panel
        self._manual_fit_tool = manual_fit_tool
        self.lesson: Lesson | None = None
        self._step: LessonStep | None = None
        self._is_setup_pending = False
        """Whether the step must be set up once the live run has stopped."""
        self._is_training = False
        self._run_numbers: dict[RunKey, int] = {}
        self._pending_choices: dict[str, dict[str, str]] = {}
        self._user_pace = PlaybackSpeed()
        self._applied_pace = PlaybackSpeed()
        self._user_pane_count = 4
        self._result_text_job = LatestJobRunner(self._session.jobs, self)
        self._result_text_job.succeeded.connect(panel.show_result)
        self._result_text_job.rejected.connect(self._show_error)
        window.trainer.state_changed.connect(self._resume_step)
        window.session.frame_scheduler.frame_started.connect(self._apply_pending_choices)

    def start_lesson(self, lesson: Lesson) -> None:
        self.lesson, self._run_numbers = lesson, {}
        self._user_pace = self._applied_pace = self._window.player.pace
        self._user_pane_count = self._window.train_view.pane_grid.pane_count
        self.go_to_step(0)

    def end_lesson(self) -> None:
        """Restore the user's playback speed and panes, keeping the data and the runs."""
        self.lesson, self._step, self._pending_choices = None, None, {}
        self._result_text_job.cancel_tasks()
        self._apply_pace(None)
        self._window.train_view.pane_grid.reset_panes()
        self._window.train_view.pane_grid.set_pane_count(self._user_pane_count)

    def go_to_step(self, step_index: int) -> None:
        assert self.lesson is not None
        self._step, self._is_setup_pending = self.lesson.steps[step_index], True
        self._is_training = False
        self._result_text_job.cancel_tasks()
        self._panel.show_step(self.lesson, step_index)
        self._window.trainer.stop_training()
        self._resume_step()

    def _resume_step(self) -> None:
        step = self._step
        if step is None or self._window.trainer.is_busy:
            return
        if self._is_setup_pending:
            self._is_setup_pending = False
            self._set_up_step(step)
        elif self._is_training:
            self._is_training = False
            self._apply_pace(step.options.speed)
            self._show_step_result(step)

    def _list_run_keys(self, step: LessonStep) -> list[RunKey]:
        """Return the keys of the runs that `step` shows. The first run is the selected one."""
        assert self.lesson is not None
        run_count = step.race.run_count if step.race else int(bool(step.options.train))
        earlier_keys = (
            (self.lesson.find_training_step(name), 0) for name in reversed(step.options.show)
        )
        return [*((step, index) for index in range(run_count)), *dict.fromkeys(earlier_keys)]

    def _find_completed_run(self, run_key: RunKey) -> Run | None:
        """Return the run for `run_key`, or None if it is deleted, live, stopped or failed."""
        matching_runs = (
            run for run in self._session.runs if run.number == self._run_numbers.get(run_key)
        )
        return next(
            (run for run in matching_runs if run.outcome not in (None, "stopped", "failed")), None
        )

    def _set_up_step(self, step: LessonStep) -> None:
        window, session, options = self._window, self._session, step.options
        run_keys = self._list_run_keys(step)
        missing_keys = [
            run_key for run_key in run_keys if self._find_completed_run(run_key) is None
        ]
        if missing_keys and step.race:
            missing_keys = run_keys
        self._apply_step_settings(step, run_keys, missing_keys)
        session.select_rows(np.unique(np.array(options.select, np.int64)) - 1)
        self._arrange_panes(step)
        if step.manual_fit:
            self._manual_fit_tool.enter_mode(step.manual_fit)
        else:
            self._manual_fit_tool.exit_mode()
        view_name = VIEW_NAMES[options.view]
        window.view_tabs.show_page(view_name)
        is_played = options.at is None and view_name == "train" and bool(options.train or step.race)
        if missing_keys:
            self._apply_pace(
                options.speed if is_played and run_keys[0] in missing_keys else math.inf
            )
            self._train_missing_runs(step, missing_keys)
        else:
            self._apply_pace(options.speed)
            self._show_step_result(step)
            if is_played:
                window.player.start_playback()

    def _apply_step_settings(
        self, step: LessonStep, run_keys: list[RunKey], missing_keys: list[RunKey]
    ) -> None:
        """Apply `step.project`, hide runs not in `run_keys` and delete those in `missing_keys`."""
        project = self._session.project
        assert project is not None
        visible_numbers = {self._run_numbers.get(key) for key in run_keys}
        retrained_numbers = {self._run_numbers.get(key) for key in missing_keys}
        runs = tuple(
            run
            if run.is_hidden != (run.number in visible_numbers)
            else replace(run, is_hidden=not run.is_hidden)
            for run in project.runs
            if run.number not in retrained_numbers
        )
        if vars(step_project := replace(step.project, runs=runs)) != vars(project):
            self._session.apply_edit(gettext("Follow the lesson"), step_project)
        self._session.show_run(None)

    def _arrange_panes(self, step: LessonStep) -> None:
        pane_grid, panes = self._window.train_view.pane_grid, step.options.panes
        pane_grid.selected_panes = dict(enumerate(panes))
        pane_grid.set_pane_count(len(panes) or self._user_pane_count)
        for card in pane_grid.all_cards:
            card.set_pane(card.pane)
        self._pending_choices = {
            pane: dict(choices) for pane, choices in step.pane_settings.items()
        }

    def _apply_pending_choices(self) -> None:
        """Apply each pane's pending choices once it is visible, which may require a run."""
        for card in self._window.list_visible_cards() if self._pending_choices else ():
            for key, value in self._pending_choices.pop(card.pane.name, {}).items():
                card.set_choice(key, value)

    def _train_missing_runs(self, step: LessonStep, missing_keys: list[RunKey]) -> None:
        run_numbers = [self._session.allocate_run_number() for _ in missing_keys]
        self._run_numbers |= dict(zip(missing_keys, run_numbers, strict=True))

        def create_trainings() -> list[TrainingLoop]:
            if step.race:
                return create_race_loops(step.estimator, step.race, run_numbers[0])
            pairs = zip(missing_keys, run_numbers, strict=True)
            return [
                TrainingLoop(source_step.estimator, number).set_run_name(source_step.options.train)
                for (source_step, _), number in pairs
            ]

        self._is_training = True
        pending_text = gettext("What to notice appears here when the run has ended.")
        self._panel.show_result("", pending_text=pending_text if step.options.result else "")
        self._window.trainer.start_group(create_trainings)

    def _show_step_result(self, step: LessonStep) -> None:
        """Move the cursor to `step.options.at`, and render the step's result template."""
        runs = [self._find_completed_run(run_key) for run_key in self._list_run_keys(step)]
        cursor_step = step.options.at
        completed_runs = [run for run in runs if run is not None]
        if len(completed_runs) < len(runs):
            input_error = self._window.trainer.input_error
            retry_hint = gettext(
                "The run did not reach its end. Set the step up again to see its result."
            )
            self._panel.show_result(str(input_error or ""), True, "" if input_error else retry_hint)
            return
        run_steps_by_name = {}
        if completed_runs:
            self._session.show_run(
                completed_runs[0].number,
                None
                if cursor_step is None or not completed_runs[0].last_step
                else min(cursor_step, completed_runs[0].last_step),
            )
            source_steps = (source_step for source_step, _ in self._list_run_keys(step))
            race_names = step.race.run_names if step.race else []
            names = race_names or [source_step.options.train for source_step in source_steps]
            for name, run in zip(("", *names), (completed_runs[0], *completed_runs), strict=True):
                uses_cursor_step = cursor_step is not None and (
                    run is completed_runs[0] or run.race_id is not None
                )
                run_steps_by_name[name] = (
                    run,
                    min(cursor_step or 0, run.last_step) if uses_cursor_step else run.final_step,
                )
        self._result_text_job.submit_task(
            lambda _: render_template(step.options.result, step.estimator, run_steps_by_name)
        )

    def _apply_pace(self, steps_per_second: float | None) -> None:
        """Set the playback speed. None restores the speed that the user last selected."""
        player = self._window.player
        if player.pace != self._applied_pace:
            self._user_pace = player.pace
        self._applied_pace = (
            PlaybackSpeed(steps_per_second) if steps_per_second else self._user_pace
        )
        player.set_pace(self._applied_pace)

    def _show_error(self, error: InputError) -> None:
        self._panel.show_result(str(error), is_warning=True)
