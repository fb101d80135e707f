"""The title of a pane, which opens the menu of panes."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton, QStyle, QStyleOptionButton

from regstudio.gui.overrides import qt_override


class TitleButton(QPushButton):
    """A button that elides its text if its card is narrower than the title row."""

    def get_elided_text(self) -> str:
        if (missing_width := self.sizeHint().width() - self.width()) <= 0:
            return self.text()
        metrics, flags = self.fontMetrics(), Qt.TextFlag.TextShowMnemonic
        width = metrics.size(flags, self.text()).width() - missing_width
        return metrics.elidedText(self.text(), Qt.TextElideMode.ElideRight, width, flags)

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOptionButton()
        self.initStyleOption(option)
        option.text = self.get_elided_text()
        with QPainter(self) as painter:
            self.style().drawControl(QStyle.ControlElement.CE_PushButton, option, painter, self)
