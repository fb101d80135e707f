"""`regstudio fit`: train one run without a display, and print its results."""

import time
from collections.abc import Sequence

from regstudio.cli.flags import CommandParser
from regstudio.cli.printing import print_output
from regstudio.cli.request import ProjectRequest, add_fit_arguments
from regstudio.cli.summary import format_summary, precompute_statistics
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS
from regstudio.models.polynomial import PolynomialEstimator
from regstudio.project.backup import get_file_version
from regstudio.project.runs import train_run


def run_command(arguments: Sequence[str]) -> int:
    parser = CommandParser("regstudio fit", gettext("Fit a model and print the result."))
    add_fit_arguments(parser)
    parser.add_argument("--json", action="store_true", help=gettext("Print JSON."))
    parser.add_argument(
        "--sentences", action="store_true", help=gettext("Say what each coefficient means.")
    )
    # The figures and exporters are slow to import, so they load only for output flags or help.
    has_outputs = bool({"-h", "--help"} & set(arguments) or parser.parse_known_args(arguments)[1])
    if has_outputs:
        from regstudio.cli import outputs

        outputs.add_output_flags(parser)
    request = ProjectRequest(parser.parse_args(arguments))

    input_version = get_file_version(request.arguments.file)
    read_start = time.perf_counter()
    project = request.open_project()
    fit_start = time.perf_counter()
    project = request.configure_project(project)
    if request.arguments.sentences and not issubclass(MODELS[project.model], PolynomialEstimator):
        raise InputError(gettext("Only a linear model's coefficients have sentences."), "sentences")
    if has_outputs:
        outputs.check_outputs(request.arguments, project)
    run = train_run(project)
    if run.outcome == "failed":
        raise InputError(run.message)
    precompute_statistics(run)
    seconds = {"read": fit_start - read_start, "fit": time.perf_counter() - fit_start}

    try:
        print_output(
            format_summary(run, seconds, request.arguments.json, request.arguments.sentences)
        )
    finally:
        if has_outputs:
            outputs.write_outputs(request.arguments, project.with_run(run), run, input_version)
    return 1 if run.outcome in ("diverged", "separated") else 0
