"""Coalescing of redraw requests into frames, during which worker threads are paused."""

import sys
import time

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, Signal

from regstudio.gui.frame_priority import hold_gui_priority, wait_for_gui_thread
from regstudio.parallel import set_pause_hook

FRAME_INTERVAL_SECONDS = 1 / 60


class FrameScheduler(QObject):
    frame_started = Signal()
    frame_finished = Signal(float)
    """Carries the frame duration in seconds, including painting."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # The GUI thread waits up to this many seconds for the GIL whenever a job holds it.
        sys.setswitchinterval(0.0003)
        set_pause_hook(wait_for_gui_thread)
        self.idle_ratio = 0.25
        """The idle time left to workers after a frame, as a fraction of the frame duration."""
        self._next_frame_time = 0.0
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._draw_frame)

    @property
    def is_pending(self) -> bool:
        return self._timer.isActive()

    def request_frame(self) -> None:
        if not self._timer.isActive():
            self._timer.start(max(round(1000 * (self._next_frame_time - time.perf_counter())), 0))

    def _draw_frame(self) -> None:
        start_time = time.perf_counter()
        with hold_gui_priority():
            self.frame_started.emit()
            QCoreApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)
        duration = time.perf_counter() - start_time
        interval = max(FRAME_INTERVAL_SECONDS, duration * (1 + self.idle_ratio))
        self._next_frame_time = start_time + interval
        if self._timer.isActive():
            self._timer.stop()
            self.request_frame()
        self.frame_finished.emit(duration)
