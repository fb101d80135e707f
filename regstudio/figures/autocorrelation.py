"""The autocorrelation function of a completed run's training residuals."""

import math

import numpy as np

from regstudio.analysis.dependence import compute_autocorrelations
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.data.row_groups import find_periods
from regstudio.figures.diagnostics import create_result_pane
from regstudio.figures.limits import compute_limits
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import (
    Axis,
    Figure,
    Plot,
    Points,
    Polygons,
    Rule,
    Segments,
    create_tooltip,
)
from regstudio.i18n import gettext
from regstudio.training.run import Run

_NORMAL_QUANTILE = 1.959963984540054
"""For a two-sided 95% band."""


def _build_figure(run: Run, settings: PaneSettings) -> Figure:
    row_count = run.design.row_counts[Partition.TRAIN]
    max_lag = min(int(10 * math.log10(row_count)), row_count - 1)  # As R's `acf`.
    values = compute_autocorrelations(get_fit_result(run), max_lag)
    if not max_lag or not np.isfinite(values).all():
        return Figure(gettext("No autocorrelations: the residuals do not vary."))
    lags, bound = np.arange(1.0, max_lag + 1), _NORMAL_QUANTILE / math.sqrt(row_count)
    periods, x_limits = find_periods(run.design), (0.0, max_lag + 1.0)
    if periods.column_name is None or periods.has_ties:
        x_label = gettext("lag, in file order")
    else:
        x_label = gettext("lag, in the order of {name}", name=periods.column_name)

    def format_tooltip(index: int) -> str:
        return gettext("Lag {lag:,}: {value:.2f}", lag=index + 1, value=values[index])

    layers = (
        Polygons(
            np.array([[*x_limits, *reversed(x_limits)]]),
            np.array([[-bound, -bound, bound, bound]]),
            color="muted",
            opacity=0.15,
            name="band",
            tooltip=create_tooltip(gettext("95% of the values for independent rows")),
        ),
        Rule(0, color="muted"),
        Segments(
            np.column_stack([lags, lags]),
            np.column_stack([np.zeros(max_lag), values]),
            2,
            color="accent",
            tooltip=format_tooltip,
        ),
        Points(lags, values, 5, color="accent", tooltip=format_tooltip),
    )
    y_axis = Axis(gettext("autocorrelation"), compute_limits(values, -bound, bound, margin=0.1))
    plot = Plot(Axis(x_label, x_limits, is_integer=True), y_axis, layers)
    return Figure(gettext("should stay in the band"), (plot,))


PANE = create_result_pane("autocorrelation", gettext("Autocorrelation"), _build_figure)
