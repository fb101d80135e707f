"""Dragging an option's slider: a preview in the panes and, on release, one run."""

from dataclasses import replace

from PySide6.QtCore import QObject

from regstudio.errors import InputError
from regstudio.gui.option_slider import OptionSlider
from regstudio.gui.training.preview_runner import PreviewRequest, PreviewRunner
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.options import Option
from regstudio.project.project import Project
from regstudio.slider_scale import SliderScale
from regstudio.training.branching import BRANCHABLE_OPTIONS, can_branch
from regstudio.training.preview import is_truncated
from regstudio.training.protocols import HasPenalty, HasSliderScale
from regstudio.training.run import Run


class SliderFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._session, self._panel = window.session, window.model_panel
        self._trainer, self._player = window.trainer, window.player
        self._dragged_slider: OptionSlider | None = None
        self._base_project: Project | None = None
        """The project at the start of the drag."""
        self._should_resume_playback = False
        self._runner = PreviewRunner(self._session.jobs, self)
        self._runner.preview_computed.connect(self._show_preview)
        self._panel.slider_created.connect(self._connect_slider)
        self._session.project_closing.connect(self._cancel_drag)
        self._session.project_changed.connect(self._cancel_outdated_drag)
        self._session.next_estimator_changed.connect(self._update_sliders)
        self._session.runs_changed.connect(self._update_sliders)
        self._trainer.state_changed.connect(self._retire_preview)
        self._trainer.steps_recorded.connect(self._retire_preview)
        self._player.state_changed.connect(self._retire_preview)

    def _connect_slider(self, slider: OptionSlider) -> None:
        slider.value_dragged.connect(self._on_value_dragged)
        slider.drag_finished.connect(self._on_drag_finished)
        slider.drag_cancelled.connect(self._on_drag_cancelled)

    def _update_sliders(self) -> None:
        if (project := self._session.project) is not None:
            for slider in self._panel.list_sliders():
                # While the forms change to another model, some still have the previous options.
                if hasattr(project.options, slider.option.name):
                    slider.show_value(*self._resolve_scale(project, slider.option))

    def _resolve_scale(self, project: Project, option: Option) -> tuple[SliderScale, float]:
        """Return the scale of `option` for the data, and its value, which may be automatic."""
        scale, estimator = option.slider, self._session.next_estimator
        assert scale is not None
        if estimator is not None and estimator.name != project.model:
            estimator = None
        if isinstance(estimator, HasSliderScale):
            scale = estimator.adapt_slider_scale(option.name, scale)
        value, run = getattr(project.options, option.name), self._session.run
        if value is None and option.name == "learning_rate" and estimator and estimator.plan:
            value = estimator.plan.learning_rate
        is_cross_validated = value is None and option.name == "penalty"
        if is_cross_validated and run and isinstance(run.estimator, HasPenalty):
            value = run.estimator.get_penalty(run.recording)
        if value is None:
            value = scale.to_value(sum(scale.position_range) // 2)
        scale = scale.include_value(value)
        return replace(scale, maximum=min(scale.maximum, option.maximum or scale.maximum)), value

    def _on_value_dragged(self, value: float) -> None:
        slider, session = self.sender(), self._session
        assert isinstance(slider, OptionSlider) and session.project is not None
        option = slider.option
        if self._dragged_slider is None:
            self._dragged_slider, self._base_project = slider, session.project
        self._panel.get_editor(option.name).show_value(value)
        if self._can_branch_live_run(option):
            self._panel.show_drag_status(gettext("Release to branch the run with this value."))
        elif not slider.scale.has_preview:
            self._panel.show_drag_status(gettext("Too slow to preview. Release to train."))
        else:
            self._should_resume_playback |= self._player.is_playing
            self._player.pause_playback()
            if session.preview_run is None:
                self._panel.show_drag_status(gettext("Computing the preview…"))
            self._request_preview(session.project, slider, value)

    def _request_preview(self, project: Project, slider: OptionSlider, value: float) -> None:
        session, option, scale = self._session, slider.option, slider.scale
        neighbors = () if scale.is_log else (value + 1, value - 1)
        request = PreviewRequest(
            _with_option(project, option, value),
            session.next_estimator.design if session.next_estimator else None,
            session.next_run_number,
            tuple(
                _with_option(project, option, neighbor)
                for neighbor in neighbors
                if scale.minimum <= neighbor <= scale.maximum
            ),
        )
        self._runner.request_preview(request)

    def _can_branch_live_run(self, option: Option) -> bool:
        """Return whether `option` branches a live run. A run that a slider started is replaced."""
        run = self._session.run
        return (
            option.name in BRANCHABLE_OPTIONS
            and self._player.is_live
            and not self._trainer.is_unpaced
            and run is not None
            and run.race_id is None
            and can_branch(run)
        )

    def _show_preview(self, result: Run | InputError) -> None:
        if isinstance(result, InputError) or result.last_step < 0:
            message = str(result) if isinstance(result, InputError) else result.message
            self._session.set_preview_run(None)
            self._panel.show_drag_status(message, is_warning=True)
            return
        self._session.set_preview_run(result)
        if is_truncated(result):
            status = gettext("Preview cut short at step {step:,}.", step=result.last_step)
        elif result.outcome == "diverged":
            status = gettext("Preview: diverges at step {step:,}.", step=result.last_step)
        else:
            status = gettext("Release to train. Esc cancels.")
        self._panel.show_drag_status(status, is_warning=result.outcome == "diverged")

    def _on_drag_finished(self, value: float) -> None:
        slider, project = self._dragged_slider, self._session.project
        assert slider is not None and project is not None
        option = slider.option
        self._end_drag()
        if self._can_branch_live_run(option):
            self._panel.get_editor(option.name).edited.emit()
            return
        description = gettext(
            "Train with “{option}” at {value}",
            option=option.label,
            value=option.format_value(value),
        )
        # The preview has shown the result, so playing the run from step 0 would be a regression.
        self._trainer.start_run_with_edit(
            description, _with_option(project, option, value), slider.scale.has_preview
        )

    def _on_drag_cancelled(self) -> None:
        slider, should_resume = self._dragged_slider, self._should_resume_playback
        assert slider is not None
        self._end_drag()
        self._session.set_preview_run(None)
        if (project := self._session.project) is not None:
            name = slider.option.name
            for form in self._panel.forms:
                if name in form.editors and form.editors[name].slider is slider:
                    form.editors[name].show_value(getattr(project.options, name, None))
        self._update_sliders()
        if should_resume:
            self._player.start_playback()

    def _end_drag(self) -> None:
        self._dragged_slider = self._base_project = None
        self._should_resume_playback = False
        self._runner.cancel_previews()
        self._panel.show_drag_status("")

    def _cancel_drag(self) -> None:
        if self._dragged_slider is not None:
            self._should_resume_playback = False
            self._dragged_slider.cancel_drag()

    def _cancel_outdated_drag(self) -> None:
        base, project = self._base_project, self._session.project
        if base and project and (base.data is not project.data or base.options != project.options):
            self._cancel_drag()

    def _retire_preview(self) -> None:
        """After a release, keep the preview until the run has reached its step or is paused."""
        preview, trainer = self._session.preview_run, self._trainer
        if preview is None or self._dragged_slider is not None:
            return
        run = self._session.run
        has_new_steps = run is not None and run.number >= preview.number and run.last_step > 0
        has_overtaken = is_truncated(preview) and self._session.step >= preview.last_step
        if not trainer.is_busy or (
            has_new_steps and (has_overtaken or not self._player.is_playing)
        ):
            self._session.set_preview_run(None)


def _with_option(project: Project, option: Option, value: float) -> Project:
    options = project.options.with_implied_values(**{option.name: value})
    return project.with_model(project.model, options)
