"""The evaluation of a column expression, with missing values propagated as in R.

Conditions are 1, 0 or NaN. A row is *undefined* if an operation on present values has no finite
result, as log(−1) has not; a branch that the row does not take cannot make it so.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.column_expressions import ColumnExpression
from regstudio.data.label_order import sort_labels
from regstudio.data.table import Column
from regstudio.expression.catalog import OPERATIONS
from regstudio.expression.printer import format_literal
from regstudio.expression.text_array import TextArray
from regstudio.expression.tokens import Token
from regstudio.expression.tree import (
    Call,
    ColumnReference,
    Expression,
    Number,
    Text,
    iterate_postfix,
    pop_operands,
)

_CALENDAR_LABELS = {
    "month": "January February March April May June July August September October November "
    "December",
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
}
"""Labels are data, which saved runs refer to, so they are never translated."""


class _Value(NamedTuple):
    """Each array has one entry per row, or is a scalar."""

    numbers: Any
    """For text, the indices into `labels`."""
    labels: Sequence[str] | None = None
    failures: Any = 0
    """For an undefined row, 1 plus the postfix index of the failed call; otherwise 0."""


@dataclass(frozen=True, eq=False)
class RowValues:
    values: Floats
    """NaN in missing and undefined rows."""
    labels: Sequence[str] | None
    failures: Ints
    """For each row, an index into `failure_tokens` plus 1 if it is undefined, and otherwise 0."""
    failure_tokens: Sequence[Token | None]

    def to_column(self, name: str, is_date: bool = False) -> Column:
        """Return the values as a column. A category has only the labels that occur, sorted."""
        import polars as pl

        if self.labels is None:
            return Column(name, "date" if is_date else "number", self.values)
        codes = np.unique_values(self.values[~np.isnan(self.values)]).astype(int)
        labels = sort_labels({self.labels[code] for code in codes.tolist()})
        values = _convert_codes(_Value(self.values, self.labels), labels)
        return Column(name, "category", values, pl.Series(labels, dtype=pl.String))


def evaluate_rows(
    expression: ColumnExpression, columns: Mapping[str, Column], row_count: int
) -> RowValues:
    """Evaluate `expression`. An outermost `month` or `weekday` gives names instead of numbers."""
    nodes = list(iterate_postfix(expression.tree))
    stack: list[_Value] = []
    with np.errstate(all="ignore"):
        for number, node in enumerate(nodes, 1):
            if isinstance(node, Call):
                operands = pop_operands(stack, len(node.operands))
                stack.append(_evaluate_call(node.name, operands, number))
            else:
                stack.append(_evaluate_leaf(node, columns))
    numbers, labels, failures = stack[0]
    if isinstance(root := expression.tree, Call) and root.name in _CALENDAR_LABELS:
        numbers, labels = numbers - 1, _CALENDAR_LABELS[root.name].split()
    return RowValues(
        np.full(row_count, numbers + 0.0),
        labels,
        np.broadcast_to(failures, row_count),
        [expression.tokens_by_call.get(id(node)) for node in nodes],
    )


def _evaluate_leaf(leaf: Expression, columns: Mapping[str, Column]) -> _Value:
    match leaf:
        case Number(value):
            return _Value(np.float64(value))
        case Text(text):
            return _Value(np.float64(0 if text.strip() else np.nan), [text.strip()])
    assert isinstance(leaf, ColumnReference)
    column = columns[leaf.name]
    return _Value(column.values, None if column.labels is None else column.labels.to_list())


def _evaluate_call(name: str, operands: list[_Value], call_number: int) -> _Value:
    if name in _SPECIAL_FORMS:
        return _SPECIAL_FORMS[name](*operands)
    if name in ("=", "!="):
        operands = _unify_labels(operands)
    numbers = [operand.numbers for operand in operands]
    result = np.asarray(OPERATIONS[name].compute_value(*numbers), float)
    is_missing = reduce(np.logical_or, map(np.isnan, numbers), np.False_)
    failures: Any = reduce(np.maximum, (operand.failures for operand in operands), 0)
    if (is_undefined := ~(np.isfinite(result) | is_missing)).any():
        failures = np.where(is_undefined, np.int16(call_number), failures)
    return _Value(np.where(is_missing | is_undefined, np.nan, result), None, failures)


def _convert_codes(value: _Value, labels: Sequence[str]) -> Floats:
    """Return the indices into `labels` of the text `value`."""
    indices = {label: index for index, label in enumerate(labels)}
    return _map_codes(value, [indices.get(label, np.nan) for label in value.labels or ()])


def _map_codes(value: _Value, label_values: Sequence[float] | Bools) -> Floats:
    # `fmin` maps NaN to the index of the appended entry.
    indices = np.fmin(value.numbers, len(label_values)).astype(np.intp)
    return np.asarray(np.append(label_values, np.nan)[indices])


def _unify_labels(values: list[_Value]) -> list[_Value]:
    """Encode `values` with one list of distinct labels, so that their codes are comparable."""
    if all(value.labels is None for value in values):
        return values
    labels = list(dict.fromkeys(label for value in values for label in value.labels or ()))
    return [_Value(_convert_codes(value, labels), labels, value.failures) for value in values]


def _select_branch(condition: _Value, if_true: _Value, if_false: _Value) -> _Value:
    if_true, if_false = _unify_labels([if_true, if_false])
    is_missing, is_true = np.isnan(condition.numbers), condition.numbers != 0
    numbers = np.where(is_true, if_true.numbers, if_false.numbers)
    failures = condition.failures
    if np.any(if_true.failures) or np.any(if_false.failures):
        branch_failures = np.where(is_true, if_true.failures, if_false.failures)
        failures = np.where(is_missing, failures, branch_failures)
    return _Value(np.where(is_missing, np.nan, numbers), if_true.labels, failures)


def _connect_conditions(left: _Value, right: _Value, decisive_value: float) -> _Value:
    """Return `and` (0) or `or` (1): one operand with `decisive_value` decides the result."""
    is_decided = (left.numbers == decisive_value) | (right.numbers == decisive_value)
    numbers = np.where(is_decided, decisive_value, np.maximum(left.numbers, right.numbers))
    failures = np.maximum(left.failures, right.failures)
    return _Value(numbers, None, np.where(is_decided, 0, failures) if np.any(failures) else 0)


def _match_substring(value: _Value, substring: _Value) -> _Value:
    labels = TextArray.from_strings(value.labels or ())
    matches = labels.match_substring((substring.labels or [""])[0])
    return _Value(_map_codes(value, matches), None, value.failures)


def _recode_values(value: _Value, *operands: _Value) -> _Value:
    """Return the result of the first key that equals `value`, or else the default or `value`."""
    result = operands[-1] if len(operands) % 2 else value
    for key, replacement in reversed(list(zip(operands[::2], operands[1::2], strict=False))):
        result = _select_branch(_evaluate_call("=", [value, key], 0), replacement, result)
    return result


def _assign_bins(value: _Value, *edge_values: _Value) -> _Value:
    """Return intervals that include their lower limit."""
    edges = [float(edge.numbers) for edge in edge_values]
    texts = [format_literal(edge, "plain").text for edge in edges]
    inner_labels = (f"{low} to {high}" for low, high in pairwise(texts))
    codes = np.where(np.isnan(value.numbers), np.nan, np.digitize(value.numbers, edges))
    labels = [f"below {texts[0]}", *inner_labels, f"{texts[-1]} and above"]
    return _Value(codes, labels, value.failures)


def _convert_to_labels(value: _Value) -> _Value:
    distinct_values, codes = np.unique(value.numbers, return_inverse=True)
    labels = [format_literal(number, "plain").text for number in distinct_values.tolist()]
    return _Value(np.where(np.isnan(value.numbers), np.nan, codes), labels, value.failures)


_SPECIAL_FORMS: dict[str, Callable[..., _Value]] = {
    "if": _select_branch,
    "and": lambda left, right: _connect_conditions(left, right, 0),
    "or": lambda left, right: _connect_conditions(left, right, 1),
    "is_number": lambda value: _Value(1.0 - np.isnan(value.numbers)),
    "contains": _match_substring,
    "lower": lambda value: value._replace(labels=[label.lower() for label in value.labels or ()]),
    "date": lambda seconds: seconds,
    "recode": _recode_values,
    "bin": _assign_bins,
    "category": _convert_to_labels,
}
"""The operations that handle labels, or that can have a result despite a missing operand."""
