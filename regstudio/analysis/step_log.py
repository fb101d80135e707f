"""A run's recording as table rows, which are computed only for the requested range."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.profile import NumberFormat
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.epoch_scale import EpochScale, build_epoch_scale
from regstudio.training.path_run import PathRun
from regstudio.training.protocols import (
    compute_coefficients,
    get_coefficient_names,
    get_coefficient_symbols,
)
from regstudio.training.recording import Track
from regstudio.training.run import Run

_MAX_LEADING_COEFFICIENTS = 3
"""With more coefficients the losses come first, so that they are visible without scrolling."""
_FORMAT_SAMPLE_SIZE = 8
_SIGNIFICANT_DIGITS = 5
_MAX_FIXED_POINT_DIGITS = 11
_SCIENTIFIC_FORMAT = NumberFormat(_SIGNIFICANT_DIGITS - 1, is_scientific=True)


@dataclass(frozen=True)
class _RowBlock:
    """The rows of the steps after `start_step`, up to `end_step`, with one batch size."""

    first_row: int
    row_count: int
    start_step: int
    end_step: int
    steps_per_row: int

    def compute_numbers(self, rows: range) -> Ints:
        """Return `ceil(step / steps_per_row)` for those `rows` that are in this block."""
        start = max(rows.start - self.first_row, 0)
        stop = min(rows.stop - self.first_row, self.row_count)
        return np.arange(start, stop) + (self.start_step // self.steps_per_row + 1)

    def to_steps(self, numbers: Ints) -> Ints:
        return np.minimum(numbers * self.steps_per_row, self.end_step)


class StepLog:
    """Row 0 is step 0. Each further row is a step or, if `is_by_epoch`, the end of an epoch.

    An epoch that a branch or the end of the run interrupts has a row at its last step.
    The rows of a `PathRun` are labeled with their penalties.
    """

    def __init__(self, run: Run, is_by_epoch: bool) -> None:
        self.run, self.is_by_epoch = run, is_by_epoch
        self._blocks = _build_row_blocks(run, is_by_epoch)
        self._epoch_scale = build_epoch_scale(run) if is_by_epoch else EpochScale()
        self.row_count = sum(block.row_count for block in self._blocks)
        names, symbols = (
            get_coefficient_names(run.estimator),
            get_coefficient_symbols(run.estimator),
        )
        has_batch_loss = run.estimator.records_batch_loss and not is_by_epoch
        headers = [
            gettext("epoch") if is_by_epoch else gettext("step"),
            gettext("batch loss") if has_batch_loss else gettext("loss"),
            gettext("validation loss"),
            *symbols,
        ]
        if isinstance(run, PathRun):
            headers[0] = gettext("penalty")
        self._coefficient_count = len(symbols)
        loss_columns = [1, 2] if len(run.recording.validation) else [1]
        coefficient_columns = sorted(
            range(3, len(headers)), key=lambda column: names[column - 3] == "intercept"
        )
        self._column_order = (
            [0, *coefficient_columns, *loss_columns]
            if len(symbols) <= _MAX_LEADING_COEFFICIENTS
            else [0, *loss_columns, *coefficient_columns]
        )
        self.headers = tuple(headers[column] for column in self._column_order)

    def find_row(self, step: int) -> int:
        """Return the index of the last row at or before `step`."""
        block = next(block for block in reversed(self._blocks) if block.start_step < step)
        if step >= block.end_step:
            return block.first_row + block.row_count - 1
        epoch_offset = step // block.steps_per_row - block.start_step // block.steps_per_row
        return block.first_row + epoch_offset - 1

    def get_step(self, row: int) -> int:
        block = next(block for block in reversed(self._blocks) if block.first_row <= row)
        return int(block.to_steps(block.compute_numbers(range(row, row + 1)))[0])

    def compute_values(self, rows: range) -> Floats:
        """Return the (rows, headers) values in the user's units; NaN where none was recorded."""
        with np.errstate(all="ignore"):
            values = np.concatenate([self._compute_block(block, rows) for block in self._blocks])
        return values[:, self._column_order]

    def format_column(self, column: int, values: Floats) -> list[str]:
        """Format `values` of the column at index `column`, with one format for all of its rows."""
        if column == 0 and isinstance(self.run, PathRun):
            return _SCIENTIFIC_FORMAT.format_rounded_values(values)
        if column == 0:
            return [f"{value:,.0f}" for value in values.tolist()]
        is_loss = self._column_order[column] < 3
        number_format = _choose_number_format(self._sample_values[:, column], is_loss)
        return number_format.format_rounded_values(values)

    @cached_property
    def _sample_values(self) -> Floats:
        """The values of geometrically spaced rows, including the first and the last."""
        rows = np.geomspace(1, self.row_count, _FORMAT_SAMPLE_SIZE).round().astype(int) - 1
        return np.concatenate(
            [self.compute_values(range(row, row + 1)) for row in sorted(set(rows.tolist()))]
        )

    def _compute_block(self, block: _RowBlock, rows: range) -> Floats:
        run, numbers = self.run, block.compute_numbers(rows)
        values = np.full((len(numbers), 3 + self._coefficient_count), np.nan)
        if not len(numbers):
            return values
        recording, steps = run.recording, block.to_steps(numbers)
        if isinstance(run, PathRun):
            values[:, 0] = run.penalties[steps]
        else:
            values[:, 0] = np.ceil(self._epoch_scale.convert_to_epochs(steps))
        values[:, 1] = recording.loss.values[steps]
        if block.steps_per_row > 1 and run.get_estimator_at(block.end_step).records_batch_loss:
            values[:, 1] = _compute_mean_losses(run, block, numbers)
        is_recorded, indices = _find_entries(recording.validation, steps)
        values[is_recorded, 2] = recording.validation.values[indices]
        if self._coefficient_count:
            is_recorded, indices = _find_entries(recording.snapshots, steps)
            if len(indices):
                parameters = recording.snapshots.values[indices]
                values[is_recorded, 3:] = compute_coefficients(run.estimator, parameters)
        return values


def get_step_log(run: Run, is_by_epoch: bool) -> StepLog:
    return _get_step_log(run, run.last_step, run.has_ended, is_by_epoch)


@memoize
def _get_step_log(run: Run, last_step: int, has_ended: bool, is_by_epoch: bool) -> StepLog:
    return StepLog(run, is_by_epoch)


def _build_row_blocks(run: Run, is_by_epoch: bool) -> list[_RowBlock]:
    if not is_by_epoch:
        return [_RowBlock(0, run.last_step + 1, -1, run.last_step, 1)]
    blocks = [_RowBlock(0, 1, -1, 0, 1)]
    for end_step in (*(segment.last_step for segment in run.segments), run.last_step):
        previous, plan = blocks[-1], run.get_estimator_at(end_step).plan
        epoch_length = plan.steps_per_epoch if plan else 1
        if end_step == run.last_step and not run.has_ended:
            end_step -= end_step % epoch_length
        if end_step > previous.end_step:
            first_row = previous.first_row + previous.row_count
            row_count = -(-end_step // epoch_length) - previous.end_step // epoch_length
            blocks.append(
                _RowBlock(first_row, row_count, previous.end_step, end_step, epoch_length)
            )
    return blocks


def _compute_mean_losses(run: Run, block: _RowBlock, epochs: Ints) -> Floats:
    """Return the row-weighted mean batch loss of each of the consecutive `epochs`, as in Keras."""
    plan, losses = run.get_estimator_at(block.end_step).plan, run.recording.loss.values
    assert plan is not None
    starts = np.maximum((epochs - 1) * block.steps_per_row, block.start_step)
    stops = block.to_steps(epochs)
    sums = np.add.reduceat(losses[starts[0] : stops[-1]], starts - starts[0], dtype=float)
    # The last batch of an epoch lacks this fraction of `batch_size` rows.
    missing_fractions = np.where(
        stops % block.steps_per_row, 0, block.steps_per_row - plan.row_count / plan.batch_size
    )
    means = (sums - missing_fractions * losses[stops - 1]) / (stops - starts - missing_fractions)
    return np.where(np.isfinite(sums), means, sums)


def _find_entries(track: Track, steps: Ints) -> tuple[Ints, Ints]:
    """Return the indices into `steps` and into `track` of the steps that both contain."""
    if not len(track):
        return steps[:0], steps[:0]
    indices = track.steps.searchsorted(steps).clip(max=len(track) - 1)
    matches = np.flatnonzero(track.steps[indices] == steps)
    return matches, indices[matches]


def _choose_number_format(sample: Floats, is_loss: bool) -> NumberFormat:
    """Return a format that resolves the last value of `sample` and fits the largest."""
    magnitudes = [abs(value) for value in sample.tolist() if math.isfinite(value)]
    largest = max(magnitudes, default=0)
    if not largest:
        return NumberFormat(_SIGNIFICANT_DIGITS - 1)
    # A coefficient that converges to 0 needs no more decimals, whereas a loss does.
    resolved = max(magnitudes[-1], 0 if is_loss else 1e-3 * largest) or largest
    number_format = NumberFormat.from_magnitude(resolved, _SIGNIFICANT_DIGITS)
    digit_count = len(f"{largest:.0f}") + number_format.decimal_count
    if digit_count > _MAX_FIXED_POINT_DIGITS:
        return _SCIENTIFIC_FORMAT
    return number_format
