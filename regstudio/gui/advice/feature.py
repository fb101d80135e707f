"""The advice for the selected run, with a button that applies it and trains again."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QSizePolicy

from regstudio.analysis.advice import Advice, compute_advice
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.widgets import (
    create_button,
    create_label,
    describe_widget,
    escape_mnemonics,
    set_label_text,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.restoring import with_settings
from regstudio.training.recording import Recording
from regstudio.training.run import Run
from regstudio.training.termination import explain_outcome

_TERMINATION_RULES = ("diverging", "stopped short")


class AdviceFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._session, self._trainer = window.session, window.trainer
        self.advice: Advice | None = None
        self._recording: Recording | None = None
        """Identifies the advised run: unlike the `Run`, it survives a rename or color change."""
        self._advice_job = LatestJobRunner(window.session.jobs, self)
        self.message_label = create_label(word_wrap=True)
        self.apply_button = create_button("", "", self._apply_advice, "link")
        self.apply_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        window.run_list.status_panel.text_layout.addWidget(self.message_label)
        window.run_list.status_panel.body_layout.insertWidget(1, self.apply_button)
        # macOS reserves Ctrl+F5 (Command+F5) for VoiceOver, so it is only the secondary binding.
        shortcut = ("F8", "Ctrl+F5")
        self._apply_action = window.menus.add_action(
            "train", "apply_advice", gettext("Follow the ad&vice"), self._apply_advice, shortcut
        )
        self._advice_job.succeeded.connect(self._show_advice)
        window.session.runs_changed.connect(self._request_advice)
        window.trainer.state_changed.connect(self._request_advice)
        self._show_advice((None, ""))

    def _request_advice(self) -> None:
        session, run = self._session, self._session.run
        if run is not None and (
            self._trainer.is_busy or not run.has_ended or session.is_stale(run)
        ):
            run = None
        if (run and run.recording) is self._recording:
            return
        self._recording = run.recording if run else None
        self._show_advice((None, ""))
        if run is None:
            self._advice_job.cancel_tasks()
        else:
            self._advice_job.submit_task(
                lambda _: (advice := compute_advice(run), _get_advice_text(run, advice))
            )

    def _show_advice(self, result: tuple[Advice | None, str]) -> None:
        self.advice = advice = result[0]
        set_label_text(self.message_label, result[1])
        self.apply_button.setVisible(advice is not None)
        self._apply_action.setEnabled(advice is not None)
        if advice is not None:
            text = gettext("{action} and run again", action=advice.action_label)
            self.apply_button.setText(escape_mnemonics(text))
            describe_widget(self.apply_button, text, f"{advice.message} (F8)")

    def _apply_advice(self) -> None:
        advice, project = self.advice, self._session.project
        if advice is not None and project is not None:
            edited_project = with_settings(project, advice.model, advice.options, advice.setup)
            self._session.apply_edit(advice.action_label, edited_project)
            self._trainer.start_run()


def _get_advice_text(run: Run, advice: Advice | None) -> str:
    """Return `advice.message`, or "" if the termination message of `run` already covers it."""
    if advice is None:
        return ""
    is_explained = run.outcome == "diverged" or explain_outcome(run)
    return "" if is_explained and advice.rule in _TERMINATION_RULES else advice.message
