"""`regstudio table`: the paper table of a saved project's runs."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from regstudio.analysis.paper.options import PaperTableOptions
from regstudio.analysis.paper.table import PaperTable, build_paper_table, resolve_columns
from regstudio.cli.flags import CommandParser, add_flags, parse_flag_values
from regstudio.cli.printing import print_output, print_warning
from regstudio.cli.request import load_project_argument
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.paper.files import PAPER_SUFFIXES, write_paper_table
from regstudio.export.paper.text import format_paper_text
from regstudio.i18n import gettext
from regstudio.options import Option, get_declared_options
from regstudio.project.project import Project
from regstudio.project.runs import select_run
from regstudio.training.run import Run

PAPER_METAVAR = "|".join(suffix[1:].upper() for suffix in PAPER_SUFFIXES)
_COLUMN_OPTIONS = {
    name: Option(label, help_text, name=name, value_type=tuple[str, ...])
    for name, label, help_text in (
        (
            "runs",
            gettext("Runs"),
            gettext("Run numbers or names, in column order. Default: as in the window's table."),
        ),
        ("titles", gettext("Titles"), gettext("A title for each run.")),
    )
}


def run_command(arguments: Sequence[str]) -> int:
    namespace = _create_parser().parse_args(arguments)
    project = load_project_argument(namespace.project)
    runs, titles = _select_columns(namespace, project)
    table = build_paper_table(runs, titles, parse_paper_options(namespace, project))
    if namespace.out is not None:
        protected_paths = (*project.protected_paths, namespace.project)
        write_paper_table(table, Destination(namespace.out, protected_paths))
    if namespace.json:
        print_output(json.dumps(_describe_table(table, runs), indent=2))
        return 0
    print_output(format_paper_text(table))
    for remark in table.remarks:
        print_warning(remark)
    return 0


def add_paper_flags(parser: CommandParser) -> None:
    add_flags(parser, gettext("paper table"), get_declared_options(PaperTableOptions).values())


def parse_paper_values(arguments: argparse.Namespace) -> dict[str, Any]:
    return parse_flag_values(arguments, get_declared_options(PaperTableOptions))


def parse_paper_options(arguments: argparse.Namespace, project: Project) -> PaperTableOptions:
    """Return the options that `project` saved, overridden by the flags."""
    return project.paper_table.options.with_values(**parse_paper_values(arguments))


def _select_columns(
    arguments: argparse.Namespace, project: Project
) -> tuple[list[Run], Sequence[str] | None]:
    values = parse_flag_values(arguments, _COLUMN_OPTIONS)
    if "runs" in values:
        try:
            return [select_run(project, name) for name in values["runs"]], values.get("titles")
        except InputError as error:
            raise InputError(str(error), "runs") from None
    columns = resolve_columns(project.paper_table, project.runs)
    runs_by_number = {run.number: run for run in project.runs}
    titles = values.get("titles", [column.title for column in columns])
    return [runs_by_number[column.run_number] for column in columns], titles


def _describe_table(table: PaperTable, runs: Sequence[Run]) -> dict[str, Any]:
    columns = zip(runs, table.titles, table.nested_tests, strict=True)
    return {
        "columns": [
            {"run": run.number, "title": title, "nested_test": test and asdict(test)}
            for run, title, test in columns
        ],
        "rows": [[cell.full_text for cell in row] for row in table.rows],
        "values": [[cell.value for cell in row] for row in table.rows],
        "notes": table.notes,
        "remarks": table.remarks,
    }


def _create_parser() -> CommandParser:
    parser = CommandParser(
        "regstudio table", gettext("Print a saved project's runs side by side, for a paper.")
    )
    parser.add_argument("project", metavar="PROJECT", type=Path, help=gettext("A saved project."))
    parser.add_argument(
        "--out", metavar=PAPER_METAVAR, type=Path, help=gettext("Also write it to this file.")
    )
    parser.add_argument("--json", action="store_true", help=gettext("Print JSON."))
    add_flags(parser, gettext("columns"), _COLUMN_OPTIONS.values())
    add_paper_flags(parser)
    return parser
