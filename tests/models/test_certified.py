"""NIST's Statistical Reference Datasets, read from their files and fitted with default settings."""

import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import compute_fit_statistics
from tests.fitting import NistDataset


def test_linear_fits_match_certified_values(reference):
    datasets = NistDataset.load_all(reference / "nist" / "linear")
    assert len(datasets) == 11
    for dataset in datasets:
        run, metadata = dataset.fit_linear(), dataset.metadata
        coefficient_digits, error_digits = dataset.count_run_digits(run)
        assert coefficient_digits >= 13, metadata["name"]
        assert error_digits >= 12, metadata["name"]
        statistics = compute_fit_statistics(run, get_fit_result(run).inference)
        assert statistics.r2 == pytest.approx(metadata["r_squared"], rel=1e-12)


@pytest.mark.parametrize("start_key", ["start1", "start2"])
def test_nonlinear_fits_match_certified_values(reference, start_key):
    datasets = NistDataset.load_all(reference / "nist" / "nonlinear")
    assert len(datasets) == 27
    for dataset in datasets:
        run, name = dataset.fit_formula(start_key), dataset.metadata["name"]
        coefficient_digits, error_digits = dataset.count_run_digits(run)
        assert run.outcome == "converged", name
        assert coefficient_digits >= 6, name
        # Lanczos1's residuals are of the same order as the float64 rounding error of its data.
        assert error_digits >= (2 if name == "Lanczos1" else 6), name
