"""Limit BLAS to one thread during API calls, as the command line does for its whole process.

The thread count changes the order of summation, and with it the last digits of results.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_lock = Lock()
_active_count = 0
_exit_stack = ExitStack()


@cache
def _get_controller() -> Any:
    """Find the BLAS libraries once, since the search takes longer than a small fit."""
    import scipy.linalg  # noqa: F401  (SciPy bundles a second BLAS.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Apply the process-wide limit until the last of any overlapping calls has ended."""
    global _active_count
    with _lock:
        if not _active_count:
            _exit_stack.enter_context(_get_controller().limit(limits=1))
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            if not _active_count:
                _exit_stack.close()
