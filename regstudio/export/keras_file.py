"""A network as a .keras file that takes raw columns and predicts as `FitResult` does.

Its output is the target's mean or quantile: a probability, or a rate per unit of exposure.

Keras takes seconds to import and would freeze the window, so the model is built in a child process.
It is not the training child, which blocks the import of Keras and must not be stalled.
"""

from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.smearing import Smearing
from regstudio.data.encoding import Variable
from regstudio.data.scaling import Scaler
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.equation import build_mean_expression
from regstudio.expression.evaluation import build_keras_tensor, evaluate_expression
from regstudio.expression.text_array import TextArray
from regstudio.i18n import gettext
from regstudio.models.network.process import ChildError, ChildProcess
from regstudio.training.run import Run

_EXPECTED_SECONDS = 5
_POLL_SECONDS = 0.1
_INVERSE_LINK_ACTIVATIONS = {"logit": "sigmoid", "log": "exponential"}


@dataclass(frozen=True)
class KerasModelSpec:
    variables: tuple[Variable, ...]
    smearing: Smearing
    scalers: tuple[Scaler, Scaler]
    weights: list[Any]
    activation: str
    link_name: str


def create_model_spec(run: Run, step: int) -> KerasModelSpec:
    estimator: Any = run.estimator
    return KerasModelSpec(
        run.design.variables,
        replace(get_fit_result(run, step).smearing, residuals=None),
        estimator.scalers,
        list(estimator.architecture.unpack_weights(run.get_parameters(step))),
        estimator.options.activation,
        run.design.family.link.name,
    )


def write_keras(run: Run, step: int, destination: Destination) -> None:
    destination.validate_path([".keras"])
    if reason := run.estimator.get_unavailable_reason():
        raise InputError(reason)
    spec = create_model_spec(run, step)
    with TemporaryDirectory() as directory:
        model_path = Path(directory) / "model.keras"
        try:
            with closing(ChildProcess(KerasService)) as child:
                save_future = child.submit_request("save_model", spec, model_path)
                _wait_with_progress(save_future, destination)
                child.load_future.result()
                save_future.result()
        except ChildError as error:
            message = gettext("Keras could not save the model: {error}", error=error)
            raise InputError(message) from error
        with destination.write_atomically() as temporary_path:
            temporary_path.write_bytes(model_path.read_bytes())


def _wait_with_progress(future: Future[Any], destination: Destination) -> None:
    """Wait for `future`, polling `destination.on_progress`, which raises to cancel the export."""
    elapsed_seconds = 0.0
    while True:
        destination.on_progress(1 - 0.5 ** (2 * elapsed_seconds / _EXPECTED_SECONDS))
        if wait([future], _POLL_SECONDS).done:
            return
        elapsed_seconds += _POLL_SECONDS


class KerasService:
    """The methods that the export calls in its child process."""

    def load_backend(self) -> None:
        import_module("keras")

    def save_model(self, spec: KerasModelSpec, path: Path) -> None:
        build_model(spec).save(path)


def build_model(spec: KerasModelSpec) -> Any:
    """Build the model in float64, since float32 is too coarse for timestamps and large prices."""
    import keras

    keras.config.set_dtype_policy("float64")
    layers, variables = keras.layers, spec.variables
    inputs: Any
    if any(variable.levels for variable in variables):
        dtypes = ["string" if variable.levels else "float64" for variable in variables]
        columns = inputs = [keras.Input((1,), dtype=dtype) for dtype in dtypes]
    else:
        inputs = keras.Input((len(variables),), dtype="float64", name="features")
        columns = [inputs[:, index : index + 1] for index in range(len(variables))]
    encoded_columns = [
        _encode_variable(keras, variable, column)
        for variable, column in zip(variables, columns, strict=True)
        if variable.input_names
    ]
    is_identity = [*map(id, encoded_columns)] == [*map(id, columns)]
    x = inputs if is_identity else layers.Concatenate()(encoded_columns)

    input_scaler, target_scaler = spec.scalers
    # Plain arithmetic, since Keras' scaling layers round their constants to float32.
    x = (x - input_scaler.center) / input_scaler.scale
    for layer_number, (kernel, bias) in enumerate(spec.weights, 1):
        is_hidden = layer_number < len(spec.weights)
        dense = layers.Dense(len(bias), spec.activation if is_hidden else None)
        x = dense(x)
        dense.set_weights([kernel, bias])
    fitted = x * target_scaler.scale + target_scaler.center
    if activation := _INVERSE_LINK_ACTIVATIONS.get(spec.link_name):
        fitted = layers.Activation(activation)(fitted)
    mean = build_keras_tensor(build_mean_expression(spec.smearing), lambda symbol: fitted)
    return keras.Model(inputs, mean, name="regstudio_network")


def _encode_variable(keras: Any, variable: Variable, column: Any) -> Any:
    if not variable.levels:
        return build_keras_tensor(variable.input_expressions[0], lambda symbol: column)
    # `keras.ops` cannot compare strings, so the inputs are tabulated for each accepted label.
    # Any other label is an error.
    vocabulary = list(variable.accepted_labels)
    labels = TextArray.from_strings(vocabulary)
    table = np.column_stack(
        [
            evaluate_expression(expression, lambda symbol: labels)
            for expression in variable.input_expressions
        ]
    ).astype(float)
    indices = keras.layers.StringLookup(vocabulary=vocabulary, num_oov_indices=0)(column)
    one_hot = keras.layers.Embedding(*table.shape, weights=table, trainable=False)
    return keras.layers.Flatten()(one_hot(indices))
