"""The text that names the penalty at the cursor of a penalized run."""

from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.training.path_run import PathRun
from regstudio.training.protocols import HasPenalty
from regstudio.training.run import Run


def get_step_penalty(run: Run, step: int) -> float | None:
    """Return the penalty of `run` at `step`, or None if its model has no penalty."""
    if isinstance(run, PathRun):
        return float(run.penalties[step])
    if isinstance(run.estimator, HasPenalty):
        return run.estimator.get_penalty(run.recording)
    return None


def format_step_penalty(run: Run, step: int) -> str:
    """Return a label such as "penalty 0.05"; empty if the model of `run` has no penalty."""
    if (penalty := get_step_penalty(run, step)) is None:
        return ""
    return gettext("penalty {penalty}", penalty=format_number(penalty))


def describe_step_penalty(run: Run, step: int) -> str:
    """Return the penalty at `step` and its relation to the result; empty without a penalty."""
    penalty, final_penalty = get_step_penalty(run, step), get_step_penalty(run, run.final_step)
    if penalty is None or final_penalty is None:
        return ""
    if step != run.final_step:
        return gettext(
            "penalty {penalty}; the run's result has penalty {final_penalty}",
            penalty=format_number(penalty),
            final_penalty=format_number(final_penalty),
        )
    if run.estimator.options.penalty is None:
        return gettext(
            "penalty {penalty}, chosen by cross-validation", penalty=format_number(penalty)
        )
    return gettext("penalty {penalty}, as set", penalty=format_number(penalty))
