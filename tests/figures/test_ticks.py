import numpy as np
import pytest

from regstudio.figures.limits import compute_limits
from regstudio.figures.spec import Axis
from regstudio.figures.ticks import compute_ticks


@pytest.mark.parametrize("seed", range(30))
def test_limits_contain_finite_values_and_tick_labels_are_distinct(seed):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=9) * 10.0 ** generator.integers(-8, 9) + generator.choice(
        [0, 1.7e9]
    )
    low, high = compute_limits(values, np.array([np.nan, np.inf]))
    assert low < values.min() <= values.max() < high
    labels = [label for _, label in compute_ticks(Axis("x", (low, high)), 6)]
    assert 2 <= len(set(labels)) == len(labels) <= 7


def test_date_ticks_align_to_year_boundaries():
    year = 31_556_952
    ticks = compute_ticks(Axis("day", (41.2 * year, 44.5 * year), is_date=True), 6)
    assert ticks == [(1325376000, "2012"), (1356998400, "2013"), (1388534400, "2014")]
