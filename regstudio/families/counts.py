"""The families of counts. With an exposure, `y` is the rate and the exposure its weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family
from regstudio.families.deviance import DevianceScores, create_deviance_losses
from regstudio.families.links import LOG_LINK
from regstudio.families.loss import Loss, compute_y_log_y
from regstudio.i18n import gettext


def _compute_poisson_deviance(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return 2 * (compute_y_log_y(y, xp) - y * eta + (xp.exp(eta) - y))


def _differentiate_poisson_deviance(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return 2 * (xp.exp(eta) - y)


def _compute_negative_binomial_deviance(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    mu = xp.exp(eta)
    return 2 * (compute_y_log_y(y, xp) - y * eta - (y + delta) * xp.log1p((y - mu) / (mu + delta)))


def _differentiate_negative_binomial_deviance(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    mu = xp.exp(eta)
    return 2 * delta * (mu - y) / (mu + delta)


def _compute_negative_binomial_curvature(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    mu = xp.exp(eta)
    return 2 * delta * mu * (y + delta) / (mu + delta) ** 2


_POISSON_LOSSES = create_deviance_losses(
    gettext("Poisson deviance"), _compute_poisson_deviance, _differentiate_poisson_deviance
)
_NEGATIVE_BINOMIAL_LOSSES = create_deviance_losses(
    gettext("negative binomial deviance"),
    _compute_negative_binomial_deviance,
    _differentiate_negative_binomial_deviance,
    _compute_negative_binomial_curvature,
)


@dataclass(frozen=True)
class CountScores(DevianceScores):
    """Poisson deviance for both families: it is proper for any count's mean, and needs no theta."""

    loss = _POISSON_LOSSES[LOG_LINK]


class PoissonFamily(Family):
    name = "poisson"
    label = gettext("Poisson")
    losses = _POISSON_LOSSES
    scores_type = CountScores
    has_known_dispersion = True
    mean_limits = (0, float("inf"))

    @property
    def allows_firth(self) -> bool:
        return self.link is LOG_LINK and self.likelihood_loss is self.loss

    def compute_variance(self, mu: Floats, delta: Any = None) -> Floats:
        return mu

    def compute_log_likelihood(
        self, deviance: float, y: Floats, sizes: Floats, weights: Floats, theta: float | None
    ) -> float:
        from scipy.special import betaln, gammaln

        # The saturated model gives a count of 0 a probability of 1.
        counts, weights = (y * sizes)[y > 0], weights[y > 0]
        if theta is None:
            saturated = counts * np.log(counts) - counts - gammaln(counts + 1)
        else:
            saturated = -np.log(counts) - betaln(theta, counts)
            saturated -= theta * np.log1p(counts / theta) + counts * np.log1p(theta / counts)
        return float(weights @ saturated) - deviance / 2


class NegativeBinomialFamily(PoissonFamily):
    """A count has the variance mu + mu²/theta, and `delta` is theta over the row's exposure.

    Only the linear model estimates theta. Other models fit the mean by `loss`, as for Poisson.
    """

    name = "negative-binomial"
    label = gettext("Negative binomial")

    @property
    def likelihood_loss(self) -> Loss:
        return _NEGATIVE_BINOMIAL_LOSSES[self.link]

    def compute_variance(self, mu: Floats, delta: Any = None) -> Floats:
        return mu if delta is None else mu + mu * mu / delta
