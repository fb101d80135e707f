"""Setting a column's role, transform or reference level while keeping the setup consistent."""

from typing import Literal

from regstudio.data.computed import find_related_names
from regstudio.data.encoding import parse_reference_levels
from regstudio.data.response_editing import (
    RESPONSE_DEFAULTS,
    get_size_family,
    keep_roles,
    with_family,
)
from regstudio.data.roles import find_derived_names, get_current_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column

Role = Literal[
    "target", "feature", "weights", "errors", "trials", "exposure", "split", "cluster", "unused"
]


def get_column_roles(data: Dataset) -> dict[str | None, Role]:
    """Return the roles by column name, omitting unused columns."""
    target, features = get_current_roles(data.table, data.setup)
    roles: dict[str | None, Role] = {data.setup.cluster: "cluster"}
    roles |= dict.fromkeys(features, "feature")
    roles |= {data.setup.weights: "weights", data.setup.errors: "errors"}
    roles |= {data.setup.trials: "trials", data.setup.exposure: "exposure"}
    roles |= {data.setup.split_column: "split", target: "target"}
    roles.pop(None, None)
    return roles


def list_allowed_roles(column: Column, current_role: Role) -> tuple[Role, ...]:
    """Return the roles that `column` can take. Only choosing a new target changes the target's."""
    if current_role == "target":
        return ("target",)
    if column.kind == "number":
        return ("target", "feature", "weights", "errors", "trials", "exposure", "cluster", "unused")
    if column.kind == "date":
        return ("feature", "cluster", "unused")
    roles: tuple[Role, ...] = ("split", "cluster", "unused")
    return ("target", "feature", *roles) if column.kind == "category" else roles


def with_role(data: Dataset, name: str, role: Role) -> Setup:
    """Return the setup in which the column `name` has only `role`.

    Unless `role` is "feature", the column that had it loses it. A cluster column stays one
    when it is added to the features or removed from them. A new target resets the family.
    """
    setup = data.setup
    target, features = get_current_roles(data.table, setup)
    if role == "target" and name != target:
        setup = setup.with_values(**RESPONSE_DEFAULTS)
        if data.table.get_column(name).labels is not None:
            setup = setup.with_values(errors=None)
    elif role in ("trials", "exposure"):
        setup = with_family(data, get_size_family(setup, role)).with_values(event=None)
    elif name == setup.size_column:
        setup = setup.with_values(family=get_size_family(setup, setup.size_option))
    other_features = tuple(feature for feature in features if feature != name)

    def resolve_column(slot_role: Role, current_name: str | None) -> str | None:
        return name if role == slot_role else None if current_name == name else current_name

    is_feature_toggled = role == "feature" or (role == "unused" and name in features)
    new_features: tuple[str, ...] | None = other_features
    if role == "feature":
        feature_names = {name, *other_features}
        new_features = tuple(other for other in data.table.column_names if other in feature_names)
    elif role == "target":
        # The sources of a computed target, and columns computed from them, would leak it.
        related_names = find_related_names(data.table, name)
        new_features = tuple(other for other in other_features if other not in related_names)
        new_features = None if setup.features is None else new_features or None
    elif (
        role in ("trials", "exposure")
        and data.setup.features is None
        and find_derived_names(data.table, other_features, target or name, name)
    ):
        # The default features omit the columns that restate the target, with a note.
        new_features = None
    return setup.with_values(
        target=name if role == "target" else target,
        features=new_features,
        weights=None if role == "errors" else resolve_column("weights", setup.weights),
        errors=None if role == "weights" else resolve_column("errors", setup.errors),
        trials=resolve_column("trials", setup.trials),
        exposure=resolve_column("exposure", setup.exposure),
        split_column=resolve_column("split", setup.split_column),
        cluster=setup.cluster if is_feature_toggled else resolve_column("cluster", setup.cluster),
    )


def with_cluster(data: Dataset, name: str | None) -> Setup:
    """Return the setup whose cluster column is `name`, with the same target and features."""
    return keep_roles(data, data.setup.with_values(cluster=name))


def with_transform(setup: Setup, name: str, transform: str | None) -> Setup:
    def update_names(option_name: str, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(other for other in names if other != name) + (name,) * (
            option_name == transform
        )

    return setup.with_values(
        log=update_names("log", setup.log), sqrt=update_names("sqrt", setup.sqrt)
    )


def with_reference(data: Dataset, name: str, level: str) -> Setup:
    levels = parse_reference_levels(data.setup, data.table) | {name: level}
    entries = tuple(f"{column_name}={label}" for column_name, label in levels.items())
    return data.setup.with_values(reference=entries)
