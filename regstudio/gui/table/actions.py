"""The table's actions in the Edit and Data menus."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QKeySequence

from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext


class TableActions(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._sheet = sheet = window.data_panel.sheet
        add_action, commands = window.menus.add_action, sheet.commands
        has_project, has_selection = window.has_project, commands.has_selection
        # The grid handles Ctrl+C, Ctrl+V and Ctrl+A itself, so other views can also use them.
        add_action(
            "clipboard",
            "copy_cells",
            gettext("&Copy rows or cells"),
            commands.copy_selection,
            is_enabled=has_selection,
        )
        add_action(
            "clipboard",
            "paste_cells",
            gettext("Paste &into cells"),
            commands.paste_cells,
            is_enabled=has_selection,
        )
        add_action(
            "clipboard",
            "select_all_rows",
            gettext("Select &all rows"),
            sheet.grid.selectAll,
            is_enabled=has_project,
        )
        add_action(
            "rows",
            "filter_rows",
            gettext("&Filter rows"),
            sheet.focus_filter,
            QKeySequence.StandardKey.Find,
            has_project,
        )
        add_action(
            "rows",
            "toggle_excluded",
            gettext("&Exclude or include"),
            commands.toggle_excluded,
            "Ctrl+K",
            has_selection,
        )
        add_action(
            "rows",
            "include_all_rows",
            gettext("&Include all rows"),
            commands.include_all_rows,
            is_enabled=commands.has_excluded,
        )
        add_action(
            "rows", "add_row", gettext("&Add a row"), commands.add_row, "Ctrl+I", has_project
        )
        add_action(
            "rows",
            "delete_rows",
            gettext("&Delete rows"),
            commands.delete_rows,
            is_enabled=has_selection,
        )
        self._column_menu = window.menus.add_submenu(
            "columns", "current_column", gettext("This &column")
        )
        self._column_menu.setEnabled(False)
        self._column_menu.aboutToShow.connect(self._populate_column_menu)
        add_action(
            "columns",
            "add_column",
            gettext("Add a c&olumn…"),
            sheet.column_menu.add_column,
            is_enabled=has_project,
        )
        add_action(
            "columns",
            "add_computed_column",
            gettext("Add comp&uted column…"),
            self._add_computed_column,
            is_enabled=has_project,
        )
        request_family = window.data_panel.role_pickers.response_pickers.request_family
        add_action(
            "columns",
            "choose_family",
            gettext("Famil&y and link…"),
            request_family,
            is_enabled=has_project,
            tooltip=gettext("Model the target as yes/no, counts, positive amounts or a quantile."),
        )
        sheet.column_menu.family_requested.connect(request_family)
        window.session.project_opened.connect(self._enable_column_menu)

    def _add_computed_column(self) -> None:
        self._sheet.column_menu.show_computed_dialog()

    def _enable_column_menu(self) -> None:
        self._column_menu.setEnabled(True)

    def _populate_column_menu(self) -> None:
        section = max(self._sheet.grid.currentIndex().column(), 0)
        self._sheet.column_menu.populate_menu(self._column_menu, section)
