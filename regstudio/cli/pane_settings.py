"""`--show [PANE.]SETTING=VALUE`: the choices and overrides of the plotted panes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.figures.overrides import is_override, list_override_keys
from regstudio.figures.scene import Scene
from regstudio.figures.spec import Choice, Figure, Range
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.project.pane_values import HIDE_PREFIX

_BOOLEAN_VALUES = {"on": "on", "off": ""}
_HIDE_ENTRY_PREFIX = "hide="
_CONDITIONAL_KEYS = [f"{HIDE_PREFIX}influential", f"{HIDE_PREFIX}excluded"]
"""Their layers exist only for some data, which a script cannot know in advance."""


def apply_show_entries(entries: list[str], pane_names: list[str], scene: Scene) -> Scene:
    """Add `entries` to `scene.pane_values` in order, since one may change the choices of the next.

    An entry without a pane name applies to each of `pane_names` that has the setting.
    """
    for entry in entries:
        names = pane_names
        if (prefix := entry.partition(".")[0]) in pane_names:
            names, entry = [prefix], entry.removeprefix(f"{prefix}.")
        figures = {name: PANES[name].build_figure(scene) for name in names}
        if entry.startswith(_HIDE_ENTRY_PREFIX):
            entry = f"{HIDE_PREFIX}{entry.removeprefix(_HIDE_ENTRY_PREFIX)}=on"
        parse_entry = _parse_override if is_override(entry) else _parse_choice
        pane_values = dict(scene.pane_values)
        for name, (key, value) in parse_entry(entry, figures).items():
            pane_values[name] = {**pane_values.get(name, {}), key: value}
        scene = replace(scene, pane_values=pane_values)
    return scene


def _parse_override(entry: str, figures: Mapping[str, Figure]) -> dict[str, tuple[str, str]]:
    """Return the setting and its value by pane name. A level's key may contain an equals sign."""
    keys_by_pane = {name: list_override_keys(figure) for name, figure in figures.items()}
    all_keys = list(dict.fromkeys(key for keys in keys_by_pane.values() for key in keys))
    absent_keys = [key for key in _CONDITIONAL_KEYS if key not in all_keys]
    matches = (key for key in (*all_keys, *absent_keys) if entry.startswith(f"{key}="))
    key = max(matches, key=len, default="")
    prefix, _, rest = entry.partition(".")
    if not key:
        known_keys = [key.partition(".")[2] for key in all_keys if key.startswith(f"{prefix}.")]
        message = gettext(
            "These panes have no “{key}” for {setting}.", key=rest.partition("=")[0], setting=prefix
        )
        raise InputError(f"{message} {_format_key_hint(known_keys)}", "show")
    value = entry.removeprefix(f"{key}=")
    if key.startswith(HIDE_PREFIX):
        value = _parse_value(key, value, _BOOLEAN_VALUES)
    names = (name for name, keys in keys_by_pane.items() if key in (*keys, *absent_keys))
    return dict.fromkeys(names, (key, value))


def _parse_choice(entry: str, figures: Mapping[str, Figure]) -> dict[str, tuple[str, str]]:
    key, _, text = entry.partition("=")
    choices = [(name, choice) for name, figure in figures.items() for choice in figure.choices]
    values_by_pane = {name: _list_values(choice) for name, choice in choices if choice.key == key}
    if not values_by_pane:
        message = gettext("These panes have no setting “{key}”.", key=key)
        hint = _format_key_hint([choice.key for _, choice in choices])
        raise InputError(f"{message} {hint}", "show")
    if limits := next(choice.limits for _, choice in choices if choice.key == key):
        return dict.fromkeys(values_by_pane, (key, _parse_number(key, text, limits)))
    all_values = {k: v for values in values_by_pane.values() for k, v in values.items()}
    return dict.fromkeys(values_by_pane, (key, _parse_value(key, text, all_values)))


def _list_values(choice: Choice) -> Mapping[str, str]:
    """Return the values of `choice` by each text that selects them."""
    if choice.values is None:
        return _BOOLEAN_VALUES
    values_by_label = {label: value for value, label in choice.values.items()}
    return values_by_label | {value or "none": value for value in choice.values}


def _parse_value(key: str, text: str, values_by_text: Mapping[str, str]) -> str:
    if text not in values_by_text:
        message = gettext(
            "{key} is one of {values}, not “{text}”.",
            key=key,
            values=quote_names(list(values_by_text), 12),
            text=text,
        )
        raise InputError(message, "show")
    return values_by_text[text]


def _parse_number(key: str, text: str, limits: Range) -> str:
    with suppress(ValueError):
        if limits[0] <= float(text) <= limits[1]:
            return repr(float(text))
    message = gettext(
        "{key} is a number from {low:g} to {high:g}, not “{text}”.",
        key=key,
        low=limits[0],
        high=limits[1],
        text=text,
    )
    raise InputError(message, "show")


def _format_key_hint(keys: list[str]) -> str:
    if not keys:
        return gettext("They have none.")
    return gettext("They have {keys}.", keys=", ".join(dict.fromkeys(keys)))
