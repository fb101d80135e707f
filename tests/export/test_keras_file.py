import os
import signal
from dataclasses import replace

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.export import keras_file
from regstudio.export.catalog import DOCUMENTS
from regstudio.export.destination import Destination
from regstudio.export.keras_file import build_model, create_model_spec
from regstudio.models.network.process import ChildProcess, get_shared_child
from tests.export import runs

pytestmark = pytest.mark.filterwarnings("ignore:::keras", "ignore:::tensorflow")


@pytest.fixture
def keras(keras):
    policy = keras.config.dtype_policy()
    yield keras
    keras.config.set_dtype_policy(policy)


def test_saved_model_reproduces_predictions_from_raw_columns(keras, tmp_path):
    scene = runs.get_default_scene("network")
    DOCUMENTS["keras"].write(scene, Destination(tmp_path / "a.keras"))
    model = keras.saving.load_model(tmp_path / "a.keras")
    design = scene.design
    size, price, kind, day, _ = (
        column.values[design.row_indices] for column in design.source.table.columns
    )
    labels = np.array(sorted(runs.LEVELS), object)[kind.astype(int)]
    predicted = model.predict([size, price, labels, day / 86400], verbose=0)[:, 0]
    assert predicted == pytest.approx(scene.run.predict(design.X, scene.step), rel=1e-6)


def test_saved_model_applies_transforms_and_imputation_in_float64(keras, tmp_path):
    timestamps, z = 1.7e9 + np.arange(40.0), np.linspace(1, 9, 40)
    z[4] = np.nan
    data = runs.make_table(stamp=timestamps, z=z, y=np.exp(np.sin(timestamps / 9)))
    run = runs.train_model(data, "network", layers=(4,), steps=9, log=("z", "y"), missing="impute")
    build_model(create_model_spec(run, 9)).save(tmp_path / "a.keras")
    keras.config.set_dtype_policy("float32")
    model = keras.saving.load_model(tmp_path / "a.keras")
    expected = get_fit_result(run, 9).predict_mean(run.design.encode_rows(data))
    assert np.asarray(model(np.column_stack([timestamps, z])))[:, 0] == pytest.approx(
        expected, rel=1e-6
    )


def test_saved_model_imputes_missing_level(keras, tmp_path):
    kind, y = runs.make_table(kind=["고령", "b", "b", "c"] * 5, y=np.arange(20) % 4).columns
    data = Table.from_columns("t", (replace(kind, values=np.r_[np.nan, kind.values[1:]]), y))
    run = runs.train_model(data, "network", layers=(), steps=9, missing="impute", sqrt=("y",))
    build_model(create_model_spec(run, 9)).save(tmp_path / "a.keras")
    model = keras.saving.load_model(tmp_path / "a.keras")
    actual = model.predict([np.array(["", "b", "b", "c", "고령"], object)], verbose=0)[:, 0]
    expected = get_fit_result(run, 9).predict_mean(run.design.encode_rows(data)[:5])
    assert actual == pytest.approx(expected, rel=1e-6)


@pytest.fixture
def export_children(monkeypatch):
    """The child processes that the export starts."""
    children = []

    def start_child(service_type):
        children.append(ChildProcess(service_type))
        return children[-1]

    monkeypatch.setattr(keras_file, "ChildProcess", start_child)
    return children


def export_network(path, on_progress=lambda fraction: None):
    scene = runs.get_default_scene("network")
    keras_file.write_keras(scene.run, scene.step, Destination(path, on_progress=on_progress))


def test_cancellation_closes_only_the_export_child(export_children, tmp_path):
    def cancel_export(fraction):
        if fraction > 0:
            raise KeyboardInterrupt

    training_child = get_shared_child()
    with pytest.raises(KeyboardInterrupt):
        export_network(tmp_path / "a.keras", cancel_export)
    assert [child.is_usable for child in export_children] == [False]
    assert training_child.is_usable
    assert not list(tmp_path.iterdir())


def test_child_exit_raises_input_error_with_exit_code(export_children, tmp_path):
    def terminate_child(fraction):
        if fraction == 0:
            os.kill(export_children[0].pid, signal.SIGTERM)

    with pytest.raises(InputError, match=r"could not save.*exit code -?15.*memory\.$"):
        export_network(tmp_path / "a.keras", terminate_child)
    assert not list(tmp_path.iterdir())


def test_child_exception_raises_input_error_with_cause(monkeypatch, tmp_path):
    def create_invalid_spec(run, step):
        return replace(create_model_spec(run, step), activation="unknown_activation")

    monkeypatch.setattr(keras_file, "create_model_spec", create_invalid_spec)
    with pytest.raises(InputError, match=r"could not save.*ValueError.*unknown_activation"):
        export_network(tmp_path / "a.keras")
    assert not list(tmp_path.iterdir())
