"""The target and the features: taken from the setup, or inferred and reported in notes."""

from dataclasses import dataclass
from enum import Enum, auto

from regstudio.data.column_purpose import (
    is_derived_from_counts,
    is_error_column,
    is_group_counter,
    is_identifier,
    is_named_counter,
    is_row_counter,
)
from regstudio.data.computed import find_related_names
from regstudio.data.partitions import is_split_column
from regstudio.data.setup import Setup
from regstudio.data.table import KIND_LABELS, Column, Table
from regstudio.errors import InputError
from regstudio.families.binomial import BinomialFamily
from regstudio.formatting import quote_names
from regstudio.i18n import gettext

MAX_DEFAULT_LEVEL_COUNT = 50


@dataclass(frozen=True)
class Roles:
    target: str
    features: tuple[str, ...]
    notes: tuple[str, ...]


class _ExclusionReason(Enum):
    """Why a column is not a feature by default."""

    MOSTLY_MISSING = auto()
    IDENTIFIER = auto()
    TOO_MANY_LEVELS = auto()
    SPLIT_LABELS = auto()
    ROW_COUNTER = auto()
    ERROR_BARS = auto()
    TARGET_LEAKAGE = auto()
    DERIVED_FROM_COUNTS = auto()


def assign_roles(table: Table, setup: Setup, allows_no_features: bool = False) -> Roles:
    notes = []
    assigned_names = {setup.split_column, setup.weights, setup.errors, setup.cluster}
    assigned_names.add(setup.size_column)
    target = setup.target
    if target is None:
        reserved_names = assigned_names | set(setup.features or ())
        target = _find_label_target(table, setup, reserved_names)
        target = target or _infer_target(table, reserved_names)
        notes.append(_describe_inferred_target(table, target))
    elif (kind := table.get_column(target, "target").kind) not in ("number", "category"):
        message = gettext(
            "The target must hold numbers or two labels, but “{name}” is a {kind} column.",
            name=target,
            kind=KIND_LABELS[kind],
        )
        raise InputError(message, "target")

    if target == setup.cluster:
        message = gettext("“{name}” is the target, so it cannot define clusters.", name=target)
        raise InputError(message, "cluster")

    exclusion_notes = []
    if setup.features is None:
        assigned_names.add(target)
        candidates = [column for column in table.columns if column.name not in assigned_names]
        related_names = find_related_names(table, target)
        features, exclusions = _infer_features(
            [column for column in candidates if column.name not in related_names], table
        )
        if leaking_names := [column.name for column in candidates if column.name in related_names]:
            exclusions[_ExclusionReason.TARGET_LEAKAGE] = leaking_names
        if derived_names := find_derived_names(table, features, target, setup.size_column):
            features = tuple(name for name in features if name not in derived_names)
            exclusions[_ExclusionReason.DERIVED_FROM_COUNTS] = derived_names
        exclusion_notes = [_describe_exclusion(*exclusion) for exclusion in exclusions.items()]
    else:
        features = tuple(dict.fromkeys(setup.features))
    for name in features:
        if name == target:
            message = gettext("“{name}” is the target, so it cannot also be a feature.", name=name)
            raise InputError(message, "features")
        if table.get_column(name, "features").kind == "text":
            message = gettext(
                "“{name}” is free text. Change its type to category to use it.", name=name
            )
            raise InputError(message, "features")
    if not (features or allows_no_features):
        message = gettext("Choose at least one column to predict “{target}” from.", target=target)
        hints = [*exclusion_notes, *_select_reading_hints(table, target)]
        raise InputError(" ".join([message, *hints]), "features")
    notes += exclusion_notes
    if setup.weights is not None and is_error_column(
        table.get_column(setup.weights, "weights"), table
    ):
        notes.append(
            gettext(
                "“{name}” looks like errors, and as weights it counts the least precise rows "
                "most. Use it as errors (--errors) for weights of 1/σ².",
                name=setup.weights,
            )
        )
    return Roles(target, features, tuple(notes))


def find_derived_names(
    table: Table, names: tuple[str, ...], target: str, size_name: str | None
) -> list[str]:
    """Return those of `names` that restate the target, given its trials or exposure `size_name`."""
    if size_name is None or size_name not in table.column_names:
        return []
    columns = [table.get_column(name) for name in (target, size_name)]
    if any(column.kind != "number" for column in columns):
        return []
    return [
        name
        for name in names
        if (column := table.get_column(name)).kind == "number"
        and is_derived_from_counts(column, *columns)
    ]


def _select_reading_hints(table: Table, target: str) -> list[str]:
    """Return the reading notes that name a flag and a column other than `target`.

    Such a flag can make the column usable. Flags and column names are never translated.
    """
    quoted_names = [f"“{name}”" for name in table.column_names if name != target]
    return [
        note for note in table.notes if "--" in note and any(name in note for name in quoted_names)
    ]


def get_current_roles(table: Table, setup: Setup) -> tuple[str | None, tuple[str, ...]]:
    """Return the target and the features, even if they are incomplete or invalid."""
    try:
        roles = assign_roles(table, setup, allows_no_features=setup.features == ())
    except InputError:
        return setup.target, setup.features or ()
    return roles.target, roles.features


def _find_label_target(table: Table, setup: Setup, assigned_names: set[str | None]) -> str | None:
    """Return the second of two columns if it has two labels and the first has numbers."""
    columns = [column for column in table.columns if column.definition is None]
    if len(columns) != 2 or columns[0].kind != "number" or columns[1].kind != "category":
        return None
    labels, name = columns[1].labels, columns[1].name
    needs_numbers = setup.quantile or setup.size_column or setup.errors or setup.reference
    if needs_numbers or setup.family not in (None, BinomialFamily.name) or name in assigned_names:
        return None
    return name if labels is not None and len(labels) == 2 else None


def _infer_target(table: Table, assigned_names: set[str | None]) -> str:
    numeric_columns = [
        column
        for column in reversed(table.columns)
        if column.kind == "number" and column.name not in assigned_names
    ]
    # Adding a computed column does not change the inferred target.
    numeric_columns = [c for c in numeric_columns if c.definition is None] or numeric_columns
    if not numeric_columns:
        raise InputError(f"{table.name} has no numeric column to predict.", "target")
    measurements = [
        column
        for column in numeric_columns
        if column.missing_count < table.row_count and not is_identifier(column)
    ]
    # Skip nearly empty columns, such as summary values entered beside the table.
    count_threshold = (
        max((table.row_count - column.missing_count for column in measurements), default=0) / 4
    )
    candidates = (
        column
        for column in measurements
        if table.row_count - column.missing_count > count_threshold
        and not (is_named_counter(column, table) or is_error_column(column, table))
        and not (len(measurements) > 1 and is_group_counter(column))
    )
    return next(candidates, (measurements or numeric_columns)[0]).name


def _describe_inferred_target(table: Table, target: str) -> str:
    if table.get_column(target).kind == "category":
        return gettext("Predicting “{target}”, the last column.", target=target)
    later_columns = table.columns[table.column_names.index(target) + 1 :]
    if any(column.kind == "number" for column in later_columns):
        return gettext(
            "Predicting “{target}”, the last numeric column that can be a target.", target=target
        )
    return gettext("Predicting “{target}”, the last numeric column.", target=target)


def _infer_features(
    columns: list[Column], table: Table
) -> tuple[tuple[str, ...], dict[_ExclusionReason, list[str]]]:
    """Return the default features among `columns`, and the other names by exclusion reason."""
    reasons = {column.name: _get_exclusion_reason(column, table) for column in columns}
    if None not in reasons.values():
        # If every column is excluded, a counter such as x = 1, 2, 3 is the intended feature.
        numeric_columns = [column for column in columns if column.kind == "number"]
        measurements = [column for column in numeric_columns if not is_identifier(column)]
        preferred = [column for column in measurements if not is_error_column(column, table)]
        reasons |= {column.name: None for column in preferred or measurements or numeric_columns}
    exclusions: dict[_ExclusionReason, list[str]] = {}
    for name, reason in reasons.items():
        if reason is not None:
            exclusions.setdefault(reason, []).append(name)
    return tuple(name for name, reason in reasons.items() if reason is None), exclusions


def is_default_feature(column: Column, table: Table) -> bool:
    return _get_exclusion_reason(column, table) is None


def _get_exclusion_reason(column: Column, table: Table) -> _ExclusionReason | None:
    if column.missing_count > table.row_count / 2:
        return _ExclusionReason.MOSTLY_MISSING
    if column.kind == "text":
        return _ExclusionReason.IDENTIFIER
    if column.labels is not None:
        if len(column.labels) > MAX_DEFAULT_LEVEL_COUNT:
            return _ExclusionReason.TOO_MANY_LEVELS
        if is_split_column(column):
            return _ExclusionReason.SPLIT_LABELS
    if is_row_counter(column, table):
        return _ExclusionReason.ROW_COUNTER
    if is_error_column(column, table):
        return _ExclusionReason.ERROR_BARS
    return _ExclusionReason.IDENTIFIER if is_identifier(column) else None


def _describe_exclusion(reason: _ExclusionReason, column_names: list[str]) -> str:
    names = quote_names(column_names)
    match reason:
        case _ExclusionReason.MOSTLY_MISSING:
            return gettext("Not used as a feature: {names} (mostly missing).", names=names)
        case _ExclusionReason.IDENTIFIER:
            return gettext("Not used as a feature: {names} (text or identifiers).", names=names)
        case _ExclusionReason.TOO_MANY_LEVELS:
            return gettext(
                "Not used as a feature: {names} (over {limit} categories).",
                names=names,
                limit=MAX_DEFAULT_LEVEL_COUNT,
            )
        case _ExclusionReason.SPLIT_LABELS:
            return gettext("Not used as a feature: {names} (labels a split).", names=names)
        case _ExclusionReason.ROW_COUNTER:
            return gettext("Not used as a feature: {names} (counts the rows).", names=names)
        case _ExclusionReason.TARGET_LEAKAGE:
            return gettext(
                "Not used as a feature: {names} (linked to the target by a computed column).",
                names=names,
            )
        case _ExclusionReason.DERIVED_FROM_COUNTS:
            return gettext(
                "Not used as a feature: {names} (the target's failures, proportion or rate).",
                names=names,
            )
        case _ExclusionReason.ERROR_BARS:
            return gettext(
                "Not used as a feature: {names} (error bars; use those of the target as errors, "
                "--errors, to weight the fit).",
                names=names,
            )
