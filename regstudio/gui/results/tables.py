"""Result tables on screen and on the clipboard."""

import html
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QMimeData, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from regstudio.analysis.results import Cell, ResultTable
from regstudio.export.spreadsheet import escape_formula_cells, format_rows_as_tsv
from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import describe_widget, format_tooltip
from regstudio.i18n import gettext

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()
_MAX_VISIBLE_ROWS = 24
_MAX_COLUMN_WIDTH = 240
ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def copy_for_spreadsheet(rows: Sequence[Sequence[Cell]]) -> None:
    """Copy `rows` to the clipboard as TSV, at full precision."""
    QGuiApplication.clipboard().setText(format_rows_as_tsv(rows))


def copy_for_document(lines: Sequence[str], tables: Sequence[ResultTable]) -> None:
    """Copy `lines[0]`, the rounded `tables` and the remaining `lines`, as HTML and as TSV."""

    def format_html_row(tag: str, texts: Sequence[str]) -> str:
        first_cell = (
            f'<{tag} align="left">{html.escape(escape_formula_cells(texts[:1])[0])}</{tag}>'
        )
        other_cells = (f'<{tag} align="right">{html.escape(text)}</{tag}>' for text in texts[1:])
        return f"<tr>{first_cell}{''.join(other_cells)}</tr>"

    paragraphs = [f"<p>{html.escape(line)}</p>" for line in escape_formula_cells(lines)]
    html_blocks, plain_rows = paragraphs[:1], [[lines[0]]]
    for table in tables:
        header_texts, body_texts = [table.title, *table.header[1:]], table.format_rows(4)
        html_rows = format_html_row("th", header_texts) + "".join(
            format_html_row("td", texts) for texts in body_texts
        )
        html_blocks.append(f'<table cellpadding="4">{html_rows}</table><br>')
        plain_rows += [[], header_texts, *body_texts]
    mime_data = QMimeData()
    mime_data.setHtml('<meta charset="utf-8">' + "".join(html_blocks + paragraphs[1:]))
    mime_data.setText(format_rows_as_tsv([*plain_rows, [], *([line] for line in lines[1:])]))
    QGuiApplication.clipboard().setMimeData(mime_data)


class _ResultTableModel(QAbstractTableModel):
    table = ResultTable("", (), ())
    cell_texts: Sequence[Sequence[str]] = ()

    @qt_override
    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.cell_texts)

    @qt_override
    def columnCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.table.header)

    @qt_override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        if role == Role.TextAlignmentRole:
            return ALIGN_RIGHT if section else ALIGN_LEFT
        return self.table.header[section] if role == Role.DisplayRole else None

    @qt_override
    def data(self, index: Index, role: int = 0) -> Any:
        if role == Role.TextAlignmentRole:
            return ALIGN_RIGHT if index.column() else ALIGN_LEFT
        cell = self.table.rows[index.row()][index.column()]
        if role == Role.ToolTipRole and cell is not None:
            return format_tooltip(str(cell))
        return self.cell_texts[index.row()][index.column()] if role == Role.DisplayRole else None


def configure_table_view(view: QTableView) -> None:
    """Apply the appearance shared by all numeric tables to `view`."""
    view.setShowGrid(False)
    view.setWordWrap(False)
    view.setAlternatingRowColors(True)
    view.setTabKeyNavigation(False)
    view.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    view.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 8)
    view.horizontalHeader().setHighlightSections(False)
    view.horizontalHeader().setResizeContentsPrecision(30)


class ResultTableView(QTableView):
    """A table sized to its rows. Ctrl+C copies the selected cells at full precision."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _ResultTableModel(self)
        self.setModel(self._model)
        configure_table_view(self)
        self.verticalHeader().hide()

    @property
    def table(self) -> ResultTable:
        return self._model.table

    def show_table(self, table: ResultTable) -> None:
        self._model.beginResetModel()
        self._model.table, self._model.cell_texts = table, table.format_rows(5)
        self._model.endResetModel()
        describe_widget(
            self, table.title, gettext("Ctrl+C copies the selected cells, with every digit.")
        )
        self._resize_to_contents()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._resize_to_contents()

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        selected_indexes, table = self.selectedIndexes(), self.table
        row_indices = sorted({index.row() for index in selected_indexes}) or range(len(table.rows))
        column_indices = sorted({index.column() for index in selected_indexes}) or range(
            len(table.header)
        )
        header_rows = [table.header] if len(column_indices) == len(table.header) else []
        rows = [*header_rows, *(table.rows[i] for i in row_indices)]
        copy_for_spreadsheet([[row[j] for j in column_indices] for row in rows])

    def _resize_to_contents(self) -> None:
        """Distribute spare width evenly, or reserve height for a scroll bar on overflow."""
        header, column_count = self.horizontalHeader(), self._model.columnCount()
        widths = [
            min(max(self.sizeHintForColumn(i), header.sectionSizeHint(i)), _MAX_COLUMN_WIDTH) + 2
            for i in range(column_count)
        ]
        spare_width = self.viewport().width() - sum(widths)
        for index, width in enumerate(widths):
            self.setColumnWidth(index, width + max(spare_width, 0) // column_count)
        row_count = min(self._model.rowCount(), _MAX_VISIBLE_ROWS)
        scroll_bar_height = self.horizontalScrollBar().sizeHint().height() if spare_width < 0 else 0
        row_height = self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(
            header.sizeHint().height() + row_count * row_height + scroll_bar_height + 2
        )
