"""The regularization path pane and the cross-validation pane of penalized models."""

from dataclasses import replace

import numpy as np

from regstudio.analysis.fit_statistics import compute_standardizing_factors
from regstudio.analysis.penalty_summary import format_step_penalty, get_step_penalty
from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.figures.legend import choose_legend_corner
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import PARTITION_COLORS, get_series_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Figure,
    Layer,
    Line,
    Plot,
    Points,
    Polygons,
    Rule,
    create_tooltip,
)
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.models.penalized.base import PenalizedEstimator, RegularizationPath
from regstudio.training.path_run import PathRun
from regstudio.training.protocols import compute_coefficients, get_coefficient_names
from regstudio.training.run import Run

_MAX_LINE_COUNT = 60
_MAX_LEGEND_ENTRIES = 5
_MAX_AXIS_RATIO = 5
"""The y axis spans at most this multiple of the fit's largest standardized coefficient (or 1)."""


def _build_path_figure(scene: Scene, settings: PaneSettings) -> Figure:
    run = scene.run
    if run is None:
        return Figure(gettext("Press Train to see each coefficient shrink as the penalty grows."))
    units_toggle = settings.create_toggle("units", gettext("Original units"), False)
    plot = _build_path_plot(run, bool(units_toggle.value))
    plot = replace(plot, layers=(*plot.layers, *_build_cursor_rules(scene)))
    return Figure(format_step_penalty(run, scene.step), (plot,), (units_toggle,))


@memoize
def _build_path_plot(run: Run, uses_original_units: bool) -> Plot:
    """Return the part of the pane that does not depend on the cursor."""
    estimator = run.estimator
    assert isinstance(estimator, PenalizedEstimator)
    path = RegularizationPath.from_recording(run.recording)
    penalties, coefficients = _compute_coefficient_path(run, path)
    # Standardize as in the results table; `path.parameters` refer to powers of centered features.
    factors = np.nan_to_num(compute_standardizing_factors(run.design, estimator.options.term_spec))
    standardized = coefficients * factors
    fitted = np.abs(run.compute_coefficients(run.final_step) * factors)
    values = coefficients if uses_original_units else standardized
    slope_indices = np.flatnonzero([bool(term) for term in estimator.basis.terms])
    order = slope_indices[np.argsort(-fitted[slope_indices], kind="stable")][:_MAX_LINE_COUNT]
    layers: list[Layer] = [Rule(0, color="muted")]
    for rank, index in enumerate(order):
        name, is_labeled = get_coefficient_names(estimator)[index], rank < _MAX_LEGEND_ENTRIES
        color, label = (get_series_color(rank), name) if is_labeled else ("muted", "")
        layers.append(
            Line(penalties, values[:, index], 1 + is_labeled, color=color, name=name, label=label)
        )
    # Collinear terms grow by orders of magnitude at small penalties, which would flatten the rest.
    in_range = np.abs(standardized).max(axis=1) <= _MAX_AXIS_RATIO * max(fitted.max(), 1)
    limits = compute_limits(0.0, values[in_range][:, order])
    y_axis = Axis(
        gettext("coefficient") if uses_original_units else gettext("standardized coefficient"),
        limits,
    )
    penalty = estimator.get_penalty(run.recording)
    x_axis, penalty_rule = _build_penalty_axis(path, penalty)
    corner = choose_legend_corner(
        x_axis, y_axis, ((penalties, values[:, index]) for index in order)
    )
    return Plot(x_axis, y_axis, (*layers, penalty_rule), corner)


def _compute_coefficient_path(run: Run, path: RegularizationPath) -> tuple[Floats, Floats]:
    """Return descending penalties and their (penalties, terms) coefficients, in original units.

    The solution of `run` is one of the points, unless `path` was computed on a sample of rows.
    """
    penalties, parameters = path.penalties, path.parameters
    assert isinstance(run.estimator, PenalizedEstimator)
    if not run.estimator.is_path_sampled:
        penalty = run.estimator.get_penalty(run.recording)
        larger, smaller = penalties > penalty, penalties < penalty
        penalties = np.concatenate([penalties[larger], [penalty], penalties[smaller]])
        solution = run.get_parameters(run.final_step)
        parameters = np.vstack([parameters[larger], solution, parameters[smaller]])
    return penalties, compute_coefficients(run.estimator, parameters)


def _build_cross_validation_figure(scene: Scene, settings: PaneSettings) -> Figure:
    run, source_run = scene.run, _find_cross_validated_run(scene)
    if source_run is None:
        return Figure(gettext("Press Train to see how cross-validation chooses the penalty."))
    penalty = get_step_penalty(run, run.final_step) if run else scene.estimator.options.penalty
    assert penalty is not None
    plot = _build_cross_validation_plot(source_run, PARTITION_COLORS[Partition.VALIDATION], penalty)
    path = RegularizationPath.from_recording(source_run.recording)
    layers: list[Layer] = [*plot.layers, *_build_cursor_rules(scene)]
    caption = ngettext("{count} fold", "{count} folds", len(path.errors))
    if source_run is not run:
        caption = gettext("{folds} of {run}", folds=caption, run=source_run.title)
    cursor_penalty = get_step_penalty(run, scene.step) if run else penalty
    is_at_minimum = source_run is run and scene.is_at_final_step
    if cursor_penalty is not None and not is_at_minimum:
        layers += _build_error_markers(path, cursor_penalty)
    hint = gettext("{caption} · click to choose", caption=caption)
    return Figure(caption, (replace(plot, layers=tuple(layers)),), hint=hint)


@memoize
def _build_cross_validation_plot(run: Run, color: str, penalty: float) -> Plot:
    """Return the curve of `run`, with a rule at `penalty`."""
    estimator, path = run.estimator, RegularizationPath.from_recording(run.recording)
    assert isinstance(estimator, PenalizedEstimator)
    x, mean = path.penalties, path.errors.mean(axis=0)
    margin = path.errors.std(axis=0, ddof=1) / np.sqrt(len(path.errors))
    outline = np.append(x, x[::-1])[None], np.append(mean - margin, (mean + margin)[::-1])[None]
    x_axis, penalty_rule = _build_penalty_axis(path, penalty)
    layers = (
        Polygons(*outline, color=color, opacity=0.15, name="one standard error"),
        Line(
            x,
            mean,
            color=color,
            name="mean over folds",
            tooltip=create_tooltip(gettext("mean over folds")),
        ),
        penalty_rule,
    )
    y_axis = Axis(
        gettext("held-out {metric}", metric=estimator.metric_name), compute_limits(outline[1])
    )
    return Plot(x_axis, y_axis, layers)


def _build_error_markers(path: RegularizationPath, penalty: float) -> list[Points]:
    """Return a marker on the cross-validation curve at `penalty`, if the curve extends to it."""
    penalties, errors = path.penalties[::-1], path.errors.mean(axis=0)[::-1]
    if not penalties[0] <= penalty <= penalties[-1]:
        return []
    x = np.array([penalty])
    y = np.interp(np.log(x), np.log(penalties), errors)
    tooltip = create_tooltip(gettext("mean over folds"))
    return [Points(x, y, 9, name="error at cursor", tooltip=tooltip)]


def _find_cross_validated_run(scene: Scene) -> Run | None:
    """Return the run whose cross-validation errors apply to `scene`, if any.

    A run with a set penalty has none, so it uses those of the latest run that has the same rows
    and differs only in choosing its penalty.
    """
    estimator = scene.estimator
    if estimator.options.penalty is None:
        return scene.run
    options = replace(estimator.options, penalty=None)
    matches = (
        run
        for run in reversed(scene.runs)
        if type(run.estimator) is type(estimator)
        and run.estimator.options == options
        and run.design.source.is_equivalent(scene.design.source)
    )
    return next(matches, None)


def round_penalty(scene: Scene, x: float) -> float | None:
    """Return `x` limited to the cross-validation curve of `scene`, to 3 significant digits.

    Return None if `scene` has no such curve.
    """
    if not _is_penalized(scene) or (run := _find_cross_validated_run(scene)) is None:
        return None
    penalties = RegularizationPath.from_recording(run.recording).penalties
    return float(f"{np.clip(x, penalties.min(), penalties.max()):.3g}")


def _build_cursor_rules(scene: Scene) -> list[Rule]:
    """Return a rule at the cursor's penalty, unless that is the penalty of the result."""
    run = scene.run
    if not isinstance(run, PathRun) or scene.is_at_final_step:
        return []
    return [Rule(float(run.penalties[scene.step]), is_vertical=True, opacity=0.7, name="cursor")]


def _build_penalty_axis(path: RegularizationPath, penalty: float) -> tuple[Axis, Rule]:
    limits = compute_limits(path.penalties, penalty, margin=0.02, is_log=True)
    rule = Rule(penalty, is_vertical=True, is_dashed=True, name="penalty")
    return Axis(gettext("penalty"), limits, is_log=True), rule


def _is_penalized(scene: Scene) -> bool:
    return isinstance(scene.estimator, PenalizedEstimator)


def _is_cross_validated(scene: Scene) -> bool:
    return _is_penalized(scene) and (
        scene.estimator.options.penalty is None or _find_cross_validated_run(scene) is not None
    )


PATH_PANE = Pane("path", gettext("Coefficient path"), _build_path_figure, _is_penalized)
CROSS_VALIDATION_PANE = Pane(
    "penalty", gettext("Choice of penalty"), _build_cross_validation_figure, _is_cross_validated
)
