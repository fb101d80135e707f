"""The pinball loss as a function of the coefficients, at a cost independent of the row count."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.models.least_squares import LeastSquaresSolution
from regstudio.models.linear_scores import compute_mean_losses
from regstudio.training.loss_surface import LossSurface

_SAMPLE_SIZE = 500


def build_quantile_surface(
    design: Design, least_squares: LeastSquaresSolution, trajectory: Floats
) -> LossSurface:
    """Return the surface for the solver's `trajectory`, from a flat fit to the minimum.

    With many rows, a sample estimates only the excess over the tangent plane at the minimum, which
    is never negative. The minimum is therefore exact.
    """
    basis, loss = least_squares.basis, design.family.loss
    row_count = design.row_counts[Partition.TRAIN]
    null_loss, min_loss = compute_mean_losses(design, basis, trajectory[[0, -1]], Partition.TRAIN)
    weights = np.ones(row_count) if design.weights is None else design.weights[:row_count]
    rows, is_sample = np.arange(row_count), row_count > _SAMPLE_SIZE
    shares = weights / weights.sum()
    if is_sample:
        rows = np.random.default_rng(0).choice(row_count, _SAMPLE_SIZE, p=shares)
        shares = np.full(_SAMPLE_SIZE, 1 / _SAMPLE_SIZE)
    y, scale = design.y[rows], float(basis.target_scaler.scale[0])
    matrix = basis.build_matrix(design.X[rows]) * scale
    fitted = basis.predict(trajectory[-1], design.X[rows])
    minimum = least_squares.eliminate_redundant_terms(basis.to_coefficients(trajectory[-1]))
    loss_bias = min_loss - loss.compute_value(y, fitted, None, np) @ shares
    gradient_bias = -(loss.compute_derivative(y, fitted, None, np) * shares * is_sample) @ matrix

    def compute_losses(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            offsets = (points - minimum) @ basis.scaling_matrix.T
            losses = loss.compute_value(y, fitted + offsets @ matrix.T, None, np) @ shares
            return np.asarray(losses + loss_bias + offsets @ gradient_bias)

    if not null_loss > 0:
        return LossSurface(compute_losses, minimum, is_sample=is_sample)
    # For homoscedastic errors, the contours have the shape of those of the squared error.
    factor = least_squares.original_inverse_factor * scale / np.sqrt(null_loss)
    return LossSurface(compute_losses, minimum, factor, float(null_loss), is_sample)
