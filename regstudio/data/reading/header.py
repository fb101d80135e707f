"""Detection of the header row and the first data row among titles, comments and units."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise, takewhile

from regstudio.data.reading.cell_syntax import (
    CURRENCY,
    PADDING,
    UNIT,
    classify_cell,
    normalize_text,
)
from regstudio.data.reading.grid import (
    Grid,
    Row,
    drop_empty,
    format_excerpt,
    get_cell,
    is_comment,
    is_prose_comment,
)
from regstudio.data.reading.layout import Layout, is_temporal, is_year, parse_plain_number
from regstudio.data.reading.names import (
    join_group_names,
    join_subheader,
    prefix_names,
    strip_comment_prefix,
)
from regstudio.data.reading.options import ReadOptions
from regstudio.data.reading.sections import LOOKAHEAD_ROW_COUNT, count_text_rows, find_next_header
from regstudio.errors import InputError
from regstudio.i18n import gettext, ngettext

_UNIT_CELL = re.compile(
    rf"[(\[].*[)\]]|<\w+>|(?:in )?(?:{CURRENCY}|{UNIT}|[AKNJCFt]|(?i:units?|count|percent|number"
    r"|deg ?[cf]|celsius|kelvin|dollars?|euros?|(?:milli|centi|kilo)?(?:met(?:er|re)|gram|second)s?"
    r"|hours|minutes|volts?|[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+))(?:[/^·*].{1,8})?"
)
_MAX_TITLE_ROWS = 60
_MAX_SECTION_COUNT = 10


class _HeadProfile:
    """The first rows of a file, with the column types that are inferred from them."""

    def __init__(self, rows: list[Row], skip_count: int) -> None:
        self.rows = rows
        filled_rows = [row for row in rows[skip_count:] if drop_empty(row)]
        filled_rows = _strip_short_rows(
            [row for row in filled_rows if not is_comment(row)] or filled_rows
        )
        weights: Counter[int] = Counter()
        for row in filled_rows:
            weights[len(drop_empty(row))] += len(drop_empty(row))
        self.typical_width = max(weights, key=lambda width: (weights[width], width), default=1)
        table_rows = [row for row in filled_rows if 2 * len(drop_empty(row)) > self.typical_width]
        table_rows = table_rows[len(table_rows) // 3 :]
        class_counts = [
            Counter(classify_cell(row[j]) for row in table_rows if j < len(row))
            for j in range(max(map(len, table_rows), default=0))
        ]
        value_columns = [
            j for j, counts in enumerate(class_counts) if counts["value"] >= max(counts["word"], 1)
        ]
        used_columns = [
            j for j, counts in enumerate(class_counts) if counts.total() > counts["empty"]
        ]
        self.column_count = len(used_columns)
        temporal_columns = tuple(j for j in value_columns if _is_temporal_column(table_rows, j))
        first_column = used_columns[0] if used_columns else 0
        self.layout = Layout(
            None, 0, tuple(value_columns), first_column, temporal_columns, self.column_count
        )
        self.count_cells = self.layout.count_cells

    def is_wide(self, row: Row) -> bool:
        """Return whether `row` fills most of the table's width, unlike a title."""
        cell_count = len(drop_empty(row))
        if not cell_count or is_comment(row):
            return False
        has_unnamed_index = not drop_empty(row[: self.layout.first_column + 1])
        return 2 * cell_count > self.typical_width or (
            has_unnamed_index and cell_count == self.typical_width - 1
        )

    def is_data(self, row: Row) -> bool:
        value_count = self.count_cells(row, "value")
        spans_table = 2 * len(drop_empty(row)) > self.typical_width and not is_prose_comment(row)
        return spans_table and value_count >= max(self.count_cells(row, "word"), 1)

    def is_sparse_data(self, row: Row) -> bool:
        is_populated = self.count_cells(row, "value") > 0 or self.is_wide(row)
        return is_populated and not self.count_cells(row, "word") and not is_comment(row)

    def find_first_data_row(self) -> int | None:
        """Return the first data row's index, skipping metadata such as "Year,2024"."""
        rows = self.rows
        data_indices = [i for i, row in enumerate(rows) if self.is_data(row)]
        if not data_indices:
            return None
        for i in range(data_indices[0] + 1, min(data_indices[0] + _MAX_TITLE_ROWS, len(rows))):
            row = rows[i]
            later_indices = [k for k in data_indices if k > i]
            is_all_text = self.count_cells(row, "word") == len(self.layout.value_columns)
            if not (is_all_text and later_indices and self.is_wide(row) and row not in rows[:i]):
                continue
            if self._has_repeated_label(i):
                continue
            if data_indices[0] >= i - 2 and self._has_group_values(data_indices[0], i):
                return later_indices[0]
            if len(drop_empty(row)) < self.column_count:
                continue
            complete_count = sum(self._is_complete(earlier_row) for earlier_row in rows[:i])
            follows_blank = not drop_empty(rows[i - 1]) and len(self.layout.value_columns) == 1
            if (complete_count == 0 and self._is_complete(rows[later_indices[0]])) or (
                follows_blank and complete_count < min(4, len(later_indices))
            ):
                return later_indices[0]
        return data_indices[0]

    def _has_group_values(self, first_index: int, names_index: int) -> bool:
        """Return whether the rows from `first_index` to `names_index` are a header."""
        rows, names = self.rows, self.rows[names_index]
        has_header = any(
            len(drop_empty(row)) >= self.column_count and len(set(self.layout.get_words(row))) > 1
            for row in rows[max(first_index - 1, 0) : first_index]
        )
        upper_cells = [
            normalize_text(get_cell(rows[first_index], j)) for j in self.layout.value_columns
        ]
        is_distinct = all(upper_cells) and len(set(upper_cells)) == len(upper_cells)
        is_unit_row = is_distinct and _is_unit_row(self.layout.get_words(names))
        if has_header or is_unit_row or self.layout.has_only_placeholders(names):
            return False
        return all(
            self.is_group_row(row, names)
            or (len(set(row)) == 1 and classify_cell(names[0]) == "word")
            for row in rows[first_index:names_index]
            if self.count_cells(row, "value")
        )

    def is_group_row(self, row: Row, names: Row) -> bool:
        """Return whether `row` holds values, such as years, that group the `names` below it."""
        columns = [
            j for j in self.layout.value_columns if classify_cell(get_cell(row, j)) == "value"
        ]
        values = [row[j] for j in columns]
        if not values or is_comment(row) or len(drop_empty(row)) > len(names):
            return False
        labels = {j: cell for j, cell in enumerate(row) if j not in columns and drop_empty([cell])}
        if any(classify_cell(cell) == "value" for cell in labels.values()):
            return False  # A title that is merged across the table.
        if any(get_cell(names, j) not in ("", cell) for j, cell in labels.items()):
            return len(values) > 1 and all(map(is_year, values))
        if columns[0] > self.layout.first_column:
            return len(values) > 1 or is_year(values[0])
        return len(values) > 1 and (all(map(is_year, values)) or len(set(names)) < len(names))

    def _is_complete(self, row: Row) -> bool:
        parsed_count = self.count_cells(row, "value") + self.count_cells(row, "missing")
        is_full_width = len(drop_empty(row)) >= self.typical_width
        return is_full_width and parsed_count == len(self.layout.value_columns)

    def _has_repeated_label(self, index: int) -> bool:
        """Return whether a label in row `index` recurs below it, unlike a column name."""
        return any(
            row[j : j + 1] == [cell]
            for j, cell in enumerate(self.rows[index])
            if j not in self.layout.value_columns and classify_cell(cell) == "word"
            for row in self.rows[index + 1 :]
            if row != self.rows[index]
        )

    def is_value_header(self, index: int) -> bool:
        """Return whether row `index` is a header of values, such as years or wavelengths."""
        row, records = self.rows[index], list(filter(self.is_data, self.rows[index + 1 :]))
        if not records or self._has_repeated_label(index):
            return False
        word_count = self.count_cells(row, "word")
        if self.count_cells(row, "value") <= word_count > self.count_cells(records[0], "word"):
            return True
        columns = [
            j
            for j in self.layout.value_columns
            if j < len(row) and classify_cell(row[j]) == "value"
        ]
        names = [parse_plain_number(row[j]) for j in columns]
        column_numbers = [
            [
                number
                for record in records
                if (number := parse_plain_number(get_cell(record, j))) is not None
            ]
            for j in columns
        ]
        if all(name is None for name in names):  # Dates above numbers.
            return len(columns) > 1 and all(
                2 * len(numbers) > len(records) for numbers in column_numbers
            )
        pairs = [
            (name, numbers)
            for name, numbers in zip(names, column_numbers, strict=True)
            if name is not None and numbers
        ]
        steps = {round(b - a, 9) for (a, _), (b, _) in pairwise(pairs)}
        is_monotonic = all(step > 0 for step in steps) or all(step < 0 for step in steps)
        if len(pairs) < len(columns) - 1 or not pairs or not is_monotonic:
            return False
        is_labeled = any(classify_cell(cell) == "word" for cell in row) or not drop_empty(row[:1])
        is_out_of_range = all(
            not 2 * min(numbers) - max(numbers) <= name <= 2 * max(numbers) - min(numbers)
            for name, numbers in pairs
        )
        if all(is_year(str(name)) for name, _ in pairs) and (is_labeled or len(pairs) > 1):
            return not any(all(is_year(str(number)) for number in numbers) for _, numbers in pairs)
        if len(pairs) + is_labeled < 3 or (len(steps) > 1 and len(pairs) < 5 and not is_labeled):
            return False
        is_integer_over_floats = all(
            name % 1 == 0 and 2 * sum(number % 1 != 0 for number in numbers) > len(numbers)
            for name, numbers in pairs
        )
        return (is_out_of_range and len(records) > 3) or (
            is_integer_over_floats and steps == {1} and pairs[0][0] in (0, 1)
        )

    def find_header_above(self, data_index: int) -> int | None:
        """Return the index of the most probable header row above `data_index`, or None."""
        candidate_indices: list[int] = []
        for i in range(data_index - 1, -1, -1):
            row = self.rows[i]
            if self.is_wide(row) and self.count_cells(row, "word"):
                candidate_indices.insert(0, i)
            elif (
                candidate_indices
                and not drop_empty(row)
                and not self._is_unlikely_header(candidate_indices[0])
            ):
                break

        # A title that is merged across the table repeats in each of its cells.
        top_index = next(
            (i for i in candidate_indices if len(set(drop_empty(self.rows[i]))) > 1), None
        )

        def score_row(index: int) -> tuple[int, ...]:
            row, cells = self.rows[index], drop_empty(self.rows[index])
            width_error = max(
                len(cells) - len(self.rows[data_index]), self.column_count - len(cells), 0
            )
            is_metadata = cells[0].rstrip().endswith(":") or self.count_cells(row, "value") > 0
            has_few_names = self.count_cells(row, "word") < 2 or len(set(cells)) == 1
            is_record = self.layout.is_text_record(row, self.rows[data_index:])
            is_unlikely = index != top_index and (
                has_few_names or is_record or self._is_unlikely_header(index)
            )
            is_merged_title = len(set(cells)) == 1 < len(cells)
            # Of two text rows, the header is shorter than a title or descriptions.
            return -width_error, -is_merged_title, -is_metadata, -is_unlikely, -sum(map(len, cells))

        return max(candidate_indices, key=score_row, default=None)

    def _is_unlikely_header(self, index: int) -> bool:
        """Return whether text row `index` is more probably units, or data with text cells."""
        row = self.rows[index]
        return (
            _is_unit_row(row)
            or self._has_repeated_label(index)
            or self.layout.has_only_placeholders(row)
        )

    def find_comment_header(self, data_index: int) -> int | None:
        """Return the index of a header in a comment, as NumPy and many loggers write it."""
        filled_indices = [i for i in range(data_index) if drop_empty(self.rows[i])]
        for i in reversed(filled_indices[-2:]):
            names = strip_comment_prefix(self.rows[i])
            has_table_width = (
                self.column_count <= len(drop_empty(names)) <= len(self.rows[data_index])
            )
            is_header_like = has_table_width and not _is_unit_row(names)
            if is_comment(self.rows[i]) and is_header_like and not self.count_cells(names, "value"):
                return i
        return None


def find_layout(grid: Grid, options: ReadOptions, notes: list[str]) -> Layout:
    rows, header_row = grid.head, options.header_row
    if header_row is not None and header_row > len(rows):
        raise InputError(
            ngettext(
                "The file has only {count:,} row.", "The file has only {count:,} rows.", len(rows)
            ),
            "header_row",
        )
    if header_row and not drop_empty(rows[header_row - 1]):
        raise InputError(
            gettext("Row {row} is empty, so it cannot name the columns.", row=header_row),
            "header_row",
        )
    head = _profile_first_table(rows, header_row)
    if not any(cell.strip(",;" + PADDING) for row in rows for cell in drop_empty(row)):
        raise InputError(gettext("The file is empty."))
    data_index = head.find_first_data_row()
    if header_row is None:
        header_index = _find_header_index(head, data_index)
    else:
        header_index = header_row - 1 if header_row else None
    header_rows: list[Row] = []

    if header_index is None:
        header, start = None, 0 if options.keep_all_rows else data_index or 0
        is_data = head.is_sparse_data if header_row is None else head.is_wide
        while start and is_data(rows[start - 1]):
            start -= 1
        title_end = start
        if header_row is None:
            notes.append(
                gettext("No row of names was found, so the columns are named x1, x2 and so on.")
            )
    else:
        is_percent = (
            header_index == 0 and grid.separator != " " and "".join(rows[0]).startswith("% ")
        )
        names = rows[header_index] if is_percent else strip_comment_prefix(rows[header_index])
        header, title_end = _join_group_rows(head, names, header_index)
        if title_end < header_index:
            notes.append(
                gettext(
                    "The names begin in row {row}: {excerpt}.",
                    row=title_end + 1,
                    excerpt=format_excerpt(rows[title_end]),
                )
            )
        start = header_index + 1
        if not options.keep_all_rows:
            if _is_header_continuation(head, header, start):
                notes.append(
                    gettext(
                        "The names go on in row {row}: {excerpt}.",
                        row=start + 1,
                        excerpt=format_excerpt(rows[start]),
                    )
                )
                header, start = join_subheader(header, rows[start]), start + 1
            start = _skip_unit_rows(head, _skip_metadata_rows(head, start, notes), notes)
        header_rows = [row for row in rows[title_end:start] if drop_empty(row)]
        if header_row is None and head.count_cells(names, "value"):
            notes.append(
                gettext(
                    "Row {row} ({excerpt}) is read as the columns' names.",
                    row=header_index + 1,
                    excerpt=format_excerpt(header),
                )
            )
    if skipped_rows := [row for row in rows[:title_end] if drop_empty(row)]:
        title = next(
            (row for row in skipped_rows if any(map(str.isalnum, "".join(row)))), skipped_rows[0]
        )
        notes.append(
            ngettext(
                "Skipped {count:,} row above the table: {excerpt}.",
                "Skipped {count:,} rows above the table: {excerpt}.",
                len(skipped_rows),
                excerpt=format_excerpt(title),
            )
        )
    return replace(
        head.layout,
        header=header,
        data_start=start,
        title_rows=tuple(row for row in skipped_rows if not is_comment(row)),
        header_rows=tuple(header_rows),
    )


def _profile_first_table(rows: list[Row], header_row: int | None) -> _HeadProfile:
    """Profile the rows up to the end of the first table, so that a later one has no influence."""
    start = header_row or 0
    section_ends = [
        i
        for i in range(start + 2, len(rows))
        if drop_empty(rows[i - 1]) and not drop_empty(rows[i])
    ]
    for end in section_ends[:_MAX_SECTION_COUNT]:
        head = _HeadProfile(rows[:end], start)
        layout, data_index = head.layout, head.find_first_data_row()
        later_rows = [row for row in rows[end:] if drop_empty(row) and not is_comment(row)]
        records = [row for row in rows[max(data_index or 0, start) : end] if head.is_data(row)]
        if not records or not later_rows:
            continue
        if not header_row:
            # Export metadata consists of key-value pairs, or a few labeled rows.
            min_row_count = (
                3 if layout.first_column in layout.value_columns else 4 + len(later_rows) // 12
            )
            has_header = _find_header_index(head, data_index) is not None
            if len(records) < min_row_count or len(layout.value_columns) < 2 or not has_header:
                continue
        if find_next_header(layout, records, later_rows[:LOOKAHEAD_ROW_COUNT]) is not None:
            return head
        if count_text_rows(layout, records, later_rows) > 1:
            return head
    return _HeadProfile(rows, start)


def _strip_short_rows(rows: list[Row]) -> list[Row]:
    """Remove trailing `rows` that lack most cells, as in a run that was stopped early."""
    widths, tail_width = [len(drop_empty(row)) for row in rows], 0
    for end in range(len(rows) - 1, 1, -1):
        tail_width = max(tail_width, widths[end])
        if 2 * tail_width > widths[end - 1]:
            continue
        last_classes, next_classes = (
            list(map(classify_cell, row)) for row in rows[end - 1 : end + 1]
        )
        is_same_type = all(
            next_class in (last_class, "empty")
            for last_class, next_class in zip(last_classes, next_classes, strict=False)
        )
        has_header = any(
            sum(classify_cell(cell) == "word" for cell in row) >= widths[end - 1] - 1
            and "value" not in map(classify_cell, row)
            for row in rows[: end - 1]
        )
        if "value" in last_classes and is_same_type and has_header:
            starts_new_table = "value" not in next_classes and any(
                classify_cell(cell) == "value" for row in rows[end:] for cell in row
            )
            return rows if starts_new_table else rows[:end]
    return rows


def _is_temporal_column(rows: list[Row], column_index: int) -> bool:
    cells = (get_cell(row, column_index) for row in rows[:3])
    values = [cell for cell in cells if classify_cell(cell) == "value"]
    return 2 * sum(map(is_temporal, values)) > len(values)


def _join_group_rows(head: _HeadProfile, names: Row, index: int) -> tuple[Row, int]:
    """Join the group rows above row `index` to `names`; also return the top row's index."""
    while index:
        row = head.rows[index - 1]
        is_numeric = head.is_group_row(row, names)
        joined_names = prefix_names(row, names) if is_numeric else join_group_names(row, names)
        if list(map(normalize_text, joined_names)) == list(map(normalize_text, names)):
            break
        names, index = joined_names, index - 1
    return names, index


def _find_header_index(head: _HeadProfile, data_index: int | None) -> int | None:
    if data_index is None:
        return next((i for i, row in enumerate(head.rows) if head.is_wide(row)), 0)
    header_index = head.find_header_above(data_index)
    has_full_header = (
        header_index is not None
        and len(drop_empty(head.rows[header_index])) >= len(drop_empty(head.rows[data_index])) - 1
    )
    if not has_full_header and head.is_value_header(data_index):
        return data_index
    if header_index is None:
        header_index = head.find_comment_header(data_index)
    if header_index is None and data_index:  # Most of the names are empty.
        row = head.rows[data_index - 1]
        if (
            len(row) == len(head.rows[data_index])
            and head.count_cells(row, "word")
            and not is_comment(row)
        ):
            return data_index - 1
    return header_index


def _is_header_continuation(head: _HeadProfile, header: Row, index: int) -> bool:
    """Return whether row `index` is a subheader of `header`, such as a survey's options."""
    row = head.rows[index] if index < len(head.rows) else []
    value_columns = [
        j
        for j in head.layout.value_columns
        if head.layout.first_column < j < min(len(header), len(row))
    ]
    shared_name_columns = [
        j for j in value_columns if not normalize_text(header[j]) or header[j] in header[:j]
    ]
    next_rows = head.rows[index + 1 : index + 4]
    label = normalize_text(get_cell(row, head.layout.first_column))
    is_merged = bool(label) and label == normalize_text(get_cell(header, head.layout.first_column))
    if (
        value_columns
        and _are_years(row, value_columns)
        and (is_merged or (not label and len(value_columns) > 1))
    ):
        return not any(_are_years(next_row, value_columns) for next_row in next_rows)
    if (
        not shared_name_columns
        or head.count_cells(row, "value")
        or head.layout.has_only_placeholders(row)
    ):
        return False
    has_subheader_text = all(classify_cell(row[j]) == "word" for j in shared_name_columns)
    return has_subheader_text and head.count_cells(row, "word") > 1


def _skip_metadata_rows(head: _HeadProfile, start: int, notes: list[str]) -> int:
    """Return the index after metadata rows such as "Unit,%", which begin at `start`.

    Statistics offices write them between the header and the first period.
    """
    layout = head.layout

    def is_metadata(row: Row) -> bool:
        has_label = classify_cell(get_cell(row, layout.first_column)) == "word"
        return has_label and not (layout.has_measurement(row) or layout.has_only_placeholders(row))

    metadata_rows = list(takewhile(is_metadata, head.rows[start:]))
    has_text = any(head.count_cells(row, "word") > 1 for row in metadata_rows)
    if layout.first_column not in layout.value_columns or len(metadata_rows) < 4 or not has_text:
        return start
    notes.append(
        ngettext(
            "Skipped {count:,} row of details under the names: {excerpt}.",
            "Skipped {count:,} rows of details under the names: {excerpt}.",
            len(metadata_rows),
            excerpt=format_excerpt(head.rows[start]),
        )
    )
    return start + len(metadata_rows)


def _skip_unit_rows(head: _HeadProfile, first_index: int, notes: list[str]) -> int:
    start = first_index
    for i, row in enumerate(head.rows[start : start + 4], start):
        if not drop_empty(row):
            continue
        word_count = head.count_cells(row, "word")
        min_word_count = 2 if start > first_index else max(len(head.layout.value_columns), 2)
        is_record = i == first_index and head.layout.is_text_record(row, head.rows[i + 1 :])
        is_description = (
            word_count >= min_word_count and not head.count_cells(row, "value") and not is_record
        )
        cells = [get_cell(row, j) for j in head.layout.value_columns]
        # "1" is the unit of a dimensionless quantity. Any other number makes the row a record.
        values = {normalize_text(cell) for cell in cells if classify_cell(cell) == "value"}
        has_units = (
            word_count and _is_unit_row(cells) and values <= ({"1"} if word_count > 1 else set())
        )
        # A dash below a name means that the column has no unit.
        is_unit_row = has_units or (
            head.column_count > 1 and set(map(normalize_text, drop_empty(row))) == {"-"}
        )
        texts = [normalize_text(cell) for cell in drop_empty(row)]
        is_numbering = len(texts) > 1 and texts == [f"({j + 1})" for j in range(len(texts))]
        if (
            is_comment(row)
            or head.layout.has_only_placeholders(row)
            or not (is_description or is_unit_row or is_numbering)
        ):
            break
        excerpt = format_excerpt(row)
        if is_numbering:
            note = gettext(
                "Skipped a row of column numbers under the names: {excerpt}.", excerpt=excerpt
            )
        elif is_unit_row:
            note = gettext("Skipped a row of units under the names: {excerpt}.", excerpt=excerpt)
        else:
            note = gettext(
                "Skipped a row of descriptions under the names: {excerpt}.", excerpt=excerpt
            )
        notes.append(note)
        start = i + 1
    return start


def _is_unit_row(row: Row) -> bool:
    cells = [normalize_text(cell) for cell in row if classify_cell(cell) in ("word", "value")]
    return 2 * sum(bool(_UNIT_CELL.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)


def _are_years(row: Row, column_indices: list[int]) -> bool:
    return all(is_year(get_cell(row, j)) for j in column_indices)
