"""The findings of dependent rows, and the standard errors that they offer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from regstudio.analysis.diagnostics import compute_diagnostics
from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.reading import read_table
from regstudio.project.standard_errors import reinterpret_run
from tests.factories import make_numeric_table
from tests.fitting import fit_model


def find_error_choices(run):
    return {item.kind: item.error_choice for item in compute_diagnostics(run) if item.error_choice}


def fit_groups(groups, noise, generator, **setup):
    x = generator.normal(size=len(groups))
    table = make_numeric_table(x=x, code=groups, y=x + noise)
    return fit_model(table, setup={"features": ("x",)} | setup)


def test_sleep_study_offers_clustering_by_subject(reference):
    table = read_table(reference / "textbook" / "sleep.csv")
    run = fit_model(table, setup={"target": "Reaction"})
    assert find_error_choices(run) == {"clustering": ErrorChoice(cluster="Subject")}
    run = reinterpret_run(run, ErrorChoice(cluster="Subject"))
    assert get_fit_result(run).inference.standard_errors[1] == pytest.approx(1.55, abs=0.005)
    assert not find_error_choices(run)


@pytest.mark.parametrize("features", [("x",), ("x", "code")])
def test_a_shuffled_numeric_identifier_offers_clustering(features):
    generator = np.random.default_rng(0)
    groups = generator.integers(0, 50, 300)
    noise = generator.normal(size=50)[groups] + generator.normal(size=300)
    run = fit_groups(groups, noise, generator, features=features)
    assert find_error_choices(run) == {"clustering": ErrorChoice(cluster="code")}
    clustered_run = reinterpret_run(run, ErrorChoice(cluster="code"))
    assert clustered_run.design.input_names == features
    assert not find_error_choices(clustered_run)


def test_independent_rows_and_omitted_quantities_offer_nothing():
    for seed in range(40):
        generator = np.random.default_rng(seed)
        groups = np.sort(generator.integers(0, 30, 200))
        noise = generator.standard_t(4, 200) * generator.lognormal(0, 0.5, 30)[groups]
        assert "clustering" not in find_error_choices(fit_groups(groups, noise, generator))
        assert "clustering" not in find_error_choices(
            fit_groups(groups, noise + groups / 4, generator)
        )


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_serial_correlation_offers_newey_west_errors(is_shuffled):
    generator = np.random.default_rng(1)
    x, noise = generator.normal(size=(2, 400))
    table = make_numeric_table(
        x=x, day=np.arange(400) * 86_400, y=x + lfilter([1], [1, -0.6], noise)
    )
    order = generator.permutation(400) if is_shuffled else np.arange(400)
    x, day, y = (column.take_rows(order) for column in table.columns)
    table = replace(table, columns=(x, replace(day, kind="date"), y))
    run = fit_model(table, setup={"features": ("x",)})
    error_choice = find_error_choices(run)["autocorrelation"]
    assert 9 <= error_choice.lags <= 15  # Andrews' formula gives 12.8 for a correlation of 0.6.
    assert not find_error_choices(reinterpret_run(run, error_choice))


def test_clustering_needs_a_refit_only_if_the_rows_change():
    generator, groups = np.random.default_rng(0), np.arange(100.0) // 5
    noise, choice = generator.normal(size=100), ErrorChoice(cluster="code")
    assert reinterpret_run(fit_groups(groups, noise, generator, test=0.2), choice) is None
    groups[3] = np.nan
    assert reinterpret_run(fit_groups(groups, noise, generator), choice) is None


def test_a_clustered_panel_is_not_offered_columns_that_only_follow_its_clusters():
    generator = np.random.default_rng(0)
    person, x = np.repeat(np.arange(300), 8), generator.normal(size=2400)
    region = generator.integers(0, 15, 300)[person]
    hours = np.where(x > 1, generator.integers(0, 90, 2400), generator.integers(0, 90, 300)[person])
    y = x + generator.normal(size=300)[person] + generator.normal(size=2400)

    def find_clustered_error_choices(y, cluster):
        table = make_numeric_table(x=x, person=person, region=region, hours=hours, y=y)
        return find_error_choices(fit_model(table, setup={"features": ("x",), "cluster": cluster}))

    assert find_clustered_error_choices(y, "person") == {}
    error_choices = find_clustered_error_choices(y + generator.normal(size=15)[region], "person")
    assert error_choices["clustering"] == ErrorChoice(cluster="region")


def test_one_very_common_value_does_not_outrank_the_panel_identifier():
    generator = np.random.default_rng(0)
    person, x = np.repeat(np.arange(300), 8), generator.normal(size=2400)
    hours = np.where(generator.random(2400) < 0.3, 2080, generator.integers(1000, 3000, 2400))
    y = x + 0.6 * (hours == 2080) + generator.normal(size=300)[person] + generator.normal(size=2400)
    run = fit_model(
        make_numeric_table(x=x, id=person, hours=hours, y=y), setup={"features": ("x",)}
    )
    assert find_error_choices(run) == {"clustering": ErrorChoice(cluster="id")}
    assert not find_error_choices(reinterpret_run(run, ErrorChoice(cluster="id")))
