"""Rows drawn with a color and a symbol per level of a category."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regstudio.arrays import Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures.density import DENSITY_THRESHOLD
from regstudio.figures.levels import (
    REMAINDER_COLOR,
    Grouping,
    Level,
    build_grouping,
    create_color_choice,
)
from regstudio.figures.row_points import build_partition_points, sample_row_indices
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Choice, Points
from regstudio.i18n import gettext


def iterate_level_rows(grouping: Grouping, rows: Ints) -> Iterator[tuple[Level, Ints]]:
    """Yield each level that occurs in the design's `rows`, with the indices of its rows."""
    codes = grouping.codes[rows].astype(np.uint8)
    for code, level in enumerate(grouping.levels):
        if len(level_rows := rows[codes == code]):
            yield level, level_rows


def get_level_style(level: Level | None) -> dict[str, Any]:
    return {"color": level.color, "level_key": level.key} if level else {"color": "ink"}


def build_level_points(
    design: Design, grouping: Grouping, rows: Ints, build_points: Callable[[Ints], Points]
) -> list[Points]:
    """Return a layer per level for the training rows, and a hollow one for the held-out rows.

    `rows` are ascending indices in the design. `build_points` draws a subset of them.
    """
    training_count = int(np.searchsorted(rows, design.row_counts[Partition.TRAIN]))
    layers: list[Points] = []
    for subset, is_held_out in ((rows[:training_count], False), (rows[training_count:], True)):
        for level, indices in iterate_level_rows(grouping, subset):
            points = build_points(indices)
            layers.append(
                replace(
                    points,
                    size=max(points.size, 6 if len(rows) <= 1000 else 4)
                    + 3 * (level.symbol == "star"),
                    opacity=max(points.opacity, 0.7),
                    symbol=level.symbol,
                    is_hollow=is_held_out,
                    label=level.label,
                    name=level.name,
                    key="held-out" if is_held_out else points.key,
                    **get_level_style(level),
                )
            )
    if len(rows) > DENSITY_THRESHOLD:
        layers = [replace(layer, marker_share=1 / len(layers)) for layer in layers]
    # Draw the pooled levels first, so that they do not cover the others.
    layers.sort(key=lambda layer: layer.color != REMAINDER_COLOR)
    if len(rows) > training_count:
        empty, label = np.empty(0), gettext("held out")
        layers.append(
            Points(empty, empty, is_hollow=True, color="muted", label=label, key="held-out")
        )
    return layers


def apply_color_choice(
    scene: Scene, settings: PaneSettings, points: Sequence[Points]
) -> tuple[Sequence[Points], tuple[Choice, ...]]:
    """Return `points` regrouped by the category of the choice `color`, and that choice if any.

    `points` has a layer for each of `scene.partitions`: all of its rows at the final step, and
    otherwise those of `sample_row_indices`.
    """
    design = scene.design
    if (choice := create_color_choice(design, settings)) is None:
        return points, ()
    if not choice.value:
        return points, (choice,)
    x = np.concatenate([layer.x for layer in points])
    y = np.concatenate([layer.y for layer in points])
    rows = np.arange(len(x))
    if not scene.is_at_final_step:
        rows = np.concatenate([sample_row_indices(design, part) for part in scene.partitions])

    def build_points(level_rows: Ints) -> Points:
        indices = np.searchsorted(rows, level_rows)
        return build_partition_points(design, Partition.TRAIN, x[indices], y[indices], level_rows)

    grouping = build_grouping(design, choice.value)
    return build_level_points(design, grouping, rows, build_points), (choice,)
