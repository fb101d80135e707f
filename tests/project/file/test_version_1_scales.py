"""Runs saved in format 1 read new cells on the scale of their training data.

The percent projects fit y = 2 * percentage + 1 to `PERCENTAGES`: one from a CSV file, stored as
3, 7 and so on, and one from a workbook, stored as 0.03, 0.07 and so on.
"""

from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.prediction_input import (
    compute_default_inputs,
    parse_input_row,
    read_prediction_input,
)
from regstudio.data.filtering import evaluate_filter
from regstudio.data.reading import ReadOptions, read_source
from regstudio.data.reading.editing import restore_percentage_points
from regstudio.project import edits
from regstudio.project.file import load_project, save_project
from regstudio.project.reloading import reload_project

PERCENTAGES = [3, 7, 14.5, 29, 57, 58]
TRAINING_TEXT = "rate,y\n" + "".join(f"{value}%,{2 * value + 1}\n" for value in PERCENTAGES)


def load_fixture(name):
    return load_project(Path(__file__).with_name(f"version-1-{name}.regstudio"))


def predict_file(project, path):
    run = project.runs[0]
    return predict_rows(run, read_prediction_input(run.design, path, ReadOptions()).table).values


@pytest.fixture(params=["percent-csv", "percent-xlsx"])
def project(request, tmp_path):
    """The project after a round trip through the current format."""
    save_project(load_fixture(request.param), tmp_path / "saved.regstudio")
    return load_project(tmp_path / "saved.regstudio")


@pytest.mark.parametrize(("name", "slope"), [("percent-csv", 2), ("percent-xlsx", 200)])
def test_coefficients_are_unchanged(name, slope):
    run = load_fixture(name).runs[0]
    assert run.predict(np.array([[0.0], [1.0]]), run.final_step) == pytest.approx([1, 1 + slope])


def test_csv_input_uses_training_scale(project, tmp_path):
    (tmp_path / "new.csv").write_text("rate\n12%\n0.5%\n")
    assert predict_file(project, tmp_path / "new.csv") == pytest.approx([25, 2])


def test_xlsx_input_uses_training_scale(project, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "new.xlsx") as workbook:
        percent_format = workbook.add_format({"num_format": "0%"})
        workbook.add_worksheet().write_column(0, 0, ["rate", 0.12, 9], percent_format)
    assert predict_file(project, tmp_path / "new.xlsx") == pytest.approx([25, 1801])


def test_typed_input_uses_training_scale(project):
    run = project.runs[0]
    for texts, expected in [({"rate": "12%"}, 25), (compute_default_inputs(run.design), 59)]:
        assert predict_rows(run, parse_input_row(run.design, texts)).values == pytest.approx(
            [expected]
        )


def test_edits_and_filters_use_training_scale(project):
    table = edits.set_cell_texts(project, np.array([0]), {"rate": ["58%"]}).table
    values = table.get_column("rate").values
    assert values[0] == values[5]
    assert np.flatnonzero(evaluate_filter(table, "rate > 57%")).tolist() == [0, 5]


def test_casting_preserves_percentage_points():
    project = load_fixture("percent-csv")
    for kind in ("category", "text", "number"):
        project, _ = edits.cast_column(project, "rate", kind)
    column = project.table.get_column("rate")
    assert (column.values.tolist(), column.format_cell(1)) == (PERCENTAGES, "7%")


def test_reloaded_table_is_rescaled_exactly():
    table = restore_percentage_points(
        read_source(TRAINING_TEXT).table, load_fixture("percent-csv").table
    )
    assert table.get_column("rate").values.tolist() == PERCENTAGES
    assert table.notes == ("In “rate”, 12% is read as 12.",)


def test_time_units_are_recovered_from_the_notes(tmp_path):
    """The project fits y = (length + time) / 100, with lengths such as 1.100 and h:mm:ss times."""
    (tmp_path / "new.csv").write_text("length;time\n1400;1:00 am\n")
    assert predict_file(load_fixture("notation"), tmp_path / "new.csv") == pytest.approx([50])


def test_reload_keeps_percentage_points():
    table = read_source(TRAINING_TEXT + "60%,121\n").table
    project = reload_project(load_fixture("percent-csv"), table, ReadOptions()).project
    assert project.table.get_column("rate").values.tolist() == [*PERCENTAGES, 60]
