"""The binomial family: yes/no outcomes, and proportions of successes weighted by their trials."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family, Scores
from regstudio.families.links import LOGIT_LINK, PROBIT_LINK
from regstudio.families.loss import Loss, compute_y_log_y
from regstudio.i18n import gettext
from regstudio.parallel import map_in_parallel, sum_row_blocks

_MAX_SERIAL_ROW_COUNT = 100_000
_MIN_PROBABILITY = 1e-15
"""Scores clip probabilities to this distance from 0 and 1, so that the log-loss is finite."""


def _compute_logit_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    # Unlike maximum(eta, 0), (eta + |eta|) / 2 has the right automatic derivative at 0.
    magnitude = abs(eta)
    return (eta + magnitude) * 0.5 - y * eta + xp.log1p(xp.exp(-magnitude))


def _differentiate_logit_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return LOGIT_LINK.compute_mean(eta) - y


def _compute_probit_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    from scipy.special import log_ndtr

    return -y * log_ndtr(eta) - (1 - y) * log_ndtr(-eta)


def _compute_inverse_mills_ratio(eta: Any) -> Any:
    """Return the normal density over the normal distribution function, without underflow."""
    from scipy.special import erfcx

    return math.sqrt(2 / math.pi) / erfcx(-eta / math.sqrt(2))


def _differentiate_probit_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return (1 - y) * _compute_inverse_mills_ratio(-eta) - y * _compute_inverse_mills_ratio(eta)


def _compute_probit_curvature(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    upper, lower = _compute_inverse_mills_ratio(eta), _compute_inverse_mills_ratio(-eta)
    return y * upper * (upper + eta) + (1 - y) * lower * (lower - eta)


@dataclass(frozen=True)
class BinomialScores(Scores):
    log_loss: float
    auc: float
    """The area under the ROC curve; NaN if only one outcome occurs."""
    accuracy: float
    """At a threshold of 0.5."""

    labels = (gettext("log-loss"), gettext("AUC"), gettext("accuracy"))
    column_keys = ("log-loss", "AUC", "accuracy")

    @classmethod
    def from_predictions(cls, y: Floats, mu: Floats, weights: Floats | None = None) -> Self:
        def sum_scores(rows: slice) -> Floats:
            shares, probabilities = y[rows], mu[rows].clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            losses = -shares * np.log(probabilities) - (1 - shares) * np.log(1 - probabilities)
            scores = np.array([losses, np.abs(shares - (probabilities <= 0.5))])
            return np.asarray(scores.sum(axis=1) if weights is None else scores @ weights[rows])

        total_weight = len(y) if weights is None else float(weights.sum())
        log_loss, accuracy = (sum_row_blocks(sum_scores, len(y)) / total_weight).tolist()
        return cls(log_loss, compute_auc(y, mu, weights), accuracy)

    @property
    def headline(self) -> dict[str, float]:
        return dict(list(self.labeled_values.items())[:2])


def compute_auc(y: Floats, mu: Floats, weights: Floats | None = None) -> float:
    """Return the chance that an event has a higher `mu` than a non-event. A tie counts half."""
    if np.isnan(mu).any() or y.max() == 0 or y.min() == 1:
        return math.nan
    if weights is None and ((is_event := y == 1) | (y == 0)).all():
        # Sorting values is several times as fast as sorting indices.
        masks, is_large = (is_event, ~is_event), len(y) > _MAX_SERIAL_ROW_COUNT
        events, others = map_in_parallel(lambda mask: np.sort(mu.compress(mask)), masks, is_large)

        def sum_ranks(rows: slice) -> Floats:
            lower_counts = others.searchsorted(events[rows])
            tied = events[rows][others.take(lower_counts, mode="clip") == events[rows]]
            tie_counts = others.searchsorted(tied, "right") - others.searchsorted(tied)
            return np.asarray(lower_counts.sum() + tie_counts.sum() / 2)

        rank_sum = float(sum_row_blocks(sum_ranks, len(events)))
        return rank_sum / (len(events) * len(others))
    _, events, others = count_outcomes(y, mu, weights)
    return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))


def count_outcomes(y: Floats, mu: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Return the distinct `mu` in ascending order, and the events and non-events at each."""
    values, codes = np.unique(mu, return_inverse=True)
    scale = 1 if weights is None else weights
    events, others = (np.bincount(codes, share * scale).astype(float) for share in (y, 1 - y))
    return values, events, others


class BinomialFamily(Family):
    name = "binomial"
    label = gettext("Binomial")
    losses: ClassVar = {
        LOGIT_LINK: Loss(
            gettext("log-loss"), gettext("log-loss"), _compute_logit_loss, _differentiate_logit_loss
        ),
        PROBIT_LINK: Loss(
            gettext("log-loss"),
            gettext("log-loss"),
            _compute_probit_loss,
            _differentiate_probit_loss,
            _compute_probit_curvature,
        ),
    }
    scores_type = BinomialScores
    loss_scale = 1
    has_known_dispersion = True
    mean_limits = (0, 1)

    @property
    def allows_firth(self) -> bool:
        return self.link is LOGIT_LINK

    def compute_variance(self, mu: Floats, delta: Any = None) -> Floats:
        return mu * (1 - mu)

    def compute_information(self, eta: Floats, delta: Any = None) -> Floats:
        # The general formula is 0/0 where a probability rounds to 0 or 1.
        if self.link is LOGIT_LINK:
            return np.asarray(LOGIT_LINK.compute_slope(eta))
        return np.asarray(_compute_inverse_mills_ratio(eta) * _compute_inverse_mills_ratio(-eta))

    def compute_deviances(self, y: Floats, eta: Floats, delta: Any = None) -> Floats:
        entropies = -compute_y_log_y(y, np) - compute_y_log_y(1 - y, np)
        return np.asarray(2 * (self.loss.compute_value(y, eta, delta, np) - entropies))

    def compute_log_likelihood(
        self, deviance: float, y: Floats, sizes: Floats, weights: Floats, theta: float | None
    ) -> float:
        from scipy.special import gammaln

        # The saturated model gives the other rows a probability of 1.
        is_mixed = (y > 0) & (y < 1)
        trials = sizes[is_mixed]
        successes = y[is_mixed] * trials
        total, first, second = (
            gammaln(count + 1) - compute_y_log_y(count, np)
            for count in (trials, successes, trials - successes)
        )
        return float(weights[is_mixed] @ (total - first - second)) - deviance / 2
