"""Rows of a yes/no target, or of one with trials or an exposure, on the target's axis."""

from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.design import Design
from regstudio.figures.row_points import truncate_label
from regstudio.figures.spec import Axis, Layer, Points, Segments
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize

MIN_BINNED_ROW_COUNT = 40
"""From this row count, outcomes are jittered and their binned proportions are shown."""
JITTER_WIDTH = 0.07
_PROBABILITY_LIMITS = (-0.11, 1.11)
OUTCOME_STRIP_FRACTION = 0.1
"""The fraction of the probability axis that the rows of each outcome occupy."""
_MAX_TICK_LENGTH = 12
_MIN_BIN_COUNT, _MAX_BIN_COUNT = 4, 16
_MARKER_SIZES = np.array([4.0, 5.5, 7, 9, 11, 13.5, 16])
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class BinnedProportions:
    """One entry per bin: the mean of x, the proportion of events, and its Wilson interval."""

    x: Floats
    proportions: Floats
    limits: Floats
    """Shape (bins, 2)."""
    counts: Ints


def is_jittered(design: Design) -> bool:
    return bool(design.target.outcomes) and len(design.y) >= MIN_BINNED_ROW_COUNT


@memoize
def get_target_positions(design: Design) -> Floats:
    """Return `design.y`, with outcomes jittered away from [0, 1], where the curve is."""
    if not is_jittered(design):
        return design.y
    # A function of the row id, so that a point stays in place when other rows are edited.
    offsets = JITTER_WIDTH * (np.square(design.row_ids % 10_007 + 1) * _GOLDEN_RATIO % 1)
    return freeze_array(design.y + (2 * design.y - 1) * offsets)


def build_probability_axis(design: Design) -> Axis:
    """Return the axis of a yes/no target, with the labels of its outcomes at 0 and 1."""
    other, event = (truncate_label(text, _MAX_TICK_LENGTH) for text in design.target.outcomes)
    if design.target.outcomes == ("1", "0"):
        other, event = "0", "1"  # Swapped digits would read as probabilities.
    ticks = ((0.0, other), *((value, format_number(value)) for value in (0.25, 0.5, 0.75)))
    return Axis(design.target.mean_label, _PROBABILITY_LIMITS, ticks=(*ticks, (1.0, event)))


def scale_points_by_size(design: Design, points: Points) -> list[Points]:
    """Split `points` into layers whose marker areas follow the trials or exposure of their rows."""
    table, name = design.source.table, design.target.size_column
    if name is None or design.sizes is None or points.row_ids is None or points.key == "excluded":
        return [points]
    if not len(points.x) or design.sizes.min() == design.sizes.max():
        return [points]
    sizes = table.get_column(name).values[table.get_row_indices(points.row_ids)]
    diameters = np.sqrt(sizes / design.sizes.max()) * _MARKER_SIZES[-1]
    classes = np.abs(diameters[:, None] - _MARKER_SIZES).argmin(axis=1)
    scale, layers = max(points.size, 5) / 7, []
    size_classes = np.unique(classes)[::-1]
    for size_class in size_classes:
        mask = classes == size_class
        layers.append(
            replace(
                points,
                x=points.x[mask],
                y=points.y[mask],
                row_ids=points.row_ids[mask],
                size=max(float(_MARKER_SIZES[size_class]) * scale, 3),
                opacity=min(points.opacity, 0.7),
                label=points.label if size_class == size_classes[len(size_classes) // 2] else "",
            )
        )
    return layers


def bin_proportions(x: Floats, y: Floats, weights: Floats, confidence: float) -> BinnedProportions:
    """Return the weighted proportion of events at each distinct `x` or, if many, in bins of it.

    The bins are even in the mean of `x`'s rank and its position in its range. They therefore
    resolve a sparse tail, where rare events occur, and are not all spent on an outlier.
    """
    values, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    bin_count = min(max(round(len(x) ** 0.5 / 2), _MIN_BIN_COUNT), _MAX_BIN_COUNT)
    if len(values) > max(bin_count, min(2 * _MAX_BIN_COUNT, len(x) // 10)):
        ranks = (np.cumsum(counts) - counts / 2) / len(x)
        positions = (ranks + (values - values[0]) / (values[-1] - values[0])) / 2
        codes = np.unique((positions * bin_count).astype(np.intp), return_inverse=True)[1][codes]
    totals = np.bincount(codes, weights)
    proportions = np.bincount(codes, weights * y) / totals
    # Wilson's interval, at Kish's effective sample size.
    ratios = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / totals**2
    ratios *= np.bincount(codes, weights**2)
    margins = np.sqrt(np.maximum(ratios * proportions * (1 - proportions), 0) + ratios**2 / 4)
    limits = (proportions + ratios / 2)[:, None] + margins[:, None] * [-1, 1]
    return BinnedProportions(
        np.bincount(codes, weights * x) / totals,
        proportions,
        (limits / (1 + ratios[:, None])).clip(0, 1),
        np.bincount(codes),
    )


def build_proportion_layers(bins: BinnedProportions, style: dict[str, Any]) -> list[Layer]:
    """Return hollow markers with error bars. `style` holds the color and any `level_key`."""
    x, tooltip = np.repeat(bins.x[:, None], 2, axis=1), partial(_format_bin_tooltip, bins)
    return [
        Segments(x, bins.limits, 1, opacity=0.5, key="proportions", tooltip=tooltip, **style),
        Points(
            bins.x, bins.proportions, 7, is_hollow=True, key="proportions", tooltip=tooltip, **style
        ),
    ]


def _format_bin_tooltip(bins: BinnedProportions, index: int) -> str:
    return gettext(
        "proportion {value} ({low} to {high}), rows: {count:,}",
        value=format_number(bins.proportions[index], 3),
        low=format_number(bins.limits[index, 0], 3),
        high=format_number(bins.limits[index, 1], 3),
        count=int(bins.counts[index]),
    )
