"""The entries of the run list: runs grouped by evaluation set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from regstudio.analysis.run_diff import EvaluationSetKey, RunScore
from regstudio.data.partitions import Partition
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.training.branching import describe_origin
from regstudio.training.run import Run

_FAILURE_LABELS = {
    "diverged": gettext("diverged"),
    "separated": gettext("separated"),
    "failed": gettext("failed"),
}


@dataclass(frozen=True)
class RunListEntry:
    """A run's entry, or a group's caption if `run` is None."""

    run: Run | None
    cell_texts: tuple[str, ...]
    tooltip: str
    is_best: bool = False
    is_stale: bool = False


def build_run_entries(
    runs: Sequence[Run],
    scores: Mapping[int, RunScore],
    stale_numbers: set[int],
    sort_by_error: bool,
) -> tuple[str, list[RunListEntry]]:
    """Return the error column's heading and the entries, newest first unless `sort_by_error`."""
    groups: dict[tuple[EvaluationSetKey | None, bool], list[Run]] = {(None, False): []}
    for run in reversed(runs):
        score = scores.get(run.number)
        key = (score.evaluation_key, run.number in stale_numbers) if score else (None, False)
        groups.setdefault(key, []).append(run)

    def get_error(run: Run) -> float:
        has_score = run.number in scores and run.outcome not in _FAILURE_LABELS
        error = scores[run.number].error if has_score else math.inf
        return error if math.isfinite(error) else math.inf

    evaluation_sets = [evaluation_set for evaluation_set, _ in groups if evaluation_set]
    has_captions = len(evaluation_sets) > 1 or bool(stale_numbers)
    targets = {evaluation_set.target for evaluation_set in evaluation_sets}
    metrics = {evaluation_set.metric for evaluation_set in evaluation_sets}
    entries = []
    for (evaluation_set, is_stale), group_runs in groups.items():
        if evaluation_set and has_captions:
            entries.append(
                _build_group_entry(evaluation_set, is_stale, len(targets) > 1, len(metrics) > 1)
            )
        # Only validation errors are ranked, because overfitting lowers the training error.
        is_ranked = (
            evaluation_set is not None
            and evaluation_set.partition is Partition.VALIDATION
            and len(group_runs) > 1
        )
        min_error = min(map(get_error, group_runs)) if is_ranked else None
        for run in sorted(group_runs, key=get_error) if sort_by_error else group_runs:
            is_best = get_error(run) == min_error != math.inf
            entries.append(
                _build_run_entry(
                    run, evaluation_set, get_error(run), is_best, run.number in stale_numbers
                )
            )
    labels = {run.design.family.error_label for run in runs}
    heading = labels.pop() if len(labels) == 1 else gettext("error")
    if evaluation_sets and not has_captions:
        heading = gettext(
            "{partition} {metric}", partition=evaluation_sets[0].label, metric=heading
        )
    if len(targets) == 1 and any(score.evaluation_key.is_transformed for score in scores.values()):
        heading = gettext("{metric} of {target}", metric=heading, target=evaluation_sets[0].target)
    return heading, entries


def _build_group_entry(
    evaluation_set: EvaluationSetKey, is_stale: bool, include_target: bool, include_metric: bool
) -> RunListEntry:
    prefixes = [gettext("old data")] * is_stale + [evaluation_set.target] * include_target
    caption = ngettext(
        "{partition} {metric}, {count:,} row",
        "{partition} {metric}, {count:,} rows",
        evaluation_set.row_count,
        partition=evaluation_set.label,
        metric=evaluation_set.metric if include_metric else gettext("error"),
    )
    text = " · ".join([*prefixes, caption])
    tooltip = gettext(
        "These runs were trained and scored on the same rows. Others cannot be ranked with them."
    )
    return RunListEntry(None, (text, "", ""), f"{text}\n{tooltip}")


def _build_run_entry(
    run: Run, evaluation_set: EvaluationSetKey | None, error: float, is_best: bool, is_stale: bool
) -> RunListEntry:
    error_text = format_number(error, 5) if evaluation_set else "…"
    if not run.has_ended:
        error_text = gettext("training…")
    elif run.outcome in _FAILURE_LABELS:
        error_text = _FAILURE_LABELS[run.outcome]
    tooltip_lines = [
        f"{run.title} · {run.estimator.label} · {run.method_label}",
        describe_origin(run),
        run.message if run.has_ended else "",
        gettext("The lowest validation error.") if is_best else "",
        gettext("The data has changed since this run.") if is_stale else "",
        gettext("Hidden from other runs' panes.") if run.is_hidden else "",
    ]
    method_label = run.method_label
    method_text = "" if run.name.casefold() == method_label.casefold() else method_label
    cell_texts = (run.name or str(run.number), method_text, error_text)
    return RunListEntry(run, cell_texts, "\n".join(filter(None, tooltip_lines)), is_best, is_stale)
