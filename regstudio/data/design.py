"""The arrays that a model is fitted to: encoded and partitioned, but not standardized."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from regstudio.arrays import Bools, Floats, Ints, freeze_array
from regstudio.data.computed import check_defined_rows, list_dependencies
from regstudio.data.encoding import Variable, count_inputs, get_transform, list_transformed_columns
from regstudio.data.fit_filter import describe_filter, list_condition_columns, require_filtered_rows
from regstudio.data.model_spec import ModelSpec, fit_model_spec
from regstudio.data.partitions import UNUSED, Partition
from regstudio.data.response import Target, encode_response, resolve_family
from regstudio.data.response_checks import (
    check_response,
    describe_missing_outcomes,
    describe_response,
)
from regstudio.data.roles import assign_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.splitter import assign_partitions
from regstudio.data.table import Column, Table
from regstudio.errors import InputError
from regstudio.expression.catalog import get_transforms
from regstudio.families.base import Family
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext

MAX_TERM_COUNT = 2_000
MAX_CELL_COUNT = 400_000_000
MIN_RELIABLE_VALIDATION_ROWS = 20


@dataclass(frozen=True, eq=False)
class Design:
    """Rows are ordered training, validation, test, so that each partition is a slice."""

    source: Dataset
    spec: ModelSpec
    X: Floats
    y: Floats
    """The target, after its transform; with trials or an exposure, a proportion or a rate."""
    weights: Floats | None
    """The user's row weights, times any `sizes`."""
    row_indices: Ints
    """Each row's index in the table."""
    row_counts: tuple[int, int, int]
    dropped_count: int
    """The number of unusable rows, not counting those that were excluded or filtered out."""
    notes: tuple[str, ...]
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def family(self) -> Family:
        return resolve_family(self.source, self.target.column)

    @property
    def target(self) -> Target:
        return self.spec.target

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.spec.variables

    @property
    def input_names(self) -> tuple[str, ...]:
        """The names of the columns of `X`."""
        return self.spec.input_names

    @property
    def has_implicit_intercept(self) -> bool:
        """Whether one category's indicator columns sum to 1."""
        return not all(variable.has_reference for variable in self.variables)

    @cached_property
    def row_ids(self) -> Ints:
        return freeze_array(self.source.table.row_ids[self.row_indices])

    @cached_property
    def sizes(self) -> Floats | None:
        """Each row's trials or exposure."""
        if (name := self.target.size_column) is None:
            return None
        return freeze_array(self.source.table.get_column(name).values[self.row_indices])

    @cached_property
    def case_weights(self) -> Floats:
        """The user's row weights, without `sizes`; 1 if there are none."""
        if self.weights is None:
            return np.broadcast_to(1.0, len(self.y))
        return self.weights if self.sizes is None else self.weights / self.sizes

    @cached_property
    def untransformed_y(self) -> Floats:
        if self.target.transform is None:
            return self.y
        column = self.source.table.get_column(self.target.column)
        return freeze_array(column.values[self.row_indices])

    @property
    def partitions(self) -> tuple[Partition, ...]:
        """The non-empty partitions."""
        return tuple(partition for partition in Partition if self.row_counts[partition])

    @cached_property
    def computed_columns(self) -> tuple[Column, ...]:
        """The computed columns that the fit depends on, each after its sources."""
        table, setup = self.source.table, self.source.setup
        names = [
            *(variable.column for variable in (self.target, *self.variables)),
            *filter(None, (setup.weight_column, setup.size_column)),
            *filter(None, (setup.split_column, setup.cluster)),
            *filter(None, [setup.size_column]),
            *list_condition_columns(table, setup.where or ""),
        ]
        return tuple(column for column in list_dependencies(table, names) if column.definition)

    def get_slice(self, partition: Partition) -> slice:
        start = sum(self.row_counts[:partition])
        return slice(start, start + self.row_counts[partition])

    def take_training_rows(self, indices: Ints) -> Design:
        """Return a design with the same encoding, whose rows are those at `indices`, to train."""
        return replace(
            self,
            X=self.X.T.take(indices, axis=1).T,
            y=self.y[indices],
            weights=None if self.weights is None else self.weights[indices],
            row_indices=self.row_indices[indices],
            row_counts=(len(indices), 0, 0),
        )

    def encode_rows(self, table: Table, row_indices: Ints | slice = slice(None)) -> Floats:
        return self.spec.encode_rows(table, row_indices)


def check_design_size(row_count: int, term_count: int, option: str) -> None:
    """Raise `InputError` for `option` if a matrix of this size would exceed the limits."""
    if term_count > MAX_TERM_COUNT:
        message = gettext(
            "This model would have {term_count:,} terms; the limit is {limit:,}. "
            "Use fewer features, fewer categories or a lower degree.",
            term_count=term_count,
            limit=MAX_TERM_COUNT,
        )
        raise InputError(message, option)
    if row_count * term_count > MAX_CELL_COUNT:
        message = gettext(
            "{row_count:,} rows by {term_count:,} terms is past the limit of {limit:,} cells. "
            "Use fewer rows or terms.",
            row_count=row_count,
            term_count=term_count,
            limit=MAX_CELL_COUNT,
        )
        raise InputError(message, option)


def build_design(source: Dataset, partitions: Ints | None = None) -> Design:
    """Encode `source`. `partitions` overrides its split: a `Partition` or `UNUSED` for each row."""
    table, setup = source.table, source.setup
    if not table.row_count:
        raise InputError(gettext("The table has no rows. Add some, or draw points."))
    roles = assign_roles(table, setup, source.allows_no_features)
    _check_named_columns(table, setup)
    is_included = require_filtered_rows(source) & ~table.get_row_mask(source.excluded_row_ids)
    split_columns = []
    split_notes: tuple[str, ...] = ()
    if partitions is not None:
        is_included &= partitions != UNUSED
    else:
        partitions, split_notes = assign_partitions(source)
        if setup.split_column is not None:
            split_columns.append(table.get_column(setup.split_column))

    target = table.get_column(roles.target)
    features = [table.get_column(name) for name in roles.features]
    required_columns = [target, *split_columns, *(features if setup.missing == "drop" else ())]
    weight_column = None
    if setup.weight_column is not None:
        weight_column = table.get_column(setup.weight_column, setup.weight_option)
        required_columns.append(weight_column)
    if setup.size_column is not None:
        required_columns.append(table.get_column(setup.size_column, setup.size_option))
    if setup.cluster is not None:
        required_columns.append(table.get_column(setup.cluster, "cluster"))
    check_defined_rows(table, [c.name for c in (*required_columns, *features)], is_included)
    is_usable, notes = _find_complete_rows(list(dict.fromkeys(required_columns)), is_included)
    if setup.where:
        notes.insert(0, describe_filter(source))
    _check_domains(source, target, features, weight_column, is_usable)
    is_training = is_usable & (partitions == Partition.TRAIN)
    if not is_training.any():
        raise InputError(" ".join([gettext("No rows are left to train on."), *notes]))

    input_count = sum(count_inputs(column, is_training) for column in features)
    check_design_size(table.row_count, input_count, "features")
    spec = fit_model_spec(source, target, features, is_training)
    check_response(source, spec.target, is_usable, is_training)
    encoded_columns, encoding_notes = [], describe_response(spec.target)
    for variable, column in zip(spec.variables, features, strict=True):
        encoded_columns.append(values := variable.encode_column(column))
        encoding_notes += _describe_encoding(variable, column, is_usable)
        if variable.levels and (is_unseen := is_usable & np.isnan(values)).any():
            is_usable &= ~is_unseen
            notes.append(_describe_unseen_levels(column, int(is_unseen.sum())))
    if features and not spec.input_names:
        message = gettext(
            "{names} never varies in training rows.", names=quote_names(roles.features)
        )
        raise InputError(message, "features")

    partition_rows = [np.flatnonzero(is_usable & (partitions == key)) for key in Partition]
    row_indices = np.concatenate(partition_rows)
    train_count, validation_count, test_count = map(len, partition_rows)
    rows = slice(None) if train_count == table.row_count else row_indices
    if 0 < validation_count < MIN_RELIABLE_VALIDATION_ROWS:
        encoding_notes.append(
            ngettext(
                "Only {count:,} validation row: too few to trust their loss.",
                "Only {count:,} validation rows: too few to trust their loss.",
                validation_count,
            )
        )
    y, weights = encode_response(source, spec.target, rows)
    row_counts = train_count, validation_count, test_count
    encoding_notes += describe_missing_outcomes(spec.target, y, table.row_ids[rows], row_counts)
    return Design(
        source,
        spec,
        X=freeze_array(spec.build_matrix(encoded_columns, len(y), rows)),
        y=y,
        weights=weights,
        row_indices=freeze_array(row_indices),
        row_counts=row_counts,
        dropped_count=int(is_included.sum()) - len(row_indices),
        notes=(*notes, *roles.notes, *split_notes, *encoding_notes),
    )


def _check_named_columns(table: Table, setup: Setup) -> None:
    if setup.weights is not None and setup.errors is not None:
        message = gettext("Choose a column of weights or a column of errors, not both.")
        raise InputError(message, "errors")
    for transform, name in list_transformed_columns(setup):
        table.get_column(name, transform)
    for entry in setup.reference:
        if not any(entry.startswith(f"{name}=") for name in table.column_names):
            message = gettext("“{entry}” is not COLUMN=LEVEL for any column.", entry=entry)
            raise InputError(message, "reference")


def _find_complete_rows(columns: list[Column], is_included: Bools) -> tuple[Bools, list[str]]:
    """Return the mask of the included rows that have a value in all `columns`, and notes."""
    is_complete, incomplete_names = is_included.copy(), []
    for column in columns:
        if column.missing_count and (is_missing := is_included & np.isnan(column.values)).any():
            is_complete &= ~is_missing
            incomplete_names.append(column.name)
    if not incomplete_names:
        return is_complete, []
    note = ngettext(
        "Dropped {count:,} row with no value for {names}.",
        "Dropped {count:,} rows with no value for {names}.",
        int(is_included.sum() - is_complete.sum()),
        names=quote_names(incomplete_names),
    )
    return is_complete, [note]


def _check_domains(
    source: Dataset,
    target: Column,
    features: list[Column],
    weight_column: Column | None,
    is_usable: Bools,
) -> None:
    """Require transformed columns to be in their transform's domain, and weights to be positive."""
    table, setup = source.table, source.setup
    for column in (target, *features):
        if name := get_transform(column, setup):
            domain = get_transforms()[name]
            _check_minimum(table, column, is_usable, name, domain.minimum, domain.includes_minimum)
    if weight_column is not None:
        _check_minimum(table, weight_column, is_usable, setup.weight_option)
    if setup.errors is not None and get_transform(target, setup):
        _check_minimum(table, target, is_usable, "errors")


def _check_minimum(
    table: Table,
    column: Column,
    is_usable: Bools,
    option: str,
    minimum: float = 0,
    includes_minimum: bool = False,
) -> None:
    if column.kind != "number":
        template = {
            "category": gettext("“{name}” is a category, not a number."),
            "date": gettext("“{name}” is a date, not a number."),
            "text": gettext("“{name}” is text, not a number."),
        }[column.kind]
        raise InputError(template.format(name=column.name), option)
    is_invalid = column.values < minimum if includes_minimum else column.values <= minimum
    invalid_rows = np.flatnonzero(is_usable & is_invalid)
    if not len(invalid_rows):
        return
    fields = {
        "option": option,
        "name": column.name,
        "minimum": minimum,
        "row": table.row_ids[invalid_rows[0]] + 1,
        "value": column.format_cell(invalid_rows[0]),
    }
    if includes_minimum:
        message = ngettext(
            "For {option}, “{name}” must be {minimum:g} or more, but row {row:,} holds {value} "
            "({count:,} such row in all).",
            "For {option}, “{name}” must be {minimum:g} or more, but row {row:,} holds {value} "
            "({count:,} such rows in all).",
            len(invalid_rows),
            **fields,
        )
    else:
        message = ngettext(
            "For {option}, “{name}” must be above {minimum:g}, but row {row:,} holds {value} "
            "({count:,} such row in all).",
            "For {option}, “{name}” must be above {minimum:g}, but row {row:,} holds {value} "
            "({count:,} such rows in all).",
            len(invalid_rows),
            **fields,
        )
    raise InputError(message, option)


def _describe_encoding(variable: Variable, column: Column, is_usable: Bools) -> list[str]:
    notes, name = [], column.name
    if len(variable.levels) == 1:
        notes.append(
            gettext("“{name}” never varies in training rows, so it has no effect.", name=name)
        )
    if variable.fill_value is not None and (count := int(np.isnan(column.values[is_usable]).sum())):
        notes.append(
            ngettext(
                "Filled in {count:,} missing value of “{name}”.",
                "Filled in {count:,} missing values of “{name}”.",
                count,
                name=name,
            )
        )
    return notes


def _describe_unseen_levels(column: Column, row_count: int) -> str:
    return ngettext(
        "Dropped {count:,} held-out row: no training row has the same “{name}”.",
        "Dropped {count:,} held-out rows: no training row has the same “{name}”.",
        row_count,
        name=column.name,
    )
