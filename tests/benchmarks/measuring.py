"""Timing, synthetic data and result formatting for the benchmarks."""

import time

import numpy as np

from regstudio.data.setup import Dataset
from regstudio.project.project import Project
from tests.factories import make_numeric_table


def measure_min_seconds(function, repeat_count=5):
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def make_synthetic_data(row_count, feature_count, seed=0):
    """Return X, with column scales from 1 to 1,000, and a noisy linear function of it."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, feature_count))
    y = X @ generator.normal(size=feature_count) + generator.normal(size=row_count)
    return X * 10.0 ** generator.integers(0, 4, feature_count) + 5, 30 * y + 100


def make_project(X, y):
    columns = {f"x{index}": values for index, values in enumerate(X.T)}
    return Project(Dataset(make_numeric_table(**columns, y=y)))


def print_timing(label, seconds, baseline_seconds, min_speedup=None, max_slowdown=None):
    """Print both times and their ratio, and flag a missed `min_speedup` or `max_slowdown`."""
    line = f"{label:<58} {1000 * seconds:>10.2f} ms vs {1000 * baseline_seconds:>10.2f} ms"
    if max_slowdown is None:
        speedup = baseline_seconds / seconds
        is_target_met = min_speedup is None or speedup >= min_speedup
        line += f"  {speedup:7.1f}x as fast" + (f" (target {min_speedup}x)" if min_speedup else "")
    else:
        slowdown = seconds / baseline_seconds
        is_target_met = slowdown <= max_slowdown
        line += f"  {slowdown:7.2f}x as long (at most {max_slowdown}x)"
    print(line + ("" if is_target_met else "  MISSED"), flush=True)
