"""The base class of tree ensembles. Step k uses the first k trees; step 0 predicts a constant."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.scaling import Scaler, fit_scalers
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.i18n import gettext
from regstudio.models.mean import compute_partition_mean, record_single_step
from regstudio.models.trees.storage import TreeArrays
from regstudio.training.background import Producer, ProducerError
from regstudio.training.estimator import Estimator, FitIterator, Predictor, Progress
from regstudio.training.recording import OptimizerState, Recorder, Recording, Track
from regstudio.training.settings import ModelOptions

TreeResult = tuple[TreeArrays, Floats]
"""A tree and, for each design row, its prediction if `uses_averaging`, else the cumulative sum."""
TreeTask = Callable[[Callable[[TreeResult], None]], None]
_POLL_TIMEOUT_SECONDS = 0.04
_STARTING_STATUS = gettext("Growing the first tree…")
_MAX_CENTER_TO_SCALE_RATIO = 1e3
_SAFE_SCALE_RANGE = (1e-3, 1e15)


class EnsembleEstimator[OptionsT: ModelOptions](Estimator[OptionsT]):
    """A snapshot holds only the tree count. The trees are recorded in `Recording.series`."""

    supports_weights = True
    is_nonparametric = True
    uses_averaging: ClassVar[bool]
    """Whether the trees are averaged on the scale of the mean, not added on that of the link."""
    input_dtype: ClassVar[type[np.floating]]
    """The dtype in which scikit-learn compares inputs with thresholds."""

    def __init__(self, design: Design, options: OptionsT) -> None:
        family = design.family
        if not _has_default_link(family):
            message = gettext(
                "Trees fit the {family} family with the {default} link, not the {link} link. "
                "Leave the link (--link) automatic.",
                family=family.name,
                default=family.from_link().link.name,
                link=family.link.name,
            )
            raise InputError(message, "link")
        super().__init__(design, options)

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        return _has_default_link(family)

    @abstractmethod
    def compute_eta(self, tree_count: int, sums: Floats) -> Floats:
        """Return the linear predictor from the `sums` of `initial_sum` and `tree_count` trees."""

    @abstractmethod
    def create_tree_tasks(self) -> list[TreeTask]:
        """Return one task per worker thread. Their trees are consumed in round-robin order."""

    def describe_completion(self) -> str:
        """Return the message for a run with all `step_limit` trees; empty for the default."""
        return ""

    @property
    def is_slow_to_predict(self) -> bool:
        return True

    @cached_property
    def scalers(self) -> tuple[Scaler, Scaler]:
        """The input and target scalers, which are the identity except for extreme columns.

        scikit-learn's trees partly use float32 and absolute tolerances, so without scaling they
        cannot split timestamps that are seconds apart, or values such as 1e-9.
        """
        input_scaler, target_scaler = fit_scalers(self.design, True, True)
        return _restrict_to_extreme_columns(input_scaler), _restrict_to_extreme_columns(
            target_scaler
        )

    @cached_property
    def target_mean(self) -> float:
        """The training mean of the scaled target."""
        return compute_partition_mean(
            self.design, Partition.TRAIN, self.scalers[1].transform(self.design.y)
        )

    @cached_property
    def initial_sum(self) -> float:
        """The value to which the trees' predictions are added."""
        return 0.0

    def unscale_target(self, values: Floats) -> Floats:
        scaler = self.scalers[1]
        # Inverting the identity would cost two passes over all rows at every step.
        is_scaled = scaler.center.any() or scaler.scale != 1
        return scaler.inverse_transform(values) if is_scaled else values

    def transform_inputs(self, X: Floats) -> Floats:
        """Scale `X`, clip it to the range of `input_dtype`, and convert it to that dtype."""
        max_value = np.finfo(self.input_dtype).max
        scaled = self.scalers[0].transform(X)
        return np.clip(scaled, -max_value, max_value, out=scaled).astype(
            self.input_dtype, copy=False
        )

    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        step, sums = 0, np.full(len(self.design.y), self.initial_sum)
        eta, compute_mean = self.compute_eta(0, sums), self.design.family.link.compute_mean
        best_loss, best_etas = np.inf, {}
        max_step_count = yield Progress(record_single_step(self.design, 0, 0, eta))
        producers = [Producer(task) for task in self.create_tree_tasks()]
        try:
            while True:
                recorder, first_step = Recorder(), step
                while step - first_step < max_step_count and step < self.step_limit:
                    timeout_seconds = _POLL_TIMEOUT_SECONDS * (step == first_step)
                    if (item := producers[step % len(producers)].get_item(timeout_seconds)) is None:
                        break
                    tree, outputs = item
                    step, sums = step + 1, sums + outputs if self.uses_averaging else outputs
                    eta = self.compute_eta(step, sums)
                    chunk = record_single_step(self.design, step, step, eta)
                    recorder.append_chunk(chunk, set())
                    recorder.append_chunk(Recording(series=tree.to_series(step)), set())
                    if len(chunk.validation) and chunk.validation.values[0] < best_loss:
                        best_loss = chunk.validation.values[0]
                        best_etas = {step: eta}
                etas = {**best_etas, step: eta} if step > first_step else {}
                fitted_values = {key: compute_mean(values) for key, values in etas.items()}
                if step == self.step_limit and (message := self.describe_completion()):
                    yield Progress(recorder.get_view(), "step_limit", message, fitted_values)
                status = "" if step else _STARTING_STATUS
                max_step_count = yield Progress(recorder.get_view(), None, status, fitted_values)
        except ProducerError as error:
            yield Progress(recorder.get_view(), "failed", _describe_failure(step + 1, error))
        finally:
            for producer in producers:
                producer.cancel_task()

    def build_predictor(self, parameters: Floats, series: Mapping[str, Track]) -> Predictor:
        tree_count = self._get_tree_count(parameters)

        def predict(X: Floats) -> Floats:
            sums = np.full(len(X), self.initial_sum)
            if tree_count:
                trees = TreeArrays.from_series(series)[:tree_count]
                trees.accumulate_predictions(sums, self.transform_inputs(X))
            return np.where(np.isnan(X).any(axis=1), np.nan, self.compute_eta(tree_count, sums))

        return predict

    def validate_recording(self, recording: Recording) -> None:
        if tree_count := max(map(self._get_tree_count, recording.snapshots.values), default=0):
            trees = TreeArrays.from_series(recording.series)
            trees.validate_structure(len(self.design.input_names), tree_count)

    def count_parameters(self, recording: Recording) -> int:
        """Count one threshold per split and one value per leaf."""
        return TreeArrays.from_series(recording.series).node_count if recording.last_step > 0 else 1

    def _get_tree_count(self, parameters: Floats) -> int:
        if parameters.shape != (1,) or not 0 <= parameters[0] <= self.step_limit:
            raise InputError(
                gettext(
                    "A run's tree count must be one number from 0 to {limit:,}.",
                    limit=self.step_limit,
                )
            )
        return int(parameters[0])


def _has_default_link(family: Family) -> bool:
    return family.link is next(iter(family.losses), family.link)


def _describe_failure(tree_number: int, error: ProducerError) -> str:
    if error.__cause__ is None:
        return gettext(
            "Failed to grow tree {number:,}: the worker thread returned without a result.",
            number=tree_number,
        )
    return gettext(
        "Failed to grow tree {number:,}: the worker thread raised {error}.",
        number=tree_number,
        error=repr(error.__cause__),
    )


def _restrict_to_extreme_columns(scaler: Scaler) -> Scaler:
    min_scale, max_scale = _SAFE_SCALE_RANGE
    is_safe = np.abs(scaler.center) < _MAX_CENTER_TO_SCALE_RATIO * scaler.scale
    is_safe &= (scaler.scale > min_scale) & (scaler.scale < max_scale)
    return Scaler(np.where(is_safe, 0.0, scaler.center), np.where(is_safe, 1.0, scaler.scale))
