"""Ridge, lasso and elastic net.

Their squared error depends on the rows only through the R factor of a QR factorization. Each
fold is reduced to its R once, and scikit-learn solves systems with as many rows as terms.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.i18n import gettext
from regstudio.models.blocked_qr import compute_r_factor, factorize_blocks
from regstudio.models.least_squares import (
    build_weighted_matrix,
    compute_total_weight,
    factorize_design,
)
from regstudio.models.penalized.base import (
    PenalizedEstimator,
    PenaltyOptions,
    RegularizationPath,
    SparseEstimator,
)
from regstudio.models.penalized.warning_filter import IGNORE_CONVERGENCE_WARNINGS
from regstudio.options import declare_option
from regstudio.scipy_import import preload_scipy
from regstudio.training.background import ProgressTask, run_in_thread

_PENALTY_COUNT = 80


@dataclass(frozen=True, eq=False)
class _ReducedRows:
    """The R factor of [terms, target] for rows whose weights sum to `total_weight`."""

    R: Floats
    total_weight: float


class _SquaredErrorEstimator[OptionsT: PenaltyOptions](PenalizedEstimator[OptionsT]):
    @abstractmethod
    def _build_penalty_grid(self, X: Floats, y: Floats, total_weight: float) -> Floats:
        """Return decreasing penalties, from one that gives slopes near 0 to a negligible one."""

    @abstractmethod
    def _compute_slopes(
        self, X: Floats, y: Floats, total_weight: float, penalties: Floats, is_final: bool
    ) -> tuple[Floats, bool]:
        """Return the slopes (penalties, columns of `X`), and whether the last fit converged."""

    def _compute_path(self) -> ProgressTask[RegularizationPath]:
        all_rows = yield from run_in_thread(gettext("Factorizing…"), self._reduce_training_rows)
        X, y = self._get_centered_system(all_rows)
        penalties = self._build_penalty_grid(X, y, all_rows.total_weight)
        parameters, _ = yield from run_in_thread(
            gettext("Tracing the path…"), self._fit_penalties, all_rows, penalties
        )
        blocks, folds = self._make_folds(np.arange(self.design.row_counts[Partition.TRAIN]))
        status, reduced_blocks = gettext("Cross-validating…"), []
        for rows in blocks:
            reduced_blocks.append((yield from run_in_thread(status, self._reduce_rows, rows)))
        errors = np.full((max(len(folds), 1), len(penalties)), np.nan)
        for index, (training_indices, held_out_index) in enumerate(folds):
            held_out = reduced_blocks[held_out_index]
            training_blocks = [reduced_blocks[i] for i in sorted(training_indices)]
            R = factorize_blocks((block.R for block in training_blocks), len(held_out.R))
            training_rows = _ReducedRows(R, sum(block.total_weight for block in training_blocks))
            fits, _ = yield from run_in_thread(
                status, self._fit_penalties, training_rows, penalties
            )
            residuals = fits @ held_out.R[:, :-1].T - held_out.R[:, -1]
            errors[index] = np.vecdot(residuals, residuals) / held_out.total_weight
        return RegularizationPath(
            penalties, parameters, errors * self.basis.target_scaler.scale[0] ** 2
        )

    def _solve_at_penalty(
        self, penalty: float, path: RegularizationPath
    ) -> ProgressTask[tuple[Floats, bool]]:
        # The fits at larger penalties give coordinate descent a warm start.
        penalties = penalty * np.geomspace(1e3, 1, 7)
        fits, has_converged = yield from run_in_thread(
            gettext("Solving…"), self._fit_penalties, self._reduce_training_rows(), penalties, True
        )
        return fits[-1], has_converged

    def _reduce_training_rows(self) -> _ReducedRows:
        factor = factorize_design(self.design, self.options.term_spec, True, Partition.TRAIN)
        row_count = self.design.row_counts[Partition.TRAIN]
        return _ReducedRows(np.column_stack([factor.R, factor.r]) * np.sqrt(row_count), row_count)

    def _reduce_rows(self, rows: Ints) -> _ReducedRows:
        """Factorize `rows`, with the training rows' weights scaled to a mean of 1."""
        design, column_count = self.design, len(self.coefficient_names) + 1
        mean_weight = compute_total_weight(design) / design.row_counts[Partition.TRAIN]
        R = compute_r_factor(
            lambda block: build_weighted_matrix(design, self.basis, rows[block]),
            slice(0, len(rows)),
            column_count,
        )
        total_weight = (
            len(rows) if design.weights is None else design.weights[rows].sum() / mean_weight
        )
        return _ReducedRows(R / np.sqrt(mean_weight), float(total_weight))

    def _get_centered_system(self, rows: _ReducedRows) -> tuple[Floats, Floats]:
        """Return X and y. Dropping the intercept's row and column from R centers the others."""
        start = int(self.options.intercept)
        return rows.R[start:, start:-1], rows.R[start:, -1]

    def _fit_penalties(
        self, rows: _ReducedRows, penalties: Floats, is_final: bool = False
    ) -> tuple[Floats, bool]:
        slopes, has_converged = self._compute_slopes(
            *self._get_centered_system(rows), rows.total_weight, penalties, is_final
        )
        if not self.options.intercept:
            return slopes, has_converged
        first_row = rows.R[0]
        intercepts = (first_row[-1] - slopes @ first_row[1:-1]) / first_row[0]
        return np.column_stack([intercepts, slopes]), has_converged


class RidgeEstimator(_SquaredErrorEstimator[PenaltyOptions]):
    name = "ridge"
    label = gettext("Ridge")
    inline_label = gettext("ridge")
    options_type = PenaltyOptions

    def _build_penalty_grid(self, X: Floats, y: Floats, total_weight: float) -> Floats:
        return total_weight * np.geomspace(1e3, 1e-8, _PENALTY_COUNT)

    def _compute_slopes(
        self, X: Floats, y: Floats, total_weight: float, penalties: Floats, is_final: bool
    ) -> tuple[Floats, bool]:
        preload_scipy()
        from sklearn.linear_model import ridge_regression

        # One copy of the target for each penalty, so that they share one decomposition.
        targets = np.tile(y[:, None], len(penalties))
        return ridge_regression(X, targets, penalties, solver="svd"), True


def _compute_unexplained_fraction(y: Floats, total_weight: float) -> float:
    """Return 1 − R² of least squares, or 1 if `total_weight` is too small to estimate it.

    A closer fit needs smaller penalties and a tighter solver tolerance.
    """
    return float(y[-1] ** 2 / (y @ y or 1)) if total_weight > 2 * len(y) else 1.0


class _SparseEstimator[OptionsT: PenaltyOptions](
    _SquaredErrorEstimator[OptionsT], SparseEstimator[OptionsT]
):
    def _build_penalty_grid(self, X: Floats, y: Floats, total_weight: float) -> Floats:
        max_penalty = max(float(np.abs(y @ X).max()) / total_weight, 1e-6) / self.l1_ratio
        unexplained_fraction = _compute_unexplained_fraction(y, total_weight)
        min_ratio = np.clip(1e-3 * np.sqrt(unexplained_fraction), 1e-9, 1e-5) * self.l1_ratio
        return max_penalty * np.geomspace(1.001, min_ratio, _PENALTY_COUNT)

    def _compute_slopes(
        self, X: Floats, y: Floats, total_weight: float, penalties: Floats, is_final: bool
    ) -> tuple[Floats, bool]:
        preload_scipy()
        from sklearn.linear_model import enet_path

        # scikit-learn divides the squared error by `len(y)` rather than by `total_weight`.
        scale, cell_count = np.sqrt(len(y) / total_weight), X.shape[1] ** 2
        if is_final:
            max_iterations, tolerance = np.clip(2e9 / cell_count, 1_000, 2_000_000), 1e-12
        else:
            max_iterations = np.clip(2e7 / cell_count, 1_000, 20_000)
            tolerance = np.clip(1e-4 * _compute_unexplained_fraction(y, total_weight), 1e-12, 1e-7)
        with IGNORE_CONVERGENCE_WARNINGS:
            _, slopes, dual_gaps = enet_path(
                X * scale,
                y * scale,
                l1_ratio=self.l1_ratio,
                alphas=penalties,
                tol=float(tolerance),
                max_iter=int(max_iterations),
            )
        return slopes.T, bool(dual_gaps[-1] <= 1e-7)


class LassoEstimator(_SparseEstimator[PenaltyOptions]):
    name = "lasso"
    label = gettext("Lasso")
    inline_label = gettext("lasso")
    options_type = PenaltyOptions


@dataclass(frozen=True)
class ElasticNetOptions(PenaltyOptions):
    l1_ratio: float = declare_option(
        0.5,
        gettext("Lasso share"),
        gettext("The share of the penalty that is the lasso's; the rest is the ridge's."),
        minimum=0.01,
        maximum=1,
        group="model",
    )


class ElasticNetEstimator(_SparseEstimator[ElasticNetOptions]):
    name = "elastic-net"
    label = gettext("Elastic net")
    inline_label = gettext("elastic net")
    options_type = ElasticNetOptions

    @property
    def l1_ratio(self) -> float:
        return self.options.l1_ratio
