"""The permutation importance and partial dependence panes."""

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.inspection import (
    compute_partial_dependence,
    compute_permutation_importance,
    select_evaluation_partition,
)
from regstudio.data.partitions import Partition
from regstudio.data.table import SECONDS_PER_DAY
from regstudio.figures.diagnostics import create_result_pane
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import get_run_color
from regstudio.figures.row_points import build_feature_axis, create_feature_choice
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import (
    Axis,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    Polygons,
    Rule,
    Segments,
    create_tooltip,
)
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.training.run import Run

MAX_BAR_COUNT = 14
_ICE_CURVE_COUNT = 25
_MAX_NAME_LENGTH = 22


def _build_importance_figure(run: Run, settings: PaneSettings) -> Figure:
    importance = compute_permutation_importance(
        get_fit_result(run), select_evaluation_partition(run)
    )
    variables = run.design.variables
    order = np.argsort(importance.error_increases.mean(axis=1))[-MAX_BAR_COUNT:]
    increases, y_positions = importance.error_increases[order], np.arange(len(order), dtype=float)
    means, names = increases.mean(axis=1), [variables[index].column for index in order]
    bars = Polygons(
        means[:, None] * [0, 1, 1, 0],
        y_positions[:, None] + [-0.3, -0.3, 0.3, 0.3],
        color=get_run_color(run),
        opacity=0.75,
        name="importance",
        tooltip=lambda index: gettext(
            "Shuffling {feature} raises the {error} by {increase}",
            error=importance.error_label,
            feature=names[index],
            increase=format_number(means[index], 3),
        ),
    )
    ranges = np.column_stack([increases.min(axis=1), increases.max(axis=1)])
    whiskers = Segments(
        ranges, np.column_stack([y_positions, y_positions]), name="range over shuffles"
    )
    labels = (
        name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
        for name in names
    )
    y_axis = Axis(
        "", (-0.7, len(order) - 0.3), ticks=tuple(zip(y_positions.tolist(), labels, strict=True))
    )
    x_label = gettext("rise in {error} when shuffled", error=importance.error_label)
    x_axis = Axis(x_label, compute_limits(0.0, increases))
    plot = Plot(x_axis, y_axis, (bars, whiskers, Rule(0, is_vertical=True, color="muted")))
    caption = _format_evaluation_rows(importance.partition, importance.row_count)
    if len(variables) > MAX_BAR_COUNT:
        caption = ", ".join([gettext("top {count}", count=MAX_BAR_COUNT), caption])
    return Figure(caption, (plot,))


def _format_evaluation_rows(partition: Partition, row_count: int) -> str:
    match partition:
        case Partition.TRAIN:
            return ngettext("on {count:,} training row", "on {count:,} training rows", row_count)
        case Partition.VALIDATION:
            return ngettext(
                "on {count:,} validation row", "on {count:,} validation rows", row_count
            )
        case Partition.TEST:
            return ngettext("on {count:,} test row", "on {count:,} test rows", row_count)


def _build_dependence_figure(run: Run, settings: PaneSettings) -> Figure:
    design, color = run.design, get_run_color(run)
    choice, index = create_feature_choice(design, settings)
    variable = design.variables[index]
    dependence = compute_partial_dependence(get_fit_result(run), index)
    x = dependence.grid * SECONDS_PER_DAY if variable.kind == "date" else dependence.grid
    has_multiple_features = len(design.variables) > 1
    with np.errstate(all="ignore"):
        ice_curves = dependence.curves[: _ICE_CURVE_COUNT * has_multiple_features]
        mean = dependence.curves.mean(axis=0)
    # One polyline with NaN separators renders faster than one line per row.
    ice_y = np.pad(ice_curves, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
    ice_x = np.resize(np.append(x, np.nan), len(ice_y))
    ice_tooltip, mean_tooltip = (
        create_tooltip(gettext("single rows")),
        create_tooltip(gettext("average")),
    )
    layers: list[Layer] = [
        Line(ice_x, ice_y, 1, color="muted", opacity=0.3, name="single rows", tooltip=ice_tooltip),
        Line(x, mean, 2.5, color=color, name="average", tooltip=mean_tooltip),
    ]
    if variable.levels:
        layers.append(Points(x, mean, 9, color=color, name="average", tooltip=mean_tooltip))
    target = design.target.column if design.target.transform else design.target.mean_label
    y_axis = Axis(gettext("predicted {target}", target=target), compute_limits(mean, ice_curves))
    plot = Plot(build_feature_axis(variable, x), y_axis, tuple(layers))
    caption = gettext("the average, and single rows") if has_multiple_features else ""
    return Figure(caption, (plot,), (choice,) if has_multiple_features else ())


IMPORTANCE_PANE = create_result_pane(
    "importance", gettext("Permutation importance"), _build_importance_figure, needs_features=True
)
DEPENDENCE_PANE = create_result_pane(
    "dependence", gettext("Partial dependence"), _build_dependence_figure, needs_features=True
)
