"""A plot's rectangle on the page, with its grid, ticks and axis labels."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from numpy.typing import ArrayLike

from regstudio.arrays import Floats
from regstudio.errors import InputError
from regstudio.export.drawing.painter import Box, Painter
from regstudio.export.drawing.ticks import choose_ticks
from regstudio.figures.equal_scales import equalize_axes
from regstudio.figures.spec import Axis
from regstudio.figures.ticks import Ticks, compute_minor_ticks
from regstudio.i18n import gettext

_LABEL_ROTATION_DEGREES = 40
"""The rotation of fixed tick labels that would overlap if horizontal."""


@dataclass(frozen=True)
class Frame:
    box: Box
    x: Axis
    y: Axis

    def transform_x(self, values: ArrayLike) -> Floats:
        """Convert data `values` to page coordinates; non-finite results become NaN."""
        return _transform_values(self.x, values, self.box.left, self.box.width)

    def transform_y(self, values: ArrayLike) -> Floats:
        return _transform_values(self.y, values, self.box.bottom, self.box.height)


def _transform_values(axis: Axis, values: ArrayLike, start: float, length: float) -> Floats:
    with np.errstate(all="ignore"):
        low, high = np.log10(axis.limits) if axis.is_log else axis.limits
        positions: Floats = np.subtract(
            np.log10(values) if axis.is_log else values, low, dtype=float
        )
        positions = positions * (length / (high - low)) + start
    return np.where(np.isfinite(positions), positions, np.nan)


def lay_out_frame(
    painter: Painter, bounds: Box, x_axis: Axis, y_axis: Axis, has_equal_scales: bool = False
) -> tuple[Frame, list[Artist]]:
    """Fit a plot and its labels into `bounds`. Return its frame and its background artists."""
    em = painter.em
    _check_plot_size(bounds.width - 6 * em, bounds.height - 4.5 * em, em)
    bottom = bounds.bottom + x_axis.is_visible * (1.6 + 1.5 * bool(x_axis.label)) * em
    left, top, right = bounds.left, bounds.top - 0.4 * em, bounds.right - 0.6 * em

    source_axes = x_axis, y_axis
    if has_equal_scales:
        # The width of the y labels is not yet known, so it is estimated for choosing the ticks.
        width = right - left - 4 * em * y_axis.is_visible
        x_axis, y_axis = equalize_axes(*source_axes, width, top - bottom)

    y_ticks: Ticks = []
    if y_axis.is_visible:
        y_ticks = choose_ticks(y_axis, top - bottom, lambda text: 1.6 * em, 2.5 * em)
        has_names = y_axis.ticks is not None
        max_width = (0.55 if has_names else 0.4) * bounds.width
        y_ticks = [
            (value, painter.elide_text(text, max_width, keeps_end=has_names))
            for value, text in y_ticks
        ]
        max_label_width = max((painter.measure_text(text) for _, text in y_ticks), default=0)
        # Round up to whole ems, so that small label changes do not shift an animation's plot.
        left += (max(math.ceil(max_label_width / em), 2) + 0.5 + 1.5 * bool(y_axis.label)) * em

    if has_equal_scales:
        _check_plot_size(right - left, top - bottom, em)
        x_axis, y_axis = equalize_axes(*source_axes, right - left, top - bottom)
        y_ticks = [tick for tick in y_ticks if y_axis.limits[0] <= tick[0] <= y_axis.limits[1]]

    x_ticks, is_rotated = [], False
    if x_axis.is_visible:
        x_ticks = choose_ticks(
            x_axis, right - left, lambda text: painter.measure_text(text) + 0.6 * em, 4 * em
        )
    if x_axis.ticks is not None:
        x_ticks = _subsample_ticks(x_ticks, x_axis, right - left, 1.6 * em)
        max_label_width = max(
            (painter.measure_text(painter.elide_text(text, math.inf)) for _, text in x_ticks),
            default=0,
        )
        is_rotated = max_label_width + 0.5 * em > _compute_min_spacing(
            x_ticks, x_axis, right - left
        )
        max_label_width = (
            min(max_label_width, 0.4 * bounds.height) if is_rotated else max_label_width
        )
        x_ticks = [(value, painter.elide_text(text, max_label_width)) for value, text in x_ticks]
        bottom += is_rotated * max_label_width * math.sin(math.radians(_LABEL_ROTATION_DEGREES))
    _check_plot_size(right - left, top - bottom, em)
    y_ticks = _subsample_ticks(y_ticks, y_axis, top - bottom, 1.05 * em)

    frame = Frame(Box(left, bottom, right, top), x_axis, y_axis)
    labels = [*_draw_x_labels(painter, frame, bounds, x_ticks, is_rotated)]
    labels += _draw_y_labels(painter, frame, bounds, y_ticks)
    return frame, [*_draw_grid_and_axes(painter, frame, x_ticks, y_ticks), *labels]


def _check_plot_size(width: float, height: float, em: float) -> None:
    if min(width, height) < em:
        raise InputError(
            gettext(
                "The text leaves no room for the plot. Make the figure larger or the font smaller."
            ),
            "font_size",
        )


def _compute_min_spacing(ticks: Ticks, axis: Axis, length: float) -> float:
    positions = np.sort(_transform_values(axis, [value for value, _ in ticks], 0, length))
    return float(np.diff(positions).min(initial=length))


def _subsample_ticks(ticks: Ticks, axis: Axis, length: float, min_spacing: float) -> Ticks:
    """Return every nth tick, with the smallest n that keeps them `min_spacing` apart."""
    return ticks[:: math.ceil(min_spacing / max(_compute_min_spacing(ticks, axis, length), 1e-9))]


def _draw_grid_and_axes(
    painter: Painter, frame: Frame, x_ticks: Ticks, y_ticks: Ticks
) -> list[Artist]:
    box, tick_length, gap = frame.box, 0.3 * painter.em, (math.nan, math.nan)
    grid: list[tuple[float, float]] = []
    edges: list[tuple[float, float]] = []
    if (
        frame.x.zero_break
        and box.left < (x := float(frame.transform_x(frame.x.zero_break.position))) < box.right
    ):
        edges += [(box.left, box.bottom), (x - tick_length, box.bottom), gap]
        edges += [(x + tick_length, box.bottom), (box.right, box.bottom), gap]
        for end in (x - tick_length, x + tick_length):
            dx, dy = 0.6 * tick_length, 1.3 * tick_length
            edges += [(end - dx, box.bottom - dy), (end + dx, box.bottom + dy), gap]
    elif frame.x.is_visible:
        edges += [(box.left, box.bottom), (box.right, box.bottom), gap]
    if frame.y.is_visible:
        edges += [(box.left, box.bottom), (box.left, box.top), gap]
    for x in frame.transform_x([value for value, _ in x_ticks]).tolist():
        grid += [(x, box.bottom), (x, box.top), gap]
        edges += [(x, box.bottom), (x, box.bottom - tick_length), gap]
    for y in frame.transform_y([value for value, _ in y_ticks]).tolist():
        grid += [(box.left, y), (box.right, y), gap]
        edges += [(box.left, y), (box.left - tick_length, y), gap]
    for x in frame.transform_x(compute_minor_ticks(frame.x)).tolist():
        edges += [(x, box.bottom), (x, box.bottom - 0.55 * tick_length), gap]
    for y in frame.transform_y(compute_minor_ticks(frame.y)).tolist():
        edges += [(box.left, y), (box.left - 0.55 * tick_length, y), gap]
    return [
        painter.create_line(np.array(vertices)[:, 0], np.array(vertices)[:, 1], color)
        for vertices, color in ((grid, "grid"), (edges, "muted"))
        if vertices
    ]


def _draw_x_labels(
    painter: Painter, frame: Frame, bounds: Box, ticks: Ticks, is_rotated: bool
) -> list[Artist]:
    box, em = frame.box, painter.em
    artists: list[Artist] = []
    for value, text in ticks:
        x = float(frame.transform_x(value))
        if is_rotated:
            text = painter.elide_text(
                text, (x - bounds.left + em) / math.cos(math.radians(_LABEL_ROTATION_DEGREES))
            )
            anchor = x + 0.3 * em, box.bottom - em
            artists.append(
                painter.create_text(
                    *anchor, text, "muted", ha="right", rotation=_LABEL_ROTATION_DEGREES
                )
            )
        else:
            half_width = painter.measure_text(text) / 2
            x = max(
                min(x, bounds.right + 0.3 * em - half_width), bounds.left - 0.5 * em + half_width
            )
            artists.append(
                painter.create_text(x, box.bottom - 1.35 * em, text, "muted", ha="center")
            )
    if frame.x.is_visible and frame.x.label:
        label, center = painter.elide_text(frame.x.label, box.width + em), box.left + box.width / 2
        artists.append(
            painter.create_text(center, bounds.bottom + 0.3 * em, label, "ink", ha="center")
        )
    return artists


def _draw_y_labels(painter: Painter, frame: Frame, bounds: Box, ticks: Ticks) -> list[Artist]:
    box, em = frame.box, painter.em
    artists: list[Artist] = [
        painter.create_text(
            box.left - 0.5 * em,
            float(frame.transform_y(value)) - 0.35 * em,
            text,
            "muted",
            ha="right",
        )
        for value, text in ticks
    ]
    if frame.y.is_visible and frame.y.label:
        label = painter.elide_text(frame.y.label, bounds.height)
        center = min(box.bottom + box.height / 2, bounds.top - painter.measure_text(label) / 2)
        artists.append(
            painter.create_text(
                bounds.left + 0.9 * em, center, label, "ink", ha="center", rotation=90
            )
        )
    return artists
