"""Separation of data rows from blank, comment, total and footer rows."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from regstudio.arrays import Bools, Ints
from regstudio.data.reading import sections
from regstudio.data.reading.cell_syntax import PADDING, classify_cell, format_list, normalize_text
from regstudio.data.reading.dropped_rows import DropReason, describe_dropped_rows
from regstudio.data.reading.grid import (
    Grid,
    Row,
    drop_empty,
    format_excerpt,
    is_comment,
    is_prose_comment,
    to_rows,
)
from regstudio.data.reading.layout import Layout
from regstudio.data.reading.names import make_unique_names
from regstudio.data.reading.options import EXTRA_CELL_ACTIONS, AmbiguityError, Question, ReadOptions
from regstudio.data.reading.totals import SUM_PATTERN, find_total_rows
from regstudio.errors import InputError
from regstudio.i18n import gettext, ngettext

_ROW_INDEX_COLUMN = "row"
_ROW_LABEL_NAME = "row"
"""The name that is given to an unnamed first column of row labels."""
_TAIL_ROW_COUNT = 100
_MAX_INSPECTED_ROWS = 5_000
_MAX_TITLE_CANDIDATES = 200
_BLANK = r"^[\s\x00\x1a]*$|^[-=_+|:~ ]*[-=_]{3}[-=_+|:~ ]*$|^```"
_ZERO = re.compile(r"\s*0+(?:[:.,]0+)*\s*")
_FOOTNOTE = re.compile(
    r"\s*([*†©(\[]|\d\)|(?i:source|notes?|quelle|fuente|end|generated|exported|copyright)\b)|.*: "
)


def extract_data_columns(
    grid: Grid, layout: Layout, options: ReadOptions, notes: list[str]
) -> list[pl.Series]:
    """Return the data rows of `grid` as named string columns, appending to `notes`."""
    header = layout.header
    cells = grid.build_frame(layout.data_start, max(len(header or ()), layout.first_column + 1))
    grid.tail_blocks.clear()  # Lets each column's strings be freed as soon as it is parsed.
    row_filter = _RowFilter(cells, layout, notes)
    row_filter.drop_blank_rows()
    if not options.keep_all_rows:
        row_filter.drop_comments()
        row_filter.drop_later_tables()
        row_filter.drop_footer()
        row_filter.drop_padding()
        row_filter.drop_totals()
    if header is not None and grid.separator is not None:
        header = row_filter.resolve_extra_cells(header, options.extra_cells)
    if grid.separator == " " and header is not None:
        row_filter.report_short_rows(len(header))
    cells = row_filter.get_kept_rows()
    if cells.is_empty():
        raise InputError(gettext("The file has names but no rows of data."))
    if options.extra_cells == "drop" and header is not None:
        cells = cells[:, : len(header)]
    names = [*(header or ()), *[""] * cells.width][: cells.width]
    used_columns = [
        j for j, name in enumerate(names) if drop_empty([name]) or _has_text(cells.to_series(j))
    ]
    if (
        header
        and len(used_columns) > 2
        and not normalize_text(names[0])
        and _is_index(cells.to_series(0))
    ):
        names[0] = _ROW_LABEL_NAME
        notes.append(
            gettext(
                "The first column has no name and numbers the rows, so it is called “{name}”.",
                name=_ROW_LABEL_NAME,
            )
        )
    names = make_unique_names(
        [names[j] for j in used_columns], notes, report_changes=header is not None
    )
    return [cells.to_series(j).alias(name) for j, name in zip(used_columns, names, strict=True)]


def _is_index(cells: pl.Series) -> bool:
    """Return whether `cells` are a pandas or R row index, possibly filtered or reordered."""
    numbers = cells.head(1000).cast(pl.UInt32, strict=False)
    if len(numbers) < 3 or numbers.has_nulls() or not numbers.is_unique().all():
        return False
    steps = set(np.diff(numbers.cast(pl.Int64).to_numpy()))
    is_regular_grid = len(steps) == 1 and steps != {1}  # Such as 10, 20, 30.
    return not is_regular_grid and not numbers.is_between(1800, 2100).all()


def _has_text(cells: pl.Series) -> bool:
    return any(
        (subset.str.strip_chars(PADDING) != "").any()
        for subset in (cells.head(100), cells.drop_nulls())
    )


class _RowFilter:
    """A mask over the rows below the header.

    For speed, most checks inspect only `candidate_rows`, whose first cell is blank, starts a
    comment, matches `SUM_PATTERN` or repeats the header.
    """

    def __init__(self, cells: pl.DataFrame, layout: Layout, notes: list[str]) -> None:
        self.cells, self.layout, self.notes = cells, layout, notes
        self.keep_mask = np.ones(cells.height, bool)
        self.blank_mask = np.zeros(cells.height, bool)
        first_cells = cells.to_series(layout.first_column)
        header_cells = [
            cell for row in layout.header_rows for cell in row[layout.first_column :][:1]
        ]
        # A cell with a numeric prefix starts no comment or total, and string comparison is faster
        # than a regular expression.
        cell = pl.first()
        has_numeric_prefix = (cell >= "0") & (cell < ":") | (cell >= "-0") & (cell < "-:")
        is_candidate = ~has_numeric_prefix.fill_null(False) | cell.is_in(header_cells)
        indices = first_cells.to_frame().select(is_candidate.arg_true()).to_series()
        pattern = rf"{_BLANK}|^\s*(?:#|//|% )|{SUM_PATTERN}"
        is_value_column = layout.first_column in layout.value_columns
        # If the first column is a value column, text in it may be another table's title.
        self.text_indices = indices.head(_MAX_TITLE_CANDIDATES if is_value_column else 0).to_list()
        if len(indices):
            texts = first_cells if len(indices) == len(first_cells) else first_cells.gather(indices)
            # In a low-cardinality column, match each distinct label once.
            labels = texts.unique() if texts.head(1000).n_unique() < 200 else texts
            matching_labels = labels.filter(labels.str.contains(pattern)).unique().to_list()
            indices = indices.filter(texts.is_in([*matching_labels, *header_cells]).fill_null(True))
        index_column = indices.cast(pl.Int64).alias(_ROW_INDEX_COLUMN)
        self.candidate_rows = cells[indices].with_columns(index_column)

    def get_kept_rows(self) -> pl.DataFrame:
        kept_count = int(np.count_nonzero(self.keep_mask))
        if self.keep_mask[:kept_count].all():
            return self.cells.head(kept_count)
        return self.cells.filter(pl.Series(self.keep_mask))

    def drop_blank_rows(self) -> None:
        blank_rows = self.candidate_rows
        for name in self.cells.columns:
            if not blank_rows.is_empty():
                is_blank = blank_rows[name].str.contains(_BLANK).fill_null(True)
                blank_rows = blank_rows.filter(is_blank)
        self.blank_mask[blank_rows[_ROW_INDEX_COLUMN].to_numpy()] = True
        self.keep_mask &= ~self.blank_mask
        if blank_rows.is_empty() or not len(kept_indices := np.flatnonzero(self.keep_mask)):
            return
        if interior_count := int(self.blank_mask[kept_indices[0] : kept_indices[-1]].sum()):
            self.notes.append(
                ngettext(
                    "Skipped {count:,} blank row.", "Skipped {count:,} blank rows.", interior_count
                )
            )

    def drop_comments(self) -> None:
        first_cell = pl.col(str(self.layout.first_column))
        prefixed_rows = self.candidate_rows.filter(first_cell.str.contains(r"^\s*(?:#|//|% )"))
        is_value_column = self.layout.first_column in self.layout.value_columns
        comment_indices = [
            i
            for i, row in self._list_indexed_rows(prefixed_rows)
            if is_comment(row[self.layout.first_column :])
            and (
                is_value_column
                or (is_prose_comment(row) and not self.layout.count_cells(row, "value"))
            )
            and (self.layout.value_columns or len(drop_empty(row)) == 1)
        ]
        self._drop_rows(comment_indices, "comment")

    def drop_later_tables(self) -> None:
        """Drop the tables after the first, and the repeated headers and text inside it."""
        if not self.layout.value_columns:
            return
        repeated_indices, end, header_index = self._find_repeated_headers()
        is_pending = self.keep_mask.copy()
        is_pending[repeated_indices] = False
        indices, starts = self._find_section_starts(is_pending[:end])
        text_indices: list[int] = []
        for start, first_row in zip(starts, to_rows(self.cells[indices[starts]]), strict=True):
            if sections.is_complete_record(self.layout, first_row):
                continue
            previous_indices = indices[max(start - sections.LOOKAHEAD_ROW_COUNT, 0) : start]
            records = [
                row
                for row in to_rows(self.cells[previous_indices])
                if self.layout.count_cells(row, "value")
            ]
            if not records:
                continue
            lookahead_indices = indices[start : start + sections.LOOKAHEAD_ROW_COUNT]
            lookahead_rows = to_rows(self.cells[lookahead_indices])
            offset = sections.find_next_header(self.layout, records, lookahead_rows)
            if offset is not None:
                end, header_index = int(indices[start]), int(indices[start + offset])
                break
            if not self.blank_mask[previous_indices[-1] : indices[start]].any():
                continue
            text_row_count = sections.count_text_rows(
                self.layout, records, self._iterate_rows(indices[start:])
            )
            text_indices += indices[start : start + text_row_count].tolist()
        self._drop_rows([i for i in repeated_indices if i < end], "repeated header")
        self._drop_rows(sorted({i for i in text_indices if i < end}), "text")
        if header_index is not None:
            self._drop_rows((end + np.flatnonzero(self.keep_mask[end:])).tolist(), "later table")
            self.notes[-1] += " " + gettext(
                "To read that table instead, set the header row (--header-row {row}).",
                row=self.layout.data_start + header_index + 1,
            )

    def _find_section_starts(self, keep_mask: Bools) -> tuple[Ints, Ints]:
        """Return the row indices of `keep_mask`, and the offsets in them where sections start.

        A section starts at a title or after a blank row.
        """
        rows = to_rows(self.cells[self.text_indices])
        title_indices = [
            i for i, row in zip(self.text_indices, rows, strict=True) if len(drop_empty(row)) == 1
        ]
        if not title_indices and not self.blank_mask.any():
            return np.empty(0, np.int64), np.empty(0, np.int64)
        indices = np.flatnonzero(keep_mask)
        post_blank_offsets = np.flatnonzero(np.diff(np.cumsum(self.blank_mask)[indices])) + 1
        starts = np.union1d(
            post_blank_offsets[:_MAX_INSPECTED_ROWS],
            np.flatnonzero(np.isin(indices, title_indices)),
        )
        return indices, starts

    def _find_repeated_headers(self) -> tuple[list[int], int, int | None]:
        """Find the headers of concatenated files or pages, up to one with a different title.

        Return their row indices, the end index of the table, and the row index of the next table's
        header.
        """
        layout = self.layout
        header_rows = [list(map(normalize_text, drop_empty(row))) for row in layout.header_rows]
        first_cells = [
            cell for row in layout.header_rows for cell in row[layout.first_column :][:1]
        ]
        first_cell = pl.col(str(layout.first_column))
        is_candidate = first_cell.is_in(first_cells) | (first_cell.is_null() & ("" in first_cells))
        repeated_indices: list[int] = []
        for index, row in self._list_indexed_rows(self.candidate_rows.filter(is_candidate)):
            cells = list(map(normalize_text, drop_empty(row)))
            if not self.keep_mask[index] or cells not in header_rows:
                continue
            if repeated_indices and repeated_indices[-1] == index - 1:
                repeated_indices.append(index)
            elif cells == header_rows[0] and not self._is_numeric_record(row, index):
                min_index = repeated_indices[-1] + 1 if repeated_indices else 0
                title_indices = self._find_titles(index, min_index)
                if not sections.has_same_titles(layout, to_rows(self.cells[title_indices])):
                    return repeated_indices, title_indices[0], index
                repeated_indices += [*title_indices, index]
        return repeated_indices, len(self.keep_mask), None

    def _is_numeric_record(self, row: Row, index: int) -> bool:
        """Return whether `row`, which equals an all-numeric header, may be a record."""
        return (
            all(classify_cell(cell) == "value" for cell in row) and not self.blank_mask[index - 1]
        )

    def _find_titles(self, header_index: int, min_index: int) -> list[int]:
        """Return the indices of the rows between the last record and a repeated header."""
        start = max(header_index - sections.LOOKAHEAD_ROW_COUNT, min_index)
        title_indices: list[int] = []
        post_blank_indices: list[int] = []
        rows = to_rows(self.cells[start:header_index])
        for index, row in reversed(list(enumerate(rows, start))):
            if self.blank_mask[index]:
                post_blank_indices = title_indices.copy()
            elif self.keep_mask[index]:
                if sections.is_record(self.layout, row):
                    break
                title_indices.insert(0, index)
        if post_blank_indices:
            return post_blank_indices
        # Without a blank row, the evidence is `layout.title_rows`, or text in a value column.
        is_value_column = self.layout.first_column in self.layout.value_columns
        title_count = len(self.layout.title_rows) or int(is_value_column)
        title_indices = title_indices[-title_count:] if title_count else []
        return [i for i in title_indices if not self.layout.has_measurement(rows[i - start])]

    def _iterate_rows(self, indices: Ints) -> Iterator[Row]:
        for index in indices:
            yield [cell or "" for cell in self.cells.row(int(index))]

    def drop_padding(self) -> None:
        """Drop trailing rows that hold only a zero time, with which instruments pad a run."""
        indices = np.flatnonzero(self.keep_mask)
        last_rows = [drop_empty(row) for row in to_rows(self.cells[indices[-2:]])]
        if self.layout.column_count < 2 or len(last_rows) < 2 or last_rows[0] != last_rows[1]:
            return
        if len(last_rows[0]) > 1 or not _ZERO.fullmatch(zero_text := "".join(last_rows[0])):
            return
        key_column = str(self.layout.first_column)
        is_empty = pl.exclude(key_column).str.strip_chars(PADDING).fill_null("") == ""
        is_padding = pl.all_horizontal(pl.col(key_column).eq_missing(zero_text), is_empty)
        record_indices = np.flatnonzero(
            self.keep_mask & ~self.cells.select(is_padding).to_series().to_numpy()
        )
        if len(record_indices) and self.cells[int(record_indices[-1]), key_column] != zero_text:
            self._drop_rows(indices[indices > record_indices[-1]].tolist(), "padding")

    def drop_footer(self) -> None:
        tail_row_count = _TAIL_ROW_COUNT if self.cells.width < 100 else 15
        tail_indices = np.flatnonzero(self.keep_mask)[-tail_row_count:]
        rows = to_rows(self.cells[tail_indices])
        records = [row for row in rows if self.layout.count_cells(row, "value")]
        max_label_length = max((len(row[self.layout.first_column]) for row in records), default=0)
        max_cell_count = max((len(drop_empty(row)) for row in records), default=0)
        footer_indices: list[int] = []
        for k in range(len(rows) - 1, 0, -1):
            cells = drop_empty(rows[k])
            if not records or not cells or classify_cell(cells[0]) != "word":
                break
            has_words = self.layout.count_cells(rows[k], "word") > 0
            if has_words and self.layout.is_text_record(rows[k], records):
                break
            label, value_count = cells[0], self.layout.count_cells(rows[k], "value")
            words = self.layout.get_words(rows[k])
            has_footnote_prefix = bool(_FOOTNOTE.match(label + " "))
            is_value_column = self.layout.first_column in self.layout.value_columns
            follows_blank = self.blank_mask[tail_indices[k] - 1]
            if value_count:
                # Prose split at its commas has no empty cell between the fragments.
                is_prose = rows[k][self.layout.first_column :][: len(cells)] == cells
                is_footer = (
                    has_footnote_prefix
                    and (is_value_column or follows_blank)
                    and len(cells) < max_cell_count
                    and is_prose
                )
            elif (
                len(cells) > 1 and set(words) <= {normalize_text(label)} and not has_footnote_prefix
            ):
                is_footer = False  # The row holds only labels and missing values.
            elif max_cell_count == 1:
                is_footer = has_footnote_prefix
            else:
                is_footer = (
                    has_footnote_prefix
                    or is_value_column
                    or follows_blank
                    or len(label) > 2 * max_label_length + 5
                )
            if is_footer:
                footer_indices = tail_indices[k:].tolist()
            elif value_count or len(cells) > 1:
                break
        self._drop_rows(footer_indices, "footer")

    def drop_totals(self) -> None:
        total_indices = find_total_rows(
            self.cells, self.keep_mask, self.candidate_rows, self.layout, self.notes
        )
        self._drop_rows(total_indices, "total")

    def resolve_extra_cells(self, header: Row, action: str | None) -> Row:
        """Apply `action` to rows longer than `header`, and return the resulting header.

        Raise `AmbiguityError` if there are such rows and `action` is None.
        """
        extra_columns = [column for column in self.cells[:, len(header) :] if _has_text(column)]
        if not extra_columns:
            return header
        has_text = pl.all().str.strip_chars(PADDING).fill_null("") != ""
        is_long = (
            pl.DataFrame(extra_columns).select(pl.any_horizontal(has_text)).to_series().to_numpy()
        )
        long_indices = np.flatnonzero(is_long & self.keep_mask).tolist()
        if not long_indices:
            return header
        row_numbers = self._format_row_numbers(long_indices)
        if action is None:
            example = format_excerpt(to_rows(self.cells[long_indices[:1]])[0])
            text = ngettext(
                "There is {count:,} name, but more cells in row {rows} of the file, such as "
                "{example}.",
                "There are {count:,} names, but more cells in row {rows} of the file, such as "
                "{example}.",
                len(header),
                rows=row_numbers,
                example=example,
            )
            text += " " + gettext(
                "A separator inside a cell, such as a decimal comma, causes this. What should "
                "happen to the extra cells?"
            )
            raise AmbiguityError(Question(text, "extra_cells", EXTRA_CELL_ACTIONS))
        if action == "skip":
            self._drop_rows(long_indices, "extra cells")
        elif action == "drop":
            self.notes.append(
                gettext("Dropped the extra cells in row {rows} of the file.", rows=row_numbers)
            )
        return [_ROW_LABEL_NAME, *header] if action == "labels" else header

    def report_short_rows(self, column_count: int) -> None:
        last_cells = self.cells.to_series(min(column_count, self.cells.width) - 1)
        short_indices = np.flatnonzero(last_cells.is_null().to_numpy() & self.keep_mask).tolist()
        if short_indices:
            self.notes.append(
                gettext(
                    "Row {rows} of the file has too few cells. Spaces may not show which is "
                    "missing; the last is taken to be.",
                    rows=self._format_row_numbers(short_indices),
                )
            )

    def _list_indexed_rows(self, rows: pl.DataFrame) -> list[tuple[int, Row]]:
        rows = rows.head(20 * _MAX_INSPECTED_ROWS)
        indices = rows[_ROW_INDEX_COLUMN].to_list()
        return list(zip(indices, to_rows(rows.drop(_ROW_INDEX_COLUMN)), strict=True))

    def _drop_rows(self, row_indices: list[int], reason: DropReason) -> None:
        row_indices = [i for i in row_indices if self.keep_mask[i]]
        if not row_indices:
            return
        self.keep_mask[row_indices] = False
        first_index, last_index = row_indices[0], row_indices[-1]
        if len(row_indices) > 1 and not self.keep_mask[first_index:last_index].any():
            row_numbers = gettext(
                "{first_row:,} to {last_row:,}",
                first_row=self.layout.data_start + first_index + 1,
                last_row=self.layout.data_start + last_index + 1,
            )
        else:
            row_numbers = self._format_row_numbers(row_indices)
        example = format_excerpt(to_rows(self.cells[row_indices[:1]])[0])
        self.notes.append(describe_dropped_rows(reason, len(row_indices), row_numbers, example))

    def _format_row_numbers(self, row_indices: list[int]) -> str:
        """Format `row_indices` as a truncated list of the file's 1-based row numbers."""
        row_numbers = [f"{self.layout.data_start + i + 1:,}" for i in row_indices[:5]]
        return format_list(row_numbers, len(row_indices))
