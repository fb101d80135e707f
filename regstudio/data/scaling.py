"""Standardization of columns to mean 0 and standard deviation 1."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.parallel import map_in_parallel

_RELATIVE_TOLERANCE = 8 * np.finfo(float).eps
_MIN_SCALE = 1e-150
_BLOCK_ROW_COUNT = 2**16
_MAX_SERIAL_CELL_COUNT = 2**21


@dataclass(frozen=True, eq=False)
class Scaler:
    center: Floats
    scale: Floats

    @classmethod
    def create_identity(cls, column_count: int) -> Scaler:
        return cls(np.zeros(column_count), np.ones(column_count))

    @classmethod
    def fit(cls, columns: Iterable[Floats], with_mean: bool = True) -> Scaler:
        """Fit to `columns`. Without `with_mean`, each is only divided by its root mean square."""
        with np.errstate(over="ignore", invalid="ignore"):
            is_large = isinstance(columns, np.ndarray) and columns.size > _MAX_SERIAL_CELL_COUNT
            compute_moments = partial(_compute_moments, with_mean=with_mean)
            moments = list(map_in_parallel(compute_moments, columns, is_large))
        center, scale = np.reshape(moments, (-1, 2)).T
        if not np.isfinite(scale).all():
            raise InputError(
                gettext("Some values are too large to square (over 1e150). Rescale them.")
            )
        return cls(center, scale)

    def transform(self, values: Floats, out: Floats | None = None) -> Floats:
        scaled: Floats = np.subtract(values, self.center, out=out)
        scaled *= 1 / self.scale
        return scaled

    def inverse_transform(self, values: Floats) -> Floats:
        return values * self.scale + self.center


def _compute_moments(column: Floats, with_mean: bool) -> tuple[float, float]:
    center = float(column.mean()) if with_mean else 0.0
    blocks = (
        column[start : start + _BLOCK_ROW_COUNT] - center
        for start in range(0, len(column), _BLOCK_ROW_COUNT)
    )
    scale = float(np.sqrt(sum(np.dot(block, block) for block in blocks) / len(column)))
    if scale < _MIN_SCALE and 0 < np.ptp(column) < _MIN_SCALE:
        raise InputError(
            gettext("Some values are too small to square (under 1e-150). Rescale them.")
        )
    if scale <= _RELATIVE_TOLERANCE * abs(center):
        # The column is constant. Scaling would amplify the rounding error of its mean.
        return float(column[0]) if with_mean else 0.0, 1.0
    return center, scale


@memoize
def fit_scalers(design: Design, standardize: bool, with_mean: bool) -> tuple[Scaler, Scaler]:
    """Return the scalers of the inputs and of the target, fitted on training rows only."""
    if not standardize:
        return Scaler.create_identity(len(design.input_names)), Scaler.create_identity(1)
    rows = design.get_slice(Partition.TRAIN)
    input_scaler = Scaler.fit(design.X[rows].T, with_mean)
    if not design.family.allows_target_scaling:
        return input_scaler, Scaler.create_identity(1)
    return input_scaler, Scaler.fit([design.y[rows]], with_mean)
