"""Collapsing of the columns on either side of the views."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QSplitter


class ColumnVisibility(NamedTuple):
    left: bool = True
    right: bool = True


class SideColumns(QObject):
    """Shows and hides the first and last widget of a splitter, which retains their widths."""

    visibility_changed = Signal()

    def __init__(self, splitter: QSplitter) -> None:
        super().__init__(splitter)
        self._splitter = splitter
        self.visibility = ColumnVisibility()
        self._is_suppressed = False

    def set_visibility(self, visibility: ColumnVisibility) -> None:
        self.visibility = visibility
        self._update_widgets()
        self.visibility_changed.emit()

    def set_suppressed(self, is_suppressed: bool) -> None:
        """Hide both columns while `is_suppressed`, without changing `visibility`."""
        self._is_suppressed = is_suppressed
        self._update_widgets()

    def _update_widgets(self) -> None:
        indices = (0, self._splitter.count() - 1)
        for index, is_visible in zip(indices, self.visibility, strict=True):
            column = self._splitter.widget(index)
            assert column is not None
            column.setVisible(is_visible and not self._is_suppressed)
