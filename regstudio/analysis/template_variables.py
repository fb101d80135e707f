"""Variables for lesson templates, computed from the data and the runs.

`{mse}` refers to the current run and `{cubic.mse}` to the run named cubic, `{mse:3}` has three
digits, and `{cubic.mse vs mse}` becomes "lower than", "higher than" or "the same as". The manual
and the error messages call a variable a fact.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.step_summary import summarize_step
from regstudio.data.partitions import Partition
from regstudio.data.scaling import fit_scalers
from regstudio.data.terms import TermSpec
from regstudio.errors import InputError
from regstudio.families.catalog import FAMILIES
from regstudio.families.quantile import QuantileScores
from regstudio.formatting import format_number, quote_names
from regstudio.i18n import gettext
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.polynomial import get_term_spec
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import HasStabilityLimit, get_coefficient_symbols
from regstudio.training.run import Run

TemplateValue = float | int | str
_PLACEHOLDER_PATTERN = re.compile(r"\{\{|\}\}|\{([^{}]*?)(?::([1-9]))?\}")
_MAX_LISTED_FEATURES = 20


def _require_least_squares(name: str, estimator: Estimator[Any]) -> None:
    if not estimator.design.family.loss.is_quadratic:
        message = gettext("The fact “{name}” needs the gaussian family and no link.", name=name)
        raise InputError(message)


def _compute_line_statistic(name: str, estimator: Estimator[Any]) -> float:
    """Return the member `name` of `_LINE_STATISTICS` for a simple regression."""
    design = estimator.design
    if len(design.input_names) != 1:
        raise InputError(gettext("The fact “{name}” needs exactly one feature.", name=name))
    if name in ("slope", "intercept"):
        _require_least_squares(name, estimator)
    rows = design.get_slice(Partition.TRAIN)
    x, y = design.X[rows, 0], design.y[rows]
    weights = np.ones(len(x)) if design.weights is None else design.weights[rows]
    mean_x, mean_y = np.average(x, weights=weights), np.average(y, weights=weights)
    intercept, slope = solve_least_squares(design, TermSpec()).coefficients
    sxy, sxx = (weights * (x - mean_x)) @ (y - mean_y), weights @ (x - mean_x) ** 2
    values = (mean_x, mean_y, sxy, sxx, slope, intercept)
    return float(values[_LINE_STATISTICS.index(name)])


def _get_row_count(partition: Partition, estimator: Estimator[Any]) -> int:
    return estimator.design.row_counts[partition]


def _compute_minimum_mse(estimator: Estimator[Any]) -> float:
    _require_least_squares("least_mse", estimator)
    return solve_least_squares(estimator.design, get_term_spec(estimator)).mse


def _get_stability_limit(estimator: Estimator[Any]) -> float:
    if not isinstance(estimator, HasStabilityLimit) or estimator.max_stable_rate is None:
        raise InputError(
            gettext(
                "The fact “{name}” needs a linear model on plain, momentum or Nesterov descent.",
                name="stable_rate",
            )
        )
    return estimator.max_stable_rate


def _format_standardized_row(estimator: Estimator[Any]) -> str:
    design = estimator.design
    original = design.X[0]
    standardized = fit_scalers(design, True, True)[0].transform(original)
    cells = list(zip(design.input_names, original, standardized, strict=True))[
        :_MAX_LISTED_FEATURES
    ]
    lines = (
        f"{name}:  {format_number(old, 6)}  →  {format_number(new, 2)}" for name, old, new in cells
    )
    heading = gettext("Row {row:,}, before and after:", row=design.row_ids[0] + 1)
    return "\n".join([heading, *lines])


def _compute_metric(partition: Partition, metric_name: str, run: Run, step: int) -> float:
    name = _METRIC_PREFIXES[partition] + metric_name
    if partition not in run.design.partitions:
        raise InputError(
            gettext(
                "The fact “{name}” needs {partition} rows.", name=name, partition=partition.label
            )
        )
    if not hasattr(scores := get_fit_result(run, step).scores[partition], metric_name):
        raise InputError(
            gettext(
                "The fact “{name}” needs a family with the metric {metric}.",
                name=name,
                metric=metric_name,
            )
        )
    return float(getattr(scores, metric_name))


def _get_coefficient(symbol: str, run: Run, step: int) -> float:
    symbols = get_coefficient_symbols(run.estimator)
    if symbol not in symbols:
        raise InputError(
            gettext("The fact “{name}” needs a model with a coefficient {name}.", name=symbol)
        )
    return float(run.compute_coefficients(step)[symbols.index(symbol)])


def _count_epochs(run: Run, step_count: int) -> int:
    return step_count // run.estimator.plan.steps_per_epoch if run.estimator.plan else step_count


def _find_best_epoch(run: Run, variable_name: str) -> tuple[int, float]:
    """Return the epoch with the lowest validation loss, and that loss."""
    track = run.recording.validation
    if not len(track):
        raise InputError(gettext("The fact “{name}” needs validation rows.", name=variable_name))
    return _count_epochs(run, int(track.steps[track.values.argmin()])), float(track.values.min())


_LINE_STATISTICS = ("mean_x", "mean_y", "sxy", "sxx", "slope", "intercept")
_SCORES_TYPES = [family.scores_type for family in FAMILIES.values()]
_SCORES_TYPES.append(QuantileScores)
_METRIC_PREFIXES = dict(zip(Partition, ("", "validation_", "test_"), strict=True))
DATA_VARIABLES: dict[str, Callable[[Estimator[Any]], TemplateValue]] = {
    "rows": lambda estimator: len(estimator.design.y),
    **{f"{partition.key}_rows": partial(_get_row_count, partition) for partition in Partition},
    **{name: partial(_compute_line_statistic, name) for name in _LINE_STATISTICS},
    "least_mse": _compute_minimum_mse,
    "stable_rate": _get_stability_limit,
    "standardized_row": _format_standardized_row,
}
"""The variables that need only an estimator, and no run."""
RUN_VARIABLES: dict[str, Callable[[Run, int], TemplateValue]] = {
    **{
        prefix + field.name: partial(_compute_metric, partition, field.name)
        for partition, prefix in _METRIC_PREFIXES.items()
        for scores_type in _SCORES_TYPES
        for field in fields(scores_type)
    },
    **{symbol: partial(_get_coefficient, symbol) for symbol in "wb"},
    "first_loss": lambda run, step: float(run.recording.loss.values[0]),
    "equation": lambda run, step: summarize_step(run, step).equation,
    "updates": lambda run, step: "\n".join(summarize_step(run, step).updates),
    "parameters": lambda run, step: run.estimator.count_parameters(run.recording),
    "steps": lambda run, step: run.last_step,
    "epochs": lambda run, step: _count_epochs(run, run.last_step),
    "best_epoch": lambda run, step: _find_best_epoch(run, "best_epoch")[0],
    "best_validation_loss": lambda run, step: _find_best_epoch(run, "best_validation_loss")[1],
}


def validate_template(template: str, run_names: Collection[str]) -> None:
    """Raise `InputError` for an unknown variable or run. The current run is named ""."""
    for run_name, name in _iterate_references(template):
        if name not in DATA_VARIABLES and name not in RUN_VARIABLES:
            raise InputError(
                gettext(
                    "There is no fact “{name}”. Write {{{{ and }}}} for plain braces.", name=name
                )
            )
        if run_name and run_name not in run_names:
            raise InputError(_describe_unknown_run(run_name, run_names))
        if name in RUN_VARIABLES and run_name not in run_names:
            raise InputError(
                gettext(
                    "“{name}” needs a run: put it in the result of a step that has one.", name=name
                )
            )


def _describe_unknown_run(run_name: str, run_names: Collection[str]) -> str:
    if known_names := [name for name in run_names if name]:
        return gettext(
            "There is no run “{name}” here. This text can quote {names}.",
            name=run_name,
            names=quote_names(known_names),
        )
    return gettext(
        "There is no run “{name}” here. This text can quote no named run.", name=run_name
    )


def render_template(
    template: str, estimator: Estimator[Any], runs: Mapping[str, tuple[Run, int]]
) -> str:
    """Substitute the variables of a validated `template`. `runs` maps names to (run, step)."""

    def resolve_variable(run_name: str, name: str) -> TemplateValue:
        if name in RUN_VARIABLES:
            return RUN_VARIABLES[name](*runs[run_name])
        return DATA_VARIABLES[name](runs[run_name][0].estimator if run_name else estimator)

    def render_placeholder(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        values = [resolve_variable(*reference) for reference in _iterate_references(match[0])]
        if len(values) == 1:
            return _format_value(values[0], int(match[2] or 5))
        left, right = values
        if isinstance(left, str) or isinstance(right, str):
            raise InputError(
                gettext("Only numbers can be compared: {placeholder}", placeholder=match[0])
            )
        # These phrases continue a sentence of the lesson file, which is not translated.
        if format_number(left, 5) == format_number(right, 5):
            return "the same as"
        return "lower than" if left < right else "higher than"

    return _PLACEHOLDER_PATTERN.sub(render_placeholder, template)


def _iterate_references(template: str) -> Iterator[tuple[str, str]]:
    """Yield the run name and the variable name of each reference in `template`."""
    for match in _PLACEHOLDER_PATTERN.finditer(template):
        for reference in [] if match[1] is None else match[1].split(" vs ", 1):
            run_name, _, name = reference.strip().rpartition(".")
            yield run_name, name


def _format_value(value: TemplateValue, digits: int) -> str:
    if isinstance(value, float):
        return format_number(value, digits)
    return value if isinstance(value, str) else f"{value:,}"
