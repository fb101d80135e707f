"""A scope with conditions, in which every name that is not a column is a parameter."""

from regstudio.expression.parser import parse_expression
from regstudio.expression.scope import Scope
from regstudio.expression.tokens import tokenize_expression
from regstudio.expression.tree import ColumnReference, Parameter

COLUMN_NAMES = ("x", "town", "not sold", "or")


class ConditionScope(Scope):
    allows_conditions = True
    text_columns = ("town",)

    def resolve_name(self, token, next_token):
        return Parameter(token.text) if token.kind == "name" else ColumnReference(token.text)


def parse_text(text):
    tokens = tokenize_expression(text, COLUMN_NAMES, allows_conditions=True)
    return parse_expression(tokens, ConditionScope())
