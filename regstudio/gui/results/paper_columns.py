"""The list in which the paper table's runs are chosen, ordered and titled."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from regstudio.analysis.paper.options import PaperColumn
from regstudio.gui.results.tables import configure_table_view
from regstudio.gui.widgets import (
    create_button,
    create_hbox,
    create_vbox,
    describe_widget,
    format_tooltip,
    set_object_names,
)
from regstudio.i18n import gettext
from regstudio.training.run import Run

_RUN_COLUMN_INDEX, _TITLE_COLUMN_INDEX = 0, 1
_SELECTABLE = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable


class PaperColumnList(QWidget):
    edited = Signal()

    def __init__(self, runs: Sequence[Run], columns: Sequence[PaperColumn]) -> None:
        """List `columns` in order and checked, followed by the other `runs`."""
        super().__init__()
        titles = {column.run_number: column.title for column in columns}
        runs_by_number = {run.number: run for run in runs}
        self._items: list[tuple[QTableWidgetItem, QTableWidgetItem]] = []
        self.table = describe_widget(
            QTableWidget(len(runs), 2),
            gettext("Runs of the table"),
            gettext("Tick the runs to show. Click beside one to type its title."),
        )
        configure_table_view(self.table)
        self.table.setHorizontalHeaderLabels([gettext("Run"), gettext("Title (editable)")])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.verticalHeader().hide()
        self.table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        for number in dict.fromkeys([*titles, *runs_by_number]):
            self._add_row(runs_by_number[number], titles.get(number))
        self.up_button = create_button(
            gettext("Move up"), gettext("Move this run one column to the left."), self._move_up
        )
        self.down_button = create_button(
            gettext("Move down"), gettext("Move this run one column to the right."), self._move_down
        )
        set_object_names(paper_runs=self.table, move_up=self.up_button, move_down=self.down_button)
        self.setLayout(create_vbox(self.table, create_hbox(self.up_button, self.down_button)))
        self.table.itemChanged.connect(self.edited)
        self.table.currentCellChanged.connect(self._update_buttons)
        self.table.setCurrentCell(0, _RUN_COLUMN_INDEX)

    @property
    def columns(self) -> tuple[PaperColumn, ...]:
        return tuple(
            PaperColumn(run_item.data(Qt.ItemDataRole.UserRole), title_item.text().strip())
            for run_item, title_item in self._items
            if run_item.checkState() == Qt.CheckState.Checked
        )

    def _add_row(self, run: Run, title: str | None) -> None:
        """Append `run`, which is unchecked if `title` is None."""
        run_item, title_item = QTableWidgetItem(run.title), QTableWidgetItem(title or "")
        run_item.setFlags(_SELECTABLE | Qt.ItemFlag.ItemIsUserCheckable)
        run_item.setCheckState(Qt.CheckState.Unchecked if title is None else Qt.CheckState.Checked)
        run_item.setData(Qt.ItemDataRole.UserRole, run.number)
        features = ", ".join(variable.label for variable in run.design.variables)
        run_item.setToolTip(format_tooltip(f"{run.design.target.label} ~ {features}"))
        title_item.setFlags(_SELECTABLE | Qt.ItemFlag.ItemIsEditable)
        self._items.append((run_item, title_item))
        self._insert_items(len(self._items) - 1)

    def _insert_items(self, row_index: int) -> None:
        for column_index, item in enumerate(self._items[row_index]):
            self.table.setItem(row_index, column_index, item)

    def _move_up(self) -> None:
        self._move_current_row(-1)

    def _move_down(self) -> None:
        self._move_current_row(1)

    def _move_current_row(self, offset: int) -> None:
        source = self.table.currentRow()
        destination, items = source + offset, self._items
        self.table.setCurrentCell(source, _RUN_COLUMN_INDEX)  # Commits a title being edited.
        items[source], items[destination] = items[destination], items[source]
        with QSignalBlocker(self.table):
            for row_index in (source, destination):
                self.table.takeItem(row_index, _RUN_COLUMN_INDEX)
                self.table.takeItem(row_index, _TITLE_COLUMN_INDEX)
            self._insert_items(source)
            self._insert_items(destination)
        self.table.setCurrentCell(destination, _RUN_COLUMN_INDEX)
        self.edited.emit()

    def _update_buttons(self) -> None:
        row_index = self.table.currentRow()
        self.up_button.setEnabled(row_index > 0)
        self.down_button.setEnabled(0 <= row_index < len(self._items) - 1)
