import pytest

from regstudio.training.playback_speed import TARGET_DURATION_SECONDS, PlaybackSpeed


@pytest.mark.parametrize("step_count", [60, 1_000, 200_000])
def test_automatic_speed_starts_low_and_meets_target_duration(step_count):
    step, elapsed_seconds = 0.0, 0.0
    while step < step_count:
        step = PlaybackSpeed().compute_step_after(step, 1 / 60, step_count)
        elapsed_seconds += 1 / 60
    assert elapsed_seconds == pytest.approx(TARGET_DURATION_SECONDS, rel=0.1)
    assert 3 <= PlaybackSpeed().compute_step_after(0, 1, step_count) <= 6
