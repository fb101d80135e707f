"""Newton's method for the likelihood of a generalized linear model."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis
from regstudio.families.base import Family
from regstudio.families.links import LOGIT_LINK
from regstudio.families.loss import Loss
from regstudio.memo import memoize
from regstudio.models.blocked_qr import (
    compute_gram_matrix,
)
from regstudio.parallel import map_in_parallel

_BLOCK_CELL_COUNT = 2**19
_MAX_BLOCK_ROW_COUNT = 2**14
"""With smaller blocks, threads wait for the interpreter lock between short NumPy calls."""
_SAMPLE_STRIDE = 23
"""A prime, so that a sample does not follow the period of the rows."""
_MAX_HALVING_COUNT = 60
_LOSS_TOLERANCE = 1e-12
"""A rise of the loss by at most this fraction is rounding."""
_MIN_RELATIVE_CURVATURE = 1e-15
_MIN_ROOT = 1e-150
"""Replaces the square root of a curvature that underflows."""


class Block(NamedTuple):
    """Some rows of a `Likelihood`."""

    matrix: Floats
    """The terms, in the likelihood's coordinates. The caller may overwrite it."""
    y: Floats
    weights: Floats | float
    delta: Any
    """The parameter `delta` of the family's functions."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point, and the loss there with its derivatives, each summed over the weighted rows."""

    coordinates: Floats
    loss: float
    gradient: Floats
    hessian: Floats
    pearson_statistic: float
    """Pearson's χ², if `hessian` is the expected one."""
    penalty: float = 0.0
    """Firth's penalty, which `gradient` and `hessian` include but `loss` does not."""

    @cached_property
    def step(self) -> Floats:
        """Newton's step from this point."""
        curvatures, axes = np.linalg.eigh(self.hessian)
        floor = _MIN_RELATIVE_CURVATURE * float(curvatures.max(initial=1e-280))
        return np.asarray(-axes @ (self.gradient @ axes / np.maximum(curvatures, floor)))

    @property
    def decrement(self) -> float:
        """Twice the fall of the loss that `step` is expected to give."""
        return float(-self.gradient @ self.step)

    def extrapolate_step(self) -> Iterate:
        """Return the next iterate by the quadratic model, for a step too small to change it."""
        coordinates, loss = self.coordinates + self.step, self.loss - self.decrement / 2
        return replace(self, coordinates=coordinates, loss=loss, gradient=0 * self.gradient)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.loss + self.penalty + float(self.hessian.sum()))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The family's loss over some rows, in coordinates v whose parameters are `axes`·v."""

    design: Design
    basis: Basis
    rows: slice
    axes: Floats | None = None
    """(terms, coordinates); None for the identity. Fewer coordinates constrain the model."""
    theta: float | None = None
    """The shape of a negative binomial; None gives its Poisson limit."""
    firth: bool = False
    """Whether to add Firth's (1993) penalty, −½·log det(information). Needs a canonical link."""

    @property
    def family(self) -> Family:
        return self.design.family

    @property
    def loss(self) -> Loss:
        return self.family.loss if self.theta is None else self.family.likelihood_loss

    @cached_property
    def total_weight(self) -> float:
        weights = self.design.weights
        return float(len(self.design.y[self.rows]) if weights is None else weights[self.rows].sum())

    def with_partition(self, partition: Partition) -> Likelihood:
        return replace(self, rows=self.design.get_slice(partition))

    def with_sampled_rows(self) -> Likelihood:
        """Return the likelihood of an evenly spaced sample of the training rows."""
        sample = _sample_training_rows(self.design)
        return replace(self, design=sample, rows=sample.get_slice(Partition.TRAIN))

    def to_parameters(self, coordinates: Floats) -> Floats:
        return coordinates if self.axes is None else coordinates @ self.axes.T

    def compute_delta(self, rows: slice) -> Any:
        """Return the `delta` of the family's functions for the design's `rows`."""
        sizes = self.design.sizes
        return self.theta if self.theta is None or sizes is None else self.theta / sizes[rows]

    def map_blocks[Result](self, function: Callable[[Block], Result]) -> Iterator[Result]:
        """Apply `function` to consecutive blocks of the rows, with floating-point errors off."""
        design, start, end = self.design, self.rows.start, self.rows.stop

        def process_rows(rows: slice) -> Result:
            matrix = self.basis.build_matrix(design.X[rows])
            weights = 1.0 if design.weights is None else design.weights[rows]
            with np.errstate(all="ignore"):
                matrix = matrix if self.axes is None else (self.axes.T @ matrix.T).T
                return function(Block(matrix, design.y[rows], weights, self.compute_delta(rows)))

        term_count = len(self.basis.factor_indices)
        block_size = max(min(_BLOCK_CELL_COUNT // term_count, _MAX_BLOCK_ROW_COUNT), 2 * term_count)
        blocks = [slice(i, min(i + block_size, end)) for i in range(start, end, block_size)]
        return map_in_parallel(process_rows, blocks, len(blocks) > 2)

    def compute_mean_losses(self, trajectory: Floats) -> Floats:
        """Return the mean loss of each row of coordinates in `trajectory`."""

        def sum_losses(block: Block) -> Floats:
            eta = trajectory @ block.matrix.T
            losses = self.loss.compute_value(block.y, eta, block.delta, np) * block.weights
            return np.asarray(losses.sum(axis=-1))

        return np.asarray(sum(self.map_blocks(sum_losses)) / self.total_weight)

    def evaluate_at(self, coordinates: Floats, is_expected: bool = False) -> Iterate:
        """Return the loss and its derivatives; the expected Hessian if `is_expected`."""
        family, loss = self.family, self.loss

        def sum_block(block: Block) -> tuple[float, Floats, Floats, float]:
            matrix, y, weights, delta = block
            eta = matrix @ coordinates
            slopes = loss.compute_derivative(y, eta, delta, np) * weights
            gradient = np.dot(slopes, matrix)
            if is_expected or loss.compute_curvature is None:
                curvatures = family.compute_information(eta, delta) * (family.loss_scale * weights)
            else:
                curvatures = np.maximum(loss.compute_curvature(y, eta, delta, np), 0) * weights
            roots = np.sqrt(curvatures, out=curvatures)
            matrix *= roots[:, None]
            total = np.sum(loss.compute_value(y, eta, delta, np) * weights)
            residuals = slopes / np.maximum(roots, _MIN_ROOT)
            pearson_statistic = float(residuals @ residuals) / family.loss_scale
            return float(total), gradient, compute_gram_matrix(matrix), pearson_statistic

        iterate = Iterate(coordinates, *_sum_tuples(self.map_blocks(sum_block)))
        is_penalized = self.firth and not is_expected and iterate.is_finite
        return self._add_firth_penalty(iterate) if is_penalized else iterate

    def _add_firth_penalty(self, iterate: Iterate) -> Iterate:
        family, scale = self.family, self.family.loss_scale
        information, axes = np.linalg.eigh(iterate.hessian / scale)
        if not (information > 0).all():
            return replace(iterate, penalty=np.inf)
        whitening = axes / np.sqrt(information)

        def sum_block(block: Block) -> tuple[Floats, Floats]:
            matrix, eta = block.matrix, block.matrix @ iterate.coordinates
            variances, directions = family.compute_information(eta), matrix @ whitening
            leverage = np.einsum("ij,ij->i", directions, directions) * variances * block.weights
            # The derivative of the logarithm of a row's information, with respect to eta.
            is_logit = family.link is LOGIT_LINK
            slopes = 1 - 2 * family.link.compute_mean(eta) if is_logit else 1
            # The penalty acts as if each row had `leverage` more trials, half of them events.
            curvatures = leverage * variances * is_logit
            return -(leverage * slopes) @ matrix / 2, (matrix.T * curvatures) @ matrix

        gradient, hessian = _sum_tuples(self.map_blocks(sum_block))
        return replace(
            iterate,
            gradient=iterate.gradient + scale * gradient,
            hessian=iterate.hessian + scale * hessian,
            penalty=-scale * float(np.log(information).sum()) / 2,
        )


def iterate_newton(likelihood: Likelihood, start: Floats) -> Iterator[Iterate]:
    """Yield the iterates from `start`, halving each step until the loss does not rise.

    It ends only if no step can be taken, and yields nothing if the loss at `start` is not finite.
    """
    iterate = likelihood.evaluate_at(start)
    while iterate.is_finite:
        yield iterate
        max_objective = iterate.loss + iterate.penalty
        max_objective += _LOSS_TOLERANCE * (abs(iterate.loss) + abs(iterate.penalty))
        for halving_count in range(_MAX_HALVING_COUNT):
            trial = likelihood.evaluate_at(iterate.coordinates + iterate.step / 2**halving_count)
            if trial.is_finite and (
                trial.loss + trial.penalty <= max_objective
                # Where rounding hides the fall of the loss, the slope still shows it.
                or -trial.gradient @ iterate.step >= 0
            ):
                break
        else:
            return
        iterate = trial


@memoize
def _sample_training_rows(design: Design) -> Design:
    return design.take_training_rows(
        np.arange(0, design.row_counts[Partition.TRAIN], _SAMPLE_STRIDE)
    )


def _sum_tuples(items: Iterator[tuple[Any, ...]]) -> list[Any]:
    totals = list(next(items))
    for item in items:
        totals = [total + value for total, value in zip(totals, item, strict=True)]
    return totals
