"""Decode a project file's document and arrays, validating every field before it is used."""

import dataclasses
import math
import os
import sys
import typing
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from regstudio.analysis.compare.results import (
    Candidate,
    CandidateResult,
    Comparison,
    SweepAxis,
    get_scoring_family,
)
from regstudio.analysis.paper.options import PaperColumn, PaperTableOptions, PaperTableSpec
from regstudio.arrays import Ints, freeze_array
from regstudio.data.computed import validate_definitions
from regstudio.data.design import Design, check_design_size
from regstudio.data.encoding import Variable
from regstudio.data.generator import GeneratedSample, GeneratorOptions
from regstudio.data.model_spec import ModelSpec
from regstudio.data.reading.limits import MAX_TIMESTAMP, MIN_TIMESTAMP
from regstudio.data.reading.options import ProgressCallback, ReadOptions
from regstudio.data.response import Target, encode_response
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Definition, Kind, Table
from regstudio.errors import InputError
from regstudio.expression.catalog import get_transforms
from regstudio.families.base import Scores
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS, create_estimator
from regstudio.options import Options, get_declared_options
from regstudio.project.file.archive import (
    ArchiveReader,
    CorruptFileError,
    UnsupportedFormatError,
    require_valid,
)
from regstudio.project.file.migrations import Json, migrate_document
from regstudio.project.project import Project, Source
from regstudio.training.estimator import Estimator, Outcome
from regstudio.training.recording import OptimizerState, Recording, Track
from regstudio.training.run import Run, RunSegment

_MAX_ROW_ID_COUNT = 100_000_000
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, TokenError)
_SCHEMA_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, SyntaxError)


def load_project(path: Path, on_progress: ProgressCallback | None = None) -> Project:
    """Read the project file at `path`. `on_progress` may raise to cancel."""
    try:
        file = path.open("rb")
    except OSError as error:
        reason = error.strerror or str(error)
        message = gettext("{path} cannot be read: {reason}.", path=path, reason=reason)
        raise InputError(message) from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            reader = ArchiveReader(archive, path.stat().st_size, on_progress or (lambda _: None))
            return _ProjectDecoder(reader).decode_project(path.resolve().parent)
    except UnsupportedFormatError as error:
        message = gettext(
            "{name} was saved by a newer regstudio. {reason} Update regstudio to open it.",
            name=path.name,
            reason=error,
        )
        raise InputError(message) from None
    except (CorruptFileError, InputError) as error:
        reason = str(error)
    except _ARCHIVE_ERRORS:
        reason = gettext("It is truncated, has been altered, or is not a project file.")
    except _SCHEMA_ERRORS:
        reason = gettext("A field is missing or has the wrong type.")
    raise InputError(
        gettext(
            "{name} is damaged. {reason} Open another copy or a backup of it.",
            name=path.name,
            reason=reason,
        )
    )


class _ProjectDecoder:
    def __init__(self, reader: ArchiveReader) -> None:
        self._reader, self._read_array = reader, reader.read_array
        self._document = migrate_document(reader.read_document())
        self._columns: dict[tuple[Any, ...], Column] = {}
        self._tables = [self._decode_table(saved) for saved in self._document["tables"]]
        self._designs = [self._decode_design(saved) for saved in self._document["designs"]]

    def decode_project(self, directory: Path) -> Project:
        saved = self._document
        runs = tuple(self._decode_run(run) for run in saved["runs"])
        require_valid(
            _is_strictly_increasing(np.array([run.number for run in runs])),
            gettext("Its run numbers are out of order."),
        )
        comparisons = map(self._decode_comparison, saved.get("comparisons", ()))
        return Project(
            self._decode_dataset(saved["data"]),
            None if saved["source"] is None else _decode_source(saved["source"], directory),
            _get_estimator_type(saved["model"]).name,
            {
                model: _decode_options(_get_estimator_type(model).options_type, options)
                for model, options in saved["settings"].items()
            },
            runs,
            _require_type(str, saved["about"]),
            {comparison.key: comparison for comparison in comparisons},
            _decode_paper_table(saved.get("paper_table", {"columns": None, "options": {}})),
            pane_values={
                name: {key: _require_type(str, value) for key, value in values.items()}
                for name, values in saved.get("panes", {}).items()
            },
        )

    def _decode_dataset(self, saved: Json) -> Dataset:
        table = self._tables[_decode_count(saved["table"])]
        return Dataset(
            table,
            _decode_options(Setup, saved["setup"]),
            self._read_ids(saved["excluded"]),
            _require_type(bool, saved.get("encodes_all_levels", False)),
            _require_type(bool, saved.get("allows_no_features", False)),
        )

    def _read_ids(self, name: str) -> Ints:
        """Read member `name` as strictly increasing row IDs or step numbers."""
        ids = self._read_array(name, "i")
        is_in_range = not len(ids) or (ids[0] >= 0 and ids[-1] < _MAX_ROW_ID_COUNT)
        require_valid(
            is_in_range and _is_strictly_increasing(ids),
            gettext("{name} is out of order or out of range.", name=name),
        )
        return ids

    def _decode_table(self, saved: Json) -> Table:
        table = Table(
            _require_type(str, saved["name"]),
            tuple(self._decode_column(column) for column in saved["columns"]),
            self._read_ids(saved["row_ids"]),
            _decode_count(saved["rows_read"]),
            _decode_strings(saved["notes"]),
            _decode_count(saved["rows_added"]),
            self._read_ids(saved["deleted_training"]),
            None if saved.get("generator") is None else self._decode_sample(saved["generator"]),
        )
        require_valid(
            table.source_row_count + table.added_row_count < _MAX_ROW_ID_COUNT,
            gettext("A table has too many rows."),
        )
        require_valid(
            len(set(table.column_names)) == len(table.column_names) > 0,
            gettext("A table's column names are not unique."),
        )
        lengths = {len(column.values) for column in table.columns}
        require_valid(lengths == {table.row_count}, gettext("A table's columns differ in length."))
        validate_definitions(table)
        return table

    def _decode_sample(self, saved: Json) -> GeneratedSample:
        options = _decode_options(GeneratorOptions, saved["options"])
        x, y = self._read_array(saved["x"], "f"), self._read_array(saved["y"], "f")
        require_valid(
            len(x) == len(y) == options.row_count,
            gettext("A generated sample has the wrong row count."),
        )
        return GeneratedSample(options, x, y)

    def _decode_column(self, saved: Json) -> Column:
        name, kind, values, labels = (saved[key] for key in ("name", "kind", "values", "labels"))
        convention = _require_type(str, saved.get("convention", ""))
        notation = frozenset(_decode_strings(saved.get("notation", [])))
        definition = _decode_definition(saved["definition"]) if "definition" in saved else None
        cache_key = name, kind, values, labels, convention, notation, definition
        if cache_key not in self._columns:
            _check_supported(kind, typing.get_args(Kind), "kind")
            require_valid(
                (labels is None) == (kind in ("number", "date")),
                gettext("A column's labels do not match its type."),
            )
            column = Column(
                _require_type(str, name),
                kind,
                self._read_array(values, "f"),
                None if labels is None else self._reader.read_labels(labels),
                convention,
                notation,
                definition,
            )
            low, high = -sys.float_info.max, sys.float_info.max
            if column.labels is not None:
                low, high = 0, len(column.labels) - 1
            elif kind == "date":
                low, high = MIN_TIMESTAMP, MAX_TIMESTAMP
            out_of_range = (column.values < low) | (column.values > high)
            require_valid(
                not out_of_range.any(),
                gettext("“{name}” holds values that are out of range.", name=name),
            )
            self._columns[cache_key] = column
        return self._columns[cache_key]

    def _decode_design(self, saved: Json) -> Design:
        """Rebuild the design from its saved variables and rows, ignoring current defaults."""
        data = self._decode_dataset(saved["data"])
        row_indices = self._read_array(saved["positions"], "i")
        table, target = data.table, _decode_target(saved["target"], data.setup)
        variables = tuple(_decode_variable(variable) for variable in saved["variables"])
        train_count, validation_count, test_count = map(_decode_count, saved["counts"])
        require_valid(
            train_count and train_count + validation_count + test_count == len(row_indices),
            gettext("A run's partition sizes do not sum to its row count."),
        )
        require_valid(
            row_indices.min() >= 0 and len(row_indices) <= table.row_count,
            gettext("A run's row indices are out of range."),
        )
        check_design_size(
            len(row_indices), sum(len(variable.input_names) for variable in variables), "features"
        )
        y, weights = encode_response(data, target, row_indices)
        columns = [
            variable.encode_column(table.get_column(variable.column))[row_indices]
            for variable in variables
        ]
        require_valid(
            all(np.isfinite(values).all() for values in (y, *columns)),
            gettext("A run's rows have missing values."),
        )
        spec = ModelSpec(target, variables)
        return Design(
            data,
            spec,
            X=freeze_array(spec.build_matrix(columns, len(y))),
            y=y,
            weights=weights,
            row_indices=row_indices,
            row_counts=(train_count, validation_count, test_count),
            dropped_count=_decode_count(saved["dropped"]),
            notes=_decode_strings(saved["notes"]),
        )

    def _decode_run(self, saved: Json) -> Run:
        model = _get_estimator_type(saved["model"])
        design = self._designs[_decode_count(saved["design"])]
        _check_supported(saved["outcome"], typing.get_args(Outcome), "outcome")

        def decode_estimator(entry: Json) -> Estimator[Any]:
            options = _decode_options(model.options_type, entry["options"])
            return create_estimator(model.name, design, options)

        run = Run(
            _decode_count(saved["number"]),
            decode_estimator(saved),
            self._decode_recording(saved["recording"]),
            self._read_ids(saved["improvements"]),
            saved["outcome"],
            _require_type(str, saved["message"]),
            parent_number=None if saved["parent"] is None else _decode_count(saved["parent"]),
            race_id=None if saved["race"] is None else _decode_count(saved["race"]),
            segments=tuple(
                RunSegment(
                    _decode_count(segment["last_step"]),
                    decode_estimator(segment),
                )
                for segment in saved["legs"]
            ),
            name=_require_type(str, saved["name"]),
            color=_require_type(str, saved["colour"]),
            is_hidden=_require_type(bool, saved["hidden"]),
        )
        require_valid(
            (run.best_step or -1) <= run.last_step,
            gettext("A run's best step exceeds its last step."),
        )
        if run.last_step >= 0:
            run.estimator.validate_recording(run.recording)
            # The parameter shape is model-specific, so validate it by predicting.
            predictions = run.predict(design.X[:2], run.final_step)
            require_valid(
                predictions.shape == design.y[:2].shape,
                gettext("A run's parameters do not match its model."),
            )
        return run

    def _decode_comparison(self, saved: Json) -> Comparison:
        dataset, sweep_axis = self._decode_dataset(saved["data"]), saved["swept"]
        candidates = [_decode_candidate(entry) for entry in saved["entries"]]
        scores_type = get_scoring_family(dataset, candidates, sweep_axis is not None).scores_type
        entries = tuple(_decode_entry(entry, scores_type) for entry in saved["entries"])
        fold_count = _decode_count(saved["folds"])
        counts = {(len(entry.training_scores), len(entry.validation_scores)) for entry in entries}
        require_valid(
            counts <= {(0, 0), (fold_count, fold_count)},
            gettext("A comparison lacks the scores of some folds."),
        )
        return Comparison(
            dataset,
            _require_type(str, saved["description"]),
            fold_count,
            entries,
            _require_type(str, saved["target"]),
            _decode_float(saved["variance"]),
            None
            if sweep_axis is None
            else SweepAxis(
                _require_type(str, sweep_axis["label"]),
                _require_type(str, sweep_axis["model"]),
                _require_type(bool, sweep_axis["log"]),
                _require_type(str, sweep_axis["name"]),
            ),
            _require_type(str, saved["warning"]),
        )

    def _decode_recording(self, saved: Json) -> Recording:
        recording = Recording(
            self._decode_track(saved["loss"], 1),
            self._decode_track(saved["snapshots"]),
            self._decode_track(saved["validation"], 1),
            {name: self._decode_track(track) for name, track in saved["series"].items()},
            tuple(
                OptimizerState(
                    _decode_count(state["step"]),
                    self._read_array(state["parameters"], "f"),
                    tuple(self._read_array(slot, "f") for slot in state["slots"]),
                    _decode_count(state["age"]),
                )
                for state in saved["checkpoints"]
            ),
        )
        require_valid(
            len(recording.loss) == recording.last_step + 1,
            gettext("A run's steps are not consecutive."),
        )
        shapes = {
            array.shape
            for state in recording.checkpoints
            for array in (state.parameters, *state.slots)
        }
        require_valid(
            shapes <= {recording.snapshots.values.shape[1:]},
            gettext("A checkpoint has the wrong shape."),
        )
        return recording

    def _decode_track(self, saved: Json, ndim: int | None = None) -> Track:
        track = Track(
            self._read_ids(saved["steps"]), self._read_array(saved["values"], "fiub", ndim)
        )
        require_valid(
            len(track.values) == len(track), gettext("A run's steps and values differ in length.")
        )
        return track


def _decode_candidate(saved: Json) -> Candidate:
    model = _get_estimator_type(saved["model"])
    return Candidate(
        _require_type(str, saved["label"]),
        model.name,
        _decode_options(model.options_type, saved["options"]),
        _decode_float(saved["value"]),
        None if saved["rows"] is None else _decode_count(saved["rows"]),
    )


def _decode_entry(saved: Json, scores_type: type[Scores]) -> CandidateResult:
    candidate = _decode_candidate(saved)
    training_scores, validation_scores = (
        tuple(
            scores_type(*map(_decode_float, scores)) for scores in _require_type(list, saved[key])
        )
        for key in ("training", "held")
    )
    require_valid(
        all(0 <= scores.error < math.inf for scores in training_scores + validation_scores),
        gettext("A score is out of range."),
    )
    return CandidateResult(
        candidate, training_scores, validation_scores, _require_type(str, saved["failure"])
    )


def _decode_paper_table(saved: Json) -> PaperTableSpec:
    columns = None
    if saved["columns"] is not None:
        columns = tuple(
            PaperColumn(_decode_count(column["run_number"]), _require_type(str, column["title"]))
            for column in _require_type(list, saved["columns"])
        )
    return PaperTableSpec(columns, _decode_options(PaperTableOptions, saved["options"]))


def _decode_definition(saved: Json) -> Definition:
    return Definition(_require_type(str, saved["text"]), _decode_strings(saved["source_names"]))


def _decode_float(value: Any) -> float:
    return math.nan if value is None else _require_type(float, value)


def _decode_variable(saved: Json) -> Variable:
    _check_supported(saved["kind"], typing.get_args(Kind), "kind")
    _check_supported(saved["transform"] or "log", tuple(get_transforms()), "transform")
    fill_value = None if saved["fill"] is None else float(saved["fill"])
    return Variable(
        _require_type(str, saved["column"]),
        saved["kind"],
        saved["transform"],
        _decode_strings(saved["levels"]),
        fill_value,
        _require_type(bool, saved.get("has_reference", True)),
    )


def _decode_target(saved: Json, setup: Setup) -> Target:
    outcomes = _decode_strings(saved.get("outcomes", []))
    return Target(
        **vars(_decode_variable(saved)),
        outcomes=outcomes,
        size_column=setup.size_column,
        quantile=setup.quantile,
    )


def _decode_source(saved: Json, directory: Path) -> Source:
    """Decode the source, preferring its path relative to `directory` if that file exists."""
    path = original_path = Path(_require_type(str, saved["path"]))
    require_valid("\0" not in str(path), gettext("Its source path contains a null character."))
    if saved["relative"] is not None and os.access(directory / saved["relative"], os.F_OK):
        path = (directory / saved["relative"]).resolve()
    return Source(
        path,
        _decode_options(ReadOptions, saved["reading"]),
        None if original_path == path else original_path,
    )


def _get_estimator_type(name: Any) -> type[Estimator[Any]]:
    _check_supported(name, tuple(MODELS), "model")
    return MODELS[name]


def _decode_options[OptionsT: Options](cls: type[OptionsT], saved: Json) -> OptionsT:
    """Decode `saved` as `cls`. Options added after the file was saved take their defaults."""
    names = tuple(field.name for field in dataclasses.fields(cls))
    base: type[Options] = cls
    for name, value in saved.items():
        _check_supported(name, names, "options")
        if (option := get_declared_options(base).get(name)) is None or value is None:
            continue
        item_type, items = option.value_type, [value]
        if typing.get_origin(item_type) is tuple:
            item_type, items = typing.get_args(item_type)[0], _require_type(list, value)
        for item in items:
            is_int_for_float = item_type is float and type(item) is int
            _require_type(item_type, float(item) if is_int_for_float else item)
            if option.choices is not None:
                _check_supported(item, tuple(option.choices), name)
    return cls.from_json(saved)


def _check_supported(value: Any, supported_values: tuple[Any, ...], key: str) -> None:
    if value not in supported_values:
        text = _require_type(str, value)[:40]
        message = gettext("It has the unknown value “{value}” in “{key}”.", value=text, key=key)
        raise UnsupportedFormatError(message)


def _require_type[Value](expected_type: type[Value], value: Any) -> Value:
    if type(value) is not expected_type:
        raise TypeError(value)
    return value


def _decode_count(value: Any) -> int:
    require_valid(0 <= _require_type(int, value) < 2**31, gettext("A count is out of range."))
    return int(value)


def _decode_strings(values: Any) -> tuple[str, ...]:
    return tuple(_require_type(str, value) for value in _require_type(list, values))


def _is_strictly_increasing(values: Ints) -> bool:
    return bool((values[1:] > values[:-1]).all())
