"""The parser, by precedence climbing. A `Scope` defines what names mean.

    condition   = conjunction ("or" conjunction)*
    conjunction = negation ("and" negation)*
    negation    = "not"* comparison
    comparison  = sum [("=" | "!=" | "<" | … | "contains") sum | "is" ["not"] "missing"]
    sum         = product (("+" | "-") product)*
    product     = unary (("*" | "/") unary)*
    unary       = ("+" | "-") unary | atom ["^" unary]
    atom        = number | text | name | name "(" condition ("," condition)* ")" | "(" condition ")"

In a scope that does not allow conditions, `sum` replaces `condition`.
"""

import math
from collections.abc import Iterable
from difflib import get_close_matches

from regstudio.expression.catalog import OPERATIONS, list_function_names, resolve_function_name
from regstudio.expression.operation import Precedence
from regstudio.expression.scope import COMPARISON_OPERATORS, Scope, convert_to_value
from regstudio.expression.tokens import ExpressionError, Token, create_token_error
from regstudio.expression.tree import Expression, Number, Text, create_call
from regstudio.i18n import gettext, ngettext

_PRESENCE_OPERATORS = ("is missing", "is not missing")
_COMPARISON_OPERATORS = (*COMPARISON_OPERATORS, *_PRESENCE_OPERATORS)
_OPERATOR_PRECEDENCES = {
    "or": Precedence.OR,
    "and": Precedence.AND,
    **dict.fromkeys(_COMPARISON_OPERATORS, Precedence.COMPARISON),
    **dict.fromkeys("+-", Precedence.SUM),
    **dict.fromkeys("*/", Precedence.PRODUCT),
}


class NestingError(ExpressionError):
    """An expression that is nested deeper than `Scope.max_depth`."""


def parse_expression(
    tokens: Iterable[Token], scope: Scope, previous_token: Token | None = None
) -> Expression:
    """Parse `tokens` up to the "end" token, reading one token ahead.

    `previous_token` precedes them in the text, as the "=" of "y = …" does. Errors may refer to it.
    """
    return _Parser(tokens, scope, previous_token).parse_all()


class _Parser:
    def __init__(self, tokens: Iterable[Token], scope: Scope, previous_token: Token | None) -> None:
        self._tokens, self._scope = iter(tokens), scope
        self._next_token = next(self._tokens)
        self._previous_token = previous_token or self._next_token
        self._lowest_precedence = Precedence.OR if scope.allows_conditions else Precedence.SUM
        self._depth = 0

    def parse_all(self) -> Expression:
        if self._previous_token.kind == "end":
            raise create_token_error(gettext("The formula is empty."), self._next_token)
        expression = self._parse_binary(self._lowest_precedence)
        if self._next_token.kind != "end":
            raise self._create_unexpected_token_error()
        return expression

    def _consume_token(self) -> Token:
        self._previous_token, self._next_token = self._next_token, next(self._tokens)
        return self._previous_token

    def _parse_binary(self, min_precedence: int) -> Expression:
        """Parse operands that are joined by operators of at least `min_precedence`."""
        if self._next_token.kind == "not" and min_precedence <= Precedence.NOT:
            left = self._parse_negation()
        else:
            left = self._parse_unary()
        while (precedence := _OPERATOR_PRECEDENCES.get(self._next_token.kind, 0)) >= min_precedence:
            operator = self._consume_token()
            if precedence == Precedence.COMPARISON:
                left = self._parse_comparison(operator, left)
            else:
                right = self._parse_binary(precedence + 1)
                left = self._scope.build_call(operator.kind, [left, right], operator)
        return left

    def _parse_negation(self) -> Expression:
        negations = []
        while self._next_token.kind == "not":
            negations.append(self._consume_token())
        operand = self._parse_binary(Precedence.COMPARISON)
        for token in reversed(negations):
            operand = self._scope.build_call("not", [operand], token)
        return operand

    def _parse_comparison(self, operator: Token, left: Expression) -> Expression:
        if operator.kind in _PRESENCE_OPERATORS:
            condition = self._scope.build_presence_test(convert_to_value(left))
            if operator.kind == "is missing":
                condition = create_call("not", condition)
        else:
            right = self._parse_binary(Precedence.SUM)
            condition = self._scope.build_call(operator.kind, [left, right], operator)
        if self._next_token.kind in _COMPARISON_OPERATORS:
            reason = gettext("Comparisons cannot be chained. Join them with “and”.")
            raise create_token_error(reason, self._next_token)
        return condition

    def _parse_unary(self) -> Expression:
        """Parse signs and powers as in mathematics: −x^2 is −(x^2), and a^b^c is a^(b^c)."""
        self._depth += 1
        if self._depth > (limit := self._scope.max_depth):
            reason = gettext("A formula may be nested {limit} deep at most.", limit=limit)
            raise NestingError(reason, self._next_token.start, self._next_token.end)
        if self._next_token.kind in ("+", "-"):
            sign, operand = self._consume_token(), self._parse_unary()
            if sign.kind == "-":
                operand = self._scope.build_call("negate", [operand], sign)
        else:
            operand = self._parse_atom()
            if self._next_token.kind == "^":
                operator = self._consume_token()
                operand = self._scope.build_call("^", [operand, self._parse_unary()], operator)
        self._depth -= 1
        return operand

    def _parse_atom(self) -> Expression:
        if self._next_token.kind == "end":
            reason = gettext("Something must follow “{token}”.", token=self._previous_token.text)
            raise create_token_error(reason, self._previous_token)
        token = self._consume_token()
        match token.kind:
            case "(":
                expression = self._parse_binary(self._lowest_precedence)
                self._consume_closing_bracket(token)
                return expression
            case "number" if math.isinf(float(token.text)):
                raise create_token_error(gettext("This number is too large."), token)
            case "number":
                return Number(float(token.text))
            case "text":
                return Text(token.text)
            case "name" if self._next_token.kind == "(":
                return self._parse_call(token)
            case "name" | "column" | "quoted":
                return self._scope.resolve_name(token, self._next_token)
        reason = gettext("A number or a name must come before “{token}”.", token=token.text)
        raise create_token_error(reason, token)

    def _parse_call(self, name_token: Token) -> Expression:
        name = resolve_function_name(name_token.text, self._scope.allows_conditions)
        if is_variadic := name_token.text.lower() in self._scope.variadic_functions:
            name = name_token.text.lower()
        if name is None:
            raise self._create_unknown_function_error(name_token)
        opening_bracket = self._consume_token()
        operands = [self._parse_binary(self._lowest_precedence)]
        while self._next_token.kind == ",":
            self._consume_token()
            operands.append(self._parse_binary(self._lowest_precedence))
        self._consume_closing_bracket(opening_bracket)
        if not is_variadic and len(operands) != OPERATIONS[name].arity:
            reason = ngettext(
                "{function} takes {count:,} value, not {actual_count}.",
                "{function} takes {count:,} values, not {actual_count}.",
                OPERATIONS[name].arity,
                function=name,
                actual_count=len(operands),
            )
            raise create_token_error(reason, name_token)
        return self._scope.build_call(name, operands, name_token)

    def _consume_closing_bracket(self, opening_bracket: Token) -> None:
        if self._next_token.kind == "end":
            raise create_token_error(gettext("This bracket is never closed."), opening_bracket)
        if self._next_token.kind != ")":
            raise self._create_unexpected_token_error()
        self._consume_token()

    def _create_unknown_function_error(self, token: Token) -> ExpressionError:
        function_names = list_function_names(self._scope.allows_conditions)
        function_names += self._scope.variadic_functions
        if matches := get_close_matches(token.text.lower(), function_names, 1):
            reason = gettext(
                "“{name}” is not a function. Did you mean {function}?",
                name=token.text,
                function=matches[0],
            )
        else:
            reason = gettext(
                "“{name}” is not a function. To multiply, write {name}*(…). "
                "The functions are {functions}.",
                name=token.text,
                functions=", ".join(function_names),
            )
        return create_token_error(reason, token)

    def _create_unexpected_token_error(self) -> ExpressionError:
        match self._next_token.kind:
            case ")":
                reason = gettext("This bracket closes nothing.")
            case ",":
                reason = gettext("A comma cannot stand here. Write decimals with a point.")
            case "=":
                reason = gettext("Write only what stands to the right of “=”.")
            case _:
                reason = gettext(
                    "Put a sign such as * between “{left}” and “{right}”.",
                    left=self._previous_token.text,
                    right=self._next_token.text,
                )
        return create_token_error(reason, self._next_token)
