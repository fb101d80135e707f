"""The dense network: trained by TensorFlow in a child process, and evaluated with NumPy."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.scaling import Scaler, fit_scalers
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.links import IDENTITY_LINK, LOG_LINK
from regstudio.families.loss import Loss
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.models.mean import compute_partition_mean, compute_relative_weights
from regstudio.models.network.activations import ACTIVATIONS
from regstudio.models.network.architecture import Architecture
from regstudio.models.network.job import Job
from regstudio.models.network.losses import select_training_loss
from regstudio.models.network.options import NetworkOptions
from regstudio.training.estimator import Estimator, FitIterator, Predictor, Termination
from regstudio.training.plan import Plan
from regstudio.training.recording import OptimizerState, Track

MAX_PARAMETER_COUNT = 1_000_000
MAX_BATCH_CELL_COUNT = 200_000_000
"""The limit on batch size × unit count, since backpropagation stores all those activations."""
_EXPECTED_EPOCH_COUNT = 150
_MAX_FAST_PARAMETER_COUNT = 30_000
_MAX_PROBE_MULTIPLY_COUNT = 2**25
_BLOCK_ROW_COUNT = 2**13
_SATURATED_OUTPUT = 37
"""Beyond this logit, a probability rounds to 1 in double precision."""

TENSORFLOW_PYTHON_VERSION = (3, 14)
"""The newest Python that TensorFlow has a build for; `.python-version` holds the same."""


class NetworkEstimator(Estimator[NetworkOptions]):
    name = "network"
    label = gettext("Neural network")
    options_type = NetworkOptions
    supports_weights = True
    min_chunk_seconds = 0.1

    def __init__(self, design: Design, options: NetworkOptions) -> None:
        _check_default_link(design.family)
        super().__init__(design, options)
        self.training_loss = select_training_loss(design.family, options.loss)
        widths = (len(design.input_names), *options.layers, 1)
        self.architecture = Architecture(widths, options.activation)
        if self.architecture.parameter_count > MAX_PARAMETER_COUNT:
            message = gettext(
                "This network would have {count:,} parameters; the limit is {limit:,}. "
                "Use narrower or fewer layers.",
                count=self.architecture.parameter_count,
                limit=MAX_PARAMETER_COUNT,
            )
            raise InputError(message, "layers")
        if self.plan.batch_size * sum(widths) > MAX_BATCH_CELL_COUNT:
            message = gettext(
                "Batches of {batch_size:,} rows are too large for this network. "
                "The limit is {limit:,}.",
                batch_size=self.plan.batch_size,
                limit=MAX_BATCH_CELL_COUNT // sum(widths),
            )
            raise InputError(message, "batch_size")

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        if isinstance(family, BinomialFamily | PoissonFamily | GammaFamily):
            return family == family.from_link()
        return isinstance(family, QuantileFamily) or super().supports_family(family)

    @classmethod
    def get_unavailable_reason(cls) -> str:
        if find_spec("tensorflow") is not None:
            return ""
        if sys.version_info[:2] != TENSORFLOW_PYTHON_VERSION:
            reason = gettext(
                "Training a network needs TensorFlow, which has no build for Python {version}. "
                "Install regstudio with Python {supported_version}, or start it with "
                "“python3 resources/launch.py” in a clone, which obtains that Python.",
                version="{}.{}".format(*sys.version_info[:2]),
                supported_version="{}.{}".format(*TENSORFLOW_PYTHON_VERSION),
            )
        else:
            reason = gettext(
                "Training a network needs TensorFlow, which is not installed here. Install "
                "regstudio again to get it; it has no build for Intel Macs or Windows on Arm."
            )
        return reason + " " + gettext("Saved networks can still be viewed and used.")

    @classmethod
    def preload_backend(cls) -> None:
        from regstudio.models.network.process import get_shared_child

        if not cls.get_unavailable_reason():
            get_shared_child()

    @cached_property
    def plan(self) -> Plan:
        return self.options.build_plan(
            self.design.row_counts[Partition.TRAIN], len(self.design.input_names)
        )

    @cached_property
    def scalers(self) -> tuple[Scaler, Scaler]:
        """The scalers of the inputs and of `eta`, which define the optimizer's coordinates."""
        input_scaler, target_scaler = fit_scalers(self.design, self.options.standardize, True)
        if self.design.family.link is LOG_LINK:
            return input_scaler, Scaler(np.log([self._target_mean]), np.ones(1))
        return input_scaler, target_scaler

    @cached_property
    def _target_mean(self) -> float:
        return compute_partition_mean(self.design, Partition.TRAIN, self.design.y)

    def scale_target(self, y: Floats) -> Floats:
        """Convert `y` to the optimizer's coordinates.

        Under the log link it is divided by its mean, so that one learning rate suits any unit.
        """
        if self.design.family.link is LOG_LINK:
            # A positive value must not underflow to 0, where the gamma deviance is infinite.
            minimums = np.finfo(np.float32).tiny * (y > 0)
            return np.asarray(np.maximum(y / self._target_mean, minimums))
        return self.scalers[1].transform(y)

    @property
    def loss_scale(self) -> float:
        """The factor that converts a loss from the optimizer's coordinates to original units."""
        is_log = self.design.family.link is LOG_LINK
        unit = self._target_mean if is_log else float(self.scalers[1].scale[0])
        return unit**self.training_loss.scale_exponent

    @cached_property
    def initial_output_bias(self) -> float:
        """The output that predicts the training rows' mean or quantile; 0 for the gaussian."""
        design, family = self.design, self.design.family
        if isinstance(family, QuantileFamily):
            y = self.scale_target(design.y[design.get_slice(Partition.TRAIN)])
            weights = compute_relative_weights(design, Partition.TRAIN)
            return float(np.quantile(y, family.quantile, method="inverted_cdf", weights=weights))
        if isinstance(family, BinomialFamily):
            return float(family.link.compute_eta(self._target_mean))
        return 0.0

    def initialize_parameters(self) -> Floats:
        return self.architecture.initialize_parameters(self.plan.seed, self.initial_output_bias)

    @property
    def huber_delta(self) -> float:
        """The Huber threshold in the optimizer's coordinates."""
        delta = self.options.huber_delta
        return 1.0 if delta is None else delta / float(self.scalers[1].scale[0])

    def build_job(self) -> Job:
        design, options, input_scaler = self.design, self.options, self.scalers[0]
        row_count = design.row_counts[Partition.TRAIN] + design.row_counts[Partition.VALIDATION]
        X = np.empty((row_count, len(design.input_names)), np.float32)
        with np.errstate(over="ignore"):
            for start in range(0, row_count, _BLOCK_ROW_COUNT):
                block = slice(start, min(start + _BLOCK_ROW_COUNT, row_count))
                X[block] = input_scaler.transform(design.X[block])
            y = self.scale_target(design.y[:row_count]).astype(np.float32)
            initial_parameters = self.initialize_parameters()
        family = design.family
        return Job(
            self.architecture,
            self.plan,
            self.training_loss,
            family.quantile if isinstance(family, QuantileFamily) else self.huber_delta,
            options.l2,
            options.dropout,
            X,
            y,
            self._build_row_weights(),
            initial_parameters,
            self.loss_scale,
        )

    def _build_row_weights(self) -> Floats | None:
        design = self.design
        if design.weights is None:
            return None
        partitions = [key for key in design.partitions if key is not Partition.TEST]
        weights: list[Any] = [compute_relative_weights(design, key) for key in partitions]
        return np.concatenate(weights, dtype=np.float32)

    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        from regstudio.models.network.driver import iterate_job

        yield from iterate_job(self.build_job(), state)

    def build_predictor(self, parameters: Floats, series: Mapping[str, Track]) -> Predictor:
        input_scaler, target_scaler = self.scalers
        return lambda X: target_scaler.inverse_transform(
            self.architecture.compute_outputs(parameters, input_scaler.transform(X))
        )

    @cached_property
    def probe_rows(self) -> Floats:
        """The scaled training rows, or an evenly spaced sample, for inspecting activations."""
        row_count = self.design.row_counts[Partition.TRAIN]
        row_budget = _MAX_PROBE_MULTIPLY_COUNT // self.architecture.parameter_count
        stride = -(-row_count // min(max(row_budget, 256), 4_096))
        sample = self.design.X[:row_count:stride]
        with np.errstate(over="ignore"):
            return self.scalers[0].transform(sample).astype(np.float32)

    def find_dead_units(self, parameters: Floats) -> list[Bools]:
        """Return for each hidden layer a mask of the ReLU units that are 0 on all `probe_rows`."""
        dead_masks = [np.zeros(unit_count, bool) for unit_count in self.options.layers]

        def record_dead_units(layer_index: int, outputs: Floats) -> Floats:
            dead_masks[layer_index][:] = ~outputs.any(axis=0)
            return outputs

        if ACTIVATIONS[self.options.activation].can_die:
            with np.errstate(all="ignore"):
                weights = self.architecture.unpack_weights(parameters)
                self.architecture.run_forward_pass(weights, self.probe_rows, np, record_dead_units)
        return dead_masks

    def _is_saturated(self, parameters: Floats) -> bool:
        """Return whether most `probe_rows` are far in a tail of the inverse link."""
        if self.design.family.link is IDENTITY_LINK:
            return False
        with np.errstate(all="ignore"):
            outputs = self.architecture.compute_outputs(parameters, self.probe_rows)
        return bool(np.median(np.abs(outputs)) > _SATURATED_OUTPUT)

    @property
    def is_slow_to_predict(self) -> bool:
        return self.architecture.parameter_count > _MAX_FAST_PARAMETER_COUNT

    def precompute_properties(self) -> None:
        super().precompute_properties()
        _ = self.probe_rows

    @property
    def method_label(self) -> str:
        return f"{self.architecture.label}, {self.plan.label.lower()}"

    @property
    def expected_step_count(self) -> int:
        if not self.options.uses_early_stopping:
            return self.step_limit
        return min(self.step_limit, _EXPECTED_EPOCH_COUNT * self.plan.steps_per_epoch)

    @property
    def loss(self) -> Loss:
        loss = self.design.family.select_loss(self.options.loss)
        if not self.options.l2:
            return loss
        title = gettext("{loss} + L2 penalty", loss=loss.title)
        return replace(loss, label=f"{loss.label} + L2", title=title)

    @property
    def records_batch_loss(self) -> bool:
        return not self.plan.is_full_batch or self.options.dropout > 0

    @property
    def is_standardized(self) -> bool:
        return self.options.standardize

    @property
    def summary(self) -> str:
        architecture = self.architecture
        layers = zip(
            architecture.layer_names,
            architecture.kernel_shapes,
            architecture.layer_parameter_counts,
            strict=True,
        )
        lines = [
            f"{name}: {fan_in:,} → {fan_out:,} · {parameter_count:,}"
            for name, (fan_in, fan_out), parameter_count in layers
        ]
        total_line = ngettext(
            "{count:,} parameter in all",
            "{count:,} parameters in all",
            architecture.parameter_count,
        )
        return "\n".join([*lines, total_line])

    def format_equation(self, parameters: Floats, digits: int) -> str:
        widths, activation = self.architecture.label, ACTIVATIONS[self.options.activation].label
        if self.options.layers:
            model = gettext("{widths} {activation} network", widths=widths, activation=activation)
        else:
            model = gettext("{widths} network", widths=widths)
        design = self.design
        return f"{design.family.link.format_response(design.target.mean_label)} = {model}"

    def explain_outcome(self, termination: Termination) -> str:
        if termination.outcome == "diverged":
            rate = format_number(self.plan.learning_rate)
            if self.is_standardized:
                return gettext(
                    "The loss grew without bound. Lower the learning rate from {rate}.", rate=rate
                )
            return gettext(
                "The loss grew without bound. Lower the learning rate from {rate}, or standardize.",
                rate=rate,
            )
        if termination.outcome not in ("step_limit", "stopped_early"):
            return ""
        for layer_number, dead_mask in enumerate(self.find_dead_units(termination.parameters), 1):
            if dead_mask.all():
                return gettext(
                    "Every unit of hidden layer {number} is dead, so all rows get the same "
                    "prediction. Try a lower learning rate, or more units.",
                    number=layer_number,
                )
        if self._is_saturated(termination.parameters):
            return gettext(
                "Most outputs are extreme on the {link} scale, so the predictions are unreliable. "
                "Lower the learning rate, standardize, or stop earlier.",
                link=self.design.family.link.name,
            )
        last_epoch_start = termination.last_step - self.plan.steps_per_epoch
        if (
            termination.outcome == "step_limit"
            and termination.best_step is not None
            and termination.best_step > last_epoch_start
        ):
            return gettext("The validation loss was still falling: more epochs may do better.")
        return ""


def _check_default_link(family: Family) -> None:
    default_link = next(iter(family.losses), family.link)
    if family.link is not default_link:
        message = gettext(
            "A network fits the {family} family with the {default_link} link, not {link}. "
            "Leave the link automatic, or use the linear model.",
            family=family.name,
            default_link=default_link.name,
            link=family.link.name,
        )
        raise InputError(message, "link")
