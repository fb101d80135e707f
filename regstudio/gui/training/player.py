"""Playback: advances the timeline cursor and, for live runs, the worker's step limit."""

import math
import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from regstudio.arrays import Floats
from regstudio.gui.session_state import SessionState
from regstudio.gui.training.trainer import Trainer
from regstudio.training.path_run import list_path_penalties
from regstudio.training.playback_speed import TARGET_DURATION_SECONDS, PlaybackSpeed
from regstudio.training.run import Run

_MAX_LEAD_SECONDS = 0.25
"""The maximum playback time by which the position may lead the last recorded step."""
_MAX_SPEED_REPLAY_SECONDS = 1.5


class Player(QObject):
    state_changed = Signal()

    def __init__(self, session: SessionState, trainer: Trainer) -> None:
        super().__init__(session)
        self._session, self._trainer = session, trainer
        self.pace = PlaybackSpeed()
        self._position = self._last_tick_time = 0.0
        self._run_number: int | None = None
        self._timer = QTimer(self, interval=16, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance_playback)
        trainer.training_started.connect(self._on_training_started)
        trainer.steps_recorded.connect(self._on_steps_recorded)
        trainer.training_finished.connect(self._on_training_finished)
        session.runs_changed.connect(self._pause_if_run_changed)
        session.project_closing.connect(self.pause_playback)
        session.seek_requested.connect(self.seek_step)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    @property
    def is_live(self) -> bool:
        """Whether the timeline shows runs that are still training."""
        run = self._session.run
        return self._trainer.is_busy and (
            run is None or run.number in self._trainer.live_run_numbers
        )

    @property
    def last_step(self) -> int:
        """The last step on the timeline."""
        if (penalties := self._get_path_penalties()) is not None and not self.is_live:
            return len(penalties) - 1
        return max((run.last_step for run in self._list_timeline_runs()), default=0)

    def set_pace(self, pace: PlaybackSpeed) -> None:
        self.pace = pace
        self._set_position(self._session.timeline_step)
        self.state_changed.emit()

    def start_playback(self) -> None:
        timeline_step = self._session.timeline_step
        if not self.is_live and self.last_step == 0:
            return
        is_at_end = not self.is_live and (timeline_step is None or timeline_step >= self.last_step)
        self._set_position(0 if is_at_end else self._get_current_step())
        self._last_tick_time = time.perf_counter()
        self._timer.start()
        self._session.is_playing = True
        self.state_changed.emit()

    def pause_playback(self) -> None:
        if self.is_playing:
            self._timer.stop()
            self._session.is_playing = False
            self._set_position(self._session.timeline_step)
            self.state_changed.emit()

    def toggle_playback(self) -> None:
        self.pause_playback() if self.is_playing else self.start_playback()

    def seek_step(self, step: int) -> None:
        """Pause at `step`. Seeking to `last_step + 1` of a live run trains that step."""
        self.pause_playback()
        self._set_position(max(min(step, self.last_step + self.is_live), 0))

    def step_forward(self) -> None:
        self.seek_step(self._get_current_step() + 1)

    def step_backward(self) -> None:
        self.seek_step(self._get_current_step() - 1)

    def seek_start(self) -> None:
        self.seek_step(0)

    def seek_end(self) -> None:
        self.pause_playback()
        self._set_position(self.last_step if self.is_live else None)

    def _list_timeline_runs(self) -> list[Run]:
        if self.is_live:
            return [
                run for run in self._session.runs if run.number in self._trainer.live_run_numbers
            ]
        scene = self._session.build_scene()
        return (scene.race_runs or [scene.run]) if scene and scene.run else []

    def _get_path_penalties(self) -> Floats | None:
        run = self._session.run
        return list_path_penalties(run) if run else None

    def _get_current_step(self) -> int:
        return self._session.slider_step

    def _set_position(self, timeline_step: int | None) -> None:
        self._position = float(timeline_step or 0)
        self._trainer.set_step_limit(self._position if self.is_live else 0)
        self._session.frame_scheduler.idle_ratio = 0.25
        self._session.show_step(
            None if timeline_step is None else max(min(timeline_step, self.last_step), 0)
        )

    def _on_training_started(self, run: Run) -> None:
        self._run_number = run.number
        self._session.show_run(run.number, run.segments[-1].last_step if run.segments else 0)
        self.start_playback()

    def _advance_playback(self) -> None:
        now = time.perf_counter()
        seconds, self._last_tick_time = min(now - self._last_tick_time, _MAX_LEAD_SECONDS), now
        last_step, pace = max(self.last_step, 0), self.pace
        if self.is_live and self._trainer.is_unpaced:
            pace = PlaybackSpeed(math.inf)
        is_max_speed = pace.steps_per_second == math.inf
        if self.is_live:
            step_count = max(
                (run.estimator.expected_step_count for run in self._list_timeline_runs()), default=0
            )
            max_position = pace.compute_step_after(last_step, _MAX_LEAD_SECONDS, step_count) + 1
            has_started = self._session.run is not None
            self._position = min(
                pace.compute_step_after(self._position, seconds * has_started, step_count),
                max_position,
            )
            self._trainer.set_step_limit(self._position)
            self._session.frame_scheduler.idle_ratio = 1.5 if is_max_speed else 0.25
        else:
            if pace.steps_per_second is None and self._get_path_penalties() is not None:
                # Penalties are evenly spaced on a log scale, so the first need no extra time.
                pace = PlaybackSpeed(last_step / TARGET_DURATION_SECONDS)
            pace = PlaybackSpeed(last_step / _MAX_SPEED_REPLAY_SECONDS) if is_max_speed else pace
            self._position = pace.compute_step_after(self._position, seconds, last_step)
            if self._position >= last_step + 1:
                self.seek_end()
                return
        self._show_current_step()

    def _on_steps_recorded(self) -> None:
        if self.is_live:
            self._show_current_step()

    def _show_current_step(self) -> None:
        if self.is_live and self._get_path_penalties() is not None:
            # The run has just ended. Step 0 would select the first penalty, not the result.
            self._session.show_step(None)
            return
        self._session.show_step(int(min(self._position, max(self.last_step, 0))))

    def _on_training_finished(self) -> None:
        run = self._session.run
        if run is None or run.number in self._trainer.live_run_numbers:
            self.seek_end()

    def _pause_if_run_changed(self) -> None:
        run = self._session.run
        number = run.number if run else None
        if number != self._run_number and not self.is_live:
            self.pause_playback()
        self._run_number = number
