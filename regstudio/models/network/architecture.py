"""A network's shape, and its forward pass on NumPy arrays and TensorFlow tensors alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from regstudio.arrays import Floats
from regstudio.i18n import gettext
from regstudio.models.network.activations import ACTIVATIONS
from regstudio.parallel import map_in_parallel

Weights = Sequence[tuple[Any, Any]]
"""Each layer's kernel (inputs, units) and bias (units)."""
_BLOCK_CELL_COUNT = 2**16


@dataclass(frozen=True)
class Architecture:
    """Parameters are one flat vector: each layer's kernel, row by row, and then its bias."""

    widths: tuple[int, ...]
    """The input count, the unit count of each hidden layer, and 1 for the output."""
    activation: str

    @cached_property
    def kernel_shapes(self) -> tuple[tuple[int, int], ...]:
        """Each layer's (input count, unit count)."""
        return tuple(pairwise(self.widths))

    @cached_property
    def layer_parameter_counts(self) -> tuple[int, ...]:
        return tuple((fan_in + 1) * fan_out for fan_in, fan_out in self.kernel_shapes)

    @property
    def parameter_count(self) -> int:
        return sum(self.layer_parameter_counts)

    @property
    def label(self) -> str:
        return "-".join(map(str, self.widths))

    @property
    def layer_names(self) -> tuple[str, ...]:
        numbers = range(1, len(self.kernel_shapes))
        hidden_names = (gettext("hidden {number}", number=number) for number in numbers)
        return (*hidden_names, gettext("output"))

    def initialize_parameters(self, seed: int, output_bias: float = 0.0) -> Floats:
        """Initialize as Keras does: uniform kernels (Glorot and Bengio, 2010), hidden biases 0."""
        # A spawned generator is independent of the batch orders, which use the same `seed`.
        generator = np.random.default_rng(seed).spawn(1)[0]
        parameters = np.zeros(self.parameter_count, np.float32)
        for kernel, _ in self.unpack_weights(parameters):
            limit = (6 / sum(kernel.shape)) ** 0.5
            kernel[:] = generator.uniform(-limit, limit, kernel.shape)
        parameters[-1] = output_bias
        return parameters

    def unpack_weights(self, parameters: Any, xp: Any = np) -> Weights:
        layers, start = [], 0
        for fan_in, fan_out in self.kernel_shapes:
            bias_start = start + fan_in * fan_out
            kernel = xp.reshape(parameters[start:bias_start], (fan_in, fan_out))
            start = bias_start + fan_out
            layers.append((kernel, parameters[bias_start:start]))
        return layers

    def run_forward_pass(
        self,
        weights: Weights,
        X: Any,
        xp: Any = np,
        layer_hook: Callable[[int, Any], Any] = lambda index, outputs: outputs,
    ) -> Any:
        """Return one output per row of `X`. `layer_hook` maps each hidden layer's outputs."""
        activate = ACTIVATIONS[self.activation].compute_output
        for index, (kernel, bias) in enumerate(weights[:-1]):
            X = layer_hook(index, activate(X @ kernel + bias, xp))
        kernel, bias = weights[-1]
        return (X @ kernel + bias)[:, 0]

    def compute_outputs(self, parameters: Floats, X: Floats, use_threads: bool = False) -> Floats:
        """Run the forward pass in NumPy, in the dtype of `X` and in cache-sized blocks of rows."""
        weights = self.unpack_weights(parameters.astype(X.dtype, copy=False))
        compute_block = partial(self.run_forward_pass, weights)
        block_size = max(_BLOCK_CELL_COUNT // max(self.widths), 256)
        blocks = [X[start : start + block_size] for start in range(0, max(len(X), 1), block_size)]
        outputs = map_in_parallel(compute_block, blocks, use_threads and len(blocks) > 8)
        return np.concatenate(list(outputs))


def compute_l2_penalty(weights: Weights, reduce_sum: Callable[[Any], Any] = np.sum) -> Any:
    """Return the sum of the squared kernel weights. Biases are not penalized."""
    return sum(reduce_sum(kernel * kernel) for kernel, _ in weights)
