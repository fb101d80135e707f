"""The scripts of trees and constants under families other than the gaussian."""

import pytest

from regstudio.models.catalog import MODELS
from tests.export.test_script import assert_script_matches_run
from tests.models.test_tree_families import SETUPS, create_design
from tests.models.test_trees import train_model


@pytest.mark.parametrize(
    ("model", "options", "name", "setup"),
    [
        *(("boosting", {"steps": 6}, name, {}) for name in SETUPS),
        ("boosting", {"steps": 6}, "binary", {"weights": "w"}),
        ("boosting", {"steps": 0}, "quantile", {}),
        *(("forest", {"trees": 4}, name, {}) for name in ("binary", "exposure", "gamma")),
        ("mean", {}, "trials", {"link": "probit"}),
        ("mean", {}, "quantile", {"weights": "w"}),
    ],
)
def test_script_reproduces_run(model, options, name, setup, tmp_path):
    estimator_type = MODELS[model]
    design = create_design(name, **setup)
    run = train_model(estimator_type, design, estimator_type.options_type(**options))
    assert_script_matches_run(run, tmp_path, 1e-6)
