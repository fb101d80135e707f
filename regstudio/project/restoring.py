"""Apply the settings of a run, a recommendation or a comparison candidate to a project."""

from typing import Any

from regstudio.analysis.compare.folds import limit_training_rows
from regstudio.analysis.compare.results import Candidate
from regstudio.data.setup import Setup
from regstudio.models.catalog import create_estimator
from regstudio.project.project import Project
from regstudio.training.estimator import Estimator
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions


def with_settings(project: Project, model: str, options: ModelOptions, setup: Setup) -> Project:
    """Apply the settings, keeping hold-out fractions automatic if they resolve to `setup`'s."""
    project, current_setup = project.with_model(model, options), project.data.setup
    if options.is_applicable("formula"):
        setup = setup.with_values(features=current_setup.features)
    automatic_setup = setup.with_values(
        validation=current_setup.validation, test=current_setup.test
    )
    if automatic_setup.with_holdout_fractions(options.uses_early_stopping) == setup:
        setup = automatic_setup
    return project if setup == current_setup else project.with_setup(setup)


def with_run_settings(project: Project, run: Run) -> Project:
    """Apply the settings of `run`. The table and its excluded rows are unchanged."""
    return with_settings(
        project, run.estimator.name, run.estimator.options, run.design.source.setup
    )


def with_candidate(project: Project, candidate: Candidate) -> Project:
    project, setup = project.with_model(candidate.model, candidate.options), project.data.setup
    if (
        candidate.options.uses_early_stopping
        and setup.validation == 0
        and setup.split_column is None
    ):
        return project.with_setup(setup.with_values(validation=None))
    return project


def build_candidate_estimator(project: Project, candidate: Candidate) -> Estimator[Any]:
    """Build the estimator of `candidate`. `project` must already have its settings."""
    design = limit_training_rows(project.build_estimator().design, candidate.max_row_count)
    return create_estimator(candidate.model, design, candidate.options)


def find_matching_run(project: Project, estimator: Estimator[Any]) -> Run | None:
    """Return the latest run of `project` that fitting `estimator` would reproduce, or None."""

    def is_matching_run(run: Run) -> bool:
        return (
            (run.estimator.name, run.estimator.options) == (estimator.name, estimator.options)
            and run.outcome not in ("stopped", "failed")
            and not run.segments
            and run.design.source.is_equivalent(estimator.design.source)
            and run.design.row_counts == estimator.design.row_counts
        )

    return next(filter(is_matching_run, reversed(project.runs)), None)
