"""Tab order by layout position, and key handling for the control focused by Tab."""

from collections.abc import Iterator
from functools import cmp_to_key
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QSlider,
    QWidget,
)

from regstudio.gui.overrides import qt_override

_WIDGET_TYPES_BY_KEY: dict[int, tuple[type[QWidget], ...]] = {
    Qt.Key.Key_Space: (QAbstractButton, QComboBox, QAbstractItemView),
    Qt.Key.Key_Home: (QSlider, QAbstractItemView),
    Qt.Key.Key_End: (QSlider, QAbstractItemView),
}
"""The timeline's shortcut keys, and the widget types that need them for keyboard operation."""
_NO_FOCUS = Qt.FocusPolicy.NoFocus


class KeyboardNavigation(QObject):
    """An event filter, installed on each top-level window when it first receives the focus."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._is_tab_pressed = self._is_focused_by_tab = False
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)

    @qt_override
    def eventFilter(self, window: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride:
            return False
        assert isinstance(event, QKeyEvent) and isinstance(window, QWidget)
        self._is_tab_pressed = event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
        if self._is_tab_pressed:
            # Qt's default tab order is creation order, but forms and panes are rebuilt.
            for first, second in pairwise(iterate_focusable_widgets(window)):
                QWidget.setTabOrder(first, second)
        elif self._is_focused_by_tab and isinstance(
            window.focusWidget(), _WIDGET_TYPES_BY_KEY.get(event.key(), ())
        ):
            event.accept()
            return True
        return False

    def _on_focus_changed(self, previous: QWidget | None, current: QWidget | None) -> None:
        if previous is not None and current is not None:
            self._is_focused_by_tab, self._is_tab_pressed = self._is_tab_pressed, False
        if current is not None:
            current.window().installEventFilter(self)


def recover_focus(window: QWidget) -> bool:
    """Move the focus from a hidden or disabled widget to its nearest usable container.

    Qt would give it to the next control, where Space or a digit would overwrite a setting.
    Returns whether the focus moved.
    """
    widget = window.focusWidget()
    if widget is None or _is_usable(widget):
        return False
    while not _is_usable(widget) or widget.focusPolicy() != _NO_FOCUS or widget.focusProxy():
        if (parent := widget.parentWidget()) is None:
            break
        widget = parent
    widget.setFocus()
    return True


def focus_first_child(window: QWidget) -> bool:
    """If a container has the focus, move it to its first control. Returns whether it moved."""
    container = window.focusWidget()
    if container is None or container.focusPolicy() != _NO_FOCUS:
        return False
    first = next(filter(_is_usable, iterate_focusable_widgets(container)), None)
    if first is not None:
        first.setFocus(Qt.FocusReason.TabFocusReason)
    return first is not None


def _is_usable(widget: QWidget) -> bool:
    return widget.isVisible() and widget.isEnabled()


def iterate_focusable_widgets(widget: QWidget) -> Iterator[QWidget]:
    """Yield the widgets under `widget` that accept tab focus, in reading order."""
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and widget.focusProxy() is None:
        yield widget
        return
    children = (
        child
        for child in widget.children()
        if isinstance(child, QWidget) and child.isVisible() and not child.isWindow()
    )
    for child in sorted(children, key=cmp_to_key(_compare_reading_order)):
        yield from iterate_focusable_widgets(child)


def _compare_reading_order(first: QWidget, second: QWidget) -> int:
    first_rect, second_rect = first.geometry(), second.geometry()
    is_same_row = (
        first_rect.top() < second_rect.bottom() and second_rect.top() < first_rect.bottom()
    )
    return (
        first_rect.left() - second_rect.left()
        if is_same_row
        else first_rect.top() - second_rect.top()
    )
