"""Validation that new cells have the unit of the column that they extend."""

from typing import Literal

from regstudio.data.table import (
    DURATION,
    PERCENT,
    PERCENTAGE_POINTS,
    TIME_OF_DAY,
    TWO_PART_TIME,
    Column,
)
from regstudio.errors import InputError
from regstudio.i18n import gettext

_CANONICAL_UNITS = {
    "EUR": "€",
    "USD": "$",
    "US$": "$",
    "GBP": "£",
    "JPY": "¥",
    "KRW": "₩",
    "lbs": "lb",
    PERCENTAGE_POINTS: PERCENT,
    TIME_OF_DAY: "h:mm:ss",
    DURATION: "h:mm:ss",
}
_UNIT_LABELS = {TWO_PART_TIME: gettext("two-part times (h:mm or m:ss)")}


def check_units(
    new_column: Column, known_column: Column, known_source: Literal["table", "training"] = "table"
) -> None:
    """Raise `InputError` if the number columns `new_column` and `known_column` differ in unit."""
    new_unit, known_unit = (
        _CANONICAL_UNITS.get(column.convention, column.convention)
        for column in (new_column, known_column)
    )
    if known_column.kind != "number" or not new_unit or not known_unit or new_unit == known_unit:
        return
    fields = {
        "name": new_column.name,
        "new_unit": _UNIT_LABELS.get(new_unit, new_unit),
        "known_unit": _UNIT_LABELS.get(known_unit, known_unit),
    }
    if known_source == "training":
        message = gettext(
            "“{name}” is in {new_unit} here, but was in {known_unit} in training. Convert it.",
            **fields,
        )
    else:
        message = gettext(
            "“{name}” is in {new_unit} here, but was in {known_unit} in the table. Convert it.",
            **fields,
        )
    raise InputError(message)
