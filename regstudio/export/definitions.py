"""The definitions of computed columns and the row filter, as stated or computed in exports."""

from regstudio.analysis.computed_inputs import list_computed_features
from regstudio.data.column_expressions import parse_column_expression
from regstudio.data.computed import format_definition, shorten_text
from regstudio.data.design import Design
from regstudio.expression.catalog import FUNCTIONS
from regstudio.expression.operation import Notation
from regstudio.expression.printer import format_expression
from regstudio.expression.tree import Call, Expression, Text, iterate_postfix

_ARITHMETIC_NAMES = frozenset(("+", "-", "*", "/", "^", "negate", "pi", "floor", *FUNCTIONS))
"""The operations that give no number for a missing operand, in every notation."""


def parse_arithmetic_definitions(design: Design) -> dict[str, Expression]:
    """Return, each after its sources, the computed inputs that are arithmetic on numbers.

    Others involve labels, dates or conditions, for which the notations' rules differ from ours.
    """
    table, definitions = design.source.table, {}
    for column in list_computed_features(design):
        assert column.definition is not None
        sources = {name: table.get_column(name) for name in column.source_names}
        tree = parse_column_expression(column.definition.text, sources).tree
        names = {node.name for node in iterate_postfix(tree) if isinstance(node, Call)}
        is_numeric = all(other.kind == "number" for other in (column, *sources.values()))
        if is_numeric and names <= _ARITHMETIC_NAMES:
            definitions[column.name] = tree
    return definitions


def format_spreadsheet_comment(design: Design, name: str) -> str:
    """Return a summand of 0 that states the definition of the computed column `name`."""
    definition = shorten_text(format_definition(design.source.table.get_column(name)))
    return f"+N({format_expression(Text(definition), 'spreadsheet').text})"


def format_provenance_comments(design: Design) -> list[str]:
    """Return Python comment lines on how the columns and rows of `design` were derived."""
    lines = [f"Computed column: {format_definition(c)}" for c in design.computed_columns]
    if condition := design.source.setup.where:
        lines.append(f"Fitted only where {condition}")
    # A line break in a name would end the comment, and turn the remainder into code.
    return ["# " + "".join(c if c.isprintable() else " " for c in line) for line in lines]


def append_definitions(equation: str, design: Design, notation: Notation) -> str:
    """Return the plain or LaTeX `equation`, followed by the computed columns' definitions."""
    if not design.computed_columns:
        return equation
    text = "where " + "; ".join(map(format_definition, design.computed_columns))
    if notation == "latex":
        return rf"{equation}, \quad {format_expression(Text(text), 'latex').text}"
    return f"{equation}\n{text}"
