"""The Gaussian family: squared error, its robust alternatives, and the usual scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family, Scores
from regstudio.families.links import IDENTITY_LINK, LOG_LINK
from regstudio.families.loss import Loss
from regstudio.i18n import gettext


def _compute_squared_error(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    error = eta - y
    return error * error


def _differentiate_squared_error(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return 2 * (eta - y)


def _compute_exponential_squared_error(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return _compute_squared_error(y, xp.exp(eta), delta, xp)


def _differentiate_exponential_squared_error(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    mu = xp.exp(eta)
    return _differentiate_squared_error(y, mu, delta, xp) * mu


def _compute_absolute_error(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return abs(eta - y)


def _differentiate_absolute_error(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return xp.sign(eta - y)


def _compute_huber_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    error = eta - y
    clipped_error = xp.clip(error, -delta, delta)
    return clipped_error * (error - clipped_error / 2)


def _differentiate_huber_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return xp.clip(eta - y, -delta, delta)


LOSSES = {
    "mse": Loss(
        gettext("MSE"),
        gettext("mean squared error"),
        _compute_squared_error,
        _differentiate_squared_error,
        scale_exponent=2,
        is_quadratic=True,
    ),
    "mae": Loss(
        gettext("MAE"),
        gettext("mean absolute error"),
        _compute_absolute_error,
        _differentiate_absolute_error,
    ),
    "huber": Loss(
        gettext("Huber"),
        gettext("Huber loss"),
        _compute_huber_loss,
        _differentiate_huber_loss,
        scale_exponent=2,
    ),
}


@dataclass(frozen=True)
class GaussianScores(Scores):
    mse: float
    rmse: float
    mae: float
    r2: float
    """Centered; NaN for a constant target."""

    labels = (gettext("MSE"), gettext("RMSE"), gettext("MAE"), "R²")
    column_keys = ("MSE", "RMSE", "MAE", "R²")

    @classmethod
    def from_predictions(cls, y: Floats, mu: Floats, weights: Floats | None = None) -> Self:
        shares = None if weights is None else weights / weights.sum()

        def compute_mean_square(values: Floats) -> float:
            return float(values @ values / len(values) if shares is None else values**2 @ shares)

        with np.errstate(all="ignore"):
            buffer = mu - y
            mse = compute_mean_square(buffer)
            mae = float(np.average(np.abs(buffer, out=buffer), weights=shares))
            variance = compute_mean_square(
                np.subtract(y, np.average(y, weights=shares), out=buffer)
            )
        has_variance = y.min() < y.max() and variance > 0
        return cls(mse, math.sqrt(mse), mae, 1 - mse / variance if has_variance else math.nan)

    @property
    def headline(self) -> dict[str, float]:
        _, rmse_label, _, r2_label = self.labels
        return {rmse_label: self.rmse, r2_label: self.r2}

    @classmethod
    def summarize_folds(cls, folds: Sequence[Self], null_error: float) -> dict[str, float]:
        # R² is pooled, since a small fold's own variance is unreliable.
        mse, mae = np.mean([(fold.mse, fold.mae) for fold in folds] or [(np.nan,) * 2], 0).tolist()
        _, _, mae_label, r2_label = cls.labels
        return {
            r2_label: 1 - mse / null_error if null_error else math.nan,
            mae_label: mae,
        }


class GaussianFamily(Family):
    name = "gaussian"
    label = gettext("Gaussian")
    losses: ClassVar = {
        IDENTITY_LINK: LOSSES["mse"],
        LOG_LINK: Loss(
            gettext("MSE"),
            gettext("mean squared error"),
            _compute_exponential_squared_error,
            _differentiate_exponential_squared_error,
        ),
    }
    scores_type = GaussianScores

    @property
    def allows_target_scaling(self) -> bool:
        return self.link is IDENTITY_LINK

    def select_loss(self, name: str) -> Loss:
        return LOSSES[name] if self.link is IDENTITY_LINK else super().select_loss(name)

    def compute_variance(self, mu: Floats, delta: Any = None) -> float:
        return 1.0

    def compute_log_likelihood(
        self, deviance: float, y: Floats, sizes: Floats, weights: Floats, theta: float | None
    ) -> float:
        # Weights are precisions, and the variance has its maximum-likelihood estimate.
        log_variance = math.log(2 * math.pi * deviance / len(y))
        return (float(np.log(weights).sum()) - len(y) * (log_variance + 1)) / 2
