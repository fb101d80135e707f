"""The training loss per epoch, for runs that record only batch losses."""

import numpy as np

from regstudio.memo import memoize
from regstudio.training.recording import Track
from regstudio.training.run import Run


def compute_epoch_losses(run: Run) -> Track:
    """Return the initial loss, then the row-weighted mean loss of each epoch, as in Keras."""
    return _compute_epoch_losses(run, run.last_step)


@memoize
def _compute_epoch_losses(run: Run, last_step: int) -> Track:
    losses, start = run.recording.loss.values, 0
    steps, means = [np.zeros(1, np.int64)], [losses[:1]]
    # Each run segment has its own batch size. Epochs that cross a segment boundary are omitted.
    for end in (*(segment.last_step for segment in run.segments), last_step):
        plan = run.get_estimator_at(end).plan
        assert plan is not None
        epoch_length = plan.steps_per_epoch
        first_epoch, last_epoch = -(-start // epoch_length), end // epoch_length
        if last_epoch > first_epoch:
            batch_sizes = np.minimum(
                plan.row_count - plan.batch_size * np.arange(epoch_length), plan.batch_size
            )
            steps.append(epoch_length * np.arange(first_epoch + 1, last_epoch + 1))
            means.append(
                losses[first_epoch * epoch_length : last_epoch * epoch_length].reshape(
                    -1, epoch_length
                )
                @ batch_sizes
            )
            means[-1] /= plan.row_count
        start = end
    return Track(np.concatenate(steps), np.concatenate(means))
