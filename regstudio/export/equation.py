"""A fitted equation at full precision, as plain text, LaTeX, a spreadsheet formula or Python."""

import keyword
import math
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regstudio.analysis.computed_inputs import list_required_names
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.prediction import has_medians
from regstudio.analysis.smearing import Smearing
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.encoding import Variable
from regstudio.data.factors import create_input_symbol
from regstudio.errors import InputError
from regstudio.export.definitions import (
    append_definitions,
    format_provenance_comments,
    format_spreadsheet_comment,
    parse_arithmetic_definitions,
)
from regstudio.export.links import format_inverse_link, list_link_imports
from regstudio.export.spreadsheet import deduplicate_names
from regstudio.expression.operation import Notation, Precedence
from regstudio.expression.printer import Fragment, format_expression, format_literal
from regstudio.expression.tree import (
    ColumnReference,
    Expression,
    Leaf,
    Number,
    Parameter,
    Text,
    create_call,
    join_operands,
)
from regstudio.families.links import IDENTITY_LINK
from regstudio.i18n import gettext
from regstudio.training.protocols import compute_coefficients
from regstudio.training.run import Run

NOTATIONS: dict[Notation, tuple[str, str]] = {
    "plain": (gettext("Plain text"), ".txt"),
    "latex": ("LaTeX", ".tex"),
    "spreadsheet": (gettext("Spreadsheet formula"), ".formula"),
    "python": ("Python", ".py"),
}
"""The label and the file suffix of each notation."""
RhsFormatter = Callable[[Any, Floats, Notation, Sequence[Fragment]], str]
"""(estimator, parameters, notation, printed inputs) -> the right-hand side."""
_BoundRhsFormatter = Callable[[Sequence[Fragment]], str]

_MAX_FORMULA_LENGTH = 8_192
_MAX_INLINED_LENGTH = 400
"""A spreadsheet formula reads a computed column's own cell if its definition is longer."""
_SPREADSHEET_DIGITS = 15
_RELATIVE_TOLERANCE = 1e-9
"""The allowed error of an equation's predictions, as a fraction of the target's range."""
_PYTHON_LINE_WIDTH = 72
_POLYNOMIAL_TEMPLATES = {
    "plain": {"*": "{}*{}", "-": "{} - {}"},
    "latex": {"*": r"{}\,{}"},
    "python": {"^": "{}**{}"},
}
_FITTED_VALUE = Parameter("fitted")


def format_equation(run: Run, step: int, format_rhs: RhsFormatter, notation: Notation) -> str:
    estimator, parameters = run.estimator, run.get_parameters(step)
    if not np.isfinite(compute_coefficients(estimator, parameters)).all():
        raise InputError(
            gettext("At this step the coefficients have overflowed. Choose an earlier one.")
        )
    format_fit = partial(format_rhs, estimator, parameters, notation)
    if notation in ("plain", "latex"):
        equation = _format_display_equation(run.design, format_fit, notation)
        return append_definitions(equation, run.design, notation)
    format_predictor = _format_spreadsheet if notation == "spreadsheet" else _format_python
    return format_predictor(run.design, format_fit, get_fit_result(run, step).smearing)


def format_formula_rhs(
    estimator: Any, parameters: Floats, notation: Notation, inputs: Sequence[Fragment]
) -> str:
    values = [format_literal(value, notation) for value in parameters]
    return str(estimator.expression.format_source(notation, values, inputs))


def format_polynomial_rhs(
    estimator: Any, parameters: Floats, notation: Notation, inputs: Sequence[Fragment]
) -> str:
    """Print the terms that have a non-zero coefficient, in order but with the intercept last."""
    basis, coefficients = estimator.basis, compute_coefficients(estimator, parameters)
    symbols: list[Leaf] = [create_input_symbol(index) for index in range(len(inputs))]
    factors = [factor.definition for factor in basis.factors]
    if _has_cancellation(estimator, parameters):
        coefficients = basis.compute_coefficients_about(basis.factor_scaler.center, parameters)
        factors = [
            create_call("+", factor, Number(-center)) if center else factor
            for factor, center in zip(factors, basis.factor_scaler.center, strict=True)
        ]
    summands = []
    terms = zip(basis.factor_indices, coefficients, strict=True)
    for indices, coefficient in sorted(terms, key=lambda term: not term[0]):
        powers = (
            create_call("^", factors[index], Number(exponent)) if exponent > 1 else factors[index]
            for index, exponent in Counter(indices).items()
        )
        if coefficient:
            summands.append(join_operands("*", [Number(coefficient), *powers]))
    polynomial = join_operands("+", summands or [Number(0)])
    substitutions = dict(zip(symbols, inputs, strict=True))
    templates = _POLYNOMIAL_TEMPLATES.get(notation)
    return format_expression(polynomial, notation, substitutions, templates).text


def build_mean_expression(smearing: Smearing) -> Expression:
    """Return `smearing.compute_mean` as an expression whose only symbol is the fitted value."""
    if smearing.transform is None:
        return _FITTED_VALUE
    shifted = create_call("+", _FITTED_VALUE, Number(smearing.shift))
    square = create_call("^", create_call("max", shifted, Number(0)), Number(2))
    return {
        "log": create_call("exp", shifted),
        "sqrt": create_call("+", square, Number(smearing.variance)),
    }[smearing.transform]


def to_identifiers(names: Sequence[str], reserved: Sequence[str] = ()) -> list[str]:
    """Convert `names` to distinct Python identifiers that are not in `reserved`."""

    def to_identifier(name: str) -> str:
        characters = (
            character if f"_{character}".isidentifier() else " "
            for character in unicodedata.normalize("NFKC", name)
        )
        text = "_".join("".join(characters).split())
        text = text if text.isidentifier() else f"x_{text}"
        return text + "_" * (keyword.iskeyword(text) or text.startswith("__"))

    return deduplicate_names([*reserved, *map(to_identifier, names)])[len(reserved) :]


def format_inputs(variable: Variable, notation: Notation, column_code: str) -> list[Fragment]:
    """Print the inputs of `variable`, with `column_code` as the reference to its raw column."""
    return _format_expressions(variable, variable.input_expressions, notation, column_code)


def _format_expressions(
    variable: Variable, expressions: Sequence[Expression], notation: Notation, column_code: str
) -> list[Fragment]:
    substitutions: dict[Leaf, Fragment] = {ColumnReference(variable.column): Fragment(column_code)}
    return [format_expression(expression, notation, substitutions) for expression in expressions]


def _has_cancellation(estimator: Any, parameters: Floats) -> bool:
    """Return whether the terms are so large that rounding dominates their sum."""
    with np.errstate(all="ignore"):
        magnitude = estimator.term_magnitudes @ np.abs(compute_coefficients(estimator, parameters))
    rounding_error = magnitude * 10.0 ** (1 - _SPREADSHEET_DIGITS)
    design = estimator.design
    eta_unit = np.ptp(design.y) if design.family.link is IDENTITY_LINK else 1
    return bool(rounding_error > _RELATIVE_TOLERANCE * eta_unit)


def _format_mean(smearing: Smearing, fitted_code: str, notation: Notation) -> str:
    substitutions: dict[Leaf, Fragment] = {_FITTED_VALUE: Fragment(fitted_code, Precedence.SUM)}
    return format_expression(build_mean_expression(smearing), notation, substitutions).text


def _format_display_equation(
    design: Design, format_rhs: _BoundRhsFormatter, notation: Notation
) -> str:
    """Print the equation for reading, on the fitted scale and without imputation."""

    def format_variable(variable: Variable) -> list[Fragment]:
        column = ColumnReference(variable.column)
        substitutions: dict[Leaf, Fragment] = {}
        if notation == "plain":
            names = {column: variable.column} | {Text(level): level for level in variable.levels}
            substitutions = {leaf: Fragment(" ".join(name.split())) for leaf, name in names.items()}
        fragments = []
        for expression in variable.without_imputation().input_expressions:
            fragment = format_expression(expression, notation, substitutions)
            is_phrase = expression == column and not variable.column.isidentifier()
            needs_brackets = variable.levels or (is_phrase and notation == "plain")
            fragments.append(Fragment(f"[{fragment.text}]") if needs_brackets else fragment)
        return fragments

    inputs = [fragment for variable in design.variables for fragment in format_variable(variable)]
    target, link = design.target, design.family.link
    if notation == "plain" and (target.outcomes or target.size_column):
        response = " ".join(target.mean_label.split())
    elif target.outcomes:
        event = create_call("equals_text", ColumnReference(target.column), Text(target.outcomes[1]))
        response = _format_call("P", format_expression(event, notation).text, notation)
    elif target.size_column:
        ratio = create_call("/", *map(ColumnReference, (target.column, target.size_column)))
        response = format_expression(ratio, notation).text
    else:
        response = format_variable(target)[0].text
    if target.quantile is not None:
        name = f"Q{target.quantile}" if notation == "plain" else f"Q_{{{target.quantile}}}"
        response = _format_call(name, response, notation)
    if link is not IDENTITY_LINK:
        name = link.name if notation == "plain" else rf"\operatorname{{{link.name}}}"
        response = _format_call(name, response, notation)
    return f"{response} = {format_rhs(inputs)}"


def _format_call(name: str, argument: str, notation: Notation) -> str:
    return rf"{name}\left({argument}\right)" if notation == "latex" else f"{name}({argument})"


def _format_spreadsheet(design: Design, format_rhs: _BoundRhsFormatter, smearing: Smearing) -> str:
    """Print the formula for row 2 of the exported table."""
    table, exposure = design.source.table, design.source.setup.exposure
    cells, computed_cells = _format_cells(design)
    cells |= computed_cells
    inputs, checks = [], []
    for variable in design.variables:
        cell = cells[variable.column]
        can_be_empty = variable.column not in computed_cells
        if variable.levels:
            # Without this check, an unknown level would be encoded as the reference level.
            tests = _format_expressions(variable, variable.level_conditions, "spreadsheet", cell)
            checks.append(f"({'+'.join(test.text for test in tests)})")
        elif (
            can_be_empty
            and variable.fill_value is None
            and table.get_column(variable.column).missing_count
        ):
            # A spreadsheet would evaluate an empty cell as 0, and give a plausible prediction.
            variable = replace(variable, fill_value=math.nan)
        inputs += format_inputs(variable, "spreadsheet", cell)
    formula = _format_mean(smearing, format_rhs(inputs), "spreadsheet")
    formula = format_inverse_link(design.family.link, formula, "spreadsheet")
    if exposure is not None:
        formula = f"{cells[exposure]}*({formula})"
        checks.append(f"({cells[exposure]}>0)")
    # The checks are a product of sums, since AND and OR take at most 255 arguments.
    formula = f"=IF({'*'.join(checks)},{formula},NA())" if checks else f"={formula}"
    for name in _list_equation_inputs(design, computed_cells):
        if table.get_column(name).definition:
            formula += format_spreadsheet_comment(design, name)
    if len(formula) > _MAX_FORMULA_LENGTH:
        message = gettext(
            "This formula has {length:,} characters, and a spreadsheet cell takes {limit:,}. "
            "Use the Python equation or the table of coefficients.",
            length=len(formula),
            limit=_MAX_FORMULA_LENGTH,
        )
        raise InputError(message)
    return formula


def _format_cells(design: Design) -> tuple[dict[str, str], dict[str, str]]:
    """Return, by name, each column's cell, and the code of those computed from other cells."""
    from xlsxwriter.utility import xl_col_to_name

    table = design.source.table
    cells = {name: xl_col_to_name(index) + "2" for index, name in enumerate(table.column_names)}
    computed_cells: dict[str, str] = {}
    for name, tree in parse_arithmetic_definitions(design).items():
        substitutions: dict[Leaf, Fragment] = {}
        for source in table.get_column(name).source_names:
            cell = cells[source]
            if table.get_column(source).missing_count:
                cell = f"IF(ISNUMBER({cell}),{cell},NA())"
            substitutions[ColumnReference(source)] = Fragment(computed_cells.get(source, cell))
        code = format_expression(tree, "spreadsheet", substitutions)
        if len(code.text) <= _MAX_INLINED_LENGTH:
            is_atom = code.precedence == Precedence.ATOM
            computed_cells[name] = code.text if is_atom else f"({code.text})"
    return cells, computed_cells


def _list_equation_inputs(design: Design, computed_names: Collection[str]) -> list[str]:
    """Return the columns that an equation reads, if it computes `computed_names` itself."""
    names: dict[str, None] = {}
    pending = list_required_names(design)[::-1]
    while pending:
        if (name := pending.pop()) not in names:
            names[name] = None
            if name in computed_names:
                pending += design.source.table.get_column(name).source_names[::-1]
    return [name for name in names if name not in computed_names]


def _format_python(design: Design, format_rhs: _BoundRhsFormatter, smearing: Smearing) -> str:
    link, exposure = design.family.link, design.source.setup.exposure
    definitions = parse_arithmetic_definitions(design)
    argument_columns = _list_equation_inputs(design, definitions)
    columns = [*argument_columns, *definitions]
    result_label = design.target.label if link is IDENTITY_LINK else "eta"
    *names, result, size = to_identifiers([*columns, result_label, "exposure"], ["np", "ndtr"])
    identifiers = dict(zip(columns, names, strict=True))
    lines, inputs, level_checks = format_provenance_comments(design), [], []
    lines += _format_python_definitions(design, definitions, identifiers)
    if exposure is not None:
        lines.append(f"{size} = np.asarray({identifiers[exposure]}, float)")
    for variable in design.variables:
        name = identifiers[variable.column]
        fragments = format_inputs(variable, "python", name)
        if variable.levels:
            lines.append(f"{name} = np.asarray({name}, str)")
            level_checks.append(f"np.isin({name}, {list(variable.accepted_labels)!r})")
            inputs += fragments
            continue
        if variable.kind == "date":
            lines.append(f'{name} = np.asarray({name}, "datetime64[us]")')
        if fragments[0].text != name:
            lines.append(f"{name} = {fragments[0].text}")
        inputs.append(Fragment(name))
    # Placeholders are wrapped instead of the inputs, so that no line breaks inside a level's name.
    placeholders = [fragment._replace(text=f"{{{index}}}") for index, fragment in enumerate(inputs)]
    templates = textwrap.wrap(format_rhs(placeholders), _PYTHON_LINE_WIDTH, break_on_hyphens=False)
    input_texts = [fragment.text for fragment in inputs]
    rhs_lines = [template.format(*input_texts) for template in templates]
    if len(rhs_lines) > 1:
        rhs_lines = ["(", *(f"    {line}" for line in rhs_lines), ")"]
    lines += [f"{result} = {rhs_lines[0]}", *rhs_lines[1:]]
    lines += [f"{result} = np.where({check}, {result}, np.nan)" for check in level_checks]
    lines += ["# The mean, by Duan's smearing estimate."] * has_medians(design)
    mean = format_inverse_link(link, _format_mean(smearing, result, "python"))
    factor = f" * np.where({size} > 0, {size}, np.nan)" * (exposure is not None)
    lines += [f"return {mean}{factor}"]
    body = "".join(f"    {line}\n" for line in lines)
    imports = "\n".join(["import numpy as np", *list_link_imports(link)])
    return f"{imports}\n\n\ndef predict({', '.join(names[: len(argument_columns)])}):\n{body}"


def _format_python_definitions(
    design: Design, definitions: Mapping[str, Expression], identifiers: Mapping[str, str]
) -> list[str]:
    """Return the lines that compute `definitions` from the arguments."""
    table = design.source.table
    sources = (source for name in definitions for source in table.get_column(name).source_names)
    arguments = [identifiers[name] for name in dict.fromkeys(sources) if name not in definitions]
    substitutions: dict[Leaf, Fragment] = {
        ColumnReference(column): Fragment(name) for column, name in identifiers.items()
    }
    return [f"{name} = np.asarray({name}, float)" for name in arguments] + [
        f"{identifiers[column]} = {format_expression(tree, 'python', substitutions).text}"
        for column, tree in definitions.items()
    ]
