"""The menu of recently opened or saved files."""

from pathlib import Path
from typing import cast

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from regstudio.gui.widgets import escape_mnemonics
from regstudio.i18n import gettext

MAX_RECENT_FILES = 10


def get_recent_paths() -> list[str]:
    return cast(list[str], QSettings().value("recent", [], list))


def get_recent_directory() -> str:
    """Return the initial directory for file dialogs: that of the most recent file."""
    return next((str(Path(name).parent) for name in get_recent_paths()), "")


class RecentFiles(QObject):
    path_selected = Signal(object)

    def __init__(self, menu: QMenu) -> None:
        super().__init__(menu)
        self.menu = menu
        menu.aboutToShow.connect(self._populate_menu)
        menu.triggered.connect(self._on_menu_triggered)

    def add_path(self, path: Path) -> None:
        names = dict.fromkeys([str(path.resolve()), *get_recent_paths()])
        QSettings().setValue("recent", list(names)[:MAX_RECENT_FILES])

    def _populate_menu(self) -> None:
        self.menu.clear()
        for name in get_recent_paths():
            path = Path(name)
            self.menu.addAction(escape_mnemonics(f"{path.name}  –  {path.parent}")).setData(name)
        self.menu.addSeparator()
        self.menu.addAction(gettext("Clear the list")).setEnabled(bool(get_recent_paths()))

    def _on_menu_triggered(self, action: QAction) -> None:
        if action.data():
            self.path_selected.emit(Path(action.data()))
        else:
            QSettings().remove("recent")
