"""The expansion of stated effects, or of a degree, into products of factors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from math import comb, prod
from typing import NoReturn

import numpy as np

from regstudio.arrays import Ints
from regstudio.data.design import MAX_TERM_COUNT, Design, check_design_size
from regstudio.data.effects import Component, Effect
from regstudio.data.encoding import Variable, compute_input_slices
from regstudio.data.factors import Factor, FactorSet, evaluate_on_inputs
from regstudio.data.partitions import Partition
from regstudio.data.splines import NaturalSpline, choose_knots
from regstudio.data.term_parser import create_term_error
from regstudio.expression.tree import (
    ColumnReference,
    Expression,
    Leaf,
    Number,
    create_call,
    fold_expression,
    join_operands,
)
from regstudio.i18n import gettext, ngettext

type Product = tuple[int, ...]
"""The ascending indices of the factors that a term multiplies: (0, 0, 2) for x₀²·x₂."""


def expand_degree(design: Design, degree: int, interactions: bool) -> list[Product]:
    """List each input's ascending powers, then the products of different inputs."""
    inputs = range(len(design.input_names))
    X_train = design.X[design.get_slice(Partition.TRAIN)]
    # Every power of a 0/1 input equals the input.
    is_binary = [degree > 1 and bool(((x == 0) | (x == 1)).all()) for x in X_train.T]
    columns = [variable.column for variable in design.variables for _ in variable.input_names]
    # The products with all levels of a category would sum to an existing term.
    pairs = zip(design.variables, compute_input_slices(design.variables), strict=True)
    first_levels = {span.start for variable, span in pairs if not variable.has_reference}
    interacting_inputs = [index for index in inputs if index not in first_levels]

    def iterate_interactions() -> Iterator[Product]:
        for order in range(2, degree + 1):
            for indices in combinations_with_replacement(interacting_inputs, order):
                binary_columns = [columns[index] for index in indices if is_binary[index]]
                if indices[0] != indices[-1] and len(binary_columns) == len(set(binary_columns)):
                    yield indices

    products: list[Product] = []
    for index in inputs:
        max_exponent = 1 if is_binary[index] else degree
        products += [(index,) * exponent for exponent in range(1, max_exponent + 1)]
    if interactions:
        candidate_count = comb(len(inputs) + degree, degree)
        if candidate_count > 100 * MAX_TERM_COUNT:
            check_design_size(len(design.y), candidate_count, "degree")
        products += iterate_interactions()
    return products


def expand_effects(
    design: Design, effects: Sequence[Effect], has_intercept: bool
) -> tuple[FactorSet, list[Product]]:
    """Return the factors of `effects` and their products, with categories coded as in R."""
    builder = _FactorBuilder(design)
    earlier_effects, factor_lists, term_count = [Effect(())] * has_intercept, [], 0
    for effect in effects:
        choices = []
        for component, exponent in effect.powers:
            factors = builder.build_factors(component)
            if builder.is_category(component):
                margin = Effect(tuple(p for p in effect.powers if p[0] != component))
                if any(builder.is_spanned(margin, other) for other in earlier_effects):
                    factors = factors[1:]
            choices.append([(factor,) * exponent for factor in factors])
        term_count += prod(map(len, choices))
        check_design_size(len(design.y), term_count + has_intercept, "terms")
        # The first component varies fastest.
        factor_lists += [sum(reversed(choice), ()) for choice in product(*reversed(choices))]
        earlier_effects.append(effect)
    used_factors = {factor for factors in factor_lists for factor in factors}
    ordered_factors = [factor for factor in builder.iterate_factors() if factor in used_factors]
    indices = {factor: index for index, factor in enumerate(ordered_factors)}
    products = [tuple(sorted(map(indices.__getitem__, factors))) for factors in factor_lists]
    return FactorSet(tuple(ordered_factors), len(design.input_names)), products


def check_interaction_cells(design: Design, effects: Sequence[Effect]) -> None:
    """Raise an `ExpressionError` if no training row has some combination of interacting levels."""
    table, rows = design.source.table, design.row_indices[design.get_slice(Partition.TRAIN)]
    categories = {variable.column: variable for variable in design.variables if variable.levels}
    for effect in effects:
        components = [part for part in effect.components if part.plain_column in categories]
        if len(components) < 2:
            continue
        variables = [categories[part.columns[0]] for part in components]
        shape = [len(variable.levels) for variable in variables]
        codes = [v.encode_column(table.get_column(v.column))[rows].astype(int) for v in variables]
        counts = np.bincount(np.ravel_multi_index(codes, shape), minlength=prod(shape))
        if not len(empty_cells := np.argwhere(counts.reshape(shape) == 0)):
            continue
        pairs = zip(variables, empty_cells[0], strict=True)
        reason = ngettext(
            "No training row has {cell}, so {effect} cannot be estimated ({count:,} empty cell). "
            "Remove the interaction, merge levels in a computed column, or use ridge.",
            "No training row has {cell}, so {effect} cannot be estimated ({count:,} empty cells). "
            "Remove the interaction, merge levels in a computed column, or use ridge.",
            len(empty_cells),
            cell=", ".join(f"{v.column} = “{v.levels[index]}”" for v, index in pairs),
            effect=effect.format_text(),
        )
        starts, ends = zip(*(part.span for part in components), strict=True)
        raise create_term_error(reason, (min(starts), max(ends)))


class _FactorBuilder:
    def __init__(self, design: Design) -> None:
        self._design, self._inputs = design, FactorSet.from_inputs(design.spec)
        self._variables = {variable.column: variable for variable in design.variables}
        self._slices = dict(
            zip(self._variables, compute_input_slices(design.variables), strict=True)
        )
        self._factors: dict[Component, tuple[Factor, ...]] = {}

    def is_category(self, component: Component) -> bool:
        name = component.plain_column
        return name is not None and self._variables[name].kind == "category"

    def is_spanned(self, effect: Effect, other: Effect) -> bool:
        """Return whether `other` is `effect`, or its interaction with more categories."""
        extra_powers = set(other.powers) - set(effect.powers)
        return set(effect.powers) <= set(other.powers) and all(
            self.is_category(component) for component, _ in extra_powers
        )

    def iterate_factors(self) -> Iterator[Factor]:
        for factors in self._factors.values():
            yield from factors

    def build_factors(self, component: Component) -> tuple[Factor, ...]:
        """Return the factors of `component`; for a category, one for every level."""
        if component not in self._factors:
            if (name := component.plain_column) is None:
                self._factors[component] = self._build_function_factors(component)
            else:
                self._factors[component] = self._build_column_factors(self._variables[name])
        return self._factors[component]

    def _build_column_factors(self, variable: Variable) -> tuple[Factor, ...]:
        factors = self._inputs.factors[self._slices[variable.column]]
        if not (variable.levels and variable.has_reference):
            return factors
        name = f"{variable.column}={variable.levels[0]}"
        reference = Factor(
            variable.without_imputation().level_conditions[0],
            name,
            name,
            Component(ColumnReference(variable.column)),
            join_operands("-", [Number(1), *(factor.argument for factor in factors)]),
        )
        return (reference, *factors)

    def _build_function_factors(self, component: Component) -> tuple[Factor, ...]:
        inputs = {name: self._inputs[self._slices[name].start] for name in component.columns}

        def substitute_columns(replacements: dict[str, Expression]) -> Expression:
            def convert_leaf(leaf: Leaf) -> Expression:
                return replacements[leaf.name] if isinstance(leaf, ColumnReference) else leaf

            return fold_expression(
                component.expression, convert_leaf, lambda name, args: create_call(name, *args)
            )

        factor = Factor(
            substitute_columns({name: source.identity for name, source in inputs.items()}),
            component.format_text({name: source.name for name, source in inputs.items()}),
            component.format_text({name: source.quoted_name for name, source in inputs.items()}),
            component,
            substitute_columns({name: source.argument for name, source in inputs.items()}),
        )
        values = evaluate_on_inputs(factor.argument, self._design.X)
        if not np.isfinite(values).all():
            self._raise_domain_error(factor, np.flatnonzero(~np.isfinite(values)))
        if not (df := component.spline_df):
            return (factor,)
        knots = choose_knots(values[self._design.get_slice(Partition.TRAIN)], df)
        if knots is None:
            reason = gettext(
                "{term} needs {count} different values in the training rows. "
                "Use fewer degrees of freedom.",
                term=factor.name,
                count=df + 1,
            )
            raise create_term_error(reason, component.span)
        spline = NaturalSpline.from_knots(knots)
        return tuple(
            replace(
                factor,
                identity=create_call("spline", factor.identity, Number(df), Number(index)),
                name=f"{factor.name}[{index + 1}]",
                quoted_name=f"{factor.quoted_name}[{index + 1}]",
                spline=spline,
                spline_index=index,
            )
            for index in range(df)
        )

    def _raise_domain_error(self, factor: Factor, invalid_rows: Ints) -> NoReturn:
        table, row_index = self._design.source.table, self._design.row_indices[invalid_rows].min()
        cells = (
            f"{name} = {table.get_column(name).format_cell(int(row_index))}"
            for name in factor.component.columns
        )
        reason = ngettext(
            "{term} has no value in row {row:,}, where {cells} ({count:,} such row in all).",
            "{term} has no value in row {row:,}, where {cells} ({count:,} such rows in all).",
            len(invalid_rows),
            term=factor.name,
            row=table.row_ids[row_index] + 1,
            cells=", ".join(cells),
        )
        raise create_term_error(reason, factor.component.span)
