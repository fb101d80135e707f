"""The sections of every script: loading the table, encoding it, and printing the scores."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from regstudio import __version__
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.prediction import has_medians
from regstudio.data.design import Design
from regstudio.data.encoding import Variable
from regstudio.data.partitions import Partition
from regstudio.data.table import Column
from regstudio.export.definitions import format_provenance_comments
from regstudio.export.destination import Destination
from regstudio.export.equation import format_inputs
from regstudio.export.links import format_inverse_link, list_link_imports
from regstudio.export.script.scores import add_scores
from regstudio.export.script.source import SourceBuilder, format_assignment, indent_lines
from regstudio.export.spreadsheet import (
    create_text_column,
    deduplicate_names,
    escape_formula_cells,
    write_csv,
)
from regstudio.expression.printer import Fragment
from regstudio.families.links import IDENTITY_LINK
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run

FitCodeGenerator = Callable[[SourceBuilder, Run], None]
"""Adds the model-specific section of the script."""

_COLUMN_READERS = {
    "number": ("read_numbers", 'np.array([float(row[name] or "nan") for row in rows])'),
    "date": ("read_dates", 'np.array([row[name] for row in rows], "datetime64[us]")'),
    "category": ("read_labels", "np.array([row[name] for row in rows])"),
}
"""By column kind, the name and the return value of the script's function that reads a column."""
_UTF8_OUTPUT_CODE = """
if hasattr(sys.stdout, "reconfigure"):  # A notebook's output has no encoding to set.
    sys.stdout.reconfigure(encoding="utf-8")
"""
_SMEARING_TEMPLATE = """
# Inverting the transform gives the median. Duan's smearing estimate gives the mean.
residuals = ({} - predicted)[train]
"""
_MEAN_CODE = {
    "log": "predicted = np.exp(predicted) * np.exp(residuals).mean()",
    "sqrt": "predicted = np.maximum(predicted + residuals.mean(), 0) ** 2 + residuals.var()",
}
_QUANTILE_CODE = {
    "log": "predicted = np.exp(predicted)",
    "sqrt": "predicted = np.maximum(predicted, 0) ** 2",
}
_OUT_OF_BAG_CODE = """
# Inverting the transform gives the median. Out-of-bag predictions calibrate it to the mean.
is_predicted = ~np.isnan(out_of_bag)
actual_mean, out_of_bag = actual[train][is_predicted].mean(), out_of_bag[is_predicted]
"""
_CALIBRATED_MEAN_CODE = {
    "log": "predicted = np.exp(predicted) * actual_mean / np.exp(out_of_bag).mean()",
    "sqrt": "predicted = predicted**2 + max(actual_mean - np.mean(out_of_bag**2), 0)",
}
_ERROR_WEIGHT_TEMPLATES = {
    None: "weights = 1 / {} ** 2",
    "log": "weights = (actual / {}) ** 2",
    "sqrt": "weights = 4 * actual / {} ** 2",
}


def choose_table_path(script_path: Path) -> Path:
    """Return a path that is free, or holds the unedited table of the script being replaced."""
    numbered_paths = (script_path.with_suffix(f".rows-{index}.csv") for index in count(2))
    paths = chain([script_path.with_suffix(".rows.csv")], numbered_paths)
    return next(
        path for path in paths if not os.path.lexists(path) or _is_script_table(path, script_path)
    )


def _is_script_table(table_path: Path, script_path: Path) -> bool:
    try:
        return _format_table_checksum(table_path).encode() in script_path.read_bytes()
    except OSError:
        return False


def _format_table_checksum(table_path: Path) -> str:
    with table_path.open("rb") as file:
        return f"The table's SHA-256: {hashlib.file_digest(file, 'sha256').hexdigest()}"


def write_script(run: Run, add_fit: FitCodeGenerator, destination: Destination) -> None:
    destination.validate_path([".py"])
    table_destination = replace(destination, path=choose_table_path(destination.path))
    table_destination.validate_path([".csv"])
    design, source = run.design, SourceBuilder()
    columns = _build_columns(design)
    _add_data_loading(source, design, table_destination.path.name, columns)
    _add_encoding(source, design, columns)
    add_fit(source, run)
    _add_back_transform(source, run)
    if not all(name.isascii() for name in get_coefficient_names(run.estimator)):
        source.add_imports("import sys")
        source.add_block(_UTF8_OUTPUT_CODE)
    if get_coefficient_names(run.estimator):
        source.add_block(
            format_assignment("NAMES", list(get_coefficient_names(run.estimator))),
            "for name, value in zip(NAMES, coefficients):",
            '    print(f"{name} = {value:.10g}")',
        )
    add_scores(source, design)
    scores = get_fit_result(run).scores[Partition.TRAIN]
    docstring = (
        f"{run.estimator.label} model: {run.estimator.method_label}.\n\n"
        f"It repeats a run of regstudio {__version__} on the rows in the table beside it.\n"
        f"That run's training {scores.get_column_key(scores.labels[0])} was {scores.error:.10g}."
    )
    with (
        destination.write_atomically() as script_path,
        table_destination.write_atomically() as table_path,
    ):
        write_csv(list(columns.values()), table_path, destination.on_progress)
        checksum = _format_table_checksum(table_path)
        script_path.write_text(source.to_text(f"{docstring}\n{checksum}"), "utf-8")


def _add_back_transform(source: SourceBuilder, run: Run) -> None:
    """Convert `predicted` from the scale of the link, or of the transform, to that of `actual`."""
    design = run.design
    link, transform = design.family.link, design.target.transform
    if link is not IDENTITY_LINK:
        source.add_imports(*list_link_imports(link))
        source.add_block(
            f"# The inverse of the {link.name} link.",
            f"predicted = {format_inverse_link(link, 'predicted')}",
        )
    elif transform and design.target.quantile is not None:
        source.add_block(_QUANTILE_CODE[transform])
    elif transform and has_out_of_bag_rows(run):
        source.add_block(_OUT_OF_BAG_CODE, _CALIBRATED_MEAN_CODE[transform])
    elif transform:
        (y_code,) = format_inputs(design.target, "python", "actual")
        source.add_block(_SMEARING_TEMPLATE.format(y_code.text), _MEAN_CODE[transform])


def has_out_of_bag_rows(run: Run) -> bool:
    """Return whether the run's mean is calibrated on out-of-bag predictions."""
    smearing = get_fit_result(run).smearing
    return has_medians(run.design) and smearing.residuals is None


def _build_columns(design: Design) -> dict[str | None, Column]:
    """Return the exported columns by their original names; the key None is the partition."""
    table, weight_column = design.source.table, design.source.setup.weight_column
    columns: dict[str | None, Column] = {}
    for variable in (*design.variables, design.target):
        column = table.get_column(variable.column)
        if variable.levels:
            codes = variable.without_imputation().encode_column(column)[design.row_indices]
            columns[column.name] = create_text_column(column.name, _escape_levels(variable), codes)
        else:
            columns[column.name] = column.take_rows(design.row_indices)
    for name in filter(None, (design.target.size_column, weight_column)):
        columns[name] = table.get_column(name).take_rows(design.row_indices)
    codes = np.repeat(np.arange(len(Partition)), design.row_counts)
    columns[None] = create_text_column("part", [partition.key for partition in Partition], codes)
    names = deduplicate_names(escape_formula_cells(column.name for column in columns.values()))
    return {key: replace(columns[key], name=name) for key, name in zip(columns, names, strict=True)}


def _escape_levels(variable: Variable) -> list[str]:
    return deduplicate_names(escape_formula_cells(variable.levels))


def _add_data_loading(
    source: SourceBuilder, design: Design, file_name: str, columns: dict[str | None, Column]
) -> None:
    """Add the code that defines `partition`, `train`, and `data` with each column by name."""
    source.add_imports("import csv", "from pathlib import Path")
    source.add_block(
        *format_provenance_comments(design),
        f"path = Path(__file__).with_name({file_name!r})",
        'with open(path, encoding="utf-8", newline="") as file:',
        "    rows = list(csv.DictReader(file))",
        f"partition = np.array([row[{columns[None].name!r}] for row in rows])",
        'train = partition == "train"',
    )
    entries = []
    for key, column in columns.items():
        if key is not None:
            reader, body = _COLUMN_READERS["category" if column.labels is not None else column.kind]
            source.add_block(f"def {reader}(name):", f"    return {body}")
            entries.append(f"{column.name!r}: {reader}({column.name!r}),")
    source.add_block("data = {", indent_lines(*entries), "}")


def _add_encoding(source: SourceBuilder, design: Design, columns: dict[str | None, Column]) -> None:
    """Add the code that defines `X`, `actual`, `y` and, as in `design`, `sizes` and `weights`."""

    def format_column(name: str) -> str:
        return f"data[{columns[name].name!r}]"

    inputs = []
    for variable in design.variables:
        escaped_variable = replace(variable, levels=tuple(_escape_levels(variable)))
        inputs += format_inputs(escaped_variable, "python", format_column(variable.column))
    inputs = inputs or [Fragment("np.empty((len(rows), 0))")]
    has_levels = any(variable.levels for variable in design.variables)
    source.add_block(
        "# A category has a 0/1 column for each level other than its reference level."
        * (has_levels and not design.has_implicit_intercept),
        "# A missing value is filled in with the training rows' mean or most frequent level."
        * any(variable.fill_value is not None for variable in design.variables),
        "X = np.column_stack([",
        indent_lines(*(f"{fragment.text}," for fragment in inputs)),
        "])" + ".astype(float)" * has_levels,
        *_format_response(design, format_column),
    )


def _format_response(design: Design, format_column: Callable[[str], str]) -> list[str]:
    target, setup = design.target, design.source.setup
    values = format_column(target.column)
    if target.outcomes:
        event = _escape_levels(target)[1] if target.levels else float(target.outcomes[1])
        lines = [f"actual = ({values} == {event!r}).astype(float)", "y = actual"]
    elif target.size_column is not None:
        kind = "rate" if setup.trials is None else "proportion"
        lines = [
            f"# The model is of the {kind}, with the {setup.size_option} as a weight.",
            f"sizes = {format_column(target.size_column)}",
            f"actual = {values} / sizes",
            "y = actual",
        ]
    else:
        lines = [f"actual = {values}", f"y = {format_inputs(target, 'python', 'actual')[0].text}"]
    if setup.weight_column is not None:
        template = _ERROR_WEIGHT_TEMPLATES[target.transform] if setup.errors else "weights = {}"
        weights = template.format(format_column(setup.weight_column))
        return [*lines, weights + " * sizes" * (target.size_column is not None)]
    return [*lines, "weights = sizes" * (target.size_column is not None)]


def add_standardize_function(source: SourceBuilder, is_centered: bool) -> None:
    """Define `standardize(values)`, which returns the scaled values, their center and scale."""
    moments = [
        "center = values[train].mean(axis=0)",
        "scale = np.where(np.ptp(values[train], axis=0) > 0, values[train].std(axis=0), 1)",
    ]
    if not is_centered:
        moments = [
            "center = np.zeros(values.shape[1:])  # A shift would act as an intercept.",
            "rms = np.sqrt(np.mean(values[train] ** 2, axis=0))",
            "scale = np.where(rms > 0, rms, 1)",
        ]
    source.add_block(
        "def standardize(values):",
        indent_lines(
            '"""Scale `values` with the statistics of the training rows."""',
            *moments,
            "return (values - center) / scale, center, scale",
        ),
    )
