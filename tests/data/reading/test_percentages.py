"""Percentages are stored as fractions, and are displayed and entered with a percent sign."""

import numpy as np
import pytest

from regstudio.data.editing import with_texts
from regstudio.data.profile import NumberFormat, compute_profile
from regstudio.data.reading import ReadOptions, read_source
from regstudio.data.reading.editing import convert_column
from regstudio.data.table import PERCENT, Column
from regstudio.errors import InputError


def read_table(cells, **options):
    rows = (f"{cell}\t{index}" for index, cell in enumerate(cells))
    return read_source("\n".join(["rate\ty", *rows]), ReadOptions(**options)).table


def format_cells(column):
    return [column.format_cell(index) for index in range(len(column.values))]


@pytest.mark.parametrize("row_count", [150, 3_000])
@pytest.mark.parametrize("template", ["{}.{:02}%", "{},{:02} %", "{}.{:02}\uff05", "{}{:02}e-2%"])
def test_percentages_are_correctly_rounded(row_count, template):
    basis_points = range(107, 107 + 3 * row_count, 3)
    column = read_table(template.format(*divmod(value, 100)) for value in basis_points).columns[0]
    assert column.values.tolist() == [float(f"0.{value:04}") for value in basis_points]
    assert column.convention == PERCENT


def test_fractions_among_percentages_are_unscaled():
    table = read_table(["7%", "0.25", "(3%)", "1,250.5%"])
    assert table.columns[0].values.tolist() == [0.07, 0.25, -0.03, 12.505]
    assert any("“0.25” in row 2 equals 25%" in note for note in table.notes)


def test_percentage_among_fractions_becomes_fraction():
    assert format_cells(read_table(["0.1", "0.2", "7%"]).columns[0]) == ["0.1", "0.2", "0.07"]


def test_missing_codes_and_mark_check_use_unscaled_number():
    column = read_table(["5%", "-999%", "-999", "6%"], missing_codes=("-999",)).columns[0]
    assert format_cells(column) == ["5%", "", "", "6%"]
    assert read_table(["4.25%", "2.5%", "7.75%"] * 6 + ["3,125%"]).columns[0].missing_count == 1


def test_average_row_that_differs_from_mean_is_kept():
    table = read_source("name,rate\nA,10%\nB,20%\nC,30%\nD,24%\nAverage,45%\n").table
    assert table.row_count == 5


def test_percentages_are_displayed_as_percentages():
    column = read_table(["7%", "14.5%", "-58%", "NA"]).columns[0]
    assert format_cells(column) == ["7%", "14.5%", "-58%", ""]
    number_format = NumberFormat.from_column(column)
    assert list(map(number_format.format_value, column.values)) == ["7.0%", "14.5%", "−58.0%", ""]
    assert compute_profile(column).summary == "From −58% to 14.5%; mean −12.1667%."


def test_editing_and_type_conversion_preserve_values():
    values = np.array([0.07, 1 / 3, 0, 1, 1e-300, -1.7e308, 25.0])
    column = Column("rate", "number", values, convention=PERCENT)
    assert with_texts(column, np.arange(len(values)), format_cells(column)) is column
    labels, _ = convert_column(column, "category")
    assert format_cells(labels) == format_cells(column)
    restored, _ = convert_column(labels, "number")
    assert (restored.values.tolist(), restored.convention) == (values.tolist(), PERCENT)


def test_entered_cells_must_be_percentages_or_fractions():
    column = read_table(["1%", "2%", "3%"]).columns[0]
    assert format_cells(with_texts(column, np.arange(2), ["150%", "0.07"])) == ["150%", "7%", "3%"]
    with pytest.raises(InputError, match="Write 15% or 1500%"):
        with_texts(column, np.arange(1), ["15"])
    with pytest.raises(InputError, match="in kg here"):
        with_texts(column, np.arange(1), ["1 kg"])


def test_empty_column_adopts_percent_convention():
    empty = Column("rate", "number", np.full(2, np.nan))
    assert format_cells(with_texts(empty, np.arange(1), ["7%"])) == ["7%", ""]
