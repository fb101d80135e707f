"""Preview runs: ordinary runs that are published before they end, and belong to no project."""

import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any

from regstudio.i18n import gettext
from regstudio.training.estimator import Estimator
from regstudio.training.loop import TrainingLoop
from regstudio.training.run import Run

FIRST_STEP_COUNT = 1_000
"""The length of the first truncated preview, unless `_FIRST_SECONDS` elapse earlier."""
_FIRST_SECONDS = 0.006
_INTERVAL_SECONDS = 0.25
_TIMEOUT_SECONDS = 3.0
_TIME_SLICE_SECONDS = 0.002


def iterate_previews(estimator: Estimator[Any], run_number: int) -> Generator[Run | None]:
    """Train `estimator`, and yield successively longer previews, with None between time slices.

    A preview with the outcome "stopped" is truncated. Any other equals the complete run, and is
    the last. Training also ends after `_TIMEOUT_SECONDS`.
    """
    estimator.precompute_properties()
    loop = TrainingLoop(estimator, run_number)
    try:
        while loop.run.last_step < 0 and not loop.run.has_ended:
            loop.advance_steps(1, _TIME_SLICE_SECONDS)
            yield None
        # Thread time excludes the frames during which this thread is paused.
        start_time = time.thread_time()
        step_limit, deadline = FIRST_STEP_COUNT, start_time + _FIRST_SECONDS
        while not loop.run.has_ended:
            loop.advance_steps(step_limit - loop.run.last_step, _TIME_SLICE_SECONDS)
            run, now = loop.run, time.thread_time()
            if run.has_ended or (run.last_step < step_limit and now < deadline):
                yield None
                continue
            yield replace(run, outcome="stopped", name=gettext("partial preview"), memo={})
            if now > start_time + _TIMEOUT_SECONDS:
                return
            step_limit, deadline = estimator.step_limit, now + _INTERVAL_SECONDS
        yield replace(loop.run, name=gettext("preview"))
    finally:
        if not loop.run.has_ended:
            loop.end_run("stopped", gettext("partial preview"))


def is_truncated(preview: Run) -> bool:
    return preview.outcome == "stopped"
