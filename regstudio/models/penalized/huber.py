"""Huber regression: squared error for inliers, absolute error for outliers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.data.response import prefer_least_squares
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.models.mean import compute_relative_weights
from regstudio.models.penalized.base import (
    PenalizedEstimator,
    PenaltyOptions,
    RegularizationPath,
)
from regstudio.models.penalized.warning_filter import IGNORE_CONVERGENCE_WARNINGS
from regstudio.options import declare_option
from regstudio.scipy_import import preload_scipy
from regstudio.training.background import ProgressTask, run_in_thread

MAX_PATH_ROW_COUNT = 5_000
"""The maximum number of rows on which the path is computed and cross-validated."""
_PENALTY_COUNT = 16
_MAX_ITERATION_COUNT = 5_000


@dataclass(frozen=True)
class HuberOptions(PenaltyOptions):
    epsilon: float = declare_option(
        1.35,
        gettext("Outlier limit"),
        gettext(
            "Errors past this many times the fitted scale count as outliers. Lower is more robust."
        ),
        minimum=1,
        maximum=100,
        group="model",
    )


class HuberEstimator(PenalizedEstimator[HuberOptions]):
    name = "huber"
    label = gettext("Huber")
    inline_label = gettext("huber")
    options_type = HuberOptions

    @classmethod
    def prepare_dataset(cls, source: Dataset, options: HuberOptions) -> Dataset:
        return prefer_least_squares(super().prepare_dataset(source, options))

    @property
    def metric_name(self) -> str:
        return gettext("MAE")

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.is_path_sampled:
            return super().notes
        note = gettext(
            "The penalties are tried on a sample of {count:,} rows.", count=MAX_PATH_ROW_COUNT
        )
        return (*super().notes, note)

    @property
    def is_path_sampled(self) -> bool:
        return self.design.row_counts[Partition.TRAIN] > MAX_PATH_ROW_COUNT

    @property
    def minimizes_squared_error(self) -> bool:
        return False

    def _compute_path(self) -> ProgressTask[RegularizationPath]:
        rows = self._sample_rows()
        penalties = np.geomspace(100 * len(rows), 1e-4, _PENALTY_COUNT)
        parameters = yield from self._fit_penalties(rows, penalties)
        blocks, folds = self._make_folds(rows)
        errors = np.full((max(len(folds), 1), len(penalties)), np.nan)
        for index, (training_indices, held_out_index) in enumerate(folds):
            training_rows = np.sort(np.concatenate([blocks[i] for i in training_indices]))
            fits = yield from self._fit_penalties(training_rows, penalties)
            matrix, y, weights = self._build_arrays(blocks[held_out_index])
            # With squared error, the outliers that this model ignores would select its penalty.
            errors[index] = np.average(np.abs(fits @ matrix.T - y), axis=1, weights=weights)
        return RegularizationPath(penalties, parameters, errors * self.basis.target_scaler.scale[0])

    def _solve_at_penalty(
        self, penalty: float, path: RegularizationPath
    ) -> ProgressTask[tuple[Floats, bool]]:
        regressor = yield from run_in_thread(
            gettext("Loading scikit-learn…"), self._create_regressor, 1e-9
        )
        sample, row_count = self._sample_rows(), self.design.row_counts[Partition.TRAIN]
        for rows in [sample] if len(sample) == row_count else [sample, slice(0, row_count)]:
            w = yield from run_in_thread(
                gettext("Solving…"), self._refit_regressor, regressor, rows, penalty
            )
        return w, regressor.n_iter_ < _MAX_ITERATION_COUNT

    def _fit_penalties(self, rows: Ints, penalties: Floats) -> ProgressTask[Floats]:
        regressor = yield from run_in_thread(
            gettext("Loading scikit-learn…"), self._create_regressor, 1e-3
        )
        fits = []
        for penalty in penalties:
            fit = yield from run_in_thread(
                gettext("Tracing the path…"), self._refit_regressor, regressor, rows, penalty
            )
            fits.append(fit)
        return np.array(fits)

    def _sample_rows(self) -> Ints:
        row_count = self.design.row_counts[Partition.TRAIN]
        generator = np.random.default_rng(self.options.seed)
        return np.sort(
            generator.choice(row_count, min(row_count, MAX_PATH_ROW_COUNT), replace=False)
        )

    def _build_arrays(self, rows: Ints | slice) -> tuple[Floats, Floats, Floats | None]:
        design, weights = self.design, compute_relative_weights(self.design, Partition.TRAIN)
        weights = None if weights is None else weights[rows]
        return (
            self.basis.build_matrix(design.X[rows]),
            self.basis.target_scaler.transform(design.y[rows]),
            weights,
        )

    def _create_regressor(self, tolerance: float) -> Any:
        preload_scipy()
        from sklearn.linear_model import HuberRegressor

        return HuberRegressor(
            epsilon=self.options.epsilon,
            fit_intercept=self.options.intercept,
            max_iter=_MAX_ITERATION_COUNT,
            tol=tolerance,
            warm_start=True,
        )

    def _refit_regressor(self, regressor: Any, rows: Ints | slice, penalty: float) -> Floats:
        matrix, y, weights = self._build_arrays(rows)
        intercept_count = int(self.options.intercept)
        try:
            with IGNORE_CONVERGENCE_WARNINGS:
                regressor.set_params(alpha=penalty).fit(matrix[:, intercept_count:], y, weights)
        except ValueError as error:
            message = gettext(
                "Huber regression cannot estimate the scale of the residuals. That happens when "
                "most rows lie exactly on the fit: use the linear model, or its MAE loss."
            )
            raise InputError(message, "model") from error
        return np.append([regressor.intercept_] * intercept_count, regressor.coef_)
