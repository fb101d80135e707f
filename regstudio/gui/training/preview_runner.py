"""Computing preview runs in a job, for a stream of requests of which only the latest matters."""

import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from regstudio.data.design import Design
from regstudio.errors import InputError
from regstudio.gui.jobs import Job, JobManager, ProgressReporter
from regstudio.project.project import Project
from regstudio.training.estimator import Estimator
from regstudio.training.preview import is_truncated, iterate_previews
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

_CONTINUATION_DELAY_SECONDS = 0.1
"""The wait before a truncated preview grows, so that its frames do not delay a moving drag."""
_MAX_CACHED_CELL_COUNT = 12_000_000
"""The limit on rows × coefficients of the cached previews, whose estimators may hold a matrix."""


@dataclass(frozen=True)
class PreviewRequest:
    project: Project
    design: Design | None
    """A design to reuse, with its cached factors, if it has the data of `project`."""
    run_number: int
    prefetch_projects: tuple[Project, ...] = ()
    """Likely next requests, whose first previews are computed while no request is pending."""


class PreviewCache:
    """The first previews of one drag, by their options. Jobs write, and the GUI thread reads."""

    def __init__(self) -> None:
        self._previews: dict[ModelOptions, Run] = {}

    def get_preview(self, project: Project) -> Run | None:
        return self._previews.get(project.options)

    def add_preview(self, project: Project, preview: Run) -> None:
        """Add `preview`, and evict the oldest ones beyond `_MAX_CACHED_CELL_COUNT`."""
        previews = {**self._previews, project.options: preview}
        cell_count = sum(map(_count_cells, previews.values()))
        while len(previews) > 1 and cell_count > _MAX_CACHED_CELL_COUNT:
            cell_count -= _count_cells(previews.pop(next(iter(previews))))
        self._previews = previews


class PreviewRunner(QObject):
    """Runs one job at a time, and keeps only the latest request that waits for it.

    A superseded job still delivers its first preview, so that a continuous drag gets results.
    The requests up to `cancel_previews` must differ only in the value of one slider. Those with
    `prefetch_projects` are cached, since that slider has few values.
    """

    preview_computed = Signal(object)
    """Carries the `Run`, or the `InputError` that prevented it."""

    def __init__(self, jobs: JobManager, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._job: Job | None = None
        self._is_superseded = threading.Event()
        self._pending_request: PreviewRequest | None = None
        self._last_estimator: Estimator[Any] | None = None
        self._last_result: Run | InputError | None = None
        self._cache = PreviewCache()
        self._is_job_outdated = False
        """Whether the cache has answered a later request than that of the running job."""

    def request_preview(self, request: PreviewRequest) -> None:
        self._pending_request = request
        self._is_superseded.set()
        if self._job is None:
            self._start_pending_job()
        elif preview := self._cache.get_preview(request.project):
            self._is_job_outdated = True
            self._emit_result(preview)

    def cancel_previews(self) -> None:
        self._pending_request = self._last_estimator = self._last_result = None
        self._cache = PreviewCache()
        self._is_superseded.set()
        if self._job is not None:
            self._job.request_cancellation()

    def _start_pending_job(self) -> None:
        request, self._pending_request, self._job = self._pending_request, None, None
        if request is None:
            return
        preview = self._cache.get_preview(request.project)
        if preview is not None and preview is not self._last_result:
            self._emit_result(preview)
        self._is_superseded.clear()
        self._is_job_outdated = False
        task = partial(
            _compute_previews, request, self._last_estimator, self._cache, self._is_superseded
        )
        publish = self._publish_preview
        self._job = self._jobs.start_job(task, publish, publish, publish)
        self._job.ended.connect(self._start_pending_job)

    def _publish_preview(self, result: Run | InputError | None) -> None:
        is_current = self._job is not None and not (self._job.is_cancelled or self._is_job_outdated)
        if result is not None and is_current:
            self._emit_result(result)

    def _emit_result(self, result: Run | InputError) -> None:
        if isinstance(result, Run):
            self._last_estimator = result.estimator
        self._last_result = result
        self.preview_computed.emit(result)


def _compute_previews(
    request: PreviewRequest,
    previous: Estimator[Any] | None,
    cache: PreviewCache,
    is_superseded: threading.Event,
    report_progress: ProgressReporter,
) -> None:
    """Report the first preview unless it is cached, prefetch, and then report longer previews."""
    first_preview = cache.get_preview(request.project)
    estimator = first_preview.estimator if first_preview else _build_estimator(request, previous)

    def prefetch_preview(project: Project) -> None:
        neighbor = project.build_estimator(estimator.design)
        with closing(iterate_previews(neighbor, request.run_number)) as previews:
            while (preview := next(previews)) is None and not is_superseded.is_set():
                report_progress(None)
        if preview is not None:
            cache.add_preview(project, preview)

    with closing(iterate_previews(estimator, request.run_number)) as previews:
        if first_preview is None:
            while (first_preview := next(previews)) is None:
                report_progress(None)
            if request.prefetch_projects:
                cache.add_preview(request.project, first_preview)
            report_progress(first_preview)
        for project in request.prefetch_projects:
            report_progress(None)
            if not (is_superseded.is_set() or cache.get_preview(project)):
                with suppress(InputError):
                    prefetch_preview(project)
        if not is_truncated(first_preview) or is_superseded.wait(_CONTINUATION_DELAY_SECONDS):
            return
        for longer_preview in previews:
            if is_superseded.is_set():
                return
            is_new = longer_preview is not None and (
                longer_preview.last_step > first_preview.last_step
                or not is_truncated(longer_preview)
            )
            report_progress(longer_preview if is_new else None)


def _build_estimator(request: PreviewRequest, previous: Estimator[Any] | None) -> Estimator[Any]:
    estimator = request.project.build_estimator(previous.design if previous else request.design)
    if previous and get_coefficient_names(previous) == get_coefficient_names(estimator):
        # Contours and the regularization path depend on neither the learning rate nor the penalty.
        estimator.memo = previous.memo
    return estimator


def _count_cells(preview: Run) -> int:
    return len(preview.design.y) * len(get_coefficient_names(preview.estimator))
