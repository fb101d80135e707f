"""Files that other programs export, and clean files that resemble irregular ones."""

import pytest

from regstudio.data.roles import assign_roles
from regstudio.data.setup import Setup


def format_rows(pattern, row_count=8):
    return "".join(
        pattern.format(i=i, residue=i * i % 7, serial=1200 + i) for i in range(1, row_count + 1)
    )


SHUFFLED_ROWS = "13,1.2,6\n7,2.8,4\n0,3.1,6.5\n12,8.1,9\n"
ROLE_CASES = {
    "pandas index": (",x,y\n" + SHUFFLED_ROWS, "y", ("x",)),
    "pandas index, saved twice": ("Unnamed: 0,x,y\n" + SHUFFLED_ROWS, "y", ("x",)),
    "R row names": ('"","x","y"\n"3",1.2,6\n"7",2.8,4\n"8",3.1,6.5\n', "y", ("x",)),
    "unnamed years": (",x,y\n2001,1.2,6\n2002,2.8,4\n2003,3.1,6.5\n", "y", ("x1", "x")),
    "unnamed scale": (",x,y\n10,1.2,6\n20,2.8,4\n30,3.1,6.5\n", "y", ("x1", "x")),
    "logger's record": ("RECORD,x,y\n" + format_rows("{serial},{residue},{i}.5\n"), "y", ("x",)),
    "patient number": ("patient_number,x,y\n" + SHUFFLED_ROWS, "y", ("x",)),
    "row number last": ("x,y,row\n" + format_rows("{residue},{i}.5,{i}\n"), "y", ("x",)),
    "hours from 1": ("hours,x,y\n" + format_rows("{i},{residue},{i}.5\n"), "y", ("hours", "x")),
    "price index": ("x,index\n1.5,100\n2,103\n7,110\n", "index", ("x",)),
    "logger with #": (
        '"Plot Title: 1"\n"#","Temp","RH","Attached"\n' + format_rows("{i},{residue},{i}.5,\n"),
        "RH",
        ("Temp",),
    ),
    "survey": (
        "Respondent ID,Age,Rate,\n,Open-Ended Response,Food,Price\n"
        + format_rows("{serial},{residue},2,{i}\n"),
        "Rate Price",
        ("Age", "Rate Food"),
    ),
}


@pytest.mark.parametrize("case", ROLE_CASES)
def test_default_roles_skip_index_columns(case, read_text):
    text, target, features = ROLE_CASES[case]
    roles = assign_roles(read_text(text), Setup())
    assert (roles.target, roles.features) == (target, features)


MEASUREMENT_ROWS = "B,2.2,8\nC,2,7\nD,3,7.1\nE,2,3\nF,3,4\n"
CLEAN_TEXTS = {
    "doubling": "dose,cells\n1,100\n1,100\n2,200\n4,400\n8,800\n16,1600\n",
    "label starting with Total": "film,budget,gross\n"
    "Alien,11,100\nJaws,9,170\nRocky,1,117\nTotal Recall,65,261\n",
    "record named Max": "name,age,score\nAnna,21,70\nBen,22,80\nCara,20,75\nMax,22,80\n",
    "absent first": "name,age,score\nA,absent,absent\n" + MEASUREMENT_ROWS,
    "below the limit first": "site,lead,zinc\nA,<0.5,<0.1\n" + MEASUREMENT_ROWS,
    "below the limit last": "lead,zinc\n1,2\n2.2,8\n2,7\n3,7.1\n<0.5,<0.1\n",
    "not tested after a blank row": "site,lead,zinc\nA,1,2\nZ,4,2\n\nY,n.t.,n.t.\n"
    + MEASUREMENT_ROWS,
    "a name with a percent sign": "% fat,age\n1.5,2\n2,2\n4,4\n",
    "age bands as names": "site,<18,>65\n" + MEASUREMENT_ROWS,
}


@pytest.mark.parametrize("case", CLEAN_TEXTS)
def test_clean_file_keeps_header_and_all_rows(case, read_text):
    header, *records = filter(None, CLEAN_TEXTS[case].splitlines())
    table = read_text(CLEAN_TEXTS[case])
    assert (",".join(table.column_names), table.row_count) == (header, len(records))


def test_outlier_in_first_row_is_not_header(read_text):
    assert read_text("5,60,700\n10.5,20.5,33\n11.5,21,35\n12.5,22,31\n10,21,30\n").row_count == 5


def test_metadata_below_header_is_skipped(read_text, cells):
    metadata = "CDID,D7G7\nPreUnit,\nUnit,%\nRelease date,17-01-2024\nImportant notes,\n"
    actual = cells(read_text("Title,CPI\n" + metadata + format_rows("201{i},{residue}.2\n")))
    assert actual["Title"] == [f"201{i}" for i in range(1, 9)]


def test_fiscal_years_are_not_months(read_text, cells):
    actual = cells(read_text("a,b,c\n2003-04,1999/00,2003-04\n2004-05,2000/01,2003-05\n"))
    assert list(actual.values()) == [
        ["2003", "2004"],
        ["1999", "2000"],
        ["2003-04-01", "2003-05-01"],
    ]


def test_accounting_format_is_parsed(read_text, cells):
    actual = cells(read_text('n,cost\n3," $1,200.00 "\n4, $-   \n7, $(35.00)\n1, $    2.50 \n'))
    assert actual["cost"] == ["1200", "0", "-35", "2.5"]
