"""Logistic and Poisson fits, compared with scikit-learn, statsmodels and, if installed, glum."""

from importlib.util import find_spec

import numpy as np
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from regstudio.api.blas import limit_blas_threads
from tests.benchmarks.least_squares import train_project
from tests.benchmarks.measuring import make_project, measure_min_seconds, print_timing


def make_data(family, row_count, feature_count):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(row_count, feature_count))
    eta = X @ generator.normal(size=feature_count) / np.sqrt(feature_count)
    if family == "binomial":
        return X, generator.binomial(1, expit(2 * eta - 1)).astype(float)
    return X, generator.poisson(np.exp(eta / 2 + 1)).astype(float)


def benchmark_family(family, row_count, feature_count, has_targets=False):
    X, y = make_data(family, row_count, feature_count)
    project = make_project(X, y)
    project = project.with_setup(project.data.setup.with_values(family=family))
    if family == "binomial":
        peer, distribution = LogisticRegression(alpha=0), sm.families.Binomial()
    else:
        peer, distribution = PoissonRegressor(alpha=0), sm.families.Poisson()
    peers = {"scikit-learn": peer.set_params(solver="newton-cholesky")}
    if find_spec("glum"):
        from glum import GeneralizedLinearRegressor

        peers["glum"] = GeneralizedLinearRegressor(family=family, alpha=0)
    label = f"{family}, {row_count:,} x {feature_count} with errors and scores"
    with limit_blas_threads():  # As the window, the command line and the Python API do.
        seconds = measure_min_seconds(lambda: train_project(project))
    for name, model in peers.items():
        peer_seconds = measure_min_seconds(lambda model=model: model.fit(X, y), 3)
        print_timing(f"{label}, {name}", seconds, peer_seconds, 2 if has_targets else None)
    matrix = sm.add_constant(X)
    peer_seconds = measure_min_seconds(lambda: sm.GLM(y, matrix, distribution).fit().bse, 1)
    print_timing(f"{label}, statsmodels", seconds, peer_seconds, 10 if has_targets else None)


def main():
    for family in ("binomial", "poisson"):
        benchmark_family(family, 1_000_000, 20, has_targets=True)
        benchmark_family(family, 1_000, 5)


if __name__ == "__main__":
    main()
