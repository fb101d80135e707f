import math

import numpy as np
import pytest

from regstudio.data.reading import ReadOptions
from regstudio.data.setup import Setup
from regstudio.project.opening import open_file
from regstudio.training.loop import TrainingLoop


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project with every column type, exclusions, an early-stopping run and a branch of it."""
    path = tmp_path_factory.mktemp("source") / "plants.csv"
    rows = [
        f"{'aüb'[i % 3]};2024-01-{i % 28 + 1:02};00{i};{i % 7 + 1};{'' if i == 4 else i % 5};"
        f"{3 * (i % 7) + math.sin(i):.3f}"
        for i in range(40)
    ]
    path.write_text("\n".join(["site;day;code;x;z;y", *rows]), "utf-8")
    project = open_file(path, ReadOptions(missing_codes=("-999",)))
    project = project.with_setup(Setup(log=("x",), missing="impute")).with_excluded_rows(
        np.array([2, 9]), True
    )
    project = project.with_options(
        solver="descent", optimizer="adam", early_stopping=True, steps=30
    )
    first = TrainingLoop(project.build_estimator(), 1).run_to_completion()
    project = project.with_options(learning_rate=0.01)
    branch = TrainingLoop(project.build_estimator(first.design), 2, (first, 10)).run_to_completion()
    return project.with_run(first).with_run(branch)
