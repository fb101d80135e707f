"""The table's menu entries and button that add interactions, squares, logarithms and splines."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from regstudio.data import term_editing
from regstudio.data.effects import Component, Effect
from regstudio.data.term_parser import MAX_INTERACTION_ORDER
from regstudio.expression.tree import ColumnReference, create_call
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.column_menu import add_menu_action
from regstudio.gui.table.panel import DataPanel
from regstudio.gui.terms.panel import format_effect_label
from regstudio.gui.widgets import create_button
from regstudio.i18n import gettext
from regstudio.models.polynomial import TermOptions
from regstudio.project.project import Project
from regstudio.project.shared_terms import parse_valid_terms
from regstudio.project.term_edits import EffectsEdit, edit_effects

_MAX_LISTED_COLUMNS = 60


class TermActions(QObject):
    def __init__(self, session: SessionState, data_panel: DataPanel) -> None:
        super().__init__(data_panel)
        self._session, self._model, self._editor = session, data_panel.model, data_panel.editor
        self._grid, sheet = data_panel.sheet.grid, data_panel.sheet
        self._submenus: list[QMenu] = []
        self.interaction_button = create_button(
            gettext("Add interaction"),
            gettext("Add the product of the selected columns to the model's terms."),
            self._add_selected_interaction,
        )
        self.interaction_button.setObjectName("add_interaction")
        self.interaction_button.hide()
        sheet.footer_layout.insertWidget(1, self.interaction_button)
        sheet.column_menu.roles_added.connect(self._extend_column_menu)
        sheet.row_menu_populated.connect(self._add_selection_action)
        self._grid.column_selection_changed.connect(self._update_button)
        self._grid.column_header.selection_changed.connect(self._update_button)
        session.project_changed.connect(self._update_button)

    def submit_edit(self, label: str, edit: EffectsEdit) -> None:
        """Apply `edit` to the effects of the current model, as one undo step."""
        estimator = self._session.next_estimator
        design = estimator.design if estimator else None
        self._editor.submit_edit(label, partial(edit_effects, edit=edit, design=design))

    def list_candidate_names(self) -> list[str]:
        """Return the columns that can be in a term; none if the model takes no terms."""
        project, roles = self._session.project, self._model.roles
        if project is None or not isinstance(project.options, TermOptions):
            return []
        names = (column.name for column in project.table.columns if column.kind != "text")
        return [name for name in names if roles.get(name, "feature") == "feature"]

    def _list_selected_names(self) -> list[str]:
        """Return the selected candidate columns, or none unless they can form an interaction."""
        names, sections = self._grid.column_header.selected_names, self._grid.selected_columns
        if not names and sections is not None and len(self._session.selected_row_ids):
            names = self._model.table.column_names[sections.start : sections.stop]
        if len(names) < 2:
            return []
        candidate_names = set(self.list_candidate_names())
        selected_names = [name for name in names if name in candidate_names]
        return selected_names if 2 <= len(selected_names) <= MAX_INTERACTION_ORDER else []

    def _update_button(self) -> None:
        self.interaction_button.setVisible(bool(self._list_selected_names()))

    def _add_selected_interaction(self) -> None:
        if names := self._list_selected_names():
            self._add_interaction(names)
            self._grid.column_header.clear_selection()

    def _add_interaction(self, names: Sequence[str]) -> None:
        label = gettext("Add interaction {term}", term=":".join(names))
        self.submit_edit(label, partial(term_editing.with_interaction, names=names))

    def _add_selection_action(self, menu: QMenu) -> None:
        if names := self._list_selected_names():
            text = gettext("Add interaction {term}", term=":".join(names))
            add_menu_action(menu, "add_interaction", text, self._add_selected_interaction)

    def _extend_column_menu(self, menu: QMenu, name: str) -> None:
        while self._submenus:
            self._submenus.pop().deleteLater()
        project, candidate_names = self._session.project, self.list_candidate_names()
        if project is None or name not in candidate_names:
            return
        if project.table.get_column(name).kind != "category":
            terms_menu = self._add_submenu(menu, "terms", gettext("Terms (for linear models)"))
            self._populate_terms_menu(terms_menu, project, name)
        if other_names := [other for other in candidate_names if other != name]:
            submenu = self._add_submenu(menu, "interaction", gettext("Add interaction with"))
            for other in other_names[:_MAX_LISTED_COLUMNS]:
                add_menu_action(
                    submenu, other, other, partial(self._add_interaction, (name, other))
                )
        self._add_selection_action(menu)

    def _add_submenu(self, menu: QMenu, name: str, title: str) -> QMenu:
        submenu = menu.addMenu(title)
        self._submenus.append(submenu)
        submenu.menuAction().setObjectName(name)
        return submenu

    def _populate_terms_menu(self, menu: QMenu, project: Project, name: str) -> None:
        effects, setup = parse_valid_terms(project.terms, project.data) or (), project.data.setup
        current, column = term_editing.find_main_component(effects, name), ColumnReference(name)
        square = Effect(((current, 2),))
        if not current.spline_df:
            label = gettext("Add {term}", term=format_effect_label(project, square))
            edit = partial(term_editing.with_square, name=name)
            add_menu_action(menu, "square", label, partial(self.submit_edit, label, edit))
            menu.actions()[-1].setEnabled(square not in effects)
            menu.addSeparator()
        components = {
            "plain": Component(column),
            "log": Component(create_call("log", column)),
            "spline": Component(column, term_editing.DEFAULT_SPLINE_DF),
        }
        if name in setup.log or project.table.get_column(name).kind == "date":
            del components["log"]
        for action_name, component in components.items():
            if component != current:
                label = gettext(
                    "Replace {old_term} with {term}",
                    old_term=format_effect_label(project, Effect.from_components([current])),
                    term=format_effect_label(project, Effect.from_components([component])),
                )
                replace_edit = partial(term_editing.with_main_component, component=component)
                on_triggered = partial(self.submit_edit, label, replace_edit)
                add_menu_action(menu, action_name, label, on_triggered)
