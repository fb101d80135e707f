"""The base class of views that compute a result for the selected run while visible."""

from collections.abc import Callable
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from regstudio.errors import InputError
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import Placeholder, create_vbox
from regstudio.i18n import gettext
from regstudio.training.run import Run


class RunResultView(QWidget):
    """Subclasses fill `content` and implement `create_task` and `show_result`."""

    def __init__(self, session: SessionState, placeholder_text: str) -> None:
        super().__init__()
        self.session, self._placeholder_text = session, placeholder_text
        self.run: Run | None = None
        """The run that `content` shows."""
        self._requested_run: Run | None = None
        self.content, self._placeholder = QWidget(), Placeholder(placeholder_text)
        self.message_label = self._placeholder.message_label
        self.setLayout(create_vbox(self._placeholder, self.content))
        self.content.hide()
        self._result_job = LatestJobRunner(session.jobs, self)
        self._result_job.succeeded.connect(self._on_result_ready)
        self._result_job.rejected.connect(self._show_error)
        session.runs_changed.connect(self._request_result)

    def create_task(self, run: Run) -> Callable[[], Any]:
        """Return the function that computes the result for `run` in a worker thread."""
        raise NotImplementedError

    def show_result(self, run: Run, result: Any) -> None:
        raise NotImplementedError

    @qt_override
    def showEvent(self, event: QShowEvent) -> None:
        self._request_result()

    def _request_result(self) -> None:
        run = self.session.run
        if run is None or not run.has_ended or not self.isVisible():
            if run is not self._requested_run or run is None:
                self._result_job.cancel_tasks()
                self._requested_run = None
                self._show_placeholder(
                    gettext("Waiting for the run to end…")
                    if self.session.live_runs
                    else self._placeholder_text
                )
        elif run is not self._requested_run:
            self._requested_run, task = run, self.create_task(run)
            if self.run is None:
                self._show_placeholder(gettext("Working it out…"))
            elif self.run.number != run.number:
                self._retain_focus()
                self.content.setEnabled(False)
            self._result_job.submit_task(lambda _: (run, task()))

    def _on_result_ready(self, run_and_result: tuple[Run, Any]) -> None:
        self.run = run_and_result[0]
        self.show_result(*run_and_result)
        self._placeholder.hide()
        self.content.setEnabled(True)
        self.content.show()

    def _show_error(self, error: InputError) -> None:
        self._show_placeholder(str(error))

    def _show_placeholder(self, text: str) -> None:
        self.run = None
        self._retain_focus()
        self.message_label.setText(text)
        self.content.hide()
        self._placeholder.show()

    def _retain_focus(self) -> None:
        """Take the focus from `content`, or Qt moves it to a form where keys edit options."""
        if (focus_widget := self.window().focusWidget()) and self.content.isAncestorOf(
            focus_widget
        ):
            self.setFocus()


def format_run_heading(session: SessionState, run: Run) -> str:
    """Return the title, model and method of `run`, and a note if its data is stale."""
    estimator, option_values = run.estimator, run.estimator.options.to_json()
    model_text = estimator.label.lower()
    # For any other estimator, `method_label` only repeats the model's name.
    has_terms = option_values.get("terms") or option_values.get("degree", 1) != 1
    if estimator.plan or "solver" in option_values or has_terms:
        model_text += f", {estimator.method_label}"
    stale_note = gettext("the data has changed since") if session.is_stale(run) else ""
    return " · ".join(filter(None, (run.title, model_text, stale_note)))
