"""Atomic file writes."""

import os
import re
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regstudio.errors import InputError
from regstudio.i18n import gettext

_TEMPORARY_NAME_PATTERN = re.compile(r"\.[0-9a-f]{8}-[0-9a-f]{12}\.partial(\.[^.]*)?")


def get_file_status(path: Path) -> os.stat_result | None:
    """Return the status of `path`, or None if it does not exist. Other errors raise OSError.

    `Path.exists` and `Path.is_dir` return False for every error, such as a name that is too long.
    """
    try:
        return path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None


def check_destination(path: Path, protected_paths: Iterable[Path] = ()) -> None:
    """Raise InputError if `path` is unwritable or protected, and OSError if it is invalid."""
    status = get_file_status(path)
    if status is not None and stat.S_ISDIR(status.st_mode):
        raise InputError(gettext("Cannot write {path}: it is a directory.", path=path))
    if not path.parent.is_dir():
        raise InputError(
            gettext(
                "Cannot write {path}: there is no directory {parent}.",
                path=path,
                parent=path.parent,
            )
        )
    if status is None:
        return
    if not os.access(path, os.W_OK):
        raise InputError(gettext("Cannot write {path}: it is read-only.", path=path))
    if any(source.exists() and path.samefile(source) for source in protected_paths):
        message = gettext(
            "{name} holds the data that this was made from. Choose another name.", name=path.name
        )
        raise InputError(message)


@contextmanager
def replace_atomically(
    path: Path,
    protected_paths: Iterable[Path] = (),
    before_replace: Callable[[Path, Path], None] = lambda temporary_path, target: None,
) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that atomically replaces `path` on success.

    `before_replace` receives the complete temporary file and the resolved `path`. Calls can be
    nested: a temporary path is yielded unchanged, and the outer call commits it or reports errors.
    """
    if _TEMPORARY_NAME_PATTERN.fullmatch(path.name):
        yield path
        return
    try:
        check_destination(path, protected_paths)
        target = path.resolve()
        stem = f".{zlib.crc32(os.fsencode(target.name)):08x}"
        _remove_stale_files(target.parent.glob(f"{stem}-*.partial*"))
        temporary_path = target.with_name(f"{stem}-{secrets.token_hex(6)}.partial{path.suffix}")
        try:
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary_path)
            before_replace(temporary_path, target)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        message = gettext(
            "Cannot write {path}: {reason}.", path=path, reason=error.strerror or error
        )
        raise InputError(message) from error


def _remove_stale_files(temporary_paths: Iterable[Path]) -> None:
    """Delete files left by killed processes. A file under 60 s old may still be in use."""
    for temporary_path in temporary_paths:
        with suppress(OSError):
            if time.time() - temporary_path.stat().st_mtime > 60:
                temporary_path.unlink()
