"""Estimators of the coefficients' covariance."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, NamedTuple

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.row_groups import RowGroups, find_clusters, find_periods
from regstudio.i18n import gettext, ngettext
from regstudio.models.blocked_qr import (
    PARALLEL_BLOCK_THRESHOLD,
    compute_gram_matrix,
    split_row_blocks,
)
from regstudio.parallel import map_in_parallel
from regstudio.training.linearization import InferenceOptions, Linearization

UNIT_LEVERAGE_THRESHOLD = 1 - 1e-9
"""A row above this leverage determines a coefficient alone, and so has no residual."""
MIN_RELIABLE_CLUSTER_COUNT = 15
"""With fewer clusters, a nominal 95% interval covers noticeably less often."""
_NEGLIGIBLE_VARIANCE_RATIO = 1e-13


class WeightedBlock(NamedTuple):
    """Training rows, each multiplied by the square root of its weight."""

    rows: slice
    directions: Floats
    residuals: Floats
    leverage: Floats


def iterate_weighted_blocks(
    design: Design, linearization: Linearization, residuals: Floats
) -> Iterator[WeightedBlock]:
    def compute_block(rows: slice) -> WeightedBlock:
        directions, block_residuals = linearization.project_rows(design.X[rows]), residuals[rows]
        if linearization.compute_working_values is not None:
            roots, block_residuals = linearization.compute_working_values(rows)
            directions = directions * roots[:, None]
        elif design.weights is not None:
            roots = np.sqrt(design.weights[rows])
            directions, block_residuals = directions * roots[:, None], block_residuals * roots
        leverage = np.einsum("ij,ij->i", directions, directions)
        return WeightedBlock(rows, directions, block_residuals, leverage)

    blocks = split_row_blocks(design.get_slice(Partition.TRAIN), len(linearization.is_estimable))
    return map_in_parallel(compute_block, blocks, len(blocks) > PARALLEL_BLOCK_THRESHOLD)


class CovarianceSpec(ABC):
    """A covariance from the blocks' directions and residuals, which may be working values."""

    name: ClassVar[str]
    """The untranslated identifier."""
    error_heading: ClassVar[str]
    """The heading of the column of standard errors."""
    error_key: ClassVar[str]
    """`error_heading` untranslated, for exported files."""
    allows_unequal_variance: ClassVar[bool] = False
    can_be_singular: ClassVar[bool] = False
    """Whether a variance of 0 can mean that it is not estimable, rather than that it is small."""

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    @property
    def details(self) -> dict[str, str | int | None]:
        """The parameters of this covariance, by JSON key."""
        return {}

    def compute_test_df(self, residual_df: float) -> float:
        """Return the degrees of freedom of t tests, and of the denominator of Wald's F."""
        return residual_df

    @abstractmethod
    def compute_root(
        self, dispersion: float, iterate_blocks: Callable[[], Iterator[WeightedBlock]]
    ) -> Floats | float:
        """Return B such that B·Bᵀ is the covariance along the linearization's directions.

        A float stands for that multiple of the identity. `dispersion` is the residual variance.
        """


@dataclass(frozen=True)
class ClassicalCovariance(CovarianceSpec):
    name = "classical"
    error_heading = gettext("standard error")
    error_key = "standard error"

    def compute_root(
        self, dispersion: float, iterate_blocks: Callable[[], Iterator[WeightedBlock]]
    ) -> float:
        return math.sqrt(dispersion)


@dataclass(frozen=True)
class HC3Covariance(CovarianceSpec):
    """MacKinnon and White (1985): a row's variance is its squared leave-one-out residual."""

    name = "hc3"
    error_heading = gettext("robust error")
    error_key = "robust error"
    allows_unequal_variance = True

    @property
    def notes(self) -> tuple[str, ...]:
        return (gettext("Standard errors, tests and confidence intervals are robust (HC3)."),)

    def compute_root(
        self, dispersion: float, iterate_blocks: Callable[[], Iterator[WeightedBlock]]
    ) -> Floats:
        def compute_cross_products(block: WeightedBlock) -> Floats:
            # A row of leverage 1 has no residual, so it is given the pooled variance.
            has_residual = block.leverage <= UNIT_LEVERAGE_THRESHOLD
            loo_residuals = block.residuals / np.where(has_residual, 1 - block.leverage, 1)
            loo_residuals[~has_residual] = math.sqrt(dispersion)
            scores = block.directions * loo_residuals[:, None]
            return compute_gram_matrix(scores)

        variances, axes = np.linalg.eigh(sum(map(compute_cross_products, iterate_blocks())))
        return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))


@dataclass(frozen=True)
class QuantileCovariance(CovarianceSpec):
    """Hendricks and Koenker (1992): a row's score has the variance τ·(1 − τ), whatever its sign."""

    quantile: float

    name = "nid"
    error_heading = gettext("standard error")
    error_key = "standard error"
    allows_unequal_variance = True

    @property
    def notes(self) -> tuple[str, ...]:
        note = gettext(
            "Standard errors are Hendricks and Koenker's sandwich (“nid” in R), which allows for "
            "unequal scatter. They are approximate, above all where few rows lie beyond the fit."
        )
        return (note,)

    def compute_root(
        self, dispersion: float, iterate_blocks: Callable[[], Iterator[WeightedBlock]]
    ) -> Floats:
        def compute_cross_products(block: WeightedBlock) -> Floats:
            slopes = self.quantile - (block.residuals < 0)
            scores = block.directions * (block.residuals / slopes)[:, None]
            return compute_gram_matrix(scores) * (self.quantile * (1 - self.quantile))

        variances, axes = np.linalg.eigh(sum(map(compute_cross_products, iterate_blocks())))
        return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))


@dataclass(frozen=True)
class ClusteredCovariance(CovarianceSpec):
    """Liang and Zeger (1986), with Stata's factor G/(G − 1)·(n − 1)/(n − k) for G clusters."""

    clusters: RowGroups

    name = "clustered"
    error_heading = gettext("clustered error")
    error_key = "clustered error"
    allows_unequal_variance = True
    can_be_singular = True

    @property
    def notes(self) -> tuple[str, ...]:
        note = gettext(
            "Standard errors, tests and confidence intervals are clustered by “{name}” (HC1): "
            "{count:,} clusters, and so {df:,} degrees of freedom.",
            name=self.clusters.column_name,
            count=self.clusters.group_count,
            df=self.clusters.group_count - 1,
        )
        if self.clusters.group_count >= MIN_RELIABLE_CLUSTER_COUNT:
            return (note,)
        return note, gettext("With so few clusters, clustered errors are often too small.")

    @property
    def details(self) -> dict[str, str | int | None]:
        return {"cluster": self.clusters.column_name, "cluster_count": self.clusters.group_count}

    def compute_test_df(self, residual_df: float) -> float:
        return self.clusters.group_count - 1

    def compute_root(
        self, dispersion: float, iterate_blocks: Callable[[], Iterator[WeightedBlock]]
    ) -> Floats:
        scores, row_count = _sum_scores(self.clusters, iterate_blocks()), len(self.clusters.codes)
        cluster_count, rank = scores.shape
        factor = cluster_count / (cluster_count - 1) * (row_count - 1) / (row_count - rank)
        return _factorize_covariance(factor * (scores.T @ scores), dispersion)


@dataclass(frozen=True)
class NeweyWestCovariance(CovarianceSpec):
    """Newey and West (1987): Bartlett weights, with no prewhitening or small-sample factor.

    Scores of one period are summed first, as in Driscoll and Kraay (1998).
    """

    periods: RowGroups
    lags: int

    name = "newey-west"
    error_heading = gettext("Newey-West error")
    error_key = "Newey-West error"
    allows_unequal_variance = True
    can_be_singular = True

    @property
    def notes(self) -> tuple[str, ...]:
        if (name := self.periods.column_name) is None:
            note = ngettext(
                "Standard errors, tests and confidence intervals are Newey-West's, with "
                "{count:,} lag in file order.",
                "Standard errors, tests and confidence intervals are Newey-West's, with "
                "{count:,} lags in file order.",
                self.lags,
            )
        else:
            note = ngettext(
                "Standard errors, tests and confidence intervals are Newey-West's, with "
                "{count:,} lag in the order of “{name}”.",
                "Standard errors, tests and confidence intervals are Newey-West's, with "
                "{count:,} lags in the order of “{name}”.",
                self.lags,
                name=name,
            )
        if not self.periods.has_ties:
            return (note,)
        return note, gettext("Rows with the same date count as one time point (Driscoll-Kraay).")

    @property
    def details(self) -> dict[str, str | int | None]:
        return {"lags": self.lags, "time_column": self.periods.column_name}

    def compute_test_df(self, residual_df: float) -> float:
        return min(residual_df, self.periods.group_count - 1)

    def compute_root(
        self, dispersion: float, iterate_blocks: Callable[[], Iterator[WeightedBlock]]
    ) -> Floats:
        # Periods d apart share `width` − d moving windows, which is their Bartlett weight times
        # `width`. The windows' sums therefore give the covariance at a cost independent of `lags`.
        totals, width = _sum_scores(self.periods, iterate_blocks()), self.lags + 1
        np.cumsum(totals, axis=0, out=totals)
        period_count, rank = totals.shape
        covariance = totals[:width].T @ totals[:width]
        for ends in split_row_blocks(slice(width, period_count), rank):
            sums = totals[ends] - totals[ends.start - width : ends.stop - width]
            covariance += sums.T @ sums
        last_sums = totals[-1] - totals[period_count - width : -1]
        return _factorize_covariance((covariance + last_sums.T @ last_sums) / width, dispersion)


def _sum_scores(groups: RowGroups, blocks: Iterator[WeightedBlock]) -> Floats:
    """Return the sum of direction times residual in each group, as (groups, directions)."""
    first_block = next(blocks)
    rank = first_block.directions.shape[1]
    # `add.at` is several times as fast with one-dimensional indices.
    sums = np.zeros(groups.group_count * rank)
    for block in chain([first_block], blocks):
        indices = groups.codes[block.rows, None] * rank + np.arange(rank)
        np.add.at(sums, indices.ravel(), (block.directions * block.residuals[:, None]).ravel())
    return sums.reshape(groups.group_count, rank)


def _factorize_covariance(covariance: Floats, dispersion: float) -> Floats:
    """Return a square root of `covariance`, in which eigenvalues at rounding level are 0."""
    variances, axes = np.linalg.eigh(covariance)
    threshold = _NEGLIGIBLE_VARIANCE_RATIO * variances.max(initial=dispersion)
    return np.asarray(axes * np.sqrt(np.where(variances > threshold, variances, 0)))


def select_covariance(design: Design, options: InferenceOptions) -> CovarianceSpec:
    if (clusters := find_clusters(design)) is not None:
        return ClusteredCovariance(clusters)
    if options.lags is not None:
        return NeweyWestCovariance(find_periods(design), options.lags)
    if design.target.quantile is not None:
        return QuantileCovariance(design.target.quantile)
    return HC3Covariance() if options.robust else ClassicalCovariance()
