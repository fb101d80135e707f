"""Build the exportable tables of a run, as columns for `spreadsheet.write_table`."""

from dataclasses import replace

import numpy as np

from regstudio.analysis.adjusted_means import get_means_column
from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY
from regstudio.analysis.compare.sweeps import ROW_COUNT_KEY
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.prediction import convert_means, has_medians
from regstudio.analysis.ratios import get_coefficient_ratio_kind
from regstudio.analysis.results import (
    ResultTable,
    build_coefficient_table,
    build_contrast_table,
    build_marginal_effect_table,
    build_means_table,
    build_ratio_table,
    build_term_test_table,
)
from regstudio.arrays import Floats
from regstudio.data.fit_filter import compute_filter_mask
from regstudio.data.partitions import Partition
from regstudio.data.table import Column
from regstudio.errors import InputError
from regstudio.export.page_layout import require_run
from regstudio.export.predictions import build_value_columns
from regstudio.export.spreadsheet import append_columns, create_number_column, create_text_column
from regstudio.families.links import IDENTITY_LINK
from regstudio.figures.scene import Scene
from regstudio.i18n import gettext
from regstudio.training.protocols import compute_coefficients, get_coefficient_symbols
from regstudio.training.recording import Track
from regstudio.training.run import Run

_DROPPED_CODE, _EXCLUDED_CODE, _FILTERED_CODE = range(len(Partition), len(Partition) + 3)
_SWEEP_HEADINGS = {
    "layers": "layer width",
    "l2": "L2 penalty",
    "leaf_rows": "rows per leaf",
    "learning_rate": "learning rate",
    ROW_COUNT_KEY: "training rows",
}
"""The untranslated headings of swept parameters, where they differ from the option name."""


def build_history_columns(scene: Scene) -> list[Column]:
    """Build one row per step, with NaN for values that were not recorded at that step."""
    run = require_run(scene)
    recording, estimator = run.recording, run.estimator

    def expand_track(track: Track) -> Floats:
        values = np.full((run.last_step + 1, *track.values.shape[1:]), np.nan, order="F")
        values[track.steps] = track.values
        return values

    columns = [
        create_number_column("step", recording.loss.steps),
        create_number_column("loss", recording.loss.values),
        create_number_column("validation_loss", expand_track(recording.validation)),
    ]
    if get_coefficient_symbols(estimator):
        with np.errstate(all="ignore"):
            coefficients = compute_coefficients(estimator, recording.snapshots.values)
        values = expand_track(Track(recording.snapshots.steps, coefficients))
        pairs = zip(get_coefficient_symbols(estimator), values.T, strict=True)
        columns += [create_number_column(symbol, column) for symbol, column in pairs]
    return columns


def build_coefficient_columns(scene: Scene) -> list[Column]:
    return _to_columns(build_coefficient_table(require_run(scene)))


def build_term_test_columns(scene: Scene) -> list[Column]:
    return _to_columns(build_term_test_table(_require_inference(scene)))


def build_ratio_columns(scene: Scene) -> list[Column]:
    run = require_run(scene)
    if run.outcome == "separated":
        raise InputError(run.message)
    if get_coefficient_ratio_kind(run) is None:
        raise InputError(gettext("Odds or rate ratios need the logit or log link."), "link")
    return _to_columns(build_ratio_table(run))


def build_marginal_effect_columns(scene: Scene) -> list[Column]:
    run = _require_inference(scene)
    if run.design.family.link is IDENTITY_LINK:
        message = gettext("Marginal effects need a link other than the identity.")
        raise InputError(message, "link")
    return _to_columns(build_marginal_effect_table(run))


def build_means_columns(scene: Scene) -> list[Column]:
    return _to_columns(build_means_table(_require_means(scene)))


def build_contrast_columns(scene: Scene) -> list[Column]:
    return _to_columns(build_contrast_table(_require_means(scene)))


def _require_means(scene: Scene) -> Run:
    if (run := require_run(scene)).outcome == "separated":
        raise InputError(run.message)
    if not get_means_column(run):
        raise InputError(gettext("Choose the category whose levels are compared."), "means")
    return run


def _require_inference(scene: Scene) -> Run:
    run = require_run(scene)
    if reason := get_fit_result(run).explain_missing_inference():
        raise InputError(reason)
    return run


def build_comparison_columns(scene: Scene) -> list[Column]:
    return _to_columns(scene.comparisons[RANKING_KEY].to_table())


def build_sweep_columns(scene: Scene) -> list[Column]:
    sweep = scene.comparisons[SWEEP_KEY]
    assert sweep.sweep_axis is not None
    table, name = sweep.to_table(), sweep.sweep_axis.name
    column_keys = (_SWEEP_HEADINGS.get(name, name), *table.column_keys[1:])
    return _to_columns(replace(table, column_keys=column_keys))


def _to_columns(table: ResultTable) -> list[Column]:
    columns = []
    for index, name in enumerate(table.column_keys):
        cells = [row[index] for row in table.rows]
        if any(isinstance(cell, str) for cell in cells):
            columns.append(
                create_text_column(name, ("" if cell is None else str(cell) for cell in cells))
            )
        else:
            columns.append(create_number_column(name, np.array(cells, float)))
    return columns


def build_prediction_columns(scene: Scene) -> list[Column]:
    """Append each row's partition, prediction and residual (actual − predicted) to the table."""
    run, design = require_run(scene), scene.design
    table = design.source.table
    partition_codes = np.where(compute_filter_mask(design.source), _DROPPED_CODE, _FILTERED_CODE)
    partition_codes[table.get_row_indices(design.source.excluded_row_ids)] = _EXCLUDED_CODE
    partition_codes[design.row_indices] = np.repeat(list(Partition), design.row_counts)
    X = design.encode_rows(table)
    is_predictable = ~np.isnan(X[:, :1]).any(axis=1)
    if Partition.TEST not in scene.partitions:
        is_predictable &= partition_codes != Partition.TEST
    fitted = np.full(table.row_count, np.nan)
    fitted[is_predictable] = run.predict(X[is_predictable], scene.step)
    means = get_fit_result(run, scene.step).smearing.compute_mean(fitted)
    prediction = convert_means(design, table, means)
    # As in `prediction`, a count is not divided by its exposure, but successes are by their trials.
    target = replace(design.target, transform=None, size_column=design.source.setup.trials)
    actual = target.encode_rows(table)
    residuals = np.where(np.isfinite(actual), actual, np.nan) - prediction.values
    prediction_column, *other_columns = build_value_columns(prediction)
    output_columns = [
        create_text_column(
            "part",
            [*(partition.key for partition in Partition), "dropped", "excluded", "filtered"],
            partition_codes,
        ),
        prediction_column,
        create_number_column("residual", residuals),
        *other_columns,
    ]
    if has_medians(design):
        output_columns.append(
            create_number_column("prediction_median", design.target.inverse_transform(fitted))
        )
    return append_columns(table.columns, output_columns)
