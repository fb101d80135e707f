"""The candidates and scores of a comparison, as immutable values."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from regstudio.analysis.results import Cell, ResultTable
from regstudio.data.response import get_family
from regstudio.data.setup import Dataset
from regstudio.families.base import Family, Scores
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS
from regstudio.training.settings import ModelOptions

RANKING_KEY, SWEEP_KEY = "ranking", "sweep"
"""The keys of `Scene.comparisons`, which are also the names of the corresponding panes."""
_NOT_TRIED_NOTE = gettext("not tried")
_ERROR_STD_COLUMN_INDEX = 2


@dataclass(frozen=True)
class Candidate:
    label: str
    model: str
    options: ModelOptions
    sweep_value: float = math.nan
    """The value of the swept parameter; NaN in a ranking."""
    max_row_count: int | None = None
    """The limit on training rows; None for all of them."""


@dataclass(frozen=True)
class CandidateResult:
    candidate: Candidate
    training_scores: tuple[Scores, ...] = ()
    validation_scores: tuple[Scores, ...] = ()
    """Per fold, in the target's units and weighted by the row weights. Empty until evaluated."""
    error_message: str = ""

    @property
    def error(self) -> float:
        return _compute_mean([scores.error for scores in self.validation_scores])

    @property
    def error_std(self) -> float:
        """The standard deviation of the validation error across folds."""
        errors = [scores.error for scores in self.validation_scores]
        return statistics.stdev(errors) if len(errors) > 1 else math.nan

    @property
    def training_error(self) -> float:
        return _compute_mean([scores.error for scores in self.training_scores])


@dataclass(frozen=True)
class SweepAxis:
    """The parameter that a sweep varies."""

    label: str
    model: str
    """The model's label."""
    is_log: bool
    name: str
    """The key in `SWEEP_PARAMETERS`."""


@dataclass(frozen=True, eq=False)
class Comparison:
    data: Dataset
    description: str
    """Display text that describes the folds and the rows that were scored."""
    fold_count: int
    entries: tuple[CandidateResult, ...]
    target: str
    null_error: float
    """The error of the scored rows' own mean, which is the denominator of R² or D²."""
    sweep_axis: SweepAxis | None = None
    warning: str = ""
    """The reason, if any, why the scores may not generalize to new rows."""

    @property
    def key(self) -> str:
        return RANKING_KEY if self.sweep_axis is None else SWEEP_KEY

    @cached_property
    def family(self) -> Family:
        candidates = [entry.candidate for entry in self.entries]
        return get_scoring_family(self.data, candidates, self.sweep_axis is not None)

    @property
    def error_label(self) -> str:
        return self.family.error_label

    @property
    def title(self) -> str:
        if self.sweep_axis is None:
            return gettext("Models for {target}", target=self.target)
        return gettext(
            "{model} by {option}", model=self.sweep_axis.model, option=self.sweep_axis.label
        )

    @property
    def ranked_entries(self) -> list[CandidateResult]:
        """The entries that have scores, by ascending validation error."""
        return sorted(
            (entry for entry in self.entries if entry.validation_scores),
            key=lambda entry: entry.error,
        )

    @property
    def display_entries(self) -> list[CandidateResult]:
        """All entries: in grid order for a sweep, otherwise by rank with unscored entries last."""
        if self.sweep_axis is not None:
            return list(self.entries)
        return [
            *self.ranked_entries,
            *(entry for entry in self.entries if not entry.validation_scores),
        ]

    def format_note(self, entry: CandidateResult) -> str:
        """Label `entry` if its error is the lowest, or within one standard error of the lowest."""
        best_entry = self.ranked_entries[0]
        if entry is best_entry:
            return gettext("best")
        threshold = best_entry.error + best_entry.error_std / math.sqrt(self.fold_count)
        return gettext("close to the best") if entry.error <= threshold else ""

    def to_table(self, pending_note: str = _NOT_TRIED_NOTE) -> ResultTable:
        """Return one row per entry, with `pending_note` for entries that were not evaluated."""
        scores_type = self.family.scores_type
        header = (
            self.sweep_axis.label if self.sweep_axis else gettext("model"),
            gettext("validation {metric}", metric=self.error_label),
            gettext("spread"),
            *scores_type.summarize_folds((), self.null_error),
            gettext("training {metric}", metric=self.error_label),
            gettext("note"),
        )
        rows = [
            (
                *self._build_row(entry),
                self.format_note(entry)
                if entry.validation_scores
                else entry.error_message or pending_note,
            )
            for entry in self.display_entries
        ]
        column_mask = [True] * len(header)
        column_mask[_ERROR_STD_COLUMN_INDEX] = self.fold_count > 1
        error_key, *metric_keys = (
            scores_type.get_column_key(label)
            for label in (self.error_label, *scores_type.summarize_folds((), self.null_error))
        )
        column_keys = (
            "value" if self.sweep_axis else "model",
            f"validation {error_key}",
            "spread",
            *metric_keys,
            f"training {error_key}",
            "note",
        )
        return ResultTable.from_rows(
            self.title,
            compress(header, column_mask),
            (compress(row, column_mask) for row in rows),
            key=self.key,
            column_keys=compress(column_keys, column_mask),
        )

    def matches_data(self, data: Dataset) -> bool:
        """Return whether `data` has the compared table, excluded rows and column roles."""
        return self.data.is_equivalent(data)

    def _build_row(self, entry: CandidateResult) -> tuple[Cell, ...]:
        scores_type = self.family.scores_type
        return (
            entry.candidate.label,
            entry.error,
            entry.error_std,
            *scores_type.summarize_folds(entry.validation_scores, self.null_error).values(),
            entry.training_error,
        )


def get_scoring_family(data: Dataset, candidates: Sequence[Candidate], is_sweep: bool) -> Family:
    """Return the family of all scores. A sweep's is its model's: a formula's may be another."""
    if is_sweep and candidates:
        data = MODELS[candidates[0].model].prepare_dataset(data, candidates[0].options)
    return get_family(data)


def _compute_mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else math.nan
