"""The coefficient plot: each coefficient with its interval, for several runs side by side."""

from collections.abc import Callable

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import compute_standardizing_factors
from regstudio.analysis.ratios import get_ratio_kind
from regstudio.arrays import Floats
from regstudio.data.model_spec import Term
from regstudio.figures.effect import has_effects
from regstudio.figures.interval_plot import (
    build_horizontal_intervals,
    build_name_axis,
    choose_row_count,
    create_interval_tooltip,
)
from regstudio.figures.levels import has_descriptive_levels
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import LEVEL_SYMBOLS, get_run_color
from regstudio.figures.scene import MAX_OVERLAY_COUNT, Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Plot, Points, Rule
from regstudio.formatting import join_items
from regstudio.i18n import gettext
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

_DODGE_WIDTH = 0.6
_MAX_FULL_NAME_LENGTH = 30
_MAX_LOG_RATIO = 300
"""Larger ratios would overflow the limits of a logarithmic axis."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    if scene.run is None:
        return Figure(gettext("Press Train to see the coefficients and their intervals here."))
    scales = {"standardized": gettext("standardized"), "original": gettext("your units")}
    if (ratio_kind := get_ratio_kind(scene.design)) is not None:
        scales["ratio"] = ratio_kind.label
    choice = settings.create_choice("scale", gettext("Scale"), scales)
    is_standardized, runs = choice.value == "standardized", _list_runs(scene)
    is_ratio = choice.value == "ratio"
    convert: Callable[[Floats], Floats] = _convert_to_ratios if is_ratio else np.asarray
    all_names = _collect_term_names([scene.run, *runs])
    row_count, toggles = choose_row_count(settings, len(all_names))
    names = _select_largest_terms(all_names, scene.run, row_count)
    positions = {term: -float(index) for index, term in enumerate(names)}
    null_value = float(is_ratio)
    layers: list[Layer] = [
        Rule(null_value, is_vertical=True, is_dashed=True, color="muted", key="zero")
    ]
    extents, levels = [], set()
    for run_index, run in enumerate(runs):
        terms, step, color = _get_terms(run), scene.get_display_step(run), get_run_color(run)
        indices = [index for index, term in enumerate(terms) if term in positions]
        inference = get_fit_result(run, step).inference if _is_final(scene, run) else None
        if inference is not None:
            # The 0 of a redundant term is no estimate.
            indices = [index for index in indices if inference.linearization.is_estimable[index]]
        with np.errstate(all="ignore"):
            values = run.compute_coefficients(step)
            bounds = inference.confidence_intervals if inference else (values * np.nan,) * 2
            factors = _compute_factors(run) if is_standardized else 1
            x, lower, upper = (convert(array * factors)[indices] for array in (values, *bounds))
            extents += [x, lower, upper]
            if run.has_ended:
                # The final values keep the axis still during a replay.
                extents.append(convert(run.compute_coefficients(run.final_step) * factors)[indices])
        offset = _DODGE_WIDTH / len(runs) * ((len(runs) - 1) / 2 - run_index)
        y = np.array([positions[terms[index]] for index in indices]) + offset
        if inference is not None:
            levels.add(inference.confidence_label)
            layers.append(build_horizontal_intervals(y, lower, upper, color))
        tooltip = create_interval_tooltip([names[terms[i]] for i in indices], x, lower, upper)
        label, symbol = (
            run.title if len(runs) > 1 else "",
            LEVEL_SYMBOLS[run_index % len(LEVEL_SYMBOLS)],
        )
        layers.append(
            Points(x, y, 8, symbol, color=color, label=label, name=run.title, tooltip=tooltip)
        )
    x_label = gettext("standardized coefficient") if is_standardized else gettext("coefficient")
    if is_ratio:
        x_label = scales["ratio"]
    x_axis, y_axis = (
        Axis(x_label, compute_limits(null_value, *extents, is_log=is_ratio), is_ratio),
        build_name_axis(_abbreviate_interactions([*names.values()], runs)),
    )
    plot = Plot(x_axis, y_axis, tuple(layers), has_legend_above=len(runs) > 1)
    caption = gettext("{level} confidence", level=join_items(sorted(levels))) if levels else ""
    warning = ""
    if len(all_names) > row_count:
        template = gettext("the {count} largest of {total:,} coefficients")
        warning = template.format(count=row_count, total=len(all_names))
    if scene.run.outcome == "separated":
        warning = gettext("separation: these estimates grow without limit")
    caption = " · ".join(filter(None, [caption, warning]))
    return Figure(caption, (plot,), (choice, *toggles), warning=warning)


def _convert_to_ratios(coefficients: Floats) -> Floats:
    return np.asarray(np.exp(coefficients.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)))


def _list_runs(scene: Scene) -> list[Run]:
    """Return `scene.run` and the latest visible linear runs of its target, by number."""
    assert scene.run is not None
    overlay_runs = [
        run
        for run in scene.race_runs or scene.runs
        if run is not scene.run
        and not run.is_hidden
        and run.outcome not in ("diverged", "separated")
        and run.design.target == scene.design.target
        and run.design.family.link == scene.design.family.link
        and has_effects(run.estimator)
    ]
    return sorted([*overlay_runs[-MAX_OVERLAY_COUNT:], scene.run], key=lambda run: run.number)


def _is_final(scene: Scene, run: Run) -> bool:
    if run is scene.run:
        return scene.is_at_final_step
    return run.has_ended and scene.get_display_step(run) == run.final_step


def _get_terms(run: Run) -> tuple[Term, ...]:
    assert isinstance(run.estimator, HasTerms)
    return run.estimator.basis.terms


def _compute_factors(run: Run) -> Floats:
    assert isinstance(run.estimator, HasTerms)
    return compute_standardizing_factors(run.design, run.estimator.term_spec)


def _collect_term_names(runs: list[Run]) -> dict[Term, str]:
    """Return the name of each term but the intercept, from the first of `runs` that has it."""
    names: dict[Term, str] = {}
    for run in runs:
        assert isinstance(run.estimator, HasTerms)
        pairs = zip(_get_terms(run), run.estimator.coefficient_names, strict=True)
        names |= {term: name for term, name in pairs if term and term not in names}
    return names


def _abbreviate_interactions(names: list[str], runs: list[Run]) -> list[str]:
    """Omit the column names before descriptive levels in interactions, if any of those is long."""
    if not any("·" in name and len(name) > _MAX_FULL_NAME_LENGTH for name in names):
        return names
    levels = {
        f"{variable.column}={level}": level
        for run in runs
        for variable in run.design.variables
        if has_descriptive_levels(variable)
        and all(
            other is variable or set(other.levels).isdisjoint(variable.levels)
            for other in run.design.variables
        )
        for level in variable.levels
    }
    abbreviations = [
        " × ".join(levels.get(factor, factor) for factor in name.split("·"))
        if "·" in name and not levels.keys().isdisjoint(name.split("·"))
        else name
        for name in names
    ]
    return abbreviations if len(set(abbreviations)) == len(names) else names


def _select_largest_terms(names: dict[Term, str], run: Run, count: int) -> dict[Term, str]:
    """Return the `count` of `names` whose final standardized coefficients in `run` are largest."""
    with np.errstate(all="ignore"):
        values = run.compute_coefficients(run.final_step)
        magnitudes = np.nan_to_num(np.abs(values * _compute_factors(run)))
    scores = dict(zip(_get_terms(run), magnitudes.tolist(), strict=True))
    largest = set(sorted(names, key=lambda term: -scores.get(term, -1))[:count])
    return {term: name for term, name in names.items() if term in largest}


PANE = Pane(
    "coefficients",
    gettext("Coefficient intervals"),
    build_figure,
    lambda scene: has_effects(scene.estimator),
    lambda scene: scene.run is not None and any(_is_final(scene, r) for r in _list_runs(scene)),
    is_in_report=lambda scene: len(scene.design.variables) > 1,
)
