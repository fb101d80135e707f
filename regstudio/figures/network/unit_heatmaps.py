"""Hidden units as a grid of heat maps over two features, beside the heat map of their sum.

Both axes are hidden and span 0 to 1. The color bars are below y = 0.
"""

import math
from functools import lru_cache

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.families.links import IDENTITY_LINK, LOGIT_LINK
from regstudio.figures.color_scale import ColorScale, build_target_scale
from regstudio.figures.feature_plane import FeaturePlane
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.network.unit_outputs import UnitOutputs, format_unit_name
from regstudio.figures.row_points import truncate_label
from regstudio.figures.spec import Axis, Layer, Plot, Segments, Text, ViewRange
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext

_GRID_WIDTH = 0.6
_SUM_RANGE: ViewRange = ((0.66, 1.0), (0.24, 0.8))
_BAR_Y_RANGE = (-0.11, -0.02)
_TILE_FRACTION = 0.9
_MAX_FEATURE_NAME_LENGTH = 16


def build_plot(
    design: Design,
    plane: FeaturePlane,
    outputs: UnitOutputs,
    reference_outputs: UnitOutputs,
    unit_indices: Ints,
) -> Plot:
    """Return a heat map per unit of `unit_indices`, all on one scale that is centered on 0.

    The scale also covers `reference_outputs`, so that it rarely changes between steps.
    """
    has_sum = outputs.bias is not None
    names = [format_unit_name(unit_index) for unit_index in unit_indices.tolist()]
    labels = [f"{unit_index + 1:,}" for unit_index in unit_indices.tolist()]
    values = list(outputs.values[unit_indices])
    if has_sum and (other_count := len(outputs.values) - len(unit_indices)):
        names.append(ngettext("{count:,} other unit", "{count:,} other units", other_count))
        labels.append(gettext("rest"))
        values.append(outputs.sum_other_units(unit_indices))
    low, high = compute_extent(outputs.values[unit_indices], reference_outputs.values[unit_indices])
    magnitude = compute_limits(0.0, max(-low, high), margin=0)[1] or 1.0
    unit_scale = ColorScale("", (-magnitude, magnitude))
    grid_width = _GRID_WIDTH if has_sum else 1.0
    tile_ranges = _lay_out_tiles(len(values), grid_width)
    scales = [unit_scale] * len(values)
    x_name, y_name = (
        truncate_label(variable.label, _MAX_FEATURE_NAME_LENGTH) for variable in design.variables
    )
    target_scale = _build_sum_scale(design, reference_outputs) if has_sum else None
    if target_scale is not None:
        names.append(gettext("sum"))
        values.append(outputs.compute_prediction())
        tile_ranges += (_SUM_RANGE,)
        scales.append(target_scale)
    images = [
        scale.build_image(tile_values.reshape(plane.shape), tile_range, name)
        for scale, tile_values, tile_range, name in zip(
            scales, values, tile_ranges, names, strict=True
        )
    ]

    def format_tooltip(x: float, y: float) -> str:
        for name, tile_values, tile_range in zip(names, values, tile_ranges, strict=True):
            if (value := _find_cell_value(tile_values, plane, tile_range, x, y)) is not None:
                return f"{name}: {format_number(value, 3)}"
        return ""

    layers = (
        *_build_borders(tile_ranges),
        *(_build_sum_annotations(target_scale, x_name, y_name) if target_scale else ()),
        *unit_scale.build_color_bar(((0.0, grid_width), _BAR_Y_RANGE)),
        *images,
        *_build_tile_labels(tuple(labels), tile_ranges),
    )
    x_axis = Axis("", (-0.02, 1.01), is_visible=False)
    y_axis = Axis("", (_BAR_Y_RANGE[0] - 0.02, 1.01), is_visible=False)
    return Plot(x_axis, y_axis, layers, tooltip_at=format_tooltip)


def _build_sum_scale(design: Design, reference_outputs: UnitOutputs) -> ColorScale:
    if (link := design.family.link) is IDENTITY_LINK:
        return build_target_scale(design)
    limits = compute_limits(reference_outputs.compute_prediction(), margin=0)
    if link is LOGIT_LINK:
        # The neutral color then marks a probability of one half.
        magnitude = max(map(abs, limits))
        limits = -magnitude, magnitude
    return ColorScale(link.format_response(design.target.mean_label), limits)


def _lay_out_tiles(tile_count: int, grid_width: float) -> tuple[ViewRange, ...]:
    """Return the range of each tile, in reading order from the top left."""
    column_count = math.ceil(math.sqrt(tile_count * grid_width / _GRID_WIDTH))
    row_count = -(-tile_count // column_count)
    width = grid_width / (column_count - 1 + _TILE_FRACTION)
    height = 1 / max(row_count, 2)
    grid_top = (1 + row_count * height) / 2
    return tuple(
        (
            (column * width, (column + _TILE_FRACTION) * width),
            (grid_top - (row + _TILE_FRACTION) * height, grid_top - row * height),
        )
        for row, column in (divmod(index, column_count) for index in range(tile_count))
    )


@lru_cache(8)
def _build_borders(tile_ranges: tuple[ViewRange, ...]) -> tuple[Layer, ...]:
    ranges = np.array(tile_ranges)
    x = ranges[:, 0, [0, 1, 1, 1, 1, 0, 0, 0]].reshape(-1, 2)
    y = ranges[:, 1, [0, 0, 0, 1, 1, 1, 1, 0]].reshape(-1, 2)
    return (Segments(x, y, color="faint"),)


@lru_cache(8)
def _build_tile_labels(
    labels: tuple[str, ...], tile_ranges: tuple[ViewRange, ...]
) -> tuple[Layer, ...]:
    return tuple(
        Text(left + 0.05 * (right - left), top, label, (0, 1), color="ink", opacity=0.75)
        for label, ((left, right), (_, top)) in zip(labels, tile_ranges, strict=False)
    )


@lru_cache(8)
def _build_sum_annotations(scale: ColorScale, x_name: str, y_name: str) -> tuple[Layer, ...]:
    (left, right), (bottom, top) = _SUM_RANGE
    center, max_size = (left + right) / 2, (right - left, 0.1)
    return (
        Text(center, top + 0.01, gettext("sum + bias"), (0.5, 0), max_size),
        Text(center, bottom - 0.06, f"→ {x_name}", max_size=max_size, color="muted"),
        Text(center, bottom - 0.15, f"↑ {y_name}", max_size=max_size, color="muted"),
        *scale.build_color_bar(((left, right), _BAR_Y_RANGE), 2),
    )


def _find_cell_value(
    values: Floats, plane: FeaturePlane, tile_range: ViewRange, x: float, y: float
) -> float | None:
    """Return the entry of `values` that is drawn at (x, y), or None outside `tile_range`."""
    (left, right), (bottom, top) = tile_range
    row = math.floor((y - bottom) / (top - bottom) * len(plane.y))
    column = math.floor((x - left) / (right - left) * len(plane.x))
    if not (0 <= row < len(plane.y) and 0 <= column < len(plane.x)):
        return None
    return float(values.reshape(plane.shape)[row, column])
