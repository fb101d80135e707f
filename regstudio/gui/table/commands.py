"""Commands on the selected rows and cells."""

import csv
import io
import re
from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication

from regstudio.analysis.fit_result import get_fit_result
from regstudio.errors import InputError
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.grid import TableGrid
from regstudio.gui.table.model import RESIDUAL_COLUMN_NAME, TableModel
from regstudio.i18n import gettext, ngettext
from regstudio.project import edits
from regstudio.project.project import Project

MAX_COPY_CELLS = 2_000_000
MAX_PASTE_CHARACTERS = 50_000_000
_FORMULA_ESCAPE_PATTERN = re.compile(r"^'(?=[=+\-@])")
"""Matches the apostrophe that copying prepends to text that looks like a formula."""


class TableCommands(QObject):
    def __init__(
        self, session: SessionState, model: TableModel, grid: TableGrid, editor: TableEditor
    ) -> None:
        super().__init__(grid)
        self._session, self._model, self._grid, self._editor = session, model, grid, editor
        self._added_row_id: int | None = None
        self._added_column: str | None = None
        self._copy_job = LatestJobRunner(session.jobs, self)
        self._copy_job.succeeded.connect(self._set_clipboard_text)
        grid.copy_pressed.connect(self.copy_selection)
        grid.paste_pressed.connect(self.paste_cells)
        grid.delete_pressed.connect(self._delete_selection)
        grid.cell_editor.cell_edited.connect(self._set_cell_text)
        grid.row_header.checkbox_toggled.connect(self._toggle_row_excluded)
        grid.escape_pressed.connect(editor.clear_error)
        grid.selectionModel().currentChanged.connect(editor.clear_error)
        editor.column_added.connect(self._on_column_added)
        model.contents_changed.connect(self._go_to_new_row)
        model.contents_changed.connect(self._go_to_new_column)
        session.project_closing.connect(self._clear_pending_additions)

    def has_selection(self) -> bool:
        return len(self._session.selected_row_ids) > 0

    def has_excluded(self) -> bool:
        return (
            self._session.project is not None
            and len(self._session.project.data.excluded_row_ids) > 0
        )

    def is_selection_excluded(self) -> bool:
        project, selection = self._session.project, self._session.selected_row_ids
        if project is None or not 0 < len(selection) <= len(project.data.excluded_row_ids):
            return False
        table = project.table
        excluded_mask = table.get_row_mask(project.data.excluded_row_ids)
        return bool(excluded_mask[table.get_row_indices(selection)].all())

    def toggle_excluded(self) -> None:
        project, selection = self._session.project, self._session.selected_row_ids
        if project is not None and len(selection):
            exclude = not self.is_selection_excluded()
            label = format_exclusion_label(len(selection), exclude)
            self._session.apply_edit(label, project.with_excluded_rows(selection, exclude))

    def include_all_rows(self) -> None:
        if (project := self._session.project) is not None:
            self._session.apply_edit(
                gettext("Include all"),
                project.with_excluded_rows(project.data.excluded_row_ids, False),
            )

    def add_row(self) -> None:
        table = self._model.table
        self._added_row_id = table.source_row_count + table.added_row_count
        if self._model.filter_text:
            self._model.set_filter("")
        self._editor.submit_edit(gettext("Add a row"), partial(edits.add_rows, row_count=1))

    def delete_rows(self) -> None:
        if len(row_ids := self._session.selected_row_ids):
            label = ngettext("Delete {count:,} row", "Delete {count:,} rows", len(row_ids))
            self._editor.submit_edit(label, partial(edits.delete_rows, row_ids=row_ids))

    def clear_cells(self) -> None:
        names, row_ids = self._get_selected_column_names(), self._session.selected_row_ids
        if names and len(row_ids):
            texts = dict.fromkeys(names, ("",))
            cell_count = len(row_ids) * len(names)
            label = ngettext("Clear {count:,} cell", "Clear {count:,} cells", cell_count)
            self._editor.submit_edit(
                label, partial(edits.set_cell_texts, row_ids=row_ids, texts=texts)
            )

    def copy_selection(self) -> None:
        """Copy the selection in view order. Whole rows are copied with a header row."""
        model, sections, step = self._model, self._grid.selected_columns, self._session.step
        rows = model.find_view_rows(self._session.selected_row_ids)
        names = self._get_selected_column_names()
        run = model.residual_run if sections and len(model.table.columns) in sections else None
        if len(rows) * len(names) > MAX_COPY_CELLS:
            self._editor.error_changed.emit(
                gettext(
                    "{count:,} cells are too many to copy (the limit is {limit:,}). "
                    "Use File > Export > Data table.",
                    count=len(rows) * len(names),
                    limit=MAX_COPY_CELLS,
                )
            )
        elif len(rows) and (names or run):
            table = model.table
            row_indices = rows if model.row_order is None else model.row_order[rows]

            def format_selection(on_progress: object) -> str:
                from regstudio.export.spreadsheet import create_number_column, format_columns_as_tsv

                columns = [table.get_column(name).take_rows(row_indices) for name in names]
                if run is not None:
                    residuals = get_fit_result(run, step).compute_table_residuals(row_indices)
                    columns.append(create_number_column(RESIDUAL_COLUMN_NAME, residuals))
                return format_columns_as_tsv(columns, include_header=sections is None)

            self._copy_job.submit_task(format_selection)

    def paste_cells(self) -> None:
        """Paste from the top-left selected cell. A single cell fills the whole selection."""
        model, current = self._model, self._grid.currentIndex()
        text = QGuiApplication.clipboard().text()
        selection, sections = self._session.selected_row_ids, self._grid.selected_columns
        rows = model.find_view_rows(selection)
        if not text or not current.isValid():
            return
        first_row = int(rows[0]) if len(rows) else current.row()
        first_column = sections.start if sections else 0 if len(rows) else current.column()
        names = model.table.column_names[first_column:]
        target_row_ids = model.get_row_ids(first_row, model.rowCount())
        fill_names = self._get_selected_column_names() if sections and len(rows) else ()

        def apply_paste(project: Project) -> Project:
            cells = _parse_cells(text)
            if fill_names and len(cells) == len(cells[0]) == 1:
                return edits.set_cell_texts(project, selection, dict.fromkeys(fill_names, cells[0]))
            return edits.paste_cells(project, target_row_ids, names, cells)

        self._editor.submit_edit(gettext("Paste"), apply_paste)

    def _get_selected_column_names(self) -> tuple[str, ...]:
        names, sections = self._model.table.column_names, self._grid.selected_columns
        return names if sections is None else names[sections.start : sections.stop]

    def _delete_selection(self) -> None:
        if self._grid.selected_columns is None:
            self.delete_rows()
        else:
            self.clear_cells()

    def _set_cell_text(self, row_id: int, column_name: str, text: str) -> None:
        edit = partial(
            edits.set_cell_texts, row_ids=np.array([row_id]), texts={column_name: (text,)}
        )
        self._editor.submit_edit(gettext("Edit row {row:,}", row=row_id + 1), edit)

    def _toggle_row_excluded(self, row: int) -> None:
        project, page = self._session.project, self._model.get_page(row, row + 1)
        assert project is not None
        exclude = not page.excluded_mask[0]
        row_number = page.row_ids[0] + 1
        label = (
            gettext("Exclude row {row:,}", row=row_number)
            if exclude
            else gettext("Include row {row:,}", row=row_number)
        )
        self._session.apply_edit(label, project.with_excluded_rows(page.row_ids, exclude))

    def _go_to_new_row(self) -> None:
        if self._added_row_id is None:
            return
        if len(rows := self._model.find_view_rows(np.array([self._added_row_id]))):
            self._added_row_id = None
            self._grid.setFocus()
            self._grid.go_to_cell(int(rows[0]), 0)

    def _on_column_added(self, name: str) -> None:
        self._added_column = name

    def _go_to_new_column(self) -> None:
        """Move the cursor to the added column, once the model has updated its row order."""
        name, names = self._added_column, self._model.table.column_names
        self._added_column = None
        if name in names and self._model.rowCount():
            self._grid.setFocus()
            self._grid.go_to_cell(max(self._grid.currentIndex().row(), 0), names.index(name))

    def _clear_pending_additions(self) -> None:
        self._added_row_id = self._added_column = None

    def _set_clipboard_text(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)


def format_exclusion_label(row_count: int, exclude: bool) -> str:
    """Return the label of the command that excludes or includes `row_count` rows."""
    if exclude:
        return ngettext("Exclude {count:,} row", "Exclude {count:,} rows", row_count)
    return ngettext("Include {count:,} row", "Include {count:,} rows", row_count)


def _parse_cells(text: str) -> list[list[str]]:
    if len(text) > MAX_PASTE_CHARACTERS:
        raise InputError(
            gettext("The clipboard holds too much to paste into cells. Open it as a table.")
        )
    try:
        rows = csv.reader(io.StringIO(text, newline=""), "excel-tab")
        return [[_FORMULA_ESCAPE_PATTERN.sub("", cell) for cell in row] or [""] for row in rows]
    except csv.Error:
        raise InputError(gettext("The clipboard's text cannot be read as cells.")) from None
