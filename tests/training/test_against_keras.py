import numpy as np
import pytest

from regstudio.data.partitions import Partition
from regstudio.families.gaussian import LOSSES
from regstudio.training.early_stopping import EarlyStopping
from regstudio.training.optimizers import OPTIMIZERS
from tests.factories import create_descent_training, make_design, make_linear_data

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:keras")


def create_keras_optimizer(keras, name, rate):
    if name in ("plain", "momentum", "nesterov"):
        momentum = 0.0 if name == "plain" else 0.9
        return keras.optimizers.SGD(rate, momentum=momentum, nesterov=name == "nesterov")
    return keras.optimizers.get({"class_name": name, "config": {"learning_rate": rate}})


def build_keras_linear_model(keras, feature_count, optimizer, loss="mse"):
    layers = [keras.Input((feature_count,)), keras.layers.Dense(1, kernel_initializer="zeros")]
    model = keras.Sequential(layers)
    model.compile(optimizer, loss, jit_compile=False)
    return model


def get_keras_coefficients(model):
    kernel, bias = model.get_weights()
    return np.concatenate([bias, kernel.ravel()])


@pytest.mark.parametrize(
    ("name", "loss"), [*((name, "mse") for name in OPTIMIZERS), ("plain", "mae"), ("adam", "huber")]
)
def test_mini_batch_updates_match_keras(keras, name, loss):
    design = make_design(*make_linear_data(1, row_count=50))
    options = {"learning_rate": 0.03, "batch_size": 16, "epochs": 5, "standardize": False}
    run = create_descent_training(design, optimizer=name, loss=loss, **options).run_to_completion()
    model = build_keras_linear_model(keras, 3, create_keras_optimizer(keras, name, 0.03), loss)
    for step, batch in zip(range(1, 21), run.estimator.plan.iterate_batches(0), strict=False):
        model.train_on_batch(design.X[batch], design.y[batch])
        assert run.compute_coefficients(step) == pytest.approx(
            get_keras_coefficients(model), rel=1e-4, abs=1e-5
        )
    assert run.last_step == 20


@pytest.mark.parametrize("name", LOSSES)
def test_losses_match_keras(keras, name):
    errors = np.random.default_rng(0).normal(0, 2, 100)
    expected = keras.losses.get(name)(np.zeros((100, 1)), errors[:, None])
    assert LOSSES[name].compute_value(0.0, errors, 1.0, np) == pytest.approx(
        expected.numpy(), rel=1e-5
    )


def test_early_stopping_matches_keras_on_random_losses(keras):
    model = build_keras_linear_model(keras, 1, "sgd")
    for seed in range(150):
        generator = np.random.default_rng(seed)
        losses = (5 + np.cumsum(generator.normal(-0.05, 0.1, 40))).round(generator.integers(1, 4))
        patience, min_delta = (
            int(generator.integers(0, 6)),
            float(generator.choice([0, 0.013, 0.117])),
        )
        callback = keras.callbacks.EarlyStopping(patience=patience, min_delta=min_delta, mode="min")
        callback.set_model(model)
        callback.on_train_begin()
        model.stop_training = False
        for epoch, loss in enumerate(losses):
            callback.on_epoch_end(epoch, {"val_loss": loss})
            if model.stop_training:
                break
        improvement_indices, stop_index = EarlyStopping(patience, min_delta).observe_losses(losses)
        assert stop_index == (epoch if model.stop_training else None)
        assert improvement_indices[-1] == callback.best_epoch


@pytest.mark.parametrize("restore_best", [True, False])
def test_early_stopped_run_matches_keras(keras, restore_best):
    design = make_design(*make_linear_data(4, row_count=30, feature_count=12), validation=0.5)
    options = {"optimizer": "plain", "learning_rate": 0.1, "standardize": False, "steps": 200}
    run = create_descent_training(
        design, early_stopping=True, patience=4, restore_best=restore_best, **options
    ).run_to_completion()
    model = build_keras_linear_model(keras, 12, keras.optimizers.SGD(0.1))
    train_rows, validation_rows = (
        design.get_slice(Partition.TRAIN),
        design.get_slice(Partition.VALIDATION),
    )
    callback = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=restore_best)
    history = model.fit(
        design.X[train_rows],
        design.y[train_rows],
        validation_data=(design.X[validation_rows], design.y[validation_rows]),
        epochs=200,
        callbacks=[callback],
        verbose=0,
    ).history
    assert run.outcome == "stopped_early"
    assert run.recording.validation.values[1:] == pytest.approx(history["val_loss"], rel=1e-4)
    assert run.compute_coefficients(run.final_step) == pytest.approx(
        get_keras_coefficients(model), abs=1e-4
    )
