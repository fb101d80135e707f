"""A label for text that changes every frame, which wraps between its parts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import create_label, format_tooltip

_MAX_TEXT_LENGTH = 2_000
_MAX_EXPANDED_LINE_COUNT = 8
_ELLIPSIS = " …"


class TextFormat(NamedTuple):
    font_scale: float
    max_line_count: int


def wrap_parts(
    parts: Sequence[str], metrics: QFontMetrics, line_widths: Sequence[int]
) -> tuple[list[str], bool]:
    """Return at most one line per entry of `line_widths`, and whether they contain all `parts`.

    Each part includes its trailing spaces. Only a part wider than its line is split, at spaces.
    """
    pending, lines = list(reversed(parts)), []
    for width in line_widths:
        line: list[str] = []
        while pending:
            if metrics.horizontalAdvance(("".join(line) + pending[-1]).rstrip()) <= width:
                line.append(pending.pop())
            elif line:
                break
            elif len(words := re.findall(r"\S+\s*", part := pending.pop())) > 1:
                pending += reversed(words)
            else:
                line.append(metrics.elidedText(part, Qt.TextElideMode.ElideRight, width))
        lines.append("".join(line).rstrip())
        if not pending:
            return lines, True
    while line and metrics.horizontalAdvance("".join(line).rstrip() + _ELLIPSIS) > width:
        line.pop()
    return [*lines[:-1], "".join(line).rstrip() + _ELLIPSIS], False


class WrappedLabel(QWidget):
    """Until `reset_layout`, the format only advances, and within it the height only grows.

    A text that changes with the step therefore does not resize its neighbors back and forth.
    """

    layout_changed = Signal()

    def __init__(self, role: str, break_pattern: str, formats: Sequence[TextFormat]) -> None:
        """Break lines where `break_pattern` matches, in the first of `formats` that fits."""
        super().__init__()
        self.lines: list[str] = []
        self.is_complete = True
        """Whether `lines` contain the entire text."""
        self._break_pattern, self._formats = re.compile(break_pattern), formats
        self._text, self._format_index, self._is_expanded = "", 0, False
        self._corner_widget: QWidget | None = None
        self._style_label = create_label(role=role)
        self._style_label.setParent(self)
        self._style_label.hide()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        get_theme().changed.connect(self.reset_layout)

    def get_text(self) -> str:
        return self._text

    def set_text(self, text: str, tooltip: str = "") -> None:
        if text != self._text:
            self._text = text
            self.setToolTip(format_tooltip(tooltip or text))
            self.setAccessibleName(text)
            self._lay_out_text()

    def set_corner_widget(self, widget: QWidget) -> None:
        """Shorten the first line by the width of `widget`, which overlaps the top right corner."""
        self._corner_widget = widget
        widget.installEventFilter(self)

    def set_expanded(self, is_expanded: bool) -> None:
        """Allow more lines than the last format does."""
        self._is_expanded = is_expanded
        self.reset_layout()

    def reset_layout(self) -> None:
        self._format_index = 0
        self._lay_out_text(can_shrink=True)

    @qt_override
    def eventFilter(self, watched: object, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._lay_out_text()
        return False

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.reset_layout()

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
        with QPainter(self) as painter:
            painter.setFont(self._create_font())
            painter.setPen(self._style_label.palette().color(self._style_label.foregroundRole()))
            top, height = 0, self._measure_first_line_height()
            for line in self.lines:
                painter.drawText(QRect(0, top, self.width(), height), flags, line)
                top, height = top + height, painter.fontMetrics().height()

    def _create_font(self) -> QFont:
        """Return the font of the current format, but no smaller than the unscaled body font."""
        font, scale = QFont(self._style_label.font()), self._formats[self._format_index].font_scale
        min_point_size = self.font().pointSizeF() / get_theme().scale
        font.setPointSizeF(max(scale * font.pointSizeF(), min_point_size))
        return font

    def _measure_first_line_height(self) -> int:
        font = self._style_label.font() if self._corner_widget else self._create_font()
        return QFontMetrics(font).height() + 2

    def _lay_out_text(self, can_shrink: bool = False) -> None:
        self._style_label.ensurePolished()
        parts = self._break_pattern.split(self._text[:_MAX_TEXT_LENGTH])
        corner_width = self._corner_widget.width() if self._corner_widget else 0
        previous_index = self._format_index
        while True:
            metrics = QFontMetrics(self._create_font())
            is_last_format = self._format_index == len(self._formats) - 1
            line_count = self._formats[self._format_index].max_line_count
            if is_last_format and self._is_expanded:
                line_count = _MAX_EXPANDED_LINE_COUNT
            first_width = self.width() - (corner_width and corner_width + metrics.height())
            line_widths = [first_width, *[self.width()] * (line_count - 1)]
            self.lines, self.is_complete = wrap_parts(parts, metrics, line_widths)
            if self.is_complete or is_last_format:
                break
            self._format_index += 1
        height = self._measure_first_line_height() + (len(self.lines) - 1) * metrics.height()
        if can_shrink or self._format_index > previous_index or height > self.minimumHeight():
            self.setFixedHeight(height)
        self.update()
        self.layout_changed.emit()
