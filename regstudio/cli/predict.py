"""`regstudio predict`: apply a saved run to a file of new rows."""

from collections.abc import Sequence
from pathlib import Path

from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.prediction_input import inherit_read_options, read_prediction_input
from regstudio.cli.flags import CommandParser
from regstudio.cli.printing import print_output
from regstudio.cli.request import add_read_flags, load_project_argument, parse_read_options
from regstudio.export.destination import Destination
from regstudio.export.predictions import write_predictions
from regstudio.export.spreadsheet import TABLE_SUFFIXES
from regstudio.i18n import gettext
from regstudio.project.runs import select_run


def run_command(arguments: Sequence[str]) -> int:
    namespace = _create_parser().parse_args(arguments)
    project = load_project_argument(namespace.project)
    run = select_run(project, namespace.run)
    protected_paths = (*project.protected_paths, namespace.project, namespace.file)
    destination = Destination(namespace.out, protected_paths)
    destination.validate_path(TABLE_SUFFIXES)
    read_options = inherit_read_options(
        parse_read_options(namespace), project.source.read_options if project.source else None
    )
    prediction_input = read_prediction_input(run.design, namespace.file, read_options)
    prediction = predict_rows(run, prediction_input.table)
    write_predictions(prediction_input, prediction, destination)
    run_description = gettext(
        "Used {title} ({model}): {message}",
        title=run.title,
        model=run.estimator.label,
        message=run.message,
    )
    print_output("\n".join([*prediction_input.table.notes, run_description, prediction.summary]))
    return 0


def _create_parser() -> CommandParser:
    parser = CommandParser(
        "regstudio predict", gettext("Predict the rows of a file with a saved project's run.")
    )
    parser.add_argument("project", metavar="PROJECT", type=Path, help=gettext("A saved project."))
    parser.add_argument("file", metavar="FILE", type=Path, help=gettext("The new rows."))
    parser.add_argument(
        "--out",
        metavar="CSV",
        type=Path,
        required=True,
        help=gettext("The .csv or .xlsx file to write."),
    )
    parser.add_argument(
        "--run", metavar="N", help=gettext("A run's number or name. Default: the last.")
    )
    add_read_flags(parser)
    return parser
