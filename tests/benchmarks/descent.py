"""Linear gradient descent, compared with NumPy loops. Both record w, b and the loss per step.

python -m tests.benchmarks.descent
"""

from functools import partial

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.benchmarks.measuring import (
    make_project,
    make_synthetic_data,
    measure_min_seconds,
    print_timing,
)

STEP_COUNT = 10_000
BASELINE_STEP_COUNT = 200
"""The vectorized loop is timed over this many steps and extrapolated to `STEP_COUNT`."""
LARGE_ROW_COUNT = 1_000_000


def train_project(project):
    """Train `project` and compute the scores of its run."""
    run = TrainingLoop(project.build_estimator()).run_to_completion()
    _ = get_fit_result(run).scores
    assert len(run.recording.snapshots) == len(run.recording.loss) == STEP_COUNT + 1
    return run


def run_textbook_loop(x, y, learning_rate, w, b):
    history = []
    for _ in range(STEP_COUNT):
        errors = y - (w * x + b)
        history.append((w, b, np.mean(errors**2)))
        w += learning_rate * 2 * np.mean(x * errors)
        b += learning_rate * 2 * np.mean(errors)
    return w, b


def run_vectorized_loop(X, y, learning_rate):
    """Return the last recorded loss."""
    w, b, history = np.zeros(X.shape[1]), 0.0, []
    for _ in range(BASELINE_STEP_COUNT):
        errors = X @ w + b - y
        history.append((w, b, errors @ errors / len(y)))
        w = w - learning_rate * 2 * (errors @ X) / len(y)
        b = b - learning_rate * 2 * errors.mean()
    return history[-1][2]


def benchmark_line_example():
    project = load_examples()["line"].open_project()
    project = project.with_options(learning_rate=0.001, steps=STEP_COUNT)
    x, y = (column.values for column in project.table.columns)
    run_baseline = partial(run_textbook_loop, x, y, 0.001, -0.194, -0.205)
    coefficients = train_project(project).compute_coefficients(STEP_COUNT)
    assert np.allclose(coefficients[::-1], run_baseline())
    seconds = measure_min_seconds(lambda: train_project(project))
    label = f"{STEP_COUNT:,} steps on {len(y)} rows / textbook loop"
    print_timing(label, seconds, measure_min_seconds(run_baseline), min_speedup=2)


def benchmark_large_table():
    X, y = make_synthetic_data(LARGE_ROW_COUNT, 10)
    options = {"solver": "descent", "learning_rate": 0.01, "steps": STEP_COUNT}
    project = make_project(X, y).with_options(**options)
    # The baseline is fastest in column-major order.
    standardized_X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    run_baseline = partial(run_vectorized_loop, standardized_X, y - y.mean(), 0.01)
    losses = train_project(project).recording.loss.values
    assert np.isclose(losses[BASELINE_STEP_COUNT - 1], run_baseline())
    baseline_seconds = measure_min_seconds(run_baseline, 2) * STEP_COUNT / BASELINE_STEP_COUNT
    seconds = measure_min_seconds(lambda: train_project(project))
    label = f"{STEP_COUNT:,} steps on {LARGE_ROW_COUNT:,} x 10 / vectorized loop"
    print_timing(label, seconds, baseline_seconds, min_speedup=200)


def main():
    benchmark_line_example()
    benchmark_large_table()


if __name__ == "__main__":
    main()
