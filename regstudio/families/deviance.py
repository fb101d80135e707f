"""The losses and scores that the families with a positive mean share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Scores
from regstudio.families.links import IDENTITY_LINK, LOG_LINK, Link
from regstudio.families.loss import Loss, LossFunction
from regstudio.i18n import gettext
from regstudio.parallel import sum_row_blocks

_MIN_MEAN = 1e-15
"""Scores raise lower predictions to this fraction of the target's mean, to stay finite."""


def _evaluate_at_log(function: LossFunction, y: Any, mu: Any, delta: Any, xp: Any) -> Any:
    return function(y, xp.log(mu), delta, xp)


def _differentiate_at_log(derivative: LossFunction, y: Any, mu: Any, delta: Any, xp: Any) -> Any:
    return derivative(y, xp.log(mu), delta, xp) / mu


def create_deviance_losses(
    title: str,
    compute_value: LossFunction,
    compute_derivative: LossFunction,
    compute_curvature: LossFunction | None = None,
) -> dict[Link, Loss]:
    """Return the losses for the log and identity links, from the functions for the log link."""
    label = gettext("deviance")
    return {
        LOG_LINK: Loss(label, title, compute_value, compute_derivative, compute_curvature),
        IDENTITY_LINK: Loss(
            label,
            title,
            partial(_evaluate_at_log, compute_value),
            partial(_differentiate_at_log, compute_derivative),
        ),
    }


@dataclass(frozen=True)
class DevianceScores(Scores):
    mean_deviance: float
    rmse: float
    mae: float
    d2: float
    """The fraction of the deviance about the rows' own mean that is explained."""

    labels = (gettext("deviance"), gettext("RMSE"), gettext("MAE"), "D²")
    column_keys = ("deviance", "RMSE", "MAE", "D²")
    loss: ClassVar[Loss]
    """The deviance of each row under the log link."""

    @classmethod
    def from_predictions(cls, y: Floats, mu: Floats, weights: Floats | None = None) -> Self:
        mean = float(np.average(y, weights=weights))

        def sum_scores(rows: slice) -> Floats:
            values, errors = y[rows], np.abs(mu[rows] - y[rows])
            eta = np.log(np.maximum(mu[rows], _MIN_MEAN * (mean or 1)))
            deviances = (cls.loss.compute_value(values, e, None, np) for e in (eta, np.log(mean)))
            scores = np.array([*deviances, errors * errors, errors])
            return np.asarray(scores.sum(axis=1) if weights is None else scores @ weights[rows])

        total_weight = len(y) if weights is None else float(weights.sum())
        with np.errstate(all="ignore"):
            means = sum_row_blocks(sum_scores, len(y)) / total_weight
        deviance, null_deviance, mse, mae = np.maximum(means, 0).tolist()
        d2 = 1 - deviance / null_deviance if y.min() < y.max() and null_deviance > 0 else math.nan
        return cls(deviance, math.sqrt(mse), mae, d2)

    @property
    def headline(self) -> dict[str, float]:
        return {self.labels[0]: self.mean_deviance, self.labels[-1]: self.d2}

    @classmethod
    def summarize_folds(cls, folds: Sequence[Self], null_error: float) -> dict[str, float]:
        # D² is pooled, since a small fold's own null deviance is unreliable.
        deviance = float(np.mean([fold.mean_deviance for fold in folds] or [math.nan]))
        mae = super().summarize_folds(folds, null_error)[cls.labels[2]]
        d2 = 1 - deviance / null_error if null_error else math.nan
        return {cls.labels[-1]: d2, cls.labels[2]: mae}
