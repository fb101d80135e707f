"""A diverging color scale for the target, shared by heat maps, points and the color bar."""

from dataclasses import dataclass, replace

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import create_tint
from regstudio.figures.row_points import truncate_label
from regstudio.figures.spec import Axis, Image, Layer, Range, Text, ViewRange
from regstudio.figures.ticks import compute_ticks
from regstudio.memo import memoize

HIGH_COLOR, LOW_COLOR = "accent", "negative"
MAX_OPACITY = 0.8
"""The opacity at either limit of a scale. Text and marker outlines stay legible over it."""
_BAR_CELL_COUNT = 64
_TITLE_WIDTH_FRACTION, _MAX_TITLE_LENGTH = 0.26, 12


@dataclass(frozen=True)
class ColorScale:
    """Maps `limits` to [−1, 1]: orange, then the paper color at the midpoint, then blue."""

    label: str
    limits: Range
    opacity: float = MAX_OPACITY

    def normalize_values(self, values: Floats) -> Floats:
        """Return `values` on the scale [−1, 1]. Values beyond `limits` saturate."""
        low, high = self.limits
        with np.errstate(all="ignore"):
            return np.clip(2 * (values - low) / (high - low) - 1, -1, 1)

    def build_image(self, values: Floats, view_range: ViewRange, name: str) -> Image:
        return Image(
            self.normalize_values(values),
            view_range,
            LOW_COLOR,
            color=HIGH_COLOR,
            opacity=self.opacity,
            name=name,
        )

    def build_color_bar(self, view_range: ViewRange, max_tick_count: int = 4) -> list[Layer]:
        """Return a horizontal bar that fills `view_range`, with its tick labels on top of it."""
        (left, right), (bottom, top) = view_range
        (low, high), center_y = self.limits, (bottom + top) / 2
        values = low + (np.arange(_BAR_CELL_COUNT) + 0.5) / _BAR_CELL_COUNT * (high - low)
        layers: list[Layer] = [self.build_image(values[None], view_range, "color bar")]
        ticks = compute_ticks(Axis("", self.limits), max_tick_count)
        if len(ticks) > max_tick_count:
            ticks = ticks[::2]
        spacing = (ticks[1][0] - ticks[0][0]) / (high - low) if len(ticks) > 1 else 1.0
        # With the anchors below, adjacent labels touch at a width of spacing / (1 + spacing).
        max_size = (0.9 * (right - left) * spacing / (1 + spacing), 2 * (top - bottom))
        for value, text in ticks:
            fraction = (value - low) / (high - low)
            # The anchor follows `fraction`, so that no label extends beyond the bar.
            x, anchor = left + fraction * (right - left), (fraction, 0.5)
            layers.append(Text(x, center_y, text, anchor, max_size, name="color bar"))
        return layers

    def build_titled_color_bar(self, view_range: ViewRange) -> list[Layer]:
        """Return `label`, followed by a color bar in the rest of `view_range`."""
        (left, right), (bottom, top) = view_range
        title_width = _TITLE_WIDTH_FRACTION * (right - left)
        title = Text(
            left + 0.95 * title_width,
            (bottom + top) / 2,
            truncate_label(self.label, _MAX_TITLE_LENGTH),
            (1, 0.5),
            color="muted",
        )
        title = replace(title, max_size=(0.9 * title_width, 2 * (top - bottom)))
        return [title, *self.build_color_bar(((left + title_width, right), (bottom, top)))]


def get_scale_color(normalized_value: float) -> str:
    """Return the opaque color that a heat map has over the paper at `normalized_value`."""
    role = LOW_COLOR if normalized_value < 0 else HIGH_COLOR
    return create_tint(role, MAX_OPACITY * abs(normalized_value))


@memoize
def build_target_scale(design: Design) -> ColorScale:
    """Return a scale over the training targets, which is the same at every step of every run."""
    if design.target.outcomes:
        return ColorScale(design.target.mean_label, (0, 1))
    targets = design.y[design.get_slice(Partition.TRAIN)]
    return ColorScale(design.target.label, compute_limits(targets, margin=0))
