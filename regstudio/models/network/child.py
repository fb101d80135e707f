"""The request loop of a TensorFlow child process, and the service that trains networks.

A request is a pickled `(method, arguments)`; its reply is a pickled `(result, error_message)`.
"""

import os
import pickle
import pkgutil
import signal
import sys
import threading
from queue import SimpleQueue
from typing import Any, BinaryIO, Protocol

from regstudio.models.network.job import Job
from regstudio.training.recording import OptimizerState, Recording


class Service(Protocol):
    """An object whose methods are called by name in the child process."""

    def load_backend(self) -> None:
        """Import the libraries that the other methods need. This is always the first request."""


class TrainingService:
    """Trains networks. Several jobs may be open at once, each identified by its `job_id`."""

    def __init__(self) -> None:
        self._trainers: dict[int, Any] = {}

    def load_backend(self) -> None:
        # TensorFlow would import Keras, which takes seconds and is not needed.
        sys.modules["keras"] = None  # type: ignore[assignment]
        import tensorflow

        # Networks this small train faster on the CPU, and deterministically.
        tensorflow.config.set_visible_devices([], "GPU")

    def open_job(self, job_id: int, job: Job) -> None:
        from regstudio.models.network.trainer import Trainer

        self._trainers[job_id] = Trainer(job)

    def advance_job(self, job_id: int, state: OptimizerState, step_count: int) -> Recording:
        chunk: Recording = self._trainers[job_id].advance_steps(state, step_count)
        return chunk

    def close_job(self, job_id: int) -> None:
        self._trainers.pop(job_id, None)


def _read_requests(stream: BinaryIO, requests: SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        # The pipe closes whenever the parent exits, even on SIGKILL. Abort any running request.
        os._exit(0)


def serve_requests(service: Service) -> None:
    """Dispatch requests from stdin to `service` and reply on stdout, until stdin is closed."""
    # The parent handles Ctrl+C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Redirect stdout to stderr, so that library output cannot corrupt `reply_stream`.
    reply_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, loading a DLL that inspects standard input deadlocks while another thread is
    # blocked reading it (https://github.com/numpy/numpy/issues/24290).
    request_stream = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(request_stream, requests), daemon=True).start()
    while True:
        method, arguments = requests.get()
        try:
            reply = getattr(service, method)(*arguments), ""
        except Exception as error:
            reply = None, f"{type(error).__name__}: {error}"
        pickle.dump(reply, reply_stream, pickle.HIGHEST_PROTOCOL)
        reply_stream.flush()


if __name__ == "__main__":
    serve_requests(pkgutil.resolve_name(sys.argv[1])())
