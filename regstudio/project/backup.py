"""Save a project, backing up any existing file whose content the project does not include."""

import filecmp
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from regstudio.files import get_file_status, replace_atomically
from regstudio.i18n import gettext
from regstudio.project.file import save_project
from regstudio.project.project import Project


class FileVersion(NamedTuple):
    """Identifies a file and its content: a write or a replacement changes at least one field."""

    device: int
    inode: int
    size: int
    modified_ns: int


def get_file_version(path: Path | None) -> FileVersion | None:
    """Return the version of the file at `path`, or None if it is missing or inaccessible."""
    if path is not None:
        with suppress(OSError):
            status = path.stat()
            return FileVersion(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
    return None


def save_with_backup(
    project: Project, path: Path, input_version: FileVersion | None
) -> Path | None:
    """Save `project`, which was read from the file with `input_version`, to `path`.

    An existing file is renamed to a backup unless it is empty, has `input_version`, or is identical
    to the new file. It is never parsed, so damaged projects and newer formats are kept too.
    Return the path of the backup, or None if none was made.
    """
    backup_path = None

    def back_up_target(temporary_path: Path, target: Path) -> None:
        nonlocal backup_path
        status = get_file_status(target)
        if status is None or status.st_size == 0:
            return
        if input_version is not None and get_file_version(target) == input_version:
            return
        with suppress(PermissionError):
            if filecmp.cmp(temporary_path, target, shallow=False):
                return
        backup_path = _rename_to_backup(target)

    with replace_atomically(path, project.protected_paths, back_up_target) as temporary_path:
        save_project(project, temporary_path)
    return backup_path


def describe_backup(path: Path, backup_path: Path) -> str:
    return gettext(
        "{path} had content that this fit did not read. The previous file is kept as {backup}.",
        path=path,
        backup=backup_path,
    )


def _rename_to_backup(path: Path) -> Path:
    """Rename `path` to the first unused NAME.backup-N.SUFFIX, and return the new path."""
    for number in count(1):
        backup = path.with_stem(f"{path.stem}.backup-{number}")
        with suppress(FileExistsError):
            backup.touch(exist_ok=False)  # Reserves the name against concurrent fits.
            break
    try:
        return path.replace(backup)
    except OSError:
        backup.unlink()
        raise
