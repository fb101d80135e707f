"""The output path and progress callback of an export."""

import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from regstudio.errors import InputError
from regstudio.files import check_destination, replace_atomically
from regstudio.i18n import gettext


@dataclass(frozen=True)
class Destination:
    path: Path
    protected_paths: tuple[Path, ...] = ()
    """The files that must not be overwritten."""
    on_progress: Callable[[float], None] = lambda fraction: None
    """Called with the completed fraction, from 0 to 1. It may raise to cancel the export."""

    def validate_path(self, suffixes: Collection[str]) -> str:
        """Check that `path` is writable and ends in one of `suffixes`; return it in lowercase."""
        try:
            check_destination(self.path, self.protected_paths)
        except OSError as error:
            reason = error.strerror
            message = gettext("Cannot write {path}: {reason}.", path=self.path, reason=reason)
            raise InputError(message) from error
        paths = [self.path.parent, self.path] if self.path.exists() else [self.path.parent]
        if not all(os.access(path, os.W_OK) for path in paths):
            raise InputError(
                gettext("Cannot write {path}: you have no permission to.", path=self.path)
            )
        if self.path.suffix.lower() not in suffixes:
            raise InputError(
                gettext(
                    "Cannot write {path}: end its name in {suffixes}.",
                    path=self.path,
                    suffixes=reduce(_join_alternatives, suffixes),
                )
            )
        return self.path.suffix.lower()

    def write_atomically(self) -> AbstractContextManager[Path]:
        return replace_atomically(self.path, self.protected_paths)


def _join_alternatives(items: str, last_item: str) -> str:
    return gettext("{items} or {last_item}", items=items, last_item=last_item)
