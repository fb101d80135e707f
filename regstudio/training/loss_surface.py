"""A model's training loss as a function of its coefficients, in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass

from regstudio.arrays import Floats


@dataclass(frozen=True, eq=False)
class LossSurface:
    compute_losses: Callable[[Floats], Floats]
    """Coefficients (points, coefficients) -> a loss for each point."""
    minimum: Floats | None = None
    """The coefficients that minimize the loss, if known."""
    covariance_factor: Floats | None = None
    """For a quadratic loss, a matrix S such that loss(minimum + S·u) = loss(minimum) + ‖u‖².

    With a `null_loss`, this holds only for small u."""
    null_loss: float | None = None
    """The loss of a flat fit, if the loss is not quadratic."""
    is_sample: bool = False
    """Whether losses away from the minimum are estimated from a sample of the rows."""

    @property
    def is_quadratic(self) -> bool:
        return self.covariance_factor is not None and self.null_loss is None
