"""The description of a run that is sent to the child process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.families.loss import Loss
from regstudio.models.network.architecture import Architecture
from regstudio.training.plan import Plan

WEIGHT_NORMS, GRADIENT_NORMS = "weight_norms", "gradient_norms"
"""The recorded series, with a column per layer, in the optimizer's coordinates."""

_MAX_STEPS_PER_CALL, _MAX_MULTIPLIES_PER_CALL, _MAX_CELLS_PER_CALL = 1024, 2**30, 2**19
"""One compiled call's limits, which bound its duration to tens of milliseconds."""
_MAX_RETURNED_VALUE_COUNT = 2**18
_MAX_DENSE_SNAPSHOT_CELL_COUNT = 2**21
"""If step limit × parameter count is at most this, every step has a snapshot."""


@dataclass(frozen=True)
class ProgramSpec:
    """The cache key of a compiled program. It excludes learning rates, row counts and seeds."""

    architecture: Architecture
    optimizer: str
    loss: Loss
    padded_batch_size: int
    """The row count of a batch. A smaller batch is padded with rows of weight 0."""
    is_full_batch: bool
    uses_l2: bool
    uses_dropout: bool
    uses_row_weights: bool

    @cached_property
    def max_step_count(self) -> int:
        """The maximum number of updates in one call."""
        multiplies_per_step = self.architecture.parameter_count * self.padded_batch_size
        step_count = min(_MAX_STEPS_PER_CALL, _MAX_MULTIPLIES_PER_CALL // multiplies_per_step)
        if not self.is_full_batch:
            cells_per_step = self.architecture.widths[0] * self.padded_batch_size
            step_count = min(step_count, _MAX_CELLS_PER_CALL // cells_per_step)
        return max(step_count, 4)

    @cached_property
    def max_snapshot_count(self) -> int:
        return min(
            max(_MAX_RETURNED_VALUE_COUNT // self.architecture.parameter_count, 1),
            self.max_step_count,
        )

    @property
    def batch_count(self) -> int:
        """The batches per call: one per update, and one more for the last step's loss."""
        return 1 if self.is_full_batch else self.max_step_count + 1


@dataclass(frozen=True, eq=False)
class Job:
    """The data and settings of a run, in the optimizer's coordinates."""

    architecture: Architecture
    plan: Plan
    loss: Loss
    delta: float
    """The parameter of `loss`: Huber's threshold, or the quantile."""
    l2: float
    dropout: float
    X: Floats
    """The training rows and then the validation rows, in single precision."""
    y: Floats
    row_weights: Floats | None
    """They have a mean of 1 over the training rows, and over the validation rows."""
    initial_parameters: Floats
    loss_scale: float
    """The factor that converts a loss to original units."""

    @cached_property
    def program_spec(self) -> ProgramSpec:
        plan, padded_size = self.plan, self.plan.batch_size
        if plan.is_full_batch:
            # Rounded up, so that folds and tables of about the same size share a program.
            granularity = max(32, 2 ** padded_size.bit_length() // 16)
            padded_size = -(-padded_size // granularity) * granularity
        return ProgramSpec(
            self.architecture,
            plan.optimizer,
            self.loss,
            padded_size,
            plan.is_full_batch,
            uses_l2=self.l2 > 0,
            uses_dropout=self.dropout > 0 and len(self.architecture.kernel_shapes) > 1,
            uses_row_weights=self.row_weights is not None,
        )

    def is_snapshot_step(self, steps: Ints) -> Bools:
        """Return a mask of the `steps` whose weights and norms are recorded, for any chunking.

        These are the first steps, each epoch's last step, and steps at doubling intervals.
        """
        parameter_count, plan = self.architecture.parameter_count, self.plan
        if parameter_count * plan.step_limit <= _MAX_DENSE_SNAPSHOT_CELL_COUNT:
            return np.ones(len(steps), bool)
        dense_step_count = min(max(_MAX_DENSE_SNAPSHOT_CELL_COUNT // 4 // parameter_count, 4), 64)
        strides = 2 ** np.frexp(steps // dense_step_count)[1].astype(np.int64)
        mask: Bools = (steps % strides == 0) | (steps % plan.steps_per_epoch == 0)
        return mask
