"""Cell types, merged ranges, hidden rows, formulas and extent, in every workbook format."""

import random
import re
import subprocess
import sys
import zipfile

import openpyxl
import pytest
import xlsxwriter

from regstudio.data.reading import AmbiguityError, ReadOptions, read_cells, read_source, read_table
from regstudio.data.reading.workbooks import xlsx
from regstudio.errors import InputError
from tests.data.reading.workbook_writers import (
    Formatted,
    SheetSpec,
    format_ods_cell,
    format_ods_rows,
    write_ods_content,
    write_workbook,
)

ROWS = [["x", "y"], *([i / 2, i * i + 1] for i in range(20))]


@pytest.fixture(params=["xlsx", "xls", "xlsb", "ods"])
def path(request, tmp_path):
    return tmp_path / f"book.{request.param}"


def read_values(path, **options):
    return {
        column.name: column.values.tolist()
        for column in read_table(path, ReadOptions(**options)).columns
    }


def write_columns(path, is_1904=False, **columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return write_workbook(path, SheetSpec(rows), is_1904=is_1904)


def rewrite_sheet_xml(path, transform):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    parts[name] = transform(parts[name].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def test_merged_ranges_are_filled(path, cells):
    rows = [["site", "a", "b"], ["North", 1, 9], [None, 2, 7], ["South", 5], [None, 4, 3]]
    merges = [(1, 0, 2, 0), (3, 0, 4, 0), (3, 1, 3, 2)]
    table = read_table(write_workbook(path, SheetSpec(rows, merges=merges)))
    assert cells(table) == {
        "site": ["North", "North", "South", "South"],
        "a": ["1", "2", "5", "4"],
        "b": ["9", "7", "5", "3"],
    }
    assert table.notes == ("Filled 3 cells with the value of a merged range.",)


def test_merged_titles_and_footnotes_are_not_data(path):
    rows = [["Yield"], *ROWS, ["Source: field book"]]
    write_workbook(path, SheetSpec(rows, merges=[(0, 0, 0, 1), (22, 0, 22, 1)]))
    assert read_values(path) == {
        "x": [row[0] for row in ROWS[1:]],
        "y": [row[1] for row in ROWS[1:]],
    }


@pytest.mark.parametrize("groups", [("Before", "After"), ("A", "B")])
def test_merged_header_groups_name_their_columns(groups, path):
    rows = [["plot", groups[0], None, groups[1]], [None, "mass", "length", "mass", "length"]]
    rows += [[i, 1.5 * i, i * i, 7 - i, i % 3] for i in range(1, 7)]
    write_workbook(path, SheetSpec(rows, merges=[(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 0, 4)]))
    table = read_table(path)
    assert table.column_names == (
        "plot",
        *(f"{group} {name}" for group in groups for name in ("mass", "length")),
    )
    assert table.row_count == 6


def test_layout_merges_duplicate_no_row_or_column(path):
    records = [["x", "y"], [1, 5], [2, 7], [4, 8]]
    extra_cells = {
        (2 * i, 2 * j): value for i, row in enumerate(records) for j, value in enumerate(row)
    }
    merges = [(row, column, row + 1, column + 1) for row, column in extra_cells]
    write_workbook(path, SheetSpec([], extra_cells, merges))
    assert read_values(path) == {"x": [1, 2, 4], "y": [5, 7, 8]}


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_text_cells_follow_the_decimal_mark_and_number_cells_do_not(decimal, path):
    write_columns(
        path,
        area=["1.435", "904", "2.251", "12.007"],
        price=["1.388,35", "870,20", 1.234, 99.5],
        mixed=["1.435", 2.125, "3.500", 7],
        weight=[1.435, 0.5, 904, 2.251],
    )
    assert read_values(path, decimal=decimal) == {
        "area": [1435, 904, 2251, 12007],
        "price": [1388.35, 870.2, 1.234, 99.5],
        "mixed": [1435, 2.125, 3500, 7],
        "weight": [1.435, 0.5, 904, 2.251],
    }


def test_number_cells_do_not_determine_the_decimal_mark_of_text_cells(path):
    write_columns(path, area=["1.430", "904", "2.250"], weight=[0.5, 1.25, 3])
    with pytest.raises(AmbiguityError, match="decimal mark"):
        read_table(path)


def test_large_and_small_numbers_are_exact(path):
    columns = {
        "mass": [3.301e23, 4.867e24, 5.972e24],
        "count": [1234567890123451.0, 2234567890123457.0, 3234567890123459.0],
        "tiny": [1.25e-12, 3e-300, -7.5e-9],
    }
    assert read_values(write_columns(path, **columns)) == columns


def test_percent_cells_are_exact_text(path):
    values = [0.125, 0.07, 1.0, -0.29, 0.12345, 0.0, 1.5e-9, 12.5]
    write_columns(
        path,
        rate=[Formatted(value, "0%") for value in values],
        custom=[Formatted(value, "0.000%") for value in values],
        literal=[Formatted(value, "0.0\\%") for value in values],
    )
    rate, custom, _ = (column.to_list() for column in read_cells(path))
    assert rate == ["12.5%", "7%", "100%", "-29%", "12.3450%", "0%", "150e-9%", "1250%"]
    assert custom == rate
    assert read_values(path) == {"rate": values, "custom": values, "literal": values}


def test_a_partly_percent_formatted_column_has_one_scale(path):
    write_columns(path, rate=[Formatted(0.1, "0%"), 0.25, Formatted(0.3, "0%")], y=[1, 4, 2])
    assert read_values(path)["rate"] == [0.1, 0.25, 0.3]


@pytest.mark.parametrize("is_1904", [False, True])
@pytest.mark.parametrize(
    ("code", "seconds"),
    [
        ("h:mm", [0, 90 * 60, 86_340]),
        ("mm:ss.00", [61.25, 0.5, 3599.75]),
        ("hh:mm:ss", [43_200, 86_400, 129_600, 70 * 86_400]),
        ("[h]:mm:ss", [36_000, 800 * 3600, 1500 * 3600 + 1]),
        ("[h]:mm:ss", [-5400, -60, 7200]),
        ("[h]:mm:ss", [3600, 200_000 * 3600, 300_000 * 3600]),
    ],
)
def test_times_and_durations_are_read_as_seconds(code, seconds, is_1904, path):
    times = [Formatted(value / 86_400, code) for value in seconds]
    write_columns(path, is_1904, t=times, y=[2.5 * i * i + 1 for i in range(len(times))])
    assert read_values(path)["t"] == seconds


def test_date_serials_are_read_as_dates(path, cells):
    serials = [45_292, 45_293.5, 400]
    write_columns(
        path, when=[Formatted(serial, "yyyy-mm-dd hh:mm") for serial in serials], y=[1, 5, 2]
    )
    assert cells(read_table(path))["when"] == ["2024-01-01", "2024-01-02 12:00:00", "1901-02-03"]


def test_hidden_rows_are_counted_and_can_be_excluded(path):
    rows = [["Title"], ["x", "y"], *([i, i * i] for i in range(1, 151))]
    write_workbook(path, SheetSpec(rows, hidden_rows=(0, 2, 5, 140)))
    table = read_table(path)
    assert table.row_count == 150
    assert "Included 3 hidden or filtered rows of the sheet: 3, 6, 141." in table.notes[-1]
    assert "--exclude-hidden-rows" in table.notes[-1]
    expected = [i for i in range(1, 151) if i not in (1, 4, 139)]
    assert read_values(path, exclude_hidden_rows=True)["x"] == expected
    assert read_values(path, exclude_hidden_rows=True, header_row=2)["x"] == expected


def test_excluding_every_row_raises_input_error(path):
    write_workbook(path, SheetSpec(ROWS, hidden_rows=tuple(range(1, 21))))
    with pytest.raises(InputError, match="Every row of data is hidden"):
        read_values(path, exclude_hidden_rows=True)


def test_note_lists_formulas_without_saved_results(tmp_path, cells):
    workbook = openpyxl.Workbook()
    for row in [["x", "z", "y"], [1, "=A2^2", 3], [2, 4, 5], [3, "=A4^2", 9]]:
        workbook.active.append(row)
    workbook.save(path := tmp_path / "a.xlsx")
    table = read_table(path)
    assert cells(table)["z"] == ["", "4", ""]
    assert table.notes[0].startswith(
        "In “z”, the sheet has 2 formulas with no saved result, read as missing: B2, B4."
    )


@pytest.mark.parametrize(("results", "expected"), [((0, 0, 0), [""] * 3), ((0, 1, 4), list("014"))])
def test_placeholder_zeros_are_not_results(results, expected, tmp_path, cells):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y", "z"])
        for index, result in enumerate(results):
            sheet.write_row(index + 1, 0, [index, 7 - index])
            sheet.write_formula(index + 1, 2, f"=A{index + 2}^2", None, result)
    table = read_table(path)
    assert cells(table)["z"] == expected
    assert ("no saved result" in " ".join(table.notes)) == (not any(results))


def test_error_names_uncalculated_formulas_as_the_cause(tmp_path):
    formula = '<table:table-cell table:formula="of:=1+1" table:number-columns-repeated="2"/>'
    rows = (
        format_ods_rows(SheetSpec([["x", "y"]])) + f"<table:table-row>{formula}</table:table-row>"
    )
    with pytest.raises(InputError, match=r"2 formulas with no saved result.*A2, B2"):
        read_table(write_ods_content(tmp_path / "a.ods", {"S": rows}))


def test_extent_error_names_the_outlying_cell(path):
    position, name = (
        ((59_999, 199), "GR60000") if path.suffix == ".xls" else ((999_999, 99), "CV1000000")
    )
    write_workbook(path, SheetSpec(ROWS, {position: "oops"}))
    with pytest.raises(InputError, match=f"Cell {name} is far"):
        read_table(path)


def test_an_outlying_cell_in_another_sheet_is_ignored(path):
    position = (30_000, 199) if path.suffix == ".xls" else (1_048_575, 16_383)
    write_workbook(path, SheetSpec(ROWS), SheetSpec([[1]], {position: 2}))
    assert read_table(path).row_count == read_table(path, ReadOptions(sheet="1")).row_count == 20


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
@pytest.mark.parametrize(
    ("position", "expected"),
    [((1_048_575, 16_383), "XFD1048576"), ((2, 16_383), "XFD3"), ((49_000, 99), "20 rows")],
)
def test_outlying_cell_keeps_peak_memory_bounded(position, expected, suffix, tmp_path):
    path = write_workbook(tmp_path / f"a.{suffix}", SheetSpec(ROWS, {position: "oops"}))
    code = (
        "import atexit, runpy; atexit.register(lambda: print(open('/proc/self/status').read()));"
        "runpy.run_module('regstudio', run_name='__main__')"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, "describe", path], capture_output=True, text=True, timeout=120
    )
    assert expected in result.stdout + result.stderr
    assert int(re.search(r"VmHWM:\s*(\d+) kB", result.stdout)[1]) < 700_000


def test_value_repeated_over_a_whole_sheet_raises_input_error(tmp_path):
    cell = format_ods_cell(1, ' table:number-columns-repeated="1024"')
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    path = write_ods_content(tmp_path / "a.ods", {"S": format_ods_rows(SheetSpec(ROWS)) + row})
    with pytest.raises(InputError, match="Cell A22 is repeated"):
        read_table(path)


def test_ods_reader_expands_repeats_and_spaces_and_skips_comments(tmp_path, cells):
    label = (
        '<table:table-cell office:value-type="string"><office:annotation><text:p>Check</text:p>'
        "</office:annotation><text:p>a<text:s/><text:span>b</text:span></text:p></table:table-cell>"
    )
    numbers = format_ods_cell(3, ' table:number-columns-repeated="2"')
    rows = format_ods_rows(SheetSpec([["g", "x", "y"], ["c", 1, 2]]))
    rows += f'<table:table-row table:number-rows-repeated="2">{label}{numbers}</table:table-row>'
    assert cells(read_table(write_ods_content(tmp_path / "a.ods", {"S": rows}))) == {
        "g": ["c", "a b", "a b"],
        "x": ["1", "3", "3"],
        "y": ["2", "3", "3"],
    }


def test_a_formatted_empty_cell_does_not_extend_the_sheet(tmp_path):
    spec = SheetSpec(ROWS, {(1_048_575, 16_383): Formatted("", "0%")})
    assert read_table(write_workbook(tmp_path / "a.xlsx", spec)).row_count == 20


@pytest.mark.parametrize(
    "transform",
    [
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace("><", ">\n  <").replace('"', "'"),
    ],
    ids=["no references", "namespace prefix", "indented"],
)
def test_xml_variants_are_parsed_across_chunk_boundaries(transform, tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "_CHUNK_BYTES", 300)
    rows = [["x", "rate"], *([i, Formatted(i / 100, "0%")] for i in range(1, 30))]
    path = write_workbook(tmp_path / "a.xlsx", SheetSpec(rows, hidden_rows=(25,)))
    rewrite_sheet_xml(path, transform)
    rate = read_cells(path, ReadOptions(exclude_hidden_rows=True))[1]
    assert rate.to_list() == [f"{i}%" for i in range(1, 30) if i != 25]


def test_table_offset_from_a1_keeps_its_cell_formats(path):
    extra_cells = {
        (3 + i, 27 + j): value for i, row in enumerate(ROWS) for j, value in enumerate(row)
    }
    extra_cells |= {(4 + i, 27): Formatted(i / 100, "0%") for i in range(20)}
    write_workbook(path, SheetSpec([], extra_cells))
    x, y = read_cells(path, ReadOptions(header_row=4))
    assert (x.name, x[3], y.name, y[3]) == ("x", "3%", "y", "10")


def test_chart_sheet_is_skipped_without_output(tmp_path, capfd):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        chart = workbook.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$B$2:$B$21"})
        workbook.add_chartsheet("Plot").set_chart(chart)
        sheet = workbook.add_worksheet("Data")
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
    result = read_source(path)
    assert (result.table.row_count, result.table.notes, result.questions) == (20, (), ())
    assert read_table(path, ReadOptions(sheet="2")).row_count == 20
    with pytest.raises(AmbiguityError, match="“Plot” is a chart"):
        read_table(path, ReadOptions(sheet="1"))
    assert capfd.readouterr() == ("", "")


def test_truncated_workbook_is_read_or_raises_input_error(path):
    spec = SheetSpec(ROWS, {(3, 0): Formatted(0.5, "0%")}, [(1, 0, 2, 0)], (4,))
    write_workbook(path, spec)
    if path.suffix == ".xls":
        parts = {"": path.read_bytes()}
    else:
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
    generator, error_count = random.Random(0), 0
    for _ in range(40):
        name = generator.choice(list(parts))
        truncated_parts = parts | {name: parts[name][: generator.randrange(len(parts[name]))]}
        if path.suffix == ".xls":
            path.write_bytes(truncated_parts[""])
        else:
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in truncated_parts.items():
                    archive.writestr(name, content)
        try:
            assert read_table(path).row_count <= 20
        except InputError:
            error_count += 1
    assert error_count > 0


def test_shared_formulas_and_empty_text_results_are_calculated(tmp_path, cells):
    path = write_columns(tmp_path / "a.xlsx", x=[1, 2, 3, 4], y=[11, 12, 13, 14])
    replacements = {
        "><v>11</v>": '><f t="shared" ref="B2:B5" si="0">A2+10</f><v>11</v>',
        "><v>12</v>": '><f t="shared" si="0"/><v>12</v>',
        "><v>13</v>": ' t="str"><f t="shared" si="0"/><v></v>',
        "><v>14</v>": '><f t="shared" si="0"/>',
    }
    rewrite_sheet_xml(
        path, lambda xml: re.sub(r"><v>1\d</v>", lambda match: replacements[match[0]], xml)
    )
    table = read_table(path)
    assert cells(table)["y"] == ["11", "12", "", ""]
    assert "1 formula with no saved result, read as missing: B5." in table.notes[0]


def test_displayed_text_does_not_replace_an_opendocument_value(tmp_path):
    cell = (
        '<table:table-cell office:value-type="float" office:value="{0}" calcext:value-type="float">'
        "<text:p>{0:.0f}</text:p></table:table-cell>"
    )
    rows = format_ods_rows(SheetSpec([["x", "y"]]))
    for x, y, count in [(1.25, 7.5, 2), (2.75, 3.5, 1)]:
        rows += f'<table:table-row table:number-rows-repeated="{count}">'
        rows += f"{cell.format(x)}{cell.format(y)}</table:table-row>"
    path = write_ods_content(tmp_path / "a.ods", {"S": rows})
    assert read_values(path) == {"x": [1.25, 1.25, 2.75], "y": [7.5, 7.5, 3.5]}
