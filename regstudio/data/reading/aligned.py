"""Column detection and splitting for fixed-width (space-aligned) text."""

import re
from itertools import groupby

from regstudio.data.reading.grid import Row, is_comment

Spans = tuple[tuple[int, int], ...]
_TOKEN = re.compile(r'"([^"]*)"(?!\S)|\S+')


def find_column_spans(lines: list[str]) -> Spans:
    """Return the (start, end) offsets of each column, or () if `lines` are not aligned."""
    runs = groupby(lines, key=lambda line: bool(line.strip()) and not is_comment([line]))
    block = max((list(run) for is_text, run in runs if is_text), key=len, default=[])
    if len(block) < 3 or any("\t" in line or '"' in line for line in block):
        return ()
    # A title may directly precede the header, so each of the first lines is included only if it
    # merges no two spans.
    spans = _find_occupied_spans(block[min(3, len(block) // 3) :])
    for first_index in (2, 1, 0):
        wider_spans = _find_occupied_spans(block[first_index:])
        if all(sum(a < end and start < b for start, end in spans) <= 1 for a, b in wider_spans):
            spans = _merge_spans(wider_spans, block[first_index:])
    is_padded = any("  " in line.rstrip() for line in block)
    return spans if is_padded and len(spans) > 1 else ()


def _find_occupied_spans(lines: list[str]) -> Spans:
    occupancy = bytearray(b" " * max(map(len, lines), default=0))
    for line in lines:
        for token in _TOKEN.finditer(line):
            occupancy[token.start() : token.end()] = b"x" * len(token[0])
    return tuple(match.span() for match in re.finditer(b"x+", occupancy))


def _merge_spans(spans: Spans, lines: list[str]) -> Spans:
    """Merge adjacent `spans` that are words of one column name, as in "body mass"."""
    merged_spans: list[tuple[int, int]] = []
    for start, end in spans:
        occupying_lines = [line for line in lines if line[start:end].strip()]
        is_continuation = all(line[start - 2 : start - 1].strip() for line in occupying_lines)
        is_unnamed = not lines[0][start:end].strip()
        if merged_spans and (
            (is_continuation and (len(occupying_lines) == 1 or is_unnamed))
            or _is_header_only(merged_spans[-1], start, lines)
        ):
            merged_spans[-1] = (merged_spans[-1][0], end)
        else:
            merged_spans.append((start, end))
    return tuple(merged_spans)


def _is_header_only(span: tuple[int, int], next_start: int, lines: list[str]) -> bool:
    start, end = span
    return next_start == end + 1 and not any(line[start:end].strip() for line in lines[1:])


def split_line(line: str, column_spans: Spans) -> Row:
    """Split `line` into cells.

    If the tokens do not map one-to-one onto `column_spans`, each token is assigned to the span that
    it overlaps most.
    """
    if '"' in line:
        return [token[0] if token[1] is None else token[1] for token in _TOKEN.finditer(line)]
    tokens = line.split()
    if tokens[:1] in (["#"], ["%"], ["//"]) and len(tokens) > 1:
        return [f"{tokens[0]} {tokens[1]}", *tokens[2:]]
    if not column_spans or not tokens:
        return tokens
    if len(tokens) == len(column_spans) and all(
        line[start:end].strip() for start, end in column_spans
    ):
        return tokens
    row, previous_end = [""] * len(column_spans), 0
    for token in _TOKEN.finditer(line):
        overlaps = [
            min(end, token.end()) - max(start, token.start()) for start, end in column_spans
        ]
        j = overlaps.index(max(overlaps))
        if row[j] and token.start() - previous_end > 2:
            # A gap of over 2 spaces inside a span means that `line` belongs to another table.
            return re.split(r"\s{2,}", line.strip()) if any(map(str.isalpha, line)) else tokens
        row[j], previous_end = f"{row[j]} {token[0]}".lstrip(), token.end()
    if len(tokens) == len(column_spans) and not any(character.isalpha() for character in line):
        return tokens  # Numbers wider than their span shift the following ones.
    return row
