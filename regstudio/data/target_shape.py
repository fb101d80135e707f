"""Whether the values of a numeric target suggest a family other than the gaussian."""

import numpy as np

from regstudio.data.table import Column

_MAX_SAMPLE_SIZE = 5_000
_MIN_ROW_COUNT = 10
_MIN_SKEWED_ROW_COUNT = 30
_MIN_SKEWNESS = 1.5


def suggests_other_family(column: Column) -> bool:
    """Return whether a sample of `column` holds small counts, or skewed positive amounts."""
    values = column.values[:: len(column.values) // _MAX_SAMPLE_SIZE + 1]
    values = values[~np.isnan(values)]
    if len(values) < _MIN_ROW_COUNT or not 0 <= values.min() < values.max():
        return False
    has_ties = len(np.unique_values(values)) <= 0.75 * len(values)
    if values.min() <= 1 and has_ties and (values == np.rint(values)).all():
        return True
    deviations = values / values.max() - np.mean(values / values.max())
    is_skewed = np.mean(deviations**3) > _MIN_SKEWNESS * np.mean(deviations**2) ** 1.5
    return bool(is_skewed and len(values) >= _MIN_SKEWED_ROW_COUNT)
