"""Debounced editors that apply their text while it is typed, to update the curve preview."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QBoxLayout, QLineEdit, QMenu, QPlainTextEdit, QPushButton

from regstudio.errors import InputError
from regstudio.expression.tokens import ExpressionError, quote_column_name
from regstudio.figures.row_points import create_feature_choice
from regstudio.figures.scene import PaneSettings
from regstudio.gui.expression_editor import ExpressionEdit
from regstudio.gui.forms import OptionEditor, create_default_editor
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    create_hbox,
    create_vbox,
    describe_widget,
    escape_mnemonics,
    set_style_role,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.models.formula.bounds import parse_bounds
from regstudio.models.formula.options import (
    FormulaOptions,
    build_symbol_table,
    parse_start_names,
    read_formula,
)
from regstudio.models.formula.templates import CURVE_TEMPLATES, CurveTemplate
from regstudio.options import Option
from regstudio.project.project import Project
from regstudio.training.settings import parse_initial_values

_DEBOUNCE_MS = 200
_MAX_LISTED_COLUMNS = 60


class FormulaFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._session = window.session
        window.model_panel.editor_factories |= dict.fromkeys(
            ("formula", "start", "bounds"), self._create_editor
        )

    def _create_editor(self, option: Option) -> OptionEditor:
        project = self._session.project
        if project is None or not isinstance(project.options, FormulaOptions):
            return create_default_editor(option)
        editor_class = FormulaEditor if option.name == "formula" else _ParameterValuesEditor
        return editor_class(option, self._session)


class _DebouncedEditor(OptionEditor):
    def __init__(
        self, option: Option, control: QLineEdit | QPlainTextEdit, session: SessionState
    ) -> None:
        super().__init__(option, control)
        self._session = session
        self.debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self.debounce_timer.timeout.connect(self.edited)
        control.setPlaceholderText(option.placeholder)

    def _get_project_and_options(self) -> tuple[Project, FormulaOptions]:
        project = self._session.project
        assert project is not None
        options = project.options_by_model.get("formula", FormulaOptions())
        assert isinstance(options, FormulaOptions)
        return project, options


class _ParameterValuesEditor(_DebouncedEditor):
    """The editor of the `start` or `bounds` option."""

    def __init__(self, option: Option, session: SessionState) -> None:
        self._line_edit = QLineEdit()
        super().__init__(option, self._line_edit, session)
        self._line_edit.textEdited.connect(self._restart_debounce)
        self._line_edit.editingFinished.connect(self.edited)

    def get_value(self) -> str:
        text, (project, options) = self._line_edit.text().strip(), self._get_project_and_options()
        if text and self.option.name == "bounds":
            parse_bounds(text, read_formula(project.data, options).parameters)
        elif text:
            # `start` may also name a column, which makes it a parameter of a later formula.
            parameter_names = read_formula(project.data, options).parameters
            parse_initial_values(
                text,
                [*parameter_names, *(parse_start_names(text) & set(project.table.column_names))],
            )
        return text

    def show_value(self, value: str) -> None:
        if self._line_edit.text().strip() != value:
            self._line_edit.setText(value)

    def _restart_debounce(self) -> None:
        self.debounce_timer.start()


class FormulaEditor(_DebouncedEditor):
    is_full_width = True

    def __init__(self, option: Option, session: SessionState) -> None:
        self.text_edit = ExpressionEdit()
        super().__init__(option, self.text_edit, session)
        self.text_edit.setPlaceholderText(
            gettext("Type a formula: {example}", example="a*exp(-b*x) + c")
        )
        self.curves_button = _create_menu_button(
            gettext("Curves"), gettext("Common curves, which find their own starting values.")
        )
        self.columns_button = _create_menu_button(
            gettext("Columns"), gettext("Write a column's name into the formula.")
        )
        for curve in CURVE_TEMPLATES:
            self.curves_button.menu().addAction(f"{curve.title}\t{curve.formula}").setData(curve)
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.removeWidget(self.text_edit)
        layout.addLayout(
            create_vbox(
                self.text_edit,
                create_hbox(self.curves_button, self.columns_button, spacing=4),
                spacing=4,
            )
        )

        self.text_edit.textChanged.connect(self._restart_debounce)
        self.text_edit.return_pressed.connect(self.edited)
        self.curves_button.menu().triggered.connect(self._apply_curve)
        self.columns_button.menu().aboutToShow.connect(self._populate_columns_menu)
        self.columns_button.menu().triggered.connect(self._insert_column)
        session.project_changed.connect(self._revalidate_formula)

    def get_value(self) -> str:
        self.debounce_timer.stop()
        text, (project, options) = self.text_edit.toPlainText(), self._get_project_and_options()
        self.text_edit.highlight_error(None)
        try:
            read_formula(project.data, options.with_values(formula=text))
        except ExpressionError as error:
            self.text_edit.highlight_error(error)
            raise InputError(error.reason) from error
        return text.strip()

    def show_value(self, value: str) -> None:
        if self.text_edit.toPlainText().strip() != value:
            self.text_edit.setPlainText(value)

    def _restart_debounce(self) -> None:
        self.debounce_timer.start()

    def _revalidate_formula(self) -> None:
        """Parse an invalid formula again, since editing `start` or the features may fix it."""
        if self.text_edit.extraSelections():
            self.debounce_timer.start()

    def _apply_curve(self, action: QAction) -> None:
        project, options = self._get_project_and_options()
        curve: CurveTemplate = action.data()
        try:
            feature = self._choose_feature(project, options)
        except InputError as error:
            self._session.messages.show_error(error)
            return
        text = curve.format_for_column(feature, project.table.column_names)
        options = options.with_values(formula=text, start="", bounds="")
        self._session.apply_edit(
            gettext("Choose a curve"), project.with_model(project.model, options)
        )
        self.show_value(text)

    def _choose_feature(self, project: Project, options: FormulaOptions) -> str:
        """Return the Fit pane's default feature if it is numeric, else the first numeric one."""
        numeric_features = build_symbol_table(project.data, options).numeric_features
        next_estimator = self._session.next_estimator
        default_feature = (
            create_feature_choice(next_estimator.design, PaneSettings())[0].value
            if next_estimator
            else ""
        )
        return default_feature if default_feature in numeric_features else numeric_features[0]

    def _populate_columns_menu(self) -> None:
        project, menu = self._get_project_and_options()[0], self.columns_button.menu()
        menu.clear()
        estimator = self._session.next_estimator
        target = estimator.design.target.column if estimator else None
        column_names = [
            column.name
            for column in project.table.columns
            if column.labels is None and column.name != target
        ]
        for name in column_names[:_MAX_LISTED_COLUMNS]:
            menu.addAction(escape_mnemonics(name)).setData(name)

    def _insert_column(self, action: QAction) -> None:
        self.text_edit.insertPlainText(quote_column_name(action.data()))
        self.text_edit.setFocus()


def _create_menu_button(text: str, tooltip: str) -> QPushButton:
    button = describe_widget(set_style_role(QPushButton(text), "picker"), text, tooltip)
    button.setMenu(QMenu(button))
    return button
