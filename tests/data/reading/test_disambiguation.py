"""Disambiguation of cells and rows that match more than one interpretation."""

import numpy as np
import pytest
import xlsxwriter

from regstudio.data.reading import AmbiguityError, read_table
from regstudio.data.roles import assign_roles
from regstudio.data.setup import Setup


def build_text(header, rows):
    return "\n".join([header, *rows]) + "\n"


def write_and_read_workbook(path, rows, formats=()):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for j, number_format in enumerate(formats):
            sheet.set_column(j, j, None, workbook.add_format({"num_format": number_format}))
        for i, row in enumerate(rows):
            sheet.write_row(i, 0, row)
    return read_table(path)


def test_ditto_marks_are_forward_filled(read_text, cells):
    sites = [f"S{i // 5}" for i in range(40)]
    site_cells = ['"' if i % 5 else site for i, site in enumerate(sites)]
    table = read_text(
        build_text("site,x,y", (f"{cell},{i}.5,{2 * i}" for i, cell in enumerate(site_cells)))
    )
    assert cells(table)["site"] == sites
    assert table.get_column("y").values.tolist() == list(range(0, 80, 2))


def test_unbalanced_quotes_in_separate_rows_do_not_merge_rows(read_text):
    comments = [f"note {i}" for i in range(40)]
    comments[20], comments[23] = '"great service', 'bought the 12"'
    table = read_text(
        build_text("comment,x,y", (f"{comment},{i}.5,{i}" for i, comment in enumerate(comments)))
    )
    assert table.get_column("y").values.tolist() == list(range(40))


def test_quoted_multiline_cell_is_not_split(read_text, cells):
    table = read_text(
        build_text("n,address,y", (f'{i},"Smith, J\nMain St, {i}",5' for i in range(30)))
    )
    assert cells(table)["address"] == [f"Smith, J\nMain St, {i}" for i in range(30)]


@pytest.mark.parametrize(
    ("regular_cells", "outlier_cell", "expected"),
    [
        (["4.25", "2.5", "7.75"], "3,125", np.nan),
        (["4,25", "2,5", "7,75"], "3.125", np.nan),
        (["1200", "1400", "1750"], "1.300", np.nan),
        (["950.25", "12.5", "7.75"], "3,125", 3125),
        (["4.25", "2.5", "7.75"], "3125", 3125),
        (["1200", "14", "1750"], "1.375", 1.375),
    ],
)
def test_mismatched_decimal_mark_is_missing_and_reported(
    read_text, regular_cells, outlier_cell, expected
):
    x = ["0,5", "0.5"]["," not in regular_cells[0]]
    table = read_text(
        build_text(
            "x\ty", (f"{x}\t{y}" for y in [*regular_cells * 6, outlier_cell, *regular_cells])
        )
    )
    np.testing.assert_equal(table.get_column("y").values[18], expected)
    assert any("row 19" in note for note in table.notes) == np.isnan(expected)


def test_possible_thousands_point_raises_question(read_text):
    text = build_text("area,price", ["1,€1.200", "2,€15.300", "3,€950"])
    with pytest.raises(AmbiguityError, match=r"1\.200"):
        read_text(text)
    column = read_text(text, decimal="comma").get_column("price")
    assert column.values.tolist() == [1200, 15300, 950]


def test_workbook_column_mixes_numbers_and_decimal_comma_text(tmp_path):
    table = write_and_read_workbook(
        tmp_path / "a.xlsx", [["y"], [1.234], ["2,5"], [2.125], ["3,75"]]
    )
    assert table.get_column("y").values.tolist() == [1.234, 2.5, 2.125, 3.75]


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [
        ("firm,sales,sales\n,2023,2024", ("firm", "sales 2023", "sales 2024")),
        ("firm,a,b\n(1),(2),(3)", ("firm", "a", "b")),
    ],
)
def test_year_and_column_number_subheaders_are_not_data(read_text, header, expected_names):
    table = read_text(build_text(header, ["p,10,12", "q,20,25", "r,31,32", "s,41,44"]))
    assert (table.column_names, table.row_count) == (expected_names, 4)


@pytest.mark.parametrize("index", [0, 4])
@pytest.mark.parametrize(
    ("row", "expected_row_count"), [("France,105,1000", 4), ("France,105,1007", 5)]
)
def test_total_is_detected_by_sums_regardless_of_label(read_text, index, row, expected_row_count):
    regions = ["A,10,100", "B,20,200", "C,30,300", "D,45,400"]
    regions.insert(index, row)
    assert read_text(build_text("region,people,income", regions)).row_count == expected_row_count


@pytest.mark.parametrize(
    ("name", "source_cells", "expected"),
    [
        ("Monat", ["12.2022", "01.2023"], ["2022-12-01", "2023-01-01"]),
        ("month", ["202212", "202301"], ["2022-12-01", "2023-01-01"]),
        ("price", ["202212", "202301"], ["202212", "202301"]),
        ("t", ["2020-W53", "2021-W01"], ["2020-12-28", "2021-01-04"]),
        ("t", ["Mon Jan 15 07:30:00 2024"] * 2, ["2024-01-15 07:30:00"] * 2),
        ("t", ["2024-03-30 13:00 CET", "2024-03-31 14:00 CEST"],
         ["2024-03-30 12:00:00", "2024-03-31 12:00:00"]),
        ("t", ["10:02:30", "126:00:01.5"], ["36150", "453601.5"]),
        ("t", ["58:10", "1:02:30"], ["3490", "3750"]),
        ("t", ["12:05 am", "1:05 PM"], ["5", "785"]),
    ],
)  # fmt: skip
def test_months_weeks_time_zones_and_times_are_parsed(
    read_text, cells, name, source_cells, expected
):
    table = read_text(
        build_text(f"{name},y", (f"{cell},{i}" for i, cell in enumerate(source_cells * 10)))
    )
    assert cells(table)[name] == expected * 10


def test_workbook_durations_are_read_as_seconds(tmp_path):
    rows = [["km", "time"], [5, 1500 / 86_400], [42, 15_120 / 86_400], [160, 102_000 / 86_400]]
    table = write_and_read_workbook(tmp_path / "a.xlsx", rows, ["0", "[h]:mm:ss"])
    assert table.get_column("time").values.tolist() == [1500, 15_120, 102_000]


def test_comma_in_header_overrides_space_separator(read_text):
    table = read_text(build_text("lot,count", (f"north {i} 7 {i},{100 + i}" for i in range(20))))
    assert table.column_names == ("lot", "count")


def test_sparse_index_and_id_columns_get_no_role(read_text):
    rows = (f"{7 * i % 23},{i * i},{i % 7}.5,{i + 1},{'44.9' * (i == 1)}" for i in range(20))
    roles = assign_roles(read_text(build_text("USERID,x,y,index,aside", rows)), Setup())
    assert (roles.target, roles.features) == ("y", ("x",))


def test_fiscal_years_are_detected_after_empty_cells(read_text):
    spans = [""] * 30 + [f"{2000 + i}-{i + 1:02}" for i in range(10)]
    table = read_text(build_text("y,year", (f"{i},{span}" for i, span in enumerate(spans))))
    assert table.get_column("year").values[30:].tolist() == list(range(2000, 2010))
