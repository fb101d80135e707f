"""Training and scoring each candidate on each fold, with the standard `TrainingLoop`."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regstudio.analysis.advice.leakage import find_target_leakage
from regstudio.analysis.compare.folds import Fold, FoldSet, limit_training_rows
from regstudio.analysis.compare.results import Candidate, CandidateResult, Comparison, SweepAxis
from regstudio.analysis.fit_result import get_fit_result
from regstudio.arrays import Ints
from regstudio.data.design import Design, build_design
from regstudio.data.partitions import UNUSED, Partition
from regstudio.data.response import encode_response, get_family
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.families.base import Scores
from regstudio.i18n import gettext, ngettext
from regstudio.models.catalog import MODELS, create_estimator
from regstudio.scipy_import import preload_scipy
from regstudio.training.estimator import Estimator
from regstudio.training.loop import TrainingLoop
from regstudio.training.run import Run

_TIME_SLICE_SECONDS = 0.01


class _SeparationError(InputError):
    """A fold has no finite estimates, so its scores would depend on the step at which it ended."""


class ProgressCallback:
    """Receives a comparison's progress. Either method cancels it by raising a `BaseException`."""

    def report_progress(self, status: str, fraction: float) -> None:
        """Receive the completed `fraction` of the work, once per time slice."""

    def report_result(self, comparison: Comparison) -> None:
        """Receive the partial `comparison`, at the start and after each candidate."""


def evaluate_candidates(
    data: Dataset,
    fold_set: FoldSet,
    candidates: Sequence[Candidate],
    callback: ProgressCallback,
    sweep_axis: SweepAxis | None = None,
    progress_labels: Sequence[str] = (),
) -> Comparison:
    """Score `candidates` on `fold_set`.

    `data` is the project's dataset, which is stored to detect a stale comparison later.
    `progress_labels`, if given, replace the candidates' labels in the progress status.
    """
    for candidate in candidates:
        MODELS[candidate.model].preload_backend()
    folds = fold_set.folds
    first_design = folds[0].prepare_design(fold_set.data, uses_early_stopping=False)
    scored_indices = [fold.validation_indices for fold in folds]
    if any(variable.levels for variable in first_design.variables):
        scored_indices = [
            _find_scorable_rows(fold_set.data, fold, candidates, callback) for fold in folds
        ]
    scored_folds = [
        (fold, indices) for fold, indices in zip(folds, scored_indices, strict=True) if len(indices)
    ]
    if not scored_folds:
        raise InputError(
            gettext(
                "No held-out row has categories that all occur in the training rows. "
                "Leave out the feature with the most categories."
            )
        )
    fold_count, all_scored_indices = len(scored_folds), np.concatenate(scored_indices)
    entries = [CandidateResult(candidate) for candidate in candidates]
    comparison = Comparison(
        data,
        _format_description(fold_set, len(all_scored_indices)),
        fold_count,
        tuple(entries),
        first_design.target.column,
        _compute_null_error(first_design, [indices for _, indices in scored_folds]),
        sweep_axis,
        "" if sweep_axis else _check_leakage(fold_set),
    )
    callback.report_result(comparison)

    def report_fold_progress(index: int, fold_index: int, status: str) -> None:
        label = progress_labels[index] if progress_labels else candidates[index].label
        if fold_count > 1:
            label = gettext(
                "{candidate}, fold {number} of {count}",
                candidate=label,
                number=fold_index + 1,
                count=fold_count,
            )
        fraction = (index + fold_index / fold_count) / len(candidates)
        callback.report_progress(status or label, fraction)

    for index, candidate in enumerate(candidates):
        with _limit_blas_threads():
            entries[index] = _evaluate_candidate(
                fold_set.data,
                scored_folds,
                candidate,
                partial(report_fold_progress, index),
                allows_firth=sweep_axis is None and first_design.family.allows_firth,
            )
        comparison = replace(comparison, entries=tuple(entries))
        callback.report_result(comparison)
    return comparison


def _format_description(fold_set: FoldSet, scored_count: int) -> str:
    """Return `fold_set.description`, followed by any notes on unscored rows and row weights."""
    sentences = [fold_set.description]
    holdout_count = sum(len(fold.validation_indices) for fold in fold_set.folds)
    if unscored_count := holdout_count - scored_count:
        sentences.append(
            ngettext(
                "Not scored, for a category that training lacks: {count:,} row.",
                "Not scored, for a category that training lacks: {count:,} rows.",
                unscored_count,
            )
        )
    if weight_column := fold_set.data.setup.weight_column:
        sentences.append(gettext("Errors are weighted by “{column}”.", column=weight_column))
    return " ".join(sentences)


def _compute_null_error(design: Design, fold_indices: list[Ints]) -> float:
    """Return the error of one weighted mean for the table rows of all `fold_indices`."""
    row_indices = np.concatenate(fold_indices)
    y = replace(design.target, transform=None).encode_rows(design.source.table, row_indices)
    weights = encode_response(design.source, design.target, row_indices)[1]
    means = np.full(len(y), np.average(y, weights=weights))
    if weights is None or design.sizes is None:
        return design.family.compute_scores(y, means, weights).error
    # Total exposures differ widely between folds, which count equally in a candidate's error.
    boundaries = np.cumsum([len(indices) for indices in fold_indices[:-1]], dtype=np.intp)
    folds = zip(*(np.split(values, boundaries) for values in (y, means, weights)), strict=True)
    return float(np.mean([design.family.compute_scores(*fold).error for fold in folds]))


def _check_leakage(fold_set: FoldSet) -> str:
    """Return the target leakage warning for the rows of all folds; empty if there is none."""
    partitions = np.full(fold_set.data.table.row_count, UNUSED, np.int8)
    for fold in fold_set.folds:
        partitions[fold.training_indices] = partitions[fold.validation_indices] = Partition.TRAIN
    with suppress(InputError), np.errstate(all="ignore"):
        if leakage := find_target_leakage(build_design(fold_set.data, partitions)):
            return leakage.message
    return ""


def train_estimator(estimator: Estimator[Any], on_status: Callable[[str], None]) -> Run:
    """Train to completion. `on_status` receives the run's message and cancels by raising."""
    loop = TrainingLoop(estimator)
    try:
        while not loop.run.has_ended:
            on_status(loop.run.message)
            loop.advance_steps(estimator.step_limit, _TIME_SLICE_SECONDS)
    finally:
        if not loop.run.has_ended:
            loop.end_run("stopped", gettext("Cancelled."))
    return loop.run


def _limit_blas_threads() -> AbstractContextManager[object]:
    """Limit BLAS to one thread: on small matrices its idle threads busy-wait on other cores."""
    preload_scipy()  # SciPy's BLAS has a separate thread pool.
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits


def _evaluate_candidate(
    data: Dataset,
    scored_folds: list[tuple[Fold, Ints]],
    candidate: Candidate,
    on_progress: Callable[[int, str], None],
    allows_firth: bool,
) -> CandidateResult:
    """With `allows_firth`, a separated candidate gives way to its form with Firth's correction."""
    estimator_type, fold_scores = MODELS[candidate.model], []
    if reason := estimator_type.get_unavailable_reason():
        return CandidateResult(candidate, error_message=reason)
    for fold_index, (fold, scored_indices) in enumerate(scored_folds):
        try:
            design = _build_candidate_design(data, fold, candidate)
            estimator = create_estimator(candidate.model, design, candidate.options)
            run = train_estimator(estimator, partial(on_progress, fold_index))
            fold_scores.append(_score_fold(run, fold.partition, scored_indices))
        except _SeparationError as error:
            if not (allows_firth and candidate.options.is_applicable("firth")):
                return CandidateResult(candidate, error_message=str(error))
            label = gettext("{model}, Firth", model=candidate.label)
            options = candidate.options.with_values(firth=True)
            corrected = replace(candidate, label=label, options=options)
            return _evaluate_candidate(data, scored_folds, corrected, on_progress, False)
        except InputError as error:
            return CandidateResult(candidate, error_message=str(error))
        except Exception as error:
            # An exception in one candidate must not abort the evaluation of the others.
            message = gettext("Failed: {reason}", reason=str(error) or type(error).__name__)
            return CandidateResult(candidate, error_message=message)
    training_scores, validation_scores = zip(*fold_scores, strict=True)
    return CandidateResult(candidate, training_scores, validation_scores)


def _build_candidate_design(data: Dataset, fold: Fold, candidate: Candidate) -> Design:
    model_data = MODELS[candidate.model].prepare_dataset(data, candidate.options)
    if (family := get_family(model_data)) != get_family(data):
        message = gettext(
            "Its family is {family}, and the others' is {other}. "
            "To rank them together, choose {family} (--family).",
            family=family.name,
            other=get_family(data).name,
        )
        raise InputError(message)
    design = fold.prepare_design(model_data, candidate.options.uses_early_stopping)
    return limit_training_rows(design, candidate.max_row_count)


def _score_fold(run: Run, partition: Partition, scored_indices: Ints) -> tuple[Scores, Scores]:
    """Return the scores on the training rows and on the rows `scored_indices` of `partition`."""
    if run.outcome in ("diverged", "failed"):
        raise InputError(run.message)
    if run.outcome == "separated":
        raise _SeparationError(gettext("Separated: some training rows are predicted perfectly."))
    design, rows = run.design, run.design.get_slice(partition)
    is_scored = np.isin(design.row_indices[rows], scored_indices)
    if is_scored.sum() < len(scored_indices):
        raise InputError(gettext("It cannot predict every row that the others are scored on."))
    fit_result = get_fit_result(run)
    predicted = fit_result.predict_partition(partition)
    weights = None if design.weights is None else design.weights[rows][is_scored]
    training_scores = fit_result.weighted_scores[Partition.TRAIN]
    validation_scores = design.family.compute_scores(
        design.untransformed_y[rows][is_scored], predicted[is_scored], weights
    )
    if not (math.isfinite(training_scores.error) and math.isfinite(validation_scores.error)):
        raise InputError(gettext("Its predictions overflow."))
    return training_scores, validation_scores


def _find_scorable_rows(
    data: Dataset, fold: Fold, candidates: Sequence[Candidate], callback: ProgressCallback
) -> Ints:
    """Return the held-out row indices whose levels occur in every candidate's training rows."""
    row_indices = fold.validation_indices
    for uses_early_stopping, max_row_count in {
        (candidate.options.uses_early_stopping, candidate.max_row_count) for candidate in candidates
    }:
        callback.report_progress(gettext("Preparing the folds…"), 0)
        with suppress(InputError):
            design = fold.prepare_design(data, uses_early_stopping)
            design = limit_training_rows(design, max_row_count)
            row_indices = row_indices[np.isin(row_indices, design.row_indices)]
    return row_indices
