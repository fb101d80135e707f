"""Setting the classification threshold by dragging, clicking and with the arrow keys."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from regstudio.figures.classification import confusion, roc
from regstudio.figures.classification.series import (
    THRESHOLD_KEY,
    THRESHOLD_PANE_NAMES,
    create_threshold_choice,
)
from regstudio.figures.scene import PaneSettings
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.card import PaneCard
from regstudio.gui.plots.pointer import DragHandler, PointerEvent, Tool
from regstudio.gui.plots.view import PlotView
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext

_DIRECTIONS_BY_KEY: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_INCREMENT, _FINE_INCREMENT = 0.01, 0.001


class ThresholdTool(QObject, Tool):
    """Keeps one threshold for the ROC curve and the confusion matrix."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)
        window.session.tools.append(self)

    def handle_click(self, pointer: PointerEvent) -> bool:
        is_on_histogram = (
            pointer.pane_name == confusion.PANE.name and pointer.y <= confusion.HISTOGRAM_TOP
        )
        if not is_on_histogram or (move_threshold := self.begin_drag(pointer)) is None:
            return False
        move_threshold(pointer.x, pointer.y, True)
        return True

    def begin_drag(self, pointer: PointerEvent) -> DragHandler | None:
        if pointer.pane_name not in THRESHOLD_PANE_NAMES:
            return None
        card = next(card for card in self._list_cards() if card.figure is pointer.figure)
        is_roc = pointer.pane_name == roc.PANE.name
        if is_roc and pointer.hit is None and card.pane_state.zoom:
            return None  # The drag pans the zoomed curve.

        def move_threshold(x: float, y: float, is_released: bool) -> None:
            if (scene := self._session.build_scene()) is None:
                return
            threshold = (
                roc.find_threshold_at(scene, card.pane_state, x, y) if is_roc else round(x, 2)
            )
            if threshold is not None:
                self._set_threshold(threshold, is_saved=is_released)

        return move_threshold

    @qt_override
    def eventFilter(self, view: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress:
            return False
        assert isinstance(event, QKeyEvent)
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        direction = _DIRECTIONS_BY_KEY.get(event.key())
        if direction is None or modifiers & ~Qt.KeyboardModifier.ShiftModifier:
            return False
        card = next((card for card in self._list_cards() if view in card.views), None)
        if card is None or (scene := self._session.build_scene()) is None:
            return False
        # The project has the latest value even if no frame was drawn since the last key press.
        settings = PaneSettings(scene.pane_values.get(card.pane.name, {}))
        threshold = float(create_threshold_choice(scene, settings).value)
        threshold += direction * (_FINE_INCREMENT if modifiers else _INCREMENT)
        self._set_threshold(round(threshold, 3), is_saved=True, merge=event.isAutoRepeat())
        return True

    def _on_focus_changed(self, previous: QWidget | None, current: QWidget | None) -> None:
        if isinstance(current, PlotView):
            current.installEventFilter(self)

    def _list_cards(self) -> list[PaneCard]:
        cards = self._window.list_visible_cards()
        return [card for card in cards if card.pane.name in THRESHOLD_PANE_NAMES]

    def _set_threshold(self, threshold: float, is_saved: bool, merge: bool = False) -> None:
        text = repr(min(max(0.0, threshold), 1.0))
        for card in self._list_cards():
            card.set_choice(THRESHOLD_KEY, text)
        if not is_saved or (project := self._session.project) is None:
            return
        edited = project
        for name in THRESHOLD_PANE_NAMES:
            values = {**project.pane_values.get(name, {}), THRESHOLD_KEY: text}
            edited = edited.with_pane_values(name, values)
        if edited.pane_values != project.pane_values:
            self._session.apply_edit(gettext("Move the threshold"), edited, merge)
