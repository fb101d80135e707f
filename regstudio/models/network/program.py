"""The batch loop, compiled by TensorFlow into one call that takes many steps."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import tensorflow as tf

from regstudio.models.network.architecture import compute_l2_penalty
from regstudio.models.network.job import ProgramSpec
from regstudio.training.optimizers import OPTIMIZERS


class ProgramInputs(NamedTuple):
    """One call's inputs. `ProgramSpec` fixes their shapes, so no value causes recompilation."""

    state: Any
    """(1 + slots, parameters): the flat parameters, then each of the optimizer's slots."""
    X: Any
    y: Any
    row_weights: Any
    """Shaped like `y`, or without columns if the rows have no weights."""
    batch_sizes: Any
    """The row count of each batch, without padding."""
    learning_rates: Any
    snapshot_offsets: Any
    """Ascending counts of updates after which to take a snapshot."""
    counters: Any
    """The used length of `snapshot_offsets`, the first step, the prior update count, the seed."""
    hyperparameters: Any
    """Momentum, the loss's delta, L2 and dropout."""


@lru_cache(maxsize=32)
def compile_program(spec: ProgramSpec) -> Callable[..., Any]:
    """Compile `_run_training_loop` for `spec`, as a function of the fields of `ProgramInputs`."""
    architecture, batch_count = spec.architecture, spec.batch_count
    slot_count = len(OPTIMIZERS[spec.optimizer].initial_slot_values)
    signature = ProgramInputs(
        state=tf.TensorSpec((1 + slot_count, architecture.parameter_count)),
        X=tf.TensorSpec((batch_count, spec.padded_batch_size, architecture.widths[0])),
        y=tf.TensorSpec((batch_count, spec.padded_batch_size)),
        row_weights=tf.TensorSpec((batch_count, spec.padded_batch_size * spec.uses_row_weights)),
        batch_sizes=tf.TensorSpec((batch_count,)),
        learning_rates=tf.TensorSpec((spec.max_step_count + 1,)),
        snapshot_offsets=tf.TensorSpec((spec.max_snapshot_count + 1,), tf.int32),
        counters=tf.TensorSpec((4,), tf.int32),
        hyperparameters=tf.TensorSpec((4,)),
    )
    function = tf.function(
        lambda *fields: _run_training_loop(spec, ProgramInputs(*fields)),
        jit_compile=True,
        autograph=False,
    )
    concrete_function: Callable[..., Any] = function.get_concrete_function(*signature)
    return concrete_function


def _run_training_loop(spec: ProgramSpec, inputs: ProgramInputs) -> tuple[Any, Any, Any, Any]:
    """Apply updates up to each of `inputs.snapshot_offsets` in turn.

    Returns the state at the second-to-last offset, the loss before each update, and the parameters
    and each layer's gradient norm at each offset. The last offset exists only so that the loss of
    the step before it is computed by the same operations as every other loss.
    """
    architecture, offset_count = spec.architecture, spec.max_snapshot_count + 1

    def run_to_next_snapshot(
        snapshot_index: Any,
        update_count: Any,
        _: Any,
        state: Any,
        losses: Any,
        snapshots: Any,
        norms: Any,
    ) -> tuple[Any, ...]:
        # Separate tensors per layer: splitting and concatenating at each step takes 25% longer.
        tensors = [
            tf.nest.flatten(architecture.unpack_weights(row, tf)) for row in tf.unstack(state)
        ]
        end_offset = inputs.snapshot_offsets[snapshot_index]
        update_count, tensors, gradient, losses = tf.while_loop(
            lambda update_count, *_: update_count < end_offset,
            partial(_apply_update, spec, inputs),
            (update_count, tensors, [tf.zeros_like(tensor) for tensor in tensors[0]], losses),
        )
        flat_state = [tf.concat([tf.reshape(tensor, [-1]) for tensor in row], 0) for row in tensors]
        squared_norms = tf.stack([tf.reduce_sum(tensor * tensor) for tensor in gradient])
        norms = norms.write(snapshot_index, tf.sqrt(squared_norms[::2] + squared_norms[1::2]))
        return (
            snapshot_index + 1,
            update_count,
            state,
            tf.stack(flat_state),
            losses,
            snapshots.write(snapshot_index, flat_state[0]),
            norms,
        )

    tensor_arrays = (
        tf.TensorArray(tf.float32, spec.max_step_count + 1, element_shape=()),
        tf.TensorArray(tf.float32, offset_count, element_shape=(architecture.parameter_count,)),
        tf.TensorArray(tf.float32, offset_count, element_shape=(len(architecture.kernel_shapes),)),
    )
    _, _, state, _, losses, snapshots, norms = tf.while_loop(
        lambda snapshot_index, *_: snapshot_index < inputs.counters[0],
        run_to_next_snapshot,
        (0, 0, inputs.state, inputs.state, *tensor_arrays),
    )
    return state, losses.stack(), snapshots.stack(), norms.stack()


def _apply_update(
    spec: ProgramSpec,
    inputs: ProgramInputs,
    update_count: Any,
    tensors: list[list[Any]],
    _: Any,
    losses: Any,
) -> tuple[Any, ...]:
    with tf.GradientTape() as tape:
        tape.watch(tensors[0])
        loss = _compute_batch_loss(spec, inputs, update_count, tensors[0])
    gradient = tape.gradient(loss, tensors[0])
    apply_update = OPTIMIZERS[spec.optimizer].apply_update
    rate, mu = inputs.learning_rates[update_count], inputs.hyperparameters[0]
    update_number = tf.cast(inputs.counters[2] + update_count + 1, tf.float32)
    updated = []
    for g, w, *slots in zip(gradient, *tensors, strict=True):
        w, new_slots = apply_update(w, g, tuple(slots), rate, update_number, mu)
        updated.append((w, *new_slots))
    tensors = [list(row) for row in zip(*updated, strict=True)]
    return update_count + 1, tensors, gradient, losses.write(update_count, loss)


def _compute_batch_loss(
    spec: ProgramSpec, inputs: ProgramInputs, update_count: Any, parameters: list[Any]
) -> Any:
    _, delta, l2, dropout = tf.unstack(inputs.hyperparameters)
    weights = list(zip(parameters[::2], parameters[1::2], strict=True))
    batch_index = 0 if spec.is_full_batch else update_count

    def apply_dropout(layer_index: int, outputs: Any) -> Any:
        if not spec.uses_dropout:
            return outputs
        # The mask depends only on the seed, step and layer, so a run can resume at any step.
        step = inputs.counters[1] + update_count
        seed = [inputs.counters[3], step * len(weights) + layer_index]
        keep_mask = tf.random.stateless_uniform(outputs.shape, seed, alg="philox") >= dropout
        return outputs * tf.where(keep_mask, 1 / (1 - dropout), 0.0)

    eta = spec.architecture.run_forward_pass(weights, inputs.X[batch_index], tf.math, apply_dropout)
    row_count = inputs.batch_sizes[batch_index]
    row_indices = tf.range(spec.padded_batch_size, dtype=tf.float32)
    row_weights = tf.where(row_indices < row_count, 1 / row_count, 0.0)
    if spec.uses_row_weights:
        row_weights *= inputs.row_weights[batch_index]
    row_losses = spec.loss.compute_value(inputs.y[batch_index], eta, delta, tf.experimental.numpy)
    loss = tf.reduce_sum(row_weights * row_losses)
    return loss + l2 * compute_l2_penalty(weights, tf.reduce_sum) if spec.uses_l2 else loss
