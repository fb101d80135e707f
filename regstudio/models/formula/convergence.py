"""The convergence test of a formula's fit, and its messages."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from regstudio.arrays import Bools
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.models.formula.objective import LeastSquaresObjective, LocalModel
from regstudio.models.formula.trust_region import ACCEPTANCE_TOLERANCE

_MAX_RELATIVE_MAGNITUDE = 1e100


@dataclass(frozen=True)
class ConvergenceStatus:
    has_converged: bool
    note: str
    suggestion: str = gettext(
        "Try other starting values, bounds, or a formula with fewer parameters."
    )


def assess_convergence(
    objective: LeastSquaresObjective, initial: LocalModel, final: LocalModel
) -> ConvergenceStatus:
    """Test that `final` is a stationary point at which every parameter affects the predictions."""
    is_linear, (lower, upper) = objective.expression.is_linear, objective.bounds

    def quote_parameters(mask: Bools) -> str:
        return quote_names(list(compress(objective.expression.parameters, mask)))

    magnitudes = np.abs(final.point) / (objective.target_rms or 1)
    is_extreme = (
        is_linear
        & (magnitudes > 0)
        & ((magnitudes > _MAX_RELATIVE_MAGNITUDE) | (magnitudes < 1 / _MAX_RELATIVE_MAGNITUDE))
    )
    if is_extreme.any() and not (
        final.is_stationary(ACCEPTANCE_TOLERANCE) and final.is_independent.all()
    ):
        note = gettext(
            "{names} is heading out of the range of floating point.",
            names=quote_parameters(is_extreme),
        )
        suggestion = gettext(
            "Measure the column from near its values: write (x - 2015) or (x / 1000) for x."
        )
        return ConvergenceStatus(False, note, suggestion)
    parameter_scales = np.maximum(np.abs([initial.point, final.point]).max(axis=0), 1)
    with np.errstate(over="ignore"):
        sensitivities = final.column_norms * parameter_scales
    has_no_effect = (lower < upper) & np.where(
        is_linear, final.column_norms == 0, sensitivities <= 1e-12 * objective.target_rms
    )
    if has_no_effect.any():
        note = gettext(
            "Where it ended, {names} has no effect on the curve.",
            names=quote_parameters(has_no_effect),
        )
        return ConvergenceStatus(False, note)
    is_redundant = final.is_free & ~final.is_independent
    if (is_redundant & initial.is_independent).any():
        note = gettext(
            "It drifted to where {names} only imitates the others.",
            names=quote_parameters(is_redundant),
        )
        return ConvergenceStatus(False, note)
    if not final.is_stationary(ACCEPTANCE_TOLERANCE):
        return ConvergenceStatus(False, gettext("The loss could still be lower."))
    notes = []
    if not final.is_free.all():
        notes.append(gettext("Held at a bound: {names}.", names=quote_parameters(~final.is_free)))
    if is_redundant.any():
        notes.append(
            gettext(
                "Redundant (earlier parameters have the same effect): {names}.",
                names=quote_parameters(is_redundant),
            )
        )
    if (is_unidentifiable := final.is_independent & ~final.is_identifiable).any():
        notes.append(
            gettext(
                "So the data cannot settle {names} either: remove what is redundant.",
                names=quote_parameters(is_unidentifiable),
            )
        )
    return ConvergenceStatus(True, " ".join(notes))
