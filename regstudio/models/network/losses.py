"""The families' losses in the form that a network's compiled loop minimizes."""

from dataclasses import replace
from typing import Any

from regstudio.families.base import Family
from regstudio.families.counts import PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.links import IDENTITY_LINK, LOG_LINK
from regstudio.families.loss import Loss
from regstudio.families.quantile import QuantileFamily

MAX_LOG_RATIO = 8.0
"""Where a mean is off by a factor above exp(this), a deviance continues along its tangent.

The deviance grows exponentially there. One row with an extreme input would overflow float32, or
inflate an adaptive optimizer's second moment so much that training stalls.
"""


def select_training_loss(family: Family, name: str) -> Loss:
    """Return the loss for the option value `name`. It compares equal after pickling."""
    loss = family.select_loss(name)
    if isinstance(family, QuantileFamily):
        return replace(
            loss,
            compute_value=_compute_pinball_loss,
            compute_derivative=_differentiate_pinball_loss,
        )
    if isinstance(family, PoissonFamily):
        return replace(loss, compute_value=_compute_poisson_loss)
    if isinstance(family, GammaFamily):
        return replace(loss, compute_value=_compute_gamma_loss, scale_exponent=0)
    return loss


def _compute_pinball_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    """`delta` is the quantile, so that all quantiles share one compiled program."""
    return QuantileFamily(IDENTITY_LINK, delta).loss.compute_value(y, eta, None, xp)


def _differentiate_pinball_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    return QuantileFamily(IDENTITY_LINK, delta).loss.compute_derivative(y, eta, None, xp)


def _compute_poisson_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    """`y` must have a mean of 1."""
    y, eta = xp.asarray(y, xp.float64), xp.asarray(eta, xp.float64)
    limit = xp.log(xp.maximum(y, xp.ones_like(y))) + MAX_LOG_RATIO
    return _evaluate_tangent(PoissonFamily.losses[LOG_LINK], y, eta, xp.minimum(eta, limit), xp)


def _compute_gamma_loss(y: Any, eta: Any, delta: Any, xp: Any) -> Any:
    y, eta = xp.asarray(y, xp.float64), xp.asarray(eta, xp.float64)
    limit = xp.log(y) - MAX_LOG_RATIO
    return _evaluate_tangent(GammaFamily.losses[LOG_LINK], y, eta, xp.maximum(eta, limit), xp)


def _evaluate_tangent(loss: Loss, y: Any, eta: Any, clipped_eta: Any, xp: Any) -> Any:
    """Evaluate at `eta` the tangent of `loss` at `clipped_eta`.

    The arguments are float64, since the terms of a deviance cancel where the fit is close.
    """
    slopes = loss.compute_derivative(y, clipped_eta, None, xp)
    values = loss.compute_value(y, clipped_eta, None, xp) + slopes * (eta - clipped_eta)
    return xp.asarray(values, xp.float32)
