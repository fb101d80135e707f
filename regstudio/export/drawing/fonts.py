"""Font family selection, with fallbacks for missing glyphs."""

import unicodedata
from contextlib import suppress
from functools import cache, lru_cache

from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font

from regstudio.errors import InputError
from regstudio.i18n import gettext

BUNDLED_FAMILY = "DejaVu Sans"
LAST_RESORT_FAMILY = "Last Resort High-Efficiency"
"""Matplotlib's font of placeholders, for characters that no other font has."""
_DEFAULT_FAMILIES = ("Arial", "Helvetica", "Liberation Sans", BUNDLED_FAMILY)
_FALLBACK_FAMILIES = (
    BUNDLED_FAMILY,
    *("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic"),
    *("Apple SD Gothic Neo", "Malgun Gothic", "PingFang SC", "Microsoft YaHei"),
)


def resolve_family(requested_family: str | None) -> str:
    if requested_family is None:
        return next(family for family in _DEFAULT_FAMILIES if family in _list_installed_families())
    for family in _list_installed_families():
        if family.casefold() == requested_family.casefold():
            return family
    raise InputError(
        gettext("No font named “{family}” is installed.", family=requested_family), "font"
    )


@lru_cache(4096)
def select_families(text: str, primary_family: str) -> tuple[str, ...]:
    """Return `primary_family`, then fallback families for the characters of `text` it lacks."""
    missing_code_points = set(map(ord, text)) - _get_code_points(primary_family) - {ord("\n")}
    families = [primary_family]
    for family in _list_installed_families() if missing_code_points else ():
        if missing_code_points & _get_code_points(family):
            families.append(family)
            if not (missing_code_points := missing_code_points - _get_code_points(family)):
                break
    return (*families, LAST_RESORT_FAMILY) if missing_code_points else tuple(families)


def sanitize_text(text: str) -> str:
    """Replace control and unassigned characters, which fonts lack and XML forbids, with spaces."""
    characters = (
        character
        if character == "\n" or unicodedata.category(character) not in ("Cc", "Cn")
        else " "
        for character in text
    )
    return unicodedata.normalize("NFC", "".join(characters))


def is_truetype(family: str) -> bool:
    """Return whether `family` has TrueType outlines; PostScript fonts have “maxp” version 0.5."""
    table = get_font(_find_font_file(family)).get_sfnt_table("maxp")
    return table is not None and table["version"][0] == 1


@cache
def _list_installed_families() -> list[str]:
    """Return all installed families in order of fallback preference."""
    # Matplotlib's cached font list omits fonts that were installed after it was created.
    for path in set(findSystemFonts()) - {entry.fname for entry in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    installed_families = {entry.name for entry in fontManager.ttflist if entry.style == "normal"}
    installed_families.discard(LAST_RESORT_FAMILY)
    other_families = sorted(
        installed_families - set(_FALLBACK_FAMILIES),
        key=lambda name: ("Sans" not in name, len(name), name),
    )
    return [
        *(family for family in _FALLBACK_FAMILIES if family in installed_families),
        *other_families,
    ]


def _find_font_file(family: str) -> str:
    return findfont(FontProperties(family=[family]))


@cache
def _get_code_points(family: str) -> frozenset[int]:
    return frozenset(get_font(_find_font_file(family)).get_charmap())
