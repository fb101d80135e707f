"""The short name of a family, by which runs are told apart."""

from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext


def format_family_label(family: Family) -> str:
    """Return the label of `family`; empty for the two that a target selects by itself."""
    if isinstance(family, QuantileFamily):
        return gettext("quantile {quantile:g}", quantile=family.quantile)
    has_default_link = family == family.from_link()
    if isinstance(family, BinomialFamily):
        return "" if has_default_link else family.link.name
    if isinstance(family, GaussianFamily):
        return "" if has_default_link else gettext("{link} link", link=family.link.name)
    if has_default_link:
        return family.label
    return gettext("{family}, {link} link", family=family.label, link=family.link.name)
