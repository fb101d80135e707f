"""The effect plot: a linear model's prediction against the columns of one term."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.reference_grid import (
    LinearEstimates,
    compute_linear_predictor,
    convert_to_response,
    format_predictor_label,
    list_scale_functions,
)
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.families.links import IDENTITY_LINK
from regstudio.figures.effect_grid import (
    EffectGrid,
    VariableIndices,
    build_effect_grid,
    list_effect_variables,
    list_periodic_columns,
)
from regstudio.figures.interval_plot import build_error_bars
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import LEVEL_COLORS, LEVEL_SYMBOLS, get_run_color
from regstudio.figures.row_points import build_feature_axis, build_partition_points
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Line, Plot, Points, Polygons, Segments
from regstudio.figures.uncertainty import compute_band_outline
from regstudio.i18n import gettext
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

MAX_REPORT_PLOT_COUNT = 12
_MAX_BAND_COUNT = 6
"""With more curves than this, the bands are off by default, because they hide each other."""
_DODGE_WIDTH = 0.5
"""The part of a level's unit interval over which its curves are spread."""
_RUG_HEIGHT = 0.03
_RESIDUAL_QUANTILES = (0.02, 0.98)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def has_effects(estimator: object) -> bool:
    return isinstance(estimator, HasTerms) and estimator.basis.degree > 0


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    if (run := scene.run) is None:
        return Figure(gettext("Press Train to see the effect of each term here."))
    design, terms = run.design, _list_terms(scene)
    labels = {
        key: " × ".join(design.variables[index].label for index in indices)
        for key, indices in terms.items()
    }
    term_choice = settings.create_choice("term", gettext("Term"), labels)
    indices, choices = terms[term_choice.value], [term_choice]

    def add_toggle(key: str, label: str, default: bool) -> bool:
        choices.append(settings.create_toggle(key, label, default))
        return bool(choices[-1].value)

    if len(indices) > 1 and add_toggle("swap", gettext("Swap the columns"), False):
        indices = (*indices[1:], indices[0])
    assert isinstance(run.estimator, HasTerms)
    variable = design.variables[indices[0]]
    is_dense = variable.column in list_periodic_columns(design, run.estimator.term_spec)
    grid = build_effect_grid(design, indices, is_dense)
    curve_count, is_category = len(grid.curve_keys), bool(variable.levels)
    shows_band = add_toggle(
        "confidence", gettext("Confidence band"), curve_count <= _MAX_BAND_COUNT
    )
    shows_residuals = add_toggle(
        "residuals", gettext("Partial residuals"), not design.target.outcomes
    )
    shows_rug = not is_category and add_toggle("rug", gettext("Rug"), not shows_residuals)
    y_label = format_predictor_label(design)
    convert: Callable[[Floats], Floats] = np.asarray
    has_link = design.family.link is not IDENTITY_LINK
    if is_converted := bool(list_scale_functions(design)) and add_toggle(
        "original_units", gettext("The target's own units"), has_link
    ):
        y_label = design.target.mean_label if has_link else design.target.column
        convert = partial(convert_to_response, design)

    estimates = LinearEstimates.from_rows(
        get_fit_result(run, scene.step), grid.X, shows_band and scene.is_at_final_step
    )
    with np.errstate(all="ignore"):
        y, lower, upper = (
            convert(estimates.values + offset).reshape(curve_count, -1)
            for offset in (0, -estimates.margins, estimates.margins)
        )
        row_y = _compute_partial_residuals(run, scene.step, grid, is_converted)
        extents = [_limit_residuals(design, row_y, is_converted)] if shows_residuals else []
        # The range of the target, or of the final curves, keeps the axis still during a replay.
        if not scene.is_at_final_step and has_link and not is_converted:
            extents.append(compute_linear_predictor(run, run.final_step, grid.X))
        elif not scene.is_at_final_step:
            target = design.y[grid.row_indices]
            extents.append(design.target.inverse_transform(target) if is_converted else target)
    x, row_x = np.tile(grid.x, (curve_count, 1)), grid.row_x
    if is_category:
        x, row_x = _dodge_curves(grid)
    x_axis = build_feature_axis(variable, grid.x)
    y_axis = Axis(y_label, compute_limits(y, lower, upper, *extents))
    layers: list[Layer] = []
    if shows_residuals:
        layers += _iterate_residual_layers(design, grid, row_x, row_y)
    if shows_rug:
        layers.append(_build_rug(row_x, y_axis))
    layers += _iterate_curve_layers(run, grid, is_category, x, y, lower, upper)
    corner = choose_legend_corner(x_axis, y_axis, [(x.ravel(), y.ravel()), (row_x, row_y)])
    plot = Plot(x_axis, y_axis, tuple(layers), corner)

    captions = []
    if len(design.variables) > len(indices):
        captions.append(gettext("adjusted for the other columns"))
    if estimates.inference is not None:
        captions.append(gettext("{level} confidence", level=estimates.inference.confidence_label))
    if shows_residuals:
        captions.append(_describe_residuals(design, grid))
        bottom, top = y_axis.limits
        if has_link and (count := int(np.count_nonzero((row_y < bottom) | (row_y > top)))):
            captions.append(gettext("{count:,} beyond the axis", count=count))
    warning = _describe_omissions(grid, estimates)
    caption = " · ".join(filter(None, [*captions, warning]))
    return Figure(caption, (plot,), tuple(choices), warning=warning)


def _list_terms(scene: Scene, is_maximal_only: bool = False) -> dict[str, VariableIndices]:
    """Return the variables of each value of the choice `term`, such as "price:town"."""
    assert isinstance(scene.estimator, HasTerms)
    variables = scene.design.variables
    groups = list_effect_variables(scene.design, scene.estimator.term_spec)
    return {
        ":".join(variables[index].column for index in indices): indices
        for indices, is_maximal in groups.items()
        if is_maximal or not is_maximal_only
    }


def _compute_partial_residuals(run: Run, step: int, grid: EffectGrid, is_converted: bool) -> Floats:
    """Return each sampled row's working residual plus the value of its curve.

    In the target's units (`is_converted`), the inverse link is linearized at the curve. A row whose
    fitted value is on its curve is then at its actual value.
    """
    design, rows, link = run.design, grid.row_indices, run.design.family.link
    curve = compute_linear_predictor(run, step, grid.row_X)
    residuals = get_fit_result(run, step).compute_residuals(rows)
    if link is IDENTITY_LINK:
        return convert_to_response(design, curve + residuals) if is_converted else curve + residuals
    residuals = residuals / link.compute_slope(compute_linear_predictor(run, step, design.X[rows]))
    if is_converted:
        return np.asarray(link.compute_mean(curve) + link.compute_slope(curve) * residuals)
    return np.asarray(curve + residuals)


def _limit_residuals(design: Design, values: Floats, is_converted: bool) -> Floats:
    """Return the partial residuals that the axis must show. Working residuals have heavy tails."""
    values = values[np.isfinite(values)]
    if design.family.link is IDENTITY_LINK or not len(values):
        return values
    if is_converted:
        return values.clip(*design.family.mean_limits)
    return np.quantile(values, _RESIDUAL_QUANTILES)


def _dodge_curves(grid: EffectGrid) -> tuple[Floats, Floats]:
    """Return the x of the curves and of the rows, spread side by side within each level."""
    curve_count = len(grid.curve_keys)
    width = _DODGE_WIDTH / curve_count
    offsets = width * (np.arange(curve_count) - (curve_count - 1) / 2)
    jitter = 0.7 * width * (grid.row_indices * _GOLDEN_RATIO % 1 - 0.5)
    return grid.x + offsets[:, None], grid.row_x + offsets[grid.row_curve_indices] + jitter


def _iterate_residual_layers(
    design: Design, grid: EffectGrid, x: Floats, y: Floats
) -> Iterator[Points]:
    for index, key in enumerate(grid.curve_keys):
        mask = grid.row_curve_indices == index
        points = build_partition_points(
            design, Partition.TRAIN, x[mask], y[mask], grid.row_indices[mask]
        )
        yield replace(
            points,
            size=points.size - 1,
            symbol=LEVEL_SYMBOLS[index % len(LEVEL_SYMBOLS)],
            color=LEVEL_COLORS[index % len(LEVEL_COLORS)] if key else points.color,
            opacity=points.opacity / 2,
            label="",
            level_key=key,
        )


def _build_rug(x: Floats, y_axis: Axis) -> Segments:
    (bottom, top), x = y_axis.limits, np.unique(x)
    y = np.tile([bottom, bottom + _RUG_HEIGHT * (top - bottom)], (len(x), 1))
    return Segments(np.column_stack([x, x]), y, color="muted", opacity=0.5, key="rug")


def _iterate_curve_layers(
    run: Run,
    grid: EffectGrid,
    is_category: bool,
    x: Floats,
    y: Floats,
    lower: Floats,
    upper: Floats,
) -> Iterator[Layer]:
    """Yield the intervals, then the curves. The arrays have a row per curve."""
    curves: list[Layer] = []
    for index, (key, label) in enumerate(zip(grid.curve_keys, grid.curve_labels, strict=True)):
        color = LEVEL_COLORS[index % len(LEVEL_COLORS)] if key else get_run_color(run)
        if np.isfinite(lower[index]).any():
            bounds = x[index], lower[index], upper[index]
            interval = (
                build_error_bars(*bounds)
                if is_category
                else Polygons(*compute_band_outline(*bounds), opacity=0.18)
            )
            yield replace(interval, color=color, key="confidence", level_key=key)
        line = Line(x[index], y[index], 2.5, is_dashed=index >= len(LEVEL_COLORS), color=color)
        line = replace(line, label=label, key="curve", level_key=key)
        if not is_category:
            curves.append(line)
            continue
        if key:
            curves.append(replace(line, width=1.5, label="", key="lines"))
        symbol = LEVEL_SYMBOLS[index % len(LEVEL_SYMBOLS)]
        curves.append(
            Points(line.x, line.y, 9, symbol, color=color, label=label, key="curve", level_key=key)
        )
    yield from curves


def _describe_residuals(design: Design, grid: EffectGrid) -> str:
    if len(grid.row_indices) == design.row_counts[Partition.TRAIN]:
        return gettext("partial residuals")
    return gettext("partial residuals of {count:,} rows", count=len(grid.row_indices))


def _describe_omissions(grid: EffectGrid, estimates: LinearEstimates) -> str:
    if grid.total_curve_count > len(grid.curve_keys):
        return gettext(
            "the first {count} of {total_count:,} curves",
            count=len(grid.curve_keys),
            total_count=grid.total_curve_count,
        )
    if (np.isnan(estimates.estimable_values) & np.isfinite(estimates.values)).any():
        return gettext("no interval where redundant terms leave the curve undetermined")
    return ""


def _list_report_values(scene: Scene) -> list[Mapping[str, str]]:
    """Return a setting per highest-order term; none if the fit pane already shows the model."""
    keys = list(_list_terms(scene, is_maximal_only=True)) if len(scene.design.variables) > 1 else []
    return [{"term": key} for key in keys[:MAX_REPORT_PLOT_COUNT]]


PANE = Pane(
    "effect",
    gettext("Effect"),
    build_figure,
    lambda scene: has_effects(scene.estimator),
    lambda scene: scene.is_at_final_step,
    list_report_values=_list_report_values,
)
