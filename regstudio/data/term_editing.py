"""Edits of stated terms. Each function returns new effects, or new text."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, pairwise

from regstudio.data.effects import Component, Effect
from regstudio.data.table import Table
from regstudio.data.term_parser import tokenize_terms
from regstudio.expression.tokens import ExpressionError, quote_column_name
from regstudio.expression.tree import ColumnReference

DEFAULT_SPLINE_DF = 4


def list_effect_columns(effects: Iterable[Effect]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for effect in effects for name in effect.columns))


def create_plain_effect(name: str) -> Effect:
    return Effect.from_components([Component(ColumnReference(name))])


def find_main_component(effects: Sequence[Effect], name: str) -> Component:
    """Return the form in which `effects` use the column `name`, such as log(x).

    That is the column itself if it occurs unchanged, or if it does not occur on its own.
    """
    plain = Component(ColumnReference(name))
    components = [c for effect in effects for c in effect.components if c.columns == (name,)]
    return components[0] if components and plain not in components else plain


def with_effects(effects: Sequence[Effect], added: Iterable[Effect]) -> tuple[Effect, ...]:
    """Return `effects` and `added` without duplicates, in the order of `parse_terms`."""
    return tuple(sorted(dict.fromkeys([*effects, *added]), key=lambda effect: len(effect.powers)))


def with_interaction(effects: Sequence[Effect], names: Sequence[str]) -> tuple[Effect, ...]:
    """Add the product of the columns `names` and its lower-order effects, as `a*b` does."""
    components = [find_main_component(effects, name) for name in names]
    subsets = (
        subset for size in range(1, len(names) + 1) for subset in combinations(components, size)
    )
    return with_effects(effects, map(Effect.from_components, subsets))


def with_square(effects: Sequence[Effect], name: str) -> tuple[Effect, ...]:
    """Add the square of the main component of the column `name`, after that component."""
    component = find_main_component(effects, name)
    linear, square = (Effect(((component, exponent),)) for exponent in (1, 2))
    effects = with_effects(effects, [linear])
    index = effects.index(linear) + 1
    return with_effects([*effects[:index], square], effects[index:])


def with_main_component(effects: Sequence[Effect], component: Component) -> tuple[Effect, ...]:
    """Use `component` in place of its column's main component, in interactions too."""
    previous = find_main_component(effects, component.columns[0])

    def replace_component(effect: Effect) -> Effect:
        powers = dict(effect.powers)
        if previous not in powers:
            return effect
        # A spline has no powers, so x + x^2 becomes one spline.
        replacement = (component, 1 if component.spline_df else powers[previous])
        return Effect(
            tuple(dict(replacement if p[0] == previous else p for p in effect.powers).items())
        )

    replaced = list(map(replace_component, effects))
    is_present = any(component in effect.components for effect in replaced)
    # A spline without its main effect, as in a:spline(x, 4), could not curve along x alone.
    needs_main_effect = component.spline_df or not is_present
    return with_effects(
        replaced, [Effect.from_components([component])] if needs_main_effect else []
    )


def restrict_effects(
    effects: Sequence[Effect], table: Table, features: Sequence[str]
) -> tuple[Effect, ...]:
    """Return the `effects` that are valid for `features`, and a plain effect for each one unused.

    A function, spline or power of a column that has become a category is invalid.
    """
    categories = {column.name for column in table.columns if column.kind == "category"}

    def is_valid(effect: Effect) -> bool:
        return set(effect.columns).issubset(features) and all(
            (component.plain_column is not None and exponent == 1)
            or categories.isdisjoint(component.columns)
            for component, exponent in effect.powers
        )

    retained = list(filter(is_valid, effects))
    used_names = set(list_effect_columns(retained))
    return with_effects(retained, (create_plain_effect(n) for n in features if n not in used_names))


def rename_term_column(text: str, old_name: str, new_name: str, columns: Sequence[str]) -> str:
    """Return the terms `text` with `old_name`, one of `columns`, renamed to `new_name`."""
    with suppress(ExpressionError):
        tokens = tokenize_terms(text, columns)
        for token, next_token in reversed(list(pairwise(tokens))):
            is_column = token.kind in ("column", "quoted") and next_token.kind != "("
            if is_column and token.text == old_name:
                text = text[: token.start] + quote_column_name(new_name) + text[token.end :]
    return text


def list_base_effects(effects: Sequence[Effect], table: Table) -> tuple[Effect, ...]:
    """Return `effects` without the further powers, functions and products of the same columns.

    A spline is reduced to its argument. Collinearity among the omitted effects is harmless.
    """
    base_effects: dict[frozenset[str], Effect] = {}
    for effect in effects:
        powers = {replace(component, spline_df=0): power for component, power in effect.powers}
        columns = frozenset(effect.columns)
        is_new_product = all(map(columns.isdisjoint, base_effects)) and all(
            table.get_column(name).kind != "category" for name in columns
        )
        if len(powers) == 1 or is_new_product:
            base_effects.setdefault(columns, Effect(tuple(powers.items())))
    return tuple(base_effects.values())
