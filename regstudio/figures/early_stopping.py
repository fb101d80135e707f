"""Early stopping annotations: the best step, the elapsed patience and the stopping step."""

from dataclasses import dataclass

import numpy as np

from regstudio.analysis.overfitting import has_sustained_rise
from regstudio.figures.spec import Layer, Points, Rule, Span, Text, create_tooltip
from regstudio.figures.step_axis import StepAxis
from regstudio.i18n import gettext, ngettext
from regstudio.training.run import Run


@dataclass(frozen=True)
class _StoppingState:
    best_step: int
    best_loss: float
    current_step: int
    epochs_since_best: int
    patience: int | None
    """None if early stopping is disabled; the best step then has the lowest validation loss."""


def _get_stopping_state(run: Run, step: int) -> _StoppingState | None:
    # When the cursor is at the restored step, report the state at the end of the run.
    current_step = run.last_step if run.has_ended and step == run.final_step else step
    validation, options = (
        run.recording.validation.truncate_after(current_step),
        run.estimator.options,
    )
    if options.uses_early_stopping:
        improvement_count = int(run.improvement_steps.searchsorted(current_step, side="right"))
        if not improvement_count:
            return None
        index = validation.find_index(run.improvement_steps[improvement_count - 1])
        patience = max(options.patience, 1)
    elif len(validation) > 1 and run.has_ended and current_step == run.last_step:
        index, patience = int(validation.values.argmin()), None
    else:
        return None
    best_step, best_loss = int(validation.steps[index]), float(validation.values[index])
    return _StoppingState(best_step, best_loss, current_step, len(validation) - 1 - index, patience)


def build_stopping_spans(run: Run, step: int, axis: StepAxis) -> list[Span]:
    """Return spans for the patience interval and for the steps elapsed since the best step."""
    state = _get_stopping_state(run, step)
    if state is None or not state.epochs_since_best:
        return []
    # Only a validation loss that rises while the training loss falls is overfitting.
    training = run.recording.loss.values
    validation = run.recording.validation.truncate_after(state.current_step)
    plan = run.estimator.plan
    epoch_length = plan.steps_per_epoch if plan else 1
    losses_at_best, current_losses = (
        training[max(end - epoch_length + 1, 0) : end + 1]
        for end in (state.best_step, state.current_step)
    )
    is_overfitting = (
        has_sustained_rise(validation.values, validation.find_index(state.best_step))
        and current_losses.mean() < losses_at_best.mean()
    )
    label = gettext("overfitting") if is_overfitting else gettext("no gain")
    best_x, current_x = (
        axis.convert_step(run, end) for end in (state.best_step, state.current_step)
    )
    color = "validation" if is_overfitting else "faint"
    elapsed_span = Span(best_x, current_x, color=color, opacity=0.11, label=label)
    if state.patience is None:
        return [elapsed_span] if is_overfitting else []
    end = min(state.best_step + state.patience * epoch_length, run.estimator.step_limit)
    return [
        Span(best_x, axis.convert_step(run, end), color="faint", opacity=0.06),
        elapsed_span,
    ]


def build_stopping_markers(run: Run, step: int, axis: StepAxis, loss_scale: float) -> list[Layer]:
    """Return the markers of the best step and the stop, with losses divided by `loss_scale`."""
    state = _get_stopping_state(run, step)
    if state is None or (state.patience is None and not state.epochs_since_best):
        return []
    best_x, current_x = (
        axis.convert_step(run, end) for end in (state.best_step, state.current_step)
    )
    best_loss = state.best_loss / loss_scale
    x, y = np.array([best_x]), np.array([best_loss])
    tooltip = create_tooltip(gettext("best step"))
    markers: list[Layer] = [
        Points(x, y, 15, "star", color="ink", name="best step", tooltip=tooltip)
    ]
    if state.epochs_since_best:
        markers.append(Text(best_x, best_loss, gettext("best"), (0.5, -0.5)))
    if run.outcome == "stopped_early" and state.current_step == run.last_step:
        last_loss = float(run.recording.validation.values[-1]) / loss_scale
        markers.append(Rule(current_x, is_vertical=True, width=1.6, is_dashed=True, color="error"))
        markers.append(Text(current_x, last_loss, gettext("stop"), (1.2, 1.5), color="error"))
    return markers


def format_stopping_status(run: Run, step: int) -> str:
    state = _get_stopping_state(run, step)
    if state is None or state.patience is None:
        return ""
    plan = run.estimator.plan
    counts_steps = plan is None or plan.is_full_batch
    if run.outcome == "stopped_early" and state.current_step == run.last_step:
        count = state.epochs_since_best
        if counts_steps:
            return ngettext(
                "stopped: no gain in {count:,} step", "stopped: no gain in {count:,} steps", count
            )
        return ngettext(
            "stopped: no gain in {count:,} epoch", "stopped: no gain in {count:,} epochs", count
        )
    if counts_steps:
        return ngettext(
            "patience {elapsed:,} of {count:,} step · best at step {step:,}",
            "patience {elapsed:,} of {count:,} steps · best at step {step:,}",
            state.patience,
            elapsed=state.epochs_since_best,
            step=state.best_step,
        )
    return ngettext(
        "patience {elapsed:,} of {count:,} epoch · best at epoch {epoch:,}",
        "patience {elapsed:,} of {count:,} epochs · best at epoch {epoch:,}",
        state.patience,
        elapsed=state.epochs_since_best,
        epoch=run.recording.validation.find_index(state.best_step),
    )
