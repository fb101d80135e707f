"""Synthetic data: y = f(x) plus Gaussian noise, with x uniform on an interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from regstudio.arrays import Floats, freeze_array
from regstudio.data.design import Design
from regstudio.data.table import Column, Table
from regstudio.errors import InputError
from regstudio.expression.catalog import resolve_function_name
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.parser import parse_expression
from regstudio.expression.scope import Scope
from regstudio.expression.tokens import (
    ExpressionError,
    Token,
    create_token_error,
    tokenize_expression,
)
from regstudio.expression.tree import ColumnReference, Expression, create_call
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.options import Options, declare_option

MAX_ROW_COUNT = 1_000_000
GRID_POINT_COUNT = 200
_MAX_BOUND = 10**12
_MAX_FORMULA_VALUE = 1e100
"""Squared errors of larger values could overflow."""


@dataclass(frozen=True)
class GeneratorOptions(Options):
    """Construction raises `InputError`, attributed to an option, unless the values are valid."""

    formula: str = declare_option(
        "sin(2*pi*x)", gettext("Formula"), gettext("The true curve, as a function of x.")
    )
    x_min: float = declare_option(
        0.0,
        gettext("Minimum x"),
        gettext("x is drawn uniformly between its minimum and its maximum."),
        minimum=-_MAX_BOUND,
        maximum=_MAX_BOUND,
    )
    x_max: float = declare_option(
        1.0,
        gettext("Maximum x"),
        gettext("x is drawn uniformly between its minimum and its maximum."),
        minimum=-_MAX_BOUND,
        maximum=_MAX_BOUND,
    )
    noise: float = declare_option(
        0.3,
        gettext("Noise σ"),
        gettext("The standard deviation of the Gaussian noise that is added to the formula."),
        minimum=0,
        maximum=_MAX_BOUND,
    )
    row_count: int = declare_option(
        40, gettext("Rows"), gettext("The sample size."), minimum=2, maximum=MAX_ROW_COUNT
    )
    seed: int = declare_option(
        0,
        gettext("Seed"),
        gettext("The same seed gives the same rows."),
        minimum=0,
        maximum=2**31 - 1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.x_max <= self.x_min:
            raise InputError(gettext("Maximum x must be above minimum x."), "x_max")
        self.evaluate_formula(self.x_grid)

    @cached_property
    def expression(self) -> Expression:
        try:
            tokens = tokenize_expression(self.formula, ())
            if [token.text for token in tokens[:2]] == ["y", "="]:
                return parse_expression(tokens[2:], _GeneratorScope(), previous_token=tokens[1])
            return parse_expression(tokens, _GeneratorScope())
        except ExpressionError as error:
            error.option_name = "formula"
            raise

    @cached_property
    def x_grid(self) -> Floats:
        """Midpoints of equal cells, so that a mean over them is an expectation over x."""
        fractions = (np.arange(GRID_POINT_COUNT) + 0.5) / GRID_POINT_COUNT
        return freeze_array(self.x_min + (self.x_max - self.x_min) * fractions)

    def evaluate_formula(self, x: Floats) -> Floats:
        """Return f(`x`), or raise `InputError` if a value is undefined or too large."""
        y: Floats = evaluate_expression(self.expression, lambda _: x) + np.zeros(len(x))
        if (is_invalid := ~(np.abs(y) < _MAX_FORMULA_VALUE)).any():
            message = gettext(
                "The formula is undefined or too large at x = {x}. Change it or the range of x.",
                x=format_number(float(x[is_invalid.argmax()])),
            )
            raise InputError(message, "formula")
        return y

    def draw_sample(self, sample_index: int = 0) -> GeneratedSample:
        """Draw `row_count` rows. Each `sample_index` has an independent random stream."""
        generator = np.random.default_rng([self.seed, sample_index])
        x = generator.uniform(self.x_min, self.x_max, self.row_count)
        y = self.evaluate_formula(x) + generator.normal(0, self.noise, self.row_count)
        return GeneratedSample(self, freeze_array(x), freeze_array(y))


@dataclass(frozen=True, eq=False)
class GeneratedSample:
    """The values as they were drawn, by row id, against which later edits are detected."""

    options: GeneratorOptions
    x: Floats
    y: Floats


class _GeneratorScope(Scope):
    @override
    def resolve_name(self, token: Token, next_token: Token) -> Expression:
        name = token.text
        if name in ("x", "X"):
            return ColumnReference("x")
        if name in ("pi", "π", "e"):
            return create_call("e" if name == "e" else "pi")
        if resolve_function_name(name):
            reason = gettext("{name} needs brackets, as in {name}(x).", name=name)
        else:
            reason = gettext("“{name}” is not defined. Use x, numbers, pi and e.", name=name)
        raise create_token_error(reason, token)


def generate_table(options: GeneratorOptions) -> Table:
    sample = options.draw_sample()
    return Table(
        gettext("Generated data"),
        (Column("x", "number", sample.x), Column("y", "number", sample.y)),
        np.arange(options.row_count),
        options.row_count,
        generated_sample=sample,
    )


@memoize
def find_generator(design: Design) -> GeneratorOptions | None:
    """Return the generator whose formula is the true mean of `design.y`, if there is one.

    Every row of `design` must hold its generated x, as the only feature, and its generated y.
    Values are compared, not names, so a renamed column keeps its generator.
    """
    table = design.source.table
    sample = table.generated_sample
    if sample is None or len(design.variables) != 1 or design.target.transform is not None:
        return None
    if design.source.setup.where:
        return None  # A fresh sample would also cover the values that the filter removes.
    feature = table.get_column(design.variables[0].column)
    if feature.kind != "number" or design.row_ids.max() >= len(sample.x):
        return None
    has_same_x = np.array_equal(feature.values[design.row_indices], sample.x[design.row_ids])
    has_same_y = np.array_equal(design.y, sample.y[design.row_ids])
    return sample.options if has_same_x and has_same_y else None


def encode_x_grid(design: Design, generator: GeneratorOptions) -> Floats:
    """Return `generator.x_grid` after the transform of the feature of `design`."""
    variable = design.variables[0]
    return variable.encode_column(Column(variable.column, "number", generator.x_grid))
