"""Detection of a sustained rise in a validation loss, as opposed to noise after a minimum."""

import numpy as np

from regstudio.arrays import Floats

_MIN_EPOCH_COUNT = 10
_BASELINE_RADIUS = 2
_MAX_SAMPLE_SIZE = 128
_MIN_RELATIVE_RISE = 0.01
_MIN_RISE_TO_NOISE_RATIO = 2
_SECOND_DIFFERENCE_MEDIAN = 0.6745 * 6**0.5
"""The median absolute second difference of white Gaussian noise with standard deviation 1."""


def has_sustained_rise(losses: Floats, best_index: int) -> bool:
    """Return whether `losses`, one per epoch, have risen beyond their noise since `best_index`.

    The minimum of a noisy curve is biased low, so the baseline is the median around `best_index`.
    It is compared with the median of the later half of the subsequent epochs.
    """
    later_losses = losses[best_index + 1 :]
    if len(later_losses) < _MIN_EPOCH_COUNT:
        return False
    baseline = np.median(
        losses[max(best_index - _BASELINE_RADIUS, 0) : best_index + _BASELINE_RADIUS + 1]
    )
    sample = later_losses[:: 1 + len(later_losses) // _MAX_SAMPLE_SIZE]
    with np.errstate(all="ignore"):
        rise = np.median(sample[len(sample) // 2 :]) - baseline
        noise = np.median(np.abs(np.diff(sample, 2))) / _SECOND_DIFFERENCE_MEDIAN
        return bool(rise > max(_MIN_RELATIVE_RISE * baseline, _MIN_RISE_TO_NOISE_RATIO * noise))
