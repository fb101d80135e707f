"""Conversion between the steps and the epochs of a run."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.training.run import Run


@dataclass(frozen=True)
class EpochScale:
    """A piecewise linear map through the knots, continued with `steps_per_epoch`.

    The default is the identity, as for a full batch.
    """

    steps_per_epoch: int = 1
    knot_steps: tuple[int, ...] = (0,)
    knot_epochs: tuple[int, ...] = (0,)

    def convert_to_epochs(self, steps: Floats | Ints | float) -> Floats:
        """Return the number of epochs completed at `steps`, with fractions."""
        extra_epochs = np.maximum(steps - self.knot_steps[-1], 0) / self.steps_per_epoch
        epochs: Floats = np.interp(steps, self.knot_steps, self.knot_epochs) + extra_epochs
        return epochs

    def convert_to_step(self, epoch: float) -> float:
        extra_steps = max(epoch - self.knot_epochs[-1], 0) * self.steps_per_epoch
        return float(np.interp(epoch, self.knot_epochs, self.knot_steps)) + extra_steps

    def find_epoch(self, step: int) -> int:
        """Return the 1-based epoch that contains the update to `step`, or 0 for step 0."""
        return int(np.ceil(self.convert_to_epochs(step)))


def build_epoch_scale(run: Run) -> EpochScale:
    """Return the scale of `run`, whose segments may differ in batch size.

    An epoch ends at each multiple of its segment's `steps_per_epoch`, where validation is recorded.
    """
    knots, start, epoch_count, epoch_length = {0: 0}, 0, 0, 1
    for segment in (*run.segments, None):
        plan = (segment or run).estimator.plan
        epoch_length = plan.steps_per_epoch if plan else 1
        first_boundary = (start // epoch_length + 1) * epoch_length
        end = segment.last_step if segment else first_boundary
        if first_boundary <= end:
            knots[first_boundary] = epoch_count + 1
            epoch_count += end // epoch_length - start // epoch_length
            knots[end - end % epoch_length] = epoch_count
        start = end
    return EpochScale(epoch_length, tuple(knots), tuple(knots.values()))
