"""The button that computes the result tables which are slow for a large fit."""

from PySide6.QtCore import Signal

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.results import build_result_summary
from regstudio.analysis.term_tests import iterate_term_tests
from regstudio.gui.jobs import LatestJobRunner, ProgressReporter
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import Card, create_button, create_hbox, create_label, set_object_names
from regstudio.i18n import gettext
from regstudio.training.run import Run


class DeferredTablesCard(Card):
    computed = Signal(object)
    """Carries the run and its complete `ResultSummary`."""

    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._run: Run | None = None
        self._label = create_label(role="muted", word_wrap=True)
        self.button = create_button(
            gettext("Compute"),
            gettext("Compute the term tests and marginal effects in the background."),
            self._request_tables,
        )
        set_object_names(compute_deferred_tables=self.button)
        self.setLayout(create_hbox((self._label, 1), self.button, margin=10))
        self._job = LatestJobRunner(session.jobs, self)
        self._job.succeeded.connect(self.computed)

    def show_run(self, run: Run | None) -> None:
        """Offer the tables of `run`, or hide for None. Any computation is cancelled."""
        self._run = run
        self._job.cancel_tasks()
        self._label.setText(gettext("Term tests and marginal effects take a while at this size."))
        self.button.setEnabled(True)
        self.setVisible(run is not None)

    def _request_tables(self) -> None:
        run = self._run
        assert run is not None

        def compute_summary(report_progress: ProgressReporter) -> object:
            # Each report is a point at which the job can be cancelled.
            for test in iterate_term_tests(get_fit_result(run)):
                report_progress(test)
            return run, build_result_summary(run, includes_slow_tables=True)

        self._label.setText(gettext("Working it out…"))
        # Otherwise Qt moves the focus from the disabled button to a control that edits the run.
        self.setFocus()
        self.button.setEnabled(False)
        self._job.submit_task(compute_summary)
