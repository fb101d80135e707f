"""Small tables and runs for tests."""

import numpy as np

from regstudio.data.design import build_design
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Table
from regstudio.models.linear import LinearEstimator
from regstudio.models.unpenalized import LinearOptions
from regstudio.training.loop import TrainingLoop


def make_numeric_table(**columns):
    return Table.from_columns(
        "test.csv",
        tuple(Column(name, "number", np.array(values, float)) for name, values in columns.items()),
    )


def make_design(X, y, **setup):
    columns = {f"x{index}": values for index, values in enumerate(np.asarray(X).T)}
    setup = Setup(target="y", features=tuple(columns), **setup)
    return build_design(Dataset(make_numeric_table(**columns, y=y), setup))


def make_linear_data(seed, row_count=60, feature_count=3):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, feature_count))
    return X, X @ generator.normal(size=feature_count) + 2 + generator.normal(size=row_count)


def create_descent_training(design, **options):
    return TrainingLoop(LinearEstimator(design, LinearOptions(solver="descent", **options)))
