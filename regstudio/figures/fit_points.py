"""The part of the fit pane that does not depend on a run: points, replicate means and axes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.row_names import get_row_name
from regstudio.figures.density import DENSITY_THRESHOLD
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.level_points import build_level_points, get_level_style, iterate_level_rows
from regstudio.figures.levels import (
    REMAINDER_COLOR,
    Grouping,
    Level,
    build_grouping,
    describe_grouping,
)
from regstudio.figures.limits import compute_limits
from regstudio.figures.log_axes import (
    build_log_axis,
    clip_to_log_axis,
    count_undrawable_points,
    to_axis_positions,
)
from regstudio.figures.outcomes import (
    bin_proportions,
    build_probability_axis,
    build_proportion_layers,
    get_target_positions,
    is_jittered,
    scale_points_by_size,
)
from regstudio.figures.palette import get_run_color
from regstudio.figures.replicates import (
    MAX_MEAN_COUNT,
    ReplicateSummary,
    summarize_replicates,
)
from regstudio.figures.row_points import (
    build_feature_axis,
    build_partition_points,
    get_feature_values,
)
from regstudio.figures.spec import Axis, Corner, Layer, Points, Segments
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.training.run import Run

_X_MARGIN, _Y_MARGIN = 0.05, 0.08
_DODGE_WIDTH = 0.5
"""The part of a categorical axis' unit over which the levels of another category are spread."""
_REPLICATE_ROW_OPACITY = 0.25
_NO_VALUES = np.empty(0)


@dataclass(frozen=True)
class PointOptions:
    feature_index: int
    partitions: tuple[Partition, ...]
    include_excluded: bool
    color_column: str = ""
    is_log_x: bool = False
    is_log_y: bool = False
    replicate_kind: str = ""
    replicate_label: str = ""
    confidence: float = 0.95
    shows_proportions: bool = False


@dataclass(frozen=True, eq=False)
class FitPoints:
    layers: tuple[Layer, ...]
    mean_layers: tuple[Layer, ...]
    """The means and error bars of replicates, which are drawn over the curves."""
    x_axis: Axis
    y_axis: Axis
    legend_corner: Corner
    x: Floats
    """The position of each visible row of the design."""
    grouping: Grouping | None
    level_offsets: Floats
    """The shift of each level along a categorical axis."""
    notes: tuple[str, ...]
    warning: str
    """The statement of what cannot be drawn, or empty."""

    def get_curve_color(self, run: Run) -> str:
        """Return the color of a curve for all rows, which must not be mistaken for a level's."""
        return "ink" if self.grouping else get_run_color(run)


@memoize
def build_feature_points(
    design: Design, index: int, partitions: tuple[Partition, ...], include_excluded: bool
) -> tuple[list[Points], Axis, Axis, Corner]:
    """Return a layer per partition, linear axes and the legend corner for the feature `index`."""
    x = get_feature_values(design, index, design.X)
    points = [
        _build_target_points(design, partition, x, design.get_slice(partition))
        for partition in partitions
    ]
    table = design.source.table
    excluded_indices = table.get_row_indices(design.source.excluded_row_ids)
    if include_excluded and len(excluded_indices):
        points.append(
            Points(
                get_feature_values(design, index, design.encode_rows(table, excluded_indices)),
                design.target.encode_rows(table, excluded_indices),
                size=8,
                symbol="cross",
                row_ids=table.row_ids[excluded_indices],
                get_row_name=partial(get_row_name, design),
                color="error",
                opacity=0.8,
                label=gettext("excluded"),
                key="excluded",
            )
        )
    x_axis = build_feature_axis(design.variables[index], *(layer.x for layer in points))
    y_limits = compute_limits(*(layer.y for layer in points), margin=_Y_MARGIN)
    y_axis = Axis(design.target.label, y_limits)
    if design.target.outcomes:
        y_axis = build_probability_axis(design)
    corner = choose_legend_corner(x_axis, y_axis, ((layer.x, layer.y) for layer in points))
    return points, x_axis, y_axis, corner


def _build_target_points(
    design: Design, partition: Partition, x: Floats, rows: Ints | slice
) -> Points:
    """Return the target of `rows` against `x`, which has a value for each row of the design."""
    points = build_partition_points(
        design, partition, x[rows], get_target_positions(design)[rows], rows
    )
    return replace(points, is_y_jittered=is_jittered(design))


@memoize
def build_fit_points(design: Design, options: PointOptions) -> FitPoints:
    index, partition_count = options.feature_index, len(options.partitions)
    points, x_axis, y_axis, _ = build_feature_points(
        design, index, options.partitions, options.include_excluded
    )
    if options.is_log_x:
        x_values = (layer.x for layer in points)
        x_axis = build_log_axis(x_axis, *x_values, margin=_X_MARGIN, allow_zero=True)
        points = [replace(layer, x=to_axis_positions(x_axis, layer.x)) for layer in points]
    rows = slice(design.get_slice(options.partitions[-1]).stop)
    x = to_axis_positions(x_axis, get_feature_values(design, index, design.X[rows]))
    y = design.y[rows]
    grouping = build_grouping(design, options.color_column) if options.color_column else None
    level_offsets = _compute_level_offsets(design, index, grouping)
    if grouping:
        x = x + level_offsets[grouping.codes[rows]] if level_offsets.any() else x
        build_points = partial(_build_target_points, design, Partition.TRAIN, x)
        level_points = build_level_points(design, grouping, np.arange(len(x)), build_points)
        points = [*level_points, *points[partition_count:]]

    summaries, warnings = _summarize_levels(design, options, grouping, x, y), []
    if sum(len(summary.x) for _, summary in summaries) > MAX_MEAN_COUNT:
        summaries = []
        warnings.append(gettext("no means: more than {count:,} groups", count=MAX_MEAN_COUNT))
    y_values = [layer.y for layer in points]
    y_values += [s.means + sign * s.margins for _, s in summaries for sign in (-1, 1)]
    if options.is_log_y:
        y_axis = build_log_axis(y_axis, *y_values, margin=_Y_MARGIN)
    elif summaries:
        y_axis = replace(y_axis, limits=compute_limits(*y_values, margin=_Y_MARGIN))
    if count := sum(count_undrawable_points(x_axis, y_axis, layer.x, layer.y) for layer in points):
        warnings.append(
            ngettext(
                "{count:,} point ≤ 0 not shown on the log axis",
                "{count:,} points ≤ 0 not shown on the log axis",
                count,
            )
        )
    corner = choose_legend_corner(x_axis, y_axis, ((layer.x, layer.y) for layer in points))
    layers = tuple(map(_fade_points, points) if summaries else points)
    mean_layers = tuple(_build_means(summaries, options, y_axis)) if summaries else ()
    notes: tuple[str, ...] = (describe_grouping(grouping),) if grouping else ()
    if options.shows_proportions:
        mean_layers = tuple(_build_proportions(design, options, grouping, x))
    if design.sizes is not None and len(x) <= DENSITY_THRESHOLD:
        layers = tuple(part for layer in layers for part in scale_points_by_size(design, layer))
        notes += (gettext("point areas follow {column}", column=design.target.size_column),)
    warning = " · ".join(warnings)
    return FitPoints(
        layers, mean_layers, x_axis, y_axis, corner, x, grouping, level_offsets, notes, warning
    )


def _compute_level_offsets(design: Design, index: int, grouping: Grouping | None) -> Floats:
    count = len(grouping.levels) if grouping else 1
    if not (grouping and design.variables[index].levels) or grouping.variable_index == index:
        return np.zeros(count)
    return (np.arange(count) - (count - 1) / 2) * _DODGE_WIDTH / count


def _summarize_levels(
    design: Design, options: PointOptions, grouping: Grouping | None, x: Floats, y: Floats
) -> list[tuple[Level | None, ReplicateSummary]]:
    if not options.replicate_kind:
        return []
    summarize = partial(
        summarize_replicates, kind=options.replicate_kind, confidence=options.confidence
    )
    if grouping is None:
        return [(None, summarize(x, y))]
    return [
        (level, summarize(x[indices], y[indices]))
        for level, indices in iterate_level_rows(grouping, np.arange(len(x)))
        if level.color != REMAINDER_COLOR
    ]


def _build_proportions(
    design: Design, options: PointOptions, grouping: Grouping | None, x: Floats
) -> Iterator[Layer]:
    """Yield the binned proportions of each level, then their legend entry."""
    groups: list[tuple[Level | None, Ints]] = [(None, np.arange(len(x)))]
    if grouping:
        groups = list(iterate_level_rows(grouping, np.arange(len(x))))
    for level, indices in groups:
        rows = indices[x[indices] > 0] if options.is_log_x else indices
        if len(rows) and not (level and level.color == REMAINDER_COLOR):
            positions = np.log(x[rows]) if options.is_log_x else x[rows]
            weights = design.case_weights[rows]
            bins = bin_proportions(positions, design.y[rows], weights, options.confidence)
            bins = replace(bins, x=np.exp(bins.x)) if options.is_log_x else bins
            yield from build_proportion_layers(bins, get_level_style(level))
    label = gettext("binned proportion")
    yield Points(_NO_VALUES, _NO_VALUES, is_hollow=True, label=label, key="proportions")


def _fade_points(points: Points) -> Points:
    if points.row_ids is None or points.key == "excluded":
        return points
    return replace(points, size=min(points.size, 5), opacity=_REPLICATE_ROW_OPACITY)


def _build_means(
    summaries: list[tuple[Level | None, ReplicateSummary]], options: PointOptions, y_axis: Axis
) -> Iterator[Layer]:
    for level, summary in summaries:
        has_bar = summary.counts > 1
        ends = summary.means[has_bar, None] + summary.margins[has_bar, None] * [-1, 1]
        yield Segments(
            np.repeat(summary.x[has_bar, None], 2, axis=1),
            clip_to_log_axis(y_axis, ends),
            1.3,
            cap_length=7,
            key=options.replicate_kind,
            **get_level_style(level),
        )
        yield Points(
            summary.x,
            summary.means,
            8,
            level.symbol if level else "dot",
            label=level.label if level else "",
            key="means",
            tooltip=partial(_format_mean_tooltip, summary),
            **get_level_style(level),
        )
    no_segments = np.empty((0, 2))
    label, key = options.replicate_label, options.replicate_kind
    yield Segments(no_segments, no_segments, 1.3, cap_length=7, label=label, key=key)


def _format_mean_tooltip(summary: ReplicateSummary, index: int) -> str:
    return ngettext(
        "{mean} from {count:,} row",
        "{mean} ± {margin} from {count:,} rows",
        int(summary.counts[index]),
        mean=format_number(summary.means[index], 5),
        margin=format_number(summary.margins[index], 3),
    )
