"""Min-max downsampling of a long track to a few hundred entries, preserving its spikes."""

from collections.abc import Hashable

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.figures.spec import Range
from regstudio.memo import memoize
from regstudio.training.recording import Track
from regstudio.training.run import Run

_BLOCK_COUNT = 192
_OCTAVES_PER_LEVEL = 4

type ExtremaCache = dict[int, Ints]
"""By block size, the indices of each block's minimum and maximum."""


def get_extrema_cache(run: Run, track_key: Hashable) -> ExtremaCache:
    """Return the cache of the track of `run` that `track_key` identifies."""
    return _get_run_caches(run).setdefault(track_key, {})


@memoize
def _get_run_caches(run: Run) -> dict[Hashable, ExtremaCache]:
    return {}


def downsample_track(
    track: Track, cache: ExtremaCache, step_range: Range | None, is_log: bool = False
) -> Track:
    """Return the minimum and maximum entry of each block of `track` within `step_range`.

    Blocks get smaller toward the start, more so if `is_log`. `cache` must be specific to this
    append-only track; each call then scans only the entries appended since the previous call.
    """
    start, stop = 0, len(track)
    if step_range is not None:
        start = max(int(track.steps.searchsorted(max(int(step_range[0]), 0))) - 1, 0)
        stop = min(int(track.steps.searchsorted(min(int(step_range[1]), 2**62))) + 2, stop)
    if stop - start <= 2 * _BLOCK_COUNT:
        return track[start:stop]
    # Keep the first 32 entries: curvature is highest there, and block extrema would distort it.
    indices = [np.arange(start, start + 32), np.array([stop - 1])]
    block_count = _BLOCK_COUNT
    while stop - start > 32:
        indices.append(_find_extrema(track.values, start, stop, block_count, cache))
        stop, block_count = start + ((stop - start) >> _OCTAVES_PER_LEVEL), 64 if is_log else 16
    return track[np.unique(np.concatenate(indices))]


def _find_extrema(
    values: Floats, start: int, stop: int, block_count: int, cache: ExtremaCache
) -> Ints:
    block_size = 1 << ((stop - start) // block_count).bit_length()
    extrema: Ints = cache.get(block_size, np.empty((0, 2), np.int64))
    full_block_count = stop // block_size
    if len(extrema) < full_block_count:
        new_blocks = values[len(extrema) * block_size : full_block_count * block_size].reshape(
            -1, block_size
        )
        new_extrema = np.column_stack([new_blocks.argmin(axis=1), new_blocks.argmax(axis=1)])
        new_extrema += block_size * np.arange(len(extrema), full_block_count)[:, None]
        extrema = cache[block_size] = np.concatenate([extrema, new_extrema])
    tail_start = min(full_block_count * block_size, stop - 1)
    tail = values[tail_start:stop]
    tail_extrema = np.array([tail.argmin(), tail.argmax()]) + tail_start
    return np.concatenate([extrema[start // block_size : full_block_count].ravel(), tail_extrema])
