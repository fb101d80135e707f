"""Try all on the wine quality data, compared with scikit-learn and Keras on the same folds.

REGSTUDIO_REFERENCE_DATA=DIRECTORY python -m tests.benchmarks.try_all

Each side runs once, including the import of TensorFlow. Only regstudio's time includes the import
of scikit-learn.
"""

import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.compare.model_ranking import rank_models
from regstudio.data.design import build_design
from regstudio.data.reading import ReadOptions
from regstudio.models.network.options import NetworkOptions
from regstudio.models.trees.boosting import BoostingOptions
from regstudio.project.opening import open_file
from tests.benchmarks.measuring import print_timing


def create_baseline_estimators():
    from sklearn.dummy import DummyRegressor
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import (
        ElasticNetCV,
        HuberRegressor,
        LassoCV,
        LinearRegression,
        RidgeCV,
    )
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    def make_scaled_pipeline(*steps):
        return make_pipeline(StandardScaler(), *steps)

    huber = GridSearchCV(
        HuberRegressor(max_iter=1_000),
        {"alpha": np.geomspace(1e5, 1e-4, 16)},
        scoring="neg_mean_absolute_error",
    )
    return {
        "Mean (baseline)": DummyRegressor(),
        "Linear": make_scaled_pipeline(LinearRegression()),
        "Polynomial, degree 2": make_scaled_pipeline(PolynomialFeatures(2), LinearRegression()),
        "Ridge": make_scaled_pipeline(RidgeCV(np.geomspace(1e6, 1e-5, 80))),
        "Lasso": make_scaled_pipeline(LassoCV(alphas=80)),
        "Elastic net": make_scaled_pipeline(ElasticNetCV(alphas=80)),
        "Huber": make_scaled_pipeline(huber),
        "Random forest": RandomForestRegressor(random_state=0, n_jobs=-1),
    }


def predict_boosting(X, y, holdout_count, X_new):
    """Return predictions for `X_new`. The first `holdout_count` rows are for early stopping."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    options = BoostingOptions()
    model = HistGradientBoostingRegressor(
        max_iter=options.round_count, early_stopping=True, n_iter_no_change=options.patience
    )
    model.fit(
        X[holdout_count:], y[holdout_count:], X_val=X[:holdout_count], y_val=y[:holdout_count]
    )
    return model.predict(X_new)


def predict_network(X, y, holdout_count, X_new):
    """Return predictions for `X_new`. The first `holdout_count` rows are for early stopping."""
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    import keras

    options = NetworkOptions()
    plan = options.build_plan(len(y) - holdout_count, X.shape[1])
    X_mean, X_std = X[holdout_count:].mean(axis=0), X[holdout_count:].std(axis=0)
    y_mean, y_std = y[holdout_count:].mean(), y[holdout_count:].std()
    X, y = (X - X_mean) / X_std, (y - y_mean) / y_std
    keras.utils.set_random_seed(0)
    hidden_layers = [keras.layers.Dense(units, options.activation) for units in options.layers]
    model = keras.Sequential([keras.Input(X.shape[1:]), *hidden_layers, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(plan.learning_rate), "mse")
    stopping = keras.callbacks.EarlyStopping(patience=options.patience, restore_best_weights=True)
    model.fit(
        X[holdout_count:],
        y[holdout_count:],
        plan.batch_size,
        plan.step_limit // plan.steps_per_epoch,
        verbose=0,
        callbacks=[stopping],
        validation_data=(X[:holdout_count], y[:holdout_count]),
    )
    return np.asarray(model((X_new - X_mean) / X_std))[:, 0] * y_std + y_mean


def cross_validate_baselines(X, y, folds):
    """Return each model's mean squared error, averaged over `folds`."""
    fold_errors = defaultdict(list)
    for fold in folds:
        X_train, y_train = X[fold.training_indices], y[fold.training_indices]
        X_new, y_new = X[fold.validation_indices], y[fold.validation_indices]
        predictions = {
            name: estimator.fit(X_train, y_train).predict(X_new)
            for name, estimator in create_baseline_estimators().items()
        }
        holdout_count = round(0.2 * len(y_train))
        predictions["Gradient boosting"] = predict_boosting(X_train, y_train, holdout_count, X_new)
        predictions["Neural network"] = predict_network(X_train, y_train, holdout_count, X_new)
        for name, values in predictions.items():
            fold_errors[name].append(np.mean(np.square(values - y_new)))
    return {name: np.mean(errors) for name, errors in fold_errors.items()}


def main():
    path = Path(os.environ["REGSTUDIO_REFERENCE_DATA"], "real", "winequality-red.csv")
    dataset = open_file(path, ReadOptions()).data
    design, folds = build_design(dataset), build_cv_folds(dataset).folds
    start_time = time.perf_counter()
    comparison = rank_models(dataset)
    seconds = time.perf_counter() - start_time
    start_time = time.perf_counter()
    baseline_errors = cross_validate_baselines(design.X, design.y, folds)
    baseline_seconds = time.perf_counter() - start_time
    assert {entry.candidate.label for entry in comparison.ranked_entries} == set(baseline_errors)
    for entry in comparison.ranked_entries:
        label = entry.candidate.label
        print(f"{label:<22} MSE {entry.error:.4f} vs {baseline_errors[label]:.4f}")
    label = "Try all / scikit-learn and Keras, wine quality"
    print_timing(label, seconds, baseline_seconds, max_slowdown=0.5)


if __name__ == "__main__":
    main()
