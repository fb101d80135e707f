"""Hit testing, hover text and the interface of pointer tools."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt

from regstudio.data.table import format_date
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, Points, Polygons, Rule, Segments
from regstudio.formatting import format_number
from regstudio.gui.plots.transform import PlotTransform
from regstudio.i18n import gettext

HIT_RADIUS_PIXELS = 12


@dataclass(frozen=True)
class Hit:
    layer: Layer
    index: int
    x: float
    y: float

    @property
    def row_id(self) -> int | None:
        """The id of the table row that was hit."""
        row_ids = self.layer.row_ids if isinstance(self.layer, Points) else None
        return None if row_ids is None else int(row_ids[self.index])


@dataclass(frozen=True)
class PointerEvent:
    pane_name: str
    figure: Figure
    plot: Plot
    x: float
    y: float
    hit: Hit | None
    modifiers: Qt.KeyboardModifier
    set_overlay: Callable[[tuple[Layer, ...]], None]
    """Sets the layers painted over this plot. An empty tuple clears them."""


DragHandler = Callable[[float, float, bool], None]
"""Called with the data coordinates x and y, and whether the button was released."""


class Tool:
    def handle_click(self, pointer: PointerEvent) -> bool:
        """Handle a click and return True, or return False to pass it to the next tool."""
        return False

    def begin_drag(self, pointer: PointerEvent) -> DragHandler | None:
        """Return a handler for a drag from `pointer`, or None. An unhandled drag pans the plot."""
        return None


def find_hit(plot: Plot, transform: PlotTransform, pixel_x: float, pixel_y: float) -> Hit | None:
    """Return the nearest point within `HIT_RADIUS_PIXELS`, else the nearest line or polygon."""
    best_hit, best_rank = None, math.inf
    for layer in plot.layers:
        if candidate := _find_nearest_hit(layer, transform, pixel_x, pixel_y):
            distance, hit = candidate
            rank = distance + (0 if isinstance(layer, Points) else HIT_RADIUS_PIXELS)
            if distance <= HIT_RADIUS_PIXELS and rank <= best_rank:
                best_hit, best_rank = hit, rank
    return best_hit


def _find_nearest_hit(
    layer: Layer, transform: PlotTransform, pixel_x: float, pixel_y: float
) -> tuple[float, Hit] | None:
    data_point = transform.to_data(pixel_x, pixel_y)
    if isinstance(layer, Rule) and layer.label and not layer.is_vertical:
        distance = abs(float(transform.to_pixel_y(layer.value)) - pixel_y)
        return distance, Hit(layer, 0, data_point[0], layer.value)
    if not isinstance(layer, Points | Line | Segments | Polygons) or not layer.x.size:
        return None
    if isinstance(layer, Points):
        left, right = (
            transform.to_data(pixel_x + offset, pixel_y)[0]
            for offset in (-HIT_RADIUS_PIXELS, HIT_RADIUS_PIXELS)
        )
        indices = np.flatnonzero((layer.x >= left) & (layer.x <= right))
        distances = np.hypot(
            transform.to_pixel_x(layer.x[indices]) - pixel_x,
            transform.to_pixel_y(layer.y[indices]) - pixel_y,
        )
        if not np.isfinite(distances).any():
            return None
        index = int(indices[np.nanargmin(distances)])
        return float(np.nanmin(distances)), Hit(layer, index, layer.x[index], layer.y[index])
    if not isinstance(layer, Line) and layer.tooltip is None:
        return None
    x, y = transform.to_pixel_x(layer.x) - pixel_x, transform.to_pixel_y(layer.y) - pixel_y
    if isinstance(layer, Polygons):
        is_inside = (x.min(1) <= 0) & (x.max(1) >= 0) & (y.min(1) <= 0) & (y.max(1) >= 0)
        if not is_inside.any():
            return None
        return HIT_RADIUS_PIXELS, Hit(layer, int(is_inside.argmax()), *data_point)
    starts = (x[:-1] + 1j * y[:-1]) if isinstance(layer, Line) else x[:, 0] + 1j * y[:, 0]
    ends = (x[1:] + 1j * y[1:]) if isinstance(layer, Line) else x[:, 1] + 1j * y[:, 1]
    with np.errstate(all="ignore"):
        fractions = np.clip(np.nan_to_num((-starts / (ends - starts)).real), 0, 1)
        distances = np.abs(starts + fractions * (ends - starts))
    if not np.isfinite(distances).any():
        return None
    index = int(np.nanargmin(distances))
    if isinstance(layer, Line):
        vertex_index = index + round(fractions[index])
        return float(distances[index]), Hit(
            layer, vertex_index, layer.x[vertex_index], layer.y[vertex_index]
        )
    return float(distances[index]), Hit(layer, index, *data_point)


def format_hover_text(plot: Plot, hit: Hit | None, x: float, y: float) -> str:
    lines = []
    if hit is not None:
        layer, x, y = hit.layer, hit.x, hit.y
        if isinstance(layer, Points) and layer.is_y_jittered:
            y = float(round(y))
        name = layer.name or layer.label
        if hit.row_id is not None:
            if isinstance(layer, Points) and layer.get_row_name:
                lines.append(layer.get_row_name(hit.row_id))
            row = hit.row_id + 1
            if name:
                name = gettext("row {row:,} ({name})", row=row, name=name)
            else:
                name = gettext("row {row:,}", row=row)
        lines.append(layer.tooltip(hit.index) if layer.tooltip else name)
    if hit is not None or plot.tooltip_at is not None:
        lines += [
            _format_axis_value(axis, value)
            for axis, value in ((plot.x, x), (plot.y, y))
            if axis.is_visible
        ]
    if plot.tooltip_at is not None:
        lines.append(plot.tooltip_at(x, y))
    return "\n".join(filter(None, lines))


def _format_axis_value(axis: Axis, value: float) -> str:
    if axis.zero_break and value < axis.zero_break.position:
        value = 0
    text = dict(axis.ticks or ()).get(value) or format_number(value, 7)
    if axis.is_date and -6e10 < value < 2e11:
        text = format_date(round(value))
    return f"{axis.label}: {text}" if axis.label else text
