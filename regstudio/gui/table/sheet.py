"""The table grid with its filter field, row counts and buttons."""

from contextlib import suppress

from PySide6.QtCore import QPoint, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from regstudio.data.filtering import join_filters
from regstudio.data.fit_filter import count_filtered_rows
from regstudio.errors import InputError
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.column_menu import ColumnMenu, add_menu_action
from regstudio.gui.table.commands import TableCommands, format_exclusion_label
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.fit_filter_bar import FitFilterBar
from regstudio.gui.table.grid import TableGrid
from regstudio.gui.table.model import TableModel
from regstudio.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_icon_button,
    create_label,
    create_vbox,
    describe_widget,
    set_label_text,
)
from regstudio.i18n import gettext, ngettext

_FILTER_EXAMPLES = (
    "price > 100 and town = Bath",
    "not (town = Bath or town = Ely)",
    "age is missing",
    "name contains son",
    "excluded, selected, flagged",
)
"""Filter syntax, which is the same in every language."""
_FILTER_TOOLTIP = gettext(
    "Show only some rows (Ctrl+F); a button then offers to fit only those. For example:\n"
    "{examples}\nor any word or number to look for.",
    examples="\n".join(_FILTER_EXAMPLES),
)


class Sheet(QWidget):
    row_menu_populated = Signal(QMenu)
    """Emitted before the menu of the rows opens, so that features can append their entries."""

    def __init__(self, session: SessionState, model: TableModel, editor: TableEditor) -> None:
        super().__init__()
        self._session, self._model = session, model
        self.grid = TableGrid(session, model)
        self.commands = TableCommands(session, model, self.grid, editor)
        self.column_menu = ColumnMenu(session, model, editor, self)
        self.fit_filter_bar = FitFilterBar(session, model, editor)
        self.context_menu = QMenu(self)
        self._column_names: tuple[str, ...] = ()
        self.filter_edit = describe_widget(
            QLineEdit(clearButtonEnabled=True), gettext("Filter"), _FILTER_TOOLTIP
        )
        self.filter_edit.setPlaceholderText(gettext("Filter rows"))
        self.add_row_button = create_icon_button(
            "add", gettext("Add a row (Ctrl+I)"), self.commands.add_row
        )
        self.draw_button = create_icon_button(
            "draw", gettext("Draw and drag points with the mouse (Ctrl+D)")
        )
        self.wide_button = create_icon_button(
            "maximize", gettext("Fill the window with the table (Ctrl+T)")
        )
        self.filter_error_label, self.edit_error_label = (
            create_label(role="error", word_wrap=True) for _ in range(2)
        )
        self.count_label = ElidedLabel("muted")
        tooltip = gettext("Take the selected rows out of the fit, or put them back (Ctrl+K).")
        self.exclude_button = create_button(
            gettext("Exclude"), tooltip, self.commands.toggle_excluded
        )
        toolbar = create_hbox(
            (self.filter_edit, 1),
            create_hbox(self.add_row_button, self.draw_button, self.wide_button, spacing=0),
            spacing=4,
        )
        self.footer_layout = footer = create_hbox((self.count_label, 1), self.exclude_button)
        items = (
            toolbar,
            self.filter_error_label,
            self.fit_filter_bar,
            (self.grid, 1),
            self.edit_error_label,
            footer,
        )
        self.setLayout(create_vbox(*items, spacing=5))
        self.filter_error_label.hide()
        self.edit_error_label.hide()

        self._debounce_timer = QTimer(self, singleShot=True, interval=250)
        self._debounce_timer.timeout.connect(self._apply_filter)
        self.filter_edit.textEdited.connect(self._restart_debounce)
        self.filter_edit.returnPressed.connect(self._apply_filter)
        self.column_menu.filter_requested.connect(self._append_filter)
        self.grid.column_header.menu_requested.connect(self._show_column_menu)
        self.grid.definition_requested.connect(self.column_menu.show_computed_dialog)
        self.grid.menu_requested.connect(self._show_row_menu)
        editor.error_changed.connect(self._show_edit_error)
        session.project_closing.connect(self._disable_menu)
        session.project_changed.connect(self._check_menu_columns)
        model.contents_changed.connect(self._update_filter_widgets)
        model.contents_changed.connect(self._update_counts)
        model.style_changed.connect(self._update_counts)

    def focus_filter(self) -> None:
        self.filter_edit.setFocus()
        self.filter_edit.selectAll()

    def _disable_menu(self) -> None:
        """A file can finish loading while the menu offers actions on the previous table."""
        self.context_menu.close()
        for action in self.context_menu.findChildren(QAction):
            action.setEnabled(False)

    def _check_menu_columns(self) -> None:
        project = self._session.project
        if project is not None and project.table.column_names != self._column_names:
            self._column_names = project.table.column_names
            self._disable_menu()

    def _restart_debounce(self) -> None:
        self._debounce_timer.start()

    def _apply_filter(self) -> None:
        self._debounce_timer.stop()
        self._model.set_filter(self.filter_edit.text())

    def _append_filter(self, text: str) -> None:
        self.filter_edit.setText(join_filters(self._model.filter_text, text))
        self.filter_edit.setFocus()
        self._apply_filter()

    def _update_filter_widgets(self) -> None:
        set_label_text(self.filter_error_label, self._model.filter_error)
        if (
            not self._debounce_timer.isActive()
            and self.filter_edit.text().strip() != self._model.filter_text
        ):
            self.filter_edit.setText(self._model.filter_text)

    def _show_edit_error(self, text: str) -> None:
        set_label_text(self.edit_error_label, text)

    def _update_counts(self) -> None:
        project, estimator, model = self._session.project, self._session.next_estimator, self._model
        if project is None:
            return
        selection = self._session.selected_row_ids
        if excluded_count := len(project.table.get_row_indices(project.data.excluded_row_ids)):
            texts = [gettext("{count:,} excluded", count=excluded_count)]
        else:
            texts = [gettext("none excluded")]
        if project.data.setup.where:
            with suppress(InputError):
                filtered_count = count_filtered_rows(project.data)
                filter_text = gettext("{count:,} filtered out", count=filtered_count)
                texts = [filter_text, *(texts if excluded_count else ())]
        hidden_count = 0
        if model.rowCount() < model.table.row_count:
            texts.insert(0, gettext("{count:,} shown", count=model.rowCount()))
            hidden_count = len(selection) - len(model.find_view_rows(selection))
        if estimator is not None and estimator.design.dropped_count:
            texts.append(gettext("{count:,} dropped", count=estimator.design.dropped_count))
        if hidden_count:
            texts.append(
                gettext(
                    "{count:,} selected ({hidden_count:,} hidden)",
                    count=len(selection),
                    hidden_count=hidden_count,
                )
            )
        elif len(selection):
            texts.append(gettext("{count:,} selected", count=len(selection)))
        self.count_label.set_text(" · ".join(texts))
        self.exclude_button.setEnabled(len(selection) > 0)
        self.exclude_button.setText(
            gettext("Include") if self.commands.is_selection_excluded() else gettext("Exclude")
        )

    def _show_column_menu(self, section: int, global_position: QPoint) -> None:
        self.column_menu.populate_menu(self.context_menu, section)
        self.context_menu.popup(global_position)

    def _show_row_menu(self, global_position: QPoint) -> None:
        menu, commands = self.context_menu, self.commands
        menu.clear()
        if commands.has_selection():
            row_count = len(self._session.selected_row_ids)
            text = format_exclusion_label(row_count, exclude=not commands.is_selection_excluded())
            add_menu_action(menu, "toggle_excluded", text, commands.toggle_excluded)
            menu.addSeparator()
            add_menu_action(menu, "copy_cells", gettext("Copy"), commands.copy_selection)
            add_menu_action(menu, "paste_cells", gettext("Paste"), commands.paste_cells)
            if self.grid.selected_columns is not None:
                add_menu_action(
                    menu, "clear_cells", gettext("Clear the cells"), commands.clear_cells
                )
            menu.addSeparator()
            text = ngettext("Delete {count:,} row", "Delete {count:,} rows", row_count)
            add_menu_action(menu, "delete_rows", text, commands.delete_rows)
        add_menu_action(menu, "add_row", gettext("Add a row"), commands.add_row)
        self.row_menu_populated.emit(menu)
        menu.popup(global_position)
