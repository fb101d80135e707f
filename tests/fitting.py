"""Completed runs of any model, and the NIST reference datasets."""

import json
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.reading import read_table
from regstudio.data.setup import Dataset, Setup
from regstudio.models.catalog import MODELS
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop


def configure_project(table, model="linear", setup=None, **options):
    project = Project(Dataset(table, Setup(**(setup or {}))))
    return project.with_model(model, MODELS[model].options_type().with_implied_values(**options))


def fit_model(table, model="linear", setup=None, **options):
    estimator = configure_project(table, model, setup, **options).build_estimator()
    return TrainingLoop(estimator).run_to_completion()


def get_final_coefficients(run):
    values = run.compute_coefficients(run.final_step).tolist()
    return dict(zip(run.estimator.coefficient_names, values, strict=True))


def count_correct_digits(actual, certified):
    """Return the minimum log relative error of `actual`, NIST's measure, clipped to [0, 15]."""
    actual, certified = np.asarray(actual, float), np.asarray(certified, float)
    errors = np.abs(actual - certified) / np.where(certified == 0, 1, np.abs(certified))
    max_error = np.nan_to_num(errors, nan=1).max()
    return float(-np.log10(np.clip(max_error, 1e-15, 1))) + 0.0


@dataclass
class NistDataset:
    metadata: dict
    table: object

    @classmethod
    def load_all(cls, directory):
        return [
            cls(json.loads(path.read_text()), read_table(path.with_suffix(".csv")))
            for path in sorted(directory.glob("*.json"))
        ]

    def fit_linear(self):
        model = self.metadata["model"]
        setup = {"target": "y", "features": tuple(model["features"])}
        return fit_model(
            self.table, setup=setup, degree=model["degree"], intercept=model["intercept"]
        )

    def fit_formula(self, start_key):
        metadata = self.metadata
        values = zip(metadata["parameter_names"], metadata[start_key], strict=True)
        setup = {"target": "y", "log": ("y",) if metadata.get("response") == "log(y)" else ()}
        text = ", ".join(f"{name}={value!r}" for name, value in values)
        return fit_model(self.table, "formula", setup, formula=metadata["model"], start=text)

    def count_run_digits(self, run):
        """Return the correct digit counts of the coefficients and of their standard errors."""
        names, inference = run.estimator.coefficient_names, get_fit_result(run).inference
        certified_names = self.metadata["parameter_names"]
        order = (
            [names.index(name) for name in certified_names]
            if certified_names[0] in names
            else slice(None)
        )
        coefficient_digits = count_correct_digits(
            run.compute_coefficients(run.final_step)[order], self.metadata["parameters"]
        )
        error_digits = inference and count_correct_digits(
            inference.standard_errors[order], self.metadata["standard_errors"]
        )
        return coefficient_digits, error_digits or 0.0
