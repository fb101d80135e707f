"""Observed event rates against predicted probabilities, in bins of equal weight."""

import numpy as np

from regstudio.figures.classification.series import (
    Series,
    build_diagonal,
    create_classification_pane,
    describe_rows,
    format_count,
    format_rate,
    list_curve_series,
)
from regstudio.figures.palette import PARTITION_SYMBOLS
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, Points, Segments
from regstudio.i18n import gettext

_MIN_BIN_COUNT, _MAX_BIN_COUNT = 3, 10
_MIN_TRIALS_PER_BIN = 20
_UPPER_LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
"""The axes' ends for a rare event, whose bins would otherwise crowd into a corner."""


def _build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    design, (series, choices) = scene.design, list_curve_series(scene, settings)
    # Case weights are not counts, so they give no binomial interval.
    has_intervals = design.source.setup.weight_column is None
    layers = [
        layer
        for item in sorted(series, key=lambda item: (item.partition, item is series[0]))
        for layer in _build_layers(item, has_intervals and item is series[0], len(series) > 1)
    ]
    upper_limit = 1.0
    if scene.is_at_final_step:
        drawn_layers = (layer for layer in layers if isinstance(layer, Line | Segments))
        maximum = max(max(layer.x.max(), layer.y.max()) for layer in drawn_layers)
        upper_limit = next((limit for limit in _UPPER_LIMITS if limit >= maximum), 1.0)
    limits = (-0.03 * upper_limit, 1.03 * upper_limit)
    plot = Plot(
        Axis(gettext("predicted {target}", target=design.target.mean_label), limits),
        Axis(gettext("observed proportion"), limits),
        (build_diagonal("perfect calibration", gettext("perfect calibration")), *layers),
        "upper left",
    )
    parts = (describe_rows(design, series), gettext("should follow the line"))
    return Figure(" · ".join(filter(None, parts)), (plot,), choices)


def _build_layers(series: Series, has_intervals: bool, has_label: bool) -> list[Layer]:
    bin_count = int(series.counts.trial_count // _MIN_TRIALS_PER_BIN)
    bins = series.counts.compute_calibration_bins(
        min(max(bin_count, _MIN_BIN_COUNT), _MAX_BIN_COUNT)
    )
    x, y, color, key = bins.mean_probabilities, bins.event_rates, series.color, series.key

    def format_tooltip(index: int) -> str:
        return gettext(
            "{name}: {predicted} predicted and {observed} observed, of {count}",
            name=series.label,
            predicted=format_rate(x[index]),
            observed=format_rate(y[index]),
            count=format_count(bins.counts[index]),
        )

    symbol, label = PARTITION_SYMBOLS[series.partition], series.label if has_label else ""
    layers: list[Layer] = [
        Line(x, y, 1.4, color=color, key=key, tooltip=format_tooltip),
        Points(x, y, 7, symbol, color=color, label=label, key=key, tooltip=format_tooltip),
    ]
    if has_intervals:
        intervals = Segments(
            np.column_stack([x, x]),
            bins.compute_wilson_intervals(),
            color=color,
            opacity=0.5,
            key="intervals",
            tooltip=lambda index: gettext("95% interval of the observed proportion"),
        )
        layers.insert(0, intervals)
    return layers


PANE = create_classification_pane(
    "calibration",
    gettext("Calibration"),
    _build_figure,
    gettext("Press Train to compare predicted probabilities with what happened, step by step."),
)
