"""The recorded data of a run, and the append-only buffers that collect it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regstudio.arrays import Floats, Ints, freeze_array

MAX_SNAPSHOT_BYTES = 128 * 2**20
"""Bytes of parameter snapshots per run."""
MAX_CHECKPOINT_BYTES = 32 * 2**20
MAX_CHECKPOINT_COUNT = 64


@dataclass(frozen=True, eq=False)
class Track:
    """One row of `values` for each of the ascending `steps`."""

    steps: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: NDArray[Any] = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: Any) -> Track:
        return Track(self.steps[key], self.values[key])

    def truncate_after(self, step: int) -> Track:
        return self[: self.find_index(step) + 1]

    def find_index(self, step: int) -> int:
        """Return the index of the last entry at or before `step`, or −1 if there is none."""
        return int(self.steps.searchsorted(step, side="right")) - 1


@dataclass(frozen=True, eq=False)
class OptimizerState:
    """The state from which gradient descent resumes after `step`."""

    step: int
    parameters: Floats
    slots: tuple[Floats, ...]
    update_count: int
    """The number of updates since `slots` were initialized."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Consecutive steps. Estimators yield chunks; a run holds their concatenation from step 0."""

    loss: Track = field(default_factory=Track)
    """The training loss at every step, in the user's units."""
    snapshots: Track = field(default_factory=Track)
    """The optimizer's parameters, at least at the last step of each chunk and of each epoch."""
    validation: Track = field(default_factory=Track)
    """The validation loss at step 0 and at the end of each epoch."""
    series: Mapping[str, Track] = field(default_factory=dict)
    """Model-specific tracks by name, such as gradient norms or trees."""
    checkpoints: tuple[OptimizerState, ...] = ()

    @property
    def last_step(self) -> int:
        return int(self.loss.steps[-1]) if len(self.loss) else -1

    def truncate_after(self, step: int) -> Recording:
        return Recording(
            self.loss.truncate_after(step),
            self.snapshots.truncate_after(step),
            self.validation.truncate_after(step),
            {name: track.truncate_after(step) for name, track in self.series.items()},
            tuple(state for state in self.checkpoints if state.step <= step),
        )


class TrackBuffer:
    """An append-only `Track`. Earlier views remain valid, so readers need no lock."""

    def __init__(self) -> None:
        self._storage = Track()
        self._length = 0

    def get_view(self) -> Track:
        track = self._storage[: self._length]
        return Track(freeze_array(track.steps), freeze_array(track.values))

    def append_track(self, track: Track) -> None:
        if not len(track):
            return
        start, end = self._length, self._length + len(track)
        if end > len(self._storage):
            old_storage, shape = self._storage, (2 * end, *track.values.shape[1:])
            self._storage = Track(np.empty(2 * end, np.int64), np.empty(shape, track.values.dtype))
            if start:
                self._storage.steps[:start] = old_storage.steps[:start]
                self._storage.values[:start] = old_storage.values[:start]
        self._storage.steps[start:end] = track.steps
        self._storage.values[start:end] = track.values
        self._length = end


class Recorder:
    """Concatenates chunks, and downsamples snapshots and checkpoints that exceed their limits."""

    def __init__(self, max_snapshot_bytes: int = MAX_SNAPSHOT_BYTES) -> None:
        self._max_snapshot_bytes = max_snapshot_bytes
        self._stride = 1
        self._loss, self._snapshots = TrackBuffer(), TrackBuffer()
        self._validation = TrackBuffer()
        self._series: dict[str, TrackBuffer] = {}
        self._checkpoints: tuple[OptimizerState, ...] = ()

    def get_view(self) -> Recording:
        return Recording(
            self._loss.get_view(),
            self._snapshots.get_view(),
            self._validation.get_view(),
            {name: buffer.get_view() for name, buffer in self._series.items()},
            self._checkpoints,
        )

    def append_chunk(self, chunk: Recording, pinned_steps: set[int]) -> None:
        """Append `chunk`. Downsampling keeps the snapshots and checkpoints at `pinned_steps`."""
        self._loss.append_track(chunk.loss)
        self._validation.append_track(chunk.validation)
        self._snapshots.append_track(chunk.snapshots)
        for name, track in chunk.series.items():
            self._series.setdefault(name, TrackBuffer()).append_track(track)
        self._checkpoints = _downsample_checkpoints(
            self._checkpoints + chunk.checkpoints, pinned_steps
        )

        snapshots = self._snapshots.get_view()
        if snapshots.values.nbytes > self._max_snapshot_bytes:
            max_count = max(self._max_snapshot_bytes // snapshots.values[0].nbytes // 2, 2)
            while snapshots.steps[-1] // self._stride >= max_count:
                self._stride *= 2
            self._snapshots = TrackBuffer()
            self._snapshots.append_track(self._downsample_snapshots(snapshots, pinned_steps))

    def build_final_recording(self, pinned_steps: set[int]) -> Recording:
        """Return the recording, with all snapshots downsampled to the same stride."""
        recording = self.get_view()
        if self._stride == 1:
            return recording
        return replace(
            recording, snapshots=self._downsample_snapshots(recording.snapshots, pinned_steps)
        )

    def _downsample_snapshots(self, snapshots: Track, pinned_steps: set[int]) -> Track:
        is_retained = np.diff(snapshots.steps // self._stride, prepend=-1) > 0
        is_retained |= np.isin(snapshots.steps, list(pinned_steps))
        is_retained[-1] = True
        return snapshots[is_retained]


def _downsample_checkpoints(
    checkpoints: tuple[OptimizerState, ...], pinned_steps: set[int]
) -> tuple[OptimizerState, ...]:
    if not checkpoints:
        return checkpoints
    state_bytes = checkpoints[-1].parameters.nbytes * (1 + len(checkpoints[-1].slots))
    max_count = max(min(MAX_CHECKPOINT_COUNT, MAX_CHECKPOINT_BYTES // state_bytes), 4)
    if len(checkpoints) <= max_count:
        return checkpoints
    min_step_gap, retained = checkpoints[-1].step / (max_count // 2), [checkpoints[0]]
    for state in checkpoints[1:]:
        is_required = state.step in pinned_steps or state is checkpoints[-1]
        if is_required or state.step - retained[-1].step >= min_step_gap:
            retained.append(state)
    return tuple(retained)
