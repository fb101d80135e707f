"""The cell grid, with custom painting and selection: Qt's have a cost per cell and per row."""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFont,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractItemDelegate, QHeaderView, QTableView, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import NO_ROWS, SessionState
from regstudio.gui.table.cell_editor import CellEditor
from regstudio.gui.table.column_header import CELL_PADDING, ColumnHeader
from regstudio.gui.table.column_sizer import ColumnSizer
from regstudio.gui.table.model import RowPage, TableModel
from regstudio.gui.table.residuals import ResidualCache
from regstudio.gui.table.row_header import RowHeader, paint_row_backgrounds
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import describe_widget
from regstudio.i18n import gettext

_EDGE_OVERLAP = CELL_PADDING // 2
"""The part of a cell's padding, in pixels, that may lie beyond the viewport."""
_StandardKey = QKeySequence.StandardKey
_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class TableGrid(QTableView):
    """The selection is the session's `selected_row_ids`, limited to `selected_columns`."""

    copy_pressed = Signal()
    paste_pressed = Signal()
    delete_pressed = Signal()
    escape_pressed = Signal()
    definition_requested = Signal(object)
    """Emitted with a computed column, one of whose cells the user tried to edit."""
    column_selection_changed = Signal()
    menu_requested = Signal(QPoint)

    def __init__(self, session: SessionState, model: TableModel) -> None:
        super().__init__(showGrid=False)
        self._session, self._model = session, model
        self.selected_columns: range | None = None
        """The selected columns; None for whole rows."""
        self._anchor, self._retained_row_ids, self._is_selecting = (0, 0), NO_ROWS, False
        self._saved_view_state = (NO_ROWS, 0, 0, 0, 0)
        self._sort_and_filter = (model.sort_spec, model.filter_text)
        self.column_header, self.row_header = ColumnHeader(session, model), RowHeader(model)
        self.setHorizontalHeader(self.column_header)
        self.setVerticalHeader(self.row_header)
        self.setModel(model)
        self.residual_cache, self.cell_editor = ResidualCache(session, model), CellEditor(model)
        self.column_sizer = ColumnSizer(self, self.column_header, model)
        self.setItemDelegate(self.cell_editor)
        describe_widget(
            self, gettext("Data"), gettext("Click to select a row; double-click to edit a cell.")
        )
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setEditTriggers(QTableView.EditTrigger.AnyKeyPressed)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.row_header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self._apply_theme()

        self.row_header.selection_dragged.connect(self._on_row_header_mouse_event)
        self.residual_cache.texts_changed.connect(self._repaint_residuals)
        model.about_to_change.connect(self._save_view_state)
        model.contents_changed.connect(self._restore_view_state)
        model.style_changed.connect(self._update_viewports)
        session.project_opened.connect(self._reset_view)
        session.selection_changed.connect(self._on_selection_changed)
        session.next_estimator_changed.connect(self.column_sizer.recompute_widths)
        get_theme().changed.connect(self._apply_theme)

    def go_to_cell(
        self, row: int, section: int, extend: bool = False, whole_row: bool = False
    ) -> None:
        """Move the cursor and select its row or, if `extend`, the range from the anchor."""
        self.setCurrentIndex(self._model.index(row, section))
        if not extend:
            self._anchor, self._retained_row_ids = (row, section), NO_ROWS
        (top, bottom), (left, right) = map(sorted, zip(self._anchor, (row, section), strict=True))
        self.selected_columns = None if whole_row else range(left, right + 1)
        self._select_rows(top, bottom + 1)

    @qt_override
    def selectAll(self) -> None:
        self.selected_columns, self._retained_row_ids = None, NO_ROWS
        self._select_rows(0, self._model.rowCount())

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        page, rect, current = self.row_header.get_visible_page(), event.rect(), self.currentIndex()
        with QPainter(self.viewport()) as painter:
            paint_row_backgrounds(painter, page, self.row_header, self.viewport().width())
            if page.view_rows:
                for section in self.column_header.get_sections_between(rect.left(), rect.right()):
                    self._paint_column(painter, page, section)
            if current.isValid() and self.hasFocus():
                painter.setPen(QPen(get_theme().get_color("accent"), 1))
                painter.drawRect(self.visualRect(current).adjusted(0, 0, -1, -1))

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.column_sizer.resize_columns()

    @qt_override
    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        # Qt repaints only the exposed strip, but `lay_out_cells` depends on the whole viewport.
        self._update_viewports()

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self.indexAt(event.position().toPoint()).isValid():
            self._session.select_rows(NO_ROWS)
        elif event.button() == Qt.MouseButton.LeftButton:
            self._select_at_pointer(event, is_press=True, whole_row=False)

    @qt_override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and len(self._session.selected_row_ids):
            self._select_at_pointer(event, is_press=False, whole_row=False)

    @qt_override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    @qt_override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.indexAt(event.position().toPoint()) == self.currentIndex():
            self.edit_cell()

    @qt_override
    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        index = self.indexAt(self.viewport().mapFromGlobal(event.globalPos()))
        is_mouse_event = event.reason() == QContextMenuEvent.Reason.Mouse and index.isValid()
        if (
            is_mouse_event
            and not self._model.get_page(index.row(), index.row() + 1).selected_mask[0]
        ):
            self.go_to_cell(index.row(), index.column())
        self.menu_requested.emit(event.globalPos())

    def edit_cell(self) -> None:
        column = self._model.get_column(self.currentIndex().column())
        if column and column.definition:
            self.definition_requested.emit(column)
        elif column:
            self.edit(self.currentIndex())

    @qt_override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_paste = event.matches(_StandardKey.Paste) and self.currentIndex().isValid()
            if is_paste or event.matches(_StandardKey.Copy):
                event.accept()
                return True
        return super().event(event)

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, text, previous = event.key(), event.text(), self.currentIndex()
        if self.state() == QTableView.State.EditingState:
            return
        if event.matches(_StandardKey.Copy):
            self.copy_pressed.emit()
        elif event.matches(_StandardKey.Paste):
            self.paste_pressed.emit()
        elif event.matches(_StandardKey.SelectAll):
            self.selectAll()
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_pressed.emit()
        elif key in (Qt.Key.Key_F2, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.edit_cell()
        elif key == Qt.Key.Key_Escape:
            self._session.select_rows(NO_ROWS)
            self.column_header.clear_selection()
            self.escape_pressed.emit()
        elif key == Qt.Key.Key_Down and event.modifiers() & Qt.KeyboardModifier.AltModifier:
            self.column_header.request_menu(max(previous.column(), 0))
        elif text.isalnum() or text in ("-", "+"):
            self.edit(previous, QTableView.EditTrigger.AnyKeyPressed, event)
        elif not text:
            super().keyPressEvent(event)
            if (current := self.currentIndex()) != previous:
                self.go_to_cell(current.row(), current.column(), bool(event.modifiers() & _SHIFT))

    @qt_override
    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        """Close `editor`, then move down after Enter or right after Tab, as spreadsheets do."""
        hints, index = QAbstractItemDelegate.EndEditHint, self.currentIndex()
        super().closeEditor(editor, hints.NoHint)
        offsets = {
            hints.SubmitModelCache: (1, 0),
            hints.EditNextItem: (0, 1),
            hints.EditPreviousItem: (0, -1),
        }
        row_offset, column_offset = offsets.get(hint, (0, 0))
        next_index = index.sibling(index.row() + row_offset, index.column() + column_offset)
        if hint in offsets and next_index.isValid():
            self.go_to_cell(next_index.row(), next_index.column())

    def lay_out_cells(self, page: RowPage, section: int) -> tuple[int, int, list[str]]:
        """Return the left edge, the width and the painted texts of the cells of column `section`.

        Texts are fitted to the part of the column within the viewport. Labels are elided. Numbers
        and dates are never truncated: if one does not fit, all are replaced by an ellipsis.
        """
        column, metrics = self._model.get_column(section), self.fontMetrics()
        if column is None:
            texts = self.residual_cache.get_texts(page.row_indices)
        else:
            texts = self._model.format_cells(column, page.row_indices)
        column_left = self.columnViewportPosition(section)
        left = max(column_left + CELL_PADDING, 0)
        right = min(
            column_left + self.columnWidth(section), self.viewport().width() + _EDGE_OVERLAP
        )
        width = right - CELL_PADDING - left
        if column is not None and column.labels is not None:
            max_length = width // metrics.height()
            texts = [
                metrics.elidedText(text, Qt.TextElideMode.ElideRight, width)
                if len(text) > max_length
                else text
                for text in texts
            ]
        elif self.column_sizer.measure_numbers(texts) > width:
            texts = [text and "…" for text in texts]
        return left, width, texts

    def _paint_column(self, painter: QPainter, page: RowPage, section: int) -> None:
        column, get_color = self._model.get_column(section), get_theme().get_color
        text_left, text_width, texts = self.lay_out_cells(page, section)
        is_text = column is not None and column.labels is not None
        alignment = Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight
        flags = int(alignment | Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextSingleLine)
        left = self.columnViewportPosition(section)
        top = self.rowViewportPosition(page.view_rows.start)
        width, height = self.columnWidth(section), self.row_header.defaultSectionSize()
        text_colors = (get_color("ink"), get_color("muted", 0.6))
        selection_color = get_color("accent", 0.13)
        is_column_selected = self.selected_columns is not None and section in self.selected_columns
        has_room = text_width >= self.fontMetrics().horizontalAdvance("…")
        for index, text in enumerate(texts):
            y = top + index * height
            if is_column_selected and page.selected_mask[index]:
                painter.fillRect(left, y, width, height, selection_color)
            if has_room:
                is_missing = column is not None and not text
                is_unused = page.excluded_mask[index] or page.filtered_mask[index]
                painter.setPen(text_colors[bool(is_unused) or is_missing])
                painter.drawText(
                    text_left, y, text_width, height, flags, "–" if is_missing else text
                )

    def _on_row_header_mouse_event(self, event: QMouseEvent, is_press: bool) -> None:
        self.setFocus()
        self._select_at_pointer(event, is_press, whole_row=True)

    def _select_at_pointer(self, event: QMouseEvent, is_press: bool, whole_row: bool) -> None:
        position, model = event.position().toPoint(), self._model
        row = _clamp_section(self.rowAt(position.y()), position.y(), model.rowCount())
        section = _clamp_section(self.columnAt(position.x()), position.x(), model.columnCount())
        section = max(self.columnAt(CELL_PADDING), 0) if whole_row else section
        if is_press and event.modifiers() & _CONTROL:
            row_id, selection = model.get_row_ids(row, row + 1), self._session.selected_row_ids
            self._anchor, self._retained_row_ids = (row, section), selection
            if model.get_page(row, row + 1).selected_mask[0]:
                self._retained_row_ids = selection[selection != row_id]
                self._select_rows(0, 0)
            else:
                self.go_to_cell(row, section, extend=True, whole_row=True)
        elif is_press or model.index(row, section) != self.currentIndex():
            extend = not is_press or bool(event.modifiers() & _SHIFT)
            self.go_to_cell(
                row, section, extend, whole_row or (len(self._retained_row_ids) > 0 and extend)
            )

    def _select_rows(self, start: int, stop: int) -> None:
        project, row_ids = self._session.project, self._model.get_row_ids(start, stop)
        assert project is not None
        table = project.table
        if len(self._retained_row_ids) or self._model.row_order is not None:
            # Sort the IDs, and drop those of rows that were deleted while a sort was pending.
            row_ids = np.compress(
                table.get_row_mask(np.append(self._retained_row_ids, row_ids)), table.row_ids
            )
        self._is_selecting = True
        self._session.select_rows(row_ids)
        self._is_selecting = False
        self._update_viewports()
        self.column_header.clear_selection()
        self.column_selection_changed.emit()

    def _on_selection_changed(self) -> None:
        """Scroll to the first selected row if another widget changed the selection."""
        if not self._is_selecting:
            self.selected_columns, self._retained_row_ids = None, NO_ROWS
            self.column_selection_changed.emit()
            if len(rows := self._model.find_view_rows(self._session.selected_row_ids)):
                self._anchor = (int(rows[0]), max(self.columnAt(CELL_PADDING), 0))
                self.setCurrentIndex(self._model.index(*self._anchor))

    def _reset_view(self) -> None:
        self.reset()
        self.column_sizer.clear_manual_widths()
        self.scrollToTop()
        self.horizontalScrollBar().setValue(0)

    def _save_view_state(self) -> None:
        row, section = self.currentIndex().row(), self.currentIndex().column()
        row_ids = self._model.get_row_ids(row, row + 1) if row >= 0 else NO_ROWS
        scroll_values = self.verticalScrollBar().value(), self.horizontalScrollBar().value()
        self._saved_view_state = (row_ids, row, section, *scroll_values)

    def _restore_view_state(self) -> None:
        """Restore the cursor's row, and the scroll position unless sort or filter changed."""
        row_ids, row, section, scroll_y, scroll_x = self._saved_view_state
        model = self._model
        if len(row_ids) and self.state() != QTableView.State.EditingState:
            rows = model.find_view_rows(row_ids)
            row = int(rows[0]) if len(rows) else min(row, model.rowCount() - 1)
            self._anchor = (max(row, 0), min(section, model.columnCount() - 1))
            self.setCurrentIndex(model.index(*self._anchor))
        self.updateGeometries()
        previous = self._sort_and_filter
        self._sort_and_filter = (model.sort_spec, model.filter_text)
        self.verticalScrollBar().setValue(scroll_y if previous == self._sort_and_filter else 0)
        self.horizontalScrollBar().setValue(scroll_x)
        self.column_sizer.recompute_widths()
        self._update_viewports()

    def _apply_theme(self) -> None:
        font = QFont()
        font.setFeature(QFont.Tag("tnum"), 1)
        for widget in (self, self.row_header, self.viewport()):
            widget.setFont(font)
        self.row_header.setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.column_sizer.recompute_widths()

    def _update_viewports(self) -> None:
        for widget in (self, self.row_header, self.column_header):
            widget.viewport().update()

    def _repaint_residuals(self) -> None:
        last_section = self.column_header.count() - 1
        self.column_sizer.fit_residuals(self.residual_cache.list_cached_texts())
        column_rect = QRect(
            self.columnViewportPosition(last_section),
            0,
            self.columnWidth(last_section),
            self.height(),
        )
        self.viewport().update(column_rect)
        self.column_header.viewport().update(column_rect)


def _clamp_section(section: int, pixel_offset: int, section_count: int) -> int:
    """Return `section`, or the nearest one if `pixel_offset` is outside the table."""
    return section if section >= 0 else 0 if pixel_offset < 0 else section_count - 1
