import random

import numpy as np
import pytest

from regstudio.expression.compiled import CompiledExpression
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.printer import format_expression
from regstudio.expression.text_array import TextArray
from regstudio.expression.tokens import ExpressionError
from regstudio.expression.tree import ColumnReference, Number, Parameter, create_call, join_operands
from tests.expression.scopes import parse_text

COLUMNS = {"x": np.array([1, 2, 3, np.nan]), "town": np.array(["Bath", "King's Lynn", "", "bath"])}
VALUES = COLUMNS | {"town": TextArray.from_strings(COLUMNS["town"].tolist())}


def test_parser_builds_hashable_tree():
    expected = create_call("+", create_call("*", Parameter("a"), ColumnReference("x")), Number(2))
    assert {parse_text("a*x + 2"), parse_text("((a × x)) + 2.0")} == {expected}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + 1 >= 2*x", [1, 0, 0, 0]),
        ("x ≠ 2", [1, 0, 1, 0]),
        ("not x < 2", [0, 1, 1, 1]),
        ("x = 1 or x = 2 AND x = 3", [1, 0, 0, 0]),
        ("not x = 1 and not (x = 2 or x is missing)", [0, 0, 1, 0]),
        ("(x > 1) + (x > 2) - (x > 5)", [0, 1, 2, 0]),
        ("-(x > 1)", [0, -1, -1, 0]),
        ("if(x > 1, x^2, -1)", [-1, 4, 9, -1]),
        ("where(x - 1 and x is not missing, floor(x/2), 7)", [7, 1, 1, 7]),
        ('"Bath" = town', [1, 0, 0, 0]),
        ("town != 'King''s Lynn'", [1, 0, 0, 1]),
        ("lower(town) = 'bath'", [1, 0, 0, 1]),
        ("town contains 'AT' or town is missing", [1, 0, 1, 1]),
        ("town = 'x'", [0, 0, 0, 0]),
    ],
)
def test_evaluation_and_printed_forms_agree_on_conditions(text, expected):
    expression = parse_text(text)
    reparsed = parse_text(format_expression(expression, "plain").text)
    for tree in (expression, reparsed):
        assert evaluate_expression(tree, lambda symbol: VALUES[symbol.name]).tolist() == expected
    code = format_expression(expression, "python").text
    assert eval(code, {"np": np}, COLUMNS).tolist() == expected


@pytest.mark.parametrize(
    ("notation", "expected"),
    [
        ("plain", "if(x <= 1 and not town='A_\"', 2, x)"),
        ("spreadsheet", 'IF(AND(x<=1,NOT(EXACT(town,"A_"""))),2,x)'),
        ("python", "np.where((x <= 1.0) & np.logical_not(town == 'A_\"'), 2.0, x)"),
        (
            "latex",
            r'\begin{cases} 2 & x \le 1 \land \lnot \left(\text{town} = \text{A\_"}\right) \\ '
            r"x & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_conditions_print_in_each_notation(notation, expected):
    expression = parse_text("if(x <= 1 and not town = 'A_\"', 2, x)")
    assert format_expression(expression, notation).text == expected


def test_column_names_may_contain_keywords():
    expression = parse_text('not not sold > 1 or "or" > 1')
    assert format_expression(expression, "plain").text == 'not "not sold" > 1 or "or" > 1'


@pytest.mark.parametrize(
    ("text", "span", "message"),
    [
        ("0 < x < 5", (6, 7), "cannot be chained"),
        ("x > 1 and", (6, 9), "must follow"),
        ("x + not x", (4, 7), "must come before"),
        ("if(x > 1, 2)", (0, 2), "takes 3 values, not 2"),
        ("town = 'Bath", (7, 8), "never closed"),
        ("`z` > 1", (0, 3), "no column"),
        (" ", (1, 1), "empty"),
    ],
)
def test_syntax_error_reports_span(text, span, message):
    with pytest.raises(ExpressionError, match=message) as error_info:
        parse_text(text)
    assert (error_info.value.start, error_info.value.end) == span


def test_random_text_parses_or_raises_expression_error():
    fragments = [*"ax+-*^(),=<'\"1 ", " and ", " or ", "not ", "if(", " is missing", "town"]
    generator, parsed_count = random.Random(0), 0
    for _ in range(4_000):
        text = "".join(generator.choices(fragments, k=generator.randint(1, 6)))
        try:
            parse_text(text)
        except ExpressionError as error:
            assert 0 <= error.start <= error.end <= len(text)
        else:
            parsed_count += 1
    assert parsed_count > 100


def test_derivative_of_if_ignores_undefined_branch():
    formula = CompiledExpression.from_tree(parse_text("if(x > 0, log(a*x), b*x)"))
    values, jacobian = formula.compute_derivatives(np.array([2.0, 5]), np.array([[3.0], [-1]]))
    assert values == pytest.approx([np.log(6), -5])
    assert jacobian == pytest.approx(np.array([[0.5, 0], [0, -1]]))


def test_long_sum_does_not_exceed_recursion_limit():
    expression = join_operands("+", [Number(1)] * 5_000)
    assert evaluate_expression(expression, VALUES.get) == 5_000
    assert format_expression(expression, "plain").text == " + ".join("1" * 5_000)
