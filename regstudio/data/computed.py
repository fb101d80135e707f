"""Computed columns: defining them, and keeping their values in step with their sources.

A computed column is an ordinary `Column` with a `definition`, so whatever reads a table needs no
special case. `Project.with_table` recomputes the columns whose sources an edit changed.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from regstudio.arrays import Bools
from regstudio.data.column_expressions import (
    is_column_token,
    parse_column_expression,
    rename_expression_column,
    tokenize_column_expression,
)
from regstudio.data.reading.cell_syntax import normalize_text
from regstudio.data.reading.limits import check_shape
from regstudio.data.row_evaluation import evaluate_rows
from regstudio.data.table import Column, Definition, Table, has_same_values
from regstudio.errors import InputError
from regstudio.expression.tokens import ExpressionError, create_token_error, quote_column_name
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext

_ASSIGNMENT = re.compile(r'(?:"([^"]+)"|`([^`]+)`|([^=]*[^=<>!\s]))\s*=(?!=)(.*)', re.DOTALL)
_MAX_QUOTED_LENGTH = 80


def parse_assignments(texts: Iterable[str]) -> dict[str, str]:
    """Return the expressions of `texts`, each "name = EXPRESSION", by name."""
    expressions: dict[str, str] = {}
    for text in texts:
        if (match := _ASSIGNMENT.fullmatch(text.strip())) is None:
            message = gettext(
                "“{text}” is not NAME = EXPRESSION, such as “rate = count/hours”.",
                text=shorten_text(text),
            )
            raise InputError(message, "compute")
        name = " ".join(normalize_text(match[1] or match[2] or match[3]).splitlines())
        if name in expressions:
            raise InputError(gettext("“{name}” is defined twice.", name=name), "compute")
        expressions[name] = match[4]
    return expressions


def shorten_text(text: str) -> str:
    """Return `text` on one line, truncated for quotation in a message."""
    text = " ".join(text.splitlines())
    return text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 1] + "…"


def format_definition(column: Column) -> str:
    """Return "name = EXPRESSION" for the computed `column`."""
    assert column.definition is not None
    return f"{quote_column_name(column.name)} = {column.definition.text}"


def define_columns(table: Table, expressions: Mapping[str, str]) -> Table:
    """Return `table` with a computed column for each name in `expressions`, in any order.

    A computed column of that name is redefined. Errors in an expression are `ExpressionError`.
    """
    new_names = [name for name in expressions if name not in table.column_names]
    check_shape(table.row_count, len(table.columns) + len(new_names))
    columns = {column.name: column for column in table.columns}
    all_names = [*columns, *new_names]
    for name, text in expressions.items():
        if not name:
            raise InputError(gettext("A column needs a name."), "compute")
        if name in columns and columns[name].definition is None:
            message = gettext(
                "There is already a column “{name}”. Give the computed column another name.",
                name=name,
            )
            raise InputError(message, "compute")
        text = " ".join(text.splitlines()).strip()
        # A column may be named after its expression, as in "a/b = a/b".
        visible_names = [other for other in all_names if other != name or name.isidentifier()]
        with _attribute_errors(name, text):
            tokens = tokenize_column_expression(text, visible_names)
        source_names = tuple(dict.fromkeys(t.text for t in tokens if is_column_token(t)))
        values = np.full(table.row_count, np.nan)
        columns[name] = Column(name, "number", values, definition=Definition(text, source_names))
    for name in _sort_by_dependency(columns):
        columns[name] = _compute_column(columns[name], columns, is_new=name in expressions)
    return replace(table, columns=tuple(columns.values()))


def recompute_columns(table: Table, previous: Table | None = None) -> Table:
    """Recompute each computed column, unless it and its sources are the same in `previous`."""
    if not any(column.definition for column in table.columns):
        return table
    columns = {column.name: column for column in table.columns}
    unchanged_columns = set(previous.columns if previous else ())
    for name in _sort_by_dependency(columns):
        names = (name, *columns[name].source_names)
        if not all(columns.get(other) in unchanged_columns for other in names):
            columns[name] = _compute_column(columns[name], columns)
    new_columns = tuple(columns.values())
    return table if new_columns == table.columns else replace(table, columns=new_columns)


def validate_definitions(table: Table) -> None:
    """Raise `InputError` if a definition is invalid or circular, without evaluating any row."""
    if any(column.definition for column in table.columns):
        columns = tuple(column.take_rows(slice(0)) for column in table.columns)
        recompute_columns(Table.from_columns(table.name, columns))


def restore_computed_columns(table: Table, previous: Table) -> tuple[Table, list[str]]:
    """Add the computed columns of `previous` to `table`, with a note on each that cannot be."""
    columns, notes = {column.name: column for column in table.columns}, []
    for name in _sort_by_dependency({column.name: column for column in previous.columns}):
        column = replace(previous.get_column(name), values=np.full(table.row_count, np.nan))
        with suppress(InputError):
            if name not in columns:
                columns[name] = _compute_column(column, columns)
                continue
        notes.append(
            gettext(
                "The computed column {definition} was removed, as it no longer fits the file's "
                "columns.",
                definition=format_definition(column),
            )
        )
    names = dict.fromkeys((*table.column_names, *previous.column_names))
    return replace(table, columns=tuple(columns[name] for name in names if name in columns)), notes


def rename_source_column(table: Table, old_name: str, new_name: str) -> Table:
    """Return `table` with `old_name` changed to `new_name` in every definition."""

    def rename_source(column: Column) -> Column:
        if column.definition is None or old_name not in column.source_names:
            return column
        text, names = column.definition
        text = rename_expression_column(text, names, old_name, new_name)
        names = tuple(new_name if name == old_name else name for name in names)
        return replace(column, definition=Definition(text, names))

    return replace(table, columns=tuple(map(rename_source, table.columns)))


def list_dependencies(table: Table, names: Iterable[str]) -> list[Column]:
    """Return the columns `names` and all that they are computed from, each after its sources."""
    columns: dict[str, Column] = {}
    pending = list(names)[::-1]
    while pending:
        if (name := pending.pop()) not in columns:
            columns[name] = table.get_column(name)
            pending += columns[name].source_names[::-1]
    stored_columns = [column for column in columns.values() if column.definition is None]
    return stored_columns + [columns[name] for name in _sort_by_dependency(columns)]


def list_stored_sources(table: Table, names: Iterable[str]) -> list[Column]:
    """Return the columns without a definition that determine the columns `names`."""
    return [column for column in list_dependencies(table, names) if column.definition is None]


def find_related_names(table: Table, name: str) -> set[str]:
    """Return `name`, its sources, and every column that is computed from one of those."""
    related_names = {column.name for column in list_dependencies(table, [name])}
    for other in _sort_by_dependency({column.name: column for column in table.columns}):
        if not related_names.isdisjoint(table.get_column(other).source_names):
            related_names.add(other)
    return related_names


def check_defined_rows(table: Table, names: Iterable[str], row_mask: Bools) -> None:
    """Raise `ExpressionError` if one of the columns `names` is undefined in a row of `row_mask`."""
    pending = [(table.get_column(name), row_mask) for name in names]
    visited_columns = set()
    for column, mask in pending:
        if column.definition is None or not column.missing_count or column in visited_columns:
            continue
        visited_columns.add(column)
        mask = mask & np.isnan(column.values)
        sources = {name: table.get_column(name).take_rows(mask) for name in column.source_names}
        expression = parse_column_expression(column.definition.text, sources)
        result = evaluate_rows(expression, sources, int(mask.sum()))
        if len(indices := np.flatnonzero(result.failures)):
            token = result.failure_tokens[result.failures[indices[0]] - 1]
            assert token is not None
            cells = [f"{name} = {sources[name].format_cell(indices[0])}" for name in sources]
            reason = ngettext(
                "“{operator}” is undefined in row {row:,} ({cells}). Filter out that row, "
                "or use if(…).",
                "“{operator}” is undefined in row {row:,} ({cells}), and {count:,} rows have no "
                "result. Filter them out, or use if(…).",
                len(indices),
                operator=token.text,
                row=table.row_ids[mask][indices[0]] + 1,
                cells=shorten_text(", ".join(cells) or column.definition.text),
            )
            with _attribute_errors(column.name, column.definition.text):
                raise create_token_error(reason, token)
        pending += [(table.get_column(name), mask) for name in column.source_names]


def _sort_by_dependency(columns: Mapping[str, Column]) -> list[str]:
    """Return the names of the computed `columns`, each after its sources."""
    graph = {name: column.source_names for name, column in columns.items() if column.definition}
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name in graph]
    except CycleError as error:
        cycle: list[str] = error.args[1][::-1]
    definition = columns[cycle[0]].definition
    assert definition is not None
    tokens = tokenize_column_expression(*definition)
    token = next(token for token in tokens if is_column_token(token) and token.text == cycle[1])
    reason = gettext("The definition is circular: {path}.", path=shorten_text(" → ".join(cycle)))
    with _attribute_errors(cycle[0], definition.text):
        raise create_token_error(reason, token)


def _compute_column(column: Column, columns: Mapping[str, Column], is_new: bool = False) -> Column:
    """Return `column` with new values. If `is_new`, misspelled names and labels are reported."""
    assert column.definition is not None
    if missing_names := [name for name in column.source_names if name not in columns]:
        message = gettext(
            "“{name}” is computed from {sources}. Edit or delete it first.",
            name=column.name,
            sources=quote_names(missing_names),
        )
        raise InputError(message)
    # Only the recorded sources are visible, so that a new column cannot change the tokens.
    sources = {name: columns[name] for name in column.source_names}
    if is_new:
        sources |= {name: other for name, other in columns.items() if name != column.name}
    with _attribute_errors(column.name, column.definition.text):
        expression = parse_column_expression(column.definition.text, sources, is_new)
    result = evaluate_rows(expression, sources, len(column.values))
    new_column = result.to_column(column.name, is_date=expression.value_type == "date")
    # Keeping the object keeps the caches of the column, and spares its dependents.
    if not is_new and has_same_values(column, new_column):
        return column
    return replace(new_column, definition=column.definition)


@contextmanager
def _attribute_errors(name: str, text: str) -> Iterator[None]:
    """Make the message of an `ExpressionError` cite the column `name` and its expression."""
    try:
        yield
    except ExpressionError as error:
        message = gettext(
            "“{name}” cannot be computed, at character {position} of “{text}”: {reason}",
            name=name,
            position=error.start + 1,
            text=shorten_text(text),
            reason=error.reason,
        )
        error.args, error.option_name, error.text = (message,), "compute", text
        raise
