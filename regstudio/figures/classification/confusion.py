"""The confusion matrix, above a histogram of the predictions with a threshold to drag."""

from collections.abc import Iterator

import numpy as np

from regstudio.analysis.classification import ConfusionMatrix, OutcomeCounts
from regstudio.figures.classification.series import (
    Series,
    create_classification_pane,
    create_threshold_choice,
    describe_rows,
    format_count,
    format_rate,
    list_run_series,
    select_partition,
)
from regstudio.figures.palette import create_tint
from regstudio.figures.row_points import truncate_label
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    Polygons,
    Text,
    create_tooltip,
)
from regstudio.formatting import format_number
from regstudio.i18n import gettext

# The plot spans 0 to 1 vertically: the histogram, two rows of cells, their headings, the rates.
HISTOGRAM_TOP = 0.25
_CELL_BOTTOM, _CELL_HEIGHT = 0.28, 0.2
_TEXT_SIZE = (0.45, 0.085)
_BIN_EDGES = np.linspace(0, 1, 41)
_MAX_LABEL_LENGTH = 16
_CORRECT_COLOR, _WRONG_COLOR = "accent", "negative"
_CELL_NAMES = (
    gettext("true negatives"),
    gettext("false positives"),
    gettext("false negatives"),
    gettext("true positives"),
)


def _build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    design, (partition, choices) = scene.design, select_partition(scene, settings)
    threshold_choice = create_threshold_choice(scene, settings)
    threshold, series = float(threshold_choice.value), list_run_series(scene, partition)
    matrices = [item.counts.compute_confusion_matrix(threshold) for item in series]
    outcomes = design.target.outcomes or (gettext("failure"), gettext("success"))
    labels = [truncate_label(outcome, _MAX_LABEL_LENGTH) for outcome in outcomes]
    headings = (
        Text(
            0.25 + index / 2,
            0.735,
            gettext("predicted {target}", target=label),
            max_size=_TEXT_SIZE,
            color="muted",
            key="headings",
        )
        for index, label in enumerate(labels)
    )
    layers = (
        *_build_cells(matrices[0]),
        *headings,
        *_build_rates(matrices[0]),
        *_build_counts(series, matrices),
        *_build_histograms(series[0].counts, threshold),
        *_build_threshold_handle(threshold),
    )
    positions = (
        _CELL_BOTTOM + 1.5 * _CELL_HEIGHT,
        _CELL_BOTTOM + 0.5 * _CELL_HEIGHT,
        0.75 * HISTOGRAM_TOP,
        0.25 * HISTOGRAM_TOP,
    )
    x_ticks = tuple((value, f"{value:g}") for value in (0, 0.25, 0.5, 0.75, 1))
    x_label = gettext("predicted {target}", target=design.target.mean_label)
    y_label = gettext("actual {target}", target=design.target.column)
    plot = Plot(
        Axis(x_label, (-0.03, 1.03), ticks=x_ticks),
        Axis(y_label, (0, 1), ticks=tuple(zip(positions, labels * 2, strict=True))),
        layers,
        has_legend_above=True,
        accepts_keys=True,
    )
    summary = gettext("threshold {threshold}", threshold=format_number(threshold))
    caption = f"{describe_rows(design, series)} · {summary}"
    return Figure(caption, (plot,), (*choices, threshold_choice))


def _build_rates(matrix: ConfusionMatrix) -> Iterator[Text]:
    texts = (
        gettext("sensitivity {rate}", rate=format_rate(matrix.sensitivity)),
        gettext("specificity {rate}", rate=format_rate(matrix.specificity)),
        gettext("precision {rate}", rate=format_rate(matrix.precision)),
        gettext("accuracy {rate}", rate=format_rate(matrix.accuracy)),
    )
    for index, text in enumerate(texts):
        row, column = divmod(index, 2)
        yield Text(0.25 + column / 2, 0.95 - 0.1 * row, text, max_size=_TEXT_SIZE, key="rates")


def _locate_cell(index: int) -> tuple[float, float]:
    """Return the center of the cell of field `index` of a `ConfusionMatrix`."""
    actual, predicted = divmod(index, 2)
    return 0.25 + predicted / 2, _CELL_BOTTOM + (1.5 - actual) * _CELL_HEIGHT


def _build_cells(matrix: ConfusionMatrix) -> Iterator[Polygons]:
    """Yield rectangles that are shaded by their share of the actual outcome."""
    for index, count in enumerate(matrix):
        (x, y), row_total = _locate_cell(index), count + matrix[index ^ 1]
        role = _CORRECT_COLOR if index in (0, 3) else _WRONG_COLOR
        yield Polygons(
            x + 0.245 * np.array([[-1, 1, 1, -1]]),
            y + 0.48 * _CELL_HEIGHT * np.array([[-1, -1, 1, 1]]),
            color=create_tint(role, 0.05 + 0.3 * count / (row_total or 1)),
            key="cells",
            tooltip=create_tooltip(f"{_CELL_NAMES[index]}: {format_count(count)}"),
        )


def _build_counts(series: list[Series], matrices: list[ConfusionMatrix]) -> Iterator[Layer]:
    """Yield each cell's count for the first run, above those of compared runs in their colors."""
    is_compared = len(series) > 1
    height = _CELL_HEIGHT / (1 + is_compared)
    for run_index, (item, matrix) in enumerate(zip(series, matrices, strict=True)):
        width = 0.48 / (len(series) - 1 if run_index else 1)
        x_offset = width * (run_index - 0.5) - 0.24 if run_index else 0
        y_offset = is_compared * height * (-0.45 if run_index else 0.45)
        for index, count in enumerate(matrix):
            x, y = _locate_cell(index)
            yield Text(
                x + x_offset,
                y + y_offset,
                format_count(count),
                max_size=(0.92 * width, height),
                color=item.color if is_compared else "ink",
                key=item.key,
            )
        if is_compared:
            yield Line(np.empty(0), np.empty(0), color=item.color, label=item.label, key=item.key)


def _build_histograms(counts: OutcomeCounts, threshold: float) -> Iterator[Polygons]:
    """Yield the non-events above the events, each scaled to its own tallest bar."""
    for actual, histogram in enumerate(counts.compute_histograms(_BIN_EDGES)):
        heights = 0.45 * HISTOGRAM_TOP * histogram / (histogram.max() or 1)
        y = (1 - actual) * HISTOGRAM_TOP / 2 + heights[:, None] * [0, 0, 1, 1]
        x = np.column_stack([_BIN_EDGES[:-1], _BIN_EDGES[1:]])[:, [0, 1, 1, 0]]
        for predicted, limits in enumerate(((0, threshold), (threshold, 1))):
            clipped = x.clip(*limits)
            is_visible = (heights > 0) & (clipped[:, 1] > clipped[:, 0])
            color = create_tint(_CORRECT_COLOR if predicted == actual else _WRONG_COLOR, 0.7)
            yield Polygons(clipped[is_visible], y[is_visible], color=color, key="histogram")


def _build_threshold_handle(threshold: float) -> tuple[Line, Points]:
    tooltip = create_tooltip(gettext("Drag the threshold, or press ← and →."))
    x, y = np.full(2, threshold), np.array([0, HISTOGRAM_TOP])
    return (
        Line(x, y, 2, name="threshold", tooltip=tooltip),
        Points(x[:1], y[1:] / 2, 13, "ring", name="threshold", tooltip=tooltip),
    )


PANE = create_classification_pane(
    "confusion",
    gettext("Confusion matrix"),
    _build_figure,
    gettext("Press Train to count right and wrong predictions at a threshold, step by step."),
)
