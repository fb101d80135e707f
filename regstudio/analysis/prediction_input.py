"""Parse rows to predict, from a file, a data frame or typed text, like a run's training table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from regstudio.analysis.computed_inputs import list_input_columns, list_optional_sources
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.reading import AmbiguityError, ReadOptions
from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.units import check_units
from regstudio.data.table import PERCENT_SCALES, Column, Table
from regstudio.errors import InputError
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext

if TYPE_CHECKING:
    from regstudio.data.reading.sources import RawTable


@dataclass(frozen=True, eq=False)
class PredictionInput:
    table: Table
    """All columns, typed. Those that the run uses have their training names."""
    raw_columns: tuple[Column, ...]
    """All columns, with the file's names and unparsed cells."""


def match_columns(
    required_names: Sequence[str], available_names: Sequence[str], source_name: str
) -> dict[str, str]:
    """Map each of `required_names` to its match in `available_names`, ignoring case and spaces."""
    matches: dict[str, str] = {}
    for name in required_names:
        candidates = [name]
        if name not in available_names:
            candidates = [
                candidate
                for candidate in available_names
                if _normalize_name(candidate) == _normalize_name(name)
                and candidate not in required_names
            ]
        if len(candidates) > 1 or (candidates and candidates[0] in matches.values()):
            raise InputError(
                gettext(
                    "In {source_name}, “{name}” could be {candidates}. Spell it exactly.",
                    source_name=source_name,
                    name=name,
                    candidates=quote_names(candidates),
                )
            )
        if candidates:
            matches[name] = candidates[0]
    return matches


def read_prediction_input(
    design: Design,
    path: Path,
    read_options: ReadOptions,
    on_progress: ProgressCallback | None = None,
) -> PredictionInput:
    import polars as pl

    from regstudio.data.reading.sources import read_raw_table

    on_progress = on_progress or (lambda fraction: None)
    raw_table = read_raw_table(path, read_options, on_progress)
    raw_cells = list(raw_table.columns)  # Parsing empties `raw_table.columns`.
    table = parse_prediction_table(design, path.name, raw_table, read_options, on_progress)
    raw_columns = tuple(
        Column(
            cells.name,
            "text",
            np.where(cells.is_null(), np.nan, np.arange(len(cells))),
            cells.fill_null(""),
        )
        if cells.dtype == pl.String
        else replace(column, name=cells.name)
        for cells, column in zip(raw_cells, table.columns, strict=True)
    )
    return PredictionInput(table, raw_columns)


def parse_prediction_table(
    design: Design,
    source_name: str,
    raw_table: RawTable,
    read_options: ReadOptions,
    on_progress: ProgressCallback = lambda fraction: None,
) -> Table:
    """Parse `raw_table`, giving the columns that `design` uses their training names and types."""
    from regstudio.data.reading.frames import get_missing_codes
    from regstudio.data.reading.sources import parse_table

    training_table = design.source.table
    names = [cells.name for cells in raw_table.columns]
    kinds = {column.name: column.kind for column in list_input_columns(design)}
    feature_names = list(kinds)
    kinds |= {column.name: column.kind for column in list_optional_sources(design)}
    matches = match_columns(list(kinds), names, source_name)
    if missing_names := [name for name in feature_names if name not in matches]:
        raise _create_missing_column_error(source_name, missing_names, names, matches)

    column_types = tuple(f"{match}={kinds[name]}" for name, match in matches.items())
    templates = {match: training_table.get_column(name) for name, match in matches.items()}
    read_options = read_options.with_values(
        column_types=read_options.column_types + column_types,
        missing_codes=read_options.missing_codes or get_missing_codes(training_table),
    )
    result = parse_table(source_name, raw_table, read_options, on_progress, templates)
    table = result.table
    if any(table.get_column(name).kind != template.kind for name, template in templates.items()):
        raise AmbiguityError(
            next(question for question in result.questions if question.option == "date_order")
        )
    for name, template in templates.items():
        check_units(table.get_column(name), template, "training")
    renamed_columns = tuple(
        replace(column, name=templates[column.name].name) if column.name in templates else column
        for column in table.columns
    )
    return replace(table, columns=renamed_columns)


def _create_missing_column_error(
    source_name: str, missing_names: list[str], names: list[str], matches: Mapping[str, str]
) -> InputError:
    message = ngettext(
        "{source_name} has no column {names}, which the model needs.",
        "{source_name} has no columns {names}, which the model needs.",
        len(missing_names),
        source_name=source_name,
        names=quote_names(missing_names, 12),
    )
    unmatched_names = [name for name in names if name not in matches.values()]
    if close_matches := get_close_matches(missing_names[0], unmatched_names, 1):
        hint = gettext("Is “{name}” meant?", name=close_matches[0])
    else:
        hint = gettext("It has {names}.", names=quote_names(names, 12))
    return InputError(f"{message} {hint}")


def inherit_read_options(
    read_options: ReadOptions, training_options: ReadOptions | None
) -> ReadOptions:
    """Default the missing codes and date order of `read_options` to `training_options`."""
    if training_options is None:
        return read_options
    return read_options.with_values(
        missing_codes=read_options.missing_codes or training_options.missing_codes,
        date_order=read_options.date_order or training_options.date_order,
    )


def parse_input_row(design: Design, texts: Mapping[str, str]) -> Table:
    """Return a one-row table, parsed from `texts` by the names of `list_input_columns`."""
    import polars as pl

    from regstudio.data.reading.editing import parse_cells

    columns = []
    for template in list_input_columns(design):
        name, text = template.name, texts[template.name]
        if template.labels is not None:
            columns.append(Column(name, "category", np.zeros(1), pl.Series([text])))
            continue
        try:
            columns.append(parse_cells([text], template))
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    # Without features, a missing target value defines the row.
    columns = columns or [Column(design.target.column, "number", np.full(1, np.nan))]
    return Table.from_columns(gettext("The typed row"), tuple(columns))


def compute_default_inputs(design: Design) -> dict[str, str]:
    """Return each feature's training median, or its most frequent level, as input text."""
    row_count = design.row_counts[Partition.TRAIN]
    sample_indices, texts = design.row_indices[: row_count : 1 + row_count // 10_000], {}
    for column in list_input_columns(design):
        row_indices = sample_indices[~np.isnan(column.values[sample_indices])]
        values = column.values[row_indices]
        if not len(row_indices):
            texts[column.name] = ""
        elif column.labels is not None:
            mode = np.bincount(values.astype(int)).argmax()
            texts[column.name] = column.format_cell(row_indices[(values == mode).argmax()])
        else:
            median_index = row_indices[np.argsort(values)[len(row_indices) // 2]]
            text, median = column.format_cell(median_index), column.values[median_index]
            scale = PERCENT_SCALES.get(column.convention)
            rounded_text = f"{median * (scale or 1):.6g}"
            # Round only if the error is negligible relative to the range of `values`.
            is_close = abs(float(rounded_text) / (scale or 1) - median) < np.ptp(values) / 1000
            is_rounded = is_close and column.kind == "number" and "." in text
            texts[column.name] = rounded_text + ("%" if scale else "") if is_rounded else text
    return texts


def _normalize_name(name: str) -> str:
    return "".join(name.split()).casefold()
