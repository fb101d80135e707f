"""The fast paths for long columns give the same values as the general paths."""

import datetime as dt

import numpy as np
import pytest

from regstudio.data.reading import read_source

ROW_COUNT = 6_000


def read_column(cells, separator=","):
    text = f"v{separator}y\n" + "".join(f'"{cell}"{separator}1\n' for cell in cells)
    return read_source(text).table.columns[0]


@pytest.mark.parametrize(
    ("template", "marks"),
    [("${}", ",."), ("{}%", ",."), ("{} €", ".,"), ("{} kg", ",."), ("{}", ",.")],
)
def test_formatted_numbers_are_parsed(template, marks):
    values = np.random.default_rng(0).normal(0, 1e4, ROW_COUNT).round(2)
    cells = [
        "-" * int(x < 0) + template.format(f"{abs(x):,.2f}".translate(str.maketrans(",.", marks)))
        for x in values
    ]
    irregular_cells = {
        50: (f"({template.format(7)})", -7),
        60: ("NA", np.nan),
        70: ("1,2,3", np.nan),
    }
    for index, (cell, value) in {**irregular_cells, 80: ("5 km", np.nan)}.items():
        cells[index], values[index] = cell, value
    if template == "{}%":
        values = np.array([np.nan if np.isnan(x) else float(f"{x}e-2") for x in values])
    np.testing.assert_array_equal(read_column(cells, ";").values, values)


@pytest.mark.parametrize(
    "date_format", ["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%Y/%m/%d %T"]
)
@pytest.mark.parametrize("invalid_cell", ["", "NA", "soon"])
def test_timestamps_are_parsed_around_invalid_cell(date_format, invalid_cell):
    seconds = 1.7e9 + 4_001 * np.arange(ROW_COUNT)
    cells = [
        dt.datetime.fromtimestamp(timestamp, dt.UTC).strftime(date_format) for timestamp in seconds
    ]
    cells[9], seconds[9] = invalid_cell, np.nan
    np.testing.assert_array_equal(read_column(cells).values, seconds)


@pytest.mark.parametrize(
    ("cell", "expected"), [("", ""), ("n/a", ""), (" C7 ", "C7"), ("C1", "C1")]
)
def test_identifiers_are_encoded_as_sorted_text(cell, expected):
    cells = [f"C{i * 7 % ROW_COUNT}" for i in range(ROW_COUNT)]
    actual = read_column([*cells, cell])
    assert [actual.format_cell(i) for i in range(ROW_COUNT + 1)] == [*cells, expected]
    assert (actual.kind, actual.labels.to_list()) == ("text", sorted(cells))
