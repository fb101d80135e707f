"""PageDown and PageUp, the keys of a presenter's clicker: they step a lesson or else the run."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QPlainTextEdit, QScrollArea, QSlider, QTextEdit

from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.gui.overrides import qt_override
from regstudio.gui.presentation import PresentationFeature
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext

_PAGING_WIDGET_TYPES = (QAbstractItemView, QPlainTextEdit, QScrollArea, QSlider, QTextEdit)
"""The widget types that keep both keys while they have the focus, except in a presentation."""


class ClickerFeature(QObject):
    def __init__(
        self, window: MainWindow, lessons: LessonsFeature, presentation: PresentationFeature
    ) -> None:
        super().__init__(window)
        self._window, self._lessons, self._presentation = window, lessons, presentation
        for name, text, slot, shortcut in (
            ("next_step", gettext("Next step of the lesson or run"), self._step_forward, "PgDown"),
            ("previous_step", gettext("Previous step"), self._step_backward, "PgUp"),
        ):
            window.menus.add_action("timeline", name, text, slot, shortcut, window.has_project)
        window.installEventFilter(self)

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or self._presentation.is_active:
            return False
        assert isinstance(event, QKeyEvent)
        is_overridden = event.key() in (Qt.Key.Key_PageDown, Qt.Key.Key_PageUp) and isinstance(
            self._window.focusWidget(), _PAGING_WIDGET_TYPES
        )
        if is_overridden:
            event.accept()
        return is_overridden

    def _step_forward(self) -> None:
        if self._lessons.controller.lesson is not None:
            self._lessons.move_by_steps(1)
        elif self._window.has_run():
            self._window.player.step_forward()

    def _step_backward(self) -> None:
        if self._lessons.controller.lesson is not None:
            self._lessons.move_by_steps(-1)
        elif self._window.has_run():
            self._window.player.step_backward()
