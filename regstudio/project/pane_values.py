"""The keys of pane settings that refer to columns, and their update when a column is renamed."""

import re
from collections.abc import Mapping

HIDE_PREFIX, LABEL_PREFIX, TITLE_PREFIX = "hide.", "label.", "title."
_COLUMN_CHOICE_KEYS = ("color", "feature", "across", "up")


def rename_pane_column(values: Mapping[str, str], old_name: str, new_name: str) -> dict[str, str]:
    """Return one pane's `values` for the column `new_name`.

    The settings for `old_name` remain, because earlier runs keep their column names.
    """
    renamed, name = dict(values), re.escape(old_name)

    def replace_name(pattern: str, text: str) -> str:
        return re.sub(pattern, lambda match: new_name, text)

    for key, value in values.items():
        new_value = value
        if key.startswith((HIDE_PREFIX, LABEL_PREFIX)):
            prefix, _, level_key = key.partition(".")
            renamed[f"{prefix}.{replace_name(rf'(?<![^,]){name}(?=:)', level_key)}"] = value
        elif key.startswith(TITLE_PREFIX):
            title = replace_name(rf"(?<!\w){name}(?!\w)", key.removeprefix(TITLE_PREFIX))
            renamed[TITLE_PREFIX + title] = value
        elif key == f"level:{old_name}":
            renamed[f"level:{new_name}"] = value
        elif key == "term":
            new_value = replace_name(rf"(?<![^:]){name}(?![^:])", value)
        elif key in _COLUMN_CHOICE_KEYS and value == old_name:
            new_value = new_name
        if new_value != value:
            renamed |= {key: new_value, _get_alias_prefix(key) + value: new_value}
    return renamed


def list_choice_aliases(values: Mapping[str, str], key: str) -> list[str]:
    """Return the value of the choice `key`, then its spellings before columns were renamed."""
    if key not in values:
        return []
    prefix, aliases = _get_alias_prefix(key), [values[key]]
    new_by_old = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
    # The list grows during the iteration, which follows a chain of renames.
    for alias in aliases:
        aliases += [old for old, new in new_by_old.items() if new == alias and old not in aliases]
    return aliases


def _get_alias_prefix(key: str) -> str:
    return f"renamed.{key}."
