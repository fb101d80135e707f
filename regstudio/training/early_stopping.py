"""Early stopping, with the rule of Keras' `EarlyStopping` callback."""

import math
from dataclasses import dataclass, field

import numpy as np

from regstudio.arrays import Floats


@dataclass
class EarlyStopping:
    patience: int
    min_delta: float
    best_loss: float = field(default=math.inf, init=False)
    wait_count: int = field(default=0, init=False)

    def observe_losses(self, losses: Floats) -> tuple[list[int], int | None]:
        """Update the state with `losses`, the validation losses of the next epochs.

        Return the indices of the improvements, and the index at which to stop, if any.
        """
        improvement_indices = []
        # Keras compares in float32, so float64 rounding noise does not count as an improvement.
        with np.errstate(over="ignore"):
            rounded_losses = losses.astype(np.float32)
            rounded_losses = np.where(
                np.isfinite(rounded_losses) & (rounded_losses > 0), rounded_losses, losses
            )
        for index, loss in enumerate(rounded_losses.tolist()):
            if loss < self.best_loss - self.min_delta:
                self.best_loss, self.wait_count = loss, 0
                improvement_indices.append(index)
            else:
                self.wait_count += 1
                if self.wait_count >= self.patience:
                    return improvement_indices, index
        return improvement_indices, None
