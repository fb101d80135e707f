"""A wrapping list of labels, each with a button that removes it."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import (
    create_hbox,
    create_icon_button,
    create_label,
    format_tooltip,
    set_style_role,
)
from regstudio.i18n import gettext

_SPACING = 4
_TEXT_MARGIN = 7


class Chip(QFrame):
    removal_requested = Signal(object)
    """Carries this chip."""

    def __init__(self, text: str, parent: QWidget) -> None:
        super().__init__(parent)
        set_style_role(self, "notice")
        self.text, self._label = text, create_label(text)
        self.remove_button = create_icon_button(
            "close", gettext("Remove {term}", term=text), self._request_removal
        )
        self.remove_button.setIconSize(QSize(11, 11))
        self.setToolTip(format_tooltip(text))
        layout = create_hbox(self._label, self.remove_button, spacing=1)
        layout.setContentsMargins(_TEXT_MARGIN, 2, 2, 2)
        self.setLayout(layout)

    def fit_width(self, max_width: int) -> None:
        """Resize the chip to its text, which is elided if the chip would exceed `max_width`."""
        text_width = max_width - self.remove_button.sizeHint().width() - 2 * _TEXT_MARGIN
        metrics = self._label.fontMetrics()
        self._label.setText(metrics.elidedText(self.text, Qt.TextElideMode.ElideMiddle, text_width))
        self.adjustSize()

    def _request_removal(self) -> None:
        self.removal_requested.emit(self)


class ChipList(QWidget):
    removal_requested = Signal(int)
    """Carries the index of the chip."""

    def __init__(self) -> None:
        super().__init__()
        self.chips: list[Chip] = []

    def set_texts(self, texts: Sequence[str]) -> None:
        if list(texts) == [chip.text for chip in self.chips]:
            return
        previous_chips, self.chips = self.chips, [Chip(text, self) for text in texts]
        for chip in self.chips:
            chip.removal_requested.connect(self._on_removal_requested)
            chip.show()
        for index, chip in enumerate(previous_chips):
            if chip.remove_button.hasFocus() and self.chips:
                self.chips[min(index, len(self.chips) - 1)].remove_button.setFocus()
            chip.hide()
            chip.deleteLater()
        self._arrange_chips()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_chips()

    @qt_override
    def event(self, event: QEvent) -> bool:
        # A chip posts this event when its size hint changes, as with the font.
        if event.type() == QEvent.Type.LayoutRequest:
            self._arrange_chips()
        return super().event(event)

    def _arrange_chips(self) -> None:
        left = top = bottom = 0
        for chip in self.chips:
            chip.fit_width(self.width())
            if left and left + chip.width() > self.width():
                left, top = 0, bottom + _SPACING
            chip.move(left, top)
            left, bottom = left + chip.width() + _SPACING, top + chip.height()
        self.setFixedHeight(bottom)

    def _on_removal_requested(self, chip: Chip) -> None:
        if chip in self.chips:
            self.removal_requested.emit(self.chips.index(chip))
