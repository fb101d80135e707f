"""The encoding of a column as model inputs. Levels and fill values come from training rows only."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.label_order import sort_labels
from regstudio.data.setup import Setup
from regstudio.data.table import Column, Kind, Table
from regstudio.data.value_labels import get_value_labels
from regstudio.errors import InputError
from regstudio.expression.catalog import get_transforms
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.tree import ColumnReference, Expression, Number, Text, create_call
from regstudio.formatting import quote_names
from regstudio.i18n import gettext


@dataclass(frozen=True)
class Variable:
    """The encoding of one column: a transformed number, days since 1970, or one-hot levels."""

    column: str
    kind: Kind
    transform: str | None = None
    """A key of `get_transforms()`."""
    levels: tuple[str, ...] = ()
    """A category's levels, the reference level first."""
    fill_value: float | None = None
    """The encoded value of a missing cell: a transformed number, or an index in `levels`."""
    has_reference: bool = True
    """If false, the first level has an indicator column too, instead of an intercept."""

    @property
    def label(self) -> str:
        return f"{self.transform}({self.column})" if self.transform else self.column

    @property
    def encoded_indices(self) -> Ints:
        """The indices of the `levels` that have an indicator column."""
        return np.arange(int(self.has_reference), len(self.levels))

    @property
    def accepted_labels(self) -> tuple[str, ...]:
        """The `levels`, and the empty string if missing cells are imputed."""
        return self.levels if self.fill_value is None else (*self.levels, "")

    @property
    def input_names(self) -> tuple[str, ...]:
        if self.kind == "category":
            return tuple(f"{self.column}={level}" for level in self.levels[self.has_reference :])
        return (self.label,)

    @cached_property
    def input_expressions(self) -> tuple[Expression, ...]:
        """The definition of each input as a function of the raw column."""
        if self.kind == "category":
            return self.level_conditions[self.has_reference :]
        value: Expression = ColumnReference(self.column)
        is_present = create_call("is_number", value)
        if function := "days_since_1970" if self.kind == "date" else self.transform:
            value = create_call(function, value)
        if self.fill_value is not None:
            value = create_call("if", is_present, value, Number(self.fill_value))
        return (value,)

    @cached_property
    def level_conditions(self) -> tuple[Expression, ...]:
        """For each of `levels`, the condition that a row has it or is imputed with it."""
        column = ColumnReference(self.column)
        conditions = [create_call("equals_text", column, Text(level)) for level in self.levels]
        if self.levels and self.fill_value is not None:
            index, is_missing = int(self.fill_value), create_call("equals_text", column, Text(""))
            conditions[index] = create_call("or", conditions[index], is_missing)
        return tuple(conditions)

    def without_imputation(self) -> Variable:
        return self if self.fill_value is None else replace(self, fill_value=None)

    def encode_column(self, column: Column) -> Floats:
        """Return each row's input or, for a category, level index; not finite if unusable."""
        variable = self if column.missing_count else self.without_imputation()
        if self.kind != "category":
            (expression,) = variable.input_expressions
            return np.asarray(evaluate_expression(expression, lambda symbol: column.values))
        # Level indices evaluate all of `level_conditions` in one pass over the rows.
        indices = {level: index for index, level in enumerate(self.levels)}
        labels = () if column.labels is None else column.labels
        values = column.map_labels(np.array([indices.get(label, np.nan) for label in labels]))
        if variable.fill_value is not None:
            values[np.isnan(column.values)] = variable.fill_value
        return values

    def write_inputs(self, encoded_values: Floats, inputs: Floats) -> None:
        """Fill `inputs`, this variable's columns of a design matrix, from `encode_column`."""
        if self.kind == "category":
            inputs[:] = encoded_values[:, None] == self.encoded_indices
        else:
            inputs[:, 0] = encoded_values

    def inverse_transform(self, values: Floats) -> Floats:
        """Invert the transform. For a prediction this gives the median, not the mean."""
        if self.transform is None:
            return values
        with np.errstate(over="ignore"):
            original_values: Floats = get_transforms()[self.transform].compute_inverse(values)
        return original_values


def list_transformed_columns(setup: Setup) -> list[tuple[str, str]]:
    """Return the (transform, column name) pairs. Each transform's option has its name."""
    return [(name, column) for name in get_transforms() for column in getattr(setup, name, ())]


def get_transform(column: Column, setup: Setup) -> str | None:
    names = [name for name in get_transforms() if column.name in getattr(setup, name, ())]
    if not names:
        return None
    if len(names) > 1:
        message = gettext("Choose one transform for “{name}”, not both.", name=column.name)
        raise InputError(message, names[1])
    if column.kind != "number":
        template = {
            "category": gettext("“{name}” is a category, so it has no {transform}."),
            "date": gettext("“{name}” is a date, so it has no {transform}."),
            "text": gettext("“{name}” is text, so it has no {transform}."),
        }[column.kind]
        raise InputError(template.format(name=column.name, transform=names[0]), names[0])
    return names[0]


def count_levels(column: Column, rows: Bools | Ints | slice = slice(None)) -> Ints:
    """Return the number of `rows` that have each of the labels of `column`."""
    assert column.labels is not None
    codes = column.values[rows]
    return np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(column.labels))


def count_inputs(column: Column, is_training: Bools) -> int:
    """Return the number of inputs that `column` is encoded as, given a reference level."""
    if column.labels is None:
        return 1
    return max(int(np.count_nonzero(count_levels(column, is_training))) - 1, 0)


def parse_reference_levels(setup: Setup, table: Table) -> dict[str, str]:
    """Return `setup.reference` by column name. A name or a level may contain an equals sign."""
    reference_levels = {}
    for entry in setup.reference:
        prefixes = [entry[:index] for index, character in enumerate(entry) if character == "="]
        if names := [prefix for prefix in prefixes if prefix in table.column_names]:
            reference_levels[names[-1]] = entry[len(names[-1]) + 1 :]
    return reference_levels


def fit_variable(
    column: Column, setup: Setup, is_training: Bools, reference: str | None = None
) -> Variable:
    """Learn the encoding of the feature `column` from the rows in the mask `is_training`."""
    imputes = setup.missing == "impute"
    variable = Variable(column.name, column.kind, get_transform(column, setup))
    if column.labels is None and not imputes:
        return variable
    is_observed = is_training & ~np.isnan(column.values)
    if not is_observed.any():
        message = gettext("“{name}” is empty in every training row.", name=column.name)
        raise InputError(message, "features")
    if column.labels is None:
        mean = float(variable.encode_column(column)[is_observed].mean())
        return replace(variable, fill_value=mean)

    label_counts = zip(column.labels, count_levels(column, is_training).tolist(), strict=True)
    level_counts = {label: count for label, count in label_counts if count}
    # Value labels are stored in the order of their codes.
    sorted_levels = list(level_counts) if get_value_labels(column) else sort_labels(level_counts)
    mode = max(sorted_levels, key=level_counts.__getitem__)
    reference = sorted_levels[0] if reference is None else reference
    if reference not in level_counts:
        message = gettext(
            "No training row of “{name}” holds “{level}”. Its levels are {levels}.",
            name=column.name,
            level=reference,
            levels=quote_names(sorted_levels),
        )
        raise InputError(message, "reference")
    levels = (reference, *(level for level in sorted_levels if level != reference))
    fill_value = float(levels.index(mode)) if imputes else None
    return replace(variable, levels=levels, fill_value=fill_value)


def compute_input_slices(variables: tuple[Variable, ...]) -> list[slice]:
    """Return each variable's columns in the design matrix."""
    ends = np.cumsum([len(variable.input_names) for variable in variables]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
