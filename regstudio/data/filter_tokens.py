"""The tokenizer of the table's row filter.

Names and labels need no quotation marks, even if they contain keywords, brackets or operators:
the tokenizer prefers the longest name, and the longest value, that the table has.
"""

import re
from collections.abc import Callable, Collection, Iterator

from regstudio.data.table import Column, Table
from regstudio.errors import InputError
from regstudio.expression.text_array import TextArray
from regstudio.expression.tokens import (
    COMPARISON_KEYWORD_PATTERN,
    COMPARISON_PATTERN,
    Token,
    create_operator_token,
)
from regstudio.i18n import gettext

FILTER_USAGE = gettext(
    "Use =, !=, <, <=, >, >=, “contains” or “is missing”, and combine conditions with “and”, "
    "“or”, “not” and brackets."
)
_OPERATOR = re.compile(
    rf"\s*(?:{COMPARISON_PATTERN})|\s+{COMPARISON_KEYWORD_PATTERN}", re.IGNORECASE
)
_CONNECTIVE = re.compile(r"\s*(?:and|or)(?=[\s(]|$)", re.IGNORECASE)
_NOT = re.compile(r"\s*not(?=[\s(]|$)", re.IGNORECASE)
_OPENING_BRACKET, _CLOSING_BRACKET = re.compile(r"\s*\("), re.compile(r"\s*\)")
_VALUE_DELIMITER = re.compile(r"[()]|(?<!\S)(?:and|or)(?=[\s(]|$)|$", re.IGNORECASE)
_QUOTED = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|“([^”]*)”)(?=[\s)<>=!]|$)""")
_SYNTAX = re.compile(r"""[<>=|&]|^["`“!(]|\s(?:not|is|contains)\s""", re.IGNORECASE)


class FilterTokenizer:
    """Emits "column" and "text" around an operator, "name" for a row set, "quoted" for a search."""

    def __init__(self, table: Table, text: str, row_set_names: Collection[str]) -> None:
        self._table, self._text, self._row_set_names = table, text, row_set_names
        self._column_names = {name.casefold(): name for name in table.column_names}
        self._column_names |= {name: name for name in table.column_names}
        self._text_columns = [column for column in table.columns if column.labels is not None]
        self.offset = 0
        """The end of the text that has been consumed."""
        self.bracket_depth = 0
        """The number of brackets that are open after the latest token."""

    def iterate_tokens(self) -> Iterator[Token]:
        """Yield tokens on demand, so that errors are raised in the order of the text."""
        alternative_column: str | None = None
        while True:
            column_name = None
            if condition := self._accept_condition():
                column_name = condition[0].text
                yield from condition
                if not condition[1].kind.endswith("missing"):
                    yield self._scan_operand(self._table.get_column(column_name), condition[1].kind)
            elif not self._is_at_label() and (prefix := self._accept_prefix()):
                alternative_column = alternative_column if prefix.kind == "not" else None
                yield prefix
                continue
            else:
                yield self._scan_search_text(alternative_column)
            while self.bracket_depth and (match := self._accept_pattern(_CLOSING_BRACKET)):
                self.bracket_depth, column_name = self.bracket_depth - 1, None
                yield create_operator_token(match)
            if not (match := self._accept_pattern(_CONNECTIVE)):
                break
            connective = create_operator_token(match)
            alternative_column = column_name if connective.kind == "or" else None
            yield connective
        remainder = self._text[self.offset :].strip()
        yield Token("text" if remainder else "end", remainder, self.offset, len(self._text))

    def _accept_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self.offset):
            self.offset = match.end()
        return match

    def _accept_prefix(self) -> Token | None:
        """Consume "not" or an opening bracket, if one comes next."""
        if match := self._accept_pattern(_OPENING_BRACKET):
            self.bracket_depth += 1
        else:
            match = self._accept_pattern(_NOT)
        return create_operator_token(match) if match else None

    def _accept_condition(self) -> tuple[Token, Token] | None:
        """Consume a column name and an operator, if they come next."""
        for match in reversed(list(_OPERATOR.finditer(self._text, self.offset))):
            text = self._text[self.offset : match.start()].strip()
            if text not in self._column_names and (quoted := _QUOTED.fullmatch(text)):
                text = "".join(quoted.groups(""))
            if name := self._column_names.get(text) or self._column_names.get(text.casefold()):
                start, self.offset = self.offset, match.end()
                return Token("column", name, start, match.start()), create_operator_token(match)
        return None

    def _list_value_ends(self) -> list[int]:
        """Return, in ascending order, the offsets at which the next value could end."""
        ends, depth = [], 0
        for match in _VALUE_DELIMITER.finditer(self._text, self.offset):
            if match[0] == "(":
                depth += 1
            elif match[0] == ")" and depth:
                depth -= 1
            else:
                ends.append(match.start())
                if match[0] == ")" and self.bracket_depth:
                    break
        return ends

    def _is_at_label(self) -> bool:
        """Return whether a label such as "not known" or "(none)" comes next, rather than syntax."""
        if not any(pattern.match(self._text, self.offset) for pattern in (_NOT, _OPENING_BRACKET)):
            return False
        texts = [self._text[self.offset : end].strip() for end in self._list_value_ends()]
        return any(has_label(column, text) for column in self._text_columns for text in texts)

    def _scan_value(self, is_known_value: Callable[[str], bool]) -> tuple[Token, bool]:
        """Consume the longest value that satisfies `is_known_value`, or else the shortest.

        Also return whether the value is certainly a literal, rather than mistyped syntax.
        """
        start = self.offset
        if quoted := self._accept_pattern(_QUOTED):
            return Token("text", "".join(quoted.groups("")), start, self.offset), True
        ends = self._list_value_ends()
        for end in reversed(ends):
            if (value := self._text[start:end].strip()) and is_known_value(value):
                self.offset = end
                return Token("text", value, start, end), True
        self.offset = ends[0]
        return Token("text", self._text[start : ends[0]].strip(), start, ends[0]), False

    def _scan_operand(self, column: Column, operator: str) -> Token:
        """Consume the value that `column` is compared with."""
        if column.labels is None:
            token = self._scan_value(lambda value: False)[0]
            if re.search(r"[&|]", token.text):
                raise InputError(gettext("Write “and” for & and “or” for |."))
            return token
        has_value = _has_substring if operator == "contains" else has_label
        token, is_literal = self._scan_value(lambda value: has_value(column, value))
        if token.text and operator not in ("=", "!=", "contains"):
            message = gettext("“{name}” holds labels: use =, != or contains.", name=column.name)
            raise InputError(message)
        if not is_literal and _SYNTAX.search(token.text):
            message = gettext(
                "“{value}” is not a label of “{name}”.", value=token.text, name=column.name
            )
            raise InputError(f"{message} {FILTER_USAGE}")
        return token

    def _scan_search_text(self, alternative_column: str | None) -> Token:
        """Consume search text or the name of a row set.

        `alternative_column` is the column of the condition before a directly preceding "or".
        """
        token, is_literal = self._scan_value(
            lambda value: any(_has_substring(column, value) for column in self._text_columns)
        )
        if not token.text:
            if prefix := self._text[: self.offset].strip():
                message = gettext("The filter lacks a condition after “{text}”.", text=prefix)
            else:
                message = gettext("The filter lacks a condition at its start.")
            raise InputError(message)
        if token.text.lower() in self._row_set_names:
            return token._replace(kind="name")
        if not is_literal:
            self._check_search_text(token.text)
        if alternative_column is not None:
            message = gettext(
                "“{text}” after “or” is not a condition. Write “{name} = {text}”.",
                text=token.text,
                name=alternative_column,
            )
            raise InputError(message)
        return token._replace(kind="quoted")

    def _check_search_text(self, text: str) -> None:
        """Raise `InputError` if `text`, which is in no label, is a malformed condition."""
        if (operator := _OPERATOR.search(text)) and operator.start():
            self._table.get_column(text[: operator.start()])
        starts_with_name = any(
            re.match(rf"{re.escape(name)}\s*[\s~:]\s*\S", text, re.IGNORECASE)
            for name in self._table.column_names
            if not name[0].isdigit() and text.casefold().startswith(name.casefold())
        )
        if starts_with_name or _SYNTAX.search(text):
            message = gettext("“{text}” is not a valid condition.", text=text)
            raise InputError(f"{message} {FILTER_USAGE}")


def has_label(column: Column, label: str) -> bool:
    """Return whether a row of `column` equals `label`, ignoring case."""
    assert column.labels is not None
    cells = TextArray(column.values, column.labels).to_lowercase()
    return bool(cells.match_text(label.lower()).any())


def _has_substring(column: Column, text: str) -> bool:
    assert column.labels is not None
    return bool(TextArray(column.values, column.labels).match_substring(text).any())
