"""Decide what each coefficient means, given the other terms that use its columns."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from regstudio.analysis.ratios import find_baseline_terms, get_ratio_kind
from regstudio.analysis.reference_grid import format_predictor_label
from regstudio.analysis.results import is_redundant, list_coefficient_entries
from regstudio.analysis.sentences.phrases import (
    Change,
    describe_change,
    describe_difference,
    describe_prediction,
    format_amount,
    format_fitted_label,
    get_wrapping_function,
)
from regstudio.data.computed import list_dependencies
from regstudio.data.design import Design
from regstudio.data.effects import Effect
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis
from regstudio.families.links import IDENTITY_LINK
from regstudio.formatting import join_items
from regstudio.i18n import gettext
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

_MAX_CONDITION_COUNT = 4
_ROOTS: dict[str | None, str] = {
    **dict.fromkeys(("", "sqrt", "log1p"), "0"),
    **dict.fromkeys(("log", "log10"), "1"),
    "days_since_1970": "1970-01-01",
}
"""By `get_wrapping_function`, the value of the column at which the factor is 0."""


def has_sentences(run: Run) -> bool:
    has_estimates = run.outcome not in ("diverged", "failed", "separated")
    return has_estimates and isinstance(run.estimator, HasTerms)


def describe_coefficients(run: Run) -> dict[str, str]:
    """Return a sentence by coefficient name for an ended `run`; empty unless `has_sentences`."""
    if not has_sentences(run):
        return {}
    assert isinstance(run.estimator, HasTerms)
    writer = _SentenceWriter(run.design, run.estimator.basis)
    names, sentences = run.estimator.coefficient_names, {}
    is_ratio = ~find_baseline_terms(run.estimator.basis) & bool(get_ratio_kind(run.design))
    is_ratio &= [len(product) == 1 for product in run.estimator.basis.factor_indices]
    for index, (name, entry) in enumerate(zip(names, list_coefficient_entries(run), strict=True)):
        if is_redundant(entry):
            sentences[name] = gettext("This term is redundant, and was left out.")
            continue
        sentences[name] = writer.describe_term(index, entry["value"])
        if not math.isnan(entry.get("p", math.nan)) and entry["lower"] < 0 < entry["upper"]:
            sentences[name] += " " + (
                gettext("The ratio's interval includes 1.")
                if is_ratio[index]
                else gettext("The coefficient's interval includes 0.")
            )
    return sentences


def list_sentence_lines(run: Run) -> list[str]:
    return [f"{name}: {sentence}" for name, sentence in describe_coefficients(run).items()]


class _Level(NamedTuple):
    column: str
    label: str
    reference_label: str

    @property
    def is_reference(self) -> bool:
        return self.label == self.reference_label


class _SentenceWriter:
    def __init__(self, design: Design, basis: Basis) -> None:
        self._design, self._basis = design, basis
        self._values = basis.factors.compute_values(design.X[design.get_slice(Partition.TRAIN)])
        self._minima, self._maxima = self._values.min(axis=0), self._values.max(axis=0)
        levels = {
            condition: _Level(variable.column, label, variable.levels[0])
            for variable in design.variables
            for label, condition in zip(
                variable.levels, variable.without_imputation().level_conditions, strict=True
            )
        }
        self._levels = [levels.get(factor.identity) for factor in basis.factors]
        """For each factor, the level that it indicates; None if it is numeric."""
        self._effects = {i: effect for effect, indices in basis.effects.items() for i in indices}
        self._effects_by_source: dict[str, list[Effect]] = {}
        for effect in basis.effects:
            for name in self._find_sources(effect.columns):
                self._effects_by_source.setdefault(name, []).append(effect)

    def describe_term(self, index: int, value: float) -> str:
        powers = Counter(self._basis.factor_indices[index])
        if not powers:
            return self._describe_baseline(value, None)
        if len(powers) > 1:
            return self._describe_interaction(powers, value)
        ((factor_index, exponent),) = powers.items()
        effect, factor = self._effects[index], self._basis.factors[factor_index]
        if (level := self._levels[factor_index]) is None:
            if factor.spline is not None:
                return _describe_curve(effect.columns)
            values = self._values[:, factor_index]
            change = describe_change(self._design, factor, exponent, values)
        elif self._has_every_level(effect):
            return self._describe_baseline(value, level)
        else:
            text = gettext(
                "{name} = {level} rather than {reference}",
                name=level.column,
                level=level.label,
                reference=level.reference_label,
            )
            change = Change(text, 1)
        return self._describe_main_effect(effect, change, value)

    def _describe_main_effect(self, effect: Effect, change: Change, value: float) -> str:
        sources = self._find_sources(effect.columns)
        related_effects = dict.fromkeys(
            other for name in sources for other in self._effects_by_source[name] if other != effect
        )
        difference = describe_difference(self._design, value * change.size)
        fields = {"change": change.text, "difference": difference}
        if not related_effects:
            if len(self._basis.effects) == 1:
                return gettext("{change} goes with {difference}.", **fields)
            return gettext("{change} goes with {difference}, other features being equal.", **fields)
        if not all(map(effect.is_marginal_to, related_effects)):
            # Its column cannot change without changing another term that is no interaction of it.
            if any(other.columns == effect.columns for other in related_effects):
                return _describe_curve(effect.columns)
            return gettext(
                "This does not hold alone: other terms change together with {names}.",
                names=join_items(effect.columns),
            )
        if (condition := self._find_zero_condition(related_effects, effect.columns)) is None:
            return gettext(
                "This does not hold alone: it depends on the interactions of {names}.",
                names=join_items(effect.columns),
            )
        return gettext(
            "{change} goes with {difference} where {condition}, other features being equal; "
            "elsewhere an interaction adds to it.",
            condition=condition,
            **fields,
        )

    def _describe_baseline(self, value: float, level: _Level | None) -> str:
        """Describe the intercept, or a `level` of a category that stands in for it."""
        prediction = describe_prediction(self._design, value)
        columns = () if level is None else (level.column,)
        other_effects = [effect for effect in self._basis.effects if effect.columns != columns]
        conditions = [] if level is None else [f"{level.column} = {level.label}"]
        if other_effects:
            condition = self._find_zero_condition(other_effects, columns)
            if condition is None:
                is_outside = any(map(self._excludes_zero, range(len(self._levels))))
                condition = _flag_extrapolation(gettext("every other term is 0"), is_outside)
            conditions.append(condition)
        if not conditions:
            return gettext("{prediction} for every row.", prediction=prediction)
        return gettext(
            "{prediction} where {condition}.",
            prediction=prediction,
            condition=join_items(conditions),
        )

    def _describe_interaction(self, powers: Counter[int], value: float) -> str:
        factors = self._basis.factors
        levels = [level for index in powers if (level := self._levels[index]) is not None]
        numeric = [factors[index] for index in powers if self._levels[index] is None]
        columns = [name for index in powers for name in factors[index].component.columns]
        is_multilinear = max(powers.values()) == 1 and len(set(columns)) == len(columns)
        if not is_multilinear or any(factor.spline for factor in numeric) or len(numeric) > 2:
            return gettext(
                "This does not hold alone: it is one part of the interaction of {names}.",
                names=join_items(list(dict.fromkeys(columns))),
            )
        amount = format_amount(value)
        has_link = self._design.family.link is not IDENTITY_LINK
        target = (
            format_predictor_label(self._design) if has_link else format_fitted_label(self._design)
        )
        if not numeric:
            clause = gettext("it adds {amount} to {name}", amount=amount, name=target)
        elif len(numeric) == 1:
            name = numeric[0].name
            clause = gettext("it adds {amount} to the slope of {name}", amount=amount, name=name)
        else:
            clause = gettext(
                "each unit of {other} adds {amount} to the slope of {name}",
                other=numeric[1].name,
                amount=amount,
                name=numeric[0].name,
            )
        if numeric and has_link:
            clause = gettext("{clause}, on the scale of {scale}", clause=clause, scale=target)
        if not levels:
            return gettext("This interaction does not hold alone: {clause}.", clause=clause)
        return gettext(
            "This interaction does not hold alone: where {condition}, {clause}.",
            condition=join_items([f"{level.column} = {level.label}" for level in levels]),
            clause=clause,
        )

    def _find_zero_condition(
        self, effects: Iterable[Effect], free_columns: Collection[str]
    ) -> str | None:
        """Return the values of other columns at which all terms of `effects` are 0, if simple."""
        factors, conditions = self._basis.factors, dict[str, str]()
        products = [self._basis.factor_indices[i] for e in effects for i in self._basis.effects[e]]
        zero_indices = set()
        for index in sorted({index for product in products for index in product}):
            factor, level = factors[index], self._levels[index]
            name = factor.component.columns[0]
            if name in free_columns or (level is not None and level.is_reference):
                continue
            if level is not None:
                zero = level.reference_label
            else:
                if (function := get_wrapping_function(factor)) not in _ROOTS:
                    return None
                zero = _ROOTS[function]
            if conditions.setdefault(name, zero) != zero:
                return None
            zero_indices.add(index)
        sources = [self._find_sources([name]) for name in (*conditions, *free_columns)]
        is_independent = sum(map(len, sources)) == len(set().union(*sources))
        if any(map(zero_indices.isdisjoint, products)) or not is_independent:
            return None
        if len(conditions) > _MAX_CONDITION_COUNT:
            return None
        text = join_items([f"{name} = {zero}" for name, zero in conditions.items()])
        return _flag_extrapolation(text, any(map(self._excludes_zero, zero_indices)))

    def _excludes_zero(self, factor_index: int) -> bool:
        return not self._minima[factor_index] <= 0 <= self._maxima[factor_index]

    def _has_every_level(self, effect: Effect) -> bool:
        """Return whether the main effect of a category has a term for its first level too."""
        (factor_index,) = self._basis.factor_indices[self._basis.effects[effect][0]]
        return (level := self._levels[factor_index]) is not None and level.is_reference

    def _find_sources(self, names: Iterable[str]) -> list[str]:
        """Return `names` and the numeric columns that they are computed from."""
        columns = list_dependencies(self._design.source.table, names := list(names))
        return [c.name for c in columns if c.name in names or c.kind == "number"]


def _flag_extrapolation(condition: str, is_outside: bool) -> str:
    return (
        gettext("{condition} (outside the data)", condition=condition) if is_outside else condition
    )


def _describe_curve(names: tuple[str, ...]) -> str:
    return gettext(
        "This does not hold alone: it is one part of the curve in {names}.", names=join_items(names)
    )
