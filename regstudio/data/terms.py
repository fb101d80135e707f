"""A linear model's terms, and the conversion between its parameters and its coefficients."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import comb, prod
from typing import Any

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design, check_design_size
from regstudio.data.effects import Effect
from regstudio.data.factors import FactorSet
from regstudio.data.model_spec import ModelSpec, Term
from regstudio.data.partitions import Partition
from regstudio.data.scaling import Scaler, fit_scalers
from regstudio.data.term_expansion import Product, expand_degree, expand_effects
from regstudio.data.term_parser import create_term_error, parse_terms
from regstudio.i18n import gettext
from regstudio.memo import memoize, memoize_per_degree


@dataclass(frozen=True)
class TermSpec:
    """The options that select a linear model's terms."""

    degree: int = 1
    interactions: bool = False
    intercept: bool = True
    terms: str = ""
    """The text of stated effects, which replace `degree` and `interactions`."""


@dataclass(frozen=True, eq=False)
class Basis:
    """The scaled terms: factors are standardized, multiplied, and standardized again.

    The optimizer's parameters multiply the columns of `build_matrix` to give the scaled target.
    Coefficients describe the same model in the user's units.
    """

    spec: ModelSpec
    factors: FactorSet
    factor_indices: tuple[Product, ...]
    """For each term, the `factors` that it multiplies."""
    factor_scaler: Scaler
    power_scaler: Scaler
    target_scaler: Scaler

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(
            Term.from_factors(self.factors[index].identity for index in indices)
            for indices in self.factor_indices
        )

    @cached_property
    def effects(self) -> Mapping[Effect, tuple[int, ...]]:
        """The indices of each effect's terms. The intercept belongs to no effect."""
        effects: dict[Effect, list[int]] = {}
        for term_index, indices in enumerate(self.factor_indices):
            if indices:
                effect = Effect.from_components(self.factors[i].component for i in indices)
                effects.setdefault(effect, []).append(term_index)
        return {effect: tuple(indices) for effect, indices in effects.items()}

    def format_effect(self, effect: Effect) -> str:
        """Return the name of `effect`, with the transforms of its columns."""
        return effect.format_text({v.column: v.label for v in self.spec.variables})

    @cached_property
    def factor_names(self) -> tuple[str, ...]:
        """The factors' names, quoted if two terms would otherwise have the same name."""
        names = tuple(factor.name for factor in self.factors)
        is_ambiguous = len(set(self.format_terms(names))) < len(self.factor_indices)
        return tuple(factor.quoted_name for factor in self.factors) if is_ambiguous else names

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        return self.format_terms(self.factor_names)

    @cached_property
    def degree(self) -> int:
        return max(map(len, self.factor_indices))

    @cached_property
    def has_intercept(self) -> bool:
        """Whether the first term is the intercept."""
        return not self.factor_indices[0]

    @cached_property
    def is_shiftable(self) -> Bools:
        """For each factor, whether subtracting a constant from it leaves the same model.

        It does if, wherever the factor occurs, the term without it is present too.
        """
        mask, products = np.full(len(self.factors), self.has_intercept), set(self.factor_indices)
        for indices in products:
            for position, index in enumerate(indices):
                mask[index] &= indices[:position] + indices[position + 1 :] in products
        return mask

    @cached_property
    def rounding_errors(self) -> Floats:
        """A bound on each scaled term's rounding error, which grows with the inputs' offsets."""
        errors = np.finfo(float).eps * np.abs(self.factor_scaler.center) / self.factor_scaler.scale
        return np.array([errors[list(indices)].sum() for indices in self.factor_indices])

    def format_terms(self, factor_names: Sequence[str]) -> tuple[str, ...]:
        return tuple(_format_term(indices, factor_names) for indices in self.factor_indices)

    def build_matrix(self, X: Floats) -> Floats:
        """Return the (rows, terms) matrix for inputs `X` in the user's units."""
        matrix = np.empty((len(X), len(self.factor_indices)), order="F")
        self.write_matrix(X, matrix)
        return matrix

    def write_matrix(self, X: Floats, matrix: Floats) -> None:
        """Fill `matrix` with the terms of `X`."""
        X = self.factors.compute_values(X)
        if self.degree <= 1:
            start = int(self.has_intercept)
            matrix[:, :start] = 1
            self.factor_scaler.transform(X, out=matrix[:, start:])
            return
        scaled = self.factor_scaler.transform(X)
        order = sorted(range(len(self.factor_indices)), key=self.factor_indices.__getitem__)
        columns = _iterate_products(scaled, [self.factor_indices[index] for index in order])
        for index, column in zip(order, columns, strict=True):
            matrix[:, index] = column
        self.power_scaler.transform(matrix, out=matrix)

    def predict(self, parameters: Floats, X: Floats) -> Floats:
        if self.degree > 1:
            return self.target_scaler.inverse_transform(self.build_matrix(X) @ parameters)
        start = int(self.has_intercept)
        scaler = self.factor_scaler
        sums = (self.factors.compute_values(X) - scaler.center) @ (
            parameters[start:] / scaler.scale
        )
        return self.target_scaler.inverse_transform(sums + parameters[0] if start else sums)

    def to_coefficients(self, parameters: Floats) -> Floats:
        """Convert `parameters` (..., terms) to the user's units."""
        converted: Floats = np.matvec(self.unscaling_matrix, parameters) + self._offset
        return converted

    def to_parameters(self, coefficients: Floats) -> Floats:
        """Invert `to_coefficients`."""
        converted: Floats = np.matvec(self.scaling_matrix, coefficients - self._offset)
        return converted

    @cached_property
    def unscaling_matrix(self) -> Floats:
        """The Jacobian of the coefficients (rows) with respect to the parameters (columns)."""
        return self._compute_conversion(np.zeros_like(self.factor_scaler.center))

    def compute_coefficients_about(self, origin: Floats, parameters: Floats) -> Floats:
        """Return the coefficients of the same terms in `x − origin`; 0 unless `is_shiftable`."""
        return self._compute_conversion(origin) @ parameters + self._offset

    def _compute_conversion(self, origin: Floats) -> Floats:
        center, scale = self.factor_scaler.center, self.factor_scaler.scale
        matrix = self._build_expansion_matrix((origin - center) / scale, 1 / scale)
        if self.has_intercept:
            matrix[0] -= self.power_scaler.center
        return matrix / self.power_scaler.scale * self.target_scaler.scale

    @cached_property
    def scaling_matrix(self) -> Floats:
        """The inverse of `unscaling_matrix`, built directly because inverting it loses digits."""
        matrix = self._build_expansion_matrix(self.factor_scaler.center, self.factor_scaler.scale)
        if self.has_intercept:
            matrix[0] += self.power_scaler.center @ matrix
        return matrix * self.power_scaler.scale[:, None] / self.target_scaler.scale

    @cached_property
    def _offset(self) -> Floats:
        return np.array(
            [0.0 if term else self.target_scaler.center[0] for term in self.factor_indices]
        )

    def _build_expansion_matrix(self, shift: Floats, factor: Floats) -> Floats:
        """Return the matrix whose column j is the expansion of term j of `shift` + `factor`·x."""
        matrix = np.zeros((len(self.factor_indices), len(self.factor_indices)))
        for row, column, value in expand_terms(self.factor_indices, list(shift), list(factor)):
            matrix[row, column] = value
        return matrix


def expand_terms(
    factor_indices: Sequence[tuple[int, ...]], shift: list[Any], factor: list[Any]
) -> Iterator[tuple[int, int, Any]]:
    """Yield (i, j, the coefficient of term i of x in term j of `shift` + `factor`·x).

    This is the binomial theorem, for floats or exact fractions.
    """
    term_indices = {indices: index for index, indices in enumerate(factor_indices)}
    for column, indices in enumerate(factor_indices):
        powers = Counter(indices)
        for exponents in product(*(range(power + 1) for power in powers.values())):
            pairs = list(zip(powers.items(), exponents, strict=True))
            lower_indices = tuple(i for (i, _), k in pairs for _ in range(k))
            if lower_indices in term_indices:
                factors = (comb(n, k) * factor[i] ** k * shift[i] ** (n - k) for (i, n), k in pairs)
                yield term_indices[lower_indices], column, prod(factors)


@memoize
def parse_effects(design: Design, text: str) -> tuple[Effect, ...]:
    """Parse the option `terms` for a design that `PolynomialEstimator.prepare_dataset` gave."""
    effects = parse_terms(text, design.source.table, design.source.setup)
    features = {variable.column for variable in design.variables}
    for component in (component for effect in effects for component in effect.components):
        if not features.issuperset(component.columns):
            raise create_term_error(gettext("This term is not of the features."), component.span)
    return effects


@memoize_per_degree
def build_basis(design: Design, term_spec: TermSpec, standardize: bool) -> Basis:
    factors, products = _expand_term_spec(design, term_spec)
    # Without an intercept, shifting a factor would change the model, so nothing is centered.
    input_scaler, target_scaler = fit_scalers(design, standardize, term_spec.intercept)
    factor_scaler, power_scaler = map(Scaler.create_identity, (len(factors), len(products)))
    basis = Basis(design.spec, factors, products, factor_scaler, power_scaler, target_scaler)
    if not standardize:
        return basis
    values = factors.compute_values(design.X[design.get_slice(Partition.TRAIN)])
    scaler = input_scaler if factors.is_identity else Scaler.fit(values.T, term_spec.intercept)
    factor_scaler.center[:] = np.where(basis.is_shiftable, scaler.center, 0)
    factor_scaler.scale[:] = scaler.scale
    if basis.degree > 1:
        scaled = factor_scaler.transform(values, out=None if factors.is_identity else values)
        is_standard = factor_scaler.center == scaler.center
        pending = [
            index
            for index, indices in enumerate(products)
            if len(indices) > 1 or (indices and not is_standard[indices[0]])
        ]
        pending.sort(key=products.__getitem__)
        columns = _iterate_products(scaled, [products[index] for index in pending])
        scaler = Scaler.fit(columns, term_spec.intercept)
        power_scaler.center[pending], power_scaler.scale[pending] = scaler.center, scaler.scale
    return basis


def _expand_term_spec(design: Design, spec: TermSpec) -> tuple[FactorSet, tuple[Product, ...]]:
    if spec.terms:
        effects = parse_effects(design, spec.terms)
        factors, products = expand_effects(design, effects, spec.intercept)
        if not (products or spec.intercept):
            reason = gettext("Without the intercept, this model has no term.")
            raise create_term_error(reason, (0, len(spec.terms)))
    else:
        factors = FactorSet.from_inputs(design.spec)
        products = expand_degree(design, spec.degree, spec.interactions)
        check_design_size(len(design.y), len(products) + spec.intercept, "degree")
    return factors, ((), *products) if spec.intercept else tuple(products)


def _iterate_products(X: Floats, products: Sequence[Product]) -> Iterator[Floats]:
    """Yield each product of columns of `X`, continuing from the previous one if that is a prefix.

    If `products` is sorted, each power therefore takes one multiplication.
    """
    prefix: Product = ()
    for indices in products:
        if not prefix or indices[: len(prefix)] != prefix:
            prefix, column = indices[:1], X[:, indices[0]] if indices else np.ones(len(X))
        for index in indices[len(prefix) :]:
            column = column * X[:, index]
        prefix = indices
        yield column


def _format_term(indices: tuple[int, ...], factor_names: Sequence[str]) -> str:
    powers = (
        factor_names[index] + (f"^{exponent}" if exponent > 1 else "")
        for index, exponent in Counter(indices).items()
    )
    return "·".join(powers) or "intercept"
