"""Link functions between the target's mean `mu` and a model's output `eta`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Link:
    name: str
    compute_mean: Callable[[Any], Any]
    """The inverse link, from `eta` to `mu`."""
    compute_eta: Callable[[Any], Any]
    compute_slope: Callable[[Any], Any]
    """The derivative of `mu` with respect to `eta`, as a function of `eta`."""

    def format_response(self, mean_label: str) -> str:
        """Return the left side of the model's equation, such as `log(y)`."""
        return mean_label if self is IDENTITY_LINK else f"{self.name}({mean_label})"


def _compute_logistic(eta: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-eta))


def _compute_logistic_density(eta: Any) -> Any:
    odds = np.exp(-np.abs(eta))
    return odds / np.square(1 + odds)


def _compute_normal_cdf(eta: Any) -> Any:
    from scipy.special import ndtr

    return ndtr(eta)


def _compute_normal_quantile(mu: Any) -> Any:
    from scipy.special import ndtri

    return ndtri(mu)


IDENTITY_LINK = Link("identity", lambda eta: eta, lambda mu: mu, np.ones_like)
LOG_LINK = Link("log", np.exp, np.log, np.exp)
LOGIT_LINK = Link(
    "logit", _compute_logistic, lambda mu: np.log(mu) - np.log1p(-mu), _compute_logistic_density
)
PROBIT_LINK = Link(
    "probit",
    _compute_normal_cdf,
    _compute_normal_quantile,
    lambda eta: np.exp(-np.square(eta) / 2) / np.sqrt(2 * np.pi),
)
LINKS = {link.name: link for link in (LOGIT_LINK, PROBIT_LINK, LOG_LINK, IDENTITY_LINK)}
