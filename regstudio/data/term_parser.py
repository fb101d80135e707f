"""The parser of the option `terms`.

    terms       = crossing (("+" | "-") crossing)*
    crossing    = interaction ("*" interaction)*
    interaction = power (":" power)*
    power       = atom ["^" number]
    atom        = "1" | column | function "(" … ")" | "I(" … ")" | "spline(" … "," number ")"
                | "(" terms ")"

Between a function's brackets, the operators are arithmetic, and `expression.parser` parses them.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import override

from regstudio.data.design import MAX_TERM_COUNT
from regstudio.data.effects import Component, Effect, Span
from regstudio.data.encoding import list_transformed_columns
from regstudio.data.setup import Setup
from regstudio.data.table import Table
from regstudio.expression.catalog import resolve_function_name
from regstudio.expression.parser import parse_expression
from regstudio.expression.scope import Scope
from regstudio.expression.tokens import (
    ExpressionError,
    Token,
    create_token_error,
    tokenize_expression,
)
from regstudio.expression.tree import (
    ColumnReference,
    Expression,
    Number,
    create_call,
    fold_expression,
)
from regstudio.formatting import quote_names
from regstudio.i18n import gettext

MAX_DEGREE = 20
MAX_SPLINE_DF = 30
MAX_INTERACTION_ORDER = 6
MAX_TERMS_LENGTH = 20_000
_TERM_SIGNS = ":|~"
"""The characters that are tokens in terms, but not in other expressions."""
_SPLINE_NAMES = ("spline", "ns")
_NAME_KINDS = ("name", "column", "quoted")
_INTERCEPT = Effect(())


def parse_terms(text: str, table: Table, setup: Setup) -> tuple[Effect, ...]:
    """Return the effects of `text`: main effects, then interactions by order, as in R.

    The intercept is not among them. Raises an `ExpressionError` for the option "terms".
    """
    try:
        effects = _TermParser(text, _ColumnScope(table, setup)).parse_all()
    except ExpressionError as error:
        error.option_name = "terms"
        raise
    return tuple(sorted((e for e in effects if e.powers), key=lambda effect: len(effect.powers)))


def tokenize_terms(text: str, columns: Sequence[str]) -> list[Token]:
    return tokenize_expression(text, columns, extra_signs=_TERM_SIGNS, max_length=MAX_TERMS_LENGTH)


def create_term_error(reason: str, span: Span) -> ExpressionError:
    error = ExpressionError(reason, *span)
    error.option_name = "terms"
    return error


class _ColumnScope(Scope):
    """Resolves the names between a function's brackets, which must be numeric columns."""

    def __init__(self, table: Table, setup: Setup) -> None:
        self.table, self.setup = table, setup

    def resolve_column(self, token: Token) -> ColumnReference:
        """Return the feature that `token` names, which may be a category."""
        name, names = token.text, self.table.column_names
        if name not in names:
            by_key = {column.casefold(): column for column in names}
            if matches := get_close_matches(name.casefold(), by_key, 1):
                reason = gettext(
                    "There is no column “{name}”. Did you mean “{column}”?",
                    name=name,
                    column=by_key[matches[0]],
                )
            else:
                reason = gettext(
                    "There is no column “{name}”. The columns are {names}.",
                    name=name,
                    names=quote_names(names),
                )
        elif name == self.setup.target:
            reason = gettext("“{name}” is the target, so it cannot also be a term.", name=name)
        elif self.table.get_column(name).kind == "text":
            reason = gettext(
                "“{name}” is free text. Change its type to category to use it.", name=name
            )
        else:
            return ColumnReference(name)
        raise create_token_error(reason, token)

    def is_category(self, name: str | None) -> bool:
        return name is not None and self.table.get_column(name).kind == "category"

    @override
    def resolve_name(self, token: Token, next_token: Token) -> Expression:
        if token.kind == "name" and token.text in ("pi", "π", "e"):
            return create_call("e" if token.text == "e" else "pi")
        column = self.resolve_column(token)
        if self.is_category(column.name):
            reason = gettext("“{name}” is a category, not a number.", name=column.name)
            raise create_token_error(reason, token)
        return column

    def remove_transforms(self, expression: Expression) -> Expression:
        """Replace log(x) with x if the setup already takes that logarithm; likewise for sqrt."""
        transformed = {
            create_call(transform, ColumnReference(name))
            for transform, name in list_transformed_columns(self.setup)
        }

        def convert_call(name: str, operands: list[Expression]) -> Expression:
            call = create_call(name, *operands)
            is_applied = len(operands) == 1 and isinstance(operands[0], ColumnReference)
            return operands[0] if is_applied and call in transformed else call

        return fold_expression(expression, lambda leaf: leaf, convert_call)


class _TermParser:
    _MAX_COMPONENT_TOKEN_COUNT = 150
    """Bounds the depth of a component's tree, which hashing traverses recursively."""

    def __init__(self, text: str, scope: _ColumnScope) -> None:
        self._tokens = tokenize_terms(text, scope.table.column_names)
        self._scope, self._index, self._depth = scope, 0, 0

    @property
    def _next_token(self) -> Token:
        return self._tokens[self._index]

    def _consume_token(self) -> Token:
        self._index += 1
        return self._tokens[self._index - 1]

    def parse_all(self) -> list[Effect]:
        self._skip_left_side()
        effects = self._parse_terms()
        if self._next_token.kind != "end":
            raise self._create_unexpected_token_error()
        return effects

    def _skip_left_side(self) -> None:
        """Skip `target ~`, with which a formula in R begins."""
        sign = next((token for token in self._tokens if token.kind in ("~", "=")), None)
        if sign is None:
            return
        left_side = [token.text for token in self._tokens[: self._tokens.index(sign)]]
        if left_side not in ([], [self._scope.setup.target]):
            reason = gettext(
                "Write only what stands to the right of “{sign}”, and choose the target apart.",
                sign=sign.text,
            )
            raise create_token_error(reason, sign)
        self._index = len(left_side) + 1

    def _parse_terms(self) -> list[Effect]:
        effects = dict.fromkeys(self._parse_crossing())
        while self._next_token.kind in ("+", "-"):
            sign = self._consume_token()
            operand = self._parse_crossing()
            if sign.kind == "+":
                effects |= dict.fromkeys(operand)
                _check_effect_count(len(effects), sign)
            elif _INTERCEPT in operand:
                raise self._create_intercept_error(sign)
            elif effects.keys().isdisjoint(operand):
                reason = gettext(
                    "A minus removes an earlier term. For a difference, write I(a - b)."
                )
                raise create_token_error(reason, sign)
            else:
                for effect in operand:
                    effects.pop(effect, None)
        return list(effects)

    def _parse_crossing(self) -> list[Effect]:
        effects = self._parse_interaction()
        while self._next_token.kind == "*":
            sign = self._consume_token()
            operand = self._parse_interaction()
            products = self._multiply_effects(effects, operand, sign)
            effects = self._deduplicate_effects([*effects, *operand, *products], sign)
        return effects

    def _parse_interaction(self) -> list[Effect]:
        effects = self._parse_power()
        while self._next_token.kind == ":":
            sign = self._consume_token()
            effects = self._multiply_effects(effects, self._parse_power(), sign)
        return effects

    def _parse_power(self) -> list[Effect]:
        start, effects = self._next_token.start, self._parse_atom()
        if self._next_token.kind != "^":
            return effects
        sign = self._consume_token()
        component = effects[0].components[0] if effects and effects[0].powers else None
        if component is None or effects != [Effect(((component, 1),))]:
            reason = gettext(
                "Only a column or a function has a power. For interactions, write a*b; "
                "for the power of a sum, I((a + b)^2)."
            )
            raise create_token_error(reason, sign)
        if component.spline_df or self._scope.is_category(component.plain_column):
            raise create_token_error(gettext("A category or a spline has no power."), sign)
        factor = -1 if self._next_token.kind == "-" else 1
        self._index += factor < 0
        token = self._consume_token()
        exponent = factor * float(token.text) if token.kind == "number" else 0
        if not 0 < abs(exponent) <= MAX_DEGREE:
            reason = gettext(
                "“^” needs a number other than 0, from −{limit} to {limit}.", limit=MAX_DEGREE
            )
            raise create_token_error(reason, token if token.kind == "number" else sign)
        if exponent > 0 and exponent.is_integer():
            return [Effect(((component, int(exponent)),))]
        power = create_call("^", component.expression, Number(exponent))
        return [Effect(((Component(power, span=(start, token.end)), 1),))]

    def _parse_atom(self) -> list[Effect]:
        if self._next_token.kind == "end":
            if not self._index:
                raise create_token_error(gettext("Type terms, such as a + b."), self._next_token)
            previous_token = self._tokens[self._index - 1]
            reason = gettext("Something must follow “{token}”.", token=previous_token.text)
            raise create_token_error(reason, previous_token)
        token = self._consume_token()
        if token.kind == "(":
            return self._parse_group(token)
        if token.kind == "number" and float(token.text) == 1:
            return [_INTERCEPT]
        if token.text in ("0", "-") and token.kind not in _NAME_KINDS:
            raise self._create_intercept_error(token)
        if token.kind == "number":
            reason = gettext("A number is not a term. For arithmetic, write I(2*x).")
            raise create_token_error(reason, token)
        if token.kind not in _NAME_KINDS:
            reason = gettext("A term must come before “{token}”.", token=token.text)
            raise create_token_error(reason, token)
        is_function = token.kind == "name" or token.text in ("I", *_SPLINE_NAMES)
        if is_function and self._next_token.kind == "(":
            return self._parse_function(token)
        component = Component(self._scope.resolve_column(token), span=(token.start, token.end))
        return [Effect(((component, 1),))]

    def _parse_group(self, opening_bracket: Token) -> list[Effect]:
        self._depth += 1
        if self._depth > (limit := self._scope.max_depth):
            reason = gettext("A formula may be nested {limit} deep at most.", limit=limit)
            raise create_token_error(reason, opening_bracket)
        effects = self._parse_terms()
        if self._next_token.kind == "end":
            raise create_token_error(gettext("This bracket is never closed."), opening_bracket)
        if self._next_token.kind != ")":
            raise self._create_unexpected_token_error()
        self._consume_token()
        self._depth -= 1
        return effects

    def _parse_function(self, name_token: Token) -> list[Effect]:
        tokens, spline_df = self._consume_brackets(), 0
        name, span = name_token.text, (name_token.start, tokens[-1].end)
        if len(tokens) > self._MAX_COMPONENT_TOKEN_COUNT:
            reason = gettext("This term is too long. Make it a computed column.")
            raise ExpressionError(reason, *span)
        if name.lower() in _SPLINE_NAMES:
            tokens, spline_df = _split_spline_arguments(tokens, span)
        elif name in ("factor", "C", "poly"):
            reason = gettext(
                "“{name}” is not a function. For powers, write x + x^2; for a category, "
                "change the column's type (--column-types).",
                name=name,
            )
            raise create_token_error(reason, name_token)
        elif name != "I":
            if resolve_function_name(name) is None and resolve_function_name(name, True):
                reason = gettext("{name} is for computed columns (--compute).", name=name)
                raise create_token_error(reason, name_token)
            tokens = [name_token, *tokens]
        end_token = Token("end", "", span[1], span[1])
        expression = parse_expression([*tokens, end_token], self._scope)
        component = Component(self._scope.remove_transforms(expression), spline_df, span)
        if not component.columns:
            raise ExpressionError(gettext("This term uses no column."), *span)
        return [Effect(((component, 1),))]

    def _consume_brackets(self) -> list[Token]:
        """Consume and return the tokens from an opening bracket to its closing bracket."""
        tokens, depth = [self._consume_token()], 1
        while depth:
            if self._next_token.kind == "end":
                raise create_token_error(gettext("This bracket is never closed."), tokens[0])
            tokens.append(self._consume_token())
            depth += (tokens[-1].kind == "(") - (tokens[-1].kind == ")")
        return tokens

    def _multiply_effects(
        self, left: Sequence[Effect], right: Sequence[Effect], sign: Token
    ) -> list[Effect]:
        _check_effect_count(len(left) * len(right), sign)
        products = (self._multiply_pair(a, b, sign) for a in left for b in right)
        return list(dict.fromkeys(products))

    def _multiply_pair(self, left: Effect, right: Effect, sign: Token) -> Effect:
        powers = dict(left.powers)
        for component, exponent in right.powers:
            has_powers = not (
                component.spline_df or self._scope.is_category(component.plain_column)
            )
            powers[component] = powers.get(component, 0) + exponent if has_powers else 1
        if len(powers) > MAX_INTERACTION_ORDER or sum(powers.values()) > MAX_DEGREE:
            reason = gettext(
                "A product may have {order} columns and a degree of {degree} at most.",
                order=MAX_INTERACTION_ORDER,
                degree=MAX_DEGREE,
            )
            raise create_token_error(reason, sign)
        return Effect(tuple(powers.items()))

    @staticmethod
    def _deduplicate_effects(effects: list[Effect], sign: Token) -> list[Effect]:
        effects = list(dict.fromkeys(effects))
        _check_effect_count(len(effects), sign)
        return effects

    @staticmethod
    def _create_intercept_error(token: Token) -> ExpressionError:
        reason = gettext("To leave out the intercept, untick Intercept (--no-intercept).")
        return create_token_error(reason, token)

    def _create_unexpected_token_error(self) -> ExpressionError:
        token = self._next_token
        match token.kind:
            case ")":
                reason = gettext("This bracket closes nothing.")
            case "/":
                reason = gettext("For a ratio, write I(a/b); for b within a, write a + a:b.")
            case "|":
                reason = gettext(
                    "Random effects are not available. Cluster the errors (--cluster) instead."
                )
            case ",":
                reason = gettext("Separate terms with +, not with commas.")
            case _:
                reason = gettext(
                    "Put +, * or : between “{left}” and “{right}”.",
                    left=self._tokens[self._index - 1].text,
                    right=token.text,
                )
        return create_token_error(reason, token)


def _check_effect_count(count: int, sign: Token) -> None:
    if count > MAX_TERM_COUNT:
        reason = gettext("This gives more than {limit:,} terms.", limit=MAX_TERM_COUNT)
        raise create_token_error(reason, sign)


def _split_spline_arguments(tokens: list[Token], span: Span) -> tuple[list[Token], int]:
    """Split the tokens of `(x, 4)` into those of `(x)` and the degrees of freedom."""
    if len(tokens) < 5 or (tokens[-3].kind, tokens[-2].kind) != (",", "number"):
        reason = gettext("A spline needs its degrees of freedom, as in spline(x, 4).")
        raise ExpressionError(reason, *span)
    df = float(tokens[-2].text)
    if not (df.is_integer() and 1 <= df <= MAX_SPLINE_DF):
        reason = gettext(
            "A spline has a whole number of degrees of freedom, from 1 to {limit}.",
            limit=MAX_SPLINE_DF,
        )
        raise create_token_error(reason, tokens[-2])
    return [*tokens[:-3], tokens[-1]], int(df)
