"""Diagnostic panes for a completed run: normal Q-Q, scale-location, and leverage."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.influence import COOKS_DISTANCE_THRESHOLD, compute_influence
from regstudio.analysis.quantile_residuals import has_quantile_residuals
from regstudio.analysis.residuals import (
    compute_normal_quantiles,
    compute_standardized_residuals,
)
from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.families.quantile import QuantileFamily
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.limits import compute_limits
from regstudio.figures.residuals import QUANTILE_RESIDUAL_LABEL, build_trend_line
from regstudio.figures.row_points import build_partition_points
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, create_tooltip
from regstudio.figures.uncertainty import build_influence_markers
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.protocols import HasCovariance
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

_MAX_QUANTILE_COUNT = 3_000
_TAIL_ROW_COUNT = 500
_RESIDUAL_LABEL = gettext("standardized residual")


def create_result_pane(
    name: str,
    title: str,
    builder: Callable[[Run, PaneSettings], Figure],
    is_applicable: Callable[[Scene], bool] = lambda scene: True,
    needs_features: bool = False,
) -> Pane:
    """Return a pane that displays the final step of a run, regardless of the cursor."""

    # Replay requests the figure in every frame, but it is independent of the step.
    @memoize
    def build_cached_figure(
        run: Run, options: ModelOptions, values: tuple[tuple[str, str], ...]
    ) -> Figure:
        return builder(run, PaneSettings(dict(values)))

    def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
        run = scene.run
        if run is None or not run.has_ended:
            return Figure(gettext("This fills in once a run has ended."))
        if run.outcome == "diverged":
            return Figure(gettext("This run diverged, so it has no answer to examine."))
        return build_cached_figure(run, run.estimator.options, tuple(settings.values.items()))

    return Pane(
        name,
        title,
        build_figure,
        is_applicable,
        lambda scene: bool(scene.run and scene.run.has_ended),
        needs_features=needs_features,
    )


def _get_residual_label(run: Run) -> str:
    return QUANTILE_RESIDUAL_LABEL if has_quantile_residuals(run.design.family) else _RESIDUAL_LABEL


def _has_distribution(scene: Scene) -> bool:
    """Return False for a quantile, whose fit assumes nothing about the scatter around it."""
    return not isinstance(scene.design.family, QuantileFamily)


def _build_qq_figure(run: Run, settings: PaneSettings) -> Figure:
    residuals = compute_standardized_residuals(get_fit_result(run))
    quantiles = compute_normal_quantiles(residuals)
    limits = np.array(compute_limits(quantiles))
    line = Line(
        limits,
        limits,
        1.6,
        is_dashed=True,
        color="target",
        name="normal residuals",
        tooltip=create_tooltip(gettext("normal residuals")),
    )
    axes = (
        Axis(gettext("normal quantile"), (limits[0], limits[1])),
        Axis(_get_residual_label(run), compute_limits(residuals, limits)),
    )
    # Downsample the center of a large sample, but keep the tails, where deviations appear.
    stride = 1 + len(residuals) // _MAX_QUANTILE_COUNT
    tail_rank = min(_TAIL_ROW_COUNT, len(residuals) - 1)
    is_in_tail = np.abs(quantiles) > -np.partition(quantiles, tail_rank)[tail_rank]
    row_indices = np.flatnonzero((np.arange(len(residuals)) % stride == 0) | is_in_tail)
    points = build_partition_points(
        run.design, Partition.TRAIN, quantiles[row_indices], residuals[row_indices], row_indices
    )
    markers = build_influence_markers(run, quantiles, residuals)
    plot = Plot(*axes, (points, line, *markers), "upper left")
    return Figure(gettext("should follow the line"), (plot,))


def _build_scale_location_figure(run: Run, settings: PaneSettings) -> Figure:
    fitted = get_fit_result(run).get_fitted_values()[run.design.get_slice(Partition.TRAIN)]
    root_residuals = np.sqrt(np.abs(compute_standardized_residuals(get_fit_result(run))))
    x_axis = Axis(
        gettext("fitted {target}", target=run.design.target.mean_label), compute_limits(fitted)
    )
    y_axis = Axis(
        f"√|{_get_residual_label(run)}|", compute_limits(0.0, root_residuals, margin=0.08)
    )
    trend = build_trend_line(fitted, root_residuals, run.design.family)
    plot = _build_plot(run, fitted, root_residuals, (x_axis, y_axis), trend)
    return Figure(gettext("should be level"), (plot,))


def _build_leverage_figure(run: Run, settings: PaneSettings) -> Figure:
    influence = compute_influence(get_fit_result(run))
    if influence is None:
        if explanation := get_fit_result(run).explain_missing_inference():
            return Figure(" ".join([gettext("No leverage or Cook's distance."), explanation]))
        return Figure(gettext("No leverage or Cook's distance: the fit is exact."))
    x, y, label = influence.leverage, influence.standardized_residuals, _RESIDUAL_LABEL
    if has_quantile_residuals(run.design.family):
        label = gettext("standardized Pearson residual")
    axes = (
        Axis(gettext("leverage"), compute_limits(0.0, x, margin=0.08)),
        Axis(label, compute_limits(y, -y, margin=0.15)),
    )
    # Cook's distance is residual² × leverage / (rank × (1 − leverage)).
    grid = np.linspace(0, min(axes[0].limits[1], 1), 101)[1:]
    limit = np.sqrt(COOKS_DISTANCE_THRESHOLD * influence.rank * (1 - grid) / grid)
    limit[limit > 3 * axes[1].limits[1]] = np.nan
    label = gettext("Cook's distance {distance}", distance=COOKS_DISTANCE_THRESHOLD)
    contour = Line(
        np.concatenate([grid, [np.nan], grid]),
        np.concatenate([limit, [np.nan], -limit]),
        1,
        is_dashed=True,
        color="negative",
        label=label if (limit < axes[1].limits[1]).any() else "",
        key="cooks-distance",
    )

    def format_tooltip(index: int) -> str:
        return gettext(
            "Row {row:,}: leverage {leverage}, Cook's distance {distance}",
            row=run.design.row_ids[index] + 1,
            leverage=format_number(x[index], 3),
            distance=format_number(influence.cooks_distance[index], 3),
        )

    plot = _build_plot(run, x, y, axes, contour)
    plot = replace(plot, layers=(replace(plot.layers[0], tooltip=format_tooltip), *plot.layers[1:]))
    return Figure(gettext("with Cook's distance"), (plot,))


def _build_plot(
    run: Run, x: Floats, y: Floats, axes: tuple[Axis, Axis], *extra_layers: Layer
) -> Plot:
    layers = (
        build_partition_points(run.design, Partition.TRAIN, x, y),
        *extra_layers,
        *build_influence_markers(run, x, y),
    )
    return Plot(*axes, layers, choose_legend_corner(*axes, [(x, y)]))


QQ_PANE = create_result_pane("qq", gettext("Normal Q-Q"), _build_qq_figure, _has_distribution)
SCALE_LOCATION_PANE = create_result_pane(
    "scale-location", gettext("Scale-location"), _build_scale_location_figure, _has_distribution
)
LEVERAGE_PANE = create_result_pane(
    "leverage",
    gettext("Leverage"),
    _build_leverage_figure,
    lambda scene: isinstance(scene.estimator, HasCovariance) and _has_distribution(scene),
)
