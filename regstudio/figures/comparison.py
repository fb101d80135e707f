"""The comparison panes: validation error by model and fold, and error against a swept option."""

import numpy as np

from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY, CandidateResult, Comparison
from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.palette import PARTITION_COLORS, PARTITION_SYMBOLS
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    Polygons,
    Rule,
    Segments,
    create_tooltip,
)
from regstudio.formatting import format_number
from regstudio.i18n import gettext

_LOG_AXIS_THRESHOLD = 30
"""Errors that differ by more than this factor are shown on a logarithmic axis."""
_MAX_ERROR_RATIO = 1e4
"""The axis limits exclude errors that differ from the lowest by more than this factor."""


def find_nearest_entry(comparison: Comparison, x: float, y: float) -> CandidateResult:
    """Return the entry of `comparison` nearest to the data coordinates (x, y) in its pane."""
    if comparison.sweep_axis is None:
        return comparison.ranked_entries[min(max(round(-y), 0), len(comparison.ranked_entries) - 1)]
    return min(comparison.entries, key=lambda entry: abs(entry.candidate.sweep_value - x))


def _build_ranking_figure(scene: Scene, settings: PaneSettings) -> Figure:
    comparison = scene.comparisons.get(RANKING_KEY)
    if comparison is None or not (entries := comparison.ranked_entries):
        return Figure(gettext("Each model's error on each fold appears here."))
    y_positions = -np.arange(len(entries), dtype=float)
    fold_errors = np.array(
        [[score.error for score in entry.validation_scores] for entry in entries]
    )
    means, fold_count = fold_errors.mean(axis=1), fold_errors.shape[1]
    labels = [entry.candidate.label for entry in entries]
    x_axis = _build_error_axis(
        gettext(
            "validation {metric} of {target}",
            metric=comparison.error_label,
            target=comparison.target,
        ),
        fold_errors,
    )
    layers = (
        Rule(means[0], is_vertical=True, is_dashed=True, color="target"),
        Segments(
            np.column_stack([fold_errors.min(axis=1), fold_errors.max(axis=1)]),
            np.column_stack([y_positions, y_positions]),
            color="muted",
            opacity=0.6,
        ),
        Points(
            fold_errors.ravel(),
            y_positions.repeat(fold_count),
            5,
            color="muted",
            opacity=0.6,
            tooltip=lambda index: gettext(
                "Fold {number} of {count}", number=index % fold_count + 1, count=fold_count
            ),
        ),
        Points(
            means,
            y_positions,
            10,
            color="accent",
            name="mean of the folds",
            tooltip=create_tooltip(gettext("mean of the folds")),
        ),
    )
    y_axis = Axis(
        "",
        (y_positions[-1] - 0.7, 0.7),
        ticks=tuple(zip(y_positions.tolist(), labels, strict=True)),
    )
    caption = gettext("each fold, and their mean")
    hint = " · ".join([caption, gettext("click to train")])
    return Figure(caption, (Plot(x_axis, y_axis, layers),), hint=hint)


def _build_sweep_figure(scene: Scene, settings: PaneSettings) -> Figure:
    comparison = scene.comparisons.get(SWEEP_KEY)
    if comparison is None or comparison.sweep_axis is None or not comparison.ranked_entries:
        return Figure(gettext("Training and validation error against the setting appear here."))
    entries, sweep_axis = comparison.entries, comparison.sweep_axis
    best_entry = comparison.ranked_entries[0]
    x = np.array([entry.candidate.sweep_value for entry in entries])
    validation_errors, training_errors = np.array(
        [(entry.error, entry.training_error) for entry in entries]
    ).T
    x_axis = Axis(
        sweep_axis.label,
        compute_limits(x, is_log=sweep_axis.is_log),
        sweep_axis.is_log,
        is_integer=not sweep_axis.is_log,
    )
    y_axis = _build_error_axis(
        gettext("{metric} of {target}", metric=comparison.error_label, target=comparison.target),
        validation_errors,
        training_errors,
    )
    layers: list[Layer] = []
    if comparison.fold_count > 1:
        layers.append(_build_fold_band([entry for entry in entries if entry.validation_scores]))
    for name, partition, y in (
        ("training", Partition.TRAIN, training_errors),
        ("validation", Partition.VALIDATION, validation_errors),
    ):
        color, symbol = PARTITION_COLORS[partition], PARTITION_SYMBOLS[partition]
        tooltip = create_tooltip(partition.label)
        layers.append(Line(x, y, color=color, label=partition.label, key=name))
        layers.append(Points(x, y, 8, symbol, color=color, name=name, tooltip=tooltip))
    best_point = np.array([best_entry.candidate.sweep_value]), np.array([best_entry.error])
    layers.append(
        Points(*best_point, 17, "ring", color="target", label=gettext("lowest"), key="lowest")
    )
    if failed_entries := [entry for entry in entries if entry.error_message]:
        failed_x = np.array([entry.candidate.sweep_value for entry in failed_entries])
        failed_y = np.full(
            len(failed_entries),
            min(compute_extent(validation_errors, training_errors)[1], y_axis.limits[1]),
        )
        layers.append(
            Points(
                failed_x,
                failed_y,
                10,
                "cross",
                color="error",
                label=gettext("no result"),
                key="no result",
                tooltip=lambda index: failed_entries[index].error_message,
            )
        )
    corner = choose_legend_corner(x_axis, y_axis, [(x, validation_errors), (x, training_errors)])
    caption = gettext(
        "lowest at {option} {value}: {error}",
        option=sweep_axis.label,
        value=best_entry.candidate.label,
        error=format_number(best_entry.error),
    )
    hint = " · ".join([caption, gettext("click a point to open its run")])
    plot = Plot(x_axis, y_axis, tuple(layers), corner)
    return Figure(caption, (plot,), hint=hint)


def _build_fold_band(entries: list[CandidateResult]) -> Polygons:
    """Return the band from the minimum to the maximum fold error of each entry."""
    x = np.array([entry.candidate.sweep_value for entry in entries])
    fold_errors = np.array(
        [[score.error for score in entry.validation_scores] for entry in entries]
    )
    y = np.append(fold_errors.min(axis=1), fold_errors.max(axis=1)[::-1])
    outline = np.append(x, x[::-1])
    return Polygons(
        outline[None],
        y[None],
        color="validation",
        opacity=0.15,
        label=gettext("folds"),
        key="folds",
    )


def _build_error_axis(label: str, validation_errors: Floats, *other_errors: Floats) -> Axis:
    min_error = compute_extent(validation_errors, positive_only=True)[0]
    low, high = compute_extent(validation_errors, *other_errors, positive_only=True)
    low, high = max(low, min_error / _MAX_ERROR_RATIO), min(high, min_error * _MAX_ERROR_RATIO)
    is_log = high > _LOG_AXIS_THRESHOLD * min_error
    return Axis(label, compute_limits(low, high, is_log=is_log, margin=0.07), is_log)


RANKING_PANE = Pane(
    RANKING_KEY,
    gettext("Ranking"),
    _build_ranking_figure,
    lambda scene: RANKING_KEY in scene.comparisons,
    needs_run=False,
)
SWEEP_PANE = Pane(
    SWEEP_KEY,
    gettext("Sweep"),
    _build_sweep_figure,
    lambda scene: SWEEP_KEY in scene.comparisons,
    needs_run=False,
)
