"""`regstudio.fit` from a data frame to standard errors, compared with statsmodels."""

import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import regstudio
from tests.benchmarks.measuring import make_synthetic_data, measure_min_seconds, print_timing


def benchmark_fit(row_count, feature_count, fit_count):
    """Print the time of one fit, averaged over a loop of `fit_count` fits."""
    X, y = make_synthetic_data(row_count, feature_count)
    features = [f"x{index}" for index in range(feature_count)]
    frame = pd.DataFrame(dict(zip(features, X.T, strict=True)) | {"y": y})
    formula = "y ~ " + " + ".join(features)

    def measure_seconds(function):
        def run_loop():
            for _ in range(fit_count):
                function()

        return measure_min_seconds(run_loop) / fit_count

    seconds = measure_seconds(lambda: regstudio.fit(frame, target="y").coefficients)
    for label, function in {
        "OLS": lambda: sm.OLS(frame["y"], sm.add_constant(frame[features])).fit().bse,
        "formula": lambda: smf.ols(formula, frame).fit().bse,
    }.items():
        title = f"fit on {row_count:,} x {feature_count} from pandas, statsmodels {label}"
        print_timing(title, seconds, measure_seconds(function))


def main():
    benchmark_fit(1_000, 5, fit_count=100)
    benchmark_fit(1_000_000, 10, fit_count=1)


if __name__ == "__main__":
    main()
