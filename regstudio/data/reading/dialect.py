"""Tokenization of delimited text, and detection of its dialect."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice

from regstudio.data.reading import aligned, grid
from regstudio.data.reading.cell_syntax import classify_cell
from regstudio.data.reading.grid import Row, drop_empty, is_comment
from regstudio.data.reading.limits import MAX_LINE_BYTES
from regstudio.errors import InputError
from regstudio.i18n import gettext

_CANDIDATE_SEPARATORS = ("\t", ";", ",", "|", " ")
NO_SEPARATOR = "\x1f"
"""The sentinel separator of a single-column file."""
_EMBEDDED_SEPARATOR = re.compile(r"[\t;|]|\d,|,\d|\d\s+[-\d]|\",")
_NUMBER_ROW = re.compile(r"[-+.:\d\s]+")
_DIGIT = re.compile(r"\d")
_QUOTED_ROW = re.compile(r'"(?:[^"]|"")*+"')
_MAX_HEAD_ROWS = 5_000
_HEAD_BYTES = 500_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    spans: aligned.Spans = ()
    """The (start, end) offsets of the columns in fixed-width text."""
    is_padded: bool = False
    """Whether tabs are repeated to align the columns."""
    has_quoted_rows: bool = False
    """Whether each row is quoted whole, as by a spreadsheet that parsed it as one cell."""

    @property
    def is_standard(self) -> bool:
        """Whether `polars.read_csv` supports the dialect."""
        return self.separator != " " and self == Dialect(self.separator)


def iterate_lines(stream: BytesIO) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise InputError(
                gettext(
                    "A line is longer than {limit} MB, which is the limit. "
                    "A table needs each row on a line of its own.",
                    limit=MAX_LINE_BYTES // 1_000_000,
                )
            )
        yield line.decode()


def iterate_records(stream: BytesIO, dialect: Dialect) -> Iterator[Row]:
    """Yield rows from the position of `stream`, leaving it at the end of each yielded row."""
    if dialect.separator == " ":
        yield from (aligned.split_line(line, dialect.spans) for line in iterate_lines(stream))
        return
    if dialect.is_padded:
        yield from (re.split("\t+", line.strip()) for line in iterate_lines(stream))
        return
    if dialect.has_quoted_rows:
        for row in iterate_records(stream, Dialect(NO_SEPARATOR)):
            yield _split_misquoted("".join(row), dialect)
        return
    start = stream.tell()
    while True:
        try:
            for row in _create_reader(iterate_lines(stream), dialect):
                if _has_merged_rows(row, dialect):
                    raise csv.Error
                start = stream.tell()
                yield row
            return
        except csv.Error:
            # An unbalanced quote must not consume the following rows.
            stream.seek(start)
            row = _split_misquoted(next(iterate_lines(stream)), dialect)
            start = stream.tell()
            yield row


def _has_merged_rows(row: Row, dialect: Dialect) -> bool:
    """Return whether two unbalanced quotes, such as ditto marks, merged rows into `row`."""
    if "\n" not in (text := dialect.separator.join(row)):
        return False
    split_lines = [line.split(dialect.separator) for line in text.split("\n", 50)[:50]]
    patterns = Counter(
        tuple(classify_cell(cell) == "value" for cell in cells) for cells in split_lines
    )
    ((modal_pattern, line_count),) = patterns.most_common(1)
    return (
        len(modal_pattern) == len(row)
        and any(modal_pattern)
        and line_count > max(0.6 * len(split_lines), 1)
    )


def _create_reader(lines: Iterator[str], dialect: Dialect) -> Iterator[Row]:
    return csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        skipinitialspace=True,
        strict=True,
    )


def _split_misquoted(line: str, dialect: Dialect) -> Row:
    """Split a `line` whose quotes are backslash-escaped, followed by text or unclosed."""
    separator, quote = re.escape(dialect.separator), dialect.quote
    quoted_cell = re.compile(
        rf" *{quote}((?:\\{quote}|{quote}{quote}|[^{quote}])*+){quote} *(?={separator}|$)"
    )
    line, row, position = line.rstrip("\r\n"), [], 0
    while position <= len(line):
        if match := quoted_cell.match(line, position):
            row.append(match[1].replace(quote * 2, quote).replace("\\" + quote, quote))
            end = match.end()
        else:
            end = line.find(dialect.separator, position)
            end = len(line) if end < 0 else end
            row.append(line[position:end])
        position = end + 1
    return row


def read_head(stream: BytesIO, dialect: Dialect, min_row_count: int = 0) -> list[Row]:
    """Read enough rows for layout detection, not counting comments and titles."""
    rows: list[Row] = []
    data_row_count, cell_count, start = 0, 0, stream.tell()
    for row in islice(iterate_records(stream, dialect), _MAX_HEAD_ROWS + min_row_count):
        rows.append(row)
        if len(rows) > min_row_count:
            data_row_count += any(map(_DIGIT.search, row)) and not is_comment(row)
            cell_count += len(row) * (not is_comment(row))
        is_large = cell_count > grid.HEAD_CELL_COUNT or stream.tell() - start > _HEAD_BYTES
        if data_row_count >= grid.HEAD_ROW_COUNT or (is_large and len(rows) >= min_row_count + 12):
            break
    return rows


def detect_dialect(data: bytes, start: int, separator: str | None) -> Dialect:
    """Detect the dialect of `data` from byte offset `start`, using `separator` if given."""
    stream = BytesIO(data)
    stream.seek(start)
    first_lines = [
        row[0] if row else "" for row in read_head(stream, Dialect(NO_SEPARATOR, "\x1e"))
    ]
    sample = data[start : stream.tell()]
    data_lines = [line for line in first_lines if line.strip() and not is_comment([line])]

    def build_dialect(delimiter: str) -> Dialect:
        dialect = Dialect(delimiter)
        if delimiter == " ":
            return replace(dialect, spans=aligned.find_column_spans(sample.decode().split("\n")))
        if delimiter == "\t" and len({line.count(delimiter) for line in data_lines}) > 1:
            cell_counts = {len(re.split("\t+", line.strip())) for line in data_lines}
            if len(cell_counts) == 1 and "\t\t" in data_lines[0]:
                return replace(dialect, is_padded=True)
        if data_lines and all(
            _QUOTED_ROW.fullmatch(line) and delimiter in line for line in data_lines
        ):
            return replace(dialect, has_quoted_rows=True)
        boundary = re.escape(delimiter)
        single_quoted_cell = re.compile(rf"(?:^|{boundary}) ?'[^']*'(?:{boundary}|$)")
        if b'"' not in sample and 2 * sum(
            bool(single_quoted_cell.search(line)) for line in data_lines
        ) > len(data_lines):
            return replace(dialect, quote="'")
        return dialect

    if separator is not None:
        return build_dialect(separator)
    candidates = [
        build_dialect(candidate)
        for candidate in _CANDIDATE_SEPARATORS
        if candidate.encode() in sample
    ]
    return max(
        [*candidates, Dialect(NO_SEPARATOR)], key=lambda dialect: _score_dialect(sample, dialect)
    )


def _score_dialect(sample: bytes, dialect: Dialect) -> float:
    """Score `dialect` from 0 to 1 by row length consistency and cell plausibility in `sample`."""
    rows = [row for row in iterate_records(BytesIO(sample), dialect) if drop_empty(row[:50])]
    rows = [row for row in rows if not is_comment(row)] or rows
    if not rows:
        return 0.0
    weights: Counter[int] = Counter()
    for row in rows:
        weights[len(row)] += min(len(row) - 1, 3)
    column_count = weights.most_common(1)[0][0]
    is_single_column = dialect.separator == NO_SEPARATOR
    if column_count == 1 and not is_single_column:
        return 0.0
    # Rows above the first data row are titles, and are not scored.
    data_indices = (
        i
        for i, row in enumerate(rows)
        if len(row) == column_count and "value" in map(classify_cell, row[:50])
    )
    data_start = next(data_indices, 0)
    # Below a header, a row may end after its first cell, which is no evidence of the separator.
    header_candidates = rows[:data_start] if data_start or column_count < 3 else rows[:1]
    if not is_single_column and any(
        len(row) >= column_count and "word" in map(classify_cell, row) for row in header_candidates
    ):
        rows[data_start + 1 :] = [
            row for row in rows[data_start + 1 :] if len(row) > 1 or not _score_cell(row[0])
        ]
    if data_start >= 0.8 * len(rows) and len(rows[data_start - 1]) != column_count:
        data_start = 0
    total_score = 0.0
    for row in rows[data_start:]:
        row_weight = 1.0 if len(row) == column_count else 0.0 if len(row) == 1 else 0.6
        total_score += row_weight * sum(map(_score_cell, row[:50])) / len(row[:50])
    score = total_score / len(rows[data_start:])
    if dialect.separator == " ":
        # Spaces also occur inside cells, so a space separator requires a value column.
        full_rows = [row for row in rows if len(row) == column_count]
        has_value_column = any(
            2 * sum(classify_cell(row[j]) == "value" for row in full_rows) >= len(full_rows)
            for j in range(column_count)
        )
        header_text = (
            "".join(rows[data_start - 1]) if data_start and len(rows[data_start - 1]) == 1 else ""
        )
        has_other_separator = any(
            separator in header_text
            and all(
                "".join(row).count(separator) == header_text.count(separator) for row in full_rows
            )
            for separator in ",;|"
        )
        return 0.7 * score if has_value_column and not has_other_separator else 0.0
    if is_single_column:
        # 0,435 is one number below a single name, and two numbers below no name or two.
        name = rows[max(data_start - 1, 0)][0]
        has_name = classify_cell(name) == "word" and not any(
            separator in name for separator in "\t;,|"
        )
        return score * (1.01 if has_name and not _NUMBER_ROW.fullmatch(name) else 0.5)
    return score


def _score_cell(cell: str) -> float:
    if classify_cell(cell) != "word":
        return 1.0
    return 0.0 if _EMBEDDED_SEPARATOR.search(cell) else 0.4 if "," in cell else 0.6
