"""The autosave directory of one window, locked for the lifetime of that window."""

import json
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QLockFile, QStandardPaths

from regstudio.data.reading.options import ProgressCallback
from regstudio.errors import InputError
from regstudio.files import replace_atomically
from regstudio.i18n import gettext
from regstudio.project.file import PROJECT_SUFFIX, save_project
from regstudio.project.project import Project


@dataclass(frozen=True)
class AutosaveMetadata:
    """The project's title and file path. The field names are the keys of tag.json."""

    title: str = ""
    """Empty if tag.json is unreadable."""
    path: str | None = None
    written: int | None = None
    """The modification time of `path`, in nanoseconds."""


def get_autosave_root() -> Path:
    location = QStandardPaths.StandardLocation.GenericDataLocation
    return Path(QStandardPaths.writableLocation(location), "regstudio", "unsaved")


class AutosaveDirectory:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or get_autosave_root() / secrets.token_hex(8)
        self.project_path = self.path / f"work{PROJECT_SUFFIX}"
        self._metadata_path = self.path / "tag.json"
        self._lock = QLockFile(f"{self.path}.lock")
        self._lock.setStaleLockTime(0)  # Stale only when its process has exited, never by age.

    @classmethod
    def lock_orphaned_directories(cls) -> list[AutosaveDirectory]:
        """Lock and return the unlocked directories that contain a project, newest first."""
        orphans = []
        for path in get_autosave_root().glob("*/"):
            if (directory := cls(path))._lock.tryLock(0):
                if directory.project_path.exists():
                    orphans.append(directory)
                else:
                    directory.delete_and_unlock()
        return sorted(orphans, key=lambda directory: directory.modified_time, reverse=True)

    @property
    def modified_time(self) -> datetime:
        return datetime.fromtimestamp(self.project_path.stat().st_mtime)

    @property
    def metadata(self) -> AutosaveMetadata:
        with suppress(OSError, ValueError, TypeError):
            return AutosaveMetadata(**json.loads(self._metadata_path.read_text("utf-8")))
        return AutosaveMetadata()

    def _lock_and_create_directory(self) -> None:
        """Lock before creating, or another window could delete the directory as orphaned."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self._lock.isLocked():
                self._lock.tryLock(0)
            self.path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            message = gettext(
                "Cannot write {path}: {reason}.", path=self.path, reason=error.strerror
            )
            raise InputError(message) from error

    def write_project(
        self, project: Project, metadata: AutosaveMetadata, on_progress: ProgressCallback
    ) -> None:
        self._lock_and_create_directory()
        save_project(project, self.project_path, on_progress)
        with replace_atomically(self._metadata_path) as temporary_path:
            temporary_path.write_text(json.dumps(vars(metadata)), "utf-8")

    def delete_files(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def release_lock(self) -> None:
        self._lock.unlock()

    def delete_and_unlock(self) -> None:
        self.delete_files()
        self.release_lock()
