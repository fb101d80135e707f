"""Fit pane annotations: interval bands, influential rows and a formula's initial curve."""

from dataclasses import replace
from functools import partial
from weakref import WeakSet

import numpy as np

from regstudio.analysis.fit_result import FitResult, get_fit_result
from regstudio.analysis.inference import Inference
from regstudio.analysis.influence import compute_influence
from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.data.row_names import get_row_name
from regstudio.figures.fit_curves import CurveGrid
from regstudio.figures.fit_points import FitPoints
from regstudio.figures.limits import compute_extent
from regstudio.figures.log_axes import clip_to_log_axis
from regstudio.figures.outcomes import get_target_positions
from regstudio.figures.row_points import truncate_label
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Axis, Choice, Layer, Line, Points, Polygons, Text
from regstudio.i18n import gettext
from regstudio.models.formula.model import FormulaEstimator
from regstudio.training.run import Run

MAX_INFLUENCE_MARKERS = 200
_MAX_BANDED_LEVELS, _MAX_BANDED_VERTICES = 6, 3_000
"""The limits above which the confidence band is off by default."""
_NO_SHAPES = np.empty((0, 4))
_MAX_LABELED_ROWS = 3
_MAX_ROW_NAME_LENGTH = 20
_LABEL_GAP_CHARACTERS = 2.2
_annotated_results: WeakSet[FitResult] = WeakSet()


def build_annotations(
    scene: Scene,
    settings: PaneSettings,
    grid: CurveGrid,
    points: FitPoints,
    y_axis: Axis,
) -> tuple[list[Layer], list[Choice]]:
    """Return annotation layers and their toggles. `y_axis` has the limits that are displayed."""
    estimator, run = scene.estimator, scene.run
    if run is None and isinstance(estimator, FormulaEstimator):
        y = grid.average_rows(estimator.build_predictor(estimator.initial_values, {})(grid.X))
        label = gettext("formula at its start")
        curve = Line(
            *grid.join_pieces(y, grid.levels), 2.5, color="accent", label=label, key="start"
        )
        return [curve], []
    if run is None or not scene.is_at_final_step:
        return [], []
    inference = get_fit_result(run).inference
    rows = scene.design.get_slice(Partition.TRAIN)
    markers = build_influence_markers(run, points.x[rows], get_target_positions(scene.design)[rows])
    if points.grouping:
        markers = [replace(layer, color="muted") for layer in markers]
    limits = _compute_band_limits(run, inference, grid.X) if inference else []
    _annotated_results.add(get_fit_result(run))
    if inference is None:
        return [], []
    if grid.row_starts is not None:
        return markers, []  # The mean of several rows' intervals is not an interval.
    has_few_curves = len(grid.levels) <= _MAX_BANDED_LEVELS and len(grid.x) <= _MAX_BANDED_VERTICES
    # With other features fixed at their means, the points scatter beyond the prediction band.
    has_one_feature = len(scene.design.variables) == 1
    toggles = [
        settings.create_toggle("confidence", gettext("Confidence band"), has_few_curves),
        settings.create_toggle("prediction", gettext("Prediction band"), has_one_feature),
    ]
    band_labels = (
        gettext("{level} confidence", level=inference.confidence_label),
        gettext("{level} prediction", level=inference.confidence_label),
    )
    layers: list[Layer] = []
    toggles = toggles[: len(limits)]
    for toggle, label, band, opacity in zip(
        toggles, band_labels, limits, (0.2, 0.08), strict=False
    ):
        if toggle.value:
            lower, upper = (clip_to_log_axis(y_axis, values) for values in band)
            style = Polygons(
                _NO_SHAPES,
                _NO_SHAPES,
                color=points.get_curve_color(run),
                opacity=opacity,
                label=label,
                key=toggle.key,
            )
            layers += _build_bands(grid, lower, upper, style)
    return [*layers, *markers], toggles


def _compute_band_limits(run: Run, inference: Inference, X: Floats) -> list[tuple[Floats, Floats]]:
    """Return the confidence limits at `X` and, for least squares only, the prediction limits."""
    eta = run.predict_eta(X, run.final_step)
    if not run.design.family.loss.is_quadratic:
        return [inference.compute_mean_limits(X, eta)]
    return [(eta - margin, eta + margin) for margin in inference.compute_margins(X)]


def _build_bands(grid: CurveGrid, lower: Floats, upper: Floats, style: Polygons) -> list[Polygons]:
    """Return a band in `style` for each piece of `grid`. The last layer has the legend entry."""
    bands = []
    for level, vertices in grid.pieces:
        x, y = compute_band_outline(grid.x[vertices], lower[vertices], upper[vertices])
        band = replace(style, x=x, y=y, label="")
        bands.append(replace(band, color=level.color, level_key=level.key) if level else band)
    if grid.levels == [None]:
        return [*bands[:-1], replace(bands[-1], label=style.label)]
    return [*bands, replace(style, color="muted")]


def has_slow_annotations(scene: Scene) -> bool:
    """Return whether inference is not cached yet; computing it imports SciPy and scans all rows."""
    run = scene.run
    return (
        run is not None and scene.is_at_final_step and get_fit_result(run) not in _annotated_results
    )


def build_influence_markers(run: Run, x: Floats, y: Floats) -> list[Layer]:
    """Return rings around influential training rows, and labels for the most influential.

    `x` and `y` are the coordinates of all training rows.
    """
    influence = compute_influence(get_fit_result(run))
    if influence is None or not len(influence.flagged_indices):
        return []
    row_indices = influence.flagged_indices[:MAX_INFLUENCE_MARKERS]
    row_ids = run.design.row_ids[row_indices]

    def format_tooltip(index: int) -> str:
        return gettext(
            "Row {row:,} is influential ({reason})",
            row=row_ids[index] + 1,
            reason=influence.explain_flag(row_indices[index]),
        )

    rings = Points(
        x[row_indices],
        y[row_indices],
        15,
        "ring",
        row_ids,
        partial(get_row_name, run.design),
        color="negative",
        name="influential",
        tooltip=format_tooltip,
    )
    (left, right), (low, high) = compute_extent(x), compute_extent(y)
    labels: list[Text] = []
    for index, row_id in zip(row_indices[:_MAX_LABELED_ROWS], row_ids, strict=False):
        is_separated = (
            abs(x[index] - label.x) > 0.2 * (right - left)
            or abs(y[index] - label.y) > 0.1 * (high - low)
            for label in labels
        )
        if all(is_separated):
            name = truncate_label(get_row_name(run.design, row_id), _MAX_ROW_NAME_LENGTH)
            text = name or gettext("row {row:,}", row=row_id + 1)
            gap = _LABEL_GAP_CHARACTERS / len(text)
            anchor = (1 + gap if x[index] > (left + right) / 2 else -gap, 0.2)
            labels.append(
                Text(x[index], y[index], text, anchor, color="negative", key="influential")
            )
    return [rings, *labels]


def compute_band_outline(x: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Return the vertices of one polygon over the `x` at which `lower` and `upper` are finite."""
    is_finite = np.isfinite(lower) & np.isfinite(upper)
    x, lower, upper = x[is_finite], lower[is_finite], upper[is_finite]
    return np.append(x, x[::-1])[None], np.append(lower, upper[::-1])[None]
