"""Train a project's next run, or select a saved one, without the window."""

from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop
from regstudio.training.run import Run


def train_run(project: Project) -> Run:
    """Train with the settings of `project` until the run ends."""
    run_number = max((run.number for run in project.runs), default=0) + 1
    loop = TrainingLoop(project.build_estimator(), run_number)
    try:
        return loop.run_to_completion()
    finally:
        # After a KeyboardInterrupt, the traceback would keep the model's workers alive.
        if not loop.run.has_ended:
            loop.end_run("stopped", gettext("Interrupted."))


def select_run(project: Project, identifier: str | None) -> Run:
    """Return the last run whose number or title is `identifier`, or the last of all for None."""
    if not project.runs:
        raise InputError(
            gettext("This project has no run yet. Train one, and save the project again.")
        )
    for run in reversed(project.runs):
        if identifier in (None, str(run.number), run.title):
            return run
    message = gettext(
        "This project has no run “{identifier}”. Its runs are {numbers}.",
        identifier=identifier,
        numbers=", ".join(str(run.number) for run in project.runs),
    )
    raise InputError(message, "run")
