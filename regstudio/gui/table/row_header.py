"""The vertical header: each row's checkbox, number and marker."""

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QHeaderView, QToolTip

from regstudio.data.partitions import UNUSED, Partition
from regstudio.gui.overrides import qt_override
from regstudio.gui.table.model import RowPage, TableModel
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import format_tooltip
from regstudio.i18n import gettext

_PARTITION_TOOLTIPS = {
    UNUSED: gettext("Dropped: a value is missing, or no training row has its category."),
    Partition.TRAIN: gettext("A training row."),
    Partition.VALIDATION: gettext("A validation row."),
    Partition.TEST: gettext("A test row."),
}
_PARTITION_MARKERS = {
    UNUSED: ("×", "negative"),
    Partition.VALIDATION: ("V", "validation"),
    Partition.TEST: ("T", "test"),
}


def paint_row_backgrounds(
    painter: QPainter, page: RowPage, header: QHeaderView, width: int
) -> None:
    """Paint alternating row colors, and highlight selected and flagged rows."""
    height, get_color = header.defaultSectionSize(), get_theme().get_color
    top = header.sectionViewportPosition(page.view_rows.start) if page.view_rows else 0
    for index, row in enumerate(page.view_rows):
        role = (
            "notice" if page.selected_mask[index] else "warning" if page.flagged_mask[index] else ""
        )
        if role or row % 2:
            painter.fillRect(0, top + index * height, width, height, get_color(role or "stripe"))


class RowHeader(QHeaderView):
    checkbox_toggled = Signal(int)
    """Emitted with the view row whose checkbox was clicked."""
    selection_dragged = Signal(QMouseEvent, bool)
    """Emitted with a mouse event on a row number, and whether it is a press."""

    def __init__(self, model: TableModel) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._model = model
        self._is_selecting = False
        self.setAccessibleName(gettext("Rows"))

    def get_visible_page(self) -> RowPage:
        first = max(self.logicalIndexAt(0), 0)
        return self._model.get_page(first, first + self.height() // self.defaultSectionSize() + 2)

    def get_checkbox_rect(self, row: int) -> QRect:
        size = self.fontMetrics().height() - 3
        top = self.sectionViewportPosition(row) + (self.defaultSectionSize() - size) // 2
        return QRect(3, top, size, size)

    @qt_override
    def sizeHint(self) -> QSize:
        table, metrics = self._model.table, self.fontMetrics()
        digit_count = max(len(str(table.source_row_count + table.added_row_count)), 2)
        return QSize(2 * metrics.height() + metrics.horizontalAdvance("0") * digit_count + 6, 0)

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        page, get_color = self.get_visible_page(), get_theme().get_color
        partitions, line_height = self._model.get_partitions(page), self.fontMetrics().height()
        alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), get_color("paper"))
            paint_row_backgrounds(painter, page, self, self.width())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            for index, row in enumerate(page.view_rows):
                checkbox_rect, is_flagged = self.get_checkbox_rect(row), page.flagged_mask[index]
                is_excluded = page.excluded_mask[index]
                if is_excluded or not page.filtered_mask[index]:
                    _paint_checkbox(painter, QRectF(checkbox_rect), not is_excluded)
                text_rect = QRect(
                    0,
                    checkbox_rect.top() - 3,
                    self.width() - line_height + 1,
                    checkbox_rect.height() + 6,
                )
                painter.setPen(get_color("negative" if is_flagged else "muted"))
                painter.drawText(text_rect, alignment, str(page.row_ids[index] + 1))
                marker = (
                    None if partitions is None else _PARTITION_MARKERS.get(int(partitions[index]))
                )
                marker = ("!", "negative") if is_flagged else marker
                if marker and not (page.excluded_mask[index] or page.filtered_mask[index]):
                    painter.setPen(get_color(marker[1]))
                    painter.drawText(
                        text_rect.adjusted(0, 0, line_height - 3, 0), alignment, marker[0]
                    )

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self.logicalIndexAt(round(event.position().y()))
        if row < 0 or event.button() != Qt.MouseButton.LeftButton:
            return
        page = self._model.get_page(row, row + 1)
        has_checkbox = page.excluded_mask[0] or not page.filtered_mask[0]
        is_on_number = event.position().x() > self.get_checkbox_rect(row).right() + 3
        self._is_selecting = is_on_number or not has_checkbox
        if self._is_selecting:
            self.selection_dragged.emit(event, True)
        else:
            self.checkbox_toggled.emit(row)

    @qt_override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    @qt_override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_selecting:
            self.selection_dragged.emit(event, False)

    @qt_override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_selecting = False

    @qt_override
    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        if (row := self.logicalIndexAt(event.pos())) >= 0:
            QToolTip.showText(event.globalPos(), format_tooltip(self.get_row_tooltip(row)), self)
        return True

    def get_row_tooltip(self, row: int) -> str:
        page = self._model.get_page(row, row + 1)
        if page.excluded_mask[0]:
            return gettext("Excluded. Tick the box to put the row back.")
        if page.filtered_mask[0]:
            return gettext("Not fitted: the row is outside the fit's filter.")
        partitions = self._model.get_partitions(page)
        lines = (
            "" if partitions is None else _PARTITION_TOOLTIPS[int(partitions[0])],
            self._model.flag_tooltip if page.flagged_mask[0] else "",
            gettext("Untick the box to take the row out of the fit."),
        )
        return "\n".join(filter(None, lines))


def _paint_checkbox(painter: QPainter, rect: QRectF, is_checked: bool) -> None:
    """Paint a checkbox. Only the unchecked state is emphasized, since few rows are excluded."""
    painter.setPen(get_theme().get_color("border" if is_checked else "error"))
    painter.setBrush(get_theme().get_color("paper"))
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), 3, 3)
    if is_checked:
        painter.setPen(QPen(get_theme().get_color("accent"), 1.5))
        vertices = ((0.25, 0.52), (0.43, 0.7), (0.75, 0.32))
        painter.drawPolyline([rect.topLeft() + QPointF(x, y) * rect.width() for x, y in vertices])
