"""Computes the refits of visible bias-variance panes in a job, and publishes each as it arrives."""

from functools import partial

from PySide6.QtCore import QObject

from regstudio.analysis.refits import Refit, compute_refit
from regstudio.errors import InputError
from regstudio.figures.bias_variance import PANE, RefitRequest, create_refit_request
from regstudio.gui.jobs import Job, ProgressReporter
from regstudio.gui.window import MainWindow

_MAX_CACHE_SIZE = 6
"""The number of (run, feature) pairs whose refits are retained."""


class RefitRunner(QObject):
    """The job is cancelled when no pane requests its refits, and resumes at the next index."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self._job: Job | None = None
        self._request: RefitRequest | None = None
        """The request of `_job`, or of the last job if that raised an exception."""
        self._session.frame_scheduler.frame_finished.connect(self._update_job)
        window.view_tabs.currentChanged.connect(self._update_job)
        self._session.project_closing.connect(self._clear_refits)

    def _list_pending_requests(self) -> list[RefitRequest]:
        cards = [card for card in self._window.list_visible_cards() if card.pane is PANE]
        scene = self._session.build_scene() if cards else None
        if scene is None or scene.run is None or scene.is_preview:
            return []
        requests = (create_refit_request(scene, card.pane_state) for card in cards)
        return [
            request
            for request in requests
            if not request.is_paused and len(self._get_refits(request)) < request.refit_count
        ]

    def _get_refits(self, request: RefitRequest) -> tuple[Refit, ...]:
        return self._session.refits.get(request.key, ())

    def _update_job(self) -> None:
        request = next(iter(self._list_pending_requests()), None)
        if request == self._request:
            return
        if self._job is not None:
            self._job.request_cancellation()
            return
        self._request = request
        if request is not None:
            task = partial(_report_refits, request, len(self._get_refits(request)))
            self._job = self._session.jobs.start_job(
                task, self._on_job_succeeded, self._on_job_rejected, self._on_refit_computed
            )
            self._job.ended.connect(self._on_job_ended)

    def _on_refit_computed(self, refit: Refit | None) -> None:
        if refit is None or self._request is None or self._job is None or self._job.is_cancelled:
            return
        key, refits = self._request.key, (*self._get_refits(self._request), refit)
        others = [item for item in self._session.refits.items() if item[0] != key]
        self._session.set_refits(dict([*others, (key, refits)][-_MAX_CACHE_SIZE:]))

    def _on_job_succeeded(self, result: None) -> None:
        self._request = None

    def _on_job_rejected(self, error: InputError) -> None:
        self._session.messages.show_error(error)

    def _on_job_ended(self) -> None:
        if self._job is not None and self._job.is_cancelled:
            self._request = None
        self._job = None
        self._session.frame_scheduler.request_frame()

    def _clear_refits(self) -> None:
        if self._job is not None:
            self._job.request_cancellation()
        self._session.set_refits({})


def _report_refits(request: RefitRequest, start_index: int, report: ProgressReporter) -> None:
    """Report each `Refit`. Reporting None only checks for cancellation."""
    for index in range(start_index, request.refit_count):
        report(compute_refit(request.spec, request.X, index, partial(report, None)))
