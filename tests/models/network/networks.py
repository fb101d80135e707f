"""Small networks for tests. Most share one shape, so that few programs need compiling."""

import numpy as np

from regstudio.data.design import build_design
from regstudio.data.setup import Dataset, Setup
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.network.options import NetworkOptions
from regstudio.training.loop import TrainingLoop
from tests.factories import make_design, make_numeric_table


def make_nonlinear_design(row_count=110, seed=0, **setup):
    """Return a design with three unscaled features and a target of about 3e5."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + generator.normal(0, 0.5, row_count)
    setup = {"validation": 0.2, "test": 0.1} | setup
    return make_design(X * [1, 50, 1e4] + [0, 1980, 0], 4e4 * y + 3e5, **setup)


def make_family_design(case, row_count=110, **setup):
    """Return a design with three features, a target for `case`, and a column `size`."""
    generator = np.random.default_rng(1)
    a, b, c = generator.normal(size=(3, row_count))
    eta, size = np.sin(2 * a) + b * c / 2, generator.integers(1, 20, row_count)
    probability = 1 / (1 + np.exp(1 - eta))
    y, defaults = {
        "binary": (generator.binomial(1, probability), {}),
        "trials": (generator.binomial(size, probability), {"trials": "size"}),
        "exposure": (generator.poisson(5 * size * np.exp(eta)), {"exposure": "size"}),
        "gamma": (generator.gamma(4, 1e4 * np.exp(eta)), {"family": "gamma"}),
        "quantile": (50 * generator.normal(eta, 0.5) + 300, {"quantile": 0.8}),
    }[case]
    table = make_numeric_table(a=a, b=50 * b + 1980, c=c, size=size, y=y)
    defaults |= {"target": "y", "features": ("a", "b", "c"), "validation": 0.2, "test": 0.1}
    return build_design(Dataset(table, Setup(**defaults | setup)))


def make_network(design, **options):
    return NetworkEstimator(design, NetworkOptions(**{"layers": (7,), "batch_size": 16} | options))


def train_network(design, **options):
    return TrainingLoop(make_network(design, **options)).run_to_completion()


def advance_to_step(training, step):
    while training.run.last_step < step and not training.run.has_ended:
        training.advance_steps(step - training.run.last_step)
    return training.run
