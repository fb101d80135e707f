import os
import subprocess
import sys

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.export.catalog import DOCUMENTS
from regstudio.export.destination import Destination
from regstudio.figures.scene import Scene
from tests.export import runs


def export_script(run, path):
    DOCUMENTS["script"].write(Scene.from_final_step(run), Destination(path))


def run_script(path, **environment):
    command, environment = [sys.executable, path], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode()


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_unrelated_table_is_not_overwritten(tmp_path):
    (tmp_path / "g.rows.csv").write_text("mine")
    export_script(runs.train_model(runs.make_simple_table()), tmp_path / "g.py")
    assert (tmp_path / "g.rows.csv").read_text() == "mine"
    assert "train: MSE" in run_script(tmp_path / "g.py")


def test_script_table_is_replaced_unless_edited(tmp_path):
    for row_count in (30, 40):
        export_script(runs.train_model(runs.make_simple_table(row_count)), tmp_path / "g.py")
    assert list_names(tmp_path) == ["g.py", "g.rows.csv"]
    edited = (tmp_path / "g.rows.csv").read_text() + "1,2,3,train\n"
    (tmp_path / "g.rows.csv").write_text(edited)
    export_script(runs.train_model(runs.make_simple_table()), tmp_path / "g.py")
    assert list_names(tmp_path) == ["g.py", "g.rows-2.csv", "g.rows.csv"]
    assert (tmp_path / "g.rows.csv").read_text() == edited


def test_script_prints_utf8_under_legacy_code_page(tmp_path):
    export_script(runs.train_model(runs.make_table(Δt=[1, 2, 3], y=[2, 4, 6])), tmp_path / "g.py")
    assert "Δt = 2" in run_script(tmp_path / "g.py", PYTHONIOENCODING="cp1252")


@pytest.mark.parametrize("transform", ["log", "sqrt"])
def test_script_reproduces_error_weights_and_smearing_without_intercept(transform, tmp_path):
    x, y, sigma = np.random.default_rng(0).uniform(1, 3, (3, 30))
    table = runs.make_table(g=list("abc" * 10), x=x, w=sigma, y=y)
    run = runs.train_model(table, errors="w", intercept=False, **{transform: ("y",)})
    export_script(run, tmp_path / "g.py")
    printed_mse = run_script(tmp_path / "g.py").split("MSE ")[1].split(",")[0]
    assert float(printed_mse) == pytest.approx(get_fit_result(run, 0).scores[Partition.TRAIN].mse)
