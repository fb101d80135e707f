"""Conversion between data coordinates and pixel coordinates."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.spec import Axis

MAX_PIXEL_COORDINATE = 30_000
"""Qt's rasterizer slows down or fails on pixel coordinates of much larger magnitude."""


def to_view(axis: Axis, values: Floats | float) -> Floats:
    """Return `values` in pyqtgraph's view coordinates: log10 on a log axis, else unchanged."""
    values = np.asarray(values, float)
    with np.errstate(all="ignore"):
        return np.log10(values) if axis.is_log else values


def from_view(axis: Axis, value: float) -> float:
    return float(10 ** min(max(value, -307), 307) if axis.is_log else value)


@dataclass(frozen=True)
class PlotTransform:
    """A mapping from data to pixels, with the origin at the top left of the plot's frame.

    It is computed in float64, so that timestamps and diverged values never reach Qt.
    """

    x: Axis
    y: Axis
    width: float
    height: float

    def to_pixel_x(self, values: Floats | float) -> Floats:
        return _map_to_pixels(self.x, values, self.width, is_inverted=False)

    def to_pixel_y(self, values: Floats | float) -> Floats:
        return _map_to_pixels(self.y, values, self.height, is_inverted=True)

    def to_data(self, pixel_x: float, pixel_y: float) -> tuple[float, float]:
        (left, right), (bottom, top) = (
            to_view(axis, np.array(axis.limits)) for axis in (self.x, self.y)
        )
        x = left + (right - left) * pixel_x / self.width
        y = top - (top - bottom) * pixel_y / self.height
        return from_view(self.x, x), from_view(self.y, y)


def _map_to_pixels(
    axis: Axis, values: Floats | float, length_pixels: float, is_inverted: bool
) -> Floats:
    start, end = axis.limits[::-1] if is_inverted else axis.limits
    with np.errstate(all="ignore"):
        if axis.is_log:
            start, end, values = np.log10(start), np.log10(end), np.log10(values)
        pixels: Floats = np.subtract(values, start) * np.divide(length_pixels, end - start)
    return pixels


def clamp_pixels(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Scale points beyond `MAX_PIXEL_COORDINATE` toward the origin, preserving direction."""
    with np.errstate(all="ignore"):
        scale = MAX_PIXEL_COORDINATE / np.maximum(
            np.maximum(np.abs(x), np.abs(y)), MAX_PIXEL_COORDINATE
        )
        return x * scale, y * scale
