"""Number annotations: footnote flags, DR/CR suffixes, parentheses and trailing minus signs."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from regstudio.data.reading.cell_syntax import CURRENCY, FOOTNOTE_FLAG, PADDING, UNIT, quote_text
from regstudio.data.reading.numbers import DecimalMark, ParsedNumbers, read_numbers
from regstudio.data.table import (
    LOWER_BOUNDS,
    NEGATIVE_CREDITS,
    NEGATIVE_DEBITS,
    PERCENTAGE_POINTS,
    Column,
)
from regstudio.i18n import gettext, ngettext

_AMOUNT = r"[^\d+\-−(]{0,4}\d(?:[\d.,' \xa0]*\d)?(?: ?[€£$])?"
_LEDGER_ENTRY = rf"^(?P<amount>{_AMOUNT}) ?(?P<suffix>DR|CR|Dr|Cr)\.?$"
_FLAGGED_NUMBER = rf"^(?P<number>\P{{L}}*\d(?: ?(?:{UNIT}|{CURRENCY}))?){FOOTNOTE_FLAG}$"
_OPEN_RANGE = r"^\D{0,4}[\d.,]+ ?[-–]\D{0,8}$"
_MONEY = r"[.,]\d\d ?[-–]"


@dataclass
class AnnotatedNumbers:
    cells: pl.Series
    """The cells without the annotations that were interpreted."""
    numbers: ParsedNumbers
    notes: list[str] = field(default_factory=list)
    notation: frozenset[str] = frozenset()
    is_numeric: bool = True
    """False if the annotations indicate that the cells are labels; `notes` gives the reason."""


def read_annotated_numbers(
    cells: pl.Series, mark: DecimalMark, is_forced: bool, template: Column | None
) -> AnnotatedNumbers:
    """Parse `cells` as numbers, interpreting each annotation from the column as a whole.

    `is_forced` is True if the user set the column's type. `template` is the existing column that
    `cells` extend.
    """
    percent_exponent = 0 if template and template.convention == PERCENTAGE_POINTS else -2
    result = AnnotatedNumbers(cells, read_numbers(cells, mark, percent_exponent))
    is_unparsed = np.isnan(result.numbers.values)
    has_unparsed_text = np.count_nonzero(is_unparsed) > cells.null_count()
    if has_unparsed_text and cells.filter(pl.Series(is_unparsed)).str.contains("[0-9]").any():
        indices = np.flatnonzero(is_unparsed & cells.is_not_null().to_numpy())
        texts = cells.gather(indices).str.strip_chars(PADDING)
        has_plain_numbers = not is_unparsed.all()
        stripped_texts = _strip_flags(texts, has_plain_numbers or is_forced, result)
        stripped_texts = _sign_ledger_entries(stripped_texts, has_plain_numbers, template, result)
        if result.notes:
            stripped_cells = cells.clone().scatter(indices, stripped_texts)
            result.numbers = read_numbers(stripped_cells, mark, percent_exponent)
            # A cell that still fails to parse is reported with its original text.
            result.cells = cells.zip_with(
                pl.Series(np.isnan(result.numbers.values)), stripped_cells
            )
    if len(result.numbers.accounting_indices):
        _resolve_accounting_signs(result, is_forced, template)
    return result


def _strip_flags(texts: pl.Series, is_numeric: bool, result: AnnotatedNumbers) -> pl.Series:
    """Strip flags as in 201.0#. Without other numbers or decimals, 1# and 2# are labels."""
    numbers = texts.str.extract(_FLAGGED_NUMBER)
    if not numbers.count() or not (is_numeric or numbers.str.contains(r"\d[.,]\d").any()):
        return texts
    example = texts.filter(numbers.is_not_null())[0]
    result.notes.append(
        ngettext(
            "In {name}, the flag after {count:,} number, as in {example}, is left off.",
            "In {name}, the flag after {count:,} numbers, as in {example}, is left off.",
            numbers.count(),
            name=quote_text(texts.name),
            example=quote_text(example),
        )
    )
    return numbers.fill_null(texts)


def _sign_ledger_entries(
    texts: pl.Series, has_unsigned: bool, template: Column | None, result: AnnotatedNumbers
) -> pl.Series:
    """Replace DR and CR by signs. DR is negative, unless only CR and unsigned amounts occur."""
    if not texts.str.contains_any(["DR", "Dr", "CR", "Cr"]).any():
        return texts
    amounts, suffixes = texts.str.extract_groups(_LEDGER_ENTRY).struct.unnest()
    template_notation = (
        template.notation & {NEGATIVE_CREDITS, NEGATIVE_DEBITS} if template else frozenset()
    )
    is_debit = suffixes.str.to_uppercase() == "DR"
    # Without any DR or CR, "Cr" abbreviates crore.
    if not (is_debit.any() or (suffixes == "CR").any() or (template_notation and suffixes.count())):
        return texts
    has_negative_credits = (
        NEGATIVE_CREDITS in template_notation
        if template_notation
        else has_unsigned and not is_debit.any()
    )
    result.notation |= {NEGATIVE_CREDITS if has_negative_credits else NEGATIVE_DEBITS}
    negative, positive = ("CR", "DR") if has_negative_credits else ("DR", "CR")
    result.notes.append(
        gettext(
            "In {name}, amounts with {negative} are read as negative, and those with {positive} "
            "or no suffix as positive.",
            name=quote_text(texts.name),
            negative=negative,
            positive=positive,
        )
    )
    is_negative = (suffixes.str.to_uppercase() == negative).fill_null(False)
    return ("-" + amounts).zip_with(is_negative, amounts).fill_null(texts)


def _resolve_accounting_signs(
    result: AnnotatedNumbers, is_forced: bool, template: Column | None
) -> None:
    """Decide whether (5) and 5- are negative amounts, or labels such as the age group 50-."""
    cells, values = result.cells, result.numbers.values
    indices = result.numbers.accounting_indices
    marked_texts = cells.gather(indices).str.strip_chars(PADDING)
    name, example = quote_text(cells.name), quote_text(marked_texts[0])
    are_ranges = (
        marked_texts.str.contains(_OPEN_RANGE).all() and not marked_texts.str.contains(_MONEY).any()
    )
    if template is not None:
        is_negative = not (are_ranges and LOWER_BOUNDS in template.notation)
    elif are_ranges:
        # Age groups may start with 0 and end with 85+.
        is_negative = bool((values > 0).any()) and not cells.str.contains(r"\d ?\+\s*$").any()
    else:
        is_negative = is_forced or bool((~np.signbit(values) & ~np.isnan(values)).any())
    if is_negative:
        result.notes.append(
            ngettext(
                "In {name}, {example} is read as negative ({count:,} number like it).",
                "In {name}, {example} is read as negative ({count:,} numbers like it).",
                len(indices),
                name=name,
                example=example,
            )
        )
    elif is_forced:
        values = values.copy()
        values[indices] = abs(values[indices])
        result.numbers = replace(result.numbers, values=values)
        result.notation |= {LOWER_BOUNDS}
        result.notes.append(
            gettext(
                "In {name}, a range such as {example} is read as its lower bound.",
                name=name,
                example=example,
            )
        )
    else:
        result.is_numeric = False
        result.notes = [
            gettext(
                "{name} is read as labels, since {example} is a negative number only among "
                "unsigned amounts. To use its numbers, change its type (--column-types).",
                name=name,
                example=example,
            )
        ]
