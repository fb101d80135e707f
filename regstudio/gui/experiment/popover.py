"""A popup with an options form and a confirm button, anchored to a widget."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from regstudio.gui.forms import OptionsForm
from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import (
    SPACING,
    Card,
    create_button,
    create_label,
    create_vbox,
    set_label_text,
)
from regstudio.options import Options


class Popover(Card):
    """Enter confirms the input. Escape or a click outside closes the popup."""

    confirmed = Signal()

    def __init__(
        self, anchor: QWidget, option_names: Sequence[str], button_text: str, tooltip: str
    ) -> None:
        super().__init__()
        self.setParent(anchor.window(), Qt.WindowType.Popup)
        self.setProperty("floating", True)
        self._anchor = anchor
        self.options = Options()
        self.title_label = create_label(role="heading", word_wrap=True)
        self.note_label = create_label(role="muted", word_wrap=True)
        self.form = OptionsForm(option_names)
        self.error_label = create_label(role="error", word_wrap=True)
        self.confirm_button = create_button(button_text, tooltip, self._confirm_input, "primary")
        self.setLayout(
            create_vbox(
                self.title_label,
                self.note_label,
                self.form,
                self.error_label,
                self.confirm_button,
                margin=12,
            )
        )
        self.form.edited.connect(self._set_options)

    def show_form(self, title: str, note: str, options: Options, focused_option: str) -> None:
        self.title_label.setText(title)
        set_label_text(self.note_label, note)
        # Discard uncommitted text from the previous time that the popup was shown.
        self.form.show_options(Options())
        self._set_options(options)
        self.show()
        self.form.editors[focused_option].setFocus(Qt.FocusReason.TabFocusReason)

    def show_error(self, reason: str) -> None:
        set_label_text(self.error_label, reason)
        self._update_geometry()

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._confirm_input()
        else:
            super().keyPressEvent(event)

    def _set_options(self, options: Options) -> None:
        self.options = options
        self.form.show_options(options)
        self.show_error("")

    def _confirm_input(self) -> None:
        if self.form.commit_input():
            self.confirmed.emit()
        else:
            self._update_geometry()

    def _update_geometry(self) -> None:
        """Position the popup below its anchor, or above it if it would overflow the window."""
        layout, form_layout, window = self.layout(), self.form.layout(), self._anchor.window()
        assert layout is not None and form_layout is not None
        form_layout.activate()
        layout.activate()
        width = 19 * self.fontMetrics().height()
        self.setFixedSize(width, layout.totalHeightForWidth(width))
        anchor = self._anchor if self._anchor.isVisible() else window
        anchor_position = anchor.mapToGlobal(QPoint(0, 0))
        y_below = (
            anchor_position.y() + (anchor.height() if anchor is self._anchor else 0) + SPACING // 2
        )
        fits_below = y_below + self.height() <= window.geometry().bottom()
        left = min(anchor_position.x(), window.geometry().right() - width - SPACING)
        self.move(
            left, y_below if fits_below else anchor_position.y() - self.height() - SPACING // 2
        )
