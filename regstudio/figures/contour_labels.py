"""Placement of contour labels in device coordinates, for the window and for exports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regstudio.arrays import Bools, Floats
from regstudio.figures.spec import Contours

type _Points = NDArray[np.complex128]
CONTOUR_FONT_SCALE = 0.85
CONTOUR_LABEL_OPACITY = 0.75
_SAMPLE_FRACTIONS = np.linspace(-0.5, 0.5, 5)
"""The points along a label, relative to its width, that are tested for collisions."""
_MIN_DISTANCE_RATIO = 1.4
"""The minimum distance between two labels, as a multiple of the text height."""
_MAX_DIAGONAL_ANGLE = np.radians(60)
_MAX_CANDIDATE_COUNT = 24


@dataclass(frozen=True)
class ContourLabel:
    text: str
    x: float
    y: float
    angle_degrees: float
    """Counterclockwise, in [−90, 90]."""


def lay_out_contour_labels(
    layer: Contours,
    x: Floats,
    y: Floats,
    frame_size: tuple[float, float],
    measure_text: Callable[[str], float],
    text_height: float,
) -> list[ContourLabel]:
    """Return at most one label per level, centered on its contour and tangent to it.

    `x` and `y` are the grid of `layer` in device units, from the frame's bottom left. Labels lie
    near the diagonal from the center to `layer.label_corner`. Those that do not fit are omitted.
    """
    from contourpy import contour_generator

    if not layer.level_labels:
        return []
    generator = contour_generator(x, y, layer.z, line_type="ChunkCombinedNan")
    # Points are complex numbers relative to the center of the frame.
    half_size = complex(*frame_size) / 2
    diagonal = complex(
        half_size.real * (-1 if "left" in layer.label_corner else 1),
        half_size.imag * (-1 if "lower" in layer.label_corner else 1),
    )
    max_offset = half_size - 0.7 * text_height * (1 + 1j)
    occupied_points, labels = np.zeros(1, complex), []
    for level, text in zip(layer.levels, layer.level_labels, strict=True):
        chunks: Any = generator.lines(level)
        if (vertices := chunks[0][0]) is None:
            continue
        points, width = vertices @ np.array([1, 1j]) - half_size, measure_text(text)
        with np.errstate(all="ignore"):
            centers, tangents = (points[1:] + points[:-1]) / 2, np.sign(np.diff(points))
            angles = np.abs(np.angle(centers * diagonal.conjugate()))
        is_candidate = (angles < _MAX_DIAGONAL_ANGLE) & (tangents != 0)
        # A path often runs along the horizontal center line, so labels stay on one side of it.
        is_candidate &= centers.imag * np.sign(diagonal.imag) > text_height
        indices = np.flatnonzero(is_candidate & _is_inside(centers, max_offset))
        indices = indices[angles[indices].argsort()][:: 1 + len(indices) // _MAX_CANDIDATE_COUNT]
        samples = centers[indices, None] + tangents[indices, None] * width * _SAMPLE_FRACTIONS
        distances = np.abs(samples[..., None] - occupied_points).min(axis=(1, 2))
        is_free = _is_inside(samples, max_offset).all(axis=1)
        is_free &= distances > _MIN_DISTANCE_RATIO * text_height
        for index, label_points in zip(indices[is_free], samples[is_free], strict=True):
            # A label at a sharp bend, such as the tip of a narrow ellipse, would leave its contour.
            ends = label_points[[0, -1], None]
            if _compute_distances(ends, centers, tangents, points).max() < 0.2 * text_height:
                center = centers[index] + half_size
                angle = (np.angle(tangents[index], deg=True) + 90) % 180 - 90
                labels.append(ContourLabel(text, center.real, center.imag, float(angle)))
                occupied_points = np.append(occupied_points, label_points)
                break
    return labels


def _is_inside(points: _Points, max_offset: complex) -> Bools:
    return (np.abs(points.real) < max_offset.real) & (np.abs(points.imag) < max_offset.imag)


def _compute_distances(
    targets: _Points, centers: _Points, tangents: _Points, points: _Points
) -> Floats:
    """Return the distance from each row of `targets` to the polyline through `points`."""
    offsets = (targets - centers) * tangents.conjugate()
    overshoots = np.maximum(np.abs(offsets.real) - np.abs(np.diff(points)) / 2, 0)
    distances = np.where(tangents == 0, np.inf, np.hypot(overshoots, offsets.imag))
    return np.asarray(np.fmin.reduce(distances, axis=1))
