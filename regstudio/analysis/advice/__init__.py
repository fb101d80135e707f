"""Rule-based diagnosis of a finished run, with the change of settings that fixes it."""

import numpy as np

from regstudio.analysis.advice import capacity, descent, leakage, separation
from regstudio.analysis.advice.suggestion import Advice
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.memo import memoize
from regstudio.training.run import Run

__all__ = ["Advice", "compute_advice"]

_RULES = (
    descent.check_divergence,
    separation.check_separation,
    leakage.check_target_leakage,
    descent.check_dead_units,
    capacity.check_overtraining,
    descent.check_oscillation,
    descent.check_overshoot,
    descent.check_slow_convergence,
    descent.check_noise_floor,
    descent.check_undertraining,
    capacity.check_overparameterization,
    capacity.check_underfitting,
    capacity.check_linear_baseline,
)
"""In priority order: the first match is returned. No rule reads test rows."""
_SEPARATED_RULES = (separation.check_separation, leakage.check_target_leakage)


def compute_advice(run: Run) -> Advice | None:
    """Return the advice for `run`; None if no rule matches or it is running, stopped or failed."""
    if run.outcome in (None, "stopped", "failed"):
        return None
    return _compute_advice(run, run.last_step)


@memoize
def _compute_advice(run: Run, step: int) -> Advice | None:
    is_target_constant = not np.ptp(run.design.y[run.design.get_slice(Partition.TRAIN)])
    rules = _SEPARATED_RULES if run.outcome == "separated" else _RULES
    for rule in _RULES[:1] if run.outcome == "diverged" or is_target_constant else rules:
        try:
            with np.errstate(all="ignore"):
                advice = rule(run)
        except InputError:
            # The rule's baseline model or suggested options exceed a limit, or have no fit.
            continue
        if advice is not None:
            return advice
    return None
