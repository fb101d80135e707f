"""Effects: the terms of a linear model as the user states and tests them.

An effect such as `price:town` expands to one `Term`, and so one coefficient, per level of `town`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from regstudio.expression.catalog import FUNCTIONS
from regstudio.expression.printer import Fragment, format_expression
from regstudio.expression.tree import Call, ColumnReference, Expression, Leaf, iterate_postfix

type Span = tuple[int, int]
"""The start and end offsets of some characters in the text of the terms."""


@dataclass(frozen=True)
class Component:
    """A column, a function of numeric columns, or a natural spline of either."""

    expression: Expression
    """A `ColumnReference` stands for the encoded column: after its transform, or in days."""
    spline_df: int = 0
    """The spline's degrees of freedom; 0 if this is no spline."""
    span: Span = field(default=(0, 0), compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        nodes = iterate_postfix(self.expression)
        return tuple(dict.fromkeys(n.name for n in nodes if isinstance(n, ColumnReference)))

    @property
    def plain_column(self) -> str | None:
        """The column's name, if this component is a column and nothing more."""
        if isinstance(self.expression, ColumnReference) and not self.spline_df:
            return self.expression.name
        return None

    def format_text(self, labels: Mapping[str, str] | None = None) -> str:
        """Format in the syntax of terms, with any `labels` in place of the columns' names."""
        substitutions: dict[Leaf, Fragment] = {
            ColumnReference(name): Fragment(label) for name, label in (labels or {}).items()
        }
        text = format_expression(self.expression, "plain", substitutions, {"*": "{}*{}"}).text
        if self.spline_df:
            return f"spline({text}, {self.spline_df})"
        is_operator = isinstance(self.expression, Call) and self.expression.name not in FUNCTIONS
        return f"I({text})" if is_operator else text


@dataclass(frozen=True, eq=False)
class Effect:
    """A product of powers of components. Equality ignores their order."""

    powers: tuple[tuple[Component, int], ...]

    @classmethod
    def from_components(cls, components: Iterable[Component]) -> Effect:
        return cls(tuple(Counter(components).items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Effect) and set(self.powers) == set(other.powers)

    def __hash__(self) -> int:
        return hash(frozenset(self.powers))

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(component for component, _ in self.powers)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.components for name in part.columns))

    def is_marginal_to(self, other: Effect) -> bool:
        """Return whether `other` is an interaction of this effect. As in R, x^2 is not one of x."""
        return set(self.powers) < set(other.powers)

    def format_text(self, labels: Mapping[str, str] | None = None) -> str:
        """Format in the syntax of terms, with any `labels` in place of the columns' names."""
        return ":".join(
            component.format_text(labels) + (f"^{exponent}" if exponent > 1 else "")
            for component, exponent in self.powers
        )


def format_effects(effects: Iterable[Effect]) -> str:
    """Return text that parses to `effects`."""
    return " + ".join(effect.format_text() for effect in effects) or "1"
