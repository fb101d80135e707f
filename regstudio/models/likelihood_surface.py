"""A likelihood's loss as a function of the coefficients, at a cost independent of the row count."""

from dataclasses import replace

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.models.maximum_likelihood import LikelihoodSolution, compute_flat_start
from regstudio.models.newton import Block, Likelihood
from regstudio.training.loss_surface import LossSurface

_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 200, 2_000
_ROWS_PER_TERM = 16
_MAX_EXACT_ROW_COUNT = 300
_BLOCK_CELL_COUNT = 2**14
"""Row losses per block, chosen to fit in the CPU cache."""


def build_likelihood_surface(solution: LikelihoodSolution) -> LossSurface:
    """Return the mean training loss, without Firth's penalty.

    With many rows, the value and the gradient at `solution` are those of all rows, and only the
    remainder (a Bregman divergence) is estimated from a sample. The minimum is therefore exact.
    """
    likelihood, basis = replace(solution.likelihood, firth=False), solution.basis
    design, loss, total_weight = likelihood.design, likelihood.loss, likelihood.total_weight
    anchor = solution.path.iterates[-1]
    if solution.likelihood.firth:
        anchor = likelihood.evaluate_at(anchor.coordinates)
    rows, weights = _sample_rows(likelihood, anchor.coordinates)
    matrix, y = basis.build_matrix(design.X[rows]), design.y[rows]
    delta = likelihood.compute_delta(slice(None))
    delta = delta[rows] if isinstance(delta, np.ndarray) else delta
    anchor_eta = matrix @ solution.parameters
    coefficients = solution.eliminate_redundant_terms(basis.to_coefficients(solution.parameters))
    axes = np.eye(len(coefficients)) if likelihood.axes is None else likelihood.axes
    with np.errstate(all="ignore"):
        loss_bias = (
            anchor.loss / total_weight - loss.compute_value(y, anchor_eta, delta, np) @ weights
        )
        sample_gradient = (loss.compute_derivative(y, anchor_eta, delta, np) * weights) @ matrix
    gradient_bias = np.zeros(len(coefficients))
    if len(rows) < likelihood.rows.stop:
        gradient = np.linalg.lstsq(axes.T, anchor.gradient / total_weight)[0]
        gradient_bias = gradient * solution.path.has_converged - sample_gradient

    def compute_losses(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            offsets = (points - coefficients) @ basis.scaling_matrix.T
            losses: Floats = loss_bias + offsets @ gradient_bias
            block_size = _BLOCK_CELL_COUNT // len(y)
            for start in range(0, len(points), block_size):
                block = slice(start, start + block_size)
                eta = anchor_eta + offsets[block] @ matrix.T
                losses[block] += loss.compute_value(y, eta, delta, np) @ weights
        return losses

    is_sample = len(rows) < likelihood.rows.stop
    curvatures, directions = np.linalg.eigh(anchor.hessian / total_weight / 2)
    if not (solution.path.has_converged and (curvatures > 0).all()):
        return LossSurface(compute_losses, is_sample=is_sample)
    factor = basis.unscaling_matrix @ axes @ (directions / np.sqrt(curvatures))
    flat_coordinates = compute_flat_start(likelihood)
    flat_point = basis.to_coefficients(likelihood.to_parameters(flat_coordinates))
    return LossSurface(
        compute_losses,
        None if solution.likelihood.firth else coefficients,
        solution.eliminate_redundant_terms(factor.T).T,
        null_loss=float(np.fmax(compute_losses(flat_point[None])[0], anchor.loss / total_weight)),
        is_sample=is_sample,
    )


def _sample_rows(likelihood: Likelihood, coordinates: Floats) -> tuple[Ints, Floats]:
    """Return indices of training rows, and the weights with which they estimate a mean loss.

    Rows are drawn systematically in order of eta. Inclusion probabilities grow with a row's weight,
    its norm and its curvature, so that rare events and rare levels are represented.
    """
    design, row_count = likelihood.design, likelihood.rows.stop
    weights = np.ones(row_count) if design.weights is None else design.weights[:row_count]
    weights = weights / likelihood.total_weight
    sample_size = min(max(_ROWS_PER_TERM * len(coordinates), _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE)
    if row_count <= max(sample_size, _MAX_EXACT_ROW_COUNT):
        return np.arange(row_count), weights

    def measure_block(block: Block) -> Floats:
        eta, norms = block.matrix @ coordinates, np.einsum("ij,ij->i", block.matrix, block.matrix)
        if (compute_curvature := likelihood.loss.compute_curvature) is None:
            curvatures = likelihood.family.compute_information(eta, block.delta)
        else:
            curvatures = np.maximum(compute_curvature(block.y, eta, block.delta, np), 0)
        return np.array([eta, norms, np.nan_to_num(norms * curvatures)])

    eta, norms, leverages = np.hstack(list(likelihood.map_blocks(measure_block)))
    scores = (weights, weights * norms, weights * leverages)
    shares = sum(score / (score.sum() or 1) for score in scores)
    order = np.argsort(eta)
    cumulative_shares = np.cumsum(np.asarray(shares)[order])
    interval = cumulative_shares[-1] / sample_size
    draws = order[cumulative_shares.searchsorted((np.arange(sample_size) + 0.5) * interval)]
    rows = np.unique(draws)
    return rows, weights[rows] / np.minimum(np.asarray(shares)[rows] / interval, 1)
