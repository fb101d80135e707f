"""A run: an estimator, its recording and its outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.families.labels import format_family_label
from regstudio.families.links import IDENTITY_LINK, Link
from regstudio.i18n import gettext
from regstudio.parallel import map_in_parallel
from regstudio.training.estimator import Estimator, Outcome
from regstudio.training.notes import list_data_notes
from regstudio.training.protocols import HasTerms, compute_coefficients
from regstudio.training.recording import Recording

_BLOCK_CELL_COUNT = 2**17
_MAX_SERIAL_BLOCK_COUNT = 8


@dataclass(frozen=True)
class RunSegment:
    """Steps that a branch inherited, which `estimator` computed up to `last_step`."""

    last_step: int
    estimator: Estimator[Any]


@dataclass(frozen=True, eq=False)
class Run:
    """An immutable view of a run. Later views of a live run share its append-only buffers."""

    number: int
    estimator: Estimator[Any]
    recording: Recording
    improvement_steps: Ints
    """The steps at which early stopping registered an improvement of the validation loss."""
    outcome: Outcome | None = None
    """None while the run is in progress."""
    message: str = ""
    """The termination message or, while the run is in progress, its status."""
    parent_number: int | None = None
    segments: tuple[RunSegment, ...] = ()
    race_id: int | None = None
    """The `number` of the first run in the same race."""
    name: str = ""
    color: str = ""
    is_hidden: bool = False
    fitted_values: Mapping[int, Floats] = field(default_factory=dict, repr=False)
    """The latest `Progress.fitted_values`. They are not saved."""
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)
    """A cache shared by all views of the run, so each key must include its step."""

    @property
    def design(self) -> Design:
        return self.estimator.design

    @property
    def title(self) -> str:
        return self.name or gettext("run {number}", number=self.number)

    @property
    def method_label(self) -> str:
        """The estimator's `method_label`, after the family unless the target implies that."""
        family_label, method = format_family_label(self.design.family), self.estimator.method_label
        if not family_label:
            return method
        return gettext("{family}, {method}", family=family_label, method=method)

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes of the table, design and estimator on what was inferred or dropped."""
        return list_data_notes(self.estimator)

    @property
    def has_ended(self) -> bool:
        return self.outcome is not None

    @property
    def last_step(self) -> int:
        """−1 until step 0 has been recorded."""
        return self.recording.last_step

    @property
    def best_step(self) -> int | None:
        return int(self.improvement_steps[-1]) if len(self.improvement_steps) else None

    @property
    def final_step(self) -> int:
        """The step whose parameters are the result of the run."""
        can_restore = self.has_ended and self.outcome not in ("diverged", "converged")
        if can_restore and self.best_step is not None and self.estimator.options.restore_best:
            return self.best_step
        return self.last_step

    def find_snapshot_step(self, step: int) -> int:
        """Return the last step at or before `step` that has a snapshot."""
        snapshots = self.recording.snapshots
        return int(snapshots.steps[snapshots.find_index(step)])

    def get_parameters(self, step: int) -> Floats:
        snapshots = self.recording.snapshots
        parameters: Floats = snapshots.values[snapshots.find_index(step)]
        return parameters

    def compute_coefficients(self, step: int) -> Floats:
        return compute_coefficients(self.estimator, self.get_parameters(step))

    def predict(self, X: Floats, step: int) -> Floats:
        """Return the predicted mean of `design.y` at `step`, for rows `X` of a design matrix."""
        return self._predict_through(self.design.family.link, X, step)

    def predict_eta(self, X: Floats, step: int) -> Floats:
        """Return the linear predictor: `predict` on the scale of the link."""
        return self._predict_through(IDENTITY_LINK, X, step)

    def _predict_through(self, link: Link, X: Floats, step: int) -> Floats:
        predictor = self.estimator.build_predictor(self.get_parameters(step), self.recording.series)
        # Blocks fit the CPU cache, and bound the memory use of a wide model.
        block_size = max(_BLOCK_CELL_COUNT // max(X.shape[1], 8), 256)
        blocks = [X[start : start + block_size] for start in range(0, max(len(X), 1), block_size)]
        use_threads = len(blocks) > _MAX_SERIAL_BLOCK_COUNT and isinstance(self.estimator, HasTerms)
        with np.errstate(all="ignore"):
            means = map_in_parallel(lambda X: link.compute_mean(predictor(X)), blocks, use_threads)
            return np.concatenate(list(means))

    def get_estimator_at(self, step: int) -> Estimator[Any]:
        """Return the estimator that computed `step`."""
        estimators = (segment.estimator for segment in self.segments if step <= segment.last_step)
        return next(estimators, self.estimator)
