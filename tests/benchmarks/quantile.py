"""Exact quantile regression, compared with statsmodels and scikit-learn."""

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import QuantileRegressor

from tests.benchmarks.least_squares import train_project
from tests.benchmarks.measuring import (
    make_project,
    make_synthetic_data,
    measure_min_seconds,
    print_timing,
)

QUANTILE = 0.9
MAX_SCIKIT_LEARN_ROW_COUNT = 10_000


def benchmark_quantile(row_count, feature_count):
    X, y = make_synthetic_data(row_count, feature_count)
    project, matrix = make_project(X, y), np.column_stack([np.ones(row_count), X])
    project = project.with_setup(project.data.setup.with_values(quantile=QUANTILE))
    seconds = measure_min_seconds(lambda: train_project(project), 3)
    peers = {"statsmodels": lambda: sm.QuantReg(y, matrix).fit(QUANTILE)}
    if row_count <= MAX_SCIKIT_LEARN_ROW_COUNT:
        peers["scikit-learn"] = lambda: QuantileRegressor(quantile=QUANTILE, alpha=0).fit(X, y)
    for name, fit_peer in peers.items():
        label = f"quantile, {row_count:,} x {feature_count}, {name}"
        print_timing(label, seconds, measure_min_seconds(fit_peer, 1))


def main():
    benchmark_quantile(10_000, 10)
    benchmark_quantile(1_000_000, 10)


if __name__ == "__main__":
    main()
