import numpy as np
import polars as pl
import pytest


@pytest.fixture
def houses():
    generator = np.random.default_rng(0)
    area, age = generator.uniform(40, 160, 120).round(1), generator.integers(0, 90, 120)
    town = generator.choice(["Bath", "Leeds", "York"], 120)
    price = 3 * area - age + 40 * (town == "York") + 100 + generator.normal(0, 5, 120)
    return pl.DataFrame({"area": area, "age": age, "town": town, "price": price})


@pytest.fixture
def houses_path(houses, tmp_path):
    houses.write_csv(path := tmp_path / "houses.csv")
    return path
