"""Construction of column names from header rows."""

import re
from collections import Counter
from itertools import chain, repeat

from regstudio.data.reading.cell_syntax import (
    classify_cell,
    format_list,
    normalize_text,
    quote_text,
)
from regstudio.data.reading.grid import Row, drop_empty, get_cell, is_comment
from regstudio.i18n import gettext


def strip_comment_prefix(row: Row) -> Row:
    """Strip the comment prefix from `row`. "#" and "# of rooms" are names, not comments."""
    if not is_comment(row) or re.match(r"\s*#(\s*$| of )", row[0]):
        return row
    return [row[0].lstrip("#/% "), *row[1:]]


def join_group_names(groups: Row, names: Row) -> Row:
    """Fill the blank `names` from `groups`, and prefix the duplicate ones with their group."""
    is_title = len(drop_empty(groups)) < 2 or len(set(groups)) == 1
    if is_title or len(groups) > len(names) or is_comment(groups):
        return names
    name_counts, group, joined_names = Counter(names), "", []
    for j, name in enumerate(names):
        group_cell = normalize_text(get_cell(groups, j))
        group = group_cell or group
        if not normalize_text(name):
            joined_names.append(group_cell)
        else:
            joined_names.append(_join_cells(group, name) if name_counts[name] > 1 else name)
    return joined_names


def prefix_names(groups: Row, names: Row) -> Row:
    """Prefix `names` with the values in `groups`, such as years, forward-filled over blanks."""
    group, joined_names = "", []
    for j, name in enumerate(names):
        group_cell = normalize_text(get_cell(groups, j))
        group = group_cell if classify_cell(group_cell) == "value" else "" if group_cell else group
        joined_names.append(_join_cells(group, name) if normalize_text(name) else group_cell)
    return joined_names


def join_subheader(names: Row, subheader: Row) -> Row:
    """Append `subheader` cells to `names`: values always, text only to duplicate names."""
    filled_names: list[str] = []
    for name in names:
        filled_names.append(normalize_text(name) or "".join(filled_names[-1:]))
    name_counts = Counter(filled_names)
    return [
        _join_cells(upper, lower)
        if (name_counts[upper] > 1 and normalize_text(lower)) or classify_cell(lower) == "value"
        else name or lower
        for name, upper, lower in zip(
            names, filled_names, chain(subheader, repeat("")), strict=False
        )
    ]


def _join_cells(upper: str, lower: str) -> str:
    """Join `upper` and `lower`. A cell that is merged over both rows appears once."""
    return lower if upper in ("", normalize_text(lower)) else f"{upper} {lower}"


def make_unique_names(header: Row, notes: list[str], report_changes: bool = True) -> list[str]:
    """Return a distinct, non-empty name for each cell of `header`."""
    original_names = [" ".join(normalize_text(cell).replace("\0", "").split()) for cell in header]
    reserved_names, names, changed_names = set(original_names), list[str](), []
    name_counts: Counter[str] = Counter()
    for j, name in enumerate(original_names):
        name_counts[name] += 1
        if not name or name_counts[name] > 1:
            base_name, suffix = name or f"x{j + 1}", name_counts[name] if name else 1
            name = f"{base_name}_{suffix}" if name else base_name
            while name in reserved_names:
                suffix += 1
                name = f"{base_name}_{suffix}"
            reserved_names.add(name)
            changed_names.append(quote_text(name))
        names.append(name)
    if changed_names and report_changes:
        notes.append(
            gettext(
                "Columns with an empty or repeated name are now called {names}.",
                names=format_list(changed_names),
            )
        )
    return names
