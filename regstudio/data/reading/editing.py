"""The parsing rules, applied to entered cells and to column type conversions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from regstudio.data.reading.cell_syntax import PERCENT_SIGNS, classify_cell, quote_text
from regstudio.data.reading.columns import ParseRules, describe_percent_scale, parse_column
from regstudio.data.reading.numbers import detect_decimal_mark, read_numbers
from regstudio.data.reading.units import check_units
from regstudio.data.table import (
    PERCENT,
    PERCENT_SCALES,
    PERCENTAGE_POINTS,
    SECONDS_PER_DAY,
    Column,
    Kind,
    Table,
)
from regstudio.data.value_labels import (
    convert_codes_to_labels,
    get_value_labels,
    restore_code_labels,
)
from regstudio.errors import InputError
from regstudio.i18n import gettext


def parse_cells(texts: Sequence[str], template: Column, date_order: str | None = None) -> Column:
    """Parse `texts` as cells of the number or date column `template`, on its scale."""
    if not texts:
        return template.take_rows(slice(0))
    column, _ = _convert_cells(
        pl.Series(template.name, texts, pl.String), template.kind, date_order, template
    )
    check_units(column, template)
    for text, value in zip(texts, column.values, strict=True):
        if np.isnan(value) and classify_cell(text) not in ("empty", "missing"):
            raise InputError(_describe_invalid_cell(text, template))
        if (
            template.convention == PERCENT
            and abs(value) > 1
            and set(text).isdisjoint(PERCENT_SIGNS)
        ):
            raise InputError(
                gettext(
                    "{text} is ambiguous among percentages. Write {value:g}% or {scaled_value:g}%.",
                    text=quote_text(text),
                    value=value,
                    scaled_value=100 * float(value),
                )
            )
    return column


def _describe_invalid_cell(text: str, template: Column) -> str:
    if template.kind == "date":
        return gettext("{text} is not a date such as 2024-01-31.", text=quote_text(text))
    example = "12.5%" if template.convention in PERCENT_SCALES else "12.5"
    return gettext(
        "{text} is not a number such as {example}.", text=quote_text(text), example=example
    )


def parse_cell(text: str, template: Column, date_order: str | None = None) -> float:
    return float(parse_cells([text], template, date_order).values[0])


def restore_percentage_points(table: Table, previous: Table) -> Table:
    """Rescale each percent column of `table` that `previous` stores as percentage points."""
    names = {column.name for column in previous.columns if column.convention == PERCENTAGE_POINTS}
    columns, note_replacements = list(table.columns), {}
    for index, column in enumerate(columns):
        if column.name in names and column.convention == PERCENT:
            values = read_numbers(_format_cells(column), "point", percent_exponent=0).values
            columns[index] = replace(column, values=values, convention=PERCENTAGE_POINTS)
            old_note = describe_percent_scale(column.name, PERCENT)
            note_replacements[old_note] = describe_percent_scale(column.name, PERCENTAGE_POINTS)
    notes = tuple(note_replacements.get(note, note) for note in table.notes)
    return replace(table, columns=tuple(columns), notes=notes)


def convert_column(
    column: Column, kind: Kind, date_order: str | None = None
) -> tuple[Column, tuple[str, ...]]:
    """Convert `column` to `kind`, and return it with notes on the cells that became missing."""
    if kind == column.kind:
        return column, ()
    if column.missing_count == len(column.values):
        labels = pl.Series("", [], pl.String) if kind in ("category", "text") else None
        return Column(column.name, kind, column.values, labels), ()
    if column.labels is not None and kind in ("category", "text"):
        return replace(column, kind=kind), ()
    if get_value_labels(column) and kind != "date":
        if kind != "number":
            return convert_codes_to_labels(column, kind), ()
        codes, notes = _convert_cells(_format_cells(restore_code_labels(column)), kind, None, None)
        return replace(codes, notation=column.notation), notes
    if column.kind == "date" and kind == "number":
        day_column = Column(column.name, kind, column.values / SECONDS_PER_DAY)
        note = gettext("{name} now counts days since 1970-01-01.", name=quote_text(column.name))
        return day_column, (note,)
    # Percentage points keep their scale through a round trip to labels.
    template = column if column.convention == PERCENTAGE_POINTS else None
    converted, notes = _convert_cells(_format_cells(column), kind, date_order, template)
    if template is not None and converted.labels is not None:
        converted = replace(converted, convention=PERCENTAGE_POINTS)
    if converted.missing_count == len(converted.values):
        if kind == "date":
            raise InputError(gettext("No cell of {name} is a date.", name=quote_text(column.name)))
        raise InputError(gettext("No cell of {name} is a number.", name=quote_text(column.name)))
    return converted, notes


def _convert_cells(
    cells: pl.Series, kind: Kind, date_order: str | None, template: Column | None
) -> tuple[Column, tuple[str, ...]]:
    evidence = detect_decimal_mark(cells) if kind == "number" else "none"
    if evidence == "unclear comma":
        example = quote_text(cells.filter(cells.str.contains(",", literal=True))[0])
        raise InputError(
            gettext(
                "The comma in {example} could mark decimals or thousands. Write it with a decimal "
                "point, or without the comma.",
                example=example,
            )
        )
    rules = ParseRules(
        "comma" if evidence == "comma" else "point", date_order, kind=kind, template=template
    )
    parsed = parse_column(cells, rules)
    if len(parsed.by_date_order) > 1:
        cause = _describe_ambiguous_date(cells.drop_nulls()[0], tuple(parsed.by_date_order))
        advice = gettext("Write it like 2024-01-31, or set the date order in the reading settings.")
        raise InputError(f"{cause} {advice}", "date_order")
    return parsed.column, tuple(parsed.notes)


def _describe_ambiguous_date(text: str, orders: tuple[str, ...]) -> str:
    match orders:
        case ("day", "month"):
            return gettext("{text} could be day or month first.", text=quote_text(text))
        case ("day", "year"):
            return gettext("{text} could be day or year first.", text=quote_text(text))
        case ("month", "year"):
            return gettext("{text} could be month or year first.", text=quote_text(text))
    return gettext("{text} could be day or month or year first.", text=quote_text(text))


def _format_cells(column: Column) -> pl.Series:
    values = pl.Series(column.name, column.values).fill_nan(None)
    if column.labels is not None:
        return column.labels.cast(pl.String).gather(values.cast(pl.Int64)).alias(column.name)
    if column.convention in PERCENT_SCALES:
        texts = [column.format_cell(index) or None for index in range(len(values))]
        return pl.Series(column.name, texts, pl.String)
    if column.kind == "number":
        return values.cast(pl.String).str.strip_suffix(".0")
    timestamps = (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return timestamps.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
