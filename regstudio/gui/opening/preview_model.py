"""The item model of the first rows of a table, for the import preview."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt

from regstudio.data.table import Table
from regstudio.gui.overrides import qt_override
from regstudio.gui.table.labels import format_column_kind

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()
_MAX_PREVIEW_ROWS = 200


class PreviewModel(QAbstractTableModel):
    table: Table | None = None

    def set_table(self, table: Table | None) -> None:
        self.beginResetModel()
        self.table = table
        self.endResetModel()

    @qt_override
    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        if self.table is None or parent.isValid():
            return 0
        return min(self.table.row_count, _MAX_PREVIEW_ROWS)

    @qt_override
    def columnCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if self.table is None or parent.isValid() else len(self.table.columns)

    @qt_override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if self.table is None or role != Role.DisplayRole:
            return None
        if orientation == Qt.Orientation.Vertical:
            return str(section + 1)
        column = self.table.columns[section]
        return f"{column.name[:40]}\n{format_column_kind(column)}"

    @qt_override
    def data(self, index: Index, role: int = 0) -> Any:
        assert self.table is not None
        column = self.table.columns[index.column()]
        if role == Role.DisplayRole:
            return column.format_cell(index.row())[:60]
        if role == Role.TextAlignmentRole and column.labels is None:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None
