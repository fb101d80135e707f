"""The effect on a fit of excluding rows or including them again."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.results import Cell, ResultTable, compute_coefficient_statistics
from regstudio.arrays import Ints
from regstudio.data.partitions import Partition
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run


@dataclass(frozen=True)
class ExclusionEffect:
    message: str
    table: ResultTable


class _Statistic(NamedTuple):
    label: str
    value: float


type _Statistics = dict[tuple[str, str | int], _Statistic]
"""By ("value" or "standard_error", coefficient name), or by ("score", index)."""


def find_baseline_run(run: Run, runs: Iterable[Run]) -> Run | None:
    """Return the latest earlier run that differs from `run` only in its excluded rows."""
    source = run.design.source

    def is_baseline(other: Run) -> bool:
        other_source = other.design.source
        return (
            other.number < run.number
            and other.outcome not in (None, "diverged", "failed", "stopped", "separated")
            and other.design.family == run.design.family
            and (other_source.table, other_source.setup) == (source.table, source.setup)
            and (other.estimator.name, other.estimator.options)
            == (run.estimator.name, run.estimator.options)
            and not np.array_equal(other_source.excluded_row_ids, source.excluded_row_ids)
        )

    return max(filter(is_baseline, runs), key=lambda other: other.number, default=None)


def compute_exclusion_effect(before: Run, after: Run) -> ExclusionEffect:
    old, new = _collect_statistics(before), _collect_statistics(after)
    condition = _describe_row_change(before, after)
    message = _describe_effect(condition, old, new)
    if after.outcome == "separated":
        new = {key: statistic for key, statistic in new.items() if key[0] == "score"}
        message = gettext(
            "{condition}, some outcomes are predicted perfectly, so the estimates are not finite.",
            condition=condition,
        )
    rows: list[tuple[Cell, ...]] = []
    for key, statistic in (new | old).items():
        old_value, new_value = (side[key].value if key in side else np.nan for side in (old, new))
        rows.append((statistic.label, old_value, new_value, new_value - old_value))
    header = (gettext("figure"), before.title, after.title, gettext("change"))
    return ExclusionEffect(
        message,
        ResultTable.from_rows(gettext("What changed"), header, rows, key="exclusion_effect"),
    )


def _collect_statistics(run: Run) -> _Statistics:
    columns, names = compute_coefficient_statistics(run), get_coefficient_names(run.estimator)
    statistics: _Statistics = {}
    for name, value in zip(names, columns["value"].tolist(), strict=True):
        statistics["value", name] = _Statistic(name, value)
    if "standard_error" in columns:
        for name, value in zip(names, columns["standard_error"].tolist(), strict=True):
            label = gettext("standard error of {name}", name=name)
            statistics["standard_error", name] = _Statistic(label, value)
    scores = get_fit_result(run).scores[Partition.TRAIN]
    for index, (label, value) in enumerate(scores.headline.items()):
        statistics["score", index] = _Statistic(label, value)
    return statistics


def _describe_effect(condition: str, old: _Statistics, new: _Statistics) -> str:
    """Describe the first score and the coefficient with the largest relative change."""

    def compute_relative_change(name: str | int) -> float:
        old_value, new_value = old["value", name].value, new["value", name].value
        return abs(new_value - old_value) / (max(abs(new_value), abs(old_value)) or 1)

    def format_values(key: tuple[str, str | int]) -> tuple[str, str]:
        return format_number(old[key].value), format_number(new[key].value)

    metric, (old_score, new_score) = new["score", 0].label, format_values(("score", 0))
    names = [name for kind, name in new if kind == "value" and (kind, name) in old]
    if not names:
        return gettext(
            "{condition}, the {metric} goes from {old_score} to {new_score}.",
            condition=condition,
            metric=metric,
            old_score=old_score,
            new_score=new_score,
        )
    name = max(names, key=compute_relative_change)
    old_value, new_value = format_values(("value", name))
    fields = {
        "condition": condition,
        "name": name,
        "old_value": old_value,
        "new_value": new_value,
        "metric": metric,
        "old_score": old_score,
        "new_score": new_score,
    }
    if (error_key := ("standard_error", name)) not in old.keys() & new.keys():
        return gettext(
            "{condition}, {name} goes from {old_value} to {new_value}, the {metric} from "
            "{old_score} to {new_score}.",
            **fields,
        )
    old_error, new_error = format_values(error_key)
    return gettext(
        "{condition}, {name} goes from {old_value} to {new_value}, its standard error from "
        "{old_error} to {new_error}, the {metric} from {old_score} to {new_score}.",
        old_error=old_error,
        new_error=new_error,
        **fields,
    )


def _describe_row_change(before: Run, after: Run) -> str:
    old_ids, new_ids = before.design.source.excluded_row_ids, after.design.source.excluded_row_ids
    excluded_ids, included_ids = np.setdiff1d(new_ids, old_ids), np.setdiff1d(old_ids, new_ids)
    excluded, included = _format_row_ids(excluded_ids), _format_row_ids(included_ids)
    if not len(included_ids):
        return gettext("Without {rows}", rows=excluded)
    if not len(excluded_ids):
        return gettext("With {rows}", rows=included)
    return gettext("Without {excluded} and with {included}", excluded=excluded, included=included)


def _format_row_ids(row_ids: Ints) -> str:
    if len(row_ids) > 3:
        return ngettext("{count:,} row", "{count:,} rows", len(row_ids))
    numbers = ", ".join(str(row_id + 1) for row_id in row_ids)
    return ngettext("row {numbers}", "rows {numbers}", len(row_ids), numbers=numbers)
