"""The dialog that adds or edits a computed column, with a live preview."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from regstudio.data.column_expressions import FUNCTION_NAMES
from regstudio.data.computed import check_defined_rows
from regstudio.data.table import Column
from regstudio.errors import InputError
from regstudio.expression.tokens import ExpressionError
from regstudio.gui.expression_editor import ExpressionEdit
from regstudio.gui.forms import FieldLabel, create_form_layout
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.labels import format_column_kind
from regstudio.gui.table.model import TableModel
from regstudio.gui.widgets import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    describe_widget,
    set_object_names,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.project.computed_edits import set_computed_column, suggest_column_name
from regstudio.project.project import Project

_DEBOUNCE_MS = 150
_PREVIEW_ROW_COUNT = 6
_MAX_PREVIEW_SOURCE_COUNT = 4
_WIDTH_IN_CHARACTERS = 76
_EXAMPLES = (
    "price/area    log1p(count)    age >= 65    month(date)",
    "if(x > 0, 'yes', 'no')    bin(age, 18, 65)    recode(town, 'Ely', 'east', 'other')",
)
"""Expression syntax, which is the same in every language."""


@dataclass(frozen=True)
class _Preview:
    texts: tuple[str, str]
    """The name and the expression that were evaluated."""
    columns: tuple[Column, ...] = ()
    """The sources, and then the result. Empty if the definition is invalid."""
    error: InputError | None = None
    """With `columns`, the error of a row in which the result is undefined."""


def _compute_preview(project: Project, texts: tuple[str, str], old_name: str | None) -> _Preview:
    try:
        table = set_computed_column(project, *texts, old_name).table
    except InputError as error:
        return _Preview(texts, error=error)
    column = table.columns[project.table.column_names.index(old_name) if old_name else -1]
    columns = (*map(table.get_column, column.source_names[:_MAX_PREVIEW_SOURCE_COUNT]), column)
    try:
        check_defined_rows(table, [column.name], np.ones(table.row_count, bool))
    except InputError as error:
        return _Preview(texts, columns, error)
    return _Preview(texts, columns)


class ComputedColumnDialog(QDialog):
    """Edits the definition of `column`, or adds a column if it is None."""

    def __init__(
        self,
        session: SessionState,
        model: TableModel,
        editor: TableEditor,
        column: Column | None,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._session, self._model, self._editor = session, model, editor
        self._old_name = column.name if column else None
        self._preview: _Preview | None = None
        self._is_accept_pending = False
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(
            gettext("Edit computed column") if column else gettext("Add computed column")
        )
        self.name_edit = describe_widget(
            QLineEdit(self._old_name or suggest_column_name(model.table, "computed")),
            gettext("Name"),
        )
        self.expression_edit = describe_widget(ExpressionEdit(), gettext("Expression"))
        self.expression_edit.setPlaceholderText(gettext("Type a name, or press Ctrl+Space"))
        self.expression_edit.set_completions(
            (name for name in model.table.column_names if name != self._old_name), FUNCTION_NAMES
        )
        self.status_label = create_label(role="muted", word_wrap=True)
        self.status_label.setMinimumSize(
            _WIDTH_IN_CHARACTERS * self.fontMetrics().averageCharWidth(),
            3 * self.fontMetrics().lineSpacing(),
        )
        self.status_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.preview_table = self._create_preview_table()
        self.accept_button = create_button(
            gettext("Apply") if column else gettext("Add"), "", self.accept, "primary"
        )
        set_object_names(computed_dialog=self, computed_accept_button=self.accept_button)
        form = create_form_layout()
        form.addRow(FieldLabel(gettext("Name")), self.name_edit)
        form.addRow(FieldLabel(gettext("Expression")), self.expression_edit)
        form.addRow("", create_label("\n".join(_EXAMPLES), "muted"))
        buttons = create_hbox(
            None, create_button(gettext("Cancel"), "", self.reject), self.accept_button
        )
        items = (form, (self.preview_table, 1), self.status_label, buttons)
        self.setLayout(create_vbox(*items, spacing=10, margin=14))
        self.accept_button.setDefault(True)

        self._preview_job = LatestJobRunner(session.jobs, self)
        self._preview_job.succeeded.connect(self._show_preview)
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._request_preview)
        self.name_edit.textChanged.connect(self._restart_debounce)
        self.expression_edit.textChanged.connect(self._restart_debounce)
        self.expression_edit.return_pressed.connect(self.accept)
        self.finished.connect(self._preview_job.cancel_tasks)
        session.project_closing.connect(self.reject)
        if column and column.definition:
            self.expression_edit.insertPlainText(column.definition.text)
            self.expression_edit.setFocus()
        else:
            self.name_edit.selectAll()

    @qt_override
    def accept(self) -> None:
        """Apply the definition, once the preview of the current texts has shown it to be valid."""
        if self._preview is None or self._preview.texts != self._get_texts():
            self._is_accept_pending = True
            self._request_preview()
        elif self._preview.columns:
            name, expression = self._preview.texts
            edit = partial(
                set_computed_column, name=name, expression=expression, old_name=self._old_name
            )
            self._editor.submit_edit(gettext("Compute {name}", name=name), edit)
            super().accept()
        else:
            self.expression_edit.setFocus()

    def _create_preview_table(self) -> QTableWidget:
        table = describe_widget(QTableWidget(), gettext("Preview"))
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        row_height = self.fontMetrics().height() + 6
        table.verticalHeader().setDefaultSectionSize(row_height)
        table.verticalHeader().hide()
        table.setFixedHeight((_PREVIEW_ROW_COUNT + 2) * row_height)
        return table

    def _get_texts(self) -> tuple[str, str]:
        return self.name_edit.text(), self.expression_edit.toPlainText()

    def _restart_debounce(self) -> None:
        self._is_accept_pending = False
        self._debounce_timer.start()

    def _request_preview(self) -> None:
        self._debounce_timer.stop()
        project, texts, old_name = self._session.project, self._get_texts(), self._old_name
        assert project is not None
        self._preview_job.submit_task(lambda _: _compute_preview(project, texts, old_name))

    def _show_preview(self, preview: _Preview) -> None:
        if preview.texts != self._get_texts():
            return
        self._preview, error, text = preview, preview.error, preview.texts[1]
        # An error may instead belong to the expression of a dependent column.
        if isinstance(error, ExpressionError) and error.text.split() == text.split():
            indent = len(text) - len(text.lstrip())
            self.expression_edit.highlight_error(
                ExpressionError(error.reason, error.start + indent, error.end + indent)
            )
            status = error.reason
        else:
            self.expression_edit.highlight_error(None)
            status = str(error) if error else format_column_kind(preview.columns[-1])
        self.status_label.setText(status if text.strip() or self._is_accept_pending else "")
        set_style_role(self.status_label, "error" if error else "muted")
        self._show_columns(preview.columns)
        if self._is_accept_pending:
            self._is_accept_pending = False
            self.accept()

    def _show_columns(self, columns: tuple[Column, ...]) -> None:
        table = self.preview_table
        table.setEnabled(bool(columns))
        if not columns:
            return  # The last valid preview stays, dimmed, while the expression is being typed.
        row_indices = np.arange(min(len(columns[0].values), _PREVIEW_ROW_COUNT))
        table.setRowCount(len(row_indices))
        table.setColumnCount(len(columns))
        table.setHorizontalHeaderLabels([column.name for column in columns])
        for section, column in enumerate(columns):
            for row, text in enumerate(self._model.format_cells(column, row_indices)):
                item = QTableWidgetItem(text or "–")
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                table.setItem(row, section, item)
