"""Decoding and splitting of delimited text into a `Grid`."""

import codecs
import re
from collections.abc import Iterator
from io import BytesIO

import numpy as np
import polars as pl
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from regstudio.data.reading import dialect as dialects
from regstudio.data.reading.cell_syntax import quote_text
from regstudio.data.reading.dialect import NO_SEPARATOR, Dialect
from regstudio.data.reading.grid import Grid, Row, to_frame
from regstudio.data.reading.limits import check_shape
from regstudio.data.reading.options import (
    ENCODINGS,
    AmbiguityError,
    ProgressCallback,
    Question,
    ReadOptions,
)
from regstudio.errors import InputError
from regstudio.i18n import gettext

BLOCK_BYTES = 16_000_000
_SEP_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19]")
_DOCUMENT_START = re.compile(
    rb"\s*(?:<\?xml|<!doctype|<!--|<(?:html|head|body|meta|style|table|div)(?:\s+[\w:-]+=|>\s*<)"
    rb'|(?:\[\s*)*\{\s*"[^"\n]*"\s*:|\[\s*\[\s*[-\d"\[]|\{\\rtf)',
    re.IGNORECASE,
)
_ROOT_TAG = re.compile(rb"\s*<([\w:.-]+)[^<>]*>\s*<")


def to_utf8(raw: bytes, encoding: str | None) -> bytes:
    """Transcode `raw` from `encoding` to UTF-8, detecting Unicode if `encoding` is None.

    A legacy code page cannot be detected reliably from a few words, so it raises `AmbiguityError`.
    """
    if encoding is not None:
        try:
            return raw.decode(encoding).encode()
        except UnicodeError:
            reason = gettext("The file is not in the encoding {encoding}.", encoding=encoding)
            raise _build_encoding_error(reason) from None
    if _is_utf8(raw):
        return raw
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=np.inf).best()
    if match is None:
        raise _build_encoding_error(
            gettext("The file is in a legacy code page, or is not text at all.")
        )
    return raw if match.encoding == "utf_8" else str(match).encode()


def _is_utf8(raw: bytes) -> bool:
    """Return whether `raw` is valid UTF-8 without NUL bytes, which UTF-16 and UTF-32 would have.

    It is decoded in chunks, because decoding holds the GIL.
    """
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in _iterate_chunks(raw):
            if "\0" in decoder.decode(chunk.data):
                return False
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True


def _build_encoding_error(reason: str) -> AmbiguityError:
    prompt = gettext("Which encoding does it use?")
    return AmbiguityError(Question(f"{reason} {prompt}", "encoding", ENCODINGS))


def read_text_grid(data: bytes, options: ReadOptions, on_progress: ProgressCallback) -> Grid:
    """Split the UTF-8 text `data` into cells."""
    prefix = data[:4096].rstrip(b"\0")
    if 10 * len(_CONTROL_BYTES.findall(prefix)) > len(prefix):
        raise _build_encoding_error(gettext("The file is binary, or is text in another encoding."))
    data = data.removeprefix("\ufeff".encode())
    if _is_document(data):
        raise InputError(
            gettext("This is JSON, XML or a web page. Save the table as CSV or Excel.")
        )
    if b"\r" in data and _has_bare_carriage_returns(data):
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    sep_match = _SEP_LINE.match(data)
    separator = options.separator_character
    if sep_match and separator is None and sep_match[1].isascii() and sep_match[1] not in b'"\r\0':
        separator = sep_match[1].decode()
    stream = BytesIO(data)
    skip_count = max((options.header_row or 0) - 1, bool(sep_match))
    for _ in zip(range(skip_count), dialects.iterate_lines(stream), strict=False):
        pass
    dialect = dialects.detect_dialect(data, stream.tell(), separator)

    stream.seek(0)
    head = dialects.read_head(stream, dialect, skip_count)
    if sep_match:
        head[0] = []
    column_count = max(map(len, head[-20:]), default=1) or 1
    check_shape(1, max(map(len, head), default=1))
    # Counting lines is slow, and only a file this large or wide can exceed a limit.
    if len(data) > BLOCK_BYTES or column_count > 15:
        line_count = sum(np.count_nonzero(chunk == 10) for chunk in _iterate_chunks(data))
        check_shape(int(line_count) - min(len(head), 100), column_count)

    tail_blocks: list[pl.DataFrame] = []
    while stream.tell() < len(data):
        on_progress(stream.tell() / len(data))
        block = (
            _read_block_with_polars(data, stream, dialect, column_count)
            if dialect.is_standard
            else None
        )
        tail_blocks.append(_read_block_by_rows(stream, dialect) if block is None else block)
        check_shape(sum(map(len, tail_blocks)) - 100, tail_blocks[-1].width)

    notes = []
    if dialect.separator not in (",", "\t", NO_SEPARATOR) and options.separator is None:
        notes.append(_describe_separator(dialect.separator))
    return Grid(head, tail_blocks, dialect.separator, notes)


def _describe_separator(separator: str) -> str:
    match separator:
        case ";":
            return gettext("Cells are separated by semicolons.")
        case "|":
            return gettext("Cells are separated by bars.")
        case " ":
            return gettext("Cells are separated by spaces.")
    return gettext("Cells are separated by {separator}.", separator=quote_text(separator))


def _is_document(data: bytes) -> bool:
    """Return whether `data` is JSON, XML, HTML or RTF. A name like <b>x</b> or <DATE> is not."""
    if _DOCUMENT_START.match(data[:4096]):
        return True
    root_match = _ROOT_TAG.match(data[:4096])
    if root_match is None:
        return False
    end_tag = b"</" + root_match[1] + b">"
    is_closed_early = end_tag in data[:4096].partition(b"\n")[0].rstrip()[:-1]
    return data[-4096:].rstrip().endswith(end_tag) and not is_closed_early


def _has_bare_carriage_returns(data: bytes) -> bool:
    return any(
        ((chunk[:-1] == 13) & (chunk[1:] != 10)).any() for chunk in _iterate_chunks(data, overlap=1)
    )


def _iterate_chunks(data: bytes, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    """Yield chunks of `data` for NumPy, which searches faster than bytes and releases the GIL."""
    byte_values, chunk_size = np.frombuffer(data, np.uint8), 500_000
    return (
        byte_values[start : start + chunk_size + overlap]
        for start in range(0, len(data), chunk_size)
    )


def _read_block_with_polars(
    data: bytes, stream: BytesIO, dialect: Dialect, column_count: int
) -> pl.DataFrame | None:
    """Read the next block of `stream`, or return None if it has long rows or unusual quoting."""
    start = stream.tell()
    end = data.find(b"\n", start + BLOCK_BYTES) + 1 or len(data)
    has_quoted_newline = False
    if data.find(b'"', start, end) >= 0:
        byte_values = np.frombuffer(data, np.uint8)
        quote_offsets = start + np.flatnonzero(byte_values[start:end] == ord('"'))
        for _ in range(100):  # Extend the block past a newline inside a quoted cell.
            if len(quote_offsets) % 2 == 0:
                break
            line_start, end = end, data.find(b"\n", end) + 1 or len(data)
            quote_offsets = np.append(
                quote_offsets, line_start + np.flatnonzero(byte_values[line_start:end] == ord('"'))
            )
        # polars would keep the quotes of a cell that follows a space.
        preceding_bytes = byte_values[quote_offsets - 1]
        is_space_padded = np.isin(
            byte_values[quote_offsets[preceding_bytes == ord(" ")] - 2],
            [*dialect.separator.encode(), 10],
        )
        if len(quote_offsets) % 2 or is_space_padded.any() or (preceding_bytes == ord("\\")).any():
            return None
        newline_offsets = start + np.flatnonzero(byte_values[start:end] == 10)
        has_quoted_newline = bool((np.searchsorted(quote_offsets, newline_offsets) % 2).any())
    names = [str(j) for j in range(column_count)]
    header = (dialect.separator.join(f'"{name}"' for name in names) + "\n").encode()
    try:
        block = pl.read_csv(
            b"".join((header, memoryview(data)[start:end])),
            separator=dialect.separator,
            schema=dict.fromkeys(names, pl.String),
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None
    # A cell with a newline and a full row of separators may be rows between unbalanced quotes.
    separator_count = pl.all().str.count_matches(dialect.separator, literal=True)
    may_be_merged = pl.all().str.contains("\n", literal=True) & (
        separator_count >= max(column_count - 1, 1)
    )
    if has_quoted_newline and block.select(pl.any_horizontal(may_be_merged).any()).item():
        return None
    stream.seek(end)
    return block


def _read_block_by_rows(stream: BytesIO, dialect: Dialect) -> pl.DataFrame:
    end = stream.tell() + BLOCK_BYTES // 32
    rows: list[Row] = []
    for row in dialects.iterate_records(stream, dialect):
        rows.append(row)
        if stream.tell() >= end:
            break
    check_shape(len(rows), max(map(len, rows)))
    return to_frame(rows)
