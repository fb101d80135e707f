import pytest

from regstudio.data.reading import ReadOptions, grid, read_source, text


@pytest.fixture(params=["head", "blocks"])
def read_text(request, monkeypatch):
    """Return a text reader, parametrized over the head path and the block path for large files."""
    if request.param == "blocks":
        monkeypatch.setattr(grid, "HEAD_ROW_COUNT", 12)
        monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    return lambda content, **options: read_source(content, ReadOptions(**options)).table


@pytest.fixture
def cells():
    """Return a function that maps a table to its formatted cells, by column name."""
    return lambda table: {
        column.name: [column.format_cell(i) for i in range(table.row_count)]
        for column in table.columns
    }
