"""What boosting needs of a family's loss: derivatives per row and, for a quantile, leaf values."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.base import Family
from regstudio.families.quantile import QuantileFamily


def compute_derivatives(
    family: Family, y: Floats, eta: Floats, weights: Floats | None
) -> tuple[Floats, Floats | None]:
    """Return each row's weighted gradient and Hessian. A Hessian of None is 1 in every row."""
    loss, hessians = family.loss, None
    if loss.is_quadratic:
        gradients: Floats = eta - y
    elif isinstance(family, QuantileFamily):
        # Where y equals eta, this is the subgradient that scikit-learn takes.
        gradients = np.where(y < eta, 1 - family.quantile, -family.quantile)
    else:
        gradients = loss.compute_derivative(y, eta, None, np) / family.loss_scale
        hessians = (
            family.compute_information(eta)
            if loss.compute_curvature is None
            else loss.compute_curvature(y, eta, None, np) / family.loss_scale
        )
    if weights is None:
        return gradients, hessians
    return gradients * weights, weights if hessians is None else hessians * weights


def compute_leaf_quantile(values: Floats, quantile: float, weights: Floats | None) -> float:
    """Return the `quantile` of `values` as scikit-learn does: interpolated only if unweighted."""
    if weights is None:
        return float(np.percentile(values, 100 * quantile))
    return float(np.percentile(values, 100 * quantile, method="inverted_cdf", weights=weights))
