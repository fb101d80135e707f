import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from regstudio.analysis.checkpoint_comparison import (
    can_compare_checkpoints,
    can_continue_training,
    compare_checkpoints,
    continue_training,
)
from regstudio.data.partitions import Partition
from regstudio.models.catalog import create_estimator
from regstudio.models.unpenalized import LinearOptions
from regstudio.training.loop import TrainingLoop
from tests.factories import create_descent_training, make_design, make_linear_data
from tests.models.network.networks import make_family_design


def train_overfitted_run(**options):
    design = make_design(
        *make_linear_data(3, row_count=50, feature_count=20), validation=0.3, test=0.2
    )
    return create_descent_training(
        design, early_stopping=True, **{"patience": 5} | options
    ).run_to_completion()


def test_least_squares_uses_same_training_rows():
    run = train_overfitted_run()
    best, last, least_squares = compare_checkpoints(run)
    assert (best.step, last.step, least_squares.step) == (run.best_step, run.last_step, None)
    design = run.design
    X = np.column_stack([np.ones(50), design.X])
    training_rows = design.get_slice(Partition.TRAIN)
    residuals = X @ np.linalg.lstsq(X[training_rows], design.y[training_rows])[0] - design.y
    for partition in Partition:
        expected = np.mean(residuals[design.get_slice(partition)] ** 2)
        assert least_squares.scores[partition].mse == pytest.approx(expected)
    assert best.scores[Partition.VALIDATION].mse < last.scores[Partition.VALIDATION].mse


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 8}, {"optimizer": "nesterov"}, {"optimizer": "adam", "epochs": 900}],
)
def test_continued_run_matches_run_with_unlimited_patience(options):
    run = train_overfitted_run(**options)
    assert can_continue_training(run)
    continued_run = continue_training(run, 2).run_to_completion()
    assert continued_run.last_step >= 2 * run.last_step
    assert not can_continue_training(continued_run)
    expected_run = train_overfitted_run(patience=10**6, **options)
    step_count = min(continued_run.last_step, expected_run.last_step)
    np.testing.assert_array_equal(
        continued_run.recording.loss.values[:step_count],
        expected_run.recording.loss.values[:step_count],
    )
    validation, best = continued_run.recording.validation, compare_checkpoints(continued_run)[0]
    assert best.step == validation.steps[validation.values.argmin()]


def test_baseline_of_a_binary_target_is_the_logistic_fit():
    design = make_family_design("binary")
    newton_run, run = (
        TrainingLoop(create_estimator("linear", design, options)).run_to_completion()
        for options in (LinearOptions(), LinearOptions(solver="descent", steps=5))
    )
    assert can_compare_checkpoints(run)
    assert not can_compare_checkpoints(newton_run)
    train, test = design.get_slice(Partition.TRAIN), design.get_slice(Partition.TEST)
    model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10)
    model.fit(design.X[train], design.y[train])
    expected = log_loss(design.y[test], model.predict_proba(design.X[test]))
    assert compare_checkpoints(run)[2].scores[Partition.TEST].log_loss == pytest.approx(expected)
