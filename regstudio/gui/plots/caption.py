"""The caption of a pane, which wraps instead of being elided."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.theme import get_theme

_TEXT_FLAGS = Qt.AlignmentFlag.AlignLeft | Qt.TextFlag.TextWordWrap
_MAX_TEXT_LENGTH = 400
_FONT_SCALE = 0.9


class CaptionLabel(QWidget):
    """A label whose owner sets its height. Unlike in `QLabel`, a new text triggers no relayout."""

    def __init__(self) -> None:
        super().__init__()
        self._text = ""
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def get_text(self) -> str:
        return self._text

    def set_text(self, text: str) -> None:
        self._text = text
        self.setAccessibleName(text)
        self.update()

    def measure_text(self, width: int) -> QRect:
        """Return the bounding rectangle of the text when it is wrapped at `width` pixels."""
        return QFontMetrics(self._create_font()).boundingRect(
            0, 0, max(width, 1), 0, _TEXT_FLAGS, self._text[:_MAX_TEXT_LENGTH]
        )

    def measure_line_width(self) -> int:
        """Return the width of the text on a single line."""
        return QFontMetrics(self._create_font()).horizontalAdvance(self._text)

    def _create_font(self) -> QFont:
        font = QFont(self.font())
        font.setPointSizeF(_FONT_SCALE * font.pointSizeF())
        return font

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        flags = _TEXT_FLAGS | Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            painter.setFont(self._create_font())
            painter.setPen(get_theme().get_color("muted"))
            painter.drawText(self.rect(), flags, self._text[:_MAX_TEXT_LENGTH])
