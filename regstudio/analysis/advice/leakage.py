"""Detection of target leakage: features that determine the target almost exactly."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.advice.leave_one_out import sample_training_rows
from regstudio.analysis.advice.suggestion import Advice
from regstudio.analysis.residuals import compute_ranks
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.data.terms import TermSpec
from regstudio.families.binomial import compute_auc
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.models.least_squares import solve_least_squares
from regstudio.training.run import Run

_MIN_ROW_COUNT = 30
_MAX_INPUT_COUNT = 300
_R2_THRESHOLD = 0.99
"""The R² of a single input at or above which it is reported as leakage."""
_RANK_R2_THRESHOLD = 0.9999
_EXACT_FIT_TOLERANCE = 1e-8
_AUC_THRESHOLD = 0.995
_MIN_OUTCOME_COUNT = 10
"""With fewer rows of either outcome, a feature can reach `_AUC_THRESHOLD` by chance."""


@dataclass(frozen=True)
class TargetLeakage:
    columns: tuple[str, ...]
    message: str


def check_target_leakage(run: Run) -> Advice | None:
    # A formula names its features explicitly, and a near-perfect fit is its expected result.
    design, estimator = run.design, run.estimator
    if estimator.options.is_applicable("formula"):
        return None
    if (leakage := find_target_leakage(design)) is None:
        return None
    features = tuple(
        variable.column for variable in design.variables if variable.column not in leakage.columns
    )
    setup = design.source.setup.with_values(target=design.target.column, features=features)
    action_label = ngettext("Leave it out", "Leave them out", len(leakage.columns))
    return Advice("leak", leakage.message, action_label, estimator.name, estimator.options, setup)


def find_target_leakage(full_design: Design) -> TargetLeakage | None:
    """Return up to three features that determine the target in the training rows."""
    design = sample_training_rows(full_design)
    columns = [variable.column for variable in design.variables]
    rows, target = design.get_slice(Partition.TRAIN), design.target.column
    X, y = design.X[rows], design.y[rows]
    if len(columns) < 2 or not np.ptp(y):
        return None
    if len(y) < max(_MIN_ROW_COUNT, 3 * X.shape[1]) or X.shape[1] > _MAX_INPUT_COUNT:
        return None
    solution = solve_least_squares(full_design, TermSpec())
    input_counts = [inputs.stop - inputs.start for inputs in compute_input_slices(design.variables)]
    column_by_input = np.repeat(columns, input_counts)
    if design.target.outcomes and (leakage := _find_separating_input(design, column_by_input)):
        return leakage
    basis_scale = solution.basis.target_scaler.scale[0]
    target_scale = basis_scale if design.family.allows_target_scaling else y.std()
    unexplained_fraction = solution.mse / target_scale**2
    r2 = _compute_squared_correlations(X, y)
    rank_r2 = _compute_squared_correlations(
        np.apply_along_axis(compute_ranks, 0, X), compute_ranks(y)
    )
    if (
        r2.max() >= _R2_THRESHOLD
        and unexplained_fraction >= 0.5 * (1 - r2.max()) - _EXACT_FIT_TOLERANCE
    ):
        leaking_columns = [str(column_by_input[r2.argmax()])]
        message = gettext(
            "“{column}” alone explains {percent:g}% of “{target}”. "
            "Will you know it when you predict?",
            column=leaking_columns[0],
            percent=np.floor(1000 * r2.max() + 1e-6) / 10,
            target=target,
        )
    elif unexplained_fraction < _EXACT_FIT_TOLERANCE:
        is_nonzero = np.abs(solution.parameters[1:]) * basis_scale > 1e-3 * target_scale
        leaking_columns = list(dict.fromkeys(column_by_input[is_nonzero].tolist()))
        message = ngettext(
            "{columns} gives exactly “{target}”. Will you know it when you predict?",
            "{columns} give exactly “{target}”. Will you know them when you predict?",
            len(leaking_columns),
            columns=quote_names(leaking_columns),
            target=target,
        )
    elif (
        rank_r2.max() >= _RANK_R2_THRESHOLD
        and unexplained_fraction >= (1 - r2[rank_r2.argmax()]) / 2
    ):
        leaking_columns = [str(column_by_input[rank_r2.argmax()])]
        message = gettext(
            "“{column}” sorts the rows just like “{target}”. Will you know it when you predict?",
            column=leaking_columns[0],
            target=target,
        )
    else:
        return None
    if not 0 < len(leaking_columns) <= min(3, len(columns) - 1):
        return None
    return TargetLeakage(tuple(leaking_columns), message)


def _find_separating_input(design: Design, column_by_input: Iterable[str]) -> TargetLeakage | None:
    """Return the feature that alone ranks nearly every event above, or below, the other rows."""
    rows = design.get_slice(Partition.TRAIN)
    X, y = design.X[rows], design.y[rows]
    if min(y.sum(), (1 - y).sum()) < _MIN_OUTCOME_COUNT:
        return None
    aucs = (0.5 + abs(compute_auc(y, values) - 0.5) for values in X.T)
    auc, column = max(zip(aucs, map(str, column_by_input), strict=True))
    if auc < _AUC_THRESHOLD:
        return None
    message = gettext(
        "“{column}” alone tells the outcomes of “{target}” apart (AUC {auc:g}). "
        "Will you know it when you predict?",
        column=column,
        target=design.target.column,
        auc=np.floor(1000 * auc + 1e-6) / 1000,
    )
    return TargetLeakage((column,), message)


def _compute_squared_correlations(X: Floats, y: Floats) -> Floats:
    """Return the squared correlation of each column of `X` with `y`; 0 for a constant column."""
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    correlations: Floats = (y - y.mean()) / y.std() @ standardized / len(y)
    return np.square(np.nan_to_num(correlations, posinf=0, neginf=0))
