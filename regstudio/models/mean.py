"""The baseline model, which predicts the training rows' mean or quantile for any features."""

from collections.abc import Mapping

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.families.base import Family
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.rounding import count_digits
from regstudio.training.estimator import Estimator, FitIterator, Predictor, Progress
from regstudio.training.recording import OptimizerState, Recording, Track
from regstudio.training.settings import ModelOptions


def compute_relative_weights(design: Design, partition: Partition) -> Floats | None:
    """Return the row weights of `partition` scaled to a mean of 1, or None if there are none."""
    if design.weights is None:
        return None
    weights = design.weights[design.get_slice(partition)]
    return weights / float(weights.mean())


def compute_partition_mean(design: Design, partition: Partition, values: Floats) -> float:
    """Return the weighted mean over `partition` of `values`, which has one value per design row."""
    rows = design.get_slice(partition)
    weights = None if design.weights is None else design.weights[rows]
    return float(np.average(values[rows], weights=weights))


@memoize
def compute_best_constant(design: Design) -> float:
    """Return the mean or quantile of the training rows, which minimizes the family's loss."""
    if not isinstance(family := design.family, QuantileFamily):
        return compute_partition_mean(design, Partition.TRAIN, design.y)
    y = design.y[design.get_slice(Partition.TRAIN)]
    weights = compute_relative_weights(design, Partition.TRAIN)
    return float(np.quantile(y, family.quantile, method="inverted_cdf", weights=weights))


def record_single_step(
    design: Design, step: int, parameter: float, eta: Floats | float
) -> Recording:
    """Return a recording of `step` with one `parameter` and the losses of `eta`."""
    with np.errstate(over="ignore"):
        row_losses = design.family.loss.compute_value(design.y, eta, None, np)

    def create_track(value: float | list[float]) -> Track:
        return Track(np.array([step]), np.array([value], float))

    def create_loss_track(partition: Partition) -> Track:
        if not design.row_counts[partition]:
            return Track()
        return create_track(compute_partition_mean(design, partition, row_losses))

    return Recording(
        create_loss_track(Partition.TRAIN),
        create_track([parameter]),
        create_loss_track(Partition.VALIDATION),
    )


class MeanEstimator(Estimator[ModelOptions]):
    name = "mean"
    label = gettext("Mean (baseline)")
    options_type = ModelOptions
    supports_weights = True

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        return True

    @property
    def method_label(self) -> str:
        return gettext("mean") if self.design.target.quantile is None else gettext("constant")

    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        if self.design.target.quantile is None:
            status = gettext("Predicts the training rows' mean for every row.")
        else:
            status = gettext("Predicts the training rows' quantile for every row.")
        eta = float(self.design.family.link.compute_eta(compute_best_constant(self.design)))
        yield Progress(record_single_step(self.design, 0, eta, eta), "solved", status)

    def build_predictor(self, parameters: Floats, series: Mapping[str, Track]) -> Predictor:
        return lambda X: np.where(np.isnan(X).any(axis=1), np.nan, parameters[0])

    def format_equation(self, parameters: Floats, digits: int) -> str:
        mean = self.design.family.link.compute_mean(parameters)
        (digit_count,) = count_digits(self.design, mean, np.ones(1), mean, digits)
        return f"{self.design.target.mean_label} = {format_number(mean[0], digit_count)}"
