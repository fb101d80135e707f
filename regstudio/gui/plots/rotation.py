"""Rotation of 3-D plots by dragging and with the arrow keys."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.card import PaneCard
from regstudio.gui.plots.pointer import DragHandler, PointerEvent, Tool
from regstudio.gui.plots.view import PlotView
from regstudio.gui.window import MainWindow

_DEGREES_PER_PLOT_HEIGHT = 150
_ANGLE_CHANGES_BY_KEY: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (5, 0),
    Qt.Key.Key_Right: (-5, 0),
    Qt.Key.Key_Up: (0, -5),
    Qt.Key.Key_Down: (0, 5),
}
"""The changes in azimuth and elevation, in degrees. A key acts as a drag in its direction."""


class RotationTool(QObject, Tool):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)
        window.session.tools.append(self)

    def begin_drag(self, pointer: PointerEvent) -> DragHandler | None:
        if not pointer.plot.is_rotatable or pointer.modifiers != Qt.KeyboardModifier.NoModifier:
            return None
        card = next(
            card for card in self._window.list_visible_cards() if card.figure is pointer.figure
        )
        (azimuth, elevation), (bottom, top) = _get_angles(card), pointer.plot.y.limits
        scale = _DEGREES_PER_PLOT_HEIGHT / (top - bottom)

        def update_angles(x: float, y: float, is_released: bool) -> None:
            self._set_angles(
                card, azimuth - scale * (x - pointer.x), elevation - scale * (y - pointer.y)
            )

        return update_angles

    @qt_override
    def eventFilter(self, view: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress:
            return False
        assert isinstance(event, QKeyEvent)
        changes = _ANGLE_CHANGES_BY_KEY.get(event.key())
        if changes is None or event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        for card in self._window.list_visible_cards():
            if view in card.views and any(plot.is_rotatable for plot in card.figure.plots):
                azimuth, elevation = _get_angles(card)
                self._set_angles(card, azimuth + changes[0], elevation + changes[1])
                return True
        return False

    def _on_focus_changed(self, previous: QWidget | None, current: QWidget | None) -> None:
        if isinstance(current, PlotView):
            current.installEventFilter(self)

    def _set_angles(self, card: PaneCard, azimuth: float, elevation: float) -> None:
        """Set the angles of `card` in degrees. Unlike `PaneCard.set_choice`, keep its zoom."""
        angles = {
            "azimuth": str((round(azimuth) + 180) % 360 - 180),
            "elevation": str(min(max(round(elevation), 0), 90)),
        }
        card.pane_state = replace(card.pane_state, values={**card.pane_state.values, **angles})
        self._window.session.frame_scheduler.request_frame()


def _get_angles(card: PaneCard) -> tuple[int, int]:
    """Return the azimuth and elevation, including a change that is not yet drawn."""
    choices = {choice.key: choice for choice in card.figure.choices}
    azimuth, elevation = (
        card.pane_state.create_choice(key, "", choices[key].values or {}, choices[key].value)
        for key in ("azimuth", "elevation")
    )
    return int(azimuth.value), int(elevation.value)
