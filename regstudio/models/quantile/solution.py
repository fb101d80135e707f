"""The exact quantile regression of a design's training rows."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.terms import TermSpec
from regstudio.families.quantile import QuantileFamily
from regstudio.memo import memoize_per_degree
from regstudio.models.blocked_qr import PARALLEL_BLOCK_THRESHOLD, split_row_blocks
from regstudio.models.least_squares import LeastSquaresSolution, solve_least_squares
from regstudio.models.mean import compute_best_constant, compute_relative_weights
from regstudio.models.quantile.program import QuantileProgram
from regstudio.models.quantile.solver import solve_program
from regstudio.parallel import map_in_parallel


@dataclass(frozen=True, eq=False)
class QuantileSolution:
    trajectory: Floats
    """(steps, terms) in the standardized basis, from a flat line to the optimal vertex."""
    coordinates: Floats
    """That vertex, as a solution of `build_program`."""
    has_converged: bool
    is_unique: bool

    @property
    def parameters(self) -> Floats:
        return np.asarray(self.trajectory[-1])


@memoize_per_degree
def solve_quantile_regression(design: Design, term_spec: TermSpec) -> QuantileSolution:
    least_squares = solve_least_squares(design, term_spec)
    basis, transform = least_squares.basis, least_squares.inverse_factor
    program = build_program(design, least_squares)
    start = np.zeros(transform.shape[1])
    iterates, vertex = solve_program(program, start)
    trajectory = np.matvec(transform, np.array([start, *iterates, vertex.fits[0]]))
    if basis.has_intercept:
        trajectory[:, 0] += basis.target_scaler.transform(np.array([compute_best_constant(design)]))
    return QuantileSolution(trajectory, vertex.fits[0], vertex.is_optimal, vertex.is_unique)


def build_program(design: Design, least_squares: LeastSquaresSolution) -> QuantileProgram:
    """Return the program in the orthonormal directions of `least_squares`."""
    assert isinstance(design.family, QuantileFamily)
    basis, transform = least_squares.basis, least_squares.inverse_factor
    rows = design.get_slice(Partition.TRAIN)
    # Unlike the mean, the quantile is an origin that an outlier cannot move far from the rest.
    origin = compute_best_constant(design) if basis.has_intercept else 0.0
    y = (design.y[rows] - origin) / basis.target_scaler.scale[0]
    X = np.empty((len(y), transform.shape[1]), order="F")

    def write_block(block: slice) -> None:
        X[block] = (transform.T @ basis.build_matrix(design.X[block]).T).T

    blocks = split_row_blocks(rows, len(transform))
    list(map_in_parallel(write_block, blocks, len(blocks) > PARALLEL_BLOCK_THRESHOLD))
    perturbation = np.random.default_rng(0).uniform(-1, 1, len(y))
    if (weights := compute_relative_weights(design, Partition.TRAIN)) is not None:
        X *= weights[:, None]
        y, perturbation = y * weights, perturbation * weights
    return QuantileProgram(X, y, perturbation, design.family.quantile)
