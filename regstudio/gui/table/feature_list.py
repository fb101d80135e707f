"""The checkable list of features. It allocates nothing for items outside the viewport."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, Qt
from PySide6.QtWidgets import QListView, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.model import Index, TableModel
from regstudio.gui.widgets import create_button, create_hbox, create_vbox, describe_widget
from regstudio.i18n import gettext

_ROOT_INDEX = QModelIndex()


class FeatureListModel(QAbstractListModel):
    """The candidate feature columns, and the selected subset."""

    def __init__(self, session: SessionState, model: TableModel, editor: TableEditor) -> None:
        super().__init__(session)
        self._session, self._model, self._editor = session, model, editor
        self.candidate_names: list[str] = []
        self.selected_names: list[str] = []
        model.roles_changed.connect(self._on_roles_changed)

    @qt_override
    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.candidate_names)

    @qt_override
    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsUserCheckable

    @qt_override
    def data(self, index: Index, role: int = 0) -> Any:
        name = self.candidate_names[index.row()]
        if role == Qt.ItemDataRole.CheckStateRole:
            is_feature = self._model.roles.get(name) == "feature"
            return Qt.CheckState.Checked if is_feature else Qt.CheckState.Unchecked
        return name if role == Qt.ItemDataRole.DisplayRole else None

    @qt_override
    def setData(self, index: Index, value: Any, role: int = 0) -> bool:
        checked_names = {*self.selected_names} ^ {self.candidate_names[index.row()]}
        self._set_features([name for name in self.candidate_names if name in checked_names])
        return True

    def select_all_features(self) -> None:
        self._set_features(self.candidate_names)

    def clear_features(self) -> None:
        self._set_features([])

    def _set_features(self, names: list[str]) -> None:
        assert self._session.project is not None
        target = next((n for n, role in self._model.roles.items() if role == "target"), None)
        setup = self._session.project.data.setup.with_values(target=target, features=tuple(names))
        self._editor.apply_setup(gettext("Change the features"), setup)

    def _on_roles_changed(self) -> None:
        assert self._session.project is not None
        roles, columns = self._model.roles, self._session.project.table.columns
        non_text_names = (column.name for column in columns if column.kind != "text")
        names = [name for name in non_text_names if roles.get(name, "feature") == "feature"]
        previous_names = self.selected_names
        self.selected_names = [name for name in names if name in roles]
        if names != self.candidate_names:
            self.beginResetModel()
            self.candidate_names = names
            self.endResetModel()
        elif self.selected_names != previous_names:
            changed_roles = [Qt.ItemDataRole.CheckStateRole]
            self.dataChanged.emit(self.index(0), self.index(len(names) - 1), changed_roles)


class FeatureList(QWidget):
    def __init__(self, model: FeatureListModel) -> None:
        super().__init__()
        self.view = describe_widget(
            QListView(uniformItemSizes=True), gettext("Features"), gettext("Tick those to use.")
        )
        self.view.setLayoutMode(QListView.LayoutMode.Batched)
        self.view.setStyleSheet("QListView::item { padding: 3px 0; }")
        self.view.setModel(model)
        self.all_button = create_button(
            gettext("All"), gettext("Use every column."), model.select_all_features, "link"
        )
        self.none_button = create_button(
            gettext("None"), gettext("Untick every column."), model.clear_features, "link"
        )
        self.setLayout(
            create_vbox(
                (self.view, 1),
                create_hbox(self.all_button, self.none_button, None),
                spacing=2,
                margin=4,
            )
        )
        self.setFocusProxy(self.view)
