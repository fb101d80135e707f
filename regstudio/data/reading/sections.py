"""Classification of the rows after a blank row: more records, free text or another table."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from regstudio.data.reading.cell_syntax import classify_cell, normalize_text
from regstudio.data.reading.grid import Row, drop_empty, get_cell
from regstudio.data.reading.layout import Layout, is_temporal, is_year, parse_plain_number

LOOKAHEAD_ROW_COUNT = 20
_PAGE_OR_TIMESTAMP = re.compile(r"(?i)\bpage \d+|\d+[-/.]\d+[-/.]\d+|\d+(?::\d\d)+")


def find_next_header(layout: Layout, records: list[Row], rows: list[Row]) -> int | None:
    """Return the index in `rows` of another table's header, if only titles precede it.

    `records` are the last rows of the current table, and `rows` the non-blank rows after them.
    """
    for index, (row, next_row) in enumerate(pairwise(rows)):
        if _has_numeric_names(layout, records, row, has_title=index > 0):
            return index
        if _has_text_names(layout, records, row, next_row, has_title=index > 0):
            return index
        if layout.has_measurement(row) and len(drop_empty(row)) >= min(layout.column_count, 3):
            break
        if classify_cell(drop_empty(row)[0]) != "word":
            break
    return None


def count_text_rows(layout: Layout, records: list[Row], rows: Iterable[Row]) -> int:
    """Count the leading `rows` that are headings, remarks or results rather than records."""
    row_count, has_title = 0, False
    for row in rows:
        is_heading = len(drop_empty(row)) == 1 < len(layout.value_columns) and row_count == 0
        if is_heading and classify_cell(get_cell(row, layout.first_column)) == "word":
            if layout.is_text_record(row, records):
                break
            has_title = True
        elif _count_mismatches(layout, records, row, has_title) < 2:
            break
        row_count += 1
    return row_count


def is_record(layout: Layout, row: Row) -> bool:
    """Return whether `row` spans the table, with no text but placeholders in value columns."""
    has_values = layout.count_cells(row, "value") > 0 and not layout.count_cells(row, "word")
    spans_table = 2 * len(drop_empty(row)) > layout.column_count
    return spans_table and (has_values or layout.has_only_placeholders(row))


def is_complete_record(layout: Layout, row: Row) -> bool:
    """Return whether `row` is a record that can be neither a title nor a header of years."""
    if not is_record(layout, row):
        return False
    is_labeled = len(drop_empty(row)) >= layout.column_count and not is_year(drop_empty(row)[-1])
    return is_labeled or classify_cell(get_cell(row, layout.first_column)) == "value"


def has_same_titles(layout: Layout, rows: Sequence[Row]) -> bool:
    """Return whether `rows` end with `layout.title_rows`, ignoring page numbers and dates."""

    def normalize_rows(titles: Sequence[Row]) -> list[str]:
        texts = (_PAGE_OR_TIMESTAMP.sub("", " ".join(drop_empty(row))).strip() for row in titles)
        return [text for text in texts if text]

    expected, actual = normalize_rows(layout.title_rows), normalize_rows(rows)
    return not actual or (bool(expected) and actual[-len(expected) :] == expected)


def _has_numeric_names(layout: Layout, records: list[Row], row: Row, has_title: bool) -> bool:
    """Return whether `row` is a header of consecutive years, or of a grid's column numbers."""
    corner_cell = get_cell(row, layout.first_column)
    columns = [
        j for j in range(layout.first_column + 1, len(row)) if classify_cell(row[j]) != "empty"
    ]
    if classify_cell(corner_cell) == "value" or len(columns) < 2:
        return False
    numbers = [parse_plain_number(row[j]) for j in columns]
    if numbers == list(range(1, len(columns) + 1)):
        is_key_filled = all(
            drop_empty([get_cell(record, layout.first_column)]) for record in records
        )
        return (
            classify_cell(corner_cell) == "empty"
            and is_key_filled
            and (has_title or len(columns) > 2)
        )
    if not all(is_year(row[j]) for j in columns):
        return False
    steps = {(b or 0) - (a or 0) for a, b in pairwise(numbers)}
    is_in_range = any(is_year(get_cell(record, j)) for record in records for j in columns)
    return steps in ({1}, {-1}) and not is_in_range


def _has_text_names(
    layout: Layout, records: list[Row], row: Row, next_row: Row, has_title: bool
) -> bool:
    """Return whether `row` is a text header for `next_row`, and not a record or a remark."""
    cells = drop_empty(row)
    if len(cells) < 2 or layout.count_cells(row, "value") or layout.has_only_placeholders(row):
        return False
    named_columns = [
        j
        for j, cell in enumerate(row)
        if classify_cell(cell) == "word" and classify_cell(get_cell(next_row, j)) == "value"
    ]
    if not named_columns or len(cells) < len(drop_empty(next_row)) - 1:
        return False
    if _is_sequence_continued(layout, records, row, next_row):
        return False
    has_other_columns = len(cells) > layout.column_count or any(
        all(classify_cell(get_cell(record, j)) == "word" for record in records)
        for j in named_columns
    )
    if has_other_columns:
        return True
    is_narrower = len(cells) == len(drop_empty(next_row)) < min(map(len, map(drop_empty, records)))
    replaces_values = layout.count_cells(row, "word") >= min(len(layout.value_columns), 2)
    has_evidence = replaces_values or has_title or is_narrower
    return has_evidence and not layout.is_text_record(row, records)


def _is_sequence_continued(layout: Layout, records: list[Row], row: Row, next_row: Row) -> bool:
    """Return whether the first column's constant step or time order resumes in `next_row`."""
    keys = [
        normalize_text(get_cell(record, layout.first_column))
        for record in (*records[-3:], next_row)
    ]
    key_name = get_cell(layout.header or [], layout.first_column)
    has_key_name = get_cell(row, layout.first_column) == key_name
    if has_key_name or len(keys) < 3 or len(drop_empty(next_row)) != len(drop_empty(records[-1])):
        return False
    if layout.first_column in layout.temporal_columns:
        return all(len(a) == len(b) and a < b for a, b in pairwise(keys))
    numbers = [number for key in keys if (number := parse_plain_number(key)) is not None]
    steps = {round(b - a, 9) for a, b in pairwise(numbers)}
    return len(numbers) == len(keys) and len(steps) == 1 and steps != {0}


def _count_mismatches(layout: Layout, records: list[Row], row: Row, has_title: bool) -> int:
    """Count the independent criteria by which `row` differs from a record.

    A count of 1 is no evidence: records have labels such as "blank" among numbers, and missing
    cells.
    """
    if is_record(layout, row) and layout.has_measurement(row) and not layout.temporal_columns:
        return 0
    cell_classes = {j: classify_cell(get_cell(row, j)) for j in layout.value_columns}
    text_columns = {j for j, cell_class in cell_classes.items() if cell_class == "word"}
    if text_columns and layout.is_text_record(row, records):
        return 0
    has_text_for_time = bool(text_columns & set(layout.temporal_columns))
    return sum(
        (
            has_text_for_time,
            has_text_for_time and has_title,
            bool(text_columns - set(layout.temporal_columns)),
            bool(text_columns) and "value" not in cell_classes.values(),
            bool(text_columns) and 2 * len(drop_empty(row)) <= layout.column_count,
            cell_classes.get(layout.first_column) == "empty",
            any(
                cell_class == "value" and is_temporal(row[j]) != (j in layout.temporal_columns)
                for j, cell_class in cell_classes.items()
            ),
        )
    )
