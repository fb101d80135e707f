"""The model options that apply to some families only."""

from typing import Any

from regstudio.families.base import Family
from regstudio.training.settings import ModelOptions


def get_inapplicable_defaults(options: ModelOptions, family: Family) -> dict[str, Any]:
    """Return the default values, by name, of those `options` that do not apply to `family`."""
    names = [] if family.allows_firth else ["firth"]
    if not family.loss.is_quadratic:
        names += ["loss", "huber_delta"]
    return {name: getattr(type(options), name) for name in names if hasattr(options, name)}
