"""Ridge, lasso and elastic net for yes/no outcomes and counts.

The deviance takes the place of the squared error, and the target is not standardized.
"""

from abc import abstractmethod
from functools import partial
from itertools import batched, pairwise

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import PoissonFamily
from regstudio.families.links import LOG_LINK, LOGIT_LINK
from regstudio.i18n import gettext
from regstudio.models.linear_scores import compute_mean_losses
from regstudio.models.mean import compute_best_constant, compute_relative_weights
from regstudio.models.penalized.base import (
    PenalizedEstimator,
    PenaltyOptions,
    RegularizationPath,
    SparseEstimator,
)
from regstudio.models.penalized.cross_validation import CrossValidationSolver
from regstudio.models.penalized.proximal_newton import (
    Expansion,
    LikelihoodRows,
    PathSolver,
    Penalty,
)
from regstudio.models.penalized.squared_error import (
    ElasticNetEstimator,
    ElasticNetOptions,
    LassoEstimator,
    RidgeEstimator,
)
from regstudio.training.background import ProgressTask, run_in_thread

_PENALTY_COUNT = 40
_FINAL_TOLERANCE = 1e-6
_CHUNK_CELL_COUNT = 2_000_000


class PenalizedLikelihoodEstimator[OptionsT: PenaltyOptions](PenalizedEstimator[OptionsT]):
    """The objective is the summed negative log-likelihood plus `_build_penalty`."""

    @abstractmethod
    def _build_penalty_grid(self, null_fit: Expansion, total_weight: float) -> Floats:
        """Return decreasing penalties, given the loss at slopes of 0."""

    @abstractmethod
    def _split_penalty(self, penalty: float, total_weight: float) -> tuple[float, float]:
        """Return the L1 and L2 factors of `Penalty`, for rows of weight `total_weight` in all."""

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        if isinstance(family, PoissonFamily):
            return family.link is LOG_LINK
        return isinstance(family, BinomialFamily) and family.link is LOGIT_LINK

    def _compute_losses(self, parameters: Floats, partition: Partition) -> Floats:
        return compute_mean_losses(self.design, self.basis, parameters, partition)

    def _compute_path(self) -> ProgressTask[RegularizationPath]:
        training_rows = np.arange(self.design.row_counts[Partition.TRAIN])
        blocks, folds = self._make_folds(training_rows)
        blocks = blocks or [training_rows]
        status = gettext("Cross-validating…") if folds else gettext("Tracing the path…")
        rows = yield from run_in_thread(status, self._build_rows, np.concatenate(blocks))
        ranges = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, blocks)]).tolist())]
        start = self._compute_null_parameters()
        solver = CrossValidationSolver(rows, ranges, folds, start)
        null_fit = yield from run_in_thread(status, solver.expand_loss, start)
        penalties = self._build_penalty_grid(null_fit, len(training_rows))
        # Each call lasts about as long as a pass over a large table, so that the run can stop.
        chunk_size = max(_CHUNK_CELL_COUNT // (rows.matrix.size + len(start) ** 3), 1)
        for chunk in batched(penalties.tolist(), chunk_size, strict=False):
            builders = [partial(self._build_penalty, penalty) for penalty in chunk]
            yield from run_in_thread(status, solver.solve_penalties, builders)
        errors = yield from run_in_thread(status, solver.compute_held_out_losses)
        return RegularizationPath(penalties, solver.fits, errors)

    def _solve_at_penalty(
        self, penalty: float, path: RegularizationPath
    ) -> ProgressTask[tuple[Floats, bool]]:
        def solve_from_path() -> tuple[Floats, bool]:
            all_rows = self.design.get_slice(Partition.TRAIN)
            start = path.parameters[np.abs(np.log(path.penalties / penalty)).argmin()]
            solver = PathSolver(self._build_rows(all_rows), [all_rows], start)
            final_penalty = self._build_penalty(penalty, solver.total_weight)
            has_converged = solver.solve_next(final_penalty, tolerance=_FINAL_TOLERANCE)
            return solver.fits[-1], has_converged

        return (yield from run_in_thread(gettext("Solving…"), solve_from_path))

    def _build_penalty(self, penalty: float, total_weight: float) -> Penalty:
        is_slope = np.arange(len(self.coefficient_names)) >= self.options.intercept
        l1, l2 = self._split_penalty(penalty, total_weight)
        return Penalty(l1 * is_slope, l2 * is_slope)

    def _compute_null_parameters(self) -> Floats:
        parameters = np.zeros(len(self.coefficient_names))
        if self.options.intercept:
            parameters[0] = self.design.family.link.compute_eta(compute_best_constant(self.design))
        return parameters

    def _build_rows(self, rows: Ints | slice) -> LikelihoodRows:
        """Return the design's `rows`, with the training rows' weights scaled to a mean of 1."""
        design, weights = self.design, compute_relative_weights(self.design, Partition.TRAIN)
        y, X = design.y[rows], design.X
        matrix = self.basis.build_matrix(
            X[rows] if isinstance(rows, slice) else X.T.take(rows, axis=1).T
        )
        return LikelihoodRows(
            design.family, matrix, y, np.ones(len(y)) if weights is None else weights[rows]
        )


class RidgeLikelihoodEstimator(PenalizedLikelihoodEstimator[PenaltyOptions]):
    name = RidgeEstimator.name
    label = RidgeEstimator.label
    inline_label = RidgeEstimator.inline_label
    options_type = PenaltyOptions

    def _build_penalty_grid(self, null_fit: Expansion, total_weight: float) -> Floats:
        min_penalty = min(1e-6 * null_fit.information, 0.1)
        return np.geomspace(1e2 * null_fit.information, min_penalty, _PENALTY_COUNT)

    def _split_penalty(self, penalty: float, total_weight: float) -> tuple[float, float]:
        return 0.0, penalty


class _SparseLikelihoodEstimator[OptionsT: PenaltyOptions](
    PenalizedLikelihoodEstimator[OptionsT], SparseEstimator[OptionsT]
):
    def _build_penalty_grid(self, null_fit: Expansion, total_weight: float) -> Floats:
        gradient = null_fit.gradient[int(self.options.intercept) :]
        max_slope = max(float(np.abs(gradient).max()), 1e-6 * total_weight)
        # Large counts have little noise: the path must end below the gradient's standard error.
        min_slope = min(1e-4 * max_slope, 0.1 * null_fit.information**0.5)
        slopes = np.geomspace(1.001 * max_slope / self.l1_ratio, min_slope, _PENALTY_COUNT)
        return slopes / total_weight

    def _split_penalty(self, penalty: float, total_weight: float) -> tuple[float, float]:
        return penalty * total_weight * self.l1_ratio, penalty * total_weight * (1 - self.l1_ratio)


class LassoLikelihoodEstimator(_SparseLikelihoodEstimator[PenaltyOptions]):
    name = LassoEstimator.name
    label = LassoEstimator.label
    inline_label = LassoEstimator.inline_label
    options_type = PenaltyOptions


class ElasticNetLikelihoodEstimator(_SparseLikelihoodEstimator[ElasticNetOptions]):
    name = ElasticNetEstimator.name
    label = ElasticNetEstimator.label
    inline_label = ElasticNetEstimator.inline_label
    options_type = ElasticNetOptions

    @property
    def l1_ratio(self) -> float:
        return self.options.l1_ratio
