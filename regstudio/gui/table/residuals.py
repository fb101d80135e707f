"""The residuals of the visible rows, computed off the GUI thread at a throttled rate."""

from PySide6.QtCore import QObject, QTimer, Signal

from regstudio.analysis.fit_result import get_fit_result
from regstudio.arrays import Ints
from regstudio.data.profile import NumberFormat
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.model import TableModel
from regstudio.training.run import Run

_CursorState = tuple[object, int, bool]
"""The run's estimator, the step, and whether the run has ended."""


class ResidualCache(QObject):
    texts_changed = Signal()

    def __init__(self, session: SessionState, model: TableModel) -> None:
        super().__init__(model)
        self._session, self._model = session, model
        self._texts: dict[int, str] = {}
        self._cursor_state: _CursorState | None = None
        self._request_key: tuple[_CursorState, bytes] | None = None
        self._format_job = LatestJobRunner(session.jobs, self)
        self._format_job.succeeded.connect(self._on_texts_ready)
        # Values that change at the frame rate are unreadable.
        self._throttle_timer = QTimer(self, singleShot=True, interval=300)
        self._throttle_timer.timeout.connect(self._update_cursor_state)
        session.frame_scheduler.frame_started.connect(self._schedule_update)
        session.runs_changed.connect(self._update_cursor_state)
        model.contents_changed.connect(self._update_cursor_state)

    def get_texts(self, row_indices: Ints) -> list[str]:
        """Return the cached texts of `row_indices`; `texts_changed` follows if they are stale."""
        run, state = self._model.residual_run, self._cursor_state
        if run is None or state is None:
            return [""] * len(row_indices)
        if self._request_key != (state, row_indices.tobytes()):
            self._request_key = (state, row_indices.tobytes())
            self._format_job.submit_task(
                lambda _: (state, _format_residuals(run, state[1], row_indices)), keep_current=True
            )
        return [self._texts.get(index, "") for index in row_indices.tolist()]

    def list_cached_texts(self) -> list[str]:
        return list(self._texts.values())

    def _schedule_update(self) -> None:
        if not self._throttle_timer.isActive():
            self._throttle_timer.start()

    def _update_cursor_state(self) -> None:
        run, previous_state = self._model.residual_run, self._cursor_state
        self._cursor_state = (
            None if run is None else (run.estimator, self._session.step, run.has_ended)
        )
        if self._cursor_state != previous_state:
            if run is None or previous_state is None or previous_state[0] is not run.estimator:
                self._texts, self._request_key = {}, None
            self.texts_changed.emit()

    def _on_texts_ready(self, result: tuple[_CursorState, dict[int, str]]) -> None:
        if self._cursor_state is not None and result[0][0] is self._cursor_state[0]:
            self._texts = result[1]
            self.texts_changed.emit()


def _format_residuals(run: Run, step: int, row_indices: Ints) -> dict[int, str]:
    number_format = NumberFormat.from_spread(run.design.untransformed_y)
    residuals = get_fit_result(run, step).compute_table_residuals(row_indices)
    texts = number_format.format_rounded_values(residuals)
    return dict(zip(row_indices.tolist(), texts, strict=True))
