"""Translation of users' text through gettext catalogs.

A message is a whole sentence or label with named `str.format` fields. Modules translate their
constants on import, so `install_translations` must be called before they are imported.
"""

from gettext import NullTranslations, translation

from regstudio.resources import get_resource_path

_translations = translation("regstudio", get_resource_path("locale"), fallback=True)


def install_translations(translations: NullTranslations) -> None:
    """Replace the catalog of the system's language with `translations`."""
    global _translations
    _translations = translations


def gettext(message: str, /, **fields: object) -> str:
    """Translate `message`, and fill in its `fields` if any are given."""
    text = _translations.gettext(message)
    return text.format_map(fields) if fields else text


def ngettext(singular: str, plural: str, count: int, /, **fields: object) -> str:
    """Translate the form for `count`, and fill in `fields` and the field `count`."""
    return _translations.ngettext(singular, plural, int(count)).format(count=count, **fields)
