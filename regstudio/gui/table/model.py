"""The sorted and filtered item model. It allocates nothing for rows outside the viewport."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal

from regstudio.analysis.fit_result import get_fit_result
from regstudio.arrays import Bools, Ints
from regstudio.data.filtering import evaluate_filter
from regstudio.data.fit_filter import compute_filter_mask, evaluate_condition
from regstudio.data.partitions import UNUSED
from regstudio.data.profile import infer_number_format
from regstudio.data.role_editing import Role, get_column_roles
from regstudio.data.sorting import sort_row_indices
from regstudio.data.table import Column, Table, format_date
from regstudio.errors import InputError
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import NO_ROWS, SessionState
from regstudio.gui.widgets import format_tooltip
from regstudio.i18n import gettext
from regstudio.project.edits import create_blank_project
from regstudio.training.run import Run

Index = QModelIndex | QPersistentModelIndex
RESIDUAL_COLUMN_NAME = "residual"
RESIDUAL_COLUMN_LABEL = gettext("residual")
ROW_SET_NAMES = ("excluded", "selected", "flagged")
"""The keywords of the filter that stand for sets of rows."""
_ROOT_INDEX = QModelIndex()
_MAX_TEXT_LENGTH = 300


@dataclass(frozen=True)
class SortSpec:
    column_name: str | None
    """None sorts by the residuals of `run` at `step`."""
    is_descending: bool
    run: Run | None = None
    step: int = 0


@dataclass(frozen=True, eq=False)
class RowPage:
    """A contiguous range of view rows."""

    view_rows: range
    row_indices: Ints
    row_ids: Ints
    filtered_mask: Bools
    """The rows outside the filter of the fit."""
    excluded_mask: Bools
    selected_mask: Bools
    flagged_mask: Bools


class TableModel(QAbstractTableModel):
    """The table's columns, then the residuals. `table` lags an edit while a sort is pending."""

    about_to_change = Signal()
    contents_changed = Signal()
    """Emitted when the displayed rows or cell values have changed."""
    roles_changed = Signal()
    style_changed = Signal()
    """Emitted when roles or row markers have changed."""

    def __init__(self, session: SessionState) -> None:
        super().__init__(session)
        self._session = session
        self.table: Table = create_blank_project().table
        self.row_order: Ints | None = None
        """The table row index of each view row; None for all rows in file order."""
        self.sort_spec: SortSpec | None = None
        self.filter_text = self.filter_error = self.flag_tooltip = ""
        self.roles: dict[str | None, Role] = {}
        self._flagged_row_ids = NO_ROWS
        self._dataset: object = None
        self._row_order_job = LatestJobRunner(session.jobs, self)
        self._row_order_job.succeeded.connect(self._apply_row_order)
        session.project_opened.connect(self._reset_state)
        session.project_changed.connect(self._on_project_changed)
        session.next_estimator_changed.connect(self.style_changed)
        session.selection_changed.connect(self.style_changed)

    def sort_by_column(self, section: int, descending: bool | None) -> None:
        """Sort by column `section`, or restore the file order if `descending` is None."""
        column, session = self.get_column(section), self._session
        if descending is None:
            self.sort_spec = None
        elif column is not None:
            self.sort_spec = SortSpec(column.name, descending)
        elif self.residual_run is not None:
            self.sort_spec = SortSpec(None, descending, session.run, session.step)
        self._update_row_order()

    def get_sort_direction(self, section: int) -> bool | None:
        """Return whether column `section` sorts descending; None if it is not the sort key."""
        column, sort_spec = self.get_column(section), self.sort_spec
        if sort_spec and sort_spec.column_name == (column and column.name):
            return sort_spec.is_descending
        return None

    def set_filter(self, text: str) -> None:
        self.filter_text = text.strip()
        self._update_row_order()

    def flag_rows(self, row_ids: Ints, tooltip: str) -> None:
        """Highlight the rows of `row_ids`, and show `tooltip` for them."""
        self._flagged_row_ids, self.flag_tooltip = np.sort(row_ids), tooltip
        self.style_changed.emit()
        if "flagged" in self.filter_text.lower():
            self._update_row_order()

    @property
    def residual_run(self) -> Run | None:
        """The current run, if it was trained on this `table` object."""
        run = self._session.run
        return run if run is not None and run.design.source.table is self.table else None

    def get_column(self, section: int) -> Column | None:
        return self.table.columns[section] if 0 <= section < len(self.table.columns) else None

    def get_row_indices(self, start: int, stop: int) -> Ints:
        if self.row_order is None:
            return np.arange(start, min(stop, self.table.row_count))
        return self.row_order[start:stop]

    def get_row_ids(self, start: int, stop: int) -> Ints:
        """Return the IDs of the view rows from `start` to `stop`."""
        row_ids = self.table.row_ids
        return (
            row_ids[start:stop] if self.row_order is None else row_ids[self.row_order[start:stop]]
        )

    def find_view_rows(self, row_ids: Ints) -> Ints:
        """Return the ascending view row indices of `row_ids`, skipping filtered-out rows."""
        if self.row_order is None:
            return self.table.get_row_indices(row_ids)
        return np.flatnonzero(self.table.get_row_mask(row_ids)[self.row_order])

    def get_page(self, start: int, stop: int) -> RowPage:
        project, row_indices = self._session.project, self.get_row_indices(start, stop)
        row_ids, filtered_mask = self.table.row_ids[row_indices], np.zeros(len(row_indices), bool)
        if project and project.data.setup.where and project.table is self.table:
            with suppress(InputError):
                filtered_mask = ~compute_filter_mask(project.data)[row_indices]
        masks = (_isin_sorted(row_ids, subset) for subset in self._list_row_sets())
        view_rows = range(start, start + len(row_ids))
        return RowPage(view_rows, row_indices, row_ids, filtered_mask, *masks)

    def _list_row_sets(self) -> tuple[Ints, ...]:
        """Return the row ids of each of `ROW_SET_NAMES`."""
        project = self._session.project
        excluded_row_ids = project.data.excluded_row_ids if project else NO_ROWS
        return excluded_row_ids, self._session.selected_row_ids, self._flagged_row_ids

    def get_partitions(self, page: RowPage) -> Ints | None:
        """Return each row's `Partition` or `UNUSED` in the next run; None without a design."""
        estimator = self._session.next_estimator
        if estimator is None or estimator.design.source.table is not self.table:
            return None
        design, partitions = estimator.design, np.full(len(page.row_ids), UNUSED)
        for partition in design.partitions:
            row_indices = design.row_indices[design.get_slice(partition)]
            partitions[_isin_sorted(page.row_indices, row_indices)] = partition
        return partitions

    def format_cells(self, column: Column, row_indices: Ints) -> list[str]:
        """Return the display texts at `row_indices`, with empty strings for missing values."""
        values = column.values[row_indices].tolist()
        if column.labels is not None:
            texts = (column.format_cell(index)[:_MAX_TEXT_LENGTH] for index in row_indices)
            return [" ".join(text.splitlines()) for text in texts]
        if column.kind == "date":
            return ["" if value != value else format_date(value) for value in values]
        return list(map(infer_number_format(column).format_value, values))

    @qt_override
    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        row_count = self.table.row_count if self.row_order is None else len(self.row_order)
        return 0 if parent.isValid() else row_count

    @qt_override
    def columnCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.table.columns) + 1

    @qt_override
    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        column = self.get_column(index.column())
        return flags | Qt.ItemFlag.ItemIsEditable if column and not column.definition else flags

    @qt_override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole):
            return None
        if orientation == Qt.Orientation.Vertical:
            return "".join(str(row_id + 1) for row_id in self.get_row_ids(section, section + 1))
        column = self.get_column(section)
        return column.name if column else RESIDUAL_COLUMN_LABEL

    @qt_override
    def data(self, index: Index, role: int = 0) -> Any:
        """Return full-precision text for editors and tooltips. Painting uses `format_cells`."""
        column, roles = self.get_column(index.column()), Qt.ItemDataRole
        if column is None or role not in (roles.DisplayRole, roles.EditRole, roles.ToolTipRole):
            return None
        text = column.format_cell(int(self.get_row_indices(index.row(), index.row() + 1)[0]))
        return format_tooltip(text[:2_000]) if role == roles.ToolTipRole else text

    def _reset_state(self) -> None:
        self.sort_spec = self._dataset = None
        self.filter_text, self._flagged_row_ids = "", NO_ROWS

    def _on_project_changed(self) -> None:
        project = self._session.project
        assert project is not None
        is_new_data, roles = project.data is not self._dataset, get_column_roles(project.data)
        if project.options.is_applicable("formula") or project.terms:
            # The text determines the features. If it is invalid, keep the roles of the setup.
            with suppress(InputError):
                roles = get_column_roles(project.training_data)
        if not is_new_data and roles == self.roles:
            return
        self._dataset, self.roles = project.data, roles
        self.roles_changed.emit()
        if is_new_data:
            self._update_order(project.table)
        self.style_changed.emit()

    def _update_order(self, table: Table) -> None:
        if self._is_row_order_valid(table):
            self._apply_row_order((table, self.row_order, ""))
        elif table is not self.table or self._row_order_job.is_busy or self.filter_text:
            self.sort_spec = _update_sort_spec(self.sort_spec, self.table, table)
            self._update_row_order()

    def _is_row_order_valid(self, table: Table) -> bool:
        """Return whether `table` has the same rows and sort column as the current table."""
        name = self.sort_spec.column_name if self.sort_spec else None
        if name is None or self.filter_text or self._row_order_job.is_busy or table is self.table:
            return False
        has_same_rows = table.row_ids is self.table.row_ids and name in table.column_names
        return has_same_rows and self.table.get_column(name) is table.get_column(name)

    def _update_row_order(self) -> None:
        project, sort_spec, text = self._session.project, self.sort_spec, self.filter_text
        assert project is not None
        table = project.table
        if sort_spec is None and not text:
            self._row_order_job.cancel_tasks()
            self._apply_row_order((table, None, ""))
            return
        row_ids_by_keyword = dict(zip(ROW_SET_NAMES, self._list_row_sets(), strict=True))
        self._row_order_job.submit_task(
            lambda _: _filter_and_sort_rows(table, sort_spec, text, row_ids_by_keyword)
        )

    def _apply_row_order(self, result: tuple[Table, Ints | None, str]) -> None:
        table, order, self.filter_error = result
        row_count = table.row_count if order is None else len(order)
        is_reshaped = (row_count, len(table.columns)) != (self.rowCount(), len(self.table.columns))
        self.about_to_change.emit()
        if is_reshaped:
            self.beginResetModel()
        self.table, self.row_order = table, order
        if is_reshaped:
            self.endResetModel()
        self.contents_changed.emit()


def _isin_sorted(values: Ints, sorted_values: Ints) -> Bools:
    if not len(sorted_values):
        return np.zeros(len(values), bool)
    indices = np.searchsorted(sorted_values, values)
    mask: Bools = sorted_values.take(indices, mode="clip") == values
    return mask


def _update_sort_spec(
    sort_spec: SortSpec | None, old_table: Table, new_table: Table
) -> SortSpec | None:
    """Return `sort_spec` for `new_table`: renamed with its column, or None if that was deleted."""
    if sort_spec is None or sort_spec.column_name in new_table.column_names:
        return sort_spec
    if sort_spec.run is not None:
        return sort_spec if sort_spec.run.design.source.table is new_table else None
    values = next((c.values for c in old_table.columns if c.name == sort_spec.column_name), None)
    return next(
        (replace(sort_spec, column_name=c.name) for c in new_table.columns if c.values is values),
        None,
    )


def _filter_and_sort_rows(
    table: Table, sort_spec: SortSpec | None, filter_text: str, row_ids_by_keyword: dict[str, Ints]
) -> tuple[Table, Ints | None, str]:
    """Return `table`, the row order and the filter error. An invalid filter hides no rows."""
    order: Ints | None = None
    error_message = ""
    try:
        if filter_text:
            order = np.flatnonzero(evaluate_filter(table, filter_text, row_ids_by_keyword))
    except InputError as error:
        error_message = str(error)
        with suppress(InputError):  # The fit's filter also accepts expressions, such as `a > b`.
            order, error_message = np.flatnonzero(evaluate_condition(table, filter_text)), ""
    if sort_spec is not None:
        if sort_spec.run is None:
            key = table.get_column(sort_spec.column_name or "")
        else:
            residuals = get_fit_result(sort_spec.run, sort_spec.step).compute_table_residuals(
                slice(None)
            )
            key = Column(RESIDUAL_COLUMN_NAME, "number", residuals)
        order = sort_row_indices(key, sort_spec.is_descending, order)
    return table, order, error_message
