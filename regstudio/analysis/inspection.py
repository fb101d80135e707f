"""Model-agnostic inspection: permutation importance and partial dependence."""

from dataclasses import dataclass

import numpy as np

from regstudio.analysis.fit_result import FitResult
from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.memo import memoize
from regstudio.training.run import Run

PERMUTATION_COUNT = 5
_MAX_PERMUTED_CELLS = 40_000
"""Rows × features. The rows are predicted `PERMUTATION_COUNT` times for each feature."""
_MAX_DEPENDENCE_ROWS = 200
_GRID_RESOLUTION = 40


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    partition: Partition
    row_count: int
    error_label: str
    """The RMSE for the gaussian family, and otherwise the family's loss."""
    error_increases: Floats
    """(variables, repeats): the increase in the error from permuting a variable."""


def select_evaluation_partition(run: Run) -> Partition:
    """Prefer a held-out partition: on training rows, overfitted noise appears important."""
    return max(
        partition
        for partition in run.design.partitions
        if (run.has_ended or partition is not Partition.TEST)
        and (partition is Partition.TRAIN or run.design.row_counts[partition] >= 10)
    )


@memoize
def compute_permutation_importance(
    result: FitResult, partition: Partition
) -> PermutationImportance:
    design = result.design
    max_row_count = min(max(_MAX_PERMUTED_CELLS // len(design.variables), 200), 5_000)
    rows = _sample_rows(design, partition, max_row_count)
    X, actual, generator = design.X[rows], design.untransformed_y[rows], np.random.default_rng(0)

    sizes = None if design.sizes is None else design.sizes[rows]

    def score_predictions(predicted: Floats) -> tuple[str, float]:
        with np.errstate(all="ignore"):
            scores = design.family.compute_scores(actual, predicted, sizes)
        return next(iter(scores.headline.items()))

    def compute_errors(matrix: Floats) -> list[float]:
        repeats = result.predict_mean(matrix).reshape(-1, len(rows))
        return [score_predictions(predicted)[1] for predicted in repeats]

    permutations = np.concatenate(
        [generator.permutation(len(rows)) for _ in range(PERMUTATION_COUNT)]
    )
    X_permuted, permuted_errors = np.tile(X, (PERMUTATION_COUNT, 1)), []
    for input_slice in compute_input_slices(design.variables):
        X_permuted[:, input_slice] = X[permutations, input_slice]
        permuted_errors.append(compute_errors(X_permuted))
        X_permuted[:, input_slice] = np.tile(X[:, input_slice], (PERMUTATION_COUNT, 1))
    label, error = score_predictions(result.predict_mean(X))
    with np.errstate(invalid="ignore"):
        return PermutationImportance(partition, len(rows), label, np.array(permuted_errors) - error)


@dataclass(frozen=True, eq=False)
class PartialDependence:
    grid: Floats
    """The variable's encoded values, or the indices of its levels."""
    curves: Floats
    """(rows, grid): each sampled row's prediction at each grid value, in the target's units."""


@memoize
def compute_partial_dependence(result: FitResult, variable_index: int) -> PartialDependence:
    design = result.design
    variable = design.variables[variable_index]
    input_slice = compute_input_slices(design.variables)[variable_index]
    X = design.X[_sample_rows(design, Partition.TRAIN, _MAX_DEPENDENCE_ROWS)]
    grid = np.arange(len(variable.levels), dtype=float)
    if not variable.levels:
        values = design.X[design.get_slice(Partition.TRAIN), input_slice.start]
        grid = np.linspace(values.min(), values.max(), _GRID_RESOLUTION)
    curves = np.empty((len(X), len(grid)))
    for grid_index, value in enumerate(grid):
        variable.write_inputs(np.full(len(X), value), X[:, input_slice])
        curves[:, grid_index] = result.predict_mean(X)
    return PartialDependence(grid, curves)


def _sample_rows(design: Design, partition: Partition, max_row_count: int) -> Ints:
    row_count, generator = design.row_counts[partition], np.random.default_rng(0)
    indices: Ints = generator.choice(row_count, min(row_count, max_row_count), replace=False)
    return indices + int(design.get_slice(partition).start)
