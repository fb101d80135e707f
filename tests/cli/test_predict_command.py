import csv
import json

import numpy as np
import pytest
import xlsxwriter

from regstudio.__main__ import main

TRAINING_CSV = "Floor Area,town,built,price\n" + "".join(
    f"{area},{town},2020-01-{day:02},{10 * area + 100 * (town == 'York') + day + noise}\n"
    for area, town, day, noise in zip(
        range(50, 70),
        ["Bath", "York"] * 10,
        [3, 17, 9, 25, 1] * 4,
        [0.1, -0.1, -0.1, 0.1] * 5,
        strict=True,
    )
)


@pytest.fixture
def run_predict(tmp_path, capsys):
    """A function that fits `training` and predicts `text`. It returns the rows, or the error."""

    def run_commands(text, *fit_options, training=TRAINING_CSV, output_name="out.csv"):
        data_path, new_path = tmp_path / "d.csv", tmp_path / "new.csv"
        project_path, output_path = tmp_path / "p.regstudio", tmp_path / output_name
        data_path.write_text(training)
        new_path.write_text(text)
        assert main(["fit", str(data_path), "--save", str(project_path), *fit_options]) == 0
        if main(["predict", str(project_path), str(new_path), "--out", str(output_path)]) == 2:
            return capsys.readouterr().err
        return list(csv.DictReader(output_path.read_text().splitlines()))

    return run_commands


def test_column_matching_ignores_case_order_and_spaces(run_predict):
    (row,) = run_predict("id,BUILT, Town ,floor  area\n007,2020-01-10,york,60.0\n")
    assert float(row["prediction"]) == pytest.approx(710, abs=0.1)
    ascending_columns = [
        "prediction_lower",
        "confidence_lower",
        "prediction",
        "confidence_upper",
        "prediction_upper",
    ]
    assert (np.diff([float(row[name]) for name in ascending_columns]) > 0).all()
    assert (row["id"], row["flag"]) == ("007", "")


def test_invalid_rows_are_flagged_and_their_cells_preserved(run_predict):
    lines = [
        "60,Leeds,2020-01-10",
        "500,Bath,2021-01-10",
        ",Bath,2020-01-10",
        "big,Bath,2020-01-10",
    ]
    rows = run_predict("Floor Area,town,built\n" + "\n".join([*lines, "60,Bath,2020-01-10\n"]))
    assert [bool(row["prediction"]) for row in rows] == [False, True, False, False, True]
    assert "not seen in training" in rows[0]["flag"]
    assert "(50 to 69); built is outside the training range (2020-01-01 to" in rows[1]["flag"]
    assert rows[2]["flag"] == rows[3]["flag"] == "no number for Floor Area"
    assert rows[3]["Floor Area"] == "big"


def test_imputed_value_is_flagged(run_predict):
    (row,) = run_predict("Floor Area,town,built\n,Bath,2020-01-10\n", "--missing", "impute")
    assert row["prediction"]
    assert "filled in" in row["flag"]


def test_a_missing_column_is_named_and_nothing_is_written(run_predict, tmp_path):
    assert "no column “town”" in run_predict("Floor Area,built\n60,2020-01-10\n")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["new.csv", "d.csv"])
def test_input_files_are_not_overwritten(run_predict, name):
    assert "Choose another name" in run_predict(TRAINING_CSV, output_name=name)


def test_predictions_are_in_the_original_units(run_predict):
    training = "x,y\n" + "".join(f"{x},{3 * x**2}\n" for x in (1, 2, 4, 7, 9))
    rows = run_predict("x,prediction\n5,old\n-1,old\n", "--log", "x,y", training=training)
    assert float(rows[0]["prediction"]) == pytest.approx(75)
    assert rows[0]["prediction_2"] == "old"
    assert (rows[1]["prediction"], rows[1]["flag"]) == ("", "log(x) is undefined")


def test_numeric_labels_match_training_levels(run_predict):
    training = "grade,y\n" + "1,10\n2,20\nA,30\n" * 5
    rows = run_predict("grade\n2\n1.0\n", training=training)
    assert [float(row["prediction"]) for row in rows] == pytest.approx([20, 10])


@pytest.mark.parametrize(
    ("options", "has_intervals"),
    [(("--model", "lasso"), False), (("--model", "formula", "--formula", "a*x^b"), True)],
)
def test_intervals_are_written_only_for_models_with_inference(run_predict, options, has_intervals):
    (row,) = run_predict(
        "Floor Area,town,built\n60,Bath,2020-01-10\n", "--features", "Floor Area", *options
    )
    assert float(row["prediction"]) == pytest.approx(665, abs=15)
    assert ("prediction_lower" in row) == has_intervals


def test_fit_json_includes_inference(capsys):
    assert main(["fit", "--example", "population", "--solver", "exact", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    slope = summary["coefficients"][1]
    assert slope["t"] == pytest.approx(slope["value"] / slope["standard_error"])
    assert summary["inference"]["f"] == pytest.approx(slope["t"] ** 2)
    assert summary["influential_rows"] == [6]


def build_linear_csv(cells):
    """Return CSV text with `cells` as x, and y = 10, 20 and so on."""
    return "x;y\n" + "".join(f"{cell};{10 * row},0\n" for row, cell in enumerate(cells, 1))


@pytest.mark.parametrize(
    ("cells", "new_cell", "expected"),
    [
        (["11/03/2024", "12/03/2024", "13/03/2024"], "10/03/2024", 0),
        (["03/11/2024", "03/12/2024", "03/13/2024"], "03/10/2024", 0),
        (["1.100", "1.200", "1.300"], "1.500", 50),
        (["1,1", "1,2", "1,3"], "1.5", 50),
        (["5%", "6%", "7%"], "0.08", 40),
        (["09:00:00", "10:00:00", "11:00:00"], "12:30", 45),
        (["13/03/1924", "13/03/1925", "13/03/1926"], "13/03/27", 40),
        (["0,05", "0,06", "0,07"], "8%", 40),
        (["2003-04", "2004-05", "2005-06"], "2007-08", 50),
        (["EU", "NA", "AS"] * 2, "NA", 35),
    ],
)
def test_training_conventions_resolve_ambiguous_cells(run_predict, cells, new_cell, expected):
    (row,) = run_predict(f"x\n{new_cell}\n", training=build_linear_csv(cells))
    assert float(row["prediction"]) == pytest.approx(expected, abs=1e-6)


def test_unresolved_ambiguity_and_unit_mismatch_are_rejected(run_predict):
    days = build_linear_csv(["2024-03-11", "2024-03-12", "2024-03-13"])
    assert "--date-order" in run_predict("x\n10/03/2024\n", training=days)
    kilograms = build_linear_csv(["70 kg", "80 kg", "90 kg"])
    assert "in lb here, but was in kg" in run_predict("x\n100 lb\n", training=kilograms)
    minutes = build_linear_csv(["09:00", "10:00", "11:00"])
    assert "was in two-part times" in run_predict("x\n10:30:00\n", training=minutes)


@pytest.mark.parametrize(("fraction", "expected"), [(0.08, 40), (6, 5960)])
def test_workbook_percentages_match_the_csv_training_scale(
    run_predict, tmp_path, fraction, expected
):
    run_predict("x\n7%\n", training=build_linear_csv(["5%", "6%", "7%"]))
    with xlsxwriter.Workbook(tmp_path / "new.xlsx") as workbook:
        percent_format = workbook.add_format({"num_format": "0%"})
        workbook.add_worksheet().write_column(0, 0, ["x", fraction], percent_format)
    paths = [str(tmp_path / name) for name in ("p.regstudio", "new.xlsx")]
    assert main(["predict", *paths, "--out", str(tmp_path / "o.csv")]) == 0
    (row,) = csv.DictReader((tmp_path / "o.csv").read_text().splitlines())
    assert float(row["prediction"]) == pytest.approx(expected)
    assert "outside the training range" in row["flag"]
