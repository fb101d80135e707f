"""Fully resolved gradient descent settings: the learning rate and batch of each step."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.i18n import gettext
from regstudio.training.optimizers import OPTIMIZERS

SCHEDULES = {
    "constant": gettext("Constant"),
    "step": gettext("Halve five times"),
    "cosine": gettext("Cosine decay"),
}
INLINE_SCHEDULE_LABELS = {
    "constant": gettext("constant"),
    "step": gettext("halve five times"),
    "cosine": gettext("cosine decay"),
}
"""The labels of `SCHEDULES` for use inside a sentence."""
_STEP_DECAY_STAGE_COUNT = 6


@dataclass(frozen=True)
class Plan:
    optimizer: str
    learning_rate: float
    momentum: float
    schedule: str
    row_count: int
    """The number of training rows."""
    batch_size: int
    """At most `row_count`."""
    step_limit: int
    seed: int

    @property
    def is_full_batch(self) -> bool:
        return self.batch_size == self.row_count

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.row_count // self.batch_size)

    @property
    def label(self) -> str:
        return OPTIMIZERS[self.optimizer].label

    def compute_learning_rates(self, step: int, step_count: int) -> Floats:
        """Return the learning rates of the `step_count` updates that follow `step`."""
        progress = np.arange(step, step + step_count) / max(self.step_limit, 1)
        if self.schedule == "cosine":
            return self.learning_rate * np.square(np.cos(np.pi / 2 * progress))
        if self.schedule == "step":
            return self.learning_rate * 0.5 ** np.floor(progress * _STEP_DECAY_STAGE_COUNT)
        return np.full(step_count, self.learning_rate)

    def compute_row_order(self, epoch: int) -> Ints:
        """Return the row permutation of `epoch`. It is stateless, so any step can be resumed."""
        return np.random.default_rng([self.seed, epoch]).permutation(self.row_count)

    def iterate_batches(self, step: int) -> Iterator[Ints | None]:
        """Yield the row indices of each update after `step`, or None for a full batch."""
        if self.is_full_batch:
            return repeat(None)
        first_epoch, batch_index = divmod(step, self.steps_per_epoch)
        offset = batch_index * self.batch_size
        return (
            order[start : start + self.batch_size]
            for epoch in count(first_epoch)
            for order in [self.compute_row_order(epoch)]
            for start in range(
                offset if epoch == first_epoch else 0, self.row_count, self.batch_size
            )
        )
