import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import regstudio
from regstudio.data.reading import ReadOptions, read_table
from regstudio.data.reading.frames import convert_frame, read_frame

DAYS = [dt.date(2024, 1, 31), None, dt.date(2024, 3, 1), dt.date(2024, 3, 2)]
DAY_CELLS = ["2024-01-31", "", "2024-03-01", "2024-03-02"]
NUMBER_CELLS = ["1", "", "3", "4"]


def describe_table(table):
    return {
        column.name: (column.kind, [column.format_cell(i) for i in range(table.row_count)])
        for column in table.columns
    }


def read_data(data, **options):
    return read_frame(convert_frame(data), ReadOptions(**options))


@pytest.mark.parametrize("options", [{}, {"missing_codes": ("3",)}, {"decimal": "comma"}], ids=str)
def test_polars_frame_is_typed_like_its_parquet_file(tmp_path, options):
    frame = pl.DataFrame(
        {
            "x": [1.2, np.nan, np.inf, 3.456],
            "single": pl.Series([0.1, -99.9, None, 2.5], dtype=pl.Float32),
            "count": pl.Series([1, None, 3, 99], dtype=pl.UInt8),
            "large": [2**60 + i for i in range(4)],
            "zip": [90210, 10001, 60601, 10001],
            "date": [20240131, 20240201, 20240301, 20240302],
            "month": [202401, 202402, 202405, 202406],
            "id": [1, 2, 3, 4],
            "day": DAYS,
            "duration": [dt.timedelta(seconds=90)] * 4,
            "kind": pl.Series(["a", "b", "a", None], dtype=pl.Categorical),
            "flag": [True, False, None, True],
            "weight": ["1 kg", "2 kg", "NA", "4 kg"],
            "empty": [None] * 4,
            "empty integers": pl.Series([None] * 4, dtype=pl.Int64),
            "empty floats": [np.nan] * 4,
            "list": [[1]] * 4,
        }
    )
    frame.write_parquet(path := tmp_path / "a.parquet")
    expected, actual = read_table(path, ReadOptions(**options)), read_data(frame, **options)
    assert describe_table(actual) == describe_table(expected)
    assert actual.notes == expected.notes


@pytest.mark.parametrize(
    ("values", "expected_kind", "expected_cells"),
    [
        (pd.Series([1, None, 3, 4], dtype="Int64"), "number", NUMBER_CELLS),
        (pd.array([1, None, 3, 4], dtype="UInt8"), "number", NUMBER_CELLS),
        (pd.Series([0.1, None, 3, 4], dtype="Float32"), "number", ["0.1", "", "3", "4"]),
        (pd.Series([1, np.nan, 3, 4], dtype="Sparse[float]"), "number", NUMBER_CELLS),
        (pd.Series([1, pd.NA, 3.0, Decimal(4)], dtype=object), "number", NUMBER_CELLS),
        (np.array([1, np.inf, 3, 4], ">f8"), "number", NUMBER_CELLS),
        ([np.inf, -np.inf, np.inf, 1.5], "number", ["", "", "", "1.5"]),
        (np.array([1, np.nan, 3, 4], np.longdouble), "number", NUMBER_CELLS),
        (np.ma.masked_equal([1, -1, 3, 4], -1), "number", NUMBER_CELLS),
        ([np.int8(1), None, 3, np.float64(4)], "number", NUMBER_CELLS),
        ([1, "n/a", 3, "4"], "number", NUMBER_CELLS),
        (range(4), "number", ["0", "1", "2", "3"]),
        (pd.to_timedelta([1, None, 3, 4], "s"), "number", NUMBER_CELLS),
        (pd.Series([True, None, True], dtype="boolean"), "category", ["true", "", "true"]),
        ([True, np.nan, np.True_], "category", ["true", "", "true"]),
        (pd.Series(["a", None, "a"]), "category", ["a", "", "a"]),
        (pd.Series(["a", np.nan, "a"], dtype=object), "category", ["a", "", "a"]),
        (np.array(["a", "b", "a"]), "category", ["a", "b", "a"]),
        (pd.Categorical([1, None, 3, 4]), "category", NUMBER_CELLS),
        (pd.Categorical([1.0, None, 3.0, 4.0]), "category", NUMBER_CELLS),
        (pl.Series(["1", None, "3", "4"], dtype=pl.Categorical), "category", NUMBER_CELLS),
        (pd.cut([1, 7], [0, 5, 10]), "category", ["(0, 5]", "(5, 10]"]),
        (pd.Categorical([None, None]), "category", ["", ""]),
        (DAYS, "date", DAY_CELLS),
        (np.array(DAYS, "datetime64[D]"), "date", DAY_CELLS),
        (list(pd.to_datetime(DAYS)), "date", DAY_CELLS),
        (pd.to_datetime(DAYS).as_unit("s"), "date", DAY_CELLS),
        (pd.to_datetime(DAYS).tz_localize("UTC").tz_convert("Asia/Seoul"), "date", DAY_CELLS),
        (pd.PeriodIndex(["2024Q2", None], freq="Q"), "date", ["2024-04-01", ""]),
        ([None, None], "text", ["", ""]),
    ],
)
def test_column_dtypes_are_converted(values, expected_kind, expected_cells):
    assert describe_table(read_data({"v": values})) == {"v": (expected_kind, expected_cells)}


def test_column_types_override_a_categorical_dtype():
    table = read_data({"v": pd.Categorical([1, 2])}, column_types=("v=number",))
    assert table.columns[0].kind == "number"


def test_nested_values_and_named_index_are_reported():
    frame = pd.DataFrame({"x": [1, 2], "tags": [[1], {"a": 2}]}, pd.Index([7, 8], name="year"))
    table = read_data(frame)
    assert table.column_names == ("x",)
    assert "“year”" in table.notes[0] and "“tags”" in table.notes[1]


def test_labels_need_not_be_unique_strings():
    frame = pd.DataFrame(np.ones((2, 4)), columns=[0, ("a", "b"), "c", "c"])
    assert read_data(frame).column_names == ("0", "a b", "c", "c_2")


@pytest.mark.parametrize("labels", [[0, 1, 2], [("a", 1), ("a", 2), " b  c "]])
def test_keywords_and_new_rows_use_the_original_labels(labels):
    frame = pd.DataFrame([[3, 1, 7], [5, 2, 1], [9, 4, 4], [11, 5, 0]], columns=labels)
    for features in (labels[1], [labels[1]]):
        result = regstudio.fit(frame, target=labels[0], features=features)
        assert result.predict(frame) == pytest.approx([3, 5, 9, 11])


@pytest.mark.parametrize(
    "create_frame", [dict, pl.DataFrame, lambda columns: pd.DataFrame(columns, copy=False)]
)
def test_result_shares_no_memory_with_the_data(create_frame):
    x, y = np.array([1.0, 2, 4, 5]), np.array([3.0, 5, 9, 12])
    result = regstudio.fit(create_frame({"x": x, "y": y}))
    expected = regstudio.fit({"x": x.tolist(), "y": y.tolist()})
    assert (x.tolist(), y.tolist()) == ([1, 2, 4, 5], [3, 5, 9, 12])
    x[:], y[:] = 0, 0
    assert result.metrics == expected.metrics


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (np.ones((3, 2)), "not ndarray"),
        (pl.LazyFrame({"x": [1]}), "not LazyFrame"),
        (None, "not NoneType"),
        ({}, "no rows"),
        (pd.DataFrame({"x": []}), "no rows"),
        ({"x": [[1], [2]]}, "no columns"),
        ({"x": [1, 2], "y": [1]}, "“x” has 2 and “y” has 1"),
        ({"x": np.ones((2, 2))}, "one-dimensional"),
        ({"x": {0: 1.5}}, "not dict"),
        ({"x": np.array([1j])}, "complex"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ("missing.csv", "no file"),
        ("a\0.csv", "not a path"),
    ],
)
def test_invalid_data_raises_input_error(data, expected):
    with pytest.raises(regstudio.InputError, match=expected):
        regstudio.fit(data)
