"""Suppression of scikit-learn's `ConvergenceWarning`, since a run's outcome reports the same."""

import warnings
from contextlib import ExitStack
from threading import Lock

from regstudio.scipy_import import preload_scipy


class _SharedWarningFilter:
    """A context manager that threads may enter together, as a preview and a run do.

    `catch_warnings` restores the process's filters on exit, and so would remove another thread's.
    """

    def __init__(self) -> None:
        self._lock, self._user_count, self._stack = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        preload_scipy()
        from sklearn.exceptions import ConvergenceWarning

        with self._lock:
            if not self._user_count:
                context = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
                self._stack.enter_context(context)
            self._user_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._stack.close()


IGNORE_CONVERGENCE_WARNINGS = _SharedWarningFilter()
