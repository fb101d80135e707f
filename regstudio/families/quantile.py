"""Quantile regression: the pinball loss, whose minimum is a quantile rather than the mean."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family, Scores
from regstudio.families.links import IDENTITY_LINK
from regstudio.families.loss import Loss
from regstudio.i18n import gettext


def _compute_pinball_loss(quantile: float, y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    error = y - eta
    return abs(error) / 2 + (quantile - 0.5) * error


def _differentiate_pinball_loss(quantile: float, y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return xp.sign(eta - y) / 2 - (quantile - 0.5)


@dataclass(frozen=True)
class QuantileScores(Scores):
    pinball_loss: float
    coverage: float
    """The fraction of rows at or below their prediction."""

    labels = (gettext("pinball loss"), gettext("share below"))
    column_keys = ("pinball loss", "share below")

    @classmethod
    def from_predictions(
        cls, y: Floats, mu: Floats, weights: Floats | None = None, quantile: float = 0.5
    ) -> Self:
        losses = _compute_pinball_loss(quantile, y, mu, None, np)
        # An exact fit passes through some rows, which rounding would put on either side.
        is_below = y <= mu + 1e-10 * np.abs(y).mean()
        return cls(*(float(np.average(values, weights=weights)) for values in (losses, is_below)))


@dataclass(frozen=True)
class QuantileFamily(Family):
    """It has no likelihood, and `mu` is the quantile. `--quantile` selects it, not `--family`."""

    name = "quantile"
    label = gettext("Quantile")
    losses: ClassVar = {}
    scores_type = QuantileScores

    quantile: float

    @cached_property
    def loss(self) -> Loss:
        return Loss(
            gettext("pinball loss"),
            gettext("pinball loss"),
            partial(_compute_pinball_loss, self.quantile),
            partial(_differentiate_pinball_loss, self.quantile),
        )

    @property
    def allows_target_scaling(self) -> bool:
        return self.link is IDENTITY_LINK

    def compute_variance(self, mu: Floats, delta: Any = None) -> float:
        return 1.0

    def compute_scores(self, y: Floats, mu: Floats, weights: Floats | None = None) -> Scores:
        return QuantileScores.from_predictions(y, mu, weights, self.quantile)
