"""The meaning of names in a formula: columns, constants, and parameters to fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import override

from regstudio.errors import InputError
from regstudio.expression.catalog import resolve_function_name
from regstudio.expression.compiled import CompiledExpression
from regstudio.expression.parser import parse_expression
from regstudio.expression.scope import Scope
from regstudio.expression.tokens import (
    ExpressionError,
    Token,
    create_token_error,
    tokenize_expression,
)
from regstudio.expression.tree import ColumnReference, Expression, Parameter, create_call
from regstudio.formatting import quote_names
from regstudio.i18n import gettext

MAX_PARAMETER_COUNT = 40


@dataclass(frozen=True)
class SymbolTable:
    columns: Sequence[str]
    features: Sequence[str]
    """The columns that x may refer to."""
    non_numeric_columns: Collection[str] = ()
    target: str = ""
    parameters: Collection[str] = ()
    """Names that are parameters even if a column has the same name."""

    @property
    def numeric_features(self) -> list[str]:
        if names := [name for name in self.features if name not in self.non_numeric_columns]:
            return names
        message = gettext("A formula needs a feature that holds numbers or dates.")
        raise InputError(message, "features")


def parse_formula(text: str, symbols: SymbolTable) -> CompiledExpression:
    """Parse and compile `text`, or raise an `ExpressionError` for the option "formula"."""
    try:
        return _compile_formula(text, symbols)
    except ExpressionError as error:
        error.option_name = "formula"
        raise


def _compile_formula(text: str, symbols: SymbolTable) -> CompiledExpression:
    if not text.strip():
        raise ExpressionError(gettext("Type a formula, such as a*exp(-b*x)+c."), 0, 0)
    tokens = tokenize_expression(text, symbols.columns)
    scope = _FormulaScope(symbols, tokens)
    if len(tokens) > 2 and tokens[1].kind == "=":
        _check_left_side(tokens[0], symbols)
        tree = parse_expression(tokens[2:], scope, previous_token=tokens[1])
    else:
        tree = parse_expression(tokens, scope)
    formula = CompiledExpression.from_tree(tree)
    _check_implied_products(tokens, formula, symbols)
    if not formula.columns:
        reason = gettext(
            "The formula uses no column. Write x, or a name such as {names}.",
            names=quote_names(symbols.features or symbols.columns, 3),
        )
        raise ExpressionError(reason, 0, len(text))
    if not formula.parameters:
        reason = gettext(
            "The formula has no parameter to fit: every name in it is a column. "
            "Add a name of your own, or give one of these a starting value."
        )
        raise ExpressionError(reason, 0, len(text))
    return formula


def _check_left_side(token: Token, symbols: SymbolTable) -> None:
    """Require `token` to be the target, or y if no other column has that name."""
    if token.text != symbols.target and (token.text != "y" or "y" in symbols.columns):
        reason = gettext(
            "The target is “{target}”. Choose another target to predict this.",
            target=symbols.target,
        )
        raise create_token_error(reason, token)


def _check_implied_products(
    tokens: Sequence[Token], formula: CompiledExpression, symbols: SymbolTable
) -> None:
    """Reject `bx` for `b*x` if it is a whole summand, or if `formula` uses no column."""
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token.kind == "(") - (token.kind == ")")
        if token.text not in formula.parameters or token.text in symbols.parameters:
            continue
        if token.text[1:] not in ("x", *symbols.features):
            continue
        neighbors = {tokens[index - 1].kind, tokens[index + 1].kind}
        if not formula.columns or (not depth and neighbors <= {"+", "-", "=", "end"}):
            reason = gettext(
                "To multiply, write {product}. "
                "If “{name}” is one parameter, give it a starting value.",
                product=f"{token.text[0]}*{token.text[1:]}",
                name=token.text,
            )
            raise create_token_error(reason, token)


class _FormulaScope(Scope):
    def __init__(self, symbols: SymbolTable, tokens: Sequence[Token]) -> None:
        self._symbols = symbols
        self._named_columns = {token.text for token in tokens if token.kind in ("column", "quoted")}
        self._parameter_names: set[str] = set()

    @override
    def resolve_name(self, token: Token, next_token: Token) -> Expression:
        name = token.text
        if token.kind != "quoted" and name in self._symbols.parameters:
            return self._resolve_parameter(token)
        if token.kind != "name":
            return self._resolve_column(name, token)
        if name in ("pi", "π"):
            return create_call("pi")
        if name == "e" and next_token.kind == "^":
            return create_call("e")
        if name in ("x", "X"):
            return self._resolve_column(self._find_implicit_feature(token), token)
        if resolve_function_name(name) and name not in ("min", "max"):
            reason = gettext("{name} needs brackets, as in {name}(x).", name=name)
            raise create_token_error(reason, token)
        columns = {column.casefold(): column for column in self._symbols.columns}
        if len(name) > 2 and (matches := get_close_matches(name.casefold(), columns, 1, 0.8)):
            reason = gettext(
                "There is no column “{name}”. Did you mean “{column}”? "
                "If it is a parameter, give it a starting value.",
                name=name,
                column=columns[matches[0]],
            )
            raise create_token_error(reason, token)
        return self._resolve_parameter(token)

    def _find_implicit_feature(self, token: Token) -> str:
        """Return the column that x refers to: the only feature that the formula does not name."""
        symbols = self._symbols
        excluded = {
            *self._named_columns.difference(symbols.parameters),
            *symbols.non_numeric_columns,
        }
        candidates = [name for name in symbols.features if name not in excluded]
        candidates = [name for name in candidates if name.lower() == "x"] or candidates
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            reason = gettext(
                "x could be {names}. Write a column's name in its place.",
                names=quote_names(candidates, 4),
            )
        else:
            reason = gettext("No feature is left for x to be. Write a column's name in its place.")
        raise create_token_error(reason, token)

    def _resolve_column(self, name: str, token: Token) -> ColumnReference:
        if name == self._symbols.target:
            reason = gettext(
                "“{name}” is the column being predicted. "
                "To make it a parameter, rename it or give it a starting value.",
                name=name,
            )
            raise create_token_error(reason, token)
        if name in self._symbols.non_numeric_columns:
            reason = gettext(
                "The column “{name}” does not hold numbers. "
                "To make it a parameter, rename it or give it a starting value.",
                name=name,
            )
            raise create_token_error(reason, token)
        return ColumnReference(name)

    def _resolve_parameter(self, token: Token) -> Parameter:
        self._parameter_names.add(token.text)
        if len(self._parameter_names) > MAX_PARAMETER_COUNT:
            reason = gettext(
                "A formula may have {limit} parameters at most.", limit=MAX_PARAMETER_COUNT
            )
            raise create_token_error(reason, token)
        return Parameter(token.text)
