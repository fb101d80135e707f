"""Matplotlib artists for each layer type and for the legend."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.image import BboxImage
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from regstudio.arrays import Floats
from regstudio.export.drawing.frame import Frame
from regstudio.export.drawing.log_table import draw_log_table
from regstudio.export.drawing.painter import Box, Painter
from regstudio.figures import spec
from regstudio.figures.contour_labels import (
    CONTOUR_FONT_SCALE,
    CONTOUR_LABEL_OPACITY,
    lay_out_contour_labels,
)
from regstudio.figures.density import DENSITY_THRESHOLD, SHARED_DENSITY_OPACITY, compute_density
from regstudio.figures.log import LogTable
from regstudio.i18n import gettext

_DENSITY_CELL_PIXELS = 2
_MAX_COORDINATE = 1e5
"""The clipping bound for filled shapes, in points. Larger values overflow in vector viewers."""
_MARKERS = {
    "dot": "o",
    "ring": "o",
    "square": "s",
    "triangle": "^",
    "cross": "x",
    "star": "*",
    "diamond": "D",
    "down": "v",
    "plus": "P",
}
_MARKER_SCALES = {
    "square": 0.85,
    "cross": 0.8,
    "diamond": 0.8,
    "plus": 1.15,
    "triangle": 1.15,
    "down": 1.15,
}


def draw_layer(painter: Painter, frame: Frame, layer: spec.Layer) -> list[Artist]:
    artists = _DRAW_FUNCTIONS[type(layer)](painter, frame, layer)
    if not isinstance(layer, spec.Text):
        for artist in artists:
            artist.set_clip_box(painter.to_bbox(frame.box))
    return artists


def _draw_points(painter: Painter, frame: Frame, layer: spec.Points) -> list[Artist]:
    box, x, y = frame.box, frame.transform_x(layer.x), frame.transform_y(layer.y)
    margin = layer.size * painter.points_per_pixel
    is_visible = (x > box.left - margin) & (x < box.right + margin)
    is_visible &= (y > box.bottom - margin) & (y < box.top + margin)
    if np.count_nonzero(is_visible) <= DENSITY_THRESHOLD * layer.marker_share:
        return [_draw_markers(painter, x[is_visible], y[is_visible], layer)]
    cell_size = _DENSITY_CELL_PIXELS * painter.points_per_pixel
    shape = round(box.height / cell_size), round(box.width / cell_size)
    values = compute_density(x, y, ((box.left, box.right), (box.bottom, box.top)), shape)
    if layer.marker_share < 1:
        values *= SHARED_DENSITY_OPACITY
    return [_draw_cells(painter, box, values, layer.color, layer.color)]


def _draw_markers(painter: Painter, x: Floats, y: Floats, layer: spec.Points) -> Artist:
    is_stroked = layer.symbol in ("ring", "cross") or layer.is_hollow
    return painter.create_line(
        x,
        y,
        layer.color,
        alpha=layer.opacity,
        linestyle="none",
        marker=_MARKERS[layer.symbol],
        markersize=layer.size * painter.points_per_pixel * _MARKER_SCALES.get(layer.symbol, 1),
        markeredgewidth=(1 if layer.is_hollow else 1.5) * painter.points_per_pixel * is_stroked,
        fillstyle="none" if is_stroked else "full",
        snap=False,
    )


def _draw_stroke(
    painter: Painter, x: Any, y: Any, layer: spec.Line | spec.Segments | spec.Rule
) -> Artist:
    is_dashed = not isinstance(layer, spec.Segments) and layer.is_dashed
    pattern = (0, (4, 2)) if is_dashed else "solid"
    snap = isinstance(layer, spec.Rule)
    return painter.create_line(
        x, y, layer.color, layer.width, alpha=layer.opacity, linestyle=pattern, snap=snap
    )


def _draw_line(painter: Painter, frame: Frame, layer: spec.Line) -> list[Artist]:
    return [_draw_stroke(painter, frame.transform_x(layer.x), frame.transform_y(layer.y), layer)]


def _draw_segments(painter: Painter, frame: Frame, layer: spec.Segments) -> list[Artist]:
    return _draw_page_segments(
        painter, frame.transform_x(layer.x), frame.transform_y(layer.y), layer
    )


def _draw_page_segments(
    painter: Painter, x: Floats, y: Floats, layer: spec.Segments
) -> list[Artist]:
    """Draw segments in the style of `layer` at the page coordinates `x` and `y`."""
    if half_cap := layer.cap_length * painter.points_per_pixel / 2:
        x = np.vstack([x, x.reshape(-1, 1) + np.array([-half_cap, half_cap])])
        y = np.vstack([y, np.repeat(y.reshape(-1, 1), 2, axis=1)])
    gaps = np.full((len(x), 1), np.nan)
    x, y = (np.hstack([ends, gaps]).ravel() for ends in (x, y))
    return [_draw_stroke(painter, x, y, layer)]


def _draw_rule(painter: Painter, frame: Frame, layer: spec.Rule) -> list[Artist]:
    box = frame.box
    if layer.is_vertical:
        x = frame.transform_x([layer.value] * 2)
        return [_draw_stroke(painter, x, [box.bottom, box.top], layer)]
    y = frame.transform_y([layer.value] * 2)
    return [_draw_stroke(painter, [box.left, box.right], y, layer)]


def _draw_polygons(painter: Painter, frame: Frame, layer: spec.Polygons) -> list[Artist]:
    x = _clip_coordinates(frame.transform_x(layer.x), layer.x)
    y = _clip_coordinates(frame.transform_y(layer.y), layer.y)
    return _draw_filled_shapes(painter, x, y, layer)


def _draw_squares(painter: Painter, frame: Frame, layer: spec.Squares) -> list[Artist]:
    x, y = layer.compute_corners(
        frame.transform_x(layer.x), _clip_coordinates(frame.transform_y(layer.y), layer.y)
    )
    return _draw_filled_shapes(painter, x, y, layer, spec.SQUARE_EDGE_OPACITY)


def _draw_filled_shapes(
    painter: Painter, x: Floats, y: Floats, layer: spec.Layer, edge_opacity: float = 0
) -> list[Artist]:
    """Draw one polygon per row of `x` and `y`, with a 1-pixel outline if `edge_opacity` > 0."""
    shapes = [shape[~np.isnan(shape).any(axis=1)] for shape in np.stack([x, y], axis=-1)]
    color = to_rgb(painter.get_color(layer.color))
    return [
        PolyCollection(
            shapes,
            facecolors=[(*color, layer.opacity)],
            edgecolors=[(*color, edge_opacity)],
            linewidths=painter.points_per_pixel * (edge_opacity > 0),
            transform=painter.transform,
        )
    ]


def _draw_span(painter: Painter, frame: Frame, layer: spec.Span) -> list[Artist]:
    ends = np.array([layer.start, layer.end], float)
    left, right = _clip_coordinates(frame.transform_x(ends), ends).tolist()
    box = replace(frame.box, left=left, right=right)
    return [painter.create_rectangle(box, layer.color, layer.opacity)]


def _clip_coordinates(coordinates: Floats, values: Floats) -> Floats:
    """Clip the page `coordinates` of data `values` to ±`_MAX_COORDINATE`.

    Values without a finite coordinate, such as 0 on a log axis, map to a bound. NaN stays NaN.
    """
    bounds = np.where(values > 0, _MAX_COORDINATE, -_MAX_COORDINATE)
    fallback = np.where(np.isnan(values), np.nan, bounds)
    coordinates = np.where(np.isnan(coordinates), fallback, coordinates)
    return np.clip(coordinates, -_MAX_COORDINATE, _MAX_COORDINATE)


def _draw_contours(painter: Painter, frame: Frame, layer: spec.Contours) -> list[Artist]:
    """Fill the whole region above each level, because adjacent bands would show seams."""
    x = np.clip(frame.transform_x(layer.x), -_MAX_COORDINATE, _MAX_COORDINATE)
    y = np.clip(frame.transform_y(layer.y), -_MAX_COORDINATE, _MAX_COORDINATE)
    z = np.ma.masked_invalid(np.where(np.isnan(x + y), np.nan, layer.z))
    generator = contour_generator(x, y, z, fill_type="ChunkCombinedCode")
    artists: list[Artist] = []
    for level in layer.levels:
        vertices, codes = (chunks[0] for chunks in generator.filled(level, np.inf)[:2])
        if vertices is not None:
            color = to_rgb(painter.get_color(layer.color))
            artists.append(
                PathPatch(
                    Path(vertices, codes),
                    facecolor=(*color, layer.level_opacity),
                    edgecolor=(*color, spec.CONTOUR_EDGE_OPACITY),
                    linewidth=painter.points_per_pixel,
                    transform=painter.transform,
                )
            )
    box, font_size = frame.box, CONTOUR_FONT_SCALE * painter.em
    labels = lay_out_contour_labels(
        layer,
        frame.transform_x(layer.x) - box.left,
        frame.transform_y(layer.y) - box.bottom,
        (box.width, box.height),
        lambda text: CONTOUR_FONT_SCALE * painter.measure_text(text),
        1.25 * font_size,
    )
    for label in labels:
        text = painter.create_text(
            box.left + label.x,
            box.bottom + label.y,
            label.text,
            "ink",
            alpha=CONTOUR_LABEL_OPACITY,
            ha="center",
            va="center_baseline",
            rotation=label.angle_degrees,
        )
        text.set_fontsize(font_size)
        artists.append(text)
    return artists


def _draw_image(painter: Painter, frame: Frame, layer: spec.Image) -> list[Artist]:
    left, right = frame.transform_x(layer.view_range[0])
    bottom, top = frame.transform_y(layer.view_range[1])
    values = np.clip(np.nan_to_num(layer.values), -1, 1) * layer.opacity
    box = Box(left, bottom, right, top)
    return [_draw_cells(painter, box, values, layer.color, layer.negative_color)]


def _draw_cells(
    painter: Painter, box: Box, values: Floats, color: str, negative_color: str
) -> Artist:
    colors = np.array([(*to_rgb(painter.get_color(role)), 0) for role in (color, negative_color)])
    cells = (255 * colors).round().astype(np.uint8)[(values < 0).astype(np.intp)]
    cells[..., 3] = 255 * np.abs(values)
    image = BboxImage(painter.to_bbox(box), interpolation="nearest", origin="lower")
    image.set_data(cells)
    return image


def _draw_text(painter: Painter, frame: Frame, layer: spec.Text) -> list[Artist]:
    box, x, y = frame.box, float(frame.transform_x(layer.x)), float(frame.transform_y(layer.y))
    if not (box.left <= x <= box.right and box.bottom <= y <= box.top):
        return []
    width = painter.measure_text(layer.text)
    height = 1.3 * painter.em * (layer.text.count("\n") + 1)
    x = max(min(x - layer.anchor[0] * width, box.right - width), box.left)
    y = max(min(y - layer.anchor[1] * height, box.top - height), box.bottom)
    return [
        painter.create_text(x, y + 0.3 * painter.em, layer.text, layer.color, alpha=layer.opacity)
    ]


_DRAW_FUNCTIONS: dict[type[spec.Layer], Callable[[Painter, Frame, Any], list[Artist]]] = {
    spec.Points: _draw_points,
    spec.Line: _draw_line,
    spec.Segments: _draw_segments,
    spec.Polygons: _draw_polygons,
    spec.Squares: _draw_squares,
    spec.Rule: _draw_rule,
    spec.Span: _draw_span,
    spec.Contours: _draw_contours,
    spec.Image: _draw_image,
    spec.Text: _draw_text,
    LogTable: draw_log_table,
}


LEGEND_ROW_HEIGHT_EM = 1.35


def draw_legend(painter: Painter, box: Box, plot: spec.Plot) -> list[Artist]:
    em, row_height = painter.em, LEGEND_ROW_HEIGHT_EM * painter.em
    labeled_layers = list({layer.label: layer for layer in plot.layers if layer.label}.values())
    if plot.has_legend_above:
        return _draw_legend_row(painter, box, labeled_layers)
    inset = plot.legend_inset * box.height
    box = Box(box.left, box.bottom + inset, box.right, box.top - inset)
    max_entry_count = max(int((box.height - em) / row_height), 1)
    if len(labeled_layers) > max_entry_count:
        overflow_label = gettext(
            "and {count} more", count=len(labeled_layers) - max_entry_count + 1
        )
        labeled_layers[max_entry_count - 1 :] = [spec.Layer(label=overflow_label)]
    if not labeled_layers:
        return []
    labels = [painter.elide_text(layer.label, box.width - 4 * em) for layer in labeled_layers]
    width, height = (
        max(map(painter.measure_text, labels)) + 3 * em,
        len(labels) * row_height + 0.3 * em,
    )
    left = box.left + 0.5 * em if "left" in plot.legend_corner else box.right - 0.3 * em - width
    top = box.top - 0.2 * em if "upper" in plot.legend_corner else box.bottom + 0.5 * em + height
    artists: list[Artist] = [
        painter.create_rectangle(Box(left, top - height, left + width, top), "paper", 0.75)
    ]
    for index, (layer, label) in enumerate(zip(labeled_layers, labels, strict=True)):
        center_y = top - 0.15 * em - (index + 0.5) * row_height
        artists += _draw_legend_handle(painter, left + 0.4 * em, left + 2.1 * em, center_y, layer)
        artists.append(painter.create_text(left + 2.6 * em, center_y - 0.35 * em, label, "ink"))
    return artists


def _draw_legend_row(painter: Painter, box: Box, layers: list[spec.Layer]) -> list[Artist]:
    """Draw the entries of `layers` side by side, above `box`."""
    em, left = painter.em, box.left
    center_y, key_width = box.top + (LEGEND_ROW_HEIGHT_EM / 2 + 0.2) * em, 1.3 * em
    artists: list[Artist] = []
    for index, layer in enumerate(layers):
        max_entry_width = (box.right - left) / (len(layers) - index)
        label = painter.elide_text(layer.label, max_entry_width - key_width)
        artists += _draw_legend_handle(painter, left, left + em, center_y, layer)
        artists.append(painter.create_text(left + key_width, center_y - 0.35 * em, label, "ink"))
        left += key_width + painter.measure_text(label) + 0.6 * em
    return artists


def _draw_legend_handle(
    painter: Painter, left: float, right: float, y: float, layer: spec.Layer
) -> list[Artist]:
    """Draw the legend symbol of `layer` between `left` and `right`, centered on `y`."""
    if isinstance(layer, spec.Points):
        marker = replace(layer, size=min(max(layer.size, 7), 12), opacity=max(layer.opacity, 0.9))
        return [_draw_markers(painter, np.array([(left + right) / 2]), np.array([y]), marker)]
    if isinstance(layer, spec.Segments) and layer.cap_length:
        ends = y + painter.em * np.array([[-0.4, 0.4]])
        return _draw_page_segments(painter, np.full((1, 2), (left + right) / 2), ends, layer)
    if isinstance(layer, spec.Line | spec.Segments | spec.Rule):
        return [_draw_stroke(painter, [left, right], [y, y], layer)]
    if isinstance(layer, spec.Polygons | spec.Squares | spec.Span | spec.Contours | spec.Image):
        swatch = Box(left, y - 0.4 * painter.em, right, y + 0.4 * painter.em)
        return [painter.create_rectangle(swatch, layer.color, layer.opacity)]
    return []
