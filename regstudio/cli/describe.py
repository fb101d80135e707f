"""`regstudio describe`: print a table's size, columns and reading notes."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from regstudio.cli.flags import CommandParser
from regstudio.cli.printing import print_output
from regstudio.cli.request import ProjectRequest, add_file_arguments
from regstudio.data.response import is_binary_target, list_outcomes
from regstudio.data.setup import Dataset
from regstudio.data.table import Column, Table, format_date
from regstudio.i18n import gettext, ngettext

_MAX_DISPLAYED_LABELS = 5


def run_command(arguments: Sequence[str]) -> int:
    parser = CommandParser(
        "regstudio describe", gettext("Say how a file is read: its columns and their types.")
    )
    add_file_arguments(parser)
    parser.add_argument("--json", action="store_true", help=gettext("Print JSON."))
    request = ProjectRequest(parser.parse_args(arguments))
    print_output(format_table_description(request.open_project().table, request.arguments.json))
    return 0


def format_table_description(table: Table, as_json: bool) -> str:
    columns = [
        _compute_column_statistics(column) | _find_event(table, column) for column in table.columns
    ]
    if as_json:
        description = {"rows": table.row_count, "notes": table.notes, "columns": columns}
        return json.dumps(description, indent=2)
    rows = [(gettext("column"), gettext("type"), gettext("missing"), gettext("values"))]
    rows += [
        (column["name"], column["type"], f"{column['missing']:,}", _format_column_summary(column))
        for column in columns
    ]
    name_width = max(len(row[0]) for row in rows)
    sizes = (
        ngettext("{count:,} row", "{count:,} rows", table.row_count),
        ngettext("{count:,} column", "{count:,} columns", len(columns)),
    )
    lines = [f"{table.name}: {', '.join(sizes)}", ""]
    lines += [
        f"{name:<{name_width}}  {kind:<8}  {missing_count:>9}  {summary}".rstrip()
        for name, kind, missing_count, summary in rows
    ]
    if events := [
        f"{column['name']} = “{column['event']}”" for column in columns if "event" in column
    ]:
        sentence = gettext(
            "Possible yes/no targets, with their event: {events}.", events=", ".join(events)
        )
        lines += ["", sentence]
    if table.notes:
        lines += ["", *(gettext("Note: {note}", note=note) for note in table.notes)]
    return "\n".join(lines)


def _find_event(table: Table, column: Column) -> dict[str, str]:
    """Return the key "event" if `column`, as the target, would be binomial by default."""
    data = Dataset(table)
    if column.kind in ("number", "category") and is_binary_target(data, column):
        return {"event": list_outcomes(data, column)[1]}
    return {}


def _compute_column_statistics(column: Column) -> dict[str, Any]:
    statistics: dict[str, Any] = {
        "name": column.name,
        "type": column.kind,
        "missing": column.missing_count,
    }
    values = column.values[~np.isnan(column.values)] if column.missing_count else column.values
    if column.labels is not None:
        first_labels = column.labels.head(_MAX_DISPLAYED_LABELS).to_list()
        return statistics | {"distinct": len(column.labels), "first_labels": first_labels}
    if not len(values):
        return statistics | {"mean": None, "min": None, "max": None}
    minimum, maximum = float(values.min()), float(values.max())
    if column.kind == "date":
        return statistics | {
            "min": format_date(minimum).replace(" ", "T"),
            "max": format_date(maximum).replace(" ", "T"),
        }
    # Near the largest float the sum would overflow; a power of two scales without rounding.
    scale = 2.0**64 if max(-minimum, maximum) > 1e290 else 1.0
    mean = float(np.mean(values / scale)) * scale
    return statistics | {"mean": mean, "min": minimum, "max": maximum}


def _format_column_summary(statistics: dict[str, Any]) -> str:
    if "distinct" in statistics:
        count = statistics["distinct"]
        labels = [" ".join(label.split())[:24] for label in statistics["first_labels"]]
        if count > _MAX_DISPLAYED_LABELS:
            labels.append("…")
        summary = gettext("{count:,} distinct: {labels}", count=count, labels=", ".join(labels))
        return summary if labels else ""
    minimum, maximum = statistics["min"], statistics["max"]
    if minimum is None:
        return ""
    if statistics["type"] == "date":
        return gettext("{minimum} to {maximum}", minimum=minimum, maximum=maximum)
    return gettext(
        "{minimum:.6g} to {maximum:.6g}, mean {mean:.6g}",
        minimum=minimum,
        maximum=maximum,
        mean=statistics["mean"],
    )
