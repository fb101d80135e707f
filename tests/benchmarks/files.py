"""Synthetic CSV files with mixed column types and missing values.

python -m tests.benchmarks.files PATH ROW_COUNT FEATURE_COUNT
"""

import sys

import numpy as np
import polars as pl


def write_table(path, row_count, feature_count, seed=7):
    """Write a CSV file. If `feature_count` >= 10, x1 is a category, x2 a date, and x3 has nulls."""
    generator = np.random.default_rng(seed)
    columns, y = {}, generator.normal(size=row_count)
    for index in range(feature_count):
        values = generator.normal(size=row_count)
        y += values * generator.normal()
        columns[f"x{index}"] = (values * 10 ** (index % 3 + 1)).round(1)
    frame = pl.DataFrame({**columns, "y": (1000 * y).round(2)})
    if feature_count >= 10:
        levels = pl.Series(["north", "south", "east", "west"])
        frame = frame.with_columns(
            x1=levels.gather(generator.integers(0, 4, row_count)),
            x2=pl.Series(generator.integers(15_000, 20_000, row_count)).cast(pl.Date),
            x3=pl.when(pl.Series(generator.random(row_count) > 0.02)).then("x3"),
        )
    frame.write_csv(path)


if __name__ == "__main__":
    write_table(sys.argv[1], *map(int, sys.argv[2:]))
