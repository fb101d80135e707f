"""Correct digits on NIST's reference datasets, compared with statsmodels, scikit-learn and SciPy.

Prints the tables of resources/manual/accuracy.md. Every library uses its default settings.
"""

import os
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import scipy.linalg
import statsmodels.api as sm
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression

from regstudio.models.formula.parser import SymbolTable, parse_formula
from tests.fitting import NistDataset, count_correct_digits


def print_row(*cells):
    texts = (
        f"{np.floor(10 * cell) / 10:.1f}" if isinstance(cell, float) else str(cell)
        for cell in cells
    )
    print("| " + " | ".join(texts) + " |")


def print_header(*cells):
    print()
    print_row(*cells)
    print_row("---", *["---:"] * (len(cells) - 1))


def count_linear_digits(dataset):
    """Return the digit counts of five solvers' coefficients, then of three's standard errors."""
    metadata, model = dataset.metadata, dataset.metadata["model"]
    y, has_intercept = dataset.table.get_column("y").values, model["intercept"]
    features = [dataset.table.get_column(name).values for name in model["features"]]
    X = np.column_stack([x**power for x in features for power in range(1, model["degree"] + 1)])
    design_matrix = sm.add_constant(X) if has_intercept else X
    ols_results = [sm.OLS(y, design_matrix).fit(), sm.OLS(y, design_matrix).fit(method="qr")]
    regressor = LinearRegression(fit_intercept=has_intercept).fit(X, y)
    baseline_coefficients = (
        *(result.params for result in ols_results),
        np.append([regressor.intercept_] * has_intercept, regressor.coef_),
        scipy.linalg.lstsq(design_matrix, y)[0],
    )
    coefficient_digits, error_digits = dataset.count_run_digits(dataset.fit_linear())
    return [
        coefficient_digits,
        *(count_correct_digits(values, metadata["parameters"]) for values in baseline_coefficients),
        error_digits,
        *(count_correct_digits(result.bse, metadata["standard_errors"]) for result in ols_results),
    ]


def count_curve_fit_digits(dataset, start_key):
    metadata = dataset.metadata
    names, features = metadata["parameter_names"], metadata["features"]
    symbols = SymbolTable(features, features)
    expression = parse_formula(metadata["model"], symbols).with_columns(features)
    order = [names.index(name) for name in expression.parameters]
    X = np.column_stack([dataset.table.get_column(name).values for name in features])
    y = dataset.table.get_column("y").values
    y = np.log(y) if metadata.get("response") == "log(y)" else y

    def compute_curve(X, *parameters):
        return expression.compute_values(np.array(parameters)[order], X)

    try:
        estimates, _ = curve_fit(compute_curve, X, y, metadata[start_key])
    except RuntimeError:
        return 0.0
    return count_correct_digits(estimates, metadata["parameters"])


def print_linear_tables(datasets):
    rows = {dataset.metadata["name"]: count_linear_digits(dataset) for dataset in datasets}
    rows["**Worst**"] = np.min(list(rows.values()), axis=0).tolist()
    solvers = ("regstudio", "statsmodels", "statsmodels, QR", "scikit-learn", "SciPy")
    print_header("Coefficients", *solvers)
    for name, row in rows.items():
        print_row(name, *row[:5])
    print_header("Standard errors", *solvers[:3])
    for name, row in rows.items():
        print_row(name, *row[5:])


def print_nonlinear_table(datasets):
    start_keys, rows = ("start1", "start2"), []
    labels = [f"{solver}, start {number}" for solver in ("regstudio", "SciPy") for number in (1, 2)]
    print_header("Parameters", *labels)
    for dataset in datasets:
        digits = [dataset.count_run_digits(dataset.fit_formula(key))[0] for key in start_keys]
        rows.append([*digits, *(count_curve_fit_digits(dataset, key) for key in start_keys)])
        print_row(dataset.metadata["name"], *rows[-1])
    print_row("**Worst**", *np.min(rows, axis=0).tolist())
    for min_digits in (4, 6):
        dataset_counts = (np.array(rows) >= min_digits).sum(axis=0)
        print_row(f"**Sets with {min_digits} digits or more**", *dataset_counts)


def main():
    warnings.simplefilter("ignore")
    nist_directory = Path(os.environ["REGSTUDIO_REFERENCE_DATA"]) / "nist"
    print(", ".join(f"{name} {version(name)}" for name in ("statsmodels", "scikit-learn", "scipy")))
    print_linear_tables(NistDataset.load_all(nist_directory / "linear"))
    print_nonlinear_table(NistDataset.load_all(nist_directory / "nonlinear"))


if __name__ == "__main__":
    main()
