"""Type inference for a whole table, in which one column resolves another's ambiguity."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from regstudio.data.reading.cell_syntax import classify_cell, format_list, quote_text
from regstudio.data.reading.columns import ParsedColumn, ParseRules, parse_column
from regstudio.data.reading.numbers import (
    DecimalMark,
    MarkEvidence,
    detect_decimal_mark,
    sample_cells,
)
from regstudio.data.reading.options import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    AmbiguityError,
    ProgressCallback,
    Question,
    ReadOptions,
)
from regstudio.data.table import DECIMAL_COMMA, DECIMAL_POINT, Column, Table
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.parallel import map_in_parallel

_MAX_NOTE_COUNT = 40
_MARK_NOTATIONS = {"point": DECIMAL_POINT, "comma": DECIMAL_COMMA}


def parse_columns(
    columns: list[pl.Series],
    separator: str | None,
    options: ReadOptions,
    notes: list[str],
    on_progress: ProgressCallback,
    templates: Mapping[str, Column],
) -> tuple[tuple[Column, ...], list[Question]]:
    """Parse `columns`, emptying the list so that strings and floats are not both held in full."""
    kinds, column_count = options.column_kinds, len(columns)
    empty_columns = tuple(Column(cells.name, "text", np.empty(0)) for cells in columns)
    empty_table = Table.from_columns(gettext("The file"), empty_columns)
    for name in kinds:
        empty_table.get_column(name, "column_types")
    is_parallel = len(columns[0]) > 20_000
    column_evidence = list(
        map_in_parallel(partial(_detect_column_mark, options), columns, is_parallel)
    )
    marks = _choose_decimal_marks(columns, column_evidence, separator, options, notes, templates)

    def parse_one_column(cells_and_mark: tuple[pl.Series, DecimalMark]) -> ParsedColumn:
        cells, mark = cells_and_mark
        kind, template = kinds.get(cells.name), templates.get(cells.name)
        rules = ParseRules(mark, options.date_order, options.missing_codes, kind, template)
        return parse_column(cells, rules)

    parsed_columns: list[ParsedColumn] = []
    arguments = ((columns.pop(0), mark) for mark in marks)
    for parsed in map_in_parallel(parse_one_column, arguments, is_parallel):
        parsed_columns.append(parsed)
        on_progress(len(parsed_columns) / column_count)

    for parsed, mark, evidence in zip(parsed_columns, marks, column_evidence, strict=True):
        if parsed.column.kind == "number" and (evidence != "none" or options.decimal):
            notation = parsed.column.notation | {_MARK_NOTATIONS[mark]}
            parsed.column = replace(parsed.column, notation=notation)
    questions = _resolve_date_order(parsed_columns, notes)
    if incomplete_columns := [parsed for parsed in parsed_columns if parsed.missing_tokens]:
        tokens = sorted(
            {quote_text(token) for parsed in incomplete_columns for token in parsed.missing_tokens}
        )
        names = format_list([quote_text(parsed.column.name) for parsed in incomplete_columns])
        notes.append(
            gettext(
                "Read as missing: {tokens} in {names}.", tokens=format_list(tokens), names=names
            )
        )
    column_notes = [note for parsed in parsed_columns for note in parsed.notes]
    notes += column_notes[:_MAX_NOTE_COUNT]
    if len(column_notes) > _MAX_NOTE_COUNT:
        omitted_notes = set(column_notes[_MAX_NOTE_COUNT:])
        omitted_names = [
            quote_text(parsed.column.name)
            for parsed in parsed_columns
            if omitted_notes & set(parsed.notes)
        ]
        notes.append(
            gettext(
                "There are more notes like these for {names}.", names=format_list(omitted_names)
            )
        )
    return tuple(parsed.column for parsed in parsed_columns), questions


def _choose_decimal_marks(
    columns: list[pl.Series],
    column_evidence: list[MarkEvidence],
    separator: str | None,
    options: ReadOptions,
    notes: list[str],
    templates: Mapping[str, Column],
) -> list[DecimalMark]:
    """Return each column's decimal mark.

    An ambiguous 1.200 follows the other columns or `templates`, or raises `AmbiguityError`.
    """
    string_mask = [cells.dtype == pl.String for cells in columns]
    if options.decimal is not None:
        return [
            "comma" if options.decimal == "comma" and is_string else "point"
            for is_string in string_mask
        ]
    clear_marks: set[str] = {mark for mark in column_evidence if mark in ("point", "comma")}
    notations = {notation for column in templates.values() for notation in column.notation}
    training_marks = {mark for mark, notation in _MARK_NOTATIONS.items() if notation in notations}
    if separator == ";":
        # Semicolons suggest a locale with decimal commas, whichever the training file had.
        training_marks.discard("point")
    elif templates and len(columns) == 1 and training_marks:
        separator = None
    marks: list[DecimalMark] = []
    for cells, evidence in zip(columns, column_evidence, strict=True):
        mark: DecimalMark = "comma" if evidence == "comma" else "point"
        if evidence.startswith("unclear"):
            example = next(
                (cell for cell in sample_cells(cells) if "." in cell or "," in cell), "1.200"
            )
            mark = _resolve_decimal_mark(cells, example, clear_marks or training_marks, separator)
            if (evidence, mark) != ("unclear point", "point"):
                notes.append(
                    _describe_mark(cells.name, example, is_decimal=evidence.endswith(mark))
                )
        marks.append(mark)
    if comma_names := [
        quote_text(cells.name)
        for cells, evidence in zip(columns, column_evidence, strict=True)
        if evidence == "comma"
    ]:
        notes.append(
            gettext(
                "The comma is read as the decimal mark in {names}.", names=format_list(comma_names)
            )
        )
    return marks


def _describe_mark(name: str, example: str, is_decimal: bool) -> str:
    fields = {"name": quote_text(name), "example": quote_text(example)}
    if is_decimal:
        return gettext("In {name}, the mark in {example} is read as decimals.", **fields)
    return gettext("In {name}, the mark in {example} is read as thousands.", **fields)


def _detect_column_mark(options: ReadOptions, cells: pl.Series) -> MarkEvidence:
    is_undetermined = options.decimal is None and cells.dtype == pl.String
    return detect_decimal_mark(cells) if is_undetermined and _is_numeric(cells, options) else "none"


def _is_numeric(cells: pl.Series, options: ReadOptions) -> bool:
    if options.column_kinds.get(cells.name) is not None:
        return options.column_kinds[cells.name] == "number"
    if all(classify_cell(cell) == "value" for cell in sample_cells(cells, 3)):
        return True
    cell_classes = [classify_cell(cell) for cell in sample_cells(cells)]
    return 5 * cell_classes.count("value") >= cell_classes.count("word")


def _resolve_decimal_mark(
    cells: pl.Series, example: str, known_marks: set[str], separator: str | None
) -> DecimalMark:
    """Return the decimal mark of `cells`, whose marks could also be thousands separators."""
    has_point = "." in example
    if known_marks == {"comma"} and not (has_point and separator == ","):
        return "comma"
    if known_marks == {"point"} or "$" in example or "£" in example:
        return "point"
    # A program that wrote 1.200 with three decimals would have written 950 as 950.000.
    sample = sample_cells(cells)
    has_trailing_zero = any(re.search(r"\.\d\d0", cell) for cell in sample)
    has_mixed_precision = has_trailing_zero and any(
        re.fullmatch(r"\D*[1-9]\d\d\D*", cell) for cell in sample
    )
    is_point_likely = separator == "," or (
        has_point and separator != ";" and not known_marks and "€" not in example
    )
    if is_point_likely and not has_mixed_precision:
        return "point"
    text = gettext(
        "In {name}, {example} could have a decimal mark or a thousands mark. "
        "Which is the file's decimal mark?",
        name=quote_text(cells.name),
        example=quote_text(example),
    )
    raise AmbiguityError(Question(text, "decimal", DECIMAL_MARKS))


def _resolve_date_order(parsed_columns: list[ParsedColumn], notes: list[str]) -> list[Question]:
    """Give ambiguous date columns the order of the other date columns, in place.

    If that order is not unique, they stay text and a `Question` is returned.
    """
    known_orders = {
        order
        for parsed in parsed_columns
        if len(parsed.by_date_order) == 1
        for order in parsed.by_date_order
    }
    ambiguous_columns = []
    for j, parsed in enumerate(parsed_columns):
        if (
            len(parsed.by_date_order) > 1
            and len(known_orders) == 1
            and known_orders <= parsed.by_date_order.keys()
        ):
            parsed_columns[j] = parsed.by_date_order[next(iter(known_orders))]
        elif len(parsed.by_date_order) > 1:
            ambiguous_columns.append(parsed)
    if not ambiguous_columns:
        return []
    first_column = ambiguous_columns[0]
    names = quote_names(
        [parsed.column.name for parsed in ambiguous_columns], len(ambiguous_columns)
    )
    example = quote_text(
        first_column.column.format_cell(int(np.nanargmin(first_column.column.values)))
    )
    description = _describe_ambiguous_dates(
        tuple(first_column.by_date_order), names=names, example=example
    )
    consequence = gettext("They are kept as text until the date order is set (--date-order).")
    notes.append(f"{description} {consequence}")
    answers = {order: DATE_ORDERS[order] for order in first_column.by_date_order}
    return [Question(description + " " + gettext("Which is it?"), "date_order", answers)]


def _describe_ambiguous_dates(orders: tuple[str, ...], **fields: str) -> str:
    match orders:
        case ("day", "month"):
            return gettext(
                "The dates in {names}, such as {example}, could be day or month first.", **fields
            )
        case ("day", "year"):
            return gettext(
                "The dates in {names}, such as {example}, could be day or year first.", **fields
            )
        case ("month", "year"):
            return gettext(
                "The dates in {names}, such as {example}, could be month or year first.", **fields
            )
    return gettext(
        "The dates in {names}, such as {example}, could be day or month or year first.", **fields
    )
