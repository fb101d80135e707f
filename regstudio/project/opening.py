"""Create a project from a table file, a project file or pasted text."""

from contextlib import suppress
from pathlib import Path

from regstudio.data.generator import GeneratorOptions, generate_table
from regstudio.data.profile import precompute_display_properties
from regstudio.data.reading import ReadOptions, read_table
from regstudio.data.reading.options import DEFAULT_READ_OPTIONS, ProgressCallback
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.project.file import is_project_file, load_project
from regstudio.project.project import Project, Source


def open_file(
    path: Path, read_options: ReadOptions, on_progress: ProgressCallback | None = None
) -> Project:
    if is_project_file(path):
        for name, value in read_options.to_json().items():
            if value != getattr(DEFAULT_READ_OPTIONS, name):
                message = gettext("{name} is a project: its table is already read.", name=path.name)
                raise InputError(message, name)
        return load_project(path, on_progress)
    return create_project(read_table(path, read_options, on_progress), path, read_options)


def create_project(table: Table, source: Path | str, read_options: ReadOptions) -> Project:
    """Create a project for `table`. `source` is the path of its file, or the pasted text."""
    file_source = Source(source.resolve(), read_options) if isinstance(source, Path) else None
    return Project(Dataset(table), file_source)


def create_generated_project(options: GeneratorOptions) -> Project:
    return Project(Dataset(generate_table(options), Setup(target="y", features=("x",))))


def prepare_project(project: Project, on_progress: ProgressCallback) -> Project:
    """Precompute the cached properties that displaying `project` needs, and return it."""
    precompute_display_properties(project.table)
    for index, run in enumerate(project.runs):
        on_progress(index / len(project.runs))
        with suppress(InputError):  # The run's recording can still be displayed.
            run.estimator.precompute_properties()
    return project
