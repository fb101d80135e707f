"""Layers for a manually fitted line and its pinned lines."""

from collections.abc import Iterator

import numpy as np

from regstudio.analysis.manual_fit import (
    PIN_NAMES,
    LineCoefficients,
    ManualFit,
    compute_descent_direction,
    compute_line_mse,
    is_simple_regression,
)
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures.coefficient_space import CoefficientSpace
from regstudio.figures.palette import get_series_color
from regstudio.figures.row_points import build_feature_grid, get_feature_values
from regstudio.figures.scene import Scene
from regstudio.figures.spec import (
    Layer,
    Line,
    Points,
    Range,
    Segments,
    Squares,
    Text,
    ViewRange,
    create_tooltip,
)
from regstudio.formatting import format_number
from regstudio.i18n import gettext

MANUAL_LINE_COLOR = "accent"
MANUAL_LINE_NAME = "your line"
MANUAL_LINE_TOOLTIP = create_tooltip(gettext("your line"))
MAX_SQUARE_COUNT = 100
_HANDLE_FRACTIONS = (0.15, 0.85)
_ARROWHEAD_OFFSET = 0.035 * np.exp(2.7j)


def get_manual_fit(scene: Scene) -> ManualFit | None:
    """Return the manual fit if `scene` is a simple regression with no run under the cursor."""
    manual_fit = scene.manual_fit
    return (
        manual_fit
        if manual_fit and scene.run is None and is_simple_regression(scene.estimator)
        else None
    )


def compute_handle_positions(design: Design, x_range: Range) -> Floats:
    """Return the x coordinates of the line's two drag handles within `x_range`."""
    if design.variables[0].levels:
        return np.array([0.0, 1.0])
    return np.interp(_HANDLE_FRACTIONS, (0, 1), x_range)


def build_fit_layers(
    scene: Scene, manual_fit: ManualFit, x_range: Range, show_squares: bool
) -> list[Layer]:
    design, line = scene.design, manual_fit.line

    def evaluate_line(candidate: LineCoefficients, x: Floats) -> Floats:
        return candidate.w * build_feature_grid(design, 0, x)[:, 0] + candidate.b

    x_ends = np.array((0.0, 1.0) if design.variables[0].levels else x_range)
    layers: list[Layer] = []
    for name, color, pinned_line in _iterate_pinned_lines(manual_fit):
        mse = format_number(compute_line_mse(scene.estimator, pinned_line), 5)
        label = gettext("{name} · MSE {mse}", name=name, mse=mse)
        layers.append(
            Line(
                x_ends, evaluate_line(pinned_line, x_ends), 1.5, color=color, label=label, name=name
            )
        )
    color = next(
        (
            color
            for _, color, pinned_line in _iterate_pinned_lines(manual_fit)
            if pinned_line == line
        ),
        MANUAL_LINE_COLOR,
    )
    row_count = design.row_counts[Partition.TRAIN]
    row_indices = (
        np.linspace(0, row_count - 1, min(row_count, MAX_SQUARE_COUNT)).round().astype(np.intp)
    )
    x = get_feature_values(design, 0, design.X[row_indices])
    residual_ends = np.column_stack(
        [design.y[row_indices], line.w * design.X[row_indices, 0] + line.b]
    )
    if show_squares:
        # Extend each square to the side on which it does not intersect the line.
        extends_left = (residual_ends[:, 0] > residual_ends[:, 1]) == (line.w > 0)
        layers.append(
            Squares(x, residual_ends, extends_left, color=color, opacity=0.07, name="squares")
        )
    handle_x = compute_handle_positions(design, x_range)
    return [
        *layers,
        Segments(np.column_stack([x, x]), residual_ends, color=color, opacity=0.5),
        Line(
            x_ends,
            evaluate_line(line, x_ends),
            2.5,
            color=color,
            name=MANUAL_LINE_NAME,
            tooltip=MANUAL_LINE_TOOLTIP,
        ),
        Points(
            handle_x,
            evaluate_line(line, handle_x),
            13,
            "ring",
            color=color,
            name="drag to turn",
            tooltip=create_tooltip(gettext("drag to turn")),
        ),
    ]


def build_surface_layers(
    scene: Scene, manual_fit: ManualFit, space: CoefficientSpace, view_range: ViewRange
) -> list[Layer]:
    layers: list[Layer] = []
    for name, color, pinned_line in _iterate_pinned_lines(manual_fit):
        b, w = space.to_coordinates(np.array(pinned_line)).tolist()
        layers.append(Points(np.array([w]), np.array([b]), 9, color=color, name=name))
        layers.append(Text(w, b, name, (-0.8, 0)))
    b, w = space.to_coordinates(np.array(manual_fit.line)).tolist()
    marker = Points(
        np.array([w]),
        np.array([b]),
        12,
        color=MANUAL_LINE_COLOR,
        name=MANUAL_LINE_NAME,
        tooltip=MANUAL_LINE_TOOLTIP,
    )
    return [*layers, *_build_gradient_arrow(scene, manual_fit, space, view_range), marker]


def _build_gradient_arrow(
    scene: Scene, manual_fit: ManualFit, space: CoefficientSpace, view_range: ViewRange
) -> list[Layer]:
    """Return an arrow along the negative gradient, scaled by the distance to the minimum."""
    estimator, point = scene.estimator, space.to_coordinates(np.array(manual_fit.line))
    assert space.surface.minimum is not None
    width, height = (high - low for low, high in view_range)
    descent = compute_descent_direction(estimator, manual_fit.line)
    descent_b, descent_w = space.basis.scaling_matrix @ descent if space.basis else descent
    # View-relative vectors are complex numbers, so that multiplication rotates them.
    direction = descent_w / width + 1j * descent_b / height
    offset_b, offset_w = point - space.surface.minimum
    length = min(0.7 * float(np.hypot(offset_w / width, offset_b / height)), 0.2)
    if not (length > 1e-3 and 0 < abs(direction) < np.inf):
        return []
    direction /= abs(direction)
    tip_offset, head = direction * length, _ARROWHEAD_OFFSET * min(length / 0.08, 1)
    segments = np.array(
        [
            [0, tip_offset],
            [tip_offset, tip_offset + direction * head],
            [tip_offset, tip_offset + direction * head.conjugate()],
        ]
    )
    if estimator.is_standardized:
        label = gettext("−gradient, standardized")
    elif space.is_standardized:
        label = gettext("−gradient, unstandardized")
    else:
        label = gettext("−gradient")
    x, y = point[1] + segments.real * width, point[0] + segments.imag * height
    return [Segments(x, y, 2, color="ink", label=label, key="gradient")]


def _iterate_pinned_lines(manual_fit: ManualFit) -> Iterator[tuple[str, str, LineCoefficients]]:
    for index, pinned_line in enumerate(manual_fit.pinned_lines):
        yield PIN_NAMES[index], get_series_color((1, 2, 4, 5, 6, 7)[index]), pinned_line
