"""Setting the family, link, event, trials or exposure while keeping the setup consistent."""

from typing import Any

import numpy as np

from regstudio.data.encoding import count_levels, list_transformed_columns
from regstudio.data.response import sort_outcomes
from regstudio.data.roles import get_current_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Table
from regstudio.families.binomial import BinomialFamily
from regstudio.families.catalog import FAMILIES
from regstudio.families.counts import PoissonFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.families.links import LINKS
from regstudio.families.quantile import QuantileFamily

RESPONSE_DEFAULTS: dict[str, Any] = dict.fromkeys(
    ("family", "link", "event", "trials", "exposure", "quantile")
)
"""The options that belong to one target, with their default values."""
_DEFAULT_QUANTILE = 0.5


def with_family(data: Dataset, family_name: str) -> Setup:
    """Select a key of `FAMILIES` or "quantile", and clear the options that do not apply to it."""
    setup = data.setup
    family_type = FAMILIES.get(family_name, QuantileFamily)
    values = RESPONSE_DEFAULTS | {"family": family_name}
    if family_type is QuantileFamily:
        values |= {"family": None, "quantile": setup.quantile or _DEFAULT_QUANTILE}
    elif family_type is BinomialFamily:
        values |= {"event": setup.event, "trials": setup.trials}
    elif issubclass(family_type, PoissonFamily):
        values["exposure"] = setup.exposure
    elif family_type is GaussianFamily and _has_label_target(data):
        values["event"] = setup.event
    # A link is kept only between families that have the same links.
    previous_type = FAMILIES.get(setup.family or "", family_type)
    if setup.link and list(family_type.losses) == list(previous_type.losses):
        values["link"] = setup.link if LINKS[setup.link] in family_type.losses else None
    if family_type is not GaussianFamily:
        values["errors"] = None
    setup = keep_roles(data, setup.with_values(**values))
    is_scalable = family_type in (GaussianFamily, QuantileFamily) and setup.link is None
    return setup if is_scalable else _without_target_transform(data, setup)


def with_link(data: Dataset, family_name: str, link_name: str) -> Setup:
    """Select `link_name` for the family `family_name`, which becomes explicit."""
    is_default = LINKS[link_name] is FAMILIES[family_name].from_link().link
    setup = data.setup.with_values(family=family_name, link=None if is_default else link_name)
    return setup if is_default else _without_target_transform(data, setup)


def get_size_family(setup: Setup, option_name: str) -> str:
    """Return `setup.family` if "trials" or "exposure" applies to it, else the default."""
    required_type = BinomialFamily if option_name == "trials" else PoissonFamily
    if setup.family and issubclass(FAMILIES[setup.family], required_type):
        return setup.family
    return required_type.name


def prune_response(setup: Setup, table: Table) -> Setup:
    """Return `setup` without a target, event, trials or exposure that `table` cannot supply."""
    kinds: dict[str | None, str] = {column.name: column.kind for column in table.columns}
    if setup.target is not None and kinds.get(setup.target) not in ("number", "category"):
        return setup.with_values(target=None, **RESPONSE_DEFAULTS)
    if setup.target is not None and (labels := table.get_column(setup.target).labels) is not None:
        accepts_labels = setup.family in (None, BinomialFamily.name, GaussianFamily.name)
        if setup.size_column or setup.quantile or not accepts_labels:
            return setup.with_values(**RESPONSE_DEFAULTS)
        if setup.event is not None and setup.event not in labels:
            return setup.with_values(event=None)
    if setup.size_column is not None and kinds.get(setup.size_column) != "number":
        family_name = get_size_family(setup, setup.size_option)
        return setup.with_values(family=family_name, trials=None, exposure=None)
    return setup


def follow_event(before: Dataset, after: Dataset) -> Setup:
    """Return the setup of `after` with the event of `before`, under its new label if relabeled."""
    setup, name = after.setup, after.setup.target
    if name is None or name != before.setup.target or not _has_label_target(after):
        return setup
    old, new = before.table.get_column(name), after.table.get_column(name)
    if old.labels is None or new.labels is None or old.labels.equals(new.labels):
        return setup
    if (event := before.setup.event) is None:
        if len(old.labels) != 2:
            return setup
        event = sort_outcomes(old, old.labels)[-1]
    if event not in new.labels:
        has_same_rows = np.array_equal(before.table.row_ids, after.table.row_ids)
        if not (has_same_rows and event in old.labels):
            return setup
        counts = count_levels(new, old.values == old.labels.index_of(event))
        if np.count_nonzero(counts) != 1:
            return setup
        event = new.labels[int(counts.argmax())]
    is_default = len(new.labels) == 2 and sort_outcomes(new, new.labels)[-1] == event
    return setup.with_values(event=None if is_default else event)


def _has_label_target(data: Dataset) -> bool:
    name = data.setup.target
    return name in data.table.column_names and data.table.get_column(name or "").labels is not None


def keep_roles(data: Dataset, setup: Setup) -> Setup:
    """Return `setup` with the target and features of `data`, made explicit if they would change."""
    target, features = roles = get_current_roles(data.table, data.setup)
    if get_current_roles(data.table, setup) == roles:
        return setup
    return setup.with_values(target=target, features=features)


def _without_target_transform(data: Dataset, setup: Setup) -> Setup:
    target = get_current_roles(data.table, setup)[0]
    for transform, name in list_transformed_columns(setup):
        if name == target:
            names = tuple(other for other in getattr(setup, transform) if other != name)
            setup = setup.with_values(**{transform: names})
    return setup
