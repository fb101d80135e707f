"""An expression in postfix form, for repeated evaluation with exact derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.expression.catalog import OPERATIONS
from regstudio.expression.operation import Notation, Operation, Precedence
from regstudio.expression.printer import Fragment, format_expression
from regstudio.expression.tree import (
    Call,
    ColumnReference,
    Expression,
    Leaf,
    Number,
    Parameter,
    iterate_postfix,
    pop_operands,
)

_ADDITIVE_OPERATORS = ("+", "-", "negate")
type _DualNumber = tuple[Any, dict[int, Any]]
"""A value, and its partial derivatives by parameter index."""


class Instruction(NamedTuple):
    opcode: str
    """One of "number", "parameter" and "column", or the name of an operation."""
    operand: Any
    """The number, the index of the parameter or column, or the `Operation`."""


@dataclass(frozen=True, eq=False)
class CompiledExpression:
    """A numeric expression as a function of a parameter vector and a matrix of columns."""

    tree: Expression
    parameters: tuple[str, ...]
    columns: tuple[str, ...]

    @classmethod
    def from_tree(cls, tree: Expression) -> CompiledExpression:
        """Compile `tree`, with its parameters and columns in the order of their first use."""
        leaves = dict.fromkeys(node for node in iterate_postfix(tree) if not isinstance(node, Call))
        return cls(
            tree,
            tuple(leaf.name for leaf in leaves if isinstance(leaf, Parameter)),
            tuple(leaf.name for leaf in leaves if isinstance(leaf, ColumnReference)),
        )

    def with_columns(self, columns: Sequence[str]) -> CompiledExpression:
        """Return the same expression for a matrix `X` that has `columns`."""
        return replace(self, columns=tuple(columns))

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        return tuple(map(self._compile_node, iterate_postfix(self.tree)))

    def compute_values(self, parameters: Floats, X: Floats) -> Floats:
        """Return values (..., rows) for `parameters` (..., parameters) and `X` (rows, columns)."""
        values, _ = self._execute_instructions(parameters, X, ())
        return np.asarray(values)

    def compute_derivatives(
        self, parameters: Floats, X: Floats, parameter_indices: Sequence[int] | None = None
    ) -> tuple[Floats, Floats]:
        """Return the values and their Jacobian (..., `parameter_indices` or all, rows)."""
        if parameter_indices is None:
            parameter_indices = range(len(self.parameters))
        values, derivatives = self._execute_instructions(parameters, X, parameter_indices)
        jacobian = np.empty((*values.shape[:-1], len(parameter_indices), len(X)))
        for output_index, parameter_index in enumerate(parameter_indices):
            jacobian[..., output_index, :] = derivatives[parameter_index]
        return values, jacobian

    def format_source(
        self,
        notation: Notation,
        parameters: Sequence[str | Fragment],
        columns: Sequence[str | Fragment],
    ) -> str:
        """Print the expression with `parameters` and `columns` substituted, in their order."""
        leaves: list[Leaf] = [*map(Parameter, self.parameters), *map(ColumnReference, self.columns)]
        fragments = map(_convert_to_fragment, (*parameters, *columns))
        substitutions = dict(zip(leaves, fragments, strict=True))
        return format_expression(self.tree, notation, substitutions).text

    @cached_property
    def is_linear(self) -> Bools:
        """The mask of a set of parameters in which the expression is jointly linear."""
        mask = np.zeros(len(self.parameters), bool)
        for index in range(len(mask)):
            mask[index] = True
            mask[index] = self._compute_degree(mask) <= 1
        return mask

    def _compile_node(self, node: Expression) -> Instruction:
        match node:
            case Call(name):
                return Instruction(name, OPERATIONS[name])
            case Number(value):
                return Instruction("number", np.float64(value))
            case Parameter(name):
                return Instruction("parameter", self.parameters.index(name))
            case ColumnReference(name):
                return Instruction("column", self.columns.index(name))
        raise ValueError(f"{node} is not numeric, so it cannot be compiled.")

    def _compute_degree(self, parameter_mask: Bools) -> int:
        """Return 0 if constant in the masked parameters, 1 if linear, and more otherwise."""
        stack: list[int] = []
        for opcode, operand in self.instructions:
            if not isinstance(operand, Operation):
                stack.append(int(opcode == "parameter" and parameter_mask[operand]))
                continue
            degrees = pop_operands(stack, operand.arity)
            if opcode in _ADDITIVE_OPERATORS:
                stack.append(max(degrees))
            elif opcode == "*" or (opcode == "/" and not degrees[1]):
                stack.append(sum(degrees))
            else:
                stack.append(2 * any(degrees))
        return stack[0]

    def _execute_instructions(
        self, parameters: Floats, X: Floats, parameter_indices: Sequence[int]
    ) -> _DualNumber:
        """Evaluate with forward-mode differentiation with respect to `parameter_indices`."""
        stack: list[_DualNumber] = []
        with np.errstate(all="ignore"):
            for opcode, operand in self.instructions:
                if opcode == "number":
                    stack.append((operand, {}))
                elif opcode == "column":
                    stack.append((X[:, operand], {}))
                elif opcode == "parameter":
                    derivatives = {operand: 1.0} if operand in parameter_indices else {}
                    stack.append((parameters[..., operand, None], derivatives))
                else:
                    operands = pop_operands(stack, operand.arity)
                    stack.append(_apply_operation(opcode, operand, operands))
        return stack[0]


def _convert_to_fragment(operand: str | Fragment) -> Fragment:
    """Wrap a name or a formatted number, such as b or −2.5."""
    if isinstance(operand, Fragment):
        return operand
    is_signed = operand.startswith(("-", "−"))
    return Fragment(operand, Precedence.SIGNED if is_signed else Precedence.ATOM)


def _apply_operation(name: str, operation: Operation, operands: list[_DualNumber]) -> _DualNumber:
    values = [value for value, _ in operands]
    result = operation.compute_value(*values)
    derivatives: dict[int, Any] = {}
    for differentiate, (_, inner_derivatives) in zip(operation.derivatives, operands, strict=True):
        outer_derivative = differentiate(result, *values) if inner_derivatives else None
        for index, inner_derivative in inner_derivatives.items():
            product = outer_derivative * inner_derivative
            if name not in _ADDITIVE_OPERATORS and not np.isfinite(product).all():
                # 0·∞ arises where the curve is flat, as for x^b at x = 0 or in a logistic's tail.
                product = np.where(np.isfinite(product), product, 0.0)
            derivatives[index] = derivatives[index] + product if index in derivatives else product
    return result, derivatives
