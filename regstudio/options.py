"""Options declared as dataclass fields, from which forms, flags, validation and JSON derive."""

import csv
import dataclasses
import math
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Any, Literal, Self

from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.slider_scale import SliderScale

_DECLARATION_CACHE: dict[type, Mapping[str, Option]] = {}


@dataclass(frozen=True)
class Option:
    """The translated texts and the valid values of one field."""

    label: str
    help: str
    choices: Mapping[str, str] | None = None
    """Stored value -> display label."""
    minimum: float | None = None
    exclusive_minimum: float | None = None
    maximum: float | None = None
    placeholder: str = ""
    """What an empty field means, such as "automatic"."""
    suggestions: tuple[str, ...] = ()
    """Common values, which the form offers in a drop-down list."""
    slider: SliderScale | None = None
    """The scale of the option's slider in the model panel, if it has one."""
    group: Literal["model", "training", "more", "hidden"] = "more"
    is_applicable: Callable[[Any], bool] | None = None
    """A predicate on the `Options` instance: whether this option has an effect."""
    implied_values: Mapping[str, Any] = field(default_factory=dict)
    """Values that other options take when this one is set."""
    is_repeatable: bool = False
    """Whether a tuple's items are given one per flag, so that they may contain commas."""
    name: str = ""
    value_type: Any = str
    """bool, int, float, str, or a tuple of one of them."""
    is_optional: bool = False

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parse_value(self, text: str) -> Any:
        """Parse `text` as `value_type`. Empty text is None if the option is optional."""
        text = text.strip()
        if not text and self.is_optional:
            return None
        if typing.get_origin(self.value_type) is tuple:
            item_type = typing.get_args(self.value_type)[0]
            # As in a CSV file, a name that contains a comma is enclosed in double quotes.
            cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
            tokens = cells if item_type is str else " ".join(cells).split()
            tokens = [token.strip() for token in tokens]
            return tuple(self._parse_scalar(item_type, token) for token in tokens if token)
        return self._parse_scalar(self.value_type, text)

    def format_value(self, value: Any) -> str:
        """Format `value` as text that `parse_value` converts back to it."""
        if isinstance(value, tuple):
            cells = (self.format_value(item) for item in value)
            return ", ".join(
                '"' + cell.replace('"', '""') + '"' if "," in cell else cell for cell in cells
            )
        if isinstance(value, float):
            return repr(value).removesuffix(".0")
        return "" if value is None else str(value)

    def validate_value(self, value: Any) -> None:
        if isinstance(value, tuple):
            for item in value:
                self.validate_value(item)
        elif message := self._describe_violation(value):
            raise InputError(message, self.name)

    def _describe_violation(self, value: Any) -> str | None:
        """Return the error message for the scalar `value`, or None if it is valid."""
        label = self.label
        if value is None:
            return None if self.is_optional else gettext("{label} needs a value.", label=label)
        if self.choices is not None and value not in self.choices:
            return gettext(
                "{label} must be one of {choices}, not “{value}”.",
                label=label,
                choices=", ".join(self.choices),
                value=value,
            )
        if isinstance(value, float) and not math.isfinite(value):
            return gettext("{label} must be a finite number.", label=label)
        if self.minimum is not None and value < self.minimum:
            return gettext("{label} must be at least {limit:,}.", label=label, limit=self.minimum)
        if self.exclusive_minimum is not None and value <= self.exclusive_minimum:
            return gettext(
                "{label} must be above {limit:,}.", label=label, limit=self.exclusive_minimum
            )
        if self.maximum is not None and value > self.maximum:
            return gettext("{label} must be at most {limit:,}.", label=label, limit=self.maximum)
        return None

    def _parse_scalar(self, value_type: Any, text: str) -> Any:
        try:
            return value_type(text)
        except ValueError:
            if value_type is int:
                message = gettext(
                    "{label} must be a whole number, not “{text}”.", label=self.label, text=text
                )
            else:
                message = gettext(
                    "{label} must be a number such as 0.5, not “{text}”.",
                    label=self.label,
                    text=text,
                )
            raise InputError(message, self.name) from None


def declare_option[Value](default: Value, label: str, help: str, **details: Any) -> Value:
    """Declare a field of an `Options` dataclass; `details` are fields of `Option`."""
    return field(default=default, metadata={"option": Option(label, help, **details)})


def override_option[Value](base: type[Options], name: str, default: Value, **changes: Any) -> Value:
    """Redeclare the option `name` of `base` with a new `default` and other `changes`."""
    option = dataclasses.replace(get_declared_options(base)[name], **changes)
    return field(default=default, metadata={"option": option})


def get_declared_options(cls: type[Options]) -> Mapping[str, Option]:
    """Return the options of `cls` by name, in field order."""
    if cls not in _DECLARATION_CACHE:
        _DECLARATION_CACHE[cls] = _read_declarations(cls)
    return _DECLARATION_CACHE[cls]


def _read_declarations(cls: type[Options]) -> Mapping[str, Option]:
    hints = typing.get_type_hints(cls)
    options = {}
    for option_field in dataclasses.fields(cls):
        if "option" not in option_field.metadata:
            continue
        hint = hints[option_field.name]
        member_types = typing.get_args(hint) if isinstance(hint, UnionType) else (hint,)
        options[option_field.name] = dataclasses.replace(
            option_field.metadata["option"],
            name=option_field.name,
            value_type=member_types[0],
            is_optional=NoneType in member_types,
        )
    return options


def _convert_lists_to_tuples(value: Any) -> Any:
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Options:
    """A validated, hashable, JSON-serializable set of settings."""

    def __post_init__(self) -> None:
        for name, option in get_declared_options(type(self)).items():
            option.validate_value(getattr(self, name))

    def is_applicable(self, name: str) -> bool:
        """Return whether the option `name` exists and has an effect, given the other values."""
        option = get_declared_options(type(self)).get(name)
        return option is not None and (option.is_applicable is None or option.is_applicable(self))

    def with_values(self, **values: Any) -> Self:
        return dataclasses.replace(self, **values)

    def with_implied_values(self, **values: Any) -> Self:
        """Return a copy with `values` and their `implied_values`; `values` take precedence."""
        options = get_declared_options(type(self))
        implied: dict[str, Any] = {}
        for name in (name for name, value in values.items() if value is not None):
            implied |= options[name].implied_values
        implied = {name: value for name, value in implied.items() if name in options}
        return self.with_values(**(implied | values))

    def to_json(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{name: _convert_lists_to_tuples(value) for name, value in values.items()})
