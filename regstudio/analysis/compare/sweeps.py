"""Validation and learning curves: training and validation error over a grid of one parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regstudio.analysis.compare.evaluation import (
    ProgressCallback,
    evaluate_candidates,
    train_estimator,
)
from regstudio.analysis.compare.folds import (
    DEFAULT_FOLD_COUNT,
    DEFAULT_MAX_ROWS,
    FoldSet,
    build_cv_folds,
    build_holdout_fold,
)
from regstudio.analysis.compare.model_ranking import with_exact_solver
from regstudio.analysis.compare.results import Candidate, Comparison, SweepAxis
from regstudio.data.design import MIN_RELIABLE_VALIDATION_ROWS, Design, build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS, create_estimator
from regstudio.models.penalized.base import RegularizationPath
from regstudio.training.estimator import Estimator
from regstudio.training.settings import ModelOptions, StepOptions

ROW_COUNT_KEY = "rows"
RATE_SWEEP_STEPS = 100
"""Without a step limit, every stable learning rate would converge to the same solution."""
_GridBuilder = Callable[[Estimator[Any], ProgressCallback], list[Any]]


@dataclass(frozen=True)
class SweepParameter:
    label: str
    title: str
    """The capitalized form of `label`."""
    build_grid: _GridBuilder
    """Receives the estimator for the fold with the fewest training rows."""
    is_log_scale: bool = True


def _create_fixed_grid(*values: float) -> _GridBuilder:
    return lambda estimator, callback: list(values)


def _round_grid(values: Any) -> list[float]:
    return sorted({float(f"{value:.2g}") for value in values})


def _build_degree_grid(estimator: Estimator[Any], callback: ProgressCallback) -> list[int]:
    max_degree = 12
    if len(estimator.design.input_names) > 1:
        max_degree = 4 if estimator.options.interactions else 6
    return list(range(1, max(max_degree, estimator.options.degree) + 1))


def _build_penalty_grid(estimator: Estimator[Any], callback: ProgressCallback) -> list[float]:
    """Span the regularization path, from a constant fit to a practically unpenalized one."""
    # Any fixed penalty skips cross-validation and still records the whole path.
    path_estimator = type(estimator)(estimator.design, estimator.options.with_values(penalty=1.0))
    run = train_estimator(
        path_estimator, lambda status: callback.report_progress(gettext("Finding the range…"), 0)
    )
    penalties = RegularizationPath.from_recording(run.recording).penalties
    return _round_grid(np.geomspace(penalties.min(), penalties.max(), 12))


def _build_rate_grid(estimator: Estimator[Any], callback: ProgressCallback) -> list[float]:
    if estimator.plan is None:
        return [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0]
    default_options = estimator.options.with_values(learning_rate=None)
    default_plan = type(estimator)(estimator.design, default_options).plan
    assert default_plan is not None
    return _round_grid(default_plan.learning_rate * np.geomspace(0.01, 30, 8))


def _build_width_grid(
    estimator: Estimator[Any], callback: ProgressCallback
) -> list[tuple[int, ...]]:
    return [(2**power,) * max(len(estimator.options.layers), 1) for power in range(8)]


def _build_row_count_grid(estimator: Estimator[Any], callback: ProgressCallback) -> list[int]:
    design = estimator.design
    row_count = design.row_counts[Partition.TRAIN]
    min_count = 2.0 * len(design.input_names) + 2
    if design.target.outcomes:
        # Only the rarer outcome's rows count, or the smallest samples would be separated.
        event_share = float(design.y[:row_count].mean())
        min_count /= min(event_share, 1 - event_share)
    min_count = min(max(min_count, row_count // 100), max(row_count // 2, 1))
    return sorted({round(count) for count in np.geomspace(min_count, row_count, 9).tolist()})


SWEEP_PARAMETERS = {
    "degree": SweepParameter(
        gettext("degree"), gettext("Degree"), _build_degree_grid, is_log_scale=False
    ),
    "penalty": SweepParameter(gettext("penalty"), gettext("Penalty"), _build_penalty_grid),
    "layers": SweepParameter(gettext("layer width"), gettext("Layer width"), _build_width_grid),
    "l2": SweepParameter(
        gettext("L2 penalty"),
        gettext("L2 penalty"),
        _create_fixed_grid(1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1),
    ),
    "leaves": SweepParameter(
        gettext("leaves"), gettext("Leaves"), _create_fixed_grid(2, 4, 8, 16, 31, 64)
    ),
    "leaf_rows": SweepParameter(
        gettext("rows per leaf"),
        gettext("Rows per leaf"),
        _create_fixed_grid(1, 2, 5, 10, 20, 50, 100),
    ),
    "learning_rate": SweepParameter(
        gettext("learning rate"), gettext("Learning rate"), _build_rate_grid
    ),
    ROW_COUNT_KEY: SweepParameter(
        gettext("training rows"), gettext("Training rows"), _build_row_count_grid
    ),
}
"""Keyed by option name, except for `ROW_COUNT_KEY`."""


def get_sweep_parameters(options: ModelOptions) -> dict[str, SweepParameter]:
    """Return the entries of `SWEEP_PARAMETERS` that are applicable with `options`."""
    return {
        name: parameter
        for name, parameter in SWEEP_PARAMETERS.items()
        if name == ROW_COUNT_KEY or options.is_applicable(name)
    }


def uses_holdout_split(design: Design) -> bool:
    """Return whether a sweep uses the split of `design`, as Train does, instead of folds."""
    return design.row_counts[Partition.VALIDATION] >= MIN_RELIABLE_VALIDATION_ROWS


def run_sweep(
    data: Dataset,
    model: str,
    options: ModelOptions,
    parameter_name: str,
    fold_count: int = DEFAULT_FOLD_COUNT,
    max_row_count: int | None = DEFAULT_MAX_ROWS,
    callback: ProgressCallback | None = None,
) -> Comparison:
    estimator_type, callback = MODELS[model], callback or ProgressCallback()
    if parameter_name not in get_sweep_parameters(options):
        raise InputError(
            gettext(
                "With these settings, the {model} model has no {option} to sweep.",
                model=model,
                option=parameter_name,
            )
        )
    parameter = SWEEP_PARAMETERS[parameter_name]
    source = estimator_type.prepare_dataset(data, options)
    setup = source.setup.with_holdout_fractions(options.uses_early_stopping)
    design = build_design(replace(source, setup=setup))
    fold_set = (
        build_holdout_fold(design)
        if uses_holdout_split(design)
        else build_cv_folds(source, fold_count, max_row_count)
    )
    if parameter_name != "learning_rate":
        options = with_exact_solver(options)
    elif isinstance(options, StepOptions) and not (
        options.has_fixed_length or options.uses_early_stopping
    ):
        plan = create_estimator(model, design, options).plan
        options = options.with_values(steps=RATE_SWEEP_STEPS, optimizer=plan and plan.optimizer)
        note = gettext("Each rate gets {count} steps.", count=RATE_SWEEP_STEPS)
        fold_set = replace(fold_set, description=f"{fold_set.description} {note}")
    estimator = create_estimator(model, _build_smallest_design(fold_set, options), options)
    candidates = [
        _build_candidate(model, options, parameter_name, value)
        for value in parameter.build_grid(estimator, callback)
    ]
    sweep_axis = SweepAxis(
        parameter.label, estimator_type.label, parameter.is_log_scale, parameter_name
    )
    progress_labels = [f"{parameter.title} {candidate.label}" for candidate in candidates]
    return evaluate_candidates(data, fold_set, candidates, callback, sweep_axis, progress_labels)


def _build_smallest_design(fold_set: FoldSet, options: ModelOptions) -> Design:
    fold = min(fold_set.folds, key=lambda fold: len(fold.training_indices))
    return fold.prepare_design(fold_set.data, options.uses_early_stopping)


def _build_candidate(
    model: str, options: ModelOptions, parameter_name: str, value: Any
) -> Candidate:
    sweep_value = float(value[0] if isinstance(value, tuple) else value)
    if parameter_name == ROW_COUNT_KEY:
        return Candidate(f"{value:,}", model, options, sweep_value, max_row_count=value)
    options = options.with_values(**{parameter_name: value})
    return Candidate(format_number(sweep_value), model, options, sweep_value)
