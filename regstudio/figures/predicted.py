"""Predicted against actual values, with the identity line."""

from functools import partial

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures.color_scale import HIGH_COLOR, LOW_COLOR
from regstudio.figures.level_points import apply_color_choice
from regstudio.figures.limits import compute_limits
from regstudio.figures.row_points import (
    MAX_ANIMATED_ROWS,
    build_partition_points,
    sample_row_indices,
    truncate_label,
)
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Line, Plot, Polygons, create_tooltip
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.training.run import Run

_BIN_COUNT = 20
_MAX_LABEL_LENGTH = 24


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    run, design = scene.run, scene.design
    if run is None:
        return Figure(
            gettext(
                "Press Train to see predictions close in on the actual values here, step by step."
            )
        )
    if design.target.outcomes:
        return _build_outcome_figure(scene, run)
    diagonal = _build_identity_line(design, scene.partitions)
    points = []
    for partition in scene.partitions:
        row_indices: slice | Ints
        if scene.is_at_final_step:
            row_indices = design.get_slice(partition)
            predicted = get_fit_result(run, scene.step).predict_partition(partition)
        else:
            row_indices = sample_row_indices(design, partition)
            predicted = get_fit_result(run, scene.step).predict_mean(design.X[row_indices])
        points.append(
            build_partition_points(
                design, partition, design.untransformed_y[row_indices], predicted, row_indices
            )
        )

    limits = (float(diagonal.x[0]), float(diagonal.x[1]))
    has_final_predictions = scene.is_at_final_step and run.outcome != "diverged"
    y_limits = (
        compute_limits(diagonal.x, *(layer.y for layer in points), margin=0)
        if has_final_predictions
        else limits
    )
    name = design.target.label if design.target.size_column else design.target.column
    axes = (
        Axis(gettext("actual {target}", target=name), limits),
        Axis(gettext("predicted {target}", target=name), y_limits),
    )
    point_count = sum(len(layer.x) for layer in points)
    layers, choices = apply_color_choice(scene, settings, points)
    plot = Plot(*axes, (diagonal, *layers), "upper left")
    return Figure(_format_caption(scene, point_count), (plot,), choices)


def _format_caption(scene: Scene, row_count: int) -> str:
    if row_count < sum(scene.design.row_counts[partition] for partition in scene.partitions):
        return ngettext("a sample of {count:,} row", "a sample of {count:,} rows", row_count)
    return ngettext("{count:,} row", "{count:,} rows", row_count)


def _build_outcome_figure(scene: Scene, run: Run) -> Figure:
    """Return a histogram of the predicted probability per outcome, the event's upward."""
    design, result, row_count = scene.design, get_fit_result(run, scene.step), 0
    edges = np.linspace(0, 1, _BIN_COUNT + 1)
    x = np.column_stack([edges[:-1], edges[1:]])[:, [0, 1, 1, 0]] + np.array([1, -1, -1, 1]) * 0.002
    layers: list[Polygons] = []
    for outcome, sign, color in ((1, 1, HIGH_COLOR), (0, -1, LOW_COLOR)):
        rows = _select_outcome_rows(design, scene.partitions[-1], outcome, scene.is_at_final_step)
        predicted = np.nan_to_num(result.get_fitted_values(rows), nan=0.5).clip(0, 1)
        bins = np.minimum((predicted * _BIN_COUNT).astype(np.intp), _BIN_COUNT - 1)
        totals = np.bincount(bins, design.case_weights[rows], _BIN_COUNT)
        shares, row_count = totals / (totals.sum() or 1), row_count + len(rows)
        label = f"{design.target.column} = {design.target.outcomes[outcome]}"
        layers.append(
            Polygons(
                x,
                sign * shares[:, None] * [0, 0, 1, 1],
                color=color,
                opacity=0.75,
                label=truncate_label(label, _MAX_LABEL_LENGTH),
                key="event" if outcome else "other",
                tooltip=partial(_format_bar_tooltip, label, shares),
            )
        )
    # The limit has few values, so that the axis is stable during playback.
    max_share = max(float(np.abs(layer.y).max()) for layer in layers)
    limit = next(value for value in (0.25, 0.5, 1.0) if max_share <= value + 1e-9)
    ticks = tuple((limit * k / 2, f"{abs(100 * limit * k / 2):g}%") for k in range(-2, 3))
    plot = Plot(
        Axis(gettext("predicted {target}", target=design.target.mean_label), (-0.02, 1.02)),
        Axis(gettext("share of outcome"), (-1.08 * limit, 1.08 * limit), ticks=ticks),
        tuple(layers),
        "lower right",
    )
    return Figure(_format_caption(scene, row_count), (plot,))


@memoize
def _select_outcome_rows(
    design: Design, last_partition: Partition, outcome: int, is_complete: bool
) -> Ints:
    """Return the visible rows with `outcome`; a sample of them unless `is_complete`."""
    rows = np.flatnonzero(design.y[: design.get_slice(last_partition).stop] == outcome)
    return rows if is_complete else rows[:: -(-2 * len(rows) // MAX_ANIMATED_ROWS) or 1]


def _format_bar_tooltip(label: str, shares: Floats, index: int) -> str:
    return gettext("{share:.1%} of the rows with {label}", share=shares[index], label=label)


@memoize
def _build_identity_line(design: Design, partitions: tuple[Partition, ...]) -> Line:
    targets = (design.untransformed_y[design.get_slice(partition)] for partition in partitions)
    limits = np.array(compute_limits(*targets))
    return Line(
        limits,
        limits,
        1.6,
        is_dashed=True,
        color="target",
        name="perfect prediction",
        tooltip=create_tooltip(gettext("perfect prediction")),
    )


PANE = Pane(
    "predicted",
    gettext("Predicted against actual"),
    build_figure,
    is_slow=lambda scene: scene.is_at_final_step and len(scene.design.y) > 10 * MAX_ANIMATED_ROWS,
)
