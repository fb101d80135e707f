"""The output files of `regstudio fit`."""

import argparse
from dataclasses import replace
from pathlib import Path

from regstudio.analysis.compare.model_ranking import rank_models
from regstudio.analysis.compare.results import RANKING_KEY
from regstudio.analysis.paper.table import build_paper_table
from regstudio.cli.flags import CommandParser
from regstudio.cli.pane_settings import apply_show_entries
from regstudio.cli.plots import add_plot_flags, check_plots, parse_plot_requests, write_plots
from regstudio.cli.printing import print_warning
from regstudio.cli.table import (
    PAPER_METAVAR,
    add_paper_flags,
    parse_paper_options,
    parse_paper_values,
)
from regstudio.errors import InputError
from regstudio.export.catalog import DOCUMENTS, Document
from regstudio.export.destination import Destination
from regstudio.export.paper.files import PAPER_SUFFIXES, write_paper_table
from regstudio.figures.scene import Scene
from regstudio.i18n import gettext
from regstudio.project.backup import FileVersion, describe_backup, save_with_backup
from regstudio.project.file import PROJECT_SUFFIX
from regstudio.project.project import Project
from regstudio.training.run import Run

_STEP_DEPENDENT_FLAGS = ", ".join(
    f"--{name}" for name, document in DOCUMENTS.items() if document.uses_cursor_step
)


def add_output_flags(parser: CommandParser) -> None:
    group = parser.add_argument_group(gettext("files to write"))
    for name, document in DOCUMENTS.items():
        metavar = "|".join(suffix[1:].upper() for suffix in document.suffixes)
        group.add_argument(f"--{name}", dest=name, type=Path, metavar=metavar, help=document.help)
    group.add_argument(
        "--paper-table",
        type=Path,
        metavar=PAPER_METAVAR,
        help=gettext("This fit as a table for a paper. For several runs, see “regstudio table”."),
    )
    group.add_argument(
        "--save",
        type=Path,
        metavar="PROJECT",
        help=gettext(
            "The data, settings and runs, as {suffix}. Another project there is backed up.",
            suffix=PROJECT_SUFFIX,
        ),
    )
    group.add_argument(
        "--at-step",
        type=int,
        metavar="N",
        help=gettext(
            "The step that figures, {flags} show, not the answer.", flags=_STEP_DEPENDENT_FLAGS
        ),
    )
    add_paper_flags(parser)
    add_plot_flags(parser)


def check_outputs(arguments: argparse.Namespace, project: Project) -> None:
    """Raise `InputError` for an invalid output request, so that it fails before the fit."""
    protected_paths = _list_protected_paths(arguments, project)
    documents = _list_requested_documents(arguments)
    figure_count = check_plots(arguments, protected_paths)
    uses_step = figure_count or any(document.uses_cursor_step for document, _ in documents)
    if arguments.at_step is not None and not uses_step:
        raise InputError(
            gettext("--at-step applies only to figures, {flags}.", flags=_STEP_DEPENDENT_FLAGS)
        )
    paths = [path for _, path in parse_plot_requests(arguments)]
    for document, path in documents:
        if not document.is_applicable(project.model):
            raise InputError(
                gettext(
                    "{flag} does not apply to the {model} model.",
                    flag=f"--{document.name}",
                    model=project.model,
                )
            )
        Destination(path, protected_paths).validate_path(document.suffixes)
        for sidecar_path in document.get_sidecar_paths(path):
            Destination(sidecar_path, protected_paths).validate_path([sidecar_path.suffix])
        paths += [path, *document.get_sidecar_paths(path)]
    if arguments.paper_table is not None:
        parse_paper_options(arguments, project)
        if not DOCUMENTS["coefficients"].is_applicable(project.model):
            message = gettext("The {model} model has no coefficients.", model=project.model)
            raise InputError(message, "paper_table")
        Destination(arguments.paper_table, protected_paths).validate_path(PAPER_SUFFIXES)
        paths.append(arguments.paper_table)
    elif values := parse_paper_values(arguments):
        raise InputError(gettext("This option applies only to --paper-table."), next(iter(values)))
    if arguments.save is not None:
        # A project may be saved over the file that it was opened from.
        Destination(arguments.save, project.protected_paths).validate_path([PROJECT_SUFFIX])
        paths.append(arguments.save)
    resolved_paths = [path.resolve() for path in paths]
    for path, resolved_path in zip(paths, resolved_paths, strict=True):
        if resolved_paths.count(resolved_path) > 1:
            raise InputError(
                gettext("Two outputs would both be written to {path}. Rename one.", path=path)
            )


def write_outputs(
    arguments: argparse.Namespace, project: Project, run: Run, input_version: FileVersion | None
) -> None:
    """Write the requested files. `input_version` is the input file's, from before it was read."""
    protected_paths = _list_protected_paths(arguments, project)
    documents = _list_requested_documents(arguments)
    scene = replace(Scene.from_final_step(run), runs=project.runs, pane_values=project.pane_values)
    pane_names = [name for names, _ in parse_plot_requests(arguments) for name in names]
    try:
        if RANKING_KEY in (*pane_names, *(document.comparison_key for document, _ in documents)):
            ranking = rank_models(project.data, (project.model, project.options))
            project = project.with_comparison(ranking)
            scene = replace(scene, comparisons={RANKING_KEY: ranking})
            if ranking.warning:
                print_warning(ranking.warning)
        if arguments.at_step is not None:
            if not 0 <= arguments.at_step <= run.last_step:
                message = gettext("This run's steps go from 0 to {step:,}.", step=run.last_step)
                raise InputError(message, "at_step")
            scene = replace(scene, step=arguments.at_step, overlay_step=arguments.at_step)
        scene = apply_show_entries(arguments.show or [], pane_names, scene)
        project = replace(project, pane_values=scene.pane_values)
    finally:
        # The run must be saved even if a step above fails or is interrupted.
        if arguments.save and (backup := save_with_backup(project, arguments.save, input_version)):
            print_warning(describe_backup(arguments.save, backup))
    for warning in write_plots(arguments, scene, protected_paths):
        print_warning(warning)
    for document, path in documents:
        document.write(scene, Destination(path, protected_paths))
    if arguments.paper_table is not None:
        table = build_paper_table([run], None, parse_paper_options(arguments, project))
        write_paper_table(table, Destination(arguments.paper_table, protected_paths))


def _list_protected_paths(arguments: argparse.Namespace, project: Project) -> tuple[Path, ...]:
    return (*project.protected_paths, *filter(None, [arguments.file]))


def _list_requested_documents(arguments: argparse.Namespace) -> list[tuple[Document, Path]]:
    paths = ((document, getattr(arguments, name)) for name, document in DOCUMENTS.items())
    return [(document, path) for document, path in paths if path is not None]
