"""The panes of a category's adjusted means and of their pairwise contrasts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regstudio.analysis.adjusted_means import Estimate, compute_adjusted_means, get_means_column
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.ratios import get_ratio_kind
from regstudio.analysis.reference_grid import format_predictor_label
from regstudio.arrays import Floats
from regstudio.families.quantile import QuantileFamily
from regstudio.figures.diagnostics import create_result_pane
from regstudio.figures.interval_plot import (
    build_error_bars,
    build_horizontal_intervals,
    build_name_axis,
    choose_row_count,
    create_interval_tooltip,
)
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import get_run_color
from regstudio.figures.row_points import build_feature_axis
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Plot, Points, Rule
from regstudio.i18n import gettext
from regstudio.training.run import Run


def _build_means_figure(run: Run, settings: PaneSettings) -> Figure:
    design, result, color = run.design, get_fit_result(run), get_run_color(run)
    adjusted = compute_adjusted_means(result)
    variable = next(variable for variable in design.variables if variable.column == adjusted.column)
    variable = replace(variable, levels=tuple(mean.name for mean in adjusted.means))
    x, (y, lower, upper) = np.arange(len(adjusted.means), dtype=float), _to_arrays(adjusted.means)
    tooltip = create_interval_tooltip(variable.levels, y, lower, upper)
    layers = (
        replace(build_error_bars(x, lower, upper), color=color),
        Points(x, y, 9, color=color, key="means", tooltip=tooltip),
    )
    template = gettext("adjusted mean of {target}")
    if isinstance(design.family, QuantileFamily):
        template = gettext("adjusted quantile of {target}")
    elif design.target.outcomes:
        template = gettext("adjusted probability of {target}")
    elif design.target.transform:
        template = (
            gettext("geometric mean of {target}")
            if adjusted.has_ratios
            else gettext("back-transformed mean of {target}")
        )
    name = design.target.column if design.target.transform else design.target.label
    y_axis = Axis(template.format(target=name), compute_limits(y, lower, upper))
    caption = ""
    if result.inference is not None and np.isfinite(lower).any():
        caption = gettext("{level} confidence", level=result.inference.confidence_label)
    return Figure(caption, (Plot(build_feature_axis(variable), y_axis, layers),))


def _build_contrast_figure(run: Run, settings: PaneSettings) -> Figure:
    result, color = get_fit_result(run), get_run_color(run)
    adjusted = compute_adjusted_means(result)
    if not (contrasts := adjusted.contrasts):
        return Figure(adjusted.notes[-1])
    warning, (row_count, toggles) = "", choose_row_count(settings, len(contrasts))
    if len(contrasts) > row_count:
        order = np.argsort([-abs(contrast.t) for contrast in contrasts], kind="stable")
        template = gettext("the {count} most significant of {total:,} contrasts")
        warning = template.format(count=row_count, total=len(contrasts))
        contrasts = tuple(contrasts[index] for index in np.sort(order[:row_count]))
    names, (x, lower, upper) = [contrast.name for contrast in contrasts], _to_arrays(contrasts)
    y, null_value = -np.arange(len(names), dtype=float), float(adjusted.has_ratios)
    tooltip = create_interval_tooltip(names, x, lower, upper)
    layers = (
        Rule(null_value, is_vertical=True, is_dashed=True, color="muted", key="zero"),
        build_horizontal_intervals(y, lower, upper, color),
        Points(x, y, 8, color=color, key="contrasts", tooltip=tooltip),
    )
    label = gettext("difference in {scale}", scale=format_predictor_label(run.design))
    if kind := get_ratio_kind(run.design):
        label = kind.label
    elif adjusted.has_ratios:
        label = gettext("ratio of {target}", target=run.design.target.column)
    limits = compute_limits(null_value, x, lower, upper, is_log=adjusted.has_ratios)
    plot = Plot(Axis(label, limits, adjusted.has_ratios), build_name_axis(names), layers)
    caption = ""
    if result.inference is not None and np.isfinite(lower).any():
        caption = gettext("{level} confidence (Tukey)", level=result.inference.confidence_label)
    return Figure(" · ".join(filter(None, [caption, warning])), (plot,), toggles, warning=warning)


def _to_arrays(estimates: Sequence[Estimate]) -> Floats:
    """Return the rows value, lower bound and upper bound."""
    return np.array([(item.value, item.lower, item.upper) for item in estimates]).T


def _has_means(scene: Scene) -> bool:
    return scene.run is not None and bool(get_means_column(scene.run))


MEANS_PANE = create_result_pane("means", gettext("Adjusted means"), _build_means_figure, _has_means)
CONTRASTS_PANE = create_result_pane(
    "contrasts", gettext("Contrasts"), _build_contrast_figure, _has_means
)
