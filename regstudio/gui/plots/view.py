"""The widget of one plot: a canvas with pyqtgraph's axes, zoom and pan."""

import html
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QLineF, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFont,
    QFontMetrics,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip

from regstudio.arrays import Ints
from regstudio.figures.equal_scales import scale_range
from regstudio.figures.spec import Axis, Layer, Plot, Points
from regstudio.figures.ticks import compute_ticks, shorten_label
from regstudio.gui.jobs import JobManager
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.canvas import Canvas
from regstudio.gui.plots.legend import Legend
from regstudio.gui.plots.pointer import DragHandler, Hit, find_hit, format_hover_text
from regstudio.gui.plots.transform import from_view, to_view
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import format_tooltip

_TOP_MARGIN, _RIGHT_MARGIN = 8, 14
_TICK_LABEL_GAP = 4
_MIN_TICK_FONT_SCALE = 0.7
_MIN_RELATIVE_SPAN = 1e-11
"""The minimum span of a zoomed axis, relative to the magnitude of its limits."""


class PlotView(pg.GraphicsView):  # type: ignore[misc]
    zoomed = Signal(object)
    """Carries the new `ViewRange`, or None to restore the figure's default."""
    menu_requested = Signal(object, object)
    """Carries the global `QPoint`, and the `Layer` or `Axis` there, or None."""

    def __init__(
        self,
        on_press: Callable[[PlotView, QMouseEvent, bool], DragHandler | None],
        jobs: JobManager,
    ) -> None:
        """Call `on_press` for each click and drag start. It may return a handler for the drag."""
        self._is_initialized = False
        super().__init__(background=None)
        self._on_press = on_press
        self._press_event: QMouseEvent | None = None
        self._drag_handler: DragHandler | None = None
        self._menu_press_position: QPointF | None = None
        self._is_hovering = False
        self._axes_cache_key: object = None
        self.legend = Legend()
        self.view_box = pg.ViewBox(enableMenu=False, defaultPadding=0)
        self.view_box.disableAutoRange()
        self.axes = {side: pg.AxisItem(side, linkView=self.view_box) for side in ("bottom", "left")}
        for axis in self.axes.values():
            axis.setCacheMode(axis.CacheMode.DeviceCoordinateCache)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        # The scene queues item updates, which would paint new axes again after the frame.
        self.setViewportUpdateMode(self.ViewportUpdateMode.NoViewportUpdate)
        self.setBackground(get_theme().get_color("paper"))
        frame = pg.GraphicsLayout()
        frame.setSpacing(0)
        frame.addItem(self.axes["left"], 0, 0)
        frame.addItem(self.view_box, 0, 1)
        frame.addItem(self.axes["bottom"], 1, 1)
        self.setCentralItem(frame)
        self.canvas = Canvas(self.view_box, jobs)
        self.setMinimumSize(80, 90)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.view_box.sigRangeChangedManually.connect(self._report_zoom)
        self.view_box.sigResized.connect(self.canvas.prepareGeometryChange)
        get_theme().changed.connect(self._show_axes)
        self._is_initialized = True

    def show_plot(self, plot: Plot, selected_row_ids: Ints) -> None:
        self.canvas.show_plot(plot, selected_row_ids)
        accepts_keys = plot.is_rotatable or plot.accepts_keys
        self.setFocusPolicy(
            Qt.FocusPolicy.StrongFocus if accepts_keys else Qt.FocusPolicy.ClickFocus
        )
        if self._is_hovering:
            self._update_hover(None)
        self._show_axes()
        self._request_repaint()

    def set_overlay(self, layers: tuple[Layer, ...]) -> None:
        self.canvas.overlay_layers = layers
        self._request_repaint()

    def scale_ranges(self, factor: float) -> None:
        """Multiply the span of both axes by `factor`, keeping the center."""
        self.view_box.scaleBy((factor, factor))
        self._report_zoom()

    def locate_point(self, position: QPointF) -> tuple[float, float, Hit | None]:
        """Return the data coordinates and the hit at the widget coordinates `position`."""
        assert self.canvas.plot is not None
        pixel, transform = position - self.view_box.scenePos(), self.canvas.plot_transform
        hit = find_hit(self.canvas.plot, transform, pixel.x(), pixel.y())
        return (*transform.to_data(pixel.x(), pixel.y()), hit)

    def find_menu_target(self, position: QPointF) -> Layer | Axis | None:
        """Return the legend entry's layer, the layer or the axis at the widget's `position`."""
        plot, frame = self.canvas.plot, self.view_box.sceneBoundingRect()
        assert plot is not None
        for layer, rect in self.legend.list_entry_rects():
            if rect.contains(position):
                return layer
        if frame.contains(position):
            hit = self.locate_point(position)[2]
            return hit.layer if hit else None
        if position.y() > frame.bottom():
            return plot.x
        return plot.y if position.x() < frame.left() else None

    def map_data_to_widget(self, x: float, y: float) -> QPointF:
        transform = self.canvas.plot_transform
        offset: QPointF = self.view_box.scenePos()
        return offset + QPointF(float(transform.to_pixel_x(x)), float(transform.to_pixel_y(y)))

    def _request_repaint(self) -> None:
        self.viewport().update(
            self.view_box.sceneBoundingRect().toAlignedRect().adjusted(1, 0, 0, -1)
        )

    def _show_axes(self) -> None:
        plot = self.canvas.source_plot
        if plot is None:
            return
        if (
            self.legend.update_layout(plot, self.size(), self.devicePixelRatioF())
            and self.legend.reserved_height
        ):
            self.viewport().update(0, 0, self.width(), self.legend.reserved_height)
        top = max(_TOP_MARGIN, self.legend.reserved_height)
        cache_key = (
            plot.x,
            plot.y,
            plot.has_equal_scales,
            self.size(),
            top,
            get_theme().is_dark,
            get_theme().scale,
        )
        if cache_key == self._axes_cache_key:
            return
        self._axes_cache_key = cache_key
        self.setBackground(get_theme().get_color("paper"))
        self.centralWidget.setContentsMargins(0, top, _RIGHT_MARGIN, 0)
        line_height = QFontMetrics(QApplication.font()).height()
        max_y_tick_count = (self.height() - top - 2 * line_height) // (2 * line_height + 4)
        max_x_tick_count = max(self.width() // (4 * line_height) - 1, 3)
        # With equal scales the limits depend on the frame size, which depends on the tick labels.
        for _ in range(2 if plot.has_equal_scales else 1):
            y_ticks = self._show_axis("left", self.canvas.plot_transform.y, max_y_tick_count)
            self.centralWidget.layout.activate()
            x_ticks = self._show_axis("bottom", self.canvas.plot_transform.x, max_x_tick_count)
            self.centralWidget.layout.activate()
        self.canvas.grid_ticks = (x_ticks, y_ticks)
        transform = self.canvas.plot_transform
        x_range, y_range = (
            to_view(axis, np.array(axis.limits)).tolist() for axis in (transform.x, transform.y)
        )
        self.view_box.setRange(xRange=x_range, yRange=y_range, padding=0)
        self._position_axis_titles()
        self.viewport().update()

    def _position_axis_titles(self) -> None:
        """Center each title on its axis, clamped to the widget. pyqtgraph's position goes stale."""
        y_title, x_title = self.axes["left"].label, self.axes["bottom"].label
        height, size = y_title.boundingRect().width(), x_title.boundingRect().size()
        y_title.setY(max((self.view_box.height() + height) / 2, height - self.view_box.y()))
        free_width = self.view_box.width() - size.width()
        bottom = self.axes["bottom"].size().height() - size.height() + 2
        x_title.setPos(min(free_width / 2, free_width + _RIGHT_MARGIN), bottom)

    def _show_axis(self, side: str, axis: Axis, max_tick_count: int) -> list[float]:
        """Configure the axis item at `side` from `axis`, and return the grid line positions."""
        item, font = self.axes[side], QApplication.font()
        metrics, muted_color = QFontMetrics(font), get_theme().get_color("muted")
        ticks = compute_ticks(axis, max_tick_count) if axis.is_visible else []
        tick_font, title_metrics = QFont(font), metrics
        if side == "left" and axis.ticks is not None and len(ticks) > 1:
            spacing = np.ptp([self.map_data_to_widget(1, value).y() for value, _ in ticks[:2]])
            scale = np.clip(spacing / metrics.height(), _MIN_TICK_FONT_SCALE, 1)
            tick_font.setPointSizeF(float(scale) * font.pointSizeF())
            metrics = QFontMetrics(tick_font)
        max_label_width = max((metrics.horizontalAdvance(text) for _, text in ticks), default=0)
        is_numeric = axis.ticks is None and not axis.is_date
        if side == "left" and is_numeric and max_label_width > self.width() // 4:
            ticks = [(value, shorten_label(value, text, 1e5)) for value, text in ticks]
            max_label_width = max(metrics.horizontalAdvance(text) for _, text in ticks)
        if side == "bottom" and max_label_width > 3.5 * metrics.height() and axis.ticks is None:
            ticks = compute_ticks(axis, int(0.8 * self.width() / (max_label_width + 16)))
        if side == "bottom" and len(ticks) > 2:
            value, text = ticks[-1]
            right_space = self.width() - self.map_data_to_widget(value, 1).x()
            ticks = ticks if metrics.horizontalAdvance(text) / 2 <= right_space else ticks[:-1]
        max_width = self.width() // (3 if axis.ticks is None else 2)
        label_width = min(max_label_width, max_width) if side == "left" else 10_000
        mode = Qt.TextElideMode.ElideRight
        if side == "left" and axis.ticks is not None:
            # Names of interactions and contrasts differ at either end.
            mode = Qt.TextElideMode.ElideMiddle
        elif axis.ticks is not None and len(ticks) > 1:
            ticks, label_width = self._fit_named_ticks(ticks, metrics)
        labels = [metrics.elidedText(text, mode, label_width + 1) for _, text in ticks]
        values = [value for value, _ in ticks]
        item.setTicks([list(zip(to_view(axis, np.array(values)).tolist(), labels, strict=True))])
        length = self.height() if side == "left" else self.width()
        title_font = QFont(font)
        if title_metrics.horizontalAdvance(axis.label) > length - 10:
            title_font.setPointSizeF(0.8 * font.pointSizeF())
        title = QFontMetrics(title_font).elidedText(
            axis.label, Qt.TextElideMode.ElideMiddle, length - 10
        )
        style_key = (
            title,
            axis.is_visible,
            muted_color.name(),
            tick_font.pointSizeF(),
            title_font.pointSizeF(),
        )
        if item.property("style_key") != str(style_key):
            item.setProperty("style_key", str(style_key))
            item.enableAutoSIPrefix(False)
            item.setStyle(
                tickFont=tick_font, tickLength=0, tickTextOffset=5, autoExpandTextSpace=False
            )
            item.setStyle(hideOverlappingLabels=False)
            item.setPen(get_theme().get_color("muted", 0.6 * axis.is_visible))
            item.setTextPen(muted_color)
            item.label.setFont(title_font)
            item.setLabel(html.escape(title) if axis.is_visible else "", color=muted_color.name())
        title_height = title_metrics.height() + 4 if axis.label else 0
        if side == "left":
            item.setWidth(axis.is_visible * (-(-label_width // 8) * 8 + 8 + title_height))
        else:
            item.setHeight(axis.is_visible * (metrics.height() + 6 + title_height))
        return values if axis.ticks is None else []

    def _fit_named_ticks(
        self, ticks: list[tuple[float, str]], metrics: QFontMetrics
    ) -> tuple[list[tuple[float, str]], int]:
        """Return the bottom `ticks` whose labels have room, and the width of each label."""
        x = np.sort([self.map_data_to_widget(value, 1).x() for value, _ in ticks])
        if not (spacing := float(np.diff(x).min())) >= 1:
            return ticks[:1], self.width()
        # A truncated number reads as a different number.
        min_width = max(
            metrics.horizontalAdvance(
                text[:3] + "…" if len(text) > 4 and any(map(str.isalpha, text)) else text
            )
            for _, text in ticks
        )
        stride = math.ceil((min_width + _TICK_LABEL_GAP) / spacing)
        return ticks[::stride], int(stride * spacing) - _TICK_LABEL_GAP

    def _report_zoom(self, *unused: Any) -> None:
        plot = self.canvas.plot
        assert plot is not None
        pairs = zip((plot.x, plot.y), self.view_box.viewRange(), strict=True)
        view_range = tuple(
            (from_view(axis, low), from_view(axis, high)) for axis, (low, high) in pairs
        )
        if plot.has_equal_scales:
            # Undo the expansion to the frame, so that a zoom does not depend on the frame's shape.
            assert self.canvas.source_plot is not None
            factors = np.diff(self.canvas.source_plot.view_range) / np.diff(plot.view_range)
            view_range = tuple(map(scale_range, view_range, factors.ravel().tolist(), strict=True))
        self._axes_cache_key = None
        are_valid = (
            _MIN_RELATIVE_SPAN * max(-low, high, 1e-280) < high - low < 1e300
            for low, high in view_range
        )
        if all(are_valid):
            self.zoomed.emit(view_range)
        else:
            self._show_axes()

    def _update_hover(self, event: QMouseEvent | None) -> None:
        plot, text = self.canvas.plot, ""
        markers: tuple[Layer, ...] = ()
        if plot and event and self.view_box.sceneBoundingRect().contains(event.position()):
            x, y, hit = self.locate_point(event.position())
            text = format_hover_text(plot, hit, x, y)
            if hit is not None:
                markers = (
                    Points(np.array([hit.x]), np.array([hit.y]), 12, "ring", color="accent"),
                )
        if event is not None:
            tooltip = format_tooltip(text).replace("<qt>", "<qt style='white-space: pre'>")
            QToolTip.showText(event.globalPosition().toPoint(), tooltip, self)
        if markers or self._is_hovering:
            self._is_hovering = bool(markers)
            self.set_overlay(markers)

    def _paint_axis_break(self, painter: QPainter, position: float) -> None:
        """Interrupt the x axis at `position` with two slashes."""
        frame, scale = self.view_box.sceneBoundingRect(), get_theme().scale
        x, y = self.map_data_to_widget(position, 1).x(), frame.bottom()
        if not frame.left() < x < frame.right():
            return
        painter.save()
        painter.fillRect(QRectF(x - 3 * scale, y - 2, 6 * scale, 4), get_theme().get_color("paper"))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(get_theme().get_color("muted"), scale))
        for end in (x - 3 * scale, x + 3 * scale):
            painter.drawLine(QLineF(end - 2 * scale, y + 5 * scale, end + 2 * scale, y - 5 * scale))
        painter.restore()

    @qt_override
    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        # The mouse opens the menu on release, because a drag with the right button zooms.
        if event.reason() != QContextMenuEvent.Reason.Mouse:
            self.menu_requested.emit(event.globalPos(), None)

    @qt_override
    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        if self.canvas.plot is not None:
            if zero_break := self.canvas.plot.x.zero_break:
                self._paint_axis_break(painter, zero_break.position)
            plot, frame = self.canvas.plot, self.view_box.sceneBoundingRect()
            inset = plot.legend_inset * frame.height()
            self.legend.paint_legend(
                painter, plot.legend_corner, frame.adjusted(0, inset, 0, -inset)
            )

    @qt_override
    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self._is_initialized:
            self._show_axes()

    @qt_override
    def leaveEvent(self, event: QEvent) -> None:
        self._update_hover(None)
        super().leaveEvent(event)

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._update_hover(None)
        is_inside = self.view_box.sceneBoundingRect().contains(event.position())
        if is_inside and self.canvas.plot and event.button() == Qt.MouseButton.LeftButton:
            self._press_event = event.clone()
        is_right_button = event.button() == Qt.MouseButton.RightButton
        self._menu_press_position = event.position() if is_right_button else None
        super().mousePressEvent(event)

    @qt_override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_event is not None:
            distance = (event.position() - self._press_event.position()).manhattanLength()
            if distance < QApplication.startDragDistance() // 2:
                return
            self._drag_handler = self._on_press(self, self._press_event, True)
            self._press_event = None
        if self._drag_handler is not None:
            self._drag_handler(*self._map_event_to_data(event), False)
        elif event.buttons() == Qt.MouseButton.NoButton:
            self._update_hover(event)
        else:
            super().mouseMoveEvent(event)

    @qt_override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        drag_handler, press_event = self._drag_handler, self._press_event
        self._drag_handler = self._press_event = None
        if drag_handler is not None:
            drag_handler(*self._map_event_to_data(event), True)
        elif press_event is not None:
            self._on_press(self, press_event, False)
        elif self._menu_press_position is not None and self.canvas.plot:
            distance = (event.position() - self._menu_press_position).manhattanLength()
            self._menu_press_position = None
            if distance < QApplication.startDragDistance():
                target = self.find_menu_target(event.position())
                self.menu_requested.emit(event.globalPosition().toPoint(), target)

    @qt_override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.zoomed.emit(None)

    def _map_event_to_data(self, event: QMouseEvent) -> tuple[float, float]:
        pixel = event.position() - self.view_box.scenePos()
        return self.canvas.plot_transform.to_data(pixel.x(), pixel.y())
