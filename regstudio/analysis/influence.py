"""Leverage and Cook's distance, without forming the hat matrix."""

from dataclasses import dataclass

import numpy as np

from regstudio.analysis.covariance import UNIT_LEVERAGE_THRESHOLD
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import Inference
from regstudio.analysis.quantile_residuals import compute_outlier_scores, has_quantile_residuals
from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.partitions import Partition
from regstudio.families.base import Family
from regstudio.families.counts import NegativeBinomialFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.links import LOG_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize

COOKS_DISTANCE_THRESHOLD = 1
"""Cook and Weisberg's threshold. 0.5 would flag a row in most outlier-free tables of ten rows."""
LEVERAGE_THRESHOLD = 0.5
_WEIGHTED_LEVERAGE_THRESHOLD = 0.8
"""For working weights that vary with the mean, under which some leverage often exceeds 0.5."""
_MIN_STANDARDIZED_RESIDUAL = 2.5
"""Under such weights, an ordinary residual often has a Cook's distance above 1 in a small table."""
_OUTLIER_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Influence:
    """An entry per training row."""

    leverage: Floats
    standardized_residuals: Floats
    """Internally studentized: each residual divided by its standard deviation."""
    cooks_distance: Floats
    """Infinite for a row of leverage 1, which determines a coefficient alone."""
    flagged_indices: Ints
    """The indices of the influential training rows, by descending Cook's distance."""
    rank: int
    leverage_threshold: float

    def explain_flag(self, index: int) -> str:
        """Return the reason why the training row at `index` is flagged."""
        distance, leverage = self.cooks_distance[index], self.leverage[index]
        if np.isinf(distance):
            return gettext("it settles a coefficient alone")
        if distance <= COOKS_DISTANCE_THRESHOLD and leverage > self.leverage_threshold:
            return gettext(
                "leverage {leverage:.2f}: it lies far from the rest and pulls the fit to itself",
                leverage=leverage,
            )
        return gettext("Cook's distance {distance}", distance=format_number(distance, 3))


def compute_leverage_threshold(family: Family, rank: int, row_count: int) -> float:
    """Return three times the mean leverage, or a fixed threshold if that is larger."""
    has_varying_weights = family.has_known_dispersion or (
        family.link is LOG_LINK and not isinstance(family, GammaFamily)
    )
    threshold = _WEIGHTED_LEVERAGE_THRESHOLD if has_varying_weights else LEVERAGE_THRESHOLD
    return max(threshold, 3 * rank / row_count)


def is_exact_fit(inference: Inference) -> bool:
    """Return whether the residuals are only rounding errors."""
    design = inference.design
    if design.family.has_known_dispersion:
        return False
    scale = 1 if isinstance(design.family, GammaFamily) else max(design.y.max(), -design.y.min())
    weight = 1.0 if design.weights is None else float(design.weights.max())
    return bool(inference.sigma <= 1e-15 * np.sqrt(weight) * scale)


@memoize
def compute_influence(result: FitResult) -> Influence | None:
    """Return None without inference, without coefficients, for a quantile and for an exact fit."""
    inference = result.inference
    if (
        inference is None
        or isinstance(result.design.family, QuantileFamily)
        or not inference.linearization.covariance_factor.size
        or is_exact_fit(inference)
    ):
        return None
    from scipy.special import stdtrit

    linearization = inference.linearization
    row_count = result.design.row_counts[Partition.TRAIN]
    rank = linearization.covariance_factor.shape[1]
    leverage, residuals, df = np.empty(row_count), np.empty(row_count), row_count - rank
    for block in result.iterate_blocks():
        leverage[block.rows], residuals[block.rows] = block.leverage, block.residuals
    has_unit_leverage = leverage > UNIT_LEVERAGE_THRESHOLD
    variance_factors = np.where(has_unit_leverage, 1, 1 - leverage)
    variances = variance_factors * inference.sigma**2
    standardized = np.where(has_unit_leverage, 0, residuals / np.sqrt(variances))
    distances = np.where(
        has_unit_leverage, np.inf, standardized**2 * leverage / (rank * variance_factors)
    )

    # The usual threshold of 4/n alone would flag 5% of outlier-free rows. A row must exceed it and
    # be an outlier by Bonferroni's test, or else exceed COOKS_DISTANCE_THRESHOLD.
    t = float(stdtrit(max(df - 1, 1), _OUTLIER_SIGNIFICANCE_LEVEL / (2 * row_count)))
    is_outlier = standardized**2 > df * t**2 / (df - 1 + t**2) * (1 + 1e-9)
    inflation = distance_scale = _estimate_overdispersion(result, df)
    if result.design.family.has_known_dispersion:
        # No estimated dispersion absorbs the scale of the case weights.
        distance_scale *= float(result.design.case_weights[:row_count].mean())
    is_distant = distances > COOKS_DISTANCE_THRESHOLD * distance_scale
    if result.design.family.has_known_dispersion:
        is_unusual = standardized**2 > _MIN_STANDARDIZED_RESIDUAL**2 * distance_scale
        is_distant &= is_unusual | has_unit_leverage
    is_candidate = distances > 4 * distance_scale / row_count
    if has_quantile_residuals(result.design.family):
        # Pearson residuals are far from normal, so the test uses the family's own tails.
        indices = np.flatnonzero(is_candidate)
        is_outlier[indices] = compute_outlier_scores(result, indices) ** 2 > inflation * t**2
    # A high-leverage row can have so small a residual that its Cook's distance is small too.
    leverage_threshold = compute_leverage_threshold(result.design.family, rank, row_count)
    flagged_indices = np.flatnonzero(
        is_distant | (is_outlier & is_candidate) | (leverage > leverage_threshold)
    )
    flagged_indices = flagged_indices[np.argsort(-distances[flagged_indices], kind="stable")]
    return Influence(
        freeze_array(leverage),
        freeze_array(standardized),
        freeze_array(distances),
        freeze_array(flagged_indices),
        rank,
        leverage_threshold,
    )


def _estimate_overdispersion(result: FitResult, df: int) -> float:
    """Return the factor, at least 1, by which counts vary more than a known dispersion allows."""
    design, rows = result.design, result.design.get_slice(Partition.TRAIN)
    if not design.family.has_known_dispersion or df < 1:
        return 1.0
    if design.target.outcomes or isinstance(design.family, NegativeBinomialFamily):
        return 1.0
    eta = result.run.predict_eta(design.X[rows], result.step)
    deviances = design.family.compute_deviances(design.y[rows], eta)
    if design.sizes is not None:
        deviances = deviances * design.sizes[rows]
    return max(float(deviances.sum()) / df, 1.0)


def find_influential_row_ids(result: FitResult) -> Ints:
    """Return the ids of the influential rows, by descending Cook's distance.

    The first call for `result` passes over all rows.
    """
    if (influence := compute_influence(result)) is None:
        return np.empty(0, np.int64)
    return result.design.row_ids[influence.flagged_indices]
