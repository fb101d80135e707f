"""A row is dropped only on evidence from the file, and every dropped row is reported."""

import statistics
from itertools import product

import pytest

from regstudio.errors import InputError

HEADER = "id,x,y\n"
RECORDS = "".join(f"{101 + i},{i * 3 % 7}.5,{20 + 3 * i + i % 4}\n" for i in range(16))
LABELED_RECORDS = "".join(f"S{line}" for line in RECORDS.splitlines(keepends=True))
CONTROLS = "blank,0.5,1\nlow,1.5,3\nmid,4.5,5\nhigh,2.5,7\n"
DISTRICTS = [("Ash", 1210, 41), ("Bay", 3407, 82), ("Cove", 2113, 79), ("Dale", 5602, 135)]
DISTRICTS += [("East", 4301, 128), ("Ford", 2904, 70)]
SUMS = f"{sum(row[1] for row in DISTRICTS)},{sum(row[2] for row in DISTRICTS)}"


def format_districts(pattern, rows=DISTRICTS):
    return "".join(pattern.format(*row) + "\n" for row in rows)


def format_readings(row_count, separator="\t"):
    rows = [("Time", "Temp", "A1", "A2")]
    rows += [
        (f"{i // 6}:{i % 6}0:00", "37.0", f"0.{11 + i}", f"0.{23 + i}") for i in range(row_count)
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


def join_notes(table):
    return " ".join(table.notes)


ONLY_RECORDS = {
    "leading controls": HEADER + CONTROLS + RECORDS,
    "leading controls with missing cells": HEADER + "a,,1\nb,,3\nc,NA,5\nd,,7\n" + RECORDS,
    "leading controls with no values": HEADER + "a,,\nb,,\nc,,\nd,,\n" + RECORDS,
    "leading controls over dates": HEADER
    + CONTROLS
    + "".join(f"2024-01-{i},{i}.5,{i % 7}\n" for i in range(13, 29)),
    "control named like a unit": "id,y\nC,0.5\n" + "".join(f"{i},{i % 5}.5\n" for i in range(12)),
    "control and marker like units": "id,x,y,z\nN,K,1,2\n" + RECORDS.replace("\n", ",4\n"),
    "trailing controls": HEADER + RECORDS + CONTROLS,
    "controls after a blank row": HEADER + RECORDS + "\n" + CONTROLS + "water,,2\n",
    "trailing control named Max": HEADER + RECORDS + "Max,9.5,100\n",
    "trailing control named Std": HEADER + RECORDS + "Std,1,2\n",
    "control named Total lysate": HEADER + RECORDS + "Total lysate,2.5,40\n",
    "leading control named Total": HEADER + "Total,2.5,40\n" + RECORDS,
    "bracketed control with a missing cell": HEADER + RECORDS + "(blank 1),,3\n",
    "repeated marker in the first record": "sample,weight,height\nA,lost,lost\n" + LABELED_RECORDS,
    "markers in the first record": "sample,weight,height\nS100,lost,torn\n" + LABELED_RECORDS,
    "markers after a blank row": HEADER + LABELED_RECORDS + "\nS117,lost,torn\nS118,1,2\n",
    "missing values after a blank row": HEADER + LABELED_RECORDS + "\nZed,NA,NA\n",
    "long label with missing values": HEADER + LABELED_RECORDS + "A sample with a long name,NA,\n",
    "rows to predict": HEADER + RECORDS + "\n117,2.5,\n118,,\n118,,\n",
    "largest firm named Total": "firm,a,b\n" + format_districts("{},{},{}") + "Total,9000,210\n",
    "firm named Total in each year": "year,firm,a,b\n"
    + "".join(
        format_districts(f"{y},{{}},{{}},{{}}") + f"{y},Total,4000,90\n" for y in (2021, 2022)
    ),
    "chance sum of two rows": "film,stars\nAlien,2\nJaws,3\nTotal Recall,5\nUp,4\nWall-E,1\n",
    "label with no values among numbers": HEADER + RECORDS + "blank,,\n" + CONTROLS,
    "category named average": "grade,score\n" + "poor,1\ngood,5\naverage,3\n" * 4,
    "exact line whose last x is the sum": "x,y\n"
    + "".join(f"{x},{2 * x}\n" for x in (0, 5, 10, 15, 20, 50)),
    "round standards": "name,dose\nA,100\nB,200\nC,300\nD,400\nE,1000\n",
    "zero readings at the end": HEADER + RECORDS + "0,0,0\n0,0,0\n",
}


@pytest.mark.parametrize("case", ONLY_RECORDS)
def test_records_are_kept(case, read_text):
    header, *records = filter(None, ONLY_RECORDS[case].splitlines())
    table = read_text(ONLY_RECORDS[case])
    assert (",".join(table.column_names), table.row_count) == (header, len(records))


LATER_TABLES = {
    "same header under a title": "\nYearly figures\nid,x,y\n1,9,9\n2,8,8\n",
    "same header under a title and a blank row": "\nRun,two\n\nid,x,y\n1,9,9\n2,8,8\n",
    "same header after a footnote": "\nSource: survey\n\nTable 2\nid,x,y\n1,9,9\n",
    "same header under a title, with no blank row": "Yearly figures\nid,x,y\n1,9,9\n",
    "other header under a title, with no blank row": "Limits\nkind,low,high\nq,1,2\n",
    "other header": "\nkind,low,high\nq,1,2\nr,3,4\n",
    "other header under a comment": "\n# part 2\nkind,low,high\nq,1,2\nr,3,4\n",
    "other header under two titles": "\nSummary\nPlate,2\nkind,low,high\nq,1,2\nr,3,4\n",
    "narrower": "\nparameter,value\nslope,2.5\nintercept,0.5\n",
    "wider and longer": "\na,b,c,d,e,f,g,h\n" + "q,r,s,1,2,3,4,5\n" * 60,
    "longer with other types": "\nsize,kind,note\n" + "1,big,fine\n2,small,good\n" * 30,
    "years as names": "\nregion,2020,2021\nnorth,1,2\nsouth,3,4\n",
    "numbered grid": "\nResults\n,1,2\nA,0.75,0.5\nB,0.25,0.125\n",
    "with blank rows of its own": "\nkind,low,high\n\n1,1,2\n\n2,3,4\n",
}


@pytest.mark.parametrize("case", LATER_TABLES)
def test_later_table_is_not_appended(case, read_text, cells):
    table = read_text(HEADER + RECORDS + LATER_TABLES[case])
    assert cells(table) == cells(read_text(HEADER + RECORDS))
    dropped_count = sum(line[0] != "#" for line in LATER_TABLES[case].splitlines() if line)
    assert f"{dropped_count} rows below the table" in join_notes(table)


def test_later_two_column_table_is_not_appended(read_text):
    table = read_text("name,a\n" + format_districts("{},{}") + "\nteam,points\nred,1\nblue,9\n")
    assert (table.column_names, table.row_count) == (("name", "a"), 6)


def test_leading_controls_are_not_header(read_text):
    table = read_text("low,1\nhigh,3\n" + format_districts("{1},{2}"))
    assert (table.column_names, table.row_count) == (("x1", "x2"), 8)


def test_note_names_header_row_of_later_table(read_text, cells):
    text = (
        "Monthly\n" + HEADER + RECORDS + "Yearly\nid,x,y\n1,9,7\n2,8,6\n\nDecades\nid,x,y\n3,4,5\n"
    )
    assert "--header-row 20" in join_notes(read_text(text))
    expected = {"id": ["1", "2"], "x": ["9", "8"], "y": ["7", "6"]}
    assert cells(read_text(text, header_row=20)) == expected


def test_later_fixed_width_table_is_not_appended(read_text, cells):
    first_table = "".join(f"{i:>4}{i * 1.5:>8}{i * i:>6}\n" for i in range(1, 7))
    second_table = "".join(f"{name:<14}{i:>9}\n" for i, name in enumerate("abcdefghij"))
    table = read_text(
        f"   n       x     y\n{first_table}\nSummary\nparameter         value\n{second_table}"
    )
    assert (table.column_names, table.row_count) == (("n", "x", "y"), 6)


RESULT_BLOCKS = {
    "numbered": "Results\n\t1\t2\nA\t0.7\t0.5\tSlope\n\t0:40:00\t0:40:00\tLag\n",
    "not numbered": "Results\nA\t0.7\t0.5\tSlope\n\t0:40:00\t0:40:00\tLag\n",
    "key and value": "Slope\t0.7\nLag\t0:40:00\n",
    "96 wells": "Results\n"
    + "".join(f"\t{j}" for j in range(1, 13))
    + "".join(
        f"\n{row}" + "\t0.5" * 12 + "\tMax V" + ("\n" + "\t0.9" * 12 + "\tR2") * 3
        for row in "ABCDEFGH"
    ),
}


@pytest.mark.parametrize("case", RESULT_BLOCKS)
def test_instrument_result_block_is_dropped(case, read_text, cells):
    table = read_text("Reader\tB\n\n" + format_readings(7) + "\n" + RESULT_BLOCKS[case])
    assert cells(table) == cells(read_text(format_readings(7)))
    assert f"Skipped {len(RESULT_BLOCKS[case].splitlines())} rows" in join_notes(table)


@pytest.mark.parametrize(
    ("preamble", "interruption"),
    [
        ("", HEADER),
        ("", "\n" + HEADER),
        ("", "\n# second file\n" + HEADER),
        ("Report\n\n", "\nReport\n\n" + HEADER),
        ("Report, page 1\n", "Report, page 2\n" + HEADER),
        ("Log\nExported,2024-01-05\n", "\nLog\nExported,2024-02-05\n" + HEADER),
        ("", "\nSecond day\n"),
        ("", "\nsensor moved,recalibrated,restarted\n"),
    ],
)
def test_table_continues_after_repeated_header_or_text(preamble, interruption, read_text, cells):
    text = preamble + HEADER + RECORDS.replace("112,", interruption + "112,")
    table = read_text(text)
    assert cells(table) == cells(read_text(HEADER + RECORDS))
    assert "of the file" in join_notes(table)


def test_repeated_unit_row_is_dropped_with_header(read_text):
    assert read_text((HEADER + ",m,kg\n" + RECORDS) * 2).row_count == 32


@pytest.mark.parametrize(
    "settings",
    [
        "Station,Oslo\nYear,2024\nLatitude,59.9\nLongitude,10.7\nHeight,94\n",
        "latitude,longitude,height\n59.9,10.7,94\n",
        "channel,gain,offset\nA,1.5,0\nB,2.5,1\nC,1,0\n",
    ],
)
def test_settings_block_above_table_is_skipped(settings, read_text):
    table = read_text(settings + "\n" + format_readings(40, ","))
    assert (table.column_names, table.row_count) == (("Time", "Temp", "A1", "A2"), 40)


TOTALS = {
    "first, after a year": ("year,name,a,b", f"2023,Total,{SUMS}\n", "2023,{},{},{}", ""),
    "first, after a date": ("day,name,a,b", f"2023-01-31,All,{SUMS}\n", "2023-01-31,{},{},{}", ""),
    "first, any name": ("year,name,a,b", f"2023,Norway,{SUMS}\n", "2023,{},{},{}", ""),
    "last, any name": ("year,name,a,b", "", "2023,{},{},{}", f"2023,Norway,{SUMS}\n"),
    "label in the last column": ("a,b,name", f"{SUMS},Total\n", "{1},{2},{0}", ""),
    "after four keys": ("y,m,k,l,name,a,b", f"2023,5,u,v,합계,{SUMS}\n", "2023,5,u,v,{},{},{}", ""),
    "beside rates": (
        "name,a,r,s,t",
        "Total,19537,4.4,4.5,4.6\n",
        "{0},{1},{2}e-1,{2}e-1,{2}e-1",
        "",
    ),
    "of rounded terms": ("year,name,a", "2023,Total,19539\n", "2023,{0},{1}", ""),
    "of filtered rows": ("name,a,b", "", "{},{},{}", "Total,50000,900\n"),
}


@pytest.mark.parametrize("case", TOTALS)
def test_total_row_is_dropped(case, read_text, cells):
    header, leading_total, pattern, trailing_total = TOTALS[case]
    table = read_text(f"{header}\n{leading_total}{format_districts(pattern)}{trailing_total}")
    assert cells(table) == cells(read_text(f"{header}\n{format_districts(pattern)}"))
    assert f"1 total row, in row {2 if leading_total else 8} " in join_notes(table)


@pytest.mark.parametrize("order", ["total first", "total last", "by name"])
@pytest.mark.parametrize("year_count", [3, 400])
def test_group_totals_are_dropped(order, year_count, read_text, cells):
    rows = []
    for year in range(1700, 1700 + year_count):
        group = [(year, name, a + year, b) for name, a, b in DISTRICTS]
        total = (year, "Total", sum(row[2] for row in group), sum(row[3] for row in group))
        rows += [total, *group] if order == "total first" else [*group, total]
    if order == "by name":
        rows.sort(key=lambda row: row[1])
    table = read_text("year,name,a,b\n" + format_districts("{},{},{},{}", rows))
    assert cells(table)["a"] == [str(row[2]) for row in rows if row[1] != "Total"]
    assert f"{year_count} total rows" in join_notes(table)


def test_spreadsheet_subtotals_are_dropped(read_text):
    groups = (format_districts(f"{zone},{{1}},{{2}}") + f"{zone} Total,{SUMS}\n" for zone in "NESW")
    assert read_text("zone,a,b\n" + "".join(groups) + "Grand Total,78148,2140\n").row_count == 24


def test_trailing_statistics_are_dropped(read_text):
    functions = {"Mean": statistics.mean, "SD": statistics.stdev, "Max": max, "n": len}
    functions["SEM"] = lambda values: statistics.stdev(values) / len(values) ** 0.5
    _, a, b = zip(*DISTRICTS, strict=True)
    summary = "".join(
        f"{name},{function(a):.1f},{function(b):.1f}\n" for name, function in functions.items()
    )
    assert read_text("name,a,b\n" + format_districts("{},{},{}") + summary).row_count == 6


def test_unverified_total_is_kept_and_reported(read_text):
    table = read_text(ONLY_RECORDS["largest firm named Total"])
    assert "“Total, 9000, 210” are kept" in join_notes(table)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("name,2023,2023\nname,all,old", "name,2023 all,2023 old"),
        (",2023,2023\nname,all,old", "name,2023 all,2023 old"),
        (",2023,\nname,all,old", "name,2023 all,2023 old"),
        ("name,2022,2023\n,sales,sales", "name,2022 sales,2023 sales"),
        ("Year,2022,2023\nname,sales,cost", "name,2022 sales,2023 cost"),
        ("Census\nname,2023,2023\nname,all,old", "name,2023 all,2023 old"),
        ("name,2023-01,2023-02\nname,sales,sales", "name,2023-01 sales,2023-02 sales"),
        (",10,20\nname,mean,mean", "name,10 mean,20 mean"),
        (",2023,2023\n,men,women\nname,all,all", "name,2023 men all,2023 women all"),
        ("name,all,old\nname,2023,2023", "name,all 2023,old 2023"),
        ("name,all,old\n,2023,2023", "name,all 2023,old 2023"),
        ("name,sales,sales\nname,2022,2023", "name,sales 2022,sales 2023"),
        ("2023,2023,2023\nname,all,old", "name,all,old"),
        ("A,A,A\nname,all,old", "name,all,old"),
        (",2023-01-31,\nname,all,old", "name,all,old"),
        ("name,2022,2023\n,kg,kg", "name,2022,2023"),
        ("name,2023,2023\nname,count,percent", "name,2023 count,2023 percent"),
        ("Year,2023\nname,all,old", "name,all,old"),
    ],
)
def test_multirow_header_is_joined(header, expected, read_text):
    table = read_text(f"{header}\n{format_districts('{},{},{}')}")
    assert (",".join(table.column_names), table.row_count) == (expected, 6)


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
@pytest.mark.parametrize(("reading_count", "padding_count"), [(2, 40), (7, 3), (7, 400)])
@pytest.mark.parametrize("separator_count", [0, 3])
def test_trailing_zero_time_rows_are_dropped(
    separator, reading_count, padding_count, separator_count, read_text, cells
):
    readings = format_readings(reading_count, separator)
    padding = f"0:00:00{separator * separator_count}\n" * padding_count
    table = read_text(f"Reader{separator}B\n\n{readings}{padding}")
    assert cells(table) == cells(read_text(format_readings(reading_count)))
    assert f"{padding_count} rows with no readings" in join_notes(table)


@pytest.mark.parametrize(
    ("separator", "position"), [*product("\t,;", ["leading", "trailing"]), (" ", "trailing")]
)
def test_short_rows_do_not_change_columns(separator, position, read_text):
    short_rows = "".join(f"{i}\n" for i in range(200, 260))
    body = short_rows + RECORDS if position == "leading" else RECORDS + short_rows
    table = read_text((HEADER + body).replace(",", separator))
    assert (table.column_names, table.row_count, table.get_column("y").missing_count) == (
        ("id", "x", "y"),
        76,
        60,
    )


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "names",
    [
        ("<b>x</b>",),
        ("<b>x</b>", "<b>y</b>"),
        ("<DATE>", "<CLOSE>"),
        ("[[a]]", "b"),
        ("<head>", "y"),
    ],
)
def test_header_resembling_markup_is_accepted(names, separator, read_text):
    rows = [names, *([str(i)] * len(names) for i in (1, 2, 4))]
    table = read_text("".join(separator.join(row) + "\n" for row in rows))
    assert (table.column_names, table.row_count) == (names, 3)


@pytest.mark.parametrize(
    "document",
    [
        '<?xml version="1.0"?>\n<a>1</a>',
        "\ufeff<!DOCTYPE html>\n<p>1,2</p>",
        '<table border="1"><tr><td>1</td></tr></table>',
        "<rows>\n  <row>1,2</row>\n</rows>\n",
        "<rows><row>1,2</row></rows>",
        '[\n {"x": 1, "y": 2}\n]',
        "[[1, 2], [3, 4]]",
    ],
)
def test_markup_and_json_are_rejected(document, read_text):
    with pytest.raises(InputError, match="JSON, XML or a web page"):
        read_text(document)
