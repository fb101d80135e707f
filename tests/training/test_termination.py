import pytest

from regstudio.training.termination import counts_epochs
from tests.factories import create_descent_training, make_design, make_linear_data


@pytest.mark.parametrize(
    ("batch_size", "patience", "expected_text"),
    [(None, 1, "1 step."), (None, 3, "3 steps."), (8, 1, "1 epoch."), (8, 3, "3 epochs.")],
)
def test_patience_counts_epochs_only_with_mini_batches(batch_size, patience, expected_text):
    design = make_design(*make_linear_data(0), validation=0.3)
    run = create_descent_training(
        design, batch_size=batch_size, early_stopping=True, patience=patience, min_delta=1e6
    ).run_to_completion()
    assert counts_epochs(run) is (batch_size is not None)
    assert f"had not improved for {expected_text}" in run.message
