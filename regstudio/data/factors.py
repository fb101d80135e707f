"""Factors: the functions of a design's inputs whose products are a linear model's terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.effects import Component
from regstudio.data.model_spec import ModelSpec
from regstudio.data.splines import NaturalSpline
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.tree import ColumnReference, Expression, Parameter
from regstudio.parallel import map_in_parallel

_BLOCK_ROW_COUNT = 2**14
_MAX_SERIAL_BLOCK_COUNT = 8


def create_input_symbol(index: int) -> Parameter:
    """Return the symbol of column `index` of `X` in a factor's definition."""
    return Parameter(str(index))


def evaluate_on_inputs(expression: Expression, X: Floats) -> Floats:
    """Evaluate an expression of input symbols on rows `X`; not finite where it is undefined."""
    return np.asarray(evaluate_expression(expression, lambda symbol: X[:, int(symbol.name)]))


@dataclass(frozen=True, eq=False)
class Factor:
    identity: Expression
    """The expression that stands for this factor in a `Term`."""
    name: str
    quoted_name: str
    """`name`, with backquotes around a column name that resembles a term's."""
    component: Component
    argument: Expression
    """The factor or, with a `spline`, the spline's argument, as a function of input symbols."""
    spline: NaturalSpline | None = None
    spline_index: int = 0

    @property
    def definition(self) -> Expression:
        """The factor as a function of input symbols."""
        if self.spline is None:
            return self.argument
        return self.spline.build_expression(self.argument, self.spline_index)


@dataclass(frozen=True, eq=False)
class FactorSet:
    """The factors of a model. Those of one spline are consecutive."""

    factors: tuple[Factor, ...]
    input_count: int

    @classmethod
    def from_inputs(cls, spec: ModelSpec) -> FactorSet:
        """Return a factor for each column of `X`."""
        columns = [variable.column for variable in spec.variables for _ in variable.input_names]
        inputs = zip(spec.factors, spec.input_names, spec.quoted_input_names, columns, strict=True)
        factors = tuple(
            Factor(key, name, quoted, Component(ColumnReference(column)), create_input_symbol(i))
            for i, (key, name, quoted, column) in enumerate(inputs)
        )
        return cls(factors, len(factors))

    def __iter__(self) -> Iterator[Factor]:
        return iter(self.factors)

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, index: int) -> Factor:
        return self.factors[index]

    @cached_property
    def is_identity(self) -> bool:
        """Whether the factors are the columns of `X`, in their order."""
        return len(self.factors) == self.input_count and all(
            factor.spline is None and factor.argument == create_input_symbol(index)
            for index, factor in enumerate(self.factors)
        )

    def compute_values(self, X: Floats) -> Floats:
        """Return the (rows, factors) values for rows `X`; NaN outside a function's domain."""
        if self.is_identity:
            return X
        values = np.empty((len(X), len(self.factors)), order="F")
        blocks = [slice(i, i + _BLOCK_ROW_COUNT) for i in range(0, len(X), _BLOCK_ROW_COUNT)]
        is_large = len(blocks) > _MAX_SERIAL_BLOCK_COUNT
        list(map_in_parallel(lambda r: self._write_values(X[r], values[r]), blocks, is_large))
        return values

    def _write_values(self, X: Floats, values: Floats) -> None:
        for index, factor in enumerate(self.factors):
            if factor.spline_index:
                continue
            column = evaluate_on_inputs(factor.argument, X)
            if not isinstance(factor.argument, Parameter):
                column = np.where(np.isinf(column), np.nan, column)
            if factor.spline is None:
                values[:, index] = column
            else:
                basis = factor.spline.compute_basis(column)
                values[:, index : index + basis.shape[1]] = basis
