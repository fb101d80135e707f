"""Parsing of parameter bounds, such as "a>0, 0<b<5"."""

import math
import re
from collections.abc import Sequence

import numpy as np

from regstudio.arrays import Floats
from regstudio.errors import InputError
from regstudio.formatting import quote_names
from regstudio.i18n import gettext

Bounds = tuple[Floats, Floats]
"""The lower and the upper bound of each parameter."""

_COMPARISON_PATTERN = re.compile(r"([<>≤≥])=?")


def parse_bounds(text: str, names: Sequence[str]) -> Bounds:
    """Return the bounds of the parameters `names`. Both < and <= are inclusive."""
    lower, upper = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    for entry in filter(str.strip, text.split(",")):
        tokens = [token.strip() for token in _COMPARISON_PATTERN.split(entry)]
        if len(tokens) not in (3, 5):
            raise _create_syntax_error(entry, names)
        for left, operator, right in zip(tokens[::2], tokens[1::2], tokens[2::2], strict=False):
            smaller, larger = (left, right) if operator in "<≤" else (right, left)
            name, limit = (smaller, larger) if smaller in names else (larger, smaller)
            try:
                index, value = names.index(name), float(limit.replace("−", "-"))
            except ValueError:
                raise _create_syntax_error(entry, names) from None
            if math.isnan(value):
                raise _create_syntax_error(entry, names)
            if name == smaller:
                upper[index] = min(upper[index], value)
            else:
                lower[index] = max(lower[index], value)
            if lower[index] > upper[index] or lower[index] == np.inf or upper[index] == -np.inf:
                message = gettext("The bounds of {name} leave it no value.", name=name)
                raise InputError(message, "bounds")
    return lower, upper


def _create_syntax_error(entry: str, names: Sequence[str]) -> InputError:
    message = gettext(
        "Write bounds as in a>0 or 0<b<5, not “{entry}”. The names are {names}.",
        entry=entry.strip(),
        names=quote_names(names),
    )
    return InputError(message, "bounds")
