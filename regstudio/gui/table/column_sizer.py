"""Sizes the visible columns to their contents and distributes the remaining width."""

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QTableView

from regstudio.data.profile import find_extreme_indices
from regstudio.gui.table.column_header import CELL_PADDING, ColumnHeader
from regstudio.gui.table.model import TableModel

_MAX_WIDTH_LINES = 13
"""In multiples of the line height."""
_MIN_WIDTH_LIMIT_PIXELS = 120
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)


class ColumnSizer(QObject):
    def __init__(self, view: QTableView, header: ColumnHeader, model: TableModel) -> None:
        super().__init__(view)
        self._view, self._header, self._model = view, header, model
        self._content_widths: dict[int, int] = {}
        self._manual_widths: dict[str, int] = {}
        self._residual_width = 0
        self._is_resizing = False
        header.sectionResized.connect(self._on_section_resized)
        view.horizontalScrollBar().valueChanged.connect(self.resize_columns)

    def clear_manual_widths(self) -> None:
        self._manual_widths, self._residual_width = {}, 0

    def measure_numbers(self, texts: list[str]) -> int:
        """Return the width of the widest of `texts`, whose digits all have the same width."""
        patterns = {text.translate(_DIGITS_TO_ZERO) for text in texts}
        return max(map(self._view.fontMetrics().horizontalAdvance, patterns), default=0)

    def fit_residuals(self, texts: list[str]) -> None:
        """Widen the residual column for `texts`. Empty `texts`, as for a new run, reset it."""
        width = max(self.measure_numbers(texts), self._residual_width) if texts else 0
        if width != self._residual_width:
            self._residual_width = width
            self._content_widths.pop(self._header.count() - 1, None)
            self.resize_columns()

    def recompute_widths(self) -> None:
        self._content_widths = {}
        self.resize_columns()

    def resize_columns(self) -> None:
        header, viewport_width = self._header, self._view.viewport().width()
        if self._is_resizing:
            return
        self._is_resizing = True
        first = max(header.logicalIndexAt(0), 0)
        right_edge, widths = header.sectionViewportPosition(first), {}
        for section in range(first, header.count()):
            widths[section] = self._get_column_width(section)
            right_edge += widths[section]
            if right_edge > viewport_width:
                break
        auto_sections = [
            section
            for section in widths
            if self._get_column_name(section) not in self._manual_widths
        ]
        extra_width = max(viewport_width - right_edge, 0) if first == 0 else 0
        for index, section in enumerate(auto_sections):
            widths[section] += (extra_width + index) // len(auto_sections)
        for section, width in widths.items():
            header.resizeSection(section, width)
        self._is_resizing = False

    def _get_column_name(self, section: int) -> str:
        column = self._model.get_column(section)
        return column.name if column else ""

    def _get_column_width(self, section: int) -> int:
        if section not in self._content_widths:
            metrics = self._view.fontMetrics()
            cell_width = self._measure_cells(section) + 2 * CELL_PADDING + 1
            width = max(cell_width, self._header.compute_preferred_width(section))
            self._content_widths[section] = min(width, _MAX_WIDTH_LINES * metrics.height())
        # Limit the width to the viewport, or a long name pushes right-aligned values out of it.
        auto_width = min(
            self._content_widths[section],
            max(self._view.viewport().width(), _MIN_WIDTH_LIMIT_PIXELS),
        )
        return self._manual_widths.get(self._get_column_name(section), auto_width)

    def _measure_cells(self, section: int) -> int:
        """Return the text width of a sample of rows, which includes the extremes of numbers."""
        column, row_count = self._model.get_column(section), self._model.table.row_count
        if column is None:
            return self._residual_width
        row_indices = np.arange(0, row_count, 1 + row_count // 40)
        if column.labels is not None:
            longest_text = max(self._model.format_cells(column, row_indices), key=len, default="")
            return self._view.fontMetrics().horizontalAdvance(longest_text + "0")
        row_indices = np.array([*row_indices, *find_extreme_indices(column)], np.int64)
        return self.measure_numbers(self._model.format_cells(column, row_indices))

    def _on_section_resized(self, section: int, old_width: int, new_width: int) -> None:
        if not self._is_resizing and self._header.underMouse():
            self._manual_widths[self._get_column_name(section)] = new_width
