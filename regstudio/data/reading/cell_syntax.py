"""The lexical syntax of cells. The patterns are valid in both Python and polars."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

from regstudio.i18n import gettext

PADDING = " \t\r\n\0\x1a\xa0\u2007\u2009\u200b\u200e\u200f\u202a\u202c\u202f\u3000\ufeff"

# fmt: off
ERROR_CELLS = (
    "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
    "#error!", "#nv", "#wert!", "#zahl!", "#bezug!", "#valeur!", "#n/d", "#¡div/0!", "#¡valor!",
)
MISSING_LABELS = ("", "na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "?", "-", ".",
                  "..", "...", "…", "--", "–", "—", *ERROR_CELLS)
"""Missing-value tokens in any column, unless the column has similar codes."""
MISSING_VALUES = (*MISSING_LABELS, "none", "nil", "missing", "unknown", "-nan", "n.a", "nd", "n.d.",
                  "n/d", "k.a.", ":", "*", "(null)", "(blank)", "no data", "not available", "---")
"""Missing-value tokens in number and date columns."""
MONTH_NAMES = (
    "jan january januar jän janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar févr février febrero febbraio fev fevereiro februari",
    "mar march mär mrz märz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)
TIME_ZONE_OFFSETS = {
    "est": "-5", "edt": "-4", "cst": "-6", "cdt": "-5", "mst": "-7", "mdt": "-6", "pst": "-8",
    "pdt": "-7", "bst": "+1", "cet": "+1", "cest": "+2", "eet": "+2", "eest": "+3", "jst": "+9",
    "kst": "+9", "aest": "+10", "aedt": "+11",
}
"""UTC offsets in hours."""
# fmt: on
MONTH_NUMBERS = {
    name: month for month, names in enumerate(MONTH_NAMES, 1) for name in names.split()
}

CURRENCY = (
    r"(?:(?:US|R|C|A|AU|CA|NZ|HK)?\$|[€£¥₩₹₽₺￦￥円원元]|USD|EUR|GBP|CHF|JPY|KRW|CNY|INR|kr\.?|zł)"
)
UNIT = (
    r"(?:[%‰°℃℉㎡]|° ?[CF]|deg ?[CF]?|[kcmµμnd]?m[23²³]?|[kmµμn]?g|[mdµμ]?[lL]|[mµμn]?s|secs?|mins?"
    r"|hrs?|h|days?|weeks?|months?|years?|yrs?|lbs?|oz|ft|sq ?ft|in|mi|mph|mpg|km/h|m/s[2²]?|rpm"
    r"|[kMG]?Hz|[kMGm]?Wh?|[km]?V|mAh?|[khM]?Pa|m?bar|psi|kN|Nm|[kM]J|k?cal|[kKMGT]B|dB|pp[mb]"
    r"|[kmµμ]?g/(?:[dm]?[lL]|c?m[3³])|m?mol(?:/[lL])?|hp|cc|ha|pcs)"
)
PERCENT_SIGNS = ("%", "\uff05")
FOOTNOTE_FLAG = r"(?: ?[*#†‡§]{1,3}| [bepru]{1,3}| ?\([a-zEPR]\)| ?\[[a-zEPR0-9]\]|[ᵃᵇᶜᵈᵉᵖʳ])"
"""A footnote mark or a status code after a number, such as p for provisional."""
MERIDIEM = r"(?:[ap]\.?\s?m\.?|오[전후]|[上下]午|午[前後]|π\.?μ\.?|μ\.?μ\.?)"
POST_MERIDIEM = "^(?:p|오후|下午|午後|μ)"
"""Matches the forms of `MERIDIEM` that mean p.m."""
TIME_PATTERN = (
    rf"(?:(?P<meridiem_prefix>{MERIDIEM}) ?)?(?P<hour>\d{{1,2}}):(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<meridiem>{MERIDIEM})?"
    rf" ?(?P<zone>z|utc|gmt|{'|'.join(TIME_ZONE_OFFSETS)})? ?"
    r"(?:(?P<zone_hours>[+-]\d\d?):?(?P<zone_minutes>\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ASIAN_WEEKDAY = r"(?: ?\([월화수목금토일月火水木金土日]\)| [월화수목금토일]요일)?"
_MONTH = "(?P<month>[a-zäéûç]{3,10})\\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = rf"(?:(?:t|,? +|_|:| at ){TIME_PATTERN})?"
DATE_PATTERNS = {
    # 2022.1/4 is the first of four quarters. It precedes "year first", which also matches it.
    "year and fraction": r"(?P<year>\d{4})(?:[-.년] ?| )(?P<quarter>[1-4])/4(?: ?분기)?",
    "year first": r"(?P<year>\d{4}) ?(?P<year_separator>[-/.年년]) ?(?P<month>\d\d?) ?"
    rf"(?P<month_separator>[-/.月월]) ?(?P<day>\d\d?)[.日일]?{_ASIAN_WEEKDAY}{_TIME}",
    "numeric": _WEEKDAY
    + rf"(?P<first>\d\d?)(?P<separator>[-/.]) ?(?P<middle>\d\d?)[-/.] ?{_YEAR}\.?"
    + _TIME,
    "day and name": rf"{_WEEKDAY}{_DAY}(?:[-/ ]| de | of )?{_MONTH}(?:[-/ ]|, | de )?{_YEAR}"
    + _TIME,
    "name and day": rf"{_WEEKDAY}{_MONTH}[-/ ]+{_DAY}(?:[-/ ]|, ?){_YEAR}{_TIME}",
    "year last": rf"{_WEEKDAY}{_MONTH} +{_DAY} {TIME_PATTERN} ?(?P<year>\d{{4}})",
    "year and name": rf"(?P<year>\d{{4}})[-/ ]{_MONTH}(?:[-/ ]{_DAY})?{_TIME}",
    "year and month": r"(?P<year>(?:1[6-9]|2[01])\d\d)(?:[-/m]|-m|[年년] ?)(?P<month>\d\d?)[月월]?",
    "month and year": r"(?P<month>\d\d?)[-/](?P<year>(?:1[6-9]|2[01])\d\d)",
    "name and year": rf"{_MONTH}[-/ ](?P<year>\d{{4}})",
    "name and short year": rf"{_MONTH}-(?P<year>\d\d)",
    "year and quarter": r"(?P<year>\d{4})[-/.: ]?q(?P<quarter>[1-4])",
    "year and quarter suffix": r"(?P<year>\d{4})[-/. 年년] ?第?(?P<quarter>[1-4])"
    r"(?:q| ?분기|季度|四半期)",
    "year and week": r"(?P<year>\d{4})[- ]?w(?P<week>\d\d?)",
    "quarter and year": r"q(?P<quarter>[1-4])[-/ ](?P<year>\d{4})",
}
"""Each pattern is matched against a whole lowercase cell."""
COMPACT_DATE = r"(?P<year>(?:1[6-9]|2[01])\d\d)(?P<month>\d\d)(?P<day>\d\d)"

_NUMBER = re.compile(
    rf"[(+\-−–]?(?:{CURRENCY} ?)?[(+\-−–]? ?"
    r"(?:\d{1,3}(?:(?:,\d\d)*(?:,\d{3})+(?:\.\d*)?|(?:\.\d{3})+(?:,\d*)?"
    r"|(?:[ '’]\d{3})+(?:[.,]\d*)?)"
    r"|\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?"
    rf"-?(?: ?(?:{CURRENCY}|{UNIT}))?\)?(?:{FOOTNOTE_FLAG}| ?[DC][Rr]\.?)?"
)
_DATE_OR_TIME = re.compile(
    "|".join(
        re.sub(r"\?P<\w+>", "?:", pattern) for pattern in (*DATE_PATTERNS.values(), TIME_PATTERN)
    )
)
_LONG_DURATION = re.compile(r"-?\d{1,7}:[0-5]\d:[0-5]\d(?:[.,]\d+)?")
_LETTERS = re.compile(r"[a-zäéûç]{4,}|^[a-z]{3}")
_HORIZONTAL_RULE = re.compile(r"[-=_+|:~ ]*[-=_]{3}[-=_+|:~ ]*|```\w*")
VALUE_PLACEHOLDER = re.compile(
    r"(?i)[<>≤≥]=? ?(?:[-\d.,]+|lo[dq]|m?dl)|[-+]?inf|absent|pending|tb[acd]|err(?:or)?|failed"
    r"|refused|withheld|suppressed|trace|bdl|n\.?t\.?|dn[fs]|offline"
)
"""Matches text that replaces a measurement in a data row."""

CellClass = Literal["empty", "missing", "value", "word"]


def normalize_text(cell: str) -> str:
    """Strip `PADDING` from `cell` and normalize it to NFC."""
    return unicodedata.normalize("NFC", cell.strip(PADDING))


@lru_cache(maxsize=65_536)
def classify_cell(cell: str) -> CellClass:
    """Classify `cell` without context. A "value" is a number, a date or a time."""
    if len(cell) > 200:
        return "word" if cell.strip(PADDING) else "empty"
    cell = unicodedata.normalize("NFKC", cell.strip(PADDING))
    lowercase = cell.lower()
    if not cell or _HORIZONTAL_RULE.fullmatch(cell):
        return "empty"
    if lowercase in MISSING_VALUES:
        return "missing"
    if _NUMBER.fullmatch(cell) or _LONG_DURATION.fullmatch(cell):
        return "value"
    if _DATE_OR_TIME.fullmatch(lowercase):
        words = [word for word in _LETTERS.findall(lowercase) if word not in TIME_ZONE_OFFSETS]
        if not words or any(word in MONTH_NUMBERS for word in re.findall(r"[^\W\d]+", lowercase)):
            return "value"
    return "word"


def quote_text(text: str, max_length: int = 40) -> str:
    """Quote `text` for a message, truncated to `max_length` characters."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * max_length]).split())
    return f"“{text[: max_length - 1]}…”" if len(text) > max_length else f"“{text}”"


def format_list(items: list[str], total_count: int | None = None, max_count: int = 5) -> str:
    """Join the first `max_count` of `items`, and state how many of `total_count` remain."""
    text = ", ".join(items[:max_count])
    omitted_count = (len(items) if total_count is None else total_count) - len(items[:max_count])
    if omitted_count > 0:
        return gettext("{items} and {count:,} more", items=text, count=omitted_count)
    return text
