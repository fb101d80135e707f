"""Scripts and Keras files of networks with a family, and the losses of a script's descent."""

import numpy as np
import pytest

from regstudio.export.keras_file import build_model, create_model_spec
from regstudio.export.script.losses import add_loss_code
from regstudio.export.script.source import SourceBuilder
from regstudio.models.catalog import create_estimator
from regstudio.models.unpenalized import LinearOptions
from regstudio.training.recording import Recording
from regstudio.training.run import Run
from tests.export.test_keras_file import keras  # noqa: F401 - a fixture
from tests.export.test_script import assert_script_matches_run
from tests.models.network.networks import make_family_design, train_network

pytestmark = pytest.mark.filterwarnings("ignore:::keras", "ignore:::tensorflow")


@pytest.mark.parametrize("case", ["trials", "exposure"])
def test_script_and_keras_file_predict_the_mean(keras, case, tmp_path):  # noqa: F811
    design = make_family_design(case)
    run = train_network(design, optimizer="plain", learning_rate=0.2, epochs=3)
    assert_script_matches_run(run, tmp_path, 1e-4)
    model = build_model(create_model_spec(run, run.last_step))
    assert np.asarray(model(design.X))[:, 0] == pytest.approx(run.predict(design.X, run.last_step))


@pytest.mark.parametrize(
    ("case", "setup"),
    [
        ("trials", {}),
        ("binary", {"link": "probit"}),
        ("exposure", {}),
        ("exposure", {"link": "identity"}),
        ("exposure", {"family": "negative-binomial"}),
        ("gamma", {}),
        ("gamma", {"link": "identity"}),
        ("gamma", {"family": "gaussian", "link": "log"}),
        ("quantile", {}),
    ],
)
def test_descent_loss_code_matches_the_family(case, setup):
    design = make_family_design(case, **setup)
    estimator = create_estimator("linear", design, LinearOptions(solver="descent"))
    source, family = SourceBuilder(), design.family
    code = add_loss_code(source, Run(1, estimator, Recording(), np.arange(0)), "output", 1.0)
    source.add_block(*code.definitions, f"values, slopes = {code.value}, {code.derivative} * 1")
    eta = family.link.compute_eta(design.y.mean() * np.linspace(0.5, 1.5, len(design.y)))
    namespace = {"output": eta, "y": design.y, "sizes": design.sizes, "rows": slice(None)}
    exec(source.to_text(""), namespace)
    loss, arguments = family.likelihood_loss, (design.y, eta, namespace.get("theta"), np)
    assert namespace["values"] == pytest.approx(loss.compute_value(*arguments))
    assert namespace["slopes"] == pytest.approx(loss.compute_derivative(*arguments))
