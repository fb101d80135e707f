"""Printing of an expression as plain text, LaTeX, a spreadsheet formula or Python with NumPy."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from regstudio.expression.catalog import OPERATIONS
from regstudio.expression.operation import Notation, Precedence
from regstudio.expression.tokens import quote_column_name
from regstudio.expression.tree import Expression, Leaf, Number, Text, fold_expression

_NAN_LITERALS = {"spreadsheet": "NA()", "python": "np.nan"}
LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class Fragment(NamedTuple):
    """A printed expression, with the precedence of its outermost operator."""

    text: str
    precedence: Precedence = Precedence.ATOM


def format_expression(
    expression: Expression,
    notation: Notation,
    substitutions: Mapping[Leaf, Fragment] | None = None,
    templates: Mapping[str, str] | None = None,
) -> Fragment:
    """Print `expression` with no more parentheses than `notation` requires.

    `substitutions` replaces the default form of leaves, such as a column's name with a cell
    reference. `templates` replaces the catalog's templates, by the name of the operation.
    """

    def format_leaf(leaf: Leaf) -> Fragment:
        return (substitutions or {}).get(leaf) or _format_leaf(leaf, notation)

    def format_call(name: str, operands: list[Fragment]) -> Fragment:
        return _format_call(name, operands, notation, templates or {})

    return fold_expression(expression, format_leaf, format_call)


def format_literal(value: float, notation: Notation) -> Fragment:
    """Print `value` with the fewest digits that parse to the same float."""
    if math.isnan(value):
        return Fragment(_NAN_LITERALS.get(notation, "NaN"))
    text = repr(value if isinstance(value, int) else float(value) + 0.0)
    precedence = Precedence.ATOM
    if notation == "latex" and "e" in text:
        significand, exponent = text.split("e")
        text, precedence = rf"{significand} \times 10^{{{int(exponent)}}}", Precedence.PRODUCT
    elif notation != "python":
        text = text.removesuffix(".0")
    return Fragment(text, Precedence.SIGNED if value < 0 else precedence)


def _format_leaf(leaf: Leaf, notation: Notation) -> Fragment:
    match leaf, notation:
        case Number(value), _:
            return format_literal(value, notation)
        case Text(text), "plain":
            return Fragment("'" + text.replace("'", "''") + "'")
        case Text(text), "spreadsheet":
            return Fragment('"' + text.replace('"', '""') + '"')
        case Text(text), "python":
            return Fragment(repr(text))
    assert not isinstance(leaf, Number)
    name = leaf.value if isinstance(leaf, Text) else leaf.name
    return Fragment(_format_latex_name(name) if notation == "latex" else quote_column_name(name))


def _format_latex_name(name: str) -> str:
    if re.fullmatch("[A-Za-z]", name):
        return name
    return r"\text{" + " ".join(name.split()).translate(LATEX_ESCAPES) + "}"


def _format_call(
    name: str, operands: list[Fragment], notation: Notation, templates: Mapping[str, str]
) -> Fragment:
    if name in ("+", "-") and operands[1].precedence == Precedence.SIGNED:
        # Print a + −b as a − b.
        name = "+" if name == "-" else "-"
        operands = [operands[0], Fragment(operands[1].text[1:], Precedence.PRODUCT)]
    template, precedence, min_precedences = OPERATIONS[name].get_spelling(notation)
    texts = [operand.text for operand in operands]
    for index, min_precedence in enumerate(min_precedences):
        if operands[index].precedence < min_precedence:
            brackets = r"\left({}\right)" if notation == "latex" else "({})"
            texts[index] = brackets.format(texts[index])
    is_product = name in ("*", "/") and precedence == Precedence.PRODUCT
    if is_product and operands[0].precedence == Precedence.SIGNED:
        precedence = Precedence.SIGNED
    return Fragment(templates.get(name, template).format(*texts), precedence)
