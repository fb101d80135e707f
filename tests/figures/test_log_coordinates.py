"""The rows of the log, against gradient descent written out in NumPy."""

import re
from dataclasses import replace

import numpy as np
import pytest

from regstudio.analysis.step_log import StepLog
from regstudio.export.page_layout import View
from regstudio.export.style import Style
from regstudio.figures.catalog import PANES
from regstudio.figures.log import LogTable
from regstudio.figures.scene import Scene
from regstudio.training.recording import Recording, Track
from regstudio.training.run import RunSegment
from tests.export.test_figure import render_texts
from tests.factories import create_descent_training, make_design, make_linear_data
from tests.figures.cases import make_case
from tests.figures.coordinates import assert_close, draw_plot, get_layer, mark_covered


def draw_table(run, step, **options):
    return get_layer(draw_plot("log", Scene(run.estimator, run, step, (run,)), **options), LogTable)


def compute_all_values(log):
    return log.compute_values(range(log.row_count))


def make_batch_run(step_count, batch_size=4):
    """Return a run on 10 rows whose batch loss and both parameters equal the step."""
    X, y = make_linear_data(0)
    run = create_descent_training(
        make_design(X[:10, :1], y[:10]), batch_size=batch_size, loss="mae", standardize=False
    ).run_to_completion()
    steps = np.arange(step_count + 1)
    values = steps.astype(float)
    recording = Recording(Track(steps, values), Track(steps, np.c_[values, values]))
    return replace(run, recording=recording, memo={})


@mark_covered("log")
def test_rows_match_gradient_descent():
    case = make_case("simple", solver="descent", steps=6, learning_rate=0.01, standardize=False)
    validation_rows = case.get_rows("validation")
    X, y = case.encode_rows(case.training), case.get_target(case.training)
    validation_X, validation_y = case.encode_rows(validation_rows), case.get_target(validation_rows)
    coefficients, expected = np.zeros(2), []
    for step in range(7):
        errors, validation_errors = X @ coefficients - y, validation_X @ coefficients - validation_y
        expected.append(
            [step, *coefficients[::-1], np.mean(errors**2), np.mean(validation_errors**2)]
        )
        coefficients = coefficients - 0.01 * 2 * X.T @ errors / len(y)
    table = draw_table(case.run, 4)
    assert table.log.headers == ("step", "w", "b", "loss", "validation loss")
    assert table.cursor_row == 4
    assert_close(compute_all_values(table.log), expected)


@mark_covered("log", "rows")
def test_epoch_rows_hold_the_row_weighted_mean_batch_loss():
    run = make_batch_run(8)
    table = draw_table(run, 5)
    assert table.log.headers == ("epoch", "w", "b", "loss")
    assert table.cursor_row == 1
    losses = [0, *(np.average(steps, weights=[4, 4, 2]) for steps in ([0, 1, 2], [3, 4, 5])), 6.5]
    assert_close(compute_all_values(table.log), np.c_[0:4, [0, 3, 6, 8], [0, 3, 6, 8], losses])
    step_table = draw_table(run, 5, rows="step")
    assert step_table.log.headers == ("step", "w", "b", "batch loss")
    assert (step_table.cursor_row, step_table.log.row_count) == (5, 9)


@pytest.mark.parametrize(
    ("outcome", "expected_steps"), [("stopped", [0, 3, 4, 5, 10, 12]), (None, [0, 3, 4, 5, 10])]
)
def test_epoch_rows_follow_the_batch_size_of_each_segment(outcome, expected_steps):
    segment = RunSegment(4, make_batch_run(4).estimator)
    log = StepLog(replace(make_batch_run(12, 2), segments=(segment,), outcome=outcome), True)
    assert list(map(log.get_step, range(log.row_count))) == expected_steps
    expected_rows = np.searchsorted(expected_steps, range(13), side="right") - 1
    assert list(map(log.find_row, range(13))) == expected_rows.tolist()
    assert_close(log.compute_values(range(2, 5))[:, [0, 3]], [[2, 3], [2, 4], [3, 7]])


def test_penalized_run_has_a_row_per_penalty():
    run = make_case("simple", "ridge", penalty=0.5).run
    table = draw_table(run, 0)
    values = compute_all_values(table.log)
    assert table.log.headers[:3] == ("penalty", "w", "b")
    assert len(values) > 10
    assert (np.diff(values[:, 0]) > 0).all()
    assert_close(values[table.cursor_row, :3], [0.5, *run.compute_coefficients(0)[::-1]])


def test_unrecorded_values_are_empty():
    run = make_batch_run(4)
    recording = replace(run.recording, snapshots=run.recording.snapshots[::2])
    log = StepLog(replace(run, recording=recording), False)
    texts = log.format_column(1, compute_all_values(log)[:, 1])
    assert texts == ["0.0000", "", "2.0000", "", "4.0000"]


@pytest.mark.parametrize("learning_rate", [0.01, 5])
def test_each_column_has_one_number_format(learning_rate):
    run = make_case("simple", solver="descent", learning_rate=learning_rate).run
    log = StepLog(run, False)
    for column, values in list(enumerate(compute_all_values(log).T))[1:]:
        texts = log.format_column(column, values[np.isfinite(values)])
        assert len({("e" in text, len(re.sub(r"^−?\d+|e.*", "", text))) for text in texts}) == 1


def test_export_contains_only_the_rows_around_the_cursor():
    run = make_batch_run(30_000)
    texts = render_texts([View(PANES["log"])], Scene(run.estimator, run, 15_000, (run,)))
    assert {"epoch", "w", "b", "loss", "4,999", "5,000", "5,001"} <= set(texts)
    assert len(texts) < 100


def test_export_counts_the_columns_that_do_not_fit():
    scene = make_case("mixed", solver="descent", steps=3).scene
    texts = render_texts([View(PANES["log"])], scene, Style(width=3, height=3, unit="in"))
    assert any(text.endswith("more columns") for text in texts)
