import csv
from dataclasses import replace
from datetime import datetime

import numpy as np
import openpyxl
import pytest

from regstudio.data.table import Column
from regstudio.errors import InputError
from regstudio.export import tables
from regstudio.export.destination import Destination
from regstudio.export.spreadsheet import (
    create_number_column,
    create_text_column,
    format_rows_as_tsv,
    write_table,
)
from regstudio.figures.scene import Scene
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.export import runs

FORMULA_TEXTS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "=\n1", "-1+1"]
PLAIN_TEXTS = ["-5", "+1.5e3", "-", "a=b", 'say "hi", twice\nover', "고령", "<r>x</r>", "{=1}"]


def round_trip_csv(columns, output_directory):
    write_table(columns, Destination(output_directory / "t.csv"))
    with (output_directory / "t.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def round_trip_xlsx(columns, output_directory):
    write_table(columns, Destination(output_directory / "t.xlsx"))
    return list(openpyxl.load_workbook(output_directory / "t.xlsx").active.rows)


def test_csv_numbers_round_trip_exactly(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)
    rows = round_trip_csv(
        [create_number_column("v", values), create_number_column("n", range(2000))], tmp_path
    )
    assert [float(row[0]) for row in rows[1:]] == values.tolist()
    assert rows[3][1] == "2"


def test_csv_escapes_formulas(tmp_path):
    rows = round_trip_csv([create_text_column("=name", FORMULA_TEXTS + PLAIN_TEXTS)], tmp_path)
    assert [row[0] for row in rows] == [
        "'=name",
        *("'" + text for text in FORMULA_TEXTS),
        *PLAIN_TEXTS,
    ]


def test_xlsx_preserves_cell_types(tmp_path):
    texts = FORMULA_TEXTS + PLAIN_TEXTS
    numbers = -np.arange(1, len(texts) + 1) / 3
    rows = round_trip_xlsx(
        [create_text_column("=name", texts), create_number_column("n", numbers)], tmp_path
    )
    assert [(row[0].value, row[0].data_type) for row in rows] == [
        (text, "s") for text in ["=name", *texts]
    ]
    assert [row[1].value for row in rows[1:]] == pytest.approx(numbers, rel=1e-15)


def test_writes_dates_missing_values_and_duplicate_names(tmp_path):
    columns = [
        Column("day", "date", np.array([86400.0, np.nan, -86400.0 * 40_000])),
        Column("day", "date", np.array([90.0, 0.5, np.nan])),
        create_number_column("n", [None, np.inf, 1]),
    ]
    assert round_trip_csv(columns, tmp_path) == [
        ["day", "day_2", "n"],
        ["1970-01-02", "1970-01-01 00:01:30", ""],
        ["", "1970-01-01 00:00:00.500", "inf"],
        ["1860-06-26", "", "1.0"],
    ]
    cells = [[cell.value for cell in row] for row in round_trip_xlsx(columns, tmp_path)]
    assert cells[1] == [datetime(1970, 1, 2), datetime(1970, 1, 1, 0, 1, 30), None]
    assert cells[3] == ["1860-06-26", None, 1]


def test_exceeding_xlsx_limits_raises_input_error(tmp_path):
    for column in (
        create_number_column("n", np.zeros(1_048_576)),
        create_text_column("t", ["x" * 40_000]),
    ):
        with pytest.raises(InputError, match="CSV"):
            write_table([column], Destination(tmp_path / "t.xlsx"))
    assert not list(tmp_path.iterdir())


def test_tsv_escapes_formulas_and_tabs():
    assert format_rows_as_tsv([["=1", -0.1, None, 3], ["a\tb"]]) == "'=1\t-0.1\t\t3\na b\n"


def test_history_matches_tutorial_values(tmp_path):
    run = TrainingLoop(load_examples()["line"].open_project().build_estimator()).run_to_completion()
    header, *rows = round_trip_csv(
        tables.build_history_columns(Scene.from_final_step(run)), tmp_path
    )
    assert header == ["step", "loss", "validation_loss", "b", "w"]
    assert len(rows) == run.last_step + 1
    assert rows[2][::2][:2] == ["2", ""]
    actual = [float(rows[2][index]) for index in (1, 3, 4)]
    assert actual == pytest.approx([27.412830, -0.066131, 1.656136], abs=1e-6)


def test_history_has_validation_loss_only_at_evaluated_steps():
    run = runs.train_model(runs.make_simple_table(50), steps=9, batch_size=10, validation=0.2)
    is_evaluated = np.isfinite(tables.build_history_columns(Scene.from_final_step(run))[2].values)
    assert np.flatnonzero(is_evaluated).tolist() == [0, 4, 8]


def test_predictions_preserve_table_row_order(tmp_path):
    data = runs.make_table(x=[1, 2, np.nan, 4, 5, 6], y=np.exp([2, 4, 1, 8, 0, 12]))
    scene = Scene.from_final_step(runs.train_model(data, log=("y",), excluded=[4]))
    header, *rows = round_trip_csv(tables.build_prediction_columns(scene), tmp_path)
    assert header == ["x", "y", "part", "prediction", "residual", "prediction_median"]
    assert [row[2] for row in rows] == ["train", "train", "dropped", "train", "excluded", "train"]
    assert rows[2][3:] == ["", "", ""]
    assert list(map(float, rows[4][3:])) == pytest.approx([np.exp(10), 1 - np.exp(10), np.exp(10)])


def test_test_partition_is_not_predicted_before_run_ends():
    run = replace(runs.train_model(runs.make_simple_table(), steps=3, test=0.25), outcome=None)
    assert tables.build_prediction_columns(Scene(run.estimator, run, 3))[-2].missing_count == 15
