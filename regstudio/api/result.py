"""The public result of a fit."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import asdict, astuple
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_type_hints

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regstudio.analysis.adjusted_means import Contrast, Estimate, compute_adjusted_means
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.marginal_effects import MarginalEffect, compute_marginal_effects
from regstudio.analysis.prediction import Prediction, predict_rows
from regstudio.analysis.prediction_input import inherit_read_options, parse_prediction_table
from regstudio.analysis.results import (
    build_result_summary,
    compute_coefficient_statistics,
    compute_ratio_statistics,
)
from regstudio.analysis.sentences.coefficients import describe_coefficients
from regstudio.analysis.term_tests import TermTest, compute_term_tests
from regstudio.api.blas import limit_blas_threads
from regstudio.api.data import Data, PathLike, convert_path
from regstudio.api.keywords import (
    READ_OPTIONS,
    build_read_options,
    check_keyword_names,
    cite_keywords,
    replace_flags,
)
from regstudio.data.partitions import Partition
from regstudio.data.reading.frames import FRAME_NAME, convert_frame
from regstudio.data.reading.names import make_unique_names
from regstudio.data.reading.sources import read_raw_table
from regstudio.export.destination import Destination
from regstudio.project.backup import FileVersion, describe_backup, save_with_backup
from regstudio.project.file import PROJECT_SUFFIX, load_project, save_project
from regstudio.project.project import Project
from regstudio.project.summary import collect_notes, format_text_summary
from regstudio.training.estimator import Outcome
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run


class FitResult:
    """A fitted model, as `regstudio.fit` and `regstudio.load` return it. `print` summarizes it."""

    def __init__(self, project: Project, run: Run, input_version: FileVersion | None) -> None:
        self._project, self._run, self._input_version = project, run, input_version

    @property
    def outcome(self) -> Outcome:
        """Why training ended, such as "solved", "converged", "stopped_early" or "step_limit"."""
        assert self._run.outcome is not None
        return self._run.outcome

    @property
    @limit_blas_threads()
    def equation(self) -> str:
        """The fitted equation in the data's units, to 6 significant digits."""
        run = self._run
        return run.estimator.format_equation(run.get_parameters(run.final_step), 6)

    @property
    @limit_blas_threads()
    def coefficients(self) -> pl.DataFrame:
        """A row per coefficient: `name`, `value` and `standard_error`, null where undefined.

        Where inference is valid, `t`, `p`, `lower` and `upper` follow; `t` is z where the
        dispersion is known. A logit or log link adds `ratio`, `ratio_lower` and `ratio_upper`.
        Networks and trees have no rows.
        """
        names = get_coefficient_names(self._run.estimator)
        statistics = dict.fromkeys(("value", "standard_error"), np.full(len(names), np.nan))
        statistics |= compute_coefficient_statistics(self._run)
        statistics |= compute_ratio_statistics(self._run)
        columns = [_create_series(key, values) for key, values in statistics.items()]
        return pl.DataFrame([pl.Series("name", names, pl.String), *columns])

    @property
    @limit_blas_threads()
    def terms(self) -> pl.DataFrame:
        """A type II test per term: `name`, `degrees_of_freedom`, `statistic` (F or χ²) and `p`.

        There are no rows unless the model is linear and inference is valid.
        """
        return _create_frame(TermTest, compute_term_tests(get_fit_result(self._run)))

    @property
    @limit_blas_threads()
    def marginal_effects(self) -> pl.DataFrame:
        """The average effect of each column or level on the mean, with its test and interval.

        There are no rows under the identity link, or without valid inference.
        """
        return _create_frame(MarginalEffect, compute_marginal_effects(get_fit_result(self._run)))

    @property
    @limit_blas_threads()
    def means(self) -> pl.DataFrame:
        """A row per level of `means`: `name`, `value`, `standard_error`, `lower` and `upper`."""
        return _create_frame(Estimate, compute_adjusted_means(get_fit_result(self._run)).means)

    @property
    @limit_blas_threads()
    def contrasts(self) -> pl.DataFrame:
        """A row per pair of those levels, with `t` and Tukey's `p`; ratios on a log scale."""
        return _create_frame(Contrast, compute_adjusted_means(get_fit_result(self._run)).contrasts)

    @property
    @limit_blas_threads()
    def sentences(self) -> dict[str, str]:
        """What each coefficient of a linear model means, in one sentence, by its name."""
        return describe_coefficients(self._run)

    @property
    @limit_blas_threads()
    def history(self) -> pl.DataFrame:
        """A row per step: `step`, `loss`, `validation_loss` and each coefficient, or null."""
        from regstudio.export.tables import build_history_columns
        from regstudio.figures.scene import Scene

        steps, *columns = build_history_columns(Scene.from_final_step(self._run))
        # A coefficient may itself be named "step" or "loss".
        names = make_unique_names([column.name for column in (steps, *columns)], [])
        series = map(_create_series, names[1:], (column.values for column in columns), strict=True)
        return pl.DataFrame([pl.Series(names[0], steps.values.astype(np.int64)), *series])

    @property
    @limit_blas_threads()
    def metrics(self) -> dict[str, dict[str, float]]:
        """`mse`, `rmse`, `mae` and `r2` for "train", and "validation" and "test" if held out."""
        scores = get_fit_result(self._run).scores
        return {partition.key: asdict(values) for partition, values in scores.items()}

    @property
    @limit_blas_threads()
    def notes(self) -> tuple[str, ...]:
        """What was inferred or dropped, why training ended, and advice."""
        return tuple(map(replace_flags, collect_notes(self._run, build_result_summary(self._run))))

    def predict(self, new_rows: Data, **read_options: object) -> NDArray[np.float64]:
        """Return the predicted mean of each of `new_rows`, or NaN where there is none.

        Columns are matched by name and parsed as in training. `predict_frame` explains each NaN.
        """
        return np.asarray(self._predict_rows(new_rows, read_options).values, np.float64)

    def predict_frame(self, new_rows: Data, **read_options: object) -> pl.DataFrame:
        """Return `prediction`, its intervals where inference is valid, and a `flag` per row."""
        prediction = self._predict_rows(new_rows, read_options)
        flags = pl.Series("flag", [None, *prediction.flags[1:]], pl.String)
        columns = [_create_series(name, values) for name, values in prediction.columns.items()]
        if prediction.outcomes:
            codes = _create_series("code", prediction.outcome_codes).cast(pl.UInt32)
            columns.insert(1, pl.Series("prediction_label", prediction.outcomes).gather(codes))
        return pl.DataFrame([*columns, flags.gather(prediction.flag_codes)])

    @cite_keywords()
    def _predict_rows(self, new_rows: Data, keywords: dict[str, object]) -> Prediction:
        check_keyword_names(keywords, READ_OPTIONS)
        source, is_file = self._project.source, isinstance(new_rows, str | os.PathLike)
        options = inherit_read_options(
            build_read_options(keywords, is_file), source.read_options if source else None
        )
        if is_file:
            path = convert_path(new_rows)
            source_name, raw_table = path.name, read_raw_table(path, options, lambda fraction: None)
        else:
            source_name, raw_table = FRAME_NAME, convert_frame(new_rows).to_raw_table()
        table = parse_prediction_table(self._run.design, source_name, raw_table, options)
        with limit_blas_threads():
            return predict_rows(self._run, table)

    def save(self, path: PathLike) -> None:
        """Write the data, settings and runs as a .regstudio project.

        The data file is never overwritten. A different project at `path` is renamed to
        NAME.backup-N.regstudio, with a warning.
        """
        path = convert_path(path)
        Destination(path, self._project.protected_paths).validate_path([PROJECT_SUFFIX])
        if backup_path := save_with_backup(self._project, path, self._input_version):
            warnings.warn(describe_backup(path, backup_path), stacklevel=2)

    @limit_blas_threads()
    def __str__(self) -> str:
        return format_text_summary(self._run, replace_flags)

    def __repr__(self) -> str:
        design = self._run.design
        fields: dict[str, object] = {
            "model": self._run.estimator.name,
            "target": design.target.column,
            "outcome": self.outcome,
        }
        fields |= {f"{p.key}_rows": count for p in Partition if (count := design.row_counts[p])}
        if design.dropped_count:
            fields["dropped_rows"] = design.dropped_count
        return f"<FitResult {' '.join(f'{name}={value!r}' for name, value in fields.items())}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the bytes of a project file, which later releases can also read."""
        with TemporaryDirectory() as directory:
            path = Path(directory, f"result{PROJECT_SUFFIX}")
            save_project(self._project, path)
            return _unpickle_result, (path.read_bytes(), self._run.number, self._input_version)


def _unpickle_result(content: bytes, run_number: int, version: FileVersion | None) -> FitResult:
    with TemporaryDirectory() as directory:
        path = Path(directory, f"result{PROJECT_SUFFIX}")
        path.write_bytes(content)
        project = load_project(path)
    return FitResult(project, next(r for r in project.runs if r.number == run_number), version)


def _create_frame(record_type: type[Any], records: Iterable[Any]) -> pl.DataFrame:
    """Return a column per field of the dataclass `record_type`, with null for NaN."""
    schema = get_type_hints(record_type)
    return pl.DataFrame(list(map(astuple, records)), schema, orient="row").fill_nan(None)


def _create_series(name: str, values: NDArray[Any]) -> pl.Series:
    """Return a copy of `values` with null for NaN."""
    return pl.Series(name, np.array(values, np.float64), nan_to_null=True)
