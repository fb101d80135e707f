"""The natural order of labels: numbers, months, weekdays, ranges, and text that contains digits."""

import re
from collections.abc import Iterable

from regstudio.data.reading.cell_syntax import MONTH_NUMBERS

WEEKDAY_NAMES = (
    "mon monday montag lundi lunes lunedì maandag 월 월요일",
    "tue tues tuesday dienstag mardi martes martedì dinsdag 화 화요일",
    "wed weds wednesday mittwoch mercredi miércoles mercoledì woensdag 수 수요일",
    "thu thur thurs thursday donnerstag jeudi jueves giovedì donderdag 목 목요일",
    "fri friday freitag vendredi viernes venerdì vrijdag 금 금요일",
    "sat saturday samstag samedi sábado sabato zaterdag 토 토요일",
    "sun sunday sonntag dimanche domingo domenica zondag 일 일요일",
)
WEEKDAY_NUMBERS = {
    name: weekday for weekday, names in enumerate(WEEKDAY_NAMES, 1) for name in names.split()
}
"""As in ISO 8601, Monday is 1."""

_NUMBER = r"[-−]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[-+]?\d+)?"
_QUANTITY = re.compile(
    r"(?:(?P<below><=?|≤|below|under|less than|up to|[(\[]-inf,)|(?P<above>>|above|over|more than)"
    rf"|>=|≥|[(\[])? ?[$€£]?(?P<number>{_NUMBER})",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,18})?)")


def normalize_calendar_name(label: str) -> str:
    """Return `label` as a key of `MONTH_NUMBERS` or `WEEKDAY_NUMBERS`."""
    return label.strip().removesuffix(".").lower()


def sort_labels(labels: Iterable[str], ignores_case: bool = False) -> list[str]:
    """Sort `labels` by the first rule that applies to all of them.

    The rules are: by value; as months; as weekdays; by a leading quantity, as for "<5", "5-10" and
    "10+"; alphabetically, with embedded numbers by value, so that "plot 2" precedes "plot 10".
    """

    def split_numbers(label: str) -> tuple[list[str | float], str]:
        parts = _DIGITS.split(label.lower() if ignores_case else label)
        return [float(part) if index % 2 else part for index, part in enumerate(parts)], label

    labels = sorted(labels, key=split_numbers)
    for get_key in (_parse_number, _get_month, _get_weekday, _parse_quantity):
        try:
            return sorted(labels, key=get_key)
        except KeyError, ValueError:
            continue
    return labels


def _parse_number(label: str) -> tuple[bool, float]:
    value = float(label)
    return (True, 0) if value != value else (False, value)  # NaN has no order.


def _get_month(label: str) -> int:
    return MONTH_NUMBERS[normalize_calendar_name(label)]


def _get_weekday(label: str) -> int:
    return WEEKDAY_NUMBERS[normalize_calendar_name(label)]


def _parse_quantity(label: str) -> tuple[float, int]:
    """Return the first number of `label`, and −1 or 1 if it denotes the values below or above."""
    if (match := _QUANTITY.match(label)) is None:
        raise ValueError(label)
    value = float(match["number"].replace(",", "").replace("−", "-"))
    return value, bool(match["above"]) - bool(match["below"])
