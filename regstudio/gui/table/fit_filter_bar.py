"""The controls that turn the table's filter into the fit's, and that show the fit's filter."""

from functools import partial

from PySide6.QtWidgets import QWidget

from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.model import ROW_SET_NAMES, TableModel
from regstudio.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_vbox,
    set_object_names,
)
from regstudio.i18n import gettext
from regstudio.project.computed_edits import set_row_filter


class FitFilterBar(QWidget):
    """Hidden unless the table or the fit has a filter."""

    def __init__(self, session: SessionState, model: TableModel, editor: TableEditor) -> None:
        super().__init__()
        self._session, self._model, self._editor = session, model, editor
        self._condition = ""
        self.apply_button = create_button(
            gettext("Fit only these rows"),
            gettext("Make this filter the rule for the rows that are fitted."),
            self._apply_table_filter,
        )
        self.rule_label = ElidedLabel()
        self.edit_button = create_button(
            gettext("Edit"),
            gettext("Put the rule in the filter field, to see its rows or to change it."),
            self._edit_condition,
            "link",
        )
        self.remove_button = create_button(
            gettext("Remove"), gettext("Fit every row again."), self._remove_condition, "link"
        )
        set_object_names(
            fit_filter_button=self.apply_button,
            edit_fit_filter_button=self.edit_button,
            remove_fit_filter_button=self.remove_button,
        )
        self._rule_row = QWidget()
        self._rule_row.setLayout(
            create_hbox((self.rule_label, 1), self.edit_button, self.remove_button, spacing=4)
        )
        self.setLayout(create_vbox(create_hbox(self.apply_button, None), self._rule_row, spacing=4))
        self.hide()
        model.contents_changed.connect(self._update_controls)
        session.project_changed.connect(self._update_controls)

    def _update_controls(self) -> None:
        project, model = self._session.project, self._model
        previous_condition = self._condition
        self._condition = condition = (project and project.data.setup.where) or ""
        is_applicable = 0 < model.rowCount() < model.table.row_count
        is_applicable &= model.filter_text not in ("", condition)
        self.apply_button.setVisible(is_applicable)
        self.rule_label.set_text(gettext("Fitting where {text}", text=condition))
        self._rule_row.setVisible(bool(condition))
        self.setVisible(is_applicable or bool(condition))
        if previous_condition != condition == model.filter_text != "":
            model.set_filter("")  # All rows are shown again, and those outside the rule are dimmed.

    def _apply_table_filter(self) -> None:
        edit = partial(set_row_filter, text=self._model.filter_text, row_set_names=ROW_SET_NAMES)
        self._editor.submit_edit(gettext("Fit only these rows"), edit)

    def _edit_condition(self) -> None:
        self._model.set_filter(self._condition)

    def _remove_condition(self) -> None:
        self._editor.submit_edit(gettext("Fit every row"), partial(set_row_filter, text=""))
