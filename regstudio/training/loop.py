"""The training loop: requests steps from an estimator, records them, and ends the run."""

import time
from dataclasses import replace
from typing import Any, Self

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.branching import get_inherited_segments, inherit_recording
from regstudio.training.early_stopping import EarlyStopping
from regstudio.training.estimator import Estimator, FitIterator, Outcome, Progress
from regstudio.training.protocols import HasConvergenceTest, is_unstable
from regstudio.training.recording import Recorder, Recording, Track, TrackBuffer
from regstudio.training.run import Run
from regstudio.training.termination import describe_termination

DIVERGENCE_RATIO = 1e20
"""A run diverges when its loss exceeds the initial loss by this factor."""
UNSTABLE_DIVERGENCE_RATIO = 1e4
"""The factor for settings that are known to be unstable, and for the last loss of a run."""


class TrainingLoop:
    """One run in progress, identical in the window, on the command line and in tests.

    With an `origin` (a run on the same design, and a step), this run is a branch: it inherits
    the recording up to that step and resumes with the options of `estimator`.
    """

    def __init__(
        self, estimator: Estimator[Any], run_number: int = 1, origin: tuple[Run, int] | None = None
    ) -> None:
        options = estimator.options
        if reason := estimator.get_unavailable_reason():
            raise InputError(reason, "model")
        if options.uses_early_stopping and not estimator.design.row_counts[Partition.VALIDATION]:
            message = gettext(
                "Early stopping needs validation rows. Hold some out, or turn it off."
            )
            raise InputError(message, "validation")
        self._estimator = estimator
        self._recorder, self._improvements = Recorder(), TrackBuffer()
        self._early_stopping = (
            EarlyStopping(options.patience, options.min_delta)
            if options.uses_early_stopping
            else None
        )
        self._is_started = False
        self._chunk_size = 1
        self.run = Run(run_number, estimator, Recording(), self._improvements.get_view().steps)
        self._fit_iterator = (
            estimator.iterate_fit(None) if origin is None else self._inherit_from_parent(*origin)
        )

    def set_run_name(self, name: str, race_id: int | None = None) -> Self:
        self.run = replace(self.run, name=name, race_id=race_id)
        return self

    def advance_steps(self, max_step_count: int, budget_seconds: float = 0.02) -> None:
        """Run up to `max_step_count` steps, possibly none, for about `budget_seconds`."""
        budget_seconds = max(budget_seconds, self._estimator.min_chunk_seconds)
        start_time, start_step = time.perf_counter(), self.run.last_step
        if self._is_started:
            remaining_count = self._estimator.step_limit - start_step
            requested_count = min(max_step_count, self._chunk_size, remaining_count)
            progress = self._fit_iterator.send(max(requested_count, 1))
        else:
            progress, self._is_started = next(self._fit_iterator), True
        self._process_progress(progress)
        if (completed_count := self.run.last_step - start_step) > 0:
            steps_per_second = completed_count / max(time.perf_counter() - start_time, 1e-6)
            budget_step_count = int(steps_per_second * budget_seconds)
            self._chunk_size = max(min(budget_step_count, 4 * self._chunk_size), 1)

    def run_to_completion(self) -> Run:
        while not self.run.has_ended:
            self.advance_steps(self._estimator.step_limit)
        return self.run

    def end_run(self, outcome: Outcome, message: str = "") -> None:
        """End the run at its last recorded step. An empty `message` is derived from `outcome`."""
        self._fit_iterator.close()
        run = replace(
            self.run,
            recording=self._recorder.build_final_recording(self._get_pinned_steps()),
            outcome=outcome,
        )
        self.run = replace(run, message=message or describe_termination(run))

    def _inherit_from_parent(self, parent: Run, step: int) -> FitIterator:
        self.run = replace(
            self.run, parent_number=parent.number, segments=get_inherited_segments(parent, step)
        )
        losses = parent.recording.validation.truncate_after(step)[1:]
        # Wherever early stopping triggers within the inherited steps, reset `wait_count`.
        while (
            self._early_stopping and (stop_step := self._check_early_stopping(losses)) is not None
        ):
            losses, self._early_stopping.wait_count = losses[losses.find_index(stop_step) + 1 :], 0
        recording, fit_iterator = inherit_recording(
            self._estimator, parent, step, self._get_pinned_steps()
        )
        self._record_chunk(recording, "")
        return fit_iterator

    def _process_progress(self, progress: Progress) -> None:
        chunk, outcome, status = progress.chunk, progress.outcome, progress.status
        if len(chunk.loss) and (termination := self._find_termination(chunk)):
            last_step, outcome = termination
            chunk, status = chunk.truncate_after(last_step), ""
        validation_losses = chunk.validation[chunk.validation.steps > 0]
        if (stop_step := self._check_early_stopping(validation_losses)) is not None:
            chunk, outcome, status = chunk.truncate_after(stop_step), "stopped_early", ""
        self._record_chunk(chunk, status)
        if progress.fitted_values:
            self.run = replace(self.run, fitted_values=progress.fitted_values)
        if outcome is None and self.run.last_step >= self._estimator.step_limit:
            has_converged = self._check_convergence(self.run.recording.snapshots.values[-1:])[0]
            outcome = (
                "converged" if has_converged and not self._should_restore_best else "step_limit"
            )
            status = ""
        may_have_diverged = outcome == "step_limit" or (
            outcome == "stopped_early" and not self._can_restore_better_step()
        )
        if may_have_diverged and self._is_diverging():
            outcome, status = "diverged", ""
        elif outcome == "step_limit" and self._estimator.is_separated and not self._early_stopping:
            outcome = "separated"
        if outcome is not None:
            self.end_run(outcome, status)

    def _find_termination(self, chunk: Recording) -> tuple[int, Outcome] | None:
        """Return the first step of `chunk` that diverges or converges, and that outcome."""
        estimator, loss = self._estimator, chunk.loss
        terminations: list[tuple[int, Outcome]] = []
        recorded_loss = self.run.recording.loss
        initial_loss = (recorded_loss if len(recorded_loss) else loss).values[0]
        max_loss = max(float(initial_loss), _compute_reference_loss(estimator))
        max_loss *= UNSTABLE_DIVERGENCE_RATIO if is_unstable(estimator) else DIVERGENCE_RATIO
        if (is_diverged := ~np.isfinite(loss.values) | (loss.values > max_loss)).any():
            index = int(is_diverged.argmax())
            step = int(loss.steps[index])
            if not np.isfinite(loss.values[index]):
                if step == 0:
                    message = gettext("The loss is not finite at the starting values.")
                    raise InputError(message, "start")
                step -= 1
            terminations.append((step, "diverged"))
        stops_at_convergence = estimator.plan and not estimator.options.has_fixed_length
        if stops_at_convergence and not self._should_restore_best:
            converged_steps = chunk.snapshots.steps[self._check_convergence(chunk.snapshots.values)]
            if len(converged_steps):
                terminations.append((int(converged_steps[0]), "converged"))
        return min(terminations, default=None)

    def _check_convergence(self, snapshots: Floats) -> Bools:
        if not isinstance(self._estimator, HasConvergenceTest):
            return np.zeros(len(snapshots), bool)
        with np.errstate(all="ignore"):
            return self._estimator.check_convergence(snapshots)

    @property
    def _should_restore_best(self) -> bool:
        """Whether the final step is the best step, in which case convergence does not end a run."""
        return self._early_stopping is not None and self._estimator.options.restore_best

    def _can_restore_better_step(self) -> bool:
        """Return whether early stopping restores a step with lower validation loss than step 0."""
        validation = self.run.recording.validation.values
        return self._should_restore_best and bool(np.nanmin(validation) < validation[0])

    def _is_diverging(self) -> bool:
        """Return whether the loss was diverging at the step limit or at an early stop."""
        estimator, losses = self._estimator, self.run.recording.loss.values
        if is_unstable(estimator):
            return bool(losses[-1] > losses.min())
        # A single batch loss can be high from sampling noise, so use the minimum of several.
        last_loss = losses[-10:].min() if estimator.records_batch_loss else losses[-1]
        baseline_loss = max(losses[0], _compute_reference_loss(estimator))
        return bool(last_loss > UNSTABLE_DIVERGENCE_RATIO * baseline_loss)

    def _check_early_stopping(self, validation_losses: Track) -> int | None:
        """Pass `validation_losses` to early stopping, and return the step to stop at, if any."""
        if self._early_stopping is None or not len(validation_losses):
            return None
        improvement_indices, stop_index = self._early_stopping.observe_losses(
            validation_losses.values
        )
        self._improvements.append_track(validation_losses[improvement_indices])
        return None if stop_index is None else int(validation_losses.steps[stop_index])

    def _record_chunk(self, chunk: Recording, status: str) -> None:
        is_empty = not (chunk.loss or chunk.snapshots or chunk.series or chunk.checkpoints)
        if is_empty and status == self.run.message:
            # Preserve the identity of `self.run`, so that the panes skip redrawing.
            return
        self._recorder.append_chunk(chunk, self._get_pinned_steps())
        improvement_steps = self._improvements.get_view().steps
        self.run = replace(
            self.run,
            recording=self._recorder.get_view(),
            improvement_steps=improvement_steps,
            message=status,
        )

    def _get_pinned_steps(self) -> set[int]:
        best_steps = self._improvements.get_view().steps[-1:].tolist()
        return {0, *best_steps, *(segment.last_step for segment in self.run.segments)}


@memoize
def _compute_reference_loss(estimator: Estimator[Any]) -> float:
    """Return the loss of predicting 0: the divergence baseline if the initial loss is lower."""
    y = estimator.design.y[estimator.design.get_slice(Partition.TRAIN)]
    with np.errstate(over="ignore"):
        return float(np.mean(np.abs(y[:1000]) ** estimator.loss.scale_exponent)) or 1.0
