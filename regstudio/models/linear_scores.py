"""The mean loss of many linear fits at once, in blocks of rows."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis
from regstudio.models.blocked_qr import PARALLEL_BLOCK_THRESHOLD, split_row_blocks
from regstudio.models.least_squares import compute_total_weight
from regstudio.parallel import map_in_parallel


def compute_mean_losses(design: Design, basis: Basis, fits: Floats, partition: Partition) -> Floats:
    """Return the family's weighted loss over `partition` for each row of parameters in `fits`."""
    loss, scaler = design.family.loss, basis.target_scaler

    def sum_losses(rows: slice) -> Floats:
        eta = fits @ basis.build_matrix(design.X[rows]).T
        losses: Floats = loss.compute_value(scaler.transform(design.y[rows]), eta, None, np)
        return losses.sum(axis=1) if design.weights is None else losses @ design.weights[rows]

    blocks = split_row_blocks(design.get_slice(partition), max(fits.shape))
    with np.errstate(over="ignore", invalid="ignore"):
        sums = map_in_parallel(sum_losses, blocks, len(blocks) > PARALLEL_BLOCK_THRESHOLD)
        means = sum(sums, np.zeros(len(fits))) / compute_total_weight(design, partition)
    return np.asarray(means * scaler.scale[0] ** loss.scale_exponent)
