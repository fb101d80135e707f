"""The controls that choose the kind of a run's standard errors."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from regstudio.analysis.error_choice import ErrorChoice, list_error_choices
from regstudio.data.row_groups import find_periods
from regstudio.errors import InputError
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.gui.training.trainer import Trainer
from regstudio.gui.widgets import ValueComboBox, create_hbox, describe_widget
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.project.restoring import with_run_settings
from regstudio.project.standard_errors import reinterpret_run, with_error_choice
from regstudio.training.linearization import InferenceOptions
from regstudio.training.run import Run


class StandardErrorEditor(QObject):
    """Applies an `ErrorChoice` as one undo step, with a refit only if the rows change."""

    rejected = Signal()

    def __init__(self, session: SessionState, trainer: Trainer, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._trainer = session, trainer
        self._job = LatestJobRunner(session.jobs, self)
        self._job.succeeded.connect(self._apply_edit)
        self._job.rejected.connect(self._show_error)

    def apply_choice(self, run: Run, choice: ErrorChoice) -> None:
        # A view shows the previous version of a run until it has recomputed its result.
        run = next((other for other in self._session.runs if other.number == run.number), run)
        self._job.submit_task(lambda _: (run, choice, reinterpret_run(run, choice)))

    def _apply_edit(self, result: tuple[Run, ErrorChoice, Run | None]) -> None:
        (run, choice, new_run), project = result, self._session.project
        if project is None or run not in project.runs:
            self.rejected.emit()
            return
        label = gettext("Change how errors are reported")
        if new_run is None:
            project = with_error_choice(with_run_settings(project, run), choice)
            self._trainer.start_run_with_edit(label, project, is_unpaced=True)
            self._session.messages.show_message(
                gettext("The clusters decide which rows are used, so the model is fitted again.")
            )
            return
        if project.model == run.estimator.name:
            project = with_error_choice(project, choice)
        self._session.apply_edit(label, project.with_run(new_run))
        self._session.messages.show_message(
            gettext("Standard errors of {run}: {choice}.", run=run.title, choice=choice.label)
        )

    def _show_error(self, error: InputError) -> None:
        self._session.messages.show_message(str(error), is_warning=True)
        self.rejected.emit()


class StandardErrorPicker(QWidget):
    """One combo box, and a lag count that is visible only for Newey-West errors."""

    def __init__(self, session: SessionState, trainer: Trainer) -> None:
        super().__init__()
        self._run: Run | None = None
        self.combo_box = ValueComboBox(
            gettext("Standard errors"),
            gettext(
                "Robust errors allow for unequal variance. Clustered errors also allow for "
                "related rows, and Newey-West errors for correlation over time."
            ),
        )
        self.combo_box.setMinimumContentsLength(16)
        option = get_declared_options(InferenceOptions)["lags"]
        self.lags_box = describe_widget(QSpinBox(), option.label, option.help)
        self.lags_box.setPrefix(gettext("lags:") + " ")
        self.lags_box.setKeyboardTracking(False)
        self.setLayout(create_hbox(self.combo_box, self.lags_box))
        self._editor = StandardErrorEditor(session, trainer, self)
        self._editor.rejected.connect(self._show_current_choice)
        self._choices_job = LatestJobRunner(session.jobs, self)
        self._choices_job.succeeded.connect(self._show_choices)
        self.combo_box.activated.connect(self._apply_selected_choice)
        self.lags_box.valueChanged.connect(self._apply_lag_count)

    def show_run(self, run: Run | None) -> None:
        """Show the choices of `run`, which has inference. None hides the picker."""
        self._run = run
        self.setVisible(run is not None)
        self._choices_job.cancel_tasks()
        if run is not None:
            self._show_current_choice()

    def _show_current_choice(self) -> None:
        if (run := self._run) is None:
            return
        current = ErrorChoice.from_run(run)
        self.lags_box.setVisible(current.lags is not None)
        if (index := self.combo_box.find_value(current)) >= 0:
            self.combo_box.setCurrentIndex(index)
        else:
            self.combo_box.set_items({current: current.label}, current)
        self._choices_job.submit_task(lambda _: (run, list_error_choices(run)))

    def _show_choices(self, result: tuple[Run, list[ErrorChoice]]) -> None:
        run, choices = result
        current = ErrorChoice.from_run(run)
        self.combo_box.set_items({choice: choice.label for choice in choices}, current)
        if current.lags is not None:
            self.lags_box.blockSignals(True)
            self.lags_box.setMaximum(find_periods(run.design).group_count - 1)
            self.lags_box.setValue(current.lags)
            self.lags_box.blockSignals(False)

    def _apply_selected_choice(self) -> None:
        if self._run is not None and self.combo_box.value != ErrorChoice.from_run(self._run):
            self._editor.apply_choice(self._run, self.combo_box.value)

    def _apply_lag_count(self, lags: int) -> None:
        if self._run is not None:
            self._editor.apply_choice(self._run, ErrorChoice(lags=lags))
