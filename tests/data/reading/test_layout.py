"""Dialect and layout detection: surrounding content changes neither the header nor the rows."""

import pytest

from regstudio.data.reading import AmbiguityError
from regstudio.errors import InputError

ROWS = [("abc"[i % 3], f"{i * 1.25 + 0.5:g}", str(100 + 7 * i * (i % 4))) for i in range(20)]
EXPECTED_CELLS = {name: [row[j] for row in ROWS] for j, name in enumerate(("site", "x", "y"))}
HEADER = "site,x,y\n"
SUM_X, SUM_Y = (sum(map(float, EXPECTED_CELLS[name])) for name in "xy")


def format_rows(rows=ROWS, pattern="{},{},{}\n"):
    return "".join(pattern.format(*row) for row in rows)


def build_text_with_line(line):
    return HEADER + format_rows(ROWS[:15]) + line + format_rows(ROWS[15:])


BODY = format_rows()
EQUIVALENT_TEXTS = {
    "CRLF newlines": (HEADER + BODY).replace("\n", "\r\n"),
    "CR newlines": (HEADER + BODY).replace("\n", "\r"),
    "doubled carriage returns": (HEADER + BODY).replace("\n", "\r\r\n"),
    "no final newline": HEADER + BODY.rstrip(),
    "EOF character": HEADER + BODY + "\x1a",
    "NUL padding": HEADER + BODY + "\0" * 300,
    "tabs": (HEADER + BODY).replace(",", "\t"),
    "pipes": (HEADER + BODY).replace(",", " | "),
    "markdown": "```\n| site | x | y |\n|---|--:|--:|\n"
    + format_rows(pattern="| {} | {} | {} |\n")
    + "```",
    "single spaces": (HEADER + BODY).replace(",", " "),
    "aligned": format_rows([("site", "x", "y"), *ROWS], "{:<8}{:>8}{:>8}\n"),
    "aligned under a title": "Plant survey 2024\n"
    + format_rows([("site", "x", "y"), *ROWS], "{:<8}{:>8}{:>8}\n"),
    "sep line": "sep=:\n" + (HEADER + BODY).replace(",", ":"),
    "all quoted": format_rows([("site", "x", "y"), *ROWS], '"{}","{}","{}"\n'),
    "quoted after spaces": format_rows([("site", "x", "y"), *ROWS], '"{}", "{}", "{}"\n'),
    "single quotes": format_rows([("site", "x", "y"), *ROWS], "'{}','{}','{}'\n"),
    "trailing separator on rows": HEADER + format_rows(pattern="{},{},{},\n"),
    "empty first column": ",,,\n," + HEADER + format_rows(pattern=",{},{},{}\n"),
    "title": "Survey\n" + HEADER + BODY,
    "title with commas": "Survey of plants, north field, spring\n" + HEADER + BODY,
    "title with an unbalanced quote": '"Survey of 5 fields\n\n' + HEADER + BODY,
    "metadata": "Station,Oslo\nYear,2024\nExported,2024-01-05\n\n" + HEADER + BODY,
    "metadata without a blank row": "Station:,Oslo,\nYear:,2024,\n" + HEADER + BODY,
    "many comments": "# one, two, 3\n" * 400 + HEADER + BODY,
    "header in a comment": "# made by a logger\n# " + HEADER + BODY,
    "header in a comment, spaces": "# site x y\n" + BODY.replace(",", " "),
    "group names": ",Measured,\n" + HEADER + BODY,
    "units": HEADER + ",m,kg\n" + BODY,
    "no units": HEADER + "-,-,-\n" + BODY,
    "no units for the numbers": HEADER + ",-,-\n" + BODY,
    "logger header": "TOA5,st,CR1000,1234,OS\n" + HEADER + "ID,Volts,Deg C\n,Min,Avg\n" + BODY,
    "long preamble": "A line of prose\n" * 250 + HEADER + BODY,
    "rows quoted whole": format_rows([("site", "x", "y"), *ROWS], '"{},""{}"",{}"\n'),
    "aligned with tabs": "site\t\tx\ty\n"
    + format_rows(ROWS[:3], "{}\t{}\t{}\n")
    + format_rows(ROWS[3:], "{}\t\t{}\t\t{}\n"),
    "one unit": HEADER + ",,[kg]\n" + BODY,
    "descriptions": HEADER + "Where was it?,How far away?,How heavy?\n" + BODY,
    "blank row below header": HEADER + "\n" + BODY,
    "blank rows": build_text_with_line("\n,,\n  \n"),
    "comment among rows": build_text_with_line('# sensor "B" reset, twice, at noon, by hand\n'),
    "repeated header": build_text_with_line(HEADER),
    "section heading": build_text_with_line("\nSecond day\n"),
    "total": HEADER + BODY + f"Total,{SUM_X},{SUM_Y}\n",
    "total of one column": HEADER + BODY + f"Grand Total,,{SUM_Y}\n",
    "total without a label": HEADER + BODY + f",{SUM_X},{SUM_Y}\n",
    "total on top": HEADER + f"Total,{SUM_X},{SUM_Y}\n" + BODY,
    "total and mean": HEADER
    + BODY
    + f"\n합계,{SUM_X},{SUM_Y}\nMean,{SUM_X / 20:.2f},{SUM_Y / 20}\n",
    "subtotal": build_text_with_line(f"Subtotal,,{sum(map(int, EXPECTED_CELLS['y'][:15]))}\n"),
    "footer": HEADER + BODY + "\nSource: the survey, 2024\n* provisional\n",
    "footer under a total": HEADER + BODY + f"Total,{SUM_X},{SUM_Y}\nNote: rounded,,\n",
    "row count": HEADER + BODY + "(20 rows)\n",
    "second table": HEADER + BODY + "\nkind,low,high\nq,1,2\nr,3,4\n",
}


@pytest.mark.parametrize("case", EQUIVALENT_TEXTS)
def test_variant_matches_clean_file(case, read_text, cells):
    table = read_text(EQUIVALENT_TEXTS[case])
    assert cells(table) == EXPECTED_CELLS
    assert [column.kind for column in table.columns] == ["category", "number", "number"]


def test_clean_file_has_no_notes(read_text):
    assert read_text(HEADER + BODY).notes == ()


@pytest.mark.parametrize(
    ("case", "expected_message"),
    [
        ("title", "Survey"),
        ("units", "kg"),
        ("total", "Total"),
        ("footer", "Source"),
        ("blank rows", "3 blank rows"),
        ("second table", "3 rows below the table"),
    ],
)
def test_skipped_rows_are_reported_in_notes(case, expected_message, read_text):
    assert expected_message in " ".join(read_text(EQUIVALENT_TEXTS[case]).notes)


@pytest.mark.parametrize(
    "last_row",
    ["Total,3.5,120", "Max,3.5,120", "Sumatra,900,9000", "d,,", "d", "#7,1,2", ",1,2", "d,n/a,n/a"],
)
def test_last_data_row_is_kept(last_row, read_text):
    assert read_text(HEADER + BODY + last_row).row_count == 21


@pytest.mark.parametrize(
    "first_row", ["a,pending,3", "a,n/a,n/a", "a,,", "a,pending,", "a,1,pending"]
)
def test_first_row_with_missing_values_is_kept(first_row, read_text):
    table = read_text(HEADER + first_row + "\n" + BODY)
    assert (table.column_names, table.row_count) == (("site", "x", "y"), 21)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,\n1,2\n3,4\n", {"x": ["1", "3"], "x2": ["2", "4"]}),
        (
            "1,,\n2,3,4\n3,4,6\n",
            {"x1": ["1", "2", "3"], "x2": ["", "3", "4"], "x3": ["", "4", "6"]},
        ),
        ("c,y\n#f00,1\n#f00,\n#0f0,4\n", {"c": ["#f00", "#f00", "#0f0"], "y": ["1", "", "4"]}),
        ("Some prose\n" * 9 + "x,y\n1,2\n3,4\n5,6\n", {"x": ["1", "3", "5"], "y": ["2", "4", "6"]}),
        (
            "name,age\nAnn,n/a\nB,ten\nC,3\nD,4\n",
            {"name": ["Ann", "B", "C", "D"], "age": ["", "", "3", "4"]},
        ),
        ("x\n1\n2\n", {"x": ["1", "2"]}),
        ("1\n2\n", {"x1": ["1", "2"]}),
        ("x,y\n1,2\n", {"x": ["1"], "y": ["2"]}),
        ("1,2\n2,4\n3,6\n", {"x1": ["1", "2", "3"], "x2": ["2", "4", "6"]}),
        ("a,1\nb,2\na,3\n", {"x1": ["a", "b", "a"], "x2": ["1", "2", "3"]}),
        ("x\n0,435\n2,87\n", {"x": ["0.435", "2.87"]}),
        ("body mass\n0,435\n2,87\n", {"body mass": ["0.435", "2.87"]}),
        ("0,5;1\n2,5;3\n", {"x1": ["0.5", "2.5"], "x2": ["1", "3"]}),
        ("0,5\t1,5\n2,5\t3,5\n", {"x1": ["0.5", "2.5"], "x2": ["1.5", "3.5"]}),
        ("x y\n0,5 1,5\n2,5 3,5\n", {"x": ["0.5", "2.5"], "y": ["1.5", "3.5"]}),
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("body mass\n1\n2\n", {"body mass": ["1", "2"]}),
        ("a,b\nu,v\nw,z\n", {"a": ["u", "w"], "b": ["v", "z"]}),
        (",y\n0,5\n1,7\n", {"x1": ["0", "1"], "y": ["5", "7"]}),
        ("#,y\n1,5\n2,7\n", {"#": ["1", "2"], "y": ["5", "7"]}),
        ("# of rooms,y\n1,5\n2,7\n", {"# of rooms": ["1", "2"], "y": ["5", "7"]}),
        ("t,V\n1,5\n2,7\n", {"t": ["1", "2"], "V": ["5", "7"]}),
        ("x,y\n1,2\n#3,4\n#N/A,6\n", {"x": ["1", ""], "y": ["2", "6"]}),
        ("2020,2021\n5,6\n7,8\n", {"2020": ["5", "7"], "2021": ["6", "8"]}),
        ("2020,5\n2021,6\n", {"x1": ["2020", "2021"], "x2": ["5", "6"]}),
        (
            "0,1,2\n.5,.6,.7\n.2,.1,.9\n",
            {"0": ["0.5", "0.2"], "1": ["0.6", "0.1"], "2": ["0.7", "0.9"]},
        ),
        (
            "k,1/22/20,1/23/20\na,1,2\nb,3,4\n",
            {"k": ["a", "b"], "1/22/20": ["1", "3"], "1/23/20": ["2", "4"]},
        ),
        ("Year,2024\n\nsite,y\na,1\nb,2\n", {"site": ["a", "b"], "y": ["1", "2"]}),
        (
            ",A,,B,\nk,lo,hi,lo,hi\nu,1,2,3,4\n",
            {"k": ["u"], "A lo": ["1"], "A hi": ["2"], "B lo": ["3"], "B hi": ["4"]},
        ),
        ('"a\nb",c\n1,2\n', {"a b": ["1"], "c": ["2"]}),
    ],
)
def test_small_table_layout_is_detected(text, expected, read_text, cells):
    assert cells(read_text(text)) == expected


@pytest.mark.parametrize(
    ("source_cell", "expected"),
    [
        ('5" pipe', '5" pipe'),
        ('"open', '"open'),
        ('"a, ""b"""', 'a, "b"'),
        ('"a\n1,2,3"', "a\n1,2,3"),
        ('"a \\"b\\", c"', 'a "b", c'),
        ('"big" one', '"big" one'),
        ('"a" ', "a"),
    ],
)
def test_irregular_quotes_do_not_merge_rows(source_cell, expected, read_text, cells):
    actual = cells(read_text(build_text_with_line(f"{source_cell},1,2\n") + f"{source_cell},3,4\n"))
    assert actual["site"] == [
        *EXPECTED_CELLS["site"][:15],
        expected,
        *EXPECTED_CELLS["site"][15:],
        expected,
    ]
    assert (actual["y"][15], actual["y"][-1]) == ("2", "4")


def test_empty_fixed_width_cell_keeps_column_alignment(read_text, cells):
    rows = [("home town", "body mass", "y"), ("New York", "1.5", "10"), ("Oslo", "", "20")]
    rows += [("Rome", "12.25", "30"), ("San Jose", "3", ""), ("Oslo", "4", "50")]
    actual = cells(read_text(format_rows(rows, "{:<12}{:>10}{:>6}\n")))
    assert actual == {name: list(column) for name, *column in zip(*rows, strict=True)}


def test_extra_cells_require_an_action(read_text, cells):
    text = build_text_with_line("z,1,5,9\n")
    with pytest.raises(AmbiguityError, match="row 17") as error_info:
        read_text(text)
    assert error_info.value.option_name == "extra_cells"
    assert cells(read_text(text, extra_cells="skip")) == EXPECTED_CELLS
    assert cells(read_text(text, extra_cells="drop"))["y"][15] == "5"
    assert cells(read_text(text, extra_cells="keep"))["x4"][15] == "9"
    labeled_cells = cells(read_text("x,y\n" + BODY, extra_cells="labels"))
    assert labeled_cells == {
        "row": EXPECTED_CELLS["site"],
        "x": EXPECTED_CELLS["x"],
        "y": EXPECTED_CELLS["y"],
    }


def test_options_override_detection(read_text, cells):
    assert read_text(HEADER + BODY, header_row=0).row_count == 21
    assert read_text("t\n\n1,2\n3,4\n5,6\n", header_row=3).column_names == ("1", "2")
    assert read_text(EQUIVALENT_TEXTS["total"], keep_all_rows=True).row_count == 21
    assert cells(read_text((HEADER + BODY).replace(",", "~"), separator="~")) == EXPECTED_CELLS
    with pytest.raises(InputError, match="only 21 rows"):
        read_text(HEADER + BODY, header_row=50)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "empty"),
        (" \n\n,,\n", "empty"),
        (HEADER, "no rows"),
        (HEADER + ",,\n", "no rows"),
        ('{"a": [1, 2]}', "JSON"),
        ("<html>\n<table>", "web page"),
    ],
)
def test_text_without_table_raises_input_error(text, expected_message, read_text):
    with pytest.raises(InputError, match=expected_message):
        read_text(text)
