"""The pyqtgraph item that paints a plot's layers, caching the static ones in a pixmap."""

from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QPainter, QPen, QPixmap
from PySide6.QtWidgets import QApplication

from regstudio.arrays import Ints
from regstudio.figures.equal_scales import equalize_axes
from regstudio.figures.spec import Contours, Layer, Plot, Points
from regstudio.gui.jobs import JobManager
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.dense import DenseLayers
from regstudio.gui.plots.painting import paint_layer
from regstudio.gui.plots.transform import PlotTransform
from regstudio.gui.session_state import NO_ROWS
from regstudio.gui.theme import get_theme

_MAX_RING_COUNT = 300
_MIN_FOREGROUND_LAYER_COUNT = 8
"""Fewer static trailing layers are painted directly, which is faster than blending a pixmap."""


class Canvas(pg.GraphicsObject):  # type: ignore[misc]
    """A child of the view box, so its coordinates are pixels."""

    def __init__(self, view_box: pg.ViewBox, jobs: JobManager) -> None:
        super().__init__(view_box)
        self._view_box = view_box
        self.source_plot: Plot | None = None
        """The plot as its pane built it."""
        self.grid_ticks: tuple[list[float], list[float]] = ([], [])
        self.overlay_layers: tuple[Layer, ...] = ()
        """Painted over the plot, such as the ring around a hovered point."""
        self._dense_layers = DenseLayers(jobs, self)
        self._dense_layers.binning_finished.connect(self._request_repaint)
        self._selected_row_ids = NO_ROWS
        self._selection_cache: dict[int, tuple[Ints, Ints]] = {}
        self._static_layer_count = 0
        """The number of leading layers that are identical to those of the previous plot."""
        self._background_cache: tuple[object, tuple[Layer, ...], QPixmap] | None = None
        self._foreground_layer_count = 0
        """The number of trailing layers that are cached, like the leading ones."""
        self._foreground_cache: tuple[object, tuple[Layer, ...], QPixmap] | None = None

    @property
    def plot(self) -> Plot | None:
        """`source_plot` with the limits that are displayed."""
        if self.source_plot is None or not self.source_plot.has_equal_scales:
            return self.source_plot
        transform = self.plot_transform
        return replace(self.source_plot, x=transform.x, y=transform.y)

    @property
    def plot_transform(self) -> PlotTransform:
        plot, size = self.source_plot, self._view_box.size()
        assert plot is not None
        width, height = max(size.width(), 1), max(size.height(), 1)
        if plot.has_equal_scales:
            return PlotTransform(*equalize_axes(plot.x, plot.y, width, height), width, height)
        return PlotTransform(plot.x, plot.y, width, height)

    def show_plot(self, plot: Plot, selected_row_ids: Ints) -> None:
        previous_layers = self.source_plot.layers if self.source_plot else ()
        are_identical = [old is new for old, new in zip(previous_layers, plot.layers, strict=False)]
        self._static_layer_count = (*are_identical, False).index(False)
        if plot.layers and isinstance(plot.layers[0], Contours):
            # Contours are slow to paint, and the next frame usually has the same ones.
            self._static_layer_count = max(self._static_layer_count, 1)
        self._foreground_layer_count = _count_foreground_layers(
            previous_layers, plot.layers[self._static_layer_count :]
        )
        if selected_row_ids is not self._selected_row_ids:
            self._selected_row_ids, self._selection_cache = selected_row_ids, {}
        self.source_plot = plot

    @qt_override
    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, self._view_box.width(), self._view_box.height())

    @qt_override
    def paint(self, painter: QPainter, *unused: object) -> None:
        if self.source_plot is None:
            return
        transform = self.plot_transform
        painter.setClipRect(self.boundingRect().adjusted(1, 0, 0, -1).toRect())
        layers = self._dense_layers.resolve_layers(self.source_plot.layers, transform)
        pixel_ratio = painter.device().devicePixelRatioF()
        painter.drawPixmap(
            0,
            0,
            self._render_background(layers[: self._static_layer_count], transform, pixel_ratio),
        )
        _configure_painter(painter)
        foreground_index = len(layers) - self._foreground_layer_count
        for layer in layers[self._static_layer_count : foreground_index]:
            paint_layer(painter, layer, transform)
        if foreground := layers[foreground_index:]:
            painter.drawPixmap(0, 0, self._render_foreground(foreground, transform, pixel_ratio))
        for layer in (*self._build_highlight_layers(), *self.overlay_layers):
            paint_layer(painter, layer, transform)

    def _request_repaint(self) -> None:
        """Update the viewports directly, since they ignore item updates."""
        for view in self.scene().views():
            view.viewport().update()

    def _render_background(
        self, static_layers: tuple[Layer, ...], transform: PlotTransform, pixel_ratio: float
    ) -> QPixmap:
        key = (transform, pixel_ratio, get_theme().is_dark, get_theme().line_scale)
        if self._background_cache is None or self._background_cache[:2] != (key, static_layers):
            pixmap = _create_pixmap(transform, pixel_ratio, opacity=1)
            with QPainter(pixmap) as painter:
                painter.setPen(QPen(get_theme().get_color("grid"), 0))
                for x in transform.to_pixel_x(np.array(self.grid_ticks[0])):
                    painter.drawLine(QLineF(x, 0, x, transform.height))
                for y in transform.to_pixel_y(np.array(self.grid_ticks[1])):
                    painter.drawLine(QLineF(0, y, transform.width, y))
                _configure_painter(painter)
                for layer in static_layers:
                    paint_layer(painter, layer, transform)
            self._background_cache = (key, static_layers, pixmap)
        return self._background_cache[2]

    def _render_foreground(
        self, layers: tuple[Layer, ...], transform: PlotTransform, pixel_ratio: float
    ) -> QPixmap:
        key = (transform, pixel_ratio, get_theme().is_dark, get_theme().line_scale)
        if self._foreground_cache is None or self._foreground_cache[:2] != (key, layers):
            pixmap = _create_pixmap(transform, pixel_ratio, opacity=0)
            with QPainter(pixmap) as painter:
                _configure_painter(painter)
                for layer in layers:
                    paint_layer(painter, layer, transform)
            self._foreground_cache = (key, layers, pixmap)
        return self._foreground_cache[2]

    def _build_highlight_layers(self) -> list[Layer]:
        """Return layers that highlight the selected rows, whose indices are cached per layer."""
        if self.source_plot is None or not len(self._selected_row_ids):
            return []
        previous_cache, self._selection_cache, highlights = self._selection_cache, {}, []
        for layer in self.source_plot.layers:
            if isinstance(layer, Points) and layer.row_ids is not None:
                # The entry references `row_ids`, so its id cannot be reused while it is a key.
                entry = previous_cache.get(id(layer.row_ids)) or (
                    layer.row_ids,
                    np.flatnonzero(np.isin(layer.row_ids, self._selected_row_ids)),
                )
                self._selection_cache[id(layer.row_ids)] = entry
                indices = entry[1][:: 1 + len(entry[1]) // 5_000]
                highlight = replace(
                    layer, x=layer.x[indices], y=layer.y[indices], label="", opacity=1
                )
                if len(self._selected_row_ids) <= _MAX_RING_COUNT:
                    highlight = replace(highlight, size=layer.size + 6, symbol="ring")
                highlights.append(replace(highlight, color="negative"))
        return list(highlights)


def _count_foreground_layers(previous: tuple[Layer, ...], current: tuple[Layer, ...]) -> int:
    """Return the number of identical trailing layers, or 0 if they are too few to cache."""
    pairs = zip(reversed(previous), reversed(current), strict=False)
    count = (*(old is new for old, new in pairs), False).index(False)
    return count if count >= _MIN_FOREGROUND_LAYER_COUNT else 0


def _create_pixmap(transform: PlotTransform, pixel_ratio: float, opacity: float) -> QPixmap:
    """Return a pixmap of the frame's size, filled with the paper color at `opacity`."""
    pixmap = QPixmap(round(transform.width * pixel_ratio), round(transform.height * pixel_ratio))
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(get_theme().get_color("paper", opacity))
    return pixmap


def _configure_painter(painter: QPainter) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(QApplication.font())
