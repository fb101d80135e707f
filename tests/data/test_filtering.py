import numpy as np
import pandas as pd
import pytest

from regstudio.data.filtering import evaluate_filter, join_filters
from regstudio.data.reading import read_source
from regstudio.errors import InputError
from tests.data.samples import frame_to_table, make_housing_frame

FRAME = make_housing_frame(0, missing_fraction=0.1)
TABLE = frame_to_table(FRAME)


def filter_rows(table, text):
    return np.flatnonzero(evaluate_filter(table, text, {"excluded": np.array([3])})).tolist()


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("size > 100", "size > 100"),
        ("SIZE<=80.5 AND town = bath", "size <= 80.5 and town == 'Bath'"),
        ("town != Ely", "town != 'Ely' and town.notna()"),
        ("town <> 'Ely'", "town != 'Ely' and town.notna()"),
        ("day >= 2021-03-01", "day >= '2021-03-01'"),
        ("age is missing", "age.isna()"),
        ("town is not missing and age < 30", "town.notna() and age < 30"),
        ("town contains OR", "town == 'York'"),
        ("yor", "town == 'York'"),
        ("excluded and size >", "index == 3"),
        ("size > and excluded", "index == 3"),
        ("town = Ely or town = Bath", "town in ['Ely', 'Bath']"),
        ("age < 20 OR size > 100 and town = Ely", "age < 20 or (size > 100 and town == 'Ely')"),
        ("(age < 20 or size > 100)and(town = Ely)", "(age < 20 or size > 100) and town == 'Ely'"),
        ("not age < 20 and town = Ely", "age >= 20 and town == 'Ely'"),
        ("not (age < 40 and town = Ely)", "age >= 40 or (town != 'Ely' and town.notna())"),
        ("not town != Ely", "town == 'Ely'"),
        ("not ely", "town != 'Ely'"),
        ("not(age is missing or (town = Ely))", "age.notna() and town in ['Bath', 'York']"),
        ("not not excluded", "index == 3"),
        ("age < 20 or excluded", "age < 20 or index == 3"),
        ("ely or bath", "town in ['Ely', 'Bath']"),
        ("town = Ely or town = Leeds", "town == 'Ely'"),
    ],
)
def test_filters_match_pandas(text, query):
    assert filter_rows(TABLE, text) == list(FRAME.query(query).index) != []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("land = Trinidad and Tobago", [0]),
        ("Trinidad and Tobago", [0]),
        ("a>b > 1 and food or drink (kg) < 6", [1]),
        ("(food or drink (kg) = 4) or land = OR or land = not known", [0, 1, 3]),
        ("(land = Congo (DRC) or a>b = 1)", [0, 2]),
        ("(land contains DRC) and not sold = 1", [2]),
        ("not known", [3]),
        ("not not sold = 1", [1, 3]),
        ('"a>b" = 2 or land = "Congo (DRC)"', [1, 2]),
    ],
)
def test_names_and_labels_may_contain_filter_syntax(text, expected):
    columns = {
        "land": ["Trinidad and Tobago", "OR", "Congo (DRC)", "not known"],
        "a>b": [1, 2, 3, 4],
        "food or drink (kg)": [4, 5, 6, 7],
        "not sold": [1, 0, 1, 0],
    }
    assert filter_rows(frame_to_table(pd.DataFrame(columns)), text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prize > 3", "Did you mean"),
        ("size > 3 or prize > 3", "Did you mean"),
        ("size > big", "not a number"),
        ("size > 3 || age > 3", "“or” for"),
        ("town < 3", "labels"),
        ("town = Ely && size > 3", "not a label"),
        ("size > 3 & town = Ely", "Write “and” for &"),
        ("town = Ely or Bath", "Write “town = Bath”"),
        ("age = 1 or 2", "Write “age = 2”"),
        ("town = Ely or", "lacks a condition after"),
        ("and size > 3", "lacks a condition at its start"),
        ("()", "lacks a condition"),
        ("(size > 3", "closing bracket"),
        ("size > 3)", "Unexpected “\\)”"),
        ("age is missing town = Ely", "Unexpected"),
        ("age in (1, 2)", "not a valid condition"),
        ("age between 1 and 2", "not a valid condition"),
        ("age is null", "not a valid condition"),
        ("> 3", "not a valid condition"),
        ("(" * 2_000, "nests brackets"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_filter_raises(text, message):
    with pytest.raises(InputError, match=message):
        evaluate_filter(TABLE, text)


def test_long_filter_does_not_exceed_recursion_limit():
    assert filter_rows(TABLE, "not " * 1_200 + "excluded") == [3]
    assert filter_rows(TABLE, "excluded" + " or size < 0" * 300) == [3]


def test_percentages_are_filtered_as_percentages():
    table = read_source("rate,y\n7%,1\n14.5%,2\n58%,3\n").table
    assert filter_rows(table, "rate = 7% or rate > 0.5") == [0, 2]
    assert filter_rows(table, "14.5%") == [1]
    with pytest.raises(InputError, match="Write 10%"):
        filter_rows(table, "rate > 10")


def test_joined_condition_applies_to_every_disjunct():
    text = join_filters("town = Ely or town = Bath", "age < 30")
    expected = FRAME.query("town in ['Ely', 'Bath'] and age < 30").index
    assert filter_rows(TABLE, text) == list(expected)
