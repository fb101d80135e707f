"""A scrolling view of the log, which formats and paints only the visible cells."""

from PySide6.QtCore import QEvent, QRect, QSize, Qt
from PySide6.QtGui import (
    QContextMenuEvent,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QMenu

from regstudio.figures.log import CURSOR_ROW_OPACITY, LogTable
from regstudio.gui.log.commands import LogCommands
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import describe_widget
from regstudio.i18n import gettext

_CELL_PADDING = 6
_MAX_HEADER_WIDTH_LINES = 9
"""In multiples of the line height."""
_TEXT_FLAGS = (
    int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    | int(Qt.TextFlag.TextSingleLine)
    | int(Qt.TextFlag.TextDontClip)
)
_StandardKey = QKeySequence.StandardKey


class LogView(QAbstractScrollArea):
    """Scrolls by whole rows and columns, and keeps the first column visible.

    `QTableView` is unsuitable, because its headers have a cost per row at each change of the count.
    """

    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._session, self._commands = session, LogCommands(session, self)
        self.table: LogTable | None = None
        self._selection: tuple[int, int] | None = None
        """The anchor row and the end row. None selects the cursor's row."""
        self._column_widths: dict[int, int] = {}
        """The maximum width so far of each column, so that columns do not jitter in playback."""
        self._was_playing = False
        self.setObjectName("log_view")
        self.setFrameShape(QFrame.Shape.NoFrame)
        describe_widget(
            self,
            gettext("Log"),
            gettext("Click a row to go to its step. Shift+click selects rows; Ctrl+C copies."),
        )
        self.context_menu = QMenu(self)
        for name, text, slot in (
            ("copy_rows", gettext("Copy"), self.copy_selection),
            ("select_all_rows", gettext("Select all"), self.select_all_rows),
            ("export_rows", gettext("Export all rows…"), self.export_rows),
        ):
            self.context_menu.addAction(text, slot).setObjectName(name)
        get_theme().changed.connect(self._reset_layout)

    @property
    def row_height(self) -> int:
        return self.fontMetrics().height() + 4

    @property
    def visible_rows(self) -> range:
        first_row = self.verticalScrollBar().value()
        row_count = self.table.log.row_count if self.table else 0
        return range(first_row, min(first_row + self._row_capacity, row_count))

    @property
    def selected_rows(self) -> range:
        if self.table is None:
            return range(0)
        ends = self._selection or (self.table.cursor_row,)
        return range(min(ends), min(max(ends) + 1, self.table.log.row_count))

    @property
    def _row_capacity(self) -> int:
        return max(self.viewport().height() // self.row_height - 1, 1)

    def show_table(self, table: LogTable | None) -> None:
        """Display `table`, and scroll to the cursor's row if it changed. None hides the view.

        Playback does not scroll while the user has scrolled the cursor's row out of view.
        """
        is_scrolled_away = self.table is not None and self.table.cursor_row not in self.visible_rows
        # The last frame of a playback is shown after the player has stopped.
        has_reached_end = self._was_playing and self._session.timeline_step is None
        is_playback = self._session.is_playing or has_reached_end
        self._was_playing = self._session.is_playing
        previous, self.table = self.table, table
        self.setVisible(table is not None)
        if table is None or table is previous:
            return
        is_same_log = (
            previous is not None
            and previous.log.run.estimator is table.log.run.estimator
            and previous.log.headers == table.log.headers
        )
        if not is_same_log:
            self._column_widths, self._selection = {}, None
            self.horizontalScrollBar().setValue(0)
        self._update_scroll_ranges()
        keeps_position = is_playback and is_scrolled_away
        if not (
            previous and is_same_log and (keeps_position or previous.cursor_row == table.cursor_row)
        ):
            if self._selection and self._selection[0] != table.cursor_row:
                self._selection = None
            self._scroll_to_row(table.cursor_row)
        self.viewport().update()

    def format_visible_columns(self) -> list[tuple[int, list[str]]]:
        """Return the width and the texts, header first, of each column that fits entirely."""
        if self.table is None:
            return []
        log, (header_font, cell_font) = self.table.log, self._create_fonts()
        header_metrics, cell_metrics = QFontMetrics(header_font), QFontMetrics(cell_font)
        values = log.compute_values(self.visible_rows)
        columns: list[tuple[int, list[str]]] = []
        free_width = self.viewport().width()
        for column in (0, *range(1 + self.horizontalScrollBar().value(), len(log.headers))):
            texts = log.format_column(column, values[:, column])
            cell_width = cell_metrics.horizontalAdvance(max(texts, key=len, default=""))
            max_header_width = _MAX_HEADER_WIDTH_LINES * cell_metrics.height()
            if len(columns) == 1:
                # Elide a long header rather than leave only the first column.
                max_header_width = min(max_header_width, free_width - 2 * _CELL_PADDING)
            header = header_metrics.elidedText(
                log.headers[column], Qt.TextElideMode.ElideRight, max_header_width
            )
            cell_width = max(cell_width, self._column_widths.get(column, 0))
            self._column_widths[column] = cell_width
            width = max(cell_width, header_metrics.horizontalAdvance(header)) + 2 * _CELL_PADDING
            free_width -= width
            if free_width < 0:
                break
            columns.append((width, [header, *texts]))
        return columns

    def get_row_rect(self, row: int) -> QRect:
        top = (row - self.verticalScrollBar().value() + 1) * self.row_height
        return QRect(0, top, self.viewport().width(), self.row_height)

    def copy_selection(self) -> None:
        if self.table is not None:
            self._commands.copy_rows(self.table.log, self.selected_rows)

    def select_all_rows(self) -> None:
        if self.table is not None:
            self._selection = (0, self.table.log.row_count - 1)
            self.viewport().update()

    def export_rows(self) -> None:
        if self.table is not None:
            self._commands.export_rows(self.table.log)

    @qt_override
    def minimumSizeHint(self) -> QSize:
        return QSize(0, 3 * self.row_height)

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        get_color, table, rows = get_theme().get_color, self.table, self.visible_rows
        width, row_height = self.viewport().width(), self.row_height
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), get_color("paper"))
            if table is None:
                return
            selected_rows = self.selected_rows
            for row in rows:
                if row % 2 or row in selected_rows:
                    is_selected = row in selected_rows
                    opacity = CURSOR_ROW_OPACITY if is_selected else 1
                    color = get_color(table.color if is_selected else "stripe", opacity)
                    painter.fillRect(self.get_row_rect(row), color)
            if table.cursor_row in rows:
                top = self.get_row_rect(table.cursor_row).top()
                painter.fillRect(0, top, 3, row_height, get_color(table.color))
            border_color = get_color("accent" if self.hasFocus() else "border")
            painter.fillRect(0, row_height - 1, width, 1, border_color)
            self._paint_texts(painter, table, rows)

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        table = self.table
        old_capacity = event.oldSize().height() // self.row_height - 1
        first_row = self.verticalScrollBar().value()
        self._update_scroll_ranges()
        if table and (old_capacity < 1 or 0 <= table.cursor_row - first_row < old_capacity):
            self._scroll_to_row(table.cursor_row)

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self._find_row(event.position().y())
        if row not in self.visible_rows:
            return
        if event.button() == Qt.MouseButton.LeftButton:
            self._select_row(row, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        elif event.button() == Qt.MouseButton.RightButton and row not in self.selected_rows:
            self._selection = (row, row)
            self.viewport().update()

    @qt_override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and self._selection:
            self._select_row(self._find_row(event.position().y()), extend=True)

    @qt_override
    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.context_menu.popup(event.globalPos())

    @qt_override
    def event(self, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and isinstance(event, QKeyEvent) and event.matches(_StandardKey.Copy):
            event.accept()
            return True
        return super().event(event)

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        row_offsets: dict[int, int] = {
            Qt.Key.Key_Up: -1,
            Qt.Key.Key_Down: 1,
            Qt.Key.Key_PageUp: -self._row_capacity,
            Qt.Key.Key_PageDown: self._row_capacity,
        }
        if event.matches(_StandardKey.Copy):
            self.copy_selection()
        elif event.matches(_StandardKey.SelectAll):
            self.select_all_rows()
        elif self.table is not None and event.key() in row_offsets:
            extend = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            is_from_selection = self._selection and (extend or len(self.selected_rows) == 1)
            row = self._selection[1] if self._selection and is_from_selection else None
            row = self.table.cursor_row if row is None else row
            self._select_row(row + row_offsets[event.key()], extend)
        else:
            super().keyPressEvent(event)

    def _paint_texts(self, painter: QPainter, table: LogTable, rows: range) -> None:
        columns, get_color = self.format_visible_columns(), get_theme().get_color
        header_font, cell_font = self._create_fonts()
        past_color, future_color = get_color("ink"), get_color("muted")
        extra_width = self.viewport().width() - sum(width for width, _ in columns)
        left, row_height = 0, self.row_height
        for width, (header, *texts) in columns:
            width += extra_width // len(columns)
            painter.setFont(header_font)
            painter.setPen(past_color)
            painter.drawText(left, 0, width - _CELL_PADDING, row_height, _TEXT_FLAGS, header)
            painter.setFont(cell_font)
            for row, text in zip(rows, texts, strict=True):
                if row == max(table.cursor_row + 1, rows.start):
                    painter.setPen(future_color)
                top = (row - rows.start + 1) * row_height
                painter.drawText(left, top, width - _CELL_PADDING, row_height, _TEXT_FLAGS, text)
            left += width
        self._update_column_range(len(columns))

    def _create_fonts(self) -> tuple[QFont, QFont]:
        header_font, cell_font = QFont(self.font()), QFont(self.font())
        header_font.setWeight(QFont.Weight.DemiBold)
        cell_font.setFeature(QFont.Tag("tnum"), 1)
        return header_font, cell_font

    def _find_row(self, y: float) -> int:
        return self.verticalScrollBar().value() + int(y // self.row_height) - 1

    def _select_row(self, row: int, extend: bool) -> None:
        """Move the cursor to `row` or, if `extend`, select the rows from the anchor to it."""
        if self.table is None:
            return
        row = max(min(row, self.table.log.row_count - 1), 0)
        if extend:
            self._selection = (
                self._selection[0] if self._selection else self.table.cursor_row,
                row,
            )
        else:
            self._selection = (row, row)
            self._session.seek_requested.emit(self.table.log.get_step(row))
        self._scroll_to_row(row)
        self.viewport().update()

    def _scroll_to_row(self, row: int) -> None:
        scroll_bar = self.verticalScrollBar()
        scroll_bar.setValue(max(min(scroll_bar.value(), row), row - self._row_capacity + 1))

    def _update_scroll_ranges(self) -> None:
        row_count = self.table.log.row_count if self.table else 0
        self.verticalScrollBar().setRange(0, max(row_count - self._row_capacity, 0))
        self.verticalScrollBar().setPageStep(self._row_capacity)

    def _update_column_range(self, visible_count: int) -> None:
        """Allow scrolling until the last column is visible. Widths are known only once painted."""
        scroll_bar = self.horizontalScrollBar()
        hidden_count = len(self.table.log.headers) - max(visible_count, 2) if self.table else 0
        scroll_bar.setRange(0, max(hidden_count, scroll_bar.value()))
        scroll_bar.setPageStep(max(visible_count - 1, 1))

    def _reset_layout(self) -> None:
        self._column_widths = {}
        self._update_scroll_ranges()
        if self.table is not None:
            self._scroll_to_row(self.table.cursor_row)
        self.viewport().update()
