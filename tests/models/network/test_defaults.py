"""Default options on real datasets, and the published networks."""

import numpy as np
import polars as pl
import pytest

from regstudio.analysis.checkpoint_comparison import compare_checkpoints
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.data.reading import read_table
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.factories import make_design
from tests.models.network.networks import train_network

pytestmark = pytest.mark.usefixtures("needs_tensorflow")


def fit_example(name, **options):
    project = load_examples()[name].open_project().with_options(**options)
    return TrainingLoop(project.build_estimator()).run_to_completion()


def compute_test_errors(run):
    """Return the test MSE of the best epoch, of the last epoch and of least squares."""
    return [checkpoint.scores[Partition.TEST].mse for checkpoint in compare_checkpoints(run)]


def test_boston_example_matches_reference_table(reference):
    example_path = load_examples()["boston"].open_project().source.path
    paths = (reference / "tutorial" / "boston.csv", example_path)
    expected, actual = (pl.read_csv(path, infer_schema_length=None) for path in paths)
    assert actual.equals(expected)


def test_defaults_reach_target_test_mse_on_boston():
    runs = [fit_example("boston", seed=seed) for seed in range(5)]
    assert runs[0].design.row_counts == (323, 81, 102)
    assert np.median([compute_test_errors(run)[0] for run in runs]) <= 16.9


@pytest.mark.parametrize("name", ["concrete", "auto"])
def test_defaults_have_lower_test_mse_than_least_squares(reference, name):
    if name == "concrete":
        table = read_table(reference / "real" / "Concrete_Data.xls")
        rows = np.column_stack([column.values for column in table.columns])
    else:
        rows = np.genfromtxt(reference / "real" / "auto-mpg.data", usecols=(*range(1, 8), 0))
    for seed in range(3):
        design = make_design(rows[:, :-1], rows[:, -1], validation=0.2, test=0.2, split_seed=seed)
        run = train_network(design, layers=(64, 64), batch_size=32, seed=seed)
        network_mse, _, least_squares_mse = compute_test_errors(run)
        assert network_mse < least_squares_mse


def test_network_overfits_diabetes_example():
    run = fit_example("diabetes")
    best_scores, last_scores, _ = (checkpoint.scores for checkpoint in compare_checkpoints(run))
    assert last_scores[Partition.TRAIN].mse < 0.5 * best_scores[Partition.TRAIN].mse
    assert last_scores[Partition.VALIDATION].mse > 1.25 * best_scores[Partition.VALIDATION].mse


def test_population_example_matches_published_network():
    run = fit_example("population-network")
    losses = run.recording.loss.values
    assert (run.estimator.count_parameters(run.recording), len(run.design.y)) == (19, 16)
    assert run.last_step == 10
    assert 230 < losses[0] < 290
    assert 9 < losses[-1] < 10


def test_boston_example_matches_published_network():
    run = fit_example("boston-published")
    assert run.estimator.count_parameters(run.recording) == 3_862
    assert (run.design.row_counts, run.last_step) == ((303, 101, 102), 500)
    assert get_fit_result(run, 500).scores[Partition.TEST].r2 > 0.5
