"""The playback speed of the timeline."""

import math
from dataclasses import dataclass

TARGET_DURATION_SECONDS = 10.0
INITIAL_STEPS_PER_SECOND = 3.0
_MAX_SHORT_STEP_COUNT, _SHORT_RUN_STEPS_PER_SECOND = 15, 1.6
"""A run this short, such as Newton's, changes much in each step, and so starts more slowly."""
_MIN_GROWTH_RATE = 0.05


@dataclass(frozen=True)
class PlaybackSpeed:
    steps_per_second: float | None = None
    """Infinite for no limit. None is automatic: slow over the first steps, where the parameters
    change most, then accelerating so that a run takes about `TARGET_DURATION_SECONDS`.
    """

    def compute_step_after(self, step: float, elapsed_seconds: float, step_count: int) -> float:
        """Return the step `elapsed_seconds` after `step`, in a run of about `step_count` steps."""
        if self.steps_per_second is not None:
            return step + self.steps_per_second * elapsed_seconds if elapsed_seconds else step
        initial_speed = INITIAL_STEPS_PER_SECOND
        if 0 < step_count <= _MAX_SHORT_STEP_COUNT:
            initial_speed = _SHORT_RUN_STEPS_PER_SECOND
        # Speed a + k·step covers (a/k)·(exp(k·t) − 1) steps in t seconds. Solve that for k.
        k = 1.0
        for _ in range(20):
            k = math.log1p(k * step_count / initial_speed) / TARGET_DURATION_SECONDS
            k = max(k, _MIN_GROWTH_RATE)
        relative_growth = math.expm1(min(k * elapsed_seconds, 50))
        return step + (step + initial_speed / k) * relative_growth
