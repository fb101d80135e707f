"""The base of tools that start a run from a click on a pane."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QApplication

from regstudio.gui.plots.card import PaneCard
from regstudio.gui.plots.pointer import PointerEvent, Tool
from regstudio.gui.window import MainWindow


class ClickToTrainTool(QObject, Tool):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._pending_click: tuple[PaneCard, Callable[[], None]] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start_run_if_zoomed)
        window.session.project_closing.connect(self._timer.stop)
        window.session.tools.append(self)

    def _find_clicked_card(self, pointer: PointerEvent) -> PaneCard:
        cards = self._window.list_visible_cards()
        return next(card for card in cards if card.figure is pointer.figure)

    def _schedule_run(self, card: PaneCard, start_run: Callable[[], None]) -> None:
        """Call `start_run`, unless the click begins a double-click that resets `card`'s zoom."""
        if card.pane_state.zoom:
            self._pending_click = card, start_run
            self._timer.start(QApplication.doubleClickInterval())
        else:
            start_run()

    def _start_run_if_zoomed(self) -> None:
        assert self._pending_click is not None
        (card, start_run), self._pending_click = self._pending_click, None
        if card.pane_state.zoom:
            start_run()
