"""The optimizers, with Keras' formulas and constants.

Each is a pure update of a flat parameter vector in plain arithmetic, so that the same function
runs on NumPy arrays and inside a compiled TensorFlow loop. Its arguments are the parameters `w`,
their gradient `g`, the optimizer's `slots`, the learning `rate`, the update's number `t` (from 1)
and the momentum `mu`. Exported scripts contain the source of these functions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regstudio.i18n import gettext

Slots = tuple[Any, ...]
UpdateFunction = Callable[[Any, Any, Slots, Any, Any, Any], tuple[Any, Slots]]

EPSILON = 1e-7
RHO = 0.9
BETA_1, BETA_2 = 0.9, 0.999


def apply_sgd(w: Any, g: Any, slots: Slots, rate: Any, t: Any, mu: Any) -> tuple[Any, Slots]:
    return w - rate * g, slots


def apply_momentum(w: Any, g: Any, slots: Slots, rate: Any, t: Any, mu: Any) -> tuple[Any, Slots]:
    velocity = mu * slots[0] - rate * g
    return w + velocity, (velocity,)


def apply_nesterov(w: Any, g: Any, slots: Slots, rate: Any, t: Any, mu: Any) -> tuple[Any, Slots]:
    scaled_gradient = rate * g
    velocity = mu * slots[0] - scaled_gradient
    return w + (mu * velocity - scaled_gradient), (velocity,)


def apply_adagrad(w: Any, g: Any, slots: Slots, rate: Any, t: Any, mu: Any) -> tuple[Any, Slots]:
    sum_of_squares = slots[0] + g * g
    return w - rate * g / (sum_of_squares + EPSILON) ** 0.5, (sum_of_squares,)


def apply_rmsprop(w: Any, g: Any, slots: Slots, rate: Any, t: Any, mu: Any) -> tuple[Any, Slots]:
    mean_square = RHO * slots[0] + (1 - RHO) * (g * g)
    return w - rate * g / (mean_square + EPSILON) ** 0.5, (mean_square,)


def apply_adam(w: Any, g: Any, slots: Slots, rate: Any, t: Any, mu: Any) -> tuple[Any, Slots]:
    mean = slots[0] + (1 - BETA_1) * (g - slots[0])
    mean_square = slots[1] + (1 - BETA_2) * (g * g - slots[1])
    corrected_rate = rate * (1 - BETA_2**t) ** 0.5 / (1 - BETA_1**t)
    return w - corrected_rate * mean / (mean_square**0.5 + EPSILON), (mean, mean_square)


@dataclass(frozen=True)
class Optimizer:
    name: str
    """The untranslated `label`, by which lesson files refer to a run of a race."""
    label: str
    apply_update: UpdateFunction
    initial_slot_values: tuple[float, ...] = ()
    compute_stability_limit: Callable[[float], float] | None = None
    """Maps `mu` to the learning rate × curvature above which a quadratic loss diverges.

    None for the adaptive optimizers, whose step size does not grow with the gradient.
    """
    uses_momentum: bool = False
    default_learning_rate: float = 0.0
    """The default of an adaptive optimizer for a standardized linear model."""
    can_converge_at_constant_rate: bool = True


OPTIMIZERS = {
    "plain": Optimizer("Plain", gettext("Plain"), apply_sgd, compute_stability_limit=lambda mu: 2),
    "momentum": Optimizer(
        "Momentum",
        gettext("Momentum"),
        apply_momentum,
        (0,),
        lambda mu: 2 + 2 * mu,
        uses_momentum=True,
    ),
    "nesterov": Optimizer(
        "Nesterov",
        gettext("Nesterov"),
        apply_nesterov,
        (0,),
        lambda mu: (2 + 2 * mu) / (1 + 2 * mu),
        uses_momentum=True,
    ),
    "adagrad": Optimizer(
        "Adagrad", gettext("Adagrad"), apply_adagrad, (0.1,), default_learning_rate=0.2
    ),
    "rmsprop": Optimizer(
        "RMSprop",
        gettext("RMSprop"),
        apply_rmsprop,
        (0,),
        default_learning_rate=0.02,
        can_converge_at_constant_rate=False,
    ),
    "adam": Optimizer("Adam", gettext("Adam"), apply_adam, (0, 0), default_learning_rate=0.05),
}
