"""A new model or family needs only its own definition and an entry in its catalog."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import statsmodels.api as sm

import regstudio
from regstudio.__main__ import main
from regstudio.data.partitions import Partition
from regstudio.data.setup import Setup
from regstudio.families.base import Family, Scores
from regstudio.families.catalog import FAMILIES
from regstudio.families.links import LOG_LINK
from regstudio.families.loss import Loss
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from regstudio.models.mean import record_single_step
from regstudio.options import get_declared_options
from regstudio.project.configuration import MODEL_OPTION
from regstudio.project.file import load_project
from regstudio.training.estimator import Estimator, Progress
from regstudio.training.settings import ModelOptions


class MedianEstimator(Estimator[ModelOptions]):
    name = method_label = "median"
    label = "Median"
    options_type = ModelOptions

    def iterate_fit(self, state):
        median = np.median(self.design.y[self.design.get_slice(Partition.TRAIN)])
        yield Progress(record_single_step(self.design, 0, median, median), "solved")

    def build_predictor(self, parameters, series):
        return lambda X: np.full(len(X), parameters[0])


def compute_inverse_gaussian_deviance(y, eta, delta, xp):
    return (y * xp.exp(-eta) - 1) ** 2 / y


def differentiate_inverse_gaussian_deviance(y, eta, delta, xp):
    return 2 * (1 - y * xp.exp(-eta)) * xp.exp(-eta)


@dataclass(frozen=True)
class InverseGaussianScores(Scores):
    deviance: float
    labels = ("deviance",)

    @classmethod
    def from_predictions(cls, y, mu, weights=None):
        deviances = compute_inverse_gaussian_deviance(y, np.log(mu), None, np)
        return cls(float(np.average(deviances, weights=weights)))


class InverseGaussianFamily(Family):
    name, label = "inverse-gaussian", "Inverse Gaussian"
    losses: ClassVar = {
        LOG_LINK: Loss(
            "deviance",
            "deviance",
            compute_inverse_gaussian_deviance,
            differentiate_inverse_gaussian_deviance,
        )
    }
    scores_type = InverseGaussianScores

    def compute_variance(self, mu, delta=None):
        return mu**3


@pytest.fixture
def sample(tmp_path, monkeypatch):
    """Register both extensions, and write sample.csv to the working directory."""
    monkeypatch.setitem(MODELS, "median", MedianEstimator)
    monkeypatch.setitem(MODEL_OPTION.choices, "median", "Median")
    monkeypatch.setitem(FAMILIES, "inverse-gaussian", InverseGaussianFamily)
    monkeypatch.setitem(get_declared_options(Setup)["family"].choices, "inverse-gaussian", "")
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    x = generator.uniform(-1, 1, 80)
    y = generator.wald(np.exp(0.5 + x), 20)
    np.savetxt("sample.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")
    return x, y


def fit_and_export(arguments, capsys):
    """Run `fit` with every general output, draw every pane, and return the JSON summary."""
    outputs = "--json --save a.regstudio --report a.html --history h.csv --predictions p.csv"
    assert main(["fit", "sample.csv", *arguments.split(), *outputs.split()]) == 0
    scene = Scene.from_final_step(load_project(Path("a.regstudio")).runs[0])
    figures = [pane.build_figure(scene) for pane in PANES.values() if pane.is_applicable(scene)]
    assert sum(bool(figure.plots) for figure in figures) >= 6
    return json.loads(capsys.readouterr().out)


def test_registered_model_fits_saves_and_predicts(sample, capsys):
    summary = fit_and_export("--model median", capsys)
    _, y = sample
    assert summary["metrics"]["train"]["mae"] == pytest.approx(np.abs(y - np.median(y)).mean())
    assert regstudio.load("a.regstudio").predict({"x": [0.3]}) == [np.median(y)]


@pytest.mark.parametrize("solver", ["exact", "descent"])
def test_registered_family_matches_statsmodels(sample, capsys, solver):
    summary = fit_and_export(f"--family inverse-gaussian --solver {solver}", capsys)
    x, y = sample
    expected = sm.GLM(
        y, sm.add_constant(x), sm.families.InverseGaussian(sm.families.links.Log())
    ).fit(tol=1e-14)
    assert [row["value"] for row in summary["coefficients"]] == pytest.approx(expected.params)
    assert summary["metrics"]["train"] == {"deviance": pytest.approx(expected.deviance / len(y))}
    assert (summary["family"], summary["equation"][:8]) == ("inverse-gaussian", "log(y) =")
    predictions = regstudio.load("a.regstudio").predict({"x": x})
    assert predictions == pytest.approx(expected.fittedvalues)


@pytest.mark.parametrize("model", ["huber", "ridge"])
def test_least_squares_solver_refuses_another_family(sample, model):
    with pytest.raises(regstudio.InputError, match="does not fit the inverse-gaussian family"):
        regstudio.fit("sample.csv", model=model, family="inverse-gaussian")
