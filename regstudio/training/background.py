"""Worker threads for uninterruptible library calls, so that stopping a run does not block."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from regstudio.training.estimator import Progress

type ProgressTask[Result] = Generator[Progress, Any, Result]
"""A generator that yields its status and returns a `Result`."""

_POLL_TIMEOUT_SECONDS = 0.02
_MAX_QUEUE_SIZE = 4


class _Canceled(BaseException):
    """Unwinds the stack of a task after `Producer.cancel_task`."""


class ProducerError(Exception):
    """The task has ended. `__cause__` is its exception, or None if it returned."""


class Producer[Item]:
    """Runs `task(emit)` in a thread. `emit` blocks while `_MAX_QUEUE_SIZE` items are queued."""

    def __init__(self, task: Callable[[Callable[[Item], None]], None]) -> None:
        self._items: deque[Item] = deque()
        self._error: ProducerError | None = None
        self._condition = threading.Condition()
        self._is_canceled = False
        threading.Thread(target=self._run_task, args=(task,), name="producer", daemon=True).start()

    def get_item(self, timeout_seconds: float) -> Item | None:
        """Return the next item, or None after a timeout of `timeout_seconds`.

        Raises `ProducerError` once the task has ended and the queue is empty.
        """
        with self._condition:
            self._condition.wait_for(lambda: self._items or self._error, timeout_seconds)
            if self._items:
                self._condition.notify()
                return self._items.popleft()
            if self._error:
                raise self._error
            return None

    def cancel_task(self) -> None:
        with self._condition:
            self._is_canceled = True
            self._condition.notify()

    def _run_task(self, task: Callable[[Callable[[Item], None]], None]) -> None:
        try:
            task(self._put_item)
            error = ProducerError("The task returned, and its queue is empty.")
        except _Canceled:
            return
        except BaseException as cause:
            error = ProducerError(f"The task raised {cause!r}.")
            error.__cause__ = cause
        with self._condition:
            self._error = error
            self._condition.notify()

    def _put_item(self, item: Item) -> None:
        with self._condition:
            self._condition.wait_for(
                lambda: self._is_canceled or len(self._items) < _MAX_QUEUE_SIZE
            )
            if self._is_canceled:
                raise _Canceled
            self._items.append(item)
            self._condition.notify()


def run_in_thread[Result](
    status: str, function: Callable[..., Result], *arguments: Any
) -> ProgressTask[Result]:
    """Call `function(*arguments)` in a thread, and yield `status` until it returns or raises."""
    producer = Producer[tuple[Result]](lambda emit: emit((function(*arguments),)))
    try:
        while (item := producer.get_item(_POLL_TIMEOUT_SECONDS)) is None:
            yield Progress(status=status)
    except ProducerError as error:
        raise error.__cause__ or error from None
    return item[0]
