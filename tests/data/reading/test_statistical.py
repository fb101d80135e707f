"""SPSS and Stata files."""

import datetime as dt
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import regstudio
from regstudio.data.reading import ReadOptions, limits, read_table
from regstudio.data.reading.editing import convert_column
from regstudio.data.reading.statistical import child, process
from regstudio.errors import InputError

EDUCATION_LABELS = {1: "None", 2: "School", 3: "College", 9: "Refused"}


@pytest.fixture
def in_process(monkeypatch):
    """Skip the start-up time of the child process."""

    def load_file(path, format_name, encoding, on_progress):
        return child.load_file(str(path), format_name, encoding)

    monkeypatch.setattr(process, "load_in_child_process", load_file)


def write_survey(path, rows=slice(None), **options):
    frame = pl.DataFrame(
        {
            "education": [3.0, 1, 2, 9, 1, 2, 3, 1],
            "trust": [1.0, 5, 2, 3, 4, 5, 1, 2],
            "income": [30.5, 10, 21, 15, -2, 24, 29, 12],
        }
    )
    pyreadstat.write_sav(
        frame[rows],
        path,
        variable_value_labels={"education": EDUCATION_LABELS, "trust": {1: "low", 5: "high"}},
        missing_ranges={"education": [9], "income": [{"lo": -9, "hi": -1}]},
        **options,
    )
    return path


@pytest.mark.parametrize("options", [{}, {"compress": True}, {"row_compress": True}])
def test_spss_labels_and_missing_values(options, tmp_path, cells, in_process, monkeypatch):
    monkeypatch.setattr(child, "_MAX_CELLS_PER_PASS", 16)
    table = read_table(write_survey(tmp_path / "a.sav", **options))
    assert cells(table)["education"][:4] == ["College", "None", "School", ""]
    assert cells(table)["trust"][:3] == ["1", "5", "2"]
    assert cells(table)["income"][3:5] == ["15", ""]
    assert "2 cells in “education”" in table.notes[0]
    assert "“trust” is read as numbers" in table.notes[-2]
    assert "value labels: “education”." in table.notes[-1]


def test_labels_convert_to_codes_and_back(tmp_path, in_process):
    path = write_survey(tmp_path / "a.sav")
    education, trust, _ = read_table(path).columns
    codes, _ = convert_column(education, "number")
    np.testing.assert_array_equal(codes.values, [3, 1, 2, np.nan, 1, 2, 3, 1])
    assert convert_column(codes, "category")[0].labels.to_list() == ["None", "School", "College"]
    assert convert_column(trust, "category")[0].labels.to_list() == ["low", "2", "3", "4", "high"]
    table = read_table(path, ReadOptions(column_types=("education=number",)))
    np.testing.assert_array_equal(table.columns[0].values, codes.values)


def test_a_saved_fit_has_levels_in_code_order_and_predicts_from_codes(tmp_path, in_process):
    path = write_survey(tmp_path / "a.sav")
    regstudio.fit(path).save(tmp_path / "a.regstudio")
    result = regstudio.load(tmp_path / "a.regstudio")
    assert result.coefficients["name"][1:3].to_list() == ["education=School", "education=College"]
    expected = result.predict({"education": ["College", "None"], "trust": [1, 5]})
    # Both new values of `trust` have labels, but the model needs its numbers.
    assert result.predict(write_survey(tmp_path / "b.sav", slice(2))) == pytest.approx(expected)
    assert result.predict({"education": [3, 1], "trust": [1, 5]}) == pytest.approx(expected)


def test_spss_dates_times_and_labeled_strings(tmp_path, cells, in_process):
    frame = pl.DataFrame(
        {
            "day": [dt.date(2024, 2, 29), None],
            "moment": [dt.datetime(1950, 1, 2, 3, 4, 5)] * 2,
            "clock": [dt.time(1, 0, 30)] * 2,
            "sex": ["f", ""],
            "twins": [1, 2],
        }
    )
    labels = {"sex": {"f": "féminin"}, "twins": {1: "other", 2: "other"}}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    assert cells(read_table(path)) == {
        "day": ["2024-02-29", ""],
        "moment": ["1950-01-02 03:04:05"] * 2,
        "clock": ["3630"] * 2,
        "sex": ["féminin", ""],
        "twins": ["other (1)", "other (2)"],
    }


@pytest.mark.parametrize(("version", "byteorder"), [(114, "<"), (114, ">"), (117, ">"), (118, "<")])
def test_stata_files_from_pandas(version, byteorder, tmp_path, cells, in_process):
    units = ["tc", "td", "tw", "tm", "tq", "th"]
    frame = pd.DataFrame(
        {unit: pd.to_datetime(["2021-07-02", "1958-01-01", None]) for unit in units}
    )
    frame["size"] = pd.Categorical(["small", "large", None], ["small", "large"])
    frame["x"] = np.array([0.1, 2, np.nan], np.float32)
    frame.to_stata(
        path := tmp_path / "a.dta",
        convert_dates={unit: unit for unit in units},
        write_index=False,
        version=version,
        byteorder=byteorder,
    )
    table = read_table(path)
    expected = {
        unit: ["2021-07-02" if unit in units[:3] else "2021-07-01", "1958-01-01", ""]
        for unit in units
    }
    assert cells(table) == expected | {"size": ["small", "large", ""], "x": ["0.1", "2", ""]}
    assert table.get_column("size").labels.to_list() == ["small", "large"]


def test_stata_extended_missing_values(tmp_path, cells, in_process):
    pyreadstat.write_dta(
        pd.DataFrame({"answer": [1, "a", 2]}),
        path := tmp_path / "a.dta",
        missing_user_values={"answer": ["a"]},
        variable_value_labels={"answer": {1: "yes", 2: "no", "a": "refused"}},
    )
    assert cells(read_table(path)) == {"answer": ["yes", "", "no"]}


def test_limits_are_checked_before_reading(tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="has 8 rows"):
        read_table(write_survey(tmp_path / "a.sav"))


def test_child_process_reads_a_file_and_reports_a_truncated_one(tmp_path):
    path = write_survey(tmp_path / "a.sav")
    assert read_table(path).row_count == 8
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="SPSS file cannot be read"):
        read_table(path)


def test_a_crash_of_the_child_process_raises_input_error(tmp_path, monkeypatch):
    start_process = process.subprocess.Popen
    command = [sys.executable, "-S", "-c", "raise SystemExit(139)"]
    monkeypatch.setattr(
        process.subprocess, "Popen", lambda _, **options: start_process(command, **options)
    )
    with pytest.raises(InputError, match="the reader crashed"):
        read_table(write_survey(tmp_path / "a.sav"))
