"""The immutable syntax tree. Traversal is iterative, since a long sum is as deep as it is long."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Parameter:
    name: str


@dataclass(frozen=True)
class ColumnReference:
    name: str


@dataclass(frozen=True)
class RowSet:
    """A named set of rows, such as "excluded". Its value is a boolean mask."""

    name: str


@dataclass(frozen=True)
class Call:
    name: str
    """A key of `catalog.OPERATIONS`."""
    operands: tuple[Expression, ...]


type Symbol = Parameter | ColumnReference | RowSet
type Leaf = Number | Text | Symbol
type Expression = Leaf | Call


def create_call(name: str, *operands: Expression) -> Call:
    return Call(name, operands)


def join_operands(operator: str, operands: Iterable[Expression]) -> Expression:
    """Combine one or more `operands` with the binary `operator`, associating to the left."""
    return reduce(lambda left, right: create_call(operator, left, right), operands)


def iterate_postfix(expression: Expression) -> Iterator[Expression]:
    """Yield every node after its operands: a*x+b gives a, x, *, b, +."""
    pending, nodes = [expression], []
    while pending:
        nodes.append(node := pending.pop())
        if isinstance(node, Call):
            pending += node.operands
    return reversed(nodes)


def fold_expression[T](
    expression: Expression,
    convert_leaf: Callable[[Leaf], T],
    convert_call: Callable[[str, list[T]], T],
) -> T:
    """Convert `expression` bottom-up. `convert_call` receives a name and the converted operands."""
    stack: list[T] = []
    for node in iterate_postfix(expression):
        if isinstance(node, Call):
            stack.append(convert_call(node.name, pop_operands(stack, len(node.operands))))
        else:
            stack.append(convert_leaf(node))
    return stack[0]


def pop_operands[T](stack: list[T], count: int) -> list[T]:
    start = len(stack) - count
    operands = stack[start:]
    del stack[start:]
    return operands
