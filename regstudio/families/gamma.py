"""The gamma family: positive targets whose standard deviation is proportional to their mean."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family
from regstudio.families.deviance import DevianceScores, create_deviance_losses
from regstudio.families.links import LOG_LINK
from regstudio.i18n import gettext


def _compute_gamma_deviance(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    log_ratio = xp.log(y) - eta
    return 2 * (xp.expm1(log_ratio) - log_ratio)


def _differentiate_gamma_deviance(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return 2 * (1 - y * xp.exp(-eta))


def _compute_gamma_curvature(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return 2 * y * xp.exp(-eta)


_LOSSES = create_deviance_losses(
    gettext("gamma deviance"),
    _compute_gamma_deviance,
    _differentiate_gamma_deviance,
    _compute_gamma_curvature,
)


@dataclass(frozen=True)
class GammaScores(DevianceScores):
    loss = _LOSSES[LOG_LINK]


class GammaFamily(Family):
    name = "gamma"
    label = gettext("Gamma")
    losses = _LOSSES
    scores_type = GammaScores
    mean_limits = (0, float("inf"))

    def compute_variance(self, mu: Floats, delta: Any = None) -> Floats:
        return mu * mu

    def compute_log_likelihood(
        self, deviance: float, y: Floats, sizes: Floats, weights: Floats, theta: float | None
    ) -> float:
        # As in R, the dispersion here is the mean deviance, and weights are frequencies.
        total_weight = float(weights.sum())
        shape = total_weight / deviance
        constant = shape * (math.log(shape) - 1) - math.lgamma(shape) - 0.5
        return total_weight * constant - float(weights @ np.log(y))
