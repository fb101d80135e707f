"""The types that describe an entry of the catalog."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum, auto
from typing import Any, Literal, NamedTuple

Notation = Literal["plain", "latex", "spreadsheet", "python"]


class Precedence(IntEnum):
    """Binding strength, from loosest to tightest."""

    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    SUM = auto()
    SIGNED = auto()
    """A product or an operand whose text starts with a minus sign."""
    PRODUCT = auto()
    POWER = auto()
    ATOM = auto()


class Spelling(NamedTuple):
    template: str
    """A `str.format` template with a positional field per operand."""
    precedence: Precedence = Precedence.ATOM
    operand_precedences: tuple[Precedence, ...] = ()
    """For the leading operands, the precedence below which each is parenthesized."""


@dataclass(frozen=True)
class Transform:
    """The inverse and the domain of a function that can transform a column."""

    compute_inverse: Callable[[Any], Any]
    minimum: float = -math.inf
    includes_minimum: bool = True


@dataclass(frozen=True)
class Operation:
    """An operator or function: its value, its derivatives and its form in each printer.

    A spelling that is a `str` is the template of a function call, which needs no parentheses.
    """

    compute_value: Callable[..., Any]
    derivatives: tuple[Callable[..., Any], ...]
    """For each operand: (result, *operands) -> the result's partial derivative."""
    _: KW_ONLY
    plain: str | Spelling
    latex: str | Spelling
    spreadsheet: str | Spelling
    python: str | Spelling
    keras: Callable[..., Any] | None
    """(keras.ops, *tensors) -> tensor. None for operations on text, which `keras.ops` lacks."""
    transform: Transform | None = None
    is_condition: bool = False
    """Whether the result is boolean."""
    condition_operand_count: int = 0
    """How many of the leading operands are boolean."""

    @property
    def arity(self) -> int:
        return len(self.derivatives)

    def get_spelling(self, notation: Notation) -> Spelling:
        spelling: str | Spelling = getattr(self, notation)
        if isinstance(spelling, Spelling):
            return spelling
        # In LaTeX, the base of a power needs parentheses even if it is a function call.
        return Spelling(spelling, Precedence.POWER if notation == "latex" else Precedence.ATOM)
