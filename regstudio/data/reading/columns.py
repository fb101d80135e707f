"""Type inference and parsing of one column, from all of its cells."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from regstudio.arrays import Floats, Ints
from regstudio.data.reading import dates
from regstudio.data.reading.annotations import read_annotated_numbers
from regstudio.data.reading.cell_syntax import (
    MISSING_VALUES,
    PADDING,
    PERCENT_SIGNS,
    classify_cell,
    format_list,
    quote_text,
)
from regstudio.data.reading.centuries import expand_years
from regstudio.data.reading.labels import read_labels
from regstudio.data.reading.numbers import (
    DecimalMark,
    ParsedNumbers,
    get_first_cells,
    mask_mismatched_marks,
    read_numbers,
    sample_cells,
)
from regstudio.data.reading.times import read_times
from regstudio.data.table import (
    PERCENT,
    PERCENT_SCALES,
    PERCENTAGE_POINTS,
    Column,
    Kind,
    format_date,
)
from regstudio.i18n import gettext, ngettext

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|zip|zip ?code|post(al)?[ _]?code|phone|ssn|isbn|ean|upc|sku)$)|[a-z]I[dD]$"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|yyyymmdd)($|[\W_])")
_MONTH_NAME = re.compile(r"(?i)(^|[\W_])((year)?month|period|monat|mes|mois|yyyymm|ym)($|[\W_])")
_FISCAL_YEAR = re.compile(r"^\s*((?:19|20)\d\d)[-/–]((?:19|20)?\d\d)\s*$")
_COMMON_MISSING_CODES = (
    -9,
    -99,
    -999,
    -9999,
    -99999,
    -0.99,
    -9.99,
    -99.9,
    -99.99,
    -999.9,
    999,
    9999,
    99999,
)


@dataclass(frozen=True)
class ParseRules:
    decimal_mark: DecimalMark = "point"
    date_order: str | None = None
    missing_codes: tuple[str, ...] = ()
    kind: Kind | None = None
    """The type that the user chose."""
    template: Column | None = None
    """The column that the cells extend: a run's training column, or the one that is edited."""


@dataclass
class ParsedColumn:
    column: Column
    notes: list[str] = field(default_factory=list)
    by_date_order: dict[str, ParsedColumn] = field(default_factory=dict)
    """For dates such as 01/02/2024, the parsed column for each date order that fits."""
    missing_tokens: list[str] = field(default_factory=list)


def parse_column(cells: pl.Series, rules: ParseRules) -> ParsedColumn:
    """Parse `cells`, which are strings or a Parquet file's floats or dates."""
    if cells.dtype.is_temporal() and rules.kind in (None, "date"):
        return ParsedColumn(Column(cells.name, "date", dates.to_epoch_seconds(cells)))
    if cells.dtype.is_float():
        if rules.kind in (None, "number") and cells.is_finite().all():
            return _build_number_column(
                cells.name, _mask_missing_codes(cells.to_numpy(), rules), []
            )
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    cells = cells.cast(pl.String)
    if rules.missing_codes:
        is_missing_code = cells.str.strip_chars(PADDING).is_in(rules.missing_codes)
        cells = cells.set(is_missing_code.fill_null(False), None)

    notes: list[str] = []
    if rules.kind in (None, "number") and _are_fiscal_years(cells, 1 if rules.kind else 2):
        notes.append(
            gettext(
                "In {name}, a span such as 2010-11 is read as its first year.",
                name=quote_text(cells.name),
            )
        )
        cells = cells.str.replace(_FISCAL_YEAR.pattern, "${1}")
    if rules.kind in (None, "date") and dates.are_dotted_months(cells):
        cells = cells.str.replace(".", "/", literal=True)
    if rules.kind is None and dates.are_numbered_periods(cells):
        notes.append(
            gettext(
                "{name} is read as labels, since {example} could be a quarter, a term or a month. "
                "For months, change its type to date (--column-types).",
                name=quote_text(cells.name),
                example=quote_text(get_first_cells(cells)[0]),
            )
        )
        return ParsedColumn(read_labels(cells, None, notes), notes)
    convention = rules.template.convention if rules.template else ""
    if rules.kind in (None, "number") and (times := read_times(cells, convention)):
        parsed_times = _parse_number_column(
            times.cells, ParseRules("point", None, rules.missing_codes, "number"), notes
        )
        assert parsed_times is not None
        column = replace(parsed_times.column, convention=times.convention)
        return replace(parsed_times, column=column, notes=[times.note, *parsed_times.notes])
    if rules.kind in ("number", "date") or (rules.kind is None and _has_values(cells)):
        parsed = None if rules.kind == "number" else _parse_date_column(cells, rules)
        if parsed := parsed or _parse_number_column(cells, rules, notes):
            return parsed
    known_labels = None if rules.template is None else rules.template.labels
    return ParsedColumn(read_labels(cells, rules.kind, notes, known_labels), notes)


def _are_fiscal_years(cells: pl.Series, min_count: int) -> bool:
    """Return whether `cells` are year spans, as when 2003-04 is followed by 2004-05."""
    if not any(map(_FISCAL_YEAR.match, get_first_cells(cells))):
        return False
    spans = list(filter(None, map(_FISCAL_YEAR.match, set(sample_cells(cells)))))
    return len(spans) >= min_count and all(
        (int(span[2]) - int(span[1])) % 100 == 1 for span in spans
    )


def _has_values(cells: pl.Series) -> bool:
    """Return False if a sample of `cells` has words but no values, so that parsing is skipped."""
    cell_classes = (
        [classify_cell(cell) for cell in sample_cells(cells, 50)] if len(cells) > 1000 else []
    )
    return cells.count() > 0 and (
        not cell_classes or "value" in cell_classes or "word" not in cell_classes
    )


def _parse_number_column(
    cells: pl.Series, rules: ParseRules, notes: list[str]
) -> ParsedColumn | None:
    annotated = read_annotated_numbers(
        cells, rules.decimal_mark, rules.kind is not None, rules.template
    )
    cells, numbers, name = annotated.cells, annotated.numbers, quote_text(cells.name)
    convention = numbers.unit
    if convention == PERCENT and rules.template and rules.template.convention == PERCENTAGE_POINTS:
        convention = PERCENTAGE_POINTS
    values = mask_mismatched_marks(cells, numbers.values, PERCENT_SCALES.get(convention, 1))
    unparsed = _UnparsedCells(cells, values)
    if rules.kind is None:
        if not unparsed.are_tolerable():
            if unparsed.value_count and unparsed.value_count * 4 >= len(unparsed.indices):
                notes.append(
                    gettext(
                        "{name} mixes numbers with words such as {examples}, so it is not read as "
                        "numbers. Change its type to use the numbers alone.",
                        name=name,
                        examples=unparsed.format_examples(),
                    )
                )
            return None
        if not annotated.is_numeric:
            notes += annotated.notes
            return None
        if not numbers.unit and _is_identifier(cells, values):
            notes.append(gettext("{name} holds identifiers, so it is read as text.", name=name))
            return ParsedColumn(read_labels(cells, "text", notes), notes)
    values = _mask_missing_codes(values, rules, convention)
    notes += annotated.notes + unparsed.build_notes("number")
    if rules.kind == "date" or (rules.kind is None and _are_dates(cells.name, values)):
        notes.append(gettext("The numbers in {name} are read as dates.", name=name))
        column = Column(cells.name, "date", dates.convert_numbers_to_dates(values))
        return ParsedColumn(column, notes, {}, unparsed.missing_tokens)
    if convention in PERCENT_SCALES:
        notes.append(describe_percent_scale(cells.name, convention))
        notes += _describe_plain_numbers(cells, numbers) if convention == PERCENT else []
        if 2 * numbers.unitless_count > unparsed.value_count:
            convention = ""
    elif numbers.unit:
        notes.append(_describe_stripped_unit(cells.name, numbers))
    column = _build_number_column(cells.name, values, notes, convention).column
    return ParsedColumn(
        replace(column, notation=annotated.notation), notes, {}, unparsed.missing_tokens
    )


def describe_percent_scale(name: str, convention: str) -> str:
    """Return the note that states the scale on which the column `name` stores percentages."""
    return gettext(
        "In {name}, 12% is read as {value:g}.",
        name=quote_text(name),
        value=12 / PERCENT_SCALES[convention],
    )


def _describe_stripped_unit(name: str, numbers: ParsedNumbers) -> str:
    fields = {"name": quote_text(name), "unit": quote_text(numbers.unit)}
    if not numbers.unitless_count:
        return gettext("In {name}, the sign {unit} is left off.", **fields)
    return ngettext(
        "In {name}, the sign {unit} is left off; {count:,} number had none.",
        "In {name}, the sign {unit} is left off; {count:,} numbers had none.",
        numbers.unitless_count,
        **fields,
    )


def _describe_plain_numbers(cells: pl.Series, numbers: ParsedNumbers) -> list[str]:
    """Return a note on the numbers without % among percentages, citing the largest."""
    if not numbers.unitless_count:
        return []
    is_plain = ~cells.str.contains_any(list(PERCENT_SIGNS)).fill_null(True).to_numpy()
    index = int(np.where(is_plain, np.nan_to_num(abs(numbers.values), nan=-1), -1).argmax())
    percentage = Column("", "number", numbers.values[[index]], convention=PERCENT).format_cell(0)
    return [
        ngettext(
            "{name} has {count:,} number without %, left unscaled: {example} in row {row:,} "
            "equals {percentage}.",
            "{name} has {count:,} numbers without %, left unscaled: {example} in row {row:,} "
            "equals {percentage}.",
            numbers.unitless_count,
            name=quote_text(cells.name),
            example=quote_text(cells[index]),
            row=index + 1,
            percentage=percentage,
        )
    ]


def _build_number_column(
    name: str, values: Floats, notes: list[str], convention: str = ""
) -> ParsedColumn:
    minimum, maximum = np.fmin.reduce(values), np.fmax.reduce(values)
    for code in {float(minimum), float(maximum)}.intersection(_COMMON_MISSING_CODES):
        other_values = values[(values != code) & ~np.isnan(values)]
        if len(other_values) and (
            abs(other_values).max() < abs(code) / 3 or code < 0 <= other_values.min()
        ):
            notes.append(
                gettext(
                    "In {name}, {code:g} is far from the other values and is read as a number. If "
                    "it means missing, give it as a missing code (--missing-codes={code:g}).",
                    name=quote_text(name),
                    code=code,
                )
            )
    return ParsedColumn(Column(name, "number", values, convention=convention), notes)


def _mask_missing_codes(values: Floats, rules: ParseRules, convention: str = "") -> Floats:
    """Set `rules.missing_codes` to NaN. -999 also matches -999.0, -999,00 and a percent -999%."""
    if not rules.missing_codes:
        return values
    texts = pl.Series(rules.missing_codes)
    codes = read_numbers(texts, "point").values
    if convention == PERCENT:
        codes = np.append(codes, read_numbers(texts + PERCENT, "point").values)
    return np.where(np.isin(values, codes), np.nan, values)


def _is_identifier(cells: pl.Series, values: Floats) -> bool:
    """Return whether `cells` are identifiers: zero-padded, too long for float64, or so named."""
    if (values[:100] % 1 > 0).any() or np.fmin.reduce(values) < 0:
        return False
    is_parsed, maximum = ~np.isnan(values), np.fmax.reduce(values)
    digits = cells if is_parsed.all() else cells.filter(pl.Series(is_parsed))
    # 01 to 12 are months or hours rather than codes.
    is_zero_padded = (digits.filter((digits >= "00") & (digits < "0:")).str.len_bytes() > 2).any()
    has_id_name = _ID_NAME.search(cells.name) and maximum > 999 and not (np.diff(values) == 1).all()
    is_too_long = maximum >= 1e15 and np.fmin.reduce(values) >= 1e14
    is_too_long = is_too_long and not digits.str.ends_with("00").all()  # Round numbers are amounts.
    return bool(
        (is_zero_padded or has_id_name or is_too_long)
        and digits.str.contains(r"^\s*\+?[0-9]+\s*$").all()
    )


def _are_dates(name: str, values: Floats) -> bool:
    """Return whether `name` suggests dates and `values` are 202401, 20240131 or serial days."""
    if not (has_date_name := _DATE_NAME.search(name)) and not _MONTH_NAME.search(name):
        return False
    minimum, maximum = np.fmin.reduce(values), np.fmax.reduce(values)
    ranges = [
        dates.COMPACT_MONTH_RANGE,
        *([(20_000, 60_000), (1.6e7, 2.2e7)] if has_date_name else []),
    ]
    if not any(lower < minimum <= maximum < upper for lower, upper in ranges):
        return False
    return bool((np.isnan(dates.convert_numbers_to_dates(values)) == np.isnan(values)).all())


def _parse_date_column(cells: pl.Series, rules: ParseRules) -> ParsedColumn | None:
    if cells.head(20).cast(pl.Float64, strict=False).count() == min(len(cells), 20):
        return None
    pattern = dates.detect_date_pattern(cells)
    if pattern is None:
        return None
    year_expander = partial(expand_years, name=cells.name, template=rules.template)
    parsed_dates = dates.read_dates(cells, pattern, rules.date_order, year_expander)
    name = quote_text(cells.name)
    columns_by_order = {}
    for order, seconds in parsed_dates.seconds_by_order.items():
        unparsed = _UnparsedCells(cells, seconds)
        if rules.kind is None and not unparsed.are_tolerable():
            return None
        notes = unparsed.build_notes("date")
        if order and rules.date_order is None:
            notes.append(_describe_date_order(name, order))
        if parsed_dates.has_time_zone:
            notes.append(gettext("The times in {name} are converted to UTC.", name=name))
        if parsed_dates.has_short_years and unparsed.value_count:
            notes.append(_describe_year_range(name, seconds))
        column = Column(cells.name, "date", seconds, convention=order)
        columns_by_order[order] = ParsedColumn(column, notes, {}, unparsed.missing_tokens)
    if "" in columns_by_order:
        return columns_by_order[""]
    if len(columns_by_order) > 1:
        if rules.template is not None and rules.template.convention in columns_by_order:
            return columns_by_order[rules.template.convention]
        return ParsedColumn(read_labels(cells, "text", []), [], columns_by_order)
    (parsed_column,) = columns_by_order.values()
    return replace(parsed_column, by_date_order=columns_by_order)


def _describe_date_order(quoted_name: str, order: str) -> str:
    if order == "day":
        return gettext("The dates in {name} are read day first.", name=quoted_name)
    if order == "month":
        return gettext("The dates in {name} are read month first.", name=quoted_name)
    return gettext("The dates in {name} are read year first.", name=quoted_name)


def _describe_year_range(quoted_name: str, seconds: Floats) -> str:
    first_year = format_date(float(np.nanmin(seconds)))[:4]
    last_year = format_date(float(np.nanmax(seconds)))[:4]
    if first_year == last_year:
        return gettext(
            "The two-digit years in {name} are read as {year}.", name=quoted_name, year=first_year
        )
    return gettext(
        "The two-digit years in {name} are read as {first_year} to {last_year}.",
        name=quoted_name,
        first_year=first_year,
        last_year=last_year,
    )


class _UnparsedCells:
    """The non-empty cells that are neither a value nor one of `MISSING_VALUES`."""

    def __init__(self, cells: pl.Series, values: Floats) -> None:
        self.name, self._values = cells.name, values
        is_unparsed = np.isnan(values)
        self.value_count = len(values) - int(np.count_nonzero(is_unparsed))
        self.indices: Ints = np.empty(0, np.int64)
        self.texts, self.missing_tokens = cells.clear(), list[str]()
        if self.value_count < cells.count():
            indices = np.flatnonzero(is_unparsed & cells.is_not_null().to_numpy())
            texts = cells.gather(indices).str.strip_chars(PADDING)
            is_missing_token = texts.str.to_lowercase().is_in(MISSING_VALUES) | texts.str.contains(
                "^#{3,}$"
            )
            self.indices, self.texts = (
                indices[~is_missing_token.to_numpy()],
                texts.filter(~is_missing_token),
            )
            self.missing_tokens = texts.filter(is_missing_token & (texts != "")).unique().to_list()

    def are_tolerable(self) -> bool:
        """Return whether the unparsed cells are few enough for a number or date column."""
        unparsed_count = len(self.indices)
        if not unparsed_count or not self.value_count:
            return self.value_count > 0
        unparsed_fraction, word_count = (
            unparsed_count / (unparsed_count + self.value_count),
            self.texts.n_unique(),
        )
        level_count = len(np.unique(self._values[~np.isnan(self._values)][:10_000]))
        if (
            level_count <= 12
            and unparsed_fraction > 0.1
            and unparsed_count >= 3 * word_count
            and self.value_count >= 2 * level_count
        ):
            return False  # Levels such as 1, 2, 3 and 4+.
        if word_count <= 3 and level_count > 12:
            return True  # Measurements, with any proportion of tokens such as "<0.5".
        return unparsed_fraction < (0.2 if word_count > 5 else 0.5)

    def format_examples(self) -> str:
        return format_list(
            [quote_text(word) for word in self.texts.unique(maintain_order=True).head(3)]
        )

    def build_notes(self, kind: Literal["number", "date"]) -> list[str]:
        cell_count = len(self.indices)
        if not cell_count:
            return []
        examples = [
            gettext("{text} in row {row:,}", text=quote_text(text), row=index + 1)
            for text, index in zip(self.texts.head(5), self.indices[:5], strict=True)
        ]
        fields = {"name": quote_text(self.name), "examples": format_list(examples, cell_count)}
        if kind == "number":
            note = ngettext(
                "In {name}, {count:,} cell is not a number and is read as missing: {examples}.",
                "In {name}, {count:,} cells are not numbers and are read as missing: {examples}.",
                cell_count,
                **fields,
            )
        else:
            note = ngettext(
                "In {name}, {count:,} cell is not a date and is read as missing: {examples}.",
                "In {name}, {count:,} cells are not dates and are read as missing: {examples}.",
                cell_count,
                **fields,
            )
        return [note]
