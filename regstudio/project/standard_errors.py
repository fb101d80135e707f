"""Change the kind of a run's standard errors, without a refit where the fit is unaffected."""

from copy import copy
from dataclasses import replace

import numpy as np

from regstudio.analysis.error_choice import ErrorChoice
from regstudio.data.design import build_design
from regstudio.data.editing import prune_setup
from regstudio.data.role_editing import with_cluster
from regstudio.project.project import Project
from regstudio.training.run import Run


def reinterpret_run(run: Run, choice: ErrorChoice) -> Run | None:
    """Return `run` with the errors of `choice`, or None if it would be fitted to other rows.

    A cluster column changes the rows if it has missing values, or if rows are held out.
    """
    design, source = run.design, run.design.source
    if choice.cluster != source.setup.cluster:
        design = build_design(replace(source, setup=with_cluster(source, choice.cluster)))
    options = run.estimator.options.with_values(robust=choice.robust, lags=choice.lags)
    options.validate_design(design)
    if design.row_counts != run.design.row_counts or design.variables != run.design.variables:
        return None
    if not np.array_equal(design.row_indices, run.design.row_indices):
        return None
    # A shallow copy keeps the estimator's cached values, which `choice` does not affect.
    estimator = copy(run.estimator)
    estimator.design, estimator.options = design, options
    return replace(run, estimator=estimator, memo=run.memo if design is run.design else {})


def with_error_choice(project: Project, choice: ErrorChoice) -> Project:
    """Apply `choice` to the next run. The project's model must have `InferenceOptions`."""
    if choice.cluster != project.data.setup.cluster:
        setup = prune_setup(with_cluster(project.data, choice.cluster), project.table)
        project = project.with_setup(setup)
    return project.with_options(robust=choice.robust, lags=choice.lags)
