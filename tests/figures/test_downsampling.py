import numpy as np
import pytest

from regstudio.figures.downsampling import downsample_track
from regstudio.training.recording import Track


@pytest.mark.parametrize("seed", range(10))
def test_downsampling_preserves_spikes_of_a_growing_track(seed):
    generator, cache = np.random.default_rng(seed), {}
    values = np.exp(-np.arange(300_000) / 5e4)
    spikes = np.arange(12) * 25_000 + generator.integers(0, 9_000, 12)
    values[spikes] += generator.choice([-3, 3], 12)
    for length in (1_000, 77_777, 300_000):
        downsampled = downsample_track(
            Track(np.arange(length), values[:length]), cache, None, is_log=seed % 2
        )
        assert len(downsampled) < 900
        assert {0, length - 1, *spikes[spikes < length]} <= set(downsampled.steps)
        assert np.array_equal(downsampled.values, values[downsampled.steps])
    zoomed = downsample_track(Track(np.arange(300_000), values), cache, (5_000, 5_100))
    assert set(range(5_000, 5_101)) <= set(zoomed.steps)
