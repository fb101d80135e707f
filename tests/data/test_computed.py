"""Computed columns: values, missing cells, label order and error messages."""

from datetime import datetime, timedelta
from random import Random

import numpy as np
import pytest

from regstudio.data.computed import check_defined_rows, define_columns, parse_assignments
from regstudio.data.fit_filter import evaluate_condition
from regstudio.data.label_order import sort_labels
from regstudio.data.reading import read_source
from regstudio.data.sorting import sort_row_indices
from regstudio.data.table import EPOCH, Column, Table
from regstudio.errors import InputError
from regstudio.expression.catalog import DATE_PARTS
from regstudio.expression.printer import format_expression
from regstudio.expression.tokens import ExpressionError
from regstudio.expression.tree import ColumnReference, create_call

TABLE = read_source(
    "x,lot size,town,sold\n"
    "1,10,Ely,2024-01-31 13:30\n"
    "-2,20,Bath,2023-12-03 00:00\n"
    ",30,Ely,\n"
    "4,,,1969-02-01 23:59\n"
    "0,5,Bath,2024-02-29 06:00\n"
).table


def compute_cells(text):
    column = define_columns(TABLE, {"result": text}).get_column("result")
    return "|".join(map(column.format_cell, range(TABLE.row_count)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x*lot size + 1", "11|-39|||1"),
        ("x^0", "1|1||1|1"),
        ("x > 0", "1|0||1|0"),
        ("x != 1", "0|1||1|1"),
        ("(x > 0) + (x > 2)", "1|0||2|0"),
        ("x > 0 or lot size > 25", "1|0|1|1|0"),
        ("x < 0 and lot size > 0", "0|1||0|0"),
        ("not town = 'Ely'", "0|1|0||1"),
        ("x is missing", "0|0|1|0|0"),
        ("town is not missing", "1|1|1|0|1"),
        ("town contains 'AT'", "0|1|0||1"),
        ("if(x > 0, sqrt(x), 0)", "1|0||2|0"),
        ("if(x < 0, missing, x)", "1|||4|0"),
        ("if(x > 0, town, 'none')", "Ely|none|||none"),
        ("recode(town, 'Ely', 'east')", "east|Bath|east||Bath"),
        ("recode(town, 'Ely', 1)", "1||1||"),
        ("recode(x, -2, 'a', 4, 'b', 'c')", "c|a||b|c"),
        ("bin(x, 0, 4)", "0 to 4|below 0||4 and above|0 to 4"),
        ("category(x)", "1|-2||4|0"),
        ("month(sold)", "January|December||February|February"),
        ("weekday(sold)", "Wednesday|Sunday||Saturday|Thursday"),
        ("weekday(sold) >= 6", "0|1||1|0"),
        ("month(sold) = 'Feb'", "0|0||1|1"),
        ("sold >= '2024-01-01'", "1|0||0|1"),
        ("floor(sold - '2023-12-01')", "61|2||-20026|90"),
        ("7", "7|7|7|7|7"),
    ],
)
def test_values(text, expected):
    assert compute_cells(text) == expected


def test_date_parts_match_datetime():
    seconds = np.random.default_rng(0).integers(-4e9, 4e9, 300).astype(float)
    dates = [EPOCH + timedelta(seconds=value) for value in seconds]
    table = Table.from_columns("dates", (Column("d", "date", seconds),))
    table = define_columns(table, {part: f"{part}(d) + 0" for part in DATE_PARTS})
    for part in DATE_PARTS:
        expected = [
            datetime.isoweekday(d) if part == "weekday" else getattr(d, part) for d in dates
        ]
        assert table.get_column(part).values.tolist() == expected
        code = format_expression(create_call(part, ColumnReference("d")), "python").text
        assert eval(code, {"np": np, "d": np.array(dates, "M8[us]")}).tolist() == expected


def test_definitions_may_come_in_any_order_and_share_a_name_with_their_text():
    texts = ["c = max(b, 0)", "b=x+1", "x/2 = x/2", '"a = b" = x >= 1']
    table = define_columns(TABLE, parse_assignments(texts))
    assert [column.values[0] for column in table.columns[-4:]] == [2, 2, 0.5, 1]


@pytest.mark.parametrize(
    ("text", "expected_span", "expected_reason"),
    [
        ("2*twon", "twon", "Did you mean “town”"),
        ("1 + result", "result", "circular: result → result"),
        ("x + town", "+", "needs a number, not the labels of “town”"),
        ("year(x)", "year", "needs a date"),
        ("sold*2", "*", "not the dates of “sold”"),
        ("if(x > 0, 'a', 1)", "if", "cannot combine the text “a” with a number"),
        ("town = 'ely'", "=", "not a label of “town”"),
        ("town > 'Ely'", ">", "no order"),
        ("x = missing", "=", "is missing"),
        ("bin(x, 2, 1)", "bin", "increasing"),
        ("eval(x)", "eval", "not a function"),
        ("(" * 60 + "x" + ")" * 60, "(", "nested"),
        ("x+" * 500 + "x", "x", "1,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_point_to_the_position(text, expected_span, expected_reason):
    with pytest.raises(ExpressionError, match=expected_reason) as caught:
        compute_cells(text)
    assert text[caught.value.start : caught.value.end] == expected_span
    assert f"at character {caught.value.start + 1} of" in str(caught.value)


def test_cycle_names_its_columns():
    with pytest.raises(InputError, match="a → b → c → a"):
        define_columns(TABLE, {"a": "b + 1", "b": "c", "c": "x*a"})


def test_undefined_rows_are_reported_only_where_needed():
    table = define_columns(TABLE, {"a": "1 + log(x)", "b": "2*a", "c": "if(x > 0, a, 0)"})
    all_rows = np.ones(table.row_count, bool)
    with pytest.raises(InputError, match=r"character 5 .* row 2 \(x = -2\), and 2 rows"):
        check_defined_rows(table, ["b"], all_rows)
    check_defined_rows(table, ["c"], all_rows)
    check_defined_rows(table, ["b"], ~(table.get_column("x").values <= 0))


def test_random_expressions_give_a_column_or_an_input_error():
    random = Random(0)
    atoms = ["x", "town", "sold", "0", "-1", "'Ely'", "''", "missing", "'2024-01-01'"]
    forms = "{}+{} {}-{} {}/{} {}={} {}<{} if({},{},{}) min({},{}) log({}) lower({}) month({})"
    forms += " recode({},{},{}) recode({},{},{},{}) bin({},1) category({}) not({}) ({})or({})"
    forms += " ({})contains'' ({})is\tmissing"

    def create_text(depth):
        if not depth or random.random() < 0.3:
            return random.choice(atoms)
        return random.choice(forms.split(" ")).format(*(create_text(depth - 1) for _ in range(4)))

    for _ in range(400):
        text = create_text(2)
        try:
            table = define_columns(TABLE, {"result": text})
            assert not np.isinf(table.get_column("result").values).any()
            compute_cells(text)
            check_defined_rows(table, ["result"], np.ones(table.row_count, bool))
        except InputError:
            pass


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 0 and (town = Ely or not lot size > 1)", [0]),
        ("not lot size > 15", [0, 4]),
        ("not lot size + 0 > 15", [0, 4]),
        ("lot size > x*8", [0, 1, 4]),
        ("year(sold) = 2024", [0, 4]),
    ],
)
def test_conditions(text, expected):
    assert np.flatnonzero(evaluate_condition(TABLE, text)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected_span"),
    [
        ("x > 0 and twon = Ely", "twon = Ely"),
        ("x > abc or x = 1", "abc"),
        ("x >", ">"),
        ("log(z) > 1", "z"),
    ],
)
def test_condition_errors_point_to_the_position(text, expected_span):
    with pytest.raises(ExpressionError) as caught:
        evaluate_condition(TABLE, text)
    assert text[caught.value.start : caught.value.end] == expected_span


@pytest.mark.parametrize(
    "labels",
    [
        ["-3", "2", "10", "1e3"],
        ["Jan", "feb", "March", "Sept.", "DEC"],
        ["Mon", "Tue", "Thu", "Sun"],
        ["<5", "5-9", "10-99", "100+", ">1,000"],
        ["below -5", "-5 to 0", "0 to 10", "10 and above"],
        ["plot 2", "plot 10", "row 1"],
        ["April", "Bob", "May"],
    ],
)
def test_labels_sort_in_natural_order(labels):
    import polars as pl

    assert sort_labels(labels[::-1]) == sort_labels(sorted(labels)) == labels
    column = Column("c", "category", np.arange(len(labels), dtype=float), pl.Series(labels[::-1]))
    assert [column.format_cell(index) for index in sort_row_indices(column, False)] == labels
