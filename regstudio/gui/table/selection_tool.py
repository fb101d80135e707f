"""Row selection on scatter plots, by click or by Shift+drag rubber band."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from regstudio.arrays import Ints
from regstudio.figures.spec import Line, Plot, Points, Polygons, ViewRange
from regstudio.gui.plots.pointer import DragHandler, PointerEvent, Tool
from regstudio.gui.session_state import NO_ROWS, SessionState

_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def find_row_ids_in_window(plot: Plot, window: ViewRange) -> Ints:
    (left, right), (bottom, top) = map(sorted, window)
    layer_row_ids = [
        np.compress((p.x >= left) & (p.x <= right) & (p.y >= bottom) & (p.y <= top), p.row_ids)
        for p in plot.layers
        if isinstance(p, Points) and p.row_ids is not None
    ]
    return np.concatenate([NO_ROWS, *layer_row_ids])


def _has_rows(plot: Plot) -> bool:
    return any(isinstance(layer, Points) and layer.row_ids is not None for layer in plot.layers)


class SelectTool(Tool):
    """With Ctrl, a click or drag extends the selection, or deselects a selected point."""

    def __init__(self, session: SessionState, grid: QWidget) -> None:
        self._session, self._grid = session, grid

    def handle_click(self, pointer: PointerEvent) -> bool:
        if not _has_rows(pointer.plot):
            return False
        row_id = pointer.hit.row_id if pointer.hit else None
        selection = self._session.selected_row_ids
        retained_ids = selection if pointer.modifiers & (_SHIFT | _CONTROL) else NO_ROWS
        if row_id is None:
            self._select_rows(retained_ids)
        else:
            self._select_rows(
                retained_ids[retained_ids != row_id]
                if row_id in retained_ids
                else np.append(retained_ids, row_id)
            )
        return True

    def begin_drag(self, pointer: PointerEvent) -> DragHandler | None:
        if not (pointer.modifiers & _SHIFT and _has_rows(pointer.plot)):
            return None
        retained_ids = self._session.selected_row_ids if pointer.modifiers & _CONTROL else NO_ROWS

        def update_rubber_band(x: float, y: float, released: bool) -> None:
            if released:
                pointer.set_overlay(())
                enclosed_ids = find_row_ids_in_window(
                    pointer.plot, ((pointer.x, x), (pointer.y, y))
                )
                self._select_rows(np.append(retained_ids, enclosed_ids))
                return
            xs = np.array([pointer.x, x, x, pointer.x, pointer.x])
            ys = np.array([pointer.y, pointer.y, y, y, pointer.y])
            fill = Polygons(xs[None], ys[None], color="accent", opacity=0.12)
            pointer.set_overlay((fill, Line(xs, ys, 1, color="accent")))

        return update_rubber_band

    def _select_rows(self, row_ids: Ints) -> None:
        """Select `row_ids`, skipping deleted rows that an earlier run's plot still shows."""
        assert self._session.project is not None
        table = self._session.project.table
        self._session.select_rows(np.compress(table.get_row_mask(row_ids), table.row_ids))
        if len(row_ids):
            self._grid.setFocus()
