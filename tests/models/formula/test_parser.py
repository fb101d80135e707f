import random

import numpy as np
import pytest

from regstudio.errors import InputError
from regstudio.expression.catalog import FUNCTIONS
from regstudio.expression.tokens import ExpressionError, quote_column_name
from regstudio.models.formula.bounds import parse_bounds
from regstudio.models.formula.options import FormulaOptions
from regstudio.models.formula.parser import SymbolTable, parse_formula

SYMBOLS = SymbolTable(["x", "weight", "kind", "y"], ["x", "weight"], {"kind"}, "y")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2 + a", -7),
        ("a^x^2", 512),
        ("a**-x", 1 / 8),
        ("x/a/a - a - x", 0.75 - 5),
        ("y = a × x² − 1.5e1", 3),
        ("a*e^x", 2 * np.e**3),
        ("max(a, x)*Ln(x)*pi", 3 * np.log(3) * np.pi),
    ],
)
def test_formula_evaluates_with_standard_precedence(text, expected):
    values = parse_formula(text, SYMBOLS).compute_values(np.array([2.0]), np.array([[3.0]]))
    assert values == pytest.approx([expected])


@pytest.mark.parametrize(
    ("text", "error_text", "message"),
    [
        ("a*exp(-b*x", "(", "never closed"),
        ("a*x)", ")", "closes nothing"),
        ("a*x +", "+", "must follow"),
        ("2x + a", "x", "Put a sign"),
        ("a*exq(x)", "exq", "Did you mean exp"),
        ("a*x + b*wieght", "wieght", "Did you mean “weight”"),
        ("a*x + 1,5", ",", "decimals"),
        ("a*kind", "kind", "does not hold numbers"),
        ("a*y", "y", "being predicted"),
        ("weight = a*x", "weight", "target"),
        ("a*min(x)", "min", "takes 2 values"),
        ("a*x.real", ".", "no meaning"),
        ("a*x*1e999", "1e999", "too large"),
        ('a*"z"', '"z"', "no column"),
        ("open(x)", "open", "not a function"),
        ("a*(x > 1)", ">", "no meaning"),
        ("a*x = 1", "=", "right of"),
        ("y =", "=", "must follow"),
        ("a + b", "a + b", "uses no column"),
        ("2*x", "2*x", "no parameter"),
    ],
)
def test_syntax_error_reports_span(text, error_text, message):
    with pytest.raises(ExpressionError, match=message) as error_info:
        parse_formula(text, SYMBOLS)
    assert text[error_info.value.start : error_info.value.end] == error_text
    assert error_info.value.option_name == "formula"


@pytest.mark.parametrize(
    "text",
    [
        "(" * 400 + "a*x" + ")" * 400,
        "-" * 900 + "a*x",
        "a" + "^x" * 400,
        "a+" * 10**6 + "x",
        "+".join(f"p{n}*x" for n in range(41)),
    ],
    ids=["brackets", "signs", "powers", "length", "parameters"],
)
def test_formula_beyond_limits_raises(text):
    with pytest.raises(ExpressionError, match="may"):
        parse_formula(text, SYMBOLS)


@pytest.mark.parametrize(
    "name", ["growth rate", "Temp (°C)", "a-b", "2019", "log", "인구", 'say "hi"', "lambda", "%"]
)
def test_arbitrary_column_name_resolves(name):
    symbols = SymbolTable([name, "growth", "y"], [name], target="y")
    for reference in (quote_column_name(name), f"[{name}]", "x", *[name] * (name != "2019")):
        formula = parse_formula(f"k*{reference}^2 + log(c)", symbols)
        assert (formula.columns, formula.parameters) == ((name,), ("k", "c"))


def test_keywords_of_conditions_are_parameters_in_formula():
    assert parse_formula("if*x + and + floor", SYMBOLS).parameters == ("if", "and", "floor")


def test_ambiguous_x_raises():
    with pytest.raises(ExpressionError, match="x could be “p” and “q”"):
        parse_formula("a*x", SymbolTable(["p", "q"], ["p", "q"]))


def test_start_value_makes_column_name_a_parameter():
    symbols = SymbolTable(["x", "b"], ["x", "b"], parameters={"b"})
    assert parse_formula('b*x + "b"', symbols).columns == ("x", "b")
    assert parse_formula('b*x + "b"', symbols).parameters == ("b",)


def test_column_rename_preserves_formula_semantics():
    options = FormulaOptions(formula='a*old name + "old name"^b', start="a=1", bounds="0<a")
    assert options.with_renamed_column("old name", "new", ["old name"]).formula == "a*new + new^b"
    conflicting = options.with_renamed_column("old name", "a", ["old name"])
    assert (conflicting.formula, conflicting.start, conflicting.bounds) == (
        "a_*a + a^b",
        "a_=1",
        "0<a_",
    )


def test_random_text_parses_or_raises_expression_error():
    fragments = [*"ab x+-*/^(),.=\"'[]²e1_\0\n😀", "exp(", "weight", "**", "1e9", "min(", "__"]
    generator, parsed_count = random.Random(0), 0
    for _ in range(6_000):
        text = generator.choice(["", "a*x"]) + "".join(
            generator.choices(fragments, k=generator.randint(1, 7))
        )
        try:
            formula = parse_formula(text, SYMBOLS)
        except ExpressionError as error:
            assert 0 <= error.start <= error.end <= len(text)
        else:
            parsed_count += 1
            values, _ = formula.compute_derivatives(
                np.ones(len(formula.parameters)), np.ones((4, 2))
            )
            assert values.shape == (4,)
    assert parsed_count > 50


def generate_formula(generator, depth):
    if depth == 0:
        return generator.choice(["a", "b", "x", "0.7"])
    left, right = (generate_formula(generator, generator.randrange(depth)) for _ in range(2))
    name = generator.choice([*"+-*/^" * 4, "negate", "negate", *FUNCTIONS])
    if name in FUNCTIONS:
        return f"{name}({', '.join([left, right][: FUNCTIONS[name].arity])})"
    return f"-({left})" if name == "negate" else f"({left}){name}({right})"


def test_random_formulas_differentiate_and_round_trip():
    generator, checked_count = random.Random(1), 0
    point, X = np.array([0.31, -0.57]), np.array([[0.43], [0.89]])
    for _ in range(500):
        formula = parse_formula("0*a*b*x + " + generate_formula(generator, 4), SYMBOLS)
        values, jacobian = formula.compute_derivatives(point, X)
        perturbed = [formula.compute_values(point + np.eye(2) * step, X) for step in (1e-6, -1e-6)]
        if not np.abs([*perturbed, jacobian]).max() < 1e3:
            continue
        checked_count += 1
        assert jacobian == pytest.approx((perturbed[0] - perturbed[1]) / 2e-6, rel=1e-4, abs=1e-5)
        for notation in ("plain", "python", "spreadsheet"):
            text = formula.format_source(notation, ["0.31", "-0.57"], ["x"])
            if notation == "python":
                with np.errstate(all="ignore"):
                    reevaluated = eval(text, {"np": np, "x": X[:, 0]})
            else:
                reevaluated = parse_formula(f"0*k + {text}", SYMBOLS).compute_values(np.zeros(1), X)
            assert reevaluated == pytest.approx(values), text
    assert checked_count > 300


def test_is_linear_marks_jointly_linear_parameters():
    formula = parse_formula("a*b*x + c/(d + x) - k*exp(m*x)", SYMBOLS)
    assert np.array(formula.parameters)[formula.is_linear].tolist() == ["a", "c", "k"]


def test_parse_bounds_returns_limits_or_raises():
    lower, upper = parse_bounds("a>=0, -1 < b ≤ 5, 3>c", "abcd")
    assert (lower.tolist(), upper.tolist()) == ([0, -1, -np.inf, -np.inf], [np.inf, 5, 3, np.inf])
    for text in ("a", "z>0", "a>b", "a>nan", "a>2, a<1", "a=1", "a>inf"):
        with pytest.raises(InputError):
            parse_bounds(text, ("a", "b"))
