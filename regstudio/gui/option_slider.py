"""The slider of a numeric option. A drag, by mouse or keys, is either finished or cancelled."""

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QHideEvent, QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QSlider, QStyle

from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import describe_widget
from regstudio.i18n import gettext
from regstudio.options import Option
from regstudio.slider_scale import SliderScale

_KEY_TIMEOUT_MS = 600
"""A keyboard drag finishes this long after the last key release."""
_CONFIRM_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class OptionSlider(QSlider):
    value_dragged = Signal(object)
    drag_finished = Signal(object)
    """Carries the last value of `value_dragged`."""
    drag_cancelled = Signal()

    def __init__(self, option: Option) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        assert option.slider is not None
        self.option, self.scale = option, option.slider
        self.dragged_value: float | None = None
        """None unless a drag has moved the slider."""
        self._grab_offset: float | None = None
        """The pointer's distance from the handle's center, while the left button drags it."""
        self._key_timer = QTimer(self, singleShot=True, interval=_KEY_TIMEOUT_MS)
        self._key_timer.timeout.connect(self.finish_drag)
        self.setObjectName(f"{option.name}_slider")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        describe_widget(
            self,
            gettext("{option} slider", option=option.label),
            gettext("Drag, or press the arrow keys. Releasing trains; Esc cancels."),
        )
        # Keys and assistive technology trigger actions, whereas `setValue` does not.
        self.actionTriggered.connect(self._on_action_triggered)

    def show_value(self, scale: SliderScale, value: float) -> None:
        """Set the range and the handle's position, except during a drag."""
        if self.dragged_value is None and self._grab_offset is None:
            self.scale = scale
            self.setRange(*scale.position_range)
            self.setSingleStep(scale.key_step)
            self.setPageStep(scale.key_step * (10 if scale.is_log else 5))
            self.setValue(scale.to_position(value))

    def finish_drag(self) -> None:
        if (value := self._end_drag()) is not None:
            self.drag_finished.emit(value)

    def cancel_drag(self) -> None:
        if self._end_drag() is not None:
            self.drag_cancelled.emit()

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._key_timer.stop()
            offset = event.position().x() - self._map_position_to_x(self.value())
            is_on_handle = abs(offset) <= self._handle_width / 2
            self._grab_offset = offset if is_on_handle else 0
            if not is_on_handle:
                self._drag_to_pointer(event)

    @qt_override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._drag_to_pointer(event)

    @qt_override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.finish_drag()

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.dragged_value is not None and event.key() == Qt.Key.Key_Escape:
            self.cancel_drag()
        elif self.dragged_value is not None and event.key() in _CONFIRM_KEYS:
            self.finish_drag()
        else:
            super().keyPressEvent(event)
            if event.isAccepted():
                self._key_timer.stop()

    @qt_override
    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._start_key_timer()
        super().keyReleaseEvent(event)

    @qt_override
    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() == Qt.Key.Key_Escape
            and self.dragged_value is not None
        ):
            event.accept()
            return True
        return super().event(event)

    @qt_override
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore `event`, so that the enclosing panel scrolls instead."""
        event.ignore()

    @qt_override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.finish_drag() if self._grab_offset is None else self.cancel_drag()

    @qt_override
    def hideEvent(self, event: QHideEvent) -> None:
        self.cancel_drag()

    @property
    def _handle_width(self) -> int:
        return self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, self)

    def _map_position_to_x(self, position: int) -> int:
        span = self.width() - self._handle_width
        offset = QStyle.sliderPositionFromValue(self.minimum(), self.maximum(), position, span)
        return offset + self._handle_width // 2

    def _drag_to_pointer(self, event: QMouseEvent) -> None:
        if self._grab_offset is None:
            return
        x = round(event.position().x() - self._grab_offset)
        if x != self._map_position_to_x(self.value()):
            offset, span = x - self._handle_width // 2, self.width() - self._handle_width
            self._drag_to_position(
                QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), offset, span)
            )

    def _on_action_triggered(self) -> None:
        self._drag_to_position(self.sliderPosition())
        self._start_key_timer()

    def _start_key_timer(self) -> None:
        if self.dragged_value is not None and self._grab_offset is None:
            self._key_timer.start()

    def _drag_to_position(self, position: int) -> None:
        if position == self.value():
            return
        self.setValue(position)
        if (value := self.scale.to_value(position)) != self.dragged_value:
            self.dragged_value = value
            self.value_dragged.emit(value)

    def _end_drag(self) -> float | None:
        """Reset the state of the drag, and return its last value."""
        self._key_timer.stop()
        value, self.dragged_value, self._grab_offset = self.dragged_value, None, None
        return value
