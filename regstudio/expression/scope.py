"""The interface through which the parser's caller defines what names mean."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from regstudio.expression.catalog import OPERATIONS
from regstudio.expression.tokens import Token
from regstudio.expression.tree import (
    Call,
    ColumnReference,
    Expression,
    Number,
    RowSet,
    Text,
    create_call,
)

COMPARISON_OPERATORS = ("=", "!=", "<", "<=", ">", ">=", "contains")


class Scope(ABC):
    allows_conditions = False
    """Whether comparisons, "and", "or", "not" and `catalog.DATA_FUNCTIONS` are available."""
    max_depth = 40
    """The limit on nested operands: each bracket, call, sign and exponent adds a level."""
    text_columns: Collection[str] = ()
    variadic_functions: Collection[str] = ()
    """Functions outside the catalog, whose operand count `build_call` must check."""

    @abstractmethod
    def resolve_name(self, token: Token, next_token: Token) -> Expression:
        """Return the meaning of a "name", "column" or "quoted" `token`, or raise `InputError`."""

    def build_call(self, name: str, operands: Sequence[Expression], token: Token) -> Expression:
        """Return the call of the operator or function `name`, which `token` spells.

        Conversions are explicit, since NumPy's + on booleans is a logical or.
        """
        count = OPERATIONS[name].condition_operand_count if name in OPERATIONS else 0
        values = map(convert_to_value, operands[count:])
        if name in COMPARISON_OPERATORS:
            return self.build_comparison(name, *values)
        return create_call(name, *map(_convert_to_condition, operands[:count]), *values)

    def build_presence_test(self, operand: Expression) -> Expression:
        """Return the condition that `operand` is not missing."""
        if self._is_text(operand):
            return create_call("not", create_call("equals_text", operand, Text("")))
        return create_call("is_number", operand)

    def build_comparison(self, operator: str, left: Expression, right: Expression) -> Expression:
        """Return the condition `left operator right`, which is false where `left` is missing."""
        if operator in ("=", "!=") and isinstance(left, Text):
            left, right = right, left
        if operator in ("=", "!=") and self._is_text(left):
            comparison = create_call("equals_text", left, right)
            comparison = create_call("not", comparison) if operator == "!=" else comparison
        else:
            comparison = create_call(operator, left, right)
        if operator == "!=":
            return create_call("and", self.build_presence_test(left), comparison)
        return comparison

    def _is_text(self, expression: Expression) -> bool:
        match expression:
            case ColumnReference(name):
                return name in self.text_columns
            case Text() | Call("lower"):
                return True
        return False


def is_condition(expression: Expression) -> bool:
    if isinstance(expression, Call):
        return expression.name in OPERATIONS and OPERATIONS[expression.name].is_condition
    return isinstance(expression, RowSet)


def _convert_to_condition(operand: Expression) -> Expression:
    return operand if is_condition(operand) else create_call("!=", operand, Number(0))


def convert_to_value(operand: Expression) -> Expression:
    return create_call("if", operand, Number(1), Number(0)) if is_condition(operand) else operand
