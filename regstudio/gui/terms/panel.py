"""The stated terms in the model panel: chips, and a text field with its error message."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QWidget

from regstudio.data.effects import Effect, format_effects
from regstudio.data.encoding import list_transformed_columns
from regstudio.data.roles import get_current_roles
from regstudio.errors import InputError
from regstudio.expression.catalog import FUNCTIONS
from regstudio.expression.tokens import ExpressionError
from regstudio.gui.expression_editor import ExpressionEdit
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.terms.chips import ChipList
from regstudio.gui.widgets import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    describe_widget,
    set_label_text,
    set_object_names,
)
from regstudio.i18n import gettext
from regstudio.models.polynomial import TermOptions
from regstudio.options import get_declared_options
from regstudio.project.project import Project
from regstudio.project.term_edits import parse_project_terms, set_terms

_VALIDATION_DELAY_MS = 600


def format_effect_label(project: Project, effect: Effect) -> str:
    """Return the text of `effect`, with unquoted column names and their transforms."""
    transforms = list_transformed_columns(project.data.setup)
    labels = {name: f"{transform}({name})" for transform, name in transforms}
    return effect.format_text({name: labels.get(name, name) for name in effect.columns})


class TermsPanel(QWidget):
    """Hidden unless terms are stated. Typed text is applied on Return, focus loss or Train."""

    error_shown = Signal()

    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._session, self._terms = session, ""
        self._effects: tuple[Effect, ...] = ()
        self._is_text_requested = False
        self._outdated_error: InputError | None = None
        """The preparation error of earlier terms, which the session keeps until its job ends."""
        option = get_declared_options(TermOptions)["terms"]
        self.chip_list = ChipList()
        self.constant_label = create_label(
            gettext("No terms: the intercept alone."), "muted", word_wrap=True
        )
        self.text_edit = describe_widget(ExpressionEdit(), option.label, option.help)
        self.text_edit.setPlaceholderText("a*b + log(c) + spline(d, 4)")
        self.error_label = create_label(role="error", word_wrap=True)
        self.clear_button = create_button(
            gettext("Back to plain features"),
            gettext("Drop these terms, and keep their columns as features."),
            self._clear_terms,
            "link",
        )
        set_object_names(terms=self.text_edit, clear_terms=self.clear_button)
        items = (self.chip_list, self.constant_label, self.text_edit, self.error_label)
        self.setLayout(create_vbox(*items, create_hbox(self.clear_button, None), spacing=4))
        self.hide()

        self._validation_timer = QTimer(self, singleShot=True, interval=_VALIDATION_DELAY_MS)
        self._validation_timer.timeout.connect(self._update_error)
        self.text_edit.textChanged.connect(self._on_text_changed)
        self.text_edit.return_pressed.connect(self.commit_input)
        self.text_edit.installEventFilter(self)
        self.chip_list.removal_requested.connect(self._remove_effect)
        session.project_closing.connect(self._reset_state)
        session.project_changed.connect(self._show_project)
        session.next_estimator_changed.connect(self._update_error)

    @property
    def _typed_text(self) -> str:
        return " ".join(self.text_edit.toPlainText().splitlines())

    @property
    def _is_text_modified(self) -> bool:
        return self._typed_text.strip() != self._terms.strip()

    @property
    def _is_completing(self) -> bool:
        popup = self.text_edit.completer.popup()
        return popup is not None and popup.isVisible()

    def focus_text(self) -> None:
        """Show the text field, with the cursor at its end."""
        self._is_text_requested = True
        self.text_edit.show()
        self.text_edit.setFocus()
        self.text_edit.moveCursor(self.text_edit.textCursor().MoveOperation.End)

    def commit_input(self) -> bool:
        """Apply the typed text, and return whether it is valid. Empty text removes the terms."""
        project = self._session.project
        if project is None or not self._terms or not self._is_text_modified:
            return True
        try:
            edited = set_terms(project, self._typed_text.strip())
        except ExpressionError:
            self._update_error()
            return False
        self._session.apply_edit(gettext("Change the terms"), edited)
        return True

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFocusEvent) and event.lostFocus():
            reasons = Qt.FocusReason
            if event.reason() not in (reasons.PopupFocusReason, reasons.ActiveWindowFocusReason):
                # Deferred, because the focus also moves while the project is being changed.
                QTimer.singleShot(0, self, self.commit_input)
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            is_escape = event.key() == Qt.Key.Key_Escape
            if is_escape and not self._is_completing:
                self.text_edit.setPlainText(self._terms)
                self._update_error()
        return False

    def _reset_state(self) -> None:
        self._terms, self._is_text_requested = "", False

    def _show_project(self) -> None:
        project = self._session.project
        assert project is not None
        if project.terms != self._terms:
            self._terms, self._outdated_error = project.terms, self._session.preparation_error
            if self._typed_text != self._terms:
                self.text_edit.setPlainText(self._terms)
                self.text_edit.moveCursor(self.text_edit.textCursor().MoveOperation.End)
        self.setVisible(bool(self._terms))
        if not self._terms:
            self._is_text_requested = False
            return
        is_valid = self._find_syntax_error(self._terms) is None
        self._effects = parse_project_terms(project, self._terms) if is_valid else ()
        self.chip_list.set_texts([format_effect_label(project, e) for e in self._effects])
        self.chip_list.setVisible(bool(self._effects))
        self.constant_label.setVisible(is_valid and not self._effects)
        target = get_current_roles(project.table, project.data.setup)[0]
        names = [c.name for c in project.table.columns if c.kind != "text" and c.name != target]
        self.text_edit.set_completions(names, sorted(["spline", *FUNCTIONS]))
        self._update_error()

    def _on_text_changed(self) -> None:
        self.text_edit.highlight_error(None)
        self._validation_timer.start()

    def _find_syntax_error(self, text: str) -> ExpressionError | None:
        try:
            if text.strip() and self._session.project is not None:
                parse_project_terms(self._session.project, text)
        except ExpressionError as error:
            return error
        return None

    def _update_error(self) -> None:
        """Show the error of the typed text or, once that is applied, an error in its data."""
        self._validation_timer.stop()
        if not self._terms or self._is_completing:
            return
        error = self._find_syntax_error(self._typed_text)
        data_error = self._session.preparation_error
        is_current = data_error is not self._outdated_error and not self._is_text_modified
        if isinstance(data_error, ExpressionError) and is_current:
            error = error or data_error
        self.text_edit.highlight_error(error)
        set_label_text(self.error_label, error.reason if error else "")
        self._is_text_requested |= error is not None
        self.text_edit.setVisible(self._is_text_requested)
        if error is not None:
            self.error_shown.emit()

    def _remove_effect(self, index: int) -> None:
        project, effect = self._session.project, self._effects[index]
        assert project is not None
        text = format_effects(other for other in self._effects if other != effect)
        # Written out, terms such as (a + b + …)*g can exceed the length limit.
        if error := self._find_syntax_error(text):
            self._session.messages.show_message(error.reason, is_warning=True)
            return
        label = gettext("Remove {term}", term=format_effect_label(project, effect))
        self._session.apply_edit(label, set_terms(project, text))

    def _clear_terms(self) -> None:
        assert self._session.project is not None
        self._session.apply_edit(
            gettext("Back to plain features"), set_terms(self._session.project, "")
        )
