"""The fit along one feature through a typed row, with that row's prediction and intervals."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regstudio.analysis.prediction import INTERVAL_DESCRIPTIONS, Prediction, has_medians
from regstudio.arrays import Floats
from regstudio.data.encoding import compute_input_slices
from regstudio.data.table import Column
from regstudio.figures.fit_curves import build_curve_grid
from regstudio.figures.fit_points import build_feature_points
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import get_run_color
from regstudio.figures.row_points import create_feature_choice, get_feature_values
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, Points, Segments, create_tooltip
from regstudio.i18n import gettext
from regstudio.training.run import Run

_MARKER_COLOR = "ink"


@dataclass(frozen=True, eq=False)
class TypedPrediction:
    run: Run
    X: Floats
    """The design matrix of the one typed row."""
    prediction: Prediction


def create_pane(typed: TypedPrediction | None) -> Pane:
    """Return a pane for `typed`, which is independent of the cursor and is not in the catalog."""
    return Pane("prediction", gettext("Prediction"), partial(_build_figure, typed))


def _build_figure(typed: TypedPrediction | None, scene: Scene, settings: PaneSettings) -> Figure:
    if typed is None or np.isnan(typed.prediction.values[0]):
        return Figure(gettext("Type a value for each feature to see its prediction on the fit."))
    run, design = typed.run, typed.run.design
    if not design.variables:
        return Figure(gettext("This model has no features, so it predicts one value for all rows."))
    feature_choice, index = create_feature_choice(design, settings)
    points, x_axis, y_axis, corner = build_feature_points(design, index, design.partitions, False)
    typed_x = get_feature_values(design, index, typed.X)
    typed_y = run.predict(typed.X, run.final_step)
    intervals = _build_intervals(typed, typed_x)
    x_axis = _extend_axis(x_axis, typed_x)
    y_axis = _extend_axis(y_axis, typed_y, *(interval.y for interval in intervals))

    x, grid = build_curve_grid(
        design, index, settings.zoom[0][0] if settings.zoom else x_axis.limits
    )
    # The other features take the typed values, so that the curve passes through the point.
    X, inputs = np.tile(typed.X, (len(x), 1)), compute_input_slices(design.variables)[index]
    X[:, inputs] = grid[:, inputs]
    curve = Line(
        x,
        run.predict(X, run.final_step),
        2.5,
        color=get_run_color(run),
        label=run.title,
        key="curve",
    )
    label = gettext("predicted median") if has_medians(design) else gettext("prediction")
    marker = Points(typed_x, typed_y, 15, "ring", color=_MARKER_COLOR, label=label, key="typed")
    layers: tuple[Layer, ...] = (*points, curve, *intervals, marker)
    plot = Plot(x_axis, y_axis, layers, corner)
    if len(design.variables) == 1:
        return Figure(gettext("the typed value on the fit"), (plot,))
    return Figure(gettext("other features at the typed values"), (plot,), (feature_choice,))


def _build_intervals(typed: TypedPrediction, typed_x: Floats) -> list[Segments]:
    """Return vertical bars for the intervals, on the scale of the transformed target or rate."""
    target, prediction = typed.run.design.target, typed.prediction
    level = prediction.confidence_label
    styles = {
        "prediction": (gettext("{level} prediction", level=level), 2),
        "median" if target.transform else "confidence": (
            gettext("{level} confidence", level=level),
            6,
        ),
    }
    bars = []
    for kind, (label, width) in styles.items():
        if kind in prediction.intervals:
            limits = np.concatenate(prediction.intervals[kind]) / prediction.exposures
            if target.transform:
                limits = target.encode_column(Column(target.column, "number", limits))
            tooltip = gettext(
                "{level} interval for {quantity}", level=level, quantity=INTERVAL_DESCRIPTIONS[kind]
            )
            bars.append(
                Segments(
                    np.tile(typed_x, (1, 2)),
                    limits[None],
                    width,
                    color="negative",
                    label=label,
                    key=kind,
                    tooltip=create_tooltip(tooltip),
                )
            )
    return bars


def _extend_axis(axis: Axis, *arrays: Floats) -> Axis:
    """Return `axis`, with wider limits if they exclude a value of `arrays`."""
    low, high = axis.limits
    if not any(((values < low) | (values > high)).any() for values in arrays):
        return axis
    return replace(axis, limits=compute_limits(np.array(axis.limits), *arrays))
