"""Refits of a run's model on resampled data, and the bias-variance decomposition of their error."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regstudio.arrays import Floats, freeze_array
from regstudio.data.design import Design, build_design
from regstudio.data.editing import with_column
from regstudio.data.generator import GeneratorOptions, find_generator
from regstudio.data.partitions import UNUSED, Partition
from regstudio.errors import InputError
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext
from regstudio.training.estimator import Estimator
from regstudio.training.loop import TrainingLoop
from regstudio.training.path_run import get_path_run
from regstudio.training.run import Run, RunSegment
from regstudio.training.settings import MAX_STEP_COUNT

SAMPLED_STEPS = freeze_array(
    np.union1d(np.arange(20), np.geomspace(20, MAX_STEP_COUNT, 6 * 24 + 1).round().astype(np.int64))
)
"""The steps at which a refit's predictions are stored: each up to 20, then about 10% apart."""
_TIME_SLICE_SECONDS = 0.01


@dataclass(frozen=True)
class RefitSpec:
    """The training procedure of a run, which determines its refits."""

    estimator: Estimator[Any]
    segments: tuple[RunSegment, ...]
    stop_step: int | None
    """The step at which the user stopped the run; None if its options determine its length."""
    path_penalties: tuple[float, ...]
    """The penalties of the run's regularization path, if it has one."""

    @classmethod
    def from_run(cls, run: Run) -> RefitSpec:
        stop_step = run.last_step if run.outcome == "stopped" else None
        path_run = get_path_run(run)
        penalties = () if path_run is None else tuple(path_run.penalties.tolist())
        return cls(run.estimator, run.segments, stop_step, penalties)


@dataclass(frozen=True, eq=False)
class Refit:
    """Only predictions are retained, so that memory use does not depend on the row count."""

    predictions: Floats
    """Shape (steps, points): a row for each of `SAMPLED_STEPS` that was reached, or for each of
    `RefitSpec.path_penalties`, then the result. That is NaN if the refit diverged or failed."""
    error_message: str = ""

    def get_predictions(self, step_index: int | None) -> Floats:
        """Return row `step_index`, or the result if it is None or the refit ended earlier."""
        is_final = step_index is None or step_index >= len(self.predictions)
        row: Floats = self.predictions[-1 if is_final else step_index]
        return row


type RefitsByKey = Mapping[tuple[RefitSpec, int], tuple[Refit, ...]]
"""Refits in index order, by procedure and by the index of the feature that they vary."""


@dataclass(frozen=True)
class ErrorDecomposition:
    squared_bias: float
    variance: float
    noise: float

    @property
    def expected_error(self) -> float:
        return self.squared_bias + self.variance + self.noise


def decompose_error(predictions: Floats, truth: Floats, noise: float) -> ErrorDecomposition:
    """Decompose the expected test MSE (Hastie et al., Elements of Statistical Learning, 7.3).

    `predictions` has shape (refits, points), with 2 or more refits; `noise` is σ. The mean of R
    refits has variance/R of sampling error, which is subtracted from the squared bias. If that
    would be negative it is 0, and the terms still sum to the refits' mean test MSE.
    """
    reducible_error = float(np.mean((predictions - truth) ** 2))
    variance = min(float(predictions.var(axis=0, ddof=1).mean()), reducible_error)
    return ErrorDecomposition(reducible_error - variance, variance, noise**2)


def find_sampling_generator(design: Design) -> GeneratorOptions | None:
    """Return the generator of fresh samples like `design`, or None if it needs the bootstrap.

    After rows are deleted, excluded or weighted, `design` is no longer a sample of its generator.
    """
    # The decomposition of the squared error does not apply to a quantile.
    generator = None if isinstance(design.family, QuantileFamily) else find_generator(design)
    is_complete = generator and len(design.y) == generator.row_count and design.weights is None
    return generator if is_complete else None


def resample_design(design: Design, refit_index: int) -> Design:
    """Return a fresh or bootstrap sample with the training and validation sizes of `design`."""
    if generator := find_sampling_generator(design):
        return _draw_fresh_design(design, generator, refit_index)
    train_count, validation_count, _ = design.row_counts
    random_generator = np.random.default_rng([design.source.setup.split_seed, 3, refit_index])
    # Sorting preserves the order of a time series. Validation rows are not resampled.
    training_rows = np.sort(random_generator.integers(train_count, size=train_count))
    rows = np.concatenate([training_rows, train_count + np.arange(validation_count)])
    return replace(
        design,
        X=freeze_array(np.asfortranarray(design.X[rows])),
        y=freeze_array(design.y[rows]),
        weights=None if design.weights is None else freeze_array(design.weights[rows]),
        row_indices=freeze_array(design.row_indices[rows]),
        row_counts=(train_count, validation_count, 0),
    )


def _draw_fresh_design(design: Design, generator: GeneratorOptions, refit_index: int) -> Design:
    # Sample 0 is the table itself.
    sample, table = generator.draw_sample(refit_index + 1), design.source.table
    for variable, values in ((design.variables[0], sample.x), (design.target, sample.y)):
        column_values = np.full(table.row_count, np.nan)
        column_values[design.row_indices] = values
        column = replace(table.get_column(variable.column), values=column_values)
        table = with_column(table, variable.column, column)
    partitions = np.full(table.row_count, UNUSED, np.int8)
    partitions[design.row_indices] = np.repeat(
        [Partition.TRAIN, Partition.VALIDATION, UNUSED], design.row_counts
    )
    return build_design(replace(design.source, table=table), partitions)


def compute_refit(
    spec: RefitSpec, X: Floats, refit_index: int, check_cancelled: Callable[[], None] = lambda: None
) -> Refit:
    """Train on sample `refit_index`, and predict the design rows `X`.

    `check_cancelled` is called once per time slice, and cancels by raising.
    """
    rows: list[Floats] = []
    try:
        design = resample_design(spec.estimator.design, refit_index)
        _check_outcomes(design)
        for run in _iterate_training(spec, design, check_cancelled):
            while len(rows) < SAMPLED_STEPS.searchsorted(run.last_step, side="right"):
                rows.append(run.predict(X, int(SAMPLED_STEPS[len(rows)])))
        if run.outcome in ("diverged", "failed"):
            raise InputError(run.message)
        if spec.path_penalties:
            rows = list(_predict_path(run, X, np.array(spec.path_penalties)))
    except InputError as error:
        return Refit(freeze_array(np.array([*rows, np.full(len(X), np.nan)])), str(error))
    return Refit(freeze_array(np.array([*rows, run.predict(X, run.final_step)])))


def _check_outcomes(design: Design) -> None:
    """Raise `InputError` if every resampled training row is at the same limit of the mean."""
    y = design.y[design.get_slice(Partition.TRAIN)]
    if y.min() == y.max() and y[0] in design.family.mean_limits:
        raise InputError(gettext("All rows of its sample have the same outcome."))


def _predict_path(run: Run, X: Floats, penalties: Floats) -> Iterator[Floats]:
    """Yield predictions at `penalties`, interpolated in log penalty on the path of `run`.

    The penalties of a path depend on its sample. Beyond its ends, the nearest one is used.
    """
    if (path_run := get_path_run(run)) is None:
        return
    steps = np.arange(len(path_run.penalties))
    predictions = [path_run.predict(X, step) for step in steps.tolist()]
    for step in np.interp(np.log(penalties), np.log(path_run.penalties), steps):
        lower, upper = predictions[math.floor(step)], predictions[math.ceil(step)]
        yield lower + step % 1 * (upper - lower)


def _iterate_training(
    spec: RefitSpec, design: Design, check_cancelled: Callable[[], None]
) -> Iterator[Run]:
    """Yield the run after each chunk, branching where `spec` does. The last one has ended."""
    stages = [(segment.estimator, segment.last_step) for segment in spec.segments]
    origin = None
    for estimator, stop_step in (*stages, (spec.estimator, spec.stop_step)):
        loop = TrainingLoop(type(estimator)(design, estimator.options), origin=origin)
        last_step = MAX_STEP_COUNT if stop_step is None else stop_step
        try:
            while not loop.run.has_ended and loop.run.last_step < last_step:
                check_cancelled()
                # A chunk ends at each sampled step, which guarantees a snapshot there.
                step = loop.run.last_step
                next_step = int(SAMPLED_STEPS[SAMPLED_STEPS.searchsorted(step, side="right")])
                loop.advance_steps(min(next_step, last_step) - step, _TIME_SLICE_SECONDS)
                yield loop.run
        finally:
            if not loop.run.has_ended:
                loop.end_run("stopped", gettext("Interrupted."))
        yield loop.run
        if loop.run.outcome == "failed":
            return
        origin = loop.run, loop.run.last_step
