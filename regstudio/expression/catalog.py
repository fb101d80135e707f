"""Every operator and function. Nothing outside this catalog is reachable from an expression.

To add a function, add one entry to `FUNCTIONS`. With a `Transform`, it can also transform a column.
"""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from regstudio.expression import dates
from regstudio.expression.operation import Operation, Precedence, Spelling, Transform
from regstudio.expression.text_array import TextArray

_OR, _AND, _NOT, _COMPARISON, _SUM, _SIGNED, _PRODUCT, _POWER, _ATOM = Precedence
_ZERO_DERIVATIVE = (lambda *values: 0.0,)


def _spell_sum(sign: str) -> Spelling:
    return Spelling(f"{{}} {sign} {{}}", _SUM, (_SUM, _PRODUCT))


def _spell_product(sign: str) -> Spelling:
    return Spelling(f"{{}}{sign}{{}}", _PRODUCT, (_SIGNED, _POWER))


def _spell_comparison(sign: str) -> Spelling:
    return Spelling(f"{{}}{sign}{{}}", _COMPARISON, (_SUM, _SUM))


def _create_constant(
    value: float, plain: str, latex: str, spreadsheet: str, python: str
) -> Operation:
    return Operation(
        lambda: np.float64(value),
        (),
        plain=plain,
        latex=Spelling(latex),
        spreadsheet=spreadsheet,
        python=python,
        keras=lambda ops: np.array([value]),
    )


def _create_comparison(
    function: np.ufunc, plain: str, latex: str, spreadsheet: str, python: str
) -> Operation:
    return Operation(
        function,
        _ZERO_DERIVATIVE * 2,
        plain=_spell_comparison(f" {plain} "),
        latex=_spell_comparison(f" {latex} "),
        spreadsheet=_spell_comparison(spreadsheet),
        python=_spell_comparison(f" {python} "),
        keras=lambda ops, a, b: getattr(ops, function.__name__)(a, b),
        is_condition=True,
    )


def _create_connective(name: str, precedence: Precedence, python_sign: str) -> Operation:
    operand_precedences = (precedence, Precedence(precedence + 1))
    return Operation(
        getattr(np, f"logical_{name}"),
        _ZERO_DERIVATIVE * 2,
        plain=Spelling(f"{{}} {name} {{}}", precedence, operand_precedences),
        latex=Spelling(rf"{{}} \l{name} {{}}", precedence, operand_precedences),
        spreadsheet=name.upper() + "({},{})",
        # Python's & and | bind tighter than comparisons.
        python=Spelling(f"{{}} {python_sign} {{}}", precedence, (_SUM, _SUM)),
        keras=lambda ops, a, b: getattr(ops, f"logical_{name}")(a, b),
        is_condition=True,
        condition_operand_count=2,
    )


def _create_function(
    name: str,
    derivative: Callable[[Any, Any], Any],
    spreadsheet_name: str,
    latex: str = "",
    transform: Transform | None = None,
) -> Operation:
    """Create the entry of a unary function that NumPy and Keras both call `name`."""
    return Operation(
        getattr(np, name),
        (derivative,),
        plain=name + "({})",
        latex=latex or rf"\{name}\left({{}}\right)",
        spreadsheet=spreadsheet_name + "({})",
        python=f"np.{name}({{}})",
        keras=lambda ops, a: getattr(ops, name)(a),
        transform=transform,
    )


def _create_date_part(
    name: str, compute_value: Callable[[Any], Any], spreadsheet: str, python: str
) -> Operation:
    return Operation(
        compute_value,
        _ZERO_DERIVATIVE,
        plain=name + "({})",
        latex=r"\operatorname{{" + name + r"}}\left({}\right)",
        spreadsheet=spreadsheet,
        python=f"np.vectorize(lambda date: date.{python})(np.asarray({{}}, 'M8[us]').tolist())",
        keras=None,
    )


OPERATORS = {
    "pi": _create_constant(math.pi, "π", r"\pi", "PI()", "np.pi"),
    "e": _create_constant(math.e, "e", "e", "EXP(1)", "np.e"),
    "+": Operation(
        np.add,
        (lambda f, a, b: 1.0, lambda f, a, b: 1.0),
        plain=_spell_sum("+"),
        latex=_spell_sum("+"),
        spreadsheet=_spell_sum("+"),
        python=_spell_sum("+"),
        keras=lambda ops, a, b: ops.add(a, b),
    ),
    "-": Operation(
        np.subtract,
        (lambda f, a, b: 1.0, lambda f, a, b: -1.0),
        plain=_spell_sum("−"),
        latex=_spell_sum("-"),
        spreadsheet=_spell_sum("-"),
        python=_spell_sum("-"),
        keras=lambda ops, a, b: ops.subtract(a, b),
    ),
    "*": Operation(
        np.multiply,
        (lambda f, a, b: b, lambda f, a, b: a),
        plain=_spell_product("·"),
        latex=_spell_product(r" \cdot "),
        spreadsheet=_spell_product("*"),
        python=_spell_product(" * "),
        keras=lambda ops, a, b: ops.multiply(a, b),
    ),
    "/": Operation(
        np.divide,
        (lambda f, a, b: 1 / b, lambda f, a, b: -f / b),
        plain=_spell_product("/"),
        latex=r"\frac{{{}}}{{{}}}",
        spreadsheet=_spell_product("/"),
        python=_spell_product(" / "),
        keras=lambda ops, a, b: ops.divide(a, b),
    ),
    "^": Operation(
        np.power,
        (lambda f, a, b: b * a ** (b - 1), lambda f, a, b: f * np.log(a)),
        plain=Spelling("{}^{}", _POWER, (_ATOM, _ATOM)),
        latex=Spelling("{{{}}}^{{{}}}", _POWER, (_ATOM,)),
        spreadsheet=Spelling("{}^{}", _POWER, (_ATOM, _ATOM)),
        python=Spelling("{} ** {}", _POWER, (_ATOM, _ATOM)),
        keras=lambda ops, a, b: ops.power(a, b),
    ),
    "negate": Operation(
        np.negative,
        (lambda f, a: -1.0,),
        plain=Spelling("−{}", _SIGNED, (_PRODUCT,)),
        latex=Spelling("-{}", _SIGNED, (_PRODUCT,)),
        # A spreadsheet parses -x^2 as (-x)^2.
        spreadsheet=Spelling("-{}", _SIGNED, (_ATOM,)),
        python=Spelling("-{}", _SIGNED, (_PRODUCT,)),
        keras=lambda ops, a: ops.negative(a),
    ),
    "=": _create_comparison(np.equal, "=", "=", "=", "=="),
    "!=": _create_comparison(np.not_equal, "!=", r"\ne", "<>", "!="),
    "<": _create_comparison(np.less, "<", "<", "<", "<"),
    "<=": _create_comparison(np.less_equal, "<=", r"\le", "<=", "<="),
    ">": _create_comparison(np.greater, ">", ">", ">", ">"),
    ">=": _create_comparison(np.greater_equal, ">=", r"\ge", ">=", ">="),
    "equals_text": Operation(
        TextArray.match_text,
        _ZERO_DERIVATIVE * 2,
        plain=_spell_comparison("="),
        latex=_spell_comparison(" = "),
        # A spreadsheet's = ignores case.
        spreadsheet="EXACT({},{})",
        python=_spell_comparison(" == "),
        keras=None,
        is_condition=True,
    ),
    "contains": Operation(
        TextArray.match_substring,
        _ZERO_DERIVATIVE * 2,
        plain=_spell_comparison(" contains "),
        latex=Spelling(r"{} \text{{ contains }} {}", _COMPARISON),
        spreadsheet="ISNUMBER(FIND(LOWER({1}),LOWER({0})))",
        python=Spelling("np.strings.find(np.strings.lower({}), {}.lower()) >= 0", _COMPARISON),
        keras=None,
        is_condition=True,
    ),
    "and": _create_connective("and", _AND, "&"),
    "or": _create_connective("or", _OR, "|"),
    "not": Operation(
        np.logical_not,
        _ZERO_DERIVATIVE,
        plain=Spelling("not {}", _NOT, (_NOT,)),
        latex=Spelling(r"\lnot {}", _NOT, (_POWER,)),
        spreadsheet="NOT({})",
        python="np.logical_not({})",
        keras=lambda ops, a: ops.logical_not(a),
        is_condition=True,
        condition_operand_count=1,
    ),
}

FUNCTIONS = {
    "exp": _create_function("exp", lambda f, a: f, "EXP"),
    "log": _create_function(
        "log",
        lambda f, a: 1 / a,
        "LN",
        r"\ln\left({}\right)",
        Transform(np.exp, minimum=0, includes_minimum=False),
    ),
    "log10": _create_function(
        "log10", lambda f, a: 1 / (a * math.log(10)), "LOG10", r"\log_{{10}}\left({}\right)"
    ),
    "log1p": Operation(
        np.log1p,
        (lambda f, a: 1 / (1 + a),),
        plain="log1p({})",
        latex=r"\ln\left(1 + {}\right)",
        spreadsheet="LN(1+{})",
        python="np.log1p({})",
        keras=lambda ops, a: ops.log1p(a),
    ),
    "sqrt": _create_function(
        "sqrt",
        lambda f, a: 0.5 / f,
        "SQRT",
        r"\sqrt{{{}}}",
        Transform(lambda f: np.maximum(f, 0) ** 2, minimum=0),
    ),
    "abs": _create_function("abs", lambda f, a: np.sign(a), "ABS", r"\left|{}\right|"),
    "sin": _create_function("sin", lambda f, a: np.cos(a), "SIN"),
    "cos": _create_function("cos", lambda f, a: -np.sin(a), "COS"),
    "tan": _create_function("tan", lambda f, a: 1 + f * f, "TAN"),
    "arcsin": _create_function("arcsin", lambda f, a: 1 / np.sqrt(1 - a * a), "ASIN"),
    "arccos": _create_function("arccos", lambda f, a: -1 / np.sqrt(1 - a * a), "ACOS"),
    "arctan": _create_function("arctan", lambda f, a: 1 / (1 + a * a), "ATAN"),
    "sinh": _create_function("sinh", lambda f, a: np.cosh(a), "SINH"),
    "cosh": _create_function("cosh", lambda f, a: np.sinh(a), "COSH"),
    "tanh": _create_function("tanh", lambda f, a: 1 - f * f, "TANH"),
    "min": Operation(
        np.minimum,
        (lambda f, a, b: 1.0 * (a <= b), lambda f, a, b: 1.0 * (a > b)),
        plain="min({}, {})",
        latex=r"\min\left({}, {}\right)",
        spreadsheet="MIN({}, {})",
        python="np.minimum({}, {})",
        keras=lambda ops, a, b: ops.minimum(a, b),
    ),
    "max": Operation(
        np.maximum,
        (lambda f, a, b: 1.0 * (a >= b), lambda f, a, b: 1.0 * (a < b)),
        plain="max({}, {})",
        latex=r"\max\left({}, {}\right)",
        spreadsheet="MAX({}, {})",
        python="np.maximum({}, {})",
        keras=lambda ops, a, b: ops.maximum(a, b),
    ),
}
"""The continuous functions of numbers, which any expression may call."""

DATE_PARTS = {
    "year": _create_date_part("year", dates.compute_year, "YEAR({})", "year"),
    "month": _create_date_part("month", dates.compute_month, "MONTH({})", "month"),
    "day": _create_date_part("day", dates.compute_day, "DAY({})", "day"),
    "weekday": _create_date_part("weekday", dates.compute_weekday, "WEEKDAY({},2)", "isoweekday()"),
    "hour": _create_date_part("hour", dates.compute_hour, "HOUR({})", "hour"),
}

DATA_FUNCTIONS = {
    **DATE_PARTS,
    "if": Operation(
        np.where,
        (*_ZERO_DERIVATIVE, lambda f, c, a, b: 1.0 * c, lambda f, c, a, b: 1.0 - c),
        plain="if({}, {}, {})",
        latex=r"\begin{{cases}} {1} & {0} \\ {2} & \text{{otherwise}} \end{{cases}}",
        spreadsheet="IF({},{},{})",
        python="np.where({}, {}, {})",
        keras=lambda ops, c, a, b: ops.where(c, a, b),
        condition_operand_count=1,
    ),
    "is_number": Operation(
        lambda a: ~np.isnan(a),
        _ZERO_DERIVATIVE,
        plain="is_number({})",
        latex=r"\operatorname{{isnumber}}\left({}\right)",
        spreadsheet="ISNUMBER({})",
        python=Spelling("~np.isnan({})", _PRODUCT),
        keras=lambda ops, a: ops.logical_not(ops.isnan(a)),
        is_condition=True,
    ),
    "floor": _create_function("floor", lambda f, a: 0.0, "INT", r"\left\lfloor {}\right\rfloor"),
    # A date is seconds since 1970 in a table, a serial number in a spreadsheet, a datetime64 in
    # exported Python, and already days since 1970 in the input of a Keras model.
    "days_since_1970": Operation(
        lambda seconds: seconds / 86_400,
        (lambda f, seconds: 1 / 86_400,),
        plain="days_since_1970({})",
        latex=Spelling(r"\operatorname{{days}}_{{1970}}({})"),
        spreadsheet="({}-25569)",
        python=Spelling('({} - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")', _PRODUCT),
        keras=lambda ops, days: days,
    ),
    "lower": Operation(
        lambda text: text.lower() if isinstance(text, str) else text.to_lowercase(),
        _ZERO_DERIVATIVE,
        plain="lower({})",
        latex=r"\operatorname{{lower}}\left({}\right)",
        spreadsheet="LOWER({})",
        python="np.strings.lower({})",
        keras=None,
    ),
}
"""The functions that are available only together with conditions, so not in a fitted curve."""

OPERATIONS: Mapping[str, Operation] = ChainMap(OPERATORS, FUNCTIONS, DATA_FUNCTIONS)
_FUNCTION_ALIASES = {
    "ln": "log",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "where": "if",
}


def list_function_names(allows_conditions: bool = False) -> list[str]:
    return [*FUNCTIONS, *(DATA_FUNCTIONS if allows_conditions else ())]


def resolve_function_name(name: str, allows_conditions: bool = False) -> str | None:
    """Return the catalog key for `name`, which may be an alias in any case, or None."""
    name = _FUNCTION_ALIASES.get(name.lower(), name.lower())
    return name if name in list_function_names(allows_conditions) else None


def get_transforms() -> dict[str, Transform]:
    """Return the functions that can transform a column, by name."""
    return {name: entry.transform for name, entry in FUNCTIONS.items() if entry.transform}
