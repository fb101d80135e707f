"""The predictions, residuals, scores and covariance of a run at one step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regstudio.analysis.covariance import WeightedBlock, iterate_weighted_blocks, select_covariance
from regstudio.analysis.inference import Inference, compute_dispersion
from regstudio.analysis.smearing import Smearing, calibrate_mean, estimate_smearing
from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.families.base import ResidualKind, Scores
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.training.estimator import Outcome
from regstudio.training.linearization import Linearization
from regstudio.training.protocols import HasCovariance, HasOutOfBagPredictions, HasPenalty
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

_MAX_INTERMEDIATE_ROW_COUNT = 2_000
"""The sample size for smearing at steps other than the final one, which are drawn in a frame."""


@dataclass(frozen=True, eq=False)
class FitResult:
    """Obtain one from `get_fit_result`, so that all views share what it has computed.

    Fitted values and residuals are on the scale of `design.y`, which may be transformed. Means
    and scores are in the target's own units.
    """

    run: Run
    step: int
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def design(self) -> Design:
        return self.run.design

    @property
    def is_final(self) -> bool:
        return self.run.has_ended and self.step == self.run.final_step

    def get_fitted_values(self, rows: slice | Ints = slice(None)) -> Floats:
        """Return the fitted values of the design's `rows`. The final step's are cached."""
        return (
            self._compute_final_fitted_values()[rows] if self.is_final else self._predict_rows(rows)
        )

    def compute_residuals(
        self, rows: slice | Ints = slice(None), kind: ResidualKind = "response"
    ) -> Floats:
        """Return actual less fitted for the design's `rows`."""
        y = self.design.y[rows]
        return self.design.family.compute_residuals(y, self.get_fitted_values(rows), kind)

    def predict_mean(self, X: Floats) -> Floats:
        """Return the predicted means for rows `X` of a design matrix."""
        return self.smearing.compute_mean(self.run.predict(X, self.step))

    def predict_partition(self, partition: Partition) -> Floats:
        """Return the predicted means of the rows of `partition`."""
        return self.smearing.compute_mean(self.get_fitted_values(self.design.get_slice(partition)))

    def compute_table_residuals(self, row_indices: Ints | slice) -> Floats:
        """Return actual less mean for rows of the table; NaN for test rows until the run ends."""
        design, table = self.design, self.design.source.table
        residuals = design.family.compute_residuals(
            replace(design.target, transform=None).encode_rows(table, row_indices),
            self.predict_mean(design.encode_rows(table, row_indices)),
        )
        if not self.run.has_ended:
            test_ids = design.row_ids[design.get_slice(Partition.TEST)]
            residuals[np.isin(table.row_ids[row_indices], test_ids)] = np.nan
        return residuals

    @property
    @memoize
    def smearing(self) -> Smearing:
        """The conversion of fitted values to means."""
        design, estimator = self.design, self.run.estimator
        if (transform := design.target.transform) is None:
            return Smearing()
        if design.target.quantile is not None:
            # A monotone transform preserves quantiles, so its inverse needs no correction.
            return Smearing(transform)
        row_count = design.row_counts[Partition.TRAIN]
        stride = 1 if self.is_final else -(-row_count // _MAX_INTERMEDIATE_ROW_COUNT)
        rows = slice(0, row_count, stride)
        if isinstance(estimator, HasOutOfBagPredictions):
            parameters, series = self.run.get_parameters(self.step), self.run.recording.series
            out_of_bag = estimator.predict_out_of_bag(parameters, series, rows)
            if (is_known := ~np.isnan(out_of_bag)).any():
                actual = design.untransformed_y[rows]
                return calibrate_mean(transform, actual[is_known], out_of_bag[is_known])
        return estimate_smearing(transform, self.compute_residuals(rows))

    @property
    @memoize
    def scores(self) -> dict[Partition, Scores]:
        """Unweighted, for each partition with rows. Show test scores only once the run ends.

        A proportion or a rate still counts by its trials or exposure.
        """
        return self._score_partitions(self.design.sizes)

    @property
    @memoize
    def weighted_scores(self) -> dict[Partition, Scores]:
        """The scores under the row weights. Runs are ranked by these."""
        weights = self.design.weights
        return (
            self.scores
            if self.design.source.setup.weight_column is None
            else self._score_partitions(weights)
        )

    @property
    @memoize
    def linearization(self) -> Linearization | None:
        """None unless this is the final step, at a least-squares minimum."""
        run, estimator = self.run, self.run.estimator
        has_answer = self.is_final and self.step >= 0 and run.outcome != "diverged"
        if not has_answer or not isinstance(estimator, HasCovariance):
            return None
        return estimator.compute_linearization(run.get_parameters(self.step))

    @property
    @memoize
    def inference(self) -> Inference | None:
        """None where it would not be valid; `explain_missing_inference` gives the reason."""
        linearization, options = self.linearization, self.run.estimator.options
        if linearization is None or math.isnan(
            dispersion := compute_dispersion(self.design, linearization)
        ):
            return None
        spec = select_covariance(self.design, options)
        root = spec.compute_root(dispersion, self.iterate_blocks)
        coefficients = self.run.compute_coefficients(self.step)
        return Inference(self.design, linearization, coefficients, spec, root, options.confidence)

    def iterate_blocks(self) -> Iterator[WeightedBlock]:
        """Yield the training rows' directions, residuals and leverages. Needs a linearization."""
        assert self.linearization is not None
        return iterate_weighted_blocks(self.design, self.linearization, self.compute_residuals())

    def explain_missing_inference(self) -> str:
        """Return why `inference` is None; empty if it is not."""
        estimator = self.run.estimator
        if self.inference is not None:
            return ""
        if isinstance(estimator, HasPenalty):
            return gettext(
                "No standard errors, tests or bands: a penalty biases the coefficients, so the "
                "usual formulas do not hold."
            )
        if isinstance(estimator, QuantileEstimator):
            return estimator.explain_missing_linearization(self.run.get_parameters(self.step))
        if not isinstance(estimator, HasCovariance):
            return gettext(
                "No standard errors, tests or bands: they hold only for linear models and formulas."
            )
        if self.run.outcome == "separated":
            return gettext("No standard errors, tests or bands: the estimates are not finite.")
        if estimator.loss is not self.design.family.likelihood_loss:
            return gettext(
                "No standard errors, tests or bands: they hold for least squares, not for the "
                "{loss}.",
                loss=estimator.loss.title,
            )
        if self.linearization is not None:
            return gettext(
                "No standard errors, tests or bands: there are as many coefficients as rows, so "
                "nothing measures the scatter."
            )
        if not estimator.loss.is_quadratic:
            return gettext(
                "No standard errors, tests or bands: they hold only at the maximum of the "
                "likelihood, which this run has not reached."
            )
        return gettext(
            "No standard errors, tests or bands: they hold only at the least-squares minimum, "
            "which this run has not reached."
        )

    @memoize
    def _compute_final_fitted_values(self) -> Floats:
        return freeze_array(self._predict_rows(slice(None)))

    def _predict_rows(self, rows: slice | Ints) -> Floats:
        if (fitted_values := self.run.fitted_values.get(self.step)) is not None:
            return fitted_values[rows]
        return self.run.predict(self.design.X[rows], self.step)

    def _score_partitions(self, weights: Floats | None) -> dict[Partition, Scores]:
        design, scores = self.design, {}
        for partition in design.partitions:
            rows = design.get_slice(partition)
            scores[partition] = design.family.compute_scores(
                design.untransformed_y[rows],
                self.predict_partition(partition),
                None if weights is None else weights[rows],
            )
        return scores


def get_fit_result(run: Run, step: int | None = None) -> FitResult:
    """Return the shared result of `run` at `step`; by default, at its final step."""
    if step is None:
        step = run.final_step
    if run.has_ended and step == run.final_step:
        return _create_final_result(run, step, run.outcome, run.estimator.options)
    return _create_intermediate_result(run, step, run.has_ended)


# Versions of a run share one memo, so the arguments name all that a result depends on. A result's
# run has a memo of its own, which avoids a reference cycle.
@memoize
def _create_final_result(
    run: Run, step: int, outcome: Outcome | None, options: ModelOptions
) -> FitResult:
    return FitResult(replace(run, memo={}), step)


@memoize
def _create_intermediate_result(run: Run, step: int, has_ended: bool) -> FitResult:
    # A live run's fitted values are replaced at every chunk, and must not be retained here.
    fitted_values = run.fitted_values if has_ended else {}
    return FitResult(replace(run, memo={}, fitted_values=fitted_values), step)
