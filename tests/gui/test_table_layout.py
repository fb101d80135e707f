"""Cells and headers at the edges of the table's viewport and columns."""

import numpy as np
import pytest


@pytest.fixture
def grid(user, tmp_path):
    """Return the grid of a trained table whose widest numbers are in an unsampled row."""
    rows = [f"{index},{index % 7 * 1000.5},{index * 3 + index % 5}" for index in range(200)]
    rows[1] = "1,-12345678.5,-98765432"
    path = tmp_path / "wide.csv"
    path.write_text("\n".join(["a,b,y", *rows]))
    user.open_file(path)
    user.train_model()
    return user.window.data_panel.sheet.grid


def test_numbers_are_whole_or_replaced_at_every_scroll_position(user, grid):
    model, page, scroll_bar = (
        grid.model(),
        grid.row_header.get_visible_page(),
        grid.horizontalScrollBar(),
    )
    scroll_bar.setValue(scroll_bar.maximum())
    user.wait_until(lambda: any(grid.residual_cache.get_texts(page.row_indices)))
    expected = [model.format_cells(column, page.row_indices) for column in model.table.columns]
    expected.append(grid.residual_cache.get_texts(page.row_indices))
    whole_sections, replaced_sections = set(), set()
    for position in np.linspace(0, scroll_bar.maximum(), 30).astype(int).tolist():
        scroll_bar.setValue(position)
        for section in grid.column_header.get_sections_between(0, grid.viewport().width()):
            left, width, texts = grid.lay_out_cells(page, section)
            if set(texts) == {"…"}:
                replaced_sections.add(section)
                continue
            whole_sections.add(section)
            assert texts == expected[section]
            assert max(map(grid.fontMetrics().horizontalAdvance, texts)) <= width
            assert 0 <= left < left + width <= grid.viewport().width()
    assert whole_sections == {0, 1, 2, 3}
    assert replaced_sections


def test_numbers_of_a_narrowed_column_are_replaced(grid):
    grid.setColumnWidth(1, 50)
    assert set(grid.lay_out_cells(grid.row_header.get_visible_page(), 1)[2]) == {"…"}
