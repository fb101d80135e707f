"""The parent's side of a TensorFlow child process, and the instance shared by all training."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from regstudio.i18n import gettext
from regstudio.models.network.child import Service, TrainingService

_ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # Idle OpenBLAS threads busy-wait on cores that TensorFlow and the GUI need.
    "OPENBLAS_NUM_THREADS": "1",
}
_MAX_MESSAGE_LENGTH = 300


class ChildError(Exception):
    """A request raised an exception or the child exited. The message is user-facing."""


class ChildProcess:
    """A process that calls the methods of one `service_type` instance, in submission order.

    `recovery_hint` is a sentence appended to the error message for an unexpected exit.
    """

    def __init__(self, service_type: type[Service], recovery_hint: str = "") -> None:
        service_name = f"{service_type.__module__}:{service_type.__qualname__}"
        self._recovery_hint = recovery_hint
        self._process = subprocess.Popen(
            # -P and PYTHONPATH give the child the same module search path as this process.
            [sys.executable, "-P", "-m", "regstudio.models.network.child", service_name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._enlarge_pipe_buffers()
        self._requests: SimpleQueue[tuple[Future[Any], Any] | None] = SimpleQueue()
        self._thread = threading.Thread(
            target=self._relay_requests, name="TensorFlow relay", daemon=True
        )
        self._thread.start()
        self.load_future = self.submit_request("load_backend")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_usable(self) -> bool:
        load_failed = self.load_future.done() and self.load_future.exception() is not None
        return not load_failed and self._process.poll() is None

    def submit_request(self, method: str, *arguments: Any) -> Future[Any]:
        """Queue a call of the service's `method`. Thread-safe and non-blocking.

        The only exception that the returned future raises is `ChildError`.
        """
        future: Future[Any] = Future()
        self._requests.put((future, (method, arguments)))
        if self._process.returncode is not None and future.cancel():
            # The relay thread may have exited, which would leave the future pending forever.
            future = Future()
            future.set_exception(self._create_exit_error())
        return future

    def close(self) -> None:
        """Kill the child, even during a request, and join the relay thread."""
        self._process.kill()
        self._process.wait()
        self._requests.put(None)
        self._thread.join()

    def _enlarge_pipe_buffers(self) -> None:
        """Reduce blocking on full pipes: each wake-up contends with the GUI thread for the GIL."""
        if sys.platform == "linux":
            import fcntl

            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with suppress(PermissionError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)

    def _relay_requests(self) -> None:
        request_stream, reply_stream = self._process.stdin, self._process.stdout
        assert request_stream and reply_stream
        # Closing `request_stream` flushes it, which raises OSError if the child has exited.
        with suppress(OSError), request_stream, reply_stream:
            while (item := self._requests.get()) is not None:
                future, request = item
                if not future.set_running_or_notify_cancel():
                    continue
                try:
                    pickle.dump(request, request_stream, pickle.HIGHEST_PROTOCOL)
                    request_stream.flush()
                    result, error = pickle.load(reply_stream)
                except OSError, EOFError, pickle.UnpicklingError, MemoryError:
                    self._process.kill()
                    future.set_exception(self._create_exit_error())
                    continue
                if error:
                    error = " ".join(error.split())[:_MAX_MESSAGE_LENGTH]
                    message = gettext("TensorFlow reported an error. {error}", error=error)
                    future.set_exception(ChildError(message))
                else:
                    future.set_result(result)

    def _create_exit_error(self) -> ChildError:
        message = gettext(
            "TensorFlow's process ended unexpectedly (exit code {exit_code}), perhaps for lack of "
            "memory.",
            exit_code=self._process.wait(),
        )
        return ChildError(f"{message} {self._recovery_hint}".rstrip())


_lock = threading.Lock()
_child: ChildProcess | None = None


def get_shared_child() -> ChildProcess:
    """Return the training child, starting a new one if none is usable."""
    global _child
    with _lock:
        if _child is not None and not _child.is_usable:
            _child.close()
            _child = None
        _child = _child or ChildProcess(
            TrainingService,
            gettext("The recorded steps are kept, and the next run starts a new one."),
        )
        return _child


@atexit.register
def close_shared_child() -> None:
    with _lock:
        if _child is not None:
            _child.close()
