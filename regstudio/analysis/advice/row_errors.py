"""The error of each row under a family: a squared error, a deviance or a pinball loss."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.models.mean import compute_best_constant


def compute_row_errors(design: Design, partition: Partition, eta: Floats | float) -> Floats:
    """Return the weighted errors of the rows of `partition`, which are 0 for a perfect `eta`."""
    family, rows = design.family, design.get_slice(partition)
    y = design.y[rows]
    # A negative binomial's own deviance depends on theta, so it would not compare two fits.
    if family.likelihood_loss is family.loss:
        errors = family.compute_deviances(y, np.asarray(eta))
    else:
        errors = family.loss.compute_value(y, eta, None, np)
    errors = np.maximum(errors, 0)
    return np.asarray(errors if design.weights is None else errors * design.weights[rows])


def compute_null_error(design: Design) -> float:
    """Return the weighted mean training error of the best constant prediction."""
    rows = design.get_slice(Partition.TRAIN)
    eta = design.family.link.compute_eta(compute_best_constant(design))
    total_weight = rows.stop if design.weights is None else design.weights[rows].sum()
    return float(compute_row_errors(design, Partition.TRAIN, eta).sum() / total_weight)
