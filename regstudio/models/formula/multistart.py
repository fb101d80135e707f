"""Run the trust-region solver from several starts, and select the lowest final loss."""

import numpy as np

from regstudio.arrays import Floats
from regstudio.models.formula.objective import LeastSquaresObjective, LocalModel
from regstudio.models.formula.trust_region import iterate_trust_region

_STAGES = ((15, None), (25, 8), (60, 4), (400, 2))
"""Successive halving: (additional trial count, maximum count of unconverged starts to continue)."""
_LOSS_TOLERANCE = 1e-6
"""Losses with a smaller relative difference are tied."""
_RESIDUAL_TOLERANCE = 3e-4
"""The relative offset at which a start has converged. Its square is below `_LOSS_TOLERANCE`."""


class Trajectory:
    """The solver's iterations from `start`. A fit from `start` to the same rows repeats them."""

    def __init__(self, objective: LeastSquaresObjective, initial: LocalModel) -> None:
        self.start, self.current, self.is_finished = initial.point, initial, False
        self._iterations = iterate_trust_region(objective, initial)

    def run_trials(self, trial_count: int) -> None:
        for _ in range(trial_count):
            next_model = next(self._iterations, None)
            self.current = next_model or self.current
            if next_model is None or next_model.is_stationary(_RESIDUAL_TOLERANCE):
                self.is_finished = True
                return


class Multistart:
    def __init__(self, objective: LeastSquaresObjective) -> None:
        self._objective = objective
        self.best_trajectory: Trajectory | None = None
        """None while the formula has been undefined at every start."""

    def optimize_starts(self, starts: Floats) -> bool:
        """Optimize from (starts, parameters) `starts`; return whether the best loss decreased."""
        objective, previous_best = self._objective, self.best_trajectory
        initial_models = map(objective.compute_local_model, starts)
        trajectories = [Trajectory(objective, model) for model in initial_models if model]
        if not trajectories:
            return False
        for trial_count, max_start_count in _STAGES:
            unfinished = [trajectory for trajectory in trajectories if not trajectory.is_finished]
            unfinished.sort(key=lambda trajectory: trajectory.current.loss)
            for trajectory in unfinished[:max_start_count]:
                trajectory.run_trials(trial_count)
        min_loss = min(trajectory.current.loss for trajectory in trajectories)
        max_loss = min_loss * (1 + _LOSS_TOLERANCE) + (1e-12 * objective.target_rms) ** 2
        if previous_best is not None and previous_best.current.loss <= max_loss:
            return False
        ties = (trajectory for trajectory in trajectories if trajectory.current.loss <= max_loss)
        self.best_trajectory = min(ties, key=self._get_tie_key)
        return True

    def _get_tie_key(self, trajectory: Trajectory) -> tuple[int, int, float]:
        """Return a sort key that prefers positive parameters, then small nonlinear ones."""
        values, is_nonlinear = trajectory.current.point, ~self._objective.expression.is_linear
        is_negative = values < 0
        magnitude = float(f"{np.abs(values[is_nonlinear]).sum():.3g}")
        return int(is_negative[is_nonlinear][:1].sum()), int(is_negative.sum()), magnitude
