"""An interaction, a spline and a category with their term tests, compared with statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

import regstudio
from tests.benchmarks.measuring import measure_min_seconds, print_timing


def make_frame(row_count):
    generator = np.random.default_rng(0)
    a, b, noise = generator.normal(size=(3, row_count))
    age, codes = generator.uniform(18, 80, row_count), generator.integers(0, 6, row_count)
    y = a * b + np.sin(age / 10) + codes + noise
    town = pd.Categorical.from_codes(codes, list("uvwxyz"))
    return pd.DataFrame({"a": a, "b": b, "age": age, "town": town, "y": y})


def benchmark_terms(row_count, min_speedup=None):
    frame = make_frame(row_count)
    formula = "y ~ a*b + cr(age, df=4, constraints='center') + town"
    print_timing(
        f"{row_count:,} rows with term tests, statsmodels' anova_lm",
        measure_min_seconds(
            lambda: regstudio.fit(frame, target="y", terms="a*b + spline(age, 4) + town").terms
        ),
        measure_min_seconds(lambda: anova_lm(smf.ols(formula, frame).fit(), typ=2), 2),
        min_speedup,
    )


def main():
    benchmark_terms(1_000_000, min_speedup=5)
    benchmark_terms(1_000)


if __name__ == "__main__":
    main()
