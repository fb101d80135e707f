"""Tokens, and the tokenizer for expressions in which text literals are quoted."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regstudio.errors import InputError
from regstudio.expression.catalog import resolve_function_name
from regstudio.i18n import gettext

MAX_EXPRESSION_LENGTH = 1_000
COMPARISON_PATTERN = r"<=|>=|!=|<>|==?|<|>|≤|≥|≠"
COMPARISON_KEYWORD_PATTERN = r"(?:is\s+(?:not\s+)?missing|contains)\b"
_COMPARISON_ALIASES = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_CONDITION_OPERATOR_PATTERN = re.compile(
    rf"{COMPARISON_PATTERN}|{COMPARISON_KEYWORD_PATTERN}|(?:and|or|not)\b", re.IGNORECASE
)
_TEXT_PATTERN = re.compile(r"'((?:[^']|'')*)'")
_NUMBER_PATTERN = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NAME_PATTERN = re.compile(r"[^\W\d²³][^\W²³]*")
_CALL_PATTERN = re.compile(r"(\w+)\s*\(")
_CLOSING_QUOTES = {'"': '"', "`": "`", "[": "]", "“": "”", "'": "'"}
_OPERATOR_KINDS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "÷": "/"} | {
    sign: sign for sign in "+-*/^(),="
}
_SUPERSCRIPT_DIGITS = {"²": "2", "³": "3"}


class Token(NamedTuple):
    kind: str
    """An operator or punctuation mark, "number", "text", "end", or a kind that a `Scope` resolves:
    "name", "column" (an unquoted column name) or "quoted"."""
    text: str
    start: int
    end: int


class ExpressionError(InputError):
    """An error in the characters from `start` to `end` of an expression."""

    text = ""
    """The expression, where a caller that handles several has recorded it."""

    def __init__(self, reason: str, start: int, end: int) -> None:
        super().__init__(
            gettext(
                "{reason} (At character {position} of the formula.)",
                reason=reason,
                position=start + 1,
            )
        )
        self.reason, self.start, self.end = reason, start, end


def create_token_error(reason: str, token: Token) -> ExpressionError:
    return ExpressionError(reason, token.start, token.end)


def create_operator_token(match: re.Match[str]) -> Token:
    """Create the token of a comparison or keyword, with its canonical spelling as the kind."""
    kind = " ".join(match[0].lower().split())
    return Token(_COMPARISON_ALIASES.get(kind, kind), match[0].strip(), *match.span())


def quote_column_name(column: str) -> str:
    """Return `column`, in quotation marks unless it is an identifier other than a keyword."""
    is_bare = _NAME_PATTERN.fullmatch(column) and not _CONDITION_OPERATOR_PATTERN.fullmatch(column)
    return column if is_bare else f'"{column}"'


def check_expression_length(text: str, max_length: int = MAX_EXPRESSION_LENGTH) -> None:
    if len(text) > max_length:
        reason = gettext(
            "A formula may have {limit:,} characters; this has {length:,}.",
            limit=max_length,
            length=len(text),
        )
        raise ExpressionError(reason, max_length, len(text))


def tokenize_expression(
    text: str,
    columns: Sequence[str],
    allows_conditions: bool = False,
    extra_signs: str = "",
    max_length: int = MAX_EXPRESSION_LENGTH,
) -> list[Token]:
    """Split `text` into tokens, of which the last has the kind "end".

    `allows_conditions` adds comparisons, keywords and text literals. Single quotes then always
    enclose text, and double quotes do unless they enclose one of `columns`. Each of the
    characters `extra_signs` is a token of its own kind.
    """
    check_expression_length(text, max_length)
    columns = sorted((name for name in columns if name and name in text), key=len, reverse=True)
    tokens: list[Token] = []
    offset = 0
    while offset < len(text):
        if text[offset].isspace():
            offset += 1
            continue
        if digit := _SUPERSCRIPT_DIGITS.get(text[offset]):
            span = (offset, offset + 1)
            tokens += [Token("^", "^", *span), Token("number", digit, *span)]
        elif text[offset] in extra_signs:
            tokens.append(Token(text[offset], text[offset], offset, offset + 1))
        elif text[offset] in _CLOSING_QUOTES:
            tokens.append(_scan_quoted(text, offset, columns, allows_conditions))
        else:
            tokens.append(_scan_unquoted(text, offset, columns, allows_conditions))
        offset = tokens[-1].end
    return [*tokens, Token("end", "", len(text), len(text))]


def _scan_quoted(text: str, offset: int, columns: Sequence[str], allows_text: bool) -> Token:
    if allows_text and (match := _TEXT_PATTERN.match(text, offset)):
        return Token("text", match[1].replace("''", "'"), offset, match.end())
    closing = _CLOSING_QUOTES[text[offset]]
    for name in columns:
        if text.startswith(name + closing, offset + 1):
            return Token("quoted", name, offset, offset + len(name) + 2)
    end = text.find(closing, offset + 1)
    if end < 0:
        raise ExpressionError(gettext("This quotation mark is never closed."), offset, offset + 1)
    token = Token("text", text[offset + 1 : end], offset, end + 1)
    if allows_text and closing in '"”':
        return token
    raise create_token_error(gettext("There is no column “{name}”.", name=token.text), token)


def _scan_unquoted(
    text: str, offset: int, columns: Sequence[str], allows_conditions: bool
) -> Token:
    call = _CALL_PATTERN.match(text, offset)
    is_call = call and resolve_function_name(call[1], allows_conditions)
    is_syntax = is_call or text[offset] in _OPERATOR_KINDS
    column = None if is_syntax else _scan_column(text, offset, columns)
    operator = allows_conditions and _CONDITION_OPERATOR_PATTERN.match(text, offset)
    if operator and (column is None or column.end <= operator.end()):
        return create_operator_token(operator)
    if column:
        return column
    for kind, pattern in (("number", _NUMBER_PATTERN), ("name", _NAME_PATTERN)):
        if match := pattern.match(text, offset):
            return Token(kind, match[0], offset, match.end())
    for sign, kind in _OPERATOR_KINDS.items():
        if text.startswith(sign, offset):
            return Token(kind, sign, offset, offset + len(sign))
    character = text[offset] if text[offset].isprintable() else ascii(text[offset])[1:-1]
    reason = gettext("“{character}” has no meaning in a formula.", character=character)
    raise ExpressionError(reason, offset, offset + 1)


def _scan_column(text: str, offset: int, columns: Sequence[str]) -> Token | None:
    """Return the first of `columns` that starts at `offset` and does not end inside a word."""
    for name in columns:
        if not text.startswith(name, offset):
            continue
        end = offset + len(name)
        splits_word = re.match(r"\w[^\W²³]", text[end - 1 : end + 1])
        if not (splits_word or _NUMBER_PATTERN.fullmatch(name)):
            return Token("column", name, offset, end)
    return None
