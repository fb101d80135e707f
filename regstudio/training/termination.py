"""The message that states why a run ended."""

from regstudio.i18n import gettext, ngettext
from regstudio.training.epoch_scale import build_epoch_scale
from regstudio.training.estimator import Termination
from regstudio.training.run import Run


def describe_termination(run: Run) -> str:
    if run.last_step < 0:
        return gettext("Stopped before the first step.")
    sentences = [_describe_outcome(run)]
    if run.final_step != run.last_step and counts_epochs(run):
        sentences.append(
            gettext(
                "Restored the best step, {step:,} (epoch {epoch:,}).",
                step=run.final_step,
                epoch=build_epoch_scale(run).find_epoch(run.final_step),
            )
        )
    elif run.final_step != run.last_step:
        sentences.append(gettext("Restored the best step, {step:,}.", step=run.final_step))
    explanation = explain_outcome(run)
    if not explanation and run.outcome == "diverged":
        explanation = gettext(
            "The loss grew without bound: lower the learning rate, or standardize."
        )
    return " ".join(filter(None, [*sentences, explanation]))


def explain_outcome(run: Run) -> str:
    """Return what the estimator adds to the termination message of an ended `run`."""
    assert run.outcome is not None
    parameters, loss = run.get_parameters(run.final_step), run.recording.loss.values[run.final_step]
    return run.estimator.explain_outcome(
        Termination(run.outcome, run.last_step, run.best_step, parameters, float(loss))
    )


def counts_epochs(run: Run) -> bool:
    """Return whether `patience` counts epochs of several steps, rather than single steps."""
    plan = run.estimator.plan
    return plan is not None and not plan.is_full_batch


def _describe_outcome(run: Run) -> str:
    step = run.last_step
    match run.outcome:
        case "solved":
            return gettext("Solved exactly.")
        case "converged" if step == 0:
            return gettext("It starts at the answer.")
        case "converged":
            return ngettext("Converged in {count:,} step.", "Converged in {count:,} steps.", step)
        case "separated":
            return gettext("No finite answer: stopped at step {step:,}.", step=step)
        case "step_limit":
            return ngettext("Ran its {count:,} step.", "Ran its {count:,} steps.", step)
        case "stopped_early":
            return _describe_early_stop(run)
        case "diverged":
            return gettext("Diverged at step {step:,}.", step=step)
        case "failed":
            return gettext("Failed at step {step:,}.", step=step)
        case "stopped" | None:
            return gettext("Stopped at step {step:,}.", step=step)


def _describe_early_stop(run: Run) -> str:
    patience = max(getattr(run.estimator.options, "patience", 0), 1)
    if counts_epochs(run):
        return ngettext(
            "Stopped early at step {step:,} (epoch {epoch:,}): "
            "the validation loss had not improved for {count:,} epoch.",
            "Stopped early at step {step:,} (epoch {epoch:,}): "
            "the validation loss had not improved for {count:,} epochs.",
            patience,
            step=run.last_step,
            epoch=build_epoch_scale(run).find_epoch(run.last_step),
        )
    return ngettext(
        "Stopped early at step {step:,}: the validation loss had not improved for {count:,} step.",
        "Stopped early at step {step:,}: the validation loss had not improved for {count:,} steps.",
        patience,
        step=run.last_step,
    )
