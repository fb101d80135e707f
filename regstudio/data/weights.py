"""Row weights, from a column of weights or of the target's standard deviations."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.encoding import Variable
from regstudio.data.setup import Setup


def compute_weights(setup: Setup, values: Floats, target: Variable, y: Floats) -> Floats:
    """Return inverse variances on the scale of `y`, from `values` of `setup.weight_column`."""
    if setup.errors is None:
        return values
    with np.errstate(all="ignore"):
        # The delta method divides a standard deviation by the slope of the inverse transform.
        slope = np.exp(y) if target.transform == "log" else 2 * y if target.transform else 1.0
        return np.where(values > 0, (slope / values) ** 2, np.nan)
