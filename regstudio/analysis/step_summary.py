"""The text summary of a step: its equation, loss and parameter updates."""

from dataclasses import dataclass

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.penalty_summary import describe_step_penalty
from regstudio.data.partitions import Partition
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.training.epoch_scale import build_epoch_scale
from regstudio.training.protocols import HasEquationTerms, HasTerms, get_coefficient_symbols
from regstudio.training.run import Run

MAX_DISPLAYED_UPDATES = 12
_DIGIT_COUNT = 4
_MIN_RELATIVE_CHANGE = 1e-6
"""Below this fraction of its coefficient, an update's direction is displayed as ≈ 0."""
_MAX_SCORED_CELLS = 100_000
"""The largest `design.X.size` for which the final batch loss is replaced by the training error."""


@dataclass(frozen=True)
class StepSummary:
    equation: str
    loss: str
    updates: tuple[str, ...]
    explanation: str
    heading: str = ""
    legend: str = ""
    """The names of the numbers in each of `updates`."""

    def format_update_line(self) -> str:
        line = "      ".join(filter(None, (*self.updates, self.legend)))
        return f"{self.heading}  {line}" if self.heading else line


def summarize_step(run: Run, step: int) -> StepSummary:
    equation = run.estimator.format_equation(run.get_parameters(step), _DIGIT_COUNT)
    if penalty_text := describe_step_penalty(run, step):
        explanation = gettext("The timeline shows the fit at each penalty.")
        return StepSummary(equation, _format_loss(run, step), (penalty_text,), explanation)
    return StepSummary(equation, _format_loss(run, step), *_format_updates(run, step))


def _format_loss(run: Run, step: int) -> str:
    """Format the loss at `step`, naming its rows unless it covers all of them."""
    estimator, design, target = run.estimator, run.design, run.design.target
    is_cheap = design.X.size <= _MAX_SCORED_CELLS and not estimator.is_slow_to_predict
    if estimator.records_batch_loss and run.has_ended and step == run.final_step and is_cheap:
        metric = design.family.error_label
        if target.transform:
            metric = gettext("{metric} of {target}", metric=metric, target=target.column)
        value = format_number(get_fit_result(run, step).scores[Partition.TRAIN].error, 5)
        return gettext("training {metric} {value}", metric=metric, value=value)
    metric, value = estimator.loss.label, format_number(run.recording.loss.values[step], 5)
    if target.transform:
        metric = gettext("{metric} of {target}", metric=metric, target=target.label)
    if design.source.setup.weight_column is not None:
        metric = gettext("weighted {metric}", metric=metric)
    if estimator.records_batch_loss:
        return gettext("batch {metric} {value}", metric=metric, value=value)
    if len(design.partitions) > 1:
        return gettext("training {metric} {value}", metric=metric, value=value)
    return f"{metric} {value}"


def _format_updates(run: Run, step: int) -> tuple[tuple[str, ...], str, str, str]:
    """Return the `updates`, `explanation`, `heading` and `legend` of a `StepSummary`."""
    estimator = run.get_estimator_at(step)
    plan, snapshot_step = estimator.plan, run.find_snapshot_step(step)
    if snapshot_step != step:
        label = gettext("parameters of step {step:,}", step=snapshot_step)
        return (label,), gettext("This step's own parameters were not kept."), "", ""
    if plan is None and not isinstance(estimator, GeneralizedLinearEstimator):
        return (), "", "", ""
    if step == 0:
        return (gettext("starting values"),), gettext("No update has been made yet."), "", ""
    if plan is None:
        return (
            _format_coefficient_updates(run, step, None),
            gettext(
                "This step's update: old value − (Newton's step) = new value. The step is the "
                "gradient divided by the curvature (H⁻¹·g), halved while it would raise the loss."
            ),
            gettext("Update:"),
            gettext("old − (Newton's step) = new"),
        )
    rate = float(plan.compute_learning_rates(step - 1, 1)[0])
    epoch, batch = build_epoch_scale(run).find_epoch(step), (step - 1) % plan.steps_per_epoch
    if not get_coefficient_symbols(estimator):
        labels = (
            gettext("epoch {epoch:,}", epoch=epoch),
            gettext("batch {batch:,} of {count:,}", batch=batch + 1, count=plan.steps_per_epoch),
            gettext(
                "{optimizer}, learning rate {rate}", optimizer=plan.label, rate=format_number(rate)
            ),
        )
        return labels, gettext("This step's update:"), "", ""
    if run.find_snapshot_step(step - 1) != step - 1 or rate == 0:
        return (), "", "", ""
    updates = _format_coefficient_updates(run, step, rate)
    direction = gettext("gradient")
    if plan.optimizer != "plain":
        direction = gettext("{optimizer}'s direction", optimizer=plan.label)
    if estimator.options.standardize:
        legend = gettext("old − rate × ({direction}, rescaled) = new", direction=direction)
        explanation = gettext(
            "This step's update: old value − rate × ({direction}) = new value. The bracket is "
            "computed in standardized units and rescaled to those of the equation.",
            direction=direction,
        )
    else:
        legend = gettext("old − rate × ({direction}) = new", direction=direction)
        explanation = gettext(
            "This step's update: old value − rate × ({direction}) = new value.", direction=direction
        )
    heading = gettext("Update:")
    if not plan.is_full_batch:
        heading = gettext("Update in epoch {epoch:,}:", epoch=epoch)
    return updates, explanation, heading, legend


def _format_coefficient_updates(run: Run, step: int, rate: float | None) -> tuple[str, ...]:
    """Format the update at `step` of each coefficient. Newton's method has no `rate`."""
    estimator = run.get_estimator_at(step)
    symbols = _label_coefficients(estimator)
    with np.errstate(all="ignore"):
        before, after = run.compute_coefficients(step - 1), run.compute_coefficients(step)
        digit_counts = np.full(len(after), _DIGIT_COUNT)
        if isinstance(estimator, HasEquationTerms):
            names, after, digit_counts, origin = estimator.compute_equation_terms(
                run.get_parameters(step), _DIGIT_COUNT
            )
            if origin is not None:
                old_parameters = run.get_parameters(step - 1)
                before = estimator.basis.compute_coefficients_about(origin, old_parameters)
                symbols = _label_coefficients(estimator, names)
    return tuple(
        _format_update(
            symbol, float(before[index]), float(after[index]), rate, int(digit_counts[index])
        )
        for index, symbol in symbols[:MAX_DISPLAYED_UPDATES]
    )


def _format_update(
    symbol: str, old_value: float, new_value: float, rate: float | None, digit_count: int
) -> str:
    """Format the update of one coefficient, in the units and digits of the equation."""
    change = old_value - new_value
    is_negligible = 0 < abs(change) < _MIN_RELATIVE_CHANGE * abs(old_value)
    direction = "≈ 0" if is_negligible else format_number(change / (rate or 1))
    old, new = (format_number(value, digit_count) for value in (old_value, new_value))
    factor = "" if rate is None else f"{format_number(rate)} × "
    return f"{symbol} ← {old} − {factor}({direction}) = {new}"


def _label_coefficients(
    estimator: object, term_names: tuple[str, ...] = ()
) -> list[tuple[int, str]]:
    """Return each coefficient's index and symbol in display order, with the intercept last.

    `term_names`, if given, replace the estimator's names of its terms.
    """
    symbols = get_coefficient_symbols(estimator)
    if not isinstance(estimator, HasTerms):
        return list(enumerate(symbols))
    terms = estimator.basis.terms
    # A term's bare name would denote the data rather than its coefficient.
    uses_term_names = symbols == estimator.coefficient_names
    symbols = term_names or symbols
    return [
        (index, f"w[{symbols[index]}]" if uses_term_names and terms[index] else symbols[index])
        for index in sorted(range(len(terms)), key=lambda index: not terms[index])
    ]
