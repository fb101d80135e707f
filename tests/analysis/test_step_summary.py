"""The update line against the equation above it."""

import re

import numpy as np
import pytest

from regstudio.analysis.step_summary import summarize_step
from tests.factories import create_descent_training, make_design, make_linear_data


def train_run(**options):
    X, y = make_linear_data(0, feature_count=1)
    design = make_design(X + 3, 4 * X[:, 0] + y + 60)
    return create_descent_training(design, **options).run_to_completion()


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("optimizer", ["plain", "adam"])
def test_updates_lead_from_the_previous_equation_to_the_current_one(standardize, optimizer):
    run = train_run(standardize=standardize, optimizer=optimizer, steps=3)
    previous, summary = summarize_step(run, 1), summarize_step(run, 2)
    assert ("rescaled" in summary.legend) == standardize
    assert len(summary.updates) == 2
    for update in summary.updates:
        texts = re.fullmatch(r"[wb] ← (\S+) − (\S+) × \((\S+)\) = (\S+)", update).groups()
        old, rate, direction, new = (float(text.replace("−", "-")) for text in texts)
        assert old - rate * direction == pytest.approx(new, rel=2e-3)
        assert texts[0].lstrip("−") in previous.equation
        assert texts[3].lstrip("−") in summary.equation


def test_converged_update_shows_no_rounding_error():
    run = train_run()
    line = summarize_step(run, run.last_step).format_update_line()
    assert line.startswith("Update:  w ← ")
    assert "(≈ 0)" in line
    assert "e−" not in line


def test_mini_batch_update_names_its_epoch():
    run = train_run(batch_size=7, epochs=3)
    epoch_length = run.estimator.plan.steps_per_epoch
    assert summarize_step(run, epoch_length).heading == "Update in epoch 1:"
    assert summarize_step(run, epoch_length + 1).heading == "Update in epoch 2:"


def test_updates_use_the_shifted_terms_of_the_equation():
    year = np.arange(2010.0, 2025)
    design = make_design(year[:, None], (year - 2017) ** 3 / 8 + np.cos(year))
    run = create_descent_training(design, degree=3, steps=3).run_to_completion()
    previous, summary = summarize_step(run, 1), summarize_step(run, 2)
    for update in summary.updates[:-1]:
        term, old, new = re.fullmatch(r"w\[(.+)\] ← −?(\S+) .* = −?(\S+)", update).groups()
        assert "− 2017)" in term
        assert f"{old}·{term}" in previous.equation
        assert f"{new}·{term}" in summary.equation
