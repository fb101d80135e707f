"""The base classes of the models that are a linear combination of terms."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.factors import FactorSet
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset
from regstudio.data.term_editing import rename_term_column
from regstudio.data.term_parser import MAX_DEGREE, parse_terms
from regstudio.data.terms import Basis, TermSpec, build_basis
from regstudio.formatting import format_number, quote_names
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.rounding import compute_extent, count_digits
from regstudio.options import declare_option
from regstudio.slider_scale import SliderScale
from regstudio.training.estimator import Estimator, Predictor
from regstudio.training.protocols import EquationTerms
from regstudio.training.recording import Track
from regstudio.training.settings import ModelOptions

_MAX_EXTRA_DIGITS = 3
_MAX_LABEL_LENGTH = 60
_RESET_START = {"start": ""}
"""Starting values are valid only for one set of terms."""


@dataclass(frozen=True)
class TermOptions(ModelOptions):
    degree: int = declare_option(
        1,
        gettext("Degree"),
        gettext("The highest power of each feature: 1 is a line, 2 a parabola."),
        minimum=1,
        maximum=MAX_DEGREE,
        slider=SliderScale(1, MAX_DEGREE),
        group="model",
        is_applicable=lambda options: not options.terms,
        implied_values=_RESET_START,
    )
    interactions: bool = declare_option(
        False,
        gettext("Interactions"),
        gettext("Also multiply different features together, up to the degree."),
        group="model",
        is_applicable=lambda options: options.degree > 1 and not options.terms,
        implied_values=_RESET_START,
    )
    intercept: bool = declare_option(
        True,
        gettext("Intercept"),
        gettext(
            "Include a constant term. Without it the fit passes through the origin or, with a "
            "category, has a coefficient for every level."
        ),
        implied_values=_RESET_START,
    )
    terms: str = declare_option(
        "",
        gettext("Terms"),
        gettext(
            "The model's terms, in place of the features and the degree: a + b; a:b (a product); "
            "a*b (both and their product); x^2; log(x); spline(x, 4)."
        ),
        placeholder=gettext("the features"),
        group="hidden",
        implied_values=_RESET_START,
    )

    @property
    def term_spec(self) -> TermSpec:
        if self.terms:
            return TermSpec(intercept=self.intercept, terms=self.terms)
        return TermSpec(self.degree, self.interactions and self.degree > 1, self.intercept)

    def with_renamed_column(self, old_name: str, new_name: str, columns: Sequence[str]) -> Self:
        terms = rename_term_column(self.terms, old_name, new_name, columns)
        return self if terms == self.terms else self.with_implied_values(terms=terms)


@dataclass(frozen=True)
class MeansOptions(ModelOptions):
    means: str = declare_option(
        "",
        gettext("Adjusted means"),
        gettext(
            "A category whose levels are compared at the same values of the other features, with "
            "Tukey's pairwise contrasts."
        ),
        placeholder=gettext("none"),
        group="hidden",
    )

    def with_renamed_column(self, old_name: str, new_name: str, columns: Sequence[str]) -> Self:
        options = super().with_renamed_column(old_name, new_name, columns)
        return options.with_implied_values(means=new_name) if self.means == old_name else options


class PolynomialEstimator[OptionsT: TermOptions](Estimator[OptionsT]):
    @classmethod
    def prepare_dataset(cls, source: Dataset, options: OptionsT) -> Dataset:
        categories = {column.name for column in source.table.columns if column.kind == "category"}
        has_levels = bool(categories)
        if options.terms:
            effects = parse_terms(options.terms, source.table, source.setup)
            features = tuple(dict.fromkeys(name for effect in effects for name in effect.columns))
            setup = source.setup.with_values(features=features)
            source = replace(source, setup=setup, allows_no_features=not features)
            has_levels = any(categories.issuperset(effect.columns) for effect in effects)
        if options.intercept or not has_levels:
            return source
        return replace(source, encodes_all_levels=True)

    def format_method_label(self, method: str) -> str:
        """Return the label `method`, after the stated terms or a degree above 1."""
        if self.options.terms:
            terms = textwrap.shorten(self.options.terms, _MAX_LABEL_LENGTH, placeholder=" …")
            return gettext("{terms}, {method}", terms=terms, method=method)
        if self.options.degree == 1:
            return method
        return gettext("degree {degree}, {method}", degree=self.options.degree, method=method)

    @property
    def term_spec(self) -> TermSpec:
        return self.options.term_spec

    @cached_property
    def basis(self) -> Basis:
        return build_basis(self.design, self.options.term_spec, self.is_standardized)

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        return self.basis.term_names

    @property
    def coefficient_symbols(self) -> tuple[str, ...]:
        basis = self.basis
        if basis.factors.is_identity and basis.factor_indices in (((), (0,)), ((0,),)):
            return ("b", "w")[-len(self.coefficient_names) :]
        return self.coefficient_names

    @property
    def notes(self) -> tuple[str, ...]:
        # Only a run from a format 1 project has a reference level without an intercept.
        reference_levels = [
            f"{variable.column}={variable.levels[0]}"
            for variable in self.design.variables
            if len(variable.levels) > 1
        ]
        if self.has_constant or self.options.terms or not reference_levels:
            return ()
        note = gettext(
            "This run holds the fit at 0 for {levels} where the other features are 0. "
            "Train again to give every level a coefficient.",
            levels=quote_names(reference_levels),
        )
        return (note,)

    @property
    def has_constant(self) -> bool:
        """Whether the terms can fit a constant, through an intercept or a category's levels."""
        return self.options.intercept or self.design.has_implicit_intercept

    def precompute_properties(self) -> None:
        super().precompute_properties()
        _ = self.term_magnitudes

    def compute_coefficients(self, parameters: Floats) -> Floats:
        return self.basis.to_coefficients(parameters)

    def build_predictor(self, parameters: Floats, series: Mapping[str, Track]) -> Predictor:
        return partial(self.basis.predict, parameters)

    @cached_property
    def term_magnitudes(self) -> Floats:
        """Each term's largest absolute value over the training range."""
        return self._compute_magnitudes(np.zeros(len(self.basis.factors)))

    def _compute_magnitudes(self, origin: Floats) -> Floats:
        minimum, maximum = _compute_factor_range(self.design, self.basis.factors)
        maxima = np.maximum(origin - minimum, maximum - origin).tolist()
        products = [math.prod(maxima[i] for i in indices) for indices in self.basis.factor_indices]
        return np.array(products, float)

    def _choose_origin(self) -> Floats:
        """Return a round number near the middle of each factor's range; 0 for a 0/1 factor."""
        minimum, maximum = _compute_factor_range(self.design, self.basis.factors)
        origin = [
            round((low + high) / 2, 1 - math.floor(math.log10(high - low)))
            if low < high and (low, high) != (0, 1)
            else 0.0
            for low, high in zip(minimum.tolist(), maximum.tolist(), strict=True)
        ]
        return np.where(self.basis.is_shiftable, origin, 0)

    def compute_equation_terms(self, parameters: Floats, digits: int) -> EquationTerms:
        basis, design, names, origin = self.basis, self.design, self.coefficient_names, None
        with np.errstate(all="ignore"):
            values = self.compute_coefficients(parameters)
            predictions = basis.predict(parameters, compute_extent(design).probe_rows)
        digit_counts = count_digits(design, values, self.term_magnitudes, predictions, digits)
        if (
            digit_counts.max() > digits + _MAX_EXTRA_DIGITS
            and basis.degree > 1
            and self.options.intercept
        ):
            # The terms cancel, as powers of years do. Powers of x − origin do not.
            origin = self._choose_origin()
            values = basis.compute_coefficients_about(origin, parameters)
            magnitudes = self._compute_magnitudes(origin)
            digit_counts = count_digits(design, values, magnitudes, predictions, digits)
            inputs = [_format_shift(*pair) for pair in zip(basis.factor_names, origin, strict=True)]
            names = basis.format_terms(inputs)
        return EquationTerms(tuple(names), values, digit_counts, origin)

    def format_equation(self, parameters: Floats, digits: int) -> str:
        """Format as y = w·x + b, with more than `digits` where needed to reproduce the fit."""
        names, values, digit_counts, _ = self.compute_equation_terms(parameters, digits)
        terms = zip(self.basis.terms, names, values, digit_counts, strict=True)
        summands = [
            format_number(value, digit_count)
            + (f"·[{name}]" if "=" in name else f"·{name}" if term else "")
            for term, name, value, digit_count in sorted(terms, key=lambda entry: not entry[0])
            # In descent, 0 is an intermediate value; in a solution, it marks an omitted term.
            if value or self.plan
        ] or ["0"]
        signed_summands = (
            f"− {text[1:]}" if text[0] == "−" else f"+ {text}" for text in summands[1:]
        )
        response = self.design.family.link.format_response(self.design.target.mean_label)
        return " ".join([response, "=", summands[0], *signed_summands])


def _compute_factor_range(design: Design, factors: FactorSet) -> tuple[Floats, Floats]:
    """Return the minima and the maxima of `factors` over the training rows."""
    if factors.is_identity:
        return compute_extent(design).minimum, compute_extent(design).maximum
    return _compute_function_range(design, factors)


@memoize
def _compute_function_range(design: Design, factors: FactorSet) -> tuple[Floats, Floats]:
    values = factors.compute_values(design.X[design.get_slice(Partition.TRAIN)])
    return values.min(axis=0), values.max(axis=0)


def _format_shift(name: str, origin: float) -> str:
    sign = "−" if origin > 0 else "+"
    return (
        f"({name} {sign} {np.format_float_positional(abs(origin), trim='-')})" if origin else name
    )


def get_term_spec(estimator: Estimator[Any]) -> TermSpec:
    """Return the terms of the least-squares baseline: those of `estimator`, or linear terms."""
    return estimator.options.term_spec if isinstance(estimator.options, TermOptions) else TermSpec()
