import numpy as np
import pytest

from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.recording import Recorder, Recording, Track
from tests.factories import create_descent_training, make_design, make_linear_data


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("batch_size", [None, 7])
def test_recording_is_independent_of_chunk_sizes(optimizer, batch_size):
    design = make_design(*make_linear_data(2, feature_count=9), validation=0.3)
    options = {"optimizer": optimizer, "batch_size": batch_size, "early_stopping": True}
    expected_run = create_descent_training(design, **options).run_to_completion()
    loop = create_descent_training(design, **options)
    generator = np.random.default_rng(0)
    while not loop.run.has_ended:
        loop.advance_steps(int(generator.integers(1, 9)))
    assert (loop.run.outcome, loop.run.best_step) == (expected_run.outcome, expected_run.best_step)
    for name in ("loss", "snapshots", "validation"):
        actual, expected = getattr(loop.run.recording, name), getattr(expected_run.recording, name)
        assert np.array_equal(actual.values, expected.values)


def test_earlier_views_of_live_run_are_immutable():
    loop = create_descent_training(make_design(*make_linear_data(0)), steps=5000)
    for _ in range(4):
        loop.advance_steps(5)
    earlier_view = loop.run
    losses = earlier_view.recording.loss.values.copy()
    assert loop.run_to_completion().last_step == 5000
    assert np.array_equal(earlier_view.recording.loss.values, losses)
    assert not earlier_view.recording.loss.values.flags.writeable


@pytest.mark.parametrize("seed", range(5))
def test_snapshots_are_downsampled_uniformly_within_byte_limit(seed):
    generator = np.random.default_rng(seed)
    recorder, step = Recorder(max_snapshot_bytes=8 * 10 * 200), 0
    best_step = int(generator.integers(1, 3000))
    while step < 5000:
        steps = np.arange(step, step := step + int(generator.integers(1, 40)))
        snapshots = Track(steps, np.repeat(steps[:, None], 10, axis=1) * 1.0)
        recorder.append_chunk(Recording(Track(steps, steps * 1.0), snapshots), {0, best_step})
        assert len(recorder.get_view().snapshots) <= 200
    recording = recorder.build_final_recording({0, best_step})
    snapshots = recording.snapshots
    assert np.array_equal(recording.loss.steps, np.arange(step))
    assert {0, best_step, step - 1} <= set(snapshots.steps.tolist())
    assert np.array_equal(snapshots.values[:, 3], snapshots.steps)
    assert np.diff(snapshots.steps).max() <= 4 * step / 200
