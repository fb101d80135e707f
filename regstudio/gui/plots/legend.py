"""The legend of a plot's labeled layers: in a corner, or above the plot if it covers too much."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPixmap
from PySide6.QtWidgets import QApplication

from regstudio.figures import spec
from regstudio.gui.plots.painting import create_pen, paint_symbols
from regstudio.gui.plots.transform import PlotTransform
from regstudio.gui.theme import get_theme
from regstudio.i18n import ngettext

_KEY_WIDTH = 16
_MARGIN = 4
_ENTRY_EXTRA_WIDTH = _KEY_WIDTH + 3 * _MARGIN
_FONT_SCALES = (0.87, 0.75, 0.65, 0.55)
"""Relative font sizes. The next is used if the rows exceed the preferred height."""
_PREFERRED_ROWS_HEIGHT_FRACTION, _MAX_ROWS_HEIGHT_FRACTION = 0.2, 0.3
_MAX_COMPLETE_HEIGHT_FRACTION = 0.5
"""The fraction of a pane's height that rows may occupy if that avoids omitting entries."""
_MIN_ROW_COUNT = 3
_MIN_FONT_POINT_SIZE = 7
_MAX_AREA_FRACTION, _MAX_HEIGHT_FRACTION = 0.09, 0.33
"""The fractions of a pane's area and height that a legend may cover."""
_STYLE_ATTRIBUTES = (
    "label",
    "color",
    "opacity",
    "width",
    "is_dashed",
    "size",
    "symbol",
    "is_hollow",
    "key",
    "level_key",
)

_Entry = tuple[spec.Layer | None, str, QPointF]
"""A layer, its label and its position. The count of omitted entries has no layer."""


class Legend:
    """A legend cached as a pixmap until its entries, the pane size or the theme change."""

    def __init__(self) -> None:
        self.reserved_height = 0
        """The height in pixels that the legend occupies above the plot."""
        self.labels: list[str] = []
        """The displayed text of each entry."""
        self._cache_key: object = None
        self._pixmap = QPixmap()
        self._entry_rects: list[tuple[spec.Layer, QRectF]] = []
        self._origin = QPointF()

    def update_layout(self, plot: spec.Plot, pane_size: QSize, pixel_ratio: float) -> bool:
        """Render the legend of `plot` if the cache is outdated, and return whether it was."""
        layers = [layer for layer in plot.layers if layer.label]
        styles = [
            (type(layer), *(getattr(layer, name, None) for name in _STYLE_ATTRIBUTES))
            for layer in layers
        ]
        theme_key = (get_theme().is_dark, get_theme().line_scale)
        cache_key = (styles, plot.has_legend_above, pane_size, pixel_ratio, theme_key)
        if cache_key == self._cache_key:
            return False
        font = _create_font(_FONT_SCALES[0])
        metrics = QFontMetrics(font)
        entries = _lay_out_column(layers, metrics, pane_size)
        size = _measure_entries(entries, metrics)
        self.reserved_height = 0
        width_fraction = size.width() / max(pane_size.width(), 1)
        height_fraction = size.height() / max(pane_size.height(), 1)
        if (
            plot.has_legend_above
            or width_fraction * height_fraction > _MAX_AREA_FRACTION
            or height_fraction > _MAX_HEIGHT_FRACTION
            or [text for _, text, _ in entries] != [layer.label for layer in layers]
        ):
            entries, font = _fit_rows(layers, pane_size)
            size = _measure_entries(entries, QFontMetrics(font))
            self.reserved_height = round(size.height())
        self.labels = [text for _, text, _ in entries]
        self._entry_rects = _compute_entry_rects(entries, QFontMetrics(font))
        self._cache_key, self._pixmap = cache_key, QPixmap((size * pixel_ratio).toSize())
        if entries:
            self._pixmap.setDevicePixelRatio(pixel_ratio)
            self._pixmap.fill(get_theme().get_color("paper", 0 if self.reserved_height else 0.65))
            _paint_entries(self._pixmap, entries, font, plot)
        return True

    def paint_legend(self, painter: QPainter, corner: spec.Corner, plot_rect: QRectF) -> None:
        size = self._pixmap.deviceIndependentSize()
        inner_rect = plot_rect.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        left = inner_rect.left() if "left" in corner else inner_rect.right() - size.width()
        top = inner_rect.top() if "upper" in corner else inner_rect.bottom() - size.height()
        if self.reserved_height:
            left, top = (
                max(min(plot_rect.left(), plot_rect.right() - size.width()), _get_title_width()),
                0,
            )
        self._origin = QPointF(left, top)
        painter.drawPixmap(round(left), round(top), self._pixmap)

    def list_entry_rects(self) -> list[tuple[spec.Layer, QRectF]]:
        """Return each entry's layer and its rectangle in the view, as it was last painted."""
        return [(layer, rect.translated(self._origin)) for layer, rect in self._entry_rects]


def _compute_entry_rects(
    entries: list[_Entry], metrics: QFontMetrics
) -> list[tuple[spec.Layer, QRectF]]:
    return [
        (
            layer,
            QRectF(
                position + QPointF(0, _MARGIN / 2),
                QSizeF(_ENTRY_EXTRA_WIDTH + metrics.horizontalAdvance(text), metrics.height()),
            ),
        )
        for layer, text, position in entries
        if layer is not None
    ]


def _lay_out_column(
    layers: list[spec.Layer], metrics: QFontMetrics, pane_size: QSize
) -> list[_Entry]:
    line_height, max_width = metrics.height(), pane_size.width() // 2
    return [
        (layer, _elide_label(layer, metrics, max_width), QPointF(0, index * line_height))
        for index, layer in enumerate(layers)
    ]


def _create_font(scale: float) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(max(scale * font.pointSizeF(), _MIN_FONT_POINT_SIZE))
    return font


def _get_title_width() -> int:
    """Return the width of the y axis title, which may extend to the top of the pane."""
    return QFontMetrics(QApplication.font()).height() + _MARGIN


def _fit_rows(layers: list[spec.Layer], pane_size: QSize) -> tuple[list[_Entry], QFont]:
    """Return rows of entries in the largest font at which they fit above the plot.

    If the smallest font needs over half the pane, a count replaces the leading entries, so
    that the current run, which is last, remains.
    """
    width = pane_size.width() - _get_title_width()
    for font in map(_create_font, _FONT_SCALES):
        metrics = QFontMetrics(font)
        max_height = max(
            _MAX_ROWS_HEIGHT_FRACTION * pane_size.height(),
            _MIN_ROW_COUNT * metrics.height() + _MARGIN,
        )
        items: list[tuple[spec.Layer | None, str]] = [
            (layer, _elide_label(layer, metrics, width - _ENTRY_EXTRA_WIDTH)) for layer in layers
        ]
        entries = _lay_out_rows(items, metrics, width)
        is_elided = [text for _, text in items] != [layer.label for layer in layers]
        preferred_height = _PREFERRED_ROWS_HEIGHT_FRACTION * pane_size.height()
        if not is_elided and _measure_entries(entries, metrics).height() <= preferred_height:
            return entries, font
    complete_height = _measure_entries(entries, metrics).height()
    if complete_height <= _MAX_COMPLETE_HEIGHT_FRACTION * pane_size.height():
        return entries, font
    for omitted_count in range(1, len(items)):
        if _measure_entries(entries, metrics).height() <= max_height:
            break
        text = ngettext("and {count} other", "and {count} others", omitted_count)
        entries = _lay_out_rows([*items[omitted_count:], (None, text)], metrics, width)
    return entries, font


def _lay_out_rows(
    items: list[tuple[spec.Layer | None, str]], metrics: QFontMetrics, width: int
) -> list[_Entry]:
    entries, x, y = [], 0, 0
    for layer, text in items:
        entry_width = _ENTRY_EXTRA_WIDTH + metrics.horizontalAdvance(text)
        if x and x + entry_width > width:
            x, y = 0, y + metrics.height()
        entries.append((layer, text, QPointF(x, y)))
        x += entry_width
    return entries


def _elide_label(layer: spec.Layer, metrics: QFontMetrics, max_width: int) -> str:
    return metrics.elidedText(layer.label, Qt.TextElideMode.ElideMiddle, max_width)


def _measure_entries(entries: list[_Entry], metrics: QFontMetrics) -> QSizeF:
    right_edges = (
        position.x() + _ENTRY_EXTRA_WIDTH + metrics.horizontalAdvance(text)
        for _, text, position in entries
    )
    bottom = entries[-1][2].y() + metrics.height() + _MARGIN if entries else 0
    return QSizeF(max(right_edges, default=0), bottom)


def _paint_entries(pixmap: QPixmap, entries: list[_Entry], font: QFont, plot: spec.Plot) -> None:
    size = pixmap.deviceIndependentSize()
    transform = PlotTransform(plot.x, plot.y, size.width(), size.height())
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(font)
        line_height = painter.fontMetrics().height()
        for layer, text, position in entries:
            key_rect = QRectF(
                position.x() + _MARGIN, position.y() + _MARGIN / 2, _KEY_WIDTH, line_height
            )
            if layer is not None:
                _paint_key(painter, layer, key_rect, transform)
            painter.setPen(get_theme().get_color("muted"))
            text_rect = QRectF(
                key_rect.right() + _MARGIN, key_rect.top(), size.width(), line_height
            )
            flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
            painter.drawText(text_rect, flags, text)


def _paint_key(
    painter: QPainter, layer: spec.Layer, key_rect: QRectF, transform: PlotTransform
) -> None:
    center = key_rect.center()
    if isinstance(layer, spec.Points):
        style = replace(layer, size=min(max(layer.size, 7), 12), opacity=1)
        paint_symbols(painter, style, np.array([center.x()]), np.array([center.y()]), transform)
    elif isinstance(layer, spec.Segments) and layer.cap_length:
        painter.setPen(create_pen(layer, layer.width))
        painter.drawLine(QLineF(0, -5, 0, 5).translated(center))
        for y in (-5, 5):
            painter.drawLine(QLineF(-3, y, 3, y).translated(center))
    elif isinstance(layer, spec.Line | spec.Rule | spec.Segments):
        painter.setPen(create_pen(layer, layer.width, getattr(layer, "is_dashed", False)))
        painter.drawLine(QLineF(key_rect.left(), center.y(), key_rect.right(), center.y()))
    else:
        color = get_theme().get_color(layer.color, min(1.5 * layer.opacity, 1))
        painter.fillRect(key_rect.adjusted(0, 3, 0, -3), color)
