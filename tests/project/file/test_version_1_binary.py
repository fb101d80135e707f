"""Format 1 fitted a target of 0 and 1 by least squares. The expected values are its output."""

from pathlib import Path

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.project.file import load_project, save_project
from regstudio.training.loop import TrainingLoop
from tests.fitting import get_final_coefficients


def test_saved_and_new_runs_keep_least_squares_and_the_test_rows(tmp_path):
    project = load_project(Path(__file__).with_name("version-1-binary.regstudio"))
    save_project(project, tmp_path / "saved.regstudio")
    project = load_project(tmp_path / "saved.regstudio")
    new_run = TrainingLoop(project.build_estimator()).run_to_completion()
    assert np.array_equal(new_run.design.row_ids, project.runs[0].design.row_ids)
    for run in (project.runs[0], new_run):
        assert get_final_coefficients(run) == pytest.approx(
            {"intercept": -0.0393865458348, "x": 0.1389566631811}
        )
        assert get_fit_result(run).scores[Partition.TEST].mse == pytest.approx(0.0836094621943)
