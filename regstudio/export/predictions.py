"""Export input rows together with their predictions."""

from dataclasses import replace

import numpy as np

from regstudio.analysis.prediction import Prediction
from regstudio.analysis.prediction_input import PredictionInput
from regstudio.data.table import Column
from regstudio.export.destination import Destination
from regstudio.export.spreadsheet import (
    TABLE_SUFFIXES,
    append_columns,
    create_number_column,
    create_text_column,
    write_table,
)


def build_value_columns(prediction: Prediction) -> list[Column]:
    """Return the predictions, any predicted labels, and the remaining `prediction.columns`."""
    columns = [create_number_column(name, values) for name, values in prediction.columns.items()]
    if prediction.outcomes:
        codes = prediction.outcome_codes
        columns.insert(1, create_text_column("prediction_label", prediction.outcomes, codes))
    return columns


def build_output_columns(prediction: Prediction) -> list[Column]:
    codes = prediction.flag_codes
    flags = create_text_column("flag", prediction.flags, np.where(codes > 0, codes, np.nan))
    return [*build_value_columns(prediction), flags]


def write_predictions(
    rows: PredictionInput, prediction: Prediction, destination: Destination
) -> None:
    """Write `rows` and `prediction`: input cells verbatim in CSV, and typed in xlsx."""
    input_columns = rows.raw_columns
    if destination.validate_path(TABLE_SUFFIXES) == ".xlsx":
        pairs = zip(rows.table.columns, input_columns, strict=True)
        input_columns = tuple(
            replace(typed, name=raw.name) if typed.missing_count == raw.missing_count else raw
            for typed, raw in pairs
        )
    write_table(append_columns(input_columns, build_output_columns(prediction)), destination)
