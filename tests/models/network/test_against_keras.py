"""Comparison with Keras' `fit` on the same initial weights and batches."""

import numpy as np
import pytest

from regstudio.data.partitions import Partition
from regstudio.models.network.job import GRADIENT_NORMS, WEIGHT_NORMS
from tests.models.network.networks import make_nonlinear_design, train_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def fit_in_keras(keras, run, callbacks=()):
    """Return the Keras model, its history and the factor from its losses to original units."""
    design, options, plan = run.design, run.estimator.options, run.estimator.plan
    train, validation = design.get_slice(Partition.TRAIN), design.get_slice(Partition.VALIDATION)
    X = (design.X - design.X[train].mean(axis=0)) / design.X[train].std(axis=0)
    scale = design.y[train].std()
    y = (design.y - design.y[train].mean()) / scale

    regularizer = keras.regularizers.L2(options.l2) if options.l2 else None
    layer_arguments = [*((units, options.activation) for units in options.layers), (1, None)]
    layers = [
        keras.layers.Dense(*arguments, kernel_regularizer=regularizer)
        for arguments in layer_arguments
    ]
    model = keras.Sequential([keras.Input((X.shape[1],)), *layers])
    initial_weights = run.estimator.architecture.unpack_weights(run.get_parameters(0))
    model.set_weights([array for layer in initial_weights for array in layer])

    rate, optimizers = plan.learning_rate, keras.optimizers
    if options.schedule == "cosine":
        rate = optimizers.schedules.CosineDecay(rate, plan.step_limit)
    if options.schedule == "step":
        rate = optimizers.schedules.ExponentialDecay(rate, plan.step_limit / 6, 0.5, staircase=True)
    optimizer = {
        "plain": lambda: optimizers.SGD(rate),
        "momentum": lambda: optimizers.SGD(rate, momentum=0.9),
        "nesterov": lambda: optimizers.SGD(rate, momentum=0.9, nesterov=True),
        "adagrad": lambda: optimizers.Adagrad(rate),
        "rmsprop": lambda: optimizers.RMSprop(rate),
        "adam": lambda: optimizers.Adam(rate),
    }[options.optimizer]()
    is_huber = options.loss == "huber"
    loss = keras.losses.Huber(options.huber_delta / scale) if is_huber else options.loss
    model.compile(optimizer, loss, jit_compile=False)

    def iterate_batches():
        for epoch in range(options.epochs):
            for rows in np.split(plan.compute_row_order(epoch), range(16, plan.row_count, 16)):
                yield X[rows].astype("f"), y[rows].astype("f")

    history = model.fit(
        iterate_batches(),
        steps_per_epoch=plan.steps_per_epoch,
        epochs=options.epochs,
        validation_data=(X[validation], y[validation]),
        callbacks=list(callbacks),
        shuffle=False,
        verbose=0,
    )
    return model, history.history, scale ** (1 if options.loss == "mae" else 2)


def flatten_weights(model):
    return np.concatenate([array.ravel() for array in model.get_weights()])


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "plain", "activation": "tanh", "schedule": "cosine"},
        {"optimizer": "momentum", "activation": "sigmoid", "loss": "mae"},
        {"optimizer": "nesterov", "activation": "linear", "loss": "huber", "huber_delta": 2e4},
        {"optimizer": "adagrad", "activation": "elu", "schedule": "step"},
        {"optimizer": "rmsprop", "layers": (3, 5), "l2": 0.01},
        {"optimizer": "adam"},
    ],
    ids=lambda options: options["optimizer"],
)
def test_losses_and_weights_match_keras(keras, options):
    run = train_network(make_nonlinear_design(), epochs=6, early_stopping=False, **options)
    model, history, loss_scale = fit_in_keras(keras, run)
    assert run.design.row_counts[Partition.TRAIN] == 77
    # Keras reports an epoch's mean, weighted by batch size; the last batch has 13 rows.
    batch_sizes = np.array([16, 16, 16, 16, 13])
    epoch_losses = run.recording.loss.values[:-1].reshape(6, 5) @ batch_sizes / 77
    np.testing.assert_allclose(epoch_losses / loss_scale, history["loss"], rtol=1e-5)
    validation_losses = run.recording.validation.values[1:]
    np.testing.assert_allclose(validation_losses / loss_scale, history["val_loss"], rtol=1e-5)
    np.testing.assert_allclose(run.get_parameters(30), flatten_weights(model), atol=1e-5)
    assert np.abs(run.get_parameters(30) - run.get_parameters(0)).max() > 0.02


def test_early_stopping_epoch_and_restored_weights_match_keras(keras):
    run = train_network(
        make_nonlinear_design(), epochs=200, patience=3, learning_rate=0.05, min_delta=1e6
    )
    min_delta = 1e6 / run.design.y[:77].var()
    callback = keras.callbacks.EarlyStopping(
        patience=3, min_delta=min_delta, restore_best_weights=True
    )
    model, _, _ = fit_in_keras(keras, run, [callback])
    assert run.outcome == "stopped_early"
    assert run.last_step == 5 * (callback.stopped_epoch + 1)
    assert run.final_step == 5 * (callback.best_epoch + 1)
    np.testing.assert_allclose(
        run.get_parameters(run.final_step), flatten_weights(model), atol=1e-4
    )


def test_recorded_norms_match_weights_and_sgd_updates():
    options = {"optimizer": "plain", "activation": "tanh", "learning_rate": 0.1}
    run = train_network(make_nonlinear_design(), steps=12, early_stopping=False, **options)
    weights = run.recording.snapshots.values
    for name, values in ((WEIGHT_NORMS, weights), (GRADIENT_NORMS, np.diff(weights, axis=0) / 0.1)):
        norms = [np.linalg.norm(layer, axis=1) for layer in (values[:, :28], values[:, 28:])]
        np.testing.assert_allclose(run.recording.series[name].values.T, norms, rtol=1e-4)
