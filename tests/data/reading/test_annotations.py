"""Number annotations: footnote flags, DR/CR suffixes, parentheses and trailing minus signs."""

import pytest

from regstudio.data.reading import ReadOptions, read_source
from regstudio.data.reading.editing import convert_column, parse_cell


def read_column(cells, **options):
    """Return the column of the `|`-separated `cells`, its texts, and the table's notes."""
    rows = (f"{index}\t{cell}" for index, cell in enumerate(cells.split("|")))
    table = read_source("\n".join(["n\tv", *rows]), ReadOptions(**options)).table
    column = table.get_column("v")
    return column, "|".join(map(column.format_cell, range(table.row_count))), " ".join(table.notes)


@pytest.mark.parametrize(
    "cells",
    [
        "20-|30-|40-|50-",
        "0|1-|5-|10-",
        "0|0|0|0|0|1-|5-|0",
        "1|5-|10-|15-|85+",
        "-19|20-|30-|40-",
        "18.5-|25-|30-",
        "(1)|(2)|(3)|(2)",
        "1#|2#|3#|1#",
        "12A|12B|14|15C",
        "5 Cr|7 Cr|9 Cr",
    ],
)
def test_labels_are_not_read_as_numbers(cells):
    column, texts, _ = read_column(cells)
    assert (column.kind != "number", texts) == (True, cells)


@pytest.mark.parametrize(
    ("cells", "expected", "expected_note"),
    [
        ("120|35-|80", "120|-35|80", "“35-” is read as negative"),
        ("0.00|35.50-|80.00-", "0|-35.5|-80", "2 numbers"),
        ("$ -|($5)|($7)", "0|-5|-7", "“($5)” is read as negative"),
        ("10.50 CR|4.25 DR|1,200.00 Dr|0.00", "10.5|-4.25|-1200|0", "DR are read as negative"),
        ("10.50|4.25CR|7.00", "10.5|-4.25|7", "CR are read as negative"),
        ("1.5|2.5#|3.5*|4.5 **|-5.5†", "1.5|2.5|3.5|4.5|-5.5", "4 numbers, as in “2.5#”"),
        ("1.5*|2.5*|3.5*", "1.5|2.5|3.5", "3 numbers"),
        ("7,5|8,5 p|9,5 ep|10 (r)|11[1]", "7.5|8.5|9.5|10|11", "“8,5 p”"),
        ("5%|6%*|7%", "5%|6%|7%", "“6%*”"),
        ("5 kg|6 kg*|7 kg", "5|6|7", "“6 kg*”"),
    ],
)
def test_annotated_numbers_are_read_with_a_note(cells, expected, expected_note):
    column, texts, notes = read_column(cells)
    assert (column.kind, texts) == ("number", expected)
    assert expected_note in notes


def test_long_column_of_flagged_numbers_is_numeric():
    column, _, _ = read_column("|".join(f"{index}.5{'#' * (index > 9)}" for index in range(3_000)))
    assert column.values.tolist() == [index + 0.5 for index in range(3_000)]


def test_open_ranges_convert_to_lower_bounds():
    labels, _, notes = read_column("20-|30-|40-")
    assert "--column-types" in notes
    column, texts, _ = read_column("20-|30-|40-", column_types=("v=number",))
    assert texts == "20|30|40"
    assert convert_column(labels, "number")[0].values.tolist() == [20, 30, 40]
    assert parse_cell("50-", column) == 50
    assert read_column("(2.50)|3.50-", column_types=("v=number",))[1] == "-2.5|-3.5"


@pytest.mark.parametrize(
    ("cells", "text", "expected"),
    [("1|2", "5-", -5), ("1|2", "(5)", -5), ("1|2 CR", "5 CR", -5), ("1 DR|2 CR", "5 CR", 5)],
)
def test_parse_cell_uses_column_notation(cells, text, expected):
    assert parse_cell(text, read_column(cells)[0]) == expected
