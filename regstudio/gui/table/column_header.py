"""The horizontal header: each column's name, role, histogram, kind and missing count."""

from weakref import WeakKeyDictionary

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFont,
    QFontMetrics,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QHeaderView, QToolTip

from regstudio.arrays import Ints
from regstudio.data.computed import format_definition
from regstudio.data.profile import MAX_BIN_COUNT, ColumnProfile, compute_profile
from regstudio.data.role_editing import Role
from regstudio.data.table import Column
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.labels import format_column_kind
from regstudio.gui.table.model import RESIDUAL_COLUMN_LABEL, TableModel
from regstudio.gui.theme import get_icon, get_theme
from regstudio.gui.widgets import format_tooltip
from regstudio.i18n import gettext

CELL_PADDING = 6
_BUTTON_WIDTH = 16
_RESIZE_MARGIN = 4
_SELECTION_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
_ROLE_COLORS = {"target": "target", "feature": "accent", "unused": "muted"}
_ROLE_LABELS: dict[Role, str] = {
    "target": gettext("target"),
    "feature": gettext("feature"),
    "weights": gettext("weights"),
    "errors": gettext("errors"),
    "trials": gettext("trials"),
    "exposure": gettext("exposure"),
    "split": gettext("split"),
    "cluster": gettext("cluster"),
    "unused": gettext("unused"),
}
_NEXT_SORT_DIRECTION = {None: False, False: True, True: None}
_RESIDUAL_TOOLTIP = gettext(
    "Actual less predicted, for the run and step under the cursor. An event counts as 1, and a "
    "count is divided by any trials or exposure."
)


class ColumnHeader(QHeaderView):
    """A click sorts, and a Ctrl+click selects. The arrow or a right click requests the menu."""

    menu_requested = Signal(int, QPoint)
    selection_changed = Signal()

    def __init__(self, session: SessionState, model: TableModel) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._session, self._model = session, model
        self._profiles: WeakKeyDictionary[Column, ColumnProfile] = WeakKeyDictionary()
        self._profile_job = LatestJobRunner(session.jobs, self)
        self._profile_job.succeeded.connect(self._on_profiles_ready)
        self._pressed_section = -1
        self.selected_names: tuple[str, ...] = ()
        """The columns selected in the header, which need not be adjacent."""
        self.setAccessibleName(gettext("Columns"))
        session.project_closing.connect(self.clear_selection)

    def clear_selection(self) -> None:
        self._select_names(())

    def _select_names(self, names: tuple[str, ...]) -> None:
        if names != self.selected_names:
            self.selected_names = names
            self.viewport().update()
            self.selection_changed.emit()

    def get_header_lines(self, section: int) -> tuple[str, str, str]:
        """Return the display texts of the name, role and kind of column `section`."""
        column, session = self._model.get_column(section), self._session
        if column is None or session.project is None:
            run = self._model.residual_run
            return RESIDUAL_COLUMN_LABEL, run.title if run else "", ""
        role, setup = self._model.roles.get(column.name, "unused"), session.project.data.setup
        role_text = _ROLE_LABELS[role]
        if role in ("target", "feature") and column.name in setup.log:
            role_text = gettext("log {role}", role=role_text)
        elif role in ("target", "feature") and column.name in setup.sqrt:
            role_text = f"√ {role_text}"
        if role == "feature" and column.labels is not None and session.next_estimator:
            variables = session.next_estimator.design.variables
            if levels := next((v.levels for v in variables if v.column == column.name), ()):
                role_text = gettext("{role}, vs {level}", role=role_text, level=levels[0][:60])
        if role == "target" and session.next_estimator:
            target = session.next_estimator.design.target
            if target.column == column.name and target.outcomes:
                role_text = gettext(
                    "{role}: {event}", role=role_text, event=target.outcomes[1][:60]
                )
        return column.name[:200], role_text, format_column_kind(column)

    def compute_preferred_width(self, section: int) -> int:
        name, *details = self.get_header_lines(section)
        name_metrics, detail_metrics = map(QFontMetrics, self._create_fonts())
        widths = (
            name_metrics.horizontalAdvance(name) + _BUTTON_WIDTH,
            *map(detail_metrics.horizontalAdvance, details),
        )
        return max(widths) + 2 * CELL_PADDING + 2

    def get_sections_between(self, left: int, right: int) -> range:
        first, last = self.logicalIndexAt(max(left, 0)), self.logicalIndexAt(right)
        return range(first, self.count() if last < 0 else last + 1) if first >= 0 else range(0)

    @qt_override
    def sizeHint(self) -> QSize:
        return QSize(0, round(3.9 * self.fontMetrics().height()) + 8)

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), get_theme().get_color("paper"))
            for section in self.get_sections_between(event.rect().left(), event.rect().right()):
                self._paint_column_header(painter, section)
            painter.fillRect(0, self.height() - 1, self.width(), 1, get_theme().get_color("border"))
        visible_sections = self.get_sections_between(0, self.width())
        columns = filter(None, map(self._model.get_column, visible_sections))
        unprofiled = [column for column in columns if column not in self._profiles]
        if unprofiled and not self._profile_job.is_busy:
            self._profile_job.submit_task(
                lambda _: {column: compute_profile(column) for column in unprofiled}
            )

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        x = round(event.position().x())
        section = self.logicalIndexAt(x)
        left, right = max(x - _RESIZE_MARGIN, 0), x + _RESIZE_MARGIN
        is_on_edge = self.logicalIndexAt(left) != self.logicalIndexAt(right)
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        self._pressed_section = section if is_left_button and not is_on_edge else -1
        super().mousePressEvent(event)

    @qt_override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    @qt_override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        section, self._pressed_section = self._pressed_section, -1
        position = event.position().toPoint()
        if section < 0 or section != self.logicalIndexAt(position):
            return
        if event.modifiers() & _SELECTION_MODIFIERS and (column := self._model.get_column(section)):
            others = tuple(name for name in self.selected_names if name != column.name)
            self._select_names((*others, column.name) if others == self.selected_names else others)
        elif self._get_button_rect(section).adjusted(-2, -4, 4, 4).contains(position):
            self.request_menu(section)
        else:
            self.clear_selection()
            descending = _NEXT_SORT_DIRECTION[self._model.get_sort_direction(section)]
            self._model.sort_by_column(section, descending)

    @qt_override
    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (section := self.logicalIndexAt(event.pos())) >= 0:
            self.menu_requested.emit(section, event.globalPos())

    def request_menu(self, section: int) -> None:
        corner = QPoint(max(self.sectionViewportPosition(section), 0), self.height())
        self.menu_requested.emit(section, self.mapToGlobal(corner))

    @qt_override
    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        if (section := self.logicalIndexAt(event.pos())) >= 0:
            column = self._model.get_column(section)
            profile = self._profiles.get(column) if column else None
            summary = profile.summary if profile else "" if column else _RESIDUAL_TOOLTIP
            lines = (
                *self.get_header_lines(section),
                format_definition(column) if column and column.definition else "",
                summary,
                gettext("Click to sort; Shift+click to select; right-click for more."),
            )
            QToolTip.showText(
                event.globalPos(), format_tooltip("\n".join(filter(None, lines))), self
            )
        return True

    def _create_fonts(self) -> tuple[QFont, QFont]:
        name_font, detail_font = QFont(self.font()), QFont(self.font())
        name_font.setWeight(QFont.Weight.DemiBold)
        detail_font.setPointSizeF(0.86 * detail_font.pointSizeF())
        return name_font, detail_font

    def _get_button_rect(self, section: int) -> QRect:
        right = self.sectionViewportPosition(section) + self.sectionSize(section)
        return QRect(right - _BUTTON_WIDTH - 2, 2, _BUTTON_WIDTH, self.fontMetrics().height())

    def _paint_column_header(self, painter: QPainter, section: int) -> None:
        column, get_color = self._model.get_column(section), get_theme().get_color
        line_height = self.fontMetrics().height()
        section_left = self.sectionViewportPosition(section)
        # A partly scrolled-out header is laid out in its visible part, so no character is clipped.
        left = max(section_left + CELL_PADDING, 0)
        width = section_left + self.sectionSize(section) - CELL_PADDING - left
        name, role_text, kind_text = self.get_header_lines(section)
        role = self._model.roles.get(column.name, "unused") if column else "unused"
        role_color = _ROLE_COLORS.get(role, "validation")
        name_font, detail_font = self._create_fonts()
        name_font.setItalic(bool(column and column.definition))
        if column is not None and column.name in self.selected_names:
            selection_rect = QRect(section_left, 0, self.sectionSize(section), self.height())
            painter.fillRect(selection_rect, get_color("accent", 0.18))

        def draw_text(text: str, font: QFont, color_role: str, top: float, max_width: int) -> None:
            painter.setFont(font)
            painter.setPen(get_color(color_role))
            elided = painter.fontMetrics().elidedText(
                " ".join(text.splitlines()),
                Qt.TextElideMode.ElideRight,
                min(max_width, self.viewport().width() - left),
            )
            # Draw on the baseline, unclipped: fallback fonts, as for Hangul, have taller lines.
            painter.drawText(QPointF(left, top + painter.fontMetrics().ascent()), elided)

        draw_text(
            name, name_font, "muted" if role == "unused" else "ink", 2, width - _BUTTON_WIDTH + 4
        )
        draw_text(role_text, detail_font, role_color, 2 + line_height, width)
        has_missing = column is not None and column.missing_count
        draw_text(
            kind_text,
            detail_font,
            "negative" if has_missing else "muted",
            self.height() - line_height - 1,
            width,
        )
        if (descending := self._model.get_sort_direction(section)) is None:
            get_icon("unfolded").paint(
                painter, self._get_button_rect(section).adjusted(2, 2, -2, -2)
            )
        else:
            painter.setFont(name_font)
            painter.setPen(get_color("accent"))
            painter.drawText(
                self._get_button_rect(section), Qt.AlignmentFlag.AlignCenter, "↑↓"[descending]
            )
        if column is not None and column in self._profiles and width >= 2 * MAX_BIN_COUNT:
            rect = QRectF(
                left,
                2 * line_height + 3,
                min(width, 7 * line_height),
                self.height() - 3 * line_height - 6,
            )
            _paint_histogram(painter, self._profiles[column].counts, rect, role_color)
        painter.fillRect(section_left, 4, 1, self.height() - 9, get_color("grid"))

    def _on_profiles_ready(self, profiles: dict[Column, ColumnProfile]) -> None:
        self._profiles.update(profiles)
        self.viewport().update()


def _paint_histogram(painter: QPainter, counts: Ints, rect: QRectF, color_role: str) -> None:
    width, color = rect.width() / max(len(counts), 4), get_theme().get_color(color_role, 0.55)
    for index, fraction in enumerate((counts / counts.max(initial=1)).tolist()):
        if fraction:
            height = max(round(fraction * rect.height()), 1)
            left, right = (round(rect.left() + edge * width) for edge in (index, index + 1))
            painter.fillRect(left, round(rect.bottom()) - height, right - left - 1, height, color)
