"""Painting of each layer type in pixel coordinates."""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import renderSymbol
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QImage,
    QPainter,
    QPainterPath,
    QPen,
    QPixmap,
    QPolygonF,
)

from regstudio.arrays import Floats
from regstudio.figures import spec
from regstudio.figures.contour_labels import (
    CONTOUR_FONT_SCALE,
    CONTOUR_LABEL_OPACITY,
    lay_out_contour_labels,
)
from regstudio.gui.plots.transform import MAX_PIXEL_COORDINATE, PlotTransform, clamp_pixels
from regstudio.gui.theme import get_theme

_SYMBOLS = {
    "dot": "o",
    "ring": "o",
    "square": "s",
    "triangle": "t1",
    "cross": "x",
    "star": "star",
    "diamond": "d",
    "down": "t",
    "plus": "+",
}
_SYMBOL_SCALES = {
    "triangle": 1.2,
    "cross": 1.2,
    "square": 0.85,
    "diamond": 1.35,
    "down": 1.2,
    "plus": 1.3,
}
_MIN_FONT_POINT_SIZE = 6
_MAX_ANTIALIASED_VERTEX_COUNT = 500
"""Antialiasing the jagged band of a series takes hundreds of milliseconds."""
_MAX_WIDE_PEN_LENGTH_RATIO = 5
"""Wide pens are slow on jagged lines, so lines longer than this many plot widths get a hairline.
With enlarged lines they are drawn as separate segments instead, which is several times faster."""
_MAX_ANTIALIASED_LENGTH_RATIO = 50


def paint_layer(painter: QPainter, layer: spec.Layer, transform: PlotTransform) -> None:
    color = get_theme().get_color(layer.color, layer.opacity)
    match layer:
        case spec.Points():
            x, y = transform.to_pixel_x(layer.x), transform.to_pixel_y(layer.y)
            paint_symbols(painter, layer, x, y, transform)
        case spec.Line():
            _paint_line(painter, layer, transform)
        case spec.Segments():
            x, y = clamp_pixels(transform.to_pixel_x(layer.x), transform.to_pixel_y(layer.y))
            painter.setPen(create_pen(layer, layer.width))
            _draw_lines(painter, np.column_stack([x[:, 0], y[:, 0], x[:, 1], y[:, 1]]))
            if half_cap := layer.cap_length * get_theme().scale / 2:
                x, y = x.ravel(), y.ravel()
                _draw_lines(painter, np.column_stack([x - half_cap, y, x + half_cap, y]))
        case spec.Polygons():
            painter.setPen(Qt.PenStyle.NoPen)
            _paint_shapes(
                painter, color, transform.to_pixel_x(layer.x), transform.to_pixel_y(layer.y)
            )
        case spec.Squares():
            painter.setPen(QPen(get_theme().get_color(layer.color, spec.SQUARE_EDGE_OPACITY), 0))
            corners = layer.compute_corners(
                transform.to_pixel_x(layer.x), transform.to_pixel_y(layer.y)
            )
            _paint_shapes(painter, color, *corners)
        case spec.Rule():
            _paint_rule(painter, layer, transform)
        case spec.Span():
            edges = np.nan_to_num(transform.to_pixel_x(np.array([layer.start, layer.end])))
            left, right = np.clip(edges, 0, transform.width)
            painter.fillRect(QRectF(left, 0, right - left, transform.height), color)
        case spec.Contours():
            _paint_contours(painter, layer, transform)
        case spec.Image():
            left, right = transform.to_pixel_x(np.array(layer.view_range[0]))
            top, bottom = transform.to_pixel_y(np.array(layer.view_range[1][::-1]))
            rect = QRectF(QPointF(left, top), QPointF(right, bottom))
            painter.drawImage(rect, _render_image(layer))
        case spec.Text():
            _paint_text(painter, layer, transform)


def create_pen(layer: spec.Layer, width: float, is_dashed: bool = False) -> QPen:
    pen = QPen(get_theme().get_color(layer.color, layer.opacity), width * get_theme().line_scale)
    pen.setJoinStyle(Qt.PenJoinStyle.BevelJoin)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if is_dashed:
        pen.setDashPattern([4, 2.5])
    return pen


def paint_symbols(
    painter: QPainter, style: spec.Points, x: Floats, y: Floats, transform: PlotTransform
) -> None:
    """Draw the symbol of `style` at the pixel coordinates `x` and `y`."""
    is_visible = (x > -20) & (x < transform.width + 20) & (y > -20) & (y < transform.height + 20)
    pixel_ratio = painter.device().devicePixelRatioF()
    color = get_theme().get_color(style.color, style.opacity).rgba()
    pixmap = _render_symbol(
        style.symbol, style.size * get_theme().scale, color, pixel_ratio, style.is_hollow
    )
    fragments = PrimitiveArray(QPainter.PixmapFragment, 10)
    fragments.resize(int(is_visible.sum()))
    if len(fragments):
        fields = fragments.ndarray()
        fields[:, 0], fields[:, 1] = x[is_visible], y[is_visible]
        fields[:, 2:] = (
            0,
            0,
            pixmap.width(),
            pixmap.height(),
            1 / pixel_ratio,
            1 / pixel_ratio,
            0,
            1,
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.drawPixmapFragments(*fragments.drawargs(), pixmap)  # type: ignore[call-arg]
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, True)


@lru_cache(256)
def _render_symbol(
    symbol: str, size: float, rgba: int, pixel_ratio: float, is_hollow: bool
) -> QPixmap:
    color = QColor.fromRgba(rgba)
    is_hollow, pen_width = (True, 1.8) if symbol == "ring" else (is_hollow, 1.1)
    pen = pg.mkPen(color, width=pen_width * pixel_ratio) if is_hollow else pg.mkPen(None)
    brush = pg.mkBrush(None if is_hollow else color)
    scale = _SYMBOL_SCALES.get(symbol, 1)
    image = renderSymbol(_SYMBOLS[symbol], size * scale * pixel_ratio, pen, brush)
    return QPixmap.fromImage(image)


def _render_image(layer: spec.Image) -> QImage:
    values, negative_role = np.nan_to_num(layer.values[::-1]), layer.negative_color
    positive_rgb, negative_rgb = (
        get_theme().get_color(role).rgb() & 0xFFFFFF for role in (layer.color, negative_role)
    )
    pixels = np.minimum(np.abs(values) * (255 * layer.opacity), 255).astype(np.uint32) << 24
    pixels |= np.where(values < 0, np.uint32(negative_rgb), np.uint32(positive_rgb))
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape
    return QImage(pixels.data, width, height, QImage.Format.Format_ARGB32).copy()


def _paint_line(painter: QPainter, layer: spec.Line, transform: PlotTransform) -> None:
    x, y = transform.to_pixel_x(layer.x), transform.to_pixel_y(layer.y)
    breaks: list[int] = []
    # Fast path: most lines need neither clamping nor splitting, and a race has many.
    if not np.abs(np.concatenate([x, y])).max(initial=0) < MAX_PIXEL_COORDINATE:
        x, y = clamp_pixels(x, y)
        breaks = np.flatnonzero(~np.isfinite(x + y)).tolist()
    pen = create_pen(layer, layer.width, layer.is_dashed)
    if pen.widthF() * painter.device().devicePixelRatioF() > 1:
        dx, dy = np.diff(x.clip(0, transform.width)), np.diff(y.clip(0, transform.height))
        length_ratio = np.nansum(np.abs(dx) + np.abs(dy)) / max(transform.width, 1)
        if length_ratio > _MAX_WIDE_PEN_LENGTH_RATIO:
            if get_theme().line_scale > 1 and not layer.is_dashed:
                painter.save()
                painter.setPen(pen)
                is_antialiased = bool(length_ratio <= _MAX_ANTIALIASED_LENGTH_RATIO)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing, is_antialiased)
                _draw_lines(painter, np.column_stack([x[:-1], y[:-1], x[1:], y[1:]]))
                painter.restore()
                return
            pen.setWidth(0)
    painter.setPen(pen)
    for previous_break, stop in pairwise([-1, *breaks, len(x)]):
        if stop - previous_break > 2:
            painter.drawPolyline(
                _create_polygon(x[previous_break + 1 : stop], y[previous_break + 1 : stop])
            )


def _paint_shapes(painter: QPainter, color: QColor, x_pixels: Floats, y_pixels: Floats) -> None:
    painter.setBrush(color)
    is_antialiased = x_pixels.shape[-1] <= _MAX_ANTIALIASED_VERTEX_COUNT
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, is_antialiased)
    for x, y in zip(*clamp_pixels(x_pixels, y_pixels), strict=True):
        is_finite = np.isfinite(x + y)
        painter.drawPolygon(_create_polygon(x[is_finite], y[is_finite]))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, True)


def _paint_rule(painter: QPainter, layer: spec.Rule, transform: PlotTransform) -> None:
    to_pixel = transform.to_pixel_x if layer.is_vertical else transform.to_pixel_y
    position = float(to_pixel(layer.value))
    if 0 <= position <= (transform.width if layer.is_vertical else transform.height):
        position = int(position) + 0.5
        painter.setPen(create_pen(layer, layer.width, layer.is_dashed))
        if layer.is_vertical:
            painter.drawLine(QLineF(position, 0, position, transform.height))
        else:
            painter.drawLine(QLineF(0, position, transform.width, position))


def _paint_contours(painter: QPainter, layer: spec.Contours, transform: PlotTransform) -> None:
    """Fill the region above each level translucently, so that larger `z` values are darker."""
    from contourpy import FillType, contour_generator

    generator = contour_generator(layer.x, layer.y, layer.z, fill_type=FillType.OuterOffset)
    painter.setBrush(get_theme().get_color(layer.color, layer.level_opacity))
    painter.setPen(QPen(get_theme().get_color(layer.color, spec.CONTOUR_EDGE_OPACITY), 0))
    for level in layer.levels:
        path = QPainterPath()
        regions: Any = generator.filled(level, np.inf)
        for points, offsets in zip(*regions, strict=True):
            x, y = clamp_pixels(
                transform.to_pixel_x(points[:, 0]), transform.to_pixel_y(points[:, 1])
            )
            for start, stop in pairwise(offsets):
                path.addPolygon(_create_polygon(x[start:stop], y[start:stop]))
        painter.drawPath(path)
    _paint_contour_labels(painter, layer, transform)


def _paint_contour_labels(
    painter: QPainter, layer: spec.Contours, transform: PlotTransform
) -> None:
    font = QFont(painter.font())
    font.setPointSizeF(CONTOUR_FONT_SCALE * font.pointSizeF())
    metrics = QFontMetrics(font)
    labels = lay_out_contour_labels(
        layer,
        transform.to_pixel_x(layer.x),
        transform.height - transform.to_pixel_y(layer.y),
        (transform.width, transform.height),
        metrics.horizontalAdvance,
        metrics.height(),
    )
    for label in labels:
        painter.save()
        painter.setFont(font)
        painter.setPen(get_theme().get_color("ink", CONTOUR_LABEL_OPACITY))
        painter.translate(label.x, transform.height - label.y)
        painter.rotate(-label.angle_degrees)
        origin = QPointF(-metrics.horizontalAdvance(label.text) / 2, metrics.capHeight() / 2)
        painter.drawText(origin, label.text)
        painter.restore()


def _paint_text(painter: QPainter, layer: spec.Text, transform: PlotTransform) -> None:
    x, y = float(transform.to_pixel_x(layer.x)), float(transform.to_pixel_y(layer.y))
    if 0 <= x <= transform.width and 0 <= y <= transform.height:
        base_font = painter.font()
        if (font := _fit_font(base_font, layer, transform)) is None:
            return
        painter.setFont(font)
        size = painter.fontMetrics().size(0, layer.text)
        left = min(max(x - layer.anchor[0] * size.width(), 0), transform.width - size.width())
        top = min(
            max(y - (1 - layer.anchor[1]) * size.height(), 0), transform.height - size.height()
        )
        painter.setPen(get_theme().get_color(layer.color, layer.opacity))
        rect = QRectF(left, top, size.width(), size.height())
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, layer.text)
        painter.setFont(base_font)


def _fit_font(base_font: QFont, layer: spec.Text, transform: PlotTransform) -> QFont | None:
    """Return `base_font` shrunk to fit `layer.max_size`, or None below the minimum size."""
    if layer.max_size is None:
        return base_font
    width = abs(
        float(transform.to_pixel_x(layer.x + layer.max_size[0]) - transform.to_pixel_x(layer.x))
    )
    height = abs(
        float(transform.to_pixel_y(layer.y + layer.max_size[1]) - transform.to_pixel_y(layer.y))
    )
    metrics, font = QFontMetrics(base_font), QFont(base_font)
    scale = min(width / max(metrics.horizontalAdvance(layer.text), 1), height / metrics.ascent(), 1)
    if scale * base_font.pointSizeF() < _MIN_FONT_POINT_SIZE:
        return None
    font.setPointSizeF(scale * base_font.pointSizeF())
    return font


def _create_polygon(x: Floats, y: Floats) -> QPolygonF:
    polygon: QPolygonF = pg.functions.arrayToQPolygonF(x, y)
    return polygon


def _draw_lines(painter: QPainter, endpoints: Floats) -> None:
    endpoints = endpoints[np.isfinite(endpoints).all(axis=1)]
    if len(endpoints):
        lines = PrimitiveArray(QLineF, 4)
        lines.resize(len(endpoints))
        lines.ndarray()[:] = endpoints
        painter.drawLines(*lines.drawargs())
