"""Layers and axes for estimates with confidence intervals."""

from collections.abc import Sequence

import numpy as np

from regstudio.arrays import Floats
from regstudio.figures.row_points import truncate_label
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import Axis, Choice, Segments, Tooltip
from regstudio.formatting import format_number
from regstudio.i18n import gettext

MAX_ROW_COUNT = 15
"""The number of names that fit above each other in a report's plot; all pairs of 6 levels."""
_MAX_NAME_LENGTH = 60


def build_error_bars(x: Floats, lower: Floats, upper: Floats) -> Segments:
    """Return a vertical interval at each `x` whose bounds are finite."""
    is_finite = np.isfinite(lower) & np.isfinite(upper)
    bounds = np.column_stack([lower, upper])[is_finite]
    return Segments(np.column_stack([x, x])[is_finite], bounds, 2, cap_length=8, key="confidence")


def build_horizontal_intervals(y: Floats, lower: Floats, upper: Floats, color: str) -> Segments:
    bars = build_error_bars(y, lower, upper)
    return Segments(bars.y, bars.x, bars.width, color=color, key=bars.key)


def choose_row_count(settings: PaneSettings, total_count: int) -> tuple[int, tuple[Choice, ...]]:
    """Return how many of `total_count` estimates to draw, and the toggle that lifts the limit."""
    if total_count <= MAX_ROW_COUNT:
        return total_count, ()
    toggle = settings.create_toggle("all", gettext("Show all"), False)
    return total_count if toggle.value else MAX_ROW_COUNT, (toggle,)


def build_name_axis(names: Sequence[str]) -> Axis:
    """Return a vertical axis with `names` from the top, at 0, −1, −2 and so on."""
    ticks = ((-float(i), truncate_label(name, _MAX_NAME_LENGTH)) for i, name in enumerate(names))
    return Axis("", (0.4 - len(names), 0.6), ticks=tuple(ticks))


def create_interval_tooltip(
    names: Sequence[str], values: Floats, lower: Floats, upper: Floats
) -> Tooltip:
    def format_tooltip(index: int) -> str:
        template = gettext("{name}: {value}")
        if np.isfinite(lower[index]):
            template = gettext("{name}: {value} ({lower} to {upper})")
        return template.format(
            name=names[index],
            value=format_number(values[index]),
            lower=format_number(lower[index]),
            upper=format_number(upper[index]),
        )

    return format_tooltip
