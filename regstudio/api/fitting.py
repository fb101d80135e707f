"""`fit` and `load`."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from regstudio.api.blas import limit_blas_threads
from regstudio.api.data import Data, PathLike, convert_path
from regstudio.api.keywords import (
    KEYWORD_NAMES,
    build_read_options,
    check_keyword_names,
    cite_keywords,
    convert_keyword_value,
    declare_keywords,
    replace_column_labels,
)
from regstudio.api.result import FitResult
from regstudio.data.reading.frames import convert_frame, read_frame
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext
from regstudio.project.backup import FileVersion, get_file_version
from regstudio.project.configuration import configure_project
from regstudio.project.file import is_project_file, load_project
from regstudio.project.opening import open_file
from regstudio.project.project import Project
from regstudio.project.runs import select_run, train_run
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run
from regstudio.training.settings import StepOptions

_PACKAGE_DIRECTORY = str(Path(__file__).parent)


class FitError(InputError):
    """The run diverged or failed, so it has no usable model."""

    def __init__(self, message: str, result: FitResult | None = None) -> None:
        super().__init__(message)
        self.result = result
        """The steps that were recorded, if any, for their `history` and for `save`."""


def fit(data: Data, **options: object) -> FitResult:
    """Fit a model, with the same result as `regstudio fit` for the same data, options and seed.

    Parameters
    ----------
    data
        The path of a table or a project, a pandas or polars DataFrame, or a dict of columns.
    **options
        The flags of `regstudio fit --help`, with `_` for `-`, as Python values:
        `target="price"`, `features=["area", "town"]`, `model="ridge"`, `intercept=False`.
        None means that the option is not given.

    Raises
    ------
    InputError
        If the data or an option is invalid, or an option has no effect.
    FitError
        If training diverges or fails.
    """
    with cite_keywords():
        check_keyword_names(options, KEYWORD_NAMES)
        if isinstance(data, str | os.PathLike):
            path = convert_path(data)
            input_version = get_file_version(path)
            project = open_file(path, build_read_options(options, is_file=True))
            return fit_project(project, options, input_version)
        frame = convert_frame(data)
        table = read_frame(frame, build_read_options(options, is_file=False))
        options = replace_column_labels(options, frame.names_by_label)
        return fit_project(Project(Dataset(table)), options)


declare_keywords(fit, KEYWORD_NAMES)


def load(path: PathLike, run: int | str | None = None) -> FitResult:
    """Open a run of a saved project without retraining it.

    `run` is its number or name, and defaults to the last. Raises `FitError` if it diverged or
    failed.
    """
    with cite_keywords():
        path = convert_path(path)
        if isinstance(run, bool) or not isinstance(run, int | np.integer | str | None):
            message = gettext("`run` must be a number or a name, not {value!r:.60}.", value=run)
            raise InputError(message, "run")
        if path.is_file() and not is_project_file(path):
            raise InputError(
                gettext("{name} is not a project. To fit a table, call fit().", name=path.name)
            )
        input_version = get_file_version(path)
        project = load_project(path)
        selected_run = select_run(project, None if run is None else str(run))
        return _create_result(project, selected_run, input_version)


def fit_project(
    project: Project, keywords: Mapping[str, object], input_version: FileVersion | None = None
) -> FitResult:
    project = configure_project(project, keywords, convert_keyword_value)
    with limit_blas_threads():
        run = train_run(project)
    result = _create_result(project.with_run(run), run, input_version)
    if _has_failed_to_converge(run):
        warnings.warn(
            gettext("The fit did not converge. {message}", message=run.message),
            RuntimeWarning,
            skip_file_prefixes=(_PACKAGE_DIRECTORY,),
        )
    return result


def _create_result(project: Project, run: Run, input_version: FileVersion | None) -> FitResult:
    result = FitResult(project, run, input_version) if run.last_step >= 0 else None
    if result is None or run.outcome in ("diverged", "separated", "failed"):
        raise FitError(run.message, result)
    return result


def _has_failed_to_converge(run: Run) -> bool:
    """Return whether a solver that tests for convergence reached its automatic step limit."""
    options, plan = run.estimator.options, run.estimator.plan
    if run.outcome != "step_limit" or not get_coefficient_names(run.estimator):
        return False
    if plan is None or not isinstance(options, StepOptions):
        return True
    has_other_stopping_rule = options.has_fixed_length or options.uses_early_stopping
    is_smooth = options.loss == "mse" and not isinstance(run.design.family, QuantileFamily)
    return plan.is_full_batch and is_smooth and not has_other_stopping_rule
