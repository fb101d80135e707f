"""Cross-validated logistic ridge and lasso, compared with `LogisticRegressionCV`'s defaults."""

import warnings

from sklearn.linear_model import LogisticRegressionCV

from regstudio.models.penalized.base import PenaltyOptions
from tests.benchmarks.families import make_data
from tests.benchmarks.least_squares import train_project
from tests.benchmarks.measuring import make_project, measure_min_seconds, print_timing


def benchmark_penalties(row_count, feature_count):
    X, y = make_data("binomial", row_count, feature_count)
    peer = LogisticRegressionCV(scoring="neg_log_loss")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        peer_seconds = measure_min_seconds(lambda: peer.fit(X, y), 2)
    for model in ("ridge", "lasso"):
        project = make_project(X, y).with_model(model, PenaltyOptions())
        seconds = measure_min_seconds(lambda project=project: train_project(project), 2)
        print_timing(f"{model}, {row_count:,} x {feature_count}", seconds, peer_seconds, 2)


def main():
    for shape in ((1_000, 20), (100_000, 20), (3_000, 200)):
        benchmark_penalties(*shape)


if __name__ == "__main__":
    main()
