"""Descent and races under families other than least squares."""

import numpy as np
import pytest
from scipy.special import expit

from regstudio.data.partitions import Partition
from regstudio.models import likelihood_plan
from regstudio.training.racing import RaceOptions, create_race_loops, get_race_options_type
from tests.factories import make_numeric_table
from tests.fitting import configure_project, fit_model


def make_count_table(row_count=80):
    generator = np.random.default_rng(1)
    x = generator.normal(10, 2, row_count)
    return make_numeric_table(x=x, y=generator.poisson(np.exp(0.3 * x - 2)))


@pytest.mark.parametrize("start", ["", "w=-0.2, b=3"])
@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_newton_races_from_the_same_start(family, start):
    table, setup = make_count_table(), {"family": family}
    estimator = configure_project(table, setup=setup, start=start, steps=5).build_estimator()
    race = get_race_options_type(estimator.options, estimator.design.family)()
    runs = [loop.run_to_completion() for loop in create_race_loops(estimator, race, 1)]
    assert [run.name for run in runs] == race.run_names
    assert (runs[-1].name, runs[-1].outcome) == ("Newton", "converged")
    for run in runs:
        assert run.compute_coefficients(0) == pytest.approx(runs[0].compute_coefficients(0))
        assert run.recording.loss.values[0] == pytest.approx(runs[0].recording.loss.values[0])
    solved = fit_model(table, setup=setup)
    assert np.array_equal(runs[-1].get_parameters(99), solved.get_parameters(99))
    assert race.with_values(newton=False).run_count == race.with_values(of="rates").run_count == 6


def test_least_squares_race_has_no_newton_option():
    estimator = configure_project(make_count_table()).build_estimator()
    assert get_race_options_type(estimator.options, estimator.design.family) is RaceOptions


def test_automatic_rate_is_stable_at_a_start_of_high_curvature():
    run = fit_model(make_count_table(), setup={"family": "poisson"}, start="w=0.6, b=-2")
    assert run.outcome == "converged"


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_mini_batches_reach_the_minimum_with_a_heavy_tailed_feature(family):
    generator = np.random.default_rng(3)
    x = generator.lognormal(0, 1.5, 600)
    mu = np.exp(np.clip((x - x.mean()) / x.std(), -5, 7))
    y = generator.poisson(mu) if family == "poisson" else generator.gamma(0.5, mu)
    run = fit_model(make_numeric_table(x=x, y=y), setup={"family": family}, batch_size=32)
    estimator, parameters = run.estimator, run.get_parameters(run.final_step)
    (loss,) = estimator.training_loss.compute_losses(parameters[None], Partition.TRAIN)
    assert loss == pytest.approx(estimator.solution.losses[-1], rel=0.01)


def test_blocked_objective_takes_the_same_steps(monkeypatch):
    table, setup = make_count_table(), {"family": "negative-binomial"}
    expected = fit_model(table, setup=setup, steps=20, optimizer="momentum").recording
    monkeypatch.setattr(likelihood_plan, "_MIN_BLOCKED_ROW_COUNT", 0)
    monkeypatch.setattr("regstudio.parallel._BLOCK_ROW_COUNT", 30)
    actual = fit_model(table, setup=setup, steps=20, optimizer="momentum").recording
    assert actual.loss.values == pytest.approx(expected.loss.values, rel=1e-12)
    assert actual.snapshots.values == pytest.approx(expected.snapshots.values, rel=1e-12)


def test_costly_steps_get_momentum_and_a_lower_step_limit(monkeypatch):
    generator = np.random.default_rng(0)
    a, noise = generator.normal(size=(2, 200))
    table = make_numeric_table(a=a, b=a + 0.2 * noise, y=generator.binomial(1, expit(a)))
    assert configure_project(table, solver="descent").build_estimator().plan.optimizer == "plain"
    monkeypatch.setattr(likelihood_plan, "_MAX_CELL_COUNT", 500 * 200 * 13)
    run = fit_model(table, solver="descent")
    plan = run.estimator.plan
    assert (plan.optimizer, plan.step_limit, run.outcome) == ("nesterov", 500, "converged")
