"""The file and fit arguments that the window and `regstudio fit` share."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from regstudio.cli.flags import CommandParser, add_flags, parse_flag_value, parse_flag_values
from regstudio.data.reading import ReadOptions
from regstudio.data.setup import Setup
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS
from regstudio.options import get_declared_options
from regstudio.project.configuration import (
    COMPUTE_OPTION,
    EXCLUDE_ROWS_OPTION,
    collect_model_options,
    configure_project,
)
from regstudio.project.examples import load_examples
from regstudio.project.file import is_project_file, load_project
from regstudio.project.opening import open_file
from regstudio.project.project import Project


def add_read_flags(parser: CommandParser) -> None:
    add_flags(parser, gettext("reading"), get_declared_options(ReadOptions).values())


def parse_read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**parse_flag_values(arguments, get_declared_options(ReadOptions)))


def load_project_argument(path: Path) -> Project:
    if path.is_file() and not is_project_file(path):
        raise InputError(
            gettext(
                "{name} is not a project. Make one with “regstudio fit FILE --save”.",
                name=path.name,
            )
        )
    return load_project(path)


def add_file_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", type=Path, nargs="?", help=gettext("A table or a project.")
    )
    parser.add_argument(
        "--example", choices=load_examples(), help=gettext("An example, in place of FILE.")
    )
    add_read_flags(parser)


def add_fit_arguments(parser: CommandParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--model", choices=MODELS, help=gettext("Default: linear."))
    parser.add_argument(EXCLUDE_ROWS_OPTION.flag, metavar="6,9", help=EXCLUDE_ROWS_OPTION.help)
    data_options = [COMPUTE_OPTION, *get_declared_options(Setup).values()]
    add_flags(parser, gettext("columns and rows"), data_options)
    add_flags(parser, gettext("model and training"), collect_model_options().values())


@dataclass(frozen=True)
class ProjectRequest:
    arguments: argparse.Namespace

    def __post_init__(self) -> None:
        if self.arguments.example is None:
            return
        if self.arguments.file is not None:
            raise InputError(gettext("Give a file or --example, not both."))
        if read_values := parse_flag_values(self.arguments, get_declared_options(ReadOptions)):
            raise InputError(
                gettext("Reading options do not apply to an example."), next(iter(read_values))
            )

    @property
    def has_data(self) -> bool:
        return self.arguments.file is not None or self.arguments.example is not None

    @property
    def read_options(self) -> ReadOptions:
        return parse_read_options(self.arguments)

    def open_project(self) -> Project:
        if model := getattr(self.arguments, "model", None):
            MODELS[model].preload_backend()
        if self.arguments.example is not None:
            return load_examples()[self.arguments.example].open_project()
        if self.arguments.file is None:
            raise InputError(gettext("Name the file to read."))
        return open_file(self.arguments.file, self.read_options)

    def configure_project(self, project: Project) -> Project:
        """Return `project` with the fit flags applied."""
        raw_values = vars(self.arguments)
        may_compare_models = bool(raw_values.get("comparison") or raw_values.get("plot"))
        return configure_project(project, raw_values, parse_flag_value, may_compare_models)
