"""The filter of the rows to fit, `Setup.where`.

It has the syntax of the table's filter. A condition that this syntax cannot state, such as
`a > b` or `year(date) = 2020`, is parsed as the expression of a computed column.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from regstudio.arrays import Bools, freeze_array
from regstudio.data.column_expressions import (
    FUNCTION_NAMES,
    is_column_token,
    parse_column_expression,
    rename_expression_column,
    tokenize_column_expression,
)
from regstudio.data.computed import shorten_text
from regstudio.data.filter_tokens import FilterTokenizer, has_label
from regstudio.data.filtering import evaluate_filter, parse_filter_tokens
from regstudio.data.roles import get_current_roles
from regstudio.data.row_evaluation import evaluate_rows
from regstudio.data.setup import Dataset
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.expression.scope import is_condition
from regstudio.expression.tokens import (
    ExpressionError,
    Token,
    check_expression_length,
)
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize

_FUNCTION_CALL = re.compile(rf"\b(?:{'|'.join(FUNCTION_NAMES)})\(")


def evaluate_condition(table: Table, text: str) -> Bools:
    """Return the mask of the rows that satisfy `text`. Errors are `ExpressionError`."""
    try:
        check_expression_length(text)
        try:
            _scan_filter(table, text)
        except ExpressionError as filter_error:
            return _evaluate_expression(table, text, filter_error)
    except ExpressionError as error:
        message = gettext(
            "The row filter is invalid, at character {position} of “{text}”: {reason}",
            position=error.start + 1,
            text=shorten_text(text),
            reason=error.reason,
        )
        error.args, error.option_name = (message,), "where"
        raise
    return evaluate_filter(table, text)


@memoize
def compute_filter_mask(data: Dataset) -> Bools:
    """Return the mask of the rows that satisfy `data.setup.where`; all rows if there is none."""
    if not data.setup.where:
        return freeze_array(np.ones(data.table.row_count, bool))
    return freeze_array(evaluate_condition(data.table, data.setup.where))


def require_filtered_rows(data: Dataset) -> Bools:
    """Return `compute_filter_mask(data)`, raising `InputError` if it selects no row."""
    mask = compute_filter_mask(data)
    if data.setup.where and not mask.any():
        message = ngettext(
            "The row filter “{text}” leaves no rows: the table's {count:,} row does not match.",
            "The row filter “{text}” leaves no rows: none of the {count:,} rows matches.",
            len(mask),
            text=shorten_text(data.setup.where),
        )
        raise InputError(message, "where")
    return mask


def count_filtered_rows(data: Dataset) -> int:
    """Return the number of rows that the filter removes, other than excluded rows."""
    is_kept = compute_filter_mask(data) | data.table.get_row_mask(data.excluded_row_ids)
    return int(np.count_nonzero(~is_kept))


def describe_filter(data: Dataset) -> str:
    """Return the rule, its row count, and the labels in it that may be misspelled."""
    sentence = ngettext(
        "Fitted only where {text}: {match_count:,} of {count:,} row.",
        "Fitted only where {text}: {match_count:,} of {count:,} rows.",
        data.table.row_count,
        text=data.setup.where,
        match_count=int(np.count_nonzero(compute_filter_mask(data))),
    )
    warnings = (
        gettext("No row of “{name}” holds “{label}”.", name=name, label=label)
        for name, label in _find_unknown_labels(data.table, data.setup.where or "")
    )
    return " ".join([sentence, *warnings])


def _find_unknown_labels(table: Table, text: str) -> Iterator[tuple[str, str]]:
    """Yield (column name, label) for each comparison with a label that the column lacks."""
    with suppress(ExpressionError):
        tokens = _scan_filter(table, text)
        for name, operator, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if name.kind == "column" and operator.kind in ("=", "!="):
                column = table.get_column(name.text)
                if column.labels is not None and not has_label(column, value.text):
                    yield name.text, value.text


@memoize
def select_filtered_rows(data: Dataset) -> Dataset:
    """Return `data` without a filter, as if its file held only the rows that match."""
    table, mask = data.table, require_filtered_rows(data)
    source_row_count = int(np.count_nonzero(table.row_ids[mask] < table.source_row_count))
    filtered_table = Table(
        table.name,
        tuple(column.take_rows(mask) for column in table.columns),
        np.arange(np.count_nonzero(mask)),
        source_row_count,
    )
    target, features = get_current_roles(table, data.setup)
    setup = data.setup.with_values(target=target, features=features, where=None)
    return Dataset(filtered_table, setup)


def list_condition_columns(table: Table, text: str) -> list[str]:
    """Return the names of the columns that the condition `text` refers to, or none if invalid."""
    if not text:
        return []
    try:
        tokens = _scan_filter(table, text)
        return [token.text for token in tokens if token.kind == "column"]
    except ExpressionError:
        pass
    try:
        tokens = tokenize_column_expression(text, table.column_names)
        return [token.text for token in tokens if is_column_token(token)]
    except ExpressionError:
        return []


def rename_condition_column(table: Table, text: str, old_name: str, new_name: str) -> str:
    """Return the condition `text` with `old_name`, a column of `table`, renamed."""
    if old_name not in list_condition_columns(table, text):
        return text
    try:
        tokens = _scan_filter(table, text)
    except ExpressionError:
        return rename_expression_column(text, table.column_names, old_name, new_name)
    for token in reversed(tokens):
        if (token.kind, token.text) == ("column", old_name):
            start, _ = _strip_span(text, token.start, token.end)
            text = text[:start] + new_name + text[token.end :]
    return text


def _scan_filter(table: Table, text: str) -> list[Token]:
    """Return the tokens of `text` in the syntax of the table's filter, after validating it."""
    tokens: list[Token] = []
    tokenizer = FilterTokenizer(table, text, ())

    def record_tokens() -> Iterator[Token]:
        try:
            for token in tokenizer.iterate_tokens():
                tokens.append(token)
                yield token
        except InputError:
            start = tokens[-1].end if tokens else 0
            tokens.append(Token("text", "", start, tokenizer.offset))
            raise

    try:
        parse_filter_tokens(table, text, tokenizer, record_tokens())
    except InputError as error:
        # The parser reads one token ahead, so the last text is what was rejected.
        token = next((token for token in reversed(tokens) if token.kind == "text"), tokens[-1])
        raise ExpressionError(str(error), *_strip_span(text, token.start, token.end)) from None
    for operator, token in pairwise(tokens):
        if token.kind == "text" and not token.text:
            reason = gettext("Something must follow “{token}”.", token=operator.text)
            raise ExpressionError(reason, *_strip_span(text, operator.start, operator.end))
    return tokens


def _strip_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span without leading and trailing whitespace."""
    start = end - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())


def _evaluate_expression(table: Table, text: str, filter_error: ExpressionError) -> Bools:
    columns = {column.name: column for column in table.columns}
    try:
        expression = parse_column_expression(text, columns, checks_labels=True)
    except ExpressionError as error:
        raise (error if _FUNCTION_CALL.search(text) else filter_error) from None
    if not is_condition(expression.tree):
        raise filter_error
    return np.asarray(evaluate_rows(expression, columns, table.row_count).values == 1)
