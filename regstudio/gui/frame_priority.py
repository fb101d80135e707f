"""Pausing worker threads while the GUI thread draws a frame.

PySide releases the GIL on every Qt call, and would contend with the workers to reacquire it.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TIMEOUT_SECONDS = 0.1
"""The lease expires, since its holder may be waiting for a paused thread."""

_released = threading.Event()
_lease = (0, 0.0)
"""The id of the thread that has priority, and the time at which the lease expires."""


@contextmanager
def hold_gui_priority() -> Iterator[None]:
    """Block other threads in `wait_for_gui_thread` until the context exits."""
    global _lease
    _released.clear()
    _lease = (threading.get_ident(), time.perf_counter() + _TIMEOUT_SECONDS)
    try:
        yield
    finally:
        _released.set()


def wait_for_gui_thread() -> None:
    thread_id, expiry_time = _lease
    if not _released.is_set() and thread_id != threading.get_ident():
        _released.wait(max(expiry_time - time.perf_counter(), 0))
