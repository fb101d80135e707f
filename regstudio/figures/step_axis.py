"""The x axis of the panes that plot a run against its steps, epochs or penalties."""

import math
from dataclasses import dataclass, field

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.figures.limits import compute_limits, round_up_count
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Axis, Choice, Range, Rule
from regstudio.i18n import gettext
from regstudio.training.epoch_scale import EpochScale, build_epoch_scale
from regstudio.training.path_run import PathRun
from regstudio.training.run import Run
from regstudio.training.termination import counts_epochs

_MIN_INTEGER_TICK_EPOCHS = 3


@dataclass(frozen=True)
class StepScale:
    """The map between the steps of a run and x."""

    epoch_scale: EpochScale = field(default_factory=EpochScale)
    penalties: tuple[float, ...] = ()
    """The x of each step of a regularization path. If empty, `epoch_scale` applies."""

    def convert_to_x(self, steps: Floats | Ints | float) -> Floats:
        if not self.penalties:
            return self.epoch_scale.convert_to_epochs(steps)
        return np.asarray(np.interp(steps, range(len(self.penalties)), self.penalties))

    def convert_to_step(self, x: float) -> float:
        if not self.penalties:
            return self.epoch_scale.convert_to_step(x)
        return float(np.interp(x, self.penalties, range(len(self.penalties))))


@dataclass(frozen=True)
class StepAxis:
    uses_epochs: bool
    is_log: bool
    choices: tuple[Choice, ...]
    settings: PaneSettings

    def get_scale(self, run: Run) -> StepScale:
        if isinstance(run, PathRun):
            return StepScale(penalties=tuple(run.penalties.tolist()))
        return StepScale(build_epoch_scale(run)) if self.uses_epochs else StepScale()

    def convert_steps(self, run: Run, steps: Ints) -> Floats:
        return self.get_scale(run).convert_to_x(steps)

    def convert_step(self, run: Run, step: float) -> float:
        return float(self.get_scale(run).convert_to_x(step))

    def get_zoomed_step_range(self, run: Run, plot_index: int = 0) -> Range | None:
        """Return the steps of `run` within the zoomed x range, or None if there is no zoom."""
        if plot_index not in self.settings.zoom:
            return None
        (low, high), scale = self.settings.zoom[plot_index][0], self.get_scale(run)
        return scale.convert_to_step(low), scale.convert_to_step(high)

    def build_axis(self, runs: list[Run], min_end: float = 0) -> Axis:
        """Return an axis that contains `runs`, of which the first is at the cursor."""
        if isinstance(runs[0], PathRun):
            penalty_limits = compute_limits(runs[0].penalties, margin=0.02, is_log=True)
            return Axis(gettext("penalty"), penalty_limits, is_log=True)
        end = max(*map(self._compute_end, runs), min_end, self.convert_step(runs[0], 2))
        if self.is_log:
            limits = 0.9 * min(self.convert_step(run, 1) for run in runs), 1.1 * end
        else:
            limits = -0.02 * end, 1.03 * end
        if not self.uses_epochs:
            return Axis(gettext("step"), limits, self.is_log, is_integer=True)
        is_integer = end >= _MIN_INTEGER_TICK_EPOCHS and not (self.is_log or self.settings.zoom)
        return Axis(gettext("epoch"), limits, self.is_log, is_integer=is_integer)

    def build_cursor_rules(self, scene: Scene) -> list[Rule]:
        """Return a vertical rule at the cursor's step, unless it is the final and last step."""
        run = scene.run
        if run is None or (scene.is_at_final_step and scene.step == run.last_step):
            return []
        return [Rule(self.convert_step(run, scene.step), is_vertical=True, opacity=0.7)]

    def _compute_end(self, run: Run) -> float:
        """Return the last x of `run`, rounded up while it is live so that it rarely changes."""
        end = self.convert_step(run, run.last_step)
        if run.has_ended:
            return end
        if end < 1:
            rounded_end = self.convert_step(run, round_up_count(run.last_step))
        else:
            rounded_end = round_up_count(math.ceil(end))
        return min(rounded_end, max(self.convert_step(run, run.estimator.step_limit), end))


def create_step_axis(scene: Scene, settings: PaneSettings) -> StepAxis:
    """Return the axis that `settings` select. Only a mini-batch run offers epochs."""
    if isinstance(scene.run, PathRun):
        # The penalties are log-spaced, so their steps are downsampled on a linear scale.
        return StepAxis(False, False, (), settings)
    choices = [settings.create_toggle("log_x", gettext("Logarithmic steps"), False)]
    is_log, uses_epochs = bool(choices[0].value), False
    if scene.run is not None and counts_epochs(scene.run):
        # Raced runs share a step, which is a different epoch for each batch size.
        epoch_lengths = {build_epoch_scale(run).steps_per_epoch for run in scene.race_runs}
        choices.append(
            settings.create_toggle("epochs", gettext("Count in epochs"), len(epoch_lengths) <= 1)
        )
        uses_epochs = bool(choices[-1].value)
    return StepAxis(uses_epochs, is_log, tuple(choices), settings)
