"""A small table with numeric, categorical and date columns, as a DataFrame, Table or Project."""

import numpy as np
import pandas as pd

from regstudio.data.reading import read_source
from regstudio.data.setup import Dataset, Setup
from regstudio.project.project import Project

FEATURES = ("size", "age", "town", "day")


def make_housing_frame(seed, row_count=60, missing_fraction=0.0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": generator.uniform(20, 200, row_count).round(1),
            "age": generator.integers(0, 90, row_count).astype(float),
            "town": generator.permutation(np.resize(["Bath", "Ely", "York"], row_count)),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(generator.integers(0, 900, row_count), "D"),
            "set": np.where(generator.random(row_count) < 0.8, "train", "test"),
            "weight": generator.uniform(0.5, 3, row_count).round(2),
        }
    )
    frame["price"] = (3 * frame["size"] * generator.lognormal(0, 0.2, row_count)).round(2)
    for name in FEATURES:
        frame[name] = frame[name].mask(generator.random(row_count) < missing_fraction)
    return frame


def frame_to_table(frame):
    return read_source(frame.to_csv(index=False)).table


def frame_to_project(frame, **setup):
    setup = Setup(**{"target": "price", "features": FEATURES, **setup})
    return Project(Dataset(frame_to_table(frame), setup))
