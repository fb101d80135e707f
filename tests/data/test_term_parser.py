import numpy as np
import pytest

from regstudio.data.effects import format_effects
from regstudio.data.setup import Setup
from regstudio.data.term_parser import parse_terms
from regstudio.errors import InputError
from regstudio.expression.tokens import ExpressionError
from tests.export.runs import make_table

NUMERIC_NAMES = ("a", "b", "c", "lot size", "a:c", "I", "spline", "면적", "y")
TABLE = make_table(**{name: [1, 2] for name in NUMERIC_NAMES}, g=["p", "q"])


def normalize_terms(text, **setup):
    return format_effects(parse_terms(text, TABLE, Setup(target="y", **setup)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*b + c", "a + b + c + a:b"),
        ("a*b*g", "a + b + g + a:b + a:g + b:g + a:b:g"),
        ("(a + b)*g - b:g", "a + b + g + a:g"),
        ("a + a + b:a + a:b", "a + b:a"),
        ("a + a² + a:a + a**3", "a + a^2 + a^3"),
        ("g*g", "g"),
        ("a^2:g", "a^2:g"),
        ("a^0.5 + b^-1", "I(a^0.5) + I(b^(-1))"),
        ("LN(a)^2 + sin(2*pi*b/12)", "log(a)^2 + sin(2*π*b/12)"),
        ("ns(log(a), 3):g + I(a/b) + I(c)", "I(a/b) + c + spline(log(a), 3):g"),
        ("lot size*면적", '"lot size" + 면적 + "lot size":면적'),
        ("a:c + `a`:`c`", '"a:c" + a:c'),
        ("I + spline + I(a*b) + spline(I, 2)", "I + spline + I(a*b) + spline(I, 2)"),
        ("y ~ 1 + a", "a"),
        ("1", "1"),
    ],
)
def test_terms_are_normalized(text, expected):
    assert normalize_terms(text) == expected


def test_logarithm_of_a_transformed_column_is_not_taken_twice():
    assert normalize_terms("log(a) + a + log(b)", log=("a",)) == "a + log(b)"


@pytest.mark.parametrize(
    ("text", "marked_text", "reason"),
    [
        ("a + lotsize", "lotsize", "Did you mean “lot size”"),
        ("a + y", "y", "is the target"),
        ("log(g)", "g", "a category, not a number"),
        ("g^2", "^", "has no power"),
        ("(a + b)^2", "^", "For interactions"),
        ("a^99", "99", "to 20"),
        ("a + spline(b)", "spline(b)", "degrees of freedom"),
        ("spline(b, 2.5)", "2.5", "whole number"),
        ("a - 1", "-", "--no-intercept"),
        ("0 + g", "0", "--no-intercept"),
        ("a - b", "-", "write I"),
        ("a/b", "/", "ratio"),
        ("2*a", "2", "not a term"),
        ("a, b", ",", "Separate terms"),
        ("a b", "b", "between"),
        ("a + (b", "(", "never closed"),
        ("a +", "+", "must follow"),
        ("log(2)", "log(2)", "uses no column"),
        ("factor(a)", "factor", "--column-types"),
        ("b ~ a", "~", "to the right"),
        ("__import__(a)", "__import__", "not a function"),
        ("(" * 50 + "a" + ")" * 50, "(", "nested"),
        ("*".join(f"log(a+{index})" for index in range(40)), "*", "at most"),
    ],
)
def test_error_marks_its_cause(text, marked_text, reason):
    with pytest.raises(ExpressionError, match=reason) as caught:
        normalize_terms(text)
    assert text[caught.value.start : caught.value.end] == marked_text
    assert caught.value.option_name == "terms"


def test_random_text_is_refused_or_survives_formatting():
    pieces = [*"abg+-*:^()12,|~ '", "log(", "spline(", "I(", ", 3)", "lot size", "+", "a", "b"]
    generator, setup, accepted_count = np.random.default_rng(0), Setup(target="y"), 0
    for _ in range(4_000):
        text = "".join(generator.choice(pieces, generator.integers(1, 8)))
        try:
            effects = parse_terms(text, TABLE, setup)
        except InputError:
            continue
        accepted_count += 1
        assert parse_terms(format_effects(effects), TABLE, setup) == effects, text
    assert accepted_count > 100
