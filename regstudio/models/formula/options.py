"""The formula model's options, and the symbol table of a dataset."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from regstudio.data.roles import assign_roles
from regstudio.data.setup import Dataset
from regstudio.expression.compiled import CompiledExpression
from regstudio.expression.tokens import ExpressionError, quote_column_name, tokenize_expression
from regstudio.i18n import gettext
from regstudio.models.formula.parser import SymbolTable, parse_formula
from regstudio.models.formula.templates import build_linear_formula, make_unique_name
from regstudio.options import declare_option
from regstudio.training.linearization import InferenceOptions
from regstudio.training.settings import DescentOptions, ModelOptions, declare_descent_option


@dataclass(frozen=True)
class _CurveOptions(ModelOptions):
    formula: str = declare_option(
        "",
        gettext("Formula"),
        gettext(
            "The curve to fit, such as a*exp(-b*x)+c. Write columns by name, or x for the only "
            "feature; every other name is a parameter."
        ),
        placeholder=gettext("a straight line"),
        group="model",
    )
    start: str = declare_option(
        "",
        gettext("Start"),
        gettext(
            "Starting values, such as a=1, b=0.5. Any that you leave out are found from the data."
        ),
        placeholder=gettext("automatic"),
        group="model",
    )
    bounds: str = declare_option(
        "",
        gettext("Bounds"),
        gettext("Limits on the parameters, such as a>0, 0<b<5."),
        placeholder=gettext("none"),
        group="model",
    )
    solver: str = declare_option(
        "exact",
        gettext("Fit by"),
        gettext("A trust-region solver needs few steps. Gradient descent shows every small one."),
        choices={"exact": gettext("Trust region"), "descent": gettext("Gradient descent")},
        group="model",
    )


@dataclass(frozen=True)
class FormulaOptions(InferenceOptions, DescentOptions, _CurveOptions):
    tolerance: float = declare_descent_option(
        1e-9,
        gettext("Tolerance"),
        gettext(
            "Converged means that the curve is this close to the best one, as a share of the "
            "target's spread."
        ),
        exclusive_minimum=0,
        maximum=0.5,
        is_applicable=lambda options: options.is_iterative and options.loss == "mse",
    )

    @property
    def is_iterative(self) -> bool:
        """Whether the descent options apply. The trust-region solver has no options."""
        return self.solver == "descent"

    def with_renamed_column(self, old_name: str, new_name: str, columns: Sequence[str]) -> Self:
        """Return the options with `old_name`, which is one of `columns`, renamed to `new_name`."""
        try:
            tokens = tokenize_expression(self.formula, columns)
        except ExpressionError:
            return self
        text, is_parameter = self.formula, old_name in parse_start_names(self.start)
        # A parameter named `new_name` is renamed, or it would resolve to the column.
        reserved_names = {new_name, *columns, *(token.text for token in tokens)}
        parameter_name = make_unique_name(new_name, reserved_names)
        for token in reversed(tokens):
            if token.text == old_name and (
                token.kind == "quoted" or (token.kind == "column" and not is_parameter)
            ):
                text = text[: token.start] + quote_column_name(new_name) + text[token.end :]
            elif token.text == new_name and token.kind == "name" and new_name not in ("x", "X"):
                text = text[: token.start] + parameter_name + text[token.end :]

        def rename_parameter(option_text: str) -> str:
            pattern = rf"(?<![\w.]){re.escape(new_name)}(?![\w.])"
            return re.sub(pattern, lambda _: parameter_name, option_text)

        if parameter_name not in text:
            return self.with_values(formula=text)
        return self.with_values(
            formula=text, start=rename_parameter(self.start), bounds=rename_parameter(self.bounds)
        )


def parse_start_names(start: str) -> set[str]:
    return {entry.rpartition("=")[0].strip() for entry in start.split(",")}


def build_symbol_table(source: Dataset, options: FormulaOptions) -> SymbolTable:
    table, roles = source.table, assign_roles(source.table, source.setup)
    return SymbolTable(
        table.column_names,
        roles.features,
        {column.name for column in table.columns if column.labels is not None},
        roles.target,
        parse_start_names(options.start),
    )


def read_formula(source: Dataset, options: FormulaOptions) -> CompiledExpression:
    """Compile `options.formula` or, if it is blank, a linear formula in the numeric features."""
    symbols = build_symbol_table(source, options)
    text = options.formula if options.formula.strip() else build_linear_formula(symbols)
    return parse_formula(text, symbols)
