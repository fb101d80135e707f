"""The item delegate and line edit for editing a cell."""

from PySide6.QtCore import QAbstractItemModel, Signal
from PySide6.QtWidgets import QLineEdit, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.table.model import Index, TableModel
from regstudio.i18n import gettext


class _CellLineEdit(QLineEdit):
    """Stores `row_id` instead of an index, because rows may be re-sorted during the edit."""

    def __init__(self, parent: QWidget, row_id: int, column_name: str) -> None:
        super().__init__(parent, maxLength=2**30)
        self.row_id, self.column_name = row_id, column_name
        self.setAccessibleName(gettext("{name}, row {row}", name=column_name, row=row_id + 1))
        self.setStyleSheet("padding: 0 3px; border-radius: 0;")


class CellEditor(QStyledItemDelegate):
    cell_edited = Signal(int, str, str)
    """Emitted with the row ID, the column name and the new text."""

    def __init__(self, model: TableModel) -> None:
        super().__init__(model)
        self._model = model

    @qt_override
    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        row_id = int(self._model.get_row_ids(index.row(), index.row() + 1)[0])
        return _CellLineEdit(parent, row_id, self._model.table.column_names[index.column()])

    @qt_override
    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        if isinstance(editor, _CellLineEdit) and editor.isModified():
            editor.setModified(False)
            self.cell_edited.emit(editor.row_id, editor.column_name, editor.text())

    @qt_override
    def updateEditorGeometry(
        self, editor: QWidget, option: QStyleOptionViewItem, index: Index
    ) -> None:
        editor.setGeometry(option.rect)
