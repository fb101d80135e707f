"""Formatting numbers and lists for display."""

import math
from collections.abc import Sequence

from regstudio.i18n import gettext

MIN_DISPLAYED_P = 0.001


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` to `digits` significant digits, with an exponent only if that is shorter."""
    if math.isnan(value):
        return "–"
    if 10 ** max(min(digits, 4), digits - 1) <= abs(value) < 1e10:
        text = f"{value:,.0f}"
    else:
        text = f"{value + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e")
    return text.replace("e-0", "e-").replace("-", "−")


def quote_names(names: Sequence[str], max_count: int = 6) -> str:
    """Return a list such as “a”, “b” and 3 more, with at most `max_count` names."""
    items = [f"“{name}”" for name in names[:max_count]]
    if len(names) > max_count:
        return gettext(
            "{items} and {count:,} more", items=", ".join(items), count=len(names) - max_count
        )
    return join_items(items)


def join_items(items: Sequence[str]) -> str:
    """Return a list such as a, b and c."""
    if len(items) < 2:
        return "".join(items)
    return gettext("{items} and {last_item}", items=", ".join(items[:-1]), last_item=items[-1])


def join_alternatives(items: Sequence[str]) -> str:
    """Return a list such as a, b or c."""
    if len(items) < 2:
        return "".join(items)
    return gettext("{items} or {last_item}", items=", ".join(items[:-1]), last_item=items[-1])


def format_p_value(p: float) -> str:
    """Format `p` as journals do: to three decimals, or as <0.001."""
    return f"<{MIN_DISPLAYED_P}" if p < MIN_DISPLAYED_P else f"{p:.3f}"


def format_p_relation(p: float) -> str:
    """Return p = 0.012, or p < 0.001."""
    return f"p < {MIN_DISPLAYED_P}" if p < MIN_DISPLAYED_P else f"p = {format_p_value(p)}"
