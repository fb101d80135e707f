"""A field for an expression, with completion of names and an underline for errors."""

import re
from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QTextCharFormat, QTextCursor, QTextOption
from PySide6.QtWidgets import QCompleter, QPlainTextEdit, QTextEdit

from regstudio.expression.tokens import ExpressionError, quote_column_name
from regstudio.gui.overrides import qt_override
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import set_style_role

_MAX_LINE_COUNT = 6
_MAX_COMPLETION_COUNT = 50
_POPUP_OFFSET = 8
"""In pixels, so that the completions do not cover the underline of an error."""
_TRAILING_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*\Z")
_RETURN_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class ExpressionEdit(QPlainTextEdit):
    """One logical line that wraps and grows in height, since expressions exceed a panel's width.

    It completes nothing until `set_completions` is called. Tab accepts the first completion, and
    Return one that was chosen with the arrow keys. Ctrl+Space lists them all.
    """

    return_pressed = Signal()

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        set_style_role(self, "field")
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().documentLayout().documentSizeChanged.connect(self._update_height)
        self._update_height()
        self._completions: list[str] = []
        self._completion_model = QStringListModel(self)
        self.completer = QCompleter(self._completion_model, self)
        self.completer.setWidget(self)
        self.completer.activated.connect(self._insert_completion)

    def set_completions(self, column_names: Iterable[str], function_names: Iterable[str]) -> None:
        self._completions = [
            *map(quote_column_name, column_names),
            *(f"{name}(" for name in function_names),
        ]

    def highlight_error(self, error: ExpressionError | None) -> None:
        """Underline the characters of `error`, or remove the underline."""
        selections = []
        if error is not None:
            selection: Any = QTextEdit.ExtraSelection()
            selection.cursor, text = self.textCursor(), self.toPlainText()
            start, end = (_count_code_units(text[:offset]) for offset in (error.start, error.end))
            selection.cursor.setPosition(start)
            selection.cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            selection.format.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
            selection.format.setUnderlineColor(get_theme().get_color("error"))
            selection.format.setBackground(get_theme().get_color("error", 0.2))
            selections.append(selection)
        self.setExtraSelections(selections)

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, popup = event.key(), self._get_visible_popup()
        is_chosen = popup is not None and popup.currentIndex().isValid()
        if popup is not None and (key == Qt.Key.Key_Tab or (key in _RETURN_KEYS and is_chosen)):
            row = max(popup.currentIndex().row(), 0)
            self._insert_completion(self._completion_model.stringList()[row])
        elif popup is not None and key == Qt.Key.Key_Escape:
            popup.hide()
        elif key in _RETURN_KEYS:
            self._show_completions([])
            self.return_pressed.emit()
        elif key == Qt.Key.Key_Space and event.modifiers() == Qt.KeyboardModifier.ControlModifier:
            self._show_completions(self._match_completions(self._get_typed_word()))
        else:
            super().keyPressEvent(event)
            if event.text() or popup is not None:
                word = self._get_typed_word()
                matches = self._match_completions(word) if word else []
                self._show_completions([] if matches == [word] else matches)

    @qt_override
    def focusNextPrevChild(self, is_forward: bool) -> bool:
        """Leave Tab to `keyPressEvent` while completions are shown."""
        return self._get_visible_popup() is None and super().focusNextPrevChild(is_forward)

    def _get_visible_popup(self) -> Any:
        popup = self.completer.popup() if self._completions else None
        return popup if popup is not None and popup.isVisible() else None

    def _get_typed_word(self) -> str:
        """Return the part of a name before the cursor, or "" inside quotation marks."""
        cursor = self.textCursor()
        cursor.setPosition(0, QTextCursor.MoveMode.KeepAnchor)
        text = re.sub(r"""'[^']*'|"[^"]*\"""", " ", cursor.selectedText())
        match = None if "'" in text or '"' in text else _TRAILING_WORD.search(text)
        return match[0] if match else ""

    def _match_completions(self, word: str) -> list[str]:
        prefix = word.casefold()
        matches = [
            text for text in self._completions if text.lstrip('"').casefold().startswith(prefix)
        ]
        return matches[:_MAX_COMPLETION_COUNT]

    def _show_completions(self, texts: list[str]) -> None:
        if not texts:
            if popup := self._get_visible_popup():
                popup.hide()
            return
        self._completion_model.setStringList(texts)
        if popup := self.completer.popup():
            set_style_role(popup, "completions")
        rect = self.cursorRect().translated(0, _POPUP_OFFSET)
        rect.setWidth(max(map(self.fontMetrics().horizontalAdvance, texts)) + 48)
        self.completer.complete(rect)

    def _insert_completion(self, text: str) -> None:
        self._show_completions([])
        cursor = self.textCursor()
        start = cursor.position() - _count_code_units(self._get_typed_word())
        cursor.setPosition(start, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(text)
        self.setTextCursor(cursor)

    def _update_height(self) -> None:
        line_count = min(max(round(self.document().size().height()), 1), _MAX_LINE_COUNT)
        self.setFixedHeight(line_count * self.fontMetrics().lineSpacing() + 14)
        if line_count < _MAX_LINE_COUNT:
            self.verticalScrollBar().setValue(0)


def _count_code_units(text: str) -> int:
    """Return the length of `text` in UTF-16 code units, the unit of Qt's text positions."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
