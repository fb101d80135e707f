"""Encode a project as the document and arrays of a project file."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, astuple
from pathlib import Path

from regstudio import __version__
from regstudio.analysis.compare.results import CandidateResult, Comparison, SweepAxis
from regstudio.data.design import Design
from regstudio.data.encoding import Variable
from regstudio.data.generator import GeneratedSample
from regstudio.data.reading.options import ProgressCallback
from regstudio.data.setup import Dataset
from regstudio.data.table import Table
from regstudio.files import replace_atomically
from regstudio.project.file.archive import ArchiveWriter
from regstudio.project.file.migrations import Json
from regstudio.project.project import Project, Source
from regstudio.training.plan import Plan
from regstudio.training.recording import Recording, Track
from regstudio.training.run import Run


def save_project(project: Project, path: Path, on_progress: ProgressCallback | None = None) -> None:
    """Write `project` to `path` atomically. `on_progress` may raise to cancel."""
    writer = ArchiveWriter()
    document = _ProjectEncoder(writer).encode_project(project, path.resolve().parent)
    with replace_atomically(path, project.protected_paths) as temporary_path:
        writer.write_archive(temporary_path, document, on_progress or (lambda _: None))


class _ProjectEncoder:
    def __init__(self, writer: ArchiveWriter) -> None:
        self._writer, self._add_array = writer, writer.add_array
        self._tables: dict[Table, Json] = {}
        self._designs: dict[Design, Json] = {}

    def encode_project(self, project: Project, directory: Path) -> Json:
        return {
            "written_by": __version__,
            "data": self._encode_dataset(project.data),
            "source": project.source and _encode_source(project.source, directory),
            "model": project.model,
            "settings": {
                model: options.to_json() for model, options in project.options_by_model.items()
            },
            "about": project.description,
            "panes": {name: dict(values) for name, values in project.pane_values.items()},
            "runs": [self._encode_run(run) for run in project.runs],
            "comparisons": list(map(self._encode_comparison, project.comparisons.values())),
            "paper_table": asdict(project.paper_table),
            "tables": list(self._tables.values()),
            "designs": list(self._designs.values()),
        }

    def _encode_dataset(self, data: Dataset) -> Json:
        return {
            "table": _intern_value(data.table, self._tables, self._encode_table),
            "setup": data.setup.to_json(),
            "excluded": self._add_array(data.excluded_row_ids),
            "encodes_all_levels": data.encodes_all_levels,
            "allows_no_features": data.allows_no_features,
        }

    def _encode_table(self, table: Table) -> Json:
        columns = [
            {
                "name": column.name,
                "kind": column.kind,
                "values": self._add_array(column.values),
                "labels": None if column.labels is None else self._writer.add_labels(column.labels),
            }
            | ({"convention": column.convention} if column.convention else {})
            | ({"notation": sorted(column.notation)} if column.notation else {})
            | ({"definition": column.definition._asdict()} if column.definition else {})
            for column in table.columns
        ]
        return {
            "name": table.name,
            "columns": columns,
            "row_ids": self._add_array(table.row_ids),
            "rows_read": int(table.source_row_count),
            "notes": table.notes,
            "rows_added": int(table.added_row_count),
            "deleted_training": self._add_array(table.deleted_training_ids),
            "generator": table.generated_sample and self._encode_sample(table.generated_sample),
        }

    def _encode_sample(self, sample: GeneratedSample) -> Json:
        return {
            "options": sample.options.to_json(),
            "x": self._add_array(sample.x),
            "y": self._add_array(sample.y),
        }

    def _encode_design(self, design: Design) -> Json:
        return {
            "data": self._encode_dataset(design.source),
            "target": _encode_variable(design.target) | {"outcomes": design.target.outcomes},
            "variables": [_encode_variable(variable) for variable in design.variables],
            "positions": self._add_array(design.row_indices),
            "counts": [int(count) for count in design.row_counts],
            "dropped": int(design.dropped_count),
            "notes": design.notes,
        }

    def _encode_run(self, run: Run) -> Json:
        plan = run.estimator.plan if run.last_step >= 0 else None
        return {
            "number": run.number,
            "model": run.estimator.name,
            "options": run.estimator.options.to_json(),
            "plan": plan and _encode_plan(plan),
            "design": _intern_value(run.design, self._designs, self._encode_design),
            "recording": self._encode_recording(run.recording),
            "improvements": self._add_array(run.improvement_steps),
            "outcome": run.outcome,
            "message": run.message,
            "parent": run.parent_number,
            "race": run.race_id,
            "legs": [
                {
                    "last_step": int(segment.last_step),
                    "options": segment.estimator.options.to_json(),
                }
                for segment in run.segments
            ],
            "name": run.name,
            "colour": run.color,
            "hidden": run.is_hidden,
        }

    def _encode_comparison(self, comparison: Comparison) -> Json:
        return {
            "data": self._encode_dataset(comparison.data),
            "description": comparison.description,
            "folds": comparison.fold_count,
            "entries": [self._encode_entry(entry) for entry in comparison.entries],
            "target": comparison.target,
            "variance": _encode_float(comparison.null_error),
            "swept": comparison.sweep_axis and _encode_sweep_axis(comparison.sweep_axis),
            "warning": comparison.warning,
        }

    def _encode_entry(self, entry: CandidateResult) -> Json:
        candidate = entry.candidate
        return {
            "label": candidate.label,
            "model": candidate.model,
            "options": candidate.options.to_json(),
            "value": _encode_float(candidate.sweep_value),
            "rows": candidate.max_row_count,
            "training": [
                list(map(_encode_float, astuple(scores))) for scores in entry.training_scores
            ],
            "held": [
                list(map(_encode_float, astuple(scores))) for scores in entry.validation_scores
            ],
            "failure": entry.error_message,
        }

    def _encode_recording(self, recording: Recording) -> Json:
        return {
            "loss": self._encode_track(recording.loss),
            "snapshots": self._encode_track(recording.snapshots),
            "validation": self._encode_track(recording.validation),
            "series": {name: self._encode_track(track) for name, track in recording.series.items()},
            "checkpoints": [
                {
                    "step": int(state.step),
                    "parameters": self._add_array(state.parameters),
                    "slots": [self._add_array(slot) for slot in state.slots],
                    "age": int(state.update_count),
                }
                for state in recording.checkpoints
            ],
        }

    def _encode_track(self, track: Track) -> Json:
        return {"steps": self._add_array(track.steps), "values": self._add_array(track.values)}


def _intern_value[Value](
    value: Value, encoded_values: dict[Value, Json], encode: Callable[[Value], Json]
) -> int:
    """Return the index of `value` in `encoded_values`, encoding and adding it if it is absent."""
    if value not in encoded_values:
        encoded_values[value] = encode(value)
    return list(encoded_values).index(value)


def _encode_float(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _encode_plan(plan: Plan) -> Json:
    return {
        "optimizer": plan.optimizer,
        "rate": plan.learning_rate,
        "momentum": plan.momentum,
        "schedule": plan.schedule,
        "rows": plan.row_count,
        "batch_size": plan.batch_size,
        "step_limit": plan.step_limit,
        "seed": plan.seed,
    }


def _encode_sweep_axis(axis: SweepAxis) -> Json:
    return {"label": axis.label, "model": axis.model, "log": axis.is_log, "name": axis.name}


def _encode_variable(variable: Variable) -> Json:
    return {
        "column": variable.column,
        "kind": variable.kind,
        "transform": variable.transform,
        "levels": variable.levels,
        "fill": variable.fill_value,
        "has_reference": variable.has_reference,
    }


def _encode_source(source: Source, directory: Path) -> Json:
    relative_path = None
    with suppress(ValueError):  # On Windows, there is no relative path between drives.
        relative_path = Path(os.path.relpath(source.path, directory)).as_posix()
    return {
        "path": str(source.path),
        "relative": relative_path,
        "reading": source.read_options.to_json(),
    }
