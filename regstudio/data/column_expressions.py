"""The parsing and type checking of an expression over the columns of a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from typing import Literal, override

import numpy as np

from regstudio.data.label_order import WEEKDAY_NUMBERS, normalize_calendar_name
from regstudio.data.reading.cell_syntax import MONTH_NUMBERS
from regstudio.data.table import Column
from regstudio.errors import InputError
from regstudio.expression.catalog import DATE_PARTS, list_function_names
from regstudio.expression.parser import parse_expression
from regstudio.expression.printer import format_literal
from regstudio.expression.scope import COMPARISON_OPERATORS, Scope
from regstudio.expression.tokens import (
    Token,
    create_token_error,
    quote_column_name,
    tokenize_expression,
)
from regstudio.expression.tree import Call, ColumnReference, Expression, Number, Text, create_call
from regstudio.formatting import quote_names
from regstudio.i18n import gettext

type ValueType = Literal["number", "date", "text"]

LABEL_FUNCTIONS = ("recode", "bin", "category")
"""The functions that only `row_evaluation` implements, since they create labels."""
FUNCTION_NAMES = (*list_function_names(allows_conditions=True), *LABEL_FUNCTIONS)

_MISSING = Number(math.nan)
_CONSTANTS: dict[str, Expression] = {
    "pi": create_call("pi"),
    "π": create_call("pi"),
    "missing": _MISSING,
}
_CALENDAR_NUMBERS = {"month": MONTH_NUMBERS, "weekday": WEEKDAY_NUMBERS}


@dataclass(frozen=True, eq=False)
class ColumnExpression:
    tree: Expression
    value_type: ValueType
    tokens_by_call: Mapping[int, Token]
    """By the `id` of a call in `tree`, the token of its operator or function."""


def tokenize_column_expression(text: str, column_names: Sequence[str]) -> list[Token]:
    """Tokenize `text`. A name before a bracket is a function, even if a column has that name."""
    tokens = tokenize_expression(text, column_names, allows_conditions=True)
    return [
        token._replace(kind="name") if (token.kind, following.kind) == ("column", "(") else token
        for token, following in pairwise(tokens)
    ] + tokens[-1:]


def is_column_token(token: Token) -> bool:
    return token.kind in ("column", "quoted")


def rename_expression_column(
    text: str, column_names: Sequence[str], old_name: str, new_name: str
) -> str:
    """Return `text` with each reference to `old_name`, one of `column_names`, renamed."""
    for token in reversed(tokenize_column_expression(text, column_names)):
        if is_column_token(token) and token.text == old_name:
            replacement = quote_column_name(new_name)
        elif token.kind == "text" and token.text == new_name:
            # In double quotes, this text would become a reference to the renamed column.
            replacement = "'" + new_name.replace("'", "''") + "'"
        else:
            continue
        text = text[: token.start] + replacement + text[token.end :]
    return text


def parse_column_expression(
    text: str, columns: Mapping[str, Column], checks_labels: bool = False
) -> ColumnExpression:
    """Parse `text`, raising `ExpressionError` for invalid syntax, names or operand types.

    With `checks_labels`, a comparison with a label that its column lacks is an error too.
    """
    scope = _ColumnScope(columns, checks_labels)
    tree = parse_expression(tokenize_column_expression(text, list(columns)), scope)
    return ColumnExpression(tree, scope.get_type(tree) or "number", scope.tokens_by_call)


class _ColumnScope(Scope):
    allows_conditions = True
    variadic_functions = LABEL_FUNCTIONS

    def __init__(self, columns: Mapping[str, Column], checks_labels: bool) -> None:
        self._columns, self._checks_labels = columns, checks_labels
        self.tokens_by_call: dict[int, Token] = {}

    @override
    def resolve_name(self, token: Token, next_token: Token) -> Expression:
        if is_column_token(token):
            return ColumnReference(token.text)
        if token.text in _CONSTANTS:
            return _CONSTANTS[token.text]
        names = {name.casefold(): name for name in self._columns}
        if matches := get_close_matches(token.text.casefold(), names, 1):
            reason = gettext(
                "There is no column “{name}”. Did you mean “{suggestion}”?",
                name=token.text,
                suggestion=names[matches[0]],
            )
        else:
            reason = gettext(
                "There is no column “{name}”. If it is a label, write '{name}'.", name=token.text
            )
        raise create_token_error(reason, token)

    @override
    def build_presence_test(self, operand: Expression) -> Expression:
        return create_call("is_number", operand)

    @override
    def build_comparison(self, operator: str, left: Expression, right: Expression) -> Expression:
        if operator == "contains":
            if self.get_type(left) != "text" or not isinstance(right, Text):
                raise InputError(gettext("Write COLUMN contains 'text', for a column of labels."))
            return create_call(operator, left, right)
        left, right = self._convert_literal(left, right), self._convert_literal(right, left)
        if self._get_common_type(operator, [left, right]) == "text":
            if operator not in ("=", "!="):
                raise InputError(gettext("Labels have no order: use =, != or contains."))
            self._check_labels(left, [right])
            self._check_labels(right, [left])
        return create_call(operator, left, right)

    @override
    def build_call(self, name: str, operands: Sequence[Expression], token: Token) -> Expression:
        try:
            call = self._build_checked_call(name, list(operands), token)
        except InputError as error:
            raise create_token_error(str(error), token) from None
        self.tokens_by_call[id(call)] = token
        return call

    def get_type(self, expression: Expression) -> ValueType | None:
        """Return the type of `expression`, or None for `missing`, which has every type."""
        match expression:
            case Number(value) if math.isnan(value):
                return None
            case ColumnReference(name):
                kind = self._columns[name].kind
                return "text" if kind == "category" else kind
            case Text() | Call("lower" | "bin" | "category"):
                return "text"
            case Call("date"):
                return "date"
            case Call("if", (_, *results)) | Call("min" | "max", (*results,)):
                return next(filter(None, map(self.get_type, results)), None)
            case Call("recode", operands):
                return next(filter(None, map(self.get_type, _list_results(operands))), None)
        return "number"

    def _build_checked_call(
        self, name: str, operands: list[Expression], token: Token
    ) -> Expression:
        types = [self.get_type(operand) for operand in operands]
        match name:
            case "-" if "date" in types:
                operands = [
                    self._convert_literal(*operands),
                    self._convert_literal(*operands[::-1]),
                ]
                self._require_type("date", token, operands)
                return create_call("days_since_1970", create_call("-", *operands))
            case "if":
                self._require_type("number", token, operands[:1])
                self._get_common_type(name, operands[1:])
            case "min" | "max" if "date" in types:
                self._require_type("date", token, operands)
            case "lower":
                self._require_type("text", token, operands)
            case "recode":
                operands = self._complete_recoding(operands)
            case "bin":
                self._require_type("number", token, operands)
                operands[1:] = _parse_bin_edges(operands[1:])
            case "category" if len(operands) > 1:
                raise InputError(gettext("Write category(x), with one value."))
            case "category":
                self._require_type("number", token, operands)
            case _ if name in (*DATE_PARTS, "days_since_1970"):
                self._require_type("date", token, operands)
            case _ if name not in (*COMPARISON_OPERATORS, "is_number"):
                self._require_type("number", token, operands)
        return super().build_call(name, operands, token)

    def _require_type(
        self, expected: ValueType, token: Token, operands: Sequence[Expression]
    ) -> None:
        for operand in operands:
            if self.get_type(operand) not in (expected, None):
                template = {
                    "number": gettext("“{operator}” needs a number, not {operand}."),
                    "date": gettext("“{operator}” needs a date, not {operand}."),
                    "text": gettext("“{operator}” needs labels, not {operand}."),
                }[expected]
                raise InputError(
                    template.format(operator=token.text, operand=self._describe_operand(operand))
                )

    def _get_common_type(self, operator: str, operands: Sequence[Expression]) -> ValueType | None:
        examples = {key: operand for operand in operands if (key := self.get_type(operand))}
        if len(examples) > 1:
            first, second, *_ = map(self._describe_operand, examples.values())
            raise InputError(
                gettext(
                    "“{operator}” cannot combine {first} with {second}.",
                    operator=operator,
                    first=first,
                    second=second,
                )
            )
        return next(iter(examples), None)

    def _describe_operand(self, operand: Expression) -> str:
        value_type = self.get_type(operand) or "number"
        if isinstance(operand, ColumnReference):
            return {
                "number": gettext("the numbers of “{name}”"),
                "date": gettext("the dates of “{name}”"),
                "text": gettext("the labels of “{name}”"),
            }[value_type].format(name=operand.name)
        if isinstance(operand, Text):
            return gettext("the text “{text}”", text=operand.value)
        return {"number": gettext("a number"), "date": gettext("a date"), "text": gettext("text")}[
            value_type
        ]

    def _convert_literal(self, literal: Expression, other: Expression) -> Expression:
        """Convert `literal` to the type of the operand `other`, where that is meaningful."""
        from regstudio.data.reading.editing import parse_cell

        if literal is _MISSING:
            raise InputError(gettext("To test for a missing value, write “is missing”."))
        if self.get_type(other) == "text" and not isinstance(other, Text):
            value = _get_constant(literal)
            return literal if value is None else Text(format_literal(value, "plain").text)
        if not isinstance(literal, Text):
            return literal
        if self.get_type(other) == "date":
            template = Column("", "date", np.empty(0))
            return create_call("date", Number(parse_cell(literal.value, template)))
        if isinstance(other, Call) and other.name in _CALENDAR_NUMBERS:
            numbers = _CALENDAR_NUMBERS[other.name]
            if (number := numbers.get(normalize_calendar_name(literal.value))) is not None:
                return Number(number)
        return literal

    def _complete_recoding(self, operands: list[Expression]) -> list[Expression]:
        """Return the operands (value, key, result, …, default) with converted keys."""
        if len(operands) < 3:
            raise InputError(gettext("Write recode(COLUMN, OLD, NEW, OLD, NEW, …, OTHERWISE)."))
        value, has_default = operands[0], len(operands) % 2 == 0
        key_slice = slice(1, len(operands) - has_default, 2)
        operands[key_slice] = [self._convert_literal(key, value) for key in operands[key_slice]]
        value_type = self._get_common_type("recode", [value, *operands[key_slice]])
        self._check_labels(value, operands[key_slice])
        operands = operands if has_default else [*operands, _MISSING]
        result_type = self._get_common_type("recode", _list_results(operands))
        # Without a default, `row_evaluation` keeps the values that match no key.
        return operands[:-1] if not has_default and result_type == value_type else operands

    def _check_labels(self, operand: Expression, literals: Sequence[Expression]) -> None:
        """Reject `literals` if none is a label of the column `operand`, or one differs in case."""
        if not (self._checks_labels and isinstance(operand, ColumnReference)):
            return
        labels = self._columns[operand.name].labels
        texts = [literal.value for literal in literals if isinstance(literal, Text)]
        if labels is None or not len(labels):
            return
        unknown_texts = [text for text in texts if text not in labels]
        for text in unknown_texts:
            if len(unknown_texts) == len(texts) or text.lower() in labels.str.to_lowercase():
                raise InputError(
                    gettext(
                        "“{text}” is not a label of “{name}”. Its labels are {labels}.",
                        text=text,
                        name=operand.name,
                        labels=quote_names(labels.to_list()),
                    )
                )


def _list_results(operands: Sequence[Expression]) -> list[Expression]:
    """Return the result operands of a call of `recode`, including its default."""
    return [*operands[2::2], *(operands[-1:] if len(operands) % 2 == 0 else ())]


def _get_constant(expression: Expression) -> float | None:
    match expression:
        case Number(value):
            return value
        case Call("negate", (Number(value),)):
            return -value
    return None


def _parse_bin_edges(operands: Sequence[Expression]) -> list[Expression]:
    edges = [math.nan if (edge := _get_constant(item)) is None else edge for item in operands]
    if not edges or not all(low < high for low, high in pairwise([-math.inf, *edges])):
        raise InputError(gettext("Write bin(x, 10, 20), with limits that are increasing numbers."))
    return [Number(edge) for edge in edges]
