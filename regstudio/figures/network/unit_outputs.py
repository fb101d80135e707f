"""The outputs of one hidden layer's units and, for the last, their share of the prediction."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.i18n import gettext
from regstudio.models.network.model import NetworkEstimator


@dataclass(frozen=True, eq=False)
class UnitOutputs:
    values: Floats
    """Shape (units, rows). In the last hidden layer each output is multiplied by its weight, on
    the scale of the link, so that `bias` plus the sum over units is the linear predictor."""
    bias: float | None
    """The output bias on the scale of the link; None for an earlier layer, which has no sum."""

    def compute_prediction(self) -> Floats:
        assert self.bias is not None
        with np.errstate(all="ignore"):
            prediction: Floats = self.bias + self.values.sum(axis=0)
        return prediction

    def select_units(self, max_count: int) -> Ints:
        """Return the ascending indices of the `max_count` units whose `values` vary the most."""
        with np.errstate(all="ignore"):
            deviations = np.nan_to_num(self.values.std(axis=1))
        return np.sort(np.argsort(-deviations, kind="stable")[:max_count])

    def sum_other_units(self, unit_indices: Ints) -> Floats:
        """Return the sum of `values` over the units that are not in `unit_indices`."""
        with np.errstate(all="ignore"):
            total: Floats = np.delete(self.values, unit_indices, axis=0).sum(axis=0)
        return total


def compute_unit_outputs(
    network: NetworkEstimator, parameters: Floats, layer_index: int, X: Floats
) -> UnitOutputs:
    """Evaluate the hidden layer at `layer_index` on the design rows `X`."""
    input_scaler, target_scaler = network.scalers
    weights = network.architecture.unpack_weights(parameters.astype(float))
    layer_outputs = []

    def record_outputs(index: int, outputs: Floats) -> Floats:
        if index == layer_index:
            layer_outputs.append(outputs.T)
        return outputs

    with np.errstate(all="ignore"):
        inputs = input_scaler.transform(X)
        network.architecture.run_forward_pass(weights, inputs, np, record_outputs)
        if layer_index < len(network.options.layers) - 1:
            return UnitOutputs(layer_outputs[0], None)
        kernel, bias = weights[-1]
        return UnitOutputs(
            layer_outputs[0] * (kernel * target_scaler.scale[0]),
            float(target_scaler.inverse_transform(bias)[0]),
        )


def format_unit_name(unit_index: int) -> str:
    return gettext("unit {number:,}", number=unit_index + 1)
