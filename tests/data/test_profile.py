import numpy as np
import pytest

from regstudio.data.profile import NumberFormat, compute_profile
from tests.data.samples import frame_to_table, make_housing_frame
from tests.factories import make_numeric_table

FRAME = make_housing_frame(0, missing_fraction=0.1)
TABLE = frame_to_table(FRAME)


def test_histogram_matches_numpy():
    counts = compute_profile(TABLE.get_column("size")).counts
    assert counts.tolist() == np.histogram(FRAME["size"].dropna(), len(counts))[0].tolist()


def test_label_counts_match_pandas():
    counts = compute_profile(TABLE.get_column("town")).counts
    assert counts.tolist() == FRAME["town"].value_counts().tolist()


@pytest.mark.parametrize("values", [[0.5] * 3, [-1.7e308, 0, 1.7e308], [np.nan] * 3, [1e300] * 3])
def test_histogram_counts_every_finite_value_of_a_degenerate_column(values):
    counts = compute_profile(make_numeric_table(x=values).columns[0]).counts
    assert counts.sum() == np.isfinite(values).sum()


@pytest.mark.parametrize(
    ("column_values", "value", "expected"),
    [
        ([-10, 9.5], -10, "−10.0"),
        ([1, 2], 2.25, "2.25"),
        ([np.pi, 2], 2, "2.0000"),
        ([np.pi, 2], 1e-9, "1e−09"),
        ([1e-12, 3e-12], 1e-12, "1.0000e−12"),
        ([1, 2], 1e300, "1.0000e+300"),
        ([1, 2], -np.inf, "−inf"),
    ],
)
def test_number_format_aligns_decimals_and_preserves_the_value(column_values, value, expected):
    assert NumberFormat.from_values(np.array(column_values, float)).format_value(value) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.25, *[3] * 1_000], ["1.00", "2.25"]),
        ([0.1 + 0.2, 0.5], ["0.3", "0.5"]),
        ([np.pi, 2e-6, 3], ["3.141593", "0.000002"]),
        ([np.pi, -np.sin(np.pi), 3], ["3.1416", "0.0000"]),
        ([0.5, 1e-10, 0.4], ["5.0000e−01", "1.0000e−10"]),
        ([0, 1e-12, 3e-12], ["0.0000e+00", "1.0000e−12"]),
        ([1, 1e300], ["1.0000e+00", "1.0000e+300"]),
        ([np.nan, -0.0], ["", "0"]),
    ],
)
def test_all_values_of_a_column_have_one_format(values, expected):
    number_format = NumberFormat.from_values(np.array(values, float))
    assert list(map(number_format.format_value, values[:2])) == expected
