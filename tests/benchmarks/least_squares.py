"""Least squares, lasso and formula fits, compared with statsmodels, scikit-learn and SciPy."""

import numpy as np
import statsmodels.api as sm
from scipy.optimize import curve_fit
from sklearn.linear_model import LassoCV

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.influence import compute_influence
from regstudio.cli.summary import precompute_statistics
from regstudio.training.loop import TrainingLoop
from tests.benchmarks.measuring import (
    make_project,
    make_synthetic_data,
    measure_min_seconds,
    print_timing,
)
from tests.factories import make_numeric_table
from tests.fitting import configure_project

LARGE_ROW_COUNT = 1_000_000


def train_project(project):
    """Train `project` and compute its coefficients, standard errors and scores."""
    run = TrainingLoop(project.build_estimator()).run_to_completion()
    precompute_statistics(run)
    return run


def benchmark_linear(row_count, feature_count, min_speedup=None):
    X, y = make_synthetic_data(row_count, feature_count)
    project, design_matrix = make_project(X, y), sm.add_constant(X)
    print_timing(
        f"{row_count:,} x {feature_count} with standard errors, statsmodels",
        measure_min_seconds(lambda: train_project(project)),
        measure_min_seconds(lambda: sm.OLS(y, design_matrix).fit().bse),
        min_speedup,
    )


def benchmark_diagnostics(row_count):
    X, y = make_synthetic_data(row_count, 10)
    project, design_matrix = make_project(X, y), sm.add_constant(X)
    robust_project = project.with_options(robust=True)
    print_timing(
        f"{row_count:,} x 10 with HC3 errors, statsmodels",
        measure_min_seconds(lambda: train_project(robust_project), 3),
        measure_min_seconds(lambda: sm.OLS(y, design_matrix).fit(cov_type="HC3").bse, 1),
    )
    print_timing(
        f"{row_count:,} x 10 with Cook's distances, statsmodels",
        measure_min_seconds(lambda: compute_influence(get_fit_result(train_project(project))), 3),
        measure_min_seconds(
            lambda: sm.OLS(y, design_matrix).fit().get_influence().cooks_distance, 2
        ),
    )


def benchmark_lasso(row_count):
    X, y = make_synthetic_data(row_count, 10)
    project = make_project(X, y).with_model("lasso")
    standardized_X = (X - X.mean(axis=0)) / X.std(axis=0)
    print_timing(
        f"{row_count:,} x 10 cross-validated lasso, LassoCV",
        measure_min_seconds(lambda: train_project(project), 3),
        measure_min_seconds(lambda: LassoCV(alphas=80, cv=5).fit(standardized_X, y), 1),
    )


def benchmark_formula(row_count):
    def compute_decay(x, a, b, c):
        return a * np.exp(-b * x) + c

    generator = np.random.default_rng(0)
    x = generator.uniform(0, 10, row_count)
    y = compute_decay(x, 5, 0.6, 2) + generator.normal(size=row_count) / 10
    table = make_numeric_table(x=x, y=y)
    project = configure_project(table, "formula", formula="a*exp(-b*x)+c", start="a=1, b=1, c=1")
    print_timing(
        f"a*exp(-b*x)+c on {row_count:,} rows, curve_fit",
        measure_min_seconds(lambda: train_project(project), 3),
        measure_min_seconds(lambda: curve_fit(compute_decay, x, y, (1, 1, 1)), 3),
    )


def main():
    benchmark_linear(LARGE_ROW_COUNT, 10, min_speedup=2)
    benchmark_linear(50_000, 100)
    benchmark_linear(1_000, 5)
    benchmark_diagnostics(LARGE_ROW_COUNT)
    benchmark_lasso(LARGE_ROW_COUNT)
    benchmark_formula(LARGE_ROW_COUNT)
    benchmark_formula(200)


if __name__ == "__main__":
    main()
