"""Epoch time compared with Keras and scikit-learn, and the longest GUI stall in a first run.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.network

regstudio's time is that of a recorded run divided by its epoch count, and includes data transfer,
streaming and validation. Keras' is that of its fastest epoch. scikit-learn does not validate.
"""

import os
import time
import warnings
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt, QTimer

from regstudio.data.partitions import Partition
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.network.options import NetworkOptions
from regstudio.models.network.process import get_shared_child
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from regstudio.training.playback_speed import PlaybackSpeed
from tests.benchmarks.measuring import make_synthetic_data, measure_min_seconds, print_timing
from tests.benchmarks.window import open_window, wait_seconds, wait_until_idle
from tests.factories import make_design

LEARNING_RATE = 0.001


@dataclass(frozen=True)
class Workload:
    feature_count: int
    layers: tuple[int, ...]
    activation: str
    training_row_count: int
    """The validation partition has a third as many rows."""
    batch_size: int
    epoch_count: int

    def build_estimator(self):
        X, y = make_synthetic_data(self.training_row_count * 4 // 3, self.feature_count)
        options = NetworkOptions(
            layers=self.layers,
            activation=self.activation,
            learning_rate=LEARNING_RATE,
            batch_size=self.batch_size,
            epochs=self.epoch_count,
            early_stopping=False,
        )
        return NetworkEstimator(make_design(X, y, validation=0.25), options)


WORKLOADS = (
    Workload(13, (52, 39, 26), "relu", 303, 32, 200),
    Workload(20, (64, 64), "relu", 75_000, 32, 8),
    Workload(20, (256, 256), "relu", 75_000, 256, 4),
    Workload(8, (128, 32), "tanh", 6_000, 64, 30),
)


def measure_max_stall():
    """Return the longest event loop stall from selecting the network to the end of its run.

    TensorFlow must not have been started, so that its startup is included.
    """
    project = load_examples()["boston"].open_project().with_model("linear")
    with open_window(project) as window:
        wait_seconds(1.0)
        tick_times = [time.perf_counter()]
        timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: tick_times.append(time.perf_counter()))
        timer.start()
        window.player.set_pace(PlaybackSpeed(300))
        window.session.apply_edit("Change the model", project.with_model("network"))
        wait_seconds(0.1)
        window.trainer.start_run()
        wait_until_idle(window)
        assert window.session.run.outcome == "stopped_early"
        return np.diff(tick_times).max()


def measure_training(estimator, epoch_count):
    """Return the seconds to compile, and the seconds per epoch."""
    cold_seconds = measure_min_seconds(lambda: TrainingLoop(estimator).run_to_completion(), 1)
    warm_seconds = measure_min_seconds(lambda: TrainingLoop(estimator).run_to_completion(), 3)
    return cold_seconds - warm_seconds, warm_seconds / epoch_count


def measure_keras_epoch(estimator, is_tuned):
    import keras

    job, options = estimator.build_job(), estimator.options
    row_count = estimator.design.row_counts[Partition.TRAIN]
    hidden_layers = [keras.layers.Dense(units, options.activation) for units in options.layers]
    model = keras.Sequential([keras.Input(job.X.shape[1:]), *hidden_layers, keras.layers.Dense(1)])
    tuning = {"jit_compile": True, "steps_per_execution": min(estimator.plan.steps_per_epoch, 256)}
    model.compile(keras.optimizers.Adam(LEARNING_RATE), "mse", **(tuning if is_tuned else {}))
    epoch_end_times = []
    timing_callback = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: epoch_end_times.append(time.perf_counter())
    )
    model.fit(
        job.X[:row_count],
        job.y[:row_count],
        batch_size=options.batch_size,
        epochs=max(options.epochs // 8, 3),
        validation_data=(job.X[row_count:], job.y[row_count:]),
        validation_batch_size=4_096 if is_tuned else None,
        callbacks=[timing_callback],
        verbose=0,
    )
    return np.diff(epoch_end_times).min()


def measure_sklearn_epoch(estimator):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    job, options = estimator.build_job(), estimator.options
    rows = estimator.design.get_slice(Partition.TRAIN)
    epoch_count = max(options.epochs // 4, 2)
    model = MLPRegressor(
        hidden_layer_sizes=options.layers,
        activation=options.activation,
        alpha=0,
        batch_size=options.batch_size,
        learning_rate_init=LEARNING_RATE,
        max_iter=epoch_count,
        n_iter_no_change=epoch_count,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return measure_min_seconds(lambda: model.fit(job.X[rows], job.y[rows]), 2) / epoch_count


def main():
    stall_seconds = measure_max_stall()
    line = f"longest stall, with TensorFlow startup: {1000 * stall_seconds:.0f} ms (at most 100 ms)"
    print(line + ("" if stall_seconds <= 0.1 else "  MISSED"), flush=True)
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    get_shared_child().load_future.result()
    for workload in WORKLOADS:
        estimator = workload.build_estimator()
        compile_seconds, seconds = measure_training(estimator, workload.epoch_count)
        print(
            f"{estimator.architecture.label} {workload.activation}, "
            f"{workload.training_row_count:,} rows, batch {workload.batch_size}: "
            f"compiled in {compile_seconds:.2f} s"
        )
        min_speedup = 30 if workload.batch_size == 32 else None
        baseline_seconds = measure_keras_epoch(estimator, is_tuned=False)
        print_timing("  epoch / default Keras", seconds, baseline_seconds, min_speedup)
        baseline_seconds = measure_keras_epoch(estimator, is_tuned=True)
        print_timing("  epoch / tuned Keras", seconds, baseline_seconds, min_speedup=2)
        baseline_seconds = measure_sklearn_epoch(estimator)
        print_timing("  epoch / scikit-learn", seconds, baseline_seconds, min_speedup=2)


if __name__ == "__main__":
    main()
