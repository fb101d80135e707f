"""The R factor of a tall matrix's QR factorization, computed in blocks of rows."""

from collections.abc import Callable, Iterable

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.parallel import iterate_cooperatively, map_in_parallel

RANK_TOLERANCE = 1e-10
"""A column is redundant if its residual on earlier columns is at most this fraction of its norm."""
PARALLEL_BLOCK_THRESHOLD = 20
"""The block count above which the blocks are processed in several threads."""
_BLOCK_CELL_COUNT = 2**16
_GRAM_CELL_COUNT = 2**18
"""With smaller blocks, threads wait for the interpreter lock between short NumPy calls."""
_MAX_SERIAL_GRAM_BLOCK_COUNT = 4
_HOUSEHOLDER_CELL_COUNT = 2**14
"""`np.linalg.qr` copies its input several times, and is twice as fast if all fit the CPU cache."""
_SAMPLE_ROW_COUNT = 2_048


def split_row_blocks(rows: slice, column_count: int, min_row_count: int = 0) -> list[slice]:
    """Split `rows` into slices that are small enough for the CPU cache."""
    block_size = max(_BLOCK_CELL_COUNT // max(column_count, 1), min_row_count, 512)
    return [
        slice(start, min(start + block_size, rows.stop))
        for start in range(rows.start, rows.stop, block_size)
    ]


def compute_gram_matrix(matrix: Floats) -> Floats:
    """Return matrixᵀ·matrix. Unlike `@`, `dot` releases the interpreter lock for a small result."""
    return np.asarray(np.dot(matrix.T, matrix))


def compute_r_factor(
    get_block: Callable[[slice], Floats], rows: slice, column_count: int
) -> Floats:
    """Return a square R with RᵀR = AᵀA, where `get_block` returns any slice of the `rows` of A."""
    # Each block is factorized together with the current R, so it must have many more rows than R.
    blocks = split_row_blocks(rows, column_count, min_row_count=6 * column_count)
    stride = (rows.stop - rows.start) // max(_SAMPLE_ROW_COUNT, 8 * column_count)
    if stride >= 4:
        sample = get_block(slice(rows.start, rows.stop, stride))
        sample_factor = factorize_blocks([sample], column_count)
        gram_blocks = split_row_blocks(rows, column_count, _GRAM_CELL_COUNT // column_count)
        gram_blocks = min(blocks, gram_blocks, key=len)
        if (R := _factorize_preconditioned(get_block, gram_blocks, sample_factor)) is not None:
            return R
    return factorize_blocks(map(get_block, blocks), column_count)


def factorize_blocks(blocks: Iterable[Floats], column_count: int) -> Floats:
    """Return the R factor of the vertically stacked `blocks`, by Householder reflections."""
    R: Floats = np.zeros((column_count, column_count))
    step = max(_HOUSEHOLDER_CELL_COUNT // max(column_count, 1), 24 * column_count)
    for block in iterate_cooperatively(blocks):
        for start in range(0, len(block), step):
            stacked = np.vstack([np.asfortranarray(R), block[start : start + step]])
            R = np.asarray(np.linalg.qr(stacked, mode="r"))
    return R


def _factorize_preconditioned(
    get_block: Callable[[slice], Floats], blocks: list[slice], sample_factor: Floats
) -> Floats | None:
    """Return the R factor by preconditioned Cholesky QR, or None if that would lose accuracy.

    It is several times faster than `factorize_blocks`. Multiplied by the inverse of
    `sample_factor`, the columns are nearly orthonormal, so squaring their condition number in the
    Gram matrix is harmless.
    """
    if not (np.isfinite(sample_factor).all() and np.diagonal(sample_factor).all()):
        return None
    inverse = np.linalg.inv(sample_factor)
    if not (np.abs(inverse) @ np.abs(sample_factor)).max() < 1e3:
        return None

    def sum_block(rows: slice) -> Floats:
        return compute_gram_matrix((inverse.T @ get_block(rows).T).T)

    gram_matrix = sum(
        map_in_parallel(sum_block, blocks, len(blocks) > _MAX_SERIAL_GRAM_BLOCK_COUNT),
        np.zeros_like(sample_factor),
    )
    if not (np.isfinite(gram_matrix).all() and np.linalg.cond(gram_matrix) < 1e2):
        return None
    R: Floats = np.linalg.cholesky(gram_matrix).T @ sample_factor
    return R


def find_independent_columns(R: Floats, rounding_errors: Floats) -> Bools:
    """Return a mask of the columns of `R` that are linearly independent of the preceding ones.

    Each column has a norm of about 1, and its rounding error is in `rounding_errors`. A column is
    independent only if its residual exceeds the rounding error that is propagated into it.
    """
    thresholds = RANK_TOLERANCE * np.maximum(np.linalg.norm(R, axis=0), 1)
    column_count = R.shape[1]
    is_independent: Bools = np.abs(np.diagonal(R)) > thresholds
    if (
        is_independent.all()
        and (rounding_errors @ np.abs(np.linalg.inv(R[:column_count])) < 1).all()
    ):
        return is_independent
    # After a redundant column the diagonal is unreliable, so use Gram-Schmidt with two passes.
    # Row i of `Q` is the combination of the columns of R with the weights in row i of `transform`.
    Q, transform, rank = np.zeros(R.shape[::-1]), np.zeros((column_count, column_count)), 0
    for index, residual in enumerate(R.T):
        weights = np.eye(1, column_count, index)[0]
        for _ in range(2):
            projections = Q[:rank] @ residual
            residual = residual - projections @ Q[:rank]
            weights = weights - projections @ transform[:rank]
        norm = np.linalg.norm(residual)
        is_independent[index] = norm > max(thresholds[index], np.abs(weights) @ rounding_errors)
        if is_independent[index]:
            Q[rank], transform[rank] = residual / norm, weights / norm
            rank += 1
    return is_independent


def solve_column_subset(R: Floats, r: Floats, column_mask: Bools) -> tuple[Floats, Floats]:
    """Minimize ‖R·w − r‖ over the columns in `column_mask`.

    Returns w, and the inverse of those columns' triangular factor.
    """
    rank = int(column_mask.sum())
    subset_factor = np.asarray(np.linalg.qr(np.column_stack([R[:, column_mask], r]), mode="r"))
    w, inverse = np.zeros(len(column_mask)), np.zeros((len(column_mask), rank))
    w[column_mask] = np.linalg.solve(subset_factor[:rank, :rank], subset_factor[:rank, -1])
    inverse[column_mask] = np.linalg.inv(subset_factor[:rank, :rank])
    return w, inverse
