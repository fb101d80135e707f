"""Residuals at the cursor's step, against the fitted value and against each feature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.quantile_residuals import has_quantile_residuals
from regstudio.analysis.residuals import (
    compute_lowess,
    compute_partition_residuals,
    compute_plotted_residuals,
    compute_running_quantile,
)
from regstudio.arrays import Floats
from regstudio.families.base import Family
from regstudio.families.quantile import QuantileFamily
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.level_points import apply_color_choice
from regstudio.figures.limits import compute_limits
from regstudio.figures.row_points import (
    build_feature_axis,
    build_partition_points,
    create_feature_choice,
    get_feature_values,
    sample_row_indices,
)
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Choice, Figure, Layer, Line, Plot, Rule, create_tooltip
from regstudio.figures.uncertainty import build_influence_markers
from regstudio.i18n import gettext

QUANTILE_RESIDUAL_LABEL = gettext("quantile residual")


def build_fitted_figure(scene: Scene, settings: PaneSettings) -> Figure:
    if scene.run is None:
        return Figure(
            gettext("Press Train to see what the fit leaves unexplained here, step by step.")
        )
    label = gettext("fitted {target}", target=scene.design.target.mean_label)
    plot, choices = _build_plot(
        scene, settings, lambda X, fitted: fitted, lambda *x: Axis(label, compute_limits(*x))
    )
    return Figure(_format_caption(scene, gettext("should be a level band")), (plot,), choices)


def build_feature_figure(scene: Scene, settings: PaneSettings) -> Figure:
    if scene.run is None:
        return Figure(
            gettext("Press Train to see the residuals along each feature here, step by step.")
        )
    design = scene.design
    choice, index = create_feature_choice(design, settings)
    plot, choices = _build_plot(
        scene,
        settings,
        lambda X, fitted: get_feature_values(design, index, X),
        lambda *x: build_feature_axis(design.variables[index], *x),
    )
    if len(design.variables) > 1:
        choices = (choice, *choices)
    return Figure(_format_caption(scene, gettext("should show no shape")), (plot,), choices)


def _format_caption(scene: Scene, caption: str) -> str:
    if isinstance(family := scene.design.family, QuantileFamily):
        return gettext("their {quantile:g} quantile should be 0", quantile=family.quantile)
    return caption


def _build_plot(
    scene: Scene,
    settings: PaneSettings,
    compute_x: Callable[[Floats, Floats], Floats],
    build_x_axis: Callable[..., Axis],
) -> tuple[Plot, tuple[Choice, ...]]:
    run, design, points = scene.run, scene.design, []
    assert run is not None
    result = get_fit_result(run, scene.step)
    for partition in scene.partitions:
        row_indices = (
            design.get_slice(partition)
            if scene.is_at_final_step
            else sample_row_indices(design, partition)
        )
        X = design.X[row_indices]
        # A preview is drawn once, so caching the fitted values of all its rows has no benefit.
        fitted = (
            run.predict(X, scene.step)
            if scene.is_preview
            else result.get_fitted_values(row_indices)
        )
        x = compute_x(X, fitted)
        residuals = (
            compute_partition_residuals(result, partition)
            if scene.is_at_final_step
            else compute_plotted_residuals(result, row_indices, fitted)
        )
        points.append(build_partition_points(design, partition, x, residuals, row_indices))
    x_axis = build_x_axis(*(layer.x for layer in points))
    is_normalized = has_quantile_residuals(design.family)
    y_axis = Axis(
        QUANTILE_RESIDUAL_LABEL if is_normalized else gettext("residual"),
        compute_limits(0.0, *(layer.y for layer in points), margin=0.08),
    )
    colored_points, choices = apply_color_choice(scene, settings, points)
    layers: list[Layer] = [Rule(0, is_dashed=True, color="target"), *colored_points]
    if x_axis.ticks is None:
        trend = build_trend_line(points[0].x, points[0].y, design.family)
        # The accent color would be mistaken for a level's.
        layers.append(trend if colored_points is points else replace(trend, color="ink"))
    if scene.is_at_final_step:
        layers += build_influence_markers(run, points[0].x, points[0].y)
    corner = choose_legend_corner(x_axis, y_axis, ((layer.x, layer.y) for layer in points))
    return Plot(x_axis, y_axis, tuple(layers), corner), choices


def build_trend_line(x: Floats, y: Floats, family: Family) -> Line:
    tooltip = create_tooltip(gettext("local trend"))
    with np.errstate(all="ignore"):
        curve = (
            compute_running_quantile(x, y, family.quantile)
            if isinstance(family, QuantileFamily)
            else compute_lowess(x, y)
        )
    return Line(*curve, 1.6, color="accent", name="local trend", tooltip=tooltip)


def _is_at_final_step(scene: Scene) -> bool:
    return scene.is_at_final_step


FITTED_PANE = Pane(
    "residuals", gettext("Residuals"), build_fitted_figure, is_slow=_is_at_final_step
)
FEATURE_PANE = Pane(
    "residuals-feature",
    gettext("Residuals by feature"),
    build_feature_figure,
    is_slow=_is_at_final_step,
    needs_features=True,
)
