"""The ROC curve, with the point of the confusion matrix's threshold."""

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.figures.classification.series import (
    Series,
    build_diagonal,
    create_classification_pane,
    create_threshold_choice,
    describe_rows,
    format_rate,
    list_curve_series,
)
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, Points, create_tooltip
from regstudio.formatting import format_number
from regstudio.i18n import gettext

_LIMITS = (-0.03, 1.03)
_SEGMENT_COUNT = 500
"""A longer curve is downsampled to within 2 / `_SEGMENT_COUNT` of the true one."""


def _build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    series, choices = _list_series(scene, settings), list_curve_series(scene, settings)[1]
    threshold_choice = create_threshold_choice(scene, settings)
    choices, threshold = (*choices, threshold_choice), float(threshold_choice.value)
    if not series:
        return Figure(gettext("An ROC curve needs rows of both outcomes."), choices=choices)
    ordered = sorted(series, key=lambda item: (item.partition, item is series[0]))
    layers: list[Layer] = [
        build_diagonal("chance", gettext("chance")),
        *(_build_curve(item, item is series[0], len(series) > 1) for item in ordered),
        *(_build_marker(item, item is series[0], threshold) for item in reversed(series)),
    ]
    axes = Axis(gettext("1 − specificity"), _LIMITS), Axis(gettext("sensitivity"), _LIMITS)
    parts = (
        describe_rows(scene.design, series),
        gettext("threshold {threshold}", threshold=format_number(threshold)),
    )
    plot = Plot(*axes, tuple(layers), "lower right", accepts_keys=True)
    return Figure(" · ".join(filter(None, parts)), (plot,), choices)


def find_threshold_at(scene: Scene, settings: PaneSettings, x: float, y: float) -> float | None:
    """Return the threshold of the vertex nearest to (x, y) on the curve that has the ring."""
    if scene.run is None or not (series := _list_series(scene, settings)):
        return None
    curve_x, curve_y = series[0].counts.compute_roc_curve()
    vertex_index = int(np.argmin((curve_x - x) ** 2 + (curve_y - y) ** 2))
    return series[0].counts.compute_vertex_threshold(vertex_index)


def _list_series(scene: Scene, settings: PaneSettings) -> list[Series]:
    return [item for item in list_curve_series(scene, settings)[0] if item.counts.has_both_outcomes]


def _build_curve(series: Series, is_selected: bool, has_name: bool) -> Line:
    x, y = series.counts.compute_roc_curve()
    label = gettext("AUC {auc:.3f}", auc=abs(float(np.trapezoid(y, x))))
    indices = _downsample_curve(x, y)

    def format_tooltip(index: int) -> str:
        threshold = series.counts.compute_vertex_threshold(int(indices[index]))
        text = gettext("threshold {threshold}", threshold=format_number(threshold))
        return f"{series.label} · {text}"

    return Line(
        x[indices],
        y[indices],
        2 if is_selected else 1.4,
        color=series.color,
        label=f"{label} · {series.label}" if has_name else label,
        key=series.key,
        tooltip=format_tooltip,
    )


def _downsample_curve(x: Floats, y: Floats) -> Ints:
    """Return the indices of the vertices on both sides of equal steps along the curve."""
    if len(x) <= 2 * _SEGMENT_COUNT:
        return np.arange(len(x))
    indices = (2 - x - y).searchsorted(np.linspace(0, 2, _SEGMENT_COUNT + 1))
    return np.unique(np.concatenate([indices - 1, indices]).clip(0, len(x) - 1))


def _build_marker(series: Series, is_selected: bool, threshold: float) -> Points:
    matrix = series.counts.compute_confusion_matrix(threshold)
    tooltip = gettext(
        "Threshold {threshold}: sensitivity {sensitivity}, specificity {specificity}. Drag it, or "
        "press ← and →.",
        threshold=format_number(threshold),
        sensitivity=format_rate(matrix.sensitivity),
        specificity=format_rate(matrix.specificity),
    )
    return Points(
        np.array([1 - matrix.specificity]),
        np.array([matrix.sensitivity]),
        13 if is_selected else 7,
        "ring" if is_selected else "dot",
        color=series.color,
        name="threshold",
        tooltip=create_tooltip(tooltip),
    )


PANE = create_classification_pane(
    "roc",
    gettext("ROC curve"),
    _build_figure,
    gettext("Press Train to see how well the predictions separate the outcomes, step by step."),
)
