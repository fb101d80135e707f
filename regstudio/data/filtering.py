"""The table's row filter: comparisons of a column with a value, row sets and search text."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any, override

import numpy as np

from regstudio.arrays import Bools, Ints
from regstudio.data.filter_tokens import FILTER_USAGE, FilterTokenizer
from regstudio.data.table import SECONDS_PER_DAY, Column, Kind, Table
from regstudio.errors import InputError
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.parser import NestingError, parse_expression
from regstudio.expression.scope import Scope
from regstudio.expression.text_array import TextArray
from regstudio.expression.tokens import ExpressionError, Token
from regstudio.expression.tree import (
    Call,
    ColumnReference,
    Expression,
    Number,
    RowSet,
    Symbol,
    Text,
    create_call,
    iterate_postfix,
    join_operands,
    pop_operands,
)
from regstudio.i18n import gettext

_MAX_BRACKET_DEPTH = 50


def evaluate_filter(table: Table, text: str, row_sets: Mapping[str, Ints] | None = None) -> Bools:
    """Return the mask of the rows that match `text`, such as `price > 100 and town = Bath`.

    `row_sets` maps names such as "excluded" to row ids. Invalid syntax raises `InputError`.
    """
    row_sets = row_sets or {}

    def get_value(symbol: Symbol) -> Any:
        if isinstance(symbol, RowSet):
            return table.get_row_mask(row_sets[symbol.name])
        column = table.get_column(symbol.name)
        return column.values if column.labels is None else TextArray(column.values, column.labels)

    mask = evaluate_expression(parse_filter(table, text, row_sets), get_value)
    return np.full(table.row_count, mask, bool)


def parse_filter(table: Table, text: str, row_set_names: Collection[str] = ()) -> Expression:
    tokenizer = FilterTokenizer(table, text.strip(), row_set_names)
    return parse_filter_tokens(table, text.strip(), tokenizer, tokenizer.iterate_tokens())


def parse_filter_tokens(
    table: Table, text: str, tokenizer: FilterTokenizer, tokens: Iterable[Token]
) -> Expression:
    """Parse the `tokens` that `tokenizer` yields for `text`."""
    scope = _FilterScope(table)
    try:
        return scope.expand_negations(parse_expression(tokens, scope))
    except NestingError:
        message = gettext(
            "The filter nests brackets more than {limit} deep.", limit=_MAX_BRACKET_DEPTH
        )
    except ExpressionError as error:
        if tokenizer.bracket_depth:
            message = gettext("The filter lacks a closing bracket.")
        else:
            message = gettext(
                "Unexpected “{text}” in the filter.", text=text[error.start :].strip()
            )
            message = f"{message} {FILTER_USAGE}"
    raise InputError(message)


def join_filters(first: str, second: str) -> str:
    """Return the filter that requires both `first`, which may be empty, and `second`."""
    if re.search(r"(?i)[\s)]or[\s(]", first):
        first = f"({first})"
    return f"{first} and {second}" if first else second


class _FilterScope(Scope):
    """Interprets each value according to the type of the column that it is compared with."""

    allows_conditions = True
    max_depth = _MAX_BRACKET_DEPTH + 1

    def __init__(self, table: Table) -> None:
        self._table = table
        self.text_columns = {column.name for column in table.columns if column.labels is not None}
        self._negations: dict[int, Expression] = {}
        """By the `id` of each comparison, the condition that it is false for a present value."""

    def expand_negations(self, expression: Expression) -> Expression:
        """Apply De Morgan's laws, so that a missing value fails a comparison and its negation."""
        stack: list[tuple[Expression, Expression]] = []
        for node in iterate_postfix(expression):
            name, operands = (node.name, node.operands) if isinstance(node, Call) else ("", ())
            pairs = pop_operands(stack, len(operands))
            if id(node) in self._negations:
                stack.append((node, self._negations[id(node)]))
            elif name == "not":
                stack.append((pairs[0][1], pairs[0][0]))
            elif name in ("and", "or"):
                conditions, negations = zip(*pairs, strict=True)
                dual_name = "or" if name == "and" else "and"
                stack.append((create_call(name, *conditions), create_call(dual_name, *negations)))
            else:
                stack.append((node, create_call("not", node)))
        return stack[0][0]

    @override
    def resolve_name(self, token: Token, next_token: Token) -> Expression:
        if token.kind == "column":
            return ColumnReference(token.text)
        if token.kind == "name":
            return RowSet(token.text.lower())
        return self._build_search(token.text)

    @override
    def build_comparison(self, operator: str, left: Expression, right: Expression) -> Expression:
        from regstudio.data.reading.editing import parse_cell

        assert isinstance(left, ColumnReference)
        assert isinstance(right, Text)
        column, text = self._table.get_column(left.name), right.value
        if not text:  # A column's menu inserts a condition whose value is yet to be typed.
            return Number(1)
        if column.labels is not None:
            # Equality is case-sensitive only if some label matches exactly.
            if operator != "contains" and not (column.labels == text).any():
                left, right = create_call("lower", left), Text(text.lower())
            return self._record_negation(column, super().build_comparison(operator, left, right))
        if operator == "contains":
            raise InputError(
                gettext("“{name}” holds dates: use =, !=, < or >.", name=column.name)
                if column.kind == "date"
                else gettext("“{name}” holds numbers: use =, !=, < or >.", name=column.name)
            )
        if np.isnan(value := parse_cell(text, column)):
            is_present = self.build_presence_test(left)
            return is_present if operator == "!=" else create_call("not", is_present)
        comparison = self._build_numeric_comparison(operator, column, value, has_time=":" in text)
        return self._record_negation(column, comparison)

    def _record_negation(self, column: Column, comparison: Expression) -> Expression:
        is_present = self.build_presence_test(ColumnReference(column.name))
        negation = create_call("and", is_present, create_call("not", comparison))
        self._negations[id(comparison)] = negation
        return comparison

    def _build_numeric_comparison(
        self, operator: str, column: Column, value: float, has_time: bool = False
    ) -> Expression:
        """Compare `column` with `value`. Unless `has_time`, a date's time of day is ignored."""
        operand: Expression = ColumnReference(column.name)
        if column.kind == "date":
            operand, value = create_call("days_since_1970", operand), value / SECONDS_PER_DAY
            operand = operand if has_time else create_call("floor", operand)
        return super().build_comparison(operator, operand, Number(value))

    def _build_search(self, text: str) -> Expression:
        """Return the condition that any column contains `text` or equals its parsed value."""
        from regstudio.data.reading.editing import parse_cell

        @cache
        def parse_value(kind: Kind, convention: str) -> float:
            try:
                return parse_cell(text, Column("", kind, np.empty(0), convention=convention))
            except InputError:
                return np.nan

        conditions: list[Expression] = []
        for column in self._table.columns:
            if column.labels is not None:
                conditions.append(create_call("contains", ColumnReference(column.name), Text(text)))
            elif not np.isnan(value := parse_value(column.kind, column.convention)):
                conditions.append(self._build_numeric_comparison("=", column, value))
        return join_operands("or", conditions or [Number(0)])
