"""Compare a validated run's best and last checkpoints, and continue it past an early stop."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.families.base import Family, Scores
from regstudio.i18n import gettext
from regstudio.models.catalog import create_estimator
from regstudio.models.polynomial import get_term_spec
from regstudio.models.unpenalized import LinearOptions, UnpenalizedEstimator
from regstudio.training.branching import can_branch
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.run import Run
from regstudio.training.termination import counts_epochs

CONTINUATION_FACTOR = 4
"""The step count of a continued run over that of the original, unless the options fix it."""


@dataclass(frozen=True)
class CheckpointScores:
    label: str
    step: int | None
    """None for the linear baseline."""
    scores: dict[Partition, Scores]
    """Under the row weights, like the validation loss that selects the best epoch."""


def can_compare_checkpoints(run: Run) -> bool:
    """Return whether `run` ended with a validated epoch, and is not itself the baseline."""
    is_baseline = isinstance(run.estimator, UnpenalizedEstimator) and run.estimator.plan is None
    return not is_baseline and run.has_ended and len(run.recording.validation) > 1


def get_baseline_label(family: Family) -> str:
    return gettext("Least squares") if family.loss.is_quadratic else gettext("Linear model")


def compare_checkpoints(run: Run) -> tuple[CheckpointScores, ...]:
    """Return the scores of the best epoch, the last epoch and the family's exact linear fit."""
    best_step, last_step = _find_best_step(run), run.find_snapshot_step(run.last_step)
    options = LinearOptions(**asdict(get_term_spec(run.estimator)))
    baseline = TrainingLoop(create_estimator("linear", run.design, options)).run_to_completion()
    baseline_label = get_baseline_label(run.design.family)
    if baseline.outcome == "separated":
        baseline_label = gettext("Linear model (separated)")
    best_label = gettext("Best: {checkpoint}", checkpoint=_format_step_label(run, best_step))
    last_label = gettext("Last: {checkpoint}", checkpoint=_format_step_label(run, last_step))
    return (
        CheckpointScores(best_label, best_step, get_fit_result(run, best_step).weighted_scores),
        CheckpointScores(last_label, last_step, get_fit_result(run, last_step).weighted_scores),
        CheckpointScores(baseline_label, None, get_fit_result(baseline).weighted_scores),
    )


def _find_best_step(run: Run) -> int:
    if run.best_step is not None:
        return run.best_step
    validation = run.recording.validation
    candidates = validation[np.isin(validation.steps, run.recording.snapshots.steps)]
    return int(candidates.steps[np.nan_to_num(candidates.values, nan=np.inf).argmin()])


def _format_step_label(run: Run, step: int) -> str:
    validation = run.recording.validation
    epoch = validation.find_index(step)
    if counts_epochs(run) and validation.steps[epoch] == step:
        return gettext("epoch {epoch:,}", epoch=epoch)
    return gettext("step {step:,}", step=step)


def can_continue_training(run: Run) -> bool:
    return run.outcome == "stopped_early" and run.last_step < run.estimator.step_limit


def continue_training(run: Run, run_number: int) -> TrainingLoop:
    """Return a loop that takes the steps that `run` would have taken without early stopping."""
    estimator, plan = run.estimator, run.estimator.plan
    overrides: dict[str, Any] = {"early_stopping": False}
    if plan is not None:
        # Automatic values are pinned, because they can depend on `early_stopping`.
        overrides |= {"optimizer": plan.optimizer, "learning_rate": plan.learning_rate}
        overrides |= {"schedule": plan.schedule}
        if OPTIMIZERS[plan.optimizer].uses_momentum:
            overrides["momentum"] = plan.momentum
        if not estimator.options.has_fixed_length:
            # A schedule spans `step_limit`, so another limit would change its learning rates.
            step_count = (
                CONTINUATION_FACTOR * run.last_step
                if plan.schedule == "constant"
                else plan.step_limit
            )
            overrides["steps"] = min(step_count, plan.step_limit)
    new_estimator = type(estimator)(run.design, estimator.options.with_values(**overrides))
    return TrainingLoop(
        new_estimator, run_number, (run, run.last_step) if can_branch(run) else None
    )
