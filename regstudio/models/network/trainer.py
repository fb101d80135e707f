"""One job in the child process: builds the compiled loop's inputs and records its outputs."""

import numpy as np
import tensorflow as tf

from regstudio.arrays import Floats, Ints
from regstudio.models.network.architecture import compute_l2_penalty
from regstudio.models.network.job import GRADIENT_NORMS, WEIGHT_NORMS, Job
from regstudio.models.network.program import ProgramInputs, compile_program
from regstudio.training.recording import OptimizerState, Recording, Track

_DIVERGENCE_RATIO = 1e15
"""A loss above this multiple of the loss of predicting 0 indicates divergence."""


class Trainer:
    """Stores no weights between calls, so that the parent can discard a stale reply."""

    def __init__(self, job: Job) -> None:
        self._job, self._spec = job, job.program_spec
        self._program = compile_program(job.program_spec)
        baseline_loss = float(np.mean(np.abs(job.y, dtype=float) ** job.loss.scale_exponent) or 1)
        self._divergence_threshold = _DIVERGENCE_RATIO * baseline_loss
        self._epoch_cache: tuple[int, Ints] | None = None
        shape = (job.program_spec.batch_count, job.program_spec.padded_batch_size)
        self._X = np.zeros((*shape, job.X.shape[1]), np.float32)
        self._y, self._batch_sizes = np.zeros(shape, np.float32), np.ones(shape[0], np.float32)
        self._row_weights = np.zeros((shape[0], shape[1] * self._spec.uses_row_weights), np.float32)
        self._full_batch_tensors = None
        if job.plan.is_full_batch:
            row_count = job.plan.row_count
            self._X[0, :row_count], self._y[0, :row_count] = job.X[:row_count], job.y[:row_count]
            # Padding has a weight of 0, but needs a target for which the loss is finite.
            self._y[0, row_count:] = job.y[0]
            if job.row_weights is not None:
                self._row_weights[0, :row_count] = job.row_weights[:row_count]
            self._batch_sizes[0] = row_count
            arrays = (self._X, self._y, self._row_weights, self._batch_sizes)
            self._full_batch_tensors = tuple(map(tf.constant, arrays))

    def advance_steps(self, state: OptimizerState, step_count: int) -> Recording:
        """Record up to `step_count` steps after `state` or, if it is 0, `state.step` itself."""
        job, spec = self._job, self._spec
        if step_count == 0:
            offsets = np.zeros(1, np.int64)
        else:
            steps = state.step + 1 + np.arange(min(step_count, spec.max_step_count))
            has_snapshot = job.is_snapshot_step(steps)
            has_snapshot[-1] = True
            offsets = 1 + np.flatnonzero(has_snapshot)[: spec.max_snapshot_count]
        last_offset = int(offsets[-1])
        outputs = self._program(*self._build_inputs(state, np.append(offsets, last_offset + 1)))
        final_state, losses, parameters, norms = (np.asarray(output) for output in outputs)

        first_offset = min(last_offset, 1)
        losses = losses[first_offset : last_offset + 1].astype(float)
        if last_offset > 1 and (is_diverging := ~(losses < self._divergence_threshold)).any():
            # A diverging run advances in single steps, so that its last step has a snapshot.
            return self.advance_steps(state, max(int(is_diverging.argmax()), 1))
        loss_steps = state.step + np.arange(first_offset, last_offset + 1)
        snapshots = Track(state.step + offsets, parameters[: len(offsets)])
        epoch_snapshots = snapshots[snapshots.steps % job.plan.steps_per_epoch == 0]
        has_norms = job.is_snapshot_step(snapshots.steps)
        checkpoint = OptimizerState(
            state.step + last_offset,
            final_state[0],
            tuple(final_state[1:]),
            state.update_count + last_offset,
        )
        with np.errstate(all="ignore"):
            weight_norms = Track(snapshots.steps, self._compute_layer_norms(snapshots.values))
            gradient_norms = Track(snapshots.steps, norms[: len(offsets)])
            return Recording(
                Track(loss_steps, losses * job.loss_scale),
                snapshots,
                self._compute_validation_losses(epoch_snapshots),
                {
                    WEIGHT_NORMS: weight_norms[has_norms],
                    GRADIENT_NORMS: gradient_norms[has_norms & (offsets > 0)],
                },
                (checkpoint,),
            )

    def _build_inputs(self, state: OptimizerState, snapshot_offsets: Ints) -> ProgramInputs:
        job, spec, plan = self._job, self._spec, self._job.plan
        padded_offsets = np.zeros(spec.max_snapshot_count + 1, np.int32)
        padded_offsets[: len(snapshot_offsets)] = snapshot_offsets
        X, y, row_weights, batch_sizes = self._full_batch_tensors or self._gather_batches(
            state.step, int(snapshot_offsets[-1])
        )
        learning_rates = plan.compute_learning_rates(state.step, spec.max_step_count + 1)
        counters = [len(snapshot_offsets), state.step, state.update_count, plan.seed]
        hyperparameters = [plan.momentum, job.delta, job.l2, job.dropout]
        return ProgramInputs(
            np.array([state.parameters, *state.slots], np.float32),
            X,
            y,
            row_weights,
            batch_sizes,
            learning_rates=learning_rates.astype(np.float32),
            snapshot_offsets=padded_offsets,
            counters=np.array(counters, np.int32),
            hyperparameters=np.array(hyperparameters, np.float32),
        )

    def _gather_batches(self, step: int, batch_count: int) -> tuple[Floats, ...]:
        """Return the inputs, targets, weights and sizes of `batch_count` batches after `step`."""
        job, plan = self._job, self._job.plan
        epochs, batch_indices = np.divmod(step + np.arange(batch_count), plan.steps_per_epoch)
        by_epoch = [self._get_epoch_batches(epoch) for epoch in range(epochs[0], epochs[-1] + 1)]
        by_epoch[0] = by_epoch[0][batch_indices[0] :]
        rows = np.concatenate([batches[:batch_count] for batches in by_epoch])[:batch_count]
        job.X.take(rows, axis=0, out=self._X[:batch_count], mode="clip")
        job.y.take(rows, out=self._y[:batch_count], mode="clip")
        if job.row_weights is not None:
            job.row_weights.take(rows, out=self._row_weights[:batch_count], mode="clip")
        self._batch_sizes[:batch_count] = np.minimum(
            plan.row_count - batch_indices * plan.batch_size, plan.batch_size
        )
        return self._X, self._y, self._row_weights, self._batch_sizes

    def _get_epoch_batches(self, epoch: int) -> Ints:
        """Return the row indices (batches, batch size) of `epoch`, padded with its first rows."""
        if self._epoch_cache is None or self._epoch_cache[0] != epoch:
            plan = self._job.plan
            order = plan.compute_row_order(epoch)
            padded = np.concatenate([order, order[: -plan.row_count % plan.batch_size]])
            self._epoch_cache = epoch, padded.reshape(-1, plan.batch_size)
        return self._epoch_cache[1]

    def _compute_validation_losses(self, epoch_snapshots: Track) -> Track:
        job = self._job
        X, y = job.X[job.plan.row_count :], job.y[job.plan.row_count :]
        if not len(y):
            return Track()
        losses = np.empty(len(epoch_snapshots))
        for index, parameters in enumerate(epoch_snapshots.values):
            eta = job.architecture.compute_outputs(parameters, X, use_threads=True)
            row_losses = job.loss.compute_value(y, eta, job.delta, np)
            if job.row_weights is not None:
                row_losses *= job.row_weights[job.plan.row_count :]
            losses[index] = row_losses.sum(dtype=float) / len(y)
            if job.l2:
                weights = job.architecture.unpack_weights(parameters)
                losses[index] += job.l2 * float(compute_l2_penalty(weights))
        return Track(epoch_snapshots.steps, losses * job.loss_scale)

    def _compute_layer_norms(self, snapshots: Floats) -> Floats:
        boundaries = np.cumsum(self._job.architecture.layer_parameter_counts[:-1])
        layers = np.split(snapshots, boundaries, axis=1)
        norms: Floats = np.sqrt(np.column_stack([np.vecdot(layer, layer) for layer in layers]))
        return norms
