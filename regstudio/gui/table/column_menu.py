"""The column menu: sort, filter, role, transform, reference level, kind and name."""

from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from regstudio.data import role_editing
from regstudio.data.encoding import count_levels
from regstudio.data.label_order import sort_labels
from regstudio.data.setup import Dataset
from regstudio.data.table import KIND_LABELS, Column, Kind
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.computed_dialog import ComputedColumnDialog
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.labels import KIND_TITLES
from regstudio.gui.table.model import TableModel
from regstudio.gui.widgets import escape_mnemonics
from regstudio.i18n import gettext
from regstudio.project import edits
from regstudio.project.computed_edits import add_date_part

_ROLE_LABELS: dict[role_editing.Role, str] = {
    "target": gettext("Target"),
    "feature": gettext("Feature"),
    "weights": gettext("Row weights"),
    "errors": gettext("Errors of the target (weights of 1/σ²)"),
    "trials": gettext("Trials, whose successes the target counts"),
    "exposure": gettext("Exposure of a count"),
    "split": gettext("Split: train, validation, test"),
    "cluster": gettext("Clusters of related rows"),
    "unused": gettext("Unused"),
}
_TRANSFORM_LABELS = {
    None: gettext("None"),
    "log": gettext("Logarithm"),
    "sqrt": gettext("Square root"),
}
_DATE_PART_LABELS = {
    "year": gettext("Year"),
    "month": gettext("Month"),
    "day": gettext("Day of the month"),
    "weekday": gettext("Weekday"),
    "hour": gettext("Hour"),
}
_MAX_LISTED_LEVELS = 60


def add_menu_action(
    menu: QMenu,
    name: str,
    text: str,
    on_triggered: Callable[[], object],
    is_checked: bool | None = None,
) -> None:
    action = menu.addAction(escape_mnemonics(text[:80]))
    action.setObjectName(name)
    action.setCheckable(is_checked is not None)
    action.setChecked(bool(is_checked))
    action.triggered.connect(lambda: on_triggered())


class ColumnMenu(QObject):
    filter_requested = Signal(str)
    """Emitted with a condition to append to the filter."""
    family_requested = Signal()
    roles_added = Signal(QMenu, str)
    """Emitted with the menu and the column name, so that features can append their entries."""

    def __init__(
        self, session: SessionState, model: TableModel, editor: TableEditor, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._session, self._model, self._editor, self._parent = session, model, editor, parent
        self._submenus: list[QMenu] = []

    def populate_menu(self, menu: QMenu, section: int) -> None:
        while self._submenus:
            self._submenus.pop().deleteLater()
        menu.clear()
        model, column, project = self._model, self._model.get_column(section), self._session.project
        sort_direction = model.get_sort_direction(section)
        for action_name, text, descending in (
            ("sort_ascending", gettext("Sort ascending"), False),
            ("sort_descending", gettext("Sort descending"), True),
        ):
            add_menu_action(
                menu,
                action_name,
                text,
                partial(model.sort_by_column, section, descending),
                sort_direction is descending,
            )
            menu.actions()[-1].setEnabled(bool(column or model.residual_run))
        if model.sort_spec is not None:
            add_menu_action(
                menu,
                "clear_sort",
                gettext("Back to file order"),
                partial(model.sort_by_column, section, None),
            )
        if column is None or project is None or column.name not in project.table.column_names:
            return
        name = column.name
        operator = ">" if column.labels is None else "="
        add_menu_action(
            menu,
            "filter",
            gettext("Filter…"),
            partial(self.filter_requested.emit, f"{name} {operator} "),
        )
        if column.missing_count:
            add_menu_action(
                menu,
                "show_missing",
                gettext("Show missing"),
                partial(self.filter_requested.emit, f"{name} is missing"),
            )
        menu.addSeparator()
        self._add_role_menus(menu, project.data, column)
        self.roles_added.emit(menu, name)
        kind_menu = self._add_submenu(menu, "type", gettext("Type"))
        for kind in get_args(Kind):
            edit = partial(edits.cast_column, name=name, kind=kind)
            label = gettext("Make {name} a {kind}", name=name, kind=KIND_LABELS[kind])
            on_triggered = partial(self._editor.submit_edit, label, edit)
            add_menu_action(kind_menu, kind, KIND_TITLES[kind], on_triggered, kind == column.kind)
        menu.addSeparator()
        self._add_computed_actions(menu, column)
        add_menu_action(
            menu,
            "rename",
            gettext("Rename “{name}”…", name=name[:40]),
            partial(self._prompt_for_name, gettext("Rename the column"), name),
        )
        delete_edit = partial(edits.delete_column, name=name)
        add_menu_action(
            menu,
            "delete",
            gettext("Delete “{name}”", name=name[:40]),
            partial(self._editor.submit_edit, gettext("Delete {name}", name=name), delete_edit),
        )

    def add_column(self) -> None:
        self._prompt_for_name(gettext("Add a column"), None)

    def show_computed_dialog(self, column: Column | None = None) -> None:
        """Edit the definition of `column`, or add a computed column."""
        ComputedColumnDialog(self._session, self._model, self._editor, column, self._parent).open()

    def _add_computed_actions(self, menu: QMenu, column: Column) -> None:
        if column.kind == "date":
            part_menu = self._add_submenu(menu, "date_part", gettext("Add a part of the date"))
            for part, text in _DATE_PART_LABELS.items():
                edit = partial(add_date_part, name=column.name, part=part)
                label = gettext("Compute {name}", name=part)
                on_triggered = partial(self._editor.submit_edit, label, edit)
                add_menu_action(part_menu, part, text, on_triggered)
        if column.definition:
            on_edit = partial(self.show_computed_dialog, column)
            add_menu_action(menu, "edit_definition", gettext("Edit the definition…"), on_edit)
        add_menu_action(
            menu, "add_computed_column", gettext("Add computed column…"), self.show_computed_dialog
        )

    def _add_submenu(self, menu: QMenu, name: str, title: str) -> QMenu:
        submenu = menu.addMenu(title)
        submenu.menuAction().setObjectName(name)
        self._submenus.append(submenu)
        return submenu

    def _add_role_menus(self, menu: QMenu, data: Dataset, column: Column) -> None:
        name, apply_setup = column.name, self._editor.apply_setup
        role_menu = self._add_submenu(menu, "role", gettext("Use as"))
        current_role = self._model.roles.get(name, "unused")
        for role in role_editing.list_allowed_roles(column, current_role):
            add_menu_action(
                role_menu,
                role,
                _ROLE_LABELS[role],
                partial(self._set_role, name, role),
                role == current_role,
            )
        if current_role == "target":
            add_menu_action(menu, "family", gettext("Family and link…"), self.family_requested.emit)
        if column.kind == "number":
            transform_menu, setup = (
                self._add_submenu(menu, "transform", gettext("Transform (for every model)")),
                data.setup,
            )
            current = "log" if name in setup.log else "sqrt" if name in setup.sqrt else None
            for transform, text in _TRANSFORM_LABELS.items():
                new_setup = role_editing.with_transform(setup, name, transform)
                on_triggered = partial(
                    apply_setup, gettext("Transform {name}", name=name), new_setup
                )
                add_menu_action(
                    transform_menu, transform or "none", text, on_triggered, transform == current
                )
        if column.kind == "category" and current_role == "feature":
            level_menu = self._add_submenu(menu, "reference_level", gettext("Reference level"))
            estimator = self._session.next_estimator
            variables = estimator.design.variables if estimator else ()
            levels = next((v.levels for v in variables if v.column == name), ())
            for level in sort_labels(levels[:2_000]) or _get_most_frequent_levels(column):
                on_triggered = partial(self._set_reference_level, name, level)
                add_menu_action(level_menu, level, level, on_triggered, (level,) == levels[:1])

    def _set_role(self, name: str, role: role_editing.Role) -> None:
        assert self._session.project is not None
        setup = role_editing.with_role(self._session.project.data, name, role)
        self._editor.apply_setup(gettext("Change the role of {name}", name=name), setup)

    def _set_reference_level(self, name: str, level: str) -> None:
        assert self._session.project is not None
        setup = role_editing.with_reference(self._session.project.data, name, level)
        self._editor.apply_setup(gettext("Change the reference of {name}", name=name), setup)

    def _prompt_for_name(self, title: str, old_name: str | None) -> None:
        dialog = QInputDialog(self._parent)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle(title)
        dialog.setLabelText(gettext("Name"))
        dialog.setTextValue(old_name or "")
        dialog.textValueSelected.connect(partial(_add_or_rename_column, self._editor, old_name))
        dialog.open()


def _add_or_rename_column(editor: TableEditor, old_name: str | None, new_name: str) -> None:
    if old_name is None:
        editor.submit_edit(gettext("Add a column"), partial(edits.add_column, name=new_name))
    else:
        editor.submit_edit(
            gettext("Rename {name}", name=old_name),
            partial(edits.rename_column, old_name=old_name, new_name=new_name),
        )


def _get_most_frequent_levels(column: Column) -> list[str]:
    """Return the most frequent levels of `column`, for when no design lists its levels."""
    assert column.labels is not None
    counts = count_levels(column)
    level_indices = np.argsort(-counts)[: min(_MAX_LISTED_LEVELS, np.count_nonzero(counts))]
    return sort_labels(column.labels.gather(level_indices))
