"""The regularization path of a penalized run, as a run with one step per penalty.

A penalized run stores one step, its result, with the path as series. The timeline and animations
derive a `PathRun` from it on demand, so fitting, saving and scoring do no additional work.
"""

from dataclasses import dataclass, replace
from typing import Any

from regstudio.arrays import Floats
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import HasRegularizationPath
from regstudio.training.recording import Recording
from regstudio.training.run import Run


@dataclass(frozen=True, eq=False, kw_only=True)
class PathRun(Run):
    penalties: Floats
    """The penalty of each step, in ascending order."""
    chosen_step: int
    """The step that holds the result of the stored run."""

    @property
    def final_step(self) -> int:
        return self.chosen_step


@memoize
def list_path_penalties(run: Run) -> Floats | None:
    """Return the penalty of each step of the path of `run`, or None if it has no path."""
    if not isinstance(run.estimator, HasRegularizationPath):
        return None
    return run.estimator.list_path_penalties(run.recording)


def find_chosen_step(run: Run) -> int:
    """Return the step of the path at which `run`, which must have a path, has its result."""
    penalties = list_path_penalties(run)
    assert penalties is not None and isinstance(run.estimator, HasRegularizationPath)
    return int(penalties.searchsorted(run.estimator.get_penalty(run.recording)))


def get_path_run(run: Run) -> PathRun | None:
    """Return the path of `run`, or None if it has none. Repeated calls return the same object."""
    if isinstance(run, PathRun):
        return run
    if not run.has_ended or run.last_step < 0 or list_path_penalties(run) is None:
        return None
    return _create_path_run(run, run.estimator, run.name, run.color, run.is_hidden)


@memoize
def build_path_recording(run: Run) -> Recording | None:
    """Return a step per penalty of an ended `run`, or None without a path. It scores all rows."""
    if list_path_penalties(run) is None:
        return None
    assert isinstance(run.estimator, HasRegularizationPath)
    return run.estimator.build_path_recording(run.recording)


# Versions of a run share one memo, so the arguments name every field that an edit can change.
@memoize
def _create_path_run(
    run: Run, estimator: Estimator[Any], name: str, color: str, is_hidden: bool
) -> PathRun:
    penalties = list_path_penalties(run)
    recording = build_path_recording(run)
    assert penalties is not None and recording is not None
    fields = vars(replace(run, recording=recording, fitted_values={}, memo={}))
    return PathRun(**fields, penalties=penalties, chosen_step=find_chosen_step(run))
