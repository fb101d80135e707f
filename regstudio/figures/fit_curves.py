"""The design rows at which the fit pane evaluates a model, and the lines through them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.figures.fit_points import FitPoints, PointOptions, build_fit_points
from regstudio.figures.levels import Level
from regstudio.figures.limits import compute_extent
from regstudio.figures.log_axes import sample_axis, to_data_values
from regstudio.figures.row_points import build_feature_grid
from regstudio.figures.spec import Range
from regstudio.memo import memoize

CURVE_POINT_COUNT = 160
DENSE_CURVE_POINT_COUNT = 2_400


@dataclass(frozen=True, eq=False)
class CurveGrid:
    """The vertices of one or more disconnected pieces of a curve."""

    x: Floats
    """The axis position of each vertex."""
    X: Floats
    """The design rows: one per vertex, unless `row_starts` is given."""
    pieces: tuple[tuple[Level | None, slice], ...]
    """The level and the vertices of each piece."""
    row_starts: Ints | None = None
    """The first row of each vertex, whose value is the mean over its rows."""
    is_sample: bool = False

    @property
    def levels(self) -> list[Level | None]:
        return list(dict.fromkeys(level for level, _ in self.pieces))

    def average_rows(self, values: Floats) -> Floats:
        """Return one value per vertex for `values`, which has one per row of `X`."""
        if self.row_starts is None:
            return values
        counts = np.diff(self.row_starts, append=len(values))
        means: Floats = np.add.reduceat(values, self.row_starts) / counts
        return means

    def join_pieces(self, y: Floats, levels: list[Level | None]) -> tuple[Floats, Floats]:
        """Return the coordinates of the pieces of `levels`, separated by NaN."""
        slices = [vertices for level, vertices in self.pieces if level in levels]
        if len(slices) == 1:
            return self.x[slices[0]], y[slices[0]]
        x, y = (
            np.concatenate([np.append(values[vertices], np.nan) for vertices in slices])[:-1]
            for values in (self.x, y)
        )
        return x, y


@memoize
def build_curve_grid(design: Design, index: int, x_range: Range) -> tuple[Floats, Floats]:
    """Return positions in `x_range` for the feature at `index`, and their design matrix."""
    levels = design.variables[index].levels
    x = np.arange(len(levels), dtype=float) if levels else np.linspace(*x_range, CURVE_POINT_COUNT)
    return x, build_feature_grid(design, index, x)


@memoize
def build_level_grid(
    design: Design, options: PointOptions, x_range: Range, point_count: int
) -> CurveGrid:
    """Return a curve per level if the color column is another feature, and otherwise one curve.

    A level's curve covers the extent of its rows. All other features are at their training means.
    """
    points, index = build_fit_points(design, options), options.feature_index
    grouping, blocks = points.grouping, []
    for level, offset, level_range in _iterate_level_ranges(design, options, x_range):
        if level_count := len(design.variables[index].levels):
            pieces = [np.arange(level_count, dtype=float)]
        else:
            pieces = sample_axis(points.x_axis, level_range, point_count)
        for x in pieces:
            X = build_feature_grid(design, index, to_data_values(points.x_axis, x))
            if level and grouping and grouping.variable_index is not None:
                inputs = X[:, compute_input_slices(design.variables)[grouping.variable_index]]
                level_indices = np.full(len(x), level.model_index, float)
                design.variables[grouping.variable_index].write_inputs(level_indices, inputs)
            blocks.append((level, x + offset, X))
    if not blocks:
        return CurveGrid(np.empty(0), design.X[:0], ((None, slice(0, 0)),))
    levels, positions, matrices = zip(*blocks, strict=True)
    slices = _list_slices([len(x) for x in positions])
    return CurveGrid(
        np.concatenate(positions), np.concatenate(matrices), tuple(zip(levels, slices, strict=True))
    )


def _iterate_level_ranges(
    design: Design, options: PointOptions, x_range: Range
) -> Iterator[tuple[Level | None, float, Range]]:
    """Yield each level that has a curve, its offset along the axis, and its visible extent."""
    points = build_fit_points(design, options)
    if not points.grouping or points.grouping.variable_index in (None, options.feature_index):
        yield None, 0.0, x_range
        return
    extents = _compute_level_extents(design, options)
    for level, offset, (low, high) in zip(
        points.grouping.levels, points.level_offsets.tolist(), extents, strict=True
    ):
        if low < high:
            low, high = max(low, x_range[0]), min(high, x_range[1])
        else:
            low, high = x_range
        if level.model_index is not None and low < high:
            yield level, offset, (low, high)


@memoize
def _compute_level_extents(design: Design, options: PointOptions) -> list[Range]:
    points = build_fit_points(design, options)
    assert points.grouping is not None
    codes = points.grouping.codes[: len(points.x)].astype(np.uint8)
    return [
        compute_extent(points.x[codes == code], positive_only=options.is_log_x)
        for code in range(len(points.grouping.levels))
    ]


@memoize
def build_series_grid(
    design: Design, options: PointOptions, x_range: Range, max_row_count: int
) -> CurveGrid:
    """Return the visible rows in time order, or a sample of `max_row_count` of them.

    If times repeat, each level gets a series, in which rows of the same time share a vertex.
    """
    points = build_fit_points(design, options)
    order, times = _sort_rows_by_time(design, options)
    start, stop = times.searchsorted(x_range)
    # The first time on either side of `x_range` extends the line to the edges of the plot.
    start = times.searchsorted(times[max(start - 1, 0)])
    stop = times.searchsorted(times[min(stop, len(times) - 1)], "right")
    rows = order[start:stop]
    if is_sample := len(rows) > max_row_count:
        # Evenly spaced rows would alias a season whose length divides their spacing.
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), max_row_count, False))]
    if np.diff(points.x[rows]).all():
        pieces = ((None, slice(0, len(rows))),)
        return CurveGrid(points.x[rows], design.X[rows], pieces, None, is_sample)
    levels, codes = _get_series_levels(points, rows)
    level_order = np.argsort(codes, kind="stable")
    rows, codes = rows[level_order], codes[level_order]
    x = points.x[rows]
    starts = np.flatnonzero(np.append(True, (np.diff(x) != 0) | (np.diff(codes) != 0)))
    slices = _list_slices(np.bincount(codes[starts], minlength=len(levels)).tolist())
    return CurveGrid(
        x[starts],
        design.X[rows],
        tuple(zip(levels, slices, strict=True)),
        None if len(starts) == len(rows) else starts,
        is_sample,
    )


def _get_series_levels(points: FitPoints, rows: Ints) -> tuple[tuple[Level | None, ...], Ints]:
    if points.grouping is None or points.grouping.variable_index is None:
        return (None,), np.zeros(len(rows), np.intp)
    return points.grouping.levels, points.grouping.codes[rows]


@memoize
def _sort_rows_by_time(design: Design, options: PointOptions) -> tuple[Ints, Floats]:
    x = build_fit_points(design, options).x
    order = np.argsort(x, kind="stable")
    return order, x[order]


def _list_slices(lengths: list[int]) -> list[slice]:
    return [slice(*bounds) for bounds in pairwise(np.cumsum([0, *lengths]).tolist())]
