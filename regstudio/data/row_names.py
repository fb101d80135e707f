"""Row names, from a table column whose labels identify the rows."""

import textwrap

import numpy as np

from regstudio.data.design import Design
from regstudio.data.table import Column
from regstudio.memo import memoize

_MIN_DISTINCT_FRACTION = 0.7
"""The minimum ratio of distinct labels to rows. A column below it is a grouping, not a name."""
_LABEL_SAMPLE_SIZE = 20
_MAX_NAME_LENGTH = 40


@memoize
def find_name_column(design: Design) -> Column | None:
    """Return the first unmodeled column of mostly distinct labels, preferring words to codes."""
    table = design.source.table
    modeled_names = {variable.column for variable in (*design.variables, design.target)}
    candidates = [
        column
        for column in table.columns
        if column.labels is not None
        and len(column.labels) >= _MIN_DISTINCT_FRACTION * table.row_count
        and column.name not in (*modeled_names, design.source.setup.split_column)
    ]
    return max(candidates, key=_has_alphabetic_labels, default=None)


def get_row_name(design: Design, row_id: int) -> str:
    """Return the name of row `row_id` on one line, or the empty string if it has none."""
    column = find_name_column(design)
    if column is None:
        return ""
    (row_index,) = design.source.table.get_row_indices(np.array([row_id]))
    return " ".join(column.format_cell(row_index).split())


def format_row_number(design: Design, row_id: int) -> str:
    """Return the 1-based number of row `row_id` with its name, if any, as in "6 (Ohio)"."""
    name = textwrap.shorten(get_row_name(design, row_id), _MAX_NAME_LENGTH, placeholder="…")
    return f"{row_id + 1:,} ({name})" if name.strip("…") else f"{row_id + 1:,}"


def _has_alphabetic_labels(column: Column) -> bool:
    assert column.labels is not None
    characters = "".join(column.labels[:_LABEL_SAMPLE_SIZE])
    return sum(map(str.isalpha, characters)) > sum(map(str.isdigit, characters))
