"""The menu bar. Each feature adds its actions to a named section."""

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu

from regstudio.gui.shortcuts import Shortcut, list_key_sequences, localize_key_names
from regstudio.gui.widgets import format_tooltip
from regstudio.i18n import gettext

_MENUS = {
    "file": (gettext("&File"), ("open", "save", "export", "quit")),
    "edit": (gettext("&Edit"), ("undo", "clipboard")),
    "data": (gettext("&Data"), ("rows", "columns", "source")),
    "run": (gettext("&Run"), ("train", "timeline", "experiment")),
    "view": (gettext("&View"), ("views", "panes", "look")),
    "help": (gettext("&Help"), ("learn", "about")),
}
"""The title and the section names of each menu, by object name."""


class MenuRegistry(QObject):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self._section_separators: dict[str, tuple[QMenu, QAction]] = {}
        self._enabled_predicates: dict[QAction, Callable[[], bool]] = {}
        self.actions: dict[str, QAction] = {}
        """By object name, which is not translated."""
        for name, (title, sections) in _MENUS.items():
            menu = window.menuBar().addMenu(title)
            menu.setObjectName(name)
            menu.setToolTipsVisible(True)
            menu.aboutToShow.connect(self.update_actions)
            self._section_separators |= {
                section: (menu, menu.addSeparator()) for section in sections
            }

    def add_action(
        self,
        section: str | QMenu,
        name: str,
        text: str,
        on_triggered: Callable[[], object],
        shortcut: Shortcut = "",
        is_enabled: Callable[[], bool] | None = None,
        tooltip: str = "",
    ) -> QAction:
        """Append an action with the object name `name` to `section`.

        `is_enabled` is reevaluated when the project, runs, selection or training state change.
        """
        assert name not in self.actions, f"Duplicate action name: {name}"
        action = self.actions[name] = QAction(text, self)
        action.setObjectName(name)
        action.setShortcuts(list_key_sequences(shortcut))
        action.setToolTip(format_tooltip(localize_key_names(tooltip)))
        action.triggered.connect(on_triggered)
        if isinstance(section, QMenu):
            section.addAction(action)
        else:
            menu, separator = self._section_separators[section]
            menu.insertAction(separator, action)
        if is_enabled is not None:
            self._enabled_predicates[action] = is_enabled
            action.setEnabled(is_enabled())
        return action

    def add_submenu(self, section: str, name: str, title: str) -> QMenu:
        menu, separator = self._section_separators[section]
        submenu = QMenu(title, menu)
        submenu.setObjectName(name)
        menu.insertMenu(separator, submenu)
        return submenu

    def update_actions(self) -> None:
        for action, is_enabled in self._enabled_predicates.items():
            action.setEnabled(is_enabled())
