"""The labels of a color bar."""

from itertools import pairwise

import pytest

from regstudio.figures.color_scale import ColorScale
from regstudio.figures.spec import Text


@pytest.mark.parametrize("max_tick_count", [2, 4])
@pytest.mark.parametrize("limits", [(25, 95), (-7, 7), (0, 1), (110_000, 830_000)])
def test_labels_do_not_overlap_at_their_maximum_width(limits, max_tick_count):
    layers = ColorScale("y", limits).build_color_bar(((2, 5), (0, 1)), max_tick_count)
    labels = [layer for layer in layers if isinstance(layer, Text)]
    assert len(labels) >= 2
    for first, second in pairwise(labels):
        first_right = first.x + (1 - first.anchor[0]) * first.max_size[0]
        assert first_right < second.x - second.anchor[0] * second.max_size[0]
