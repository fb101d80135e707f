"""The array types that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def freeze_array[Array: NDArray[Any]](array: Array) -> Array:
    """Make `array` read-only, so that immutable values and threads can share it."""
    array.flags.writeable = False
    return array
