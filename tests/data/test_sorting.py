import pytest

from regstudio.data.sorting import sort_row_indices
from tests.data.samples import FEATURES, frame_to_table, make_housing_frame


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("descending", [False, True])
def test_sort_order_matches_pandas(name, descending):
    frame = make_housing_frame(0, missing_fraction=0.1)
    column = frame_to_table(frame).get_column(name)
    expected = frame.sort_values(name, ascending=not descending, kind="stable").index
    assert sort_row_indices(column, descending).tolist() == list(expected)
