"""The contract that every model in the catalog must satisfy."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.prediction import predict_rows
from regstudio.cli.summary import build_json_summary
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from regstudio.project.summary import format_text_summary
from regstudio.training.loop import TrainingLoop
from tests.factories import make_numeric_table
from tests.fitting import configure_project, fit_model

FAST_OPTIONS = {
    "network": {"epochs": 4, "layers": (4,)},
    "forest": {"trees": 5},
    "boosting": {"steps": 8},
    "huber": {"penalty": 0.01},
}
DESCENT_OPTIONS = {"solver": "descent", "steps": 25, "batch_size": 16}
CONFIGURATIONS = {name: (name, FAST_OPTIONS.get(name, {})) for name in MODELS}
CONFIGURATIONS |= {f"{name} by descent": (name, DESCENT_OPTIONS) for name in ("linear", "formula")}
HOLDOUT_SETUP = {
    "target": "y",
    "features": ("u", "v"),
    "validation": 0.2,
    "test": 0.2,
    "split": "order",
}

_generator = np.random.default_rng(0)
U, V, NOISE = _generator.normal(size=(3, 60))
Y = 2 * U - V + NOISE / 2
EDGE_CASE_COLUMNS = {
    "one row": {"u": U[:1], "y": Y[:1]},
    "two rows": {"u": U[:2], "y": Y[:2]},
    "more terms than rows": {f"x{i}": _generator.normal(size=8) for i in range(12)} | {"y": Y[:8]},
    "constant target": {"u": U, "y": np.full(60, 0.1)},
    "constant, copied and rare columns": {
        "u": U,
        "copy": U,
        "constant": np.full(60, 7.0),
        "rare": np.arange(60) == 3,
        "y": Y,
    },
    "exact fit": {"u": U, "y": 3 * U + 1},
    "huge offsets": {"u": 1.7e12 + 1e3 * U, "y": 1e9 + Y},
    "tiny values": {"u": 1e-120 * U, "y": 1e-120 * Y},
    "huge values": {"u": 1e120 * U, "y": 1e120 * Y},
    "too large to square": {"u": U, "y": 1e200 * Y},
    "heavy tails": {"u": U / V**3, "y": Y / NOISE**3},
}


@pytest.fixture(params=CONFIGURATIONS)
def configuration(request):
    """A model name and its options."""
    model, options = CONFIGURATIONS[request.param]
    if reason := MODELS[model].get_unavailable_reason():
        pytest.skip(reason)
    return model, options


def fit_configuration(configuration, setup=HOLDOUT_SETUP, **columns):
    model, options = configuration
    table = make_numeric_table(**{"u": U, "v": V, "y": Y} | columns)
    return fit_model(table, model, setup, **options)


def predict_training_rows(run):
    return run.predict(run.design.X[run.design.get_slice(Partition.TRAIN)], run.final_step)


def test_result_is_independent_of_chunk_size(configuration):
    model, options = configuration
    expected = fit_configuration(configuration)
    project = configure_project(make_numeric_table(u=U, v=V, y=Y), model, HOLDOUT_SETUP, **options)
    training = TrainingLoop(project.build_estimator())
    while not training.run.has_ended:
        training.advance_steps(1)
    actual = training.run
    assert (actual.outcome, actual.final_step) == (expected.outcome, expected.final_step)
    np.testing.assert_array_equal(actual.recording.loss.values, expected.recording.loss.values)
    np.testing.assert_array_equal(predict_training_rows(actual), predict_training_rows(expected))


def test_new_estimator_predicts_single_rows_from_recording(configuration):
    run = fit_configuration(configuration)
    X, parameters = run.design.X, run.get_parameters(run.final_step)
    estimator = type(run.estimator)(run.design, run.estimator.options)
    expected = get_fit_result(run).get_fitted_values()
    actual = [
        estimator.build_predictor(parameters, run.recording.series)(row[None])[0] for row in X
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_fit_is_independent_of_test_rows(configuration):
    run, is_test_row = fit_configuration(configuration), np.arange(60) >= 48
    modified_run = fit_configuration(
        configuration, u=np.where(is_test_row, 1e3 * V, U), y=np.where(is_test_row, -1e3, Y)
    )
    assert run.design.row_counts == (36, 12, 12)
    np.testing.assert_array_equal(predict_training_rows(modified_run), predict_training_rows(run))
    np.testing.assert_array_equal(
        modified_run.recording.validation.values, run.recording.validation.values
    )


def test_training_loss_is_independent_of_validation_rows(configuration):
    run, is_held_out = fit_configuration(configuration), np.arange(60) >= 36
    modified_run = fit_configuration(
        configuration, u=np.where(is_held_out, 2 * V, U), y=np.where(is_held_out, 5, Y)
    )
    step_count = min(run.last_step, modified_run.last_step) + 1
    np.testing.assert_array_equal(
        run.recording.loss.values[:step_count], modified_run.recording.loss.values[:step_count]
    )


def test_predictions_are_scale_equivariant(configuration):
    run = fit_configuration(configuration)
    modified_run = fit_configuration(configuration, u=U * 2.0**-40, v=V * 2.0**30, y=Y * 2.0**20)
    np.testing.assert_allclose(
        predict_training_rows(modified_run) / 2.0**20, predict_training_rows(run), atol=1e-4
    )


def test_predictions_are_invariant_to_weight_scale(configuration):
    setup, weights = HOLDOUT_SETUP | {"weights": "w"}, np.exp(NOISE)
    with pytest.raises(InputError, match="weights"):
        fit_configuration(configuration, setup, w=weights * 1e300)
    model, _ = configuration
    if MODELS[model].supports_weights:
        run = fit_configuration(configuration, setup, w=weights)
        modified_run = fit_configuration(configuration, setup, w=weights * 2.0**-40)
        np.testing.assert_allclose(
            predict_training_rows(modified_run), predict_training_rows(run), atol=1e-6
        )
        assert not np.allclose(
            predict_training_rows(run), predict_training_rows(fit_configuration(configuration))
        )


def test_live_run_figures_are_independent_of_test_rows(configuration):
    def serialize_figures(**columns):
        run = replace(fit_configuration(configuration, **columns), outcome=None, message="")
        scene = Scene(run.estimator, run, run.last_step, (run,))
        with np.printoptions(threshold=10**5, precision=4):
            texts = {name: repr(pane.build_figure(scene)) for name, pane in PANES.items()}
        return {name: re.sub(" at 0x[0-9a-fA-F]+", "", text) for name, text in texts.items()}

    is_test_row = np.arange(60) >= 48
    expected = serialize_figures()
    actual = serialize_figures(
        u=np.where(is_test_row, 1e3 * V, U), y=np.where(is_test_row, -1e3, Y)
    )
    assert [name for name in PANES if actual[name] != expected[name]] == []


@pytest.mark.parametrize("name", EDGE_CASE_COLUMNS)
def test_edge_case_gives_finite_result_or_input_error(configuration, name):
    model, options = configuration
    table = make_numeric_table(**EDGE_CASE_COLUMNS[name])
    setup = {"target": "y", "features": table.column_names[:-1]}
    try:
        run = fit_model(table, model, setup, **options)
    except InputError:
        assert name in ("one row", "two rows", "more terms than rows", "too large to square")
        return
    assert run.outcome not in ("diverged", "failed"), run.message
    assert np.isfinite(predict_rows(run, table).values).all()
    assert json.dumps(build_json_summary(run), allow_nan=False)
    assert not {"nan", "inf"} & set(format_text_summary(run).split())
