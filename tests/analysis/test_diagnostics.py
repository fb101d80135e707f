import numpy as np
import pytest
from scipy.stats import norm
from statsmodels.stats.stattools import durbin_watson

from regstudio.analysis.diagnostics import compute_diagnostics
from regstudio.analysis.exclusion_effect import compute_exclusion_effect, find_baseline_run
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.influence import find_influential_row_ids
from regstudio.analysis.inspection import compute_partial_dependence, compute_permutation_importance
from regstudio.analysis.residuals import compute_lowess, compute_normal_quantiles
from regstudio.data.partitions import Partition
from regstudio.data.reading import read_table
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.factories import make_numeric_table
from tests.fitting import fit_model


def list_diagnostic_kinds(run):
    return [diagnostic.kind for diagnostic in compute_diagnostics(run)]


def make_table(violation, seed, row_count=300):
    generator = np.random.default_rng(seed)
    a, b = generator.uniform(0, 4, (2, row_count))
    noise = generator.normal(size=row_count)
    if violation == "collinearity":
        b = a + b / 20
    elif violation == "curvature":
        a = np.sort(a)
        noise += (a - 2) ** 2
    elif violation == "variance":
        noise *= 1 + a
    elif violation == "autocorrelation":
        noise = np.convolve(noise, [1, 0.7, 0.5], "same")
    elif violation == "influence":
        a[5], noise[5] = 9, 30
    return make_numeric_table(a=a, b=b, y=2 * a - b + noise)


@pytest.mark.parametrize(
    "violation", ["curvature", "variance", "autocorrelation", "collinearity", "influence"]
)
def test_only_injected_violation_is_reported(violation):
    for seed in range(5):
        kinds = set(list_diagnostic_kinds(fit_model(make_table(violation, seed))))
        # Where the variance is largest, a row can be a true outlier.
        assert kinds - ({"influence"} if violation == "variance" else set()) == {violation}


def test_false_positive_rate_is_low():
    row_counts = [30, 100, 1_000] * 30 + [100_000]
    false_positive_count = sum(
        bool(compute_diagnostics(fit_model(make_table("", seed, row_count))))
        for seed, row_count in enumerate(row_counts)
    )
    assert false_positive_count <= 6


def test_higher_degree_and_weights_clear_diagnostics():
    assert list_diagnostic_kinds(fit_model(make_table("curvature", 0), degree=2)) == []
    a, b, y = (column.values for column in make_table("variance", 0).columns)
    table = make_numeric_table(a=a, b=b, w=(1 + a) ** -2, y=y)
    assert list_diagnostic_kinds(fit_model(table, setup={"weights": "w"})) == []


def test_rows_sorted_by_target_are_not_autocorrelated():
    a, b, y = (column.values for column in make_table("", 0).columns)
    order = np.argsort(y)
    table = make_numeric_table(a=a[order], b=b[order], y=y[order])
    assert list_diagnostic_kinds(fit_model(table)) == []


def test_durbin_watson_matches_statsmodels():
    run = fit_model(make_table("autocorrelation", 0))
    expected = durbin_watson(get_fit_result(run, 0).compute_residuals())
    assert f"{expected:.2f}" in compute_diagnostics(run)[0].message


def test_anscombe_quartet_has_expected_diagnostics(reference):
    table = read_table(reference / "real" / "anscombe.csv")
    x, y = (table.get_column(name).values.reshape(4, 11) for name in "xy")
    kinds = [list_diagnostic_kinds(fit_model(make_numeric_table(x=x[i], y=y[i]))) for i in range(4)]
    assert kinds[0] == []
    assert "curvature" in kinds[1]
    assert kinds[2:] == [["influence"]] * 2


def test_exclusion_effect_of_influential_population_row():
    project = load_examples()["population"].open_project()
    first = TrainingLoop(project.build_estimator(), 1).run_to_completion()
    assert (find_influential_row_ids(get_fit_result(first)) + 1).tolist() == [6]
    estimator = project.with_excluded_rows(np.array([5]), True).build_estimator()
    second = TrainingLoop(estimator, 2).run_to_completion()
    assert find_baseline_run(second, [first, second]) is first
    assert find_baseline_run(first, [first, second]) is None
    effect = compute_exclusion_effect(first, second)
    assert effect.message.startswith("Without row 6, growth rate goes from −0.417 to −0.3558")
    assert effect.table.rows[1][2] == pytest.approx(-0.3558341479)


def test_importance_and_partial_dependence_match_linear_coefficients():
    a, b, unused = np.random.default_rng(0).normal(size=(3, 4_000))
    run = fit_model(make_numeric_table(a=a, b=b, unused=unused, y=3 * a + b))
    result = get_fit_result(run, 0)
    increases = compute_permutation_importance(result, Partition.TRAIN).error_increases.mean(axis=1)
    assert increases == pytest.approx(np.sqrt(2) * np.array([3, 1, 0]), abs=0.1)
    dependence = compute_partial_dependence(result, 0)
    assert np.diff(dependence.curves.mean(axis=0)) / np.diff(dependence.grid) == pytest.approx(3)


def test_normal_quantiles_use_blom_positions():
    expected = norm.ppf([21 / 26, 5 / 26, 0.5])
    assert compute_normal_quantiles(np.array([5.0, -1, 2])) == pytest.approx(expected)


def test_lowess_reproduces_line():
    x = np.linspace(0, 1, 200)
    grid, curve = compute_lowess(x, 4 * x - 1)
    assert curve == pytest.approx(4 * grid - 1, abs=1e-4)


def test_missing_intercept_is_not_reported_as_curvature():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    run = fit_model(make_numeric_table(x=x, y=5 + x + noise), intercept=False)
    assert "curvature" not in list_diagnostic_kinds(run)


def test_curvature_is_detected_among_many_features():
    X = np.random.default_rng(0).normal(size=(101, 1_000))
    columns = {f"x{index}": x for index, x in enumerate(X[:100])}
    run = fit_model(make_numeric_table(**columns, y=X.sum(axis=0) + X[71] ** 2 / 3))
    messages = {diagnostic.kind: diagnostic.message for diagnostic in compute_diagnostics(run)}
    assert "curve along “x71”" in messages["curvature"]


def test_most_small_gaussian_samples_have_no_influential_row():
    samples = np.random.default_rng(0).normal(size=(100, 2, 15))
    runs = (fit_model(make_numeric_table(x=x, y=x + noise)) for x, noise in samples)
    assert sum(len(find_influential_row_ids(get_fit_result(run))) > 0 for run in runs) < 25


def test_forest_has_no_curvature_diagnostic():
    u, v, noise = np.random.default_rng(0).normal(size=(3, 1_000))
    run = fit_model(
        make_numeric_table(u=u, v=v, y=np.exp(u / 2 + v / 2 + noise / 2)), "forest", trees=20
    )
    assert "curvature" not in list_diagnostic_kinds(run)
