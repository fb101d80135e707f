"""A network's `iterate_fit`, which submits requests to the child process and polls for replies."""

import itertools
from collections.abc import Generator
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.models.network.job import Job
from regstudio.models.network.process import ChildError, ChildProcess, get_shared_child
from regstudio.training.descent import create_initial_state
from regstudio.training.estimator import FitIterator, Progress
from regstudio.training.recording import OptimizerState, Recording

LOADING_STATUS = gettext("Loading TensorFlow…")
COMPILING_STATUS = gettext("Compiling the network…")
_POLL_TIMEOUT_SECONDS = 0.04
_job_ids = itertools.count()


def iterate_job(job: Job, state: OptimizerState | None) -> FitIterator:
    child, job_id = get_shared_child(), next(_job_ids)
    is_resuming = state is not None
    state = state or create_initial_state(job.plan, job.initial_parameters)
    open_future = child.submit_request("open_job", job_id, job)
    # The first call compiles the program, unless an earlier run has.
    chunk_future = child.submit_request("advance_job", job_id, state, 0)
    try:
        yield from _await_future(child.load_future, LOADING_STATUS)
        yield from _await_future(open_future, COMPILING_STATUS)
        yield from _await_future(chunk_future, COMPILING_STATUS)
        if not is_resuming and not np.isfinite(chunk_future.result().loss.values[0]):
            message = gettext(
                "These values are too large for a network's single precision. Standardize them."
            )
            raise InputError(message, "standardize")
        step_count = yield Progress(Recording() if is_resuming else chunk_future.result())
        yield from _iterate_chunks(child, job_id, state, step_count, job.plan.step_limit)
    except ChildError as error:
        yield Progress(outcome="failed", status=str(error))
    finally:
        open_future.cancel()
        chunk_future.cancel()
        child.submit_request("close_job", job_id)


def _iterate_chunks(
    child: ChildProcess, job_id: int, state: OptimizerState, step_count: int, step_limit: int
) -> FitIterator:
    prefetch_future = None
    while True:
        chunk_future = prefetch_future or child.submit_request(
            "advance_job", job_id, state, step_count
        )
        prefetch_future = None
        step_count = (yield from _await_future(chunk_future, "")) or step_count
        chunk: Recording = chunk_future.result()
        if len(chunk.loss) > step_count:
            # `step_count` has decreased since the request was submitted, so submit it again.
            continue
        state = chunk.checkpoints[-1]
        if len(chunk.loss) < step_count and state.step < step_limit:
            # `step_count` exceeds one call's limit: prefetch the next chunk while this is drawn.
            prefetch_future = child.submit_request(
                "advance_job", job_id, state, min(step_count, step_limit - state.step)
            )
        step_count = yield Progress(chunk)


def _await_future(future: Future[Any], status: str) -> Generator[Progress, int, int | None]:
    """Yield `status` until `future` is done. Return the last step count that was sent, if any."""
    step_count = None
    while not wait([future], _POLL_TIMEOUT_SECONDS).done:
        step_count = yield Progress(status=status)
    future.result()
    return step_count
