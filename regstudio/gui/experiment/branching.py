"""Branching a run: with the "Branch here" button, or by editing an option during training."""

from collections.abc import Collection
from typing import Any

from PySide6.QtCore import QObject

from regstudio.formatting import format_number
from regstudio.gui.experiment.popover import Popover
from regstudio.gui.theme import get_icon
from regstudio.gui.widgets import create_button
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.training.branching import (
    BRANCHABLE_OPTIONS,
    REPORTING_OPTIONS,
    can_branch,
    create_branch_estimator,
    diff_options,
    get_branch_error,
)
from regstudio.training.loop import TrainingLoop
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

_POPOVER_OPTION_NAMES = (
    *("optimizer", "learning_rate", "momentum", "batch_size", "schedule", "steps", "epochs"),
    *("early_stopping", "patience"),
)
_MESSAGE_KEY = "branching"
_TOOLTIP = gettext(
    "Go on from this step as a new run, with another rate, optimizer or batch size (Ctrl+B)."
)


class BranchFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self._last_run_options: ModelOptions | None = None
        """The project's options when the last run started: the baseline for detecting edits."""
        self._branch_point: tuple[Run, int] | None = None
        self._live_branch: tuple[int, Run, int] | None = None
        """The run number, parent and step of the last branch that was started."""
        self._should_stay_paused = False
        self.button = create_button(gettext("Branch here"), _TOOLTIP, self.show_popover)
        self.button.setIcon(get_icon("branch", "ink"))
        window.train_view.timeline.control_layout.addWidget(self.button)
        self.popover = Popover(
            self.button,
            _POPOVER_OPTION_NAMES,
            gettext("Branch"),
            gettext("Start the branch (Enter)."),
        )
        self.popover.confirmed.connect(self._on_popover_confirmed)
        window.menus.add_action(
            "experiment",
            "branch",
            gettext("&Branch here…"),
            self.show_popover,
            "Ctrl+B",
            self._can_branch,
            _TOOLTIP,
        )
        for form in window.model_panel.forms:
            form.edited.connect(self._on_options_edited)
        window.session.runs_changed.connect(self._update_button)
        window.session.project_opened.connect(self._reset_state)
        window.trainer.training_started.connect(self._on_training_started)
        window.trainer.training_finished.connect(self._dismiss_notice)
        self._update_button()

    def show_popover(self) -> None:
        """Show the options in effect at the cursor step, overridden by any pending edits."""
        window = self._window
        window.player.pause_playback()
        window.model_panel.commit_input()
        run, step = self._session.run, self._session.step
        if run is None or not can_branch(run):
            return
        self._branch_point = run, step
        source_estimator = run.get_estimator_at(step + 1)
        assert source_estimator.plan is not None
        note = gettext(
            "So far: {optimizer}, rate {rate}.",
            optimizer=source_estimator.plan.label,
            rate=format_number(source_estimator.plan.learning_rate),
        )
        options = source_estimator.options.with_values(
            **self._get_edited_options(run, BRANCHABLE_OPTIONS)
        )
        fixed_names = source_estimator.options.to_json().keys() - BRANCHABLE_OPTIONS
        if fixed_edits := self._get_edited_options(run, fixed_names):
            note += " " + get_branch_error(run, source_estimator.options.with_values(**fixed_edits))
        title = gettext("Branch {run} at step {step:,}", run=run.title, step=step)
        self.popover.show_form(title, note, options, "learning_rate")

    def _can_branch(self) -> bool:
        return self._session.run is not None and can_branch(self._session.run)

    def _update_button(self) -> None:
        self.button.setEnabled(self._can_branch())

    def _get_edited_options(self, run: Run, names: Collection[str]) -> dict[str, Any]:
        """Return the options in `names` that were edited since the last run started."""
        project, last_options = self._session.project, self._last_run_options
        if project is None or last_options is None:
            return {}
        if not type(project.options) is type(last_options) is type(run.estimator.options):
            return {}
        edited_values = diff_options(last_options, project.options)
        current_values = project.options.to_json()
        if edited_values.keys() & {"steps", "epochs"}:
            edited_values |= {
                name: current_values[name] for name in ("steps", "epochs") if name in current_values
            }
        return {name: value for name, value in edited_values.items() if name in names}

    def _on_popover_confirmed(self) -> None:
        options, project = self.popover.options, self._session.project
        assert isinstance(options, ModelOptions) and self._branch_point and project
        run, step = self._branch_point
        if reason := get_branch_error(run, options):
            self.popover.show_error(reason)
            return
        self.popover.hide()
        self._branch_point = None
        if type(project.options) is type(options):
            edited_project = project.with_options(
                **{name: getattr(options, name) for name in _POPOVER_OPTION_NAMES}
            )
            if edited_project.options != project.options:
                self._session.apply_edit(gettext("Change the settings"), edited_project)
        self._start_branch(*self._resolve_branch_source(run, step), options)

    def _on_options_edited(self, edited_options: ModelOptions, option_label: str) -> None:
        """Branch the live run with the edited options, or report why it cannot be branched."""
        session, run = self._session, self._session.run
        if not self._window.player.is_live:
            return
        if run is None:
            if len(session.live_runs) == 1:
                # The run has no step to branch from, so restart it.
                self._window.trainer.start_run()
            return
        run_options = run.get_estimator_at(session.step + 1).options
        if not self._get_edited_options(run, run_options.to_json().keys() - REPORTING_OPTIONS):
            return
        options = run_options.with_values(**self._get_edited_options(run, BRANCHABLE_OPTIONS))
        if run.race_id is not None:
            reason = gettext("A race keeps its settings.")
        elif not can_branch(run) or options == run_options:
            reason = gettext("“{option}” cannot change in mid-run.", option=option_label)
        else:
            reason = get_branch_error(run, options)
        if reason:
            notice = gettext("Your change is for the next run: F5 starts it now.")
            session.messages.show_message(f"{reason} {notice}", key=_MESSAGE_KEY)
        else:
            self._should_stay_paused = not self._window.player.is_playing
            self._start_branch(*self._resolve_branch_source(run, session.step), options)

    def _resolve_branch_source(self, run: Run, step: int) -> tuple[int, Run, int]:
        """Return the branch's (number, parent, step), replacing a live branch with no new steps."""
        has_no_new_steps = (
            bool(run.segments) and not run.has_ended and run.last_step == run.segments[-1].last_step
        )
        if has_no_new_steps and self._live_branch and self._live_branch[0] == run.number:
            return run.number, self._live_branch[1], step
        return self._session.allocate_run_number(), run, step

    def _start_branch(self, run_number: int, parent: Run, step: int, options: ModelOptions) -> None:
        def create_trainings() -> list[TrainingLoop]:
            estimator, start = create_branch_estimator(parent, step, options)
            return [TrainingLoop(estimator, run_number, (parent, start))]

        self._live_branch = run_number, parent, step
        self._window.trainer.discard_run(run_number)
        self._window.trainer.start_group(create_trainings)

    def _on_training_started(self, run: Run) -> None:
        assert self._session.project is not None
        self._last_run_options = self._session.project.options
        if self._live_branch and self._live_branch[0] == run.number:
            if self._should_stay_paused:
                self._window.player.pause_playback()
        else:
            self._live_branch = None
        self._should_stay_paused = False

    def _dismiss_notice(self) -> None:
        self._session.messages.dismiss_message(_MESSAGE_KEY)

    def _reset_state(self) -> None:
        self.popover.hide()
        self._branch_point = self._live_branch = None
        self._last_run_options = self._session.project.options if self._session.project else None
