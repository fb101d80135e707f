"""Terms, and the specification that rebuilds a design's columns for new rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.encoding import (
    Variable,
    compute_input_slices,
    fit_variable,
    parse_reference_levels,
)
from regstudio.data.response import Target, create_target
from regstudio.data.setup import Dataset
from regstudio.data.table import Column, Table
from regstudio.expression.catalog import get_transforms
from regstudio.expression.tree import Expression
from regstudio.parallel import map_in_parallel

_MAX_SERIAL_ROW_COUNT = 100_000


@dataclass(frozen=True)
class Term:
    """A product of powers of expressions. The empty product is the intercept, which is falsy.

    Its identity depends on neither display names, the order of the inputs, nor fill values.
    """

    powers: frozenset[tuple[Expression, int]] = frozenset()

    @classmethod
    def from_factors(cls, factors: Iterable[Expression]) -> Term:
        return cls(frozenset(Counter(factors).items()))

    def __bool__(self) -> bool:
        return bool(self.powers)


@dataclass(frozen=True)
class ModelSpec:
    """The encoding of the target and the features, with all that was learned from training rows."""

    target: Target
    variables: tuple[Variable, ...]

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """The distinct names of the columns of `X`."""
        names = tuple(name for variable in self.variables for name in variable.input_names)
        return names if len(set(names)) == len(names) else self.quoted_input_names

    @cached_property
    def quoted_input_names(self) -> tuple[str, ...]:
        """The input names, with backquotes around column names that resemble a term's name."""
        variables = (
            replace(variable, column=_quote_term_syntax(variable.column))
            for variable in self.variables
        )
        return tuple(name for variable in variables for name in variable.input_names)

    @cached_property
    def factors(self) -> tuple[Expression, ...]:
        """For each column of `X`, the expression that identifies it in a `Term`."""
        variables = (variable.without_imputation() for variable in self.variables)
        return tuple(factor for variable in variables for factor in variable.input_expressions)

    def encode_rows(self, table: Table, row_indices: Ints | slice = slice(None)) -> Floats:
        """Return `X` for rows of any `table` with these columns. An unusable row is all NaN."""
        encoded_columns = [
            variable.encode_column(table.get_column(variable.column).take_rows(row_indices))
            for variable in self.variables
        ]
        X = self.build_matrix(encoded_columns, len(table.row_ids[row_indices]))
        X[~np.logical_and.reduce([np.isfinite(values) for values in encoded_columns])] = np.nan
        return X

    def build_matrix(
        self, encoded_columns: Sequence[Floats], row_count: int, rows: Ints | slice = slice(None)
    ) -> Floats:
        """Return the (rows, inputs) matrix, given `Variable.encode_column` of each variable."""
        input_slices = compute_input_slices(self.variables)
        X = np.empty((row_count, len(self.input_names)), order="F")

        def write_variable(index: int) -> None:
            inputs = X[:, input_slices[index]]
            self.variables[index].write_inputs(encoded_columns[index][rows], inputs)

        is_parallel = len(X) > _MAX_SERIAL_ROW_COUNT
        list(map_in_parallel(write_variable, range(len(self.variables)), is_parallel))
        return X


def fit_model_spec(
    source: Dataset, target: Column, features: Sequence[Column], is_training: Bools
) -> ModelSpec:
    """Learn the encoding of `features` from the rows in the mask `is_training`."""
    reference_levels = parse_reference_levels(source.setup, source.table)
    variables = [
        fit_variable(column, source.setup, is_training, reference_levels.get(column.name))
        for column in features
    ]
    if source.encodes_all_levels:
        # As in R's `~ 0 + g`, only the first category that varies loses its reference level.
        for index, variable in enumerate(variables):
            if len(variable.levels) > 1:
                variables[index] = replace(variable, has_reference=False)
                break
    return ModelSpec(create_target(source, target), tuple(variables))


def _quote_term_syntax(name: str) -> str:
    is_call = name.startswith(tuple(f"{transform}(" for transform in get_transforms()))
    has_operator = any(operator in name for operator in "^·=")
    return f"`{name}`" if is_call or has_operator or name == "intercept" else name
