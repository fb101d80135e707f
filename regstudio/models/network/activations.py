"""The activation functions. `xp` is NumPy or `tensorflow.math`, so each is written once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regstudio.i18n import gettext


@dataclass(frozen=True)
class Activation:
    label: str
    compute_output: Callable[[Any, Any], Any]
    """Maps (pre-activation, xp) to the unit's output."""
    can_die: bool = False
    """Whether a unit can have an output and a gradient of 0 for every input."""


def _compute_relu(z: Any, xp: Any) -> Any:
    # TensorFlow gives a tie's gradient to the first argument: the slope at 0 is 0, as in Keras.
    return xp.maximum(0.0, z)


def _compute_elu(z: Any, xp: Any) -> Any:
    return _compute_relu(z, xp) + xp.expm1(xp.minimum(z, 0.0))


def _compute_sigmoid(z: Any, xp: Any) -> Any:
    # The same as 1 / (1 + exp(−z)), but it cannot overflow.
    return 0.5 + 0.5 * xp.tanh(0.5 * z)


ACTIVATIONS = {
    "relu": Activation("ReLU", _compute_relu, can_die=True),
    "tanh": Activation("tanh", lambda z, xp: xp.tanh(z)),
    "sigmoid": Activation(gettext("Sigmoid"), _compute_sigmoid),
    "elu": Activation("ELU", _compute_elu),
    "linear": Activation(gettext("Linear"), lambda z, xp: z),
}
