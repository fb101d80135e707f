"""A loss per row, written once for NumPy and TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type LossFunction = Callable[[Any, Any, Any, Any], Any]
"""Takes `y`, the linear predictor `eta`, Huber's `delta`, and the array namespace `xp`."""


@dataclass(frozen=True)
class Loss:
    """The functions must be defined at module level: they are pickled for TensorFlow's process."""

    label: str
    title: str
    compute_value: LossFunction
    compute_derivative: LossFunction
    """The derivative of `compute_value` with respect to `eta`."""
    compute_curvature: LossFunction | None = None
    """The second derivative, where it is not negative and differs from its expected value."""
    scale_exponent: int = 1
    """Scaling the target by s scales the loss by s to this power."""
    is_quadratic: bool = False
    """Whether this is the squared error."""


def compute_y_log_y(y: Any, xp: Any) -> Any:
    """Return y·log(y), which is 0 at 0."""
    return y * xp.log(xp.where(y > 0, y, xp.ones_like(y)))
