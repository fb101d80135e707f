"""Number parsing. The decimal mark is chosen per column, never per cell."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from regstudio.arrays import Floats, Ints
from regstudio.data.reading.cell_syntax import CURRENCY, PADDING, UNIT
from regstudio.data.table import PERCENT

DecimalMark = Literal["point", "comma"]
MarkEvidence = Literal["point", "comma", "unclear point", "unclear comma", "none"]
"""A mark is unclear if exactly three digits always follow it, as in 1.200."""

SAMPLE_SIZE = 200
_NUMBER_GROUPS = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<prefix>{CURRENCY})? ?(?P<inner>[-+(])? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?:[eEdD](?P<exponent>[-+]?[0-9]+))?"
    rf"(?P<trailing>-)?(?P<inner_close>\))? ?(?P<suffix>{CURRENCY}|{UNIT})?(?P<close>\))?$"
)


def _build_digits_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+[{thousands}]\d{{3}}"
    return rf"^(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)$"


_DIGITS_PATTERNS = {
    "point": _build_digits_pattern(".", ","),
    "comma": _build_digits_pattern(",", "."),
}
_DIGITS_REGEXES = {mark: re.compile(pattern) for mark, pattern in _DIGITS_PATTERNS.items()}
_NUMERIC_SUBSTRING = re.compile(
    r"\D{0,6}?([.,]?\d(?:[\d.,'’ \xa0\u202f]*\d)?[.,]?)([eEdD][-+−]?\d+)?\D{0,8}"
)
_SIMPLE_NUMBER = re.compile(r"-?(?P<prefix>[$€£] ?)?[0-9.,]+(?P<suffix> ?(?:[%€]|[kcm]?[gm]))?")
_AMBIGUOUS_NUMBER = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"


@dataclass(frozen=True)
class ParsedNumbers:
    values: Floats
    """NaN where the cell is empty or not a number."""
    unit: str = ""
    """The currency or unit written beside the numbers."""
    unitless_count: int = 0
    """The count of numbers without `unit`."""
    accounting_indices: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The indices of the cells that parentheses or a trailing minus make negative."""


def sample_cells(cells: pl.Series, count: int = SAMPLE_SIZE) -> list[str]:
    """Return a deterministic random sample of at most `count` non-null `cells`."""
    if cells.null_count():
        cells = cells.drop_nulls()
    if len(cells) > count:  # Series.sample is slow enough to matter over thousands of columns.
        cells = cells[random.Random(0).sample(range(len(cells)), count)]
    return cells.to_list()


def get_first_cells(cells: pl.Series) -> list[str]:
    """Return up to 20 leading non-empty `cells`, for checks that precede a full parse."""
    return list(filter(None, cells[:100].to_list()))[:20]


def detect_decimal_mark(cells: pl.Series) -> MarkEvidence:
    """Return the evidence for a decimal mark in `cells`, regardless of other columns."""
    if len(cells) <= SAMPLE_SIZE:
        return _infer_mark(sample_cells(cells))
    if (evidence := _infer_mark(sample_cells(cells, 40))) in ("point", "comma"):
        return evidence
    marked_cells = cells.filter(cells.str.contains_any([".", ","]))
    marked_cells = marked_cells.filter(marked_cells.str.contains(r"[.,]\d"))
    clear_evidence = _infer_mark(
        sample_cells(marked_cells.filter(~marked_cells.str.contains(_AMBIGUOUS_NUMBER)))
    )
    return clear_evidence if clear_evidence != "none" else _infer_mark(sample_cells(marked_cells))


def _infer_mark(cells: list[str]) -> MarkEvidence:
    point_count = comma_count = 0
    unclear_evidence: MarkEvidence = "none"
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        if match := _NUMERIC_SUBSTRING.fullmatch(cell.strip(PADDING)[:80]):
            digits = re.sub("[’\xa0\u202f]", " ", match[1])
            point_match = _DIGITS_REGEXES["point"].match(digits)
            comma_match = _DIGITS_REGEXES["comma"].match(digits)
            if point_match and comma_match and ("." in digits or "," in digits):
                if match[2]:
                    point_match, comma_match = (
                        (point_match, None) if "." in digits else (None, comma_match)
                    )
                else:
                    unclear_evidence = "unclear point" if "." in digits else "unclear comma"
            point_count += bool(point_match and not comma_match)
            comma_count += bool(comma_match and not point_match)
            if abs(point_count - comma_count) > 20:
                break
    if not point_count + comma_count:
        return unclear_evidence
    return "point" if point_count >= comma_count else "comma"


def read_numbers(cells: pl.Series, mark: DecimalMark, percent_exponent: int = -2) -> ParsedNumbers:
    """Parse `cells` with the decimal `mark`: cast plain numbers, and pattern-match the rest.

    `12%` is parsed as the text `12e{percent_exponent}`, so that it is rounded only once.
    """
    plain_cells = cells
    if mark == "comma":
        plain_cells = cells.str.replace(",", ".", literal=True)
        # 1.200 must not be cast as 1.2. A cell that also had a comma now fails to cast.
        is_unchanged = (plain_cells == cells).fill_null(False)
        if cells.filter(is_unchanged).str.contains(".", literal=True).any():
            plain_cells = plain_cells.set(
                is_unchanged & cells.str.contains(".", literal=True), None
            )
    floats = plain_cells.cast(pl.Float64, strict=False)
    values = floats.to_numpy()
    is_finite = np.isfinite(values)
    plain_count = int(np.count_nonzero(is_finite))
    if plain_count + cells.null_count() == len(cells):
        return ParsedNumbers(values)
    values = np.where(is_finite, values, np.nan)
    indices = np.flatnonzero(~is_finite & cells.is_not_null().to_numpy())
    formatted = _parse_formatted_numbers(cells.gather(indices), mark, percent_exponent)
    values[indices] = formatted.values
    accounting_indices = indices[formatted.accounting_indices]
    unitless_count = formatted.unitless_count + plain_count
    unit_count = int(np.isfinite(formatted.values).sum()) - formatted.unitless_count
    if unitless_count > unit_count > 0 and not re.fullmatch(
        f"{CURRENCY}|{PERCENT}", formatted.unit
    ):
        # An isolated "5 km" among plain numbers may be on another scale.
        has_unit = (
            cells.gather(indices).str.normalize("NFKC").str.contains(formatted.unit, literal=True)
        )
        values[indices[has_unit.to_numpy()]] = np.nan
        return ParsedNumbers(values, accounting_indices=accounting_indices)
    return ParsedNumbers(values, formatted.unit, unitless_count, accounting_indices)


def mask_mismatched_marks(cells: pl.Series, values: Floats, scale: int = 1) -> Floats:
    """Set `values` to NaN where only the other decimal mark fits the column's range.

    Such a cell is wrong by a factor of 1,000: 3,125 among 4.25 and 2.5, or 1.300 among 1200 and
    1400. `scale` is the factor from `values` to the numbers in `cells`.
    """
    magnitudes = np.abs(values)
    if scale != 1:
        magnitudes = (np.minimum(magnitudes, 1e15) * scale).round(9)
    head_magnitudes = magnitudes[:SAMPLE_SIZE]
    is_integral = np.count_nonzero(head_magnitudes % 1 > 0) <= len(head_magnitudes) // 4
    is_outlier = (
        (magnitudes < 1000) & (magnitudes > np.floor(magnitudes))
        if is_integral
        else magnitudes >= 1000
    )
    outlier_count = int(np.count_nonzero(is_outlier))
    if not outlier_count or 3 * outlier_count > np.count_nonzero(magnitudes > 0) - outlier_count:
        return values
    indices, inliers = np.flatnonzero(is_outlier), magnitudes[~is_outlier & (magnitudes > 0)]
    minimum, maximum = inliers.min(), inliers.max()
    is_mismatched = (
        magnitudes[indices] < minimum / 100 if is_integral else magnitudes[indices] > 100 * maximum
    )
    rescaled = magnitudes[indices] * (1000 if is_integral else 0.001)
    is_mismatched &= (rescaled >= minimum / 2) & (rescaled <= 2 * maximum)
    is_mismatched &= cells.gather(indices).str.contains(_AMBIGUOUS_NUMBER).to_numpy()
    if not is_mismatched.any():
        return values
    values = values.copy()
    values[indices[is_mismatched]] = np.nan
    return values


def _parse_formatted_numbers(
    cells: pl.Series, mark: DecimalMark, percent_exponent: int
) -> ParsedNumbers:
    """Parse `cells` with thousands separators, units, parentheses or non-ASCII characters."""
    values, uniform_unit = _parse_uniform_format(cells, mark, percent_exponent)
    indices = np.flatnonzero(np.isnan(values))
    general = _parse_general_format(cells.gather(indices), mark, percent_exponent)
    unit_counts = Counter(dict(general["unit"].drop_nulls().value_counts().iter_rows()))
    unit_counts[uniform_unit] += len(cells) - len(indices)
    # Mixed units (5 kg and 300 g, or $ and €) are not converted: only the most frequent is kept.
    unit = max(sorted(filter(None, +unit_counts)), key=unit_counts.__getitem__, default="")
    if uniform_unit not in ("", unit):
        values[:] = np.nan
    same_unit_values = general.select(pl.when(pl.col("unit").is_in(["", unit])).then("value"))
    values[indices] = same_unit_values.to_series().to_numpy()
    is_accounting = general["is_accounting"].to_numpy() & ~np.isnan(values[indices])
    return ParsedNumbers(values, unit, unit_counts[""], indices[is_accounting])


def _parse_uniform_format(
    cells: pl.Series, mark: DecimalMark, percent_exponent: int
) -> tuple[Floats, str]:
    """Parse the `cells` that share the format of a leading cell, and return their unit too.

    This is several times as fast as `_parse_general_format`.
    """
    head_cells = cells.head(20 * (len(cells) > SAMPLE_SIZE))
    match = next(filter(None, map(_SIMPLE_NUMBER.fullmatch, head_cells)), None)
    if match is None:
        return np.full(len(cells), np.nan), ""
    prefix, suffix = match["prefix"] or "", match["suffix"] or ""
    thousands, decimal = ",." if mark == "point" else ".,"
    digits = rf"(?:[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+|[0-9]+)(?:[{decimal}][0-9]+)?"
    is_match = cells.str.contains(f"^-?{pl.escape_regex(prefix)}{digits}{pl.escape_regex(suffix)}$")
    text = cells.str.replace(prefix, "", literal=True) if prefix else cells
    unit = (prefix + suffix).replace(" ", "")
    replacements = {thousands: "", decimal: "."}
    if unit == PERCENT:
        replacements[suffix] = f"e{percent_exponent}"
    else:
        text = text.str.strip_suffix(suffix)
    text = text.str.replace_many(list(replacements), list(replacements.values()))
    values = text.cast(pl.Float64, strict=False).to_numpy()
    return np.where(is_match.to_numpy() & np.isfinite(values), values, np.nan), unit


def _parse_general_format(
    cells: pl.Series, mark: DecimalMark, percent_exponent: int
) -> pl.DataFrame:
    """Return the `value`, `unit` and `is_accounting` of each cell; `value` is null if invalid."""
    text = cells.str.strip_chars(PADDING + "'=\"")
    if text.str.contains(r"[^ -~€£]").any():
        # NFKC converts full-width digits to ASCII, but 10² must not become 102.
        text = text.str.replace_all(r"([0-9])[⁰¹²³⁴-⁹¼-¾]", "$1^").str.normalize("NFKC")
        text = text.str.replace_many(["−", "–", "\u2010", "’"], ["-", "-", "-", "'"])
    # Excel's accounting format writes zero as a dash.
    text = text.str.replace(rf"^(?:({CURRENCY}) *-|- *({CURRENCY}))$", "${1}0${2}")
    text = text.str.replace(rf"^({CURRENCY})  +", "${1}")
    groups = text.str.extract_groups(_NUMBER_GROUPS).struct.unnest()
    digits, column = pl.col("digits"), pl.col
    ungrouped_digits = digits.str.replace_all("[, ']" if mark == "point" else "[. ']", "")
    unit = pl.concat_str("prefix", "suffix", ignore_nulls=True)
    exponent = column("exponent").fill_null("0").cast(pl.Int32, strict=False).cast(pl.Int64)
    exponent += pl.when(unit == PERCENT).then(percent_exponent).otherwise(0)
    number = ungrouped_digits.str.replace(",", ".", literal=True) + "e" + exponent.cast(pl.String)
    is_opened = column("open").is_not_null() | column("inner").eq_missing("(")
    is_closed = column("close").is_not_null() | column("inner_close").is_not_null()
    minus_count = pl.sum_horizontal(is_opened, column("sign", "inner", "trailing").eq_missing("-"))
    value = number.cast(pl.Float64, strict=False) * (1 - 2 * minus_count.cast(pl.Float64))
    is_valid = (
        digits.str.contains(_DIGITS_PATTERNS[mark]) & (is_opened == is_closed) & (minus_count < 2)
    )
    return groups.select(
        value=pl.when(is_valid & value.is_finite()).then(value),
        unit=pl.when(is_valid).then(unit),
        is_accounting=is_opened | column("trailing").is_not_null(),
    )


def infer_numbers(cells: pl.Series) -> Floats:
    """Parse `cells` with their detected decimal mark, leaving percentages unscaled: 12% is 12."""
    mark: DecimalMark = "comma" if detect_decimal_mark(cells) == "comma" else "point"
    return read_numbers(cells, mark, percent_exponent=0).values
