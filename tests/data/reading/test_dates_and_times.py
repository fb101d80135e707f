"""Quarters, localized times, two-part times and two-digit years."""

import datetime as dt

import pytest

from regstudio.data.reading import read_source
from regstudio.data.reading.centuries import choose_last_year
from regstudio.data.reading.editing import parse_cell
from regstudio.errors import InputError


def read_column(cells, name="v"):
    """Return the column of the `|`-separated `cells`, and its texts."""
    rows = (f"{index}\t{cell}" for index, cell in enumerate(cells.split("|")))
    table = read_source("\n".join([f"n\t{name}", *rows])).table
    column = table.get_column(name)
    return column, "|".join(map(column.format_cell, range(table.row_count)))


@pytest.mark.parametrize(
    "template",
    ["{}.{}/4", "{}. {}/4", "{} {}/4", "{}-{}/4", "{}년 {}/4분기", "{}년 {}분기", "{}.Q{}",
     "{} {}Q", "{}年第{}季度"],
)  # fmt: skip
def test_quarter_formats_are_parsed(template):
    cells = "|".join(template.format(*fields) for fields in [(2018, 3), (2018, 4), (2019, 1)])
    assert read_column(cells)[1] == "2018-07-01|2018-10-01|2019-01-01"


@pytest.mark.parametrize(
    "cells", ["2018.1/2|2018.2/2|2019.1/2", "2018.01/02|2018.03/04", "2018-3|2018-4|2019-1|2019-2"]
)
def test_ambiguous_periods_are_labels(cells):
    column, texts = read_column(cells)
    assert (column.kind, texts) == ("text", cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("2018/1/4|2018/2/4", "2018-01-04|2018-02-04"),
        ("2018-11|2018-12|2019-1", "2018-11-01|2018-12-01|2019-01-01"),
    ],
)
def test_days_and_months_are_not_quarters(cells, expected):
    assert read_column(cells)[1] == expected


@pytest.mark.parametrize(
    ("template", "am", "pm"),
    [
        ("2019. 3. 7 {1} {0}:00", "오전", "오후"),
        ("2019. 3. 7. {1} {0}", "오전", "오후"),
        ("2019년 3월 7일 목요일 {1} {0}", "오전", "오후"),
        ("7. 3. 2019. {1} {0}", "오전", "오후"),
        ("2019-03-07 {1} {0}", "AM", "PM"),
        ("2019/3/7 {1}{0}:00", "上午", "下午"),
        ("2019年3月7日(木) {1}{0}", "午前", "午後"),
        ("2019-03-07 {0}:00 {1}", "a.\xa0m.", "p.\xa0m."),
        ("2019-03-07 {0} {1}", "π.μ.", "μ.μ."),
    ],
)
def test_localized_meridiem_is_parsed(template, am, pm):
    times = [("12:10", am), ("9:20", am), ("12:30", pm), ("4:40", pm)]
    expected = "|".join(f"2019-03-07 {time}:00" for time in ("00:10", "09:20", "12:30", "16:40"))
    assert read_column("|".join(template.format(*fields) for fields in times))[1] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("오전 12:00:05|오후 1:00:00", "5|46800"),
        ("09:59:30|10:05|10:05:30", "35970|36300|36330"),
        ("1:02:30|23:10|58:10", "3750|1390|3490"),
        ("01:02:30|58:10", "3750|3490"),
        ("-0:01:30|0:02:00", "-90|120"),
    ],
)
def test_times_are_read_as_seconds(cells, expected):
    assert read_column(cells)[1] == expected


def test_parse_cell_uses_column_time_convention():
    assert parse_cell("10:05", read_column("09:00:00|11:00:00")[0]) == 36_300
    assert parse_cell("10:05", read_column("0:09:00|1:11:00")[0]) == 605
    assert parse_cell("1:05 pm", read_column("0:09:00|1:11:00")[0]) == 47_100
    with pytest.raises(InputError, match="two-part times"):
        parse_cell("10:05:00", read_column("09:00|11:00")[0])


@pytest.mark.parametrize(
    ("years", "name"),
    [
        ([1948, 1955, 1963, 1999], "joined"),
        ([1945], "joined"),
        ([1952, 2005, 2020], "joined"),
        (range(1930, 2028), "joined"),
        (range(1921, 1996), "joined"),
        (range(1969, 2028), "sold"),
        (range(2015, 2051), "forecast"),
        ([2029, 2035, 2045], "maturity"),
        ([1929, 1935, 1945], "date_of_birth"),
        ([1922, 1926, 1931], "DOB"),
        ([2015, 2026], "born"),
    ],
)
def test_century_window_contains_all_years(years, name):
    last_year = choose_last_year([year % 100 for year in years], name, 2027)
    assert last_year - 100 < min(years) <= max(years) <= last_year


@pytest.mark.parametrize("date_format", ["%d/%m/%y", "%d-%b-%y", "%m/%d/%y %H:%M"])
def test_two_digit_years_are_in_the_past(date_format):
    current_year = dt.date.today().year
    days = [dt.datetime(current_year - age, 3, 25) for age in (82, 70, 61, 40)]
    column, texts = read_column("|".join(day.strftime(date_format) for day in days))
    assert texts == "|".join(day.date().isoformat() for day in days)
    oldest = dt.datetime(current_year - 101, 3, 25, tzinfo=dt.UTC)
    assert parse_cell(oldest.strftime(date_format), column) == oldest.timestamp()


def test_date_order_note_names_all_columns_and_flag():
    names = [f"day {index} on which the sample was collected in the field" for index in range(7)]
    rows = [",".join([cell] * len(names)) for cell in ("01/02/2024", "03/02/2024")]
    (note,) = read_source("\n".join([",".join(names), *rows])).table.notes
    assert "--date-order" in note and all(f"“{name}”" in note for name in names)
