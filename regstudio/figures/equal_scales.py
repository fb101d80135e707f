"""Axis limits that give both axes of a plot the same scale, for the window and for exports."""

from dataclasses import replace

from regstudio.figures.spec import Axis, Range, ViewRange


def scale_range(limits: Range, factor: float) -> Range:
    """Multiply the span of `limits` by `factor`, keeping the center."""
    low, high = limits
    padding = (factor - 1) * (high - low) / 2
    return low - padding, high + padding


def expand_to_aspect_ratio(view_range: ViewRange, aspect_ratio: float) -> ViewRange:
    """Expand one range of `view_range`, so that x span / y span equals `aspect_ratio`."""
    (left, right), (bottom, top) = x_range, y_range = view_range
    factor = aspect_ratio * (top - bottom) / (right - left)
    if factor >= 1:
        return scale_range(x_range, factor), y_range
    return x_range, scale_range(y_range, 1 / factor)


def equalize_axes(x: Axis, y: Axis, width: float, height: float) -> tuple[Axis, Axis]:
    """Return axes whose units have equal lengths in a frame of `width` by `height`."""
    x_range, y_range = expand_to_aspect_ratio((x.limits, y.limits), width / height)
    return replace(x, limits=x_range), replace(y, limits=y_range)
