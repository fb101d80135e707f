"""Differences between two runs, and the conditions under which runs are comparable."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.results import Cell, ResultTable
from regstudio.arrays import Ints
from regstudio.data.design import Design
from regstudio.data.fit_filter import list_condition_columns
from regstudio.data.partitions import Partition
from regstudio.data.roles import get_current_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Table, has_same_values
from regstudio.families.deviance import DevianceScores
from regstudio.formatting import format_number, quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.options import Options, get_declared_options
from regstudio.training.branching import (
    REPORTING_OPTIONS,
    describe_origin,
    format_effective_settings,
)
from regstudio.training.estimator import Outcome
from regstudio.training.run import Run

type _Properties = dict[tuple[str, str], str]
"""Formatted values by (key, label). Models may label one option differently."""

_MAX_LISTED_ROW_IDS = 8
_OUTCOME_LABELS: dict[Outcome | None, str] = {
    None: "",
    "solved": gettext("solved"),
    "converged": gettext("converged"),
    "separated": gettext("separated"),
    "step_limit": gettext("step limit"),
    "stopped_early": gettext("stopped early"),
    "diverged": gettext("diverged"),
    "stopped": gettext("stopped"),
    "failed": gettext("failed"),
}
_ROW_COUNT_LABELS = {
    Partition.TRAIN: gettext("Training rows"),
    Partition.VALIDATION: gettext("Validation rows"),
    Partition.TEST: gettext("Test rows"),
}


@dataclass(frozen=True)
class EvaluationSetKey:
    """The rows that a run is scored on. Only runs with equal keys are ranked together."""

    partition: Partition
    target: str
    """It names any event, trials, exposure or quantile, but no transform."""
    metric: str
    """The name of the error. Families whose errors are comparable share it."""
    row_count: int
    digest: int
    """The CRC-32 of the training and validation rows' ids, target values and weights."""
    is_weighted: bool
    is_transformed: bool = field(compare=False)
    """Whether the loss is on another scale than the scores."""

    @property
    def label(self) -> str:
        """For example "validation" or "weighted training"."""
        if self.is_weighted:
            return gettext("weighted {partition}", partition=self.partition.label)
        return self.partition.label


@memoize
def compute_evaluation_key(design: Design) -> EvaluationSetKey:
    has_validation_rows = design.row_counts[Partition.VALIDATION] > 0
    partition = Partition.VALIDATION if has_validation_rows else Partition.TRAIN
    rows, digest = slice(design.get_slice(partition).stop), 0
    weights = () if design.weights is None else (design.weights[rows],)
    for values in (design.row_ids[rows].astype(np.int64), design.untransformed_y[rows], *weights):
        digest = zlib.crc32(np.ascontiguousarray(values).data, digest)
    target, family = design.target, design.family
    return EvaluationSetKey(
        partition,
        replace(target, transform=None).mean_label,
        family.loss.title if issubclass(family.scores_type, DevianceScores) else family.error_label,
        design.row_counts[partition],
        digest,
        design.source.setup.weight_column is not None,
        bool(target.transform),
    )


@dataclass(frozen=True)
class RunScore:
    evaluation_key: EvaluationSetKey
    error: float
    error_label: str


def compute_run_score(run: Run) -> RunScore:
    """Return the validation error of an ended `run`, or else its training error; never test."""
    return compute_score_at_step(run, run.final_step)


@memoize
def compute_score_at_step(run: Run, step: int) -> RunScore:
    key = compute_evaluation_key(run.design)
    scores = get_fit_result(run, step).weighted_scores[key.partition]
    return RunScore(key, scores.error, run.design.family.error_label)


def has_same_fit_options(first: Options, second: Options) -> bool:
    """Return whether the options that have an effect on the fit are equal."""
    return _get_fit_values(first) == _get_fit_values(second)


def has_same_columns(source: Dataset, table: Table) -> bool:
    """Return whether `table` has the rows of `source`, and its values in the columns it uses."""
    before = source.table
    if table is before:
        return True
    cache = _get_comparison_cache(source)
    if table not in cache:
        cache[table] = (
            before.source_row_count == table.source_row_count
            and np.array_equal(before.row_ids, table.row_ids)
            and all(
                name in table.column_names
                and has_same_values(before.get_column(name), table.get_column(name))
                for name in _list_used_columns(source)
            )
        )
    return cache[table]


def has_same_data(source: Dataset, data: Dataset) -> bool:
    """Return whether `data` has the excluded rows and the used columns of `source`."""
    return np.array_equal(source.excluded_row_ids, data.excluded_row_ids) and has_same_columns(
        source, data.table
    )


def matches_dataset(source: Dataset, data: Dataset) -> bool:
    """Return whether `data` has the setup and the data of `source`, ignoring unused columns."""
    return source.is_equivalent(data) or (
        source.encodes_all_levels == data.encodes_all_levels
        and has_same_data(source, data)
        and _resolve_setup(source) == _resolve_setup(data)
    )


def diff_runs(first: Run, second: Run) -> tuple[ResultTable, str]:
    """Return a table of the differences between two ended runs, and a note on comparing them."""
    configuration_rows = _join_by_key(
        _describe_configuration(first), _describe_configuration(second)
    )
    rows = [row for row in configuration_rows if row[1] != row[2]]
    note = "" if rows else gettext("Their data and settings are the same.")
    first_key, second_key = (compute_evaluation_key(run.design) for run in (first, second))
    if (first_key.target, first_key.metric) != (second_key.target, second_key.metric):
        note = gettext(
            "They differ in what they predict or in how it is scored, so neither can be called "
            "better."
        )
    elif first_key != second_key:
        note = gettext(
            "They were not trained and scored on the same rows with the same weights, so neither "
            "can be called better."
        )
    elif edited_names := _list_edited_columns(first.design, second.design):
        note = gettext(
            "The values of {names} changed between them.", names=quote_names(edited_names)
        )
    rows += _join_by_key(_describe_outcome(first), _describe_outcome(second))
    # An option that applies to only one run is a consequence of another difference, so it is last.
    rows.sort(key=lambda row: None in row)
    header = ("", first.title, second.title)
    return ResultTable.from_rows(gettext("What differs"), header, rows, key="run_diff"), note


def _join_by_key(first: _Properties, second: _Properties) -> list[tuple[Cell, ...]]:
    return [(key[1], first.get(key), second.get(key)) for key in first | second]


def _get_fit_values(options: Options) -> dict[str, Any]:
    """Return the values of the options that have an effect on the fit, by option name."""
    return {
        name: getattr(options, name)
        for name in get_declared_options(type(options))
        if options.is_applicable(name) and name not in REPORTING_OPTIONS
    }


def _format_options(options: Options) -> dict[str, str]:
    """Format the result of `_get_fit_values` for display."""
    declared_options, texts = get_declared_options(type(options)), {}
    for name, value in _get_fit_values(options).items():
        option = declared_options[name]
        if option.value_type is bool:
            texts[name] = gettext("on") if value else gettext("off")
        else:
            text = option.format_value(value)
            text = (option.choices or {}).get(text, text)
            texts[name] = text or option.placeholder or gettext("none")
    return texts


def _label_options(options: Options, texts: dict[str, str]) -> _Properties:
    declared_options = get_declared_options(type(options))
    return {(name, declared_options[name].label): text for name, text in texts.items()}


def _describe_configuration(run: Run) -> _Properties:
    design, source, estimator = run.design, run.design.source, run.estimator
    option_texts = _format_options(estimator.options)
    if estimator.plan is not None:
        option_texts |= format_effective_settings(estimator)
    setup_texts = _format_options(source.setup) | {
        "target": design.target.column,
        "features": ", ".join(variable.column for variable in design.variables),
        "family": design.family.label,
        "link": design.family.link.name,
        "event": design.target.outcomes[1] if design.target.outcomes else gettext("none"),
    }
    return {
        ("model", gettext("Model")): estimator.label,
        **_label_options(estimator.options, option_texts),
        ("branch", gettext("Branch")): describe_origin(run) or gettext("no"),
        **_label_options(source.setup, setup_texts),
        ("excluded_rows", gettext("Excluded rows")): _format_row_ids(source.excluded_row_ids),
        **{
            (f"computed:{column.name}", column.name): column.definition.text
            for column in design.computed_columns
            if column.definition
        },
        **{
            (f"{partition.key}_rows", label): f"{design.row_counts[partition]:,}"
            for partition, label in _ROW_COUNT_LABELS.items()
        },
    }


def _format_row_ids(row_ids: Ints) -> str:
    numbers = ", ".join(str(row_id + 1) for row_id in row_ids[:_MAX_LISTED_ROW_IDS].tolist())
    if len(row_ids) <= _MAX_LISTED_ROW_IDS:
        return numbers or gettext("none")
    return ngettext(
        "{numbers}, … ({count:,} row)",
        "{numbers}, … ({count:,} rows)",
        len(row_ids),
        numbers=numbers,
    )


def _describe_outcome(run: Run) -> _Properties:
    outcome, metric = _OUTCOME_LABELS[run.outcome], run.design.family.error_label
    if run.last_step:
        outcome = ngettext(
            "{outcome}, {count:,} step",
            "{outcome}, {count:,} steps",
            run.last_step,
            outcome=outcome,
        )
    properties, scores = {("outcome", gettext("Outcome")): outcome}, get_fit_result(run).scores
    for partition, label in (
        (Partition.TRAIN, gettext("Training {metric}", metric=metric)),
        (Partition.VALIDATION, gettext("Validation {metric}", metric=metric)),
    ):
        if partition in scores:
            properties[f"{partition.key}_error", label] = format_number(scores[partition].error, 6)
    return properties


def _list_edited_columns(first: Design, second: Design) -> list[str]:
    before, after = first.source.table, second.source.table
    second_names = _list_used_columns(second.source)
    common_names = [name for name in _list_used_columns(first.source) if name in second_names]
    return [
        name
        for name in common_names
        if not has_same_values(before.get_column(name), after.get_column(name))
    ]


def _list_used_columns(data: Dataset) -> list[str]:
    setup = _resolve_setup(data)
    names = (setup.target, *(setup.features or ()), setup.weight_column, setup.split_column)
    filter_names = list_condition_columns(data.table, setup.where or "")
    return [
        name
        for name in (*names, setup.size_column, setup.cluster, *filter_names)
        if name is not None
    ]


@memoize
def _get_comparison_cache(source: Dataset) -> WeakKeyDictionary[Table, bool]:
    """The keys are weak, so that a run does not retain later versions of the table."""
    return WeakKeyDictionary()


@memoize
def _resolve_setup(data: Dataset) -> Setup:
    """Return the setup of `data` with an explicit target and explicit features."""
    target, features = get_current_roles(data.table, data.setup)
    return data.setup.with_values(target=target, features=features)
