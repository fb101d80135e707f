"""Whether runs still correspond to a project's data and model after an edit."""

from regstudio.analysis.run_diff import has_same_data, matches_dataset
from regstudio.errors import InputError
from regstudio.options import Options, get_declared_options
from regstudio.project.project import Project
from regstudio.training.run import Run


def is_run_outdated(previous: Project, project: Project, run: Run | None) -> bool:
    """Return whether the edit from `previous` to `project` changed the model or `run`'s data."""
    if previous.model != project.model:
        return True
    if not _has_same_model_options(previous.options, project.options):
        return True
    if previous.data is project.data:
        return False
    previous_run = next((old for old in previous.runs if run and old.number == run.number), None)
    if run is not None and previous_run is not None and previous_run.design is not run.design:
        # The edit changed the cluster column of `run` itself.
        return False
    is_table_edited = previous.table is not project.table
    return not (
        is_table_edited and run is not None and has_same_data(run.design.source, project.data)
    )


def find_latest_current_run(project: Project) -> Run | None:
    """Return the newest visible run that has the data and model options of `project`."""
    return next((run for run in reversed(project.runs) if _matches_project(run, project)), None)


def _matches_project(run: Run, project: Project) -> bool:
    if run.is_hidden or not _has_same_model_options(run.estimator.options, project.options):
        return False
    try:
        return matches_dataset(run.design.source, project.training_data)
    except InputError:
        return False


def _has_same_model_options(first: Options, second: Options) -> bool:
    """Compare the options of the group "model" and the terms, not those that affect training."""
    return type(first) is type(second) and all(
        getattr(first, name) == getattr(second, name)
        for name, option in get_declared_options(type(first)).items()
        if option.group == "model" or name == "terms"
    )
