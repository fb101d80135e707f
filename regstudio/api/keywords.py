"""Keyword arguments, derived from the same option declarations as the command line's flags."""

import re
import reprlib
import typing
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from inspect import Parameter, signature
from numbers import Integral, Real
from typing import Any

import numpy as np

from regstudio.data.reading import ReadOptions
from regstudio.data.reading.frames import FRAME_OPTION_NAMES
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.options import Option, get_declared_options
from regstudio.project.configuration import collect_fit_options, convert_values

READ_OPTIONS = get_declared_options(ReadOptions)
KEYWORD_NAMES = (*collect_fit_options(), *READ_OPTIONS)
FILE_KEYWORD_NAMES = tuple(name for name in READ_OPTIONS if name not in FRAME_OPTION_NAMES)

_COLUMN_KEYWORD_NAMES = (
    "target",
    "features",
    "split_column",
    "weights",
    "errors",
    "cluster",
    "log",
    "sqrt",
)
_MAPPING_KEYWORD_NAMES = ("start", "newton_start", "reference", "column_types", "compute")
"""These take NAME=VALUE entries, and therefore also a dict."""
_NUMERIC_TEXT_KEYWORD_NAMES = ("sheet", "missing_codes")
_FLAG_PATTERN = re.compile(
    r"“[^”]*”"  # Quoted user text, which is left unchanged.
    r"|(?<=\()--(?P<assigned_name>[a-z][-a-z0-9]*)[ =](?P<value>[^\s()]+)(?=\))"
    r"|(?<![^\s(])--(?P<name>[a-z][-a-z0-9]*)"
)


def declare_keywords(function: Callable[..., Any], names: Iterable[str]) -> None:
    """List `names` in place of `**options` in the signature, for `help` and for completion."""
    original = signature(function)
    parameters = [p for p in original.parameters.values() if p.kind != Parameter.VAR_KEYWORD]
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None)
        for name in names
        if name not in original.parameters
    ]
    function.__signature__ = original.replace(parameters=parameters)  # type: ignore[attr-defined]


def check_keyword_names(names: Iterable[str], valid_names: Collection[str]) -> None:
    for name in names:
        if name in valid_names:
            continue
        message = gettext("`{name}` is not a valid keyword.", name=name)
        if name in KEYWORD_NAMES:
            message = gettext("`{name}` does not apply here.", name=name)
        elif close_matches := get_close_matches(name.lower(), valid_names, 1):
            message += " " + gettext("Did you mean `{name}`?", name=close_matches[0])
        raise InputError(message, name)


def build_read_options(keywords: Mapping[str, object], is_file: bool) -> ReadOptions:
    values = convert_values(keywords, READ_OPTIONS, convert_keyword_value)
    for name in () if is_file else FILE_KEYWORD_NAMES:
        if name in values:
            raise InputError(gettext("`{name}` applies only to a file.", name=name), name)
    return ReadOptions(**values)


def replace_column_labels(
    keywords: Mapping[str, object], names_by_label: Mapping[Hashable, str]
) -> dict[str, object]:
    """Replace a data frame's labels, such as 0 or ("a", "b"), with column names in `keywords`."""

    def get_name(label: object) -> object:
        with suppress(TypeError):  # The label is unhashable.
            return label if isinstance(label, bool) else names_by_label.get(label, label)
        return label

    replaced = dict(keywords)
    for keyword in _COLUMN_KEYWORD_NAMES:
        if (value := keywords.get(keyword)) is not None:
            value = get_name(value)
            replaced[keyword] = [get_name(item) for item in value] if _is_sequence(value) else value
    return replaced


def convert_keyword_value(option: Option, value: object) -> Any:
    """Convert `value` to the `value_type` of `option`. "" is None, as for an empty flag."""
    if option.is_optional and isinstance(value, str) and not value:
        return None
    is_list = typing.get_origin(option.value_type) is tuple
    if isinstance(value, Mapping) and option.name in _MAPPING_KEYWORD_NAMES:
        entries = [f"{name}={item}" for name, item in value.items()]
        value = entries if is_list else ", ".join(entries)
    if not is_list:
        return _convert_scalar(option, option.value_type, value)
    item_type = typing.get_args(option.value_type)[0]
    items = value if _is_sequence(value) else [value]
    return tuple(_convert_scalar(option, item_type, item, is_item=True) for item in items)


def _is_sequence(value: object) -> typing.TypeGuard[Iterable[object]]:
    """Return whether `value` is an ordered collection. The order of a set varies between runs."""
    if isinstance(value, str | bytes | Mapping | set | frozenset):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1


def _convert_scalar(option: Option, value_type: type, value: Any, is_item: bool = False) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool):
        if value_type is bool:
            return value
    elif isinstance(value, str):
        if value_type is str:
            return str(value)
    elif isinstance(value, Real):
        if value_type is int and isinstance(value, Integral):
            return int(value)
        if value_type is float:
            with suppress(OverflowError):
                return float(value)
        if option.name in _NUMERIC_TEXT_KEYWORD_NAMES:
            return option.format_value(value)
    messages = {
        (bool, False): gettext("`{name}` must be True or False, not {value}."),
        (int, False): gettext("`{name}` must be an integer, not {value}."),
        (float, False): gettext("`{name}` must be a number, not {value}."),
        (str, False): gettext("`{name}` must be a string, not {value}."),
        (int, True): gettext("`{name}` must be an integer or a list of integers, not {value}."),
        (str, True): gettext("`{name}` must be a string or a list of strings, not {value}."),
    }
    message = messages[value_type, is_item].format(name=option.name, value=reprlib.repr(value))
    raise InputError(message, option.name)


def replace_flags(text: str) -> str:
    """Rewrite the flags that a message cites as keywords: (--split random) as `split='random'`."""

    def format_keyword(match: re.Match[str]) -> str:
        name = (match["assigned_name"] or match["name"] or "").replace("-", "_")
        if name not in KEYWORD_NAMES:
            return match[0]
        if (value := match["value"]) is None:
            return f"`{name}`"
        return f"`{name}={value if re.fullmatch(r'-?[\d.]+', value) else repr(value)}`"

    return _FLAG_PATTERN.sub(format_keyword, text) if "--" in text else text


@contextmanager
def cite_keywords() -> Iterator[None]:
    """Make the message of an `InputError` cite keywords, including the one that is invalid."""
    try:
        yield
    except InputError as error:
        message = replace_flags(str(error))
        if error.option_name and f"`{error.option_name}`" not in message:
            message += f" (`{error.option_name}`)"
        error.args = (message,)
        raise
