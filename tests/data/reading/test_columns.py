"""Type inference, value parsing and type conversion of single columns."""

import itertools
import math

import numpy as np
import pytest

from regstudio.data.reading import AmbiguityError, ReadOptions, read_source
from regstudio.data.reading.editing import convert_column, parse_cell
from regstudio.data.table import Column
from regstudio.errors import InputError


def read_column_table(cells, name="v", separator="\t", **options):
    rows = [f"{i}{separator}{cell}" for i, cell in enumerate(cells.split("|"))]
    return read_source("\n".join([f"n{separator}{name}", *rows]), ReadOptions(**options)).table


def read_kind_and_texts(cells, name="v", **options):
    column = read_column_table(cells, name, **options).columns[1]
    return column.kind, "|".join(column.format_cell(i) for i in range(len(column.values)))


@pytest.mark.parametrize(
    ("source_cells", "expected"),
    [
        ("1,234.5|2|1,000,000", "1234.5|2|1000000"),
        ("1.234,5|2|1.000", "1234.5|2|1000"),
        ("0,435|1,200", "0.435|1.2"),
        ("1 234,5|1\u202f000|2\xa0000", "1234.5|1000|2000"),
        ("1'234.5|1’000", "1234.5|1000"),
        ("12,34,567|1,00,000", "1234567|100000"),
        ("$1,200|-$5|$-6|($7.50)|$(8)", "1200|-5|-6|-7.5|-8"),
        ("1,5 €|-2,25 €", "1.5|-2.25"),
        ("12%|7.5 %", "12%|7.5%"),
        ("−1.5|–2|(3)|4-|+5", "-1.5|-2|-3|-4|5"),
        ("\uff11\uff12\uff0e\uff15| 3 |1D-3|1E+3|3504.", "12.5|3|0.001|1000|3504"),
        ("1,5E-03|2,5", "0.0015|2.5"),
        ("5 kg|6kg|7 kg|300 g", "5|6|7|"),
        ("500|600|700|5 km", "500|600|700|"),
        ("1|2|3|10²", "1|2|3|"),
        ("1.5|2.5|3.5|1,5", "1.5|2.5|3.5|"),
        ("1,5|2,5|3,5|1.5", "1.5|2.5|3.5|"),
        ("1|#DIV/0!|NA|null|.|?|-|NaN|####", "1||||||||"),
        ("1|2|3|inf|1e999", "1|2|3||"),
        ("100000000000000000|250000000000000000", "1e+17|2.5e+17"),
        ("01|02|12", "1|2|12"),
        ("1700000000000|1700000060000", "1700000000000|1700000060000"),
        ("0.1234567890123456|1e-300", "0.1234567890123456|1e-300"),
    ],
)
def test_number_formats_are_parsed(source_cells, expected):
    assert read_kind_and_texts(source_cells) == ("number", expected)


@pytest.mark.parametrize(
    ("source_cells", "expected"),
    [
        ("2024-01-31|2024-2-1", "2024-01-31|2024-02-01"),
        ("2024-01-31T10:30:05|2024-01-31 10:31", "2024-01-31 10:30:05|2024-01-31 10:31:00"),
        (
            "2024-01-31T01:00:00+02:00|2024-01-31T01:00:00.5Z",
            "2024-01-30 23:00:00|2024-01-31 01:00:00.500000",
        ),
        ("2024-01-31 01:00-00:30", "2024-01-31 01:30:00"),
        ("31/01/2024|01/02/2024", "2024-01-31|2024-02-01"),
        ("1/31/2024 12:05 AM|1/2/2024 1:05:09 PM", "2024-01-31 00:05:00|2024-01-02 13:05:09"),
        ("01.02.2024|03.02.2024", "2024-02-01|2024-02-03"),
        ("31/01/24|01/02/24", "2024-01-31|2024-02-01"),
        ("31-Jan-24|5 March 1999|3. Okt. 2020", "2024-01-31|1999-03-05|2020-10-03"),
        ("Jan 31, 2024|Monday, February 5th, 2024", "2024-01-31|2024-02-05"),
        ("2024년 1월 31일|2024. 2. 1.|2024/02/02", "2024-01-31|2024-02-01|2024-02-02"),
        ("2024-01|2024M02", "2024-01-01|2024-02-01"),
        ("Jan 2024|February 2024", "2024-01-01|2024-02-01"),
        ("Dec-23|Jan-24", "2023-12-01|2024-01-01"),
        ("2024 Q1|2024Q4", "2024-01-01|2024-10-01"),
        ("2024-02-28|2024-02-29|2023-02-29|n/a", "2024-02-28|2024-02-29||"),
    ],
)
def test_date_formats_are_parsed(source_cells, expected):
    assert read_kind_and_texts(source_cells) == ("date", expected)


def test_numbers_become_dates_under_date_name():
    assert read_kind_and_texts("20240131|20240201", "Date") == ("date", "2024-01-31|2024-02-01")
    assert read_kind_and_texts("45322|45323.5", "start_date") == (
        "date",
        "2024-01-31|2024-02-01 12:00:00",
    )
    assert read_kind_and_texts("45322|45323", "price")[0] == "number"


@pytest.mark.parametrize(
    ("source_cells", "expected_kind", "expected"),
    [
        ("male|female|NA|male|female", "category", "male|female||male|female"),
        ("EU|NA|AS|EU|NA", "category", "EU|NA|AS|EU|NA"),
        ("None|Brick|None|Stone", "category", "None|Brick|None|Stone"),
        ("+|-|+|-", "category", "+|-|+|-"),
        (
            "north|North| north |south.|south|south",
            "category",
            "north|north|north|south|south|south",
        ),
        ("AA|Aa|aa|Aa", "category", "AA|Aa|aa|Aa"),
        ("1|2|4+|1|2|4+|1|4+", "category", "1|2|4+|1|2|4+|1|4+"),
        ("00501|10001|02134", "text", "00501|10001|02134"),
        ("9007199254740993|9007199254740995", "text", "9007199254740993|9007199254740995"),
        ("Jan-24|Jan-25", "text", "Jan-24|Jan-25"),
        ("Ann|Bob|Cy|Di", "text", "Ann|Bob|Cy|Di"),
        ("1.2.3|1.2.4|1.10.0", "text", "1.2.3|1.2.4|1.10.0"),
        ("|NA|", "text", "||"),
    ],
)
def test_labels_are_inferred_as_category_or_text(source_cells, expected_kind, expected):
    assert read_kind_and_texts(source_cells) == (expected_kind, expected)


def test_id_column_is_text_unless_sequential():
    assert read_kind_and_texts("10432|20991|10007", "customer_id")[0] == "text"
    assert read_kind_and_texts("1001|1002|1003", "id")[0] == "number"


def test_type_inference_uses_all_rows():
    integers = "|".join(map(str, range(1000, 6000)))
    assert read_column_table(integers + "|2.5").columns[1].values[-1] == 2.5
    assert read_column_table(integers + "|2,5").columns[1].values[-1] == 2.5
    assert read_column_table(integers + "|00501").columns[1].kind == "text"
    assert read_column_table("|" * 5000 + "3").columns[1].kind == "number"
    table = read_column_table(integers + "|about 7")
    assert table.columns[1].missing_count == 1
    assert "“about 7” in row 5,001" in table.notes[0]
    date_column = read_column_table("01/02/2024|" * 3000 + "01/13/2024").columns[1]
    assert date_column.format_cell(0) == "2024-01-02"


def test_ambiguous_decimal_mark_raises_question():
    for source_cells in ("1.200|3.450", "1,200|3,450"):
        with pytest.raises(AmbiguityError) as error_info:
            read_column_table(source_cells, separator=";")
        assert list(error_info.value.question.answers) == ["point", "comma"]
    assert read_kind_and_texts("1.200|3.450", separator=";", decimal="comma")[1] == "1200|3450"
    assert read_kind_and_texts("1.200|3.450", separator=";", decimal="point")[1] == "1.2|3.45"
    assert read_kind_and_texts("1.200|3.450", separator=",")[1] == "1.2|3.45"


def test_ambiguous_date_order_requires_option_or_other_column():
    text = "when,y\n01/02/2024,1\n03/02/2024,2\n"
    result = read_source(text)
    assert result.table.columns[0].kind == "text"
    assert [question.option for question in result.questions] == ["date_order"]
    assert (
        read_source(text, ReadOptions(date_order="month")).table.columns[0].format_cell(1)
        == "2024-03-02"
    )
    resolved_result = read_source("from,to\n01/02/2024,25/02/2024\n03/02/2024,04/02/2024\n")
    assert (resolved_result.table.columns[0].format_cell(1), resolved_result.questions) == (
        "2024-02-03",
        (),
    )


def test_missing_codes_and_column_types_are_applied():
    assert "-999" in read_column_table("1|2|-999").notes[0]
    assert read_kind_and_texts("1|-999|-999.0|x", missing_codes=("-999", "x")) == ("number", "1|||")
    assert read_kind_and_texts("4|6|4", column_types=("v=category",)) == ("category", "4|6|4")
    assert read_kind_and_texts("007|010", column_types=("v=number",)) == ("number", "7|10")
    assert read_kind_and_texts("1999|2000", column_types=("v=date",)) == (
        "date",
        "1999-01-01|2000-01-01",
    )
    with pytest.raises(InputError, match="no column “w”"):
        read_column_table("1|2", column_types=("w=text",))


@pytest.mark.parametrize(
    "invalid_options",
    [{"separator": ";;"}, {"encoding": "rot13"}, {"encoding": "x"}, {"column_types": ("v",)}],
)
def test_invalid_option_error_names_option(invalid_options):
    with pytest.raises(InputError) as error_info:
        ReadOptions(**invalid_options)
    assert [error_info.value.option_name] == list(invalid_options)


def test_parse_cell_parses_or_rejects_text():
    number, date = (Column("v", kind, np.empty(0)) for kind in ("number", "date"))
    assert [parse_cell(text, number) for text in ("1,5", "1.200", "−$3")] == [1.5, 1.2, -3]
    assert parse_cell("2 Jan 1970", date) == 86_400
    assert math.isnan(parse_cell("", number)) and math.isnan(parse_cell("n/a", date))
    for text, column in [("abc", number), ("1,200", number), ("1/2/2024", date), ("x", date)]:
        with pytest.raises(InputError, match=text):
            parse_cell(text, column)


@pytest.mark.parametrize("source_cells", ["10|2|0.125|", "2024-01-31|2024-02-01 10:30:00|"])
def test_type_conversion_round_trip_preserves_values(source_cells):
    column = read_column_table(source_cells).columns[1]
    category_column, _ = convert_column(column, "category")
    assert (
        "|".join(category_column.format_cell(i) for i in range(len(column.values))) == source_cells
    )
    np.testing.assert_array_equal(
        convert_column(category_column, column.kind)[0].values, column.values
    )


def test_type_conversion_reports_unparsed_cells():
    column, notes = convert_column(read_column_table("a|b|c|7").columns[1], "number")
    assert column.missing_count == 3 and "“a” in row 1" in notes[0]
    with pytest.raises(InputError, match="No cell"):
        convert_column(read_column_table("a|b").columns[1], "number")


@pytest.mark.parametrize("row_count", [0, 2])
def test_empty_column_converts_to_any_type(row_count):
    empty_column = Column("v", "number", np.full(row_count, np.nan))
    for first_kind, second_kind in itertools.product(
        ("number", "category", "date", "text"), repeat=2
    ):
        column, notes = convert_column(convert_column(empty_column, first_kind)[0], second_kind)
        assert (column.kind, column.missing_count, notes) == (second_kind, row_count, ())
        assert (column.labels is None) == (second_kind in ("number", "date"))
